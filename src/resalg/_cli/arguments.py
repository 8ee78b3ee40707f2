"""The parser. Each command's module adds its own flags."""

from __future__ import annotations

import argparse
from typing import NoReturn

from resalg import __version__
from resalg._cli import capacity, demo, drain, fit, pending, place, replay, size, summary
from resalg._cli.terminal import plain

_COMMANDS = (demo, summary, capacity, fit, pending, place, drain, size, replay)
_STATUSES = "exit status: 0 done, 1 something doesn't fit, 2 bad input or another error"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(plain(message))


def _epilog(examples: list[str]) -> str:
    return "examples:\n" + "".join(f"  {line}\n" for line in examples) + f"\n{_STATUSES}"


def build_parser() -> argparse.ArgumentParser:
    # An abbreviated flag would stop working as soon as a new one shared its start.
    parser = _Parser(
        prog="resalg",
        description="How many more tasks fit in a cluster, and what stops the next one?\n"
        "resalg reads saved files and never contacts a cluster.",
        epilog=_epilog([module.EXAMPLES[0] for module in _COMMANDS]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"resalg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in _COMMANDS:
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=module.PURPOSE,
            description=module.PURPOSE,
            epilog=_epilog(module.EXAMPLES),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_flags(command)
        command.set_defaults(run=module.run, parse=parser.parse_args)
    return parser
