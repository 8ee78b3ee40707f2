"""NumPy arrays from and for mappings and pandas, polars and Arrow tables, importing none."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resalg._api.task import priority_of
from resalg._errors import ResourceError, shown, wrong_type
from resalg._ledger import Running

Array = NDArray[Any]


def _by_name(table: Any, what: str) -> dict[str, Any]:
    if isinstance(table, Mapping):
        return dict(table)
    if isinstance(table, np.ndarray) and table.dtype.names:
        names = table.dtype.names
    elif hasattr(table, "column_names"):  # Arrow, whose `columns` are the arrays themselves
        names = table.column_names
    elif hasattr(table, "columns"):
        names = table.columns
    else:
        raise wrong_type(what, "a mapping of name to array, or a table", table)
    if len(set(names)) < len(names):
        raise ResourceError(f"{what} has two columns of one name")
    return {name: table[name] for name in names}


def _converted(values: Any) -> Array:
    """NumPy would turn mixed values into floats or strings, and lose digits or Nones."""
    if hasattr(values, "to_pylist") and hasattr(values, "type"):  # Arrow
        if hasattr(values.type, "index_type"):  # NumPy gets another row's value for a null
            values = values.cast(values.type.value_type)
        if values.null_count and "int" in str(values.type):
            values = values.to_pylist()
    array = np.asarray(values, dtype=object if isinstance(values, (list, tuple)) else None)
    if array.dtype == np.float64 and hasattr(values, "to_list") and (abs(array) >= 2**53).any():
        # pandas and polars make floats of the integers beside a null.
        exact = values.astype(object) if hasattr(values, "astype") else values
        return np.asarray(exact.to_list(), dtype=object)
    return array


def _array(values: Any, what: str) -> Array:
    if np.ma.is_masked(values):
        raise ResourceError(f"{what} has masked values")
    array = _converted(values)
    if array.ndim == 0:
        raise wrong_type(what, "an array", values)
    if array.ndim != 1:
        raise ResourceError(f"{what} must be one-dimensional, not of shape {array.shape}")
    return array


def _popped(columns: dict[str, Any], name: str) -> Any:
    if name not in columns:
        raise ResourceError(f"the table has no column {shown(name)}")
    return columns.pop(name)


def split_columns(
    table: Any, ids: Any, attributes: Any
) -> tuple[int, dict[str, Array], Array | None, dict[str, Array]]:
    """The number of agents, then the resource columns, the ids and the attribute columns."""
    columns = _by_name(table, "columns")
    if isinstance(ids, str):
        ids = _popped(columns, ids)
    if isinstance(attributes, (list, tuple)):
        attributes = {name: _popped(columns, name) for name in attributes}
    texts = {} if attributes is None else _by_name(attributes, "attributes")

    lengths: dict[int, str] = {}

    def checked(values: Any, what: str) -> Array:
        array = _array(values, what)
        lengths.setdefault(len(array), what)
        if len(lengths) > 1:
            raise ResourceError(" but ".join(f"{w} has {n} rows" for n, w in lengths.items()))
        return array

    amounts = {name: checked(values, f"column {shown(name)}") for name, values in columns.items()}
    texts = {name: checked(values, f"attribute {shown(name)}") for name, values in texts.items()}
    id_array = None if ids is None else checked(ids, "ids")
    return max(lengths, default=0), amounts, id_array, texts


def task_columns(running: Sequence[Running]) -> dict[str, Array]:
    columns: dict[str, Array] = {"id": np.array([item.id for item in running], np.int64)}
    for key in ("name", "agent"):
        columns[key] = np.array([getattr(item, key) for item in running], object)
    for key in ("namespace", "owner"):
        columns[key] = np.array([getattr(item.task, key, None) for item in running], object)
    columns["priority"] = np.array([priority_of(item) for item in running], np.int64)
    if any(item.account is not None for item in running):
        columns["account"] = np.array([item.account for item in running], object)
    taken = _amount_columns([item.taken.quantities() for item in running], "taken")
    shares = [getattr(item.task, "shares", None) or {} for item in running]
    return columns | taken | _amount_columns(shares, "share")


def _amount_columns(rows: Sequence[Mapping[str, float]], suffix: str) -> dict[str, Array]:
    columns: dict[str, Array] = defaultdict(lambda: np.zeros(len(rows)))
    for row, amounts in enumerate(rows):
        for name, amount in amounts.items():
            columns[name][row] = amount
    return {f"{name}_{suffix}": columns[name] for name in sorted(columns)}
