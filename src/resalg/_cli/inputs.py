"""Reads what the flags name, for every command."""

from __future__ import annotations

import argparse
import difflib
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import compress

import numpy as np

from resalg._api.cluster import Cluster, Flags, engine_of
from resalg._api.selectors import selector_of
from resalg._api.task import Task, changed, selector_in, task_of, tolerating
from resalg._cli.flags import count, mapping_of
from resalg._cli.pages import Page, page_for
from resalg._cli.terminal import complain, progress
from resalg._core import Request
from resalg._errors import ResourceError, shown
from resalg._helpers.requirements import Requirement, Selector, Term, keys_in, term_holds, term_of
from resalg._helpers.taints import normal_tolerations
from resalg._helpers.wording import a_few, counted
from resalg._kubernetes.names import NAMES
from resalg._kubernetes.release import Release
from resalg._readers.loader import note_idle_tolerations
from resalg._readers.notes import Notes, unwatched
from resalg._readers.options import Options
from resalg._readers.sources import Source, faults_at
from resalg._readers.tables.amounts import note_if_implausible
from resalg._readers.tables.tasks import TaskTable, open_task_table
from resalg._slurm.doubts import Doubts
from resalg._snapshots.read import checked_options, read_with_notes
from resalg._snapshots.snapshot import (
    id_headings_of,
    platform_of,
    provide,
    release_of,
    slurm_model_of,
)

_LARGE_YAML = 4 << 20  # bytes, which take over a second


def source_of(file: str) -> Source:
    if file == "-" and sys.stdin is None:
        raise ResourceError("standard input is closed")
    return sys.stdin.buffer if file == "-" else file


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        complain("warning", message)


def _watch_yaml(name: str, size: int) -> AbstractContextManager[Callable[[int], None]]:
    if size < _LARGE_YAML:
        return unwatched(name, size)
    complain("advice", f"{name}: JSON is read many times as quickly as YAML: save with -o json")
    return progress("Parsing YAML", size)


def table_options(columns: list[tuple[str, str]], flag: str) -> Options:
    ignored = [heading for name, heading in columns if name == "ignore"]
    mapping = mapping_of([pair for pair in columns if pair[0] != "ignore"], flag)
    mapping |= {"ignore": ",".join(ignored)} if ignored else {}
    return replace(checked_options(columns=mapping), columns_flag=flag)


def check_standard_input(args: argparse.Namespace) -> None:
    if [*args.files, *args.manifests, args.tasks, args.machines].count("-") > 1:
        raise ResourceError("standard input can be read only once")


def task_table(args: argparse.Namespace) -> TaskTable:
    check_standard_input(args)
    source = source_of(args.tasks)
    return open_task_table(source, table_options(args.task_column, "--task-column"), True)


