"""The rows of a CSV or TSV file as spreadsheets save it: the separator, the header, the cells."""

from __future__ import annotations

import csv
import io
import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from resalg._errors import ParseError, shown

_SEPARATORS = ",;\t"
_HEADER_SEARCH_LINES = 100


@dataclass
class Sheet:
    separator: str
    header: list[str]  # lower-cased, and "" for a column without a name
    header_row: int
    text: str

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's number and its trimmed cells, of which there are no more than headings."""
        width = len(self.header)
        for number, cells in _rows(self.text, self.separator):
            if number <= self.header_row or _headings(cells) == self.header:
                continue
            if any(cells[width:]):
                raise ParseError(
                    f"row {number} has more cells than the header's {width}: put quotes around "
                    f"a cell that holds {shown(self.separator)}"
                )
            yield number, cells[:width]


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            # The csv module lets a quote that is never closed swallow the rest of the file.
            if lines.tell() == len(text) and text.count('"') % 2 and _ends_in_quote(text, cells):
                raise ParseError(f"row {number}: a quote is never closed; is the file truncated?")
            trimmed = [cell.strip() for cell in cells]
            if any(trimmed):
                yield number, trimmed
    except csv.Error as error:
        raise ParseError(f"row {number + 1}: {error}") from None


def _ends_in_quote(text: str, cells: list[str]) -> bool:
    return bool(cells) and text.endswith('"' + cells[-1].replace('"', '""'))


def _headings(cells: list[str]) -> list[str]:
    headings = [cell.lower() for cell in cells]
    while not headings[-1]:
        headings.pop()
    return headings


def open_sheet(text: str, known: Collection[str]) -> Sheet:
    """The header is the early row, under any separator, with the most `known` headings."""
    start = "".join(itertools.islice(io.StringIO(text, newline=""), _HEADER_SEARCH_LINES))
    candidates = []
    for separator in _SEPARATORS:
        try:
            for number, cells in _rows(start, separator):
                candidates.append(Sheet(separator, _headings(cells), number, text))
        except ParseError:
            continue  # under the right separator, reading the rows will report it
    if not candidates:
        next(_rows(text, ","), None)
        raise ParseError("the file is empty")

    def likelihood(sheet: Sheet) -> tuple[int, int, int]:
        matches = len({heading for heading in sheet.header if heading in known})
        return matches, len(sheet.header) > 1, -sheet.header_row

    sheet = max(candidates, key=likelihood)
    seen = set()
    for heading in filter(None, sheet.header):
        if heading in seen:
            raise ParseError(f"row {sheet.header_row}: two columns are called {shown(heading)}")
        seen.add(heading)
    return sheet
