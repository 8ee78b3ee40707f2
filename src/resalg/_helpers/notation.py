"""How a resource is written as text, and the reader for the notation of Mesos's logs."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from resalg._errors import LimitExceeded, ParseError, shown

if TYPE_CHECKING:
    from resalg._core import DiskSource, Ranges, Reservation, Resource, Traits, Volume

Root = tuple[str | None] | None
SourceFields = tuple[str, Root, Root, str | None, str | None, str | None]
VolumeFields = tuple[str, str | None, str, None, str | None]
ReservationFields = tuple[str, bool, str | None, list[tuple[str, str]] | None]

MAX_RESERVATIONS = 64
HIDDEN_ROLE = "(unknown)"  # stands for the roles that a snapshot leaves out

_ROLE = r"\(unknown\)|[^(),:;]*"
_STATIC = re.compile(r"\s*\(\s*(\(unknown\)|[^\s():;]+)\s*\)")
_ALLOCATED = re.compile(r"\s*\(\s*allocated:([^()]*)\)")
_STACK_START = re.compile(r"\s*\(\s*reservations:\s*\[")
_RESERVATION = re.compile(
    rf"\s*\(\s*(STATIC|DYNAMIC)\s*,({_ROLE})(?:,([^(){{}},]*))??(?:,\s*\{{([^{{}}]*)\}}\s*)?\)"
)
_COMMA = re.compile(r"\s*,")
_STACK_END = re.compile(r"\s*\]\s*\)")
_DISK = re.compile(r"\s*\[([^\[\]]*)\]")
_SOURCE = re.compile(
    r"(PATH|MOUNT|BLOCK|RAW)(?:\(([^(),]*),([^(),]*),([^(),]*)\))?(?::([^,]*))?(?:,|$)"
)
_REVOCABLE = re.compile(r"\s*\{REV\}")
_SHARED = re.compile(r"\s*<SHARED>")
_WORD = re.compile(r"[^\s:;,=(){}\[\]<>]+")


def amount_text(amount: int) -> str:
    """Thousandths, with no exponent and no trailing zeros."""
    whole, thousandths = divmod(amount, 1000)
    return f"{whole}.{thousandths:03}".rstrip("0") if thousandths else str(whole)


def members_text(members: Ranges | frozenset[str]) -> str:
    if isinstance(members, frozenset):
        return "{" + ", ".join(sorted(members)) + "}"
    return str(members)


def entry_text(resource: Resource, copies: int | None) -> str:
    """One entry. `copies` is None for a lone Resource, which has no count."""
    value = resource._exact
    text = amount_text(value) if isinstance(value, int) else members_text(value)
    if copies is not None and (copies > 1 or resource.is_shared):
        text += f"<{copies}>"
    return f"{resource.name}{decorations(resource._traits)}:{text}"


def decorations(traits: Traits) -> str:
    before = "" if traits.allocation_role is None else f"(allocated: {traits.allocation_role})"
    after = ""
    if traits.source or traits.volume or traits.blank_disk:
        disk = [_source_text(traits.source)] if traits.source else []
        disk += [_volume_text(traits.volume)] if traits.volume else []
        after = f"[{','.join(disk)}]"
    after += "{REV}" * traits.revocable + "<SHARED>" * traits.shared
    if not traits.reservations:
        return before + after
    first, *others = traits.reservations
    is_bare = not first.dynamic and first.principal is None and first._pairs is None
    if is_bare and not (others or before or after):
        return f"({first.role})"
    stack = ",".join(map(_reservation_text, traits.reservations))
    return f"{before}(reservations: [{stack}]){after}"


def _reservation_text(reservation: Reservation) -> str:
    parts = ["DYNAMIC" if reservation.dynamic else "STATIC", reservation.role]
    if reservation.principal is not None:
        parts.append(reservation.principal)
    if reservation._pairs is not None:
        labels = (f"{key}: {value}" if value else key for key, value in reservation._pairs)
        parts.append("{" + ", ".join(labels) + "}")
    return f"({','.join(parts)})"


def _source_text(source: DiskSource) -> str:
    details = (source.vendor, source.id, source.profile)
    plugin = f"({','.join(detail or '' for detail in details)})" if any(details) else ""
    return source.type + plugin + ("" if source.root is None else f":{source.root}")


def _volume_text(volume: Volume) -> str:
    says_mode = volume._host_path is not None or volume.mode == "RO"
    mode = volume.mode.lower() if says_mode else None
    parts = (volume.id, volume._host_path, volume.container_path, mode)
    return ":".join(part for part in parts if part is not None)


def is_word(text: str) -> bool:
    """Whether the parser would read this back as it is, wherever it stands."""
    return text.isprintable() and _WORD.fullmatch(text) is not None


def reads_back(resource: Resource) -> bool:
    """Whether text says all there is to a resource."""
    traits, value = resource._traits, resource._exact
    source, volume = traits.source, traits.volume
    words = [resource.name, traits.allocation_role]
    words += value if isinstance(value, frozenset) else ()
    for reservation in traits.reservations:
        words += [None if reservation.role == HIDDEN_ROLE else reservation.role]
        words += [reservation.principal]
        for key, label in reservation._pairs or ():
            words += [key, label or None]
    if source:
        if source._pairs is not None or not has_plain_root(source):
            return False
        words += [source.root, source.vendor, source.id, source.profile]
    if volume:
        if volume.principal is not None or _SOURCE.match(volume.id):
            return False
        words += [volume.id, volume.container_path, volume._host_path]
    if traits.provider_id is not None or traits.blank_allocation:
        return False
    return all(word is None or is_word(word) for word in words)


def has_plain_root(source: DiskSource) -> bool:
    """Whether `root` alone says which of `path` and `mount` are there."""
    return (source._path, source._mount) == _places(source.type, source.root)


def _places(source_type: str, root: str | None) -> tuple[Root, Root]:
    place = None if root is None else (root,)
    return (place, None) if source_type == "PATH" else (None, place)


@dataclass
class Decorations:
    """What stands between a name and its colon, as arguments for the core's records."""

    allocation_role: str | None = None
    reservations: list[ReservationFields] = field(default_factory=list)
    has_disk: bool = False
    source: SourceFields | None = None
    volume: VolumeFields | None = None
    revocable: bool = False
    shared: bool = False


