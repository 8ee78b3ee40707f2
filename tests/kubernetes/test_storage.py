"""Claims tie pods to zones."""

import pytest
from random_releases import ZONE, thing
from releases import (
    apart,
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


def claim(name, mode="ReadWriteOnce", **fields):
    return thing("PersistentVolumeClaim", name, "shop", spec={"accessModes": [mode], **fields})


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
    assert counts(fit([*nodes(1, 9), *bound("data-web-0", "a")], stateful())) == ("fits", 2)


def test_a_claim_that_wasnt_saved_is_where_its_pod_runs():
    saved = [*nodes(1, 9), *running([0], "StatefulSet")]
    assert counts(fit(saved, stateful(2, replicas=1))) == ("unknown", 0)


NO_PROVISIONER = storage_class(provisioner="kubernetes.io/no-provisioner")
FREE = thing("PersistentVolume", "free", spec={"storageClassName": "disks"})


@pytest.mark.parametrize(
    ("saved", "name", "expected", "words"),
    [
        ([], "disks", ("fits", 2), "no storage class was saved"),
        ([storage_class(zones=["b"])], "disks", ("fits", 2), ""),
        ([storage_class(zones=["a"])], "disks", ("short", 1), "its volume is out of reach"),
        ([storage_class(zones=["a"], is_default=True)], None, ("short", 1), "out of reach"),
        ([storage_class()], None, ("short", 0), "no default"),
        ([storage_class(is_default=True)], "", ("short", 0), "no storage class"),
        ([storage_class()], "fast", ("short", 0), "the storage class fast doesn't exist"),
        ([NO_PROVISIONER, *bound("other", "a")], "disks", ("short", 0), "no free volume"),
        ([NO_PROVISIONER, FREE], "disks", ("unknown", 2), "which free volume"),
        ([NO_PROVISIONER], "disks", ("unknown", 2), "has a free volume"),
        ([thing("StorageClass", "disks")], "disks", ("fits", 2), "before its pod lands"),
    ],
)
def test_a_new_claim_goes_by_its_class(saved, name, expected, words):
    rollout = fit([*nodes(1, 9), *saved], stateful(storageClassName=name))
    (web,) = rollout.workloads
    assert counts(rollout) == expected and words in f"{web.reason} {web.unmodelled}"


def test_a_new_claim_that_replicas_share_stays_where_the_first_lands():
    web = workload(pod=spec(volumes=claiming("files"), affinity=apart()), replicas=2)
    assert counts(fit(nodes(9, 9), web, claim("files"))) == ("unknown", 1)
    assert fit(nodes(9, 9), web, claim("files", "ReadWriteMany")).fits


def test_a_claim_must_exist_if_claims_were_saved():
    web = workload(pod=spec(volumes=claiming("files")))
    assert "unlisted claim shop/files" in " ".join(fit(nodes(9), web).unmodelled)
    assert "doesn't exist" in fit([*nodes(9), claim("other")], web).workloads[0].reason


def test_a_claim_for_one_node_or_one_pod_matters_only_where_pods_overlap():
    def found(mode, replicas):
        web = workload(pod=spec(volumes=claiming("files")), replicas=replicas)
        rollout = fit(nodes(9), web, claim("files", mode))
        return rollout.verdict, "one node at a time" in " ".join(rollout.unmodelled)

    assert found("ReadWriteOnce", 1) == found("ReadWriteOncePod", 1) == ("fits", False)
    assert found("ReadWriteOnce", 2) == ("fits", True)
    assert found("ReadWriteOncePod", 2) == ("unknown", False)


def test_a_pod_waits_for_a_missing_class_but_one_that_runs_can_move():
    pod, saved = (
        spec(volumes=claiming("files")),
        (storage_class(), claim("files", storageClassName="fast")),
    )
    (backlog,) = planning.pending(snapshot_of(*nodes(9), *saved, *running([None], pod=pod)))
    assert (backlog.placed, backlog.reason) == (0, "the storage class fast doesn't exist")
    snapshot = snapshot_of(*nodes(9, 9), claim("other"), *running([0], pod=pod))
    assert planning.drain(snapshot, ["n0"]).verdict == "fits"


def test_two_workloads_cant_share_a_claim_for_one_pod():
    both = [workload(name=name, pod=spec(volumes=claiming("files"))) for name in "ab"]
    assert len(fit(nodes(9), *both, claim("files", "ReadWriteOncePod")).doubts) == 2


def test_a_volume_that_wasnt_saved_is_where_the_old_pods_run():
    pod = spec(volumes=claiming("files"))
    saved = [*nodes(1, 9), claim("files", volumeName="unsaved"), *running([0], pod=pod)]
    assert counts(fit(saved, workload(pod=pod))) == ("unknown", 0)


def test_the_claims_of_a_template_exist_for_the_pods_that_name_them():
    db = stateful()
    db["spec"]["template"]["spec"]["volumes"] = [claiming("data")[0] | {"name": "data"}]
    for name, fits in (("data-web-1", True), ("data-web-2", False)):
        backup = workload("Job", "backup", spec(volumes=claiming(name)))
        assert fit([*nodes(9), claim("other")], backup, db).fits is fits


def test_a_volume_may_be_set_aside_for_a_claim():
    volume = thing(
        "PersistentVolume", "v", spec={"claimRef": {"namespace": "shop", "name": "files"}}
    )
    volume["metadata"]["labels"] = {ZONE: "a"}
    web = workload(pod=spec(volumes=claiming("files")), replicas=2)
    found = fit([*nodes(1, 9), storage_class()], web, volume, claim("files", storageClassName=""))
    assert counts(found) == ("short", 1)


def test_limits_on_new_claims_are_footnotes():
    bounds = thing("LimitRange", "r", "shop", spec={"limits": [{"type": "PersistentVolumeClaim"}]})
    saved = [*nodes(9), bounds, quota(requests_storage="1Gi")]
    notes = " ".join(fit(saved, stateful(mode="ReadWriteMany")).unmodelled)
    assert "quota on requests.storage" in notes and "LimitRange shop/r" in notes
    assert not fit(saved, workload()).unmodelled
