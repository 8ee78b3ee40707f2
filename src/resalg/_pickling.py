"""The stored form of every resalg object: a format version, a type name and plain state.

Pickles name `resalg._pickling.restore`, so that path must never move. State is made of built-in
values and other resalg objects, never of addresses or memory layout. To change a state's shape,
raise FORMAT_VERSION and register a migration from the version before.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from resalg._errors import ParseError, shown

FORMAT_VERSION = 6

_restorers: dict[str, Callable[..., Any]] = {}
_migrations: dict[tuple[str, int], Callable[..., tuple[Any, ...]]] = {}


def register(type_name: str, restorer: Callable[..., Any]) -> None:
    """Name the function that rebuilds a type from its state."""
    _restorers[type_name] = restorer


def register_migration(type_name: str, version: int, step: Callable[..., tuple[Any, ...]]) -> None:
    """Name the function that turns a type's state in one format into that of the next."""
    _migrations[type_name, version] = step


def reduced(type_name: str, *state: object) -> tuple[Any, ...]:
    """What `__reduce__` returns."""
    return restore, (FORMAT_VERSION, type_name, state)


def restore(version: int, type_name: str, state: tuple[Any, ...]) -> Any:
    """Rebuild a pickled object."""
    if type_name not in _restorers:
        # Each type registers itself when it is loaded.
        import_module("resalg.slurm" if str(type_name).startswith("slurm.") else "resalg._public")
    if version not in range(1, FORMAT_VERSION + 1) or type_name not in _restorers:
        raise ParseError(
            f"this {shown(type_name)} pickle has format {shown(version)}, and this resalg reads "
            f"up to format {FORMAT_VERSION}: upgrade resalg"
        )
    try:
        for older in range(version, FORMAT_VERSION):
            if step := _migrations.get((type_name, older)):
                state = step(*state)
        return _restorers[type_name](*state)
    except (TypeError, LookupError, AttributeError) as error:
        raise ParseError(f"this {shown(type_name)} pickle is damaged: {error}") from None
