"""What a control plane lacks here. No container runs: a bound pod is ready once its volumes are
attached, and a claim gets a volume in its node's zone. Also what the checks share."""

import contextlib
import gzip
import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from control_plane import NOW, ControlPlane, Json, collection_of, path_of, running

sys.path.append(str(Path(__file__).parent.parent / "tests/support"))
from random_losses import UNREACHABLE
from random_releases import CLASSES, ZONE, Case, thing

AT_ONCE = 25  # cases on one control plane
_LONGEST_BACKOFF = 100  # seconds that a Job is waited for
QUIET_SECONDS = 8  # with no pod changing, after which nothing will


def listed(plane: ControlPlane, kind: str) -> list[Json]:
    versions = {"ReplicaSet": "apps/v1", "VolumeAttachment": "storage.k8s.io/v1"}
    sample = thing(kind, "", version=versions.get(kind))
    items = plane.send("GET", collection_of(sample))["items"]
    for item in items:
        item["metadata"].pop("managedFields", None)
    return [sample | item for item in items]


def is_ready(pod: Json) -> bool:
    conditions = {item["type"]: item["status"] for item in pod["status"].get("conditions", ())}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


def act_as_an_attacher(plane: ControlPlane) -> set[tuple[str, str, str]]:
    """The real controller says what may be attached. Gives each namespace, claim and node."""
    claims = {
        c["spec"].get("volumeName"): c["metadata"] for c in listed(plane, "PersistentVolumeClaim")
    }
    attached = set()
    for item in listed(plane, "VolumeAttachment"):
        if not item["status"]["attached"]:
            with contextlib.suppress(OSError):  # it has gone since it was listed
                plane.send("PATCH", f"{path_of(item)}/status", {"status": {"attached": True}})
        if claim := claims.get(item["spec"]["source"]["persistentVolumeName"]):
            attached.add((claim["namespace"], claim["name"], item["spec"]["nodeName"]))
    return attached


def act_as_kubelets(plane: ControlPlane, pods: list[Json]) -> None:
    attached = act_as_an_attacher(plane)

    def can_start(pod: Json) -> bool:
        node, namespace = pod["spec"].get("nodeName"), pod["metadata"]["namespace"]
        claims = filter(
            None, (v.get("persistentVolumeClaim") for v in pod["spec"].get("volumes", ()))
        )
        return bool(node) and all((namespace, c["claimName"], node) in attached for c in claims)

    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    # Without this, the volumes of a pod that is deleted on a dead node would be detached at once.
    ready["containerStatuses"] = [{"name": "main", "state": {"running": {}}}]
    for pod in pods:
        own = {"uid": pod["metadata"]["uid"]}  # a StatefulSet's next pod has the same name
        with contextlib.suppress(OSError):  # it has changed since it was listed
            if "deletionTimestamp" in pod["metadata"]:
                plane.send("DELETE", path_of(pod), NOW | {"preconditions": own})
            elif pod["status"]["phase"] == "Pending" and can_start(pod):
                plane.send("PATCH", f"{path_of(pod)}/status", {"metadata": own, "status": ready})


def act_as_a_provisioner(plane: ControlPlane, zones: dict[str, str]) -> None:
    for claim in listed(plane, "PersistentVolumeClaim"):
        metadata, spec = claim["metadata"], claim["spec"]
        node = metadata.get("annotations", {}).get("volume.kubernetes.io/selected-node")
        if node and not spec.get("volumeName"):
            term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zones[node]]}]}
            volume = {key: spec[key] for key in ("accessModes", "storageClassName")} | {
                "capacity": spec["resources"]["requests"],
                "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
                "csi": {"driver": "disks.example.com", "volumeHandle": metadata["uid"]},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            }
            with contextlib.suppress(OSError):  # it was made last time, and isn't bound yet
                plane.create(thing("PersistentVolume", metadata["uid"], spec=volume))


def hurry(plane: ControlPlane) -> None:
    """A controller that a quota has refused backs off for minutes, unless its object changes."""
    touch = {"metadata": {"annotations": {"example.com/touched": str(time.time())}}}
    limited = {item["metadata"]["namespace"] for item in listed(plane, "ResourceQuota")}
    for kind in ("ReplicaSet", "StatefulSet", "DaemonSet", "Job"):
        for item in listed(plane, kind):
            if item["metadata"]["namespace"] in limited:
                plane.send("PATCH", path_of(item), touch)


