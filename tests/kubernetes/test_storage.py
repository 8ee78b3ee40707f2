"""Claims tie pods to zones."""

import pytest
from random_releases import HOSTNAME, ZONE, thing
from releases import (
    apart,
    autoscaler,
    claiming,
    counts,
    fit,
    nodes,
    quota,
    running,
    snapshot_of,
    spec,
    workload,
)

from resalg import planning

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")


def storage_class(name="disks", zones=None, is_default=False, **fields):
    item = thing("StorageClass", name, volumeBindingMode="WaitForFirstConsumer", **fields)
    if zones:
        item["allowedTopologies"] = [{"matchLabelExpressions": [{"key": ZONE, "values": zones}]}]
    if is_default:
        item["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    return item


DISKS = storage_class(is_default=True)
WITH_FILES = spec(volumes=claiming("files"))


def claim(name, mode="ReadWriteOnce", **fields):
    return thing("PersistentVolumeClaim", name, "shop", spec={"accessModes": [mode], **fields})


def claim_bounds(**bounds):
    limits = [{"type": "PersistentVolumeClaim", **bounds}]
    return thing("LimitRange", "r", "shop", spec={"limits": limits})


def bound(name, zone):
    volume = thing("PersistentVolume", name, spec={"claimRef": {}})
    volume["metadata"]["labels"] = {ZONE: zone}
    return claim(name, volumeName=name), volume


def stateful(cpu=1, replicas=2, **fields):
    templates = [claim("data", **fields)]
    return workload("StatefulSet", pod=spec(cpu), replicas=replicas, volumeClaimTemplates=templates)


def test_an_ordinal_keeps_its_claim_and_so_its_zone():
    kept = [*nodes(1, 9), *bound("data-web-0", "a"), *bound("data-web-1", "a")]
    assert counts(fit(kept, stateful())) == ("short", 1)
    assert counts(fit([*nodes(1, 9), *bound("data-web-0", "a"), DISKS], stateful())) == ("fits", 2)


def test_a_claim_that_wasnt_saved_is_a_doubt():
    saved = [*nodes(1, 9), *running([0], "StatefulSet")]
    assert counts(fit(saved, stateful(2, replicas=1))) == ("unknown", 1)


NO_PROVISIONER = storage_class(provisioner="kubernetes.io/no-provisioner")
FREE = thing("PersistentVolume", "free", spec={"storageClassName": "disks"})


@pytest.mark.parametrize(
    ("saved", "name", "expected", "words"),
    [
        ([], "disks", ("unknown", 2), "storage class, which wasn't saved"),
        ([storage_class(zones=["b"])], "disks", ("fits", 2), ""),
        ([storage_class(zones=["a"])], "disks", ("short", 1), "its volume is out of reach"),
        ([storage_class(zones=["a"], is_default=True)], None, ("short", 1), "out of reach"),
        ([storage_class()], None, ("short", 0), "no default"),
        ([storage_class(is_default=True)], "", ("short", 0), "no storage class"),
        ([storage_class()], "fast", ("short", 0), "the storage class fast doesn't exist"),
        ([NO_PROVISIONER, *bound("other", "a")], "disks", ("short", 0), "no free volume"),
        ([NO_PROVISIONER, FREE], "disks", ("unknown", 2), "which free volume"),
        ([NO_PROVISIONER], "disks", ("unknown", 2), "has a free volume"),
        ([thing("StorageClass", "disks")], "disks", ("unknown", 2), "before its pod lands"),
    ],
)
def test_a_new_claim_goes_by_its_class(saved, name, expected, words):
    rollout = fit([*nodes(1, 9), *saved], stateful(storageClassName=name))
    (web,) = rollout.workloads
    assert counts(rollout) == expected and words in f"{web.reason} {web.unmodelled}"


def test_a_new_claim_that_replicas_share_stays_where_the_first_lands():
    web = workload(pod=spec(volumes=claiming("files"), affinity=apart()), replicas=2)
    assert counts(fit([*nodes(9, 9), DISKS], web, claim("files"))) == ("unknown", 1)
    assert fit([*nodes(9, 9), DISKS], web, claim("files", "ReadWriteMany")).fits


def test_a_claim_must_exist_if_claims_were_saved():
    web = workload(pod=spec(volumes=claiming("files")))
    assert "shop/files or its volume, which wasn't saved" in " ".join(fit(nodes(9), web).unmodelled)
    assert "doesn't exist" in fit([*nodes(9), claim("other")], web).workloads[0].reason


def test_a_claim_for_one_node_or_one_pod_matters_only_where_pods_overlap():
    def found(mode, replicas):
        web = workload(pod=spec(volumes=claiming("files")), replicas=replicas)
        return fit([*nodes(9), DISKS], web, claim("files", mode)).verdict

    assert (
        found("ReadWriteOnce", 1)
        == found("ReadWriteOncePod", 1)
        == found("ReadWriteOnce", 2)
        == "fits"
    )
    assert found("ReadWriteOncePod", 2) == "unknown"


def test_a_pod_waits_for_a_missing_class_and_one_with_an_unsaved_claim_may_not_move():
    pod, saved = (
        spec(volumes=claiming("files")),
        (storage_class(), claim("files", storageClassName="fast")),
    )
    (backlog,) = planning.pending(snapshot_of(*nodes(9), *saved, *running([None], pod=pod)))
    assert (backlog.placed, backlog.reason) == (0, "the storage class fast doesn't exist")
    snapshot = snapshot_of(*nodes(9, 9), claim("other"), *running([0], pod=pod))
    assert planning.drain(snapshot, ["n0"]).verdict == "unknown"


def test_two_workloads_cant_share_a_claim_for_one_pod():
    both = [workload(name=name, pod=spec(volumes=claiming("files"))) for name in "ab"]
    assert fit([*nodes(9), DISKS], *both, claim("files", "ReadWriteOncePod")).doubts == (
        "that a ReadWriteOncePod claim serves one pod at a time: "
        "shop/Deployment/a, shop/Deployment/b",
    )


def test_a_volume_that_wasnt_saved_is_where_the_old_pods_run():
    pod = spec(volumes=claiming("files"))
    saved = [*nodes(1, 9), claim("files", volumeName="unsaved"), *running([0], pod=pod)]
    assert counts(fit(saved, workload(pod=pod))) == ("unknown", 0)


def test_the_claims_of_a_template_exist_for_the_pods_that_name_them():
    db = stateful()
    db["spec"]["template"]["spec"]["volumes"] = [claiming("data")[0] | {"name": "data"}]
    for name, fits in (("data-web-1", True), ("data-web-2", False)):
        backup = workload("Job", "backup", spec(volumes=claiming(name)))
        assert fit([*nodes(9), claim("other"), DISKS], backup, db).fits is fits


def test_a_volume_may_be_set_aside_for_a_claim():
    volume = thing(
        "PersistentVolume", "v", spec={"claimRef": {"namespace": "shop", "name": "files"}}
    )
    volume["metadata"]["labels"] = {ZONE: "a"}
    web = workload(pod=spec(volumes=claiming("files")), replicas=2)
    found = fit([*nodes(1, 9), storage_class()], web, volume, claim("files", storageClassName=""))
    assert counts(found) == ("short", 1)


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        (quota(requests_storage="20Gi"), None),
        (quota(requests_storage="19Gi"), "a quota on requests.storage"),
        (quota(persistentvolumeclaims=1), "a quota on persistentvolumeclaims"),
        (quota(**{"count/statefulsets.apps": 0}), "a quota on count/statefulsets.apps"),
        (quota(**{"count/deployments.apps": 0}), None),
        (claim_bounds(max={"storage": "10Gi"}), None),
        (claim_bounds(max={"storage": "9Gi"}), "outside the bounds of a LimitRange: shop/r"),
    ],
)
def test_a_limit_on_new_objects_is_a_doubt_only_where_it_may_bind(limit, words):
    rollout = fit([*nodes(9), DISKS, limit], stateful(resources={"requests": {"storage": "10Gi"}}))
    assert rollout.fits if words is None else words in rollout.doubts[0]


