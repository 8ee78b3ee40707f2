"""Why Slurm might start fewer tasks than there is room for. A replay needs none of these."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from resalg._core import Quantities, Request
from resalg._helpers.requirements import Requirement
from resalg._helpers.wording import grouped
from resalg._slurm.nodes import SCONTROL, Node
from resalg._slurm.site import Model

_ABOUT_ROOM = re.compile(r"MaxCPUsPer|CR_Socket|Exclusive|ReqResv|a node's", re.IGNORECASE)


def _named(selection: Sequence[Requirement], key: str) -> set[str]:
    """The values of one of a node's lists that a selection asks for."""
    names: set[str] = set()
    for item in selection:
        own, _, value = (item.key or "").partition(".")
        if own == key and item.operator in ("in", "exists"):
            names |= {value} if value else item.values
    return names


def _lacks_default_memory(rules: dict[str, int], node: Node, cpus: float) -> bool:
    """For as many tasks as its other resources have room for."""
    free = node.total() - node.used
    counts = {"cpu": free.cpus, "gpu": free.gpus, "node": free.cpus // cpus}
    return any(rules.get(f"defmemper{each}", 0) * n > free.mem for each, n in counts.items())


class Doubts:
    """About some of a site's nodes, or all if `chosen` is None. `selection` is how the user chose
    them, which may narrow the partitions and the GPUs too."""

    def __init__(
        self,
        model: Model,
        chosen: Collection[str] | None = None,
        selection: Sequence[Requirement] = (),
    ) -> None:
        nodes = [node for node in model.usable_nodes() if chosen is None or node.name in chosen]
        self._model, self._threads = model, {node.threads for node in nodes}
        self._unshown = [node.name for node in nodes if node.name in model.unshown]
        types, partitions = _named(selection, "gpu"), _named(selection, "partition")
        mixed = [node.name for node in nodes if types and node.gpus.keys() - types]
        self._about_gpus = grouped([("GPUs of other types are counted too", n) for n in mixed])
        partitions = model.partitions.keys() & (partitions or model.partitions)
        self._by_partitions: dict[tuple[str, ...], list[Node]] = {}
        for node in nodes:
            own = tuple(name for name in node.partitions if name in partitions)
            self._by_partitions.setdefault(own, []).append(node)
        self._objections = self._objections_to(None)

    def about_any_task(self) -> list[str]:
        found = [each for each in self._model.unmodelled if _ABOUT_ROOM.match(each[0])]
        if self._model.settings.gives_whole_nodes:
            found.append(("a job takes whole nodes", "SelectType"))
        found += [(f"the use of nodes that {SCONTROL} didn't show", n) for n in self._unshown]
        return grouped(found + self._objections)

    def about(self, request: Request) -> list[str]:
        """Those that `about_any_task` doesn't have."""
        amounts = request.quantities()
        found = grouped([e for e in self._objections_to(amounts) if e not in self._objections])
        if threads := max([n for n in self._threads if amounts.get("cpus", 0) % n], default=0):
            whole = f"cores: ask for a multiple of {threads} cpus" if threads > 1 else "cpus"
            found.append(f"Slurm gives a job whole {whole}")
        return found + self._about_gpus * ("gpus" in amounts)

    def _objections_to(self, amounts: Quantities | None) -> list[tuple[str, str]]:
        """Each with its partition. Nodes are in doubt only if all their partitions object."""
        found = []
        for names, nodes in self._by_partitions.items():
            own = [(self._objection(name, nodes, amounts), name) for name in names]
            found += own if all(why for why, _ in own) else []
        return list(dict.fromkeys(found))

    def _objection(self, name: str, nodes: list[Node], amounts: Quantities | None) -> str:
        settings, partition = self._model.settings, self._model.partitions[name]
        if partition.state != "up":
            return "the partition takes no new jobs"
        if partition.is_exclusive:
            return "a job takes whole nodes"
        if partition.qos and settings.enforces_limits:
            qos = (self._model.qos or {}).get(partition.qos)
            if qos is None or any(what != "wall" for _, what in qos.limits):
                return "the limits of the partition's QOS"
        rules = settings.memory | partition.memory
        if amounts is None or not (rules and settings.counts_memory):
            return ""
        cpus = max(amounts.get("cpus", 0), 1)
        if memory := amounts.get("mem", 0):
            limits = rules.get("maxmempernode", 0), rules.get("maxmempercpu", 0) * cpus
            is_past = any(0 < most < memory for most in limits)
            return "the task is past MaxMemPerNode or MaxMemPerCPU" * is_past
        binds = any(_lacks_default_memory(rules, node, cpus) for node in nodes)
        return "a task that names no mem gets Slurm's default" * binds
