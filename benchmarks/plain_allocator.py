"""A peer: the algorithm of examples/allocator.py on plain dicts, written to be fast.

Amounts are whole thousandths and free ports are a heap. Within a round each role remembers where
its last task went, so that first fit never looks at an agent twice.
"""

import heapq
from dataclasses import dataclass, field


@dataclass(eq=False)
class Role:
    name: str
    weight: float = 1.0
    limits: dict = field(default_factory=dict)
    task: dict | None = None
    ports: int = 0
    children: list = field(default_factory=list)
    lineage: list = field(default_factory=list)
    allocated: dict = field(default_factory=dict)
    next_agent: int = 0
    guarantees: dict = field(default_factory=dict)
    started: int = 0


@dataclass(eq=False, slots=True)
class Agent:
    name: str
    total: dict
    free: dict  # unreserved
    reserved: dict  # role to name to amount
    ports: list
    running: dict = field(default_factory=dict)


class Allocator:
    def __init__(self):
        self.agents, self.total, self.roles = {}, {}, {"": Role("")}

    def add_role(self, name, *, weight=1.0, limits=None, task=None, ports=0, guarantees=None):
        parent = self.roles[name.rpartition("/")[0]]
        role = self.roles[name] = Role(name, weight, limits or {}, task, ports)
        role.guarantees = guarantees or {}
        role.lineage = [role, *parent.lineage]
        parent.children.append(role)

    def add_agent(self, name, free, reserved, ports):
        total = dict(free)
        for amounts in reserved.values():
            _add(total, amounts, 1)
        pools = {role: dict(amounts) for role, amounts in reserved.items()}
        self.agents[name] = Agent(name, total, dict(free), pools, list(ports))
        _add(self.total, total, 1)

    def remove_agent(self, name):
        lost = list(self.agents[name].running.values())
        for task in lost:
            self.finish(task)
        _add(self.total, self.agents.pop(name).total, -1)
        return lost

    def finish(self, task):
        leaf, agent, pieces, ports = task
        del agent.running[id(task)]
        for pool, name, amount in pieces:
            pool[name] += amount
        for port in ports:
            heapq.heappush(agent.ports, port)
        for role in leaf.lineage:
            _add(role.allocated, leaf.task, -1)

    def allocate(self):
        self.in_order = list(self.agents.values())
        for role in self.roles.values():
            role.next_agent = 0
        queue = self._queue(self.roles[""])
        return list(iter(lambda: self._start_next(queue), None))

    def _queue(self, parent):
        return sorted(
            (self._share(r), r.started, r.name, r, self._queue(r)) for r in parent.children
        )

    def _share(self, role):
        """Below zero while it is under its guarantee. Every task here asks for every name."""
        largest, total = 0.0, self.total
        if role.guarantees and (part := _part_of_guarantee(role)) < 1:
            return part - 1
        for name, amount in role.allocated.items():
            if amount / total[name] > largest:
                largest = amount / total[name]
        return largest / role.weight

    def _start_next(self, queue):
        while queue:
            _, _, name, role, children = queue[0]
            task = self._start(role) if role.task else self._start_next(children)
            if task:
                role.started += 1
                heapq.heapreplace(queue, (self._share(role), role.started, name, role, children))
                return task
            heapq.heappop(queue)
        return None

    def _start(self, leaf):
        need = leaf.task
        for role in leaf.lineage:
            for name, limit in role.limits.items():
                if role.allocated.get(name, 0) + need.get(name, 0) > limit:
                    return None
        agent = self._first_fit(leaf)
        if agent is None:
            return None
        pools = [agent.reserved[r.name] for r in leaf.lineage if r.name in agent.reserved]
        pools.append(agent.free)
        pieces = []
        for name, amount in need.items():
            for pool in pools:
                if share := min(amount, pool.get(name, 0)):
                    pool[name] -= share
                    amount -= share
                    pieces.append((pool, name, share))
        for role in leaf.lineage:
            _add(role.allocated, need, 1)
        task = (leaf, agent, pieces, [heapq.heappop(agent.ports) for _ in range(leaf.ports)])
        agent.running[id(task)] = task
        return task

    def _first_fit(self, leaf):
        need, agents = leaf.task.items(), self.in_order
        for position in range(leaf.next_agent, len(agents)):
            agent = agents[position]
            for name, amount in need:
                held = agent.free.get(name, 0)
                if held < amount:
                    if agent.reserved:
                        for role in leaf.lineage:
                            if role.name in agent.reserved:
                                held += agent.reserved[role.name].get(name, 0)
                    if held < amount:
                        break
            else:
                if len(agent.ports) >= leaf.ports:
                    leaf.next_agent = position
                    return agent
        return None


def _part_of_guarantee(role):
    return max(role.allocated.get(name, 0) / amount for name, amount in role.guarantees.items())


def _add(held, amounts, sign):
    for name, amount in amounts.items():
        held[name] = held.get(name, 0) + sign * amount
