"""ResourceQuotas: what a pod counts for, and how many more each lets in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from resalg._helpers.requirements import Requirement
from resalg._helpers.wording import readable
from resalg._kubernetes.names import NAMES
from resalg._kubernetes.objects import FullSpec, Listed
from resalg._kubernetes.quantity import NANO, billionths
from resalg._kubernetes.requests import Amounts, PodMeter

# A quota on one of these refuses a pod with a container that doesn't state it.
_MUST_BE_STATED = [(side, name) for side in ("requests", "limits") for name in ("cpu", "memory")]

_ONE_POD = {"pods": NANO, "count/pods": NANO}

Key = tuple[str, str, str]  # a quota's namespace and name, and one of its resources


@dataclass(frozen=True, slots=True, eq=False)
class Usage:
    """A pod, as a quota sees it."""

    namespace: str
    amounts: Mapping[str, int]  # billionths, by names such as requests.cpu
    scopes: Mapping[str, str]  # those that it is in; PriorityClass has its value
    unstated: frozenset[str]


def usage_of(spec: FullSpec, namespace: str, requests: Amounts, meter: PodMeter) -> Usage:
    sides = {"requests": requests, "limits": meter.limits(spec)}
    amounts = {f"requests.{name}": n for name, n in requests.items() if n}
    amounts |= {f"limits.{name}": n for name, n in sides["limits"].items() if n and name in NAMES}
    is_best_effort = not any(sides[side].get(name) for side, name in _MUST_BE_STATED)
    scopes = {
        "BestEffort" if is_best_effort else "NotBestEffort": "",
        "NotTerminating" if spec.active_deadline_seconds is None else "Terminating": "",
    }
    if spec.priority_class_name:
        scopes["PriorityClass"] = spec.priority_class_name
    if b'"namespaces"' in (affinity := bytes(spec.affinity)) or b'"namespaceSelector"' in affinity:
        scopes["CrossNamespacePodAffinity"] = ""
    unstated = frozenset(
        f"{side}.{name}"
        for container in spec.all_containers()
        for side, name in _MUST_BE_STATED
        if name not in (getattr(container.resources, side, None) or ())
    )
    has_its_own = spec.resources is not None and (spec.resources.requests or spec.resources.limits)
    return Usage(namespace, amounts | _ONE_POD, scopes, frozenset() if has_its_own else unstated)


class Quota(NamedTuple):
    hard: dict[str, int]
    used: dict[str, int]  # as its status says
    scopes: tuple[Requirement, ...]

    def covers(self, usage: Usage) -> bool:
        return all(scope.accepts(usage.scopes.get(scope.key or "")) for scope in self.scopes)


def quota_amounts(listed: Listed | None) -> dict[str, int]:
    """By the names in `Usage.amounts`. Of two spellings of one name, the lower counts."""
    amounts: dict[str, int] = {}
    for name, quantity in (listed or {}).items():
        if quantity is None:
            continue
        if name in NAMES or name.startswith("hugepages-"):
            name = f"requests.{name}"
        amount = billionths(quantity)
        amounts[name] = min(amounts.get(name, amount), amount)
    return amounts


@dataclass
class Quotas:
    """The room that is left under each quota."""

    _quotas: Mapping[str, Mapping[str, Quota]]
    _room: dict[Key, int]
    _charges: dict[Usage, list[tuple[Key, int]]] = field(default_factory=dict)  # copies share it
    _overdue: list[Usage | None] = field(default_factory=list)  # see `release_later`

    @classmethod
    def after(cls, quotas: Mapping[str, Mapping[str, Quota]], pods: Iterable[Usage]) -> Quotas:
        """`quotas` are by namespace and name. A status that says more is in use is believed."""
        if not quotas:  # which saves a pass over every pod
            return cls(quotas, {})
        listed = [(n, name, quota) for n in quotas for name, quota in quotas[n].items()]
        room = {
            (n, name, key): hard for n, name, quota in listed for key, hard in quota.hard.items()
        }
        books = cls(quotas, room)
        for usage, count in Counter(pod for pod in pods if pod.namespace in quotas).items():
            books.charge(usage, count)
        for n, name, quota in listed:
            for key, hard in quota.hard.items():
                room[n, name, key] = min(room[n, name, key], hard - quota.used.get(key, 0))
        return books

    def copy(self) -> Quotas:
        return replace(self, _room=self._room.copy(), _overdue=self._overdue.copy())

    def _charges_for(self, usage: Usage | None) -> list[tuple[Key, int]]:
        """A resource that the pod must state and doesn't is listed with 0."""
        if usage is None or usage.namespace not in self._quotas:
            return []
        if usage not in self._charges:
            self._charges[usage] = [
                ((usage.namespace, name, key), usage.amounts.get(key, 0))
                for name, quota in self._quotas[usage.namespace].items()
                if quota.covers(usage)
                for key in quota.hard
                if key in usage.amounts or key in usage.unstated
            ]
        return self._charges[usage]

    def charge(self, usage: Usage | None, count: int, as_objects: bool = True) -> None:
        """A negative count gives room back."""
        for key, amount in self._charges_for(usage) if self._room else ():
            self._room[key] -= amount * count * (as_objects or key[2] != "count/pods")

    def release(self, usage: Usage | None, is_gone: bool = True) -> None:
        """A pod that stays terminating stops counting, except as an object."""
        self.charge(usage, -1, is_gone)

    def release_later(self, usage: Usage | None) -> None:
        """A pod that is stuck terminating counts until its grace period is long over, and the quota
        is next recounted. By default that takes up to six minutes."""
        if self._charges_for(usage):
            self._overdue.append(usage)

    def recount(self) -> bool:
        """Let those minutes pass. Returns whether that gave any room back."""
        overdue, self._overdue = self._overdue, []
        for usage in overdue:
            self.release(usage, is_gone=False)
        return bool(overdue)

    def room_for(self, usage: Usage | None, most: int) -> int:
        for key, amount in self._charges_for(usage):
            is_unstated = usage is not None and key[2] in usage.unstated
            most = 0 if is_unstated else min(most, max(self._room[key], 0) // amount)
        return most

    def refusal(self, usage: Usage | None) -> str | None:
        """Why the next such pod can't be made."""
        for (namespace, name, key), amount in self._charges_for(usage):
            quota = f"the quota {namespace}/{name}"
            if usage is not None and key in usage.unstated:
                return f"{quota} refuses a container without {key}"
            if (room := self._room[namespace, name, key]) < amount:
                left, needed = _worded(key, max(room, 0)), _worded(key, amount)
                return f"{quota} has {left} left of {key}, and it needs {needed}"
        return None


def _worded(key: str, amount: int) -> str:
    name = key.partition(".")[2]
    if name in ("memory", "ephemeral-storage"):
        return readable("mem", amount / NANO / 2**20)
    return readable(name, amount / NANO)
