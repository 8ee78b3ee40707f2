"""A cluster's ids and attributes from columns, and its tasks as columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resalg._api.task import priority_of
from resalg._errors import ResourceError, shown
from resalg._formats.tables import chunks_of, columns_in
from resalg._ledger import Running

Array = NDArray[Any]


def _popped(columns: dict[str, Any], name: str) -> Any:
    if name not in columns:
        raise ResourceError(f"the table has no column {shown(name)}")
    return columns.pop(name)


def texts_in(
    columns: dict[str, Any], ids: Any, attributes: Any, sizes: dict[str, int]
) -> tuple[list[Any] | None, dict[str, list[Any]]]:
    """The ids and the attributes. Those that name columns take them out. Adds their lengths."""
    if isinstance(ids, str):
        ids = _popped(columns, ids)
    if isinstance(attributes, (list, tuple)):
        attributes = {name: _popped(columns, name) for name in attributes}

    def listed(values: Any, what: str) -> list[Any]:
        sizes[what] = len(found := list(chunks_of(values, what).each()))
        return found

    given = {} if attributes is None else columns_in(attributes, "attributes")
    texts = {name: listed(values, f"attribute {shown(name)}") for name, values in given.items()}
    return None if ids is None else listed(ids, "ids"), texts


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