def read_decorations(text: str, at: int) -> tuple[Decorations, int]:
    """Read from the end of a name, and say where the decorations end."""
    found = Decorations()
    if match := _STATIC.match(text, at):
        found.reservations = [] if match[1] == "*" else [(match[1], False, None, None)]
        at = match.end()
    if match := _ALLOCATED.match(text, at):
        found.allocation_role, at = match[1].strip(), match.end()
    if not found.reservations and (match := _STACK_START.match(text, at)):
        at = _read_stack(text, match.end(), found.reservations)
    if match := _DISK.match(text, at):
        _read_disk(match[1].strip(), found)
        at = match.end()
    if match := _REVOCABLE.match(text, at):
        found.revocable, at = True, match.end()
    if match := _SHARED.match(text, at):
        found.shared, at = True, match.end()
    return found, at


def _read_stack(text: str, at: int, stack: list[ReservationFields]) -> int:
    while not (end := _STACK_END.match(text, at)):
        comma = _COMMA.match(text, at)
        match = _RESERVATION.match(text, comma.end() if comma else at)
        if not match or bool(comma) != bool(stack):
            found = shown(text[at : at + 30])
            raise ParseError(f"expected a reservation like (DYNAMIC,role), found {found}")
        if len(stack) == MAX_RESERVATIONS:
            raise LimitExceeded(f"a stack may hold {MAX_RESERVATIONS} reservations")
        reservation_type, role, principal, labels = match.groups()
        pairs = None if labels is None else _read_labels(labels)
        is_dynamic = reservation_type == "DYNAMIC"
        stack.append((role.strip(), is_dynamic, principal and principal.strip(), pairs))
        at = match.end()
    return end.end()


def _read_labels(text: str) -> list[tuple[str, str]]:
    labels = (label.partition(":") for label in text.split(",")) if text.strip() else ()
    return [(key.strip(), value.strip()) for key, _, value in labels]


def _read_disk(text: str, found: Decorations) -> None:
    found.has_disk = True
    if match := _SOURCE.match(text):
        source_type, vendor, disk_id, profile, root = match.groups()
        path, mount = _places(source_type, root and root.strip())
        found.source = (source_type, path, mount, vendor or None, disk_id or None, profile or None)
        text = text[match.end() :]
    if not text:
        return
    volume_id, *paths = (part.strip() for part in text.split(":", 4))
    mode = paths.pop().upper() if len(paths) > 1 else "RW"
    if len(paths) > 2 or "," in volume_id:
        raise ParseError(f"expected a disk like [MOUNT:/root,id:path], found {shown(text)}")
    host_path, container_path = [None, None, *paths][-2:]
    found.volume = (volume_id, container_path, mode, None, host_path)
