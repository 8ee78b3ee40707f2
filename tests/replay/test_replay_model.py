"""The event loop, against the rules as they are written."""

import pickle
import random

import numpy as np
import pytest
from churning import seeds
from hypothesis import given, reject, settings
from own_schedulers import by_a_scheduler_in_python
from replay_model import Model

from resalg import (
    Apart,
    AtMost,
    Cluster,
    Near,
    Pack,
    Request,
    ResourceError,
    Spread,
    Task,
    Trace,
    WholeDisk,
    replay,
)

WORLDS = ["amounts", "shares", "rules", "limits", "all"]
ACCOUNTS = [None, "a", "a/x", "a/y", "b"]
LIMITED = ["cpus"] * 5 + ["mem", "gpus", "ports", "d", "disk"]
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
    for _ in range(chance.randint(1, 2) if world in ("limits", "all") else 0):
        limit = {chance.choice(LIMITED): chance.randint(1, 6)}
        cluster.accounts.set(chance.choice(["", "a", "a/x"]), limit=limit)
    return cluster


def any_task(chance, world):
    wants = chance.choice([{}, {}, {}, {"ports": 1}, {"ports": 5}, {"ports": [2]}, {"d": 1}])
    wants = chance.choice([{"disk": 2}, {"gpus": 1}]) if chance.random() < 0.1 else wants
    disks = [WholeDisk(4)] * (chance.random() < 0.1)
    cpus, mem = chance.choice([0.5, 1, 1, 2, 3]), chance.choice([0, 1, 3])
    request = Request(*disks, wants, cpus=cpus, mem=mem, role=chance.choice("**r"))
    if chance.random() < 0.4:
        return request
    has_shares = world in ("shares", "all") and "gpus" not in wants and chance.random() < 0.5
    return Task(
        request,
        labels={"app": chance.randrange(2)},
        where=chance.choice([None, None, "zone=0"]),
        rules=chance.choice(RULES) if world in ("rules", "all") else (),
        shares={"gpus": chance.choice([0.3, 0.6])} if has_shares else None,
    )


def any_trace(chance, tasks, most=40, span=25):
    """With times that often tie, and some jobs that take no time or outrun their estimate."""
    size = chance.randint(most // 3, most)
    runtime = [chance.choice([0, 1, 2, 3, 5, 8, 13]) for _ in range(size)]
    submit, has_groups = [chance.randrange(span) for _ in runtime], chance.random() < 0.3
    return Trace(
        chance.choices(tasks, k=size),
        submit,
        runtime,
        estimate=[max(run + chance.choice([-1, 0, 0, 2, 9]), 0) for run in runtime],
        count=chance.choices([1, 1, 1, 2, 3, 5], k=size),
        account=chance.choices(ACCOUNTS, k=size),
        apart=[chance.random() < 0.3 for _ in runtime],
        eligible=[time + chance.choice([0, 0, 0, 4]) for time in submit],
        together=[chance.randrange(-size, size // 4) * has_groups - 1 for _ in runtime],
    )


def any_case(chance, world):
    cluster = any_cluster(chance, world)
    return cluster, any_trace(
        chance, [any_task(chance, world) for _ in range(chance.randint(1, 5))]
    )


def any_choices(chance, cluster, trace):
    order = chance.choice(["fcfs", "sjf", "fair", [chance.randrange(3) for _ in range(len(trace))]])
    scores = [chance.randrange(3) for _ in cluster]
    policies = ["first_fit", "first_fit", "best_fit", "spread", scores, Pack(trace.tasks)]
    return order, chance.choice(policies)


def check(cluster, trace, order, backfill, policy, reference):
    before = pickle.dumps(cluster)
    result = replay(cluster, trace, order=order, backfill=backfill, policy=policy)
    np.testing.assert_array_equal(result.start, reference(cluster, trace, order, backfill, policy))
    assert pickle.dumps(cluster) == before


def by_the_rules(*arguments):
    return Model(*arguments).run()


@pytest.mark.parametrize("backfill", [None, "easy", "shortest", "greedy"])
@pytest.mark.parametrize("world", WORLDS)
@given(seed=seeds)
def test_every_job_starts_when_the_rules_say(world, backfill, seed):
    cluster, trace = any_case(chance := random.Random(seed), world)
    order, policy = any_choices(chance, cluster, trace)
    check(cluster, trace, order, backfill, policy, by_the_rules)


@pytest.mark.parametrize("backfill", [None, "easy", "shortest", "greedy", "conservative"])
@given(seed=seeds)
def test_each_scheduler_is_the_same_when_written_in_python(backfill, seed):
    chance = random.Random(seed)
    cluster, trace = any_case(chance, chance.choice(WORLDS))
    order, policy = any_choices(chance, cluster, trace)
    try:
        check(cluster, trace, order, backfill, policy, by_a_scheduler_in_python)
    except ResourceError as error:
        assert backfill == "conservative" and "can't be kept" in str(error)
        reject()


@given(seed=seeds)
def test_conservative_backfilling_starts_every_job_when_the_rules_say(seed):
    chance = random.Random(seed)
    sizes = [chance.choice([3, 4, 6, 12]) for _ in range(chance.choice([1, 2, 3, 5]))]
    cluster = Cluster({f"n{n}": {"cpus": size, "mem": 8} for n, size in enumerate(sizes)})
    if chance.random() < 0.4:
        cluster.accounts.set(chance.choice(["", "a", "a/x"]), limit={"cpus": chance.randint(2, 9)})
    tasks = [Request(cpus=chance.choice([0.5, 1, 2, 3]), mem=chance.randrange(4)) for _ in range(4)]
    trace = any_trace(chance, tasks)
    trace = trace[[group is None for group in trace.together]]
    order, policy = any_choices(chance, cluster, trace)
    check(cluster, trace, order, "conservative", policy, by_the_rules)


@pytest.mark.parametrize("backfill", ["easy", "shortest", "greedy"])
@settings(max_examples=max(settings().max_examples // 4, 3))
@given(seed=seeds)
def test_a_backlog_of_jobs_that_all_differ(backfill, seed):
    """Enough for their shapes to be sifted, and with more agents than a staircase has steps."""
    chance = random.Random(seed)
    extra, name = chance.choice([("", "mem"), ("cpus(r):3", "mem"), ("ports:[1-9]", "ports")])
    count = chance.choice([1, 3, 6, 40])
    totals = {f"n{n}": f"cpus:{8 + n / 4}; mem:{48 - n}; {extra}" for n in range(count)}
    cluster = Cluster(totals, attributes={agent: {"zone": n % 2} for n, agent in enumerate(totals)})
    if chance.random() < 0.3:
        cluster.accounts.set(chance.choice(["", "a"]), limit={"cpus": 6 * count})
    role, where = chance.choice("*r"), chance.choice([None, "zone=0"])
    requests = [
        Request({"cpus": chance.randint(1, 64) / 8, name: chance.randint(1, 9)}, role=role)
        for _ in range(300)
    ]
    tasks = [Task(each, where=where) if where else each for each in requests]
    trace = any_trace(chance, tasks, most=900, span=800 // count)
    order, policy = any_choices(chance, cluster, trace[:20])
    order = order if isinstance(order, str) else "fcfs"
    check(cluster, trace, order, backfill, policy, by_a_scheduler_in_python)
