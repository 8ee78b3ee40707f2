"""Slurm's accounting, as `sacct -P` prints it. A job is one copy for each of its nodes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import compress
from typing import Any

import numpy as np

from resalg._api.coded import Coded
from resalg._api.trace import Trace
from resalg._core import Request
from resalg._errors import ParseError, shown
from resalg._readers.notes import Notes
from resalg._readers.options import Options
from resalg._readers.tables.amounts import AmountColumn, mapped_columns, standard_column
from resalg._readers.tables.columns import chosen_column
from resalg._readers.tables.numbers import MISSING, plain_number
from resalg._readers.tables.rows import Sheet, open_sheet
from resalg._readers.traces.jobs import NO_PROCESSORS, NO_RUNTIME, Cells, Flags, Jobs
from resalg._slurm import tres
from resalg._slurm.parsable import OTHER_HEADER, chunks_of

FORMAT = (
    "JobID,User,Account,Partition,QOS,State,Submit,Eligible,Start,End,ElapsedRaw,Timelimit,"
    "ReqTRES,AllocTRES,NodeList,Constraints"
)
_COMMAND = f"sacct -a -X -D -P --format={FORMAT}"
# Each thing that is read, with the columns that can give it, the best first.
_HEADINGS = {
    "id": ("jobid", "jobidraw"),
    "runtime": ("elapsedraw", "elapsed"),
    "estimate": ("timelimit", "timelimitraw"),
    "account": ("account", "user"),
    **{
        name: (name,)
        for name in [
            "submit",
            "eligible",
            "start",
            "end",
            "suspended",
            "state",
            "nodelist",
            "cluster",
        ]
    },
    **{name: (name,) for name in ("user", "partition", "qos", "constraints")},
}
_LABELS = ("user", "partition", "qos", "state", "constraints")
_NOT_SLURMS = ("role", "where", "tolerate", "priority", "shares", "apart", "together", "resources")
_NOT_OF_STEPS = ("user", "partition", "estimate")  # a step's cells are empty
_NO_LIMIT = ("unlimited", "partition_limit", "invalid")
_UNFINISHED = ("PENDING", "RUNNING", "SUSPENDED")
_MAY_END_IN_THE_QUEUE = ("CANCELLED", "DEADLINE", "REVOKED")
_NO_NODES = MISSING | {"", "None assigned", "NONE ASSIGNED", "none assigned", "(null)"}
_NOT_IN_A_JOBS_ID = re.compile(r"[^0-9_+]")
_NAMED_STEP = re.compile(r"\d[\d_+]*\.[a-z]", re.IGNORECASE)
_NUMBERED_STEP = re.compile(r"(\d[\d_+]*)[.,](\d[\d+]*)")
_FIXED_WIDTH = re.compile(r"(?im)^[ \t]*(\w+ +)*JobID(Raw)?( +\w+)+ *\r?\n-{2,}( -+)+ *\r?$")
_HEADLESS = re.compile(r"\s*\d[\w+.]*[| ][^\n,;\t]*\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[| ]")


def sacct_sheet(text: str) -> Sheet | None:
    """None if it is another table."""
    if _FIXED_WIDTH.search(text[:4096]):
        raise ParseError(
            f"this is sacct's output for people, which cuts cells short: add -P, as in {_COMMAND}"
        )
    if _HEADLESS.match(text[:4096]):
        raise ParseError(
            f"this is sacct's output with no header: leave out -n or --noheader, as in {_COMMAND}"
        )
    sheet = open_sheet(text, {"submit", *_HEADINGS["id"]}.__contains__)
    has_ids = any(heading in sheet.header for heading in _HEADINGS["id"])
    has_amounts = any(heading in sheet.header for heading in tres.CPUS)
    is_slurms = has_amounts or (sheet.separator == "|" and "cpus" not in sheet.header)
    has_tres = any(heading.endswith("tres") for heading in sheet.header)
    is_a_table = not has_tres and not {"runtime", "count", "replicas"}.isdisjoint(sheet.header)
    return sheet if has_ids and is_slurms and not is_a_table else None


def _unquoted(cell: str) -> str:
    """sacct adds no quotes, but a program that saves its file again may."""
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


class _Reader:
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
            for name, headings in _HEADINGS.items()
            for heading in reversed(headings)
            if heading in header
        }
        mapped = {name: chosen_column(each, header) for name, each in ways.items()}
        for name, column in mapped.items():
            if column.heading == "timelimitraw" and not column.scale:
                column.unit = Fraction(60)
            if name in _NOT_SLURMS or (column.per and name in _HEADINGS):
                raise ParseError(f"in Slurm's accounting, {shown(name)} can't be mapped like that")
        if "id" in mapped and mapped["id"].heading not in _HEADINGS["id"]:
            self.columns["name"] = mapped.pop("id")  # steps and repeats still go by Slurm's
        self.columns |= {name: column for name, column in mapped.items() if name in _HEADINGS}
        self.amounts = [column for name, column in mapped.items() if name not in _HEADINGS]
        own = [heading for column in self.amounts for heading in (column.heading, column.per)]
        self.shaping = [h for h in dict.fromkeys((*tres.HEADINGS, *own)) if h and h in header]
        for heading in header:
            if heading not in own and (other := standard_column(heading, options.spellings)):
                raise ParseError(
                    f"the column {shown(heading)} isn't one of sacct's: read it as each job's total "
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
            if not all(ids := columns[id_heading]) or _NOT_IN_A_JOBS_ID.search("".join(ids)):
                ids = columns[id_heading] = list(map(_unquoted, ids))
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
            cells["shape"] = zip(*(columns[heading] for heading in self.shaping), strict=True)
            found.add(rows, cells.pop("id"), cells)
        jobs = found.jobs()
        for name in jobs.texts.keys() - {"shape", "nodelist"}:
            jobs.texts[name] = jobs.texts[name].mapped(_unquoted)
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
        cells = {h: _unquoted(text) for h, text in zip(self.shaping, texts, strict=True)}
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


def _leave_out_steps(jobs: Jobs, separator: str) -> bool:
    """7.0 is a step of job 7; but where no job 7 is listed, it is 7 as a data frame saves it.
    Gives whether another program has saved the file, so that a step 0 may now have its job's id."""
    if not _NOT_IN_A_JOBS_ID.search("".join(jobs.ids)):
        return separator != "|"
    dotted = {
        at: match
        for at, each in enumerate(jobs.ids)
        if ("." in each or "," in each) and (match := _NUMBERED_STEP.fullmatch(each))
    }
    plain, is_step = set(jobs.ids), np.zeros(len(jobs.ids), bool)
    are_floats = len(dotted) == len(jobs.ids)

    def marks_thousands(mark: str) -> bool:
        return separator != "|" and (are_floats or (mark == ".") == (separator == ";"))

    for at, (job, step) in ((at, match.groups()) for at, match in dotted.items()):
        if job in plain:
            is_step[at] = True
        elif len(step) == 3 and f"{job}.0" not in plain and marks_thousands(jobs.ids[at][-4]):
            jobs.ids[at] = job + step
        elif step.strip("0") or (separator == "|" and not are_floats):
            is_step[at] = True
        else:
            jobs.ids[at] = job
    jobs.leave_out(is_step, None)
    return separator != "|" or are_floats


