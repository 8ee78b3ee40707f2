"""A release: its workloads with their counts and old pods, ready to be played out."""

from __future__ import annotations

import copy
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from resalg._api.cluster import Cluster
from resalg._api.records import Workload
from resalg._api.task import Task, changed, facts_of
from resalg._helpers.wording import grouped
from resalg._kubernetes import doubts
from resalg._kubernetes.controllers.controller import Order
from resalg._kubernetes.controllers.pods import Attachments, ControlPlane, Growth
from resalg._kubernetes.controllers.updates import controller_for, remedies_for
from resalg._kubernetes.manifests import Manifests, phases_of
from resalg._kubernetes.object_quotas import doubts_about_claims
from resalg._kubernetes.orders import Choices, Scaling, orders_for
from resalg._kubernetes.pods import Blueprint, SavedPod, counts_by_task
from resalg._kubernetes.quotas import Quotas
from resalg._kubernetes.saved import Saved, owner_key
from resalg._ledger import Running
from resalg._scheduler import place_group
from resalg._simulation.change import RequiredState, RolloutStatus
from resalg._simulation.stage import Replicas, RolloutRun

# The kinds that bear on every release, by the names that kubectl takes.
_ALWAYS_MATTER = {
    "HorizontalPodAutoscaler": "hpa",
    "LimitRange": "limitranges",
    "ResourceQuota": "resourcequotas",
}


@dataclass(frozen=True)
class Member:
    order: Order
    workload: Workload
    unmodelled: Sequence[str]
    phases: frozenset[str]  # of "before", "with" and "after"

    @property
    def label(self) -> str:
        return self.order.described.label

    @property
    def replaces(self) -> int:
        leaving = [*controller_for(self.order).outcome(self.order)[0], *self.order.terminating]
        return 0 if self.order.is_unchanged else sum(pod.running is not None for pod in leaving)

    @property
    def keeps_its_pods(self) -> bool:
        return self.order.update.type == "OnDelete"

    @property
    def made(self) -> Counter[Blueprint]:
        return +controller_for(self.order).outcome(self.order)[1]


