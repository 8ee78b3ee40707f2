"""The types of machine on offer, and what each is good for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from resalg._api.cluster import Cluster
from resalg._api.questions import feasible_ignoring_counts, steady_amounts
from resalg._api.task import Task, label_of, rules_of, under
from resalg._errors import InsufficientResources, ResourceError
from resalg._planning.platform import Platform
from resalg._planning.sizing.packing import Need, Numbers
from resalg._readers.tables.machines import MachineType

_DETOUR = 1.5  # what a favourite leaves over seldom gets the very best type for it


@dataclass(frozen=True)
class MachineSetup:
    """What every new machine gets."""

    daemons: Sequence[Task]
    host_keys: Sequence[str]  # the attributes that are set to its id
    # Attributes that it will probably have. Only daemons see them, so a wrong guess buys too much
    # and never too little.
    likely: Mapping[str, str]

    def add_samples(self, cluster: Cluster, types: Sequence[MachineType]) -> None:
        """One machine of each type, to ask questions of. No real agent has such an id."""
        for number, kind in enumerate(types):
            self.add(cluster, kind, f"\0{number}")

    def add(self, cluster: Cluster, kind: MachineType, agent_id: str) -> str | None:
        """Add a machine. If it lacks the room for a daemon that wants it, returns why."""
        attributes = {**kind.attributes, **dict.fromkeys(self.host_keys, agent_id)}
        seen = {**self.likely, **attributes}
        cluster.add(agent_id, kind.total, used=kind.use, attributes=seen, taints=kind.taints)
        fault = None
        for daemon in self.daemons:
            try:
                cluster.start(daemon, on=agent_id)
            except InsufficientResources as error:
                if error.missing and not fault:
                    fault = f"it is short of {' and '.join(error.missing)} for {label_of(daemon)}"
        if seen != attributes:
            cluster.update(agent_id, attributes=attributes)
        return fault


def copies_alone(cluster: Cluster, task: Task, host_keys: Sequence[str]) -> Numbers:
    """Under its rules by agent. Those between agents are left out, so a bound stays a bound."""
    own = (None, *host_keys)
    relaxed = under(task, [r for r in rules_of(task) if r.key in own and not r.reason.may_lift])
    try:
        return cluster.capacity(relaxed).astype(float)
    except ResourceError:  # it asks for nothing
        return np.where(cluster.fits(relaxed), np.inf, 0)


class Market:
    def __init__(
        self,
        base: Cluster,
        daemons: Sequence[Task],
        types: Sequence[MachineType],
        platform: Platform,
    ) -> None:
        self.base = base
        likely = platform.likely_attributes(base, daemons)
        self.machine_setup = MachineSetup(daemons, platform.host_keys, likely)
        on_offer = [kind for kind in sorted(types, key=lambda kind: kind.price) if kind.most]
        self.ruled_out = {kind.name: why for kind in on_offer if (why := self._fault_of(kind))}
        self.types = [kind for kind in on_offer if kind.name not in self.ruled_out]
        self.prices = np.array([kind.price for kind in self.types], float)
        self._samples = base.copy()  # with one machine of each type after its own
        self.machine_setup.add_samples(self._samples, self.types)
        self._holders: dict[Task, frozenset[MachineType]] = {}
        self._copies: dict[Task, tuple[float, Numbers]] = {}

    def _fault_of(self, kind: MachineType) -> str | None:
        with self.base.trial():
            return self.machine_setup.add(self.base, kind, "\0")

    def holders_of(self, task: Task) -> frozenset[MachineType]:
        """The types that would take it, whatever runs elsewhere."""
        if task not in self._holders:
            flags = feasible_ignoring_counts(self._samples, task)[0][len(self.base) :]
            self._holders[task] = frozenset(compress(self.types, flags))
        return self._holders[task]

    def copies_of(self, task: Task) -> tuple[float, Numbers]:
        """How many fit alone: on all the agents that are there, and on one of each type."""
        if task not in self._copies:
            copies = copies_alone(self._samples, task, self.machine_setup.host_keys)
            self._copies[task] = float(copies[: len(self.base)].sum()), copies[len(self.base) :]
        return self._copies[task]

    def room_of(self, name: str) -> tuple[Numbers, Numbers]:
        """In thousandths: on each agent that is there, and on one of each type."""
        room = self._samples.column(name) * 1000
        return room[: len(self.base)], room[len(self.base) :]

    def amounts_of(self, tasks: Iterable[Task]) -> tuple[list[str], Numbers]:
        """The names that they take, and the thousandths as [task, name]."""
        amounts = [steady_amounts(self._samples, task) for task in tasks]
        names = sorted(set().union(*amounts))
        rows = [[each.get(name, 0) for name in names] for each in amounts]
        return names, np.array(rows, float).reshape(len(rows), len(names))

    def needs_of(self, tasks: Mapping[Task, int]) -> list[Need]:
        """Of each task's copies and of each name, beyond what the agents that are there hold."""
        needs = [Need(n - self.copies_of(t)[0], self.copies_of(t)[1]) for t, n in tasks.items()]
        for name, amount in self.demand_of(tasks).items():
            there, by_type = self.room_of(name)
            needs.append(Need(amount - there.sum(), by_type))
        return needs

    def demand_of(self, tasks: Mapping[Task, int]) -> dict[str, float]:
        names, amounts = self.amounts_of(tasks)
        return dict(zip(names, np.array(list(tasks.values()), float) @ amounts, strict=True))

    def _loads(self, tasks: Mapping[Task, int]) -> tuple[Numbers, Numbers, Numbers]:
        """The thousandths as [task, name], the room as [name, type], and the copies that fit on
        one machine as [task, type]."""
        names, amounts = self.amounts_of(tasks)
        room = np.array([self.room_of(name)[1] for name in names]).reshape(-1, len(self.types))
        return amounts, room, np.array([self.copies_of(task)[1] for task in tasks])

    def costs_apart(self, tasks: Mapping[Task, int]) -> Numbers:
        """As [task, type]: the cost of the room for its copies, if it filled machines by itself.

        That is infinite where the type doesn't hold it.
        """
        amounts, room, copies = self._loads(tasks)
        share = np.zeros(copies.shape)  # of one machine
        for taken, whole in zip(amounts.T, np.maximum(room, 1), strict=True):
            share = np.maximum(share, np.outer(taken, 1 / whole))
        share = 1 / np.maximum(np.floor(1 / np.maximum(share, 1e-12) + 1e-9), 1)
        counts = np.array(list(tasks.values()), float)[:, None]
        return np.where(copies > 0, self.prices * counts * share, np.inf)

    def estimates(self, tasks: Mapping[Task, int]) -> dict[MachineType, float]:
        """The rough cost of a plan that prefers each type.

        It is halfway between a perfect packing, and one where unlike tasks never share a machine.
        """
        if not tasks or not self.types:
            return dict.fromkeys(self.types, 0.0)
        apart, (amounts, room, copies) = self.costs_apart(tasks), self._loads(tasks)
        is_held, counts = copies > 0, np.array(list(tasks.values()), float)[:, None]
        pooled = ((amounts * counts).T @ is_held / np.maximum(room, 1)).max(axis=0, initial=0)
        least = np.ceil(np.maximum(pooled, (counts * is_held / np.maximum(copies, 1)).max(axis=0)))
        least *= self.prices
        own = (least + np.maximum(least, np.where(is_held, apart, 0).sum(axis=0))) / 2
        elsewhere = np.nan_to_num(apart.min(axis=1), posinf=0) @ ~is_held
        costs = np.where(is_held.any(axis=0), own + _DETOUR * elsewhere, np.inf)
        return dict(zip(self.types, costs.tolist(), strict=True))
