"""The `read_` calls: tell each source's format by its content, and hand it on."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, overload

from resalg._api.cluster import Cluster
from resalg._api.task import Task, changed
from resalg._api.trace import Trace
from resalg._core import Request
from resalg._errors import INPUT_FAULTS, ParseError, located, wrong_type
from resalg._helpers.taints import normal_tolerations
from resalg._kubernetes.documents import documents_in, is_kubernetes, may_have_objects
from resalg._kubernetes.names import SPELLINGS
from resalg._kubernetes.platform import KubernetesPlatform
from resalg._kubernetes.reader import SumsReader, TasksReader
from resalg._readers.loader import Loader
from resalg._readers.mesos.documents import read_mesos
from resalg._readers.notes import Notes, Watch, unwatched, warn
from resalg._readers.options import Options
from resalg._readers.sources import Content, Source, expanded, faults_at, load, name_of, names_of
from resalg._readers.tables.agents import read_agents
from resalg._readers.tables.tasks import TaskTable, open_task_table, text_of_a_table
from resalg._readers.traces import swf, table
from resalg._slurm import sacct
from resalg._slurm.doubts import Doubts
from resalg._slurm.files import SiteFiles
from resalg._slurm.site import Model
from resalg._snapshots.snapshot import Snapshot


def checked_options(
    *,
    tolerate: Iterable[str] = (),
    columns: Mapping[str, str] | None = None,
    assume_empty: bool = False,
    ignore_kinds: Iterable[str] = (),
) -> Options:
    if columns is not None and not isinstance(columns, Mapping):
        raise wrong_type("columns", "a mapping of resource name to column", columns)
    kinds = [ignore_kinds] if isinstance(ignore_kinds, str) else list(ignore_kinds)
    if not all(isinstance(kind, str) for kind in kinds):
        raise wrong_type("ignore_kinds", "names of kinds", ignore_kinds)
    ignored = frozenset(kind.strip().lower() for listed in kinds for kind in listed.split(","))
    tolerations = normal_tolerations(tolerate)
    return Options(tolerations, dict(columns or {}), assume_empty, SPELLINGS, ignored)


class _Reading:
    """One call's worth of sources."""

    def __init__(self, options: Options, keeps_tasks: bool, notes: Notes) -> None:
        self.options = options
        tolerate = () if keeps_tasks else options.tolerate
        self.loader = Loader(keeps_tasks, options.spellings, tolerate, notes)
        self.kubernetes: SumsReader | None = None
        self.slurm = SiteFiles()
        self.has_other_formats = False

    def read(self, content: Content, is_only: bool) -> None:
        content.check_is_no_mistake()
        if not (content.is_json() or content.is_yaml()):
            if not self.slurm.take(content):
                self.has_other_formats = True
                read_agents(content, self.options, self.loader)
            return
        documents = documents_in(content, self.loader.notes)
        if not documents:
            raise ParseError("the file has only empty documents")
        for document in documents:
            try:
                if is_kubernetes(document):
                    self._kubernetes().read(document, content.name, is_only and len(documents) == 1)
                else:
                    self.has_other_formats = True
                    read_mesos(document, self.loader)
            except INPUT_FAULTS as error:
                raise (
                    located(error, document.place.rstrip(": ")) if document.place else error
                ) from None

    def is_a_stranger(self, content: Content) -> bool:
        """For a file in a folder: whether it has no sign of being Kubernetes's."""
        content.check_is_no_mistake()
        return not ((content.is_json() or content.is_yaml()) and may_have_objects(content))

    def _kubernetes(self) -> SumsReader:
        if self.kubernetes is None:
            reader = TasksReader if self.loader.keeps_tasks else SumsReader
            self.kubernetes = reader(self.loader, self.options.ignored_kinds)
        return self.kubernetes

    def finish(self) -> Snapshot:
        reader = self.kubernetes
        if self.slurm:
            if reader is not None or self.has_other_formats:
                raise ParseError("Slurm's files can't be read together with other formats")
            return self._slurm_snapshot()
        if reader is not None:
            if self.has_other_formats:
                raise ParseError("Kubernetes files can't be read together with other formats")
            reader.finish(self.options.assume_empty)
        cluster = self.loader.finish()
        if isinstance(reader, TasksReader):
            pending = tuple(pod.blueprint.task for pod in reader.pending)
            return Snapshot(cluster, reader.platform(), pending)
        platform = reader.platform() if reader else KubernetesPlatform.of_another(self.options)
        return Snapshot(cluster, platform, (), self.loader.id_headings, self.loader.has_tables)

    def _slurm_snapshot(self) -> Snapshot:
        if self.options.columns:
            raise ParseError("Slurm's files have no columns to map")
        model = Model(self.slurm, {}, ())
        for node in model.nodes:
            self.loader.add(node.as_an_agent())
        platform = KubernetesPlatform.of_another(self.options)
        platform = replace(platform, doubts=tuple(Doubts(model).about_any_task()))
        return Snapshot(self.loader.finish(), platform, _slurm=model)


