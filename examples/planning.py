"""A capacity study in pandas, on a made-up cluster: headroom, failure, purchases and a trend."""

from __future__ import annotations

import io
import json
import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd

from resalg import Cluster, Request, Snapshot, Task, read_snapshot, sweep
from resalg.planning import Scenario, lose_each, size

SHAPES = {"web": (2, 4), "cache": (1, 24), "batch": (12, 32)}  # cpus and GiB
TASKS = {
    name: Task(Request(cpus=cpus, mem=f"{gib}Gi"), name=name)
    for name, (cpus, gib) in SHAPES.items()
}
MACHINES = """\
name,cpus,mem,pods,price
general,32,128Gi,110,1.5
memory,32,256Gi,110,2.0
"""


def node(name: str, rack: str, cpus: int, gib: int) -> dict[str, Any]:
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": {"rack": rack}},
        "status": {"allocatable": {"cpu": cpus, "memory": f"{gib}Gi", "pods": 110}},
    }


def pod(name: str, kind: str, app: str, on: str, cpus: int, gib: int) -> dict[str, Any]:
    container = {"name": app, "resources": {"requests": {"cpu": cpus, "memory": f"{gib}Gi"}}}
    owners = [{"kind": kind, "name": app, "controller": True}]
    return {
        "kind": "Pod",
        "metadata": {"name": name, "namespace": app, "ownerReferences": owners},
        "spec": {"nodeName": on, "containers": [container]},
    }


def write_snapshots(folder: Path, months: int = 6, nodes: int = 60) -> list[Path]:
    """One a month, as kubectl saves them. Use keeps growing, and every node runs a DaemonSet."""
    rng = random.Random(0)
    racks = rng.choices("abcde", [3, 2, 2, 2, 1], k=nodes)
    paths = [folder / f"month-{month}.json" for month in range(1, months + 1)]
    for month, path in enumerate(paths):
        items: list[Any] = [
            {"kind": "Namespace", "metadata": {"name": app}} for app in (*SHAPES, "logs")
        ]
        for number, rack in enumerate(racks):
            name = f"node-{number}"
            items += [
                node(name, rack, 32, 128),
                pod(f"logs-{number}", "DaemonSet", "logs", name, 2, 4),
            ]
            apps = ["batch"] * (number % 3 == 0) + ["cache"] * rng.randint(0, 3)
            apps += ["web"] * rng.randint(month, 7)
            for index, app in enumerate(apps):
                items.append(pod(f"{app}-{number}-{index}", "ReplicaSet", app, name, *SHAPES[app]))
        path.write_text(json.dumps({"kind": "List", "items": items}))
    return paths


def headroom(clusters: dict[str, Cluster]) -> pd.DataFrame:
    """How many more of each shape fit in each cluster, if that shape alone were added."""
    counts = sweep(clusters.values(), TASKS.values())
    return pd.DataFrame(counts, index=list(clusters), columns=list(TASKS))


def after(cluster: Cluster, scenario: Scenario) -> Cluster:
    """`without` drops the lost nodes' pods too, so start those that move on their new nodes."""
    rest = cluster.without(scenario.lost)
    for running in scenario.preempted:
        rest.stop(running)
    for running, agent in scenario.moved:
        rest.start(running.task, running.name, on=agent)
    return rest


def rack_failures(snapshot: Snapshot) -> pd.DataFrame:
    """For each rack, what its loss strands, and the headroom once its other pods run again."""
    scenarios = lose_each(snapshot, "rack")
    table = headroom({rack: after(snapshot.cluster, item) for rack, item in scenarios.items()})
    return table.assign(
        verdict=[item.verdict for item in scenarios.values()],
        stranded=[len(item.stranded) for item in scenarios.values()],
    )


def machines_to_buy(snapshot: Snapshot, backlog: dict[str, int]) -> tuple[dict[str, int], float]:
    """With their cost. Each new machine runs the cluster's DaemonSets before any of the backlog."""
    tasks = [TASKS[name] for name, count in backlog.items() for _ in range(count)]
    purchase = size(snapshot, io.StringIO(MACHINES), tasks, time_limit=2)
    if not purchase.ok:
        raise ValueError(f"the plan doesn't hold it all: {purchase}")
    return dict(purchase.buy), purchase.cost


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        paths = write_snapshots(Path(folder))
        trend = sweep(paths, TASKS.values(), executor=pool)
        today = read_snapshot(paths[-1])

    months = [path.stem for path in paths]
    print("Headroom by month", pd.DataFrame(trend, index=months, columns=list(TASKS)), sep="\n")
    print("\nHeadroom after losing a rack", rack_failures(today), sep="\n")
    buy, cost = machines_to_buy(today, {"web": 200, "cache": 150, "batch": 30})
    print(f"\nMachines to buy for the backlog: {buy}, for {cost:g} an hour")


if __name__ == "__main__":
    main()
