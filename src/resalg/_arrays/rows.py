"""The rows of an array, and how they are built, selected and put together.

A kind that many rows have is a *lane*, with a value for each row. The other entries are
*scattered*. So memory follows the entries, and the usual kinds are done by the kernels alone.
A kind is in only one of the two, and one that is spelt in any row is never a lane.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from resalg import _core
from resalg._arrays.scattered import Kinds, Scattered, total_of
from resalg._arrays.values import SCALAR, Array, Values, joined, offsets_of
from resalg._core import Kind, Resources, RowFault, RowReader, RowWriter
from resalg._errors import INPUT_FAULTS, LimitExceeded

MAX_ROWS = 2**31 - 2
# A lane costs each row four or eight bytes, and a scattered entry takes sixteen and far more time.
ROWS_AN_ENTRY = 8
# A lane also costs some microseconds in every operation, so a short array has only a few.
LEAST_ENTRIES, FEW_KINDS = 64, 32
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Rows:
    size: int
    lanes: Mapping[Kind, Values] = field(default_factory=dict)
    scattered: Mapping[int, Scattered] = field(default_factory=dict)  # by type; none is empty

    @classmethod
    def of(cls, size: int, lanes: Mapping[Kind, Values], parts: Iterable[Scattered]) -> Rows:
        return cls(size, lanes, {part.values.type: part for part in parts if len(part)})

    @cached_property
    def reader(self) -> RowReader:
        lanes = [(k, self.lanes[k]) for k in _core.in_canonical_order(tuple(self.lanes))[0]]
        exact = [(part, *part.exact()) for part in self.scattered.values()]
        parts = [
            (kinds, part.keys if part.spelt is None else part.rows() << 32 | codes, part.values)
            for part, kinds, codes in exact
        ]
        return RowReader(self.size, lanes, parts)

    def __iter__(self) -> Iterator[Resources]:
        for start in range(0, self.size, _ROWS_AT_ONCE):
            yield from self.reader.rows(start, min(start + _ROWS_AT_ONCE, self.size))

    def kinds(self) -> Kinds:
        """Some may have no entries."""
        return sum((part.kinds for part in self.scattered.values()), tuple(self.lanes))

    def kinds_in_use(self) -> Kinds:
        kinds = [kind for kind, lane in self.lanes.items() if lane.cells.any()]
        for part in self.scattered.values():
            kinds += compress(part.kinds, np.bincount(part.codes()).tolist())
        return tuple(kinds)

    def spelt_kinds(self) -> set[Kind]:
        return set[Kind]().union(*(part.spelt_kinds() for part in self.scattered.values()))

    def entry_count(self) -> int:
        lanes = sum(int(np.count_nonzero(lane.cells)) for lane in self.lanes.values())
        return lanes + sum(map(len, self.scattered.values()))

    def byte_count(self) -> int:
        every = [*self.lanes.values(), *(part.values for part in self.scattered.values())]
        cells = sum(v.cells.itemsize * (1 if v.is_repeated else len(v)) for v in every)
        keys = sum(part.keys.nbytes for part in self.scattered.values())
        return cells + keys + sum(values.pool.nbytes for values in every)

    def occupied(self) -> Array:
        """Whether each row has anything."""
        flags = np.zeros(self.size, bool)
        for lane in self.lanes.values():
            flags |= lane.cells != 0
        for part in self.scattered.values():
            flags[part.rows()] = True
        return flags

    # From lanes to scattered entries, and back

    def lanes_for(self, kinds: Collection[Kind]) -> dict[Kind, Values]:
        """Those of them that it has, as lanes."""
        found = {kind: self.lanes[kind] for kind in kinds if kind in self.lanes}
        for part in self.scattered.values() if len(found) < len(kinds) else ():
            for kind, at in part.positions_of(kinds):
                found[kind] = part.values.taken(at).spread(part.keys[at] >> 32, self.size)
        return found

    def with_lanes(self, kinds: Collection[Kind]) -> Rows:
        """None of them may be spelt."""
        if not (wanted := [kind for kind in kinds if kind not in self.lanes]):
            return self
        new = {kind: lane.trimmed() for kind, lane in self.lanes_for(wanted).items()}
        parts = (part.without(new) for part in self.scattered.values())
        return Rows.of(self.size, {**self.lanes, **new}, parts)

    def without_lanes(self, kinds: Collection[Kind]) -> Rows:
        """With those scattered."""
        if not (going := [kind for kind in self.lanes if kind in kinds]):
            return self
        parts = [*self.scattered.values(), *(_scattered(k, self.lanes[k]) for k in going)]
        lanes = {kind: lane for kind, lane in self.lanes.items() if kind not in kinds}
        return Rows.of(self.size, lanes, summed_by_type((part, part.rows()) for part in parts))

    def balanced(self) -> Rows:
        """With a lane for each kind that deserves one, and for no other."""
        is_short = sum(len(part.kinds) for part in self.scattered.values()) > FEW_KINDS
        least = max(self.size / ROWS_AN_ENTRY, LEAST_ENTRIES if is_short else 1)
        common = {
            part.kinds[code]
            for part in self.scattered.values()
            for code in np.flatnonzero(np.bincount(part.codes()) >= least)
        }
        thin = {kind for kind, lane in self.lanes.items() if _is_thin(lane)}
        return self.with_lanes(common - self.spelt_kinds()).without_lanes(thin)

    # Selections

    def filtered(self, keep: Callable[[Resources], Resources]) -> Rows:
        """By one of the filters of Resources that go by an entry's kind alone."""
        flags = _core.kinds_kept_by(keep, tuple(self.lanes)).tolist()
        lanes = {kind: lane for (kind, lane), f in zip(self.lanes.items(), flags, strict=True) if f}
        parts = (p.of_kinds(_core.kinds_kept_by(keep, p.kinds)) for p in self.scattered.values())
        return Rows.of(self.size, lanes, parts)

    def of_type(self, value_type: int) -> Rows:
        lanes = {kind: lane for kind, lane in self.lanes.items() if lane.type == value_type}
        return Rows(self.size, lanes, {t: p for t, p in self.scattered.items() if t == value_type})

    def sliced(self, start: int, stop: int) -> Rows:
        """It shares the lanes' memory."""
        lanes = {kind: lane.sliced(start, stop) for kind, lane in self.lanes.items()}
        return Rows.of(
            stop - start, lanes, (p.sliced(start, stop) for p in self.scattered.values())
        )

    def taken(self, rows: Array) -> Rows:
        """`rows` are int64, from 0 up to its size."""
        check_size(len(rows))
        lanes = {kind: lane.taken(rows) for kind, lane in self.lanes.items()}
        lanes = {
            k: v if v.type == SCALAR or v.is_repeated else v.trimmed() for k, v in lanes.items()
        }
        return Rows.of(len(rows), lanes, (part.taken(rows) for part in self.scattered.values()))

    # The rule that no entry can show by itself

    def check_types(self) -> Rows:
        """Within a row, a name has one type."""
        names = [set[str]() for _ in range(3)]
        for kind, lane in self.lanes.items():
            names[lane.type].add(_core.kind_parts(kind)[0])
        for value_type, part in self.scattered.items():
            names[value_type] |= part.names
        doubtful = names[0] & (names[1] | names[2]) | names[1] & names[2]
        if doubtful:
            keys = np.sort(np.concatenate([self._names_by_row(t, doubtful) for t in range(3)]))
            if len(twice := keys[1:][keys[1:] == keys[:-1]]):
                raise RowFault(twice[0] >> 32)
        return self

    def _names_by_row(self, value_type: int, names: set[str]) -> Array:
        """For each of these names that a row has with that type: the row, and the name's number."""
        numbers = {name: number for number, name in enumerate(names)}

        def number_of(kind: Kind) -> int:
            return numbers.get(_core.kind_parts(kind)[0], -1)

        own, keys = self.of_type(value_type), [np.zeros(0, np.int64)]
        for kind, lane in own.lanes.items():
            if number_of(kind) >= 0:
                keys.append(np.flatnonzero(lane.cells) << 32 | number_of(kind))
        for part in own.scattered.values():
            by_entry = np.array(list(map(number_of, part.kinds)))[part.codes()]
            keys.append((part.rows() << 32 | by_entry)[by_entry >= 0])
        return np.unique(np.concatenate(keys))


