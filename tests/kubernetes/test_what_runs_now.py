"""How the saved workloads, pods and nodes bear on a release."""

import pytest
from random_releases import thing
from releases import (
    UNREADY,
    apart,
    counts,
    fit,
    nodes,
    quota,
    rolling,
    running,
    snapshot_of,
    spec,
    unreachable,
    workload,
)
from snapshots import namespace, node

from resalg import planning


def imaged(image, **more):
    pod = spec(**more)
    pod["containers"][0]["image"] = image
    return pod


def test_a_template_that_hasnt_changed_restarts_nothing():
    old = imaged("web:1", affinity=apart())
    as_saved = old | {"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "securityContext": {}}
    saved = [*nodes(9, 9), *running([0, 1], pod=old), workload(pod=as_saved, replicas=2)]
    same = fit(saved, workload(pod=old, replicas=2))
    assert same.fits and same.workloads[0].replaces == 0
    assert counts(fit(saved, workload(pod=old, replicas=3))) == ("short", 2)
    assert not fit(saved, workload(pod=imaged("web:2", affinity=apart()), replicas=2)).fits
    midway = saved[-1] | {"status": {"replicas": 2, "updatedReplicas": 1}}
    assert not fit([*saved[:-1], midway], workload(pod=old, replicas=2)).fits


def test_a_paused_deployment_doesnt_roll():
    saved, new = [*nodes(9), *running([0]), workload(paused=True)], imaged("web:2")
    rollout = fit(saved, workload(pod=new))
    assert not rollout.fits and "paused" in rollout.workloads[0].reason
    assert fit(saved, workload(pod=new, paused=False)).fits
    assert not fit(nodes(9), workload(paused=True)).fits


def test_a_container_that_only_the_running_pods_have_is_added():
    proxy = {"name": "proxy", "resources": {"requests": {"cpu": "1"}}}
    meshed = spec() | {"containers": [*spec()["containers"], proxy]}
    saved, recreate = [*nodes(6), *running([0], pod=meshed)], {"type": "Recreate"}
    new = workload(pod=imaged("web:2"), replicas=4, strategy=recreate)
    assert counts(fit(saved, new)) == counts(fit([*saved, workload()], new)) == ("short", 3)
    assert fit([*saved, workload(pod=meshed)], new).fits  # it was the template's, and is dropped


def test_an_unreachable_node_uses_up_what_a_daemon_set_may_have_down():
    dead, *others = nodes(9, 9, 9)
    saved = [unreachable(dead), *others, *running([0, 1, 2], "DaemonSet")]
    tolerant = spec(tolerations=[{"operator": "Exists"}])
    rollout = fit(saved, workload("DaemonSet", pod=tolerant))
    assert rollout.workloads[0].placed == 0 and "unreachable" in rollout.workloads[0].reason


@pytest.mark.parametrize("kind", ["DaemonSet", "Deployment"])
def test_a_quota_is_slow_to_forget_a_pod_on_an_unreachable_node(kind):
    dead, *others = nodes(9, 9, 9)
    saved = [unreachable(dead), *others, *running([0, 1, 2], kind)]
    surging = {"updateStrategy": rolling(1, 0)}
    if kind == "Deployment":
        surging = {"strategy": rolling(1, 0), "replicas": 2}
    assert fit([*saved, quota(pods=4)], workload(kind, **surging)).fits
    rollout = fit([*saved, quota(pods=3)], workload(kind, **surging))
    assert counts(rollout) == ("tight", 2) and "some minutes" in rollout.workloads[0].reason


def test_a_stateful_set_need_not_wait_for_a_spare_pod_that_never_ends():
    *others, dead = nodes(9, 9, 9)
    saved = [*others, unreachable(dead), *running([0, 1, 2], "StatefulSet")]
    assert fit(saved, workload("StatefulSet", replicas=2, podManagementPolicy="Parallel")).fits
    assert not fit(saved, workload("StatefulSet", replicas=2)).fits


def test_a_stateful_set_waits_for_a_pod_that_isnt_ready_or_never_ends():
    dead, *others = nodes(9, 9, 9)
    first, *rest = running([0, 1, 2], "StatefulSet")
    ending = first | {"metadata": first["metadata"] | {"deletionTimestamp": "2026-01-01T00:00:00Z"}}
    new = workload("StatefulSet", replicas=3)
    assert fit([dead, *others, ending, *rest], new).fits
    for saved in ([unreachable(dead), ending], [dead, first | {"status": UNREADY}]):
        rollout = fit([*saved, *others, *rest], new)
        assert (rollout.good_runs, rollout.workloads[0].placed) == (0, 0)


def test_a_deployment_replaces_a_pod_that_isnt_ready():
    pods = [pod | {"status": UNREADY} for pod in running([0, 0])]
    assert fit([*nodes(9), *pods], workload(replicas=2)).fits


def test_whether_a_stateful_set_takes_down_two_at_once_depends_on_the_version():
    saved = [*nodes(9, 9), *running([0, 1], "StatefulSet", pod=spec(affinity=apart()))]
    two = {"updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}, "replicas": 2}
    assert fit(saved, workload("StatefulSet", **two)).fits
    together = spec(affinity=apart(side="podAffinity"))
    assert "maxUnavailable" in fit(saved, workload("StatefulSet", pod=together, **two)).doubts[0]


@pytest.mark.parametrize(
    ("spare", "priority", "kind", "words"),
    [
        (1, 0, "Deployment", None),
        (0, -1, "Deployment", None),
        (0, 0, "Deployment", "short of cpus"),
        (1, 0, "Job", "its Job wasn't saved"),
    ],
)
def test_a_victim_must_start_again_unharmed(spare, priority, kind, words):
    saved = [*nodes(2, spare), *running([0], kind, "low", spec(priority=priority))]
    rollout = fit(saved, workload(pod=spec(2, priority=9)))
    assert [pod.name for pod in rollout.preempted] == ["shop/low-0"]
    assert rollout.verdict == ("tight" if words else "fits")
    assert not words or words in rollout.stranded[0][1]


def test_a_rollout_that_a_quota_keeps_refusing_crawls():
    def rollout(hard):
        saved = [*nodes(99), *running([0] * 7), quota(pods=hard)]
        return fit(saved, workload(replicas=7, strategy=rolling(1, 1)))

    assert rollout(8).fits
    assert counts(rollout(7)) == ("tight", 7) and "keeps refusing" in rollout(7).workloads[0].reason


def test_memory_counts_to_the_byte():
    def verdict(total, *sizes):
        asking = ({"containers": [{"resources": {"requests": {"memory": size}}}]} for size in sizes)
        manifests = [workload(name=f"w{n}", pod=pod) for n, pod in enumerate(asking)]
        return fit([node("n0", {"memory": total})], *manifests).verdict

    assert verdict("1G", "1G") == "fits" and verdict("1G", "1000000001") == "short"
    assert verdict("1G", "600M", "400M") == "fits" and verdict("1G", "600M", "400000001") != "fits"


def test_a_class_that_was_deleted_makes_no_new_pod():
    classed = spec(priorityClassName="gone", priority=5)
    saved = [*nodes(9, 9), *running([0], pod=classed), thing("PriorityClass", "other")]
    assert counts(fit(saved, workload(pod=spec(priorityClassName="gone")))) == ("short", 0)
    assert "doesn't exist" in planning.drain(snapshot_of(*saved), ["n0"]).stranded[0][1]


def test_a_quota_on_a_devices_limits_binds_nothing():
    gpus, asking = node("n0", {"nvidia.com/gpu": "4"}), spec(1, {"nvidia.com/gpu": 1})
    for side, expected in (("limits", ("fits", 3)), ("requests", ("short", 1))):
        saved = [gpus, quota(**{f"{side}.nvidia.com/gpu": 1})]
        assert counts(fit(saved, workload(pod=asking, replicas=3))) == expected


def test_a_default_request_above_the_pods_own_is_a_doubt():
    defaults = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "2"}}]}
    saved = [*nodes(9), thing("LimitRange", "r", "shop", spec=defaults)]
    assert fit(saved, workload(pod=spec(0, resources={"requests": {"cpu": 1}}))).doubts
    assert fit(saved, workload(pod=spec(0, resources={"requests": {"cpu": 2}}))).fits


