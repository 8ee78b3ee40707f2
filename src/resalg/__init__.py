"""Exact, fast arithmetic on cluster resources, by the rules of Apache Mesos."""

# Each name is loaded on first use. So the command can answer Ctrl-C while NumPy is being imported,
# and a program that reads no file or message doesn't pay for those readers.

import importlib as _importlib
import sys as _sys
import typing as _typing

__version__ = "0.3.0"

_HOMES = {  # of the names that aren't in _public.py
    "ResourceArray": "_api.array",
    "from_bytes": "_formats.proto",
    "to_bytes": "_formats.proto",
    "from_proto": "_formats.proto",
    "to_proto": "_formats.proto",
    "operation_from_proto": "_formats.operation_messages",
    "operation_to_proto": "_formats.operation_messages",
    "read_cluster": "_snapshots.read",
    "read_snapshot": "_snapshots.read",
    "Snapshot": "_snapshots.snapshot",
    "read_tasks": "_snapshots.read",
    "read_trace": "_snapshots.read",
    "replay_each": "_sweep",
    "sweep": "_sweep",
}

if _typing.TYPE_CHECKING:
    from resalg._api.array import ResourceArray as ResourceArray
    from resalg._formats.operation_messages import operation_from_proto as operation_from_proto
    from resalg._formats.operation_messages import operation_to_proto as operation_to_proto
    from resalg._formats.proto import from_bytes as from_bytes
    from resalg._formats.proto import from_proto as from_proto
    from resalg._formats.proto import to_bytes as to_bytes
    from resalg._formats.proto import to_proto as to_proto
    from resalg._public import *  # noqa: F403
    from resalg._snapshots.read import read_cluster as read_cluster
    from resalg._snapshots.read import read_snapshot as read_snapshot
    from resalg._snapshots.read import read_tasks as read_tasks
    from resalg._snapshots.read import read_trace as read_trace
    from resalg._snapshots.snapshot import Snapshot as Snapshot
    from resalg._sweep import replay_each as replay_each
    from resalg._sweep import sweep as sweep
else:

    def __getattr__(name: str) -> object:
        if name in ("messages", "pandas", "planning", "slurm"):
            return _importlib.import_module(f"resalg.{name}")
        if name.startswith("_") and name != "__all__":
            raise AttributeError(f"module 'resalg' has no attribute {name!r}")
        public = _importlib.import_module("resalg._public")
        globals().update({each: getattr(public, each) for each in public.__all__})
        globals()["__all__"] = sorted([*public.__all__, *_HOMES])
        if name in _HOMES:
            globals()[name] = getattr(_importlib.import_module(f"resalg.{_HOMES[name]}"), name)
        if name == "ResourceArray" and "pandas" in _sys.modules:
            _importlib.import_module("resalg.pandas")  # so that `read_parquet` knows the type
        if name not in globals():
            raise AttributeError(f"module 'resalg' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})
