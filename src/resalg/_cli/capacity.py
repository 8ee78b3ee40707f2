"""`resalg capacity`: how many more fit, and what stops the next one."""

from __future__ import annotations

import argparse

from resalg._api.reasons import why_not
from resalg._api.records import Explanation
from resalg._api.task import Task, facts_of, tolerating
from resalg._cli import flags
from resalg._cli.figures import Answer, is_unlimited, limited
from resalg._cli.inputs import Inputs, group_label, report_doubts
from resalg._cli.pages import Page, page_for
from resalg._cli.terminal import charts, complain, progress, write_csv, write_json
from resalg._core import Quantities, Request
from resalg._errors import ResourceError, shown
from resalg._helpers.read_only import ReadOnly
from resalg._helpers.wording import counted, readable
from resalg._kubernetes.release import Release
from resalg._planning.what_ifs import stop_below

PURPOSE = "count how many more copies of a task fit"
EXAMPLES = [
    "resalg capacity cluster.json -f deployment.yaml --by zone",
    "resalg capacity slaves.json --task 'cpus:2; mem:4Gi; ports:2' --role web",
    "resalg capacity nodes.json pods.json --task 'cpu:500m; memory:1G' --require 100",
]
_MAX_STARTED = 500_000  # with more copies, they aren't started to find what stops the next


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_reading(parser)
    flags.add_by(parser)
    flags.add_manifests(parser)
    purpose = "what one task needs, like 'cpus:2; mem:4Gi'; several are each counted alone"
    flags.add_repeated(parser, "--task", "SPEC", purpose)
    parser.add_argument("--role", default="*", help="the role whose reservations tasks may use")
    parser.add_argument("--overhead", metavar="SPEC", help="what each agent gives up once, first")
    parser.add_argument(
        "--require", type=flags.count, metavar="N", help="exit with 1 unless N copies of each fit"
    )
    parser.add_argument(
        "--require-each", type=flags.count, metavar="N", help="likewise, in every group of --by"
    )
    parser.add_argument(
        "--priority", type=int, metavar="N", help="count the room of tasks below this priority too"
    )
    flags.add_switches(parser, "--strict")
    flags.add_plot(parser)


def run(args: argparse.Namespace) -> int:
    if not args.task and not args.manifests:
        raise ResourceError("say what to count, with --task or -f")
    if args.require_each is not None and not args.by:
        raise ResourceError("--require-each needs --by")
    Request(role=args.role)  # check the role now, or the error would blame the first task
    keeps_tasks = bool(args.manifests) or args.priority is not None
    inputs = Inputs(args, keeps_tasks)
    overhead = (
        None if args.overhead is None else inputs.request(args.overhead, args.role, "--overhead")
    )
    asked = _asked(inputs, keeps_tasks, overhead)
    release = inputs.release() if args.manifests else None
    members = {}
    if release:
        for member in release.members:
            workload = release.standalone(member)
            members[workload.task] = member
            asked.append((workload.name, workload.task))
        inputs.doubts += release.doubts_about_copies()
    kept = args.priority is not None and stop_below(args.priority, inputs.cluster, inputs.among)
    if kept:
        use = f"the use on {counted(kept, inputs.noun)}, which is traced to no task"
        complain("warning", f"--priority can't free {use}")
    groups = {} if keeps_tasks else inputs.groups(args.by)
    answers = []
    with progress("Counting", len(asked)) as advance:
        for label, task in asked:
            found = inputs.cluster.explain(task, overhead=overhead, among=inputs.among)
            answer = Answer(label, task, found)
            for value, group in groups.items():
                answer.groups[value] = len(group), group.explain(task, overhead=overhead)
            if isinstance(task, Task):
                _finish_for_a_task(answer, task, inputs, overhead, release)
                if release and task in members:
                    member = members[task]
                    _hold_to(answer, *release.room_for(member, found.copies))
                    inputs.doubts += release.doubts_about_so_many(member, answer.overall.copies)
            answers.append(answer)
            advance(1)
    if args.plot:
        charts().capacity(args.plot, inputs, answers, overhead)
    if args.format == "json":
        _write_json(inputs, answers)
    elif args.format == "csv":
        _write_csv(inputs, answers)
    else:
        _show(inputs, answers)
    return max(report_doubts(args.format, inputs.doubts), _check_required(args, answers))