class Release:
    """The `Change` that planning plays out."""

    def __init__(self, cluster: Cluster, saved: Saved, found: Manifests, choices: Choices) -> None:
        self.cluster, self.saved, self._found, self._choices = cluster, saved, found, choices
        self.quotas = saved.quotas(found.catalog)
        self.early_quotas = saved.quotas(found.early_catalog)
        owners = {described.owner for described in found.workloads}
        scaling = Scaling(found.catalog, choices.peak, saved.successors)
        pods = saved.pods_of(cluster, {name for _, name in (*owners, *scaling.autoscalers)})
        namesakes = [*doubts.about_namesakes(found, pods)] if choices.namespace is None else []
        orders = list(orders_for(cluster, saved, found.workloads, pods, scaling, choices))
        quotas = self._quotas_without(pod for order in orders for pod in _all_old(order))
        stored = [each for order in orders if (each := order.described.blueprint().storage)]
        claims = {key for each in stored for key in each.exclusive}
        self._users = saved.users_of(cluster, claims)
        # Each has the label of its object. The general ones hold with or without a rollout.
        self._general = [*found.doubts, *namesakes]
        self._general += doubts.about_objects(found, orders, saved)
        self._general += doubts.about_fixed_fields(found, saved)
        self._doubts = [*self._general, *doubts.about_pods(orders, saved)]
        self._doubts += doubts.about_exclusive_claims(orders, self._users)
        self.members, by_label = [], defaultdict(list)
        for doubt, label in self._doubts:
            by_label[label].append(doubt)
        for order in orders:
            phases = phases_of(order.described.kind, order.described.metadata)
            # A hook gives its quota back when it ends.
            own = quotas if "with" in phases else quotas.copy()
            own = self.early_quotas.copy() if "before" in phases else own
            workload = _admitted(order, own)
            self.members.append(Member(order, workload, by_label[order.described.label], phases))
        # The pods that compete with it: those that wait already, and those of other autoscalers.
        self._waiting = Counter(
            pod.blueprint
            for pod in saved.pending
            if owner_key(pod.blueprint.task, pod.name) not in owners and not pod.blueprint.is_gated
        )
        self._growing = Counter[Blueprint]()
        for owner, blueprint, count in scaling.growth(pods, owners):
            label = "/".join(map(str, owner))
            if choices.peak:
                self._growing[blueprint] += count
                self._doubts += [(doubt, label) for doubt in blueprint.doubts]
            if scaling.autoscalers[owner] not in saved.catalog.autoscalers.values():
                self._doubts.append(("an autoscaler adds pods outside the release", label))
        self.growth = counts_by_task(self._growing.items())
        self.rivals = {blueprint.task for blueprint in (*self._waiting, *self._growing)}
        self.doubts = grouped(self._doubts)
        kinds = _ALWAYS_MATTER.items()
        self.unseen = [name for kind, name in kinds if kind not in saved.catalog.saved]
        self._node_limits = saved.node_limits.copy()
        for member in self.members:
            for blueprint in (member.order.described.blueprint(), *member.made):
                self._node_limits.expect(blueprint)

    def on(self, cluster: Cluster) -> Release:
        """The same, for a copy of the cluster that may have more nodes."""
        return Release(cluster, self.saved, self._found, self._choices)

    def doubts_about_copies(self) -> list[str]:
        """For whoever counts copies of each workload's pod, without a rollout."""
        found = list(self._general)
        for member in self.members:
            blueprint = member.order.described.blueprint()
            own = (*blueprint.doubts, *doubts.about_copies(blueprint, self.saved))
            found += [(doubt, member.label) for doubt in own]
        return grouped(found)

    def doubts_about_so_many(self, member: Member, copies: int) -> list[str]:
        described = member.order.described
        claims = storage.new_claims if (storage := described.blueprint().storage) else ()
        found = doubts_about_claims(described.catalog, described.namespace, claims, copies)
        return grouped((doubt, member.label) for doubt in found)

    def standalone(self, member: Member) -> Workload:
        """Its workload, with the doubts that apply to copies of its pod outside of a rollout."""
        task, blueprint = member.workload.task, member.order.described.blueprint()
        more = [*doubts.about_copies(blueprint, self.saved), *grouped(self._general)]
        facts = facts_of(task)._replace(unmodelled=(*facts_of(task).unmodelled, *more))
        return replace(member.workload, task=changed(task, facts=facts) if more else task)

    def doubts_about_starts(self, cluster: Cluster, starts: Collection[Running]) -> list[str]:
        return list(self._node_limits.doubts_about(cluster, starts))

    def _quotas_without(self, pods: Iterable[SavedPod], is_early: bool = False) -> Quotas:
        quotas = (self.early_quotas if is_early else self.quotas).copy()
        for pod in pods:
            quotas.charge(pod.blueprint.usage, -1)
        return quotas

    def room_for(self, member: Member, most: int) -> tuple[int, str | None]:
        """How many more of its pods admission lets in now, and why no more if that is fewer."""
        return _let_in(member.order.described.blueprint(), most, self.quotas.copy())

    def to_buy_for(self) -> tuple[list[Workload], Counter[Task]]:
        """The workloads whose pods are all new, and the other pods that are made."""
        workloads = [
            member.workload
            for member in self.members
            if not member.keeps_its_pods
            and (member.phases != {"before"} or not self._has_room_now(member.workload))
        ]
        made = (pair for m in self.members if m.keeps_its_pods for pair in m.made.items())
        return workloads, self.growth + counts_by_task(made)

    @property
    def is_a_plain_arrival(self) -> bool:
        """Whether it rolls out wherever all its pods can start together."""
        orders = [member.order for member in self.members]
        return not (
            self._waiting
            or self.saved.unready_nodes
            or any(_all_old(order) or order.described.blueprint().storage for order in orders)
            or any(member.keeps_its_pods for member in self.members)
        )

    def _has_room_now(self, workload: Workload) -> bool:
        with self.cluster.trial():
            starts = place_group(self.cluster, [workload.task], counts=[workload.replicas])
        return len(starts) == workload.replicas and not workload.refused

    def _in_phase(self, phase: str) -> list[int]:
        return [index for index, member in enumerate(self.members) if phase in member.phases]

    def play(self, stage: RolloutRun) -> Iterator[tuple[int, RolloutStatus]]:
        quotas, attachments = self.early_quotas.copy(), Attachments(self._users)
        plane = ControlPlane(stage, quotas, self.saved, self._node_limits, attachments)
        for blueprint, count in self._waiting.items():
            Replicas(stage, blueprint.task, preempts=blueprint.preempts).add(count)
        for index in self._in_phase("before"):
            yield from self._play_together(plane, [index], is_a_hook=True)
        plane.quotas = self.quotas.copy()
        for blueprint, count in self._growing.items():
            Growth(plane, blueprint, count)
        yield from self._play_together(plane, self._in_phase("with"), is_a_hook=False)
        for index in self._in_phase("after"):
            yield from self._play_together(plane, [index], is_a_hook=True)
        stage.events.settle()  # those that the last hook preempted may come back

    def _play_together(
        self, plane: ControlPlane, indexes: list[int], is_a_hook: bool
    ) -> Iterator[tuple[int, RolloutStatus]]:
        orders = [self.members[index].order for index in indexes]
        controllers = [controller_for(order)(plane, order) for order in orders]
        plane.stage.events.settle()
        while (refused := [c for c in controllers if c.is_refused]) and plane.quotas.recount():
            for controller in refused:
                controller.retry_after_recount()
            plane.stage.events.settle()
        for index, controller in zip(indexes, controllers, strict=True):
            yield index, controller.status()
            if is_a_hook:
                controller.finish()

    def goals(self) -> Iterator[RequiredState]:
        main = self._in_phase("with")
        yield self._goal(main)
        yield from (self._goal([index], is_early=True) for index in self._in_phase("before"))
        yield from (self._goal([*main, index]) for index in self._in_phase("after"))

    def _goal(self, indexes: list[int], is_early: bool = False) -> RequiredState:
        leaving, made = list[SavedPod](), Counter[Blueprint]()
        for index, member in enumerate(self.members):
            old, new = controller_for(member.order).outcome(member.order)
            if index in indexes or "with" not in member.phases:
                leaving += [*old, *member.order.terminating]
            if index in indexes:
                made += new
        passing = {pod.blueprint.task for m in self.members for pod in _all_old(m.order)}
        is_whole = len(indexes) == len(self._in_phase("with")) == len(self.members)
        is_tied = any(b.storage and (b.storage.unbound or b.storage.for_one_node) for b in made)
        return RequiredState(
            [pod.running for pod in leaving if pod.running is not None],
            counts_by_task(made.items()),
            passing,
            max(map(_highest_victim, (*made, *self._waiting, *self._growing)), default=-math.inf),
            partial(self._is_refused, self._quotas_without(leaving, is_early), made),
            is_whole and not (passing or is_tied or self.saved.unready_nodes),
        )

    def _is_refused(
        self, quotas: Quotas, made: Counter[Blueprint], others: Sequence[Running]
    ) -> bool:
        quotas = quotas.copy()
        for running in others:
            if blueprint := self.saved.blueprints.get(running.name or ""):
                quotas.charge(blueprint.usage, -1)
        return any(_let_in(item, count, quotas)[0] < count for item, count in made.items())

    def remedies(self, stalled: Sequence[int]) -> Iterator[tuple[dict[int, str], Release]]:
        options = {index: remedies_for(self.members[index].order) for index in stalled}
        for rank in range(max(map(len, options.values()), default=0)):
            chosen = {i: each[min(rank, len(each) - 1)] for i, each in options.items() if each}
            edited = copy.copy(self)
            edited.members = members = list(self.members)
            for index, (_, update) in chosen.items():
                order = replace(members[index].order, update=update)
                members[index] = replace(members[index], order=order)
            yield {index: words for index, (words, _) in chosen.items()}, edited


def _highest_victim(blueprint: Blueprint) -> float:
    if not blueprint.preempts:
        return -math.inf
    return blueprint.task.priority - 1 if blueprint.has_known_priority else math.inf


def _all_old(order: Order) -> list[SavedPod]:
    return [*order.old, *order.terminating]


def _let_in(blueprint: Blueprint, most: int, quotas: Quotas) -> tuple[int, str | None]:
    """Charge as many as can be made and could ever start, and say why no more if that is fewer."""
    count = 0 if blueprint.obstacle else quotas.room_for(blueprint.usage, most)
    quotas.charge(blueprint.usage, count)
    return count, blueprint.obstacle or (None if count == most else quotas.refusal(blueprint.usage))


def _admitted(order: Order, quotas: Quotas) -> Workload:
    name, blueprint = order.described.name, order.described.blueprint()
    count, refusal = _let_in(blueprint, order.replicas, quotas)
    refused = order.replicas - count
    return Workload(name, blueprint.task, order.replicas, refused, refusal if refused else None)
