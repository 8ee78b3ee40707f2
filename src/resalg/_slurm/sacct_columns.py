"""The columns of Slurm's accounting: which gives what, by default and by a user's mapping."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import compress
from typing import Any

from resalg._core import Request
from resalg._errors import ParseError, shown
from resalg._readers.notes import Notes
from resalg._readers.options import Options
from resalg._readers.tables.amounts import AmountColumn, mapped_columns, standard_column
from resalg._readers.tables.columns import chosen_column
from resalg._readers.tables.numbers import MISSING, plain_number
from resalg._readers.tables.rows import Sheet
from resalg._readers.traces.jobs import Cells, Jobs
from resalg._slurm import tres
from resalg._slurm.parsable import OTHER_HEADER, chunks_of

FORMAT = (
    "JobID,User,Account,Partition,QOS,State,Submit,Eligible,Start,End,ElapsedRaw,Timelimit,"
    "ReqTRES,AllocTRES,NodeList,Constraints"
)
# Each thing that is read, with the columns that can give it, the best first.
HEADINGS = {
    "id": ("jobid", "jobidraw"),
    "runtime": ("elapsedraw", "elapsed"),
    "estimate": ("timelimit", "timelimitraw"),
    "account": ("account", "user"),
    "partitions": ("submitline",),
    **{name: (name,) for name in ("submit", "eligible", "start", "end", "suspended")},
    **{name: (name,) for name in ("state", "nodelist", "cluster")},
    **{name: (name,) for name in ("user", "partition", "qos", "constraints")},
}
_NOT_SLURMS = ("role", "where", "tolerate", "priority", "shares", "apart", "together", "resources")
_NO_NODES = MISSING | {"", "None assigned", "NONE ASSIGNED", "none assigned", "(null)"}
NOT_IN_A_JOBS_ID = re.compile(r"[^0-9_+]")
_SEVERAL_PARTITIONS = re.compile(r"\s(?:-p\s*|--partition[= ])['\"]?([\w.-]+(?:,[\w.-]+)+)")
_NAMED_STEP = re.compile(r"\d[\d_+]*\.[a-z]", re.IGNORECASE)


def _partitions_in(command: str) -> str:
    """Where a job was offered several: its Partition is only the one that it ran in."""
    match = _SEVERAL_PARTITIONS.search(command) if "," in command else None
    return match[1] if match else ""


def unquoted(cell: str) -> str:
    """sacct adds no quotes, but a program that saves its file again may."""
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


class SacctColumns:
    def __init__(self, sheet: Sheet, options: Options, notes: Notes) -> None:
        self.sheet, self.notes, self.spellings = sheet, notes, options.spellings
        self.has_rows = False
        ways = {
            n: mapped_columns(n, spec, options.spellings) for n, spec in options.columns.items()
        }
        ignored = ways.pop("ignore")[0].heading.split(",") if "ignore" in ways else []
        for heading in ignored:
            chosen_column([AmountColumn("", heading.strip())], sheet.header)
        header = [heading for heading in sheet.header if heading not in map(str.strip, ignored)]
        self.columns = {
            name: AmountColumn(
                name, heading, unit=Fraction(60) if heading == "timelimitraw" else None
            )
            for name, headings in HEADINGS.items()
            for heading in reversed(headings)
            if heading in header
        }
        mapped = {name: chosen_column(each, header) for name, each in ways.items()}
        for name, column in mapped.items():
            if column.heading == "timelimitraw" and not column.scale:
                column.unit = Fraction(60)
            if name in _NOT_SLURMS or (column.per and name in HEADINGS):
                raise ParseError(f"in Slurm's accounting, {shown(name)} can't be mapped like that")
        if "id" in mapped and mapped["id"].heading not in HEADINGS["id"]:
            self.columns["name"] = mapped.pop("id")  # steps and repeats still go by Slurm's
        self.columns |= {name: column for name, column in mapped.items() if name in HEADINGS}
        self.amounts = [column for name, column in mapped.items() if name not in HEADINGS]
        own = [heading for column in self.amounts for heading in (column.heading, column.per)]
        self.shaping = [h for h in dict.fromkeys((*tres.HEADINGS, *own)) if h and h in header]
        for heading in header:
            if heading not in own and (other := standard_column(heading, options.spellings)):
                raise ParseError(
                    f"the column {shown(heading)} isn't one of sacct's: read it as a job's total "
                    f"with {options.spelt({other.name: heading})}, or leave it out with "
                    f"{options.spelt({'ignore': heading})}"
                )
        has_cpus = "cpus" in mapped or any(heading in header for heading in tres.CPUS)
        has_length = "runtime" in self.columns or {"start", "end"} <= self.columns.keys()
        if not (has_cpus and has_length and {"id", "submit"} <= self.columns.keys()):
            raise ParseError(f"some of sacct's columns are missing: run it with --format={FORMAT}")
        if not {"alloctres", "reqtres", "reqmem"} & {*header} and "mem" not in mapped:
            notes.add("there is no AllocTRES or ReqMem column, so memory is not counted")

    def _chunks(self) -> Iterator[tuple[Sequence[int], dict[str, list[str]]]]:
        """By heading. Without the steps that have names, repeated headers and empty rows."""
        read = {*self.shaping, *(column.heading for column in self.columns.values())}
        places = {heading: self.sheet.header.index(heading) for heading in read}
        id_heading = self.columns["id"].heading
        for rows, cells, width in chunks_of(self.sheet, read):
            self.has_rows |= bool(rows)
            columns = {heading: cells[at::width] for heading, at in places.items()}
            if not all(ids := columns[id_heading]) or NOT_IN_A_JOBS_ID.search("".join(ids)):
                ids = columns[id_heading] = list(map(unquoted, ids))
                kept = [not _NAMED_STEP.match(each) for each in ids]
                for at in [at for at, each in enumerate(ids) if each.lower() in ("", id_heading)]:
                    self._check_is_no_job(rows[at], cells[at * width : (at + 1) * width])
                    kept[at] = False
                rows = list(compress(rows, kept))
                columns = {name: list(compress(each, kept)) for name, each in columns.items()}
            yield rows, columns
        yield [], {heading: [] for heading in read}

    def _check_is_no_job(self, row: int, cells: list[str]) -> None:
        """For a row with no id, or with the id's heading."""
        texts, heading = [cell.strip().lower() for cell in cells], self.columns["id"].heading
        if heading in texts and texts[: len(self.sheet.header)] != self.sheet.header:
            raise ParseError(f"row {row} {OTHER_HEADER}")
        if heading not in texts and any(texts):
            raise ParseError(f"row {row}: there is no id in the column {shown(heading)}")

    def jobs(self) -> Jobs:
        found = Cells(self.columns, self.sheet.separator)
        for rows, columns in self._chunks():
            cells: dict[str, Any] = {name: columns[c.heading] for name, c in self.columns.items()}
            if "nodelist" in cells:  # only whether it has none, since most lists differ
                cells["nodelist"] = map(_NO_NODES.__contains__, cells["nodelist"])
            if "partitions" in cells and self.columns["partitions"].heading == "submitline":
                cells["partitions"] = map(_partitions_in, cells["partitions"])
            cells["shape"] = zip(*(columns[heading] for heading in self.shaping), strict=True)
            found.add(rows, cells.pop("id"), cells)
        jobs = found.jobs()
        for name in jobs.texts.keys() - {"shape", "nodelist"}:
            jobs.texts[name] = jobs.texts[name].mapped(unquoted)
        if "state" in jobs.texts:
            jobs.texts["state"] = jobs.text("state").mapped(
                lambda s: s.upper().split(" ")[0].rstrip("+")
            )
        return jobs

    def _mapped_amount(self, column: AmountColumn, cells: dict[str, str]) -> tres.Amount:
        """The job's total, unless the mapping divides it."""
        cell = cells[column.heading] or "0"
        if column.heading.endswith(("tres", "gres")):
            return tres.amount_of(column.name, column.heading, cells) * (column.scale or 1)
        if column.scale or column.unit:
            return Fraction(str(column.read(cell, self.sheet.separator, self.spellings).value))
        return tres.amount_in(cell, "M" if column.name in ("mem", "disk") else " ")[0]

    def shape(self, texts: tuple[str, ...]) -> tuple[Request, int, bool] | None:
        """One node's part of a job, how many nodes, and whether its GPUs were rounded up; or None
        if it has no cpus."""
        cells = {h: unquoted(text) for h, text in zip(self.shaping, texts, strict=True)}
        for heading, cell in cells.items():
            if "=" not in cell:
                number = plain_number(cell, self.sheet.separator, is_large=True)
                cells[heading] = "" if cell in MISSING else number
        # ReqMem says for itself whether it is for a cpu or a node.
        if any(c.name == "mem" and c.heading == "reqmem" and not c.scale for c in self.amounts):
            plain = [column for column in self.amounts if column.name != "mem"]
            cells["alloctres"] = re.sub(r"\bmem=[^,]*", "", cells.get("alloctres", ""))
        else:
            plain = self.amounts
        totals, nodes = tres.totals_of(
            cells, {c.name: self._mapped_amount(c, cells) for c in plain}
        )
        for column in self.amounts:
            if column.per and column.name != "count":
                totals[column.name] *= Fraction(
                    nodes, tres.amount_in(cells[column.per] or "1")[0] or 1
                )
        if not totals["cpus"]:
            return None
        return tres.on_each_node(totals, nodes), nodes, bool(totals["gpus"] % nodes)
