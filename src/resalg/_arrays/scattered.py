"""Entries of one type of value that are listed one by one, so that a rare kind costs no column."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from resalg import _core
from resalg._arrays.values import LOW_HALF, Array, Values, joined, offsets_of, spans
from resalg._core import Kind, RowFault

Kinds = tuple[Kind, ...]


@dataclass(frozen=True, eq=False)
class Scattered:
    """A key has an entry's row in its high half, and in its low half a *code*, which is an index
    into `kinds`. The keys ascend, and no value is empty."""

    kinds: Kinds  # identities, in canonical order; not all need be in use
    keys: Array
    values: Values
    spelt: Array | None = None  # for each entry, its kind if that has a spelling, or else None

    @classmethod
    def summed(cls, kinds: Kinds, rows: Array, codes: Array, values: Values) -> Scattered:
        """Of entries in any order, which may be empty or spelt, or repeat a row's kind.

        As in a sum of single values, a kind keeps the spelling that comes first.
        """
        if not values.cells.all():
            kept = np.flatnonzero(values.cells)
            rows, codes, values = rows[kept], codes[kept], values.taken(kept)
        identities, new_codes, is_spelt = _core.in_canonical_order(kinds)
        keys = rows << 32 | new_codes[codes]
        if not (keys[1:] > keys[:-1]).all():
            keys, firsts, groups = _distinct(keys)
            codes, is_unique = codes[firsts], len(keys) == len(groups)
            try:
                values = values.taken(firsts) if is_unique else values.sums(groups, len(keys))
            except RowFault as fault:
                raise RowFault(keys[fault.row] >> 32) from None
        spelt = _only_the_spelt(kinds, is_spelt)[codes] if is_spelt.any() else None
        return cls(identities, keys, values, spelt)._tidied()

    def __len__(self) -> int:
        return len(self.keys)

    def rows(self) -> Array:
        return self.keys >> 32

    def codes(self) -> Array:
        return self.keys & LOW_HALF

    @cached_property
    def names(self) -> set[str]:
        return _core.names_of_kinds(self.kinds)

    def exact(self) -> tuple[Kinds, Array]:
        """The kinds with their spellings, and each entry's index among those."""
        codes, more = self.codes(), dict[Kind, int]()
        if self.spelt is not None:
            at = self.spelt.nonzero()[0]
            codes[at] = [more.setdefault(k, len(self.kinds) + len(more)) for k in self.spelt[at]]
        return (*self.kinds, *more) if more else self.kinds, codes

    def spelt_kinds(self) -> set[Kind]:
        """The identities of the entries that are spelt."""
        if self.spelt is None:
            return set()
        return {self.kinds[code] for code in np.unique(self.codes()[self.spelt.nonzero()])}

    def _tidied(self) -> Scattered:
        """Every operation passes over the kinds, so they mustn't far outnumber the entries."""
        if len(self.kinds) <= 2 * len(self):
            return self
        used, codes = np.unique(self.codes(), return_inverse=True)
        kinds = tuple(map(self.kinds.__getitem__, used.tolist()))
        return Scattered(kinds, self.keys & ~LOW_HALF | codes, self.values, self.spelt)

    def _at(self, positions: Array, keys: Array) -> Scattered:
        spelt = None if self.spelt is None else self.spelt[positions]
        return Scattered(self.kinds, keys, self.values.taken(positions).trimmed(), spelt)._tidied()

    def having(self, values: Values) -> Scattered:
        """With other values, which may be empty."""
        return Scattered(self.kinds, self.keys, values, self.spelt).only(values.cells != 0)

    def only(self, flags: Array) -> Scattered:
        """`flags` has a bool for each entry."""
        if flags.all():
            return self
        positions = np.flatnonzero(flags)
        return self._at(positions, self.keys[positions])

    def of_kinds(self, flags: Array) -> Scattered:
        """`flags` has a bool for each kind."""
        if flags.all():
            return self
        return self.only(flags[self.codes()]) if flags.any() else self.sliced(0, 0)

    def _numbered(self, kinds: Sequence[Kind]) -> Array:
        """For each of its own kinds, the index among these, or -1."""
        numbers = np.full(len(self.kinds) + 1, -1)  # the last is for those that it lacks
        numbers[[_core.code_of_kind(self.kinds, kind) for kind in kinds]] = range(len(kinds))
        return numbers[:-1]

    def without(self, kinds: Collection[Kind]) -> Scattered:
        return self.of_kinds(self._numbered(list(kinds)) < 0)

    def positions_of(self, kinds: Collection[Kind]) -> Iterator[tuple[Kind, Array]]:
        """Each of these that has entries, and where those are."""
        listed = list(kinds)
        if ((numbers := self._numbered(listed)) < 0).all():
            return
        by_entry = numbers[self.codes()]
        positions = np.flatnonzero(by_entry >= 0)
        by_entry = by_entry[positions].astype(np.min_scalar_type(len(listed)))  # for a radix sort
        positions = positions[np.argsort(by_entry, kind="stable")]
        offsets = offsets_of(np.bincount(by_entry, minlength=len(listed)))
        for kind, start, stop in zip(listed, offsets, offsets[1:], strict=False):
            if stop > start:
                yield kind, positions[start:stop]

    def positions_for(self, other: Scattered) -> Array:
        """For each of the other's entries, its own with that row and kind, or -1."""
        if self.kinds is other.kinds:
            return _core.positions_in(self.keys, other.keys)
        _, codes, _ = _core.in_canonical_order(self.kinds + other.kinds)
        own = self.keys & ~LOW_HALF | codes[self.codes()]
        sought = other.keys & ~LOW_HALF | codes[len(self.kinds) :][other.codes()]
        return _core.positions_in(own, sought)

    def sliced(self, start: int, stop: int) -> Scattered:
        first, last = np.searchsorted(self.keys, [start << 32, stop << 32])
        return self._at(np.arange(first, last), self.keys[first:last] - (start << 32))

    def taken(self, rows: Array) -> Scattered:
        if 8 * len(rows) < len(self):
            starts = np.searchsorted(self.keys, rows << 32)
            lengths = np.searchsorted(self.keys, rows + 1 << 32) - starts
        else:
            counts = np.bincount(self.rows(), minlength=int(rows.max(initial=0)) + 1)
            starts, lengths = offsets_of(counts)[rows], counts[rows]
        positions, new_rows = spans(starts, lengths), np.repeat(np.arange(len(rows)), lengths)
        return self._at(positions, new_rows << 32 | self.keys[positions] & LOW_HALF)


def _only_the_spelt(kinds: Kinds, is_spelt: Array) -> Array:
    objects = np.fromiter(kinds, object, len(kinds))
    objects[~is_spelt] = None
    return objects


def _distinct(keys: Array) -> tuple[Array, Array, Array]:
    """The distinct keys in order, where each is first found, and each key's index among them."""
    order = np.argsort(keys, kind="stable")  # it merges what is in order already
    ordered, groups = keys[order], np.empty_like(order)
    is_new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    groups[order] = np.cumsum(is_new) - 1
    return ordered[is_new], order[is_new], groups


def total_of(parts: Sequence[tuple[Scattered, Array]]) -> Scattered:
    """The sum of one or more, each with the rows that its entries go to."""
    kinds: list[Kind] = []
    codes, starts = [], dict[int, int]()
    exact = [part.exact() for part, _ in parts]
    for own, own_codes in exact:
        if id(own) not in starts:  # slices of one array share theirs
            starts[id(own)] = len(kinds)
            kinds += own
        codes.append(own_codes + starts[id(own)])
    rows, values = np.concatenate([rows for _, rows in parts]), [p.values for p, _ in parts]
    return Scattered.summed(tuple(kinds), rows, np.concatenate(codes), joined(values))
