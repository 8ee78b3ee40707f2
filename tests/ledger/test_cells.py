"""Cells and `within`, against plain sets of members."""

import itertools
import pickle
import random
from fractions import Fraction

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from replay_model import Model as ReplayModel

import resalg
from resalg import Cluster, InsufficientResources, InvalidResource, Pack, Request, Resources, Task

NUMA = ["cpus:[0-3]; gpus:[0-1]", "cpus:[4-7]; gpus:[2-3]"]
TOTAL = "cpus:[0-7]; gpus:[0-3]; mem:8"
MILLION = 10**6


def task_of(cpus, gpus, mem, part, within, priority=0):
    request = Request(cpus=cpus, gpus=0 if part else gpus, mem=mem)
    return Task(request, shares={"gpus": part}, within=within, priority=priority)


tasks = st.builds(
    task_of,
    st.integers(0, 4),
    st.integers(0, 2),
    st.integers(1, 2),
    st.sampled_from([0, 0, 1 / 3, 0.5, 0.7]),
    st.sampled_from([None, "numa", "numa", "link"]),
    st.integers(0, 2),
)


def members(held, name):
    return {member for item in held if item.name == name for member in item.value}


def part_of(task):
    return round((task.shares or {}).get("gpus", 0) * MILLION)


class Machine:
    """Members, and the millionths in use of each. Its cells needn't list them all."""

    def __init__(self, chance):
        gpus = [f"GPU-{n}" for n in range(4)] if chance.random() < 0.3 else [0, 1, 4, 5]
        self.all, self.mem = {"cpus": list(range(chance.randint(4, 9))), "gpus": gpus}, 6
        self.redraw(chance)

    def redraw(self, chance):
        self.levels = {}
        for level, names in (("numa", ("cpus", "gpus")), ("link", ("gpus",))):
            cells = [{} for _ in range(chance.choice([0, 2, 2, 2, 3]))]
            for name in names if cells else ():
                for member in chance.sample(self.all[name], len(self.all[name]) - 1):
                    chance.choice(cells).setdefault(name, set()).add(member)
            if any(cells):
                self.levels[level] = [cell for cell in cells if cell]

    def cells(self):
        return {level: list(map(Resources, cells)) for level, cells in self.levels.items()}

    def use(self, placed):
        use = {name: dict.fromkeys(listed, 0) for name, listed in self.all.items()}
        for task, taken, device in placed:
            for name in use:
                for member in taken[name]:
                    use[name][member] += MILLION
            if part_of(task):
                use["gpus"][device] += part_of(task)
        return use

    def ways(self, task, placed):
        """(slack, taken, device) for each cell with room."""
        use, asked, part = self.use(placed), task.request.quantities(), part_of(task)
        if sum(each.request.quantities()["mem"] for each, *_ in placed) + asked["mem"] > self.mem:
            return
        cells = self.levels.get(task.within, []) if task.within else [{}]
        listed = {name for cell in cells for name in cell}
        for cell in cells:
            near = {n: sorted(cell.get(n, ())) if n in listed else self.all[n] for n in use}
            free = {name: [m for m in near[name] if not use[name][m]] for name in use}
            if any(len(free[name]) < asked.get(name, 0) for name in use):
                continue
            usable = [m for m in near["gpus"] if use["gpus"][m] + part <= MILLION]
            if part and not usable:
                continue
            slack = sum(
                1 - Fraction(sum(use[name][m] for m in near[name]), MILLION * len(near[name]))
                if part and name == "gpus"
                else Fraction(len(free[name]), len(near[name]))
                for name in listed
                if name in asked or (part and name == "gpus")
            )
            taken = {name: set(free[name][: int(asked.get(name, 0))]) for name in use}
            yield slack, taken, max(usable, key=use["gpus"].get) if part else None

    def most(self, task, placed):
        """By trying every cell for every copy."""
        ways = list(self.ways(task, placed))
        return max((1 + self.most(task, [*placed, (task, *way[1:])]) for way in ways), default=0)


