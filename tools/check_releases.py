"""Hold `planning.fit` to the real Kubernetes controllers, on fresh random releases.

usage: check_releases.py PROGRAMS COUNT [FIRST_SEED [RECORDING.jsonl.gz]]

PROGRAMS is a folder with etcd, kube-apiserver, kube-scheduler and kube-controller-manager.
"""

import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from control_plane import ControlPlane, Json, path_of
from stand_ins import (
    AT_ONCE,
    QUIET_SECONDS,
    belonging_to,
    dead_in,
    fresh_plane,
    is_ready,
    listed,
    save_records,
    settle,
    start_cases,
)

import resalg
from resalg import planning

sys.path.append(str(Path(__file__).parent.parent / "tests/support"))
from random_releases import CLASSES, Case

WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "Job")
POLICIES = ("HorizontalPodAutoscaler", "ResourceQuota", "LimitRange")


def is_rolled_out(item: Json, pods: Iterable[Json]) -> bool:
    spec, status = item["spec"], Counter(item["status"])
    strategy = spec.get("updateStrategy", {})
    if item["kind"] == "Job":
        return status["ready"] == spec["parallelism"]
    if item["kind"] == "DaemonSet":
        wanted, ready, updated = (
            status["desiredNumberScheduled"],
            "numberReady",
            "updatedNumberScheduled",
        )
    else:
        wanted, ready, updated = spec["replicas"], "readyReplicas", "updatedReplicas"
    kept = strategy.get("rollingUpdate", {}).get("partition", 0)
    kept = wanted if strategy.get("type") == "OnDelete" else kept
    # A StatefulSet's status also counts a pod that is stuck terminating, which nobody waits for.
    ending = sum(
        owner["uid"] == item["metadata"]["uid"]
        for pod in pods
        if "deletionTimestamp" in pod["metadata"]
        for owner in pod["metadata"].get("ownerReferences", ())
    )
    has_no_others = item["kind"] == "DaemonSet" or status["replicas"] - ending == wanted
    return status[ready] == wanted and status[updated] >= wanted - kept and has_no_others


def serving(items: Iterable[Json]) -> Counter[str]:
    """By workload, the ready pods that are no placeholders."""
    pods = (item for item in items if item["kind"] == "Pod" and item["spec"]["priority"] >= 0)
    return Counter(pod["metadata"]["labels"]["app"] for pod in pods if is_ready(pod))


def played(plane: ControlPlane, cases: list[Case]) -> Iterator[Json]:
    start_cases(plane, cases)
    pods = listed(plane, "Pod")
    for case in cases:
        for item in case.policies(list(filter(belonging_to(case), pods))):
            plane.create(item)
    settle(plane, QUIET_SECONDS / 2, dead_in(cases))
    kinds = (
        "Node",
        "Pod",
        "PersistentVolume",
        "PersistentVolumeClaim",
        "Namespace",
        *WORKLOADS[:3],
        *POLICIES,
    )
    saved = [item for kind in kinds for item in listed(plane, kind)]
    for case in cases:
        for item in (*case.release, *case.autoscalers):
            try:
                plane.create(item)
            except OSError:
                plane.send("PUT", path_of(item), item)
    settle(plane, QUIET_SECONDS, dead_in(cases))
    ended = [item for kind in WORKLOADS for item in listed(plane, kind)]
    pods = listed(plane, "Pod")
    for case in cases:
        names, own = {item["metadata"]["name"] for item in case.release}, belonging_to(case)
        released = [item for item in filter(own, ended) if item["metadata"]["name"] in names]
        taken_down = serving(filter(own, saved)) - serving(filter(own, pods))
        yield {
            "case": case.name,
            "event": "release",
            "snapshot": {"kind": "List", "items": [*CLASSES, *filter(own, saved)]},
            "manifests": [*case.release, *case.autoscalers],
            "ok": all(is_rolled_out(item, pods) for item in released)
            and names >= taken_down.keys(),
            "statuses": {item["metadata"]["name"]: item["status"] for item in released},
        }


def main(programs: str, count: str, first_seed: str = "", recording: str = "") -> int:
    warnings.simplefilter("ignore", resalg.SnapshotWarning)
    first, tally, records = int(first_seed or time.time()), Counter[tuple[bool, str]](), []
    seeds = range(first, first + int(count))
    for at in range(0, len(seeds), AT_ONCE):
        cases = [Case(seed) for seed in seeds[at : at + AT_ONCE]]
        with fresh_plane(programs) as plane:
            records += played(plane, cases)
        for record in records[at:]:
            snapshot = resalg.read_snapshot(record["snapshot"], assume_empty=True)
            verdict = planning.fit(snapshot, record["manifests"]).verdict
            tally[record["ok"], verdict] += 1
            if (record["ok"], verdict) in ((False, "fits"), (True, "short")):
                print(f"{record['case']}: wrongly {verdict}: {record['statuses']}", flush=True)
        save_records(recording, records)
    for (has_rolled_out, verdict), cases_seen in sorted(tally.items()):
        print(f"{'rolled out' if has_rolled_out else 'stalled'}, {verdict}: {cases_seen}")
    return int(bool(tally[False, "fits"] or tally[True, "short"]))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