def test_a_new_pod_preempts_while_the_old_one_is_still_ending():
    urgent = spec(priority=9)
    saved = [*nodes(1, 1), *running([0], pod=urgent), *running([1], "Job", "fragile")]
    rollout = fit(saved, workload(pod=urgent, strategy=rolling(0, 1)))
    assert rollout.verdict == "tight" and rollout.good_runs and rollout.stranded
    assert fit(saved, workload(pod=urgent, strategy={"type": "Recreate"})).fits


def marked(item, key, value):
    item["spec"]["template"]["metadata"]["annotations"] = {key: value}
    return item


def test_a_sidecar_that_is_asked_for_and_that_no_pod_shows_is_a_doubt():
    saved = [*nodes(9, 9), *running([0]), workload()]
    for key in ("linkerd.io/inject", "dapr.io/enabled", "vault.hashicorp.com/agent-inject"):
        assert "sidecar" in fit(saved, marked(workload(), key, "true")).doubts[0]
    saved.append(namespace("shop", **{"istio-injection": "enabled"}))
    assert fit(saved, workload(pod=imaged("web:2"))).doubts
    assert fit(saved, marked(workload(), "sidecar.istio.io/inject", "false")).fits
    assert "sidecar" in planning.drain(snapshot_of(*saved), ["n0"]).unmodelled[0]


def test_one_pod_with_a_sidecar_shows_that_the_next_ones_get_it():
    proxy = {"name": "istio-proxy", "resources": {"requests": {"cpu": "1"}}}
    newer, _ = running([0, 0], pod=spec() | {"containers": [*spec()["containers"], proxy]})
    saved = [*nodes(3, 1), newer, running([1, 1])[1], workload(replicas=2)]
    assert planning.drain(snapshot_of(*saved), ["n1"]).verdict == "short"
    job = workload("Job", "once")
    assert fit(saved, job).verdict == "short"
    assert fit(saved, marked(job, "sidecar.istio.io/inject", "false")).fits


def claims_of(size):
    return [{"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": size}}}}]


@pytest.mark.parametrize(
    ("kind", "field", "saved", "same", "other"),
    [
        (
            "StatefulSet",
            "volumeClaimTemplates",
            claims_of("1Gi"),
            claims_of("1024Mi"),
            claims_of("2Gi"),
        ),
        ("StatefulSet", "podManagementPolicy", "OrderedReady", None, "Parallel"),
        (
            "Deployment",
            "selector",
            *({"matchLabels": {"app": name}} for name in ("web", "web", "w")),
        ),
        ("Job", "template", *({"spec": imaged(image)} for image in ("a:1", "a:1", "a:2"))),
    ],
)
def test_a_change_that_the_api_server_refuses_is_a_doubt(kind, field, saved, same, other):
    def doubts(value):
        return " ".join(
            fit(
                [*nodes(9), workload(kind, **{field: saved})], workload(kind, **{field: value})
            ).doubts
        )

    assert f"its {field}" in doubts(other) and "a change" not in doubts(same)
