"""A hierarchical dominant-resource-fairness allocator, with weights, quota limits and churn.

Roles form a tree, such as eng/web under eng. Each step walks down from the root to the child with
the lowest dominant share for its weight, and starts one task for the leaf that it reaches.
"""

from __future__ import annotations

import heapq
import random
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from resalg import Cluster, Limits, Quantities, Request, Resources


@dataclass(eq=False)
class Role:
    name: str
    weight: float = 1.0
    limits: Limits = field(default_factory=Limits)
    task: Request | None = None  # a leaf starts these for as long as it may
    children: list[Role] = field(default_factory=list)
    lineage: list[Role] = field(default_factory=list)  # itself, then its ancestors
    allocated: Quantities = field(default_factory=Quantities)


class Task(NamedTuple):
    role: Role
    agent: str
    resources: Resources


# (weighted share, name, role, the queue of its children), as a heap.
Queue = list[tuple[float, str, Role, "Queue"]]


class Allocator:
    def __init__(self) -> None:
        self.cluster = Cluster({})
        self.total = Quantities()
        self.roles = {"": Role("")}
        self.running: dict[str, dict[int, Task]] = {}  # by agent, then by identity

    def add_role(
        self, name: str, *, weight: float = 1.0, limits: str = "", task: str | None = None
    ) -> None:
        parent = self.roles[name.rpartition("/")[0]]
        request = None if task is None else Request(task, role=name)
        role = self.roles[name] = Role(name, weight, Limits(limits), request)
        role.lineage = [role, *parent.lineage]
        parent.children.append(role)

    def add_agent(self, agent: str, resources: str) -> None:
        self.cluster.add(agent, resources)
        self.total += self.cluster[agent].total.quantities()
        self.running[agent] = {}

    def remove_agent(self, agent: str) -> list[Task]:
        """Remove an agent, and return the tasks that were lost with it."""
        lost = list(self.running[agent].values())
        for task in lost:
            self.finish(task)
        self.total -= self.cluster[agent].total.quantities()
        self.cluster.remove(agent)
        del self.running[agent]
        return lost

    def finish(self, task: Task) -> None:
        del self.running[task.agent][id(task)]
        self.cluster.release(task.agent, task.resources)
        freed = task.resources.quantities()
        for role in task.role.lineage:
            role.allocated -= freed

    def allocate(self) -> list[Task]:
        """Start tasks, fairest first, until no role can start another."""
        queue = self._queue(self.roles[""])
        return list(iter(lambda: self._start_next(queue), None))

    def _queue(self, parent: Role) -> Queue:
        return sorted((self._share(r), r.name, r, self._queue(r)) for r in parent.children)

    def _share(self, role: Role) -> float:
        return role.allocated.dominant_share(self.total) / role.weight

    def _start_next(self, queue: Queue) -> Task | None:
        while queue:
            _, name, role, children = queue[0]
            task = self._start(role, role.task) if role.task else self._start_next(children)
            if task:
                heapq.heapreplace(queue, (self._share(role), name, role, children))
                return task
            heapq.heappop(queue)  # nothing is freed during a round, so it can't go on later
        return None

    def _start(self, leaf: Role, request: Request) -> Task | None:
        need = request.quantities()
        for role in leaf.lineage:
            if role.limits and not role.limits.contains(role.allocated + need):
                return None
        placement = self.cluster.place([request])
        (agent,) = placement.ids
        if agent is None:
            return None
        for role in leaf.lineage:
            role.allocated += need
        task = Task(leaf, agent, placement.taken(0))
        self.running[agent][id(task)] = task
        return task


def main() -> None:
    allocator, chance = Allocator(), random.Random(0)
    allocator.add_role("eng", weight=2)
    allocator.add_role("eng/web", task="cpus:1; mem:2Gi; ports:2")
    allocator.add_role("eng/batch", task="cpus:4; mem:6Gi", limits="cpus:400")
    allocator.add_role("science", task="cpus:2; mem:16Gi")
    machine = "cpus:28; cpus(eng):4; mem:128Gi; ports:[31000-32000]"
    for number in range(100):
        allocator.add_agent(f"agent-{number}", machine)

    for minute in range(5):
        started = allocator.allocate()
        tasks = [task for running in allocator.running.values() for task in running.values()]
        counts = Counter(task.role.name for task in tasks)
        print(f"minute {minute}: started {len(started)}, running {dict(sorted(counts.items()))}")
        for task in chance.sample(tasks, len(tasks) // 10):
            allocator.finish(task)
        allocator.remove_agent(chance.choice(allocator.cluster.ids))
        allocator.add_agent(f"agent-{100 + minute}", machine)
    print(f"the last task started: {started[-1].resources} on {started[-1].agent}")


if __name__ == "__main__":
    main()
