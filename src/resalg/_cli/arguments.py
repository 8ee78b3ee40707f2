"""The command line's flags and help."""

from __future__ import annotations

import argparse
from typing import NoReturn

from resalg import __version__
from resalg._cli.terminal import plain

_EXAMPLES = {
    "demo": ["resalg demo"],
    "summary": [
        "resalg summary slaves.json --by rack",
        "kubectl get nodes,pods -A -o json | resalg summary -",
    ],
    "capacity": [
        "resalg capacity slaves.json --task 'cpus:2; mem:4Gi; ports:2' --role web",
        "resalg capacity nodes.json pods.json --task cpus:500m --require 100",
    ],
    "place": [
        "resalg place machines.csv --tasks backlog.csv --policy best-fit",
        "resalg place nodes.csv --column cpus=cpu_milli/1000 --tasks pods.csv",
    ],
}
_STATUSES = "exit status: 0 done, 1 --require not met or tasks left unplaced, 2 bad input"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(plain(message))


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, found {text!r}")
    return key.strip(), value.strip()


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"expected a whole number, found {text!r}")
    return int(text)


def _epilog(examples: list[str]) -> str:
    return "examples:\n" + "".join(f"  {line}\n" for line in examples) + f"\n{_STATUSES}"


def _add_column_option(parser: argparse.ArgumentParser, flag: str, table: str) -> None:
    parser.add_argument(
        flag,
        type=_pair,
        action="append",
        default=[],
        metavar="NAME=COLUMN[/N]",
        help=f"read the resource NAME from this column of {table}, divided by N (or *N: times N)",
    )


def _add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="Mesos or Kubernetes JSON, or a CSV or TSV table; may be gzipped; - is standard input",
    )
    parser.add_argument(
        "--where",
        type=_pair,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="keep only the agents with this attribute",
    )
    parser.add_argument(
        "--tolerate",
        action="append",
        default=[],
        metavar="KEY",
        help="keep the Kubernetes nodes that have this taint",
    )
    parser.add_argument(
        "--assume-empty", action="store_true", help="accept Kubernetes nodes without a pod list"
    )
    _add_column_option(parser, "--column", "a table of agents")
    parser.add_argument("--format", choices=["table", "json", "csv"], default="table")


def build_parser() -> argparse.ArgumentParser:
    # An abbreviated flag would stop working as soon as a new one shared its start.
    parser = _Parser(
        prog="resalg",
        description="How many more tasks fit in a cluster, and what stops the next one?\n"
        "resalg reads saved files and never contacts a cluster.",
        epilog=_epilog([examples[0] for examples in _EXAMPLES.values()]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"resalg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=purpose,
            description=purpose,
            epilog=_epilog(_EXAMPLES[name]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    command("demo", "show the capacity report for a sample cluster")
    summary = command("summary", "show what is total, used and free")
    capacity = command("capacity", "count how many more copies of a task fit")
    place = command("place", "put a table of tasks on the agents")
    for reader in (summary, capacity, place):
        _add_reading_options(reader)
    for grouping in (summary, capacity):
        grouping.add_argument("--by", metavar="ATTRIBUTE", help="also report each group of agents")

    capacity.add_argument(
        "--task",
        action="append",
        required=True,
        metavar="SPEC",
        help="what one task needs, like 'cpus:2; mem:4Gi'; several are each counted alone",
    )
    capacity.add_argument("--role", default="*", help="the role whose reservations tasks may use")
    capacity.add_argument("--overhead", metavar="SPEC", help="what each agent gives up once, first")
    capacity.add_argument(
        "--require", type=_count, metavar="N", help="exit with 1 unless N copies of each task fit"
    )
    capacity.add_argument("--plot", metavar="FILE", help="draw a chart; needs resalg[plot]")

    place.add_argument("--tasks", required=True, metavar="FILE", help="a CSV or TSV table of tasks")
    place.add_argument("--policy", choices=["first-fit", "best-fit", "spread"], default="first-fit")
    _add_column_option(place, "--task-column", "the table of tasks")
    return parser
