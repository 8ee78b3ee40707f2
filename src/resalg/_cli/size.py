"""`resalg size`: the cheapest machines to buy."""

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from resalg._api.plans import Purchase
from resalg._api.task import Task, changed, task_of
from resalg._cli import flags
from resalg._cli.figures import money
from resalg._cli.inputs import Inputs, report_doubts, source_of, table_options, task_table, warn
from resalg._cli.pages import Page, page_for
from resalg._cli.place import lines_in
from resalg._cli.terminal import charts, progress, write_csv, write_json
from resalg._core import Quantities, Request
from resalg._errors import ResourceError
from resalg._helpers.wording import a_few, amounts_in, counted
from resalg._planning.sizing.calls import checked_limit, purchase_for
from resalg._planning.sizing.demand import Demand
from resalg._planning.sizing.fleet import Clock
from resalg._readers.tables.machines import read_types

PURPOSE = "find the cheapest machines for pending pods, a manifest or a table of tasks"
EXAMPLES = [
    "resalg size cluster.json --machines types.csv",
    "resalg size cluster.json --machines types.csv -f release.yaml --survive zone",
]


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser, narrows=False)
    purpose = "a table of types, with price, taints and max"
    parser.add_argument("--machines", required=True, metavar="FILE", help=purpose)
    flags.add_columns(parser, "--machine-column", "the table of types")
    flags.add_manifests(parser)
    flags.add_replicas(parser)
    flags.add_switches(parser, "--peak", "--strict")
    parser.add_argument("--tasks", metavar="FILE", help="a table of tasks")
    flags.add_columns(parser, "--task-column", "the table of tasks")
    parser.add_argument(
        "--survive", metavar="ATTRIBUTE", help="the loss of each value must fit too"
    )
    flags.add_switches(parser, "--allow-pinned")
    purpose = "for the whole search; 10 by default"
    parser.add_argument("--time-limit", type=float, default=10.0, metavar="SECONDS", help=purpose)
    flags.add_plot(parser)


def plan(inputs: Inputs) -> tuple[Purchase, dict[str, float]]:
    """With each type's price."""
    args = inputs.args
    clock = Clock.after(checked_limit(args.time_limit))
    if args.replicas and not args.manifests:
        raise ResourceError("--replicas needs -f")
    if args.allow_pinned and args.survive is None:
        raise ResourceError("--allow-pinned needs --survive")
    source = source_of(args.machines)
    types, messages = read_types(source, table_options(args.machine_column, "--machine-column"))
    warn(messages)
    inputs.names += [name for kind in types for name in kind.total.names()]
    counted_tasks: Counter[Task | Request] = Counter()
    names: dict[Task | Request, str] = {}
    if args.tasks:
        for name, count, shape in lines_in(task_table(args), inputs):
            counted_tasks[shape] += count
            names.setdefault(shape, name)
    tasks: dict[Task | Request, int] = {
        changed(task_of(task), name=names[task]): n for task, n in counted_tasks.items()
    }
    release = inputs.release(needs_workloads=False) if args.manifests else None
    demand = Demand(tasks if args.tasks else None, (), release, args.peak)
    with progress("Sizing"):
        purchase = purchase_for(
            inputs.snapshot, types, demand, args.survive, clock, args.allow_pinned
        )
    doubts = tuple(dict.fromkeys([*inputs.doubts, *purchase.unmodelled]))
    return replace(purchase, unmodelled=doubts), {kind.name: kind.price for kind in types}


def _name(task: Task | Request, worded: Callable[[Quantities], str] = str) -> str:
    return task.name or getattr(task, "owner", None) or worded(task_of(task).request.quantities())


