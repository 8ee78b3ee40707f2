"""Slurm's accounting, as `sacct -P` prints it. A job is one copy for each of its nodes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from resalg._api.coded import Coded
from resalg._api.trace import Trace
from resalg._errors import ParseError
from resalg._readers.notes import Notes
from resalg._readers.options import Options
from resalg._readers.tables.rows import Sheet, open_sheet
from resalg._readers.traces.jobs import NO_PROCESSORS, NO_RUNTIME, Flags, Jobs
from resalg._slurm import tres
from resalg._slurm.sacct_columns import FORMAT, HEADINGS, NOT_IN_A_JOBS_ID, SacctColumns, unquoted

_COMMAND = f"sacct -a -X -D -P --format={FORMAT}"
_LABELS: tuple[str, ...] = (
    "user",
    "partition",
    "qos",
    "state",
    "constraints",
    "reqtres",
    "alloctres",
)
_LABELS += ("timelimit", "partitions")
_NOT_OF_STEPS = ("user", "partition", "estimate")  # a step's cells are empty
_NO_LIMIT = ("unlimited", "partition_limit", "invalid")
_UNFINISHED = ("PENDING", "RUNNING", "SUSPENDED")
_MAY_END_IN_THE_QUEUE = ("CANCELLED", "DEADLINE", "REVOKED")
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
    sheet = open_sheet(text, {"submit", *HEADINGS["id"]}.__contains__)
    has_ids = any(heading in sheet.header for heading in HEADINGS["id"])
    has_amounts = any(heading in sheet.header for heading in tres.CPUS)
    is_slurms = has_amounts or (sheet.separator == "|" and "cpus" not in sheet.header)
    has_tres = any(heading.endswith("tres") for heading in sheet.header)
    is_a_table = not has_tres and not {"runtime", "count", "replicas"}.isdisjoint(sheet.header)
    return sheet if has_ids and is_slurms and not is_a_table else None


def _leave_out_steps(jobs: Jobs, separator: str) -> bool:
    """7.0 is a step of job 7; but where no job 7 is listed, it is 7 as a data frame saves it.
    Gives whether another program has saved the file, so that a step 0 may now have its job's id."""
    if not NOT_IN_A_JOBS_ID.search("".join(jobs.ids)):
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
    reader = SacctColumns(sheet, options, notes)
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
    for at, heading in enumerate(() if reader.amounts else reader.shaping):
        if heading.endswith("tres"):
            jobs.texts[heading] = jobs.text("shape").mapped(itemgetter(at)).mapped(unquoted)
    jobs.texts["shape"] = jobs.parsed("shape", reader.shape)
    jobs.leave_out(jobs.text("shape").each(lambda shape: shape is None, bool), NO_PROCESSORS)
    shapes = jobs.text("shape")
    for row in jobs.rows[shapes.each(lambda shape: shape[2], bool)][:4]:
        notes.add("GPUs that don't divide among a job's nodes were rounded up", f"row {row}")
    limits = jobs.durations("estimate", _NO_LIMIT, are_whole=True)
    jobs.numbers["estimate"] = np.where(limits > 0, limits, np.nan)
    if "estimate" in jobs.texts and (is_unlimited := np.isnan(jobs.number("estimate"))).any():
        marks = Coded(["", "UNLIMITED"], is_unlimited.astype(np.int32))
        jobs.texts["timelimit"] = marks.taken(slice(None))
    jobs.numbers["count"] = shapes.each(lambda shape: shape[1], float)
    jobs.numbers["apart"] = jobs.numbers["count"] > 1
    jobs.texts["task"] = shapes.mapped(lambda shape: shape[0])
    if together := _heterogeneous(jobs):
        jobs.texts["together"] = together
    if "name" in jobs.texts:
        jobs.ids = jobs.text("name").objects().tolist()
    return jobs.trace(notes, _LABELS)
