"""Many clusters against many requests, or many replays, on whatever executor the caller has."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resalg._api.cluster import Cluster, engine_of
from resalg._api.replay import replay
from resalg._api.replay_result import Replay
from resalg._api.task import Task
from resalg._api.trace import Trace
from resalg._core import Request
from resalg._errors import ResourceError, located, wrong_type
from resalg._helpers.executors import run_on
from resalg._readers.notes import warn
from resalg._readers.options import Options
from resalg._readers.sources import name_of
from resalg._snapshots.read import checked_options, read_with_notes

FilePath = str | os.PathLike[str]


def _capacities(
    source: Cluster | tuple[FilePath, ...],
    requests: list[Request | Task],
    options: Options,
    threads: int | None,
) -> tuple[NDArray[np.int64], list[str]]:
    """One row of the result. Warnings go back as text, since this may run in another process."""
    if isinstance(source, Cluster):
        return source.total_capacities(requests, threads=threads), []
    totals, messages = np.zeros(len(requests), np.int64), []
    are_tasks = np.array([isinstance(request, Task) for request in requests], bool)
    for keeps_tasks in sorted(set(are_tasks.tolist()) or {False}):
        chosen = are_tasks == keeps_tasks
        snapshot, more = read_with_notes(source, options, keeps_tasks)
        asked = list(compress(requests, chosen))
        try:
            totals[chosen] = snapshot.cluster.total_capacities(asked, threads=threads)
        except (ResourceError, OverflowError) as error:
            raise located(error, ", ".join(map(name_of, source))) from None
        messages += [message for message in more if message not in messages]
    return totals, messages


def _checked_source(source: object) -> Cluster | tuple[FilePath, ...]:
    if isinstance(source, Cluster):
        return source
    paths = tuple(source) if isinstance(source, (tuple, list)) else (source,)
    if not paths or not all(isinstance(path, (str, os.PathLike)) for path in paths):
        raise wrong_type("each cluster", "a Cluster, a path or a tuple of paths", source)
    return paths


def sweep(
    clusters: Iterable[Cluster | FilePath | tuple[FilePath, ...]],
    requests: Iterable[Request | Task],
    *,
    executor: Any = None,
    **read_options: Any,
) -> NDArray[np.int64]:
    """How many copies of each request fit in each cluster, as an array [cluster, request].

    `executor` is a concurrent.futures.Executor or a Dask Client; without one the work runs here.
    Paths are read where the work runs, with `read_options` as for `read_cluster`; for Tasks, by
    `read_snapshot`.
    """
    if isinstance(clusters, (str, Cluster)):
        raise wrong_type("clusters", "a list of clusters or paths", clusters)
    requests, options = list(requests), checked_options(**read_options)
    for request in requests:
        if not isinstance(request, (Request, Task)):
            raise wrong_type("each request", "a Request or a Task", request)
    threads = None if executor is None else 1  # an executor already keeps the cores busy
    sources = [_checked_source(cluster) for cluster in clusters]
    if executor is not None:
        sources = [for_a_worker(each) if isinstance(each, Cluster) else each for each in sources]
    jobs = [partial(_capacities, source, requests, options, threads) for source in sources]
    rows = run_on(executor, jobs)
    warn(message for _, messages in rows for message in messages)
    return np.array([row for row, _ in rows], np.int64).reshape(len(jobs), len(requests))


def replay_each(
    cluster: Cluster, trace: Trace, variants: Iterable[Mapping[str, Any]], *, executor: Any = None
) -> list[Replay]:
    """A `replay` for each mapping of its keywords, which may include `cluster` and `trace`.

    `executor` is as for `sweep`. Threads take turns, so use processes.
    """
    jobs = []
    for variant in variants:
        if not isinstance(variant, Mapping):
            raise wrong_type("each variant", "a mapping of replay's keywords", variant)
        options = {"cluster": cluster, "trace": trace, **variant}
        if executor is not None and isinstance(options["cluster"], Cluster):
            options["cluster"] = for_a_worker(options["cluster"])
        jobs.append(partial(replay, **options))
    return run_on(executor, jobs)


def for_a_worker(cluster: Cluster) -> Cluster:
    """The cluster; or a copy, if this thread has a trial open that a worker would wait for."""
    return cluster.copy() if engine_of(cluster).is_in_own_trial() else cluster
