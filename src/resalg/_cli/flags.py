"""The flags that several commands share."""

import argparse
from collections import Counter
from typing import Any

from resalg._errors import ResourceError, shown

POLICIES = ("first-fit", "best-fit", "spread", "pack")
_SWITCHES = {
    "--allow-harm": "accept that some tasks lose their data or their run, or aren't replaced",
    "--allow-pinned": "accept that the tasks which no added machine would help stay down",
    "--assume-empty": "accept Kubernetes nodes without a pod list",
    "--peak": "put every autoscaler at its maximum",
    "--strict": "exit with 1 if there is a warning or a caution, too",
}


def pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, found {text!r}")
    return key.strip(), value.strip()


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 100):
        raise argparse.ArgumentTypeError(f"expected a whole number, found {text!r}")
    return int(text)


def mapping_of(pairs: list[tuple[str, str]], flag: str) -> dict[str, str]:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise ResourceError(f"{flag} names {shown(key)} twice")
    return dict(pairs)


def add_switches(parser: argparse.ArgumentParser, *flags: str) -> None:
    for flag in flags:
        parser.add_argument(flag, action="store_true", help=_SWITCHES[flag])


def add_repeated(
    parser: argparse.ArgumentParser, flag: str, metavar: str, purpose: str, kind: Any = None
) -> None:
    parser.add_argument(flag, type=kind, action="append", default=[], metavar=metavar, help=purpose)


def add_columns(parser: argparse.ArgumentParser, flag: str, table: str) -> None:
    purpose = f"read the resource NAME, the id or the count from this column of {table}"
    purpose += ", divided by N (or *N: times N); ignore=COLUMN leaves one out"
    add_repeated(parser, flag, "NAME=COLUMN[/N]", purpose, pair)


def add_reading(
    parser: argparse.ArgumentParser, narrows: bool = True, needs_files: bool = True
) -> None:
    purpose = "saved Mesos, Kubernetes or Slurm state, a folder of it, or a table; may be gzipped; "
    purpose += "- is standard input"
    parser.add_argument("files", nargs="+" if needs_files else "*", metavar="FILE", help=purpose)
    parser.set_defaults(where=[], select=None, tolerate=[], manifests=[], tasks=None, machines=None)
    parser.set_defaults(replicas=[], namespace=None, peak=False)
    if narrows:
        purpose = "use only the agents with this attribute"
        add_repeated(parser, "--where", "KEY=VALUE", purpose, pair)
        purpose = "likewise, with a selector like 'zone in (a,b), !spot'"
        parser.add_argument("--select", metavar="SELECTOR", help=purpose)
        purpose = "use the nodes with this taint too: KEY[=VALUE][:EFFECT], or * for any"
        add_repeated(parser, "--tolerate", "TAINT", purpose)
    add_switches(parser, "--assume-empty")
    purpose = "trust that objects of this custom kind start no pods of their own"
    add_repeated(parser, "--ignore-kind", "KIND", purpose)
    add_columns(parser, "--column", "a table of agents")
    parser.add_argument("--format", choices=["table", "json", "csv", "markdown"], default="table")


def add_manifests(parser: argparse.ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        "-f",
        "--manifest",
        dest="manifests",
        action="extend",
        nargs="+",
        default=[],
        required=required,
        metavar="MANIFEST",
        help="Kubernetes workloads: YAML or JSON files, folders, or - for standard input",
    )
    parser.add_argument("-n", "--namespace", help="for the objects in them that have none")


def add_replicas(parser: argparse.ArgumentParser) -> None:
    purpose = "ask for N replicas of this workload instead"
    add_repeated(parser, "--replicas", "NAME=N", purpose, pair)


def add_by(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", metavar="ATTRIBUTE", help="also report each group of agents")


def add_plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", metavar="FILE", help="draw a chart; needs resalg[plot]")
