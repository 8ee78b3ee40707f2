"""Reprs that evaluate back to an equal value, among the names that `resalg` exports."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from resalg._helpers import dict_form, notation

if TYPE_CHECKING:
    from resalg._core import Amounts, DiskSource, Reservation, Resource, Resources, Volume


def call(function: str, /, *arguments: object, **options: object) -> str:
    """A call, leaving out the options that are None."""
    parts = [repr(argument) for argument in arguments]
    parts += [f"{key}={value!r}" for key, value in options.items() if value is not None]
    return f"{function}({', '.join(parts)})"


class _Code(str):
    """Source text that stands in a call as it is."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def _value(exact: object) -> object:
    if isinstance(exact, int):
        return dict_form.exact_number(exact)
    if isinstance(exact, frozenset):
        return _Code("{" + ", ".join(map(repr, sorted(exact))) + "}" if exact else "set()")
    return exact


def _read_from(fields: Mapping[str, object], name: str = "disk") -> str:
    """One resource by way of the dict reader, for what no constructor can say."""
    carrier = {"name": name, "type": "SCALAR", "scalar": {"value": 1}, **fields}
    return f"next(iter(from_dicts({carrier!r})))"


def reservation(record: Reservation) -> str:
    dynamic = None if record.dynamic else False
    options = {"dynamic": dynamic, "principal": record.principal, "labels": record.labels}
    return call("Reservation", record.role, **options)


def disk_source(record: DiskSource) -> str:
    if not notation.has_plain_root(record):
        return _read_from({"disk": {"source": dict_form.source_dict(record)}}) + ".source"
    options = {key: getattr(record, key) for key in ("root", "vendor", "id", "profile", "metadata")}
    return call("DiskSource", record.type, **options)


def volume(record: Volume) -> str:
    if record._host_path is not None:
        return _read_from({"disk": dict_form.volume_dict(record)}) + ".volume"
    path = () if record.container_path is None else (record.container_path,)
    mode = None if record.mode == "RW" else record.mode
    return call("Volume", record.id, *path, mode=mode, principal=record.principal)


def resource(item: Resource) -> str:
    traits, value = item._traits, _value(item._exact)
    if traits.blank_allocation or traits.blank_disk:
        carrier = _read_from(dict_form.traits_dict(traits, "refined"), item.name)
        return call(f"{carrier}.replace", value=value)
    return call(
        "Resource",
        item.name,
        value,
        reservations=list(traits.reservations) or None,
        allocation_role=traits.allocation_role,
        revocable=traits.revocable or None,
        shared=traits.shared or None,
        source=traits.source,
        volume=traits.volume,
        provider_id=traits.provider_id,
    )


def resources(held: Resources) -> str:
    entries = held._counted()
    if all(notation.reads_back(item) for item, _ in entries):
        return call("Resources", str(held)) if held else "Resources()"
    items = (repr(item) if copies == 1 else f"*[{item!r}] * {copies}" for item, copies in entries)
    return f"Resources([{', '.join(items)}])"


def amounts(held: Amounts) -> str:
    pairs, type_name = held._pairs(), type(held).__name__
    if all(notation.is_word(name) for name, _ in pairs):
        return call(type_name, str(held)) if held else f"{type_name}()"
    return call(type_name, {name: _value(amount) for name, amount in pairs})


def request(
    values: list[tuple[str, object]],
    specials: list[object],
    role: str,
    revocable: list[str],
    labels: Mapping[str, str] | None,
    name: str | None,
) -> str:
    numbers = {key: _value(item) for key, item in values if isinstance(item, int)}
    members = {key: _value(item) for key, item in values if not isinstance(item, int)}
    return call(
        "Request",
        *(mapping for mapping in (numbers, members) if mapping),
        *specials,
        role=None if role == "*" else role,
        revocable=revocable or None,
        labels=labels,
        name=name,
    )
