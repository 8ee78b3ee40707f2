"""What the tests of planning share."""

import os
from pathlib import Path

import resalg
from resalg import Cluster, Request, Task

SAMPLES = Path(resalg.__file__).parent / "_cli/samples"


CASES = int(os.environ.get("RESALG_PLANNING_CASES", "120"))


def zoned(sizes, *tasks):
    """Agents a0, b1, ... with so many cpus, and (agent, task) pairs on them."""
    ids = [f"{'abc'[n % 3]}{n}" for n in range(len(sizes))]
    cluster = Cluster(
        {agent: f"cpus:{size}" for agent, size in zip(ids, sizes, strict=True)},
        attributes={agent: {"zone": agent[0]} for agent in ids},
    )
    for agent, task in tasks:
        cluster.start(task, on=agent)
    return cluster


def cpus(amount, **options):
    return Task(Request(cpus=amount), **options)
