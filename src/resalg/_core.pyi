"""Types for the compiled core. `make stubs` copies the docstrings here, where editors look."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, ClassVar, Literal, TypeAlias, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from resalg._api.conversion import Conversion
from resalg._helpers.read_only import Pairs

_Amount: TypeAlias = float | Decimal | Fraction | np.integer[Any] | np.floating[Any] | str
_Members: TypeAlias = Iterable[int | tuple[int, int] | range] | NDArray[np.integer[Any]] | str
_Value: TypeAlias = _Amount | _Members | Iterable[str]
_Labels: TypeAlias = Mapping[str, str | None] | Iterable[tuple[str, str | None]]
_Held: TypeAlias = Resources | Resource
_Root: TypeAlias = tuple[str | None] | None

@final
class Ranges:
    """An immutable set of integers in 0..2**64-1, such as ports, stored as intervals.

    `source` is text like "[1-5, 80]"; an iterable of integers, inclusive (first, last) pairs or
    `range` objects; or an integer array of shape (n,) or (n, 2). It reads like a frozenset.
    """

    def __new__(cls, source: _Members = ()) -> Ranges: ...
    def union(*many: _Members) -> Ranges:
        """Merge any number of Ranges, or of anything that `Ranges` accepts, in one pass."""

    def isdisjoint(self, other: _Members, /) -> bool:
        """Whether no member is also in `other`."""

    @property
    def size(self) -> int:
        """The number of members, even past what `len` can return."""

    @property
    def intervals(self) -> NDArray[np.uint64]:
        """The sorted, inclusive (first, last) pairs, as a read-only (n, 2) uint64 array."""

    def _pairs(self) -> list[tuple[int, int]]: ...
    def __or__(self, other: Ranges, /) -> Ranges: ...
    def __and__(self, other: Ranges, /) -> Ranges: ...
    def __sub__(self, other: Ranges, /) -> Ranges: ...
    def __le__(self, other: Ranges, /) -> bool: ...
    def __lt__(self, other: Ranges, /) -> bool: ...
    def __ge__(self, other: Ranges, /) -> bool: ...
    def __gt__(self, other: Ranges, /) -> bool: ...
    def __contains__(self, member: object, /) -> bool: ...
    def __iter__(self) -> Iterator[int]: ...
    def __len__(self) -> int: ...
    def __bool__(self) -> bool: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class Reservation:
    """A claim on a resource for `role`: dynamic (made by an operation) or static (by the agent).

    `labels` is a mapping or (key, value) pairs. No labels and empty labels are different kinds.
    """

    def __new__(
        cls,
        role: str,
        *,
        dynamic: bool = True,
        principal: str | None = None,
        labels: _Labels | None = None,
    ) -> Reservation: ...
    @property
    def role(self) -> str: ...
    @property
    def dynamic(self) -> bool: ...
    @property
    def principal(self) -> str | None: ...
    @property
    def labels(self) -> Mapping[str, str] | None:
        """The labels as a read-only mapping, or None."""

    @property
    def _pairs(self) -> Pairs | None: ...
    def _carries(self, labels: _Labels | None) -> bool: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class DiskSource:
    """Where disk space comes from. `type` is "PATH", "MOUNT", "BLOCK" or "RAW"."""

    def __new__(
        cls,
        type: Literal["PATH", "MOUNT", "BLOCK", "RAW"],
        *,
        root: str | None = None,
        vendor: str | None = None,
        id: str | None = None,
        profile: str | None = None,
        metadata: _Labels | None = None,
    ) -> DiskSource: ...
    @property
    def type(self) -> str: ...
    @property
    def root(self) -> str | None:
        """The directory of a PATH or MOUNT disk, or None."""

    @property
    def vendor(self) -> str | None: ...
    @property
    def id(self) -> str | None: ...
    @property
    def profile(self) -> str | None: ...
    @property
    def metadata(self) -> Mapping[str, str] | None:
        """The storage plugin's labels as a read-only mapping, or None."""

    @property
    def _pairs(self) -> Pairs | None: ...
    @property
    def _path(self) -> _Root: ...
    @property
    def _mount(self) -> _Root: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class Volume:
    """A persistent volume's id, and how a task uses it. `mode` is "RW" or "RO".

    Only the id is part of a resource's kind.
    """

    def __new__(
        cls,
        id: str,
        container_path: str | None = None,
        *,
        mode: Literal["RW", "RO"] = "RW",
        principal: str | None = None,
    ) -> Volume: ...
    @property
    def id(self) -> str: ...
    @property
    def container_path(self) -> str | None: ...
    @property
    def mode(self) -> str: ...
    @property
    def principal(self) -> str | None: ...
    @property
    def _host_path(self) -> str | None: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class Traits:
    reservations: tuple[Reservation, ...]
    allocation_role: str | None
    source: DiskSource | None
    volume: Volume | None
    provider_id: str | None
    disk_wire: bytes | None
    revocable: bool
    shared: bool
    blank_disk: bool
    blank_allocation: bool

