"""Random tasks, updates and nested trials, held to the plain model."""

import contextlib
import pickle
import random
from collections import Counter

import pytest
from churning import any_task, machine
from cluster_model import CORDON, Machine, Model, request_of
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from strategies import requests, resources

from resalg import (
    Apart,
    AtMost,
    Block,
    Cluster,
    HostPort,
    InsufficientResources,
    InvalidResource,
    Near,
    PathDisk,
    Quantities,
    Request,
    Reservation,
    Resources,
    Spread,
    Task,
    WholeDisk,
    operations,
)

picks = st.integers(0, 1000)
sizes = st.integers(1, 8)
EXTRAS = [
    "",
    "cpus(a):2",
    "cpus(a/b):3; mem(a):4",
    "gpus:2",
    "gpus:2; gpus(a):1",
    "ports:[1-6]",
    "disk[PATH:/p]:9",
]
EXTRAS += ["disk[MOUNT:/a]:5; disk[MOUNT:/b]:20", "cpus(reservations: [(DYNAMIC,a,p,{k: v})]):4"]
machines = st.builds(
    lambda cpus, mem, extras: Resources(";".join([f"cpus:{cpus}; mem:{mem}", *extras])),
    sizes,
    sizes,
    st.lists(st.sampled_from(EXTRAS), max_size=3, unique=True),
)
totals = st.one_of(machines, machines, machines, resources(5))
_values = {"zone": st.sampled_from("xyz"), "rack": st.sampled_from("1234")}
attributes = st.fixed_dictionaries(_values) | st.fixed_dictionaries({}, optional=_values)
taints = st.sampled_from([()] * 6 + [("k=v:NoSchedule",), ("k:PreferNoSchedule",), (CORDON,)])
particulars = [{}, {"gpus": 1}, {"ports": 1}, {"ports": [2]}, Block("ports", 2), WholeDisk(4)]
everyday = st.builds(
    lambda cpus, mem, more, **options: Request(*more, cpus=cpus, mem=mem, **options),
    st.integers(1, 3),
    st.integers(0, 3),
    st.lists(st.sampled_from([*particulars, PathDisk(3)]), max_size=2),
    role=st.sampled_from(["*", "*", "a", "a/b"]),
    labels=st.sampled_from([None, None, {"k": "v"}]),
)
any_request = st.one_of(everyday, everyday, requests())
keys, sought = (
    st.sampled_from([None, "zone", "rack"]),
    st.sampled_from([None, None, "app=a", "app!=a"]),
)
spreads = st.builds(
    Spread,
    keys,
    st.integers(1, 2),
    sought,
    min_domains=st.sampled_from([1, 1, 3]),
    ignore_where=st.booleans(),
    skip_tainted=st.booleans(),
)
rules = st.one_of(
    spreads,
    spreads,
    st.builds(Apart, keys, sought),
    st.builds(Near, keys, sought),
    st.builds(AtMost, keys, st.integers(1, 3), sought),
    st.builds(
        HostPort, st.just(80), st.sampled_from(["TCP", "UDP"]), st.sampled_from([None, "a", "b"])
    ),
)
small = st.builds(Request, cpus=st.sampled_from([0.5, 1, 2]))
ruled = st.builds(
    Task,
    st.one_of(small, small, everyday),
    labels=st.sampled_from([{"app": "a"}, {"app": "b"}, {"app": "a", "tier": "x"}]),
    namespace=st.sampled_from([None, None, None, "n"]),
    priority=st.integers(0, 2),
    where=st.sampled_from([None, None, None, "zone=x", "zone!=x, rack!=1", ["rack=2", "zone=y"]]),
    tolerate=st.sampled_from([(), (), ["k"], ["*"]]),
    rules=st.lists(rules, max_size=3),
)
sharing = st.builds(
    Task,
    st.builds(Request, cpus=st.sampled_from([0, 0.5]), role=st.sampled_from(["*", "a"])),
    shares=st.fixed_dictionaries({"gpus": st.sampled_from([0.3, 0.4, 0.6])}),
)
tasks = st.one_of(any_request, sharing, ruled, ruled, ruled)
# What an operator may do to an agent's total while tasks run on it.
RESHAPES = {
    "unreserve": Resources.to_unreserved,
    "reserve": lambda held: held.to_unreserved().push_reservation(Reservation("a")),
    "drop the reserved": Resources.unreserved,
    "drop the first": lambda held: Resources(list(held)[1:]),
    "lose a GPU": lambda held: held - Resources("gpus:1; gpus(a):1"),
    "shrink": lambda held: held - Resources("cpus:3; cpus(a):1; mem:2; disk[PATH:/p]:5"),
    "grow": lambda held: held + Resources("cpus:2; gpus:1"),
}
policies = st.sampled_from(["first_fit", "best_fit", "spread"])
masks = st.none() | st.integers(0, 2**12)


