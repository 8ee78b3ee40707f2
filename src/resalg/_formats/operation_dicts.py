"""Operations to and from Mesos's JSON for Offer.Operation."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from resalg._api import conversion
from resalg._api.conversion import BOOKKEEPING, SINGLE_FIELDS, Operation
from resalg._errors import INPUT_FAULTS, InvalidResource, ParseError, located, shown, wrong_type
from resalg._formats.dicts import read_dicts, scalar_from, to_dicts
from resalg._helpers.dict_form import check_format

Format: TypeAlias = Literal["refined", "legacy", "endpoint"]

_CAMEL_CASE = {"GROW_VOLUME": "growVolume", "SHRINK_VOLUME": "shrinkVolume"}
_TYPES_BY_NUMBER = {
    2: "RESERVE",
    3: "UNRESERVE",
    4: "CREATE",
    5: "DESTROY",
    11: "GROW_VOLUME",
    12: "SHRINK_VOLUME",
}


def checked_type(operation_type: object) -> str:
    if type(operation_type) is int:
        operation_type = _TYPES_BY_NUMBER.get(operation_type, operation_type)
    if not isinstance(operation_type, str) or operation_type not in BOOKKEEPING:
        known = ", ".join(BOOKKEEPING)
        raise InvalidResource(f"an operation's type is one of {known}, not {shown(operation_type)}")
    return operation_type


def checked_operation(operation: object) -> Operation:
    if not isinstance(operation, Operation):
        raise wrong_type("operation", "an Operation", operation)
    return operation


def _present(fields: object, place: str) -> dict[str, Any]:
    """A plain dict, because some mappings invent any key that they are asked for."""
    if not isinstance(fields, Mapping):
        raise ParseError(f"{place} must be an object, not {shown(fields)}")
    return {key: value for key, value in fields.items() if value is not None}


def _read_field(body: dict[str, Any], name: str, place: str) -> object:
    if name not in SINGLE_FIELDS:
        return read_dicts(body.get(name, ()), place)
    if name not in body:
        raise InvalidResource(f"{place} is missing")
    if name != "subtract":
        return read_dicts([body[name]], place)
    try:
        return scalar_from(body[name])
    except INPUT_FAULTS as error:
        raise located(error, place) from None


def operation_from_dict(data: Mapping[str, Any]) -> Operation:
    """An Operation from Mesos's JSON. Types that convert nothing, such as LAUNCH, are refused."""
    if not isinstance(data, Mapping):
        raise wrong_type("data", "a mapping", data)
    data = _present(data, "the operation")
    operation_type = checked_type(data.get("type"))
    key = operation_type.lower()
    body = _present(data.get(key, data.get(_CAMEL_CASE.get(operation_type, key))), key)
    fields = {n: _read_field(body, n, f"{key}.{n}") for n in BOOKKEEPING[operation_type][0]}
    operation_id = _present(data["id"], "id").get("value") if "id" in data else None
    if "id" in data and not (isinstance(operation_id, str) and operation_id.isprintable()):
        raise ParseError(f"id.value must be printable text, not {shown(operation_id)}")
    try:
        return conversion.operation(operation_type, fields, operation_id)
    except INPUT_FAULTS as error:
        raise located(error, key) from None


def operation_to_dict(operation: Operation, *, format: Format = "refined") -> dict[str, Any]:
    """An Operation as Mesos's JSON, ready for the `operations` of an ACCEPT call."""
    check_format(format)
    return checked_operation(operation)._as_dict(lambda held: to_dicts(held, format=format))
