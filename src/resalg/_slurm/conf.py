"""What slurm.conf says: the scheduler's settings, the nodes and the partitions."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from resalg._errors import ParseError, shown
from resalg._slurm import hostlists
from resalg._slurm.known import Scope, is_known
from resalg._slurm.lines import NO_LIMIT, Line, is_yes, seconds_in, whole_number
from resalg._slurm.nodes import Node, node_from, why_unusable

_NO_CAP = 2**31 - 1
# These two give the field of Settings for each key.
_TIMES = {
    "prioritymaxage": "most_age",
    "prioritydecayhalflife": "half_life",
    "prioritycalcperiod": "calc_period",
}
_WEIGHTS = {
    "priorityweightage": "age_weight",
    "priorityweightjobsize": "size_weight",
    "priorityweightfairshare": "share_weight",
    "priorityweightpartition": "partition_weight",
    "priorityweightqos": "qos_weight",
    "priorityweightassoc": "association_weight",
}
_PARAMETERS = ("schedulerparameters", "preemptparameters", "selecttypeparameters", "priorityflags")
_RENAMED = {"default_queue_depth": "queue_depth", "preempt_reorder_count": "reorders"}
_RENAMED |= {"reorder_count": "reorders"}
_NUMBERS = ("queue_depth", "partition_job_depth", "sched_interval", "requeue_delay", "reorders")
_MOST_REORDERS = 1000
_BILLED = re.compile(r"\s*([^\s=]+)=((?:\d{1,12}(?:\.\d*)?|\.\d+)(?:e-\d+)?)([kmgtp]?)b?\s*")
_ON_MEMORY = re.compile("(def|max)memper(cpu|gpu|node)")
_RESTRICTS = re.compile("allow|deny|minnodes|maxmem|rootonly|allocnodes")
_MIB_IN = {"k": 1 / 1024, "": 1, "m": 1, "g": 1024, "t": 1024**2, "p": 1024**3}


@dataclass
class Settings:
    """With the defaults that Slurm 22.05 and 26.05 share. Times are in seconds."""

    cluster: str = ""
    gives_whole_nodes: bool = False
    counts_memory: bool = True
    enforces_limits: bool = False
    licences: dict[str, int] = field(default_factory=dict)
    memory: dict[str, int] = field(default_factory=dict)  # DefMemPerCPU and the like, in lower case

    is_multifactor: bool = True
    age_weight: int = 0
    size_weight: int = 0
    share_weight: int = 0
    partition_weight: int = 0
    qos_weight: int = 0
    association_weight: int = 0
    most_age: float = 7 * 86_400
    half_life: float = 7 * 86_400
    calc_period: float = 300
    favours_small: bool = False
    bills_the_largest: bool = False

    queue_depth: int = 100
    partition_job_depth: int = 0  # none, here and for the caps on users and partitions below
    sched_interval: float = 60
    backfills: bool = True
    bf_interval: float = 30
    bf_resolution: float = 60
    bf_window: float = 86_400
    bf_max_job_test: int = 500
    bf_node_space_size: int = 0  # as bf_max_job_test
    bf_max_job_start: int = _NO_CAP
    bf_max_job_user: int = 0
    bf_max_job_part: int = 0
    bf_max_job_array_resv: int = 20

    preempts_by: str = ""  # "partition_prio" or "qos"
    preempt_mode: str = "off"
    requeues: bool = True
    requeue_delay: float = 120
    reorders: int = 1


@dataclass(frozen=True)
class Partition:
    name: str
    is_default: bool
    state: str
    is_restricted: bool  # to some accounts, QOS or sizes
    memory: dict[str, int] = field(hash=False)  # as in Settings
    is_exclusive: bool
    tier: int
    factor: int
    most_time: float
    most_nodes: float
    qos: str
    preempt_mode: str  # "" for the cluster's
    weights: tuple[float, float, float]  # what a cpu, a MiB and a GPU are billed


@dataclass
class Conf:
    settings: Settings = field(default_factory=Settings)
    nodes: dict[str, Node] = field(default_factory=dict)
    partitions: dict[str, Partition] = field(default_factory=dict)
    unmodelled: list[tuple[str, str]] = field(default_factory=list)  # what, and where


def _billing(text: str, unknown: list[str]) -> tuple[float, float, float]:
    if not text:
        return 1, 0, 0
    weights = {}
    for item in filter(None, text.lower().split(",")):
        if not (match := _BILLED.fullmatch(item)):
            raise ParseError(f"expected billing weights like CPU=1,Mem=0.25G, found {shown(item)}")
        weights[match[1]] = float(match[2]) / _MIB_IN[match[3]]
    known = weights.pop("cpu", 0), weights.pop("mem", 0), weights.pop("gres/gpu", 0)
    unknown += [f"TRESBillingWeights of {name}" for name in weights]
    return known


def _memory(key: str, text: str) -> int:
    """0 for none."""
    return 0 if text.lower() in NO_LIMIT else whole_number(key, text, 2**40)


def _partition(keys: Mapping[str, str], unknown: list[str]) -> Partition:
    priority, nodes = keys.get("priority", "1"), keys.get("maxnodes", "unlimited")
    sharing = {keys.get(key, "").lower() for key in ("oversubscribe", "shared", "exclusive")}
    return Partition(
        keys["partitionname"],
        is_yes("Default", keys.get("default", "no")),
        keys.get("state", "up").lower(),
        any(_RESTRICTS.match(key) and keys[key].lower() not in ("all", "no", "0") for key in keys),
        {key: _memory(key, value) for key, value in keys.items() if _ON_MEMORY.fullmatch(key)},
        bool(sharing & {"exclusive", "node"}),
        whole_number("PriorityTier", keys.get("prioritytier", priority)),
        whole_number("PriorityJobFactor", keys.get("priorityjobfactor", priority)),
        seconds_in("MaxTime", keys.get("maxtime", "infinite")),
        math.inf if nodes.lower() in NO_LIMIT else whole_number("MaxNodes", nodes),
        keys.get("qos", "").lower(),
        keys.get("preemptmode", "").lower(),
        _billing(keys.get("tresbillingweights", ""), unknown),
    )


def _set_parameter(settings: Settings, name: str, value: str) -> None:
    name = _RENAMED.get(name, name)
    if name in ("cr_core", "cr_core_memory", "cr_cpu", "cr_cpu_memory"):
        settings.counts_memory = "memory" in name  # even under CR_CPU, no two jobs share a core
    elif name == "max_tres":
        settings.bills_the_largest = True
    elif name == "bf_interval" and value == "-1":
        settings.backfills = False
    elif name in _NUMBERS or (name.startswith("bf_") and hasattr(settings, name)):
        digits = re.sub(r"(?<=\d)[a-zA-Z]+$", "", value)  # Slurm reads 60s as 60, and 2d as 2
        number = whole_number(name, digits, _MOST_REORDERS if name == "reorders" else _NO_CAP)
        setattr(settings, name, number * (60 if name == "bf_window" else 1))


def _set(settings: Settings, key: str, value: str) -> None:
    name, word = key.lower(), value.lower()
    if name in _TIMES:
        setattr(settings, _TIMES[name], seconds_in(key, value))
    elif name in _WEIGHTS:
        setattr(settings, _WEIGHTS[name], whole_number(key, value, 2**32))
    elif _ON_MEMORY.fullmatch(name):
        settings.memory[name] = _memory(key, value)
    elif name == "clustername":
        settings.cluster = word
    elif name == "selecttype":
        settings.gives_whole_nodes = word == "select/linear"
    elif name == "prioritytype":
        settings.is_multifactor = word != "priority/basic"
    elif name == "priorityfavorsmall":
        settings.favours_small = is_yes(key, value)
    elif name == "schedulertype":
        settings.backfills &= word != "sched/builtin"
    elif name == "accountingstorageenforce":
        settings.enforces_limits = bool({"limits", "safe", "all", "2"} & {*word.split(",")})
    elif name == "preempttype":
        if word not in ("", "preempt/none", "preempt/qos", "preempt/partition_prio"):
            raise ParseError(f"there is no PreemptType {shown(value)}")
        settings.preempts_by = word.removeprefix("preempt/").replace("none", "")
    elif name == "preemptmode":
        settings.preempt_mode = word
    elif name == "jobrequeue":
        settings.requeues = is_yes(key, value)
    elif name == "licenses":
        listed = (item.partition(":") for item in re.split("[,;]", word) if item)
        settings.licences |= {each: whole_number(key, count or "1") for each, _, count in listed}


class _Reader:
    def __init__(self) -> None:
        self.conf, self.keys_set = Conf(), set[str]()
        self.defaults: dict[str, dict[str, str]] = {"nodename": {}, "partitionname": {}}
        self.later: list[tuple[Line, dict[str, str]]] = []  # the lines that name nodes

    def check(self, scope: Scope, line: Line, pairs: Iterable[tuple[str, str]]) -> None:
        for key, value in pairs:
            if not is_known(scope, key, value):
                what = "a node's " * (scope == "node") + key + f"={value}" * bool(value)
                self.conf.unmodelled.append((what, line.place))

    def read(self, line: Line) -> None:
        pairs = line.pairs()
        keys, kind = {key.lower(): value for key, value in pairs}, pairs[0][0].lower()
        if kind in self.defaults:
            self.check("node" if kind == "nodename" else "partition", line, pairs)
            keys = self.defaults[kind] | keys
            if keys[kind].upper() == "DEFAULT":
                self.defaults[kind] = {key: value for key, value in keys.items() if key != kind}
            elif kind == "nodename":
                self.add_nodes(keys)
            else:
                self.later.append((line, keys))
        elif kind in ("nodeset", "downnodes"):
            self.later.append((line, keys))
        else:
            self.check("setting", line, pairs)
            for key, value in pairs:
                self.keys_set.add(key.lower())
                _set(self.conf.settings, key, value)
                listed = value.split(",") if key.lower() in _PARAMETERS else []
                parameters = [each.strip().partition("=")[::2] for each in listed if each.strip()]
                self.check("parameter", line, parameters)
                for name, text in parameters:
                    _set_parameter(self.conf.settings, name.lower(), text)

    def add_nodes(self, keys: dict[str, str]) -> None:
        names, node = hostlists.expanded(keys["nodename"]), node_from("", keys)
        if not names:
            raise ParseError("NodeName has no name")
        hostlists.check_count(len(self.conf.nodes) + len(names))
        for name in names:
            if name in self.conf.nodes:
                raise ParseError(f"the node {shown(name)} is listed twice")
            self.conf.nodes[name] = replace(node, name=name)

    def named(self, text: str, sets: Mapping[str, list[str]]) -> list[str]:
        if text.upper() == "ALL":
            return list(self.conf.nodes)
        names = [name for each in hostlists.expanded(text) for name in sets.get(each, [each])]
        if unknown := [name for name in names if name not in self.conf.nodes]:
            raise ParseError(f"no NodeName line has the node {shown(unknown[0])}")
        return list(dict.fromkeys(names))

    def finish(self) -> Conf:
        nodes, sets, members = self.conf.nodes, dict[str, list[str]](), dict[str, list[str]]()
        for line, keys in sorted(self.later, key=lambda pair: "partitionname" in pair[1]):
            with line.blamed():
                names = self.named(keys.get("downnodes", keys.get("nodes", "")), sets)
                if "nodeset" in keys:
                    names += [name for name in nodes if keys.get("feature") in nodes[name].features]
                    sets[keys["nodeset"]] = names
                elif "downnodes" in keys:
                    why = why_unusable(keys.get("state", "down"))
                    nodes |= {name: replace(nodes[name], unusable=why) for name in names}
                else:
                    self.add_partition(line, keys)
                    for name in names:
                        members.setdefault(name, []).append(keys["partitionname"])
        for name, own in members.items():
            nodes[name] = replace(nodes[name], partitions=tuple(own))
        self.settle_defaults()
        return self.conf

    def add_partition(self, line: Line, keys: dict[str, str]) -> None:
        unknown: list[str] = []
        partition = _partition(keys, unknown)
        if not partition.name:
            raise ParseError("PartitionName has no name")
        if partition.name in self.conf.partitions:
            raise ParseError(f"the partition {shown(partition.name)} is listed twice")
        self.conf.partitions[partition.name] = partition
        self.conf.unmodelled += [(what, line.place) for what in unknown]

    def settle_defaults(self) -> None:
        """Two of them changed in Slurm 23.11, and the file doesn't say which release reads it."""
        settings, unmodelled = self.conf.settings, self.conf.unmodelled
        if not settings.bf_node_space_size:
            settings.bf_node_space_size = max(settings.bf_max_job_test, 2)
        settings.bf_max_job_start = settings.bf_max_job_start or _NO_CAP
        settings.requeue_delay += 1  # a job may start once the delay is over
        if settings.gives_whole_nodes:
            settings.counts_memory = False
            unmodelled.append(("how select/linear chooses among nodes", "SelectType"))
        has_weights = any(getattr(settings, name) for name in _WEIGHTS.values())
        guess = "a default that depends on the release ({} is taken)"
        if "selecttype" not in self.keys_set:
            unmodelled.append((guess.format("cons_tres"), "SelectType"))
        if "prioritytype" not in self.keys_set and has_weights:
            unmodelled.append((guess.format("multifactor"), "PriorityType"))


def conf_from(lines: Iterable[Line]) -> Conf:
    reader = _Reader()
    for line in lines:
        with line.blamed():
            reader.read(line)
    return reader.finish()
