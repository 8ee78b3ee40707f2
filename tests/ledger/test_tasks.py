"""Tasks in the ledger: handles, trials, updates and selections."""

import pickle
import random
from concurrent import futures

import numpy as np
import pytest

import resalg
from resalg import (
    Cluster,
    ExistingVolume,
    InsufficientResources,
    ParseError,
    PathDisk,
    Quantities,
    Request,
    Reservation,
    ResourceError,
    Resources,
    Task,
    Volume,
    WholeDisk,
    operations,
)

WEB = Task(Request(cpus=1, ports=1), name="web", labels={"app": "web"}, owner="o", priority=3)


@pytest.fixture
def cluster():
    return Cluster(
        {"a": "cpus:2; ports:[1-9]", "b": "cpus:4; ports:[1-9]", "c": "cpus:8"},
        attributes={"a": {"zone": "x", "gen": 3}, "b": {"zone": "y", "gen": 5, "spot": True}},
        taints={"c": ["dedicated=db"]},
    )


def state(cluster):
    return [cluster[agent] for agent in cluster], cluster.running(), cluster.free()


def test_a_task_and_its_handle_are_values(cluster):
    running = cluster.start(WEB)
    assert (running.name, running.task, running.agent) == ("web", WEB, "a")
    assert cluster.start(WEB, name="other", on="b").name == "other"
    for value in (WEB, running, cluster.place([WEB, Request(cpus=1)]), cluster["c"]):
        twin = pickle.loads(pickle.dumps(value))
        assert twin == value == eval(repr(value), vars(resalg).copy()) and hash(twin) == hash(value)
    with pytest.raises(AttributeError):
        WEB.owner = "me"
    columns = cluster.to_columns("tasks")
    assert columns["agent"].tolist() == ["a", "b", "a"] and columns["cpus_taken"].sum() == 3


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda c: c.stop(99), KeyError),
        (lambda c: c.stop(2**70), KeyError),
        (lambda c: c.stop("1"), TypeError),
        (lambda c: c.stop(Cluster({"b": "cpus:1; ports:[1]"}).start(WEB)), KeyError),
        (lambda c: c.release("a", c.running()[0].taken), InsufficientResources),
        (lambda c: c.claim("a", WEB), TypeError),
        (lambda c: c.start(WEB, on="z"), KeyError),
        (lambda c: c.start(Request(cpus=1), on="c"), InsufficientResources),
        (lambda c: c.start(WEB, on="a", among=[False, True, True]), InsufficientResources),
        (lambda c: c.start(WEB, among=[True]), ResourceError),
        (lambda c: c.place([WEB], among=[0, 1, 2]), TypeError),
        (lambda c: c.place([WEB, Request(ports=0.5)]), ResourceError),
        (lambda c: c.fits(WEB, among=np.ones(4, bool)), ResourceError),
        (lambda c: c.fits(Task.__base__()), TypeError),
        (lambda c: c.running("z"), KeyError),
        (lambda c: c.update("z", total="cpus:1"), KeyError),
        (lambda c: c.update("a", total="cpus:1", taints=["k:Never"]), ParseError),
        (lambda c: c.select("zone in (x"), ParseError),
        (lambda c: c.select("gen>x"), ParseError),
        (lambda c: c.select(None), TypeError),
    ],
)
def test_bad_input_changes_nothing(cluster, change, error):
    cluster.start(WEB)
    before = state(cluster)
    with pytest.raises(error):
        change(cluster)
    assert state(cluster) == before


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ({"zone": ["x", "y"], "gen": 5.0}, "b"),
        ("zone=x", "a"),
        ("zone != x", "bc"),
        ("zone in (x, y), !spot", "a"),
        ("zone notin (y), gen", "a"),
        ("gen>4", "b"),
        ("gen<4", "a"),
        ("zone>0", ""),
        (["zone==x", {"spot": True}], "ab"),
        ("", "abc"),
        ([], ""),
        ({"zone": list("pqrstx")}, "a"),
    ],
)
def test_select(cluster, kernels, where, ids):
    assert "".join(np.array(cluster.ids)[cluster.select(where)]) == ids


def test_a_selection_remembers_attribute_names(cluster):
    assert not cluster.where(zone="x").where(spot=True)
    assert not pickle.loads(pickle.dumps(cluster.without(["b"]))).where(spot=True)
    with pytest.raises(ResourceError, match="no agent has the attribute 'spit'"):
        cluster.where(zone="x").where(spit=True)


def test_shrinking_an_agent_keeps_its_place_and_its_tasks(cluster):
    first, second = cluster.place([WEB] * 2).running
    assert cluster.update("a", total="cpus:0.5; ports:[2-9]") == Resources("cpus:1.5; ports:[1]")
    assert cluster.ids[0] == "a" and cluster.running("a") == (first, second)
    cluster.stop(first)
    cluster.stop(second.id)
    assert cluster["a"].free == cluster["a"].total


def test_a_trial_undoes_everything_even_after_an_error(cluster):
    kept = cluster.start(WEB)
    before = state(cluster)
    with pytest.raises(ZeroDivisionError), cluster.trial():
        tried = cluster.start(WEB)
        cluster.remove("a")
        cluster.add("a", "cpus:9")
        seen = cluster.copy()
        raise ZeroDivisionError
    assert state(cluster) == before and seen.ids == ("b", "c", "a") and not seen.running()
    assert cluster.start(WEB).id > tried.id > kept.id


def test_a_trial_restores_an_exclusion():
    cluster = resalg.read_cluster({"slaves": [{"id": "t", "active": False}]})
    with cluster.trial():
        cluster.add("t", "cpus:1")
        assert not cluster.excluded
    assert cluster.excluded == {"t": "inactive"}


