"""Conversions, and the bookkeeping of each type of operation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, NoReturn, cast

from resalg._core import Resource, Resources
from resalg._errors import InvalidResource, shown, wrong_type
from resalg._helpers import dict_form, reprs
from resalg._helpers.notation import amount_text
from resalg._pickling import reduced, register

# An operation's fields as its message names them: Resources, or thousandths for `subtract`.
Fields = dict[str, Any]


def as_resources(value: Resources | Resource, what: str) -> Resources:
    if not isinstance(value, (Resources, Resource)):
        raise wrong_type(what, "Resources or a Resource", value)
    return value if isinstance(value, Resources) else Resources(value)


class Conversion:
    """A swap of `consumed` for `converted`, to pass to `Resources.apply` or `Cluster.apply`."""

    __module__ = "resalg"
    __slots__ = ("consumed", "converted")
    consumed: Resources
    converted: Resources

    def __new__(cls, consumed: Resources | Resource, converted: Resources | Resource) -> Conversion:
        self = object.__new__(cls)
        object.__setattr__(self, "consumed", as_resources(consumed, "consumed"))
        object.__setattr__(self, "converted", as_resources(converted, "converted"))
        return self

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} can't be changed")

    __delattr__ = __setattr__

    def _state(self) -> tuple[object, ...]:
        return self.consumed, self.converted

    def _ended_volumes(self) -> Resources:
        """The volumes that cease to exist, so that no copy of them may remain."""
        return self.consumed.shared().filter(
            lambda item: item.replace(shared=False) in self.converted
        )

    def _check_rest(self, rest: Resources) -> None:
        """A copy under another allocation role is still a user of the volume."""
        ended = self._ended_volumes()
        if ended and (remaining := rest.unallocate() & ended.unallocate()):
            raise InvalidResource(f"another copy of {shown(str(remaining))} remains")

    def _applied_to(self, resources: Resources) -> Resources:
        rest = resources.subtract(self.consumed)
        self._check_rest(rest)
        return rest + self.converted

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Conversion) or type(other) is not type(self):
            return NotImplemented
        return self._state() == other._state()

    def __hash__(self) -> int:
        return hash(self._state())

    def __repr__(self) -> str:
        return reprs.call("Conversion", self.consumed, self.converted)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Conversion", self.consumed, self.converted)


class Operation(Conversion):
    """A Conversion that Mesos has a message for. `type` is its name there, such as "RESERVE".

    Make one with the functions in `resalg.operations`, or read one from a dict or a message.
    """

    __module__ = "resalg.operations"
    __slots__ = ("_fields", "_id", "type")
    type: str
    _fields: Fields
    _id: str | None

    def __new__(cls, *_: object) -> Operation:
        raise TypeError("make an Operation with the functions in resalg.operations")

    def _state(self) -> tuple[object, ...]:
        return self.type, self._id, *sorted(self._fields.items())

    def _ended_volumes(self) -> Resources:
        return self.consumed.persistent_volumes() if self.type == "DESTROY" else Resources()

    def _as_dict(self, write: Callable[[Resources], list[Any]]) -> dict_form.Json:
        """The message's fields, with resources in whatever form `write` gives them."""
        body: dict_form.Json = {}
        for name, value in self._fields.items():
            if name == "subtract":
                body[name] = dict_form.scalar_dict(value)
            else:
                body[name] = write(value)[0] if name in SINGLE_FIELDS else write(value)
        identity = {} if self._id is None else {"id": {"value": self._id}}
        return {"type": self.type, **identity, self.type.lower(): body}

    def __repr__(self) -> str:
        fields = self._as_dict(lambda held: [dict_form.resource_dict(r, "refined") for r in held])
        return reprs.call("operation_from_dict", fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Operation", self.type, self._fields, self._id)


def _bare_disks(volumes: Resources) -> Resources:
    if others := volumes - volumes.persistent_volumes():
        raise InvalidResource(f"{shown(str(others))} is not a persistent volume")
    return Resources([volume.bare_disk() for volume in volumes])


def _resized(volume: Resources, change: int) -> Resources:
    _bare_disks(volume)
    (item,) = volume
    if item.provider_id is not None:
        raise InvalidResource("a resource provider's volume can't be resized")
    if (size := _thousandths(volume)["disk"] + change) < 0:
        raise InvalidResource(f"{shown(str(item))} is smaller than what is to be subtracted")
    return Resources(item.replace(value=amount_text(size)))


def _reserve(resources: Resources, source: Resources | None = None) -> tuple[Resources, Resources]:
    return source or resources.pop_reservation(), resources


def _grow(volume: Resources, addition: Resources) -> tuple[Resources, Resources]:
    return volume + addition, _resized(volume, _thousandths(addition)["disk"])


def _shrink(volume: Resources, subtract: int) -> tuple[Resources, Resources]:
    smaller = _resized(volume, -subtract)
    (item,) = volume
    return volume, smaller + item.bare_disk().replace(value=amount_text(subtract))


# Each type's fields, and the function from them to (consumed, converted).
BOOKKEEPING: dict[str, tuple[tuple[str, ...], Callable[..., tuple[Resources, Resources]]]] = {
    "RESERVE": (("resources", "source"), _reserve),
    "UNRESERVE": (("resources",), lambda resources: (resources, resources.pop_reservation())),
    "CREATE": (("volumes",), lambda volumes: (_bare_disks(volumes), volumes)),
    "DESTROY": (("volumes",), lambda volumes: (volumes, _bare_disks(volumes))),
    "GROW_VOLUME": (("volume", "addition"), _grow),
    "SHRINK_VOLUME": (("volume", "subtract"), _shrink),
}
SINGLE_FIELDS = ("volume", "addition", "subtract")  # the others are repeated


def _thousandths(resources: Resources) -> Counter[str]:
    """Like `quantities`, but with no upper limit."""
    totals: Counter[str] = Counter()
    for item, copies in resources._counted():
        value = item._exact
        if not isinstance(value, int):
            value = 1000 * (len(value) if isinstance(value, frozenset) else value.size)
        totals[item.name] += value * (1 if item.is_shared else copies)
    return totals


def operation(operation_type: str, fields: Fields, operation_id: str | None = None) -> Operation:
    """An operation with its bookkeeping done, and no other check of what a master would accept."""
    fields = {name: value for name, value in fields.items() if value or name != "source"}
    for name in ("volume", "addition"):
        if name in fields and not fields[name]:
            raise InvalidResource(f"the {name} of a {operation_type} is empty")
    consumed, converted = BOOKKEEPING[operation_type][1](**fields)
    before, after = _thousandths(consumed), _thousandths(converted)
    if changed := (before - after) + (after - before):
        raise InvalidResource(f"{operation_type} would change the amount of {shown(min(changed))}")
    made = cast(Operation, Conversion.__new__(Operation, consumed, converted))
    slots = {"type": operation_type, "_fields": fields, "_id": operation_id}
    for name, value in slots.items():
        object.__setattr__(made, name, value)
    return made


register("Conversion", Conversion)
register("Operation", operation)
