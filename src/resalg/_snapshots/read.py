"""`read_cluster` and `read_snapshot`: tell each source's format by its content, and hand it on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from resalg._api.cluster import Cluster
from resalg._errors import INPUT_FAULTS, ParseError, located, wrong_type
from resalg._helpers.taints import normal_tolerations
from resalg._kubernetes.reader import SumsReader, TasksReader
from resalg._readers.documents import NULL, Document, Outline, documents_in
from resalg._readers.loader import Loader
from resalg._readers.mesos import api
from resalg._readers.mesos.state import StateReader
from resalg._readers.notes import warn
from resalg._readers.sources import Content, Source, expanded, load, name_of, names_of
from resalg._readers.tables.agents import read_agents
from resalg._snapshots.snapshot import Snapshot


@dataclass(frozen=True)
class Options:
    """`read_cluster`'s keyword arguments, checked."""

    tolerate: tuple[str, ...]
    columns: Mapping[str, str]
    assume_empty: bool


def checked_options(
    *,
    tolerate: Iterable[str] = (),
    columns: Mapping[str, str] | None = None,
    assume_empty: bool = False,
) -> Options:
    if columns is not None and not isinstance(columns, Mapping):
        raise wrong_type("columns", "a mapping of resource name to column", columns)
    return Options(normal_tolerations(tolerate), dict(columns or {}), assume_empty)


class _Reading:
    """One call's worth of sources."""

    def __init__(self, options: Options, keeps_tasks: bool) -> None:
        self.options = options
        self.loader = Loader(keeps_tasks, () if keeps_tasks else options.tolerate)
        self.kubernetes: SumsReader | None = None
        self.has_other_formats = False

    def read(self, content: Content, is_only: bool) -> None:
        content.check_is_no_mistake()
        if not (content.is_json() or content.is_yaml()):
            self.has_other_formats = True
            read_agents(content, self.options.columns, self.loader)
            return
        documents = documents_in(content)
        if not documents:
            raise ParseError("the file has only empty documents")
        for document in documents:
            try:
                if document.is_kubernetes():
                    self._kubernetes().read(document, content.name, is_only and len(documents) == 1)
                else:
                    self.has_other_formats = True
                    self._read_mesos(document)
            except INPUT_FAULTS as error:
                raise (
                    located(error, document.place.rstrip(": ")) if document.place else error
                ) from None

    def _kubernetes(self) -> SumsReader:
        if self.kubernetes is None:
            self.kubernetes = (TasksReader if self.loader.keeps_tasks else SumsReader)(self.loader)
        return self.kubernetes

    def _read_mesos(self, document: Document) -> None:
        _, outline, data = document
        if outline.slaves is not None or outline.recovered_slaves is not None:
            reader = StateReader(self.loader, outline.frameworks)
            reader.read_master(outline.slaves or [], outline.recovered_slaves or [])
        elif outline.offers != NULL or outline.type == "OFFERS":
            api.read_offers(outline.offers, self.loader)
        elif outline.type in ("GET_AGENTS", "GET_STATE") or _has_agents(outline):
            api.read_reply(data, self.loader)
        elif bytes(outline.resources).startswith(b"["):
            api.read_offers(b"[" + data + b"]", self.loader)
        elif outline.resources != NULL:
            StateReader(self.loader, outline.frameworks).read_agent(data)
        else:
            raise ParseError(
                "this JSON is no snapshot: it has none of slaves, get_agents, offers, resources "
                "and items"
            )

    def finish(self) -> Snapshot:
        reader = self.kubernetes
        if reader is not None:
            if self.has_other_formats:
                raise ParseError("Kubernetes files can't be read together with other formats")
            reader.finish(self.options.assume_empty)
        if not isinstance(reader, TasksReader):
            return Snapshot(self.loader.cluster(), reader is not None, self.loader.id_headings)
        daemons = [item.described(reader.catalog, reader.notes).task for item in reader.daemon_sets]
        return Snapshot(
            self.loader.cluster(),
            True,
            (),
            reader.pending,
            reader.catalog,
            daemons,
            reader.has_nominations,
        )


def _has_agents(outline: Outline) -> bool:
    wrappers = ("subscribed", "get_state", "getState", "get_agents", "getAgents")
    return any(getattr(outline, key) != NULL for key in wrappers)


def read_with_notes(
    sources: Sequence[Source], options: Options, keeps_tasks: bool
) -> tuple[Snapshot, list[str]]:
    """With the warnings that are due. Without `keeps_tasks`, its cluster is `read_cluster`'s."""
    if not sources:
        raise TypeError("at least one source is needed")
    place, files, reading = names_of(sources), expanded(sources), _Reading(options, keeps_tasks)
    for source in files:
        try:
            reading.read(load(source), len(files) == 1)
        except INPUT_FAULTS as error:
            raise located(error, name_of(source)) from None
    try:
        snapshot = reading.finish()
    except INPUT_FAULTS as error:
        if str(error).startswith(tuple(f"{name_of(file)}: " for file in files)):
            raise  # it is about one node or pod, and says where that is
        raise located(error, place) from None
    return snapshot, reading.loader.notes.messages(place)


def read_cluster(
    *sources: Source,
    tolerate: Iterable[str] = (),
    columns: Mapping[str, str] | None = None,
    assume_empty: bool = False,
) -> Cluster:
    """A Cluster of sums from saved Mesos or Kubernetes state, or CSV or TSV tables, gzipped or not.

    A source is a path, a folder, an open file, decoded JSON or a Kubernetes client's object.
    Agents that would refuse a task are left out, but for those whose taints are in `tolerate`.
    `assume_empty` accepts nodes without a pod list. `columns` maps resource names to a table's
    columns, as in {"cpus": "cpu_milli/1000"}.
    """
    options = checked_options(tolerate=tolerate, columns=columns, assume_empty=assume_empty)
    snapshot, messages = read_with_notes(sources, options, False)
    warn(messages)
    return snapshot.cluster


def read_snapshot(
    *sources: Source, columns: Mapping[str, str] | None = None, assume_empty: bool = False
) -> Snapshot:
    """Like `read_cluster`, but with every agent, its taints and its tasks, which Tasks need."""
    options = checked_options(columns=columns, assume_empty=assume_empty)
    snapshot, messages = read_with_notes(sources, options, True)
    warn(messages)
    return snapshot