class Tasks(RuleBasedStateMachine):
    @initialize(
        rows=st.lists(st.tuples(sizes, sizes, st.sampled_from(["x", "y", None])), max_size=3),
        others=st.lists(st.tuples(totals, attributes), min_size=2, max_size=6),
    )
    def begin(self, rows, others):
        cpus, mem, zones = ([row[k] for row in rows] for k in range(3))
        self.cluster = Cluster.from_columns({"cpus": cpus, "mem": mem}, attributes={"zone": zones})
        self.model, self.trials, self.issued, self.claims = Model(), [], set(), []
        for number, (cpus, mem, zone) in enumerate(rows):
            held = Resources(cpus=cpus, mem=mem)
            self.model.agents[str(number)] = Machine(held, {"zone": zone} if zone else {})
        for number, (total, texts) in enumerate(others, len(rows)):
            self.add(str(number), total, texts, ())

    def teardown(self):
        while getattr(self, "trials", None):
            self.end_trial()

    def pick(self, number):
        return list(self.model.agents)[number % len(self.model.agents)]

    def among(self, bits):
        """As the model takes it, and as the cluster does."""
        if bits is None:
            return None, None
        flags = [bool(bits >> n & 1) for n in range(len(self.model.agents))]
        return {a for a, flag in zip(self.model.agents, flags, strict=True) if flag}, flags

    @rule(agent=st.sampled_from("0123456789"), total=totals, texts=attributes, marks=taints)
    def add(self, agent, total, texts, marks):
        if agent not in self.model.agents:
            self.cluster.add(agent, total, attributes=texts, taints=marks)
            self.model.agents[agent] = Machine(total, texts, marks)

    @precondition(lambda self: self.model.agents)
    @rule(number=picks)
    def remove(self, number):
        self.cluster.remove(agent := self.pick(number))
        self.model.remove(agent)
        self.claims = [claim for claim in self.claims if claim[0] != agent]

    @precondition(lambda self: self.model.agents)
    @rule(
        number=picks,
        changes=st.fixed_dictionaries(
            {}, optional={"total": totals, "attributes": attributes, "taints": taints}
        ),
    )
    def update(self, number, changes):
        overcommit = self.cluster.update(agent := self.pick(number), **changes)
        self.model.change(agent, **changes)
        beyond = self.model.used(agent) - self.model.agents[agent].total
        assert overcommit.non_shared() == beyond.non_shared()

    @precondition(lambda self: self.model.running)
    @rule(number=picks, how=st.sampled_from(list(RESHAPES)), policy=policies)
    def reshape_under_a_task_and_start_it_again(self, number, how, policy):
        item = list(self.model.running.values())[number % len(self.model.running)]
        with contextlib.suppress(InvalidResource):  # a volume must stay reserved
            total = RESHAPES[how](self.model.agents[item.agent].total)
            self.update(list(self.model.agents).index(item.agent), {"total": total})
        self.start_on(item.task, list(self.model.agents).index(item.agent))
        self.start(item.task, policy, None)

    @precondition(lambda self: self.model.agents)
    @rule(
        number=picks, role=st.sampled_from(["a", "a/b"]), labels=st.sampled_from([{}, {"k": "v"}])
    )
    def reserve(self, number, role, labels):
        if Resources(cpus=1) in self.model.free(agent := self.pick(number)):
            operation = operations.reserve(Resources(cpus=1), Reservation(role, labels=labels))
            self.cluster.apply(agent, operation)
            self.model.change(agent, total=self.model.agents[agent].total.apply(operation))

    def check_choice(self, task, agent, policy, among):
        scores = {a: self.model.score(task, a, policy) for a in self.model.feasible(task, among)}
        assert (agent is None) == (not scores)
        if scores:  # equal agents tie exactly, but other scores may differ by their rounding
            assert scores[agent] == pytest.approx(min(scores.values()), abs=1e-12)
            books = {a: (self.model.agents[a].total, self.model.free(a)) for a in scores}
            assert agent == next(a for a in scores if books[a] == books[agent])

    def note(self, task, agent, taken, running):
        expected, overcommit = self.model.started(task, agent), self.model.overcommit(agent)
        assert taken == expected.taken
        if running is None:
            self.model.change(agent, claimed=self.model.agents[agent].claimed + taken)
            self.claims.append((agent, taken))
        else:
            assert running.id not in self.issued and running.task is task
            self.issued.add(running.id)
            assert running.devices.get("gpus") == (expected.device and expected.device.index)
            self.model.running[running.id] = expected
        assert self.model.overcommit(agent) == overcommit, "a start added to an overcommit"

    @rule(task=tasks, policy=policies, bits=masks)
    def start(self, task, policy, bits):
        among, flags = self.among(bits)
        running = self.cluster.start(task, policy=policy, among=flags)
        self.check_choice(task, running and running.agent, policy, among)
        if running:
            self.note(task, running.agent, running.taken, running)

    @precondition(lambda self: self.model.agents)
    @rule(task=tasks, number=picks)
    def start_on(self, task, number):
        if self.model.refusal(task, agent := self.pick(number)):
            with pytest.raises(InsufficientResources):
                self.cluster.start(task, on=agent)
        else:
            running = self.cluster.start(task, on=agent)
            self.note(task, agent, running.taken, running)

    @rule(batch=st.lists(tasks, max_size=3), policy=policies, bits=masks)
    def place(self, batch, policy, bits):
        among, flags = self.among(bits)
        placement = self.cluster.place(batch * 2, policy=policy, among=flags)
        for index, (task, agent) in enumerate(zip(batch * 2, placement.ids, strict=True)):
            self.check_choice(task, agent, policy, among)
            if agent is not None:
                assert list(self.model.agents)[placement.positions[index]] == agent
                assert (placement.running[index] is None) == isinstance(task, Request)
                self.note(task, agent, placement.taken(index), placement.running[index])

    @precondition(lambda self: self.model.running)
    @rule(number=picks)
    def stop(self, number):
        task_id = list(self.model.running)[number % len(self.model.running)]
        self.cluster.stop(task_id)
        del self.model.running[task_id]
        with pytest.raises(KeyError):
            self.cluster.stop(task_id)

    @precondition(lambda self: self.claims)
    @rule(number=picks)
    def release(self, number):
        agent, taken = self.claims.pop(number % len(self.claims))
        self.cluster.release(agent, taken)
        self.model.change(agent, claimed=self.model.agents[agent].claimed - taken)

    @rule()
    def begin_trial(self):
        trial = self.cluster.trial()
        trial.__enter__()
        self.trials.append((trial, self.model.copy(), list(self.claims)))

    @precondition(lambda self: self.trials)
    @rule()
    def end_trial(self):
        trial, self.model, self.claims = self.trials.pop()
        trial.__exit__(None, None, None)

    @rule(how=st.sampled_from([Cluster.copy, lambda c: pickle.loads(pickle.dumps(c))]))
    def carry_on_with_a_copy(self, how):
        twin, books = how(self.cluster), (self.model, self.claims)
        self.teardown()
        self.cluster, (self.model, self.claims) = twin, books

    @rule(task=tasks, bits=masks)
    def ask(self, task, bits):
        among, flags = self.among(bits)
        feasible = self.model.feasible(task, among)
        assert self.cluster.fits(task, among=flags).tolist() == [
            agent in feasible for agent in self.model.agents
        ]
        full = self.model.copy()
        if not request_of(task).quantities() or (copies := full.fill(task, among, 60)) is None:
            return
        assert self.cluster.capacity(task, among=flags).tolist() == copies
        assert self.cluster.total_capacities([task], among=flags).tolist() == [sum(copies)]
        refused, limited = Counter(), Counter()
        for agent in full.agents if among is None else among:
            if (reason := full.refusal(task, agent)) == "resources":
                limited.update(full.shortfall(task, agent))
            else:
                refused[reason] += 1
        found = self.cluster.explain(task, among=flags)
        assert (found.copies, dict(found.refused_by), dict(found.limited_by)) == (
            sum(copies),
            refused,
            limited,
        )

    @rule(zone=st.sampled_from("xyz"))
    def select(self, zone):
        wanted = [m.attributes.get("zone") == zone for m in self.model.agents.values()]
        assert self.cluster.select({"zone": zone}).tolist() == wanted
        if any(wanted):
            part = self.cluster.where(zone=zone)
            assert [part[a] for a in part] == [self.cluster[a] for a in part]
            assert len(part) == sum(wanted)
            assert part.running() == tuple(r for r in self.cluster.running() if r.agent in part)

    @invariant()
    def the_books_agree(self):
        assert self.cluster.ids == tuple(self.model.agents)
        agents = [self.cluster[agent] for agent in self.cluster]
        for agent, plain in zip(agents, self.model.agents.values(), strict=True):
            assert (agent.total, agent.attributes, agent.taints) == (
                plain.total,
                plain.attributes,
                plain.taints,
            )
            assert (agent.used, agent.free) == (
                self.model.used(agent.id),
                self.model.free(agent.id),
            )
            assert [r.id for r in self.cluster.running(agent.id)] == sorted(
                id for id, item in self.model.running.items() if item.agent == agent.id
            )
        for book in ("total", "used", "free"):
            expected = Quantities.sum(getattr(agent, book).non_revocable() for agent in agents)
            assert getattr(self.cluster, book)() == expected
        assert self.cluster.column("cpus").tolist() == [a.free.non_revocable().cpus for a in agents]


def test_random_tasks_updates_and_trials(kernels):
    run_state_machine_as_test(
        Tasks, settings=settings(max_examples=settings().max_examples, stateful_step_count=30)
    )


@pytest.mark.parametrize("how", RESHAPES)
@pytest.mark.parametrize("seed", range(6))
def test_a_busy_cluster_whose_totals_change(how, seed):
    """The same rules in a fixed pattern, since chance seldom fills an agent and then changes it."""
    chance, state = random.Random(seed), Tasks()
    state.begin([], [(Resources(machine(chance) + "; gpus:2"), {"zone": "x"}) for _ in range(3)])
    for _ in range(6):
        for _ in range(8):
            state.start(any_task(chance), chance.choice(["first_fit", "spread"]), None)
        state.reshape_under_a_task_and_start_it_again(chance.randrange(99), how, "best_fit")
        state.ask(any_task(chance), None)
        state.stop(chance.randrange(99))
        state.the_books_agree()
