"""An array as one Arrow column that loses nothing: for each row, the list of its entries.

This is stored data, with the format version that pandas.py writes beside it. An entry has:
  heading      its kind, as the resource text before the colon; or, where text can't say it all,
               "proto:" and a Resource message of that kind in base64
  thousandths  a scalar's amount, or else 0
  copies       of a volume or a whole disk, or else 1
  ranges, items  the members, of which one list at most has any
"""

import base64
import binascii
import operator
from typing import Any, TypeGuard

import numpy as np

from resalg import _core
from resalg._arrays.arithmetic import add_all
from resalg._arrays.rows import Rows, faults_explained
from resalg._arrays.scattered import Kinds, Scattered
from resalg._arrays.values import RANGES, SCALAR, SET, Array, Values, offsets_of
from resalg._core import Kind, Ranges, Resources, RowFault, Traits
from resalg._errors import INPUT_FAULTS, ParseError, located
from resalg._formats import arrow_out
from resalg._formats.columns import Column, Lists, Plain, Strings, Structs
from resalg._formats.members import members_in
from resalg._helpers import notation

OTHERS = "(others)"  # the heading of such a column in a table; no resource can have it
_FIELDS = {
    "heading": Strings,
    "thousandths": Plain,
    "copies": Plain,
    "ranges": Lists,
    "items": Lists,
}
_MESSAGE = "proto:"


def heading_of(kind: Kind) -> str | None:
    """None if no heading reads back as this kind."""
    name, _, traits, _ = _core.kind_parts(kind)
    heading = name + notation.decorations(traits)
    try:
        is_same = _core.kind_of_heading(heading)[:2] == (name, traits)
    except INPUT_FAULTS:
        return None
    return heading if is_same and not heading.startswith(_MESSAGE) else None


def _stored_heading(kind: Kind) -> str:
    if heading := heading_of(kind):
        return heading
    from resalg._formats.proto import to_bytes

    return _MESSAGE + base64.b64encode(to_bytes(_core.sample_of(kind))).decode()


def _read_heading(heading: str) -> tuple[str, Traits, bool]:
    if not heading.startswith(_MESSAGE):
        return _core.kind_of_heading(heading)
    from resalg._formats.proto import from_bytes

    try:
        (sample,) = from_bytes(base64.b64decode(heading.removeprefix(_MESSAGE), validate=True))
    except (binascii.Error, ValueError):
        raise ParseError("a heading's message is damaged") from None
    return sample.name, sample._traits, not sample.is_divisible


def as_arrow(rows: Rows, nulls: Array | None = None) -> Any:
    """A nanoarrow array. Within a row, the scalars come first, then the ranges and the sets."""
    parts = sorted(rows.without_lanes(rows.lanes).scattered.items())
    owners = np.concatenate([np.zeros(0, np.int64), *(part.rows() for _, part in parts)])
    order, headings = np.argsort(owners, kind="stable"), list[str]()
    codes, units = np.zeros((2, len(owners)), np.int64)
    values = [Values.empty(value_type, len(owners)) for value_type in range(3)]
    start = 0
    for value_type, part in parts:
        (kinds, own_codes), at = part.exact(), np.arange(start, start := start + len(part))
        codes[at] = own_codes + len(headings)
        units[at] = np.array([_core.kind_parts(kind)[3] for kind in kinds])[own_codes]
        headings += map(_stored_heading, kinds)
        values[value_type] = part.values.spread(at, len(owners))
    cells, units = values[SCALAR].cells[order].astype(np.int64), units[order]
    fields = {
        "heading": arrow_out.strings(headings, codes[order]),
        "thousandths": arrow_out.numbers(np.where(units, units, cells)),
        "copies": arrow_out.numbers(np.where(units, cells, 1)),
        "ranges": arrow_out.members(values[RANGES].taken(order)),
        "items": arrow_out.members(values[SET].taken(order)),
    }
    offsets = offsets_of(np.bincount(owners, minlength=rows.size))
    return arrow_out.lists(offsets, arrow_out.structs(fields, len(owners)), nulls)


def are_in(column: Column) -> TypeGuard[Lists]:
    items = column.items if isinstance(column, Lists) else None
    return isinstance(items, Structs) and {k: type(v) for k, v in items.fields.items()} == _FIELDS


