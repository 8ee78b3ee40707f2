"""The charts of `--plot`."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from resalg._api.cluster import Cluster
from resalg._api.plans import Purchase, Scenario
from resalg._api.replay_result import Replay, total_of
from resalg._api.task import Task
from resalg._api.trace import Floats
from resalg._cli.figures import (
    RECORDED,
    Answer,
    Scenarios,
    amounts,
    by_importance,
    lacking_room,
    money,
    worst_first,
)
from resalg._cli.inputs import Inputs, group_label
from resalg._cli.terminal import plain
from resalg._core import Quantities, Request
from resalg._errors import ResourceError
from resalg._helpers.wording import a_few, counted, readable

_MAX_BARS = 24
_MAX_PANELS = 12
_MAX_CAUSES = _MAX_RESOURCES = 6
_FATE_COLOURS = {
    "lack room": "#d55e00",
    "blocked": "#e0a030",
    "pinned": "#8c8c8c",
    "harmed": "#cc79a7",
    "moved": "#35507a",
}
_BOOK_COLOURS = ["#35507a", "#e0a030", "#cfdcc6"]  # used, reserved and free
NAME_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#777777")
_SPANS = 60  # a chart shows the mean over each, since thousands of steps would be a blot
_TIME_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
_WAIT_TICKS = {"0": 0, "10 s": 10, "1 min": 60, "10 min": 600, "1 h": 3600, "6 h": 21_600}
_WAIT_TICKS |= {"1 day": 86_400, "1 week": 604_800, "30 days": 2_592_000}

Bars = list[tuple[str, Counter[str]]]  # each one's label, and its parts by name


@contextmanager
def panels_in(file: str, bars: list[int]) -> Iterator[list[Axes]]:
    """One panel for each number of bars, saved at the end."""
    heights = [min(count, _MAX_BARS) + 2 for count in bars]
    # Without this, a name between dollar signs would be typeset as mathematics.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure(figsize=(8, 0.32 * sum(heights) + 0.4), layout="constrained")
        yield list(figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0])
        try:
            figure.savefig(file, dpi=120)
        except (ValueError, RuntimeError) as error:  # a file type that can't be written here
            raise ResourceError(f"--plot: {error}") from None
        except OSError as error:
            raise ResourceError(f"--plot: {file}: {error.strerror or error}") from None


def capacity(file: str, inputs: Inputs, answers: list[Answer], overhead: Request | None) -> None:
    charts = [_capacity_chart(inputs, answer, overhead) for answer in answers[:_MAX_PANELS]]
    heights = [len(by_importance(inputs.cluster)), *(len(bars) for _, bars, _ in charts)]
    with panels_in(file, heights) as panels:
        _draw_books(panels[0], inputs)
        colours: dict[str, str] = {}
        for panel, chart in zip(panels[1:], charts, strict=True):
            _draw_bars(panel, *chart, colours)


def _whole_bars(counts: Iterable[tuple[str, int]]) -> Bars:
    """Bars that have no parts."""
    return [(label, Counter({"": count})) for label, count in counts]


def _capacity_chart(
    inputs: Inputs, answer: Answer, overhead: Request | None
) -> tuple[str, Bars, str]:
    found, task, cluster = answer.overall, answer.task, inputs.cluster
    if not found.copies:
        reasons = {f"short of {name}": n for name, n in found.limited_by.items()}
        label = short_label(answer.label, 36)
        title = f"No more of {label}: the {inputs.noun}s that refuse it, and why"
        return title, _whole_bars({**reasons, **found.refused_by}.items()), ""
    title = f"{found.copies:,} more of {short_label(answer.label, 50)}"
    all_agents = f"all {inputs.noun}s"
    if isinstance(task, Task):
        copies = cluster.capacity(task, overhead=overhead, among=inputs.among)
        sums = [(group_label(v), int(copies[m].sum())) for v, m in inputs.masks(inputs.args.by)]
        return title, _whole_bars(sums or [(all_agents, int(copies.sum()))]), ""
    groups = inputs.groups(inputs.args.by) or {all_agents: cluster}
    bars = [(group_label(v), copies_by_limit(group, task, overhead)) for v, group in groups.items()]
    return title, bars, "limited by"


def copies_by_limit(cluster: Cluster, request: Request, overhead: Request | None) -> Counter[str]:
    """Each agent's copies, put down to the first name that falls short there."""
    left = cluster.capacity(request, overhead=overhead)
    # The per-task wants are part of every count, so they must be ruled out first.
    defaults = cluster.per_task._split() if cluster.per_task else {}
    copies: Counter[str] = Counter()
    for name, alone in (defaults | request._split()).items():
        is_limit = cluster.capacity(alone, overhead=overhead) == left
        copies[name] = sum(left[is_limit].tolist())
        left = np.where(is_limit, -1, left)
    return +copies


