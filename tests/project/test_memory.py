"""Memory per agent, leaks, and allocations that fail."""

import contextlib
import gc
import itertools
import os
import pickle
import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest
import slurm_sites

import resalg
import resalg.planning
from resalg import (
    Block,
    Cluster,
    PathDisk,
    Quantities,
    Ranges,
    Request,
    Reservation,
    Resource,
    ResourceArray,
    ResourceError,
    Resources,
    Task,
    Volume,
    _core,
    operations,
)
from resalg._formats.proto import forget_kinds

ROUNDS = int(os.environ.get("RESALG_LEAK_ROUNDS", "700"))  # each is some 50 operations


@contextlib.contextmanager
def traced():
    """Gives a function that says how many more bytes are held than at the start."""

    def held():
        gc.collect()
        sys._clear_type_cache()  # it keeps up to 4,096 attribute names alive
        return tracemalloc.get_traced_memory()[0]

    gc.collect()
    tracemalloc.start()
    try:
        yield held
    finally:
        tracemalloc.stop()


@pytest.mark.heavy
def test_a_million_agents_from_columns_take_at_most_200_bytes_each():
    names, size = ("cpus", "mem", "disk", "gpus"), 1_000_000
    columns = dict.fromkeys(names, np.full(size, 8))
    with traced() as held:
        cluster = Cluster.from_columns(columns)
        cluster.total_capacities(
            [Request(dict.fromkeys(names, 1), role=f"r{n}") for n in range(1000)]
        )
        assert cluster.fits(Request(dict.fromkeys(names, 1))).all()
        for policy in ("first_fit", "best_fit"):
            cluster.place([Request(dict.fromkeys(names, 1))], policy=policy)
        assert held() <= 200 * size


@pytest.mark.heavy
def test_an_agent_with_its_own_reservation_takes_at_most_2_kb_whatever_is_asked():
    size = 10_000
    with traced() as held:
        cluster = Cluster({})
        for n in range(size):
            own = f"(reservations: [(DYNAMIC,r{n},ops,{{resource_id: {n:036}}})])"
            total = f"cpus:8; mem:64; disk:9; ports:[31000-32000]; cpus{own}:1; mem{own}:8"
            cluster.add(f"agent-{n}", total)
        before = held()
        for n in range(1000):
            cluster.capacity(Request(cpus=1, mem=1, ports=1, role=f"r{n}"))
        assert held() <= min(2000 * size, 1.5 * before)


@pytest.mark.parametrize("ports", [0, 2])
def test_a_running_task_takes_at_most_300_bytes(ports):
    cluster = Cluster({f"a{n}": "cpus:100; mem:100; ports:[1-999]" for n in range(200)})
    task = Task(Request(cpus=1, mem=1, ports=ports), labels={"app": "web"})
    cluster.stop(cluster.start(task))
    with traced() as held:
        assert all(cluster.start(task) for _ in range(20_000))
        assert held() <= 300 * 20_000


def fresh_values(number):
    role = f"role{number}"
    reservation = Reservation(role, labels={"id": str(number)})
    offer = Resources(
        f"n{number}:1; cpus:4; disk:9; disk[PATH:/{number}]:9; ports:[1-99]; d:{{x{number}}}"
    )
    held = offer.push_reservation(reservation).allocate(role)
    held = held.apply(
        operations.create_volume(held.named("disk").filter(lambda r: r.source), Volume("v", role))
    )
    request = Request(
        Block("ports", 2), "d:1; ports:1", cpus=1, role=role, labels={"id": str(number)}
    )
    taken, rest = held.take(request)
    assert (taken + rest) & held == held.find(held) == Resources.sum([held - taken, taken])
    assert (
        resalg.from_dicts(resalg.to_dicts(held))
        == resalg.from_proto(resalg.to_proto(held))
        == Resources(str(held))
    )
    forget_kinds()  # the protobuf edge keeps a bounded number
    assert pickle.loads(pickle.dumps(held)).capacity(request) == 1
    assert held.to_unreserved().shrink_to(Quantities(cpus=1)).stripped_scalars(keep_roles=True)