def is_a_job_backing_off(plane: ControlPlane, pods: list[Json]) -> bool:
    """An eviction counts as a failure, after which a Job waits: 10 s, and then twice as long."""
    ending, living = Counter[str](), Counter[str]()
    for metadata in (pod["metadata"] for pod in pods):
        counts = ending if "deletionTimestamp" in metadata else living
        counts.update(owner["uid"] for owner in metadata.get("ownerReferences", ()))
    return any(
        living[uid] < job["spec"]["parallelism"] and (ending[uid] or job["status"].get("failed"))
        for job in listed(plane, "Job")
        if (uid := job["metadata"]["uid"]) and job["spec"]["backoffLimit"]
    )


def settle(
    plane: ControlPlane,
    quiet_seconds: float,
    down: Collection[str] = (),
    meanwhile: Callable[[list[Json]], None] = lambda _: None,
) -> None:
    """The nodes that are `down` have no kubelet. `meanwhile` is given the pods again and again."""
    zones = {n["metadata"]["name"]: n["metadata"]["labels"][ZONE] for n in listed(plane, "Node")}
    seen, changed_at, hurried_at = None, time.monotonic(), 0.0
    quiet_until = changed_at + quiet_seconds
    while time.monotonic() < max(quiet_until, changed_at + quiet_seconds):
        pods = listed(plane, "Pod")
        state = {(pod["metadata"]["uid"], pod["status"]["phase"]) for pod in pods}
        state |= {(p["metadata"]["uid"], "") for p in pods if "deletionTimestamp" in p["metadata"]}
        act_as_kubelets(plane, [pod for pod in pods if pod["spec"].get("nodeName") not in down])
        meanwhile(pods)
        act_as_a_provisioner(plane, zones)
        if time.monotonic() - hurried_at > 2:
            if (
                is_a_job_backing_off(plane, pods)
                and time.monotonic() < changed_at + _LONGEST_BACKOFF
            ):
                quiet_until = time.monotonic() + quiet_seconds
            hurry(plane)
            hurried_at = time.monotonic()
        if state != seen:  # from now, since on a busy machine the steps above take seconds
            seen, changed_at = state, time.monotonic()
        time.sleep(0.3)


def belonging_to(case: Case) -> Callable[[Json], bool]:
    def belongs(item: Json) -> bool:
        metadata, claim = item["metadata"], item.get("spec", {}).get("claimRef", {})
        homes = (
            metadata.get("namespace", metadata["name"]),
            metadata.get("labels", {}).get("case"),
            claim.get("namespace"),
        )
        return case.name in homes

    return belongs


@contextlib.contextmanager
def fresh_plane(programs: str) -> Iterator[ControlPlane]:
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Path(programs).resolve(), Path(folder), has_controllers=True) as plane,
    ):
        yield plane


def fail(plane: ControlPlane, nodes: Collection[str]) -> None:
    """Does to them what the node controller would."""
    taints = [{"key": UNREACHABLE, "effect": each} for each in ("NoSchedule", "NoExecute")]
    for node in nodes:
        plane.send("PATCH", f"/api/v1/nodes/{node}", {"spec": {"taints": taints}})
        unknown = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
        plane.send("PATCH", f"/api/v1/nodes/{node}/status", unknown)
    unready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    for pod in listed(plane, "Pod"):
        if pod["spec"].get("nodeName") in nodes:
            with contextlib.suppress(OSError):  # it has gone since it was listed
                plane.send("PATCH", f"{path_of(pod)}/status", unready)


def dead_in(cases: Iterable[Case]) -> list[str]:
    return [node for case in cases for node in case.dead]


def start_cases(plane: ControlPlane, cases: Collection[Case]) -> None:
    for item in CLASSES:
        plane.create(item)
    for case in cases:
        for item in (thing("Namespace", case.name), *case.nodes, *case.before):
            plane.create(item)
    settle(plane, QUIET_SECONDS)
    fail(plane, dead_in(cases))
    settle(plane, QUIET_SECONDS, dead_in(cases))
    for case in cases:
        labels = {"pod-security.kubernetes.io/enforce": case.level}
        plane.send("PATCH", f"/api/v1/namespaces/{case.name}", {"metadata": {"labels": labels}})


def save_records(path: str, records: Iterable[Json]) -> None:
    """Unless the path is empty."""
    if path:
        lines = "".join(f"{json.dumps(record)}\n" for record in records)
        Path(path).write_bytes(gzip.compress(lines.encode(), mtime=0))
