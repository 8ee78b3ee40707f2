"""Policies, and their index."""

import contextlib
import pickle
import random

import numpy as np
import pytest
from churning import any_cluster, any_task, churn, seeds
from hypothesis import given
from hypothesis import strategies as st

import resalg
from resalg import Cluster, Pack, Request, ResourceError, _scheduler


@contextlib.contextmanager
def trees(wanted):
    earlier = _scheduler.set_tree_thresholds(*((0, 1) if wanted else (2**40, 1)))
    try:
        yield
    finally:
        _scheduler.set_tree_thresholds(*earlier)


@given(seeds, st.sampled_from(["best_fit", "spread", {"cpus": 2, "mem": -1, "ports": 1}]))
def test_the_tree_chooses_what_a_scan_does(seed, policy):
    def decisions(with_trees):
        chance, made = random.Random(seed), []
        cluster = any_cluster(chance, 40)
        with trees(with_trees):
            churn(chance, cluster, lambda t: made.append(cluster.start(t, policy=policy)), 150)
            among = [chance.random() < 0.5 for _ in cluster]
            batch = [any_task(chance) for _ in range(60)]
            made += cluster.place(batch, policy=policy, among=among).running
        return made

    assert decisions(True) == decisions(False)


@pytest.mark.parametrize("policy", ["best_fit", "spread", {"cpus": 2, "mem": -1}])
def test_the_tree_chooses_what_a_scan_does_where_no_two_agents_are_alike(policy):
    def decisions(with_trees):
        chance, made = random.Random(0), []
        sizes = np.random.default_rng(0).integers(0, 5000, (2, 1500))
        cluster = Cluster.from_columns({"cpus": sizes[0], "mem": sizes[1]})
        with trees(with_trees):
            for n in range(900):
                wants = Request(cpus=chance.randrange(1, 2000), mem=chance.randrange(1, 2000))
                made.append(cluster.start(wants, policy=policy))
                if n % 3 == 0:
                    cluster.stop(chance.choice(cluster.running()))
                    cluster.add(f"new{n}", f"cpus:{n * 20}; mem:{chance.randrange(9000)}")
        return made

    assert decisions(True) == decisions(False)


@given(seeds, st.sampled_from(["first_fit", "best_fit", "pack"]))
def test_a_cluster_decides_as_its_fresh_copy_and_never_overfills_a_device(seed, name):
    chance = random.Random(seed)
    cluster = any_cluster(chance, 6)
    policy = Pack([any_task(chance) for _ in range(9)]) if name == "pack" else name

    def start(task):
        twin, fits = pickle.loads(pickle.dumps(cluster)), cluster.fits(task)
        assert fits.tolist() == (cluster.capacity(task) > 0).tolist()
        running = cluster.start(task, policy=policy)
        assert running == twin.start(task, policy=pickle.loads(pickle.dumps(policy)))
        assert (running is not None) == fits.any()
        expected = np.zeros_like(use := cluster.shares("gpus"))
        for item in cluster.running():
            for device in item.devices.values():
                expected[cluster.ids.index(item.agent), device] += item.task.shares["gpus"]
        assert use == pytest.approx(expected) and use.max(initial=0) <= 1
        assert [cluster[a].used.gpus for a in cluster] == (expected > 0).sum(axis=1).tolist()
        assert all(cluster[a].used in cluster[a].total for a in cluster)

    churn(chance, cluster, start, 40)


def test_weights_and_scores():
    cluster = Cluster({"a": "cpus:2; mem:100", "b": "cpus:100; mem:2", "c": "cpus(r):1; mem:1"})
    request = Request(cpus=1, mem=1)
    for policy, agent in [
        ({"cpus": 1}, "a"),
        ({"mem": 1}, "b"),
        ([0, 1, 9], "b"),
        ([1, 1, 0], "a"),
    ]:
        with cluster.trial():
            assert cluster.start(request, policy=policy).agent == agent
    assert cluster.start(Request(cpus=1, role="r"), policy=np.arange(3)).agent == "c"


@pytest.mark.parametrize("policy", [[1], [1, np.nan], {"cpus": np.inf}, {"cpus": "x"}, None, "x"])
def test_a_bad_policy_changes_nothing(policy):
    cluster = Cluster({"a": "cpus:1", "b": "cpus:1"})
    with pytest.raises((ResourceError, TypeError)):
        cluster.place([Request(cpus=1)], policy=policy)
    assert not cluster.used()