def failures(number):
    big = Resources(f"a(r{number}):1; p:[1]; z:9e15")
    for fail in (
        lambda: Resources(f"a(r{number}):1; p:[1-5, 9-2]"),
        lambda: big + big,
        lambda: Resources.sum([big, Resources("p:[5]"), big]),
        lambda: big + Resources("p:1"),
        lambda: big.take(Request(PathDisk(1), "p:[1-2]; a:2")),
        lambda: big.subtract(Resources("a:1")),
        lambda: big.pop_reservation(),
        lambda: Ranges([1, (5, number), None]),
        lambda: Resource("disk", 1, reservations=[Reservation(f"r{number}")] * 2),
        lambda: resalg.from_dicts([*resalg.to_dicts(big), {"name": f"n{number}"}]),
    ):
        try:
            fail()
        except (ResourceError, OverflowError, TypeError):
            continue
        raise AssertionError("it did not fail")


LEDGER = Cluster({"first": "cpus:8; ports:[1-9]"})


def ledger_changes(number):
    role, agent_id = f"role{number}", f"agent{number}"
    LEDGER.add(
        agent_id, f"cpus:4; cpus({role}):1; ports:[1-9]; set{number}:{{a}}", attributes={role: "x"}
    )
    request = Request(cpus=2, ports=2, role=role)
    LEDGER.release("first", LEDGER.claim("first", request))
    LEDGER.apply(agent_id, operations.reserve(Resources(cpus=1), Reservation(role)))
    placement = LEDGER.place([request], policy="best_fit")
    LEDGER.release(placement.ids[0], placement.taken(0))
    assert LEDGER.explain(request, overhead=Request(cpus=1)).copies == 5
    with LEDGER.trial():
        LEDGER.start(Task(request, labels={role: "x"}), among=LEDGER.select({role: "x"}))
    LEDGER.stop(LEDGER.start(Task(request, labels={role: "x"}), on="first"))
    LEDGER.remove(agent_id)


def decisions(number):
    cluster = Cluster(dict.fromkeys("ab", f"cpus(r{number}):4; gpus:1"), attributes={"a": {"k": 1}})
    request = Request(cpus=2, role=f"r{number}")
    task = Task(request, labels={"n": number}, shares={"gpus": 0.3}, rules=[resalg.Spread(None)])
    cluster.stop(cluster.start(task, policy=resalg.Pack([task])))
    assert cluster.place([Task(request)] * 2, atomic=True, same="k", policy=[1, 2]).placed.all()
    assert cluster.victims(Task(request, where="k", priority=1))


SHARED_OUT = Cluster({"a": "cpus:8; ports:[1-9]; gpus:1", "b": "cpus:8; ports:[1-9]"})


def accounts_and_rows_in_place(number):
    cluster, team, request = SHARED_OUT, f"team{number}", Request(cpus=3, ports=1 + number % 3)
    cluster.accounts.set(team, weight=2, guarantee={f"n{number}": 1}, limit="cpus:15")
    cluster.accounts.set(f"{team}/queue", waiting=True)
    first = cluster.start(request, account=cluster.accounts.fairest())
    seen, copy = cluster["a"].free, cluster.copy()
    with cluster.trial() as outer:
        second = cluster.adopt(Task(request, shares={"gpus": 0.5}), "a", account=f"{team}/new")
        with cluster.trial():
            cluster.stop([first, second])
        outer.commit()
    assert cluster.make_room([Request(cpus=8)] * 2, cluster.running(account=team))
    assert cluster.accounts.deserved({team: "cpus:99"})[team]["cpus"] == 15
    cluster.stop([first, second])
    cluster.accounts.remove(team)
    assert copy["a"].free == seen != cluster["a"].free


REPLAYED = [
    [Request(cpus=1), Request(cpus=2, ports=1)],
    [Task(Request(cpus=1), shares={"gpus": 0.4}), Request(cpus=3)],
    [Task(Request(cpus=1), labels={"a": "b"}, rules=[resalg.Spread(None)]), Request(cpus=2)],
]


