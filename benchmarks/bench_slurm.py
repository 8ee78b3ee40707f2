"""Replays under Slurm's scheduler, with backfill and fair share, beside decoding the jobs' JSON."""

import io
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from process_memory import resident

from resalg import Request, Trace, slurm

CPUS, GPUS = 64, 4


def site_of(nodes, users):
    """A tenth of the nodes have GPUs, and each account has ten users."""
    conf = f"""
        SelectType=select/cons_tres
        PriorityType=priority/multifactor
        PriorityWeightFairshare=10000
        PriorityWeightAge=1000
        NodeName=DEFAULT CPUs={CPUS} RealMemory=256000
        NodeName=c[1-{nodes - nodes // 10}]
        NodeName=g[1-{nodes // 10}] Gres=gpu:{GPUS}
        PartitionName=cpu Nodes=c[1-{nodes - nodes // 10}] Default=YES
        PartitionName=gpu Nodes=g[1-{nodes // 10}]
    """
    rows = ["Account|User|Share|ParentName"]
    rows += [f"a{n}||{1 + n % 5}|root" for n in range(users // 10)]
    rows += [f"a{n // 10}|u{n}|1|" for n in range(users)]
    return slurm.read_site(io.StringIO(conf), io.StringIO("\n".join([*rows, ""])))


def columns_of(jobs, nodes, load, users, sizes):
    """Most jobs take part of a node, one in eight takes whole ones, up to an eighth of the site.
    Each partition has the same load. `sizes` is how many amounts of memory go with a count of cpus.
    """
    chance = np.random.default_rng(0)
    runtime = np.minimum(chance.lognormal(7.8, 1.2, jobs), 86_400).round() + 1
    is_wide = chance.random(jobs) < 1 / 8
    widths = np.minimum(2 ** (chance.geometric(0.45, jobs) - 1), 64) * (nodes // 500)
    count = np.where(is_wide, widths, 1)
    cpus = np.where(is_wide, CPUS, chance.choice([1, 2, 4, 8, 16, 32], jobs))
    a_job = (cpus * count * runtime).mean() / (CPUS * nodes * 0.9)
    a_gpu_job = 7 / 3 * runtime.mean() / (GPUS * nodes * 0.1)
    has_gpus = chance.random(jobs) < a_job / (a_job + a_gpu_job)
    gpus = np.where(has_gpus, chance.choice([1, 2, 4], jobs), 0)
    cpus, count = np.where(has_gpus, 8 * gpus, cpus), np.where(has_gpus, 1, count)
    gap = a_job * (1 - has_gpus.mean()) / load
    return {
        "submit": chance.exponential(gap, jobs).cumsum().round(),
        "runtime": runtime,
        "estimate": np.ceil(runtime * chance.uniform(1, 3, jobs) / 1800) * 1800,
        "count": count,
        "cpus": cpus,
        "mem": cpus * (1000 + 3000 * chance.integers(sizes, size=jobs) // sizes),
        "gpus": gpus,
        "user": (users * chance.random(jobs) ** 2).astype(int),
    }


def trace_of(columns):
    shapes = list(zip(*(columns[name].tolist() for name in ("cpus", "mem", "gpus")), strict=True))
    requests = {each: Request(cpus=each[0], mem=each[1], gpus=each[2]) for each in set(shapes)}
    users = columns["user"].tolist()
    return Trace(
        map(requests.get, shapes),
        **{name: columns[name] for name in ("submit", "runtime", "estimate", "count")},
        account=[f"a{user // 10}" for user in users],
        labels={
            "user": [f"u{user}" for user in users],
            "partition": ["gpu" if gpus else "cpu" for _, _, gpus in shapes],
        },
    )


def case(jobs=100_000, nodes=500, load=0.8, users=200, sizes=4):
    columns = columns_of(jobs, nodes, load, users, sizes)
    return columns, site_of(nodes, users), trace_of(columns)


def peak_of(options):
    """Of a whole process that does nothing else."""
    slurm.replay(*case(**options)[1:])
    return resident("VmHWM")


CASES = {
    "100,000 jobs on 500 nodes at 80% load": {},
    "ten times the jobs": {"jobs": 1_000_000},
    "ten times the nodes, and the wide jobs' width": {"nodes": 5000},
    "ten times the users": {"users": 2000},
    "nearly every job differs": {"sizes": 3000},
    "20,000 jobs at 100% load": {"jobs": 20_000, "load": 1},
    "20,000 jobs at 130% load": {"jobs": 20_000, "load": 1.3},
}


@pytest.mark.parametrize("label", CASES)
def test_slurm(race, label):
    columns, site, trace = case(**CASES[label])
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    text, studies = json.dumps([dict(zip(columns, row, strict=True)) for row in rows]), []
    peak = None
    if not CASES[label]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            peak = pool.submit(peak_of, {}).result()
    peers = {"json.loads": lambda: json.loads(text)}
    race(
        lambda: studies.append(slurm.replay(site, trace)), peers, per=len(trace), turns=1, peak=peak
    )
    summary = studies[0].replays["as it is"].summary()
    assert not (summary["never_started"] or studies[0].unmodelled) and summary["mean_wait"] > 0