def test_pack_keeps_cpus_beside_gpus_and_works_without_them():
    cluster = Cluster({"gpu": "cpus:8; gpus:1", "plain": "cpus:64"})
    policy = Pack([Request(cpus=8, gpus=1), Request(cpus=4)])
    assert cluster.start(Request(cpus=4), policy=policy).agent == "plain"
    cluster = Cluster({"four": "cpus:4", "five": "cpus:5"})
    assert cluster.start(Request(cpus=1), policy=Pack({Request(cpus=4): 9})).agent == "five"
    assert cluster.start(Request(cpus=1), policy=Pack([Request(disk=1)])).agent == "four"


@given(seeds, st.sampled_from(["first_fit", "pack"]))
def test_what_is_kept_about_repeated_tasks_changes_no_choice(seed, name):
    """A copy has nothing kept, so it searches from the start."""
    chance = random.Random(seed)
    cluster, tasks = any_cluster(chance, 140), [any_task(chance) for _ in range(4)]
    tasks += [Request(cpus=chance.randint(1, 9), role=role) for role in ("*", "a", "a/b")]
    policy, running = Pack(tasks) if name == "pack" else name, []
    cluster.place(tasks * chance.randrange(100))
    for _ in range(100):
        if running and chance.random() < 0.1:
            cluster.stop(running.pop(chance.randrange(len(running))))
        task, among = chance.choice(tasks), None
        if chance.random() < 0.2:
            among = [chance.random() < 0.5 for _ in cluster]
        expected = cluster.copy().start(task, policy=policy, among=among)
        assert cluster.start(task, policy=policy, among=among) == expected
        running += [expected] * bool(expected)


@pytest.mark.parametrize("where", ["zone=a", "zone!=a", {"zone": ["a", "b"]}, ["zone=c", "!zone"]])
def test_among_takes_a_selector_that_follows_the_agents(where):
    cluster, one = Cluster({}), Request(cpus=1)
    for number, zone in enumerate(["b", "a", None, "c", "a", "b"]):
        cluster.add(f"n{number}", "cpus:3", attributes={"zone": zone})
        if number == 3:
            cluster.remove("n0")
            cluster.update("n1", attributes={"zone": "c"})
        mask = cluster.select(where)
        assert cluster.explain(one, among=where) == cluster.explain(one, among=mask)
        for ask in (cluster.fits, cluster.capacity):
            assert ask(one, among=where).tolist() == ask(one, among=mask).tolist()
        assert cluster.total_capacities([one], among=where) == cluster.capacity(one)[mask].sum()
        assert cluster.victims(one, among=where) == cluster.victims(one, among=mask)
        assert cluster.copy().place([one], among=mask) == cluster.copy().place([one], among=where)
        assert cluster.copy().start(one, among=mask) == cluster.start(one, among=where)


def test_among_refuses_the_ids_of_agents():
    cluster = Cluster({"a": "cpus:1", "gpu": "cpus:1"}, attributes={"a": {"gpu": 1}})
    with pytest.raises(TypeError, match="not an agent's id"):
        cluster.fits(Request(cpus=1), among=cluster.ids)
    assert cluster.fits(Request(cpus=1), among="gpu").tolist() == [True, False]


@given(seeds, st.sampled_from(["best_fit", "spread"]))
def test_trees_and_counts_stay_right_as_agents_come_and_go(seed, policy):
    chance, earlier = random.Random(seed), _scheduler.set_tree_thresholds(1, 2)
    rules = [(), [resalg.Spread("zone", 2)], [resalg.Apart("rack")], [resalg.Spread(None, 3)]]
    tasks = [
        resalg.Task(
            Request(cpus=n % 3 + 1), labels={"app": n}, where=where, rules=chance.choice(rules)
        )
        for n, where in enumerate([None, "zone!=1", "zone!=1", "zone=0"])
    ]
    cluster = Cluster({})

    def add(name):
        attributes = {"zone": chance.randrange(2 + len(cluster) // 110), "rack": len(cluster) // 2}
        cluster.add(name, f"cpus:{chance.randint(2, 9)}", attributes=attributes)

    try:
        for number in range(100):
            add(f"a{number}")
        for step in range(150):
            if (roll := chance.random()) < 0.25:
                add(f"n{step}")
                cluster.adopt(chance.choice(tasks), f"n{step}")
            elif roll < 0.27:
                cluster.remove(chance.choice(cluster.ids))
            elif roll < 0.3:
                with cluster.trial():
                    add("for a moment")
                    cluster.place(tasks, policy=policy)
            elif roll < 0.5 and cluster.running():
                cluster.stop(chance.choice(cluster.running()))
            task = chance.choice(tasks)
            expected = cluster.copy().start(task, policy=policy)
            assert cluster.start(task, policy=policy) == expected
    finally:
        _scheduler.set_tree_thresholds(*earlier)
