"""Exact, fast arithmetic on cluster resources, by the rules of Apache Mesos."""

import importlib as _importlib
import typing as _typing

from resalg import _startup as _startup  # first, since the rest takes a while
from resalg import operations
from resalg._api import plans as _plans  # noqa: F401  (it registers its pickles)
from resalg._api.accounts import Accounts
from resalg._api.cluster import Cluster
from resalg._api.conversion import Conversion, Operation
from resalg._api.pack import Pack
from resalg._api.records import Agent, Explanation, Placement, Workload
from resalg._api.replay import replay
from resalg._api.replay_result import Replay
from resalg._api.rules import Apart, AtMost, HostPort, Near, Spread
from resalg._api.task import Task
from resalg._api.trace import Trace
from resalg._core import (
    Block,
    DiskSource,
    ExistingVolume,
    Limits,
    PathDisk,
    Quantities,
    Ranges,
    Request,
    Reservation,
    Resource,
    Resources,
    Volume,
    WholeDisk,
)
from resalg._errors import (
    InsufficientResources,
    InvalidResource,
    LimitExceeded,
    ParseError,
    ResourceError,
    SnapshotWarning,
)
from resalg._formats.dicts import from_dicts, parse, to_dicts
from resalg._formats.operation_dicts import operation_from_dict, operation_to_dict
from resalg._ledger import Running

if _typing.TYPE_CHECKING:
    from resalg._formats.operation_messages import operation_from_proto, operation_to_proto
    from resalg._formats.proto import from_proto, to_proto
    from resalg._snapshots.read import read_cluster, read_snapshot, read_tasks
    from resalg._snapshots.snapshot import Snapshot
    from resalg._snapshots.traces import read_trace
    from resalg._sweep import replay_each, sweep

__version__ = "0.2.0"

__all__ = [
    "Accounts",
    "Agent",
    "Apart",
    "AtMost",
    "Block",
    "Cluster",
    "Conversion",
    "DiskSource",
    "ExistingVolume",
    "Explanation",
    "HostPort",
    "InsufficientResources",
    "InvalidResource",
    "LimitExceeded",
    "Limits",
    "Near",
    "Operation",
    "Pack",
    "ParseError",
    "PathDisk",
    "Placement",
    "Quantities",
    "Ranges",
    "Replay",
    "Request",
    "Reservation",
    "Resource",
    "ResourceError",
    "Resources",
    "Running",
    "Snapshot",
    "SnapshotWarning",
    "Spread",
    "Task",
    "Trace",
    "Volume",
    "WholeDisk",
    "Workload",
    "from_dicts",
    "from_proto",
    "operation_from_dict",
    "operation_from_proto",
    "operation_to_dict",
    "operation_to_proto",
    "operations",
    "parse",
    "read_cluster",
    "read_snapshot",
    "read_tasks",
    "read_trace",
    "replay",
    "replay_each",
    "sweep",
    "to_dicts",
    "to_proto",
]

# These need protobuf or the file readers, which are loaded on first use.
_LAZY = {
    "from_proto": "_formats.proto",
    "to_proto": "_formats.proto",
    "operation_from_proto": "_formats.operation_messages",
    "operation_to_proto": "_formats.operation_messages",
    "read_cluster": "_snapshots.read",
    "read_snapshot": "_snapshots.read",
    "Snapshot": "_snapshots.snapshot",
    "read_tasks": "_snapshots.read",
    "read_trace": "_snapshots.traces",
    "replay_each": "_sweep",
    "sweep": "_sweep",
}

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("messages", "planning"):
            return _importlib.import_module(f"resalg.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module 'resalg' has no attribute {name!r}")
        value = globals()[name] = getattr(_importlib.import_module(f"resalg.{_LAZY[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})
