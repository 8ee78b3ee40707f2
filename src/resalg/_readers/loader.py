"""Turns the readers' records of agents and tasks into a cluster."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from resalg._api.cluster import Cluster, engine_of
from resalg._api.task import Task
from resalg._core import Request, Resources
from resalg._errors import ParseError, shown
from resalg._helpers.taints import CORDON, parts_of, tolerates, untolerated
from resalg._readers.mesos.summaries import charged
from resalg._readers.notes import Notes
from resalg._readers.options import Spellings
from resalg._scheduler import exclude, load_agent, set_conventions

NOTHING = Resources()
ONE_POD = Request(pods=1)
UNLIMITED_PODS = 10**9


class TaskRecord(NamedTuple):
    name: str | None
    task: Task
    taken: Resources


@dataclass(slots=True)
class AgentRecord:
    id: str
    total: Resources
    attributes: Mapping[str, object]
    use: Resources = NOTHING  # this and the next leave out what `tasks` hold
    use_without_roles: Resources = NOTHING
    tasks: Sequence[TaskRecord] = ()
    taints: Sequence[str] = ()
    unusable: str | None = None  # why it takes no new tasks, whatever they tolerate
    # If its use has already been charged: whether roles were guessed, and the names it lacks.
    was_guessed: bool = False
    lacking: Sequence[str] = ()


@dataclass
class Loader:
    """Without `keeps_tasks` it keeps sums, and leaves out agents that would refuse a Request."""

    keeps_tasks: bool
    spellings: Spellings
    tolerate: Sequence[str] = ()
    notes: Notes = field(default_factory=Notes)
    cluster: Cluster = field(default_factory=lambda: Cluster({}))
    known: set[str] = field(default_factory=set)  # ids that were read, but aren't in `cluster`
    taints_seen: set[str] = field(default_factory=set)
    # From tables:
    id_headings: set[str] = field(default_factory=set)
    has_tables: bool = False
    with_pod_limits: set[str] = field(default_factory=set)
    has_makers: bool = False

    def knows(self, agent_id: str) -> bool:
        return agent_id in self.known or agent_id in self.cluster

    def add(self, agent: AgentRecord) -> None:
        """Its use is charged to the kinds that its total has."""
        taints = agent.taints
        if self.keeps_tasks:
            taints = [*taints, CORDON] if agent.unusable and not taints else taints
        elif taints or agent.unusable:
            self.taints_seen.update(taints)
            refusing = untolerated(self.tolerate, taints)
            if reason := agent.unusable or (refusing and reason_for_taints(refusing)):
                return self.exclude(agent.id, reason, agent.attributes)
            taints = ()
        self._check_new(agent.id)
        used, guessed, lacking = charged(agent.total, agent.use, agent.use_without_roles)
        if guessed or agent.was_guessed:
            self.estimate_use()
        for name in (*lacking, *agent.lacking):
            self.note_lacking(name, agent.id)
        return load_agent(
            self.cluster, agent.id, agent.total, used, agent.attributes, taints, agent.tasks
        )

    def add_from_table(self, agent: AgentRecord, has_pod_limit: bool) -> None:
        if any(agent.total.get(name) for name in self.spellings.gpu_makers):
            self.has_makers = True
            agent.total = self.spellings.with_gpus_summed(agent.total)
        self.add(agent)
        if has_pod_limit:
            self.with_pod_limits.add(agent.id)

    def exclude(self, agent_id: str, reason: str, attributes: Mapping[str, object]) -> None:
        self._check_new(agent_id)
        exclude(self.cluster, agent_id, reason, attributes)
        self.known.add(agent_id)

    def _check_new(self, agent_id: str) -> None:
        if self.knows(agent_id):
            raise ParseError(f"the agent {shown(agent_id)} is listed twice")

    def note_lacking(self, name: str, agent_id: str) -> None:
        self.notes.add(
            "some use is not counted, because its agent has none of that resource",
            f"{shown(name)} on {shown(agent_id)}",
        )

    def estimate_use(self) -> None:
        self.notes.add(
            "the snapshot doesn't say exactly which resources are in use, so that was estimated "
            "(from Mesos, a master's /slaves is exact)"
        )

    def finish(self) -> Cluster:
        note_idle_tolerations(self.tolerate, self.taints_seen, self.notes)
        if self.has_makers:
            set_conventions(self.cluster, None, "gpus", self.spellings.gpu_makers)
        if self.with_pod_limits:
            limit_pods(self.cluster, self.with_pod_limits)
        return self.cluster


def limit_pods(cluster: Cluster, with_limits: Collection[str]) -> None:
    """Make every task take `pods:1`, on a cluster that nobody shares yet."""
    for agent in map(cluster.__getitem__, cluster):
        if agent.id not in with_limits and not agent.total.get("pods"):
            cluster.update(agent.id, total=agent.total + Resources(pods=UNLIMITED_PODS))
    set_conventions(cluster, ONE_POD, *engine_of(cluster).summed_names)


def reason_for_taints(refusing: Sequence[str]) -> str:
    key, _, effect = parts_of(refusing[0])
    return "cordoned" if CORDON in refusing else f"tainted {key}:{effect}"


def note_idle_tolerations(tolerations: Sequence[str], taints: set[str], notes: Notes) -> None:
    for toleration in tolerations:
        if not any(tolerates(toleration, taint) for taint in taints):
            notes.add("a toleration matches no agent's taint", shown(toleration))
