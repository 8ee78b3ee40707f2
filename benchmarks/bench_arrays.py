"""Arithmetic on whole arrays, against Polars, DuckDB and a list of single values.

Every side starts from one Arrow table in memory. The peers assume that what is used lies within the
total, and only count the free ports. Each peak is that of a fresh process, over the table's own.
"""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from process_memory import resident

import resalg
from resalg import Request, ResourceArray, Resources, _core

DAYS, PORTS, WANTED_PORTS = 200, (31000, 32000), (31050, 31060)
AMOUNTS = {"cpus": 8, "cpus(web)": 2, "mem": 16384}  # that an agent with room has free


def history(rows):
    """Each agent has up to six intervals of ports in use."""
    chance = np.random.default_rng(1)
    cores, counts = chance.choice([32.0, 64.0, 96.0], rows), chance.integers(0, 7, rows)
    offsets = np.concatenate([[0], counts.cumsum()])
    nth = np.arange(offsets[-1]) - np.repeat(offsets[:-1], counts)
    begins = PORTS[0] + 150 * nth + chance.integers(0, 100, len(nth))
    spans = pa.StructArray.from_arrays(
        [begins, begins + chance.integers(0, 40, len(nth))], ["begin", "end"]
    )
    totals = {"cpus": cores - 8, "cpus(web)": np.full(rows, 8.0), "mem": cores * 4096}
    uses = {
        f"used {name}": (total * chance.random(rows)).round(1) for name, total in totals.items()
    }
    days = {"day": np.arange(rows) * DAYS // rows}
    return pa.table(
        days | totals | uses | {"used ports": pa.LargeListArray.from_arrays(offsets, spans)}
    )


def free_by_resalg(table, with_ports):
    names = [*AMOUNTS, *["ports"] * with_ports]
    total = ResourceArray.from_columns({name: table[name] for name in AMOUNTS})
    total += Resources(ports=[PORTS] * with_ports)
    free = total - ResourceArray.from_columns({name: table[f"used {name}"] for name in names})
    wanted = "; ".join(f"{name}:{amount}" for name, amount in AMOUNTS.items())
    has_room = free.contains(Resources(wanted, ports=[WANTED_PORTS] * with_ports))
    days = table["day"].to_numpy()
    cpus, ports = free.unreserved().column("cpus", by=days), free.column("ports", by=days)
    return [cpus, ports, np.bincount(days[has_room], minlength=DAYS)]


def free_by_polars(frame, with_ports):
    left = {name: ((pl.col(name) - pl.col(f"used {name}")) * 1000).round() for name in AMOUNTS}
    has_room = pl.all_horizontal(left[name] >= 1000 * amount for name, amount in AMOUNTS.items())
    ports, spans = pl.lit(0), pl.col("used ports").list
    if with_ports:
        begin, end = map(pl.element().struct.field, ("begin", "end"))
        ports = PORTS[1] - PORTS[0] + 1 - spans.eval(end - begin + 1).list.sum()
        has_room &= ~spans.eval((begin <= WANTED_PORTS[1]) & (end >= WANTED_PORTS[0])).list.any()
    rows = frame.lazy().select("day", cpus=left["cpus"] / 1000, ports=ports, room=has_room)
    return rows.group_by("day").sum().sort("day").drop("day").collect().to_numpy().T


def free_by_duckdb(table, with_ports):
    left = {name: f'round(("{name}" - "used {name}") * 1000)' for name in AMOUNTS}
    tests, ports = [f"{left[name]} >= {1000 * amount}" for name, amount in AMOUNTS.items()], "0"
    if with_ports:
        sizes = '[s."end" - s."begin" + 1 for s in "used ports"]'
        ports = f"{PORTS[1] - PORTS[0] + 1} - coalesce(list_sum({sizes}), 0)"
        overlaps = f's."begin" <= {WANTED_PORTS[1]} and s."end" >= {WANTED_PORTS[0]}'
        tests.append(f'len([s for s in "used ports" if {overlaps}]) = 0')
    sums = f"day, sum({left['cpus']}) / 1000, sum({ports}), count(*) filter ({' and '.join(tests)})"
    return np.array(
        duckdb.from_arrow(table).aggregate(sums, "day").order("day").fetchall(), float
    ).T[1:]


def merged_by_resalg(table):
    ports = ResourceArray.from_columns({"ports": table["used ports"]})
    return ports.sum(by=table["day"].to_numpy()).column("ports")


def merged_by_polars(frame):
    spans = frame.lazy().select("day", "used ports").explode("used ports").unnest("used ports")
    covered = pl.col("end").cum_max().shift(fill_value=0).over("day")
    new = (pl.col("end") - pl.max_horizontal(pl.col("begin") - 1, covered)).clip(0)
    ordered = spans.drop_nulls().sort("day", "begin").select("day", ports=new)
    return ordered.group_by("day").sum().sort("day").collect()["ports"].to_numpy()


def sides_of(job, rows):
    table = history(rows)
    frame = pl.from_arrow(table)
    if job == "merging ports":
        return {
            "resalg": partial(merged_by_resalg, table),
            "Polars": partial(merged_by_polars, frame),
        }
    with_ports = job == "with ports"
    return {
        "resalg": partial(free_by_resalg, table, with_ports),
        "Polars": partial(free_by_polars, frame, with_ports),
        "DuckDB": partial(free_by_duckdb, table, with_ports),
    }


def peak_of(job, rows, side):
    work = sides_of(job, rows)[side]
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    before = resident("VmRSS")
    work()
    return resident("VmHWM") - before


@pytest.mark.parametrize("rows", [1_000_000, 10_000_000])
@pytest.mark.parametrize("job", ["scalars", "with ports", "merging ports"])
def test_arrays(race, job, rows):
    sides, peaks = sides_of(job, rows), {}
    ours = sides.pop("resalg")
    assert all(np.allclose(ours(), peer()) for peer in sides.values())
    for side in ("resalg", *sides) if Path("/proc/self/clear_refs").exists() else ():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            peaks[side] = pool.submit(peak_of, job, rows, side).result()
    race(ours, sides, per=rows, turns=8 if rows < 10**7 else 3, peaks=peaks)


@pytest.mark.parametrize("job", ["scalars", "with ports"])
def test_arrays_in_fresh_memory(race, job):
    """As on a first call, when no block of an earlier result is there to be reused."""
    sides = sides_of(job, 10**6)
    ours = sides.pop("resalg")
    race(lambda: (_core.free_idle_blocks(), ours()), sides, per=10**6, turns=8)


@pytest.mark.parametrize("roles", [1, 10, 100, 1000, 10_000, 100_000])
@pytest.mark.parametrize("job", ["parse", "add", "subtract", "fits", "sum", "bytes", "pickle"])
def test_arrays_with_more_roles(race, job, roles):
    """The rows take the roles in turn, and the two operands in opposite orders."""
    size, request = 100_000, Request(cpus=2, ports=1, role="r0")
    texts = [
        f"cpus:{n % 7}; cpus(r{n % roles}):2; mem:{n}; ports:[{n % 99}-200]" for n in range(size)
    ]
    a, left = ResourceArray(texts), list(map(Resources, texts))
    b, right, wires = a[::-1], left[::-1], list(map(resalg.to_bytes, left))
    days = np.arange(size) % DAYS
    ours, singly = {
        "parse": (lambda: ResourceArray(texts), lambda: list(map(Resources, texts))),
        "add": (lambda: a + b, lambda: list(map(Resources.__add__, left, right))),
        "subtract": (lambda: a - b, lambda: list(map(Resources.__sub__, left, right))),
        "fits": (lambda: a.fits(request), lambda: [each.fits(request) for each in left]),
        "sum": (
            lambda: a.sum(by=days),
            lambda: [Resources.sum(left[d::DAYS]) for d in range(DAYS)],
        ),
        "bytes": (
            lambda: ResourceArray.from_bytes(wires),
            lambda: list(map(resalg.from_bytes, wires)),
        ),
        "pickle": (lambda: pickle.loads(pickle.dumps(a)), lambda: pickle.loads(pickle.dumps(left))),
    }[job]
    assert list(ours()) == singly()
    race(ours, {"a list": singly}, per=size, turns=3)
