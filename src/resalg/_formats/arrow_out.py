"""Arrow arrays of amounts and members, made by nanoarrow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from resalg import _core
from resalg._arrays.values import RANGES, Array, Values, offsets_of, spans

_LARGEST_EXACT = 10**15  # thousandths; a double holds every amount below it


def _nanoarrow() -> Any:
    import nanoarrow

    return nanoarrow


def numbers(items: Array) -> Any:
    arrow, buffers = _nanoarrow(), [None, np.ascontiguousarray(items)]
    return arrow.c_array_from_buffers(getattr(arrow, items.dtype.name)(), len(items), buffers, 0)


def amounts(values: Values) -> Any:
    """Doubles; or decimals, if a double would lose some amount's thousandths."""
    if values.cells.max(initial=0) < _LARGEST_EXACT:
        return numbers(_core.numbers_of_amounts(values.cells))
    arrow, words = _nanoarrow(), np.zeros((len(values), 2), np.int64)
    words[:, 0] = values.cells
    return arrow.c_array_from_buffers(
        arrow.decimal128(19, 3), len(values), [None, words.ravel()], 0
    )


def strings(words: Sequence[str], codes: Array) -> Any:
    encoded = [word.encode() for word in words]
    sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
    text = np.frombuffer(b"".join(encoded), np.uint8)[spans(offsets_of(sizes)[codes], sizes[codes])]
    arrow, buffers = _nanoarrow(), [None, offsets_of(sizes[codes]), text]
    return arrow.c_array_from_buffers(arrow.large_string(), len(codes), buffers, 0)


def structs(fields: Mapping[str, Any], size: int) -> Any:
    arrow = _nanoarrow()
    schema = arrow.struct({name: field.schema for name, field in fields.items()})
    return arrow.c_array_from_buffers(schema, size, [None], 0, children=fields.values())


def lists(offsets: Array, items: Any, nulls: Array | None = None) -> Any:
    arrow = _nanoarrow()
    valid = None if nulls is None else np.packbits(~nulls, bitorder="little")
    schema, count = arrow.large_list(items.schema), 0 if nulls is None else int(nulls.sum())
    return arrow.c_array_from_buffers(
        schema, len(offsets) - 1, [valid, offsets], count, children=[items]
    )


def members(values: Values) -> Any:
    """Lists of {begin, end}, or of strings in order."""
    if values.type == RANGES:
        pool = values.compacted().pool
        fields = {"begin": numbers(pool["first"]), "end": numbers(pool["last"])}
        return lists(offsets_of(values.lengths()), structs(fields, len(pool)))
    values = values.with_few_words()
    offsets, codes = values.codes()
    ranks = np.argsort(sorted(range(len(values.words)), key=values.words.__getitem__))
    owners = np.repeat(np.arange(len(values)), np.diff(offsets))
    return lists(offsets, strings(values.words, codes[np.lexsort((ranks[codes], owners))]))


def stream(array: Any) -> object:
    return _nanoarrow().c_array_stream(array).__arrow_c_stream__()