def read_with_notes(
    sources: Sequence[Source], options: Options, keeps_tasks: bool, watch_yaml: Watch = unwatched
) -> tuple[Snapshot, list[str]]:
    """With the warnings that are due. Without `keeps_tasks`, its cluster is `read_cluster`'s."""
    if not sources:
        raise TypeError("at least one source is needed")
    place, files = names_of(sources), expanded(sources)
    notes = Notes(watch_yaml)
    reading = _Reading(options, keeps_tasks, notes)
    given, strangers = {id(source) for source in sources}, []
    for source in files:
        with faults_at(name_of(source)):
            content = load(source)
            if id(source) not in given and reading.is_a_stranger(content):
                strangers.append(source)
            else:
                reading.read(content, len(files) == 1)
            del content  # before the next is loaded, or the cluster is built
    for source in strangers:
        if reading.kubernetes is not None:  # a support bundle has many other files
            notes.add("files with no Kubernetes objects were skipped", name_of(source))
        else:
            with faults_at(name_of(source)):
                reading.read(load(source), len(files) == 1)
    try:
        snapshot = reading.finish()
    except INPUT_FAULTS as error:
        if str(error).startswith(tuple(f"{name_of(file)}: " for file in files)):
            raise  # it is about one node or pod, and says where that is
        raise located(error, place) from None
    return snapshot, notes.messages(place)


def read_cluster(
    *sources: Source,
    tolerate: Iterable[str] = (),
    columns: Mapping[str, str] | None = None,
    assume_empty: bool = False,
) -> Cluster:
    """A Cluster of sums from saved Mesos, Kubernetes or Slurm state, or tables, gzipped or not.

    A source is a path, a folder, an open file, decoded JSON or a Kubernetes client's object.
    Agents that would refuse a task are left out, but for those whose taints are in `tolerate`.
    `assume_empty` accepts nodes without a pod list. `columns` maps resource names to a table's
    columns, as in {"cpus": "cpu_milli/1000"}.
    """
    options = checked_options(tolerate=tolerate, columns=columns, assume_empty=assume_empty)
    snapshot, messages = read_with_notes(sources, options, False)
    warn([*messages, *snapshot.doubts])
    return snapshot.cluster


def read_snapshot(
    *sources: Source,
    columns: Mapping[str, str] | None = None,
    assume_empty: bool = False,
    ignore_kinds: Iterable[str] = (),
) -> Snapshot:
    """Like `read_cluster`, but with every agent, its taints and its tasks, which Tasks need.

    `ignore_kinds` are custom kinds, here or in manifests, that you know start no pods of their own.
    """
    options = checked_options(columns=columns, assume_empty=assume_empty, ignore_kinds=ignore_kinds)
    snapshot, messages = read_with_notes(sources, options, True)
    warn([*messages, *snapshot.doubts])
    return snapshot


@overload
def read_tasks(
    source: Source, *, columns: Mapping[str, str] | None = ..., as_tasks: Literal[False] = ...
) -> list[Request]: ...


@overload
def read_tasks(
    source: Source, *, columns: Mapping[str, str] | None = ..., as_tasks: Literal[True]
) -> list[Task]: ...


def read_tasks(
    source: Source, *, columns: Mapping[str, str] | None = None, as_tasks: bool = False
) -> list[Request] | list[Task]:
    """A Request for each task in a table, which may have `role` and `count` columns.

    With `as_tasks` each is a Task, and `where`, `tolerate`, `priority` and `shares` are read too.
    """
    table = open_task_table(source, checked_options(columns=columns), as_tasks)
    found: list[Any] = []
    for name, count, shape in list(table.rows()):
        if isinstance(shape, Task):
            found += [changed(shape, name=name)] * count
        else:
            found += [Task(shape, name=name) if as_tasks else shape._named(name)] * count
    warn(table.messages())
    return found


def trace_with_notes(
    source: Source, options: Options, own_names: Collection[str] = ()
) -> tuple[Trace, list[str]]:
    """With the warnings that are due. `own_names` are the cluster's resources."""
    name, notes = name_of(source), Notes()
    with faults_at(name):
        text = text_of_a_table(source)
        if swf.is_swf(text):
            if options.columns:
                raise ParseError(
                    "this is in the Standard Workload Format, which has no headings to map"
                )
            trace = swf.read_swf(text, notes)
        elif sheet := sacct.sacct_sheet(text):
            trace = sacct.read_sacct(sheet, options, notes)
        else:
            trace = table.read_table(
                TaskTable(text, name, options, notes, table.HEADINGS), own_names
            )
        return trace, notes.messages(name)


def read_trace(source: Source, *, columns: Mapping[str, str] | None = None) -> Trace:
    """A Trace from the Standard Workload Format, `sacct -P` or a table, gzipped or not.

    A table has the columns of `read_tasks`, with `submit`, and `runtime` or `end`; and optionally
    `start`, `eligible`, `estimate`, `count`, `account`, `user`, `partition`, `apart` and
    `together`. `columns` maps any name to another heading, in a table or in sacct's.
    """
    trace, messages = trace_with_notes(source, checked_options(columns=columns))
    warn(messages)
    return trace
