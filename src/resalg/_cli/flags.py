"""The flags that several commands share."""

from __future__ import annotations

import argparse
from collections import Counter

from resalg._errors import ResourceError, shown

POLICIES = ("first-fit", "best-fit", "spread", "pack")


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


def add_pairs(parser: argparse.ArgumentParser, flag: str, metavar: str, purpose: str) -> None:
    parser.add_argument(flag, type=pair, action="append", default=[], metavar=metavar, help=purpose)


def add_columns(parser: argparse.ArgumentParser, flag: str, table: str) -> None:
    purpose = f"read the resource NAME, the id or the count from this column of {table}"
    purpose += ", divided by N (or *N: times N); ignore=COLUMN leaves one out"
    add_pairs(parser, flag, "NAME=COLUMN[/N]", purpose)


def add_reading(
    parser: argparse.ArgumentParser, narrows: bool = True, needs_files: bool = True
) -> None:
    parser.add_argument(
        "files",
        nargs="+" if needs_files else "*",
        metavar="FILE",
        help="saved Mesos or Kubernetes state, a folder of it, or a table; may be "
        "gzipped; - is standard input",
    )
    parser.set_defaults(where=[], select=None, tolerate=[], manifests=[], tasks=None, machines=None)
    parser.set_defaults(replicas=[], namespace=None, peak=False)
    if narrows:
        add_pairs(parser, "--where", "KEY=VALUE", "use only the agents with this attribute")
        parser.add_argument(
            "--select",
            metavar="SELECTOR",
            help="likewise, with a selector like 'zone in (a,b), !spot'",
        )
        parser.add_argument(
            "--tolerate",
            action="append",
            default=[],
            metavar="TAINT",
            help="use the nodes with this taint too: KEY[=VALUE][:EFFECT], or * for any",
        )
    parser.add_argument(
        "--assume-empty", action="store_true", help="accept Kubernetes nodes without a pod list"
    )
    parser.add_argument(
        "--ignore-kind",
        action="append",
        default=[],
        metavar="KIND",
        help="trust that objects of this custom kind start no pods of their own",
    )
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


def add_peak(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peak", action="store_true", help="put every autoscaler at its maximum")


def add_allow_pinned(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-pinned",
        action="store_true",
        help="accept that the tasks which no added machine would help stay down",
    )


def add_strict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--strict", action="store_true", help="exit with 1 if there is a warning or a caution, too"
    )


def add_replicas(parser: argparse.ArgumentParser) -> None:
    add_pairs(parser, "--replicas", "NAME=N", "ask for N replicas of this workload instead")


def add_by(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", metavar="ATTRIBUTE", help="also report each group of agents")


def add_plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", metavar="FILE", help="draw a chart; needs resalg[plot]")
