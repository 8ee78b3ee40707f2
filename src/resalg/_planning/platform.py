"""What planning is told about the system that runs a cluster. It knows none itself."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Protocol

from resalg._api.cluster import Cluster
from resalg._api.task import Task
from resalg._ledger import Running
from resalg._readers.tables.machines import MachineType
from resalg._simulation.change import Waiting
from resalg._simulation.displaced import Controllers, Event


class Platform(Protocol):
    """It must pickle, since it goes to an executor's workers."""

    @property
    def is_native(self) -> bool:
        """Whether the cluster has a scheduler of its own, which won't keep to a plan."""

    @property
    def agent_noun(self) -> str:
        """What an agent is called."""

    @property
    def task_noun(self) -> str: ...

    @property
    def host_keys(self) -> Sequence[str]:
        """The attributes whose value is a machine's own name."""

    @property
    def place_keys(self) -> Sequence[str]:
        """Those, and the others that say where a machine is and not what it is like."""

    @property
    def failure_taints(self) -> Sequence[str]:
        """The taints that an agent gets when it fails."""

    @property
    def doubts(self) -> Sequence[str]:
        """About the snapshot itself, and so about every answer."""

    def doubts_about_starts(self, cluster: Cluster, starts: Collection[Running]) -> Iterable[str]:
        """About where some of the snapshot's tasks have been started, while they still run."""

    def attribute_meant(self, cluster: Cluster, name: str) -> str:
        """The attribute that a user means by a name such as `zone`."""

    def controllers(self, cluster: Cluster, event: Event) -> Controllers: ...

    def budget_test(self) -> Callable[[Task], bool]:
        """Tells whether a task has a budget, for which preemption may spare it."""

    def waiting(self) -> Sequence[Waiting]: ...

    def held_back(self, cluster: Cluster) -> Mapping[Task, int]:
        """The tasks that will be made as soon as those that wait have started."""

    def peak(self, cluster: Cluster) -> Mapping[Task, int]:
        """The tasks that would be added if everything that scales were at its largest."""

    def advice(self, cluster: Cluster, task: Task) -> Sequence[str]:
        """What else a user should know about a task that fits nowhere."""

    def daemons(self, cluster: Cluster) -> list[Task]:
        """The tasks that start on each new machine that they select."""

    def likely_attributes(self, cluster: Cluster, daemons: Sequence[Task]) -> Mapping[str, str]:
        """Of those that the daemons select by, the ones that every agent has alike."""

    def as_joined(
        self, types: Sequence[MachineType], cluster: Cluster, wanted: Collection[str]
    ) -> list[MachineType]:
        """The types, with the names and attributes that they would have in this cluster."""