def _repeats(jobs: Jobs) -> Iterator[list[int]]:
    """The rows of each id that has several."""
    if len(set(jobs.ids)) < len(jobs.ids):
        counts, rows = Counter(jobs.ids), defaultdict(list)
        for at, key in enumerate(zip(jobs.ids, jobs.text("cluster").codes.tolist(), strict=True)):
            if counts[key[0]] > 1:
                rows[key].append(at)
        yield from rows.values()


def _leave_out_repeats(jobs: Jobs, is_unfinished: Flags, may_hide_steps: bool) -> None:
    """Dumps that were joined list a job twice. But one that was requeued, or that got an old id,
    has another Submit. So has a step 0 that has lost its `.0`."""
    submit, start, end, runtime = map(jobs.number, ("submit", "start", "end", "runtime"))
    until = np.where(np.isnan(end), np.fmax(start, submit) + runtime, end)
    is_repeat, is_step = np.zeros(len(submit), bool), np.zeros(len(submit), bool)
    marks = [jobs.texts[name].each(bool, bool) for name in _NOT_OF_STEPS if name in jobs.texts]

    def is_a_step(row: int, job: int) -> bool:
        if any(mark[job] for mark in marks):
            return not any(mark[row] for mark in marks)
        if np.isnan(start[job]):
            return bool(submit[row] < until[job])
        return bool(submit[row] >= start[job] and not until[row] > until[job])

    began = np.nan_to_num(start, nan=np.inf)
    for rows in _repeats(jobs):
        rows.sort(key=lambda at: (submit[at], began[at], is_unfinished[at], -runtime[at]))
        last = rows[0]
        for at in rows[1:]:
            if submit[at] != submit[last]:
                is_step[at] = may_hide_steps and is_a_step(at, last)
            elif start[last] < start[at] == end[last]:  # sacct -T cuts a job at each dump's ends
                is_repeat[at], end[last], until[last] = True, end[at], until[at]
                runtime[last], is_unfinished[last] = runtime[last] + runtime[at], is_unfinished[at]
            else:
                is_repeat[at] = not (start[at] > start[last] and until[at] > until[last])
            last = last if is_repeat[at] or is_step[at] else at
    jobs.numbers["unfinished"] = is_unfinished
    jobs.leave_out(is_step, None)
    jobs.leave_out(is_repeat[~is_step], "{} listed again counted once")