def _hold_to(answer: Answer, most: int, refusal: str | None) -> None:
    """Admission lets in only so many copies, wherever they would go."""

    def held(found: Explanation) -> Explanation:
        if found.copies < most:
            return found
        return Explanation(most, min(found.agents, most), ReadOnly({}), Quantities(), None)

    if refusal:
        answer.overall, answer.reason = held(answer.overall), "after these, " * bool(most) + refusal
        answer.groups = {value: (n, held(part)) for value, (n, part) in answer.groups.items()}


def _asked(
    inputs: Inputs, as_tasks: bool, overhead: Request | None
) -> list[tuple[str, Request | Task]]:
    args = inputs.args
    requests = [inputs.request(spec, args.role, "--task") for spec in args.task]
    for spec, request in zip(args.task, requests, strict=True):
        if not request._names():
            raise ResourceError(f"--task {shown(spec)} asks for nothing")
    inputs.check_names(name for r in (*requests, overhead or Request()) for name in r._names())
    tasks = [tolerating(Task(each), inputs.tolerate) if as_tasks else each for each in requests]
    return list(zip(args.task, tasks, strict=True))


def _finish_for_a_task(
    answer: Answer, task: Task, inputs: Inputs, overhead: Request | None, release: Release | None
) -> None:
    cluster = inputs.cluster
    for value, mask in inputs.masks(inputs.args.by):
        answer.groups[value] = int(mask.sum()), cluster.explain(task, overhead=overhead, among=mask)
    if overhead is None and answer.overall.copies <= _MAX_STARTED:
        with cluster.trial():
            placement = cluster.place([task] * answer.overall.copies, among=inputs.among)
            starts = list(filter(None, placement.running))
            inputs.doubts += release.doubts_about_starts(cluster, starts) if release else ()
            answer.reason = why_not(cluster, task, inputs.noun, inputs.among).text


def _check_required(args: argparse.Namespace, answers: list[Answer]) -> int:
    status = 0
    for answer in answers:
        needs = [(args.require, "", answer.overall.copies)] + [
            (args.require_each, f" in {args.by} {group_label(value)}", part.copies)
            for value, (_, part) in answer.groups.items()
        ]
        for needed, place, fit in needs:
            if fit < (needed or 0):
                wanted = f"{needed:,} of {shown(answer.label)} required{place}"
                complain("not met", f"{wanted}, but {fit:,} fit")
                status = 1
    return status


def _figures(answer: Answer, found: Explanation) -> dict[str, object]:
    figures: dict[str, object] = {
        "copies": found.copies,
        "agents": found.agents,
        "pooled": found.pooled,
        "limited_by": dict(found.limited_by),
        "stranded": dict(limited(found.stranded)),
    }
    if isinstance(answer.task, Task):
        figures["refused_by"] = dict(found.refused_by)
        figures["unmodelled"] = facts_of(answer.task).unmodelled
    return figures


def _write_json(inputs: Inputs, answers: list[Answer]) -> None:
    by, tasks, notes = inputs.args.by, [], list(dict.fromkeys(inputs.doubts))
    for answer in answers:
        parts = [{"value": v, **_figures(answer, part)} for v, (_, part) in answer.groups.items()]
        more = {"groups": parts} if by else {}
        reason = {"reason": answer.reason} if answer.reason else {}
        tasks.append({"task": answer.label, **_figures(answer, answer.overall), **more, **reason})
    report = {"tasks": tasks, "agents": inputs.size(), "excluded": dict(inputs.cluster.excluded)}
    write_json(report | ({"by": by} if by else {}) | ({"unmodelled": notes} if notes else {}))


