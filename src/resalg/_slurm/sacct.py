"""What Slurm's `sacct -P` prints. A job is one copy for each of its nodes."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from resalg._core import Request
from resalg._errors import ParseError, shown
from resalg._helpers.notation import amount_text
from resalg._readers.notes import Notes
from resalg._readers.tables.columns import Cell
from resalg._readers.tables.rows import Sheet, open_sheet
from resalg._readers.traces.jobs import JobColumns
from resalg._readers.traces.times import duration_in

FORMAT = "JobID,Account,Submit,Start,End,Timelimit,AllocTRES"
# Each thing that is read, with the columns that can give it, the best first.
_HEADINGS = {
    "id": ("jobid", "jobidraw"),
    "submit": ("submit",),
    "start": ("start",),
    "end": ("end",),
    "elapsed": ("elapsedraw", "elapsed"),
    "limit": ("timelimit", "timelimitraw"),
    "tres": ("alloctres", "reqtres"),
    "cpus": ("alloccpus", "ncpus", "reqcpus"),
    "nodes": ("nnodes", "allocnodes", "reqnodes"),
    "memory": ("reqmem",),
    "account": ("account", "user"),
    "state": ("state",),
}
_NO_TIME = ("", "unknown", "none")
_NO_LIMIT = ("", "unlimited", "partition_limit", "invalid")
_UNFINISHED = ("pending", "running", "suspended")
# Slurm's units go by 1024. Before 21.08, ReqMem ended in c or n: for each cpu or each node.
_AMOUNT = re.compile(r"(\d{1,18}(?:\.\d{1,9})?)([KMGTP]?)([cn?]?)", re.ASCII)


def sacct_sheet(text: str) -> Sheet | None:
    """None if it is another table."""
    sheet = open_sheet(text, "submit".__eq__)
    has_ids = any(heading in sheet.header for heading in _HEADINGS["id"])
    has_amounts = any(h in sheet.header for h in (*_HEADINGS["tres"], *_HEADINGS["cpus"]))
    is_slurms = has_amounts or (sheet.separator == "|" and "cpus" not in sheet.header)
    return sheet if has_ids and is_slurms else None


def _amount(text: str, bare_unit: str) -> tuple[Fraction, str]:
    """With its last letter, if that is no unit. A bare unit of M gives MiB."""
    if not (match := _AMOUNT.fullmatch(text)):
        raise ParseError(f"expected an amount like 4 or 16G, found {shown(text)}")
    power = " KMGTP".index(match[2] or bare_unit) - " KMGTP".index(bare_unit)
    return Fraction(match[1]) * Fraction(1024) ** power, match[3]


@lru_cache(1 << 12)
def _shape(tres: str, cpus: str, nodes: str, memory: str) -> tuple[Request, int, bool] | None:
    """One node's part of a job, how many nodes, and whether its GPUs were rounded up; or None if it
    has no cpus."""
    listed = dict(item.partition("=")[::2] for item in tres.split(","))
    count = max(int(_amount(listed.get("node") or nodes or "1", " ")[0]), 1)
    amounts = {"cpus": _amount(listed.get("cpu") or cpus or "0", " ")[0]}
    total, each = _amount(listed.get("mem") or memory or "0", "M")
    amounts["mem"] = total * {"c": amounts["cpus"], "n": Fraction(count)}.get(each, Fraction(1))
    typed = [text for key, text in listed.items() if key.startswith("gres/gpu:")]
    gpus = [listed["gres/gpu"]] if "gres/gpu" in listed else typed
    asked = sum((_amount(text, " ")[0] for text in gpus), Fraction())
    amounts["gpus"] = Fraction(math.ceil(asked / count) * count)
    parts = {name: amount_text(int(amount * 1000 / count)) for name, amount in amounts.items()}
    return (Request(parts), count, amounts["gpus"] != asked) if amounts["cpus"] else None


class _Reader:
    def __init__(self, sheet: Sheet, notes: Notes) -> None:
        self.notes = notes
        self.separator, self.jobs = sheet.separator, JobColumns(sheet.separator)
        self.headings = {
            key: next((heading for heading in headings if heading in sheet.header), "")
            for key, headings in _HEADINGS.items()
        }
        has = {key for key, heading in self.headings.items() if heading}
        has_length = "elapsed" in has or {"start", "end"} <= has
        if not (has_length and "submit" in has and has & {"tres", "cpus"}):
            raise ParseError(f"some of sacct's columns are missing: run it with --format={FORMAT}")

    def read(self, row: int, cells: dict[str, str]) -> None:
        jobs, headings = self.jobs, self.headings
        never_ended = any(headings[k] and cells[k].lower() in _NO_TIME for k in ("start", "end"))
        runtime = math.nan
        if has_elapsed := headings["elapsed"] and not never_ended:
            with Cell(row, headings["elapsed"]):
                runtime = duration_in(cells["elapsed"], self.separator, True)
        never_ran = runtime == 0 and not headings["start"]
        if never_ended or never_ran or cells["state"].lower() in _UNFINISHED:
            jobs.without_a_runtime += 1
            return
        with Cell(row):
            shape = _shape(cells["tres"], cells["cpus"], cells["nodes"], cells["memory"])
        if shape is None:
            jobs.without_processors += 1
            return
        for key in ("submit",) if has_elapsed else ("submit", "start", "end"):
            with Cell(row, key):
                jobs.moments.add(row, cells[key])
        request, count, is_rounded = shape
        if is_rounded:
            self.notes.add(
                "GPUs that don't divide among a job's nodes were rounded up", f"row {row}"
            )
        limit = self._limit(row, cells["limit"])
        jobs.add(row, cells["id"], request, count, runtime, limit, cells["account"])

    def _limit(self, row: int, cell: str) -> float:
        if cell.lower() in _NO_LIMIT:
            return math.nan
        unit = 60 if self.headings["limit"] == "timelimitraw" else 1
        with Cell(row, self.headings["limit"]):
            return duration_in(cell, self.separator, True) * unit or math.nan


def read_sacct(sheet: Sheet, notes: Notes) -> JobColumns:
    reader, width = _Reader(sheet, notes), len(sheet.header)
    places = {key: sheet.header.index(h) for key, h in reader.headings.items() if h}
    blank = dict.fromkeys(_HEADINGS, "")
    if "tres" not in places and "memory" not in places:
        notes.add("there is no AllocTRES or ReqMem column, so memory is not counted")
    for row, cells in sheet.rows():
        if len(cells) < width:
            raise ParseError(f"row {row} has {len(cells)} of {width} cells; is the file truncated?")
        if "." not in cells[places["id"]]:  # else it is a step, which runs within its job
            reader.read(row, blank | {key: cells[at] for key, at in places.items()})
    return reader.jobs
