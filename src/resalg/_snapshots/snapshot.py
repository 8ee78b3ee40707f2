"""Snapshot: a cluster with its tasks, and what is needed to read manifests against it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from resalg._api.cluster import Cluster, engine_of
from resalg._api.questions import steady_amounts
from resalg._api.records import Workload
from resalg._api.task import Task
from resalg._errors import ResourceError, wrong_type
from resalg._kubernetes.orders import Choices
from resalg._kubernetes.platform import KubernetesPlatform
from resalg._kubernetes.release import Release
from resalg._readers.notes import warn
from resalg._readers.sources import Source
from resalg._readers.tables.agents import count_wanted_columns
from resalg._slurm.site import Model


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """What `read_snapshot` gives. `cluster` has every agent, with its taints and its tasks."""

    __module__ = "resalg"
    cluster: Cluster
    _platform: KubernetesPlatform = field(default_factory=KubernetesPlatform)
    _pending: tuple[Task, ...] = ()
    _id_headings: Collection[str] = ()
    _has_tables: bool = False
    _root_room: Mapping[str, int] = field(default_factory=dict)  # see `snapshot_of`
    _slurm: Model | None = None

    @property
    def doubts(self) -> tuple[str, ...]:
        """The signs that it is only part of a cluster. With any, no what-if says yes."""
        return self._platform.doubts

    @property
    def pending(self) -> tuple[Task, ...]:
        """The tasks that wait, one for each pod."""
        return self._pending

    def workloads(
        self, *manifests: Source, namespace: str | None = None, peak: bool = False
    ) -> list[Workload]:
        """The workloads in Kubernetes manifests: YAML or JSON files, folders, or decoded JSON.

        `namespace` is for the objects that have none. With `peak`, autoscalers are at their most.
        """
        release, messages = release_of(self, manifests, namespace=namespace, peak=peak)
        warn(messages)
        if release.doubts and not release.members:
            raise ResourceError(
                f"the manifests have no workload but what isn't modelled: {release.doubts[0]}"
            )
        return list(map(release.standalone, release.members))

    def __repr__(self) -> str:
        return f"<Snapshot of {len(self.cluster):,} agents, with {len(self._pending):,} pending>"

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a Snapshot can't be pickled: pickle its cluster, or keep its files")


def room_under_the_root(cluster: Cluster) -> dict[str, int]:
    """In thousandths, what the root account's limit leaves of each name: below 0 if it is over."""
    if not engine_of(cluster).has_limits():
        return {}
    _, ((_, _, _, limit, *_), *_) = cluster.accounts._sheet()
    used = cluster.accounts.used("")
    return {name: round((most - used.get(name, 0)) * 1000) for name, most in limit.items()}


def snapshot_of(subject: Snapshot | Cluster) -> Snapshot:
    """Planning goes by the agents' room. So the root account's limit, the only one that binds a
    task with no account, is taken off a copy of the cluster and kept beside it."""
    if not isinstance(subject, (Snapshot, Cluster)):
        raise wrong_type("what is planned for", "a Snapshot or a Cluster", subject)
    snapshot = subject if isinstance(subject, Snapshot) else Snapshot(subject)
    if room := room_under_the_root(snapshot.cluster):
        snapshot = replace(snapshot, cluster=snapshot.cluster.copy(), _root_room=room)
        snapshot.cluster.accounts.set("", limit="")
    return snapshot


def platform_of(snapshot: Snapshot) -> KubernetesPlatform:
    return snapshot._platform


def slurm_model_of(snapshot: Snapshot) -> Model | None:
    return snapshot._slurm


def root_room_of(snapshot: Snapshot) -> dict[str, int]:
    return dict(snapshot._root_room)


def platform_adding(snapshot: Snapshot, added: Mapping[Task, int]) -> KubernetesPlatform:
    """For a what-if that may add these tasks: with a doubt if the root's limit could stop one."""
    room, platform = root_room_of(snapshot), snapshot._platform
    for task, count in added.items() if room else ():
        amounts = steady_amounts(snapshot.cluster, task)
        room = {name: left - count * amounts.get(name, 0) for name, left in room.items()}
    over = [f"the root account's limit on {name} may be reached" for name in room if room[name] < 0]
    return replace(platform, doubts=(*platform.doubts, *over)) if over else platform


def release_of(
    snapshot: Snapshot, manifests: Sequence[Source], **choices: Any
) -> tuple[Release, list[str]]:
    """With the warnings that are due."""
    return snapshot._platform.release(snapshot.cluster, manifests, Choices(**choices))


def provide(snapshot: Snapshot, cluster: Cluster, wanted: Collection[str]) -> None:
    """In its cluster or a copy, make resources of the tables' columns that tasks ask for."""
    if snapshot._has_tables:
        count_wanted_columns(cluster, wanted)


def id_headings_of(snapshot: Snapshot) -> Collection[str]:
    """The headings of the columns that gave the agents their ids, in the tables that were read."""
    return snapshot._id_headings
