"""Columns of lists as ranges or sets."""

import numpy as np

from resalg import _core
from resalg._arrays.values import LARGEST_MEMBER, RANGES, Array, Values, offsets_of
from resalg._formats.columns import Column, Lists, Plain, Strings, Structs


def _integers(column: Column) -> Array | None:
    if isinstance(column, Plain) and column.nulls is None and column.items.dtype.kind in "iu":
        return np.require(column.items, f"{column.items.dtype.kind}8", ["C", "A"])
    return None


def members_in(lists: Lists) -> Values | None:
    """None if the kernels can't read such items. A fault is a backwards or negative interval."""
    starts, stops, items = lists.starts, lists.stops, lists.items
    fields = list(items.fields.values()) if isinstance(items, Structs) else []
    is_part = not len(lists) or 2 * (stops[-1] - starts[0]) < len(items)  # as a slice is
    if is_part or any(each.nulls is not None for each in (lists, items, *fields)):
        lengths, items = lists.flattened()
        offsets = offsets_of(lengths)
        starts, stops = offsets[:-1], offsets[1:]
    if not len(items):
        return Values.empty(RANGES, len(lists))
    if items.nulls is not None:
        return None
    if isinstance(items, Strings) and not items.are_bytes:
        words, codes = _core.distinct_texts_at(items.addresses, items.sizes)
        return Values.of_sets((starts, stops), codes, words)
    if isinstance(items, Structs) and items.fields.keys() == {"begin", "end"}:
        firsts, lasts = _integers(items.fields["begin"]), _integers(items.fields["end"])
    else:
        firsts = lasts = _integers(items)
    if firsts is None or lasts is None or firsts.dtype != lasts.dtype:
        return None
    largest = LARGEST_MEMBER >> (firsts.dtype.kind == "i")
    return Values(RANGES, *_core.members_of_lists(starts, stops, firsts, lasts, largest))
