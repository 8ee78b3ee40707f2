"""The calls of `resalg.planning` that lose agents."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

from resalg._api.cluster import Cluster, engine_of
from resalg._api.plans import Scenario, Verdict
from resalg._api.questions import agents_by
from resalg._api.reasons import doubts_about
from resalg._api.selectors import Where, selector_of
from resalg._api.task import label_of
from resalg._core import core_count
from resalg._errors import ResourceError
from resalg._helpers.executors import run_on
from resalg._helpers.read_only import ReadOnly
from resalg._helpers.requirements import keys_in
from resalg._helpers.wording import a_few
from resalg._planning import runs
from resalg._planning.losses import removal
from resalg._planning.losses.loss import Loss, LossContext, LossOptions
from resalg._planning.losses.scenarios import scenario_of, worst_of
from resalg._planning.platform import Platform
from resalg._scheduler import place_group
from resalg._simulation.displaced import Event
from resalg._simulation.scheduler import random_policy
from resalg._snapshots.snapshot import Snapshot, platform_adding, platform_of, snapshot_of

Progress = Callable[[Collection[str]], Iterable[str]]


def drain(
    snapshot: Snapshot | Cluster,
    agents: Iterable[str],
    *,
    allow_pinned: bool = False,
    allow_harm: bool = False,
    peak: bool = False,
) -> Scenario:
    """Cordon some agents, evict their tasks as budgets allow, and see whether all start again.

    `allow_pinned` leaves the tasks that no added machine would help out of the verdict, and
    `allow_harm` leaves the harmed out of `ok`. With `peak`, every autoscaler is first at its most.
    """
    ids = list(dict.fromkeys([agents] if isinstance(agents, str) else agents))
    options = LossOptions("drained", allow_pinned, allow_harm)
    return _scenario(snapshot_of(snapshot), ids, options, peak)


def lose(
    snapshot: Snapshot | Cluster,
    where: Where,
    *,
    deleted: bool = False,
    drained: bool = False,
    allow_pinned: bool = False,
    allow_harm: bool = False,
    peak: bool = False,
) -> Scenario:
    """Like `drain`, for the failure of the agents that a selector matches, while nobody steps in.

    With `deleted` they and their tasks are gone instead, and with `drained` they are drained.
    """
    snapshot = snapshot_of(snapshot)
    cluster = snapshot.cluster
    event, keys = event_of(deleted, drained), keys_in(selector_of(where))
    options = LossOptions(event, allow_pinned, allow_harm, keys)
    with cluster.trial():  # so that no other thread changes it meanwhile
        return _scenario(snapshot, _selected(cluster, where), options, peak)


def lose_each(
    snapshot: Snapshot | Cluster,
    attribute: str,
    *,
    executor: Any = None,
    deleted: bool = False,
    drained: bool = False,
    allow_pinned: bool = False,
    allow_harm: bool = False,
    peak: bool = False,
    progress: Progress | None = None,
) -> dict[str, Scenario]:
    """`lose` for each value of an attribute in turn.

    `executor` is a concurrent.futures.Executor or a Dask Client, as for `sweep`. Without one, the
    values are drawn through `progress`, which may be `tqdm` or rich's `track`.
    """
    snapshot, event = snapshot_of(snapshot), event_of(deleted, drained)
    with (cluster := snapshot.cluster).trial():
        attribute = _attribute_in(snapshot, attribute)
        groups = agents_by(cluster, attribute)
        options = LossOptions(event, allow_pinned, allow_harm, [attribute], len(groups))
        platform = _platform_for(snapshot, peak)
        if executor is None:
            return _scenarios_on(cluster, platform, groups, options, peak, progress or iter)
        # Trials on one cluster take turns, so each job has a copy for all its values.
        pairs, size = list(groups.items()), -(-len(groups) // (2 * core_count())) or 1
        parts = (dict(pairs[at : at + size]) for at in range(0, len(pairs), size))
        jobs = [partial(_scenarios_on, cluster.copy(), platform, p, options, peak) for p in parts]
    return {value: item for part in run_on(executor, jobs) for value, item in part.items()}


def removable(
    snapshot: Snapshot | Cluster,
    *,
    where: Where | None = None,
    survive: str | None = None,
    allow_harm: bool = False,
    peak: bool = False,
) -> Scenario:
    """Agents that can be drained together in every run, of those that match `where`.

    It tries the dearest first, by an attribute `price`, and then the largest. With `survive`, the
    failure of each value of that attribute must still fit afterwards, pinned tasks aside. An
    agent stays if a task would be harmed or data lost with it, unless `allow_harm` is set.
    """
    snapshot = snapshot_of(snapshot)
    cluster, platform = snapshot.cluster, _platform_for(snapshot, peak)
    with cluster.trial():
        candidates = list(cluster.ids) if where is None else _selected(cluster, where)
        survive = None if survive is None else _attribute_in(snapshot, survive)
        # A real drain comes before the deletion, and its agents still count in a spread.
        event: Event = "drained" if platform.is_native else "deleted"
        options = LossOptions(event, allows_harm=allow_harm)
        if not (peak and platform.peak(cluster)):
            return removal.removable(LossContext(cluster, platform, options), candidates, survive)
        return _removable_at_the_peak(cluster, platform, options, candidates, survive)


def _removable_at_the_peak(
    cluster: Cluster,
    platform: Platform,
    options: LossOptions,
    agents: list[str],
    survive: str | None,
) -> Scenario:
    """Narrows the set in one placement after another, until it goes well in them all."""
    kept, notes = dict[str, str](), dict[str, None]()
    number, passed, has_untraced = 0, 0, False
    while passed < len(runs.STYLES):
        with cluster.trial():
            left = _grow_to_the_peak(cluster, platform, number % len(runs.STYLES))
            context = LossContext(cluster, platform, options)
            scenario = _lacking(left, removal.removable(context, [] if left else agents, survive))
            has_untraced |= not left and bool(context.untraced(agents))
        kept |= dict.fromkeys(agents, "the peak doesn't fit even now") if left else scenario.kept
        notes |= dict.fromkeys(scenario.unmodelled)
        if scenario.verdict != "fits" and not scenario.lost:
            break
        passed = passed + 1 if len(scenario.lost) == len(agents) else 1
        agents, number = list(scenario.lost), number + 1
    verdict = "unknown" if has_untraced else scenario.verdict
    return replace(scenario, verdict=verdict, kept=ReadOnly(kept), unmodelled=tuple(notes))


def event_of(is_deleted: bool, is_drained: bool) -> Event:
    if is_deleted and is_drained:
        raise ResourceError("the agents are either deleted or drained")
    return "deleted" if is_deleted else "drained" if is_drained else "failed"


def _selected(cluster: Cluster, where: Where) -> list[str]:
    if not (agents := list(compress(cluster.ids, cluster.select(where)))):
        raise ResourceError("the selector matches no agent")
    return agents


def _attribute_in(snapshot: Snapshot, name: str) -> str:
    attribute = platform_of(snapshot).attribute_meant(snapshot.cluster, name)
    engine_of(snapshot.cluster).check_attribute(attribute)
    return attribute


def _scenario(snapshot: Snapshot, agents: list[str], options: LossOptions, peak: bool) -> Scenario:
    platform = _platform_for(snapshot, peak)
    return _scenarios_on(snapshot.cluster, platform, {"": agents}, options, peak)[""]


def _platform_for(snapshot: Snapshot, peak: bool) -> Platform:
    added = platform_of(snapshot).peak(snapshot.cluster) if peak else {}
    platform = platform_adding(snapshot, added)
    return replace(platform, doubts=(*platform.doubts, *doubts_about(added)))


def _scenarios_on(
    cluster: Cluster,
    platform: Platform,
    groups: Mapping[str, Sequence[str]],
    options: LossOptions,
    peak: bool,
    progress: Progress = iter,
) -> dict[str, Scenario]:
    """Where a peak's tasks land matters too, so they are placed in each style."""

    def scenarios(number: int) -> Iterator[tuple[str, Scenario]]:
        with cluster.trial():
            left = _grow_to_the_peak(cluster, platform, number) if peak else []
            context = LossContext(cluster, platform, options)
            for label in progress(groups):
                yield label, _lacking(left, scenario_of(Loss(context, groups[label])))

    with cluster.trial():
        if not (peak and platform.peak(cluster)):
            return dict(scenarios(0))
        return worst_of([dict(scenarios(number)) for number in range(len(runs.STYLES))])


def _grow_to_the_peak(cluster: Cluster, platform: Platform, number: int) -> list[str]:
    """Gives the owners whose added tasks didn't all fit."""
    added, policy = platform.peak(cluster), random_policy(number, *runs.style_of(number))
    runs.check_peak(cluster, added)
    tasks = sorted(added, key=lambda task: -task.priority)
    starts = place_group(cluster, tasks, counts=[added[task] for task in tasks], policy=policy)
    started = Counter(tasks[index] for index, _ in starts)
    return [label_of(task) for task in tasks if started[task] < added[task]]


def _lacking(owners: list[str], scenario: Scenario) -> Scenario:
    if not owners:
        return scenario
    note = f"the pods of the peak that found no room, even before the loss: {a_few(owners)}"
    verdict: Verdict = "short" if scenario.verdict == "short" else "unknown"
    return replace(scenario, verdict=verdict, unmodelled=(note, *scenario.unmodelled))
