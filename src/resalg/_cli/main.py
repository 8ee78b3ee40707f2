"""The entry point: runs a command and turns each way of ending into an exit status."""

import argparse
import contextlib
import io
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from resalg import __version__
from resalg._cli import capacity, demo, drain, fit, pending, place, replay, size, summary
from resalg._cli.terminal import complain, complaints, plain
from resalg._errors import ResourceError

_COMMANDS = (demo, summary, capacity, fit, pending, place, drain, size, replay)
_STATUSES = "exit status: 0 done, 1 something doesn't fit, 2 bad input or another error"

_ERROR = 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for those signals


class _Parser(argparse.ArgumentParser):
    def __init__(self, examples: list[str], **options: Any) -> None:
        # An abbreviated flag would stop working as soon as a new one shared its start.
        super().__init__(allow_abbrev=False, **options)
        self.formatter_class = argparse.RawDescriptionHelpFormatter
        self.epilog = "examples:\n" + "".join(f"  {line}\n" for line in examples) + f"\n{_STATUSES}"

    def error(self, message: str) -> NoReturn:
        super().error(plain(message))


def build_parser() -> argparse.ArgumentParser:
    about = "How many more tasks fit in a cluster, and what stops the next one?\n"
    about += "resalg reads saved files and never contacts a cluster."
    parser = _Parser([module.EXAMPLES[0] for module in _COMMANDS], prog="resalg", description=about)
    parser.add_argument("--version", action="version", version=f"resalg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in _COMMANDS:
        name, about = module.__name__.rpartition(".")[2], module.PURPOSE
        command = commands.add_parser(name, help=about, description=about, examples=module.EXAMPLES)
        module.add_flags(command)
        command.set_defaults(run=module.run, parse=parser.parse_args)
    return parser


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
