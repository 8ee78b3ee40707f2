"""An array as a pickle holds it, in little-endian bytes. Opening one checks it all."""

from typing import Any

import numpy as np

from resalg import _core
from resalg._arrays.arithmetic import add_all
from resalg._arrays.rows import MAX_ROWS, Rows, of_one_kind
from resalg._arrays.scattered import Kinds, Scattered
from resalg._arrays.values import LARGEST_MEMBER, SCALAR, SET, Array, Values, offsets_of
from resalg._core import INTERVAL, RowFault
from resalg._errors import ParseError

State = tuple[Any, ...]


def _stored_values(values: Values) -> State:
    """If one value stands for every row, that is stored once, behind a None."""
    if values.is_repeated:
        return None, _stored_values(values.sliced(0, 1))
    if values.type == SCALAR:
        return values.cells.itemsize, values.cells.tobytes()
    values = values.with_few_words()
    return values.lengths().astype("<u4").tobytes(), values.compacted().pool.tobytes(), values.words


def state_of(rows: Rows) -> State:
    """The size; each lane's kind and values; and kinds, rows, codes and values for the rest."""
    lanes = [(_core.kind_parts(kind), _stored_values(lane)) for kind, lane in rows.lanes.items()]
    parts = []
    for part in rows.scattered.values():
        kinds, codes = part.exact()
        places = (numbers.astype("<u4").tobytes() for numbers in (part.rows(), codes))
        parts.append((list(map(_core.kind_parts, kinds)), *places, _stored_values(part.values)))
    return rows.size, lanes, parts


def require(is_whole: object) -> None:
    if not is_whole:
        raise ParseError("the pickled array is damaged")


def _numbers(data: bytes, dtype: Any) -> Array:
    require(type(data) is bytes and len(data) % np.dtype(dtype).itemsize == 0)
    return np.frombuffer(data, dtype)


def _values(kinds: Kinds, state: State, size: int) -> Values:
    if state[0] is None:
        require(state[1][0] is not None)
        return _values(kinds, state[1], 1).repeated(size)
    value_type, *others = {_core.kind_parts(kind)[1] for kind in kinds}
    if value_type == SCALAR:
        values = Values(SCALAR, _numbers(state[1], {4: np.int32, 8: np.int64}[state[0]]))
        require(values.cells.min(initial=0) >= 0)
    else:
        offsets, pool = offsets_of(_numbers(state[0], "<u4")), _numbers(state[1], INTERVAL)
        words = tuple(state[2])
        require(len(set(words)) == len(words) and all(type(word) is str for word in words))
        "".join(words).encode()  # which fails for a lone surrogate
        require(offsets[-1] == len(pool) and (value_type != SET or words or not len(pool)))
        largest = max(len(words) - 1, 0) if value_type == SET else LARGEST_MEMBER
        lists = _core.members_of_lists(offsets[:-1], offsets[1:], pool, None, largest)
        values = Values(value_type, *lists, words)
    require(not others and len(values) == size)
    return values


def rows_from(size: int, lanes: list[State], parts: list[State]) -> Rows:
    require(type(size) is int and 0 <= size <= MAX_ROWS)
    pieces = []
    try:
        for stored_kind, values in lanes:
            kind = _core.kind_with(*stored_kind)
            pieces.append(of_one_kind(kind, _values((kind,), values, size)))
        for stored_kinds, stored_rows, stored_codes, values in parts:
            kinds = tuple(_core.kind_with(*each) for each in stored_kinds)
            rows, codes = (_numbers(d, "<u4").astype(np.int64) for d in (stored_rows, stored_codes))
            require(len(rows) == len(codes) > 0 and rows.max() < size and codes.max() < len(kinds))
            part = Scattered.summed(kinds, rows, codes, _values(kinds, values, len(rows)))
            pieces.append(Rows.of(size, {}, [part]))
        return add_all(pieces, size)
    except (RowFault, ValueError, OverflowError):
        raise ParseError("the pickled array is damaged") from None