def run(args: argparse.Namespace) -> int:
    inputs = Inputs(args, keeps_tasks=True)
    purchase, prices = plan(inputs)
    if args.plot:
        charts().size(args.plot, purchase)
    unplaced = [{"task": _name(t), "count": n, "reason": why} for t, n, why in purchase.unplaced]
    if args.format == "json":
        single = purchase.single_type and dict(
            zip(("type", "count", "cost"), purchase.single_type, strict=True)
        )
        report: dict[str, object] = {
            "buy": dict(purchase.buy),
            "cost": purchase.cost,
            "lower_bound": purchase.lower_bound,
            "packed_cost": purchase.packed_cost,
        }
        problems: dict[str, object] = {"unplaced": unplaced, "unsurvivable": purchase.unsurvivable}
        problems |= {"ruled_out": dict(purchase.ruled_out), "pinned": dict(purchase.pinned)}
        problems["lacking_room"] = purchase.lacking_room
        problems["at_risk"] = [{"task": _name(t), "reason": why} for t, why in purchase.at_risk]
        report |= {"priced": purchase.is_priced, "ok": purchase.ok}
        write_json({**report, "single_type": single, **problems, "unmodelled": purchase.unmodelled})
    elif args.format == "csv":
        notes = [f"{row['task']} is unplaced" for row in unplaced] + [*purchase.unmodelled]
        notes += [f"losing {value} doesn't fit" for value in purchase.unsurvivable]
        notes += [f"{_name(task)} is at risk" for task, _ in purchase.at_risk]
        rows = [
            [name, n, money(n * prices[name]) if purchase.is_priced else None, notes]
            for name, n in purchase.buy.items()
        ]
        write_csv(["type", "count", "cost", "notes"], rows or [[None, 0, 0, notes]])
    else:
        show(page_for(args.format), inputs, purchase, prices)
    return report_doubts(args.format, purchase.unmodelled) or int(not purchase.ok)


def show(page: Page, inputs: Inputs, purchase: Purchase, prices: dict[str, float]) -> None:
    machines, is_priced = counted(sum(purchase.buy.values()), "machine"), purchase.is_priced
    if purchase.unmodelled:
        held = f": {machines} would hold what is modelled" if purchase.buy else ""
        page.heading(f"What to buy is unknown{held}")
    elif not purchase.buy:
        page.heading("Buy nothing" + ": it all fits" * (purchase.ok and not purchase.pinned))
    else:
        page.heading(f"Buy {machines}" + f" for {money(purchase.cost)}" * is_priced)
    if purchase.buy:
        rows = [
            [name, f"{n:,}", money(n * prices[name]) if is_priced else ""]
            for name, n in purchase.buy.items()
        ]
        page.table(["type", "count", "cost"], rows)
        if purchase.lower_bound:
            less = "costs less" if is_priced else "has fewer"
            page.line(f"no plan {less} than {money(purchase.lower_bound)}")
        elif purchase.cost:
            page.line("a better plan isn't ruled out: the bound leaves out rules between agents")
    if purchase.packed_cost is not None and purchase.packed_cost < purchase.cost:
        rest = "a failure" if inputs.args.survive else "the orders that a scheduler may take"
        packed = f"{'costs' if is_priced else 'takes'} {money(purchase.packed_cost)}"
        page.line(f"a careful packing {packed}; the rest is for {rest}")
    if purchase.single_type and len(purchase.buy) > 1:
        name, count, cost = purchase.single_type
        page.line(f"with one type: {count:,} of {name}" + f" for {money(cost)}" * is_priced)
    page.first_lines([f"{name} is ruled out: {why}" for name, why in purchase.ruled_out.items()])
    if purchase.unplaced:
        page.heading(f"No machine helps {counted(sum(n for _, n, _ in purchase.unplaced), 'task')}")
    for task, count, reason in purchase.unplaced[:10]:
        page.line(f"{_name(task, amounts_in)}, {count:,}: {reason}")
    if purchase.at_risk:
        page.heading("At risk")
        page.first_lines([f"{_name(task, amounts_in)}: {why}" for task, why in purchase.at_risk])
    _show_failures(page, inputs.args.survive, purchase)


def _show_failures(page: Page, attribute: str, purchase: Purchase) -> None:
    fates = [f"{value} still doesn't fit: see resalg drain" for value in purchase.lacking_room]
    for value, owners in purchase.pinned.items():
        fates.append(f"{value} leaves pinned or harmed, whatever is bought: {a_few(owners)}")
    if fates:
        page.heading("After a failure")
        page.first_lines([f"losing {attribute} {fate}" for fate in fates])