def check_size(size: int) -> None:
    if size > MAX_ROWS:
        raise LimitExceeded(f"an array may have {MAX_ROWS:,} rows")


def _is_thin(lane: Values) -> bool:
    """One that starts densely is let off the count."""
    return _are_few(lane.cells[:_ROWS_AT_ONCE]) and _are_few(lane.cells)


def _are_few(cells: Array) -> bool:
    return bool(np.count_nonzero(cells) * ROWS_AN_ENTRY < len(cells))


def _scattered(kind: Kind, lane: Values) -> Scattered:
    rows = np.flatnonzero(lane.cells)
    return Scattered((kind,), rows << 32, lane.taken(rows))


def summed_by_type(parts: Iterable[tuple[Scattered, Array]]) -> list[Scattered]:
    """Each part comes with the rows that its entries go to."""
    by_type = defaultdict(list)
    for part, rows in parts:
        by_type[part.values.type].append((part, rows))
    return list(map(total_of, by_type.values()))


def of_one_kind(kind: Kind, values: Values) -> Rows:
    if _core.is_spelt_kind(kind):
        rows = np.arange(len(values))
        return Rows.of(len(values), {}, [Scattered.summed((kind,), rows, 0 * rows, values)])
    lane = Rows(len(values), {kind: values})
    return lane.without_lanes([kind]) if _is_thin(values) else lane


