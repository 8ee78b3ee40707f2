"""Turn pytest-benchmark's JSON into the tables and the chart of docs/performance.md.

Each table stands between a pair of HTML comments there, and the prose around them is left alone.
The benchmarks that have no table are printed.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
Run = dict[str, Any]
ON_THE_PAGE = {
    *("values", "sum", "cluster", "placement", "decisions", "allocator"),
    *("replay", "replay_variation", "reading_sacct", "release", "losses", "removable", "arrays"),
    "slurm",
}


def duration(ns: float) -> str:
    scale, unit = next(u for u in ((1e9, "s"), (1e6, "ms"), (1e3, "µs"), (0, "ns")) if ns >= u[0])
    return f"{rounded(ns / (scale or 1))} {unit}"


def rounded(number: float) -> str:
    return f"{float(f'{number:.3g}'):,.0f}" if number >= 10 else f"{number:.2g}"


def speedup(run: Run, peer: str) -> float:
    ns = run["ns"]
    return (run["mesos"] * ns["yardstick"] if peer == "Mesos" else ns[peer]) / ns["resalg"]


def cells(run: Run, *peers: str) -> list[str]:
    """Our time, and how many times faster that is than each peer. A loss is in bold."""
    ratios = [speedup(run, peer) for peer in peers]
    marked = [f"**{rounded(r)}x**" if r < 1 else f"{rounded(r)}x" for r in ratios]
    return [duration(run["ns"]["resalg"]), *marked]


def table(headings: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(headings) - 1)]
    return "\n".join("| " + " | ".join(row) + " |" for row in (headings, rule, *rows))


def cluster_table(runs: list[Run], flavour: str) -> str:
    labels = {
        "claim and release": "claim and release, each pair",
        "first_fit": "first fit and release, per task",
        "best_fit": "best fit and release, per task",
        "memory": "memory per agent",
    }
    rows: dict[str, list[str]] = {}
    for run in (run for run in runs if run["flavour"] == flavour):
        versus = " ({1})".format(*cells(run, "NumPy")) if "NumPy" in run["ns"] else ""
        cell = f"{run['bytes']:,.0f} B" if "bytes" in run else cells(run)[0] + versus
        rows.setdefault(labels.get(run["job"], f"{run['job']}, per agent"), []).append(cell)
    return table([flavour, "10,000", "100,000", "1,000,000"], [[k, *v] for k, v in rows.items()])


def decisions(runs: dict[str, list[Run]]) -> dict[str, str]:
    return {
        "decisions": table(
            ["stop a task and start one", "10,000 agents", "100,000 agents"],
            [[r["label"], duration(r["ns"]["10,000"]), cells(r)[0]] for r in runs["decisions"]],
        ),
        "allocator": table(
            ["workload", "per allocation", "vs plain dicts"],
            [[allocator_label(run), *cells(run, "plain dicts")] for run in runs["allocator"]],
        ),
    }


def arrays(runs: dict[str, list[Run]]) -> dict[str, str]:
    def row(run: Run) -> list[str]:
        peers = [peer for peer in ("Polars", "DuckDB") if peer in run["ns"]]
        peaks = " / ".join(f"{peak / 1e6:,.0f}" for peak in run["peaks"].values())
        return [run["job"], f"{run['rows']:,}", *[*cells(run, *peers), ""][:3], peaks]

    headings = [
        "",
        "rows",
        "per row",
        "vs Polars",
        "vs DuckDB",
        "peak MB: resalg / Polars / DuckDB",
    ]
    return {"arrays": table(headings, list(map(row, runs["arrays"])))}


def replays(runs: dict[str, list[Run]]) -> dict[str, str]:
    headings = ["jobs", "nodes", "load", "shapes", "with", "per job", "over json.loads", "peak"]
    rows = [
        [
            *(f"{run['jobs']:,}", f"{run['nodes']:,}", f"{run['load']:.0%}", f"{run['shapes']:,}"),
            *(run["kind"], cells(run)[0], f"{rounded(1 / speedup(run, 'json.loads'))}x"),
            f"{run['peak'] / 1e6:.0f} MB" if run["peak"] else "",
        ]
        for run in runs["replay"]
    ]
    variations = [
        [run["label"], cells(run)[0], f"{rounded(1 / speedup(run, 'usual'))}x"]
        for run in runs["replay_variation"]
    ]
    (reading,) = runs["reading_sacct"]
    return {
        "replays": table(headings, rows),
        "variations": table(["with", "per job", "over the usual"], variations),
        "sacct": f"Reading a million rows of `sacct` takes {cells(reading)[0]} a row, which is "
        f"{rounded(1 / speedup(reading, 'csv.reader'))} times as long as `csv.reader` takes to "
        "split them.",
    }


def slurm(runs: dict[str, list[Run]]) -> dict[str, str]:
    rows = [
        [
            *(run["label"], cells(run)[0], f"{rounded(1 / speedup(run, 'json.loads'))}x"),
            f"{run['peak'] / 1e6:.0f} MB" if run["peak"] else "",
        ]
        for run in runs["slurm"]
    ]
    return {"slurm": table(["", "per job", "over json.loads", "peak"], rows)}


def what_ifs(runs: dict[str, list[Run]]) -> dict[str, str]:
    releases = [
        run | {"label": "a release of 20 workloads and 500 pods", "outcome": run["verdict"]}
        for run in runs["release"]
    ]
    rows = [
        [run["label"], run["outcome"], cells(run)[0], f"{rounded(1 / speedup(run, 'reading'))}x"]
        for run in (*runs["losses"], *runs["removable"], *releases)
    ]
    return {
        "losses": table(["on 5,000 nodes and 150,000 pods", "", "resalg", "over reading"], rows),
    }


def tables(runs: dict[str, list[Run]], machine: dict[str, Any]) -> dict[str, str]:
    values = [*runs["values"], runs["sum"][0] | {"name": "sum, per agent"}]
    cpu = machine["cpu"]
    return {
        "machine": f"{cpu['brand_raw']}, {cpu['count']} cores, {machine['system']}, "
        f"Python {machine['python_version']}.",
        "values": table(
            ["operation", "resalg", "vs Mesos C++ (recorded)", "vs plain Python"],
            [[run["name"], *cells(run, "Mesos", "plain Python")] for run in values],
        ),
        "clusters": cluster_table(runs["cluster"], "plain"),
        "placement": table(
            ["on 6,000 agents", "per task", "vs NumPy"],
            [
                [f"{r['policy']}, {r['count']:,} tasks", *cells(r, "NumPy")]
                for r in runs["placement"]
            ],
        ),
        **arrays(runs),
        **decisions(runs),
        **replays(runs),
        **slurm(runs),
        **what_ifs(runs),
    }


def allocator_label(run: Run) -> str:
    return (
        f"{run['finishing']:,} tasks finish a round" if run["finishing"] else "filling the cluster"
    )


def draw(runs: dict[str, list[Run]]) -> None:
    bars = [(run["name"], "Mesos C++ (recorded)", speedup(run, "Mesos")) for run in runs["values"]]
    for run in runs["cluster"]:
        if "NumPy" in run["ns"] and run["size"] == 100_000:
            bars.append((f"{run['job']}, 100,000 agents", "NumPy", speedup(run, "NumPy")))
    bars += [
        (f"place, {run['policy']}", "NumPy", speedup(run, "NumPy")) for run in runs["placement"]
    ]
    for run in runs["allocator"]:
        bars.append(
            (f"allocator, {allocator_label(run)}", "plain dicts", speedup(run, "plain dicts"))
        )
    figure = Figure(figsize=(8.5, 0.23 * len(bars) + 1), layout="constrained")
    panel = figure.subplots()
    for peer in dict.fromkeys(peer for _, peer, _ in bars):
        places, ratios = zip(
            *((i, bar[2]) for i, bar in enumerate(bars) if bar[1] == peer), strict=True
        )
        drawn = panel.barh(places, [ratio - 1 for ratio in ratios], left=1, label=f"vs {peer}")
        panel.bar_label(drawn, [f" {rounded(ratio)}x " for ratio in ratios], fontsize=8)
    panel.set_yticks(range(len(bars)), [label for label, _, _ in bars], fontsize=9)
    panel.set(
        xscale="log", xlim=(0.05, 1e5), ylim=(len(bars), -1), xlabel="times faster than the peer"
    )
    panel.axvline(1, color="black", linewidth=0.8)
    panel.legend(loc="lower right", frameon=False)
    figure.savefig(DOCS / "performance.png", dpi=100)


def timings(run: Run) -> str:
    """Each side's time for one unit of work, and any memory that was measured."""
    if "bytes" in run:
        return f"{run['bytes']:,.0f} B"
    times = [f"{side} {duration(ns)}" for side, ns in run["ns"].items()]
    peaks = [f"{side} peak {peak / 1e6:.0f} MB" for side, peak in run.get("peaks", {}).items()]
    return ", ".join(times + peaks)


def main() -> None:
    results = json.loads(Path(sys.argv[1]).read_text())
    runs: dict[str, list[Run]] = {}
    for result in results["benchmarks"]:
        test = result["name"].removeprefix("test_").partition("[")[0]
        run = (result["params"] or {}) | result["extra_info"]
        runs.setdefault(test, []).append(run)
        if test not in ON_THE_PAGE or run.get("flavour", "plain") != "plain":
            print(f"{result['name'].removeprefix('test_')}: {timings(run)}")
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    for name, text in tables(runs, results["machine_info"]).items():
        page, found = re.subn(
            rf"(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>\n{text}\n\n\2", page, flags=re.S
        )
        assert found == 1, name
    (DOCS / "performance.md").write_text(page, encoding="utf-8")
    draw(runs)


if __name__ == "__main__":
    main()