def short_label(text: str, most: int = 28) -> str:
    return plain(text if len(text) <= most else text[: most - 3] + "...")


def _frame(panel: Axes, title: str) -> None:
    panel.set_title(title, loc="left", fontsize=11)
    panel.spines[["top", "right"]].set_visible(False)


def _finish(panel: Axes, title: str, labels: list[str], colours: dict[str, str], key: str) -> None:
    _frame(panel, title)
    panel.set_yticks(range(len(labels)), labels)
    panel.invert_yaxis()
    if colours:
        patches = [Patch(color=colour) for colour in colours.values()]
        names = [short_label(name) for name in colours]
        panel.legend(
            patches, names, title=key, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )


def _draw_books(panel: Axes, inputs: Inputs) -> None:
    books = {name: (total, free) for name, total, _, free in amounts(inputs.cluster)}
    names, open_to_all = by_importance(inputs.cluster)[:_MAX_BARS], inputs.cluster.available()
    used = "requested" if inputs.platform.is_native else "used"
    colours, drawn = dict(zip((used, "reserved", "free"), _BOOK_COLOURS, strict=True)), np.zeros(3)
    for position, name in enumerate(names):
        (total, free), unreserved = books[name], open_to_all.get(name, 0.0)
        shares = np.array([total - free, free - unreserved, unreserved]) / total
        panel.barh([position] * 3, shares, left=shares.cumsum() - shares, color=_BOOK_COLOURS)
        drawn += shares
    panel.set_xlim(0, 1)
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    labels = [f"{short_label(name)} ({readable(name, books[name][0])})" for name in names]
    legend = {book: colour for (book, colour), n in zip(colours.items(), drawn, strict=True) if n}
    _finish(panel, f"Resources of {counted(len(inputs.cluster), inputs.noun)}", labels, legend, "")


def _draw_bars(panel: Axes, title: str, bars: Bars, key: str, colours: dict[str, str]) -> None:
    """`colours` is shared by the panels, so that a name looks the same in each."""
    if len(bars) > _MAX_BARS:  # a bar for the rest would dwarf the others
        title += f"\nthe largest {_MAX_BARS} of {len(bars):,}"
        bars = sorted(bars, key=lambda bar: -bar[1].total())[:_MAX_BARS]
    legend = {}
    for position, (_, parts) in enumerate(bars):
        start = 0
        for name, count in (+parts).items():
            colour = colours.setdefault(name, NAME_COLOURS[len(colours) % len(NAME_COLOURS)])
            panel.barh(position, float(count), left=float(start), color=colour)
            legend[name], start = colour, start + count
        panel.annotate(f" {start:,}", (float(start), position), va="center", fontsize=9)
    panel.set_xlim(0, 1.1 * max([1, *(parts.total() for _, parts in bars)]))
    panel.set_ylim(-0.6, max(len(bars), 1) - 0.4)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend.pop("", None)
    _finish(panel, title, [short_label(label) for label, _ in bars], legend, key)


