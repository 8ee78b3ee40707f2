"""Mesos's tasks and executors, found within what their agent has in use."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from resalg._api.task import NO_FACTS, Task
from resalg._core import ExistingVolume, Request, Reservation, Resources
from resalg._helpers.notation import HIDDEN_ROLE
from resalg._readers.loader import NOTHING, AgentRecord, TaskRecord
from resalg._readers.mesos.summaries import charged

FINISHED = frozenset(
    f"TASK_{state}"
    for state in "FINISHED FAILED KILLED ERROR LOST DROPPED GONE GONE_BY_OPERATOR".split()  # noqa: SIM905
)


class Launched(NamedTuple):
    name: str | None
    framework: str | None
    role: str | None
    labels: tuple[tuple[str, str], ...]
    resources: Resources  # from a summary, without their roles


class TaskFinder:
    def __init__(self) -> None:
        self.by_agent: dict[str | None, list[Launched]] = defaultdict(list)
        self._tasks: dict[Hashable, Task] = {}

    def attach(self, agent: AgentRecord) -> None:
        """Move each task's part of the agent's use to the task. What is left stays anonymous."""
        if not (launched := self.by_agent.get(agent.id)):
            return
        rest, guessed, lacking = charged(agent.total, agent.use, agent.use_without_roles)
        agent.tasks = records = []
        for item in launched:
            wanted = item.resources.unallocate()
            own = rest.allocatable_to(item.role or "*")
            # A task draws on its role's reservations first, so seek it there first.
            taken = _reserved_first(own, wanted, item.role) or rest.find(wanted)
            if taken:
                rest -= taken
                records.append(TaskRecord(item.name, self._task(item, taken), taken))
        agent.use, agent.use_without_roles = rest, NOTHING
        agent.was_guessed, agent.lacking = guessed, lacking

    def _task(self, item: Launched, taken: Resources) -> Task:
        """Elsewhere it would want as many ports, but its own volumes."""
        volumes = taken.persistent_volumes()
        roles = [role for role in taken.reservations() if role != HIDDEN_ROLE]
        request = Request(
            (taken - volumes).quantities(),
            *(ExistingVolume(held.volume.id) for held in volumes if held.volume),
            role=item.role or max(roles, key=len, default="*"),
            revocable=taken.revocable().names(),
        )
        key = request, item.framework, item.labels
        if key not in self._tasks:
            facts = NO_FACTS._replace(has_local_data=bool(volumes))
            labels = dict(item.labels)
            self._tasks[key] = Task._of(request, facts, labels=labels, owner=item.framework)
        return self._tasks[key]


def _reserved_first(held: Resources, wanted: Resources, role: str | None) -> Resources | None:
    if role and role != "*" and not wanted.reserved():
        wanted = wanted.push_reservation(Reservation(role, dynamic=False))
    return held.find(wanted)
