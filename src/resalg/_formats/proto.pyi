"""Types for the compiled message converters. `make stubs` copies the docstrings here."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from google.protobuf.message import Message

from resalg._core import Resource, Resources

def from_proto(data: Any) -> Resources:
    """Resources from protobuf: one Resource message, an iterable of them, or an offer or a task.

    The messages may be resalg's or of the caller's own generated Mesos classes.
    """

def to_proto(
    resources: Resources | Resource,
    cls: Any = None,
    *,
    format: Literal["refined", "legacy", "endpoint"] = "refined",
) -> list[Any]:
    """Resource messages, one per copy, of `cls` or else of resalg.messages.Resource.

    `format` is "refined" (Mesos 1.4 and later), "legacy" or "endpoint".
    """

def read_messages(messages: Iterable[Any], place: str) -> Resources: ...
def as_ours(message: Any, cls: Any) -> Any:
    """A private copy of a message in our own class, which knows every field that we read."""

def checked_class(cls: Any, ours: Any) -> Any:
    """The caller's own class for one of our messages, or ours if they name none."""

def check_complete(message: Any, place: str) -> int:
    """protobuf reads a required field that is missing as 0, so a 0 needs a second look."""

def forget_kinds() -> None:
    """For tests that count the kinds that are alive."""

def from_bytes(
    data: bytes | bytearray | memoryview, message: type[Message] | None = None
) -> Resources:
    """The resources of a serialized message. Its other fields are skipped.

    `message` is its class: by default an Offer, or any other that has a field `resources`.
    """

def to_bytes(
    resources: Resources | Resource,
    message: type[Message] | None = None,
    format: Literal["refined", "legacy", "endpoint"] = "refined",
) -> bytes:
    """A serialized message with only its field `resources`, for `MergeFromString` or to append to
    other bytes. `message` is as for `from_bytes`, and `format` as for `to_proto`.
    """

def each_from_bytes(
    buffers: Iterable[object], message: type[Message] | None
) -> Iterator[Resources | None]:
    """Gives None for a buffer that is missing."""