@final
class Resource:
    """One named number, Ranges or set of str, with its reservations and other metadata."""

    def __new__(
        cls,
        name: str,
        value: _Value,
        *,
        reservations: Iterable[Reservation] = (),
        allocation_role: str | None = None,
        revocable: bool = False,
        shared: bool = False,
        source: DiskSource | None = None,
        volume: Volume | None = None,
        provider_id: str | None = None,
    ) -> Resource: ...
    @property
    def name(self) -> str:
        """The name, such as "cpus"."""

    @property
    def value(self) -> float | Ranges | frozenset[str]:
        """A float, a Ranges or a frozenset of str."""

    @property
    def reservations(self) -> tuple[Reservation, ...]:
        """The stack of reservations, from the first made to the most refined."""

    @property
    def role(self) -> str:
        """The last reservation's role, or "*"."""

    @property
    def allocation_role(self) -> str | None:
        """The role that this is allocated to, or None."""

    @property
    def source(self) -> DiskSource | None:
        """The DiskSource, or None."""

    @property
    def volume(self) -> Volume | None:
        """The Volume, or None."""

    @property
    def provider_id(self) -> str | None:
        """The resource provider's id, or None."""

    @property
    def is_revocable(self) -> bool:
        """Whether this can be taken back from a running task."""

    @property
    def is_shared(self) -> bool:
        """Whether this is a volume that several tasks may use at once."""

    @property
    def is_reserved(self) -> bool:
        """Whether there is any reservation."""

    @property
    def is_dynamically_reserved(self) -> bool:
        """Whether the last reservation is dynamic."""

    @property
    def has_refined_reservations(self) -> bool:
        """Whether there is more than one reservation."""

    @property
    def is_persistent_volume(self) -> bool:
        """Whether this is a persistent volume."""

    @property
    def is_shareable(self) -> bool:
        """Whether this is of a sort that can be shared, which only persistent volumes are."""

    @property
    def is_divisible(self) -> bool:
        """False for MOUNT and BLOCK disks, RAW disks with an id, and persistent volumes."""

    @property
    def _traits(self) -> Traits: ...
    @property
    def _exact(self) -> int | Ranges | frozenset[str]: ...
    def is_allocatable_to(self, role: str) -> bool:
        """Whether this is unreserved, or reserved to `role` or an ancestor of it."""

    def replace(self, **changes: Any) -> Resource:
        """A copy with some of the constructor's arguments changed."""

    def bare_disk(self) -> Resource:
        """This without its persistent volume and sharing. The disk source stays."""

    def shrink(self, amount: _Amount) -> Resource | None:
        """This cut down to at most `amount`, or None if it is larger and can't be divided."""

    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@disjoint_base
class Packed:
    def __bool__(self) -> bool: ...

