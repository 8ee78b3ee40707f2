"""Hold drains, failures, removals and purchases to the real Kubernetes controllers.

usage: check_losses.py PROGRAMS losses|removals|purchases COUNT [FIRST_SEED [RECORDING.jsonl.gz]]

PROGRAMS is as for check_releases.py. The cases are fresh and random. A removal is really drained,
and a purchase really added; half of those must then survive the failure of a zone.
"""

import contextlib
import io
import random
import sys
import time
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from control_plane import NOW, ControlPlane, Json, path_of
from stand_ins import (
    AT_ONCE,
    QUIET_SECONDS,
    belonging_to,
    dead_in,
    fail,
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
from random_losses import LossCase
from random_releases import CLASSES, HOSTNAME, ZONE, thing

SAVED = (
    *("Node", "Pod", "PersistentVolume", "PersistentVolumeClaim", "Deployment", "StatefulSet"),
    *("DaemonSet", "Job", "PodDisruptionBudget", "Namespace"),
)
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
Outcome = tuple[str, bool, Json]  # a line of the tally, whether it is a fault, and a record


def snapshots(plane: ControlPlane, cases: list[LossCase]) -> list[Json]:
    saved = [item for kind in SAVED for item in listed(plane, kind)]
    return [{"kind": "List", "items": [*CLASSES, *filter(belonging_to(c), saved)]} for c in cases]


def set_up(plane: ControlPlane, cases: list[LossCase]) -> list[Json]:
    start_cases(plane, cases)
    return snapshots(plane, cases)


def pods_in(snapshot: Json) -> list[Json]:
    return [item for item in snapshot["items"] if item["kind"] == "Pod"]


def is_a_daemon(pod: Json) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", ()))


def lose(plane: ControlPlane, events: dict[str, str], dead: Collection[str]) -> None:
    """Does to each node what kubectl, the node controller or a cloud would."""
    failing = [node for node, event in events.items() if event == "fail"]
    fail(plane, failing)
    for node, event in events.items():
        if event == "delete":
            plane.send("DELETE", f"/api/v1/nodes/{node}")
        elif event == "drain":
            taints = plane.send("GET", f"/api/v1/nodes/{node}")["spec"].get("taints", [])
            spec = {"unschedulable": True, "taints": [*taints, CORDON]}
            plane.send("PATCH", f"/api/v1/nodes/{node}", {"spec": spec})
    first = set()  # kubectl evicts only the pods that it has found at the start
    for pod in listed(plane, "Pod"):
        first.add(pod["metadata"]["uid"])
        if events.get(pod["spec"].get("nodeName")) == "delete":
            with contextlib.suppress(OSError):  # it has gone since it was listed
                plane.send("DELETE", path_of(pod), NOW)

    def evict_some(pods: list[Json]) -> None:
        for pod in random.sample(pods, len(pods)):
            is_due = events.get(pod["spec"].get("nodeName")) == "drain" and not is_a_daemon(pod)
            if is_due and pod["metadata"]["uid"] in first and random.random() < 0.5:
                eviction = thing("Eviction", pod["metadata"]["name"], version="policy/v1")
                with contextlib.suppress(OSError):  # a budget refuses it for now
                    plane.send("POST", f"{path_of(pod)}/eviction", eviction)

    down = [*failing, *(node for node in dead if events.get(node) != "delete")]
    settle(plane, QUIET_SECONDS, down, evict_some)


def left_down(before: Json, after: Json, lost: Collection[str]) -> list[str]:
    """The workloads that have fewer pods on the other nodes than they had on all, or that have
    left data behind."""

    def running_pods(snapshot: Json, is_before: bool) -> Counter[str]:
        return Counter(
            pod["metadata"]["labels"]["app"]
            for pod in pods_in(snapshot)
            if is_ready(pod)
            if pod["spec"]["nodeName"] not in lost or (is_before and not is_a_daemon(pod))
        )

    down = set(running_pods(before, True) - running_pods(after, False))
    for pod in pods_in(before):
        has_data = any("hostPath" in volume for volume in pod["spec"].get("volumes", ()))
        if has_data and is_ready(pod) and pod["spec"]["nodeName"] in lost:
            down.add(pod["metadata"]["labels"]["app"])
    return sorted(down)


def hanging(after: Json, drained: Collection[str]) -> list[str]:
    """The pods that kubectl would still be waiting for."""
    pods = (pod for pod in pods_in(after) if pod["spec"].get("nodeName") in drained)
    return [pod["metadata"]["name"] for pod in pods if "deletionTimestamp" in pod["metadata"]]


def scenario_for(record: Json) -> planning.Scenario:
    snapshot, event = resalg.read_snapshot(record["snapshot"], assume_empty=True), record["event"]
    where = {HOSTNAME: record["nodes"]}
    return planning.lose(snapshot, where, deleted=event == "delete", drained=event == "drain")


def losses(plane: ControlPlane, seeds: range) -> Iterator[Outcome]:
    saved = set_up(plane, cases := [LossCase(seed) for seed in seeds])
    lose(plane, {node: case.event for case in cases for node in case.lost}, dead_in(cases))
    for case, before, after in zip(cases, saved, snapshots(plane, cases), strict=True):
        down = left_down(before, after, case.lost) + hanging(
            after, case.lost * (case.event == "drain")
        )
        record = {"case": case.name, "event": case.event, "nodes": case.lost, "snapshot": before}
        scenario = scenario_for(record := record | {"ok": not down, "down": down})
        answer: str = scenario.verdict
        if answer == "fits" and not scenario.ok:
            answer = "blocked" if scenario.blocked else "harmful"
        # A pod that was pending may start, and make up for one that is stranded.
        had_pending = not all(map(is_ready, pods_in(before)))
        is_wrong = answer == "fits" if down else answer == "short" and not had_pending
        yield f"{case.event} ended {'badly' if down else 'well'}, {answer}", is_wrong, record


def removals(plane: ControlPlane, seeds: range) -> Iterator[Outcome]:
    saved = set_up(plane, cases := [LossCase(seed, spare=4) for seed in seeds])
    answers = [planning.removable(resalg.read_snapshot(item, assume_empty=True)) for item in saved]
    lose(plane, {node: "drain" for answer in answers for node in answer.lost}, dead_in(cases))
    for case, answer, before, after in zip(
        cases, answers, saved, snapshots(plane, cases), strict=True
    ):
        down = left_down(before, after, answer.lost) + hanging(after, answer.lost)
        record = {"case": case.name, "nodes": answer.lost, "snapshot": before, "down": down}
        line = "drained, with pods to move" if answer.moved else "no pod had to move"
        yield line + ", and left some down" * bool(down), bool(down), record


def add_nodes(plane: ControlPlane, nodes: list[Json]) -> None:
    """They are cordoned until their daemons have landed."""
    for node in nodes:
        plane.create(node | {"spec": {"unschedulable": True}})
    settle(plane, QUIET_SECONDS / 2)
    for node in nodes:
        plane.send("PATCH", path_of(node), {"spec": {"unschedulable": False}})
    settle(plane, QUIET_SECONDS)


def still_waiting(before: Json, after: Json, purchase: planning.Purchase) -> list[str]:
    """The workloads that have fewer pods running than they had, with those that were bought for."""
    named = {task.labels["app"] for task, *_ in (*purchase.unplaced, *purchase.at_risk)}
    had = Counter(pod["metadata"]["labels"]["app"] for pod in pods_in(before))
    have = Counter(
        p["metadata"]["labels"]["app"] for p in pods_in(after) if "nodeName" in p["spec"]
    )
    return sorted({*((had - have).keys() - named), *left_down(before, after, ())})


def purchases(plane: ControlPlane, seeds: range) -> Iterator[Outcome]:
    cases = [LossCase(seed, spare=-3) for seed in seeds]
    for case in cases:  # no machine helps with these
        case.dead, case.level = [], None
    saved = set_up(plane, cases)
    plans, nodes, failing = [], [], []
    for seed, case, before in zip(seeds, cases, saved, strict=True):
        snapshot, table = resalg.read_snapshot(before, assume_empty=True), case.price_list()
        survive = "zone" if seed % 2 else None
        plan = planning.size(snapshot, io.StringIO(table), survive=survive, allow_pinned=True)
        own = [case.bought(kind, n) for n, kind in enumerate(Counter(plan.buy).elements())]
        zone = [n for n in (*case.nodes, *own) if n["metadata"]["labels"][ZONE] == "a"]
        plans.append(plan)
        nodes += own
        failing.append([n["metadata"]["name"] for n in zone if survive and not plan.unsurvivable])
    add_nodes(plane, nodes)
    grown = snapshots(plane, cases)
    lose(plane, {node: "fail" for lost in failing for node in lost}, ())
    states = zip(saved, grown, snapshots(plane, cases), strict=True)
    for case, plan, lost, (before, middle, after) in zip(
        cases, plans, failing, states, strict=True
    ):
        pinned = {owner.rpartition("/")[2] for owner in plan.pinned.get("a", ())}
        down = still_waiting(before, middle, plan) + sorted(
            {*left_down(middle, after, lost)} - pinned
        )
        line = ("added" if plan.buy else "nothing to buy") + ", and a zone failed" * bool(lost)
        record = {"case": case.name, "buy": dict(plan.buy), "snapshot": before, "down": down}
        record |= {"grown": middle, "ended": after}
        yield line + ", and left some down" * bool(down), bool(down), record


def main(programs: str, what: str, count: str, first_seed: str = "", recording: str = "") -> int:
    warnings.simplefilter("ignore", resalg.SnapshotWarning)
    check = {"losses": losses, "removals": removals, "purchases": purchases}[what]
    first, outcomes = int(first_seed or time.time()), list[Outcome]()
    seeds = range(first, first + int(count))
    for at in range(0, len(seeds), AT_ONCE):
        with fresh_plane(programs) as plane:
            outcomes += check(plane, seeds[at : at + AT_ONCE])
        for line, is_wrong, record in outcomes[at:]:
            if is_wrong:
                print(f"{record['case']}: {line}: {record['down']}", flush=True)
        save_records(recording, [record for _, _, record in outcomes])
    for line, cases_seen in sorted(Counter(line for line, _, _ in outcomes).items()):
        print(f"{line}: {cases_seen}")
    return int(any(is_wrong for _, is_wrong, _ in outcomes))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 3 else __doc__)
