"""Prints a digest of the decisions and the pickles of many seeded cases, to compare two builds.

usage: PYTHONHASHSEED=0 fingerprints.py
"""

import hashlib
import pickle
import random
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import promises

import resalg
from resalg import Pack, Trace, planning, replay

sys.path.append(str(Path(__file__).parent.parent / "tests/support"))
from churning import any_cluster, any_task, churn

SAMPLES = Path(resalg.__file__).parent / "_cli/samples"
POLICIES = ("first_fit", "best_fit", "spread", {"cpus": 1.7, "mem": -0.3}, "pack")


def allocations(seed: int, agents: int, policy: Any) -> object:
    chance, made = random.Random(seed), []
    cluster, accounts = any_cluster(chance, agents), ("a/x", "a/y", "b")
    policy = Pack([any_task(chance) for _ in range(9)]) if policy == "pack" else policy
    for path in accounts:
        cluster.accounts.set(path, weight=chance.uniform(0.1, 3), waiting=True)

    def start(task: resalg.Task) -> None:
        made.append(cluster.start(task, policy=policy, account=cluster.accounts.fairest()))

    churn(chance, cluster, start, 600)
    deserved = cluster.accounts.deserved(dict.fromkeys(accounts, "cpus:1e5"))
    return made, cluster, deserved, cluster.capacity(any_task(chance)).tolist()


def replayed(seed: int, order: Any, backfill: Any) -> object:
    chance, jobs = random.Random(seed), range(300)
    tasks = [any_task(chance) for _ in jobs]
    submit, runtime = ([chance.uniform(0, most) for _ in jobs] for most in (500, 200))
    count, account = [chance.randrange(1, 5) for _ in jobs], [chance.choice("abc") for _ in jobs]
    trace = Trace(tasks, submit, runtime, count=count, account=account)
    return replay(any_cluster(chance, 12), trace, order=order, backfill=backfill, policy="best_fit")


def cases() -> Iterator[tuple[str, object]]:
    yield from promises.specimens().items()
    # The larger clusters are searched through their indexes.
    for seed, agents, policy in product(range(4), (30, 2500), POLICIES):
        yield f"{policy} on {agents}, seed {seed}", allocations(seed, agents, policy)
    for choices in product(range(2), ("fcfs", "sjf", "fair"), (None, "easy", "shortest", "greedy")):
        yield f"replay {choices}", replayed(*choices)
    snapshot, release = resalg.read_snapshot(SAMPLES / "cluster.json.gz"), SAMPLES / "web.yaml"
    yield "fit", planning.fit(snapshot, release)
    yield "zones", planning.lose_each(snapshot, "zone")
    yield "removable", planning.removable(snapshot)
    workloads, types = snapshot.workloads(release), SAMPLES / "types.csv"
    yield "size", planning.size(snapshot, types, workloads, time_limit=600)


if __name__ == "__main__":
    for label, result in cases():
        print(hashlib.sha256(pickle.dumps(result, protocol=4)).hexdigest()[:16], label)