@final
class Resources(Packed):
    """An immutable collection of resources, in which those of one kind are combined.

    `source` is text like "cpus(web):1; mem:8Gi; ports:[80-90]", a Resource, an iterable of them,
    or a mapping of name to value. In `amounts` a list means those members: ports=[80, 443].
    `a + b` adds, `a - b` subtracts and clamps at nothing, and `a & b` is what both have.
    Comparisons go by containment. Iteration gives one Resource per copy, in canonical order.
    """

    ndim: ClassVar[int]

    def __new__(
        cls,
        source: str | Resource | Iterable[_Held] | Mapping[str, _Value] = (),
        /,
        **amounts: _Value,
    ) -> Resources: ...
    @staticmethod
    def sum(values: Iterable[_Held] | Mapping[Any, _Held], /) -> Resources:
        """The total of an iterable, or a mapping's values, in one pass."""

    def subtract(self, other: _Held, /) -> Resources:
        """`self - other` if all of `other` is there; else raise InsufficientResources."""

    def __add__(self, other: _Held, /) -> Resources: ...
    def __radd__(self, other: Resource | int, /) -> Resources: ...
    def __sub__(self, other: _Held, /) -> Resources: ...
    def __and__(self, other: _Held, /) -> Resources: ...
    def contains(self, other: _Held | Quantities, /) -> bool:
        """Whether all of `other` is here: Resources, a Resource, or Quantities over all roles."""

    def count(self, resource: Resource, /) -> int:
        """The copies of an indivisible resource; for any other, 1 if exactly that value is held."""

    def __contains__(self, other: _Held | Quantities, /) -> bool: ...
    def __le__(self, other: _Held, /) -> bool: ...
    def __lt__(self, other: _Held, /) -> bool: ...
    def __ge__(self, other: _Held, /) -> bool: ...
    def __gt__(self, other: _Held, /) -> bool: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Resource]: ...
    def get(self, name: str) -> float | Ranges | frozenset[str] | None:
        """The value of a name over all roles, or None."""

    def names(self) -> frozenset[str]:
        """The set of names."""

    def types(self) -> dict[str, str]:
        """Each name's type: "SCALAR", "RANGES" or "SET"."""

    def quantities(self) -> Quantities:
        """The amount of each name, without metadata. Members are counted."""

    @property
    def cpus(self) -> float:
        """The cpus over all roles, or 0.0."""

    @property
    def gpus(self) -> float:
        """The gpus over all roles, or 0.0."""

    @property
    def mem(self) -> float:
        """The memory in MiB over all roles, or 0.0."""

    @property
    def disk(self) -> float:
        """The disk in MiB over all roles, or 0.0."""

    @property
    def ports(self) -> Ranges:
        """The ports over all roles, or an empty Ranges."""

    @property
    def ephemeral_ports(self) -> Ranges:
        """The ephemeral ports over all roles, or an empty Ranges."""

    def filter(self, predicate: Callable[[Resource], object]) -> Resources:
        """The resources for which `predicate(resource)` is true."""

    def named(self, name: str) -> Resources:
        """The resources with this name."""

    def scalars(self) -> Resources:
        """The resources that are numbers."""

    def reserved(self, role: str | None = None) -> Resources:
        """The reserved resources, or those whose last reservation is for exactly `role`."""

    def unreserved(self) -> Resources:
        """The resources with no reservation."""

    def allocatable_to(self, role: str) -> Resources:
        """The resources that are unreserved, or reserved to `role` or an ancestor of it."""

    def reserved_to_subtree(self, role: str) -> Resources:
        """The resources reserved to `role` or a descendant of it."""

    def allocated_to_subtree(self, role: str) -> Resources:
        """The resources allocated to `role` or a descendant of it."""

    def persistent_volumes(self) -> Resources:
        """The persistent volumes."""

    def revocable(self) -> Resources:
        """The revocable resources."""

    def non_revocable(self) -> Resources:
        """The resources that aren't revocable."""

    def shared(self) -> Resources:
        """The shared volumes."""

    def non_shared(self) -> Resources:
        """Everything but the shared volumes."""

    def reservations(self) -> dict[str, Resources]:
        """The reserved resources, by the role of their last reservation."""

    def allocations(self) -> dict[str, Resources]:
        """The resources by allocation role. Raises InvalidResource if one has none."""

    def allocate(self, role: str) -> Resources:
        """Everything allocated to `role`."""

    def unallocate(self) -> Resources:
        """Everything without its allocation role."""

    def push_reservation(self, reservation: Reservation) -> Resources:
        """Everything with one more reservation on its stack."""

    def pop_reservation(self) -> Resources:
        """Everything without its last reservation. Raises InvalidResource if one has none."""

    def to_unreserved(self) -> Resources:
        """Everything without any of its reservations."""

    def stripped_scalars(self, *, keep_roles: bool = False) -> Resources:
        """Each scalar's name and amount. `keep_roles` also keeps the role and revocability."""

    def shrink_to(self, target: Quantities | Limits, /) -> Resources:
        """As much of each scalar as Quantities or Limits allow, reserved first.

        A scalar that the target doesn't name is dropped by Quantities and kept by Limits.
        """

    def apply(self, *conversions: Conversion) -> Resources:
        """The result of conversions or operations, in order. Raises if one can't be made."""

    def find(self, targets: _Held) -> Resources | None:
        """The pieces that match `targets` apart from reservations, or None if some are missing.

        Each target draws on its own role, then on the unreserved, then on other roles.
        """

    def fits(self, request: Request) -> bool:
        """Whether `take(request)` would succeed."""

    def take(self, request: Request) -> tuple[Resources, Resources]:
        """Cut a request out, and return (taken, rest). Raises InsufficientResources."""

    def take_each(self, requests: Iterable[Request]) -> tuple[list[Resources], Resources]:
        """Cut several requests out together, and return (list of taken, rest). All or nothing."""

    def shortfall(self, request: Request) -> Quantities:
        """How much of each name is missing for a request; empty if it fits."""

    def capacity(self, request: Request) -> int:
        """How many times `take(request)` would succeed in a row."""

    def _counted(self) -> list[tuple[Resource, int]]: ...

