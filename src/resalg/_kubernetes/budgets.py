"""Disruption budgets: which cover a pod, and what each has to spare."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from resalg._api.task import Task, facts_of
from resalg._errors import shown
from resalg._kubernetes.catalog import Catalog, DisruptionBudget
from resalg._kubernetes.controllers.controller import pods_in
from resalg._simulation.displaced import Budget

_WITHOUT_A_SCALE = ("Job/", "DaemonSet/", "Node/")


class BudgetIndex:
    def __init__(self, catalog: Catalog) -> None:
        self._index: dict[tuple[str | None, ...], list[DisruptionBudget]] = defaultdict(list)
        for budget in catalog.budgets.values():
            for key in _keys_of(budget):
                self._index[key].append(budget)

    def over(self, task: Task) -> list[DisruptionBudget]:
        keys = [(task.namespace,), *((task.namespace, *label) for label in task.labels.items())]
        return [b for key in keys for b in self._index.get(key, ()) if b.pods.selects(task)]


class Budgets:
    def __init__(self, catalog: Catalog, pods: Counter[Task], healthy: Mapping[Task, int]) -> None:
        """`pods` has those that wait too."""
        self._catalog, self._over = catalog, BudgetIndex(catalog).over
        self._pods, self._healthy = pods, healthy
        covered: dict[str, list[Task]] = defaultdict(list)
        self._owners = Counter[tuple[str | None, str | None]]()
        for task, count in pods.items():
            self._owners[task.namespace, task.owner] += count * (not facts_of(task).is_terminating)
            for budget in self._over(task):
                covered[budget.name].append(task)
        self._standings = {
            name: self._standing(budget, covered[name]) for name, budget in catalog.budgets.items()
        }

    def _scale_of(self, tasks: Iterable[Task]) -> int:
        """The replicas that their controllers want; or 0 if one of them can't say."""
        owners = {(task.namespace or "", task.owner) for task in tasks if task.owner}
        if any(owner.startswith(_WITHOUT_A_SCALE) for _, owner in owners):
            return 0
        return sum(max(self._catalog.replicas.get(key, 0), self._owners[key]) for key in owners)

    def _standing(self, budget: DisruptionBudget, tasks: list[Task]) -> tuple[Budget, int]:
        """With the number of healthy pods that it wants."""
        what, least, most = f"the budget {shown(budget.name)}", budget.least, budget.most_down
        expected = sum(self._pods[task] for task in tasks)
        healthy = sum(self._healthy.get(task, 0) for task in tasks)
        if most is not None or isinstance(least, str):
            expected = (scale := self._scale_of(tasks)) and max(scale, budget.expected or 0)
        wanted = pods_in(least or 0, expected, what)
        if most is not None:
            wanted = max(expected - pods_in(most, expected, what), 0)
        spare, is_stated = healthy - wanted, (least, most) != (None, None)
        if not expected or (not is_stated and budget.allowed is None):
            spare, wanted = 0, 0
        # Its status may know more, unless it is about other pods than these.
        if budget.allowed is not None and budget.healthy in (None, healthy):
            spare = min(spare, budget.allowed)
        return Budget(budget.name, spare), wanted

    def cover(self, task: Task, is_ready: bool) -> tuple[tuple[Budget, ...], float]:
        """The budgets over one pod, and what they must have to spare for it to be evicted."""
        found = self._over(task)
        budgets = tuple(self._standings[budget.name][0] for budget in found)
        if len(found) != 1:
            return budgets, math.inf
        if is_ready:
            return budgets, 1
        if found[0].lets_unready_go:
            return (), 1
        return budgets, 0 if self._standings[found[0].name][1] else 1


def _keys_of(budget: DisruptionBudget) -> list[tuple[str | None, ...]]:
    """A pod that it covers has just one of these: a namespace, with a label if it asks for one."""
    namespace = budget.pods.namespaces[0]
    listing = [item for item in budget.pods.labels or () if item.operator == "in"]
    if not listing:
        return [(namespace,)]
    # Many budgets share a label such as a chart's release, and few their workload's name.
    chosen = min(listing, key=lambda item: not (item.key or "").endswith(("name", "app")))
    return [(namespace, chosen.key, value) for value in chosen.values]
