"""The chart of `resalg replay --plot`."""

from __future__ import annotations

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from resalg._api.cluster import Cluster
from resalg._api.replay_result import Replay
from resalg._cli.figures import ReplayChoice
from resalg._cli.plot import NAME_COLOURS, panels_in, short_label

_SPANS = 60  # a chart shows the mean over each, since thousands of steps would be a blot
_TIME_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
_WAIT_TICKS = {"0": 0, "10 s": 10, "1 min": 60, "10 min": 600, "1 h": 3600, "6 h": 21_600}
_WAIT_TICKS |= {"1 day": 86_400, "1 week": 604_800, "30 days": 2_592_000}

Floats = NDArray[np.float64]


def _means(time: Floats, values: Floats, edges: Floats) -> Floats:
    """Of a step function, between each two edges."""
    area = np.concatenate([[0], (values[:-1] * np.diff(time)).cumsum()])
    means: Floats = np.diff(np.interp(edges, time, area)) / np.diff(edges)
    return means


def _finish(panel: Axes, title: str) -> None:
    panel.set_title(title, loc="left", fontsize=11)
    panel.spines[["top", "right"]].set_visible(False)
    panel.set_ylim(bottom=0)


def replays(
    file: str, cluster: Cluster, results: dict[ReplayChoice, Replay], names: list[str]
) -> None:
    labels, total = ReplayChoice.labels(list(results)), cluster.total()
    usages = {each: usage for each, r in results.items() if len((usage := r.usage())["time"])}
    first = min((usage["time"][0] for usage in usages.values()), default=0)
    span = max((usage["time"][-1] - first for usage in usages.values()), default=0) or 1
    unit, size = next(pair for pair in _TIME_UNITS if span >= 3 * pair[1] or pair[1] == 1)
    edges = np.linspace(0, span, _SPANS + 1)
    styles = cycle([(colour, line) for line in ("-", "--", ":") for colour in NAME_COLOURS])
    with panels_in(file, [4] * (len(names) + 2)) as panels:
        *uses, queue, waits = panels
        for (each, usage), (colour, line) in zip(usages.items(), styles, strict=False):
            series = [*(usage[f"{name}_used"] / total[name] for name in names), usage["queued"]]
            look: dict[str, Any] = {"color": colour, "linestyle": line, "linewidth": 1}
            for panel, values in zip((*uses, queue), series, strict=True):
                means = _means(usage["time"] - first, values, edges)
                panel.plot((edges[1:] + edges[:-1]) / 2 / size, means, **look)
            shares = np.linspace(0, 1, 501)
            waited = np.nanquantile(
                results[each].to_columns()["wait"], shares, method="inverted_cdf"
            )
            waits.step(waited, shares, where="pre", label=labels[each], **look)
        for panel, name in zip(uses, names, strict=True):
            panel.set_ylim(top=1.02)
            panel.yaxis.set_major_formatter(PercentFormatter(1))
            _finish(panel, f"{short_label(name)} in use")
        queue.set_xlabel(f"{unit} since the first job")
        _finish(queue, "Jobs in the queue")
        _finish_waits(waits)
        if usages:
            panels[0].figure.legend(loc="outside lower center", ncols=3, frameon=False)


def _finish_waits(panel: Axes) -> None:
    longest = max(panel.get_xlim()[1], 10)
    panel.set_xscale("symlog", linthresh=10, linscale=0.5)
    panel.set_xticks(list(_WAIT_TICKS.values()), list(_WAIT_TICKS), fontsize=9)
    panel.set_xticks([], minor=True)
    panel.set_xlim(0, longest)
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    _finish(panel, "Jobs that waited at most this long")
