"""From each earlier format of a pickled cluster to the next."""

from typing import Any

from resalg._core import Request, Resource
from resalg._ledger import state_from_format_1
from resalg._pickling import register_migration


def _from_format_1(per_task: Request | None, excluded: Any, *agents: Any) -> tuple[Any, ...]:
    return (state_from_format_1(*agents) | {"per task": per_task, "excluded": excluded},)


def _from_format_2(state: dict[str, Any]) -> tuple[Any, ...]:
    return (state | {"lists use": True, "accounts": [], "task accounts": []},)


def _from_format_3(state: dict[str, Any]) -> tuple[Any, ...]:
    devices = {
        slot: {name: dict(enumerate(held)) for name, held in by_name.items()}
        for slot, by_name in state["devices"].items()
    }
    return (state | {"devices": devices, "cells": []},)


def _from_format_4(state: dict[str, Any]) -> tuple[Any, ...]:
    size, amounts, attributes = state["table"]
    lanes = [((name, 0, Resource(name, 1)._traits, 0), (8, data)) for name, data in amounts.items()]
    return (state | {"table": ((size, lanes, []), None, attributes)},)


register_migration("Cluster", 1, _from_format_1)
register_migration("Cluster", 2, _from_format_2)
register_migration("Cluster", 3, _from_format_3)
register_migration("Cluster", 4, _from_format_4)
register_migration("Accounts", 3, lambda of: _from_format_3(of) if type(of) is dict else (of,))
register_migration("Accounts", 4, lambda of: _from_format_4(of) if type(of) is dict else (of,))