def test_a_trial_never_undoes_another_threads_work(cluster):
    with futures.ThreadPoolExecutor(1) as pool, cluster.trial():
        cluster.start(WEB)
        other = pool.submit(cluster.start, WEB)
        with pytest.raises(futures.TimeoutError):
            other.result(0.05)
    assert cluster.running() == (other.result(),)


def test_a_sum_that_overflows_can_be_built_and_comes_back():
    cluster = Cluster(dict.fromkeys("ab", "x:9e15"))
    with pytest.raises(OverflowError):
        cluster.free()
    cluster.remove("a")
    assert cluster.free() == Quantities("x:9e15")


def test_best_fit_scores_the_whole_disk_that_would_be_taken():
    cluster = Cluster(
        {"a": "disk[MOUNT:/a]:6; disk[MOUNT:/b]:6", "b": "disk[MOUNT:/a]:90; disk[MOUNT:/b]:1"}
    )
    assert cluster.start(Request(WholeDisk(5)), policy="best_fit").agent == "b"


@pytest.mark.parametrize("in_cluster", [False, True])
def test_many_conversions_give_what_they_would_one_by_one(in_cluster):
    own = "(allocated: a)(reservations: [(DYNAMIC,a,p,{{id: {}}})])"
    text = ";".join(f"disk{own.format(n)}[v{n}:d]:5; ports{own.format(n)}:[{n}]" for n in range(40))
    held = Resources(text + "; disk(allocated: a):1")
    steps = operations.teardown(held, role="a")
    expected = held
    for step in steps:
        expected = expected.apply(step)
    cluster = Cluster({"s": held})
    apply = (lambda *s: cluster.apply("s", *s) or cluster["s"].total) if in_cluster else held.apply
    with pytest.raises(InsufficientResources):
        apply(*steps, steps[0])
    assert apply(*steps) == expected == Resources("disk:201; ports:[0-39]").allocate("a")


SHAPES = {
    "amounts": lambda c: Request(cpus=c.randint(1, 6), mem=c.randint(1, 40)),
    "roles": lambda c: Request(cpus=c.randint(1, 9), role=f"r{c.randrange(30)}/x"),
    "ports": lambda c: Request(cpus=c.randint(1, 3), ports=[80 + c.randrange(2)]),
    "disks": lambda c: Request(WholeDisk(c.randint(1, 9)), WholeDisk(2), cpus=1),
    "paths": lambda c: Request(PathDisk(c.randint(1, 9)), PathDisk(c.randint(1, 9))),
    "volumes": lambda c: Request(ExistingVolume(f"v{c.randrange(900)}"), role="v"),
    "names": lambda c: Request({f"n{c.randrange(60)}": 1}, cpus=1),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_what_long_searches_learn_stays_true(shape):
    """Enough agents and changes for shortlists, segments, rare names and logs that overflow."""
    chance, cluster, running = random.Random(shape), Cluster({}), []
    for n in range(9000):
        more = f"cpus(r{n % 30}):2; ports:[80-81]; n{n % 60}:1; disk(v)[v{n // 7}:d]:1"
        disks = f"disk[MOUNT:/a]:{1 + n % 9}; disk[MOUNT:/b]:4; disk[PATH:/c]:{5 + n % 11}"
        amounts = "cpus:6; mem:1" if n % 2 else "cpus:0.5; mem:40"
        cluster.add(f"a{n}", f"{amounts}; {more}; {disks}" if n % 7 == 0 else amounts)
    cluster.add("last", "cpus:9999; mem:99999")
    for step in range(2500):
        request, agent = SHAPES[shape](chance), f"a{chance.randrange(9000)}"
        fits = cluster.fits(request)
        if step % 250 == 0:
            assert fits.tolist() == [cluster[a].free.fits(request) for a in cluster]
        started = cluster.start(request)
        assert (started and started.agent) == (cluster.ids[fits.argmax()] if fits.any() else None)
        running += [started] * bool(started)
        if running and chance.random() < 0.4:
            cluster.stop(running.pop(chance.randrange(len(running))))
        if step % 9 == 0 and cluster[agent].free.unreserved().cpus >= 5:
            reservation = Reservation(f"r{chance.randrange(30)}")
            cluster.apply(agent, operations.reserve(Resources(cpus=5), reservation))
        if step % 400 == 0:
            cluster.update(agent, total="cpus:6; mem:40; ports:[80-81]; n1:5")
            made = operations.create_volume(Resources("disk(v):1"), Volume(f"v{step}", "d"))
            cluster.apply(agent, resalg.Conversion(Resources(), made.converted))


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (lambda n: {"rules": [resalg.HostPort(port) for port in range(1, n + 1)]}, 256),
        (lambda n: {"where": ",".join(f"key{number}" for number in range(n))}, 1000),
    ],
)
def test_limits_on_rules_and_selectors(make, most):
    Task(Request(cpus=1), **make(most))
    with pytest.raises(resalg.LimitExceeded):
        Task(Request(cpus=1), **make(most + 1))


def test_a_handle_from_after_a_pickle_stops_nothing_in_the_restored_cluster(cluster):
    saved = pickle.dumps(cluster)
    stale, restored = cluster.start(WEB, "first"), pickle.loads(saved)
    other = restored.start(WEB, "second")
    assert (other.id, other.agent, other.taken) == (stale.id, stale.agent, stale.taken)
    with pytest.raises(KeyError, match="another task"):
        restored.stop(stale)
    assert restored.running() == (other,)
