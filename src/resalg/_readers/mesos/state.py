"""Mesos's /state, /slaves and /state-summary, and an agent's own /state."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder

from resalg._core import Reservation, Resources
from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._formats.dicts import read_dicts
from resalg._helpers.notation import HIDDEN_ROLE
from resalg._readers.loader import NOTHING, AgentRecord, Loader
from resalg._readers.mesos.summaries import SummaryReader, beyond
from resalg._readers.mesos.tasks import FINISHED, Launched, TaskFinder
from resalg._readers.sources import decoded

Summary = dict[str, Any]


class Named(Struct, gc=False):
    name: str


class FaultDomain(Struct, gc=False):
    region: Named
    zone: Named


class Domain(Struct, gc=False):
    fault_domain: FaultDomain | None = None
    faultDomain: FaultDomain | None = None


class Slave(Struct, gc=False):
    id: str
    resources: Summary | None = None
    hostname: str | None = None
    attributes: dict[str, str | int | float | bool | None] | None = None
    domain: Domain | None = None
    active: bool = True
    deactivated: bool = False
    drain_info: Any = None
    drain_config: Any = None  # what an agent's own /state calls it
    unreserved_resources: Summary | None = None
    unreserved_resources_full: list[Any] | None = None
    reserved_resources: dict[str, Summary] | None = None
    reserved_resources_full: dict[str, list[Any]] | None = None
    used_resources: Summary | None = None
    used_resources_full: list[Any] | None = None
    unreserved_resources_allocated: Summary | None = None
    reserved_resources_allocated: dict[str, Summary] | None = None


class Label(Struct, gc=False):
    key: str = ""
    value: str | None = None


class TaskEntry(Struct, gc=False):
    """A task, or an executor, which on an agent lists its own tasks."""

    id: str | None = None
    executor_id: str | None = None
    role: str | None = None
    labels: list[Label] | None = None
    resources: Summary | None = None
    slave_id: str | None = None
    state: str | None = None
    tasks: list[TaskEntry] = []
    queued_tasks: list[TaskEntry] = []


class Framework(Struct, gc=False):
    id: str | None = None
    name: str | None = None
    role: str | None = None
    tasks: list[TaskEntry] = []
    executors: list[TaskEntry] = []


_SLAVE = Decoder(Slave)
_FRAMEWORKS = Decoder(list[Framework] | None)
_HIDDEN = Reservation(HIDDEN_ROLE, dynamic=False)


def exclusion(active: bool, deactivated: bool, draining: bool) -> str | None:
    """Why an agent takes no new tasks, if it doesn't."""
    if draining:
        return "draining"
    return "deactivated" if deactivated else None if active else "inactive"


def location(hostname: str | None, domain: Domain | None) -> dict[str, object]:
    """The attributes that say where an agent is."""
    found = domain and (domain.fault_domain or domain.faultDomain)
    if not found:
        return {"hostname": hostname}
    return {"hostname": hostname, "region": found.region.name, "zone": found.zone.name}


