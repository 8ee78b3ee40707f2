"""The one reader of columns of resources. The usual forms go through the kernels in place, and any
other cell by the rule for a single value, which also words every error."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from resalg import _core
from resalg._arrays.arithmetic import add_all
from resalg._arrays.rows import (
    Rows,
    check_size,
    concatenated,
    faults_explained,
    of_one_kind,
    of_values,
    written_by,
)
from resalg._arrays.values import SCALAR, Array, Values
from resalg._core import Resources, RowFault, RowWriter, Traits
from resalg._errors import INPUT_FAULTS, InvalidResource, wrong_type
from resalg._formats import entries
from resalg._formats.columns import Column, Decimals, Lists, Plain, Strings
from resalg._formats.members import members_in
from resalg._formats.tables import Chunks, chunks_of, column_called, common_size

_MISSING = "the cell is missing or masked: write a finite number, with 0 for none"


def _amounts(numbers: Array) -> Values:
    dtype = {"f": np.float64, "i": np.int64, "u": np.uint64}[numbers.dtype.kind]
    return Values(SCALAR, _core.amounts_of_numbers(np.require(numbers, dtype, ["C", "A"])))


def _values(column: Column) -> Values | None:
    """None if the kernels can't read such a column."""
    if isinstance(column, Plain) and column.items.dtype.kind in "iuf":
        return _amounts(column.blanked(column.items))
    if isinstance(column, Decimals) and 0 <= column.scale <= 22:
        wholes = column.blanked(column.words[:, 0])
        # Within these bounds the quotient is the Decimal's float, which a single amount goes by.
        most = min(2**53, 2**40 * 10**column.scale) if column.scale else 2**63 - 1
        is_long = column.blanked(np.count_nonzero(column.words[:, 1:], axis=1)).any()
        if not is_long and wholes.min(initial=0) >= 0 and wholes.max(initial=0) < most:
            return _amounts(wholes / 10.0**column.scale if column.scale else wholes)
    return members_in(column) if isinstance(column, Lists) else None


def _times_in(column: Column) -> object:
    """The type of any times in it, of which Python would make integers."""
    if isinstance(column, Plain):
        return column.items.dtype if column.items.dtype.kind in "mM" else None
    parts = [column.items] if isinstance(column, Lists) else getattr(column, "fields", {}).values()
    return next((found for found in map(_times_in, parts) if found is not None), None)


def _one_by_one(name: str, traits: Traits, column: Column, first_row: int) -> Rows:
    writer = RowWriter(first_row)
    writer.add_cells(name, traits, column.objects())
    return written_by(writer)


def _chunk(heading: tuple[str, Traits, bool], column: Column, first_row: int) -> Rows:
    name, traits, is_indivisible = heading
    if (times := _times_in(column)) is not None:
        raise TypeError(f"row {first_row}: a value is made of numbers, not {times}")
    try:
        if not is_indivisible and (values := _values(column)) is not None:
            return of_one_kind(_core.kind_with(name, values.type, traits, 0), values)
    except RowFault as fault:
        _one_by_one(name, traits, column.at(slice(fault.row, fault.row + 1)), first_row + fault.row)
    except InvalidResource:  # such members can't have this heading, and the row will be named
        pass
    return _one_by_one(name, traits, column, first_row)


def _blank_in(column: Column) -> Array:
    if isinstance(column, Strings) or (
        isinstance(column, Plain) and column.items.dtype.kind in "OUT"
    ):
        texts = (isinstance(cell, str) and not cell.strip() for cell in column.objects())
        return np.asarray(column.missing() | np.fromiter(texts, bool, len(column)))
    return column.missing()


def _column(heading: str, chunks: Chunks, needs_every_cell: bool) -> Rows:
    place = column_called(heading)
    if not isinstance(heading, str):
        raise wrong_type("a heading", "a str", heading)
    try:
        parts = None if heading == entries.OTHERS else _core.kind_of_heading(heading)
    except INPUT_FAULTS as error:
        error.args = (f"{place}: the heading is no resource: {error}",)
        raise
    pieces, first_row = [], 0
    try:
        for chunk in chunks:
            if needs_every_cell and len(rows := np.flatnonzero(_blank_in(chunk))):
                raise InvalidResource(f"row {first_row + rows[0]}: {_MISSING}")
            read = _whole_values if parts is None else partial(_chunk, parts)
            pieces.append(read(chunk, first_row))
            first_row += len(chunk)
    except INPUT_FAULTS as error:
        error.args = (f"{place}, {error}",)
        raise
    return concatenated(pieces)


def rows_in_columns(
    given: Mapping[str, Any], sizes: dict[str, int], needs_every_cell: bool
) -> Rows:
    """`sizes` are those of any other columns, which must be as long."""
    columns = {key: chunks_of(values, column_called(key)) for key, values in given.items()}
    own = {column_called(key): chunks.size() for key, chunks in columns.items()}
    check_size(size := common_size(own | sizes))
    read = {key: _column(key, chunks, needs_every_cell) for key, chunks in columns.items()}
    try:
        return add_all(list(read.values()), size)
    except RowFault as fault:
        total = Resources()
        for heading, rows in read.items():
            try:
                total += rows.reader.row(fault.row)
            except INPUT_FAULTS as error:
                error.args = (f"{column_called(heading)}, row {fault.row}: {error}",)
                raise error from None
        raise


def _whole_values(column: Column, first_row: int) -> Rows:
    """Of a column whose every cell is all of one row."""
    if entries.are_in(column):
        return entries.rows_in(column, first_row)
    if not isinstance(column, Strings) or column.are_bytes:
        return of_values(entries.with_lists_read(column.objects(), first_row), first_row)
    writer = RowWriter(first_row)
    writer.add_texts(column.addresses, column.blanked(column.sizes))

    def read_singly(row: int) -> Resources:
        return Resources(*column.at(slice(row, row + 1)).objects())

    with faults_explained(read_singly, first=first_row):
        return written_by(writer)


def rows_in_values(chunks: Chunks) -> Rows:
    starts = np.cumsum([0, *map(len, chunks)]).tolist()
    return concatenated(list(map(_whole_values, chunks, starts)))


def rows_made_of(values: Iterable[Resources | None]) -> Rows:
    """It holds only one of them at a time."""
    writer = RowWriter()
    writer.add_values(values)
    return written_by(writer)
