"""The pandas extension type "resources". Importing this module registers it."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import extensions, indexers, types

from resalg._api.array import Flags, ResourceArray, array_of, rows_of
from resalg._arrays.values import Array
from resalg._core import Resource, Resources, is_missing
from resalg._formats import cells, tables
from resalg._pickling import reduced

__all__ = ["ResourcesArray", "ResourcesDtype"]

_NOTHING = ResourceArray([None])


class ResourcesDtype(extensions.ExtensionDtype):  # type: ignore[misc]
    """The type of a column of Resources. Its name, "resources", does as well."""

    name = "resources"
    type = Resources
    na_value = pd.NA

    @classmethod
    def construct_array_type(cls) -> Any:
        return ResourcesArray

    def __repr__(self) -> str:
        return "ResourcesDtype()"

    def __reduce__(self) -> tuple[Any, ...]:
        return ResourcesDtype, ()

    def __from_arrow__(self, column: Any) -> ResourcesArray:
        return ResourcesArray._from_sequence(column)


@dataclass
class _Contents:
    """Views share one. It is replaced as a whole, so nothing in it is ever written to."""

    resources: ResourceArray  # empty in the rows that are missing
    missing: Flags


def _is_one(value: object) -> bool:
    return not types.is_list_like(value)


class ResourcesArray(extensions.ExtensionArray):  # type: ignore[misc]
    """What a Series of that type holds: a ResourceArray, and which of its rows are missing."""

    __array_priority__ = 1000

    def __init__(self, resources: ResourceArray, missing: Flags | None = None) -> None:
        size = rows_of(resources, "resources").size
        self._contents = _Contents(resources, np.zeros(size, bool) if missing is None else missing)

    @property
    def resources(self) -> ResourceArray:
        """In which the missing rows are empty."""
        return self._contents.resources

    @property
    def dtype(self) -> ResourcesDtype:
        if "dask.dataframe.dispatch" in sys.modules:  # whichever was imported first
            _tell_dask()
        return _DTYPE

    @property
    def nbytes(self) -> int:
        return self.resources.nbytes + len(self)

    def __len__(self) -> int:
        return len(self.resources)

    def isna(self) -> Flags:
        return self._contents.missing.copy()

    # Making one

    @classmethod
    def _from_sequence(
        cls, scalars: Any, *, dtype: Any = None, copy: bool = False
    ) -> ResourcesArray:
        given = getattr(scalars, "array", scalars)
        if isinstance(given, cls):
            return given.copy()
        if isinstance(given, ResourceArray):
            return cls(given)
        if isinstance(scalars, (Resources, Resource)):
            raise TypeError("a column needs a sequence of Resources: put this one in a list")
        chunks = tables.chunks_of(scalars, "the column")
        missing = np.concatenate([chunk.missing() for chunk in chunks])
        return cls(array_of(cells.rows_in_values(chunks)), missing)

    @classmethod
    def _from_sequence_of_strings(cls, strings: Any, **_: Any) -> ResourcesArray:
        return cls._from_sequence(strings)

    @classmethod
    def _from_scalars(cls, scalars: Any, *, dtype: Any) -> ResourcesArray:
        """For the results of a user's function, where text is to stay text."""
        if not all(isinstance(each, Resources) or is_missing(each) for each in scalars):
            raise TypeError("these are not all Resources")
        return cls._from_sequence(scalars)

    def _cast_pointwise_result(self, values: Any) -> Any:
        try:
            return self._from_scalars(values, dtype=_DTYPE)
        except TypeError:
            return super()._cast_pointwise_result(values)

    @classmethod
    def _from_factorized(cls, values: Array, original: ResourcesArray) -> ResourcesArray:
        return cls._from_sequence(values)

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence[ResourcesArray]) -> ResourcesArray:
        missing = np.concatenate([each.isna() for each in to_concat])
        return cls(ResourceArray.concat(each.resources for each in to_concat), missing)

    def copy(self) -> ResourcesArray:
        return ResourcesArray(self.resources, self._contents.missing)

    def __reduce__(self) -> tuple[Any, ...]:
        missing = np.packbits(self._contents.missing).tobytes()
        return reduced("ResourcesArray", self.resources, missing)

    # Rows

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, tuple):
            kept = [each for each in rows if each is not Ellipsis] or [slice(None)]
            if len(kept) > 1:
                raise IndexError("too many indices for array")
            rows = kept[0]
        if types.is_integer(rows):
            return pd.NA if self._contents.missing[rows] else self.resources[rows]
        if rows is Ellipsis or (isinstance(rows, slice) and rows == slice(None)):
            view = self.copy()
            view._contents, view._readonly = self._contents, getattr(self, "_readonly", False)
            return view
        rows = indexers.check_array_indexer(self, rows)
        missing = self._contents.missing[rows]  # NumPy words the errors that pandas expects
        part = ResourcesArray(self.resources[rows], missing)
        part._readonly = isinstance(rows, slice) and getattr(self, "_readonly", False)
        return part

    def __setitem__(self, rows: Any, values: Any) -> None:
        """It builds the whole column anew, so set many rows at a time."""
        if getattr(self, "_readonly", False):
            raise ValueError("Cannot modify read-only array")
        places = np.arange(len(self))
        rows = rows if isinstance(rows, tuple) else indexers.check_array_indexer(self, rows)
        given = self._from_sequence([values] if _is_one(values) else values)
        places[rows] = len(self) + (0 if _is_one(values) else np.arange(len(given)))
        changed = self._concat_same_type([self, given])[places]._contents
        self._contents.resources, self._contents.missing = changed.resources, changed.missing

    def take(
        self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None
    ) -> ResourcesArray:
        size = len(self)
        places = extensions.take(np.arange(size), indices, allow_fill=allow_fill, fill_value=size)
        if (places == size).any():
            return self._concat_same_type([self, self._from_sequence([fill_value])])[places]  # type: ignore[no-any-return]
        return self[places]  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[Any]:
        pairs = zip(self.resources, self._contents.missing.tolist(), strict=True)
        return (pd.NA if is_na else row for row, is_na in pairs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        objects = self.resources.__array__(copy=copy)
        objects[self._contents.missing] = pd.NA
        return objects.astype(dtype or object, copy=False)

    def to_numpy(self, dtype: Any = None, copy: bool = False, *options: Any, **more: Any) -> Any:
        return super().to_numpy(dtype, True, *options, **more)  # it is one anyway, and so writable

    def value_counts(self, dropna: bool = True) -> Any:
        return super().value_counts(dropna).astype("Int64")

    def _values_for_json(self) -> Array:
        texts = self._values_for_argsort()
        texts[self._contents.missing] = None
        return texts

    def __contains__(self, item: object) -> bool:
        if isinstance(item, Resources):
            return bool(((self.resources == item) & ~self._contents.missing).any())
        return item is pd.NA and bool(self._contents.missing.any())

    def _values_for_factorize(self) -> tuple[Array, Any]:
        return np.asarray(self), pd.NA

    def _values_for_argsort(self) -> Array:
        """Containment leaves most pairs unordered, so they go by their text."""
        return np.array(list(map(str, self.resources)), object)

    def _formatter(self, boxed: bool = False) -> Callable[[Any], str]:
        return str

    # Arithmetic

    def _with(self, other: Any, operation: Callable[[Any, Any], Any]) -> Any:
        """Where either is missing, so is the result."""
        if isinstance(other, (pd.Series, pd.Index, pd.DataFrame)):
            return NotImplemented
        if isinstance(other, (Resources, Resource)):
            result, missing = operation(self.resources, other), self.isna()
        else:
            if _is_one(other) and not is_missing(other):
                return NotImplemented
            theirs = self._from_sequence([None] * len(self) if _is_one(other) else other)
            result = operation(self.resources, theirs.resources)
            missing = self.isna() | theirs.isna()
        if not isinstance(result, ResourceArray):
            return pd.arrays.BooleanArray(result, missing)
        if missing.any():
            places = np.where(missing, len(self), np.arange(len(self)))
            result = ResourceArray.concat([result, _NOTHING])[places]
        return ResourcesArray(result, missing)

    def __add__(self, other: Any) -> Any:
        return self._with(other, operator.add)

    def __radd__(self, other: Any) -> Any:
        return self._with(other, lambda own, theirs: theirs + own)

    def __sub__(self, other: Any) -> Any:
        return self._with(other, operator.sub)

    def __rsub__(self, other: Any) -> Any:
        return self._with(other, lambda own, theirs: theirs - own)

    def __and__(self, other: Any) -> Any:
        return self._with(other, operator.and_)

    def __rand__(self, other: Any) -> Any:
        return self._with(other, lambda own, theirs: theirs & own)

    def __eq__(self, other: object) -> Any:
        if _is_one(other) and not (isinstance(other, (Resources, Resource)) or is_missing(other)):
            return pd.arrays.BooleanArray(np.zeros(len(self), bool), self.isna())
        return self._with(other, operator.eq)

    def __ne__(self, other: object) -> Any:
        return equal if (equal := self.__eq__(other)) is NotImplemented else ~equal

    def __ge__(self, other: Any) -> Any:
        return self._with(other, operator.ge)

    def __gt__(self, other: Any) -> Any:
        return self._with(other, operator.gt)

    def __le__(self, other: Any) -> Any:
        return self._with(other, operator.le)

    def __lt__(self, other: Any) -> Any:
        return self._with(other, operator.lt)

    def _sums(self, groups: Array, count: int, min_count: int, skipna: bool) -> ResourcesArray:
        """A row whose group is -1 is in none."""
        places, missing = np.where(groups < 0, count, groups), self._contents.missing
        kept = groups >= 0 if groups.min(initial=0) < 0 else slice(None)
        sums = self.resources[kept].sum(by=groups[kept])
        is_na = np.bincount(places[~missing], minlength=count + 1)[:count] < min_count
        if not skipna:
            is_na |= np.bincount(places[missing], minlength=count + 1)[:count] > 0
        rows = np.where(is_na, len(sums), np.minimum(np.arange(count), len(sums)))
        return ResourcesArray(ResourceArray.concat([sums, _NOTHING])[rows], is_na)

    def sum(self, *, skipna: bool = True, min_count: int = 0, **_: Any) -> Any:
        return self._reduce("sum", skipna=skipna, min_count=min_count)

    def _reduce(
        self, name: str, *, skipna: bool = True, keepdims: bool = False, **more: Any
    ) -> Any:
        if name == "count" and not keepdims:
            return len(self) - int(self._contents.missing.sum())
        if name != "sum":
            raise TypeError(f"dtype 'resources' does not support operation '{name}'")
        total = self._sums(np.zeros(len(self), int), 1, more.get("min_count", 0), skipna)
        return total if keepdims else total[0]

    def _groupby_op(
        self, *, how: str, min_count: int, ngroups: int, ids: Array, **more: Any
    ) -> Any:
        if how == "sum":
            return self._sums(ids, ngroups, min_count, more.get("skipna", True))
        if how in ("first", "last"):
            rows = pd.arrays.IntegerArray(np.arange(len(self)), self.isna())
            chosen = rows._groupby_op(
                how=how, min_count=min_count, ngroups=ngroups, ids=ids, **more
            )
            return self.take(chosen.to_numpy(int, na_value=-1), allow_fill=True)
        raise TypeError(f"dtype 'resources' does not support operation '{how}'")

    # Arrow

    def __arrow_array__(self, type: Any = None) -> Any:
        from resalg._formats.arrow_extension import column_of

        return column_of(rows_of(self.resources, "resources"), self.isna())


def restored(resources: ResourceArray, missing: bytes) -> ResourcesArray:
    flags = np.unpackbits(np.frombuffer(missing, np.uint8), count=len(resources))
    return ResourcesArray(resources, flags.view(bool))


@cache
def _tell_dask() -> None:
    """It tries each step on a made-up frame first, and needs to be given values for that."""
    from dask.dataframe.dispatch import make_meta_dispatch, meta_nonempty
    from dask.dataframe.extensions import make_array_nonempty, make_scalar

    sample = Resources(cpus=1)
    make_array_nonempty.register(
        ResourcesDtype, lambda _: ResourcesArray(ResourceArray([sample] * 2))
    )
    for dispatch in (make_scalar, make_meta_dispatch, meta_nonempty):
        dispatch.register(Resources, lambda *_, **__: sample)


def series_of(resources: ResourceArray, index: Any, name: str | None) -> Any:
    return pd.Series(ResourcesArray(resources), index=index, name=name, copy=False)


_DTYPE = ResourcesDtype()
extensions.register_extension_dtype(ResourcesDtype)
if find_spec("pyarrow"):
    import_module("resalg._formats.arrow_extension")
