"""Traces, the figures, and bad input."""

import _thread
import math
import pickle
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from snapshots import container, listing, node, pod

from resalg import (
    Cluster,
    LimitExceeded,
    Request,
    ResourceError,
    Task,
    Trace,
    read_snapshot,
    replay,
    replay_each,
)
from resalg._api import trace as traces

ONE = Request(cpus=1)


def four():
    return Cluster({"a": "cpus:4; gpus:1"})


def by_hand():
    """A wide job waits for the first; the third may pass it, and is killed; the last never fits."""
    return Trace(
        [ONE, ONE, Task(ONE, shares={"gpus": 0.5}), ONE],
        [100, 110, 120, 130],
        [100, 50, 999, 1],
        estimate=[100, 50, 4, 1],
        count=[3, 4, 1, 5],
        account=["x", "y", "x", None],
    )


def test_the_figures_are_weighted_by_time():
    result = replay(four(), by_hand(), backfill="easy")
    np.testing.assert_array_equal(result.start, [100, 200, 120, math.nan])
    summary = result.summary()
    assert summary.pop("utilisation") == pytest.approx({"cpus": 504 / 600, "gpus": 2 / 150})
    assert summary == pytest.approx(
        {"jobs": 4, "never_started": 1, "killed": 1, "makespan": 150}
        | {"mean_wait": 30, "median_wait": 0, "p95_wait": 81, "longest_wait": 90}
        | {"bounded_slowdown": (1 + 140 / 50 + 1) / 3}
    )
    groups = result.summary(by="account")
    assert list(groups) == ["x", "y", None] and math.isnan(groups[None]["mean_wait"])
    assert (groups["y"]["mean_wait"], groups["y"]["utilisation"]["cpus"]) == (90, 200 / 600)


def test_use_over_time_and_columns():
    result = replay(four(), by_hand(), backfill="easy")
    assert {key: column.tolist() for key, column in result.usage().items()} == {
        "time": [100, 110, 120, 124, 200, 250],
        "queued": [0, 1, 1, 1, 0, 0],
        "running": [1, 1, 2, 1, 1, 0],
        "cpus_used": [3, 3, 4, 3, 4, 0],
        "gpus_used": [0, 0, 0.5, 0, 0, 0],
    }
    columns = result.to_columns()
    assert columns["end"][:3].tolist() == [200, 250, 124] and columns["killed"].sum() == 1


@pytest.mark.parametrize("backfill", [None, "easy"])
def test_no_jobs_no_agents_and_no_wants(backfill):
    empty = replay(four(), Trace([], [], []), backfill=backfill)
    assert (empty.summary()["jobs"], empty.summary("account"), len(empty.usage()["time"])) == (
        0,
        {},
        0,
    )
    assert np.isnan(replay(Cluster({}), by_hand(), backfill=backfill).start).all()
    assert replay(
        four(), Trace([Request()] * 2, 5, 1, count=9), backfill=backfill
    ).start.tolist() == [5, 5]


def test_an_order_of_large_integers_stays_exact():
    trace, order = Trace([ONE] * 3, [0, 1, 1], 5, count=4), [0, 2**60 + 1, 2**60]
    assert replay(four(), trace, order=order).start.tolist() == [0, 10, 5]


def test_a_job_of_many_copies_is_one_booking():
    trace = Trace([ONE] * 2, 0, 5, count=traces.MAX_COUNT)
    assert replay(Cluster({"a": {"cpus": traces.MAX_COUNT}}), trace).start.tolist() == [0, 5]


def test_a_trace_keeps_its_own_copy():
    submit = np.array([1.0, 2.0])
    trace = Trace([ONE, ONE], submit, 1, account=np.array(["a", "b"]))
    submit[0] = 9
    assert trace.submit.tolist() == [1, 2] and not trace.submit.flags.writeable
    assert pickle.loads(pickle.dumps(trace)) == trace != Trace([ONE, ONE], submit, 1)


