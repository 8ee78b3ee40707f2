"""A column in which many rows share a few values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from resalg._errors import shown

Codes = NDArray[np.int32]
_CHUNK = 1 << 16  # rows of an iterator that are alive at once


class Coded(NamedTuple):
    """The distinct values in order of first appearance, and the index of each row's."""

    values: list[Any]
    codes: Codes

    def objects(self) -> NDArray[Any]:
        return np.fromiter(self.values, object, len(self.values))[self.codes]

    def taken(self, rows: Any) -> Coded:
        codes = self.codes[rows]
        firsts = np.full(len(self.values), len(codes))
        np.minimum.at(firsts, codes, np.arange(len(codes)))
        used = codes[np.sort(firsts[firsts < len(codes)])]
        renumbered = np.zeros(len(self.values), np.int32)
        renumbered[used] = np.arange(len(used))
        return Coded([self.values[code] for code in used.tolist()], renumbered[codes])

    def each(self, function: Callable[[Any], Any], kind: type) -> NDArray[Any]:
        """An array with the function of each row's value."""
        return np.array([function(value) for value in self.values], kind)[self.codes]

    def mapped(self, function: Callable[[Any], Any]) -> Coded:
        """Values that become equal are merged."""
        distinct: dict[Any, int] = {}
        codes = [distinct.setdefault(function(value), len(distinct)) for value in self.values]
        return Coded(list(distinct), np.array(codes, np.int32)[self.codes])

    def first_row_of(self, value: Any) -> int:
        return int(np.argmax(self.codes == self.values.index(value)))


def all_of(value: Any, size: int) -> Coded:
    return Coded([value] * bool(size), np.zeros(size, np.int32))


def coded(
    values: Iterable[Any], what: str, kinds: tuple[type, ...], check_size: Callable[[int], None]
) -> Coded:
    """`check_size` is told of the rows so far, so that it can end an endless iterator."""
    distinct: dict[Any, int] = {}
    chunks, size, rest = [np.zeros(0, np.int32)], 0, iter(values)
    while listed := list(islice(rest, _CHUNK)):
        check_size(size + len(listed))
        # By address first, since comparing values is slow and most jobs share a few objects.
        addresses = np.fromiter(map(id, listed), np.uint64, len(listed))
        _, firsts, codes = np.unique(addresses, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        found = [listed[row] for row in firsts[order].tolist()]
        for nth, value in enumerate(found):
            if not isinstance(value, kinds):
                raise TypeError(f"job {size + firsts[order[nth]]}: {what} can't be {shown(value)}")
        renumbered = np.empty(len(found), np.int32)
        renumbered[order] = [distinct.setdefault(value, len(distinct)) for value in found]
        chunks.append(renumbered[codes])
        size += len(listed)
    return Coded(list(distinct), np.concatenate(chunks))
