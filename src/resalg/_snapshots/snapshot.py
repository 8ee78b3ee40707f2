"""Snapshot: a cluster with its tasks, and what is needed to read manifests against it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec import Raw
from numpy.typing import NDArray

from resalg._api.cluster import Cluster
from resalg._api.records import Workload
from resalg._api.rules import RuleByDomain
from resalg._api.task import Task
from resalg._core import Request
from resalg._errors import INPUT_FAULTS, ParseError, located, shown, wrong_type
from resalg._kubernetes import catalog, workloads
from resalg._kubernetes.names import STANDARD_LABELS
from resalg._kubernetes.objects import HEADER
from resalg._kubernetes.workloads import Manifest
from resalg._readers.documents import Document, documents_in
from resalg._readers.notes import Notes, warn
from resalg._readers.sources import Source, decoded, expanded, load, name_of, names_of

NOMINATIONS = "how a nominated pod counts in the rules between pods, on its own node"


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """What `read_snapshot` gives. `cluster` has every agent, with its taints and its tasks."""

    __module__ = "resalg"
    cluster: Cluster
    _is_kubernetes: bool = False
    _id_headings: Collection[str] = ()  # of tables
    _waiting: Sequence[tuple[str, Task]] = ()  # with each one's name
    _catalog: catalog.Catalog = field(default_factory=catalog.Catalog)
    _daemon_sets: Sequence[Task] = ()
    _has_nominations: bool = False

    @property
    def pending(self) -> tuple[Task, ...]:
        """The tasks that wait, one for each pod."""
        return tuple(task for _, task in self._waiting)

    @property
    def _noun(self) -> str:
        return "node" if self._is_kubernetes else "agent"

    def _spelling_of(self, name: str) -> str:
        """The attribute that a user means. A table's headings are lower-cased."""
        if not isinstance(name, str):
            raise wrong_type("an attribute's name", "a str", name)
        known = self.cluster._engine.attribute_names()
        spellings = (name, name.lower(), *STANDARD_LABELS.get(name.lower(), ()))
        return next((spelling for spelling in spellings if spelling in known), name)

    def workloads(self, *manifests: Source) -> list[Workload]:
        """The workloads in Kubernetes manifests: YAML or JSON files, folders, or decoded JSON."""
        found, messages = self._workloads(manifests)
        warn(messages)
        return found

    def _workloads(self, sources: Sequence[Source]) -> tuple[list[Workload], list[str]]:
        known, notes = self._catalog.copy(), Notes()
        manifests: list[Manifest] = []
        for source in expanded(sources):
            name = name_of(source)
            try:
                content = load(source)
                content.check_is_no_mistake()
                for document in documents_in(content, or_else_yaml=True):
                    manifests += _manifests_in(document, name, known, notes)
            except INPUT_FAULTS as error:
                raise located(error, name) from None
        found, seen = [], set()
        for manifest in manifests:
            name, task, replicas = manifest.described(known, notes)
            identity = f"{task.namespace}/{manifest.kind}/{name}"
            if identity in seen and not name.endswith("-"):  # as a generateName does
                notes.add("a workload is listed twice, and is counted twice", shown(identity))
            seen.add(identity)
            if self._has_nominations and any(isinstance(r, RuleByDomain) for r in task.rules):
                unmodelled = (*task._facts.unmodelled, NOMINATIONS)
                task = task._replace(facts=task._facts._replace(unmodelled=unmodelled))
            count = int(agents_for(self.cluster, task).sum()) if replicas is None else replicas
            found.append(Workload(name, task, count))
        return found, notes.messages(names_of(sources))

    def __repr__(self) -> str:
        return f"<Snapshot of {len(self.cluster):,} agents, with {len(self._waiting):,} pending>"

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a Snapshot can't be pickled: pickle its cluster, or keep its files")


def agents_for(cluster: Cluster, daemon: Task) -> NDArray[np.bool_]:
    """Where a DaemonSet wants a pod, whether or not there is room."""
    return cluster._engine.eligible(Task(Request(), where=daemon.where, tolerate=daemon.tolerate))


def _manifests_in(
    document: Document, file: str, known: catalog.Catalog, notes: Notes
) -> list[Manifest]:
    found = []
    try:
        for path, raw in document.objects():
            kind = decoded(HEADER, raw, path).kind or document.implied_kind()
            if kind in workloads.KINDS:
                found.append(Manifest(kind, raw, f"{file}: {document.place}".rstrip(": "), path))
            elif kind in catalog.KINDS:
                known.read(kind, raw, path)
            elif _has_containers(raw):
                if not kind:
                    raise ParseError(f"{path}.kind is missing")
                notes.add("a workload of an unknown kind was skipped", shown(kind))
    except INPUT_FAULTS as error:
        raise located(error, document.place.rstrip(": ")) if document.place else error from None
    return found


def _has_containers(raw: Raw) -> bool:
    text = bytes(raw)
    return b'"containers":' in text and b'"openAPIV3Schema"' not in text
