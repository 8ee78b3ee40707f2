"""What a control plane lacks here. No container runs: a bound pod is ready at once, and a claim
gets a volume in its node's zone. Also what the checks that use these share."""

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
from random_releases import CLASSES, ZONE, Case, thing

AT_ONCE = 25  # cases on one control plane
_LONGEST_BACKOFF = 330  # seconds that a Job is waited for
QUIET_SECONDS = 8  # with no pod changing, after which nothing will


def listed(plane: ControlPlane, kind: str) -> list[Json]:
    sample = thing(kind, "", version="apps/v1" if kind == "ReplicaSet" else None)
    items = plane.send("GET", collection_of(sample))["items"]
    for item in items:
        item["metadata"].pop("managedFields", None)
    return [sample | item for item in items]


def act_as_kubelets(plane: ControlPlane, pods: list[Json]) -> None:
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    for pod in pods:
        own = {"uid": pod["metadata"]["uid"]}  # a StatefulSet's next pod has the same name
        with contextlib.suppress(OSError):  # it has changed since it was listed
            if "deletionTimestamp" in pod["metadata"]:
                plane.send("DELETE", path_of(pod), NOW | {"preconditions": own})
            elif pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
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
        counts[metadata["ownerReferences"][0]["uid"]] += 1
    return any(
        living[uid] < job["spec"]["parallelism"] and (ending[uid] or job["status"].get("failed"))
        for job in listed(plane, "Job")
        if (uid := job["metadata"]["uid"])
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
            metadata.get("namespace"),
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


def start_cases(plane: ControlPlane, cases: Iterable[Case]) -> None:
    for item in CLASSES:
        plane.create(item)
    for case in cases:
        for item in (thing("Namespace", case.name), *case.nodes, *case.before):
            plane.create(item)
    settle(plane, QUIET_SECONDS)


def save_records(path: str, records: Iterable[Json]) -> None:
    """Unless the path is empty."""
    if path:
        lines = "".join(f"{json.dumps(record)}\n" for record in records)
        Path(path).write_bytes(gzip.compress(lines.encode(), mtime=0))