class Amounts(Packed, Mapping[str, float]):
    def __getitem__(self, name: str, /) -> float: ...
    def __iter__(self) -> Iterator[str]: ...
    def __len__(self) -> int: ...
    def __hash__(self) -> int: ...
    def _pairs(self) -> list[tuple[str, int]]: ...

@final
class Quantities(Amounts):
    """A read-only mapping of name to amount, for totals and shares. A missing name counts as 0.

    It is built like Resources, from text, a mapping or keywords. Members are counted.
    `a & b` has the less of each name, `a | b` the more, and `a * n` is n times each.
    """

    def __new__(
        cls, source: str | Mapping[str, _Value] | _Held | tuple[()] = (), /, **amounts: _Value
    ) -> Quantities: ...
    @staticmethod
    def sum(
        values: Iterable[_Held | Quantities] | Mapping[Any, _Held | Quantities], /
    ) -> Quantities:
        """The total of an iterable, or a mapping's values, of Resources or Quantities."""

    def contains(self, other: Quantities | _Held, /) -> bool:
        """Whether there is at least as much of every name as in `other`."""

    def dominant_share(
        self, total: Quantities | _Held, *, exclude: Iterable[str] = ("ports", "ephemeral_ports")
    ) -> float:
        """The largest own / total over the names that `total` has, less those excluded."""

    def __and__(self, other: Quantities, /) -> Quantities: ...
    def __or__(self, other: Quantities, /) -> Quantities: ...
    def __mul__(self, times: int, /) -> Quantities: ...
    def __rmul__(self, times: int, /) -> Quantities: ...
    def __add__(self, other: Quantities, /) -> Quantities: ...
    def __radd__(self, other: int, /) -> Quantities: ...
    def __sub__(self, other: Quantities, /) -> Quantities: ...
    def __le__(self, other: Quantities, /) -> bool: ...
    def __lt__(self, other: Quantities, /) -> bool: ...
    def __ge__(self, other: Quantities, /) -> bool: ...
    def __gt__(self, other: Quantities, /) -> bool: ...

@final
class Limits(Amounts):
    """A read-only mapping of name to the most allowed. A missing name is unlimited; 0 is kept.

    It is built like Resources, from text, a mapping or keywords.
    """

    def __new__(
        cls, source: str | Mapping[str, _Value] | _Held | tuple[()] = (), /, **amounts: _Value
    ) -> Limits: ...
    def contains(self, other: Quantities | Limits | _Held, /) -> bool:
        """Whether Quantities are within these limits, or other Limits are at least as strict."""

    def __sub__(self, other: Quantities, /) -> Limits: ...

