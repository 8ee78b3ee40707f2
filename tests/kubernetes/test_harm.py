"""A drain or a removal that gets a yes loses nothing."""

import pytest
from random_releases import HOSTNAME, ZONE, thing
from releases import (
    apart,
    claiming,
    nodes,
    quota,
    running,
    snapshot_of,
    spec,
    unreachable,
    workload,
)

from resalg import Cluster, Resources, Volume, operations, planning


def mounting(volume, **mount):
    pod = spec(volumes=[{"name": "v", **volume}])
    pod["containers"][0]["volumeMounts"] = [{"name": "v", "mountPath": "/v", **mount}]
    return pod


def owned_by(*references):
    (pod,) = running([0])
    return [pod | {"metadata": pod["metadata"] | {"ownerReferences": list(references)}}]


def local_volume(node, **fields):
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]}
    reach = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}, "local": {"path": "/d"}}
    return thing("PersistentVolume", "disk", spec=reach | fields)


HOST_PATH, SCRATCH = {"hostPath": {"path": "/data"}}, {"emptyDir": {}}
ANY_NODE = {
    "required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "Exists"}]}]}
}
HARMED = {
    "no controller": owned_by(),
    "no controller,": owned_by({"kind": "ReplicaSet", "name": "web"}),
    "hostPath": running([0], pod=mounting(HOST_PATH)),
    "to a hostPath": [
        *running([0], pod=spec(volumes=claiming("data"))),
        thing("PersistentVolumeClaim", "data", "shop", spec={"volumeName": "disk"}),
        thing("PersistentVolume", "disk", spec=HOST_PATH | {"nodeAffinity": ANY_NODE}),
    ],
    "emptyDir": running([0], "StatefulSet", pod=mounting(SCRATCH)),
    "come back": running([0], pod=spec(tolerations=[{"operator": "Exists"}])),
    "no retry left, and": [*running([0], "Job"), workload("Job", backoffLimit=0)],
    "Job wasn't saved": running([0], "Job"),
}


@pytest.mark.parametrize("words", HARMED)
def test_a_harmed_pod_isnt_moved_and_keeps_its_node(words):
    snapshot = snapshot_of(*nodes(9, 9), *HARMED[words])
    scenario = planning.drain(snapshot, ["n0"])
    ((pod, harm),) = scenario.harmed
    assert (pod.name, scenario.moved, scenario.ok) == ("shop/web-0", (), False) and words in harm
    assert planning.drain(snapshot, ["n0"], allow_harm=True).ok
    removal = planning.removable(snapshot, where={HOSTNAME: "n0"})
    assert removal.ok and not removal.lost and harm in removal.kept["n0"]
    assert planning.removable(snapshot, where={HOSTNAME: "n0"}, allow_harm=True).lost == ("n0",)


@pytest.mark.parametrize(
    "items",
    [
        running([0], pod=mounting(SCRATCH)),
        running([0], pod=mounting(HOST_PATH, readOnly=True)),
        running([0], pod=mounting({"hostPath": {"path": "/s", "type": "Socket"}})),
        running([0], "DaemonSet", pod=mounting(HOST_PATH)),
        [*running([0], "Job"), workload("Job")],
        [*running([0, 0], "Job"), workload("Job", backoffLimitPerIndex=1)],
    ],
)
def test_what_does_no_harm(items):
    assert planning.removable(snapshot_of(*nodes(9, 9), *items), where={HOSTNAME: "n0"}).lost


def test_each_eviction_costs_a_job_a_retry():
    snapshot = snapshot_of(
        *nodes(9, 9, 9), *running([0, 1], "Job"), workload("Job", backoffLimit=1)
    )
    assert planning.drain(snapshot, ["n0"]).ok and not planning.drain(snapshot, ["n0", "n1"]).ok
    assert len(planning.removable(snapshot, where=f"{HOSTNAME} in (n0,n1)").lost) == 1


def test_a_pod_that_is_preempted_may_be_harmed():
    urgent = running([0], name="urgent", pod=spec(2, priority=9))
    (bare,) = owned_by()
    bare["spec"]["nodeName"] = "n1"
    snapshot = snapshot_of(*nodes(2, 2, 1), *urgent, bare)
    assert [pod.name for pod, _ in planning.drain(snapshot, ["n0"]).harmed] == ["shop/web-0"]
    assert "could be harmed" in planning.removable(snapshot, where={HOSTNAME: "n0"}).kept["n0"]


