"""The event loop, against the rules as they are written."""

import pickle
import random

import numpy as np
import pytest
from churning import seeds
from hypothesis import given
from replay_model import Model

from resalg import (
    Apart,
    AtMost,
    Cluster,
    Near,
    Pack,
    Request,
    Spread,
    Task,
    Trace,
    WholeDisk,
    replay,
)

ACCOUNTS = [None, "a", "a/x", "a/y", "b"]
RULES = [[], [Apart(None)], [Spread("zone")], [Near("zone", "app")], [AtMost("zone", 2)]]
EXTRAS = ["", "gpus:2", "cpus(r):2; ports:[1-3, 5, 7, 9, 11, 13]", "ports:[1-4]; d:{a, b}"]
EXTRAS += ["disk[MOUNT:/a]:5; disk[MOUNT:/b]:9; gpus:1"]


def any_cluster(chance, world):
    zones = {f"n{n}": {"zone": n % 2} for n in range(chance.choice([1, 2, 3, 5]))}
    totals = {a: f"cpus:{chance.choice([3, 4, 6])}; mem:8; {chance.choice(EXTRAS)}" for a in zones}
    cluster = Cluster(totals, attributes=zones, taints={"n0": ["k"] * (chance.random() < 0.1)})
    if chance.random() < 0.3:
        cluster.start(any_task(chance, world), account="b")
    if world == "shares" and chance.random() < 0.5:  # so that its books aren't simple
        cluster.adopt(Request(), "n0", "cpus(gone):1; ports:[99]")
    if chance.random() < 0.5:
        cluster.accounts.set("a", weight=2, guarantee="cpus:2", waiting=True)
    if world == "limits":
        cluster.accounts.set(chance.choice(["", "a", "a/x"]), limit={"cpus": chance.randint(2, 6)})
    return cluster


def any_task(chance, world):
    wants = chance.choice([{}, {}, {}, {"ports": 1}, {"ports": 5}, {"ports": [2]}, {"d": 1}])
    disks = [WholeDisk(4)] * (chance.random() < 0.1)
    cpus, mem = chance.choice([0.5, 1, 1, 2, 3]), chance.choice([0, 1, 3])
    request = Request(*disks, wants, cpus=cpus, mem=mem, role=chance.choice("**r"))
    if chance.random() < 0.4:
        return request
    has_shares = world in ("shares", "all") and chance.random() < 0.5
    return Task(
        request,
        labels={"app": chance.randrange(2)},
        where=chance.choice([None, None, "zone=0"]),
        rules=chance.choice(RULES) if world in ("rules", "all") else (),
        shares={"gpus": chance.choice([0.3, 0.6])} if has_shares else None,
    )


def any_trace(chance, world):
    """With times that often tie, and some jobs that take no time or outrun their estimate."""
    size, tasks = (
        chance.randint(1, 40),
        [any_task(chance, world) for _ in range(chance.randint(1, 5))],
    )
    runtime = [chance.choice([0, 1, 2, 3, 5, 8, 13]) for _ in range(size)]
    return Trace(
        chance.choices(tasks, k=size),
        [chance.randrange(25) for _ in runtime],
        runtime,
        estimate=[max(run + chance.choice([-1, 0, 0, 2, 9]), 0) for run in runtime],
        count=chance.choices([1, 1, 1, 2, 3, 5], k=size),
        account=chance.choices(ACCOUNTS, k=size),
    )


@pytest.mark.parametrize("backfill", [None, "easy", "shortest", "greedy"])
@pytest.mark.parametrize("world", ["amounts", "shares", "rules", "limits", "all"])
@given(seed=seeds)
def test_every_job_starts_when_the_rules_say(world, backfill, seed):
    chance = random.Random(seed)
    cluster, trace = any_cluster(chance, world), any_trace(chance, world)
    order = chance.choice(["fcfs", "sjf", "fair", [chance.randrange(3) for _ in range(len(trace))]])
    scores = [chance.randrange(3) for _ in cluster]
    policy = chance.choice(
        ["first_fit", "first_fit", "best_fit", "spread", scores, Pack(trace.tasks)]
    )
    before = pickle.dumps(cluster)
    result = replay(cluster, trace, order=order, backfill=backfill, policy=policy)
    np.testing.assert_array_equal(
        result.start, Model(cluster, trace, order, backfill, policy).run()
    )
    assert pickle.dumps(cluster) == before
