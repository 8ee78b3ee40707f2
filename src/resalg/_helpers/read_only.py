"""The read-only mappings that values hand back. Unlike a mapping proxy, they hash and pickle."""

from collections.abc import ItemsView, Iterator, Mapping
from typing import Any, TypeVar

from resalg._pickling import reduced, register

Pairs = tuple[tuple[str, str], ...]
Value = TypeVar("Value")


class ReadOnly(Mapping[str, Value]):
    """A view of a dict that nobody changes."""

    __slots__ = ("_hash", "_items")

    def __init__(self, items: dict[str, Value]) -> None:
        self._items, self._hash = items, 0

    def __getitem__(self, key: str) -> Value:
        return self._items[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self._items.get(key, default)

    def items(self) -> ItemsView[str, Value]:
        return self._items.items()

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        self._hash = self._hash or hash(frozenset(self._items.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self._items == other._items if isinstance(other, ReadOnly) else super().__eq__(other)

    def __repr__(self) -> str:
        return repr(self._items)

    def __reduce__(self) -> tuple[object, ...]:
        return reduced("ReadOnly", dict(self._items))


class Labels(ReadOnly[str]):
    """Labels by key. Mesos lets a key repeat; passing this to a record keeps every pair."""

    __slots__ = ("_pairs",)

    def __init__(self, pairs: Pairs) -> None:
        super().__init__(dict(pairs))
        self._pairs = pairs

    def __repr__(self) -> str:
        return repr(list(self._pairs) if len(self._pairs) > len(self) else self._items)

    def __reduce__(self) -> tuple[object, ...]:
        return reduced("Labels", self._pairs)


register("ReadOnly", ReadOnly)
register("Labels", Labels)
