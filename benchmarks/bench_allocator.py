"""The example allocator on 10,000 agents, beside the same algorithm on plain dicts.

Both sides see the same events, and every decision is compared: role, agent and ports.
"""

import gc
import random
import time

import allocator
import plain_allocator
import pytest

from resalg import Request, Task

AGENTS, TEAMS, SERVICES = 10_000, 8, 6


class Both:
    """Keeps the two allocators in step, and adds up the time that each spends."""

    def __init__(self):
        self.ours, self.plain = allocator.Allocator(), plain_allocator.Allocator()
        self.chance, self.seconds = random.Random(0), {"resalg": 0.0, "plain dicts": 0.0}
        self.tasks, self.started, self.arrivals = [], 0, 0
        for team in range(TEAMS):
            self.ours.cluster.accounts.set(f"t{team}", weight=1 + team % 3)
            self.plain.add_role(f"t{team}", weight=1 + team % 3)
            for service in range(SERVICES):
                self.add_service(f"t{team}/s{service}", has_quota=service == 0)
        for _ in range(AGENTS):
            self.add_agent()

    def add_service(self, name, has_quota):
        cpus, mem = self.chance.randint(2, 16) / 2, self.chance.randint(1, 24) * 1024
        ports, task = self.chance.randint(0, 3), {"cpus": int(cpus * 1000), "mem": mem * 1000}
        self.ours.add_service(
            name,
            Task(Request(cpus=cpus, mem=mem, ports=ports, role=name)),
            guarantee="cpus:1000" * has_quota,
            limit="cpus:3000" * has_quota,
        )
        self.plain.add_role(
            name,
            guarantees={"cpus": 1_000_000} if has_quota else {},
            limits={"cpus": 3_000_000} if has_quota else {},
            task=task,
            ports=ports,
        )

    def add_agent(self):
        self.arrivals += 1
        name, team = f"agent-{self.arrivals}", f"t{self.chance.randrange(TEAMS)}"
        cpus, mem = self.chance.choice([32, 48, 64]), self.chance.choice([128, 256]) * 1024
        team += f"/s{self.chance.randrange(SERVICES)}"  # each service has reservations
        own = 8 if self.chance.random() < 0.25 else 0
        text = f"cpus:{cpus}; cpus({team}):{own}; mem:{mem}; ports:[31000-31255]"
        free, reserved = (
            {"cpus": cpus * 1000, "mem": mem * 1000},
            {team: {"cpus": 8000}} if own else {},
        )
        self.timed(
            lambda: self.ours.cluster.add(name, text),
            lambda: self.plain.add_agent(name, free, reserved, range(31000, 31256)),
        )

    def timed(self, *actions):
        results = []
        for side, action in zip(self.seconds, actions, strict=True):
            start = time.perf_counter()
            results.append(action())
            self.seconds[side] += time.perf_counter() - start
        return results

    def allocate(self):
        ours, plain = self.timed(self.ours.allocate, self.plain.allocate)
        decisions = [(task.account, task.agent, list(task.taken.ports)) for task in ours]
        assert decisions == [(role.name, agent.name, ports) for role, agent, _, ports in plain]
        self.tasks += zip(ours, plain, strict=True)
        self.started += len(ours)

    def churn(self, finishing):
        """Some tasks finish, one agent is replaced, and a round of allocation follows."""
        ended = []
        while len(ended) < finishing:
            at = self.chance.randrange(len(self.tasks))
            self.tasks[at], self.tasks[-1] = self.tasks[-1], self.tasks[at]
            if (pair := self.tasks.pop())[0].agent in self.plain.agents:
                ended.append(pair)
        leaving, cluster = self.chance.choice(list(self.plain.agents)), self.ours.cluster
        self.timed(
            lambda: ([cluster.stop(t) for t, _ in ended], cluster.remove(leaving)),
            lambda: ([self.plain.finish(t) for _, t in ended], self.plain.remove_agent(leaving)),
        )
        self.add_agent()
        self.allocate()

    def restart_clock(self):
        self.seconds, self.started = dict.fromkeys(self.seconds, 0.0), 0


@pytest.mark.parametrize("finishing", [None, 100, 300, 1000, 3000])
def test_allocator(benchmark, finishing):
    """Filling an empty cluster, or 5 rounds on a full one in which `finishing` tasks end."""
    turns, both = [], None

    def prepare():
        nonlocal both
        if both is None or not finishing:
            both = None  # so that neither side pays for collecting the last turn's objects
            gc.collect()
            both = Both()
            if finishing:
                both.allocate()
        both.restart_clock()

    def turn():
        for _ in range(5 if finishing else 1):
            if finishing:
                both.churn(finishing)
            else:
                both.allocate()
        turns.append({side: spent / both.started * 1e9 for side, spent in both.seconds.items()})

    benchmark.pedantic(turn, setup=prepare, rounds=4)
    benchmark.extra_info["ns"] = {side: min(each[side] for each in turns) for side in turns[0]}
