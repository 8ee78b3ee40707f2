"""Slurm's nodes, from slurm.conf or `scontrol show node`, and the agents that they become."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from resalg._core import Resources
from resalg._errors import LimitExceeded, ParseError, shown
from resalg._readers.loader import AgentRecord
from resalg._readers.sources import faults_at
from resalg._slurm import tres
from resalg._slurm.lines import NO_LIMIT, whole_number
from resalg._slurm.scheduler import GPU_TYPES

LISTS = ("partition", "feature", "gpu")  # the attributes that list their values, with commas
SCONTROL = "scontrol -d show node"
_MOST_CPUS, _MOST_MEMORY, _MOST_GPUS = 1 << 20, 1 << 40, 4096
_ALWAYS_SHOWN = ("CPUTot", "CPUAlloc", "RealMemory", "AllocMem", "State", "AllocTRES")
# These hold any words. Nothing that is needed comes after them, even on one line.
_FREE_TEXT = re.compile(r"\b(?:Reason|Comment|Extra)=")
_SHARED_OUT = re.compile(r"\b(?:shard|mps):(?:[^:,]+:)?(\d+)(\([^)]*\))?")
_TAKES_NO_JOBS = re.compile(
    r"DOWN|DRAIN|FAIL|FUTURE|INVAL|MAINT|NOT_RESPONDING|REBOOT|RESERVED|[*$@^]"
)


@dataclass(frozen=True)
class Node:
    name: str
    cpus: int  # that jobs may have, as is the memory, in MiB
    mem: int
    threads: int = 1  # of its cpus in a core
    weight: int = 1
    gpus: Mapping[str, int] = field(default_factory=dict)  # by type; "" for those that have none
    features: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    unusable: str | None = None  # why it takes no jobs
    used: Resources = field(default_factory=Resources)

    def lists(self) -> dict[str, tuple[str, ...]]:
        types = tuple(sorted(filter(None, self.gpus)))
        return dict(zip(LISTS, (self.partitions, self.features, types), strict=True))

    def total(self) -> Resources:
        return Resources(cpus=self.cpus, mem=self.mem, gpus=sum(self.gpus.values()))

    def attributes(self) -> dict[str, str]:
        """Each of its lists is an attribute, and so is each value, as in `feature.ib`."""
        lists = self.lists()
        joined = {key: ",".join(values) for key, values in lists.items() if values}
        return joined | {f"{key}.{value}": "true" for key in lists for value in lists[key]}

    def as_an_agent(self) -> AgentRecord:
        attributes = self.attributes()
        return AgentRecord(self.name, self.total(), attributes, self.used, unusable=self.unusable)


def gpus_in(gres: str) -> dict[str, int]:
    """From text like gpu:a100:4(S:0-1),shard:8."""
    found: dict[str, int] = {}
    for item in re.sub(r"\([^()]*\)", "", gres).split(","):
        name, *rest = item.strip().split(":")
        if name.lower() == "gpu" and "no_consume" not in rest:
            count = rest.pop() if rest and re.fullmatch(r"\d+[kK]?", rest[-1]) else "1"
            if len(rest) > 1:
                raise ParseError(f"expected Gres like gpu:a100:4, found {shown(item)}")
            kind = "".join(rest).lower()
            found[kind] = found.get(kind, 0) + whole_number("a count of GPUs", count, _MOST_GPUS)
    if len(found) > GPU_TYPES or sum(found.values()) > _MOST_GPUS:
        raise LimitExceeded(f"a node may have {_MOST_GPUS:,} GPUs, of {GPU_TYPES} types")
    return {kind: count for kind, count in found.items() if count}


def why_unusable(state: str) -> str | None:
    """A node that is only powered down still takes jobs."""
    parts = re.sub(r"POWER\w*DOWN", "", state.upper()).split("+")
    found = next((part for part in parts if _TAKES_NO_JOBS.search(part)), None)
    return found and ("not responding" if "*" in found else found.lower().replace("_", " "))


def _listed(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each for each in text.split(",") if each not in ("", "(null)")))


def node_from(name: str, keys: Mapping[str, str]) -> Node:
    """`keys` are those of its line in slurm.conf, in lower case."""

    def number(key: str, default: int, most: int = _MOST_CPUS) -> int:
        return whole_number(key, keys[key.lower()], most) if key.lower() in keys else default

    sockets = number("Sockets", number("Boards", 1) * number("SocketsPerBoard", 1))
    threads = max(number("ThreadsPerCore", 1), 1)
    cores = sockets * number("CoresPerSocket", 1)
    cpus = number("CPUs", number("Procs", cores * threads))
    are_sockets_given = bool(keys.keys() & {"sockets", "socketsperboard"})
    if are_sockets_given and "cputot" not in keys and cpus not in (sockets, cores):
        cpus = cores * threads  # as Slurm resets it
    if cpus % threads or (cpus == cores and are_sockets_given):
        threads = 1  # its cpus are its cores
    listed = [part.partition("-") for part in _listed(keys.get("cpuspeclist", ""))]
    spans = [
        [whole_number("CpuSpecList", end or first) for end in (first, last)]
        for first, _, last in listed
    ]
    kept_back = sum(last - first + 1 for first, last in spans)
    kept_back = kept_back or threads * number("CoreSpecCount", 0)
    memory = number("RealMemory", 1, _MOST_MEMORY) - number("MemSpecLimit", 0, _MOST_MEMORY)
    if cpus > _MOST_CPUS:
        raise LimitExceeded(f"a node may have {_MOST_CPUS:,} cpus")
    if not 0 <= kept_back < cpus or memory < 0:
        raise ParseError("the node has no cpus or memory left for jobs")
    return Node(
        name,
        (cpus - kept_back) // threads * threads,
        memory,
        threads,
        2**32 if keys.get("weight", "").lower() in NO_LIMIT else number("Weight", 1, 2**32),
        gpus_in(keys.get("gres", "")),
        _listed(keys.get("features", keys.get("feature", ""))),
        unusable=why_unusable(keys.get("state", "")),
    )


def _gpus_shared_out(keys: Mapping[str, str], free: int) -> int:
    """As shards or by MPS. Unless it shows how many each GPU has, each may be on its own."""
    listed = _SHARED_OUT.findall(keys.get("gresused", ""))
    if "gresused" not in keys:
        listed = re.findall(r"gres/(?:shard|mps)=(\d+)()", keys["alloctres"])
    shared = 0
    for count, each_gpu in listed:
        used = re.findall(r"(\d+)/\d", each_gpu)
        shared += sum(map(bool, map(float, used))) if used else whole_number("shards", count)
    return max(min(shared, free), 0)


def _use_of(node: Node, keys: Mapping[str, str]) -> Resources:
    cpus, memory = (
        whole_number(key, keys.get(key.lower(), "0"), _MOST_MEMORY)
        for key in ("CPUAlloc", "AllocMem")
    )
    if "gresused" in keys:
        gpus = sum(gpus_in(keys["gresused"]).values())
    elif "gres/gpu" in keys.get("cfgtres", "") or not (cpus and node.gpus):
        gpus = int(tres.gpus_in_tres(tres.listed_in(keys.get("alloctres", ""))))
    else:
        raise ParseError(f"it doesn't show which of {node.name}'s GPUs are in use: run {SCONTROL}")
    if keys.get("owner", "N/A") != "N/A":  # no other user may have the rest
        return node.total()
    gpus += _gpus_shared_out(keys, sum(node.gpus.values()) - gpus)
    return Resources(cpus=min(cpus, node.cpus), mem=min(memory, node.mem), gpus=gpus)


def _records(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each node's first line, and its keys in lower case. It may be all on that line."""
    keys, first = dict[str, str](), 0
    for number, line in enumerate(text.replace("\ufeff", "").splitlines(), 1):
        if line.lstrip().lower().startswith("nodename="):
            if keys:
                yield first, keys
            keys, first = {}, number
        if keys or first == number:
            for key, value in re.findall(r"(?<!\S)(\w+)=(\S*)", _FREE_TEXT.split(line)[0]):
                keys.setdefault(key.lower(), value)
    if keys:
        yield first, keys


def nodes_shown(text: str) -> Sequence[Node]:
    """From what `scontrol show node` prints."""
    nodes = []
    for number, keys in _records(text):
        with faults_at(f"line {number}"):
            if lacking := [key for key in _ALWAYS_SHOWN if key.lower() not in keys]:
                raise ParseError(f"the node has no {lacking[0]}; is the file truncated?")
            features = keys.get("availablefeatures", keys.get("features", ""))
            node = node_from(
                keys["nodename"], keys | {"cpus": keys["cputot"], "features": features}
            )
            partitions = _listed(keys.get("partitions", ""))
            nodes.append(replace(node, partitions=partitions, used=_use_of(node, keys)))
    return nodes
