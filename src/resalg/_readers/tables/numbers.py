"""Numbers as spreadsheets format them, brought back to the text syntax."""

import math
import re

from resalg._errors import ParseError, shown

_NUMBER_AND_UNIT = re.compile(r"([\d.,][\d.,\s]*?)((?:[eE][+-]?\d+)?\s*[A-Za-z]*)")
_MAX_LENGTH = 64
# What R, pandas, databases, spreadsheets and the archives of traces write for "not known".
_MARKS = ("NA", "N/A", "#N/A", "<NA>", "NaN", "NaT", "None", "NULL", "Unknown", "\\N", "-")
MISSING = frozenset(
    {spelt(mark) for mark in _MARKS for spelt in (str, str.lower, str.upper, str.title)}
    | {"-1", "-1.0", "-1,0", "-1.00", "-1,00"}
)


def _grouped(mark: str, point: str) -> re.Pattern[str]:
    return re.compile(rf"[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{point}]\d+)?")


_SPACED, _COMMAS, _POINTS = _grouped(r"\s", ".,"), _grouped(",", "."), _grouped(".", ",")


def plain_number(cell: str, separator: str, is_large: bool) -> str:
    """A cell without thousands marks, and with a decimal point. Any other cell stays as it is.

    `is_large` says that the column's numbers run to thousands, as bytes and millicores do, so that
    in a file whose decimal mark is the point, 16,384 can only mean one thing.
    """
    match = _NUMBER_AND_UNIT.fullmatch(cell) if len(cell) <= _MAX_LENGTH else None
    if not match:
        return cell
    number, unit = match.groups()
    marks = number.count(",") + number.count(".")
    if _SPACED.fullmatch(number):
        number = "".join(number.split()).replace(",", ".")
    elif _COMMAS.fullmatch(number) and (marks > 1 or (is_large and separator == ",")):
        number = number.replace(",", "")
    elif separator == ";":
        if _POINTS.fullmatch(number):
            if marks == 1:
                raise ParseError(
                    f"with ';' between cells, {shown(cell)} is ambiguous: write "
                    f"{cell.replace('.', '')} or {cell.replace('.', ',')}"
                )
            number = number.replace(".", "")
        number = number.replace(",", ".")
    return number + unit


def price_in(cell: str, separator: str | None) -> float:
    """NaN if it is none. Without the file's separator, a lone comma is a decimal mark."""
    text = plain_number(cell.strip("$€£ "), separator or ",", is_large=False)
    if separator is None:
        if _COMMAS.fullmatch(text):
            raise ParseError(f"{shown(cell)} is ambiguous: write it with a decimal point")
        text = text.replace(",", ".")
    try:
        return float(text)
    except ValueError:
        return math.nan
