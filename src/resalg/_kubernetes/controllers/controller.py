"""What the controllers have in common, and the settings that they go by."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from resalg._api.task import facts_of
from resalg._errors import ParseError, shown
from resalg._kubernetes.controllers.pods import ControlPlane, Pods
from resalg._kubernetes.pods import Blueprint, SavedPod
from resalg._kubernetes.workloads import Described
from resalg._simulation.change import RolloutStatus
from resalg._simulation.stage import Actor

# A controller waits about ten times as long after each round of refusals: seconds by the third.
_MANY_DELAYS = 3
_WAIT_FOR_OLD_PODS = ("DaemonSet", "Pod", "StatefulSet")
_STUCK = "{} stays terminating on {}, which is unreachable"
_CRAWLS = "a quota keeps refusing its new pods, and its controller waits longer each time"
_WAITS_FOR_RECOUNT = "a quota goes on counting a pod on an unreachable node for some minutes"


def pods_in(amount: int | str, count: int, what: str, rounds_up: bool = True) -> int:
    """A number of pods, or a percentage of `count`."""
    text = str(amount)
    if not (text.isascii() and text.removesuffix("%").isdigit() and len(text) < 12):
        raise ParseError(f"{what} has {shown(amount)} for a number of pods")
    if not text.endswith("%"):
        return int(text)
    return (math.ceil if rounds_up else math.floor)(count * int(text[:-1]) / 100)


class Update(NamedTuple):
    """How old pods are replaced."""

    type: str = "Recreate"  # or RollingUpdate, or OnDelete
    surge: int = 0
    unavailable: int = 0
    partition: int = 0


@dataclass(frozen=True)
class Order:
    """What one controller is told to bring about, and what it starts from."""

    described: Described
    replicas: int
    update: Update
    old: Sequence[SavedPod]  # they run or wait, and aren't terminating
    terminating: Sequence[SavedPod] = ()
    nodes: Sequence[str] = ()  # that a DaemonSet wants a pod on
    is_unchanged: bool = False  # its template is the saved one, so only its count may differ
    made: dict[int, Blueprint] = field(default_factory=dict)  # for a controller to keep across runs


def sorted_out(pods: Iterable[SavedPod]) -> tuple[list[SavedPod], list[SavedPod]]:
    """Those that aren't terminating, and those that are."""
    parts: tuple[list[SavedPod], list[SavedPod]] = [], []
    for pod in pods:
        parts[facts_of(pod.blueprint.task).is_terminating].append(pod)
    return parts


class Controller(Actor):
    def __init__(self, plane: ControlPlane, order: Order) -> None:
        self.plane, self.order, self.chance = plane, order, plane.stage.chance
        self.wake = plane.stage.events.wake
        self.stuck_pods = plane.stuck_pods.setdefault(order.described.owner, [])
        self.is_refused, self._delays = False, 0
        self._crawl: str | None = None  # why it takes far longer than anyone waits
        # A new pod waits for the room of an old one that is ending, unless it can preempt instead.
        new, kind = order.described.blueprint(), order.described.kind
        is_recreated = kind == "Deployment" and order.update.type == "Recreate"
        waits = kind in _WAIT_FOR_OLD_PODS or is_recreated
        may_preempt = new.preempts and new.task.priority > plane.stage.lowest_priority
        self.old_pods_linger = may_preempt and not waits
        for pod in order.terminating:
            plane.discard(pod, self.old_pods_linger)
        self.wake(self)

    @classmethod
    def outcome(cls, order: Order) -> tuple[Sequence[SavedPod], Counter[Blueprint]]:
        """The old pods that go, and the pods that are made, if all goes well."""
        return order.old, Counter({order.described.blueprint(): order.replicas})

    def _noticed(self, pods: Pods) -> None:
        self.wake(self)

    def create(self, pods: Pods, most: int) -> bool:
        """Make some of its new pods, and count the times that a quota has held them up."""
        if most <= 0:
            return False
        is_made = pods.create(most)
        self._delays += is_made and self.is_refused
        self.is_refused = not is_made
        if self._delays >= _MANY_DELAYS:
            self._crawl = self._crawl or _CRAWLS
        return is_made

    def retry_after_recount(self) -> None:
        self._crawl = _WAITS_FOR_RECOUNT
        self.wake(self)

    def status(self) -> RolloutStatus:
        raise NotImplementedError

    def own_pods(self) -> Iterable[Pods]:
        """Only the controllers of Jobs and bare pods need this, since only those run as hooks."""
        raise NotImplementedError

    def finish(self) -> None:
        """Its pods run to their end, as a hook's do, and it makes no more."""
        self.is_retired = True
        for pods in list(self.own_pods()):
            while pods.size:
                pods.delete()
        self.plane.stage.events.note_change()

    def _status(
        self, placed: int, unfinished: Sequence[Pods], old: Collection[Pods]
    ) -> RolloutStatus:
        """`unfinished` are the pods that wait or that are missing, the most telling first."""
        stuck = [pods for pods in unfinished if pods.waiting]
        refusal = next(filter(None, (pods.refusal() for pods in stuck or unfinished)), None)
        if not (refusal or stuck):
            causes = [_STUCK.format(name, node) for name, node in self.stuck_pods]
            causes += [why for pods in old for why in pods.unready.values()]
            refusal = causes[0] if causes else None
        running = [each for pods in old for each in pods.running]
        return RolloutStatus(placed, stuck, refusal, running, self._crawl)