def on_a_claim(mode="ReadWriteOnce", **volume):
    """A pod of web runs on n0, and its volume could be attached to any node."""
    volume = volume or {"csi": {"driver": "disks"}}
    disk = thing("PersistentVolume", "disk", spec={"claimRef": {"uid": "1"}, **volume})
    return disk, claim("files", mode, volumeName="disk"), *running([0], pod=WITH_FILES)


def test_a_rolling_deployment_hangs_on_a_claim_for_one_node():
    def rollout(cpus, saved=None, **fields):
        return fit([*nodes(*cpus), *(saved or on_a_claim())], workload(pod=WITH_FILES, **fields))

    (web,) = (found := rollout([9, 9])).workloads
    assert found.verdict == "tight" and "n0" in web.reason and "Recreate" in web.remedy
    assert rollout([1, 9]).good_runs == 0
    assert rollout([9]).fits and rollout([9, 9], strategy={"type": "Recreate"}).fits
    assert rollout([9, 9], on_a_claim("ReadWriteMany")).fits
    assert rollout([9, 9], on_a_claim(nfs={})).fits


def test_a_claim_for_one_node_stays_attached_to_a_node_that_fails():
    snapshot = snapshot_of(*nodes(9, 9), *on_a_claim())
    assert planning.drain(snapshot, ["n0"]).ok
    assert planning.lose(snapshot, {HOSTNAME: "n0"}, deleted=True).ok
    ((_, reason),) = planning.lose(snapshot, {HOSTNAME: "n0"}).stranded
    assert "stays attached" in reason


