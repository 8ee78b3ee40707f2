"""Each kind's controller and its settings, and the settings that may let a stalled one through."""

from resalg._errors import ParseError, shown
from resalg._kubernetes.controllers.controller import Controller, Order, Update, pods_in
from resalg._kubernetes.controllers.daemon_set import DaemonSet
from resalg._kubernetes.controllers.deployment import Deployment, Resizing
from resalg._kubernetes.controllers.stateful_set import StatefulSet
from resalg._kubernetes.workloads import MAX_ORDINALS, Described, RollingUpdate, Strategy


def controller_for(order: Order) -> type[Controller]:
    described = order.described
    if order.nodes:
        return DaemonSet
    has_ordinals = described.kind == "StatefulSet" or described.spec.completion_mode == "Indexed"
    if has_ordinals and order.replicas <= MAX_ORDINALS:
        return StatefulSet
    return Resizing if order.is_unchanged else Deployment


def update_of(described: Described, replicas: int) -> Update:
    kind, spec = described.kind, described.spec
    if kind not in ("Deployment", "StatefulSet", "DaemonSet"):
        return Update()
    key, other, stated = "updateStrategy", "OnDelete", spec.update_strategy
    if kind == "Deployment":
        key, other, stated = "strategy", "Recreate", spec.strategy
    place, strategy = f"{described.place}.spec.{key}", stated or Strategy()
    if strategy.type == other:
        return Update(other)
    if strategy.type not in (None, "", "RollingUpdate"):
        raise ParseError(f"{place}.type: {shown(strategy.type)} must be RollingUpdate or {other}")
    rolling = strategy.rolling_update or RollingUpdate()
    surge, unavailable = ("25%", "25%") if kind == "Deployment" else (0, 1)
    surge = surge if rolling.max_surge is None else rolling.max_surge
    unavailable = unavailable if rolling.max_unavailable is None else rolling.max_unavailable
    surge = pods_in(surge, replicas, place)
    unavailable = pods_in(unavailable, replicas, place, rounds_up=kind != "Deployment")
    partition = pods_in(rolling.partition or 0, replicas, place)
    return Update("RollingUpdate", surge, unavailable or int(not surge), partition)


def remedies_for(order: Order) -> list[tuple[str, Update]]:
    """The mildest first."""
    kind, update = order.described.kind, order.update
    if not order.old or update.type != "RollingUpdate" or kind == "StatefulSet":
        return []
    if kind == "DaemonSet":
        remedy = "maxSurge: 0 with maxUnavailable: 1", update._replace(surge=0, unavailable=1)
        return [remedy] * bool(update.surge)
    one = "maxUnavailable: 1", update._replace(unavailable=1)
    storage = order.described.blueprint().storage
    is_enough = not (update.unavailable or (storage and storage.for_one_node))
    return [one] * is_enough + [("strategy type Recreate", Update())]
