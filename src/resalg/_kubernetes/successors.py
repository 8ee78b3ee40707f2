"""The pod that takes a saved one's place, and what is lost on the way."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import msgspec

from resalg._errors import INPUT_FAULTS, located
from resalg._kubernetes import admission, owners, sidecars
from resalg._kubernetes.catalog import Catalog
from resalg._kubernetes.known import Json, doubts_in
from resalg._kubernetes.objects import (
    NO_METADATA,
    Flag,
    FullSpec,
    Part,
    Text,
    is_set,
    json_in,
    labels_in,
    parsed,
)
from resalg._kubernetes.owners import Owners, Source, containers_in, with_containers
from resalg._kubernetes.pods import Blueprint, Template
from resalg._readers.notes import Notes
from resalg._readers.sources import converted

NO_CONTROLLER = "it has no controller, so nothing replaces it"
_HOST_PATH = "it leaves behind what it has written to a hostPath"
_EMPTY_DIR = "it leaves behind its emptyDir, and its StatefulSet has no claims"
_HOLD_NO_DATA = ("Socket", "CharDevice")  # types of hostPath
_FROM_A_CLASS = {
    "priorityClassName": ("PriorityClass", "priority", "preemptionPolicy"),
    "runtimeClassName": ("RuntimeClass", "overhead"),
}


class Mount(Part):
    name: Text | None = None
    read_only: Flag = None


class Mounting(Part):
    volume_mounts: list[Mount] | None = None


@dataclass
class Successors:
    """Each is worked out when a change first moves its pod."""

    catalog: Catalog = field(default_factory=Catalog)
    owners: Owners = field(default_factory=Owners)
    ignored_kinds: Collection[str] = ()  # in lower case
    made: dict[Blueprint, Blueprint] = field(default_factory=dict)

    def of(self, old: Blueprint) -> Blueprint:
        """With its `harm` and all its `doubts`. One with no sample is its own successor."""
        if old.sample is None:
            return old
        if old not in self.made:
            try:
                self.made[old] = self._made(old, json_in(old.sample))
            except INPUT_FAULTS as error:
                raise located(error, f"the next pod of {old.task.owner}") from None
        return self.made[old]

    def _made(self, old: Blueprint, pod: Json) -> Blueprint:
        task, catalog = old.task, self.catalog
        owner, own_spec = (task.namespace, task.owner or ""), pod.get("spec") or {}
        is_copied = task.owner is None or owners.is_resized(pod)
        source = None if is_copied else self.owners.source_of(pod, owner)
        is_alike = source is None or _is_made_from(pod, source)
        # The others of its workload may have been given a container since it was made.
        is_the_sample = self.owners.samples.get(owner, old.sample) is old.sample
        if source and not is_the_sample and (more := self.owners.injected(owner, pod)):
            pod, is_alike = pod | {"spec": with_containers(own_spec, more)}, False
        if is_alike and not self._may_change(old, pod):
            new = old
            doubts = (*old.doubts, *doubts_in(pod, "Pod"), *catalog.doubts_in(task.namespace or ""))
        else:
            new = self._admitted(old, pod, source)
            doubts = new.doubts
        if sidecars.lacks_a_sidecar(pod, task.namespace in catalog.meshed_namespaces):
            doubts += (sidecars.UNSEEN,)
        return replace(
            new,
            task=task if new.task is task or new.task == task else new.task,
            doubts=tuple(dict.fromkeys([*doubts, *self._doubts_about_the_owner(task.owner)])),
            harm=_harm_to(old, own_spec, source),
            sample=None,
        )

    def _may_change(self, old: Blueprint, pod: Json) -> bool:
        """Whether admission, or rounding, could make anything else of a copy of the pod."""
        catalog, spec = self.catalog, pod.get("spec") or {}
        if catalog.has_policies_in(old.task.namespace or ""):
            return True
        kinds = {kind for key, (kind, *_) in _FROM_A_CLASS.items() if spec.get(key)}
        return bool(kinds & catalog.saved) or catalog.node_bytes.rounds_up(old.sizes)

    def _admitted(self, old: Blueprint, pod: Json, source: Source | None) -> Blueprint:
        task, spec = old.task, {**(pod.get("spec") or {}), "nodeName": None}
        for key, (kind, *given) in _FROM_A_CLASS.items():
            if spec.get(key) and kind in self.catalog.saved:
                spec |= dict.fromkeys(given)
        labels = dict(task.labels)
        if source is not None:
            spec = _from_the_template(spec, source)
            given_labels = (source.template.get("metadata") or {}).get("labels")
            labels |= labels_in(msgspec.json.encode(given_labels), "$.metadata.labels")
        written = {"metadata": pod.get("metadata"), "spec": spec}
        typed = parsed(FullSpec, msgspec.json.encode(spec), "$.spec")
        template = Template(typed, labels, task.namespace or "", task.owner, {}, "$.spec")
        template.is_bound, template.doubts = True, [*doubts_in(written, "Pod")]
        admission.admit(template, written, self.catalog, Notes(), NO_METADATA)
        return template.blueprint(self.catalog)

    def _doubts_about_the_owner(self, owner: str | None) -> Iterator[str]:
        kind = (owner or "").partition("/")[0]
        if kind and kind not in (*owners.KINDS, "Node") and kind.lower() not in self.ignored_kinds:
            yield f"a controller that isn't known (--ignore-kind {kind} if it makes a like pod)"


def _is_made_from(pod: Json, source: Source) -> bool:
    """Whether it has all that the template has, so that its successor is the same again."""
    template = source.template
    if not source.is_the_pods_too or template["spec"].get("nodeName"):
        return False
    own, labels = pod.get("spec") or {}, (template.get("metadata") or {}).get("labels") or {}
    for key, wanted in template["spec"].items():
        if key in owners.CONTAINER_KEYS:
            have = {item.get("name"): item for item in own.get(key) or ()}
            is_alike = all(_has_fields_of(have.get(c.get("name"), {}), c) for c in wanted or ())
        elif key in ("tolerations", "volumes"):
            is_alike = all(item in (own.get(key) or ()) for item in wanted or ())
        else:
            is_alike = own.get(key) == wanted
        if not is_alike:
            return False
    return labels == {key: pod["metadata"].get("labels", {}).get(key) for key in labels}


def _has_fields_of(container: Json, wanted: Json) -> bool:
    """Admission adds mounts, and a resize changes the resources."""
    keys = (*wanted, "resources")
    return all(key == "volumeMounts" or container.get(key) == wanted.get(key) for key in keys)


def _from_the_template(own: Json, source: Source) -> Json:
    """With what webhooks and admission have added to the pod whose spec is `own`."""
    spec = {key: value for key, value in source.template["spec"].items() if value is not None}
    names = owners.names_in(source.template)
    spec = with_containers(spec, owners.others_in({"spec": own}, names))
    volumes = [*(own.get("volumes") or ()), *(spec.get("volumes") or ())]
    # The pod's own claims come last, since a StatefulSet's take the place of a template's volume.
    volumes += [item for item in own.get("volumes") or () if item.get("persistentVolumeClaim")]
    spec["volumes"] = list({item.get("name") or id(item): item for item in volumes}.values())
    if not source.is_the_pods_too:
        return spec
    selector = (own.get("nodeSelector") or {}) | (spec.get("nodeSelector") or {})
    tolerations = [*(spec.get("tolerations") or ()), *(own.get("tolerations") or ())]
    return own | spec | {"nodeSelector": selector, "tolerations": tolerations}


def _harm_to(old: Blueprint, spec: Json, source: Source | None) -> str | None:
    if old.task.owner is None:
        return NO_CONTROLLER
    volumes = spec.get("volumes") or ()
    if (old.storage and old.storage.has_a_host_path) or any(_is_written(v, spec) for v in volumes):
        return _HOST_PATH
    is_stateful = old.task.owner.startswith("StatefulSet/")
    if not is_stateful or any(item.get("persistentVolumeClaim") for item in volumes):
        return None
    if source is not None and source.is_the_pods_too:  # it shows which ones were injected
        volumes = source.template["spec"].get("volumes") or ()
    return _EMPTY_DIR if any(item.get("emptyDir") is not None for item in volumes) else None


def _is_written(volume: Json, spec: Json) -> bool:
    """Whether it is a hostPath that could hold data. Its mounts may not have been saved."""
    if (path := volume.get("hostPath")) is None or path.get("type") in _HOLD_NO_DATA:
        return False
    listed = [item for each in containers_in({"spec": spec}).values() for item in each]
    containers = converted(listed, list[Mounting], "$.spec.containers")
    mounts = (mount for item in containers for mount in item.volume_mounts or ())
    own = [mount for mount in mounts if mount.name == volume.get("name")]
    return not (own and all(is_set(mount.read_only) for mount in own))