class Cells(RuleBasedStateMachine):
    @initialize(seed=st.integers(0, 10**6))
    def begin(self, seed):
        self.chance = random.Random(seed)
        self.machines = {agent: Machine(self.chance) for agent in "abc"}
        totals = {a: Resources(m.all, mem=m.mem) for a, m in self.machines.items()}
        self.cluster = Cluster(totals, cells={a: m.cells() for a, m in self.machines.items()})

    def placed(self, agent):
        return [
            (r.task, {n: members(r.taken, n) for n in ("cpus", "gpus")}, r.devices.get("gpus"))
            for r in self.cluster.running(agent)
        ]

    @rule(task=tasks, policy=st.sampled_from(["first_fit", "best_fit", "spread", "pack", "adopt"]))
    def start(self, task, policy):
        ways = {a: list(m.ways(task, self.placed(a))) for a, m in self.machines.items()}
        fitting = [agent for agent in ways if ways[agent]]
        assert self.cluster.fits(task).tolist() == [bool(each) for each in ways.values()]
        if policy == "adopt" and fitting:
            running = self.cluster.adopt(task, fitting[0])
        else:
            chosen = {"pack": Pack([task]), "adopt": "first_fit"}.get(policy, policy)
            running = self.cluster.start(task, policy=chosen)
        assert (running and running.agent) in (
            fitting[: 1 if policy == "first_fit" else 3] or [None]
        )
        if running:
            _, taken, device = self.placed(running.agent)[-1]
            least = min(way[0] for way in ways[running.agent])
            fullest = [way[1:] for way in ways[running.agent] if way[0] == least]
            assert taken in [way[0] for way in fullest]
            assert (taken, device) in fullest or policy == "pack"
        for agent in set(ways) - set(fitting):
            with pytest.raises(InsufficientResources):
                self.cluster.start(task, on=agent)

    @rule(task=tasks)
    def count(self, task):
        most = [machine.most(task, self.placed(a)) for a, machine in self.machines.items()]
        assert self.cluster.capacity(task).tolist() == most
        found = self.cluster.explain(task)
        assert found.copies == sum(most) == self.cluster.total_capacities([task])[0]
        assert sum(found.limited_by.values()) + sum(found.refused_by.values()) >= 3

    @rule(task=tasks)
    def preempt(self, task):
        def would_fit(agent):
            staying = [each for each in self.placed(agent) if each[0].priority >= task.priority]
            return any(self.machines[agent].ways(task, staying))

        found = self.cluster.victims(task)
        assert (found is not None) == any(map(would_fit, self.machines))
        if found:
            self.cluster.stop(found[1])
            self.cluster.start(task, on=found[0])

    @precondition(lambda self: self.cluster.running())
    @rule()
    def stop(self):
        self.cluster.stop(self.chance.choice(self.cluster.running()))

    @rule(agent=st.sampled_from("abc"))
    def redraw(self, agent):
        self.machines[agent].redraw(self.chance)
        self.cluster.update(agent, cells=self.machines[agent].cells())

    @rule(task=tasks)
    def try_something(self, task):
        with self.cluster.trial():
            self.cluster.update("a", cells={})
            self.cluster.place([task] * 3)

    @rule(how=st.sampled_from([Cluster.copy, lambda c: pickle.loads(pickle.dumps(c))]))
    def carry_on_with_a_copy(self, how):
        self.cluster = how(self.cluster)

    @invariant()
    def no_device_is_overfull(self):
        table = self.cluster.shares("gpus")
        for row, (agent, machine) in zip(table, self.machines.items(), strict=True):
            use = machine.use(self.placed(agent))
            assert max(*use["cpus"].values(), *use["gpus"].values()) <= MILLION
            for name, by_member in use.items():
                free = {member for member, used in by_member.items() if not used}
                assert members(self.cluster[agent].free, name) == free
            for place, (member, used) in enumerate(use["gpus"].items()):
                assert row[place if isinstance(member, str) else member] == used / MILLION


TestCells = Cells.TestCase
TestCells.settings = settings(stateful_step_count=40)