def written_by(writer: RowWriter) -> Rows:
    """Raises RowFault if a row's entries can't be added up."""
    parts = []
    for value_type, (kinds, keys, cells, pool, words) in enumerate(writer.finished()):
        if len(keys):
            values = Values(value_type, cells.copy(), pool, words)
            parts.append(Scattered.summed(kinds, keys >> 32, keys & 0xFFFF_FFFF, values))
    return Rows.of(writer.size, {}, parts).balanced().check_types()


def of_values(values: Sequence[Any], first_row: int = 0) -> Rows:
    """Each is what Resources takes, or is missing."""
    writer = RowWriter(first_row)
    writer.add_values(values)
    with faults_explained(lambda row: Resources(values[row]), first=first_row):
        return written_by(writer)


def repeated(value: Resources, size: int) -> Rows:
    """In next to no memory."""
    if (lanes := _core.lanes_of(value)) is not None:
        return Rows(size, {kind: Values.same(each, size) for kind, each in lanes})
    one = of_values([value])
    one = one.with_lanes(set(one.kinds()) - one.spelt_kinds())
    parts = (part.taken(np.zeros(size, np.int64)) for part in one.scattered.values())
    return Rows.of(size, {kind: lane.repeated(size) for kind, lane in one.lanes.items()}, parts)


def concatenated(many: Sequence[Rows]) -> Rows:
    if len(many) == 1:
        return many[0]
    starts = offsets_of(np.array([each.size for each in many], np.int64))
    check_size(size := int(starts[-1]))
    lengths = Counter[Kind]()
    for each in many:
        lengths.update(dict.fromkeys(each.lanes, each.size))
    kept = {kind for kind, length in lengths.items() if length * ROWS_AN_ENTRY >= size}
    kept.difference_update(*(each.spelt_kinds() for each in many))
    many = [each.without_lanes(each.lanes.keys() - kept).with_lanes(kept) for each in many]
    lanes = {}
    for kind in kept:
        value_type = _core.kind_parts(kind)[1]
        pieces = [each.lanes.get(kind) or Values.empty(value_type, each.size) for each in many]
        lanes[kind] = joined(pieces)
    parts = summed_by_type(
        (part, part.rows() + start)
        for each, start in zip(many, starts, strict=False)
        for part in each.scattered.values()
    )
    return Rows.of(size, lanes, parts).balanced()


@contextmanager
def faults_explained(
    do_singly: Callable[[int], object], noun: str | None = "row", first: int = 0
) -> Iterator[None]:
    """Turns a RowFault into the error that single values give, with the place in front of it."""
    try:
        yield
    except RowFault as fault:
        try:
            do_singly(fault.row)
        except INPUT_FAULTS as error:
            if noun is not None:
                error.args = (f"{noun} {first + fault.row}: {error}",)
            raise error from None
        raise RuntimeError("an array was changed while it was being read") from None
