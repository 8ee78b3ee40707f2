"""What each workload's controller is told: how many pods, where, and which to replace."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from numbers import Integral

from resalg._api.cluster import Cluster, Flags
from resalg._api.task import Task, changed, facts_of
from resalg._core import Request
from resalg._errors import ResourceError, shown, wrong_type
from resalg._kubernetes.catalog import Autoscaler, Catalog
from resalg._kubernetes.controllers.controller import Order, Update, sorted_out
from resalg._kubernetes.controllers.deployment import Deployment
from resalg._kubernetes.controllers.updates import controller_for, update_of
from resalg._kubernetes.object_quotas import doubts_about_claims
from resalg._kubernetes.objects import is_set
from resalg._kubernetes.owners import Owner
from resalg._kubernetes.pods import Blueprint, SavedPod, with_doubts
from resalg._kubernetes.saved import Saved
from resalg._kubernetes.storage import SHARED_CLAIM
from resalg._kubernetes.successors import Successors
from resalg._kubernetes.templates import is_unchanged
from resalg._kubernetes.workloads import Described
from resalg._scheduler import eligible_agents


@dataclass(frozen=True)
class Choices:
    """What the user says beside the manifests."""

    namespace: str | None = None
    replicas: Mapping[str, int] = field(default_factory=dict)
    peak: bool = False
    tolerate: Sequence[str] = ()
    among: Flags | None = None
    replicas_flag: str = "replicas"  # what errors call `replicas`

    def __post_init__(self) -> None:
        if not isinstance(self.namespace, (str, type(None))):
            raise wrong_type("namespace", "a str", self.namespace)
        if not isinstance(self.replicas, Mapping):
            raise wrong_type("replicas", "a mapping of name to count", self.replicas)
        for name, count in self.replicas.items():
            if isinstance(count, bool) or not isinstance(count, Integral):
                raise wrong_type(f"the replicas of {shown(name)}", "an integer", count)
            if count < 0:
                raise ResourceError(f"the replicas of {shown(name)} can't be negative")


class Scaling:
    """How many replicas a workload has, under its autoscaler."""

    def __init__(self, catalog: Catalog, is_peak: bool, successors: Successors) -> None:
        self.catalog, self.is_peak, self.successors = catalog, is_peak, successors
        self.autoscalers: dict[Owner, Autoscaler] = {
            (namespace, item.owner): item for (namespace, _), item in catalog.autoscalers.items()
        }

    def replicas(self, owner: Owner, stated: int | None, pods: int) -> int:
        """`pods` is how many it has now."""
        if stated is None:
            stated = self.catalog.replicas.get((owner[0] or "", owner[1]), pods or 1)
        autoscaler = self.autoscalers.get(owner)
        if autoscaler is None or (stated == 0 and autoscaler.least):  # 0 switches it off
            return stated
        if self.is_peak:
            return autoscaler.most
        return min(max(stated, autoscaler.least), autoscaler.most)

    def growth(
        self, pods: Mapping[Owner, Sequence[SavedPod]], skipped: Collection[Owner] = ()
    ) -> Iterator[tuple[Owner, Blueprint, int]]:
        """The pods that the autoscalers would add, like those that their workloads have now."""
        for owner in self.autoscalers:
            if owner in skipped or not (own := sorted_out(pods.get(owner, ()))[0]):
                continue
            if (count := self.replicas(owner, len(own), len(own)) - len(own)) > 0:
                yield owner, self._more_like(self.successors.of(own[-1].blueprint), count), count

    def held_back(
        self, pods: Mapping[Owner, Sequence[SavedPod]]
    ) -> Iterator[tuple[Blueprint, int]]:
        """The pods that StatefulSets make as soon as those that wait have started."""
        for (namespace, name), listed in pods.items():
            own = sorted_out(listed)[0]
            waiting = [pod.blueprint for pod in own if not pod.is_running]
            count = self.catalog.replicas.get((namespace or "", name), 0) - len(own)
            if count > 0 and waiting and not any(item.obstacle for item in waiting):
                yield self._more_like(waiting[-1], count), count

    def _more_like(self, sample: Blueprint, count: int) -> Blueprint:
        facts, doubts, storage = facts_of(sample.task), [*sample.doubts], sample.storage
        claims = [*storage.new_claims] if storage else []
        if storage and (sample.task.owner or "").startswith("StatefulSet/"):
            facts = facts._replace(volumes=())  # a new ordinal has new claims
            claims += filter(None, map(self.catalog.claims.get, sorted(storage.exclusive)))
        elif storage and storage.exclusive:
            doubts.append(SHARED_CLAIM)
        doubts += doubts_about_claims(self.catalog, sample.task.namespace or "", claims, count)
        task = changed(sample.task, facts=facts, name=None)
        return with_doubts(replace(sample, task=task), doubts)


def orders_for(
    cluster: Cluster,
    saved: Saved,
    workloads: Sequence[Described],
    pods: dict[Owner, list[SavedPod]],
    scaling: Scaling,
    choices: Choices,
) -> Iterator[Order]:
    """Each takes its own out of `pods`."""
    overrides = _overrides(workloads, choices)
    for described in workloads:
        if choices.tolerate:
            described.amend(tolerations=choices.tolerate)
        own = pods.pop(described.owner, [])
        old, terminating = sorted_out(own)
        nodes: list[str] = []
        if described in overrides:
            replicas = overrides[described]
        elif described.kind == "DaemonSet":  # it wants a pod on these nodes, room or no room
            nodes = _nodes_for(cluster, described.blueprint().task, choices.among)
            replicas = len(nodes)
            if choices.among is not None:
                chosen = set(compress(cluster.ids, choices.among))
                old = [pod for pod in old if pod.running is None or pod.running.agent in chosen]
        else:
            replicas = scaling.replicas(described.owner, described.stated_replicas(), len(old))
        order = Order(described, replicas, update_of(described, replicas), old, terminating, nodes)
        if described.kind in ("Job", "CronJob", "Pod"):  # it can't be changed, so it is deleted
            order = replace(order, old=(), terminating=own)
        elif described.kind != "Deployment" and controller_for(order) is Deployment:
            order = replace(order, update=Update())
        yield _against_the_saved(order, saved)


def _against_the_saved(order: Order, saved: Saved) -> Order:
    """An unchanged template restarts nothing, and a paused Deployment rolls nothing out."""
    described = order.described
    if described.kind not in ("Deployment", "StatefulSet", "DaemonSet"):
        return order
    before, paused = saved.owners.workload(described.owner), described.spec.paused
    if before and before.is_rolled_out and is_unchanged(described.written, before.template):
        if order.old:
            described.join_revision_of(order.old[0].blueprint.task)
        return replace(order, update=Update("OnDelete"), is_unchanged=True)
    if is_set(before.spec.paused if before and paused is None else paused):
        described.amend(refusal="the Deployment is paused")
    return order


def _nodes_for(cluster: Cluster, task: Task, among: Flags | None) -> list[str]:
    flags = eligible_agents(cluster, Task(Request(), where=task.where, tolerate=task.tolerate))
    return list(compress(cluster.ids, flags if among is None else flags & among))


def _overrides(workloads: Sequence[Described], choices: Choices) -> dict[Described, int]:
    found = {}
    for name, count in choices.replicas.items():
        named = [w for w in workloads if name in (w.name, w.owner[1], f"{w.namespace}/{w.name}")]
        if len(named) != 1:
            several = "several workloads: write NAMESPACE/NAME or KIND/NAME"
            problem = several if named else "no workload"
            raise ResourceError(f"{choices.replicas_flag}: {shown(name)} names {problem}")
        found[named[0]] = int(count)
    return found
