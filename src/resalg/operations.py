"""Builders for offer operations. Each refuses, with InvalidResource, what a master would refuse."""

import collections.abc as _abc

from resalg import _core, _errors
from resalg._api import conversion as _conversion
from resalg._api.conversion import Operation

__all__ = [
    "Operation",
    "create_volume",
    "destroy_volume",
    "grow_volume",
    "reserve",
    "share",
    "shrink_volume",
    "teardown",
    "unreserve",
    "unshare",
]

_Held = _core.Resources | _core.Resource
_MAX_ID_BYTES = 255


def reserve(resources: _Held, reservation: _core.Reservation) -> Operation:
    """Reserve resources dynamically, or refine the reservation that they have."""
    held = _of_one_provider(resources)
    reserved = held.push_reservation(reservation)
    _require(reservation.dynamic, "an operation can't make a static reservation")
    _require(not held.revocable(), "revocable resources can't be reserved", held.revocable())
    _check_valid(held)
    for item, _ in held._counted():
        allowed = item.allocation_role in (None, reservation.role)
        _require(allowed, "resources can be reserved only for the role they are allocated to", item)
    return _conversion.operation("RESERVE", {"resources": reserved})


def unreserve(resources: _Held) -> Operation:
    """Undo the last reservation of each resource."""
    held = _of_one_provider(resources)
    _check_valid(held)
    for item, _ in held._counted():
        _require(item.is_dynamically_reserved, "only a dynamic reservation can be undone", item)
        _require(not item.is_persistent_volume, "destroy a volume before unreserving it", item)
    return _conversion.operation("UNRESERVE", {"resources": held})


def create_volume(disk: _Held, volume: _core.Volume, *, shared: bool = False) -> Operation:
    """Make a persistent volume out of one piece of reserved disk."""
    bare = _one(disk, "disk")
    if not isinstance(volume, _core.Volume):
        raise _errors.wrong_type("volume", "a Volume", volume)
    _require(not bare.is_persistent_volume, "the disk already holds a volume", bare)
    _require(bare.is_reserved, "a volume needs reserved disk", bare)
    _require(not bare.is_revocable, "a volume can't be on revocable disk", bare)
    _require(bool(volume.container_path), "a volume needs a container path")
    made = bare.replace(volume=volume, shared=shared)
    _check_valid(_core.Resources(made))
    return _conversion.operation("CREATE", {"volumes": _core.Resources(made)})


def destroy_volume(volume: _Held) -> Operation:
    """Turn a volume back into bare disk. Applying this raises while another copy remains."""
    return _conversion.operation("DESTROY", {"volumes": _core.Resources(_valid_volume(volume))})


def grow_volume(volume: _Held, amount: float | str) -> Operation:
    """Enlarge a volume by `amount` of the bare disk that it lies on."""
    item, change = _resizing(volume, amount)
    fields = {"volume": _core.Resources(item), "addition": _core.Resources(change)}
    return _conversion.operation("GROW_VOLUME", fields)


def shrink_volume(volume: _Held, amount: float | str) -> Operation:
    """Give `amount` of a volume back to the bare disk that it lies on."""
    item, change = _resizing(volume, amount)
    _require(item.bare_disk() not in _core.Resources(change), "a volume can't shrink to 0", item)
    fields = {"volume": _core.Resources(item), "subtract": change._exact}
    return _conversion.operation("SHRINK_VOLUME", fields)


def share(volume: _Held) -> _conversion.Conversion:
    """Make a volume shared. Mesos has no message for this, so it is a plain Conversion."""
    item = _one_volume(volume)
    _require(not item.is_shared, "the volume is already shared", item)
    return _conversion.Conversion(item, item.replace(shared=True))


def unshare(volume: _Held) -> _conversion.Conversion:
    """Make a shared volume exclusive. Applying this raises while another copy remains."""
    item = _one_volume(volume)
    _require(item.is_shared, "the volume is not shared", item)
    return _conversion.Conversion(item, item.replace(shared=False))