@final
class Block:
    """A want of `size` consecutive members of `name`, starting at a multiple of `align`."""

    def __new__(cls, name: str, size: int, *, align: int = 1) -> Block: ...
    @property
    def name(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def align(self) -> int: ...

@final
class WholeDisk:
    """A want of one exclusive MOUNT, BLOCK or RAW disk of at least `size`."""

    def __new__(
        cls,
        size: _Amount,
        *,
        type: Literal["MOUNT", "BLOCK", "RAW"] = "MOUNT",
        profile: str | None = None,
    ) -> WholeDisk: ...
    @property
    def size(self) -> float:
        """The size in MiB."""

    @property
    def type(self) -> str:
        """The type of disk source."""

    @property
    def profile(self) -> str | None: ...

@final
class PathDisk:
    """A want of `size` from one PATH disk."""

    def __new__(cls, size: _Amount, *, profile: str | None = None) -> PathDisk: ...
    @property
    def size(self) -> float:
        """The size in MiB."""

    @property
    def profile(self) -> str | None: ...

@final
class ExistingVolume:
    """A want of the persistent volume with this id."""

    def __new__(cls, id: str) -> ExistingVolume: ...
    @property
    def id(self) -> str: ...

@final
class Request:
    """What one task wants, prepared once and reused against any offer or cluster.

    A want is text, a mapping, a Block, WholeDisk, PathDisk or ExistingVolume. A number asks for
    that amount, or for any that many members; a Ranges, list or set asks for exactly those.
    The request draws on what is allocatable to `role`, on revocable resources for just the names
    in `revocable`, and on labelled reservations only if they carry all of `labels`.
    `name` is a label for reports, and no part of `==`.
    """

    def __new__(
        cls,
        *wants: str | Mapping[str, _Value] | Block | WholeDisk | PathDisk | ExistingVolume,
        role: str = "*",
        revocable: Iterable[str] = (),
        labels: _Labels | None = None,
        name: str | None = None,
        cpus: _Amount | None = None,
        mem: _Amount | None = None,
        disk: _Amount | None = None,
        gpus: _Value | None = None,
        ports: _Value | None = None,
        ephemeral_ports: _Value | None = None,
        pods: _Amount | None = None,
    ) -> Request: ...
    @property
    def role(self) -> str: ...
    @property
    def name(self) -> str | None: ...
    def quantities(self) -> Quantities:
        """How much of each name is asked for. An ExistingVolume, of unknown size, adds none."""

    def _revocable_names(self) -> list[str]: ...
    def _named(self, name: str | None) -> Request: ...
    def _names(self) -> list[str]: ...
    def _without(self, names: frozenset[str]) -> Request: ...
    def _split(self) -> dict[str, Request]: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

def restore_resources(rows: Iterable[tuple[str, Traits, Any, int]]) -> Resources: ...
def restore_amounts(type_name: str, pairs: Iterable[tuple[str, int]]) -> Any: ...

_Array: TypeAlias = NDArray[Any]
_Cells: TypeAlias = _Array | Difference
_Kinds: TypeAlias = tuple[Kind, ...]
_Sign: TypeAlias = Literal["+", "-", "&"]
INTERVAL: np.dtype[np.void]

@final
class Kind: ...

class RowFault(Exception):
    """A kernel can't do this row. The rule for a single value then says why."""

    row: int

    def __init__(self, row: int) -> None: ...

@final
class Difference:
    """Stands for the cells of `a - b`, which are whole arrays of one width.

    These kernels wait for memory, and subtracting again in the cache is quicker than storing it.
    """

    def __new__(cls, a: _Array, b: _Array) -> Difference: ...
    @property
    def a(self) -> _Array: ...
    @property
    def b(self) -> _Array: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def itemsize(self) -> int: ...
    def __len__(self) -> int: ...

@final
class RowReader:
    def __new__(
        cls, size: int, lanes: list[tuple[Kind, Any]], scattered: list[tuple[_Kinds, _Array, Any]]
    ) -> RowReader: ...
    def row(self, row: int) -> Resources: ...
    def rows(self, start: int, stop: int) -> list[Resources]: ...
    def answer(self, request: Request, answers: _Array) -> None:
        """Ask each row whose answer isn't 0 yet: for bools whether it fits, or else how often."""

@final
class RowWriter:
    """A row may have one kind several times. After an error, the writer is of no more use."""

    def __new__(cls, first_row: int = 0) -> RowWriter: ...
    @property
    def size(self) -> int: ...
    def add_values(self, values: Iterable[object]) -> None:
        """Each is what Resources takes, or is missing."""

    def add_texts(self, addresses: _Array, sizes: _Array) -> None:
        """The caller keeps the UTF-8 at those addresses alive."""

    def add_cells(self, name: str, traits: Traits, cells: Iterable[object]) -> None:
        """Each is a value of one heading, or is missing."""

    def finished(self) -> list[tuple[_Kinds, _Array, _Array, _Array, tuple[str, ...]]]:
        """For each type of value: its kinds by code, keys, cells, pool and words."""

def core_count() -> int: ...
def free_idle_blocks() -> None:
    """For tests and benchmarks."""

def is_missing(value: object) -> bool:
    """None, NaN or pandas's NA."""

def combine_amounts(sign: _Sign, a: _Cells, b: _Cells) -> _Array:
    """`sign` is +, - or &."""

def keep_covering_amounts(flags: _Array, a: _Cells, b: _Cells) -> None:
    """Clear the flags of the rows where `a` is less than `b`."""

def limit_copies(copies: _Array, cells: _Cells, amount: int) -> None:
    """Lower each row's copies to how often its cell holds an amount, which is above 0."""

def sum_amounts(cells: _Cells, groups: _Array, group_count: int) -> _Array:
    """The fault is a group's."""

def amounts_of_numbers(numbers: _Array) -> _Array:
    """From float64, in which NaN is none, or int64 or uint64. The fault is an invalid amount."""

def numbers_of_amounts(cells: _Array) -> _Array:
    """The float nearest to each amount."""

def positions_in(keys: _Array, sought: _Array) -> _Array:
    """Where each sought key is among the keys, or -1. Both ascend."""

def combine_members(
    sign: _Sign, a: _Array, a_pool: _Array, b: _Array, b_pool: _Array
) -> tuple[_Array, _Array]:
    """`sign` is +, - or &. Returns the cells and the pool."""

def compact_members(cells: _Array, pool: _Array) -> tuple[_Array, _Array]:
    """The same lists in a new pool, in the order of the rows and with no gaps."""

def keep_covering_members(
    flags: _Array, a: _Array, a_pool: _Array, b: _Array, b_pool: _Array
) -> None:
    """Clear the flags of the rows where `a` lacks a member of `b`."""

def amounts_of_members(cells: _Array, pool: _Array) -> _Array:
    """How many each row has, in thousandths."""

def members_of_lists(
    starts: _Array, stops: _Array, firsts: _Array, lasts: _Array | None, largest: int
) -> tuple[_Array, _Array]:
    """Each row has the intervals from its start up to its stop, in any order.

    Without `lasts`, `firsts` is a pool. The fault is an inverted interval, or a member that is
    past `largest`, as a negative one is.
    """

def unite_members(
    cells: _Array, pool: _Array, groups: _Array, group_count: int
) -> tuple[_Array, _Array]: ...
def kind_parts(kind: Kind) -> tuple[str, int, Traits, int]:
    """The name, the value's type as a number, the traits, and the size of an indivisible one."""

def kind_with(name: str, value_type: int, traits: Traits, size: int) -> Kind:
    """From parts that may come from a file."""

def kind_of_heading(heading: str) -> tuple[str, Traits, bool]:
    """The name and the traits of resource text that ends before its colon, and whether it is of a
    volume or a whole disk. Like a key of a mapping, a heading with no brackets may be any name.
    """

def lanes_of(held: Resources) -> list[tuple[Kind, int | _Array]] | None:
    """Each entry's kind and its amount or pool; or None if one is a set, or is spelt."""

def highest_group(groups: _Array) -> int:
    """-1 if there are none. One that is negative or huge counts as 2**32-1."""

def is_spelt_kind(kind: Kind) -> bool: ...
def is_plain_kind(kind: Kind) -> bool: ...
def unallocated_kind(kind: Kind) -> Kind: ...
def sample_of(kind: Kind) -> Resource:
    """A scalar Resource with its name and traits."""

def in_canonical_order(kinds: _Kinds) -> tuple[_Kinds, _Array, _Array]:
    """Their distinct identities in order, each one's index among those, and which are spelt.

    It takes linear time for two ordered tuples one after the other.
    """

def code_of_kind(kinds: _Kinds, kind: Kind) -> int:
    """Its index among some identities that are in order, or -1."""

def names_of_kinds(kinds: _Kinds) -> set[str]: ...
def units_of_kinds(kinds: _Kinds) -> tuple[_Array | None, _Array]:
    """What `entry_quantity` multiplies each one's cell by, and whether it counts one copy at most;
    or two Nones, if all are divisible.
    """

def kinds_kept_by(keep: Callable[[Resources], Resources], kinds: _Kinds) -> _Array:
    """Whether each passes one of the filters of Resources. That sees them all as one value, which
    may be out of order, so it must keep or drop whole entries by their kinds.
    """

def drawn_on(request: Request, index: int, held: Resources) -> Resources:
    """A filter: what the amount and the members of one of a request's wants may draw on."""

def parts_of_wants(
    request: Request,
) -> list[tuple[str, int, bool, Ranges | frozenset[str] | None, bool]]:
    """For each want: its name, the thousandths that must be drawable, whether that is a fraction,
    the exact members or None, and whether it has blocks or disks too.
    """

def texts_at(addresses: _Array, sizes: _Array, as_bytes: bool) -> list[Any]:
    """The caller keeps the bytes at those addresses alive."""

def distinct_texts_at(addresses: _Array, sizes: _Array) -> tuple[tuple[str, ...], _Array]:
    """The distinct ones as a tuple, and for each its index among those."""
