"""A user's column in one of a few forms, whichever library it came from. Nothing is copied."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from resalg import _core
from resalg._arrays.values import Array, spans
from resalg._errors import ParseError


@dataclass(frozen=True, eq=False)
class Column:
    """Its arrays have an item for each row. Where `nulls` has a row, they may hold anything."""

    nulls: Array | None

    def __len__(self) -> int:
        raise NotImplementedError

    def _at(self, rows: Array | slice) -> Column:
        """With the same `nulls`."""
        raise NotImplementedError

    def _objects(self) -> list[Any]:
        """Of one with no nulls."""
        raise NotImplementedError

    def at(self, rows: Array | slice) -> Column:
        part = replace(self._at(rows), nulls=None)
        return part if self.nulls is None else part.with_nulls(self.nulls[rows])

    def with_nulls(self, more: Array | None) -> Column:
        if more is None or not more.any():
            return self
        return replace(self, nulls=more if self.nulls is None else self.nulls | more)

    def objects(self) -> list[Any]:
        """The cells as Python has them, with None for a null."""
        if self.nulls is None:
            return self._objects()
        present = iter(self.at(np.flatnonzero(~self.nulls))._objects())
        return [None if is_null else next(present) for is_null in self.nulls.tolist()]

    def missing(self) -> Array:
        return np.zeros(len(self), bool) if self.nulls is None else self.nulls

    def blanked(self, items: Array) -> Array:
        """With 0 in the rows that are null."""
        return items if self.nulls is None else np.where(self.nulls, 0, items).astype(items.dtype)


@dataclass(frozen=True, eq=False)
class Plain(Column):
    """Whatever NumPy holds: numbers, or any objects."""

    items: Array

    def __len__(self) -> int:
        return len(self.items)

    def _at(self, rows: Array | slice) -> Column:
        return replace(self, items=self.items[rows])

    def _objects(self) -> list[Any]:
        is_float32 = self.items.dtype == np.float32  # whose 0.1 is no Python float's
        return list(self.items) if is_float32 else self.items.tolist()

    def missing(self) -> Array:
        if self.items.dtype.kind == "f":
            return super().missing() | np.isnan(self.items)
        if self.items.dtype.kind == "O":
            return np.fromiter(map(_core.is_missing, self.objects()), bool, len(self))
        return super().missing()


@dataclass(frozen=True, eq=False)
class Decimals(Column):
    words: Array  # for each row, its integer as signed words, from the lowest
    scale: int

    def __len__(self) -> int:
        return len(self.words)

    def _at(self, rows: Array | slice) -> Column:
        return replace(self, words=self.words[rows])

    def _objects(self) -> list[Any]:
        wholes = (int.from_bytes(row.tobytes(), "little", signed=True) for row in self.words)
        return [Decimal(f"{whole}e{-self.scale}") if self.scale else whole for whole in wholes]


@dataclass(frozen=True, eq=False)
class Strings(Column):
    addresses: Array
    sizes: Array
    are_bytes: bool
    owner: object  # of the memory at those addresses

    def __len__(self) -> int:
        return len(self.sizes)

    def _at(self, rows: Array | slice) -> Column:
        return replace(self, addresses=self.addresses[rows], sizes=self.sizes[rows])

    def _objects(self) -> list[Any]:
        return _core.texts_at(self.addresses, self.sizes, self.are_bytes)


@dataclass(frozen=True, eq=False)
class Lists(Column):
    starts: Array  # this and the next are int64, and are checked when they are used
    stops: Array
    items: Column

    def __len__(self) -> int:
        return len(self.starts)

    def _at(self, rows: Array | slice) -> Column:
        return replace(self, starts=self.starts[rows], stops=self.stops[rows])

    def _objects(self) -> list[Any]:
        lengths, items = self.flattened()
        cells = iter(items.objects())
        return [[next(cells) for _ in range(length)] for length in lengths.tolist()]

    def flattened(self) -> tuple[Array, Column]:
        """Each list's length, and all their items one after another."""
        lengths = self.blanked(self.stops - self.starts)
        if ((lengths < 0) | (self.starts < 0) | (self.stops > len(self.items))).any():
            raise ParseError("the Arrow data is damaged: a list reaches outside its items")
        if len(self) and self.nulls is None and (self.starts[1:] == self.stops[:-1]).all():
            return lengths, self.items.at(slice(self.starts[0], self.stops[-1]))
        return lengths, self.items.at(spans(self.starts, lengths))


@dataclass(frozen=True, eq=False)
class Structs(Column):
    size: int
    fields: Mapping[str, Column]

    def __len__(self) -> int:
        return self.size

    def _at(self, rows: Array | slice) -> Column:
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        return replace(self, size=size, fields={k: v.at(rows) for k, v in self.fields.items()})

    def _objects(self) -> list[Any]:
        fields = {name: column.objects() for name, column in self.fields.items()}
        return [{name: cells[at] for name, cells in fields.items()} for at in range(self.size)]


def all_null(size: int) -> Column:
    return Plain(np.ones(size, bool), np.zeros(size))


def looked_up(values: Column, indexes: Array, nulls: Array | None) -> Column:
    """The cells of a column that is stored as indexes into its distinct values."""
    if not len(values) and (not len(indexes) or (nulls is not None and nulls.all())):
        return all_null(len(indexes))
    return values.at(indexes if nulls is None else np.where(nulls, 0, indexes)).with_nulls(nulls)