class StateReader:
    """Reads one document. Agents are decoded one at a time, so little is in memory at once."""

    def __init__(self, loader: Loader, frameworks: Raw) -> None:
        self._loader = loader
        self._frameworks = frameworks
        self._summary = SummaryReader().read
        self._own_id: str | None = None

    def read_master(self, slaves: list[Raw], recovered: list[Raw]) -> None:
        for index, raw in enumerate(slaves):
            self._read(raw, f"$.slaves[{index}]")
        for index, raw in enumerate(recovered):
            slave = decoded(_SLAVE, raw, f"$.recovered_slaves[{index}]")
            if not self._loader.knows(slave.id):
                self._loader.exclude(slave.id, "recovered, not registered", _attributes(slave))

    def read_agent(self, document: bytes) -> None:
        self._own_id = decoded(_SLAVE, document).id
        self._read(document, "$")

    def _read(self, raw: Raw | bytes, place: str) -> None:
        slave = decoded(_SLAVE, raw, place)
        draining = slave.drain_info is not None or slave.drain_config is not None
        try:
            reason = exclusion(slave.active, slave.deactivated, draining)
            if reason and not (self._loader.keeps_tasks and _lists_resources(slave)):
                self._loader.exclude(slave.id, reason, _attributes(slave))
                return
            agent = AgentRecord(slave.id, self._total(slave), _attributes(slave), *self._use(slave))
            agent.unusable = reason
            if slave.reserved_resources_full or len(slave.reserved_resources or ()) > 1:
                self._hide_what_may_be_in_use(agent)
            if self._loader.keeps_tasks:
                self._finder.attach(agent)
            self._loader.add(agent)
        except INPUT_FAULTS as error:
            raise located(error, f"{place} ({shown(slave.id)})") from None

    def _hide_what_may_be_in_use(self, agent: AgentRecord) -> None:
        """Use beyond the unreserved may be of any reservation, so no role can count on that much.

        With `cpus(a):8; cpus(b):8` and 3 in use, a and b are each sure of 5. The other 6 go to the
        hidden role, and the use with them.
        """
        if not agent.use_without_roles:
            return
        free = (agent.total - agent.use.unallocate()).non_revocable().scalars()
        use = agent.use_without_roles.non_revocable().scalars()
        reserved = free.reserved()
        for name, amount in (use.quantities() - free.unreserved().quantities()).items():
            held = reserved.named(name)
            if len(held) < 2 or amount >= held.quantities()[name]:
                continue
            doubtful = Resources([item.shrink(amount) or item for item in held])
            hidden = Resources(doubtful.quantities()).push_reservation(_HIDDEN)
            agent.total = agent.total - doubtful + hidden
            agent.use += (charged := Resources({name: amount})).push_reservation(_HIDDEN)
            agent.use_without_roles -= charged
            self._loader.estimate_use()

    def _total(self, slave: Slave) -> Resources:
        in_full, parts = slave.reserved_resources_full or {}, []
        for role, items in in_full.items():
            parts.append(read_dicts(items, f"reserved_resources_full[{shown(role)}]"))
        for role, summary in (slave.reserved_resources or {}).items():
            if role not in in_full:
                parts.append(self._summary(summary, "reserved_resources", role))
        if slave.unreserved_resources_full is not None:
            parts.append(read_dicts(slave.unreserved_resources_full, "unreserved_resources_full"))
        elif slave.unreserved_resources is not None:
            parts.append(self._summary(slave.unreserved_resources, "unreserved_resources"))
            if len(parts) == 1 and slave.resources == slave.unreserved_resources:
                return parts[0]
        elif slave.resources is None and not parts:
            raise ParseError("the agent lists no resources")
        listed = Resources.sum(parts)
        rest = beyond(self._summary(slave.resources or {}, "resources"), listed)
        if not rest:
            return listed
        is_old = slave.unreserved_resources is None and slave.unreserved_resources_full is None
        return listed + (rest if is_old else rest.push_reservation(_HIDDEN))

    def _use(self, slave: Slave) -> tuple[Resources, Resources]:
        """The use whose roles are known, and the use whose roles aren't."""
        summed = self._summary(slave.used_resources or {}, "used_resources")
        if slave.used_resources_full is not None:
            known = read_dicts(slave.used_resources_full, "used_resources_full")
        elif slave.unreserved_resources_allocated is not None or slave.reserved_resources_allocated:
            parts = [
                self._summary(summary, "reserved_resources_allocated", role)
                for role, summary in (slave.reserved_resources_allocated or {}).items()
            ]
            unreserved = slave.unreserved_resources_allocated or {}
            known = sum(parts, self._summary(unreserved, "unreserved_resources_allocated"))
        elif slave.used_resources is not None:
            return NOTHING, summed
        else:  # go by what the unfinished tasks and executors hold
            if by_agent := self._finder.by_agent:
                self._loader.estimate_use()
            return NOTHING, Resources.sum([item.resources for item in by_agent.get(slave.id, ())])
        return known, beyond(summed, known)

    @cached_property
    def _finder(self) -> TaskFinder:
        finder = TaskFinder()
        frameworks = decoded(_FRAMEWORKS, self._frameworks, "$.frameworks") or []
        for index, framework in enumerate(frameworks):
            owner = framework.name or framework.id
            for task in framework.tasks + framework.executors:
                name, role = task.id or task.executor_id, task.role or framework.role
                held = self._held(task, f"$.frameworks[{index}]: resources")
                launched = Launched(name, owner, role, label_pairs(task.labels), held)
                finder.by_agent[self._own_id or task.slave_id].append(launched)
        return finder

    def _held(self, task: TaskEntry, place: str) -> Resources:
        if task.state in FINISHED:
            return NOTHING
        own = self._summary(task.resources or {}, place)
        inner = Resources.sum(self._held(item, place) for item in task.tasks + task.queued_tasks)
        return own if inner in own else own + inner  # an agent counts an executor's tasks into it


def label_pairs(labels: list[Label] | None) -> tuple[tuple[str, str], ...]:
    return tuple((label.key, label.value or "") for label in labels or ())


def _lists_resources(slave: Slave) -> bool:
    return bool(slave.resources or slave.unreserved_resources or slave.unreserved_resources_full)


def _attributes(slave: Slave) -> dict[str, object]:
    return location(slave.hostname, slave.domain) | (slave.attributes or {})
