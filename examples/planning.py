"""A capacity study in pandas, on a made-up fleet: headroom, failure, purchases and a trend."""

from __future__ import annotations

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from resalg import Cluster, Request, Resources, read_cluster, sweep

SHAPES = {
    "web": Request(cpus=2, mem="4Gi"),
    "cache": Request(cpus=1, mem="24Gi"),
    "batch": Request(cpus=12, mem="32Gi"),
}
NEW_MACHINE = Resources("cpus:64; mem:256Gi")


def write_snapshots(folder: Path, months: int = 6, size: int = 400) -> list[Path]:
    """One inventory a month, in which use keeps growing."""
    rng = np.random.default_rng(0)
    fleet = pd.DataFrame(
        {
            "hostname": [f"host-{number}" for number in range(size)],
            "rack": rng.choice(list("abcde"), size, p=[0.3, 0.2, 0.2, 0.2, 0.1]),
            "cpus": rng.choice([32, 64], size),
            "mem": rng.choice([128, 256], size) * 1024,
        }
    )
    paths = [folder / f"month-{month}.csv" for month in range(1, months + 1)]
    for month, path in enumerate(paths):
        used = (fleet[["cpus", "mem"]] * rng.uniform(0.3 + 0.05 * month, 0.95, (size, 2))).round()
        texts = [f"cpus:{cpus}; mem:{mem}" for cpus, mem in used.to_numpy()]
        fleet.assign(used=texts).to_csv(path, index=False)
    return paths


def headroom(clusters: dict[str, Cluster]) -> pd.DataFrame:
    """How many more of each shape fit in each cluster, if that shape alone were added."""
    counts = sweep(clusters.values(), SHAPES.values())
    return pd.DataFrame(counts, index=list(clusters), columns=list(SHAPES))


def without_largest_rack(cluster: Cluster) -> Cluster:
    agents = pd.DataFrame(cluster.to_columns())
    largest = agents.groupby("rack")["cpus_total"].sum().idxmax()
    return cluster.without(agents["id"][agents["rack"] == largest])


def machines_to_buy(cluster: Cluster, backlog: list[Request], machine: Resources) -> int:
    """Place the backlog largest first, and add a machine whenever something is left over."""
    if not all(map(machine.fits, backlog)):
        raise ValueError("a task is larger than the machine")
    trial, whole = cluster.copy(), machine.quantities()
    waiting = sorted(backlog, key=lambda task: -task.quantities().dominant_share(whole))
    while True:
        placed = trial.place(waiting, policy="best_fit").placed
        waiting = [task for task, is_placed in zip(waiting, placed, strict=True) if not is_placed]
        if not waiting:
            return len(trial) - len(cluster)
        trial.add(f"new-{len(trial)}", machine)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        snapshots = write_snapshots(Path(folder))
        trend = sweep(snapshots, SHAPES.values(), executor=pool)
        today = read_cluster(snapshots[-1])

    racks = today.group_by("rack")
    print("Headroom by rack", headroom({rack: racks[rack] for rack in sorted(racks)}), sep="\n")
    cases = {"today": today, "without the largest rack": without_largest_rack(today)}
    print("\nHeadroom in all", headroom(cases), sep="\n")
    backlog = [SHAPES["web"]] * 1500 + [SHAPES["cache"]] * 300 + [SHAPES["batch"]] * 250
    print(f"\nMachines to buy for the backlog: {machines_to_buy(today, backlog, NEW_MACHINE)}")
    months = [path.stem for path in snapshots]
    print("\nHeadroom by month", pd.DataFrame(trend, index=months, columns=list(SHAPES)), sep="\n")


if __name__ == "__main__":
    main()
