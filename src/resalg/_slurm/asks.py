"""What a job asked Slurm for, as far as its accounting can tell."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from resalg._core import Quantities
from resalg._errors import ParseError, shown
from resalg._slurm import tres

_MOST = 2**31 - 1
_MOST_ALTERNATIVES, _DEEPEST = 1000, 32
_COUNTED = re.compile("cpu|mem|node|billing|energy|vmem|pages|gres/gpu(:.*)?|(fs|ic|license)/.*")

Features = list[frozenset[str]]  # a node needs all of any one


class Ask(NamedTuple):
    nodes: int
    cpus: int  # in all
    gpus: int  # on each node, as is the next
    mem: int
    mem_a_cpu: float
    gpu_type: str  # "" for any
    is_exclusive: bool
    spills: bool  # it asked for cpus, on however many nodes
    licences: tuple[tuple[str, int], ...]
    others: tuple[str, ...]  # the names of what else it took


class Sizes(NamedTuple):
    """Of a partition's nodes."""

    fewest_cpus: int
    most_threads: int


class _Amounts(NamedTuple):
    nodes: int
    cpus: int
    mem: int
    gpus: int


def _amounts(listed: dict[str, str]) -> _Amounts:
    nodes, cpus, mem = (
        int(tres.amount_in(listed.get(key, "0"), "M" if key == "mem" else " ")[0])
        for key in ("node", "cpu", "mem")
    )
    return _Amounts(max(nodes, 1), cpus, mem, int(tres.gpus_in_tres(listed)))


def gpu_types_in(listed: dict[str, str]) -> list[str]:
    return [key.partition(":")[2] for key in listed if key.startswith("gres/gpu:")]


def ask_from(each: Quantities, count: int, requested: str, allocated: str, sizes: Sizes) -> Ask:
    """`each` is what the trace says that the job took of each of its nodes."""
    asked_for, given = tres.listed_in(requested), tres.listed_in(allocated)
    totals = (math.ceil(each.get(name, 0) * count - 1e-6) for name in ("cpus", "mem", "gpus"))
    evenly = _Amounts(count, *totals)
    got = _amounts(given) if given else evenly
    got = got._replace(gpus=got.gpus or evenly.gpus)
    asked = _amounts(asked_for) if asked_for.get("cpu") else got
    spills = got.nodes > asked.nodes and not got.gpus
    nodes = asked.nodes if spills else got.nodes
    cores_each = -(-asked.cpus // (got.nodes * sizes.most_threads))
    is_more = got.cpus > cores_each * got.nodes * sizes.most_threads
    is_exclusive = is_more and got.cpus >= got.nodes * sizes.fewest_cpus
    cpus = got.cpus if (is_more and not is_exclusive) or asked.cpus > got.cpus else asked.cpus
    is_by_cpu = got.mem != asked.mem * (got.nodes if spills else 1) and got.cpus > 0
    types = gpu_types_in(asked_for)
    taken = asked_for | given
    licences = [
        (key.partition("/")[2], int(tres.amount_in(taken[key])[0]))
        for key in taken
        if key.startswith("license/")
    ]
    others = [key for key in taken if not _COUNTED.fullmatch(key)]
    others += sorted(each.keys() - {"cpus", "mem", "gpus"})
    others += ["several types of GPU"] * (len(types) > 1)
    others += ["GPUs, where their nodes gave different numbers"] * bool(got.gpus % got.nodes)
    return Ask(
        min(nodes, _MOST),
        min(cpus, _MOST),
        min(-(-got.gpus // got.nodes), _MOST),
        0 if is_by_cpu else min(-(-got.mem // got.nodes), 2**60),
        got.mem / got.cpus if is_by_cpu else 0,
        types[0] if len(types) == 1 else "",
        is_exclusive,
        spills,
        tuple(licences),
        tuple(others),
    )


def features_in(constraint: str) -> tuple[Features, bool]:
    """From text like a&(b|c), which Slurm reads from left to right. Also gives whether that is all
    that it says: brackets and counts are about the job's nodes together."""
    tokens = re.findall(
        r"[&|,()]|[^&|,()\s]+", re.sub(r"\*\d+", "", constraint).replace("[", "(").replace("]", ")")
    )
    has_counts = "*" in constraint

    def read(rest: Sequence[str], at: int, depth: int) -> tuple[Features, int]:
        found: Features | None = None
        sign = "&"
        while at < len(rest) and rest[at] != ")":
            token, at = rest[at], at + 1
            if token in "&|,":
                sign = "|" if has_counts and depth else token
                continue
            if depth > _DEEPEST:
                raise ParseError(f"the constraint {shown(constraint)} is nested too deeply")
            own, at = read(rest, at, depth + 1) if token == "(" else ([frozenset([token])], at)
            if found is not None:
                own = found + own if sign == "|" else [a | b for a in found for b in own]
            if len(found := list(dict.fromkeys(own))) > _MOST_ALTERNATIVES:
                raise ParseError(f"the constraint {shown(constraint)} has too many alternatives")
        return found or [frozenset()], at + 1

    return read(tokens, 0, 0)[0], not (has_counts or "[" in constraint)