def queued_up(tasks, account="u"):
    """Some jobs wait, and some pass them."""
    times = {"submit": range(6), "runtime": [9, 9, 9, 1, 9, 1], "estimate": [9, 12, 9, 1, 30, 2]}
    return resalg.Trace(tasks * 3, **times, count=[2, 2, 5, 1, 1, 2], account=[account, "v"] * 3)


def with_a_preemption(simulation, _report=None):
    while simulation.advance():
        if simulation.now == 3 and len(simulation.running):
            simulation.stop(simulation.running[0], resume=True)
        for job in simulation.waiting.tolist():
            if not simulation.start(job) and job == simulation.head:
                simulation.promise(job)


def replays(number):
    trace = queued_up(REPLAYED[number % 3], f"user{number}")
    order, backfill = ("fcfs", "fair")[number % 2], ("easy", "shortest", "greedy", None)[number % 4]
    assert resalg.replay(SHARED_OUT, trace, order=order, backfill=backfill).start[0] == 0
    with_a_preemption(resalg.Simulation(SHARED_OUT, trace).copy())
    unlike = [Request(cpus=1 + (number + n) % 70 / 1000) for n in range(70)]
    crowd = resalg.Trace(unlike, 0, range(70), together=[0, 0] + [None] * 68)
    backfill = ("easy", "conservative")[number % 2]
    assert resalg.replay(Cluster({"a": "cpus:4"}), crowd, backfill=backfill).start[0] == 0


def under_slurm(number):
    conf = f"PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n{slurm_sites.nodes(2)}"
    site = slurm_sites.site(f"{conf}PartitionName=q{number} Nodes=ALL PriorityTier=2")
    job = slurm_sites.job
    jobs = job(user=f"u{number}"), job(nodes=2), job(runtime=1), job(5, partition=f"q{number}")
    assert slurm_sites.starts(site, *jobs)[2:] == [0, 5]


def what_ifs(number):
    cluster = Cluster(dict.fromkeys("abc", "cpus:4"))
    task = Task(Request(cpus=2), labels={"n": number}, rules=[resalg.Apart(None)])
    cluster.place([task, task])
    assert resalg.planning.drain(cluster, ["a", "b"]).verdict == "short"


def arrays(number):
    text = f"cpus(r{number}):1; ports:[1-{number}]; d:{{x{number}}}; disk(a)[v{number}:data]:5"
    array = ResourceArray([text, "cpus:1; ports:[9]", None])
    array += ResourceArray.from_columns({f"n{number}": np.ones(3), "d(a)": [["x"], [], None]})
    free = pickle.loads(pickle.dumps(array)) - array[[1, 1, 0]]
    assert free.sum(by=[0, 1, 0]).fits(Request(Block("ports", 2))).tolist() == [True, False]
    assert (ResourceArray.from_columns(free[:1]) == free[0]).all()  # through Arrow
    assert (ResourceArray.from_bytes(map(resalg.to_bytes, free)) == free).all()
    assert Cluster.from_arrays(array, free).to_arrays()[2].column("cpus").sum() == 1
    forget_kinds()
    for bad in ([text, "x:1; x:[1]"], [text, f"y(r{number}):[2-1]"]):
        with pytest.raises(ResourceError):
            ResourceArray(bad)


WORK = [fresh_values, failures, ledger_changes, decisions, accounts_and_rows_in_place, replays]
HEAVY_WORK = [
    pytest.param(each, marks=pytest.mark.heavy) for each in (what_ifs, arrays, under_slurm)
]


@pytest.mark.parametrize("work", WORK + HEAVY_WORK)
def test_memory_stays_flat(work):
    numbers = itertools.count(10**9)
    with traced() as held:
        for _ in range(300):
            work(next(numbers))
        before, interned = held(), _core.interned_counts()
        for _ in range(ROUNDS):
            work(next(numbers))
        assert held() - before < 11_000  # less than the smallest object for each round
    assert _core.interned_counts() == interned


