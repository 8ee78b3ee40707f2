"""Operations to and from Offer.Operation messages, ours or the caller's."""

from typing import Any

from google.protobuf.message import Message

from resalg._api import conversion
from resalg._api.conversion import BOOKKEEPING, SINGLE_FIELDS, Operation
from resalg._errors import InvalidResource, wrong_type
from resalg._formats.dicts import scalar_from
from resalg._formats.operation_dicts import Format, checked_operation, checked_type
from resalg._formats.proto import as_ours, check_complete, checked_class, read_messages, to_proto
from resalg.messages import Offer


def _read_field(body: Any, name: str, place: str) -> object:
    if name not in SINGLE_FIELDS:
        return read_messages(getattr(body, name), place)
    if not body.HasField(name):
        raise InvalidResource(f"{place} is missing")
    if name == "subtract":
        check_complete(body.subtract, f"{place}.")
        return scalar_from({"value": body.subtract.value})
    return read_messages([getattr(body, name)], place)


def operation_from_proto(message: Any) -> Operation:
    """An Operation from an Offer.Operation message. Types that convert nothing are refused."""
    if not isinstance(message, Message) or message.DESCRIPTOR.name != "Operation":
        raise wrong_type("message", "an Offer.Operation message", message)
    ours = as_ours(message, Offer.Operation)
    operation_type = checked_type(Offer.Operation.Type.Name(ours.type))
    key = operation_type.lower()
    if not ours.HasField(key):
        raise InvalidResource(f"{key} is missing")
    body = getattr(ours, key)
    fields = {n: _read_field(body, n, f"{key}.{n}") for n in BOOKKEEPING[operation_type][0]}
    operation_id = ours.id.value if ours.HasField("id") else None
    return conversion.operation(operation_type, fields, operation_id)


def operation_to_proto(operation: Operation, cls: Any = None, *, format: Format = "refined") -> Any:
    """An Operation as a message of `cls`, or else of resalg.messages.Offer.Operation."""
    message = checked_class(cls, Offer.Operation)()
    fields = checked_operation(operation)._as_dict(lambda held: to_proto(held, format=format))
    message.MergeFromString(Offer.Operation(**fields).SerializeToString())
    return message
