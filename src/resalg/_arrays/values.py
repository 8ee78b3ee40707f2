"""A sequence of values of one type, without their kinds. Nothing here changes once it is made.

Each value is one *cell*: an amount, or where its members are in a pool of intervals. A cell of 0 is
an empty value. A set's members are indexes into its `words`, so sets use the interval kernels too.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeGuard

import numpy as np
from numpy.typing import NDArray

from resalg import _core
from resalg._core import INTERVAL, Difference
from resalg._errors import LimitExceeded

Array = NDArray[Any]
Sign = Literal["+", "-", "&"]

SCALAR, RANGES, SET = range(3)
LOW_HALF = 0xFFFF_FFFF
LARGEST_MEMBER = 2**64 - 1
_LARGEST_NARROW = 2**31 - 1
_READS_OF_A_DIFFERENCE = 2  # each takes twice the traffic, and storing it takes four times
_NO_POOL = np.empty(0, INTERVAL)


def spans(starts: Array, lengths: Array) -> Array:
    """Each start and the numbers after it: [5, 0] and [2, 3] give [5, 6, 0, 1, 2]."""
    numbers: Array = np.repeat(starts - offsets_of(lengths)[:-1], lengths)
    return numbers + np.arange(len(numbers))


def offsets_of(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


class Values:
    __slots__ = ("_cells", "_reads", "pool", "type", "words")

    def __init__(
        self,
        type: int,
        cells: Array | Difference,
        pool: Array = _NO_POOL,
        words: tuple[str, ...] = (),
    ) -> None:
        self.type, self._cells, self.pool, self.words = type, cells, pool, words
        self._reads = 0

    @property
    def cells(self) -> Array:
        if isinstance(cells := self._cells, Difference):
            cells = self._cells = _core.combine_amounts("-", cells.a, cells.b)
        return cells

    def for_a_kernel(self) -> Array | Difference:
        """A difference is stored only if it is read often, or by anything but these kernels."""
        self._reads += 1
        return self._cells if self._reads <= _READS_OF_A_DIFFERENCE else self.cells

    @classmethod
    def empty(cls, value_type: int, size: int) -> Values:
        return cls(value_type, np.zeros(1, np.int64 if value_type else np.int32)).repeated(size)

    @classmethod
    def same(cls, value: int | Array, size: int) -> Values:
        """An amount, or a normal list of intervals, so many times."""
        if isinstance(value, int):
            one = cls(SCALAR, np.array([value], np.int64 if value > _LARGEST_NARROW else np.int32))
        else:
            one = cls(RANGES, np.array([len(value)]), value)
        return one.repeated(size)

    @classmethod
    def of_sets(cls, offsets: tuple[Array, Array], codes: Array, words: tuple[str, ...]) -> Values:
        """Each has the words of the codes from its start up to its stop."""
        return cls(SET, *_core.members_of_lists(*offsets, codes, codes, LARGEST_MEMBER), words)

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def is_repeated(self) -> bool:
        """Whether one cell stands for them all."""
        cells = self._cells
        return not isinstance(cells, Difference) and len(cells) > 1 and not cells.strides[0]

    def having(self, cells: Array) -> Values:
        return Values(self.type, cells, self.pool, self.words)

    def repeated(self, size: int) -> Values:
        """The first value, so many times."""
        return self.having(
            np.ndarray((size,), self.cells.dtype, self.cells[:1].copy(), strides=(0,))
        )

    def sliced(self, start: int, stop: int) -> Values:
        return self.having(self.cells[start:stop])

    def taken(self, positions: Array) -> Values:
        if self.is_repeated:
            return self.repeated(len(positions))
        return self.having(self.cells.take(positions))

    def spread(self, positions: Array, size: int) -> Values:
        """At those positions, among empty ones."""
        cells = np.zeros(size, self.cells.dtype)
        cells[positions] = self.cells
        return self.having(cells)

    def lengths(self) -> Array:
        """In intervals."""
        return self.cells & LOW_HALF

    def compacted(self) -> Values:
        """With the lists one after another in a pool of their own."""
        return Values(self.type, *_core.compact_members(self.cells, self.pool), self.words)

    def trimmed(self) -> Values:
        """In no more than twice the memory that they need."""
        if self.type != SCALAR:
            return self.compacted() if 2 * self.lengths().sum() < len(self.pool) else self
        stays = self.is_repeated or self.cells.max(initial=0) > _LARGEST_NARROW
        return self if stays else self.having(self.cells.astype(np.int32, copy=False))

    def codes(self) -> tuple[Array, Array]:
        """Of sets: the offsets of each one's members, and those as indexes into `words`."""
        pool = self.compacted().pool.view(np.int64).reshape(-1, 2)
        sizes = pool[:, 1] - pool[:, 0] + 1
        return offsets_of(sizes)[offsets_of(self.lengths())], spans(pool[:, 0], sizes)

    def _in_words(self, known: dict[str, int]) -> Values:
        """Adds the words that it uses to those that are known. The result has no `words` yet."""
        if len(self.words) <= len(self):
            new_codes = [known.setdefault(word, len(known)) for word in self.words]
            if new_codes == list(range(len(new_codes))):
                return self
        if self.is_repeated:
            return self.sliced(0, 1)._in_words(known).repeated(len(self))
        cells, owners = np.unique(self.cells, return_inverse=True)  # many may share a large set
        offsets, codes = self.having(cells).codes()
        used, codes = np.unique(codes, return_inverse=True)
        words = map(self.words.__getitem__, used.tolist())
        renamed = np.array([known.setdefault(word, len(known)) for word in words], np.int64)
        return Values.of_sets((offsets[:-1], offsets[1:]), renamed[codes], ()).taken(owners)

    def with_few_words(self) -> Values:
        """A few rows of a long array have all its words, most of which they don't use."""
        known: dict[str, int] = {}
        own = self._in_words(known)
        return Values(self.type, own.cells, own.pool, tuple(known))

    def combined(self, sign: Sign, other: Values) -> Values:
        if self.is_repeated and other.is_repeated:
            return self.sliced(0, 1).combined(sign, other.sliced(0, 1)).repeated(len(self))
        if self.type == SCALAR:
            a, b = self.for_a_kernel(), other.for_a_kernel()
            if sign == "-" and _is_whole(a) and _is_whole(b) and a.dtype == b.dtype:
                return Values(SCALAR, Difference(a, b))
            return Values(SCALAR, _core.combine_amounts(sign, a, b))
        (own, theirs), words = _in_common_words([self, other])
        cells, pool = _core.combine_members(sign, own.cells, own.pool, theirs.cells, theirs.pool)
        return Values(self.type, cells, pool, words)

    def keep_covering(self, flags: Array, other: Values) -> None:
        """Clear the flags of those that don't contain the other's."""
        if self.type == SCALAR:
            _core.keep_covering_amounts(flags, self.for_a_kernel(), other.for_a_kernel())
        else:
            (a, b), _ = _in_common_words([self, other])
            _core.keep_covering_members(flags, a.cells, a.pool, b.cells, b.pool)

    def sums(self, groups: Array, count: int) -> Values:
        if self.is_repeated and not self.cells[0]:
            return Values.empty(self.type, count)
        if self.type == SCALAR:
            return Values(SCALAR, _core.sum_amounts(self.for_a_kernel(), groups, count))
        cells, pool = _core.unite_members(self.cells, self.pool, groups, count)
        return Values(self.type, cells, pool, self.words).trimmed()

    def counted(self) -> Values:
        """Members as thousandths."""
        if self.is_repeated:
            return self.sliced(0, 1).counted().repeated(len(self))
        return Values(SCALAR, _core.amounts_of_members(self.cells, self.pool))


