"""The entry point: runs a command and turns each way of ending into an exit status."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence
from importlib import resources

from resalg._cli import capacity, place, summary
from resalg._cli.arguments import build_parser
from resalg._cli.terminal import complain
from resalg._errors import ResourceError

_BAD_INPUT = 2
_INTERRUPTED = 130  # this and the next are what a shell reports for the signal
_PIPE_CLOSED = 141

_COMMANDS = {"summary": summary.run, "capacity": capacity.run, "place": place.run}
_DEMO = ["--task", "cpus:4; mem:12Gi; ports:2", "--role", "web", "--by", "rack"]


def _run(argv: Sequence[str] | None) -> int:
    parser = build_parser()
    args = parser.parse_args(argv)
    if args.command != "demo":
        return _COMMANDS[args.command](args)
    with resources.as_file(resources.files("resalg._cli") / "sample.json.gz") as sample:
        return capacity.run(parser.parse_args(["capacity", str(sample), *_DEMO]))


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run(argv)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        complain("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return _BAD_INPUT
    except (ResourceError, OverflowError) as error:
        complain("error", error)
        return _BAD_INPUT
    return status