def test_pods_that_share_a_claim_for_one_node_may_not_move_together():
    other = running([0], name="other", pod=WITH_FILES)
    scenario = planning.drain(snapshot_of(*nodes(9, 9, 9), *on_a_claim(), *other), ["n0"])
    assert scenario.verdict == "unknown" and "can all have it" in scenario.unmodelled[0]


def test_limits_on_attached_volumes():
    def limited(node, count):
        drivers = [{"name": "disks", "allocatable": {"count": count}}]
        return thing("CSINode", node, None, "storage.k8s.io/v1", spec={"drivers": drivers})

    def rollout(replicas, *saved):
        disks = storage_class(is_default=True, provisioner="disks")
        return counts(fit([*nodes(99, 99), disks, *saved], stateful(replicas=replicas)))

    limits = limited("n0", 3), limited("n1", 2)
    assert rollout(5, *limits) == ("fits", 5) and rollout(6, *limits) == ("short", 5)
    assert rollout(8) == ("fits", 8) and rollout(17) == ("unknown", 17)
    assert rollout(17, limited("n0", 25), limited("n1", 25)) == ("fits", 17)


def test_a_quota_in_the_release_still_counts_what_is_in_use():
    limit, ten = quota(requests_storage="30Gi"), {"resources": {"requests": {"storage": "10Gi"}}}
    in_use = [limit | {"status": {"used": {"requests.storage": "20Gi"}}}]
    for saved in (in_use, [claim("a", **ten), claim("b", **ten)]):
        assert fit([*nodes(9), DISKS, *saved], limit, stateful(replicas=1, **ten)).fits
        assert fit([*nodes(9), DISKS, *saved], limit, stateful(replicas=2, **ten)).doubts


def test_a_claim_that_is_being_deleted_is_a_doubt():
    disk, files, pod = on_a_claim()
    files["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    scenario = planning.drain(snapshot_of(*nodes(9, 9), disk, files, pod), ["n0"])
    assert "being deleted" in scenario.unmodelled[0]


def test_a_driver_that_attaches_nothing_serves_any_node():
    driver = thing("CSIDriver", "disks", None, "storage.k8s.io/v1", spec={"attachRequired": False})
    assert fit([*nodes(1, 9), driver, *on_a_claim()], workload(pod=WITH_FILES)).fits


def test_pods_that_wait_or_that_a_peak_adds_may_not_get_a_claim_that_is_in_use(tmp_path):
    (types := tmp_path / "types.csv").write_text("name,cpus\nm,9\n")
    waiting = running([None], name="other", pod=WITH_FILES)
    (backlog,) = planning.pending(snapshot_of(*nodes(1, 9), *on_a_claim(), *waiting))
    assert "can all have it" in backlog.unmodelled[0]
    scaled = snapshot_of(*nodes(1, 9), *on_a_claim(), autoscaler(1, 3))
    assert planning.size(scaled, types).ok and not planning.size(scaled, types, peak=True).ok
    limited = snapshot_of(*nodes(9), *running([0]), autoscaler(1, 3), quota(pods=2))
    assert "the quota shop/team" in planning.size(limited, types, peak=True).unmodelled[0]


def test_a_new_node_gets_a_storage_drivers_label_for_its_zone(tmp_path):
    (types := tmp_path / "types.csv").write_text("name,cpus,zone\nm,9,a\n")
    (full,) = nodes(0)
    full["metadata"]["labels"]["disks.example.com/zone"] = "a"
    waiting = running([None], pod=spec(nodeSelector={"disks.example.com/zone": "a"}))
    assert planning.size(snapshot_of(full, *waiting), types).buy == {"m": 1}
