"""ResourceArray: a thin layer over _arrays/."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resalg import _core
from resalg._arrays import arithmetic, questions, stored
from resalg._arrays.rows import MAX_ROWS, Rows, concatenated, faults_explained, repeated
from resalg._arrays.values import Array, Sign, Values
from resalg._core import Quantities, Request, Resource, Resources, RowFault
from resalg._errors import LimitExceeded, ResourceError, wrong_type
from resalg._formats import cells, tables, wide_table
from resalg._formats.arrow_in import is_arrow
from resalg._formats.columns import Structs
from resalg._pickling import reduced, register

if TYPE_CHECKING:
    from google.protobuf.message import Message

Flags = NDArray[np.bool_]
_SHOWN = 3  # rows at each end of a repr


def _groups(by: ArrayLike, size: int) -> Array:
    groups = np.asarray(by)
    if groups.ndim != 1 or (groups.dtype.kind not in "iub" and groups.size) or _is_masked(by):
        raise wrong_type("`by`", "an array with a group's number, an integer, for each row", by)
    if len(groups) != size:
        raise ResourceError(f"`by` has {len(groups):,} rows, but the array has {size:,}")
    return np.require(groups, np.int64, ["C", "A"])


def _is_masked(array: object) -> bool:
    return type(array) is not np.ndarray and bool(np.ma.is_masked(array))


def _group_count(groups: Array) -> int:
    if (highest := _core.highest_group(groups)) >= MAX_ROWS:
        row = int((groups.view(np.uint64) >= MAX_ROWS).argmax())
        error = ResourceError if groups[row] < 0 else LimitExceeded
        raise error(f"row {row}: a group's number is from 0 to {MAX_ROWS - 1:,}, not {groups[row]}")
    return highest + 1


def _group_sums(amounts: Values, groups: Array) -> Values:
    """Tables are often sorted by group. The kernel refuses one past the last, so try that first."""
    if len(groups) and 0 <= groups[-1] < len(groups) and not amounts.is_repeated:
        with suppress(RowFault):
            return amounts.sums(groups, int(groups[-1]) + 1)
    return amounts.sums(groups, _group_count(groups))


class ResourceArray:
    """Many Resources, packed, with the same arithmetic row by row. It never changes.

    `values` has Resources or text for each row, and may be a column of pandas, Polars or Arrow. A
    missing one is empty. As an operand, one Resources counts for every row. Comparisons give a bool
    for each row. An error names its row.
    """

    __module__ = "resalg"
    __slots__ = ("_rows",)
    __array_ufunc__ = None  # so that NumPy leaves the operators to this class
    _rows: Rows

    def __init__(self, values: Iterable[Resources | Resource | str | None] | Any = ()) -> None:
        if hasattr(self, "_rows"):
            raise TypeError("a ResourceArray can't be changed")
        self._rows = _rows_in(values)

    @classmethod
    def from_columns(cls, columns: Any) -> ResourceArray:
        """From a mapping of heading to array, or a table of pandas, Polars, DuckDB or Arrow.

        A heading is resource text up to the colon, like "cpus(web)". A cell is a number, a list of
        {begin, end}, of integers or of strings, or text like "8Gi". Null, NaN and 0 mean none.
        """
        given = tables.columns_in(columns, "columns")
        return array_of(cells.rows_in_columns(given, {}, needs_every_cell=False))

    @classmethod
    def from_bytes(
        cls, buffers: Iterable[bytes | None] | Any, message: type[Message] | None = None
    ) -> ResourceArray:
        """A row for each serialized message, as `resalg.from_bytes` reads it."""
        from resalg._formats.proto import each_from_bytes

        if isinstance(buffers, (bytes, bytearray, memoryview, str)):
            raise wrong_type("buffers", "a sequence of serialized messages", buffers)
        chunks = tables.chunks_of(_sized(buffers, "buffers"), "buffers")
        return array_of(cells.rows_made_of(each_from_bytes(chunks.each(), message)))

    @classmethod
    def concat(cls, arrays: Iterable[ResourceArray]) -> ResourceArray:
        """The rows of several arrays, end to end."""
        return array_of(concatenated([rows_of(array, "each item") for array in arrays]))

    # Rows

    def __len__(self) -> int:
        return self._rows.size

    def __iter__(self) -> Iterator[Resources]:
        return iter(self._rows)

    @overload
    def __getitem__(self, rows: int | np.integer[Any]) -> Resources: ...
    @overload
    def __getitem__(self, rows: slice | ArrayLike) -> ResourceArray: ...
    def __getitem__(self, rows: Any) -> Resources | ResourceArray:
        size = self._rows.size
        if isinstance(rows, slice):
            span = range(size)[rows]
            if span.step == 1:
                return array_of(self._rows.sliced(span.start, span.start + len(span)))
            return array_of(self._rows.taken(np.fromiter(span, np.int64, len(span))))
        if isinstance(rows, (int, np.integer)) and not isinstance(rows, bool):
            if not -size <= (row := int(rows)) < size:
                raise IndexError(f"the array has {size:,} rows, so there is no row {row}")
            return self._rows.reader.row(row % size)
        return array_of(self._rows.taken(_positions(rows, size)))

    # Arithmetic

    def _operand(self, other: object) -> Rows:
        if isinstance(other, (Resources, Resource)):
            return repeated(Resources(other), len(self))
        if not isinstance(other, ResourceArray):
            raise wrong_type("the operand", "a ResourceArray, Resources or a Resource", other)
        if len(other) != len(self):
            raise ResourceError(f"one array has {len(self):,} rows, and the other {len(other):,}")
        return other._rows

    def _combined(self, sign: Sign, other: object, is_reflected: bool = False) -> ResourceArray:
        if not isinstance(other, (ResourceArray, Resources, Resource)):
            return NotImplemented  # type: ignore[no-any-return]
        a, b = (self._rows, self._operand(other))[:: -1 if is_reflected else 1]
        if sign != "+":
            return array_of(arithmetic.lower(a, sign, b))
        with faults_explained(lambda row: a.reader.row(row) + b.reader.row(row)):
            return array_of(arithmetic.add(a, b))

    def __add__(self, other: ResourceArray | Resources | Resource) -> ResourceArray:
        return self._combined("+", other)

    def __radd__(self, other: Resources | Resource | int) -> ResourceArray:
        is_start = type(other) is int and other == 0  # of the builtin `sum`
        return self if is_start else self._combined("+", other, is_reflected=True)

    def __sub__(self, other: ResourceArray | Resources | Resource) -> ResourceArray:
        return self._combined("-", other)

    def __rsub__(self, other: Resources | Resource) -> ResourceArray:
        return self._combined("-", other, is_reflected=True)

    def __and__(self, other: ResourceArray | Resources | Resource) -> ResourceArray:
        return self._combined("&", other)

    def __rand__(self, other: Resources | Resource) -> ResourceArray:
        return self._combined("&", other, is_reflected=True)

    def subtract(self, other: ResourceArray | Resources | Resource, /) -> ResourceArray:
        """`self - other` if all of it is there in every row; else raise InsufficientResources."""
        a, b = self._rows, self._operand(other)
        with faults_explained(lambda row: a.reader.row(row).subtract(b.reader.row(row))):
            if not (flags := arithmetic.contains(a, b)).all():
                raise RowFault(int(flags.argmin()))
        return array_of(arithmetic.lower(a, "-", b))

    @overload
    def sum(self, *, by: None = None) -> Resources: ...
    @overload
    def sum(self, *, by: ArrayLike) -> ResourceArray: ...
    def sum(self, *, by: ArrayLike | None = None) -> Resources | ResourceArray:
        """The total; or a row for each group, where `by` has a number from 0 for each row."""
        groups = np.broadcast_to(np.int64(0), len(self)) if by is None else _groups(by, len(self))
        count, noun = (1, None) if by is None else (_group_count(groups), "group")
        with faults_explained(lambda group: Resources.sum(self[groups == group]), noun):
            sums = arithmetic.sums(self._rows, groups, count)
        return sums.reader.row(0) if by is None else array_of(sums)

    # Questions

    def contains(self, other: ResourceArray | Resources | Resource | Quantities, /) -> Flags:
        """Whether each row has all of `other`, as for `Resources.contains`."""
        if isinstance(other, Quantities):
            return questions.holds(self._rows, other)
        return arithmetic.contains(self._rows, self._operand(other))

    def _compared(self, other: object, how: Callable[[Flags, Flags], Flags]) -> Flags:
        if not isinstance(other, (ResourceArray, Resources, Resource)):
            return NotImplemented  # type: ignore[no-any-return]
        a, b = self._rows, self._operand(other)
        return how(arithmetic.contains(a, b), arithmetic.contains(b, a))

    def __eq__(self, other: object) -> Flags:  # type: ignore[override]
        return self._compared(other, operator.and_)

    def __ne__(self, other: object) -> Flags:  # type: ignore[override]
        return self._compared(other, lambda covers, is_covered: ~(covers & is_covered))

    def __ge__(self, other: ResourceArray | Resources | Resource) -> Flags:
        return self._compared(other, lambda covers, _: covers)

    def __le__(self, other: ResourceArray | Resources | Resource) -> Flags:
        return self._compared(other, lambda _, is_covered: is_covered)

    def __gt__(self, other: ResourceArray | Resources | Resource) -> Flags:
        return self._compared(other, operator.gt)

    def __lt__(self, other: ResourceArray | Resources | Resource) -> Flags:
        return self._compared(other, operator.lt)

    def __contains__(self, other: object) -> bool:
        raise TypeError("`in` is ambiguous: use contains(x).any(), or (array == x).any()")

    def fits(self, request: Request) -> Flags:
        """Whether a request could be taken from each row."""
        return questions.answer(self._rows, request, np.ones(len(self), bool))

    def capacity(self, request: Request) -> NDArray[np.int64]:
        """How many times in a row a request could be taken from each."""
        Resources().capacity(request)  # which refuses one that consumes nothing
        return questions.answer(self._rows, request, np.full(len(self), questions.LARGEST))

    def column(self, name: str, *, by: ArrayLike | None = None) -> NDArray[np.float64]:
        """Each row's amount of a name over all roles, with members counted; or each group's sum."""
        own = self.named(name)
        groups = None if by is None else _groups(by, len(self))
        with faults_explained(lambda row: own[row].quantities()):
            amounts = questions.quantities(own._rows)
        if groups is not None:
            with faults_explained(lambda at: Quantities.sum(own[groups == at]), "group"):
                amounts = _group_sums(amounts, groups)
        return _core.numbers_of_amounts(amounts.cells)

    def names(self) -> frozenset[str]:
        """The names that any row has."""
        return frozenset(_core.names_of_kinds(self._rows.kinds_in_use()))

    # Filters

    def _filtered(self, keep: Callable[[Resources], Resources]) -> ResourceArray:
        return array_of(self._rows.filtered(keep))

    def named(self, name: str) -> ResourceArray:
        """The resources with this name."""
        return self._filtered(lambda held: held.named(name))

    def scalars(self) -> ResourceArray:
        """The resources that are numbers."""
        return self._filtered(Resources.scalars)

    def reserved(self, role: str | None = None) -> ResourceArray:
        """The reserved resources, or those whose last reservation is for exactly `role`."""
        return self._filtered(lambda held: held.reserved(role))

    def unreserved(self) -> ResourceArray:
        """The resources with no reservation."""
        return self._filtered(Resources.unreserved)

    def allocatable_to(self, role: str) -> ResourceArray:
        """The resources that are unreserved, or reserved to `role` or an ancestor of it."""
        return self._filtered(lambda held: held.allocatable_to(role))

    def reserved_to_subtree(self, role: str) -> ResourceArray:
        """The resources reserved to `role` or a descendant of it."""
        return self._filtered(lambda held: held.reserved_to_subtree(role))

    def allocated_to_subtree(self, role: str) -> ResourceArray:
        """The resources allocated to `role` or a descendant of it."""
        return self._filtered(lambda held: held.allocated_to_subtree(role))

    def persistent_volumes(self) -> ResourceArray:
        """The persistent volumes."""
        return self._filtered(Resources.persistent_volumes)

    def revocable(self) -> ResourceArray:
        """The revocable resources."""
        return self._filtered(Resources.revocable)

    def non_revocable(self) -> ResourceArray:
        """The resources that aren't revocable."""
        return self._filtered(Resources.non_revocable)

    def shared(self) -> ResourceArray:
        """The shared volumes."""
        return self._filtered(Resources.shared)

    def non_shared(self) -> ResourceArray:
        """Everything but the shared volumes."""
        return self._filtered(Resources.non_shared)

    # Other libraries

    def to_pandas(self, *, index: Any = None, name: str | None = None) -> Any:
        """A Series of the extension type "resources", which shares this array's memory."""
        return import_module("resalg.pandas").series_of(self, index, name)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return wide_table.as_stream(self._rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a ResourceArray has no object for each row, so that takes a copy")
        return np.fromiter(self, object, len(self)).astype(dtype or object, copy=False)

    @property
    def nbytes(self) -> int:
        """The memory of its amounts and members, some of which other arrays may share."""
        return self._rows.byte_count()

    def __repr__(self) -> str:
        if len(self) <= 2 * _SHOWN:
            return f"ResourceArray([{', '.join(map(_shown, self))}])"
        first, last = (", ".join(map(_shown, rows)) for rows in (self[:_SHOWN], self[-_SHOWN:]))
        return f"ResourceArray([{first}, ..., {last}], length={len(self)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("ResourceArray", *stored.state_of(self._rows))


def array_of(rows: Rows) -> ResourceArray:
    array = object.__new__(ResourceArray)
    array._rows = rows
    return array


def rows_of(array: ResourceArray, what: str) -> Rows:
    if not isinstance(array, ResourceArray):
        raise wrong_type(what, "a ResourceArray", array)
    return array._rows


def _shown(row: Resources) -> str:
    text = repr(row)
    return text[len("Resources(") : -1] if text.startswith(("Resources('", 'Resources("')) else text


def _sized(values: Any, what: str) -> Any:
    """A column as it is, or the items of any other iterable."""
    if is_arrow(values) or hasattr(values, "__array__"):
        return values
    if not isinstance(values, Iterable):
        raise wrong_type(what, "an iterable", values)
    return list(values)


def _rows_in(values: Any) -> Rows:
    inner = getattr(getattr(values, "array", values), "resources", values)  # of pandas
    if isinstance(inner, ResourceArray):
        return inner._rows
    if isinstance(values, (str, bytes, Mapping, Resources, Resource)):
        raise wrong_type("values", "a sequence with Resources or text for each row", values)
    is_table = hasattr(values, "columns")
    chunks = tables.Chunks() if is_table else tables.chunks_of(_sized(values, "values"), "values")
    if is_table or isinstance(chunks[0], Structs):
        raise TypeError("values must be one column: for a table, use ResourceArray.from_columns")
    return cells.rows_in_values(chunks)


def _positions(given: Any, size: int) -> Array:
    rows = np.asarray(given)
    if rows.ndim != 1 or (rows.dtype.kind not in "iub" and rows.size) or _is_masked(given):
        raise wrong_type("an index", "an integer, a slice, or an array of integers or bools", given)
    if rows.dtype == bool:
        if len(rows) != size:
            raise IndexError(f"the mask has {len(rows):,} rows, but the array has {size:,}")
        return np.flatnonzero(rows)
    lowest, highest = (int(rows.min()), int(rows.max())) if len(rows) else (0, -1)
    if lowest < -size or highest >= size:
        row = lowest if lowest < -size else highest
        raise IndexError(f"the array has {size:,} rows, so there is no row {row}")
    rows = rows.astype(np.int64)  # a copy, which no other thread can change
    return rows % size if lowest < 0 else rows


register("ResourceArray", lambda *state: array_of(stored.rows_from(*state)))
register("ResourcesArray", lambda *state: import_module("resalg.pandas").restored(*state))