def test_reference_counts_return():
    name, ports, items = "".join(["na", "me"]), Ranges([(1, 9)]), Reservation("a")
    before = [sys.getrefcount(value) for value in (name, ports, items)]
    held = Resources([Resource(name, ports, reservations=[items]), Resource("cpus", 1)])
    cluster = Cluster({"s": held + held - Resources(cpus=1)})
    cluster.release("s", cluster.claim("s", Request({name: ports}, role="a")))
    assert cluster["s"].free.get(name) == ports
    assert [sys.getrefcount(value) for value in (name, ports, items)] != before
    del held, cluster
    assert [sys.getrefcount(value) for value in (name, ports, items)] == before


@pytest.mark.parametrize("size", range(1, 11))
def test_a_dropped_value_lends_its_memory_to_one_successor_of_any_class(size):
    names = [f"n{n}" for n in range(size)]
    one, none = Resources(dict.fromkeys(names, 1)), Resources()
    kept = [none]
    for _ in range(20):
        assert Resources(one) == one  # its entries lie outside its block
        assert (one + one).quantities() == Quantities(dict.fromkeys(names, 2))
        with pytest.raises(ResourceError):
            Resources([one, Resources("n0:[1]")])
        kept.append(kept[-1] + one)
    assert [dict(value.quantities()) for value in kept[1:]] == [
        dict.fromkeys(names, count) for count in range(1, 21)
    ]


OFFER_TEXT = (
    "; ".join(f"cpus(a/r{n}):1" for n in range(12))
    + "; cpus:4; ports:[1-9, 20-29]; d:{a, b}; cards:1"
)
OFFER, TASK = Resources(OFFER_TEXT), Request("ports:[2]", cpus=2, ports=1, role="a/r1")
OFFER_DICTS = resalg.to_dicts(OFFER)
RESERVE = operations.reserve(Resources(cpus=1), Reservation("b"))


SHARING, URGENT = Task(TASK, shares={"cards": 0.5}), Task(Request(cpus=4), priority=1)
PACK = resalg.Pack([SHARING, TASK])


def tried(cluster):
    trial = cluster.trial()
    trial.__enter__()
    try:
        cluster.remove("s")
        cluster.add("s", OFFER)
        return cluster.start(TASK).taken
    finally:
        resalg._scheduler.Trial.__exit__(trial, None, None, None)


def committed(cluster):
    trial = cluster.trial()
    trial.__enter__()
    try:
        cluster.stop(2)
        taken = cluster.start(Request(cpus=2, ports=2), on="simple", account="x/y").taken
        resalg._scheduler.Trial.commit(trial)
        return taken
    finally:
        resalg._scheduler.Trial.__exit__(trial, None, None, None)


