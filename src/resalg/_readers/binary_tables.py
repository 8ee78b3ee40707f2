"""Workbooks and Parquet files, as the CSV that they would be saved as."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from resalg._errors import LimitExceeded, ParseError, ResourceError, shown
from resalg._helpers.wording import a_few

_WORKBOOK, _PARQUET = b"PK\x03\x04", b"PAR1"
_INDEX = "__index_level_0__"
MAX_CELLS = 200_000_000  # both formats can hold far more than their size suggests
_MAX_BYTES = 1 << 30

Rows = Iterator[Sequence[object]]


def is_a_binary_table(data: bytes) -> bool:
    return data.startswith((_WORKBOOK, _PARQUET))


def as_csv(data: bytes) -> bytes:
    """In UTF-8. Tabs part the cells, so that a comma in one is never taken for a decimal mark."""
    is_workbook = data.startswith(_WORKBOOK)
    text, cells = io.StringIO(), 0
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    try:
        for row in _workbook_rows(data) if is_workbook else _parquet_rows(data):
            writer.writerow(map(_text_of, row))
            _check_size(cells := cells + len(row) + 1, text.tell())
    except (ResourceError, MemoryError):
        raise
    except Exception as error:  # a damaged file makes these libraries raise errors of any class
        what = "a zip file, but no .xlsx workbook" if is_workbook else "a damaged Parquet file"
        raise ParseError(f"this is {what}: {shown(str(error))}") from None
    return text.getvalue().encode(errors="replace")


def _check_size(cells: int, size: int) -> None:
    if cells > MAX_CELLS or size > _MAX_BYTES:
        raise LimitExceeded(
            f"a workbook or a Parquet file may have {MAX_CELLS:,} cells, and 1 GiB unpacked"
        )


def _text_of(value: object) -> object:
    if isinstance(value, float | Decimal):
        if value != value:  # pandas's mark for a blank
            return ""
        return f"{float(value):.15g}" if value % 1 else int(value)  # as a spreadsheet shows it
    if isinstance(value, list):
        return f"[{', '.join(map(str, value))}]"
    return value


def _workbook_rows(data: bytes) -> Rows:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_size(0, sum(item.file_size for item in archive.infolist()))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and the like
        values, formulas = (
            openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=is_computed)
            for is_computed in (True, False)
        )
    for sheet in (*values.worksheets, *formulas.worksheets):
        sheet.reset_dimensions()  # some programs state too few rows
    shown_sheets = (sheet for sheet in values.worksheets if sheet.sheet_state == "visible")
    names = [sheet.title for sheet in shown_sheets if _has_numbers(sheet.values)]
    if len(names) > 1:
        raise ParseError(
            f"the workbook has several tables ({a_few([*map(shown, names)])}): hide all but one"
        )
    name = names[0] if names else values.worksheets[0].title
    rows = zip(values[name].values, formulas[name].values, strict=True)
    for number, (row, written) in enumerate(rows, 1):
        blanks = (text for cell, text in zip(row, written, strict=True) if cell is None)
        if any(map(_lacks_a_value, blanks)):
            raise ParseError(
                f"row {number} has a formula with no value: save it from a spreadsheet"
            )
        yield row


def _has_numbers(rows: Iterable[Sequence[object]]) -> bool:
    """In a row of several cells. A sheet of notes has none."""
    return any(len(row) > 1 and any(str(cell)[:1].isdigit() for cell in row) for row in rows)


def _lacks_a_value(written: object) -> bool:
    """For a cell that reads as blank. A formula with "" in it may well come to that."""
    return isinstance(written, str) and written.startswith("=") and '""' not in written


def _parquet_rows(data: bytes) -> Rows:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ResourceError("reading Parquet needs pyarrow: install the extra `parquet`") from None
    file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
    _check_size(file.metadata.num_rows * file.metadata.num_columns, 0)
    names = file.schema_arrow.names
    # A data frame's index goes first and has no heading, as in its CSV.
    order = sorted(range(len(names)), key=lambda at: names[at] != _INDEX)
    yield ["" if names[at] == _INDEX else names[at] for at in order]
    for batch in file.iter_batches():
        yield from zip(*(batch.column(at).to_pylist() for at in order), strict=True)
