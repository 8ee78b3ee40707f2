"""Mesos's v1 API: GET_AGENTS, GET_STATE, a SUBSCRIBED event, and offers."""

from __future__ import annotations

import re
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder

from resalg._core import Resources
from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._formats.dicts import read_dicts
from resalg._readers.documents import NULL
from resalg._readers.loader import AgentRecord, Loader
from resalg._readers.mesos.state import Domain, Label, exclusion, label_pairs, location
from resalg._readers.mesos.tasks import FINISHED, Launched, TaskFinder
from resalg._readers.sources import decoded, faults_at

# Mesos writes keys in snake_case, and protobuf's JSON in camelCase, so fields are listed in both.


class Id(Struct, gc=False):
    value: str


class Attribute(Struct, gc=False):
    name: str
    text: Id | None = None
    scalar: dict[str, float] | None = None
    ranges: dict[str, Any] | None = None
    set: dict[str, Any] | None = None


class Host(Struct, gc=False):
    """An AgentInfo or an Offer, which describe a host alike."""

    id: Id | None = None
    agent_id: Id | None = None
    agentId: Id | None = None
    slave_id: Id | None = None
    slaveId: Id | None = None
    hostname: str | None = None
    attributes: list[Attribute] | None = None
    domain: Domain | None = None
    resources: Raw = Raw(b"[]")


class AgentEntry(Struct, gc=False):
    agent_info: Host | None = None
    agentInfo: Host | None = None
    active: bool = True
    deactivated: bool = False
    drain_info: Any = None
    drainInfo: Any = None
    total_resources: list[Any] | None = None
    totalResources: list[Any] | None = None
    allocated_resources: list[Any] | None = None
    allocatedResources: list[Any] | None = None


class AgentList(Struct, gc=False):
    agents: list[Raw] | None = None
    recovered_agents: list[Host] | None = None
    recoveredAgents: list[Host] | None = None


class Reply(Struct, gc=False):
    """Any of the messages that lie around `get_agents`."""

    type: str | None = None
    subscribed: Reply | None = None
    get_state: Reply | None = None
    getState: Reply | None = None
    get_agents: AgentList | None = None
    getAgents: AgentList | None = None
    get_tasks: Raw = NULL
    getTasks: Raw = NULL
    get_executors: Raw = NULL
    getExecutors: Raw = NULL
    get_frameworks: Raw = NULL
    getFrameworks: Raw = NULL


class Offers(Struct, gc=False):
    offers: list[Host] | None = None


_AGENT = Decoder(AgentEntry)
_REPLY = Decoder(Reply)
_LIST: Decoder[list[Any]] = Decoder(list[Any])
_OFFERS: Decoder[Offers | list[Host] | None] = Decoder(Offers | list[Host] | None)


def read_reply(document: bytes, loader: Loader) -> None:
    reply = decoded(_REPLY, document)
    event = reply.subscribed or reply
    state = event.get_state or event.getState
    if reply.subscribed and not state:
        raise ParseError("$.subscribed has no get_state: this is not the operator API's event")
    listed = (state or event).get_agents or (state or event).getAgents
    if listed is None and state and (state.get_tasks, state.getTasks) != (NULL, NULL):
        raise ParseError("this GET_STATE lists no agents, so it is an agent's own: ask the master")
    listed, finder = listed or AgentList(), TaskFinder()
    if state and loader.keeps_tasks:
        with faults_at("get_state"):
            _find_tasks(state, finder)
    for index, raw in enumerate(listed.agents or ()):
        place = f"get_agents.agents[{index}]"
        agent = decoded(_AGENT, raw, place)
        try:
            _read_agent(agent, loader, finder)
        except INPUT_FAULTS as error:
            raise located(error, place) from None
    for index, host in enumerate(listed.recovered_agents or listed.recoveredAgents or ()):
        with faults_at(f"get_agents.recovered_agents[{index}]"):
            if host.id is None:
                raise ParseError("id is missing")
            if not loader.knows(host.id.value):
                loader.exclude(host.id.value, "recovered, not registered", _attributes(host))


class LabelList(Struct, gc=False):
    labels: list[Label] | None = None


