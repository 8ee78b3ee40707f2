"""Hold resalg to the real Kubernetes scheduler, on fresh random clusters.

usage: check_scheduler.py PROGRAMS rules|plans COUNT [FIRST_SEED]

PROGRAMS is a folder with etcd, kube-apiserver and kube-scheduler. The scheduler learns of changes a
moment after they are made, so a cluster that disagrees is tried again with longer pauses.
"""

import copy
import random
import sys
import tempfile
import time
import warnings
from pathlib import Path

from control_plane import NOW, ControlPlane, Json, path_of, running

import resalg
from resalg import planning
from resalg._kubernetes.doubts import NOMINATIONS

sys.path.append(str(Path(__file__).parent.parent / "tests/support"))
import random_clusters
from random_clusters import CLASSES, HOSTNAME, NAMESPACES, REQUIRED, ZONE

UNREACHABLE = "node.kubernetes.io/unreachable"
PAUSES = (0.05, 1)


class Disagreement(Exception):
    pass


def loaded(plane: ControlPlane, items: list[Json], pause: float) -> list[Json]:
    plane.clear(list(NAMESPACES))
    made = [plane.create(item) for item in items]
    time.sleep(pause)
    return made


def nominated(plane: ControlPlane, chance: random.Random, node: str, pause: float) -> Json:
    pod = random_clusters.pod(chance, "waiting", richness=0)
    pod["metadata"] |= {"namespace": "shop", "labels": {}}
    plane.submit(pod, None, keep=True)
    made = plane.send("PATCH", f"{path_of(pod)}/status", {"status": {"nominatedNodeName": node}})
    time.sleep(pause)
    return made


def check_rules(plane: ControlPlane, seed: int, pause: float) -> int:
    """Returns how many decisions were compared."""
    chance = random.Random(seed)
    items = loaded(plane, random_clusters.cluster(chance), pause)
    if chance.random() < 0.2:
        items.append(nominated(plane, chance, "n0", pause))
    snapshot = resalg.read_snapshot({"items": CLASSES + items}, assume_empty=True)
    cluster, pods = snapshot.cluster, [random_clusters.pod(chance, "new") for _ in range(3)]
    for step in range(6):
        pod = copy.deepcopy(chance.choice(pods))
        pod["metadata"]["name"] = f"new-{step}"
        (workload,) = snapshot.workloads(pod)
        ours = [
            node for node, fits in zip(cluster, cluster.fits(workload.task), strict=True) if fits
        ]
        # Binding on a nominated pod's node may end the nomination there, at a time of its own.
        free = [node for node in ours if node != "n0" or not snapshot.pending]
        chosen = chance.choice(free) if free else None
        theirs = plane.submit(pod, chosen)
        if NOMINATIONS in workload.unmodelled:  # it says that this node's answer may differ
            theirs, ours = ([node for node in nodes if node != "n0"] for nodes in (theirs, ours))
        if theirs != ours:
            raise Disagreement(f"step {step}: the scheduler has {theirs}, and resalg {ours}")
        if chosen:
            cluster.start(workload.task, on=chosen)
    return 6


def check_plans(plane: ControlPlane, seed: int, pause: float) -> int:
    """The scheduler must accept each move of a drain, a failure or a removal, in order."""
    chance = random.Random(seed)
    items = loaded(plane, random_clusters.cluster(chance, richness=0.5), 0)
    snapshot = resalg.read_snapshot({"items": CLASSES + items}, assume_empty=True)
    manner, lost = (
        chance.choice(["drain", "lose", "remove"]),
        chance.sample(snapshot.cluster.ids, 1),
    )
    if manner == "lose":
        scenario = planning.lose(snapshot, [{HOSTNAME: lost}, {ZONE: "a"}])
    else:
        scenario = (
            planning.drain(snapshot, lost) if manner == "drain" else planning.removable(snapshot)
        )
    pods = {
        f"{item['metadata']['namespace']}/{item['metadata']['name']}": item
        for item in items
        if item["kind"] == "Pod"
    }
    preempted = {item.name for item in scenario.preempted}
    stays = {item.name for item, why in scenario.stranded if "for good" in why}
    for name, item in pods.items():
        if name in preempted or (item["spec"]["nodeName"] in scenario.lost and manner != "lose"):
            plane.send("DELETE", path_of(item), NOW)
        elif item["spec"]["nodeName"] in scenario.lost and name not in stays:
            plane.send("DELETE", path_of(item), {"gracePeriodSeconds": 9999})
    for node in scenario.lost:
        path = f"/api/v1/nodes/{node}"
        taints = [{"key": UNREACHABLE, "effect": effect} for effect in ("NoSchedule", "NoExecute")]
        taints += [
            t for t in plane.send("GET", path)["spec"].get("taints", []) if t["key"] != UNREACHABLE
        ]
        change = {"taints": taints} if manner == "lose" else {"unschedulable": True}
        plane.send("PATCH", path, {"spec": change})
    time.sleep(pause)
    for running_pod, node in scenario.moved:
        old = pods[running_pod.name]
        metadata = {key: old["metadata"][key] for key in ("namespace", "labels")}
        metadata["name"] = old["metadata"]["name"] + "-again"
        pod = old | {"metadata": metadata, "spec": old["spec"] | {"nodeName": None}, "status": {}}
        for constraint in pod["spec"].get("topologySpreadConstraints", ()):
            constraint.pop("matchLabelKeys", None)  # the server has merged them into the selector
        for key in ("podAffinity", "podAntiAffinity"):
            for term in pod["spec"].get("affinity", {}).get(key, {}).get(REQUIRED, ()):
                term.pop("matchLabelKeys", None)
                term.pop("mismatchLabelKeys", None)
        if node not in (feasible := plane.submit(pod, node)):
            raise Disagreement(f"{manner}: {running_pod.name} may go to {feasible}, not {node}")
    return len(scenario.moved)


CHECKS = {"rules": check_rules, "plans": check_plans}


def main() -> int:
    programs, check, count = Path(sys.argv[1]).resolve(), CHECKS[sys.argv[2]], int(sys.argv[3])
    first = int(sys.argv[4]) if sys.argv[4:] else random.randrange(10**9)
    decisions = retried = wrong = 0
    warnings.simplefilter("ignore", resalg.SnapshotWarning)
    with tempfile.TemporaryDirectory() as folder, running(programs, Path(folder)) as plane:
        for item in CLASSES[1:]:  # the default namespace is there
            plane.create(item)
        for seed in range(first, first + count):
            for pause in PAUSES:
                try:
                    decisions += check(plane, seed, pause)
                    break
                except Disagreement as error:
                    retried, wrong = retried + (pause == PAUSES[0]), wrong + (pause == PAUSES[-1])
                    print(f"seed {seed}, pausing {pause} s: {error}", flush=True)
    print(f"{count - wrong:,} of {count:,} clusters agree, from seed {first}")
    print(f"{decisions:,} decisions; {retried:,} clusters were tried twice")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
