"""A cluster with tasks, as plainly as it can be written. Every answer is worked out afresh."""

import copy
from collections import Counter, namedtuple
from dataclasses import dataclass, field, replace
from fractions import Fraction

import model

from resalg import Apart, AtMost, HostPort, Near, Request, Resources, Spread, Task

CORDON = "node.kubernetes.io/unschedulable:NoSchedule"
Started = namedtuple("Started", "task agent taken device")
Device = namedtuple("Device", "index held")


@dataclass(frozen=True)
class Machine:
    total: Resources
    attributes: dict = field(default_factory=dict)
    taints: tuple = ()
    claimed: Resources = field(default_factory=Resources)


def request_of(task):
    return task if isinstance(task, Request) else task.request


def share_of(task):
    """In thousandths of a GPU, which is the only device in the tests."""
    return model.thousandths((getattr(task, "shares", None) or {}).get("gpus", 0))


def rules_of(task, cls):
    return [rule for rule in getattr(task, "rules", ()) if isinstance(rule, cls)]


def matches(selector, attributes):
    """For the selectors that the tests use: key=value and key!=value."""
    pairs = (part.split("=") for part in selector.split(", "))
    return all((attributes.get(key.rstrip("!")) == value) != ("!" in key) for key, value in pairs)


def seeks(task, rule):
    return lambda other: (
        other.namespace == task.namespace
        and (
            matches(rule.of, other.labels)
            if rule.of
            else task.labels.items() <= other.labels.items()
        )
    )


def ports_clash(a, b):
    return any(
        (x.port, x.protocol) == (y.port, y.protocol) and (x.ip == y.ip or None in (x.ip, y.ip))
        for x in rules_of(a, HostPort)
        for y in rules_of(b, HostPort)
    )


def scalars(held):
    """Thousandths by (name, tier)."""
    amounts = {}
    for kind, value in model.of(held).items():
        if not isinstance(value, set):
            key = kind.name, kind.revocable
            amounts[key] = amounts.get(key, 0) + model.quantity(kind, value)
    return amounts


def scored(held):
    """Likewise, with members but without ports."""
    amounts = Counter()
    for kind, value in model.of(held).items():
        if kind.name != "ports":
            amounts[kind.name, kind.revocable] += model.quantity(kind, value)
    return amounts


def less_the_excess(free, total, used):
    """Use beyond its own kind takes room under its name, from what is most like it first."""

    def place(item):
        return (item.name, item.is_revocable), item.source, item.volume and item.volume.id

    def distinct(held):
        return [*held.scalars().non_shared(), *dict.fromkeys(held.shared())]

    excess = [item for item in distinct(used - total) if not (item.is_shared and item in total)]
    owed = [[place(item), round(item.value * 1000)] for item in excess]
    for closeness in (3, 2, 1):
        for item in sorted(distinct(free), key=is_indivisible):
            debts = [debt for debt in owed if debt[0][:closeness] == place(item)[:closeness]]
            if not any(amount for _, amount in debts) or (item.is_shared and item in used):
                continue
            paid = left = min(sum(amount for _, amount in debts), round(item.value * 1000))
            for debt in debts:
                debt[1], left = max(debt[1] - left, 0), max(left - debt[1], 0)
            while item.is_shared and item in free - item:
                free -= item
            free -= item if is_indivisible(item) else item.replace(value=paid / 1000)
    return free


def is_indivisible(item):
    return Resources([item, item]) != Resources(item.replace(value=2 * item.value))