@pytest.mark.parametrize(
    ("error", "cells", "message"),
    [
        (InvalidResource, {"numa": ["cpus:[0-4]", "cpus:[4-7]"]}, "overlap"),
        (InvalidResource, {"numa": ["cpus:[0-8]"]}, r"cpus:\[8-8\]"),
        (InvalidResource, {"numa": ["gpus:{a}"]}, "gpus"),
        (InvalidResource, {"numa": ["mem:[0-3]"]}, "mem"),
        (InvalidResource, {"numa": ["mem:4"]}, "lists members"),
        (InvalidResource, {"numa": [""]}, "lists members"),
        (InvalidResource, {"numa": []}, "no cells"),
        (TypeError, {"numa": "cpus:[0-3]"}, "a list"),
        (TypeError, NUMA, "a mapping"),
    ],
)
def test_bad_cells_raise_and_change_nothing(error, cells, message):
    cluster = Cluster({"g": TOTAL}, cells={"g": {"numa": NUMA}})
    before = pickle.dumps(cluster)
    with pytest.raises(error, match=f"'g'.*{message}"):
        cluster.update("g", attributes={"rack": 1}, cells=cells)
    with pytest.raises(error, match=f"'h'.*{message}"):
        cluster.add("h", TOTAL, cells=cells)
    assert pickle.dumps(cluster) == before


def test_reserved_and_fixed_members_are_in_cells_too():
    total = "cpus:[0-7]; gpus:[0]; gpus(ml):[1-3]"
    cluster = Cluster({"g": total}, cells={"g": {"numa": NUMA}})
    assert cluster.start(Task(Request(gpus=2), within="numa")) is None
    assert cluster.start(Task(Request(gpus=[1, 2], role="ml"), within="numa")) is None
    running = cluster.start(Task(Request(cpus=1, gpus=[3], role="ml"), within="numa"))
    assert running.taken == Resources("cpus:[4]; gpus(ml):[3]")


@pytest.mark.parametrize("policy", ["first_fit", "best_fit"])
def test_many_agents_whose_cpus_and_gpus_are_in_different_cells(policy):
    ids = [str(n) for n in range(3000)]
    used = dict.fromkeys(ids[:-40], "cpus:[0-3]; gpus:[2-3]")
    cells = {agent: {"numa": NUMA} for agent in ids}
    cluster = Cluster(dict.fromkeys(ids, TOTAL), used=used, cells=cells)
    close = Task(Request(cpus=2, gpus=1), within="numa")
    placement = cluster.place([close] * 161, policy=policy)
    assert placement.ids == (*sorted(ids[-40:] * 4), None)


@pytest.mark.parametrize(("seed", "backfill"), [*itertools.product(range(4), [None, "easy"])])
def test_a_replay_keeps_jobs_within_cells(seed, backfill):
    chance = random.Random(seed)
    cluster = Cluster(dict.fromkeys("ab", TOTAL), cells={a: {"numa": NUMA} for a in "ab"})
    jobs = [
        task_of(chance.randint(1, 3), chance.randint(0, 2), 1, chance.choice([0, 0.4]), "numa")
        for _ in range(30)
    ]
    times = [chance.randint(1, 30) for _ in jobs]
    trace = resalg.Trace(jobs, range(30), times, count=[chance.randint(1, 3) for _ in jobs])
    expected = ReplayModel(cluster, trace, "fcfs", backfill, "first_fit").run()
    assert (
        resalg.replay(cluster, trace, backfill=backfill).to_columns()["start"].tolist() == expected
    )


@pytest.mark.parametrize("policy", ["first_fit", "best_fit"])
def test_a_cluster_that_has_met_many_split_agents_decides_as_a_fresh_one(policy):
    chance, ids = random.Random(0), [str(n) for n in range(200)]
    used = dict.fromkeys(ids[:-4], "cpus:[0-3]; gpus:[2-3]")
    cells = {agent: {"numa": NUMA} for agent in ids}
    cluster = Cluster(dict.fromkeys(ids, TOTAL), used=used, cells=cells)
    for _ in range(400):
        part = chance.choice([0, 0, 0.3, 1 / 3, 0.7])
        task = task_of(chance.randint(1, 3), chance.randint(1, 2), 1, part, "numa")
        expected = cluster.copy().start(task, policy=policy)
        assert cluster.start(task, policy=policy) == expected
        if chance.random() < 0.4 and cluster.running():
            cluster.stop(chance.choice(cluster.running()))
