"""Why a task fits nowhere, in a sentence."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress

import numpy as np

from resalg._api.cluster import Cluster
from resalg._api.internals import Flags, completed, summed_names, values_among
from resalg._api.task import Task
from resalg._helpers.wording import a_few, counted, readable


def short_key(key: str | None, noun: str) -> str:
    """zone for topology.kubernetes.io/zone."""
    return noun if key is None else key.rpartition("/")[2]


@dataclass
class _Inquiry:
    cluster: Cluster
    task: Task
    noun: str
    verdicts: list[tuple[str, str | None, Flags]]  # reason, key, the agents that pass

    def last_obstacle(self, among: Flags) -> tuple[int, Flags]:
        """The first verdict that leaves no agent, and the agents that got as far; -1 if none."""
        for index, (_, _, passing) in enumerate(self.verdicts):
            if not (among & passing).any():
                return index, among
            among = among & passing
        return -1, among

    def sentence(self, among: Flags) -> str:
        index, left = self.last_obstacle(among)
        if index < 0:
            return f"it fits on {counted(int(left.sum()), self.noun)}"
        reason, key, passing = self.verdicts[index]
        nodes, by = counted(int(left.sum()), self.noun), short_key(key, self.noun)
        if reason == "spread":
            return f"the {by} spread stops the next{self.since(key, passing & among)}"
        if reason == "resources":
            which = (
                ""
                if not index or self.verdicts[index - 1][0] == "lost" or left.sum() == among.sum()
                else " that would take it"
            )
            return f"every {self.noun}{which} is {self.shortage(left)}"
        return {
            "lost": f"no {self.noun} is left",
            "cordoned": f"every {self.noun} is cordoned",
            "taint": f"every {self.noun} has a taint that it doesn't tolerate",
            "selector": f"its selector matches no {self.noun} that it tolerates",
            "host port": f"its host port is in use on the {nodes} that would take it",
            "volume": f"its volume is out of reach of the {nodes} with room",
            "affinity": f"its affinity by {by} rules out the {nodes} with room",
            "anti-affinity": f"anti-affinity by {by} rules out the {nodes} with room",
            "at most": f"its limit by {by} rules out the {nodes} with room",
        }[reason]

    def since(self, key: str | None, lagging: Flags) -> str:
        """Why the domains that a spread wants to fill can't take the task."""
        for reason, _, passing in self.verdicts:
            lagging = lagging & passing if reason == "selector" else lagging
        if not lagging.any():
            return (
                f", since no {self.noun} with a {short_key(key, self.noun)} may get further ahead"
            )
        if key is None:
            names = sorted(compress(self.cluster.ids, lagging))
        else:
            names = sorted(values_among(self.cluster, key, lagging))
        index, left = self.last_obstacle(lagging)
        reason = self.verdicts[index][0]
        states = {"cordoned": "cordoned", "taint": "tainted", "spread": "held by another spread"}
        states["lost"] = "lost, but still counted as the emptiest"
        state = self.shortage(left) if reason == "resources" else states.get(reason)
        verb = "is" if len(names) == 1 else "are"
        subject = f"{short_key(key, self.noun)} {a_few(names)}"
        return f", since {subject} {verb} {state or f'ruled out by its {reason}'}"

    def shortage(self, among: Flags) -> str:
        request, gaps = completed(self.cluster, self.task), np.zeros(len(among))
        for name, amount in request.quantities().items():
            gaps += np.maximum(1 - self.cluster.column(name) / amount, 0)
        nearest = self.cluster.ids[int(np.where(among, gaps, np.inf).argmin())]
        missing = dict(self.cluster[nearest].free.shortfall(request))
        if missing.keys() & summed_names(self.cluster)[1]:
            missing.pop("gpus", None)
        if not missing:
            return "short of room on one device"
        amounts = [
            f"{gap * 1000:.0f}m" if name == "cpus" and gap < 1 else readable(name, gap)
            for name, gap in missing.items()
        ]
        return f"short of {' and '.join(missing)} (nearest {self.noun} by {' and '.join(amounts)})"


def why_not(
    cluster: Cluster, task: Task, noun: str, among: Flags | None = None, lost: Flags | None = None
) -> str:
    """What stops a task from starting now. `noun` is what an agent is called."""
    among = np.ones(len(cluster), bool) if among is None else among
    verdicts = cluster._engine.verdicts(task)
    if lost is not None:
        verdicts.insert(0, ("lost", None, ~lost))
    if not among.any():
        return f"there is no {noun}"
    return _Inquiry(cluster, task, noun, verdicts).sentence(among)
