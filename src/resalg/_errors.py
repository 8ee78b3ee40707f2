"""The exceptions, and the one way to say where in an input a fault lies."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from resalg._core import Quantities


class ResourceError(ValueError):
    """The base of every error about resources, requests and snapshots."""

    __module__ = "resalg"


class ParseError(ResourceError):
    """An input can't be read. The message gives the position, JSON path, or file and cell."""

    __module__ = "resalg"


class InvalidResource(ResourceError):
    """A resource, request or operation breaks one of the rules."""

    __module__ = "resalg"


class InsufficientResources(ResourceError):
    """More was asked for than is there. `missing` says how much of each name falls short."""

    __module__ = "resalg"
    missing: Quantities

    def __init__(self, message: str, missing: Quantities) -> None:
        super().__init__(message)
        self.missing = missing

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.missing)


class LimitExceeded(ResourceError):
    """An input is past a documented limit of size or nesting."""

    __module__ = "resalg"


class SnapshotWarning(UserWarning):
    """Part of a snapshot had to be estimated."""

    __module__ = "resalg"


# Some faults belong to two public classes, and a caller may catch either. Pickles name these.


class OutOfRange(InvalidResource, OverflowError):
    """An amount, or a total of amounts, is too large to hold."""


class InvalidInput(ParseError, InvalidResource):
    """A well-formed input describes an invalid resource."""


class OutOfRangeInput(InvalidInput, OverflowError):
    """An input holds a number, or adds up to one, that is too large to hold."""


# What reading one part of an input can raise through no fault of the program.
INPUT_FAULTS = (ResourceError, OverflowError, TypeError)


def located(error: BaseException, place: str) -> ResourceError:
    """Restate a fault in an input with its place, keeping the classes that callers catch."""
    message = f"{place}: {error}"
    if isinstance(error, LimitExceeded):
        return LimitExceeded(message)
    if isinstance(error, OverflowError):
        return OutOfRangeInput(message)
    if isinstance(error, InvalidResource):
        return InvalidInput(message)
    return ParseError(message)


def shown(value: object) -> str:
    """Quote a user's value in a message: short, and with control characters escaped."""
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an integer of {value.bit_length()} bits"
    if isinstance(value, str):
        return repr(value[:60]) + ("..." if len(value) > 60 else "")
    if value is None or isinstance(value, (int, float)):
        return repr(value)
    return type(value).__name__


def wrong_type(what: str, expected: str, value: object) -> TypeError:
    """The error for an argument of the wrong Python type."""
    found = "None" if value is None else type(value).__name__
    return TypeError(f"{what} must be {expected}, not {found}")