def _is_whole(cells: Array | Difference) -> TypeGuard[Array]:
    return isinstance(cells, np.ndarray) and cells.strides[0] > 0


def _in_common_words(many: Sequence[Values]) -> tuple[Sequence[Values], tuple[str, ...]]:
    if all(each.words is many[0].words for each in many):
        return many, many[0].words
    known: dict[str, int] = {}
    return [each._in_words(known) for each in many], tuple(known)


def joined(many: Sequence[Values]) -> Values:
    """One or more, end to end."""
    if len(many) == 1:
        return many[0]
    if (value_type := many[0].type) == SCALAR:
        return Values(SCALAR, np.concatenate([each.cells for each in many]))
    many, words = _in_common_words(many)
    many = [each if each.is_repeated else each.trimmed() for each in many]
    starts = offsets_of(np.array([len(each.pool) for each in many]))
    if starts[-1] > _LARGEST_NARROW:
        raise LimitExceeded(f"one kind may have {_LARGEST_NARROW:,} intervals in an array")
    cells = [
        np.where(each.cells, each.cells + (start << 32), 0)
        for each, start in zip(many, starts, strict=False)
    ]
    pool = np.concatenate([each.pool.view(np.uint64) for each in many]).view(INTERVAL)
    return Values(value_type, np.concatenate(cells), pool, words)
