"""Columns from Arrow's C interface. nanoarrow holds the arrays, and this reads their buffers.

The interface gives no buffer's size, so the producer is trusted to have made each as large as the
lengths and the last offset say. Every other offset and index is checked.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from resalg._arrays.rows import check_size
from resalg._arrays.values import Array
from resalg._errors import INPUT_FAULTS, LimitExceeded, ParseError, shown
from resalg._formats.columns import (
    Column,
    Decimals,
    Lists,
    Plain,
    Strings,
    Structs,
    all_null,
    looked_up,
)

MAX_DEPTH = 16
# Of the column that entries.py describes. To change its form, add a version and go on reading this.
EXTENSION_NAME, EXTENSION_METADATA = "resalg.resources", b'{"version": 1}'
_NUMBERS = {"c": "i1", "s": "i2", "i": "i4", "l": "i8", "e": "f2", "f": "f4", "g": "f8"}
_NUMBERS |= {"C": "u1", "S": "u2", "I": "u4", "L": "u8"}
_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
_MOST_INLINE = 12  # bytes that a string view holds itself


def is_arrow(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__")


def chunks_in(source: object) -> list[Column]:
    """There is at least one, so that an empty table still has its headings."""
    import nanoarrow

    with nanoarrow.c_array_stream(source) as stream:
        schema, chunks = stream.get_schema(), list(stream)
    return [_column(_Window(chunk, 0, len(chunk)), 0) for chunk in chunks] or [_empty(schema)]


def _empty(schema: Any) -> Column:
    if schema.format != "+s":
        return Plain(None, np.zeros(0))
    return Structs(None, 0, _by_name([(c.name, Plain(None, np.zeros(0))) for c in schema.children]))


class _Window:
    """Some rows of an array. The chunks of a table may be slices of one array, each with all of
    its children, so only the part that a chunk uses is read."""

    def __init__(self, whole: Any, start: int, stop: int) -> None:
        _require(0 <= start <= stop <= len(whole), "an offset or an index is out of bounds")
        self.whole, self.buffers, self.form = whole, whole.buffers, whole.schema.format
        self.offset, self.size = whole.offset + int(start), int(stop - start)

    def __len__(self) -> int:
        return self.size

    def extension(self) -> tuple[bytes, bytes]:
        """The name and the metadata of its extension type, which are empty if it has none."""
        found = dict(self.whole.schema.metadata or {})
        return found.get(b"ARROW:extension:name", b""), found.get(b"ARROW:extension:metadata", b"")


class _Memory:
    """What NumPy needs in order to view a buffer, and to keep its array alive."""

    def __init__(self, owner: object, address: int, dtype: Any, count: int) -> None:
        self.owner = owner
        layout = {"shape": (count,), "typestr": np.dtype(dtype).str, "data": (address, True)}
        self.__array_interface__ = layout | {"version": 3}


def _buffer(array: _Window, number: int, dtype: Any, count: int, start: int = 0) -> Array:
    if not count:
        return np.zeros(0, dtype)
    _require(number < len(array.buffers) and array.buffers[number], "a buffer is missing")
    address = array.buffers[number] + start * np.dtype(dtype).itemsize
    items = np.asarray(_Memory(array, address, dtype, count))
    return items if items.flags.aligned else items.copy()


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ParseError(f"the Arrow data is damaged: {fault}")


def _bits(array: _Window, number: int) -> Array:
    start, skipped = divmod(array.offset, 8)
    packed = _buffer(array, number, np.uint8, (skipped + len(array) + 7) // 8, start)
    return np.unpackbits(packed, bitorder="little")[skipped : skipped + len(array)].view(bool)


def _nulls(array: _Window) -> Array | None:
    """A count of -1 means that the producer hasn't counted them."""
    if not (array.whole.null_count and len(array) and array.buffers and array.buffers[0]):
        return None
    return nulls if (nulls := ~_bits(array, 0)).any() else None


def _own(array: _Window, number: int, dtype: Any, width: int = 1) -> Array:
    """A buffer with so many items for each row."""
    return _buffer(array, number, dtype, len(array) * width, array.offset * width)


def _offsets(array: _Window, is_large: bool) -> Array:
    if not len(array):
        return np.zeros(1, np.int64)
    offsets = _buffer(array, 1, np.int64 if is_large else np.int32, len(array) + 1, array.offset)
    return offsets.astype(np.int64, copy=False)


def _column(array: _Window, depth: int) -> Column:
    if depth > MAX_DEPTH:
        raise LimitExceeded(f"an Arrow type may be nested {MAX_DEPTH} deep")
    if not depth:
        check_size(len(array))
    if array.form == "n":
        return all_null(len(array))
    if array.whole.dictionary is not None:
        indexes, nulls = _own(array, 1, _NUMBERS[array.form]).astype(np.int64), _nulls(array)
        used = indexes if nulls is None else indexes[~nulls]
        low, high = (used.min(), used.max() + 1) if len(used) else (0, 0)
        values = _column(_Window(array.whole.dictionary, low, high), depth + 1)
        return looked_up(values, indexes - low, nulls)
    if array.form == "+s":
        return _struct(array, depth)
    if array.form == "+r":
        return _runs(array, depth)
    return _lists(array, depth) if array.form.startswith("+") else _flat(array)


