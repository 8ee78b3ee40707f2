"""A planner's what-ifs on a large cluster, beside the time that it takes to read it."""

import io
import json
import time

import large_cluster
import pytest

from resalg import planning, read_snapshot

# A node's cpus, from its number and the cpus in use there. Where it is tight no bound holds and
# nothing is proved, so every run is played.
ROOM = {
    "room to spare": lambda _number, _used: 47.81,
    "tight for a zone": lambda _number, used: used * 1.45,
    "tight for a node": lambda number, used: used + (2.5 if number % 200 == 0 else 0.3),
}


def saved(tmp_path, room):
    path = tmp_path / "cluster.json"
    path.write_text(json.dumps(large_cluster.tightened(large_cluster.snapshot(), ROOM[room])))
    return path


def once(benchmark, work, peer=None, **extra_info):
    """For work that takes minutes. The peer runs before and after, and its faster turn counts."""

    def timed(function):
        start = time.perf_counter_ns()
        return function(), time.perf_counter_ns() - start

    before = peer and timed(peer)[1]
    result, ns = benchmark.pedantic(timed, (work,), rounds=1)
    times = {"resalg": ns} | ({"reading": min(before, timed(peer)[1])} if peer else {})
    benchmark.extra_info.update(ns=times, **extra_info)
    return result


@pytest.mark.parametrize("verdict", ["fits", "unknown", "short"])
def test_release(race, tmp_path, verdict):
    """A release that doesn't fit also pays for a proof, and one that stalls for its remedy."""
    path = tmp_path / "cluster.json"
    path.write_text(json.dumps(large_cluster.snapshot()))
    snapshot = read_snapshot(path)
    manifests = large_cluster.release(snapshot.cluster, verdict)

    def work():
        assert planning.fit(snapshot, manifests).verdict == verdict

    race(work, {"reading": lambda: read_snapshot(path)}, turns=2, verdict=verdict)


@pytest.mark.parametrize(
    ("key", "room", "allow_pinned"),
    [
        ("zone", "room to spare", False),
        ("hostname", "room to spare", False),
        ("zone", "room to spare", True),
        ("zone", "tight for a zone", True),
        ("hostname", "tight for a node", False),
    ],
)
def test_losses(benchmark, tmp_path, key, room, allow_pinned):
    snapshot = read_snapshot(path := saved(tmp_path, room))
    scenarios = once(
        benchmark,
        lambda: planning.lose_each(snapshot, key, allow_pinned=allow_pinned),
        lambda: read_snapshot(path),
    )
    runs = [item.runs for item in scenarios.values()]
    label = f"lose each {key}{', pinned allowed' * allow_pinned}: {room}"
    benchmark.extra_info.update(label=label, outcome=f"runs each: {sum(runs) / len(runs):.0f}")
    assert room == "room to spare" or min(runs) == 32


@pytest.mark.parametrize("room", ["room to spare", "tight for a zone"])
def test_removable(benchmark, tmp_path, room):
    snapshot = read_snapshot(path := saved(tmp_path, room))
    scenario = once(benchmark, lambda: planning.removable(snapshot), lambda: read_snapshot(path))
    benchmark.extra_info.update(label=f"removable: {room}", outcome=f"{len(scenario.lost):,} nodes")
    assert scenario.verdict == "fits" and scenario.lost


def test_size(benchmark):
    snapshot = read_snapshot(large_cluster.snapshot(30, 900))
    workloads = snapshot.workloads(large_cluster.workloads(500))
    types = io.StringIO(large_cluster.price_list(200))
    purchase = once(
        benchmark, lambda: planning.size(snapshot, types, workloads, survive="zone", time_limit=10)
    )
    benchmark.extra_info.update(
        pods=sum(item.replicas for item in workloads),
        machines=sum(purchase.buy.values()),
        over_bound=purchase.cost / purchase.lower_bound,
    )
    assert not (purchase.unplaced or purchase.at_risk or purchase.lacking_room)