def _write_csv(inputs: Inputs, answers: list[Answer]) -> None:
    def cells(answer: Answer, part: Explanation) -> list[object]:
        stranded = str(limited(part.stranded) or "")
        return list((_figures(answer, part) | {"stranded": stranded}).values())

    headings = list(_figures(answers[0], answers[0].overall))
    if inputs.args.by:
        rows = ([a.label, v, *cells(a, part)] for a in answers for v, (_, part) in a.groups.items())
        write_csv(["task", "group", *headings], rows)
    else:
        write_csv(["task", *headings], ([a.label, *cells(a, a.overall)] for a in answers))


def _show(inputs: Inputs, answers: list[Answer]) -> None:
    page, args = page_for(inputs.args.format), inputs.args
    for answer in answers:
        _show_answer(page, inputs, answer)
        if answer.groups:
            page.heading(f"By {args.by}" + ", each counted alone" * isinstance(answer.task, Task))
            rows = [
                [group_label(value), _main_limits(part), f"{agents:,}", _copies(inputs, part)]
                for value, (agents, part) in answer.groups.items()
            ]
            page.table([args.by, "mostly short of", f"{inputs.noun}s", "copies"], rows, texts=2)
            if (apart := sum(p.copies for _, p in answer.groups.values())) != answer.overall.copies:
                page.line(
                    f"these add up to {apart:,}, not {answer.overall.copies:,}: each is what fits "
                    f"if no other {args.by} gets a copy"
                )
    inputs.show_excluded(page)
    if not any(isinstance(answer.task, Task) for answer in answers):
        page.heading("An upper bound")
        page.line("Only resources count: with --task, affinity and spread aren't modelled.")


def _is_endless(inputs: Inputs, found: Explanation) -> bool:
    """Only a limit on pods could stop this task, and some agent has none."""
    return is_unlimited(min(found.copies, inputs.cluster.total().get("pods", 0)))


def _copies(inputs: Inputs, found: Explanation) -> str:
    return "any number" if _is_endless(inputs, found) else f"{found.copies:,}"


def _main_limits(found: Explanation) -> str:
    limits = {**found.limited_by, **found.refused_by}
    return ", ".join(name for name, agents in limits.items() if agents == max(limits.values()))


def _show_answer(page: Page, inputs: Inputs, answer: Answer) -> None:
    args, found, noun = inputs.args, answer.overall, inputs.noun
    role = "" if args.role == "*" else f" as role {args.role}"
    if _is_endless(inputs, found):
        page.heading(f"Any number more fit: {answer.label}{role}")
        page.line(f"some {noun}s have no limit on pods")
        return
    verb = "might fit" if inputs.doubts else "fits" if found.copies == 1 else "fit"
    page.heading(f"{found.copies:,} more {verb}: {answer.label}{role}")
    overhead = f", after {args.overhead} on each" if args.overhead else ""
    page.line(f"on {found.agents:,} of {counted(inputs.size(), noun)}{overhead}")
    if answer.reason:
        page.line(answer.reason)
    withheld = inputs.cluster.free() - inputs.cluster.available(args.role)
    endless = found.stranded.keys() - limited(found.stranded).keys()
    rows = []
    for name in dict.fromkeys([*found.limited_by, *found.stranded]):
        if name != "pods" or name in found.limited_by:
            left = "no limit" if name in endless else readable(name, found.stranded.get(name, 0.0))
            aside = readable(name, withheld.get(name, 0.0)) if withheld else ""
            rows.append([name, counted(found.limited_by.get(name, 0), noun), left, aside])
    if rows or found.refused_by:
        page.heading("What stops the next one")
    if rows:
        page.table(["resource", "short on", "stranded", "free but set aside"], rows)
    for reason, agents in found.refused_by.items():
        page.line(f"{reason}: {counted(agents, noun)}")
    if found.pooled is not None:
        lost = found.pooled - found.copies
        page.heading(f"Fragmentation costs {lost:,} {'copy' if lost == 1 else 'copies'}")
        page.line(f"{found.pooled:,} would fit if the {noun}s were one machine")
