"""The entry point: runs a command and turns each way of ending into an exit status."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from collections.abc import Sequence

from resalg._cli.arguments import build_parser
from resalg._cli.terminal import complain, complaints
from resalg._errors import ResourceError

_ERROR = 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for those signals


def _run(argv: Sequence[str] | None) -> int:
    if sys.stdout is None:
        raise ResourceError("standard output is closed")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = build_parser().parse_args(argv)
        complaints.clear()
        status: int = args.run(args)
    finally:
        sys.stdout.flush()
    return status or int(getattr(args, "strict", False) and complaints["warning"] > 0)


def _cause(error: Exception) -> object:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else error
    if isinstance(error, (ResourceError, OverflowError)):
        return error
    return f"an unexpected {type(error).__name__}: {error}"


def _discard_unwritten() -> None:
    """Python's last flush would fail again, and change the status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except (OSError, ValueError):
            with contextlib.suppress(OSError, ValueError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _run(argv)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except Exception as error:  # status 1 is an answer, so no error may end in it
        error.__traceback__ = None  # it holds what may have used up the memory
        complain("error", _cause(error))
        return _ERROR
    finally:
        _discard_unwritten()
