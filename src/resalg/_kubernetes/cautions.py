"""What a real drain would stop at: pods with no controller, local data, and disruption budgets."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from resalg._api.cluster import Cluster
from resalg._api.internals import Running, Sought, facts_of, name_of
from resalg._api.task import Task
from resalg._errors import shown
from resalg._helpers.read_only import ReadOnly
from resalg._kubernetes.catalog import Budget
from resalg._kubernetes.controllers.controller import pods_in


def _tasks_among(running: Iterable[Running]) -> Counter[Task]:
    return Counter(item.task for item in running if isinstance(item.task, Task))


class Cautions:
    def __init__(self, cluster: Cluster, budgets: Iterable[Budget], is_kubernetes: bool) -> None:
        self.is_kubernetes = is_kubernetes
        self.budgets: dict[str | None, list[tuple[str, Sought, int]]] = defaultdict(list)
        self._covering: dict[Task, list[tuple[str, int]]] = {}
        running: Counter[Task] | None = None
        for budget in budgets:
            if (allowed := budget.allowed) is None:  # it was saved without its status
                running = _tasks_among(cluster.running()) if running is None else running
                what = f"the budget {shown(budget.name)}"
                count = sum(n for task, n in running.items() if budget.pods.selects(task))
                allowed = count - pods_in(budget.min_available or 0, count, what)
                if budget.max_unavailable is not None:
                    allowed = pods_in(budget.max_unavailable, count, what)
            self.budgets[budget.pods.namespaces[0]].append((budget.name, budget.pods, allowed))

    def _evictions(self, running: Sequence[Running]) -> Counter[tuple[str, int]]:
        """By budget and what it allows."""
        counts: Counter[tuple[str, int]] = Counter()
        if not self.budgets:
            return counts
        for task, count in _tasks_among(running).items():
            if task not in self._covering:
                budgets = self.budgets.get(task.namespace, ())
                self._covering[task] = [
                    (name, n) for name, pods, n in budgets if pods.selects(task)
                ]
            counts.update(dict.fromkeys(self._covering[task], count))
        return counts

    def about(
        self, leaving: Sequence[Running], stranded: Sequence[Running]
    ) -> ReadOnly[tuple[str, ...]]:
        """A budget blocks once the evictions that it allows are spent on pods that can't return."""
        tasks = [(item, item.task) for item in leaving if isinstance(item.task, Task)]
        lasting = self._evictions(stranded)
        found = {
            "no controller": [
                name_of(i) for i, task in tasks if self.is_kubernetes and not task.owner
            ],
            "local data": [name_of(item) for item, task in tasks if facts_of(task).has_local_data],
            "disruption budget": [
                name
                for (name, allowed), count in self._evictions(leaving).items()
                if count > allowed and lasting[name, allowed] >= allowed
            ],
        }
        return ReadOnly({cause: tuple(names) for cause, names in found.items() if names})
