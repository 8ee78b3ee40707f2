"""Why tasks are waiting."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from resalg._api.cluster import Cluster, Flags
from resalg._api.plans import Backlog
from resalg._api.task import Task, facts_of, has_liftable_rule, tolerating
from resalg._planning.platform import Platform
from resalg._planning.reasons import obstacles, why_not
from resalg._scheduler import place_group
from resalg._simulation.change import Waiting


def _rank(task: Task) -> tuple[int, bool, bool]:
    """By priority; then daemons, which have one agent to go to; and last what waits for others."""
    return -task.priority, not facts_of(task).stays, has_liftable_rule(task)


def backlogs_of(
    cluster: Cluster, platform: Platform, among: Flags | None, tolerate: Sequence[str]
) -> tuple[Backlog, ...]:
    """Place the waiting tasks together, spreading as a scheduler does, and explain the rest."""
    by_owner: dict[tuple[str | None, str], dict[Task, list[Waiting]]] = defaultdict(dict)
    for item in platform.waiting():
        by_owner[item.task.namespace, item.owner].setdefault(item.task, []).append(item)
    groups = [(owner, items) for owner, alike in by_owner.items() for items in alike.values()]
    groups.sort(key=lambda group: _rank(group[1][0].task))
    tasks = [tolerating(items[0].task, tolerate) for _, items in groups]
    counts = [len(items) for _, items in groups]
    placed, first_left = Counter[tuple[str | None, str]](), {}
    with cluster.trial():
        starts = place_group(cluster, tasks, counts=counts, among=among, policy="spread")
        started = Counter(index for index, _ in starts)
        neighbours = [
            item for agent in {agent for _, agent in starts} for item in cluster.running(agent)
        ]
        raised = list(platform.doubts_about_starts(cluster, neighbours))
        for index, (owner, items) in enumerate(groups):
            placed[owner] += started[index]
            if started[index] < len(items) and owner not in first_left:
                first_left[owner] = _explained(cluster, tasks[index], items[0], platform, among)
    found = []
    for owner, alike in by_owner.items():
        items = [item for items in alike.values() for item in items]
        reason, its_obstacles = first_left.get(owner, (None, ()))
        doubts = [doubt for task in alike for doubt in facts_of(task).unmodelled]
        doubts += [*raised * bool(placed[owner]), *platform.doubts]
        found.append(
            Backlog(
                owner[1],
                owner[0],
                len(items),
                placed[owner],
                reason,
                its_obstacles,
                next((item.message for item in items if item.message), None),
                tuple(dict.fromkeys(doubts)),
            )
        )
    return tuple(sorted(found, key=lambda backlog: backlog.placed - backlog.pods))


def _explained(
    cluster: Cluster, task: Task, item: Waiting, platform: Platform, among: Flags | None
) -> tuple[str, tuple[str, ...]]:
    noun = platform.agent_noun
    reason = item.obstacle or why_not(cluster, task, noun, among).text
    own = [item.obstacle] if item.obstacle else []
    return reason, (*own, *obstacles(cluster, task, noun, among), *platform.advice(cluster, task))
