"""Why a task fits nowhere, in a sentence."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from resalg._api.cluster import Cluster, Flags, engine_of
from resalg._api.questions import Test, tests_of
from resalg._api.task import Task, facts_of, label_of
from resalg._helpers.taints import untolerated
from resalg._helpers.wording import a_few, counted, grouped, readable
from resalg._scheduler import NO_ROOM, TAINTED, Reason, values_among

_LOST = Reason("lost", 0, "no {agent} is left", state="lost, but still counted as the emptiest")


def doubts_about(tasks: Iterable[Task]) -> list[str]:
    """What isn't modelled about some tasks, with the owners that each point is about."""
    return grouped((note, label_of(task)) for task in tasks for note in facts_of(task).unmodelled)


def short_key(key: str | None, noun: str) -> str:
    """Without the domain that it may start with, as in example.com/rack."""
    return noun if key is None else key.rpartition("/")[2]


class Why(NamedTuple):
    text: str
    cause: str  # the same without the names and numbers that differ from one task to the next


@dataclass
class _Inquiry:
    cluster: Cluster
    task: Task
    noun: str
    tests: list[Test]
    which: str = "with room"  # the agents that the rules after resources are asked about

    def last_obstacle(self, among: Flags) -> tuple[Test | None, Flags]:
        """The first test that leaves no agent, if any, and the agents that got as far."""
        for test in self.tests:
            if not (among & test.passing).any():
                return test, among
            among = among & test.passing
        return None, among

    def sentence(self, among: Flags) -> Why:
        test, left = self.last_obstacle(among)
        agents = counted(int(left.sum()), self.noun)
        if test is None:
            return Why(f"it fits on {agents}", f"it fits on {self.noun}s")
        if test.reason is NO_ROOM:
            is_first = test is next(each for each in self.tests if each.reason is not _LOST)
            which = "" if is_first or left.sum() == among.sum() else " that would take it"
            return Why(*(f"every {self.noun}{which} is {part}" for part in self.shortage(left)))
        words = {"agent": self.noun, "by": short_key(test.key, self.noun), "which": self.which}
        text = test.reason.refusal.format(agents=agents, **words)
        if test.reason.evens_out:
            text += f", since {self.why_lagging(test.key, test.passing & among)}"
        return Why(text, test.reason.refusal.format(agents=f"{self.noun}s", **words))

    def why_lagging(self, key: str | None, lagging: Flags) -> str:
        """Why the domains that a rule wants filled first can't take the task."""
        by = short_key(key, self.noun)
        for test in self.tests:
            if test.reason.sets_the_scope:
                lagging = lagging & test.passing
        obstacle, left = self.last_obstacle(lagging)
        if obstacle is None or not lagging.any():
            return f"no {self.noun} with a {by} may get further ahead"
        if key is None:
            names = sorted(compress(self.cluster.ids, lagging))
        else:
            names = sorted(values_among(self.cluster, key, lagging))
        state = self.shortage(left).text if obstacle.reason is NO_ROOM else obstacle.reason.state
        return f"{by} {a_few(names)} {'is' if len(names) == 1 else 'are'} {state}"

    def shortage(self, among: Flags) -> Why:
        request, gaps = engine_of(self.cluster).completed(self.task), np.zeros(len(among))
        for name, amount in request.quantities().items():
            gaps += np.maximum(1 - self.cluster.column(name) / amount, 0)
        nearest = self.cluster.ids[int(np.where(among, gaps, np.inf).argmin())]
        missing = dict(self.cluster[nearest].free.shortfall(request))
        sum_name, parts = engine_of(self.cluster).summed_names
        if sum_name and missing.keys() & parts:
            missing.pop(sum_name, None)
        if not missing:
            return Why("short of room on one device", "short of room on one device")
        amounts = [
            f"{gap * 1000:.0f}m" if name == "cpus" and gap < 1 else readable(name, gap)
            for name, gap in missing.items()
        ]
        cause = f"short of {' and '.join(missing)}"
        return Why(f"{cause} (nearest {self.noun} by {' and '.join(amounts)})", cause)


def why_not(
    cluster: Cluster, task: Task, noun: str, among: Flags | None = None, lost: Flags | None = None
) -> Why:
    """What stops a task from starting now. `noun` is what an agent is called."""
    among = np.ones(len(cluster), bool) if among is None else among
    tests = tests_of(cluster, task)
    if lost is not None:
        tests.insert(0, Test(_LOST, None, ~lost))
    if not among.any():
        return Why(f"there is no {noun}", f"there is no {noun}")
    return _Inquiry(cluster, task, noun, tests).sentence(among)


def why_not_with_any_room(cluster: Cluster, task: Task, noun: str, lost: Flags) -> Why:
    """The rule that would stop a task however much room the other agents had."""
    tests = [test for test in tests_of(cluster, task) if test.reason is not NO_ROOM]
    inquiry = _Inquiry(cluster, task, noun, [Test(_LOST, None, ~lost), *tests], which="left")
    return inquiry.sentence(np.ones(len(cluster), bool))


def obstacles(cluster: Cluster, task: Task, noun: str, among: Flags | None = None) -> list[str]:
    """Every test that refuses an agent, with the agents that nothing else keeps the task off."""
    among = np.ones(len(cluster), bool) if among is None else among
    inquiry, found = _Inquiry(cluster, task, noun, tests_of(cluster, task)), []
    failures = sum((~test.passing).astype(int) for test in inquiry.tests)
    for test in inquiry.tests:
        if not (refused := among & ~test.passing).any():
            continue
        alone = refused & (failures == 1)
        telling = alone if alone.any() else refused
        agents = list(compress(cluster.ids, telling))
        what = test.reason.name + f" by {short_key(test.key, noun)}" * (test.key is not None)
        if test.reason is NO_ROOM:
            what = inquiry.shortage(telling).text
        elif test.reason is TAINTED:
            taints = untolerated(task.tolerate, cluster[agents[0]].taints)
            what = f"taint, such as {a_few(taints)}"
        only = f"; nothing else keeps it off {a_few(agents)}" * bool(alone.any())
        found.append(f"{what}: {counted(int(refused.sum()), noun)}{only}")
    return found
