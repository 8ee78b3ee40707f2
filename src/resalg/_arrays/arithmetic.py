"""Sums, differences and containment, row by row. Two operands have the same number of rows."""

from collections.abc import Sequence

import numpy as np

from resalg._arrays.rows import Rows, summed_by_type
from resalg._arrays.scattered import Scattered
from resalg._arrays.values import SCALAR, Array, Sign, Values, joined


def _beside(part: Scattered, other: Rows) -> Values:
    """For each entry, the other's value of that kind in that row."""
    found = [
        (at, other.lanes[kind].taken(part.keys[at] >> 32))
        for kind, at in part.positions_of(other.lanes)
    ]
    if theirs := other.scattered.get(part.values.type):
        positions = theirs.positions_for(part)
        at = np.flatnonzero(positions >= 0)
        found.append((at, theirs.values.taken(positions[at])))
    if not found:
        return Values.empty(part.values.type, len(part))
    at, values = np.concatenate([at for at, _ in found]), joined([values for _, values in found])
    return values.spread(at, len(part))


def add(a: Rows, b: Rows) -> Rows:
    if a.scattered or b.scattered:
        spelt = a.spelt_kinds() | b.spelt_kinds()
        a, b = a.without_lanes(spelt), b.without_lanes(spelt)
        a, b = a.with_lanes(b.lanes), b.with_lanes(a.lanes)
    lanes = {**a.lanes, **b.lanes}
    for kind in a.lanes.keys() & b.lanes.keys():
        lanes[kind] = a.lanes[kind].combined("+", b.lanes[kind])
    parts = {**a.scattered, **b.scattered}
    both = [each.scattered[t] for t in a.scattered.keys() & b.scattered.keys() for each in (a, b)]
    parts |= {part.values.type: part for part in summed_by_type((p, p.rows()) for p in both)}
    return Rows(a.size, lanes, parts).check_types()


def add_all(many: Sequence[Rows], size: int) -> Rows:
    """By halves, since one at a time would pass over the first entries again and again."""
    if len(many) <= 1:
        return many[0] if many else Rows(size)
    return add(add_all(many[: len(many) // 2], size), add_all(many[len(many) // 2 :], size))


def lower(a: Rows, sign: Sign, b: Rows) -> Rows:
    """`a - b` or `a & b`."""
    lanes = dict(a.lanes) if sign == "-" else {}
    for kind, theirs in b.lanes_for(a.lanes).items():
        lanes[kind] = a.lanes[kind].combined(sign, theirs)
    parts = (p.having(p.values.combined(sign, _beside(p, b))) for p in a.scattered.values())
    return Rows.of(a.size, lanes, parts)


def contains(a: Rows, b: Rows) -> Array:
    flags = np.ones(a.size, bool)
    for part in b.scattered.values():
        is_held = np.ones(len(part), bool)
        _beside(part, a).keep_covering(is_held, part.values)
        flags[part.keys[~is_held] >> 32] = False
    # Amounts are the quicker, and members are looked at only in the rows that are left.
    for kind, wanted in sorted(b.lanes.items(), key=lambda pair: pair[1].type):
        if wanted.type != SCALAR and not flags.any():
            break
        held = a.lanes_for([kind]).get(kind) or Values.empty(wanted.type, a.size)
        held.keep_covering(flags, wanted)
    return flags


def sums(rows: Rows, groups: Array, count: int) -> Rows:
    """A fault is a group's."""
    lanes = {kind: lane.sums(groups, count) for kind, lane in rows.lanes.items()}
    parts = summed_by_type((part, groups[part.rows()]) for part in rows.scattered.values())
    return Rows.of(count, lanes, parts).balanced().check_types()