def teardown(
    resources: _Held,
    *,
    role: str,
    labels: _abc.Mapping[str, str] | _abc.Iterable[tuple[str, str]] | None = None,
) -> list[Operation]:
    """The operations that undo `role`'s dynamic reservations that carry `labels`.

    There is one DESTROY per volume, and then the UNRESERVEs. Raises if a volume has several copies.
    """
    sought = _core.Reservation(role, labels=labels).labels
    ours = _conversion.as_resources(resources, "resources").reserved(role)
    ours = ours.filter(lambda r: r.is_dynamically_reserved and r.reservations[-1]._carries(sought))
    volumes = ours.persistent_volumes()
    for item, copies in volumes.unallocate()._counted():
        _require(copies == 1, f"the volume has {copies} copies, so it may be in use", item)
    destroys = [destroy_volume(item) for item in volumes]
    # A master takes one provider and one allocation role in an operation.
    batches: dict[tuple[str | None, str | None], list[_core.Resource]] = {}
    for item in ours:
        batches.setdefault((item.provider_id, item.allocation_role), []).append(item.bare_disk())
    return destroys + [unreserve(_core.Resources(batch)) for batch in batches.values()]


def _require(allowed: bool, rule: str, culprit: _Held | None = None) -> None:
    if not allowed:
        suffix = "" if culprit is None else f": {_errors.shown(str(culprit))}"
        raise _errors.InvalidResource(rule + suffix)


def _check_valid(held: _core.Resources) -> None:
    """What a master checks of the resources in any operation."""
    gpus = held.get("gpus")
    _require(not isinstance(gpus, float) or gpus.is_integer(), "gpus must be a whole number", held)
    for item, _ in held._counted():
        is_lost = item.is_revocable and item.is_dynamically_reserved
        _require(not is_lost, "revocable resources can't be reserved dynamically", item)
        _require(not item._traits.blank_disk, "the disk information is set but empty", item)
        if item.volume is not None:
            _check_volume(item.volume)


def _check_volume(volume: _core.Volume) -> None:
    _require(volume.mode != "RO", "a persistent volume can't be read-only")
    _require(volume._host_path is None, "a persistent volume can't have a host path")
    is_short = len(volume.id.encode()) <= _MAX_ID_BYTES
    _require(is_short, f"a volume's id has at most {_MAX_ID_BYTES} bytes")
    has_bad_character = any(c in "/\\" or c < " " or "\x7f" <= c <= "\x9f" for c in volume.id)
    _require(
        volume.id not in ("", ".", "..") and not has_bad_character,
        f"a volume's id must be usable as a directory name, and {_errors.shown(volume.id)} isn't",
    )


def _valid_volume(value: _Held) -> _core.Resource:
    item = _one_volume(value)
    _check_valid(_core.Resources(item))
    return item


def _of_one_provider(resources: _Held) -> _core.Resources:
    held = _conversion.as_resources(resources, "resources")
    providers = {item.provider_id for item, _ in held._counted()}
    _require(bool(held), "an operation needs some resources")
    _require(len(providers) == 1, "an operation can't mix resource providers", held)
    return held


def _one(value: _Held, what: str) -> _core.Resource:
    held = _conversion.as_resources(value, what)
    _require(len(held) == 1, f"the {what} must be exactly one resource, and not empty", held)
    return next(iter(held))


def _one_volume(value: _Held) -> _core.Resource:
    item = _one(value, "volume")
    _require(item.is_persistent_volume, "this is not a persistent volume", item)
    return item


def _resizing(volume: _Held, amount: float | str) -> tuple[_core.Resource, _core.Resource]:
    """The volume, and `amount` of its bare disk."""
    item = _valid_volume(volume)
    change = item.bare_disk().replace(value=amount)
    if not isinstance(change.value, float):
        raise _errors.wrong_type("amount", "a number", amount)
    _require(not item.is_shared, "a shared volume can't be resized", item)
    _require(change.is_divisible, "a volume that fills a whole disk can't be resized", item)
    _require(change.value > 0, "a volume can't be resized by 0")
    return item, change
