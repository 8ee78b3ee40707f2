"""Replays of made-up traces, beside the time to decode the same jobs from JSON."""

import csv
import json
import time

import numpy as np
import pytest

from resalg import Apart, Cluster, Request, Simulation, Task, Trace, read_trace, replay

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


def overloaded(jobs=10_000, shapes=50, users=20, limited=0, apart=False, load=1.5, **options):
    """On 100 nodes. Gives the replay to time. `limited` users may have 200 cpus each."""
    requests, which, _, columns = jobs_at_load(jobs, 100, load, shapes)
    accounts = [f"u{user}" for user in np.random.default_rng(1).integers(users, size=jobs)]
    trace = Trace([requests[at] for at in which], **columns, account=accounts, apart=apart)
    cluster = cluster_of(100)
    for user in range(limited):
        cluster.accounts.set(f"u{user}", limit="cpus:200")
    if "scheduler" in options:
        return lambda: options["scheduler"](Simulation(cluster, trace))
    return lambda: replay(cluster, trace, **{"backfill": "easy"} | options)


def easy_in_python(simulation):
    while simulation.advance():
        while (head := simulation.head) is not None and simulation.start(head):
            pass
        if head is not None:
            simulation.promise(head)
            for job in simulation.waiting[1:].tolist():
                simulation.start(job)
    return simulation.result()


VARIATIONS = {
    "every job differs": {"shapes": 20_000},
    "every job differs, of 100,000": {"shapes": 200_000, "jobs": 100_000},
    "different agents": {"apart": True},
    "one user has a limit": {"limited": 1},
    "20 users have limits, and every job differs": {"limited": 20, "shapes": 20_000},
    "fair order among 20 users": {"order": "fair"},
    "fair order among 200 users": {"order": "fair", "users": 200},
    "at 90% load, written in Python": {"load": 0.9, "scheduler": easy_in_python},
    "at 90% load, conservative": {"load": 0.9, "backfill": "conservative"},
}


@pytest.mark.parametrize("label", VARIATIONS)
def test_replay_variation(race, label):
    options = VARIATIONS[label]
    jobs, usual = (
        options.get("jobs", 10_000),
        {k: options[k] for k in options.keys() & {"jobs", "load"}},
    )
    race(overloaded(**options), {"usual": overloaded(**usual)}, per=jobs, turns=2)


def sacct_text(rows):
    """As the manual's command prints it, with about 20,000 different requests."""
    chance = np.random.default_rng(0)
    submit = np.datetime64("2025-01-01T00:00:00") + chance.integers(0, 30, rows).cumsum()
    start, ran = submit + chance.integers(0, 9000, rows), chance.integers(1, 86_400, rows)
    users, cpus, mem = (chance.integers(1, most, rows).tolist() for most in (500, 65, 300))
    lines = [
        "JobID|User|Account|Partition|QOS|State|Submit|Eligible|Start|End|ElapsedRaw|Timelimit|"
        "ReqTRES|AllocTRES|NodeList|Constraints"
    ]
    times = zip(*(each.astype(str).tolist() for each in (submit, start, start + ran)), strict=True)
    for job, (submitted, began, ended) in enumerate(times):
        tres = f"billing={cpus[job]},cpu={cpus[job]},mem={mem[job]}G,node={1 + (cpus[job] > 60)}"
        lines.append(
            f"{job}{'_1' * (job % 9 == 0)}|u{users[job]}|a{users[job] % 40}|p{job % 3}|normal|"
            f"COMPLETED|{submitted}|{submitted}|{began}|{ended}|{ran[job]}|1-00:00:00|{tres}|{tres}|"
            f"n{job % 999}|"
        )
    return "\n".join([*lines, ""])


def test_reading_sacct(race, tmp_path):
    (path := tmp_path / "jobs.txt").write_text(sacct_text(rows := 1_000_000))

    def split():
        with path.open(newline="") as file:
            for _ in csv.reader(file, delimiter="|"):
                pass

    assert len(read_trace(path)) == rows
    race(lambda: read_trace(path), {"csv.reader": split}, per=rows, turns=2)