def drain(file: str, inputs: Inputs, scenarios: Scenarios) -> None:
    if inputs.args.removable:
        _removal(file, inputs, scenarios["removable"])
        return
    ranked, task = worst_first(scenarios), inputs.platform.task_noun
    is_long = len(ranked) > _MAX_BARS
    listed = ranked[:_MAX_CAUSES] if is_long else ranked
    bars = [(f"{short_label(label, 16)}: {_outcome(item)}", _fates(item)) for label, item in listed]
    title = f"What becomes of the {task}s" + f" in the worst {len(listed)}" * is_long
    verdicts = Counter(_outcome(item) for _, item in ranked)
    causes: dict[str, Counter[str]] = defaultdict(Counter)
    for _, scenario in ranked:
        pinned = {item.id for item, _ in scenario.pinned}
        for item, reason in scenario.stranded:
            causes[scenario.causes[reason]]["pinned" if item.id in pinned else "lack room"] += 1
    with panels_in(file, [*[len(verdicts)] * is_long, len(bars), *_height_of(causes)]) as panels:
        if is_long:
            counts = _whole_bars(verdicts.items())
            _draw_bars(panels.pop(0), f"The verdicts on {len(ranked):,} losses", counts, "", {})
        _draw_bars(panels[0], title, bars, "", dict(_FATE_COLOURS))
        if causes:
            over = ", over all the losses" * (len(ranked) > 1)
            _draw_causes(panels[1], f"Why {task}s are stranded{over}", causes)


def _outcome(scenario: Scenario) -> str:
    if scenario.verdict != "fits" or scenario.ok:
        return scenario.verdict
    return "blocked" if scenario.blocked else "harmful"


def _fates(scenario: Scenario) -> Counter[str]:
    blocked = {item.id for item in scenario.blocked}
    held = sum(item.id in blocked for item, _ in scenario.moved)
    harmed = len({item.id for item, _ in scenario.harmed} - {i.id for i, _ in scenario.stranded})
    lacking, moved = len(lacking_room(scenario)), len(scenario.moved) - held
    counts = lacking, held, len(scenario.pinned), harmed, moved
    return Counter(dict(zip(_FATE_COLOURS, counts, strict=True)))


def _removal(file: str, inputs: Inputs, scenario: Scenario) -> None:
    """How full the cluster is with the agents, and without them."""
    cluster, noun = inputs.cluster, inputs.noun
    rest, names = cluster.without(scenario.lost), by_importance(cluster)[:_MAX_RESOURCES]
    moving = Quantities.sum([item.taken.quantities() for item, _ in scenario.moved])
    states = {
        f"now, on {counted(len(cluster), noun)}": (cluster.used(), cluster.total()),
        f"then, on {len(rest):,}": (rest.used() + moving, rest.total()),
    }
    with panels_in(file, [2 * len(names)]) as (panel,):
        colours = dict(zip(states, (_BOOK_COLOURS[2], _BOOK_COLOURS[0]), strict=True))
        for offset, (state, (used, total)) in zip((-0.2, 0.2), states.items(), strict=True):
            shares = [used.get(name, 0) / (total.get(name) or 1) for name in names]
            drawn = panel.barh(np.arange(len(names)) + offset, shares, 0.38, color=colours[state])
            panel.bar_label(drawn, [f" {share:.0%}" for share in shares], fontsize=9)
        panel.set_xlim(0, 1.08)
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        title = f"{len(scenario.lost):,} of {len(cluster):,} {noun}s can go: how full the rest get"
        _finish(panel, title, [short_label(name) for name in names], colours, "")


def size(file: str, purchase: Purchase) -> None:
    costs = {"lower bound": purchase.lower_bound} if purchase.lower_bound else {}
    if purchase.packed_cost and purchase.packed_cost < purchase.cost:
        costs["a careful packing"] = purchase.packed_cost
    costs["this plan"] = purchase.cost
    if purchase.single_type and len(purchase.buy) > 1:
        costs[f"only {short_label(purchase.single_type[0], 20)}"] = purchase.single_type[2]
    causes: dict[str, Counter[str]] = defaultdict(Counter)
    for _, count, why in purchase.unplaced:
        causes[purchase.causes.get(why, why)]["lack room"] += count
    lacking = purchase.lacking_room
    notes = [f"losing {a_few(lacking)} still doesn't fit"] * bool(lacking)
    notes += [f"losing {a_few(list(purchase.pinned))} leaves some pinned"] * bool(purchase.pinned)
    notes += [f"{counted(len(purchase.at_risk), 'workload')} at risk"] * bool(purchase.at_risk)
    notes += ["part of it isn't modelled, so this may not be enough"] * bool(purchase.unmodelled)
    title = "\n".join(["Machines to buy" if purchase.buy else "Buy nothing", *map(plain, notes)])
    bought = _whole_bars(purchase.buy.items())
    heights = [max(len(bought), 1), len(costs), *_height_of(causes)]
    with panels_in(file, heights) as panels:
        _draw_bars(panels[0], title, bought, "", {})
        drawn = panels[1].barh(range(len(costs)), list(costs.values()), color="#35507a")
        panels[1].bar_label(drawn, [f" {money(cost)}" for cost in costs.values()], fontsize=9)
        panels[1].set_xlim(0, 1.15 * max(costs.values()) or 1)
        _finish(panels[1], "Cost" if purchase.is_priced else "Machines", list(costs), {}, "")
        if causes:
            _draw_causes(panels[2], "What no machine helps", causes)


