"""The totals and use of the agents that came to a cluster as arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from resalg import _core
from resalg._arrays import arithmetic, stored
from resalg._arrays.questions import quantities
from resalg._arrays.rows import Rows, concatenated, faults_explained, of_one_kind, of_values
from resalg._arrays.scattered import Scattered
from resalg._arrays.values import RANGES, SCALAR, SET, Array, Values
from resalg._core import Kind, Resource, Resources, RowFault

MAX_PLAIN_NAMES = 64  # each takes eight bytes an agent, whether or not it has any
_NO_TRAITS = Resource("cpus", 1)._traits


@dataclass(frozen=True, eq=False)
class Books:
    """The use is `total - free`. With none, `free` is the same object as `total`."""

    total: Rows
    free: Rows
    columns: dict[Kind, Array] | None = (
        None  # int64 and in order, if it has only idle plain amounts
    )

    @classmethod
    def idle(cls, total: Rows) -> Books:
        kinds = total.kinds()
        if (
            len(kinds) > MAX_PLAIN_NAMES
            or not all(map(_core.is_plain_kind, kinds))
            or total.spelt_kinds()
        ):
            return cls(total, total)
        lanes = total.lanes_for(kinds)
        ordered = _core.in_canonical_order(tuple(lanes))[0]
        columns = {kind: np.require(lanes[kind].cells, np.int64, ["C", "A"]) for kind in ordered}
        total = Rows(total.size, {kind: Values(SCALAR, cells) for kind, cells in columns.items()})
        return cls(total, total, columns)

    @classmethod
    def of(cls, total: Rows, used: Rows | None) -> tuple[Books, list[int]]:
        """With the lines that it can't describe, since their books aren't simple."""
        used = Rows(total.size) if used is None else used
        if all(_core.unallocated_kind(kind) is kind for kind in total.kinds()):
            with faults_explained(lambda line, given=used: given.reader.row(line).unallocate()):  # type: ignore[misc]
                used = _rewritten(used, _core.unallocated_kind)
        odd = np.flatnonzero(~_subtracts_simply(total, used)).tolist()
        if not used.entry_count():
            return cls.idle(total), odd
        return cls(total, arithmetic.lower(total, "-", used)), odd

    def taken(self, lines: Array) -> Books:
        total = self.total.taken(lines.astype(np.int64))
        return (
            Books.idle(total)
            if self.free is self.total
            else Books(total, self.free.taken(lines.astype(np.int64)))
        )

    def with_others(self, others: Sequence[list[Resources]], places: Array) -> list[Rows]:
        """The total, use and free of some lines. Places past its own are in the three lists."""
        own = self.total, arithmetic.lower(self.total, "-", self.free), self.free
        if not others[0] and len(places) == self.total.size:
            return list(own)
        pairs = zip(own, map(of_values, others), strict=True)
        return [concatenated(pair).taken(places).balanced() for pair in pairs]

    def state(self) -> stored.State:
        """The totals, and the use or None."""
        used = None if self.free is self.total else arithmetic.lower(self.total, "-", self.free)
        return stored.state_of(self.total), used and stored.state_of(used)

    @classmethod
    def from_state(cls, total: stored.State, used: stored.State | None) -> Books:
        totals = stored.rows_from(*total)
        if used is None:
            return cls.idle(totals)
        stored.require(used[0] == totals.size)
        return cls(totals, arithmetic.lower(totals, "-", stored.rows_from(*used)))


def _rewritten(rows: Rows, change: Callable[[Kind], Kind]) -> Rows:
    """The same values under other kinds, added up where those are alike."""
    if all(change(kind) is kind for kind in rows.kinds()):
        return rows
    pieces = [of_one_kind(change(kind), lane) for kind, lane in rows.lanes.items()]
    for part in rows.scattered.values():
        kinds, codes = part.exact()
        summed = Scattered.summed(tuple(map(change, kinds)), part.rows(), codes, part.values)
        pieces.append(Rows.of(rows.size, {}, [summed]))
    return arithmetic.add_all(pieces, rows.size)


def _bare(kind: Kind) -> Kind:
    name, value_type, _, _ = _core.kind_parts(kind)
    return _core.kind_with(name, value_type, _NO_TRAITS, 0)


def _subtracts_simply(total: Rows, used: Rows) -> Array:
    """The core's function of this name, for each row."""
    flags = arithmetic.contains(total, used)
    for rows in (total, used):
        flags &= ~rows.filtered(Resources.shared).occupied()
        for part in rows.scattered.values():
            if part.spelt is not None:
                flags[part.rows()[part.spelt.nonzero()]] = False
    for value_type in (RANGES, SET):
        members = total.of_type(value_type)
        if len(kinds := members.kinds()) > len(_core.names_of_kinds(kinds)):
            try:  # a member that is listed under two kinds is counted twice on the right
                quantities(_rewritten(members, _bare)).keep_covering(flags, quantities(members))
            except RowFault:
                flags &= ~members.occupied()
    return flags