def _scalars(headings: list[tuple[str, Traits, bool]], codes: Array, fields: Any) -> Any:
    """The kinds, codes and cells. The size of an indivisible one is part of its kind."""
    amounts, copies = (fields[key].items for key in ("thousandths", "copies"))
    is_whole = np.array([heading[2] for heading in headings], bool)[codes]
    is_valid = (amounts >= 0) & np.where(is_whole, (copies >= 0) & (amounts > 0), copies == 1)
    if amounts.dtype != np.int64 or copies.dtype != np.int64 or not is_valid.all():
        raise RowFault(int(is_valid.argmin()))
    pairs = np.stack([codes[is_whole], amounts[is_whole]], axis=1)
    sized, inverse = np.unique(pairs, axis=0, return_inverse=True)
    codes = codes.copy()
    codes[is_whole] = len(headings) + inverse.ravel()
    sizes = [*((code, 0) for code in range(len(headings))), *sized.tolist()]
    return sizes, codes, Values(SCALAR, np.where(is_whole, copies, amounts))


def _parts(owners: Array, fields: Any) -> list[tuple[Kinds, Array, Array, Values]]:
    """What `Scattered.summed` takes, for each type. A fault is an entry's."""
    texts, codes = _core.distinct_texts_at(fields["heading"].addresses, fields["heading"].sizes)
    headings = []
    for code, text in enumerate(texts):
        try:
            headings.append(_read_heading(text))
        except INPUT_FAULTS:
            raise RowFault(int((codes == code).argmax())) from None
    sizes, scalar_codes, amounts = _scalars(headings, codes, fields)
    parts = []
    for value_type, key in ((SCALAR, ""), (RANGES, "ranges"), (SET, "items")):
        values = members_in(fields[key]) if key else amounts
        if values is None or (values.type != value_type and values.cells.any()):
            raise ParseError(f"the {key} of its entries have another type, or nulls")
        at = np.flatnonzero(values.cells)
        used, own = np.unique((codes if key else scalar_codes)[at], return_inverse=True)
        found = ((headings[sizes[code][0]], sizes[code][1]) for code in used.tolist())
        kinds = tuple(_core.kind_with(h[0], value_type, h[1], size) for h, size in found)
        parts.append((kinds, owners[at], own, values.taken(at)))
    return parts


def rows_in(column: Lists, first_row: int) -> Rows:
    lengths, items = column.flattened()
    assert isinstance(items, Structs)
    owners = np.repeat(np.arange(len(column)), lengths)

    def damaged(_: int) -> Resources:
        raise ParseError("its stored entries are damaged")

    with faults_explained(damaged, first=first_row):
        try:
            for each in (items, *items.fields.values()):
                if each.nulls is not None and each.nulls.any():
                    raise RowFault(int(each.nulls.argmax()))
            parts = _parts(owners, items.fields)
        except RowFault as fault:
            raise RowFault(owners[fault.row]) from None
        pieces = [Rows.of(len(column), {}, [Scattered.summed(*part)]) for part in parts]
        return add_all(pieces, len(column)).balanced()


def _row_of(listed: Any) -> Resources:
    parts = []
    for entry in listed:
        name, traits, is_whole = _read_heading(entry["heading"])
        amount, copies = operator.index(entry["thousandths"]), operator.index(entry["copies"])
        if copies != 1 and not is_whole:
            raise ParseError("only a volume or a whole disk has a number of copies")
        ranges = Ranges([(span["begin"], span["end"]) for span in entry["ranges"]])
        parts += [
            (name, traits, v, copies) for v in (amount, ranges, frozenset(entry["items"])) if v
        ]
    return _core.restore_resources(parts)


def with_lists_read(cells: list[Any], first_row: int) -> list[Any]:
    """Any that are entries as pandas has them without the extension type: lists of dicts."""
    if {list, np.ndarray}.isdisjoint(map(type, cells)):
        return cells
    for row, cell in enumerate(cells):
        first = cell[0] if type(cell) in (list, np.ndarray) and len(cell) else None
        if isinstance(first, dict) and first.keys() == _FIELDS.keys():
            try:
                cells[row] = _row_of(cell)
            except (*INPUT_FAULTS, KeyError, AttributeError) as error:
                raise located(error, f"row {first_row + row}") from None
    return cells