ALLOCATING = {
    "parse": lambda _: Resources(OFFER_TEXT + "; fresh(role):1"),
    "arithmetic": lambda _: (OFFER + OFFER - OFFER) & Resources.sum([OFFER, OFFER.take(TASK)[1]]),
    "rewrite": lambda _: OFFER.allocate("b").to_unreserved().find(OFFER.allocate("b")),
    "dicts": lambda _: resalg.from_dicts(OFFER_DICTS),
    "claim": lambda cluster: cluster.claim("s", TASK),
    "release": lambda cluster: cluster.release("t", Resources(cpus=1)),
    "add": lambda cluster: cluster.add("u", OFFER_TEXT),
    "remove": lambda cluster: cluster.remove("s"),
    "place": lambda cluster: cluster.place([TASK] * 3),
    "place alike": lambda cluster: cluster.place([Request(cpus=1), Request(cpus=2)] * 2),
    "best fit": lambda cluster: cluster.place([TASK] * 3, policy="best_fit"),
    "apply": lambda cluster: cluster.apply("s", RESERVE),
    "explain": lambda cluster: cluster.explain(TASK, overhead=Request(cpus=1)),
    "totals": lambda cluster: cluster.total_capacities([TASK, Request(cpus=1)]).tolist(),
    "sums": lambda cluster: (cluster.free(), cluster.available("a/r1")),
    "copy": lambda cluster: cluster.copy().ids,
    "start": lambda cluster: cluster.start(Task(TASK)).taken,
    "share": lambda cluster: cluster.start(SHARING, policy=PACK).taken,
    "gang": lambda cluster: cluster.place([Request(cpus=1), Request(cpus=3), TASK], atomic=True),
    "victims": lambda cluster: cluster.victims(URGENT)[0],
    "start in place": lambda cluster: cluster.start(Request(cpus=1, ports=1), on="simple").taken,
    "claim in place": lambda cluster: cluster.claim("simple", Request(cpus=1, ports=1)),
    "stop in place": lambda cluster: cluster.stop(2),
    "stop several": lambda cluster: cluster.stop([1, 2]),
    "adopt": lambda cluster: cluster.adopt(SHARING, "s", account="x/y/z").taken,
    "new account": lambda cluster: cluster.start(TASK, account="x/y/z").taken,
    "set": lambda cluster: cluster.accounts.set("x/z", limit="d:1; e:1; f:1", waiting=True),
    "remove account": lambda cluster: cluster.accounts.remove("idle"),
    "make room": lambda cluster: cluster.make_room([URGENT], [2, 1]),
    "commit": lambda cluster: committed(cluster),
    "fair order": lambda cluster: (cluster.accounts.fairest(), cluster.accounts.share("x")),
    "gang for an account": lambda cluster: cluster.place([TASK] * 2, atomic=True, account="n").ids,
    "stop": lambda cluster: cluster.stop(1),
    "update": lambda cluster: cluster.update("s", total="cpus:1", attributes={"k": 1}, taints="k"),
    "trial": lambda cluster: tried(cluster),
    "select": lambda cluster: (cluster.select("k=1").tolist(), cluster.column("cpus").tolist()),
    "request": lambda _: Request(Block("ports", 2), "d:{a}", cpus=1, labels={"id": "1"}),
    "take each": lambda _: OFFER.take_each([TASK, Request(Block("ports", 2), "d:1")]),
    "capacity": lambda _: OFFER.capacity(Request(Block("ports", 2), Block("ports", 3), ports=1)),
    "ranges": lambda _: Ranges.union(Ranges("[1-5, 9]"), Ranges([(3, 7), 20])) - Ranges([4]),
}


@pytest.mark.parametrize("in_a_row", [1, 12])
@pytest.mark.parametrize("case", ALLOCATING)
def test_a_failed_allocation_raises_and_changes_nothing(case, in_a_row):
    """With several in a row, there is no memory to report the first one either."""
    testcapi = pytest.importorskip("_testcapi")
    action, failed = ALLOCATING[case], 0

    def state(cluster):
        accounts = {key: column.tolist() for key, column in cluster.accounts.to_columns().items()}
        agents = [cluster[agent_id] for agent_id in cluster]
        return agents, cluster.capacity(TASK).tolist(), accounts, cluster.accounts.order()

    def new_cluster():
        cluster = Cluster({"s": OFFER, "t": OFFER}, used={"t": "cpus:1"})
        cluster.start(Request(cpus=1), on="s")
        cluster.add("simple", "cpus:2; ports:[5-9]")
        cluster.start(Request(cpus=1, ports=[7]), on="simple", account="x/y")
        cluster.accounts.set("idle/child", waiting=True)
        return cluster

    twin = new_cluster()
    before, expected, after = state(twin), action(twin), state(twin)
    for nth in range(400):
        cluster = new_cluster()
        state(cluster)
        testcapi.set_nomemory(nth, nth + in_a_row)
        try:
            result = action(cluster)
        except MemoryError:
            result = MemoryError
        finally:
            testcapi.remove_mem_hooks()
        failed += result is MemoryError
        assert (result, state(cluster)) in ((MemoryError, before), (expected, after))
    assert failed and Resources(OFFER_TEXT) == OFFER


