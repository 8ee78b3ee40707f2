"""The calls of `resalg.planning` about a release, and about what waits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress

from resalg._api.cluster import Cluster, Flags
from resalg._api.plans import Backlog, Rollout
from resalg._api.questions import running_beside
from resalg._api.reasons import obstacles, why_not
from resalg._api.records import Workload
from resalg._api.selectors import Where
from resalg._api.task import Task, facts_of, has_liftable_rule, priority_of, tolerating
from resalg._errors import ResourceError
from resalg._helpers.taints import normal_tolerations
from resalg._planning.platform import Platform
from resalg._planning.rollout import rollout_of
from resalg._readers.notes import warn
from resalg._readers.sources import Source
from resalg._scheduler import anonymous_use, place_group
from resalg._simulation.change import Waiting
from resalg._snapshots.snapshot import Snapshot, platform_adding, provide, release_of, snapshot_of


def fit(
    snapshot: Snapshot | Cluster,
    *manifests: Source,
    namespace: str | None = None,
    replicas: Mapping[str, int] | None = None,
    peak: bool = False,
    where: Where | None = None,
    tolerate: Iterable[str] = (),
) -> Rollout:
    """Play out a release of Kubernetes manifests, in many orders, and say whether it rolls out.

    `namespace` is for the objects that have none, and `replicas` overrides counts by workload name.
    With `peak`, autoscalers are at their most. New pods go only to the agents that match `where`,
    and have the tolerations in `tolerate` too.
    """
    snapshot = snapshot_of(snapshot)
    if any(isinstance(m, list) and m and isinstance(m[0], Workload) for m in manifests):
        raise TypeError(
            "fit takes the manifests themselves, since a Workload has no update strategy"
        )
    cluster = snapshot.cluster
    with cluster.trial():
        among = None if where is None else cluster.select(where)
        release, messages = release_of(
            snapshot,
            manifests,
            namespace=namespace,
            replicas={} if replicas is None else replicas,
            peak=peak,
            tolerate=normal_tolerations(tolerate),
            among=among,
        )
        warn(messages)
        if not release.members and not release.doubts:
            raise ResourceError("the manifests have no workload")
        requests = (member.workload.task.request for member in release.members)
        provide(snapshot, cluster, {name for each in requests for name in each._names()})
        added = Counter(release.growth)
        for member in release.members:
            added[member.workload.task] += member.workload.replicas
        return rollout_of(cluster, release, platform_adding(snapshot, added), among)


def pending(
    snapshot: Snapshot | Cluster, *, where: Where | None = None, tolerate: Iterable[str] = ()
) -> tuple[Backlog, ...]:
    """Why each owner's pods wait, with the longest queue first. The options are as for `fit`."""
    snapshot = snapshot_of(snapshot)
    cluster = snapshot.cluster
    with cluster.trial():
        among = None if where is None else cluster.select(where)
        platform = platform_adding(snapshot, Counter(snapshot.pending))
        return backlogs_of(cluster, platform, among, normal_tolerations(tolerate))


def stop_below(priority: int, cluster: Cluster, among: Flags | None) -> int:
    """Stop the lower tasks on some agents. Gives how many of those have use that is no task's."""
    chosen = set(cluster.ids if among is None else compress(cluster.ids, among))
    lower = (item for item in cluster.running() if priority_of(item) < priority)
    cluster.stop(item for item in lower if item.agent in chosen)
    return sum(bool(anonymous_use(cluster, agent)) for agent in chosen)


def _rank(task: Task) -> tuple[int, bool, bool]:
    """By priority; then daemons, which have one agent to go to; and last what waits for others."""
    return -task.priority, not facts_of(task).stays, has_liftable_rule(task)


def backlogs_of(
    cluster: Cluster, platform: Platform, among: Flags | None, tolerate: Sequence[str]
) -> tuple[Backlog, ...]:
    """Place the waiting tasks together, spreading as a scheduler does, and explain the rest."""
    by_owner: dict[tuple[str | None, str], dict[Task, list[Waiting]]] = defaultdict(dict)
    for item in platform.waiting():
        by_owner[item.task.namespace, item.owner].setdefault(item.task, []).append(item)
    groups = [(owner, items) for owner, alike in by_owner.items() for items in alike.values()]
    groups.sort(key=lambda group: _rank(group[1][0].task))
    tasks = [tolerating(items[0].task, tolerate) for _, items in groups]
    counts = [len(items) for _, items in groups]
    placed, first_left = Counter[tuple[str | None, str]](), {}
    with cluster.trial():
        starts = place_group(cluster, tasks, counts=counts, among=among, policy="spread")
        started = Counter(index for index, _ in starts)
        raised = list(platform.doubts_about_starts(cluster, running_beside(cluster, starts)))
        for index, (owner, items) in enumerate(groups):
            placed[owner] += started[index]
            if started[index] < len(items) and owner not in first_left:
                first_left[owner] = _explained(cluster, tasks[index], items[0], platform, among)
    found = []
    for owner, alike in by_owner.items():
        items = [item for items in alike.values() for item in items]
        reason, others = first_left.get(owner, (None, ()))
        doubts = [doubt for task in alike for doubt in facts_of(task).unmodelled]
        doubts += [*raised * bool(placed[owner]), *platform.doubts]
        message = next((item.message for item in items if item.message), None)
        found.append(
            Backlog(
                owner[1],
                owner[0],
                len(items),
                placed[owner],
                reason,
                others,
                message,
                tuple(dict.fromkeys(doubts)),
            )
        )
    return tuple(sorted(found, key=lambda backlog: backlog.placed - backlog.pods))


def _explained(
    cluster: Cluster, task: Task, item: Waiting, platform: Platform, among: Flags | None
) -> tuple[str, tuple[str, ...]]:
    noun = platform.agent_noun
    reason = item.obstacle or why_not(cluster, task, noun, among).text
    own = [item.obstacle] if item.obstacle else []
    return reason, (*own, *obstacles(cluster, task, noun, among), *platform.advice(cluster, task))
