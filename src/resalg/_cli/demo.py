"""`resalg demo`: the reports, on made-up clusters."""

from __future__ import annotations

import argparse
from contextlib import ExitStack
from importlib import resources

PURPOSE = "show the reports for sample clusters"
EXAMPLES = ["resalg demo"]
_MESOS = ["capacity", "sample.json.gz", "--task", "cpus:4; mem:12Gi; ports:2", "--role", "web"]
_COMMANDS = [
    [*_MESOS, "--by", "rack"],
    ["fit", "cluster.json.gz", "-f", "web.yaml"],
    ["drain", "cluster.json.gz", "--lose", "zone=a"],
    ["size", "cluster.json.gz", "--machines", "types.csv", "-f", "web.yaml"],
    ["replay", "--trace", "jobs.swf.gz", "--backfill", "none", "--backfill", "easy"],
    ["replay", "slurm.conf", "assoc.txt", "qos.txt", "--trace", "jobs.txt", "--add", "g01=2"],
]


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=["table", "markdown"], default="table")


def run(args: argparse.Namespace) -> int:
    with ExitStack() as stack:

        def found(word: str) -> str:
            sample = resources.files("resalg._cli") / "samples" / word
            is_sample = word.endswith((".gz", ".yaml", ".csv", ".conf", ".txt"))
            return str(stack.enter_context(resources.as_file(sample))) if is_sample else word

        for words in _COMMANDS:
            if words is not _COMMANDS[0]:
                line = " ".join(["$ resalg", *words])
                print(f"\n`{line}`\n" if args.format == "markdown" else f"\n{line}")
            command = args.parse([*map(found, words), "--format", args.format])
            command.run(command)
    return 0