def _is_unfinished(jobs: Jobs) -> Flags:
    is_unfinished = jobs.text("state").each(_UNFINISHED.__contains__, bool)
    for name in ("start", "end", "runtime"):
        is_unfinished |= name in jobs.numbers and np.isnan(jobs.numbers[name])
    return is_unfinished


def _never_ran(jobs: Jobs, shaping: list[str]) -> Flags:
    """One that is cancelled in the queue gets a Start, the same as its End. A job that took no time
    is kept only if something shows that it ran."""
    is_instant: Flags = jobs.number("runtime") == 0
    if "nodelist" in jobs.texts:
        is_instant &= jobs.text("nodelist").each(bool, bool)
    elif "state" in jobs.texts:
        is_instant &= jobs.text("state").each(_MAY_END_IN_THE_QUEUE.__contains__, bool)
    elif "alloctres" in shaping:
        at = shaping.index("alloctres")
        is_instant &= jobs.text("shape").each(lambda cells: not cells[at].strip(), bool)
    return is_instant


def _heterogeneous(jobs: Jobs) -> Coded | None:
    """The parts of job 7 are 7+0, 7+1 and so on. An id may be used again, at another time."""
    if "+" not in "".join(jobs.ids):
        return None
    parts = [at for at, each in enumerate(jobs.ids) if "+" in each]
    wholes, seen = np.full(len(jobs.ids), None), Counter[str]()
    for at in sorted(parts, key=jobs.number("submit").__getitem__):
        wholes[at] = jobs.ids[at].partition("+")[0] + "'" * seen[jobs.ids[at]]
        seen[jobs.ids[at]] += 1
    return Coded(list(wholes), np.arange(len(wholes), dtype=np.int32)).mapped(lambda name: name)


def read_sacct(sheet: Sheet, options: Options, notes: Notes) -> Trace:
    reader = _Reader(sheet, options, notes)
    jobs = reader.jobs()
    may_hide_steps = _leave_out_steps(jobs, sheet.separator)
    if reader.has_rows and not jobs.ids:
        raise ParseError(f"every row is a step of a job that isn't listed: run {_COMMAND}")
    jobs.mend_the_clock(notes)
    if "runtime" in jobs.texts:  # which leaves out the time that it was suspended
        jobs.numbers["runtime"] = jobs.durations("runtime", _NO_LIMIT, are_whole=True)
    else:
        suspended = np.nan_to_num(jobs.durations("suspended", _NO_LIMIT, are_whole=True))
        jobs.numbers["runtime"] = jobs.number("end") - jobs.number("start") - suspended
    _leave_out_repeats(jobs, _is_unfinished(jobs), may_hide_steps)
    jobs.leave_out(jobs.numbers["unfinished"] | _never_ran(jobs, reader.shaping), NO_RUNTIME)
    jobs.texts["shape"] = jobs.parsed("shape", reader.shape)
    jobs.leave_out(jobs.text("shape").each(lambda shape: shape is None, bool), NO_PROCESSORS)
    shapes = jobs.text("shape")
    for row in jobs.rows[shapes.each(lambda shape: shape[2], bool)][:4]:
        notes.add("GPUs that don't divide among a job's nodes were rounded up", f"row {row}")
    limits = jobs.durations("estimate", _NO_LIMIT, are_whole=True)
    jobs.numbers["estimate"] = np.where(limits > 0, limits, np.nan)
    jobs.numbers["count"] = shapes.each(lambda shape: shape[1], float)
    jobs.numbers["apart"] = jobs.numbers["count"] > 1
    jobs.texts["task"] = shapes.mapped(lambda shape: shape[0])
    if together := _heterogeneous(jobs):
        jobs.texts["together"] = together
    if "name" in jobs.texts:
        jobs.ids = jobs.text("name").objects().tolist()
    return jobs.trace(notes, _LABELS)
