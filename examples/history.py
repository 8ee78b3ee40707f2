"""Study a month of history from Parquet: how much was free, and where a large task fitted.

`study` runs unchanged on a pandas frame and on a Dask one. With no arguments this makes up a month,
and studies it both ways. It needs pandas, pyarrow and dask[dataframe].
"""

import sys
import tempfile
from pathlib import Path

import dask.dataframe
import numpy as np
import pandas as pd

from resalg import Request, ResourceArray, Resources

TASK = Request(cpus=16, mem="64Gi", ports=[31000], role="web")


def make_up_a_month(folder: Path, agents: int = 2000) -> None:
    """A file for each day, with a row for each agent."""
    chance = np.random.default_rng(0)
    cpus = chance.choice([32, 64, 96], agents)
    total = ResourceArray.from_columns({"cpus": cpus - 8, "mem": cpus * 4096})
    total += Resources("cpus(web):8; ports:[31000-31099]")
    for day in range(1, 32):
        load = chance.random(agents) ** (1.5 - day / 31)  # it grows over the month
        ports = [
            range(31000 + skip, 31000 + n) for skip, n in chance.integers(0, (3, 60), (agents, 2))
        ]
        used = {"cpus": ((cpus - 8) * load).round(1), "cpus(web)": (8 * load).round(1)}
        used |= {"mem": (cpus * 4096 * load).round(), "ports": ports}
        frame = pd.DataFrame(
            {"day": day, "cluster": np.where(np.arange(agents) % 3, "east", "west")}
        )
        frame["total"], frame["used"] = (
            total.to_pandas(),
            ResourceArray.from_columns(used).to_pandas(),
        )
        frame.to_parquet(folder / f"day-{day:02}.parquet")


def with_figures(history: pd.DataFrame) -> pd.DataFrame:
    free = ResourceArray(history["free"])
    return history.assign(open_cpus=free.unreserved().column("cpus"), with_room=free.fits(TASK))


def study(history: pd.DataFrame) -> pd.DataFrame:
    """By cluster and day: all that is free, its unreserved cpus, and the agents with room."""
    history = history.assign(free=history["total"] - history["used"]).pipe(each_part, with_figures)
    return history.groupby(["cluster", "day"])[["free", "open_cpus", "with_room"]].sum()


def each_part(frame: pd.DataFrame, step) -> pd.DataFrame:
    """A pandas frame is a single part."""
    return frame.map_partitions(step) if hasattr(frame, "map_partitions") else step(frame)


def main(folder: str | None = None) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as made_up:
        if folder is None:
            make_up_a_month(Path(folder := made_up))
        result = study(pd.read_parquet(folder))
        in_parts = study(dask.dataframe.read_parquet(folder)).compute().sort_index()
    with pd.option_context(
        "display.max_colwidth", 90, "display.max_columns", 9, "display.width", 140
    ):
        print(result.query("day in (1, 16, 31)"))
    print("Dask gives the same:", result["free"].equals(in_parts["free"]))
    return result


if __name__ == "__main__":
    main(*sys.argv[1:2])
