"""The engine's calls for playing a change out."""

from collections import Counter

import pytest

from resalg import Apart, Cluster, Near, Request, ResourceError, Spread, Task
from resalg._api.questions import feasible_ignoring_counts
from resalg._scheduler import end_all, start_each
from resalg._simulation.scheduler import random_policy

ONE, HUGE = Task(Request(cpus=1)), Task(Request(cpus=99))


def cluster_of(*sizes):
    totals = {f"a{n}": f"cpus:{size}" for n, size in enumerate(sizes)}
    return Cluster(totals, attributes={f"a{n}": {"zone": "xy"[n % 2]} for n in range(len(sizes))})


def choices(cluster, policy, times=200):
    found = []
    for _ in range(times):
        cluster.stop(running := cluster.start(ONE, policy=policy))
        found.append(running.agent)
    return found


def test_chance_takes_any_agent_that_accepts_and_repeats_from_its_seed():
    cluster = cluster_of(1, 0, 9, 2, 0)
    drawn = choices(cluster, random_policy(7, "spread", 0))
    assert set(drawn) == {"a0", "a2", "a3"} and min(Counter(drawn).values()) > 40
    assert (
        drawn
        == choices(cluster, random_policy(7, "spread", 0))
        != choices(cluster, random_policy(8, "spread", 0))
    )
    assert set(choices(cluster, random_policy(7, "spread", 1))) == {"a2"}


@pytest.mark.parametrize("care", [0, 1])
@pytest.mark.parametrize("only", [0, 511, 512, 1499])
def test_chance_finds_the_one_agent_of_many(only, care):
    cluster = cluster_of(*((n == only and 1) or 0 for n in range(1500)))
    assert set(choices(cluster, random_policy(1, "spread", care), 20)) == {f"a{only}"}


def test_only_chance_scores_a_part_of_a_large_cluster():
    cluster = cluster_of(*range(1, 1501))
    assert set(choices(cluster, random_policy(1, "spread", 1))) == {"a511", "a1023", "a1499"}
    assert set(choices(cluster, "spread") + choices(cluster, random_policy(0, "spread", 1))) == {
        "a1499"
    }


def test_a_task_that_was_refused_isnt_tried_again():
    follower, peer = (
        Task(Request(), rules=[Near(None, "app=x")]),
        Task(Request(), labels={"app": "x"}),
    )
    tasks, refused = [follower, peer, follower, HUGE], set()
    for remembered, expected in ((None, [0, 1, 1, 0]), (refused, [0, 1, 0, 0])):
        handles = start_each(cluster_of(1), tasks, "first_fit", None, remembered)
        assert [item is not None for item in handles] == expected
    assert refused == {follower, HUGE}


def test_what_remains_of_a_task_keeps_its_name_and_room_until_the_trial_ends():
    cluster, ghost = cluster_of(2), Task(Request(cpus=1), labels={"app": "x"})
    before = [cluster.start(ONE, name) for name in "ab"]
    with cluster.trial():
        end_all(cluster, before, [ghost, None])
        assert [(item.name, item.task) for item in cluster.running()] == [("a", ghost)]
        assert dict(cluster.free()) == {"cpus": 1}
        assert cluster.start(Task(Request(), rules=[Apart(None, "app=x")])) is None
    assert list(cluster.running()) == before


def test_ending_a_task_twice_changes_nothing():
    cluster = cluster_of(2)
    running = cluster.start(ONE)
    with pytest.raises((KeyError, ResourceError)):
        end_all(cluster, [running, running], [None, None])
    assert cluster.running() == (running,)


def test_leeway_leaves_the_counts_apart():
    cluster = cluster_of(1, 2, 0)
    assert feasible_ignoring_counts(cluster, Request(cpus=2))[0].tolist() == [False, True, False]
    task = Task(Request(cpus=1), labels={"app": "x"}, rules=[Spread("zone"), Apart(None)])
    cluster.start(task, on="a1")
    flags, counts = feasible_ignoring_counts(cluster, task)
    assert flags.tolist() == [True, True, False] and cluster.fits(task).tolist() == [
        True,
        False,
        False,
    ]
    assert {(c.reason.name, c.key, c.counted) for c in counts} == {
        ("spread", "zone", 1),
        ("anti-affinity", None, 1),
    }
