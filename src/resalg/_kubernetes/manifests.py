"""What is in files of manifests: workloads, the objects that they refer to, and the rest."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from msgspec import Raw
from msgspec.json import Decoder

from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._kubernetes import catalog, workloads
from resalg._kubernetes.catalog import Catalog
from resalg._kubernetes.documents import documents_in, implied_kind, objects_in
from resalg._kubernetes.hooks import BEFORE, events_of, never_runs, phases_of
from resalg._kubernetes.objects import NO_METADATA, FullMetadata, Part, group_of, is_built_in
from resalg._kubernetes.workloads import MAX_ORDINALS, Described, Manifest
from resalg._readers.documents import Document
from resalg._readers.notes import REPEATED_KEY, Notes
from resalg._readers.sources import Source, decoded, expanded, load, name_of

BUILD_IT = "a kustomization isn't applied, so pipe `kustomize build` in with -f -"
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_WORKLOAD_GROUPS = ("", "apps", "batch", "extensions")
_HAVE_TEMPLATES_ONLY = ("PodTemplate", "ControllerRevision", "CustomResourceDefinition")


class AnyObject(Part):
    api_version: str | None = None
    kind: str | None = None
    metadata: FullMetadata | None = None


_OBJECT = Decoder(AnyObject)
_ANY: Decoder[Any] = Decoder()


@dataclass
class Manifests:
    catalog: Catalog  # the saved objects, with those in the files in the place of their namesakes
    early_catalog: Catalog  # likewise, but with only the objects that are hooks before the release
    namespace: str  # for the objects that have none
    notes: Notes
    workloads: list[Described] = field(default_factory=list)
    # About what was skipped, each with its object. A doubt could turn a yes into a no.
    doubts: list[tuple[str, str]] = field(default_factory=list)
    footnotes: list[tuple[str, str]] = field(default_factory=list)
    _unread: list[tuple[Manifest, Catalog]] = field(default_factory=list)

    def read(self, sources: Sequence[Source]) -> None:
        files = expanded(sources)
        kustomizations = _kustomizations_in([*sources, *files])
        for name in kustomizations:
            self._note_kustomization(name)
        try:
            for source in files:
                if name_of(source) not in kustomizations:
                    self._read_file(source)
            self._describe()
        except INPUT_FAULTS as error:
            if kustomizations:  # a patch is no whole object
                error.args = (f"{error}; {BUILD_IT}",)
            raise

    def _note_kustomization(self, name: str) -> None:
        self.notes.add(BUILD_IT, name)
        self.doubts.append((BUILD_IT, name))

    def _read_file(self, source: Source) -> None:
        name = name_of(source)
        try:
            content = load(source)
            content.check_is_no_mistake()
            for document in documents_in(content, self.notes, is_handwritten=True):
                self._read_document(document, name)
                if content.is_json():
                    _note_repeated_keys(document.data, self.notes)
        except INPUT_FAULTS as error:
            raise located(error, name) from None

    def _read_document(self, document: Document, file: str) -> None:
        source = f"{file}: {document.place}".rstrip(": ")
        try:
            for path, raw in objects_in(document):
                self._read_object(raw, implied_kind(document), source, path)
        except INPUT_FAULTS as error:
            raise located(error, document.place.rstrip(": ")) if document.place else error from None

    def _read_object(self, raw: Raw, implied: str, source: str, path: str) -> None:
        found = decoded(_OBJECT, raw, path)
        kind, group = found.kind or implied, group_of(found.api_version)
        metadata = found.metadata or NO_METADATA
        if never_runs(metadata.annotations):
            return
        if kind in workloads.KINDS and group in _WORKLOAD_GROUPS:
            is_early = "before" in phases_of(kind, metadata.annotations)
            known = self.early_catalog if is_early else self.catalog
            self._unread.append((Manifest(kind, raw, source, path), known))
        elif kind in catalog.KINDS and is_built_in(group):
            self.catalog.read(kind, raw, path, self.namespace)
            if events_of(metadata.annotations) & BEFORE:
                self.early_catalog.read(kind, raw, path, self.namespace)
        elif group == "kustomize.config.k8s.io":
            self._note_kustomization(source)
        elif kind not in _HAVE_TEMPLATES_ONLY and (
            group in _WORKLOAD_GROUPS or not is_built_in(group)
        ):
            label = f"{metadata.namespace or self.namespace}/{kind}/{metadata.name}"
            keys = _telling_keys(decoded(_ANY, raw, path))
            if found.api_version and is_built_in(group):  # only a misspelt kind has pods here
                keys &= {"containers"}
            if not kind and "containers" in keys:
                raise ParseError(f"{path}.kind is missing")
            self._skip(kind, label, keys)

    def _skip(self, kind: str, label: str, keys: set[str]) -> None:
        if keys & {"containers", "resources"}:
            self.notes.add("a workload of an unknown kind was skipped", shown(kind))
            self.doubts.append(("a kind that isn't known, and could need room", label))
        elif kind == "PodGroup":
            self.doubts.append(("a gang or a queue", label))
        elif "scaleTargetRef" in keys:
            self.footnotes.append(("an autoscaler of a kind that isn't known", label))

    def _describe(self) -> None:
        seen = set()
        for manifest, known in self._unread:
            found = manifest.described(known, self.notes, self.namespace)
            if found.label in seen and not found.name.endswith("-"):  # as a generateName does
                self.notes.add(
                    "a workload is listed twice, and is counted twice", shown(found.label)
                )
            seen.add(found.label)
            self.workloads.append(found)
        self._expect_claims()

    def _expect_claims(self) -> None:
        """A pod may name a claim that one of the StatefulSets has yet to make."""
        for item in self.workloads:
            count = min(item.spec.replicas or 1, MAX_ORDINALS) * bool(item.own_claims(None))
            for ordinal in range(item.first_ordinal, item.first_ordinal + count):
                for name, claim in item.own_claims(ordinal):
                    self.catalog.coming_claims[item.namespace, name or ""] = claim
        if self.catalog.coming_claims:
            for item in self.workloads:
                item.amend()


def _kustomizations_in(sources: Sequence[Source]) -> list[str]:
    paths = [name_of(source) for source in sources if isinstance(source, (str, os.PathLike))]
    paths += [bare for path in paths if os.path.isfile(bare := os.path.join(path, "Kustomization"))]
    return list(dict.fromkeys(path for path in paths if PurePath(path).name in _KUSTOMIZATIONS))


def _telling_keys(document: Any) -> set[str]:
    """Which of the signs that an object runs or scales pods it has, at any depth."""
    found, waiting = set(), [document]
    while waiting:
        if isinstance(value := waiting.pop(), list):
            waiting += value
        elif isinstance(value, dict):
            waiting += value.values()
            if isinstance(value.get("containers"), list):
                found.add("containers")
            asked = value.get("resources")
            if isinstance(asked, dict) and (asked.get("requests") or asked.get("limits")):
                found.add("resources")
            if "scaleTargetRef" in value:
                found.add("scaleTargetRef")
    return found


def _note_repeated_keys(data: bytes, notes: Notes) -> None:
    def note(pairs: list[tuple[str, Any]]) -> None:
        for key, times in Counter(key for key, _ in pairs).items():
            if times > 1:
                notes.add(REPEATED_KEY, shown(key))

    with suppress(ValueError, RecursionError):  # it has been read, so these are in unread parts
        json.loads(data, object_pairs_hook=note)
