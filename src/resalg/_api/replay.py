"""`replay`: checks its arguments, and puts a trace in the form that the event loop reads."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resalg import _replay, _scheduler
from resalg._api.cluster import Cluster, Policy
from resalg._api.replay_result import Replay
from resalg._api.task import Task
from resalg._api.trace import Floats, Trace, numbers_of
from resalg._core import Quantities, Request
from resalg._errors import ResourceError, shown, wrong_type
from resalg._replay import likeness_of

Order = Literal["fcfs", "sjf", "fair"] | ArrayLike
Backfill = Literal["easy", "shortest", "greedy"] | None
ORDERS, BACKFILLS = ("fcfs", "sjf", "fair"), ("easy", "shortest", "greedy")

Indexes = NDArray[np.intp]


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
    don't delay it, and "greedy" whenever they fit. `policy` is as for `Cluster.place`.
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
    if not isinstance(cluster, Cluster):
        raise wrong_type("cluster", "a Cluster", cluster)
    if not isinstance(trace, Trace):
        raise wrong_type("trace", "a Trace", trace)
    if backfill is not None and not (isinstance(backfill, str) and backfill in BACKFILLS):
        raise ResourceError(f"backfill is None, easy, shortest or greedy, not {shown(backfill)}")
    engine, is_fair = cluster.copy()._engine, isinstance(order, str) and order == "fair"
    arrivals = np.argsort(trace.submit, kind="stable")
    queue = _queue(trace, order, arrivals)
    rank, estimate = np.empty(len(trace), np.int32), trace.estimate[arrivals]
    rank[queue] = np.arange(len(trace))
    tasks, shapes, shape = _shapes(trace, arrivals, is_fair or engine.has_limits())
    if backfill == "shortest":
        queue = queue[np.argsort(estimate[queue], kind="stable")]
    members = queue[np.argsort(shape[queue], kind="stable")] if backfill else None
    times = trace.submit[arrivals], np.minimum(trace.runtime[arrivals], estimate), estimate
    total, starts = engine.sum("total"), np.empty(len(trace))
    dispatcher = _scheduler.Dispatcher(engine, policy)
    starts[arrivals] = _replay.replay(
        dispatcher, tasks, shapes, times, shape, rank, members, is_fair, backfill, report
    )
    amounts = [_use_of(engine, task, total) for task in trace._tasks]
    return Replay(trace, starts.astype("<f8", copy=False).tobytes(), total, amounts)


def _use_of(engine: _scheduler.Engine, task: Task | Request, total: Quantities) -> Quantities:
    """Of one copy. A sum such as `gpus` goes with its part, wherever it is clear which that is."""
    use = engine.completed(task).quantities() + _scheduler.shares_as_use(engine, task)
    whole, parts = engine.summed_names
    present = [part for part in parts if part in total]
    if whole is not None and whole in use and len(present) == 1:
        return use + (Quantities({present[0]: use[whole]}) - use)
    return use


def _queue(trace: Trace, order: Order, arrivals: Indexes) -> Indexes:
    """The jobs in the queue's order. Here and below, they are numbered by arrival."""
    if not isinstance(order, str):
        keys: NDArray[Any] = np.asarray(order)
        checked: Floats = numbers_of(order, "order", len(trace), -np.inf, np.inf)
        keys = keys if keys.shape == checked.shape else checked  # integers stay exact
        return np.argsort(keys[arrivals], kind="stable")
    if order not in ORDERS:
        raise ResourceError(f"order is fcfs, sjf, fair or an array, not {shown(order)}")
    if order == "sjf":
        return np.argsort(trace.estimate[arrivals], kind="stable")
    return np.arange(len(trace))


def _shapes(
    trace: Trace, arrivals: Indexes, by_account: bool
) -> tuple[list[Any], list[tuple[int, int, str | None]], NDArray[Any]]:
    """The tasks that differ; each (task's index, count, account) that there is; and each job's."""
    known: dict[Any, tuple[int, Any]] = {}
    units = [known.setdefault(likeness_of(task), (len(known), task))[0] for task in trace._tasks]
    unit, count = np.array(units, np.int64)[trace._task_codes[arrivals]], trace.count[arrivals]
    account = trace._account_codes[arrivals]
    keys = unit << 32 | count
    if by_account:
        keys = np.unique(keys, return_inverse=True)[1].astype(np.int64) << 32 | account
    distinct, shape = np.unique(keys, return_inverse=True)
    some = np.empty(len(distinct), np.intp)
    some[shape] = np.arange(len(shape))
    paths = [trace._accounts[code] if by_account else None for code in account[some].tolist()]
    shapes = list(zip(unit[some].tolist(), count[some].tolist(), paths, strict=True))
    small = np.min_scalar_type(len(shapes))  # NumPy sorts small integers in linear time
    return [task for _, task in known.values()], shapes, shape.astype(small)
