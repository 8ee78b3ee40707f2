"""Replays of made-up traces, beside the time to decode the same jobs from JSON."""

import json
import time

import numpy as np
import pytest

from resalg import Apart, Cluster, Request, Task, Trace, replay

CPUS, MEM, GPUS = 64, 256 * 1024, 8


def jobs_at_load(jobs, nodes, load, shapes, kind="amounts"):
    """Most jobs are small, and one in twenty takes whole nodes: up to an eighth of them.

    The load is that on the cpus.
    """
    chance = np.random.default_rng(0)
    cpus = chance.choice([1, 2, 4, 8, 16, 32], shapes)
    wants = [(int(n), int(n * chance.integers(1024, 5120))) for n in cpus] + [(CPUS, MEM // 2)]
    requests = [Request(cpus=cpus, mem=mem) for cpus, mem in wants]
    if kind == "shares":
        requests[:-1:2] = [Task(each, shares={"gpus": 0.25}) for each in requests[:-1:2]]
    elif kind == "rules":
        rules = [Apart(None)]
        requests[:-1] = [
            Task(r, labels={"app": n}, rules=rules) for n, r in enumerate(requests[:-1])
        ]
    is_wide = chance.random(jobs) < 0.05
    which = np.where(is_wide, shapes, chance.integers(shapes, size=jobs))
    count = np.where(is_wide, np.minimum(2 ** (chance.geometric(0.5, jobs) - 1), nodes // 8), 1)
    runtime = np.minimum(chance.lognormal(7.5, 1.2, jobs), 86_400).round() + 1
    work = (np.array(wants)[which, 0] * count * runtime).mean()
    submit = chance.exponential(work / (load * CPUS * nodes), jobs).cumsum()
    columns = {"submit": submit, "runtime": runtime, "count": count}
    columns["estimate"] = (runtime * chance.uniform(1, 3, jobs)).round()
    return requests, which, np.array(wants)[which], columns


def cluster_of(nodes):
    return Cluster({f"n{n}": f"cpus:{CPUS}; mem:{MEM}; gpus:{GPUS}" for n in range(nodes)})


def timed(function):
    start = time.perf_counter_ns()
    return function(), time.perf_counter_ns() - start


@pytest.mark.parametrize(
    ("jobs", "nodes", "load", "shapes", "kind"),
    [
        (1_000_000, 10_000, 0.9, 100, "amounts"),
        (30_000, 300, 1.5, 100, "amounts"),
        (30_000, 300, 1.5, 1000, "amounts"),
        (100_000, 1000, 0.9, 100, "shares"),
        (10_000, 100, 0.9, 100, "rules"),
    ],
)
def test_replay(benchmark, memory, jobs, nodes, load, shapes, kind):
    requests, which, wants, columns = jobs_at_load(jobs, nodes, load, shapes, kind)
    tasks, cluster = [requests[at] for at in which], cluster_of(nodes)
    listed = columns | {"cpus": wants[:, 0], "mem": wants[:, 1]}
    rows = zip(*(column.tolist() for column in listed.values()), strict=True)
    text, turns = json.dumps([dict(zip(listed, row, strict=True)) for row in rows]), []

    def work():
        return replay(cluster, Trace(tasks, **columns), backfill="easy")

    def turn():
        decoding, (result, ours) = timed(lambda: json.loads(text))[1], timed(work)
        turns.append({"resalg": ours / jobs, "json.loads": decoding / jobs})
        return result

    summary = benchmark.pedantic(turn, rounds=2).summary()
    assert not summary["never_started"] and summary["mean_wait"] > 0
    benchmark.extra_info.update(
        ns={side: min(each[side] for each in turns) for side in turns[0]},
        peak=memory(work)[1] if jobs >= 1_000_000 else None,
    )