def _flat(array: _Window) -> Column:
    form, nulls = array.form, _nulls(array)
    if form == "c" and array.extension()[0] == b"arrow.bool8":
        return Plain(nulls, _own(array, 1, np.int8) != 0)
    if form in _NUMBERS:
        return Plain(nulls, _own(array, 1, _NUMBERS[form]))
    if form == "b":
        return Plain(nulls, _bits(array, 1))
    # The 128-bit integers of Polars and DuckDB. An unsigned one that looks negative is refused.
    if form in ("_pli128", "_plu128") or (form == "w:16" and b'hugeint"' in array.extension()[1]):
        form = "d:38,0"
    if form.startswith("d:"):
        _, scale, bits = map(int, f"{form[2:]},128".split(",")[:3])
        dtype, width = (np.int32, 1) if bits == 32 else (np.int64, bits // 64)
        return Decimals(nulls, _own(array, 1, dtype, width).reshape(-1, width), scale)
    if form in ("u", "U", "z", "Z"):
        offsets = _offsets(array, form.isupper())
        _require(offsets[0] >= 0 and (offsets[1:] >= offsets[:-1]).all(), "offsets go backwards")
        end = _Window(array.whole, max(len(array.whole) - 1, 0), len(array.whole))
        size = _offsets(end, form.isupper())[-1] if len(array) and array.buffers[2] else 0
        _require(offsets[-1] <= size, "an offset is past the text")
        addresses = offsets[:-1] + (array.buffers[2] if len(array) else 0)
        return Strings(nulls, addresses, np.diff(offsets), form in "zZ", array)
    if form in ("vu", "vz"):
        return _views(array, nulls, form == "vz")
    if form[:2] in ("ts", "tD"):  # as an attribute, NumPy's reading of these is kept
        times = f"{'M' if form[1] == 's' else 'm'}8[{_UNITS[form[2]]}]"
        return Plain(nulls, _own(array, 1, np.int64).view(times))
    raise TypeError(f"a column can't have the Arrow type {shown(form)}")


def _views(array: _Window, nulls: Array | None, are_bytes: bool) -> Column:
    """A view has its size, and then its text or else a prefix, a buffer's number and an offset."""
    views = _own(array, 1, np.int32, 4).reshape(-1, 4)
    sizes = (views[:, 0] if nulls is None else np.where(nulls, 0, views[:, 0])).astype(np.int64)
    addresses = views.ctypes.data + 4 + 16 * np.arange(len(array))
    far, starts = np.flatnonzero(sizes > _MOST_INLINE), np.array(array.buffers[2:-1], np.int64)
    numbers, offsets = views[far, 2], views[far, 3]
    _require((sizes >= 0).all() and ((numbers >= 0) & (numbers < len(starts))).all(), "a view")
    if len(far):
        ends = _buffer(array, len(array.buffers) - 1, np.int64, len(starts))
        _require(((offsets >= 0) & (offsets + sizes[far] <= ends[numbers])).all(), "a view")
        addresses[far] = starts[numbers] + offsets
    return Strings(nulls, addresses, sizes, are_bytes, (array, views))


def _by_name(fields: list[tuple[str, Column]]) -> dict[str, Column]:
    found: dict[str, Column] = {}
    for name, column in fields:
        if found.setdefault(name, column) is not column:
            raise ParseError(f"the table has two columns of one name: {shown(name)}")
    return found


def _struct(array: _Window, depth: int) -> Column:
    fields = []
    for child in array.whole.children:
        try:
            own = _Window(child, array.offset, array.offset + len(array))
            fields.append((child.schema.name, _column(own, depth + 1)))
        except INPUT_FAULTS as error:
            error.args = (f"{'field' if depth else 'column'} {shown(child.schema.name)}: {error}",)
            raise
    return Structs(_nulls(array), len(array), _by_name(fields))


def _runs(array: _Window, depth: int) -> Column:
    """Each value lasts until the end of its run."""
    ends, values = array.whole.children
    every_end = _own(_Window(ends, 0, len(ends)), 1, _NUMBERS[ends.schema.format])
    rows = np.arange(array.offset, array.offset + len(array), dtype=every_end.dtype)
    runs = np.searchsorted(every_end, rows, "right")
    low, high = (runs.min(), runs.max() + 1) if len(runs) else (0, 0)
    return _column(_Window(values, low, high), depth + 1).at(runs - low)


def _lists(array: _Window, depth: int) -> Column:
    name, metadata = array.extension()
    if name == EXTENSION_NAME.encode() and metadata != EXTENSION_METADATA:
        stored = shown(metadata.decode(errors="replace"))
        raise ParseError(f"this column of resources has the format {stored}: upgrade resalg")
    if array.form in ("+l", "+L"):
        offsets = _offsets(array, array.form == "+L")
        starts, stops, low, high = offsets[:-1], offsets[1:], offsets[0], offsets[-1]
    elif array.form in ("+vl", "+vL"):
        dtype = np.int64 if array.form == "+vL" else np.int32
        starts, sizes = (_own(array, number, dtype).astype(np.int64) for number in (1, 2))
        stops = starts + sizes
        low, high = (starts.min(), stops.max()) if len(array) else (0, 0)
    elif array.form.startswith("+w:"):
        width = int(array.form[3:])
        low, high = array.offset * width, (array.offset + len(array)) * width
        starts = low + width * np.arange(len(array))
        stops = starts + width
    else:
        raise TypeError(f"a column can't have the Arrow type {shown(array.form)}")
    items = _column(_Window(array.whole.child(0), low, high), depth + 1)
    if low:
        starts, stops = starts - low, stops - low
    return Lists(_nulls(array), starts, stops, items)
