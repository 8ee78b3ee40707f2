"""Site: a Slurm cluster, from the files that its administrator saves."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from resalg._api.cluster import Cluster
from resalg._core import Resources
from resalg._errors import ParseError, ResourceError, shown, wrong_type
from resalg._helpers.requirements import Requirement
from resalg._helpers.wording import grouped
from resalg._pickling import reduced, register
from resalg._readers.sources import faults_at
from resalg._slurm import hostlists, sacctmgr
from resalg._slurm.conf import conf_from
from resalg._slurm.files import SiteFiles
from resalg._slurm.lines import Line
from resalg._slurm.nodes import LISTS, SCONTROL, Node, nodes_shown
from resalg._slurm.sacctmgr import Association, Key, Qos


class Model:
    """All that the files say. `added` has how many more nodes there are like each that it names."""

    def __init__(
        self, files: SiteFiles, added: Mapping[str, int], removed: Collection[str]
    ) -> None:
        self.files, self.added, self.removed = files, dict(added), sorted(removed)
        conf = conf_from(files.conf)
        self.settings, self.partitions = conf.settings, conf.partitions
        self.unmodelled = conf.unmodelled
        self.associations: dict[Key, Association] | None = None
        self.qos: dict[str, Qos] | None = None
        for name, text in files.tables:
            with faults_at(name):
                self._read_table(name, text)
        nodes = self._with_those_shown(conf.nodes)
        if not nodes:
            raise ParseError(f"there are no nodes: give slurm.conf, or what {SCONTROL} prints")
        self.nodes = self._changed(nodes)

    def _read_table(self, name: str, text: str) -> None:
        sheet, settings = sacctmgr.sheet_of(text), self.settings
        kind = sacctmgr.kind_of(sheet.header)
        if kind is None or (self.qos if kind == "qos" else self.associations) is not None:
            raise ParseError(
                "give one table of associations and one of QOS, as sacctmgr prints them"
            )
        if kind == "qos":
            self.qos = sacctmgr.qos_in(sheet, self.unmodelled)
            return
        found, may_be_nested = sacctmgr.associations_in(sheet, settings.cluster, self.unmodelled)
        self.associations = found
        has_limits = settings.enforces_limits and any(each.limits for each in found.values())
        if may_be_nested and (has_limits or (settings.is_multifactor and settings.share_weight)):
            self.unmodelled.append(
                (f"nested accounts, which only {sacctmgr.ASSOCIATIONS} shows", name)
            )

    def _with_those_shown(self, configured: dict[str, Node]) -> dict[str, Node]:
        """scontrol gives each node's state and use. slurm.conf, which may be edited, the rest."""
        seen: dict[str, Node] = {}
        for name, text in self.files.shown:
            with faults_at(name):
                for node in nodes_shown(text):
                    if seen.setdefault(node.name, node) is not node:
                        raise ParseError(f"the node {shown(node.name)} is listed twice")
                hostlists.check_count(len(seen))
        nodes = seen | configured
        self.unshown = configured.keys() - seen.keys() if seen else set()
        for name in seen.keys() & configured.keys():
            why = nodes[name].unusable  # a node that was to come may have come
            why = seen[name].unusable if why in (None, "future") else why
            nodes[name] = replace(nodes[name], used=seen[name].used, unusable=why)
        for name, node in nodes.items():
            if not node.partitions and (self.partitions or seen):
                nodes[name] = replace(node, unusable=node.unusable or "in no partition")
        return nodes

    def _changed(self, nodes: dict[str, Node]) -> list[Node]:
        """In Slurm's order."""
        for like, count in self.added.items():
            if like not in nodes:
                raise ResourceError(f"there is no node {shown(like)} to add more like")
            if self.partitions and not nodes[like].partitions:
                raise ResourceError(f"the node {shown(like)} is in no partition")
            hostlists.check_count(len(nodes) + count)
            for name in hostlists.names_after(like, set(nodes), count):
                nodes[name] = replace(nodes[like], name=name, used=Resources(), unusable=None)
        kept = nodes.keys() - set(self.removed)
        return [
            nodes[name]
            for name in sorted(kept, key=lambda name: (hostlists.in_slurms_order(name), name))
        ]

    def as_meant(self, requirement: Requirement) -> Requirement:
        """`partition=gpu` is also meant of a node that is in other partitions too."""
        key = requirement.key or ""
        if key.partition(".")[0] == "gpu":  # Slurm's types have no letter case
            values = frozenset(map(str.lower, requirement.values))
            requirement = requirement._replace(key=key.lower(), values=values)
        if requirement.key not in LISTS or requirement.operator not in ("in", "notin"):
            return requirement
        lists = {node.lists()[requirement.key] for node in self.nodes}
        joined = {",".join(each) for each in lists if not requirement.values.isdisjoint(each)}
        return requirement._replace(values=requirement.values | joined)

    def usable_nodes(self) -> list[Node]:
        return [node for node in self.nodes if not node.unusable]

    def idle_cluster(self) -> Cluster:
        nodes = self.usable_nodes()
        totals = {node.name: node.total() for node in nodes}
        return Cluster(totals, attributes={node.name: node.attributes() for node in nodes})


class Site:
    """What `read_site` gives: a Slurm cluster's nodes, settings, accounts and QOS."""

    __module__ = "resalg.slurm"
    __slots__ = ("_model",)
    _model: Model

    def __init__(self, model: Model) -> None:
        self._model = model

    @property
    def unmodelled(self) -> tuple[str, ...]:
        """Each of its settings that could change a start, and that a replay doesn't follow."""
        return tuple(grouped(self._model.unmodelled))

    def cluster(self) -> Cluster:
        """A new Cluster of the nodes that take jobs, with nothing running."""
        return self._model.idle_cluster()

    def with_nodes(self, added: Mapping[str, int]) -> Site:
        """With more nodes like each that is named, as in {"g01": 2}."""
        if not isinstance(added, Mapping) or not all(isinstance(name, str) for name in added):
            raise wrong_type("added", "a mapping of a node's name to a count", added)
        counts = dict(self._model.added)
        for name, count in added.items():
            if isinstance(count, bool) or not isinstance(count, Integral) or count < 0:
                raise ResourceError(
                    f"the count for {shown(name)} must be a whole number, not {shown(count)}"
                )
            counts[name] = counts.get(name, 0) + int(count)
        return Site(Model(self._model.files, counts, self._model.removed))

    def __eq__(self, other: object) -> bool:
        return (
            self.__reduce__() == other.__reduce__() if isinstance(other, Site) else NotImplemented
        )

    def __repr__(self) -> str:
        return f"<Slurm site of {len(self._model.usable_nodes()):,} nodes>"

    def __reduce__(self) -> tuple[Any, ...]:
        model, files = self._model, self._model.files
        texts = list(map(tuple, files.conf)), files.shown, files.tables
        return reduced("slurm.Site", *texts, model.added, model.removed)


def _restored(conf: Any, shown_nodes: Any, tables: Any, added: Any, removed: Any) -> Site:
    return Site(
        Model(SiteFiles([Line(*line) for line in conf], shown_nodes, tables), added, removed)
    )


def model_of(site: Site) -> Model:
    return site._model


register("slurm.Site", _restored)