def test_a_pod_may_need_one_that_is_harmed():
    follower = running([0], name="cache", pod=spec(affinity=apart(side="podAffinity")))
    scenario = planning.drain(
        snapshot_of(*nodes(9, 9), *owned_by(), *follower), ["n0"], allow_harm=True
    )
    assert scenario.verdict == "unknown"


def test_a_bound_local_volume_keeps_its_node_though_no_pod_uses_it():
    bound = snapshot_of(*nodes(9, 9), local_volume("n0", claimRef={"uid": "1"}))
    assert planning.removable(bound).kept == {"n0": "the local volume disk would be lost with it"}
    assert len(planning.removable(bound, allow_harm=True).lost) == 2
    assert planning.lose(bound, {HOSTNAME: "n0"}, deleted=True).cautions
    assert len(planning.removable(snapshot_of(*nodes(9, 9), local_volume("n0"))).lost) == 2
    unsaved = thing("PersistentVolumeClaim", "data", "shop", spec={"volumeName": "disk"})
    assert not planning.removable(snapshot_of(*nodes(9, 9), unsaved)).lost


def test_a_persistent_volume_of_mesos_keeps_its_agent():
    disk = Resources("disk(db):10")
    with_data = disk.apply(operations.create_volume(disk, Volume("v", "data")))
    assert planning.removable(Cluster({"a": with_data, "b": disk})).lost == ("b",)


def test_every_node_that_stays_has_a_reason():
    scenario = planning.removable(snapshot_of(*nodes(2, 2, 2), *running([0, 1, 2])))
    assert len(scenario.lost) == 1
    assert set(scenario.kept.values()) == {"the others that stay lack the room for its pods"}
    keeping_apart = running([0, 1], pod=spec(affinity=apart()))
    kept = planning.removable(snapshot_of(*nodes(9, 9), *keeping_apart)).kept
    assert kept == dict.fromkeys(["n0", "n1"], "shop/Deployment/web could be stranded")


def test_a_replacement_is_made_from_the_saved_template():
    saved = [*nodes(3, 2), *running([0], pod=spec("500m"))]
    assert planning.drain(snapshot_of(*saved), ["n0"]).ok
    assert planning.drain(snapshot_of(*saved, workload(pod=spec(3))), ["n0"]).verdict == "short"


def test_a_template_that_names_a_node_keeps_its_pods_there():
    saved = snapshot_of(*nodes(9, 9), *running([0]), workload(pod=spec(nodeName="n0")))
    assert planning.drain(saved, ["n0"]).pinned and planning.removable(saved).lost == ("n1",)


def test_a_replacement_gets_the_containers_that_were_injected():
    meshed = spec() | {
        "containers": [*spec()["containers"], {**spec()["containers"][0], "name": "proxy"}]
    }
    for cpus, verdict in ((2, "fits"), (1, "short")):
        saved = snapshot_of(*nodes(2, cpus), *running([0], pod=meshed), workload())
        assert planning.drain(saved, ["n0"]).verdict == verdict


def test_the_drain_of_an_unreachable_node_hangs():
    dead, *others = nodes(9, 9, 9)
    snapshot = snapshot_of(unreachable(dead), *others, *running([0], "StatefulSet"))
    scenario = planning.drain(snapshot, ["n0"])
    assert [pod.name for pod in scenario.blocked] == ["shop/web-0"] and scenario.pinned
    assert "hang" in planning.removable(snapshot).kept["n0"]
    assert planning.lose(snapshot, {HOSTNAME: "n0"}, deleted=True).ok


def test_a_dead_pod_still_counts_as_an_object():
    for key, verdict in (("pods", "fits"), ("count/pods", "short")):
        snapshot = snapshot_of(*nodes(9, 9), *running([0]), quota(**{key: 1}))
        assert planning.lose(snapshot, {HOSTNAME: "n0"}).verdict == verdict
        assert planning.drain(snapshot, ["n0"]).ok


def test_a_failure_names_the_services_that_it_leaves_down():
    sets = {"gone": [0], "few": [0, 0, 1], "half": [0, 1]}
    pods = [pod for name, on in sets.items() for pod in running(on, "StatefulSet", name)]
    scenario = planning.lose(snapshot_of(*nodes(9, 9), *pods, *running([0])), {ZONE: "a"})
    assert scenario.down == (("shop/StatefulSet/gone", 0, 1), ("shop/StatefulSet/few", 1, 3))


def test_a_pod_with_an_unsaved_claim_keeps_its_node():
    snapshot = snapshot_of(*nodes(9, 9), *running([0], pod=spec(volumes=claiming("data"))))
    assert "wasn't saved" in planning.removable(snapshot).kept["n0"]