ROWS = [OFFER_TEXT, "cpus:1; ports:[9, 3]; d:{b}", "fresh(role):1"]
LONG_ROWS = np.ones(140_000)
CLAIMS = [Reservation("a", labels={"k": value}) for value in "vw"]
SEEN, WIRE = (resalg.to_bytes(Resources("x:1; p:[1]").push_reservation(c)) for c in CLAIMS)
ON_ARRAYS = {
    "text": lambda _: list(ResourceArray(ROWS)),
    "columns": lambda _: list(ResourceArray.from_columns({"x": [1, None], "p(a)": [[1], "[2-3]"]})),
    "large": lambda _: ResourceArray.from_columns({"x": LONG_ROWS})[5],
    "arithmetic": lambda array: list((array + array[::-1] - OFFER) & array),
    "sums": lambda array: (list(array.sum(by=[1, 0, 1])), array.column("ports").tolist()),
    "questions": lambda array: array.capacity(Request(Block("ports", 2), "d:{b}")).tolist(),
    "bytes": lambda _: resalg.to_bytes(ResourceArray.from_bytes([WIRE] * 2)[1]),
    "cluster": lambda array: Cluster.from_arrays(array, array.scalars()).free(),
}


@pytest.mark.parametrize("case", ON_ARRAYS)
def test_a_failed_allocation_on_arrays_gives_no_other_answer(case):
    """NumPy reports some as a SystemError."""
    testcapi = pytest.importorskip("_testcapi")
    action, array, failed = ON_ARRAYS[case], ResourceArray(ROWS), 0
    expected = action(array)
    for nth in range(1500):
        _core.free_idle_blocks()
        forget_kinds()
        resalg.from_bytes(SEEN)  # so that only the label is new: protobuf itself would crash
        testcapi.set_nomemory(nth, nth + 1)
        try:
            result = action(array)
        except (MemoryError, SystemError):
            result, failed = expected, failed + 1
        finally:
            testcapi.remove_mem_hooks()
        assert result == expected
    assert failed and list(array) == list(map(Resources, ROWS))


@pytest.mark.parametrize("in_a_row", [1, 12])
@pytest.mark.parametrize("way", ["easy", "conservative", "by hand"])
@pytest.mark.parametrize("tasks", REPLAYED)
def test_a_failed_allocation_in_a_replay_gives_no_other_answer(tasks, way, in_a_row):
    testcapi = pytest.importorskip("_testcapi")
    trace, queue, failed = queued_up(tasks), np.arange(6), 0
    if way == "conservative" and any(getattr(task, "rules", ()) for task in tasks):
        way = "easy"

    def starts(nth):
        simulation = resalg.Simulation(SHARED_OUT, trace)
        if way == "easy":
            run = resalg._replay.Easy(simulation, queue, True, queue, False, False).run
        elif way == "conservative":
            run = resalg._replay.Conservative(simulation, queue, True).run
        else:
            run = partial(with_a_preemption, simulation)
        testcapi.set_nomemory(nth, nth + in_a_row)
        try:
            run(None)
        finally:
            testcapi.remove_mem_hooks()
        return simulation.result()

    expected = starts(10**8)
    for nth in range(0, 1500, 3):
        try:
            assert starts(nth) == expected
        except MemoryError:
            failed += 1
    assert failed


def test_a_failed_allocation_under_slurm_gives_no_other_answer(monkeypatch):
    testcapi, job, failed = pytest.importorskip("_testcapi"), slurm_sites.job, 0
    conf = f"PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n{slurm_sites.nodes(2)}"
    site = slurm_sites.site(f"{conf}PartitionName=q Nodes=ALL PriorityTier=2")
    jobs = job(), job(nodes=2), job(runtime=1), job(5, partition="q"), *[job(cpus=1)] * 20
    expected, real = slurm_sites.starts(site, *jobs), resalg._slurm.replays.Controller

    class Failing:
        def __init__(self, *arguments):
            self.controller = real(*arguments)

        def run(self, report):
            testcapi.set_nomemory(nth, nth + 1)
            try:
                self.controller.run(report)
            finally:
                testcapi.remove_mem_hooks()

    monkeypatch.setattr(resalg._slurm.replays, "Controller", Failing)
    for nth in range(0, 1500, 3):  # noqa: B007
        try:
            assert slurm_sites.starts(site, *jobs) == expected
        except (MemoryError, SystemError):  # NumPy reports some as the latter
            failed += 1
    assert failed