@dataclass
class Model:
    agents: dict = field(default_factory=dict)  # id to Machine, in order of arrival
    running: dict = field(default_factory=dict)  # id to Started

    def copy(self):
        return Model(copy.copy(self.agents), copy.copy(self.running))

    def change(self, agent, **fields):
        self.agents[agent] = replace(self.agents[agent], **fields)

    def remove(self, agent):
        del self.agents[agent]
        self.running = {id: item for id, item in self.running.items() if item.agent != agent}

    def used(self, agent):
        taken = [item.taken for item in self.running.values() if item.agent == agent]
        held = [device.held for device in self.devices(agent)]
        return Resources.sum([self.agents[agent].claimed, *taken, *held])

    def devices(self, agent):
        """The open ones, with the thousandths in use of each."""
        use = Counter()
        for item in self.running.values():
            if item.agent == agent and item.device:
                use[item.device] += share_of(item.task)
        return use

    def overcommit(self, agent):
        """By kind; then by name and tier, where the shares on a device count too."""
        total, used = self.agents[agent].total, self.used(agent)
        by_name = Counter(scalars(used)) - Counter(scalars(total))
        if ("gpus", False) in by_name:
            by_name["shares"] = self.devices(agent).total()
        return (used - total).non_shared(), by_name

    def device_for(self, task, agent):
        """The fullest open one that holds its share, or else a new one, or None."""
        request, devices = request_of(task), self.devices(agent)
        whole = Request(gpus=1, role=request.role)
        by_kind, by_name = self.overcommit(agent)
        usable = [
            (-use, device)
            for device, use in devices.items()
            if use + share_of(task) <= 1000
            and device.held.fits(whole)
            and not device.held & by_kind
        ]
        if usable and ("gpus", False) not in by_name:
            return min(usable)[1]
        if not self.free(agent).fits(whole):
            return None
        index = min(set(range(len(devices) + 1)) - {device.index for device in devices})
        return Device(index, self.free(agent).take(whole)[0])

    def shortfall(self, task, agent):
        """The names that the agent has too little of."""
        lacks_a_device = share_of(task) and not self.device_for(task, agent)
        return [*self.free(agent).shortfall(request_of(task)), *["gpus"] * bool(lacks_a_device)]

    def started(self, task, agent):
        device = self.device_for(task, agent) if share_of(task) else None
        return Started(task, agent, self.free(agent).take(request_of(task))[0], device)

    def free(self, agent):
        total, used = self.agents[agent].total, self.used(agent)
        gone = [
            item.replace(value=other.value)
            for item in total
            for other in used
            if other.name == item.name and not isinstance(other.value, float)
        ]
        return less_the_excess(total - used.non_shared() - Resources(gone), total, used)

    def domain(self, agent, key):
        return agent if key is None else self.agents[agent].attributes.get(key)

    def peers(self):
        return [item for item in self.running.values() if isinstance(item.task, Task)]

    def count(self, agent, key, is_counted, among=None):
        """The tasks in an agent's domain."""
        return sum(
            self.domain(item.agent, key) == self.domain(agent, key) is not None
            and (among is None or item.agent in among)
            and is_counted(item.task)
            for item in self.peers()
        )

    def untolerated(self, task, agent):
        return [
            taint
            for taint in self.agents[agent].taints
            if "Prefer" not in taint
            and not any(t == "*" or taint.startswith(t) for t in getattr(task, "tolerate", ()))
        ]

    def is_selected(self, task, agent):
        where = getattr(task, "where", None)
        return where is None or any(matches(text, self.agents[agent].attributes) for text in where)

    def breaks_spread(self, task, rule, agent):
        taking_part = [
            other
            for other in self.agents
            if all(self.domain(other, spread.key) for spread in rules_of(task, Spread))
            and (rule.ignore_where or self.is_selected(task, other))
            and not (rule.skip_tainted and self.untolerated(task, other))
        ]
        counts = {
            self.domain(other, rule.key): self.count(
                other, rule.key, seeks(task, rule), taking_part
            )
            for other in taking_part
        }
        least = min(counts.values()) if len(counts) >= rule.min_domains else 0
        own = counts.get(self.domain(agent, rule.key), 0) + seeks(task, rule)(task)
        return self.domain(agent, rule.key) is None or own - least > rule.max_skew

    def breaks_near(self, task, agent):
        def is_sought(other):
            return all(seeks(task, rule)(other) for rule in rules_of(task, Near))

        keys = [rule.key for rule in rules_of(task, Near)]
        if not all(self.domain(agent, key) for key in keys):
            return True
        has_any = any(self.count(other, key, is_sought) for other in self.agents for key in keys)
        is_first = not has_any and is_sought(task)
        return not is_first and not all(self.count(agent, key, is_sought) for key in keys)

    def breaks_apart(self, task, agent):
        return any(self.count(agent, r.key, seeks(task, r)) for r in rules_of(task, Apart)) or any(
            self.domain(item.agent, rule.key) == self.domain(agent, rule.key) is not None
            and isinstance(task, Task)
            and seeks(item.task, rule)(task)
            for item in self.peers()
            for rule in rules_of(item.task, Apart)
        )

    def refusal(self, task, agent):
        """The first reason against an agent, or None."""
        checks = {
            "cordoned": lambda: CORDON in self.untolerated(task, agent),
            "taint": lambda: self.untolerated(task, agent),
            "selector": lambda: not self.is_selected(task, agent),
            "host port": lambda: self.count(agent, None, lambda other: ports_clash(task, other)),
            "resources": lambda: (
                not self.free(agent).fits(request_of(task)) or self.shortfall(task, agent)
            ),
            "spread": lambda: any(
                self.breaks_spread(task, r, agent) for r in rules_of(task, Spread)
            ),
            "affinity": lambda: self.breaks_near(task, agent),
            "anti-affinity": lambda: self.breaks_apart(task, agent),
            "at most": lambda: any(
                self.count(agent, r.key, seeks(task, r)) >= r.count for r in rules_of(task, AtMost)
            ),
        }
        return next((reason for reason, refuses in checks.items() if refuses()), None)

    def feasible(self, task, among=None):
        return [
            agent
            for agent in self.agents
            if (among is None or agent in among) and not self.refusal(task, agent)
        ]

    def score(self, task, agent, policy):
        """Exactly. The lowest wins."""
        if policy == "first_fit":
            return list(self.agents).index(agent)
        direction, wanted = 1 if policy == "best_fit" else -1, request_of(task)._names()
        in_use = {name for other in self.agents for name, _ in scored(self.used(other))}
        held = [{name for name, _ in scored(other.total)} for other in self.agents.values()]

        def weight(name):
            if name in wanted or (name in in_use and all(name in names for names in held)):
                return direction
            return 1 if name in in_use else Fraction(1, 2**20)

        _, rest = self.free(agent).take(request_of(task))
        total = scored(self.agents[agent].total)
        return sum(
            weight(key[0]) * Fraction(left, total[key]) for key, left in scored(rest).items()
        )

    def fill(self, task, among=None, most=300):
        """Start copies by first fit. The count on each agent, or None if there are too many."""
        copies = dict.fromkeys(self.agents, 0)
        while feasible := self.feasible(task, among):
            self.running[object()] = self.started(task, feasible[0])
            copies[feasible[0]] += 1
            if sum(copies.values()) > most:
                return None
        return list(copies.values())
