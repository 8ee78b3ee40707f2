"""`resalg size`: the cheapest machines to buy."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from resalg._api.internals import changed, task_of
from resalg._api.plans import Purchase
from resalg._api.records import Workload
from resalg._api.task import Task
from resalg._cli import flags
from resalg._cli.figures import money
from resalg._cli.inputs import Inputs, show_a_few, show_unmodelled, source_of, table_options, warn
from resalg._cli.pages import Page, page_for
from resalg._cli.place import lines_in, task_table
from resalg._cli.plotting import plotting
from resalg._cli.terminal import progress, write_csv, write_json
from resalg._core import Quantities, Request
from resalg._errors import ResourceError
from resalg._helpers.wording import a_few, amounts_in, counted
from resalg._planning.sizing.calls import checked_limit, purchase_for
from resalg._planning.sizing.clock import Clock
from resalg._readers.tables.machines import read_types

PURPOSE = "find the cheapest machines for pending pods, a manifest or a table of tasks"
EXAMPLES = [
    "resalg size cluster.json --machines types.csv",
    "resalg size cluster.json --machines types.csv -f release.yaml --survive zone",
]


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser, narrows=False)
    parser.add_argument(
        "--machines",
        required=True,
        metavar="FILE",
        help="a table of types, with price, taints and max",
    )
    flags.add_columns(parser, "--machine-column", "the table of types")
    flags.add_manifests(parser)
    flags.add_replicas(parser)
    flags.add_peak(parser)
    flags.add_strict(parser)
    parser.add_argument("--tasks", metavar="FILE", help="a table of tasks")
    flags.add_columns(parser, "--task-column", "the table of tasks")
    parser.add_argument(
        "--survive", metavar="ATTRIBUTE", help="the loss of each value must fit too"
    )
    flags.add_allow_pinned(parser)
    parser.add_argument(
        "--time-limit",
        type=float,
        default=10.0,
        metavar="SECONDS",
        help="for the whole search; 10 by default",
    )
    flags.add_plot(parser)


def plan(inputs: Inputs) -> tuple[Purchase, dict[str, float]]:
    """With each type's price."""
    args = inputs.args
    clock = Clock.after(checked_limit(args.time_limit))
    if args.replicas and not args.manifests:
        raise ResourceError("--replicas needs -f")
    if args.allow_pinned and args.survive is None:
        raise ResourceError("--allow-pinned needs --survive")
    types, messages = read_types(
        source_of(args.machines), table_options(args.machine_column, "--machine-column")
    )
    warn(messages)
    inputs.names += [name for kind in types for name in kind.total.names()]
    counted_tasks: Counter[Task | Request] = Counter(
        () if args.manifests or args.tasks else inputs.snapshot.pending
    )
    names: dict[Task | Request, str] = {}
    if args.tasks:
        for name, count, shape in lines_in(task_table(args), inputs):
            counted_tasks[shape] += count
            names.setdefault(shape, name)
    tasks = {
        changed(task_of(task), name=names[task]) if names else task: n
        for task, n in counted_tasks.items()
    }
    workloads, doubts, added = list[Workload](), list[str](), Counter[Task]()
    if args.manifests:
        workloads, added, doubts = inputs.release().to_buy_for()
    elif args.peak:
        added = inputs.platform.peak(inputs.cluster)
    if not (args.manifests or args.tasks):  # a peak counts these too
        added |= inputs.platform.held_back(inputs.cluster)
    tasks = Counter(tasks) + added
    with progress("Sizing"):
        purchase = purchase_for(
            inputs.snapshot, types, tasks, workloads, args.survive, clock, args.allow_pinned
        )
    purchase = replace(purchase, unmodelled=tuple(dict.fromkeys([*doubts, *purchase.unmodelled])))
    return purchase, {kind.name: kind.price for kind in types}


def _name(task: Task | Request, worded: Callable[[Quantities], str] = str) -> str:
    return task.name or getattr(task, "owner", None) or worded(task_of(task).request.quantities())


