"""The columns of mappings, of arrays, and of pandas, Polars and Arrow tables, importing none."""

import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from resalg._errors import INPUT_FAULTS, ResourceError, shown, wrong_type
from resalg._formats.arrow_in import chunks_in, is_arrow
from resalg._formats.columns import Column, Plain, Structs, looked_up

_CELLS_AT_ONCE = 4096
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # how it saves one that has no name


class Chunks(list[Column]):
    """One column, in one or more pieces."""

    def size(self) -> int:
        return sum(map(len, self))

    def each(self) -> Iterator[Any]:
        """Each cell, as Python has it."""
        for chunk in self:
            for start in range(0, len(chunk), _CELLS_AT_ONCE):
                yield from chunk.at(slice(start, start + _CELLS_AT_ONCE)).objects()


def _pandas_classes() -> tuple[type, ...]:
    if (pandas := sys.modules.get("pandas")) is None:
        return ()
    return pandas.DataFrame, pandas.Series, pandas.Index, pandas.api.extensions.ExtensionArray


def _is_pandas(source: object) -> bool:
    return isinstance(source, _pandas_classes())


def columns_in(table: Any, what: str) -> dict[str, Any]:
    """By heading. Each is yet to go through `chunks_of`."""
    if isinstance(table, Mapping):
        return dict(table)
    if isinstance(table, np.ndarray) and table.dtype.names:
        return {name: table[name] for name in table.dtype.names}
    if hasattr(table, "collect") and not is_arrow(table):
        raise wrong_type(what, "a table that has been collected", table)
    # pandas would export its index too, and neither it nor Polars can export Python objects.
    if is_arrow(table) and not (_is_pandas(table) or hasattr(table, "get_column")):
        batches = [chunk for chunk in chunks_in(table) if isinstance(chunk, Structs)]
        if batches:
            return {
                name: Chunks(batch.fields[name].with_nulls(batch.nulls) for batch in batches)
                for name in batches[0].fields
                if not _PANDAS_INDEX.fullmatch(name)
            }
    names = getattr(table, "column_names", getattr(table, "columns", None))
    if names is None:
        raise wrong_type(what, "a mapping of name to array, or a table", table)
    if len(set(names)) < len(names):
        raise ResourceError(f"{what} has two columns of one name")
    return {name: table[name] for name in names if not _PANDAS_INDEX.fullmatch(str(name))}


def _of_pandas(values: Any) -> Chunks:
    """A Series, an Index or an extension array. NumPy would make floats of its integers."""
    array = getattr(values, "array", values)
    if isinstance(values.dtype, np.dtype):
        return Chunks([Plain(None, np.asarray(values))])
    if hasattr(array, "categories"):
        known = array.categories
        (categories,) = _of_pandas(
            known if isinstance(known.dtype, np.dtype) else known.astype(object)
        )
        return Chunks([looked_up(categories, array.codes, array.codes < 0)])
    if getattr(array.dtype, "storage", None) == "pyarrow":
        return Chunks(chunks_in(array.__arrow_array__()))
    if array.dtype.kind in "iuf" and hasattr(array.dtype, "numpy_dtype"):
        numbers = array.to_numpy(array.dtype.numpy_dtype, na_value=0)
        return Chunks([Plain(None, numbers).with_nulls(np.asarray(array.isna()))])
    is_sparse = hasattr(array, "sp_values") and array.fill_value is not sys.modules["pandas"].NA
    return Chunks([Plain(None, np.asarray(array, None if is_sparse else object))])


def chunks_of(values: Any, what: str) -> Chunks:
    if isinstance(values, Chunks):
        return values
    if hasattr(values, "to_list") and str(getattr(values, "dtype", "")) == "Object":  # of Polars
        values = values.to_list()
    if isinstance(values, (list, tuple)):  # NumPy would make floats, strings or a matrix of them
        return Chunks([Plain(None, np.fromiter(values, object, len(values)))])
    try:
        if _is_pandas(values) and getattr(values, "ndim", 0) == 1:
            return _of_pandas(values)
        if is_arrow(values) and not _is_pandas(values):
            return Chunks(chunks_in(values))
    except INPUT_FAULTS as error:
        error.args = (f"{what}: {error}",)
        raise
    if (array := np.asarray(values)).ndim == 0:
        raise wrong_type(what, "an array", values)
    if array.ndim != 1:
        raise ResourceError(f"{what} must be one-dimensional, not of shape {array.shape}")
    masked = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
    return Chunks([Plain(masked, array)])


def column_called(heading: object) -> str:
    return f"column {shown(heading)}"


def common_size(sizes: Mapping[str, int]) -> int:
    """`sizes` are by what each column is called."""
    firsts: dict[int, str] = {}
    for what, size in sizes.items():
        firsts.setdefault(size, what)
        if len(firsts) > 1:
            raise ResourceError(" but ".join(f"{each} has {n} rows" for n, each in firsts.items()))
    return max(firsts, default=0)
