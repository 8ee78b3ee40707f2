"""What a pod asks of its node, by the Kubernetes scheduler's own formula."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from resalg._kubernetes.objects import Container, FullSpec, Listed, Spec, Status
from resalg._kubernetes.quantity import NANO, billionths

Amounts = dict[str, int]  # in billionths, by Kubernetes's names
_MILLI = NANO // 1000


def is_pod_level(name: str) -> bool:
    return name in ("cpu", "memory") or name.startswith("hugepages-")


class PodMeter:
    """Measures the pods of one snapshot, which repeat the same few quantities."""

    def __init__(self) -> None:
        self._known: dict[str | float | None, int] = {}

    def add(self, amounts: Amounts, listed: Listed | None) -> Amounts:
        """Add what is listed to `amounts`, each rounded up to a thousandth as the API does."""
        if listed:
            known = self._known
            for name, quantity in listed.items():
                if quantity not in known:
                    known[quantity] = -(-billionths(quantity) // _MILLI) * _MILLI
                amounts[name] = amounts.get(name, 0) + known[quantity]
        return amounts

    def requests(self, spec: Spec, status: Status) -> Amounts:
        total = self.of_containers(spec, _asked)
        if (status.container_statuses or status.init_container_statuses) and (
            _differ(spec.containers, status.container_statuses)
            or _differ(spec.init_containers, status.init_container_statuses)
        ):
            total = self._while_resizing(total, spec, status)
        if spec.resources and spec.resources.requests:
            own = self.add({}, spec.resources.requests)
            names = [name for name in own if is_pod_level(name)]
            if status.resources:
                own = _raise_to({} if _is_infeasible(status) else own, self.add({}, _asked(status)))
                _raise_to(own, self.add({}, status.allocated_resources))
            total.update((name, own[name]) for name in names if name in own)
        return self.add(total, spec.overhead) if spec.overhead else total

    def limits(self, spec: FullSpec) -> Amounts:
        total = self.of_containers(spec, lambda item: getattr(item.resources, "limits", None))
        if spec.resources:
            total |= self.add({}, spec.resources.limits)
        return self.add(total, {k: v for k, v in (spec.overhead or {}).items() if total.get(k)})

    def of_containers(self, spec: Spec, listed: Callable[[Container], Listed | None]) -> Amounts:
        """Sidecars run to the end. Any other init container runs alone, but for those before it."""
        running: Amounts = {}
        for container in spec.containers or ():
            self.add(running, listed(container))
        if not spec.init_containers:
            return running
        sidecars: Amounts = {}
        peak: Amounts = {}
        for container in spec.init_containers:
            if container.restart_policy == "Always":
                self.add(sidecars, listed(container))
                self.add(running, listed(container))
            else:
                own = self.add({}, listed(container))
                _raise_to(peak, {name: own[name] + sidecars.get(name, 0) for name in own})
        return _raise_to(running, peak)

    def _while_resizing(self, asked: Amounts, spec: Spec, status: Status) -> Amounts:
        """The largest of three totals: as asked for, as allocated, and as running."""
        is_infeasible = _is_infeasible(status)
        reported = (*(status.container_statuses or ()), *(status.init_container_statuses or ()))
        reports = {report.name: report for report in reported}

        def allocated(container: Container) -> Listed | None:
            report = reports.get(container.name)
            granted: Listed | None = report.allocated_resources if report else None
            if granted is not None:
                return granted
            return None if is_infeasible else _asked(container)

        def running(container: Container) -> Listed | None:
            report = reports.get(container.name)
            return (_asked(report) if report else None) or allocated(container)

        held = _raise_to(self.of_containers(spec, allocated), self.of_containers(spec, running))
        return held if is_infeasible else _raise_to(held, asked)


def _asked(holder: Container | Status) -> Listed | None:
    return holder.resources.requests if holder.resources else None


def _differ(containers: Sequence[Container] | None, reports: Sequence[Container] | None) -> bool:
    by_name = {container.name: container for container in containers or ()}
    for report in reports or ():
        if (report.resources or report.allocated_resources) and report.name in by_name:
            asked = _asked(by_name[report.name])
            running = asked if report.resources is None else report.resources.requests
            if running != asked or (report.allocated_resources or asked) != asked:
                return True
    return False


def _is_infeasible(status: Status) -> bool:
    return status.resize == "Infeasible" or any(
        condition.type == "PodResizePending" and condition.reason == "Infeasible"
        for condition in status.read_conditions()
    )


def _raise_to(amounts: Amounts, floors: Amounts) -> Amounts:
    for name, floor in floors.items():
        amounts[name] = max(amounts.get(name, 0), floor)
    return amounts
