"""Replay a trace of GPU jobs under several placement policies, and compare them.

    python examples/replay.py [PLOT.png]

The trace is made up. To replay your own, use `resalg.read_trace`.
"""

from __future__ import annotations

import random
import sys
from collections.abc import Sequence
from itertools import accumulate

from resalg import Cluster, Pack, Replay, Request, Task, Trace, replay_each

HOUR = 3600
MACHINES = {
    "cpus:96; mem:384Gi; gpus:8": 30,
    "cpus:104; mem:512Gi; gpus:2": 20,
    "cpus:16; mem:120Gi; gpus:2": 10,
}
# Each kind of task, and how often it comes.
MIX = {
    Task(Request(cpus=3, mem="6Gi"), shares={"gpus": 0.8}): 15,
    Task(Request(cpus=10, mem="40Gi"), shares={"gpus": 0.45}): 20,
    Task(Request(cpus=4, mem="16Gi"), shares={"gpus": 0.2}): 10,
    Task(Request(cpus=11, mem="48Gi", gpus=1)): 35,
    Task(Request(cpus=88, mem="320Gi", gpus=8)): 2,
    Task(Request(cpus=24, mem="48Gi")): 12,
}


def made_up_trace(jobs: int) -> Trace:
    chance = random.Random(0)
    tasks = chance.choices(list(MIX), list(MIX.values()), k=jobs)
    submit = list(accumulate(chance.expovariate(52 / HOUR) for _ in tasks))
    runtime = [chance.expovariate(1 / (7 * HOUR)) for _ in tasks]
    return Trace(tasks, submit, runtime, estimate=[2 * seconds for seconds in runtime])


def new_cluster() -> Cluster:
    totals = [total for total, count in MACHINES.items() for _ in range(count)]
    return Cluster({f"node-{number}": total for number, total in enumerate(totals)})


def main(paths: Sequence[str] = (), jobs: int = 6000) -> None:
    policies = {"first fit": "first_fit", "best fit": "best_fit", "Pack": Pack(MIX)}
    variants = [{"policy": policy, "backfill": "easy"} for policy in policies.values()]
    replays = replay_each(new_cluster(), made_up_trace(jobs), variants)
    results = dict(zip(policies, replays, strict=True))
    for name, result in results.items():
        summary = result.summary()
        wait, used = summary["mean_wait"] / 60, summary["utilisation"]["gpus"]
        print(f"{name:10} jobs wait {wait:,.1f} minutes on average; {used:.1%} of the GPUs in use")
    for path in paths:
        plot(results, path)


def plot(results: dict[str, Replay], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    for name, result in results.items():
        usage = result.usage()
        axes.step(usage["time"] / HOUR, usage["queued"], where="post", label=name, linewidth=0.8)
    axes.set(xlabel="hours", ylabel="jobs in the queue")
    axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    main(sys.argv[1:])
