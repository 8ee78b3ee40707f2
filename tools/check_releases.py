"""Hold `planning.fit` to the real Kubernetes controllers, on fresh random releases.

usage: check_releases.py PROGRAMS COUNT [FIRST_SEED [RECORDING.jsonl.gz]]

PROGRAMS is a folder with etcd, kube-apiserver, kube-scheduler and kube-controller-manager. No
container runs: a bound pod is ready at once, and a claim gets a volume in its node's zone.
"""

import contextlib
import gzip
import json
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from control_plane import NOW, ControlPlane, Json, collection_of, path_of, running

import resalg
from resalg import planning

sys.path.append(str(Path(__file__).parent.parent / "tests/support"))
from random_releases import CLASSES, ZONE, Case, thing

AT_ONCE = 25  # cases on one control plane
QUIET_SECONDS = 8  # with no pod changing, after which nothing will
WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "Job")
POLICIES = ("HorizontalPodAutoscaler", "ResourceQuota", "LimitRange")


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


def settle(plane: ControlPlane, quiet_seconds: float) -> None:
    zones = {n["metadata"]["name"]: n["metadata"]["labels"][ZONE] for n in listed(plane, "Node")}
    seen, changed_at, hurried_at = None, time.monotonic(), 0.0
    while time.monotonic() - changed_at < quiet_seconds:
        pods = listed(plane, "Pod")
        state = {(pod["metadata"]["uid"], pod["status"]["phase"]) for pod in pods}
        if state != seen:
            seen, changed_at = state, time.monotonic()
        act_as_kubelets(plane, pods)
        act_as_a_provisioner(plane, zones)
        if time.monotonic() - hurried_at > 2:
            hurry(plane)
            hurried_at = time.monotonic()
        time.sleep(0.1)


def is_rolled_out(item: Json, case: Case) -> bool:
    spec, status = item["spec"], Counter(item["status"])
    strategy = spec.get("updateStrategy", {})
    if item["kind"] == "Job":
        return status["ready"] == spec["parallelism"]
    if item["kind"] == "DaemonSet":
        wanted, ready, updated = len(case.nodes), "numberReady", "updatedNumberScheduled"
    else:
        wanted, ready, updated = spec["replicas"], "readyReplicas", "updatedReplicas"
    kept = strategy.get("rollingUpdate", {}).get("partition", 0)
    kept = wanted if strategy.get("type") == "OnDelete" else kept
    has_no_others = item["kind"] == "DaemonSet" or status["replicas"] == wanted
    return status[ready] == wanted and status[updated] >= wanted - kept and has_no_others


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


def played(plane: ControlPlane, cases: list[Case]) -> Iterator[Json]:
    for item in CLASSES:
        plane.create(item)
    for case in cases:
        for item in (thing("Namespace", case.name), *case.nodes, *case.before):
            plane.create(item)
    settle(plane, QUIET_SECONDS)
    pods = listed(plane, "Pod")
    for case in cases:
        for item in case.policies(list(filter(belonging_to(case), pods))):
            plane.create(item)
    settle(plane, QUIET_SECONDS / 2)
    kinds = ("Node", "Pod", "PersistentVolume", "PersistentVolumeClaim", *WORKLOADS[:3], *POLICIES)
    saved = [item for kind in kinds for item in listed(plane, kind)]
    for case in cases:
        for item in (*case.release, *case.autoscalers):
            try:
                plane.create(item)
            except OSError:
                plane.send("PUT", path_of(item), item)
    settle(plane, QUIET_SECONDS)
    ended = [item for kind in WORKLOADS for item in listed(plane, kind)]
    for case in cases:
        names, own = {item["metadata"]["name"] for item in case.release}, belonging_to(case)
        released = [item for item in filter(own, ended) if item["metadata"]["name"] in names]
        yield {
            "case": case.name,
            "event": "release",
            "snapshot": {"kind": "List", "items": [*CLASSES, *filter(own, saved)]},
            "manifests": [*case.release, *case.autoscalers],
            "ok": all(is_rolled_out(item, case) for item in released),
            "statuses": {item["metadata"]["name"]: item["status"] for item in released},
        }


def main(programs: str, count: str, first_seed: str = "", recording: str = "") -> int:
    warnings.simplefilter("ignore", resalg.SnapshotWarning)
    first, tally, records = int(first_seed or time.time()), Counter[tuple[bool, str]](), []
    seeds = range(first, first + int(count))
    for at in range(0, len(seeds), AT_ONCE):
        cases = [Case(seed) for seed in seeds[at : at + AT_ONCE]]
        with (
            tempfile.TemporaryDirectory() as folder,
            running(Path(programs).resolve(), Path(folder), has_controllers=True) as plane,
        ):
            records += played(plane, cases)
        for record in records[at:]:
            snapshot = resalg.read_snapshot(record["snapshot"], assume_empty=True)
            verdict = planning.fit(snapshot, record["manifests"]).verdict
            tally[record["ok"], verdict] += 1
            if (record["ok"], verdict) in ((False, "fits"), (True, "short")):
                print(f"{record['case']}: wrongly {verdict}: {record['statuses']}", flush=True)
        if recording:
            lines = "".join(f"{json.dumps(record)}\n" for record in records)
            Path(recording).write_bytes(gzip.compress(lines.encode(), mtime=0))
    for (has_rolled_out, verdict), cases_seen in sorted(tally.items()):
        print(f"{'rolled out' if has_rolled_out else 'stalled'}, {verdict}: {cases_seen}")
    return int(bool(tally[False, "fits"] or tally[True, "short"]))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
