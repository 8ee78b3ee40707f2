"""Traces, the figures, and bad input."""

import _thread
import math
import pickle
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import repeat

import numpy as np
import pytest
from snapshots import container, listing, node, pod

from resalg import (
    Apart,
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
        | {"left_waiting": 0, "preemptions": 0, "dropped": 0, "mean_eligible_wait": 30}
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
        (LimitExceeded, "job 0: count", lambda: Trace([ONE], 0, 1, count=traces.MAX_COUNT + 1)),
        (LimitExceeded, "job 0: runtime", lambda: Trace([ONE], 0, 1e16)),
        (LimitExceeded, "job 0: submit", lambda: Trace([ONE], -1e16, 1)),
        (LimitExceeded, "128 jobs may", lambda: Trace([ONE] * 129, 0, 1, together=[0] * 129)),
        (ResourceError, "job 0: eligible is before", lambda: Trace([ONE], 5, 1, eligible=4)),
        (ResourceError, "job 0: started is before", lambda: Trace([ONE], 5, 1, started=4)),
        (ResourceError, "more entries", lambda: Trace([ONE], 0, 1, account=repeat("a"))),
        (ResourceError, "ids has more", lambda: Trace([ONE], 0, 1, ids=repeat("a"))),
        (ResourceError, "user has 0", lambda: Trace([ONE], 0, 1, labels={"user": []})),
        (TypeError, "True or False", lambda: Trace([ONE], 0, 1, apart="no")),
        (TypeError, "job 0: together", lambda: Trace([ONE], 0, 1, together=[1.5])),
        (TypeError, "a trace's index", lambda: by_hand()[0]),
        (IndexError, "no job 4", lambda: by_hand()[[4]]),
        (IndexError, "1 entries for 4", lambda: by_hand()[[True]]),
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


def test_an_endless_iterator_of_jobs_is_refused(monkeypatch):
    monkeypatch.setattr(traces, "MAX_JOBS", 100_000)
    with pytest.raises(LimitExceeded, match="100,000 jobs"):
        Trace((Request(cpus=1) for _ in repeat(None)), 0, 1)


def described():
    return Trace(
        [ONE, Request(cpus=2), ONE, ONE],
        [0, 10, 20, 30],
        [50, 50, 50, 50],
        estimate=40,
        count=[2, 1, 1, 1],
        account=["x", "y", "x", None],
        apart=[True, False, False, False],
        eligible=[0, 10, 25, 30],
        together=np.array([-1, 7, -1, 7]),
        started=[5, 100, math.nan, 100],
        labels={"user": ["ann", "bo", None, "bo"]},
    )


@pytest.mark.parametrize("jobs", [slice(1, None, 2), [1, -1], np.array([False, True] * 2)])
def test_a_part_of_a_trace_keeps_all_that_is_known_of_its_jobs(jobs):
    part = pickle.loads(pickle.dumps(described()[jobs]))
    assert part == Trace(
        [Request(cpus=2), ONE], [10, 30], 50, estimate=40, account=["y", None], together=[7, 7]
    )
    assert part.ids.tolist() == ["1", "3"] and part[::-1].ids.tolist() == ["3", "1"]
    assert part.started.tolist() == [100, 100] and part.labels["user"].tolist() == ["bo", "bo"]
    assert replay(four(), part).to_columns()["job"].tolist() == ["1", "3"]
    assert len(described()[:0]) == len(described()[[]]) == 0


def test_eligibility_groups_and_what_really_happened():
    result = replay(Cluster({"a": "cpus:2", "b": "cpus:2"}), described())
    assert result.start.tolist() == [0, 40, 25, 40]
    summary = result.summary()
    assert (summary["mean_wait"], summary["mean_eligible_wait"]) == (45 / 4, 40 / 4)
    assert {user: each["jobs"] for user, each in result.summary("user").items()} == {
        "ann": 1,
        "bo": 2,
        None: 1,
    }
    real = result.recorded.summary()
    assert (real["jobs"], real["mean_wait"], real["killed"], real["makespan"]) == (3, 55, 0, 150)
    assert real["utilisation"] == {"cpus": pytest.approx(250 / 600)}
    assert replay(four(), by_hand()).recorded is None


def test_a_part_that_needs_one_agent_gets_it_whatever_its_place_in_its_group():
    cluster = Cluster({"gpu": "cpus:4; gpus:1", "plain": "cpus:4"})
    trace = Trace([Request(cpus=4), Request(cpus=4, gpus=1)] * 2, 0, 9, together=[0, 0, 1, 1])
    for backfill in None, "easy", "conservative":
        assert replay(cluster, trace, backfill=backfill).start.tolist() == [0, 0, 9, 9]


def test_a_job_that_can_never_start_says_why():
    cluster = Cluster({"a": "cpus:4", "b": "cpus:4"}, attributes={"a": {"zone": 1}})
    cluster.accounts.set("small", limit="cpus:1")
    big, three = Request(cpus=6), Request(cpus=3)
    trace = Trace(
        [big, ONE, ONE, ONE, Task(ONE, where="zone=2"), three, three, three, ONE, big, ONE],
        0,
        1,
        count=[1, 9, 3, 2, *[1] * 7],
        apart=[False, False, True, *[False] * 8],
        account=[None] * 3 + ["small/x"] + [None] * 7,
        together=[None] * 5 + ["g"] * 3 + ["h"] * 2 + [None],
    )
    too_big = "every agent is short of cpus (nearest agent by 2)"
    assert replay(cluster, trace).never_started() == {
        0: too_big,
        1: "it is 9 copies, and there is room for 8",
        2: "it needs 3 different agents, and fits on only 2",
        3: "it is past the limit on cpus of the account 'small'",
        4: "its selector matches no agent that it tolerates",
        **dict.fromkeys([5, 6, 7], "the jobs that start together don't all fit at once"),
        **dict.fromkeys([8, 9], f"one of the jobs that start together can't: {too_big}"),
    }


def test_conservative_backfilling_delays_no_earlier_job():
    """Job 3 is out of the head's way, so easy lets it in; but it would delay job 2."""
    trace = Trace([ONE] * 5, range(5), [100, 100, 100, 500, 50], count=[3, 2, 4, 1, 1])
    assert replay(four(), trace, backfill="easy").start.tolist() == [0, 100, 503, 3, 100]
    assert replay(four(), trace, backfill="conservative").start.tolist() == [0, 100, 200, 300, 4]
    with pytest.raises(ResourceError, match="can't be kept with rules between tasks"):
        replay(
            four(), Trace([Task(ONE, rules=[Apart(None, "app")])], 0, 1), backfill="conservative"
        )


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
