"""The rows that `sacct -P` prints. It never quotes, so a name may hold a `|` or a line end."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice, repeat

from resalg._errors import ParseError, shown
from resalg._readers.tables.rows import Sheet
from resalg._readers.traces.jobs import CHUNK

Chunk = tuple[Sequence[int], list[str], int]  # rows' numbers, all their cells, and so many a row

OTHER_HEADER = "is a header with other columns than the first: save every dump with one command"
_FREE_TEXT = {
    *("jobname", "constraints", "comment", "admincomment", "systemcomment", "workdir"),
    *("submitline", "extra", "stdin", "stdout", "stderr", "container", "wckey"),
}
_FORMS = {
    heading: re.compile(pattern, re.ASCII)
    for headings, pattern in {
        "jobid jobidraw": r"\d[\w+.,%\[\]-]*",
        "submit eligible start end": r"\d[-\d:T./ ]{4,}|Unknown|None|",
        "elapsed elapsedraw suspended timelimit timelimitraw": r"[-\d:.]*|[A-Z][a-zA-Z_]{6,}",
        "alloctres reqtres": r"([^\s=]+=\S+)?",
        "ncpus alloccpus reqcpus nnodes allocnodes reqnodes reqmem": r"(\d[-\w.?]*)?",
        "state": r"[A-Z_+]+( by \d+)?",
    }.items()
    for heading in headings.split()
}
_COMMAND = re.compile(r"(\S*/)?(sbatch|srun|salloc)\b")  # with which SubmitLine begins
_ONE_LINE = re.compile(".*")
_MOST_LINES, _MOST_BARS = 100, 1000  # within the free text of one row


class _Mender:
    """For the rows that don't have one cell for each heading. `read` are the headings in use."""

    def __init__(self, header: list[str], read: Collection[str]) -> None:
        self.header, self.read = header, read
        self.forms = [None if h in _FREE_TEXT else _FORMS.get(h, _ONE_LINE) for h in header]

    def _starts(self, cells: list[str], forms: Sequence[re.Pattern[str] | None]) -> list[set[int]]:
        """For each column, and then the end: the cells at which it could begin, by those before."""
        starts = [{0}]
        for form in forms:
            here = {at for at in starts[-1] if at < len(cells)}
            if form is None:
                starts.append(set(range(min(here, default=len(cells)) + 1, len(cells) + 1)))
            else:
                starts.append({at + 1 for at in here if form.fullmatch(cells[at])})
        return starts

    def aligned(self, row: int, text: str) -> list[str] | None:
        """None if the text is no whole row."""
        cells = text.split("|")
        if not 0 <= len(cells) - len(self.header) <= _MOST_BARS:
            return None
        forwards = self._starts(cells, self.forms)
        backwards = reversed(self._starts(cells[::-1], self.forms[::-1]))
        starts = [
            ahead & {len(cells) - at for at in behind}
            for ahead, behind in zip(forwards, backwards, strict=True)
        ]
        if not starts[0]:
            return None
        for heading, form, choices in zip(self.header, self.forms, starts, strict=False):
            if form and heading in self.read and len({cells[at] for at in choices}) > 1:
                raise ParseError(
                    f"row {row}: a name holds '|', so which cell is {shown(heading)} can't be "
                    "told: run sacct with the names last in --format, or without them"
                )
        if "submitline" in self.header:
            at = self.header.index("submitline")
            commands = [first for first in sorted(starts[at]) if _COMMAND.match(cells[first])]
            starts[at] = set(commands[:1]) or starts[at]
        # Where two columns of free text meet, each gets all that it could have.
        return [
            "|".join(cells[min(first) : max(after)]) if form is None else cells[min(first)]
            for form, first, after in zip(self.forms, starts, starts[1:], strict=False)
        ]

    def is_a_row(self, row: int, line: str) -> bool:
        return line.count("|") >= len(self.header) - 1 and self.aligned(row, line) is not None

    def row_from(self, row: int, line: str, more: Iterator[str]) -> tuple[list[str], int]:
        """The cells of a row that begins with a line, and how many more lines it took."""
        text = line
        for taken in range(_MOST_LINES):
            if cells := self.aligned(row, text):
                return cells, taken
            following = next(more, None) if None in self.forms else None
            if following is None or self.is_a_row(row, following := following.rstrip("\n")):
                break
            text += "\n" + following
        if "jobid" in line.lower().split("|"):
            raise ParseError(f"row {row} {OTHER_HEADER}")
        count, width = line.count("|") + 1, len(self.header)
        if count < width:
            raise ParseError(f"row {row} has {count} of {width} cells; is the file truncated?")
        raise ParseError(f"row {row} has {count} cells that don't fit the {width} headings")

    def continues_a_name(self, line: str) -> bool:
        """Of the row above, which seemed whole."""
        first = self.forms[0] or _ONE_LINE
        seems_a_row = "|" in line and first.fullmatch(line.partition("|")[0]) is not None
        return self.forms[-1] is None and not (seems_a_row or "jobid" in line.lower().split("|"))


def _sacct_chunks(
    lines: Iterator[str], row: int, header: list[str], read: Collection[str]
) -> Iterator[Chunk]:
    """`row` is the header's."""
    width, mender, has_rows = len(header), _Mender(header, read), False
    while chunk := list(islice(lines, CHUNK)):
        if set(map(str.count, chunk, repeat("|"))) == {width - 1}:
            cells = "".join(chunk).replace("\n", "|").split("|")
            yield range(row + 1, row + 1 + len(chunk)), cells[: width * len(chunk)], width
            row, has_rows = row + len(chunk), True
            continue
        rows, cells, rest = [], [], iter(chunk)
        for whole in rest:
            row, line = row + 1, whole.rstrip("\n")
            own, taken = line.split("|"), 0
            if len(own) != width:
                is_cut = not whole.endswith("\n") and line[:1].isdigit()
                if not line.strip("| \t") or (
                    has_rows and not is_cut and mender.continues_a_name(line)
                ):
                    continue
                own, taken = mender.row_from(row, line, chain(rest, lines))
            rows.append(row)
            cells += own
            row, has_rows = row + taken, True
        yield rows, cells, width


def _sheet_chunks(sheet: Sheet) -> Iterator[Chunk]:
    width, rows = len(sheet.header), sheet.rows()
    while chunk := list(islice(rows, CHUNK)):
        for row, cells in chunk:
            if len(cells) < width:
                raise ParseError(
                    f"row {row} has {len(cells)} of {width} cells; is the file truncated?"
                )
        yield [row for row, _ in chunk], [cell for _, cells in chunk for cell in cells], width


def chunks_of(sheet: Sheet, read: Collection[str]) -> Iterator[Chunk]:
    """A file that another program has saved is read as any other table is."""
    if sheet.separator == "|":
        lines = io.TextIOWrapper(io.BytesIO(sheet.text.encode()), "utf-8")
        header = next(islice(lines, sheet.header_row - 1, None), "").rstrip("\n").lower().split("|")
        if header in (sheet.header, [*sheet.header, ""]) and header[0]:
            return _sacct_chunks(lines, sheet.header_row, header, read)
    return _sheet_chunks(sheet)
