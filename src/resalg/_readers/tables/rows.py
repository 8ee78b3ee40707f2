"""The rows of a CSV or TSV file as spreadsheets save it: the separator, the header, the cells."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from resalg._errors import ParseError, shown

_SEPARATORS = ",;\t|"
_SPACES = " \t\v\f\x1c\x1d\x1e\x1f"  # all that `strip` takes from a line of ASCII
_HEADER_SEARCH_LINES, _HEADER_SEARCH_SIZE = 100, 1 << 20
_VALUE = re.compile(r"^[.,+-]?\d|^[\[{]|:\s*[\d.\[{]")  # a number, members, or resource text
_RULE = re.compile(r"(:?--[-+]*:?)?")  # under the header, as Markdown and databases draw it


@dataclass
class Sheet:
    separator: str
    header: list[str]  # lower-cased, and "" for a column without a name
    header_row: int
    text: str

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's number and its trimmed cells, of which there are no more than headings."""
        width, first, below = len(self.header), self.header[0], self.header_row + 1
        number, cells = 0, self.header
        for number, cells, spans_lines in _rows(self.text, self.separator):
            if number <= below and (number < below or all(map(_RULE.fullmatch, cells))):
                continue
            if cells[0].lower() == first and _headings(cells) == self.header:
                continue
            if len(cells) > width:
                if any(cells[width:]):
                    raise ParseError(
                        f"row {number} has more cells than the header's {width}: put quotes around "
                        f"a cell that holds {shown(self.separator)}"
                    )
                del cells[width:]
            if spans_lines and any(map(self._holds_a_row, spans_lines)):
                raise ParseError(f"row {number}: a quote is never closed, and hides the next rows")
            yield number, cells
        if len(cells) < width and not self.text.endswith(("\n", "\r")):
            raise ParseError(f"row {number} is cut short; is the file truncated?")

    def _holds_a_row(self, cell: str) -> bool:
        least = max(len(self.header) - 1, 1)
        rows = (line.split(self.separator) for line in cell.splitlines()[1:])
        return any(len(row) > least and any(_VALUE.search(c.strip()) for c in row) for row in rows)


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str], Sequence[str]]]:
    """Each row that isn't blank: its number, its trimmed cells, and any that span lines."""
    # A StringIO would copy the text at four bytes a character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    quotes, number, line = text.count('"'), 0, 0
    has_spaces = not text.isascii() or any(c in text for c in _SPACES if c != separator)
    try:
        for number, cells in enumerate(reader, 1):
            if not quotes and not has_spaces:  # as programs write their largest tables
                if any(cells):
                    yield number, cells, ()
                continue
            # The csv module lets a quote that is never closed swallow the rest of the file.
            if quotes % 2 and _ends_in_quote(text, cells):
                raise ParseError(f"row {number}: a quote is never closed; is the file truncated?")
            is_long = reader.line_num > line + 1
            spanning = [cell for cell in cells if "\n" in cell] if is_long else ()
            trimmed, line = [*map(str.strip, cells)], reader.line_num
            if any(trimmed):
                yield number, trimmed, spanning
    except csv.Error as error:
        raise ParseError(f"row {number + 1}: {error}") from None


def _ends_in_quote(text: str, cells: list[str]) -> bool:
    return bool(cells) and text.endswith('"' + cells[-1].replace('"', '""'))


def _headings(cells: list[str]) -> list[str]:
    headings = [cell.strip().lower() for cell in cells]
    while not headings[-1]:
        headings.pop()
    return headings


def _is_followed_by_values(sheet: Sheet, below: list[str], is_key: Callable[[str], bool]) -> bool:
    cells = [cell for heading, cell in zip(sheet.header, below, strict=False) if is_key(heading)]
    return any(cells) and all(_VALUE.search(cell) for cell in cells if cell)


def open_sheet(text: str, is_key: Callable[[str], bool]) -> Sheet:
    """The header is the first row, under any separator, with key headings and values below them.

    Failing that it is the likeliest early row, about which the caller will have more to say.
    """
    text = text.replace("\ufeff", "")  # files that were joined keep their byte-order marks
    lines = io.StringIO(text[:_HEADER_SEARCH_SIZE], newline="")
    start = "".join(itertools.islice(lines, _HEADER_SEARCH_LINES))
    ranked = []
    for separator in _SEPARATORS:
        rows = []
        with contextlib.suppress(ParseError):  # under the right separator, `rows` will report it
            for row in _rows(start, separator):
                rows.append(row[:2])
        for (number, cells), (_, below) in itertools.pairwise([*rows, (0, [])]):
            sheet = Sheet(separator, _headings(cells), number, text)
            matches, width = sum(map(is_key, set(sheet.header))), len(sheet.header)
            is_sure = _is_followed_by_values(sheet, below, is_key)
            ranked.append(((is_sure, -number * is_sure, matches, width, -number), sheet))
    if not ranked:
        next(_rows(text, ","), None)
        raise ParseError("the file is empty")
    _, sheet = max(ranked, key=lambda pair: pair[0])
    for heading, count in Counter(filter(None, sheet.header)).items():
        if count > 1:
            raise ParseError(f"row {sheet.header_row}: two columns are called {shown(heading)}")
    return sheet
