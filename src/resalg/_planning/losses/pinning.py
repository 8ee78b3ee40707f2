"""Tells the stranded tasks that no added machine would help from those that lack room."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from resalg._api.cluster import Cluster, Flags, engine_of
from resalg._api.questions import Test, tests_of
from resalg._api.reasons import short_key
from resalg._api.task import Task, facts_of, rules_of, selector_in, task_of
from resalg._core import Request
from resalg._helpers.requirements import Selector
from resalg._scheduler import values_among
from resalg._simulation.displaced import DisplacedTask, Pin, successor_of

_RETURN = "the return of what was lost"
_BY_VOLUME = Pin("its volume is there", f"{_RETURN}, or a copy of its data elsewhere")
_BY_SELECTOR = Pin("its selector ties it there", f"{_RETURN}, or a wider selector")


class SpareMachines(NamedTuple):
    """Machines that could be added. Only their attributes are looked at."""

    cluster: Cluster
    among: Flags

    @classmethod
    def of(cls, attributes: Mapping[str, Mapping[str, str]]) -> SpareMachines:
        cluster = Cluster(dict.fromkeys(attributes, ""), attributes=attributes)
        return cls(cluster, np.ones(len(cluster), bool))

    def outside(self, key: str, value: str) -> SpareMachines:
        return SpareMachines(self.cluster, ~self.cluster.select({key: value}))


def places_of(task: Task, keys: Collection[str | None]) -> tuple[Selector, ...]:
    """Its volumes' selectors, and what its own says of places if every term names some."""
    terms = tuple(
        tuple(item for item in term if item.key in keys and item.operator == "in")
        for term in selector_in(task) or ()
    )
    return (*facts_of(task).volumes, *[terms] * bool(terms and all(terms)))


class Pins:
    def __init__(
        self,
        cluster: Cluster,
        survivors: Flags,
        place_keys: Collection[str | None],
        host_keys: Collection[str],
        spread_remedy: str,
        spares: SpareMachines | None,
    ) -> None:
        """`place_keys` say where an agent is. A machine can be added to suit any other selector."""
        self.cluster, self.survivors, self.spares = cluster, survivors, spares
        self.place_keys, self.own_keys = place_keys, (None, *host_keys)
        self.spread_remedy = spread_remedy
        self._ties: dict[Task | Request, Pin | None] = {}

    def tie_of(self, task: Task | Request) -> Pin | None:
        """What pins it however a run goes."""
        if task not in self._ties:
            self._ties[task] = self._tie(task) if isinstance(task, Task) else None
        return self._ties[task]

    def is_tied(self, evictee: DisplacedTask) -> bool:
        return bool(evictee.eviction.pin or self.tie_of(successor_of(evictee)))

    def _tie(self, task: Task) -> Pin | None:
        if not (selector_in(task) or facts_of(task).volumes):  # as with most
            return None
        if not (places := places_of(task, self.place_keys)) or self._can_be_met(places):
            return None
        return _BY_VOLUME if facts_of(task).volumes else _BY_SELECTOR

    def _can_be_met(self, selectors: Sequence[Selector]) -> bool:
        pools = [(self.cluster, self.survivors), *filter(None, [self.spares])]
        return any(_meeting(cluster, among, selectors).any() for cluster, among in pools)

    def among_the_stranded(self, stranded: Sequence[DisplacedTask]) -> dict[DisplacedTask, Pin]:
        """At the end of a run. A reason is empty where the task's rules pin it."""
        found: dict[Task | Request, Pin | None] = {}
        for task in dict.fromkeys(successor_of(m) for m in stranded if not m.eviction.pin):
            found[task] = self.tie_of(task) or self._by_its_rules(task_of(task))
        self._free_followers(found)
        pins = {each: each.eviction.pin or found[successor_of(each)] for each in stranded}
        return {evictee: pin for evictee, pin in pins.items() if pin}

    def _by_its_rules(self, task: Task) -> Pin | None:
        """A new machine would pass each test that goes agent by agent, unless it wants a peer."""
        if not self.survivors.any():
            return None
        among = _meeting(self.cluster, self.survivors, places_of(task, self.place_keys))
        if not among.any():  # only a spare would do
            return None
        for test in tests_of(self.cluster, task):
            is_lasting = test.key not in self.own_keys or test.reason.wants_a_peer
            if is_lasting and not (among := among & test.passing).any():
                return None if self._admits_a_spare(test) else Pin("", self._remedy(test))
        return None

    def _admits_a_spare(self, test: Test) -> bool:
        if self.spares is None or test.key is None or test.key in self.own_keys:
            return False
        offered = set(values_among(self.spares.cluster, test.key, self.spares.among))
        if not test.reason.may_lift:  # a ceiling refuses only the domains that are taken
            return bool(offered - set(values_among(self.cluster, test.key, ~test.passing)))
        return not offered.isdisjoint(values_among(self.cluster, test.key, test.passing))

    def _remedy(self, test: Test) -> str:
        if test.reason.evens_out:
            return f"{_RETURN}, {self.spread_remedy}"
        if test.reason.may_lift:
            return "a running peer"
        return f"{_RETURN}, its deletion, or another {short_key(test.key, 'domain')}"

    def _free_followers(self, found: dict[Task | Request, Pin | None]) -> None:
        """A task that waits for a peer which only lacks room is helped along with that peer."""
        followers = {
            task: rules
            for task, pin in found.items()
            if pin and not pin.reason and isinstance(task, Task)
            if (rules := [r for r in rules_of(task) if r.reason.wants_a_peer])
        }
        freed = [task for task, pin in found.items() if not pin and isinstance(task, Task)]
        while followers and freed:
            peer = freed.pop()
            for task in [t for t, rules in followers.items() if any(r.counts(peer) for r in rules)]:
                found[task] = None
                del followers[task]
                freed.append(task)


def _meeting(cluster: Cluster, among: Flags, selectors: Sequence[Selector]) -> Flags:
    for selector in selectors:
        among = among & engine_of(cluster).select(selector)
    return among
