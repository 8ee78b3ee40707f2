"""What a report and its chart both show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from resalg._api.cluster import Cluster, engine_of
from resalg._api.plans import Scenario
from resalg._api.records import Explanation
from resalg._api.task import Task, label_of, name_of, task_of
from resalg._cli.pages import Page
from resalg._core import Quantities, Request
from resalg._helpers.wording import counted
from resalg._ledger import Running
from resalg._planning.losses.scenarios import badness_of
from resalg._readers.loader import UNLIMITED_PODS

_MAX_OWNERS = 10
RECORDED = "recorded"  # the label of what really happened, beside the replays of a trace
_LEADING = ("cpus", "mem", "gpus")

Scenarios = dict[str, Scenario]  # by what is lost, in words


@dataclass
class Answer:
    label: str
    task: Request | Task
    overall: Explanation
    groups: dict[str | None, tuple[int, Explanation]] = field(default_factory=dict)  # with agents
    reason: str | None = None


def is_unlimited(pods: float) -> bool:
    """Whether the figure comes from agents with no limit on pods, whatever has been taken of it."""
    return pods > UNLIMITED_PODS / 2


def limited(found: Quantities) -> Quantities:
    """Without the pods, if their number only stands for "any"."""
    return found - Quantities(pods=found["pods"]) if is_unlimited(found.get("pods", 0)) else found


def amounts(cluster: Cluster) -> Iterator[tuple[str, float, float, float]]:
    """Each name with its total, used and free."""
    used, free = cluster.used(), cluster.free()
    for name, amount in limited(cluster.total()).items():
        yield name, amount, used.get(name, 0.0), free.get(name, 0.0)


def by_importance(cluster: Cluster) -> list[str]:
    """The names for people: the usual ones first, then the fullest. A GPU is under one name."""
    total, used = limited(cluster.total()), cluster.used()
    makers = [name for name in engine_of(cluster).summed_names[1] if name in total]
    hidden = ["gpus"] if len(makers) > 1 else makers
    leading = [name for name in (*_LEADING, *makers) if name in total]
    others = sorted(set(total) - set(leading), key=lambda n: (-used.get(n, 0) / total[n], n))
    return [name for name in (*leading, *others) if name not in hidden]


def owner_of(running: Running) -> str:
    task = task_of(running.task)
    return label_of(task) if task.owner else name_of(running)


def show_owners(page: Page, reasons: Iterable[tuple[Running, str]], noun: str) -> None:
    """A line for each of the commonest owners and reasons."""
    owners = Counter((owner_of(item), reason) for item, reason in reasons)
    for (owner, why), count in owners.most_common(_MAX_OWNERS):
        page.detail(f"{owner}, {counted(count, noun)}: {why}")
    if len(owners) > _MAX_OWNERS:
        page.detail(f"and {len(owners) - _MAX_OWNERS:,} more owners, which --format json lists")


def lacking_room(scenario: Scenario) -> list[tuple[Running, str]]:
    """The stranded that aren't pinned."""
    pinned = {item.id for item, _ in scenario.pinned}
    return [(item, reason) for item, reason in scenario.stranded if item.id not in pinned]


def worst_first(scenarios: Scenarios) -> list[tuple[str, Scenario]]:
    return sorted(scenarios.items(), key=lambda pair: badness_of(pair[1]))


def money(amount: float) -> str:
    return f"{amount:.4f}".rstrip("0").rstrip(".")
