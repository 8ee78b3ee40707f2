"""The public names that need neither protobuf nor the file readers."""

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
from resalg._api.simulation import Simulation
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
    "Simulation",
    "SnapshotWarning",
    "Spread",
    "Task",
    "Trace",
    "Volume",
    "WholeDisk",
    "Workload",
    "from_dicts",
    "operation_from_dict",
    "operation_to_dict",
    "operations",
    "parse",
    "replay",
    "to_dicts",
]