class Inputs:
    """With `keeps_tasks`, the whole snapshot and a mask of the agents that the flags select.
    Otherwise a cluster of sums, which has just those agents."""

    def __init__(self, args: argparse.Namespace, keeps_tasks: bool) -> None:
        check_standard_input(args)
        options = replace(
            table_options(args.column, "--column"),
            tolerate=normal_tolerations(args.tolerate),
            assume_empty=args.assume_empty,
            ignored_kinds=checked_options(ignore_kinds=args.ignore_kind).ignored_kinds,
        )
        with progress("Reading"):
            sources = [source_of(file) for file in args.files]
            self.snapshot, messages = read_with_notes(sources, options, keeps_tasks, _watch_yaml)
        warn(messages)
        self.args, self.cluster, self.tolerate = args, self.snapshot.cluster, options.tolerate
        self.platform = platform_of(self.snapshot)
        self.slurm = slurm_model_of(self.snapshot)
        self.noun = "node" if self.slurm else self.platform.agent_noun
        self.doubts = list(self.platform.doubts)  # doubts about what is asked for are added later
        self.among: Flags | None = None
        self._selection: Term = ()
        self.names = list(self.cluster.total())  # that a task may ask for
        if keeps_tasks and self.tolerate:
            self._check_tolerations()
        if args.where or args.select is not None:
            self._narrow(keeps_tasks)
        self._asked: set[Request] = set()
        self._slurm_doubts = None
        if self.slurm:
            chosen = self.cluster.ids if self.among is None else compress(self.cluster, self.among)
            self._slurm_doubts = Doubts(self.slurm, set(chosen), self._selection)
            self.doubts = self._slurm_doubts.about_any_task()

    def _check_tolerations(self) -> None:
        taints = {taint for agent in self.cluster for taint in self.cluster[agent].taints}
        note_idle_tolerations(self.tolerate, taints, notes := Notes())
        warn(notes.messages(a_few(self.args.files)))

    def _narrow(self, keeps_tasks: bool) -> None:
        wanted = mapping_of(self.args.where, "--where").items()
        literal = [Requirement(self.attribute(k), "in", frozenset([v])) for k, v in wanted]
        (literal_term,) = self.as_meant((tuple(literal),))
        (selected,) = self.selector(self.args.select or "", "--select")
        term = self._selection = term_of([*literal_term, *selected])
        self.among = engine_of(self.cluster).select((term,))
        if not self.among.any():
            complain("warning", f"no agent matches {'--where' if wanted else '--select'}")
        if not keeps_tasks:
            excluded = engine_of(self.cluster).exclusions().items()
            gone = [agent for agent, (_, texts) in excluded if not term_holds(term, texts)]
            gone += np.array(self.cluster.ids, object)[~self.among].tolist()
            self.cluster, self.among = self.cluster.without(gone), None

    def attribute(self, name: str, must_exist: bool = True) -> str:
        """The attribute that a user means. A table's id column becomes one when it is named."""
        if (heading := name.lower()) in id_headings_of(self.snapshot):
            for agent in map(self.cluster.__getitem__, self.cluster):
                self.cluster.update(agent.id, attributes={heading: agent.id, **agent.attributes})
            return heading
        name = self.platform.attribute_meant(self.snapshot.cluster, name)
        if must_exist:
            engine_of(self.cluster).check_attribute(name)
        return name

    def selector(self, text: str, flag: str) -> Selector:
        with faults_at(flag):
            selector = self.as_meant(selector_of(text))
        known = engine_of(self.cluster).attribute_names()
        for key in sorted(set(keys_in(selector)) - known):
            complain("warning", f"{flag}: no {self.noun} has the attribute {shown(key)}")
        return selector

    def as_meant(self, selector: Selector) -> Selector:
        def meant(item: Requirement) -> Requirement:
            item = item._replace(key=item.key and self.attribute(item.key, must_exist=False))
            return self.slurm.as_meant(item) if self.slurm else item

        return tuple(term_of(map(meant, term)) for term in selector)

    def task_as_meant(self, task: Task | Request) -> Task | Request:
        """With its selector as the user means it, and the tolerations of the flags."""
        self._note_doubts(task_of(task).request)
        if isinstance(task, Request):
            return tolerating(Task(task), self.tolerate) if self.tolerate else task
        selector = selector_in(task)
        return tolerating(changed(task, where=selector and self.as_meant(selector)), self.tolerate)

    def groups(self, attribute: str | None) -> dict[str | None, Cluster]:
        """In order of value, with the agents that lack the attribute last."""
        groups = {} if attribute is None else self.cluster.group_by(self.attribute(attribute))
        return {value: groups[value] for value in _in_order(groups)}

    def masks(self, attribute: str | None) -> Iterable[tuple[str | None, Flags]]:
        """Likewise, as masks of the selected agents."""
        if attribute is not None:
            values = np.array(engine_of(self.cluster).attribute(self.attribute(attribute)), object)
            codes = {value: code for code, value in enumerate(_in_order(set(values)))}
            coded = np.array([codes[value] for value in values])
            for value, code in codes.items():
                if (mask := (coded == code) & (True if self.among is None else self.among)).any():
                    yield value, mask

    def request(self, spec: str, role: str, flag: str) -> Request:
        notes = Notes()
        for name, _, text in (entry.partition(":") for entry in spec.split(";")):
            note_if_implausible(NAMES.get(name.strip(), name.strip()), text.strip(), notes)
        warn(notes.messages(flag))
        with faults_at(f"{flag} {shown(spec)}"):
            request = Request(self.platform.our_spec(spec, self.names), role=role)
        self._note_doubts(request)
        return request

    def _note_doubts(self, request: Request) -> None:
        if self._slurm_doubts and request not in self._asked:
            self._asked.add(request)
            self.doubts += [d for d in self._slurm_doubts.about(request) if d not in self.doubts]

    def release(self, needs_workloads: bool = True) -> Release:
        """Without `needs_workloads`, what was skipped is enough to answer about."""
        args, replicas = self.args, {}
        for name, text in mapping_of(args.replicas, "--replicas").items():
            try:
                replicas[name] = count(text)
            except argparse.ArgumentTypeError as error:
                raise ResourceError(f"--replicas: {error}") from None
        release, messages = release_of(
            self.snapshot,
            [source_of(file) for file in args.manifests],
            namespace=args.namespace,
            replicas=replicas,
            replicas_flag="--replicas",
            peak=args.peak,
            tolerate=self.tolerate,
            among=self.among,
        )
        warn(messages)
        if not release.members and (needs_workloads or not release.doubts):
            raise ResourceError(f"{a_few(args.manifests)}: there is no workload")
        requests = [member.workload.task.request for member in release.members]
        self.check_names([name for request in requests for name in request._names()], False)
        return release

    def provide(self, names: Collection[str]) -> None:
        provide(self.snapshot, self.cluster, names)
        self.names += [name for name in self.cluster.total() if name not in self.names]

    def check_names(self, names: Iterable[str], are_typed: bool = True) -> None:
        """Of what tasks ask for. Warns of those that no agent has. A manifest's aren't typed."""
        self.provide(wanted := set(names))
        self.doubts += self.platform.doubts_about_names(wanted) if are_typed else ()
        if not (known := self.names):
            return
        agent = f"{self.noun} that is counted" if self.cluster.excluded else self.noun
        for name in sorted(wanted - set(known)):
            (nearest,) = difflib.get_close_matches(name.lower()[:100], known, n=1, cutoff=0)
            hint = f"the nearest name is {shown(nearest)}"
            complain("warning", f"no {agent} has {shown(name)}; {hint}")
        makers = [name for name in engine_of(self.cluster).summed_names[1] if name in known]
        if "gpus" in wanted and len(makers) > 1:
            complain("warning", f"gpus counts {' and '.join(makers)} alike: name the one you mean")

    def size(self) -> int:
        return len(self.cluster) if self.among is None else int(self.among.sum())

    def show_excluded(self, page: Page) -> None:
        by_reason = defaultdict(list)
        for agent_id, reason in self.cluster.excluded.items():
            by_reason[reason].append(agent_id)
        if by_reason:
            page.heading(f"Left out: {counted(len(self.cluster.excluded), self.noun)}")
        for reason, ids in by_reason.items():
            page.line(f"{reason}: {a_few(ids)}")


def _in_order(values: Iterable[str | None]) -> list[str | None]:
    return sorted(values, key=lambda value: (value is None, value))


def group_label(value: str | None) -> str:
    return "(none)" if value is None else value


def report_doubts(form: str, doubts: Iterable[str]) -> int:
    """After the report, or on standard error beside data. Gives the status that they call for."""
    listed = list(dict.fromkeys(doubts))
    if listed and form in ("json", "csv"):
        complain("unknown", a_few(listed))
    elif listed:
        page = page_for(form, is_blank=False)
        page.heading("Not modelled, so the answer is unknown")
        page.first_lines(listed)
    return int(bool(listed))
