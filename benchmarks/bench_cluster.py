"""Whole-cluster questions and placement, beside NumPy on the same int64 columns."""

import functools
import itertools

import numpy as np
import pytest

from resalg import Cluster, Request

NAMES = ("cpus", "mem", "disk", "gpus")
SIZES = pytest.mark.parametrize("size", [10_000, 100_000, 1_000_000])
_rng = np.random.default_rng(1)
WANTS = _rng.integers(1, [32, 65_536, 100_000, 8], (20_000, 4)).tolist()
PLAIN = [Request(dict(zip(NAMES, want, strict=True))) for want in WANTS]
RICH = [Request(cpus=w[0], mem=w[1], ports=2, role=f"team{w[3] % 4}") for w in WANTS]


@functools.lru_cache(maxsize=1)
def columns(size):
    highs = np.array([[128], [500_000], [4_000_000], [64]])
    return np.random.default_rng(0).integers(4, highs, (4, size))


def plain_cluster(size):
    return Cluster.from_columns(dict(zip(NAMES, columns(size), strict=True)))


def rich_cluster(size):
    """Every agent has ports, and a reservation for one of eight teams."""
    cluster = Cluster({})
    for n, (cpus, mem, _, _) in enumerate(columns(size).T.tolist()):
        cluster.add(
            f"agent-{n}", f"cpus:{cpus}; cpus(team{n % 8}):4; mem:{mem}; ports:[31000-32000]"
        )
    return cluster


@pytest.fixture(scope="module", autouse=True)
def _let_go_afterwards():
    """A large cluster left alive would slow the garbage collector in later benchmarks."""
    yield
    built.cache_clear()


@functools.lru_cache(maxsize=1)
def built(flavour, size):
    return {"plain": plain_cluster, "roles and ports": rich_cluster}[flavour](size)


def numpy_fits(rows, want):
    return (rows[0] >= want[0]) & (rows[1] >= want[1]) & (rows[2] >= want[2]) & (rows[3] >= want[3])


def numpy_capacity(rows, want):
    copies = rows[0] // want[0]
    for row, amount in zip(rows[1:], want[1:], strict=True):
        np.minimum(copies, row // amount, out=copies)
    return copies


def numpy_place(rows, wants, policy):
    free, shares, chosen = rows.copy(), 1 / rows, []
    for want in wants:
        fitting = numpy_fits(free, want)
        if policy == "first_fit":
            agent = fitting.argmax()
        else:
            slack = sum((f - w) * s for f, w, s in zip(free, want, shares, strict=True))
            agent = np.where(fitting, slack, np.inf).argmin()
        if fitting[agent]:
            free[:, agent] -= want
        chosen.append(agent if fitting[agent] else -1)
    return chosen


QUESTIONS = ["fits", "capacity", "explain", "100 shapes, 1 thread", "100 shapes, 2 threads"]


@pytest.mark.parametrize(
    "job", [*QUESTIONS, "claim and release", "first_fit", "best_fit", "memory"]
)
@SIZES
@pytest.mark.parametrize("flavour", ["plain", "roles and ports"])
def test_cluster(race, memory, flavour, size, job):
    cluster, requests = built(flavour, size), PLAIN if flavour == "plain" else RICH
    if job in QUESTIONS:
        ask(race, cluster, requests, job, columns(size) if flavour == "plain" else None)
    elif job == "memory":

        def build_and_ask():
            fresh = built.__wrapped__(flavour, size)
            fresh.total_capacities(requests[:20])
            fresh.fits(requests[0])
            return fresh

        race(cluster.copy, per=size, turns=3, bytes=memory(build_and_ask)[0] / size)
    elif job == "claim and release":
        ids, request = cluster.ids[:: size // 1000], Request(cpus=1, mem=1, role="team1")
        ledger = cluster.copy()
        race(lambda: [ledger.release(i, ledger.claim(i, request)) for i in ids], per=len(ids))
    else:
        batch = requests[: 20_000 if job == "first_fit" else 20]
        ledger = cluster.copy()

        def place_and_release():
            placement = ledger.place(batch, policy=job)
            for index in np.flatnonzero(placement.placed).tolist():
                ledger.release(placement.ids[index], placement.taken(index))

        for _ in range(0 if job == "first_fit" else 100):  # until best fit has built its indexes
            place_and_release()
        race(place_and_release, per=len(batch), turns=3)


def ask(race, cluster, requests, question, rows):
    size, next_request, next_want = (
        len(cluster),
        *(itertools.cycle(x).__next__ for x in (requests, WANTS)),
    )
    if question.startswith("100 shapes"):

        def ours():
            return cluster.total_capacities(requests[:100], threads=2 if "2" in question else 1)

        def peer():
            return [numpy_capacity(rows, want).sum() for want in WANTS[:100]]
    else:
        numpy_way = {"fits": numpy_fits, "capacity": numpy_capacity}.get(question)

        def ours():
            return getattr(cluster, question)(next_request())

        peer = numpy_way and (lambda: numpy_way(rows, next_want()))
    has_peer = rows is not None and peer is not None
    assert not has_peer or np.array_equal(ours(), peer())
    per = size * (100 if question.startswith("100 shapes") else 1)
    race(ours, {"NumPy": peer} if has_peer else {}, per=per, turns=5)


@pytest.mark.parametrize(("policy", "count"), [("first_fit", 20_000), ("best_fit", 4_000)])
def test_placement(race, policy, count):
    """6,000 agents, which is too few for 20,000 tasks."""
    rows, cluster = columns(6_000), plain_cluster(6_000)

    def ours():
        return cluster.copy().place(PLAIN[:count], policy=policy)

    def peer():
        return numpy_place(rows, WANTS[:count], policy)

    assert ours().positions.tolist() == peer()
    race(ours, {"NumPy": peer}, per=count, turns=4)


def test_bandwidth(race):
    """A scan of four columns too large for any cache, beside reading the same bytes once."""
    size = 4_000_000
    rows, cluster = columns(size), plain_cluster(size)
    peer = {"read": lambda: np.bitwise_or.reduce(rows.ravel())}
    race(lambda: cluster.total_capacities(PLAIN[:1], threads=1), peer, per=rows.nbytes)


def test_fixed_port(race):
    """A request that the columns can't settle."""
    cluster, request = built("roles and ports", 100_000), Request(cpus=1, ports=[31500])
    race(lambda: cluster.fits(request), per=len(cluster), turns=5)