class Work(Struct, gc=False):
    """A task, an executor or a framework, or what wraps one of them."""

    task_id: Id | None = None
    executor_id: Id | None = None
    agent_id: Id | None = None
    framework_id: Id | None = None
    id: Id | None = None
    name: str | None = None
    state: str | None = None
    labels: LabelList | None = None
    resources: list[Any] = []
    executor_info: Work | None = None
    framework_info: Work | None = None


def _listed(state: Reply, what: str) -> list[Work]:
    """The tasks, executors or frameworks, in either spelling."""
    raw = getattr(state, f"get_{what}")
    raw = getattr(state, f"get{what.title()}") if raw == NULL else raw
    text = _CAMEL_KEYS.sub(lambda key: b'"%s_%s":' % (key[1], key[2].lower()), raw)
    return getattr(decoded(_LISTS, text, f"get_{what}") or Lists(), what) or []


class Lists(Struct, gc=False):
    tasks: list[Work] | None = None
    executors: list[Work] | None = None
    frameworks: list[Work] | None = None


_LISTS: Decoder[Lists | None] = Decoder(Lists | None)
_CAMEL_KEYS = re.compile(rb'"(task|executor|agent|framework)(Id|Info)"\s*:')


def _find_tasks(state: Reply, finder: TaskFinder) -> None:
    infos = [item.framework_info for item in _listed(state, "frameworks")]
    names = {info.id.value: info.name for info in infos if info and info.id}
    for item in _listed(state, "tasks") + _listed(state, "executors"):
        work = item.executor_info or item
        own_id, framework = work.task_id or work.executor_id, work.framework_id or Id("")
        if item.agent_id and work.state not in FINISHED:
            held = read_dicts(work.resources, "resources")
            owner = names.get(framework.value) or framework.value or None
            role = next((piece.allocation_role for piece in held), None)
            labels = label_pairs(work.labels.labels if work.labels else None)
            launched = Launched(own_id.value if own_id else None, owner, role, labels, held)
            finder.by_agent[item.agent_id.value].append(launched)


def _read_agent(agent: AgentEntry, loader: Loader, finder: TaskFinder) -> None:
    host = agent.agent_info or agent.agentInfo
    if host is None or host.id is None:
        raise ParseError("agent_info.id is missing")
    draining = agent.drain_info is not None or agent.drainInfo is not None
    reason = exclusion(agent.active, agent.deactivated, draining)
    if reason and not loader.keeps_tasks:
        loader.exclude(host.id.value, reason, _attributes(host))
        return
    total = agent.total_resources or agent.totalResources or ()
    use = agent.allocated_resources or agent.allocatedResources or ()
    record = AgentRecord(host.id.value, read_dicts(total, "total_resources"), _attributes(host))
    record.use, record.unusable = read_dicts(use, "allocated_resources"), reason
    finder.attach(record)
    loader.add(record)


def read_offers(raw: Raw | bytes, loader: Loader) -> None:
    """One agent for each agent id, holding all that it is offered for."""
    offers = decoded(_OFFERS, raw, "offers")
    by_agent: dict[str, tuple[Host, list[Resources]]] = {}
    for index, offer in enumerate((offers.offers if isinstance(offers, Offers) else offers) or ()):
        agent = offer.agent_id or offer.agentId or offer.slave_id or offer.slaveId
        place = f"offers[{index}]"
        if agent is None:
            raise ParseError(f"{place}: agent_id is missing")
        offered = read_dicts(decoded(_LIST, offer.resources, place), f"{place}.resources")
        by_agent.setdefault(agent.value, (offer, []))[1].append(offered)
    for agent_id, (host, parts) in by_agent.items():
        try:
            loader.add(AgentRecord(agent_id, Resources.sum(parts), _attributes(host)))
        except INPUT_FAULTS as error:
            raise located(error, f"offers of {shown(agent_id)}") from None


def _attributes(host: Host) -> dict[str, object]:
    own = {item.name: _value(item) for item in host.attributes or ()}
    return location(host.hostname, host.domain) | own


def _value(attribute: Attribute) -> object:
    """As /state would give it, which prints ranges and sets as it does resources."""
    if attribute.text is not None:
        return attribute.text.value
    if attribute.scalar is not None:
        return attribute.scalar.get("value")
    value_type = "ranges" if attribute.set is None else "set"
    carrier = {"name": "_", "type": value_type.upper(), value_type: getattr(attribute, value_type)}
    return str(read_dicts([carrier], f"attribute {shown(attribute.name)}")).removeprefix("_:")
