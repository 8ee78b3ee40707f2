"""Nominated pods keep their room, against the tasks of no higher priority."""

import pickle
import random

import pytest
from churning import seeds
from hypothesis import given
from snapshots import container, listing, node, pod

from resalg import Apart, HostPort, Pack, Request, Task, read_snapshot

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")


def nominee(name, cpu, on, priority, port=None):
    ports = [{"hostPort": port}] if port else []
    status = {"phase": "Pending", "nominatedNodeName": on}
    item = pod(container(str(cpu), ports=ports), on="", priority=priority, status=status)
    item["metadata"] |= {"name": name, "labels": {"app": "held"}}
    return item


def test_a_nominee_that_fits_in_its_own_room_leaves_the_other_holds():
    snapshot = read_snapshot(
        listing(node(), nominee("low", 6, "n", 1), nominee("high", 10, "n", 5))
    )
    snapshot.cluster.start(snapshot.pending[1])
    assert [item.name for item in snapshot.cluster.running()] == ["default/low", "default/high"]


def test_a_hold_keeps_a_task_off_its_own_node_and_not_out_of_the_zone():
    nodes = [node(name, labels={"zone": "z"}) for name in "ab"]
    cluster = read_snapshot(listing(*nodes, nominee("x", 1, "a", 5))).cluster
    task = Task(Request(cpus=1), namespace="default", rules=[Apart("zone", "app=held")])
    assert cluster.fits(task).tolist() == [False, True]


def test_a_higher_priority_ends_only_the_holds_in_its_way():
    nodes = node("a"), node("b")
    holds = nominee("x", 10, "a", 1), nominee("y", 10, "b", 1), nominee("z", 4, "a", 9)
    cluster = read_snapshot(listing(*nodes, *holds)).cluster
    assert cluster.start(Task(Request(cpus=2), name="small", priority=5)).agent == "a"
    assert cluster.start(Task(Request(cpus=8), name="large", priority=5)).agent == "a"
    assert {item.name for item in cluster.running()} == {"default/y", "default/z", "small", "large"}


@pytest.mark.parametrize("holds", [6, 120])
@given(seeds)
def test_a_task_sees_the_cluster_without_the_holds_that_give_way(holds, seed):
    """Past a few holds, each band of priorities has a twin store that must follow every change."""
    chance = random.Random(seed)
    nodes = [node(f"n{n}", labels={"zone": "xyz"[n % 3]}) for n in range(holds // 3)]
    nominees = [
        nominee(
            f"p{n}", chance.randint(1, 5), f"n{n // 3}", chance.randrange(12), n % 9 == 0 and 80
        )
        for n in range(holds)
    ]
    snapshot = read_snapshot(listing(*nodes, *nominees))
    cluster, hold_ids = snapshot.cluster, {item.id for item in snapshot.cluster.running()}
    policies = ["first_fit", "best_fit", "spread", Pack([Request(cpus=3)])]

    def any_task():
        if chance.random() < 0.3:
            return chance.choice(snapshot.pending)
        rules = chance.choice([[], [], [HostPort(80)], [Apart("zone", "app=held")]])
        request, priority = Request(cpus=chance.randint(1, 12)), chance.randrange(13)
        return Task(request, namespace="default", priority=priority, rules=rules)

    def decide():
        task, policy, plain = any_task(), chance.choice(policies), cluster.copy()
        for item in plain.running():
            gives_way = item.task.priority < task.priority or item.name == task.name
            if item.id in hold_ids and gives_way:
                plain.stop(item)
        plain = pickle.loads(pickle.dumps(plain))  # which forgets the holds that have stopped
        assert cluster.explain(task) == plain.explain(task)
        assert cluster.victims(task) == plain.victims(task)
        started, expected = cluster.start(task, policy=policy), plain.start(task, policy=policy)
        assert started and started.agent == expected.agent if expected else started is None

    def churn(steps, depth):
        for _ in range(steps):
            roll = chance.random()
            if roll < 0.55:
                decide()
            elif roll < 0.7 and cluster.running():
                cluster.stop(chance.choice(cluster.running()))
            elif roll < 0.76:
                cluster.add(f"new{chance.random()}", "cpus:9; pods:9", attributes={"zone": "x"})
            elif roll < 0.82 and len(cluster) > 1:
                cluster.remove(chance.choice(cluster.ids))
            elif roll < 0.88:
                cluster.update(chance.choice(cluster.ids), taints=chance.choice([[], ["k"]]))
            elif depth < 2:
                with cluster.trial():
                    churn(6, depth + 1)

    churn(15, 0)
