"""The calls of `resalg.planning` about a release, and about what waits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import compress

from resalg._api.cluster import Cluster, Flags
from resalg._api.plans import Backlog, Rollout
from resalg._api.records import Workload
from resalg._api.selectors import Where
from resalg._api.task import priority_of
from resalg._errors import ResourceError
from resalg._helpers.taints import normal_tolerations
from resalg._planning.backlog import backlogs_of
from resalg._planning.rollout import rollout_of
from resalg._readers.notes import warn
from resalg._readers.sources import Source
from resalg._scheduler import anonymous_use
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
