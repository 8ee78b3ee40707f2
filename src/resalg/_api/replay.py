"""`replay`: a simulation, run to its end by one of the built-in schedulers."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resalg._api.cluster import Cluster, Policy
from resalg._api.replay_result import Replay
from resalg._api.simulation import Arrivals, Indexes, for_a_scheduler
from resalg._api.trace import Floats, Trace, numbers_of
from resalg._errors import ResourceError, shown
from resalg._replay import Conservative, Easy, QueueScheduler

Order = Literal["fcfs", "sjf", "fair"] | ArrayLike
Backfill = Literal["easy", "shortest", "greedy", "conservative"] | None
ORDERS, BACKFILLS = ("fcfs", "sjf", "fair"), ("easy", "shortest", "greedy", "conservative")


def replay(
    cluster: Cluster,
    trace: Trace,
    *,
    order: Order = "fcfs",
    backfill: Backfill = None,
    policy: Policy = "first_fit",
) -> Replay:
    """Run a trace's jobs through a queue on a copy of the cluster, and say when each started.

    `order` is "fcfs", "sjf" (by estimate), "fair" (by account) or a number for each job, lowest
    first. `backfill` lets jobs pass a head that doesn't fit: "easy" and "shortest" only if they
    don't delay it, "conservative" only if they delay no job before them, and "greedy" whenever they
    fit. `policy` is as for `Cluster.place`.
    """
    return replay_with_reports(cluster, trace, order, backfill, policy, None)


def replay_with_reports(
    cluster: Cluster,
    trace: Trace,
    order: Order,
    backfill: Backfill,
    policy: Policy,
    report: Callable[[int], None] | None,
) -> Replay:
    """`report` is told now and then of about how many more jobs are done."""
    if backfill is not None and not (isinstance(backfill, str) and backfill in BACKFILLS):
        raise ResourceError(f"backfill is {', '.join(BACKFILLS)} or None, not {shown(backfill)}")
    is_fair = isinstance(order, str) and order == "fair"
    simulation, arrivals = for_a_scheduler(cluster, trace, policy, is_fair)
    tried = queue = _queue(trace, order, arrivals)
    if backfill == "shortest":
        tried = queue[np.argsort(arrivals.spans[queue], kind="stable")]
    if backfill is None:
        scheduler = QueueScheduler(simulation, queue, is_fair)
    elif backfill == "conservative":
        scheduler = Conservative(simulation, queue, is_fair)
    else:
        ways = backfill == "shortest", backfill == "greedy"
        scheduler = Easy(simulation, queue, is_fair, tried, *ways)
    scheduler.run(report)
    return simulation.result()


def _queue(trace: Trace, order: Order, arrivals: Arrivals) -> Indexes:
    """The jobs in the queue's order, numbered by arrival."""
    if not isinstance(order, str):
        keys: NDArray[Any] = np.asarray(order)
        checked: Floats = numbers_of(order, "order", len(trace), -np.inf, np.inf)
        keys = keys if keys.shape == checked.shape else checked  # integers stay exact
        return np.argsort(keys[arrivals.numbers], kind="stable")
    if order not in ORDERS:
        raise ResourceError(f"order is fcfs, sjf, fair or an array, not {shown(order)}")
    return np.argsort(arrivals.spans, kind="stable") if order == "sjf" else np.arange(len(trace))