def run(args: argparse.Namespace) -> int:
    inputs = Inputs(args, keeps_tasks=True)
    purchase, prices = plan(inputs)
    if args.plot:
        with plotting(args.plot) as plot:
            plot.size(args.plot, purchase)
    unplaced = [{"task": _name(t), "count": n, "reason": why} for t, n, why in purchase.unplaced]
    if args.format == "json":
        single = purchase.single_type and dict(
            zip(("type", "count", "cost"), purchase.single_type, strict=True)
        )
        report = {
            "buy": dict(purchase.buy),
            "cost": purchase.cost,
            "lower_bound": purchase.lower_bound,
            "packed_cost": purchase.packed_cost,
        }
        problems: dict[str, object] = {"unplaced": unplaced, "unsurvivable": purchase.unsurvivable}
        problems |= {"ruled_out": dict(purchase.ruled_out), "pinned": dict(purchase.pinned)}
        problems["lacking_room"] = purchase.lacking_room
        problems["at_risk"] = [{"task": _name(t), "reason": why} for t, why in purchase.at_risk]
        write_json({**report, "single_type": single, **problems, "unmodelled": purchase.unmodelled})
    elif args.format == "csv":
        notes = [f"{row['task']} is unplaced" for row in unplaced] + [*purchase.unmodelled]
        notes += [f"losing {value} doesn't fit" for value in purchase.unsurvivable]
        notes += [f"{_name(task)} is at risk" for task, _ in purchase.at_risk]
        rows = [[name, n, money(n * prices[name]), notes] for name, n in purchase.buy.items()]
        write_csv(["type", "count", "cost", "notes"], rows or [[None, 0, 0, notes]])
    else:
        page = page_for(args.format)
        show(page, inputs, purchase, prices)
        show_unmodelled(page, purchase.unmodelled)
    return 0 if _is_met(purchase) and not (args.strict and purchase.unmodelled) else 1


def _is_met(purchase: Purchase) -> bool:
    return not (purchase.unplaced or purchase.unsurvivable or purchase.at_risk)


def show(page: Page, inputs: Inputs, purchase: Purchase, prices: dict[str, float]) -> None:
    if not purchase.buy:
        page.heading("Buy nothing" + ": it all fits" * (_is_met(purchase) and not purchase.pinned))
    else:
        page.heading(
            f"Buy {counted(sum(purchase.buy.values()), 'machine')} for {money(purchase.cost)}"
        )
        rows = [[name, f"{n:,}", money(n * prices[name])] for name, n in purchase.buy.items()]
        page.table(["type", "count", "cost"], rows)
        if purchase.lower_bound:
            page.line(f"no plan costs less than {money(purchase.lower_bound)}")
        elif purchase.cost:
            page.line("a cheaper plan isn't ruled out: the bound leaves out rules between agents")
    if purchase.packed_cost is not None and purchase.packed_cost < purchase.cost:
        rest = "a failure" if inputs.args.survive else "the orders that a scheduler may take"
        page.line(f"a careful packing costs {money(purchase.packed_cost)}; the rest is for {rest}")
    if purchase.single_type and len(purchase.buy) > 1:
        name, count, cost = purchase.single_type
        page.line(f"with one type: {count:,} of {name} for {money(cost)}")
    show_a_few(page, [f"{name} is ruled out: {why}" for name, why in purchase.ruled_out.items()])
    if purchase.unplaced:
        page.heading(f"No machine helps {counted(sum(n for _, n, _ in purchase.unplaced), 'task')}")
    for task, count, reason in purchase.unplaced[:10]:
        page.line(f"{_name(task, amounts_in)}, {count:,}: {reason}")
    if purchase.at_risk:
        page.heading("At risk")
        show_a_few(page, [f"{_name(task, amounts_in)}: {why}" for task, why in purchase.at_risk])
    _show_failures(page, inputs.args.survive, purchase)


def _show_failures(page: Page, attribute: str, purchase: Purchase) -> None:
    lines = [
        f"losing {attribute} {value} still doesn't fit: see resalg drain"
        for value in purchase.lacking_room
    ]
    lines += [
        f"losing {attribute} {value} leaves pinned, whatever is bought: {a_few(owners)}"
        for value, owners in purchase.pinned.items()
    ]
    if lines:
        page.heading("After a failure")
        show_a_few(page, lines)