@pytest.mark.parametrize(
    ("error", "cause", "call"),
    [
        (ResourceError, "job 1: submit", lambda: Trace([ONE] * 2, [0, math.nan], 1)),
        (ResourceError, "job 0: runtime", lambda: Trace([ONE], [0], [-1])),
        (ResourceError, "job 0: estimate", lambda: Trace([ONE], 0, 1, estimate=[math.inf])),
        (ResourceError, "job 0: count", lambda: Trace([ONE], 0, 1, count=[0])),
        (ResourceError, "must be whole", lambda: Trace([ONE], 0, 1, count=[1.5])),
        (ResourceError, "2 jobs", lambda: Trace([ONE] * 2, [0], 1)),
        (ResourceError, "2 jobs", lambda: Trace([ONE] * 2, 0, 1, account=["a"])),
        (TypeError, "job 1: a task", lambda: Trace([ONE, "cpus:1"], 0, 1)),
        (TypeError, "job 0: an account", lambda: Trace([ONE], 0, 1, account=[7])),
        (TypeError, "a sequence", lambda: Trace([ONE], 0, 1, account="a")),
        (TypeError, "numbers", lambda: Trace([ONE], np.array([0], "datetime64[s]"), 1)),
        (LimitExceeded, "50,000,000", lambda: Trace(range(traces.MAX_JOBS + 1), 0, 1)),
        (ResourceError, "order is", lambda: replay(four(), by_hand(), order="lifo")),
        (ResourceError, "job 0: order", lambda: replay(four(), by_hand(), order=[math.nan] * 4)),
        (ResourceError, "backfill is", lambda: replay(four(), by_hand(), backfill=True)),
        (ResourceError, "policy is", lambda: replay(four(), by_hand(), policy="any")),
        (ResourceError, "`by`", lambda: replay(four(), by_hand()).summary("user")),
        (TypeError, "a Trace", lambda: replay(four(), [ONE])),
        (
            ResourceError,
            "'a b' is not a valid account",
            lambda: replay(four(), Trace([ONE], 0, 1, account=["a b"]), order="fair"),
        ),
    ],
)
def test_bad_input_names_its_cause(error, cause, call):
    with pytest.raises(error, match=cause):
        call()


def test_ctrl_c_ends_a_replay_and_leaves_the_cluster_as_it_was(request):
    # A job that a shell starts in the background ignores SIGINT.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    cluster = Cluster({str(n): "cpus:1000" for n in range(100)})
    endless, before = Trace([ONE] * 50_000, 0, 1, count=100_000), pickle.dumps(cluster)
    timer = threading.Timer(0.1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        replay(cluster, endless, policy="spread")
    assert pickle.dumps(cluster) == before


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_many_replays_on_an_executor(pool):
    cluster, trace, larger = four(), by_hand(), Cluster({"a": "cpus:9; gpus:1"})
    variants = [{}, {"backfill": "easy"}, {"cluster": larger}]
    with pool(2) as executor, cluster.trial():
        found = replay_each(cluster, trace, variants, executor=executor)
    assert found == [
        replay(cluster, trace),
        replay(cluster, trace, backfill="easy"),
        replay(larger, trace),
    ]
    assert found[0] != found[1]


def test_a_makers_gpus_and_their_sum_show_the_same_use():
    nodes = listing(node("n", {"nvidia.com/gpu": "2"}))
    cluster = read_snapshot(nodes, assume_empty=True).cluster
    for task, share in (Task(ONE, shares={"nvidia.com/gpu": 0.5}), 0.25), (Request(gpus=1), 0.5):
        use = replay(cluster, Trace([task], 0, 10)).summary()["utilisation"]
        assert use["gpus"] == use["nvidia.com/gpu"] == share


@pytest.mark.parametrize("wrapped", [Task, lambda request: request])
def test_the_room_that_a_nominated_pod_gives_up_is_found(wrapped):
    status = {"phase": "Pending", "nominatedNodeName": "b"}
    nodes = node("a", {"cpu": "4"}), node("b", {"cpu": "8", "x.io/only-here": "9"})
    snapshot = read_snapshot(listing(*nodes, pod(container("4"), on="", status=status)))
    job = wrapped(Request({"cpus": 4, "x.io/only-here": 1}))
    trace = Trace([job, job, *snapshot.pending, Request(cpus=99)], [0, 0, 1, 2], [100, 5, 200, 1])
    assert replay(snapshot.cluster, trace, backfill="greedy").start[:3].tolist() == [0, 2, 1]
