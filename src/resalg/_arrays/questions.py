"""How much each row has of a name, and what it can serve of a request."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from resalg import _core
from resalg._arrays.rows import Rows, faults_explained, repeated
from resalg._arrays.scattered import Kinds
from resalg._arrays.values import RANGES, SCALAR, SET, Array, Values
from resalg._core import Quantities, Request, Resources, RowFault

LARGEST = 2**63 - 1


def _quantities(values: Values, kinds: Kinds, codes: Array | int) -> Values:
    """Of each entry, in thousandths. The cell of an indivisible kind counts its copies."""
    if values.type != SCALAR:
        return values.counted()
    units, is_shared = _core.units_of_kinds(kinds)
    if units is None:
        return values
    copies = np.where(is_shared[codes], np.minimum(values.cells, 1), values.cells).astype(np.int64)
    if len(too_many := np.flatnonzero(copies > LARGEST // units[codes])):
        raise RowFault(too_many[0])
    return Values(SCALAR, copies * units[codes])


def _total(many: Iterator[Values], value_type: int, size: int) -> Values:
    if (first := next(many, None)) is None:
        return Values.empty(value_type, size)
    return reduce(lambda total, more: total.combined("+", more), many, first)


def quantities(rows: Rows) -> Values:
    """The thousandths of all that each row has, as Resources.quantities counts them."""

    def each() -> Iterator[Values]:
        yield from (_quantities(lane, (kind,), 0) for kind, lane in rows.lanes.items())
        for part in rows.scattered.values():
            try:
                amounts = _quantities(part.values, part.kinds, part.codes())
            except RowFault as fault:
                raise RowFault(part.keys[fault.row] >> 32) from None
            yield amounts.sums(part.rows(), rows.size)

    return _total(each(), SCALAR, rows.size)


def union(rows: Rows, value_type: int) -> Values:
    """The members of one type that each row has, under any kind."""
    rows = rows.of_type(value_type)
    parts = [part.values.sums(part.rows(), rows.size) for part in rows.scattered.values()]
    return _total(iter([*rows.lanes.values(), *parts]), value_type, rows.size)


def named(rows: Rows, name: str) -> Rows:
    return rows.filtered(lambda held: held.named(name))


def holds(rows: Rows, wanted: Quantities) -> Array:
    flags = np.ones(rows.size, bool)
    try:
        for name, amount in wanted._pairs():
            quantities(named(rows, name)).keep_covering(flags, Values.same(amount, rows.size))
    except RowFault:  # a row has more than a cell can count
        return np.fromiter((row.contains(wanted) for row in rows), bool, rows.size)
    return flags


def _drawable(open_rows: Rows) -> Values:
    """The thousandths in some entries of one name. A member counts once."""
    types = {values.type for values in open_rows.lanes.values()} | open_rows.scattered.keys()
    many = (
        quantities(open_rows.of_type(t)) if t == SCALAR else union(open_rows, t).counted()
        for t in types
    )
    return _total(many, SCALAR, open_rows.size)


def _check_fraction(rows: Rows, name: str, request: Request) -> None:
    """A fraction of a name that is made of members is an error."""
    own = named(rows, name)
    faults = np.flatnonzero(own.of_type(RANGES).occupied() | own.of_type(SET).occupied())
    with faults_explained(lambda row: rows.reader.row(row).fits(request)):
        if len(faults):
            raise RowFault(faults[0])


def _narrow(rows: Rows, request: Request, answers: Array) -> bool:
    """By each want's amount and members. Returns whether that settles the answers."""
    is_settled = True
    for index, (name, least, _, members, has_more) in enumerate(_core.parts_of_wants(request)):
        open_rows = rows.filtered(partial(_core.drawn_on, request, index))
        is_settled &= not has_more and least < LARGEST
        if least and answers.dtype == bool:
            _drawable(open_rows).keep_covering(answers, Values.same(least, rows.size))
        elif least:
            _core.limit_copies(answers, _drawable(open_rows).for_a_kernel(), least)
        if members is not None:  # which can be handed out only once
            (wanted,) = repeated(Resources({name: members}), rows.size).lanes.values()
            are_there = answers != 0
            union(open_rows, wanted.type).keep_covering(are_there, wanted)
            answers[:] = are_there
    return is_settled


def answer(rows: Rows, request: Request, answers: Array) -> Array:
    """Lowers bools to whether a request fits each row, or integers to how often.

    Blocks, disks and amounts that no cell can count are left to the rules for a single value.
    """
    for name, _, is_fraction, _, _ in _core.parts_of_wants(request):
        if is_fraction:
            _check_fraction(rows, name, request)
    try:
        is_settled = _narrow(rows, request, answers)
    except RowFault:
        is_settled = False
    if not is_settled:
        rows.reader.answer(request, answers)
    return answers
