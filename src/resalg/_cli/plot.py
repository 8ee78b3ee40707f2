"""The charts of `--plot`."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from resalg._api.cluster import Cluster
from resalg._api.internals import by_name
from resalg._api.plans import Purchase
from resalg._api.task import Task
from resalg._cli.figures import Answer, Scenarios, amounts, by_importance, money, worst_first
from resalg._cli.inputs import Inputs, group_label
from resalg._cli.terminal import plain
from resalg._core import Request
from resalg._errors import ResourceError
from resalg._helpers.wording import counted, readable

_MAX_BARS = 24
_MAX_PANELS = 12
_BOOK_COLOURS = ["#35507a", "#e0a030", "#cfdcc6"]  # used, reserved and free
_NAME_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#777777")

Bars = list[tuple[str, Counter[str]]]  # each one's label, and its parts by name


@contextmanager
def _panels(file: str, bars: list[int]) -> Iterator[list[Axes]]:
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


def capacity(file: str, inputs: Inputs, answers: list[Answer], overhead: Request | None) -> None:
    charts = [_capacity_chart(inputs, answer, overhead) for answer in answers[:_MAX_PANELS]]
    with _panels(
        file, [len(by_importance(inputs.cluster)), *(len(c[1]) for c in charts)]
    ) as panels:
        _draw_books(panels[0], inputs)
        colours: dict[str, str] = {}
        for panel, chart in zip(panels[1:], charts, strict=True):
            _draw_bars(panel, *chart, colours)


def _capacity_chart(
    inputs: Inputs, answer: Answer, overhead: Request | None
) -> tuple[str, Bars, str]:
    found, task, cluster = answer.overall, answer.task, inputs.cluster
    if not found.copies:
        reasons = {f"short of {name}": n for name, n in found.limited_by.items()} | {
            **found.refused_by
        }
        title = f"No more of {_label(answer.label, 36)}: the {inputs.noun}s that refuse it, and why"
        return title, [(reason, Counter({"": n})) for reason, n in reasons.items()], ""
    title, all_agents = (
        f"{found.copies:,} more of {_label(answer.label, 50)}",
        f"all {inputs.noun}s",
    )
    if isinstance(task, Task):
        copies = cluster.capacity(task, overhead=overhead, among=inputs.among)
        parts = [(group_label(v), copies[mask]) for v, mask in inputs.masks(inputs.args.by)]
        return (
            title,
            [(name, Counter({"": int(n.sum())})) for name, n in parts or [(all_agents, copies)]],
            "",
        )
    groups = [(group_label(value), group) for value, group in inputs.groups(inputs.args.by).items()]
    bars = [
        (name, copies_by_limit(group, task, overhead))
        for name, group in groups or [(all_agents, cluster)]
    ]
    return title, bars, "limited by"


def copies_by_limit(cluster: Cluster, request: Request, overhead: Request | None) -> Counter[str]:
    """Each agent's copies, put down to the first name that falls short there."""
    left = cluster.capacity(request, overhead=overhead)
    # The per-task wants are part of every count, so they must be ruled out first.
    defaults = by_name(cluster.per_task) if cluster.per_task else {}
    copies: Counter[str] = Counter()
    for name, alone in (defaults | by_name(request)).items():
        is_limit = cluster.capacity(alone, overhead=overhead) == left
        copies[name] = sum(left[is_limit].tolist())
        left = np.where(is_limit, -1, left)
    return +copies


def _label(text: str, most: int = 28) -> str:
    return plain(text if len(text) <= most else text[: most - 3] + "...")


def _finish(panel: Axes, title: str, labels: list[str], colours: dict[str, str], key: str) -> None:
    panel.set_title(title, loc="left", fontsize=11)
    panel.set_yticks(range(len(labels)), labels)
    panel.invert_yaxis()
    panel.spines[["top", "right"]].set_visible(False)
    if colours:
        patches = [Patch(color=colour) for colour in colours.values()]
        names = [_label(name) for name in colours]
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
    labels = [f"{_label(name)} ({readable(name, books[name][0])})" for name in names]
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
            colour = colours.setdefault(name, _NAME_COLOURS[len(colours) % len(_NAME_COLOURS)])
            panel.barh(position, float(count), left=float(start), color=colour)
            legend[name], start = colour, start + count
        panel.annotate(f" {start:,}", (float(start), position), va="center", fontsize=9)
    panel.set_xlim(0, 1.1 * max([1, *(parts.total() for _, parts in bars)]))
    panel.set_ylim(-0.6, max(len(bars), 1) - 0.4)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend.pop("", None)
    _finish(panel, title, [_label(label) for label, _ in bars], legend, key)


def drain(file: str, inputs: Inputs, scenarios: Scenarios) -> None:
    ranked, task = worst_first(scenarios), inputs.platform.task_noun
    bars = [
        (
            f"{_label(label, 16)}: {item.verdict}",
            Counter(moved=len(item.moved), stranded=len(item.stranded)),
        )
        for label, item in ranked[:_MAX_BARS]
    ]
    title = f"Can the {task}s start elsewhere?"
    if inputs.args.removable:
        lost = scenarios["removable"].lost
        title = f"{len(lost):,} of {len(inputs.cluster):,} {inputs.noun}s can go together"
    title += f" The worst {_MAX_BARS} of {len(ranked):,}" * (len(ranked) > _MAX_BARS)
    reasons = Counter(why.partition(" (")[0] for _, item in ranked for _, why in item.stranded)
    with _panels(file, [len(bars), *[2 * min(len(reasons), 6)] * bool(reasons)]) as panels:
        _draw_bars(panels[0], title, bars, "", {"moved": "#35507a", "stranded": "#d55e00"})
        if reasons:
            _draw_reasons(panels[1], f"Why {task}s are stranded", reasons)


def size(file: str, purchase: Purchase) -> None:
    costs = {"lower bound": purchase.lower_bound, "this plan": purchase.cost}
    if purchase.single_type and len(purchase.buy) > 1:
        costs[f"only {_label(purchase.single_type[0], 20)}"] = purchase.single_type[2]
    reasons: Counter[str] = Counter()
    for _, count, why in purchase.unplaced:
        reasons[why.partition(" (")[0]] += count
    reasons.update(f"losing {value} still doesn't fit" for value in purchase.unsurvivable)
    bought = [(name, Counter({"": count})) for name, count in purchase.buy.items()]
    heights = [max(len(bought), 1), len(costs), *[2 * min(len(reasons), 6)] * bool(reasons)]
    with _panels(file, heights) as panels:
        _draw_bars(panels[0], "Machines to buy" if bought else "Buy nothing", bought, "", {})
        drawn = panels[1].barh(range(len(costs)), list(costs.values()), color="#35507a")
        panels[1].bar_label(drawn, [f" {money(cost)}" for cost in costs.values()], fontsize=9)
        panels[1].set_xlim(0, 1.15 * max(costs.values()) or 1)
        _finish(panels[1], "Cost", list(costs), {}, "")
        if reasons:
            _draw_reasons(panels[2], "What no machine helps", reasons)


def _draw_reasons(panel: Axes, title: str, reasons: Counter[str]) -> None:
    commonest = reasons.most_common(6)
    _draw_bars(
        panel, title, [("", Counter({"": count})) for _, count in commonest], "", {"": "#d55e00"}
    )
    texts = [textwrap.fill(plain(why), 38, max_lines=3) for why, _ in commonest]
    panel.set_yticks(range(len(texts)), texts, fontsize=8)