def _height_of(causes: dict[str, Counter[str]]) -> list[int]:
    return [2 * min(len(causes), _MAX_CAUSES)] * bool(causes)


def _draw_causes(panel: Axes, title: str, causes: dict[str, Counter[str]]) -> None:
    commonest = sorted(causes.items(), key=lambda pair: -pair[1].total())[:_MAX_CAUSES]
    _draw_bars(panel, title, commonest, "", dict(_FATE_COLOURS))
    texts = [textwrap.fill(plain(cause), 38, max_lines=3) for cause, _ in commonest]
    panel.set_yticks(range(len(texts)), texts, fontsize=8)
    if legend := panel.get_legend():  # the first panel has explained the colours
        legend.remove()


def _means(time: Floats, values: Floats, edges: Floats) -> Floats:
    """Of a step function, between each two edges."""
    area = np.concatenate([[0], (values[:-1] * np.diff(time)).cumsum()])
    means: Floats = np.diff(np.interp(edges, time, area)) / np.diff(edges)
    return means


def replays(file: str, results: dict[str, Replay], names: list[str]) -> None:
    usages = {each: usage for each, r in results.items() if len((usage := r.usage())["time"])}
    first = min((usage["time"][0] for usage in usages.values()), default=0)
    span = max((usage["time"][-1] - first for usage in usages.values()), default=0) or 1
    unit, size = next(pair for pair in _TIME_UNITS if span >= 3 * pair[1] or pair[1] == 1)
    edges = np.linspace(0, span, _SPANS + 1)
    styles = cycle([(colour, line) for line in ("-", "--", ":") for colour in NAME_COLOURS])
    with panels_in(file, [4] * (len(names) + 2)) as panels:
        *uses, queue, waits = panels
        for (each, usage), (colour, line) in zip(usages.items(), styles, strict=False):
            series = [
                *(usage[f"{name}_used"] / total_of(results[each])[name] for name in names),
                usage["queued"],
            ]
            look: dict[str, Any] = {"color": colour, "linestyle": line, "linewidth": 1}
            look |= {"color": "black", "linestyle": ":"} if each == RECORDED else {}
            for panel, values in zip((*uses, queue), series, strict=True):
                means = _means(usage["time"] - first, values, edges)
                panel.plot((edges[1:] + edges[:-1]) / 2 / size, means, **look)
            shares = np.linspace(0, 1, 501)
            each_wait = results[each].to_columns()["wait"]
            waited = np.nanquantile(each_wait, shares, method="inverted_cdf")
            waits.step(waited, shares, where="pre", label=plain(each), **look)
        for panel, name in zip(uses, names, strict=True):
            panel.set_ylim(top=1.02)
            panel.yaxis.set_major_formatter(PercentFormatter(1))
            _frame(panel, f"{short_label(name)} in use")
        queue.set_xlabel(f"{unit} since the first job")
        _frame(queue, "Jobs in the queue")
        _finish_waits(waits)
        for panel in panels:
            panel.set_ylim(bottom=0)
        if usages:
            panels[0].figure.legend(loc="outside lower center", ncols=3, frameon=False)


def _finish_waits(panel: Axes) -> None:
    longest = max(panel.get_xlim()[1], 10)
    panel.set_xscale("symlog", linthresh=10, linscale=0.5)
    panel.set_xticks(list(_WAIT_TICKS.values()), list(_WAIT_TICKS), fontsize=9)
    panel.set_xticks([], minor=True)
    panel.set_xlim(0, longest)
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    _frame(panel, "Jobs that waited at most this long")
