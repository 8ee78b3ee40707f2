"""Each controller's way through a release, on cases small enough to work out by hand."""

import pickle

import pytest
from random_releases import ZONE, thing
from releases import (
    apart,
    autoscaler,
    counts,
    fit,
    nodes,
    quota,
    rolling,
    running,
    snapshot_of,
    spec,
    workload,
)

from resalg import Cluster, LimitExceeded, ParseError, Request, ResourceError, Task, planning

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")


@pytest.mark.parametrize("pod", [spec(2), spec(affinity=apart()), spec(port=80)])
def test_old_pods_hold_their_room_their_ports_and_their_anti_affinity(pod):
    saved = [*nodes(2, 2, 2), *running([0, 1, 2], pod=pod)]
    stalled = fit(saved, workload(pod=pod, replicas=3))
    (web,) = stalled.workloads
    assert (stalled.verdict, stalled.good_runs, web.placed, web.replaces) == ("unknown", 0, 0, 3)
    assert web.reason.endswith("while the old pods run") and web.remedy == "maxUnavailable: 1"
    for strategy in (rolling(1, 1), rolling(0, 0), rolling("1%", "34%"), {"type": "Recreate"}):
        assert fit(saved, workload(pod=pod, replicas=3, strategy=strategy)).fits
    assert not fit(saved, workload(pod=pod, replicas=3, strategy=rolling("1%", "33%"))).fits


def test_a_remedy_is_given_only_if_it_works():
    saved = [*nodes(4), *running([0] * 4)]
    (web,) = fit(saved, workload(pod=spec(4), replicas=1, strategy=rolling(1, 0))).workloads
    assert web.remedy == "maxUnavailable: 1"
    saved = [*nodes(4), *running([0] * 2, pod=spec(affinity=apart("new")))]
    renamed = workload(replicas=2)
    renamed["spec"]["template"]["metadata"]["labels"] = {"app": "new"}
    assert fit(saved, renamed).workloads[0].remedy == "strategy type Recreate"
    assert fit(nodes(53, 31), *RACERS).workloads[1].remedy is None


RACERS = workload(name="small", pod=spec(30)), workload(name="large", pod=spec(50))


def test_a_release_that_depends_on_luck_is_tight_whatever_the_order_of_its_documents():
    for manifests in (RACERS, RACERS[::-1]):
        rollout = fit(nodes(53, 31), *manifests)
        assert rollout.verdict == "tight" and 0 < rollout.good_runs < rollout.runs
        assert sum(outcome.placed for outcome in rollout.workloads) == 1


def test_a_packing_that_no_run_finds_is_tight():
    sizes = {"a": 7, "b": 3, "c": 5, "d": 4, "e": 6}
    manifests = [workload(name=n, pod=spec(c), replicas=4 + 4 * (c == 5)) for n, c in sizes.items()]
    rollout = fit(nodes(*[10] * 12), *manifests)
    assert (rollout.verdict, rollout.good_runs) == ("tight", 0)


def test_a_larger_count_is_first_given_to_the_old_pods():
    saved = [*nodes(4), *running([0], pod=spec(2))]
    assert fit(saved, workload(replicas=2, strategy=rolling(1, 0))).verdict == "tight"


def test_a_spread_that_old_pods_satisfy_is_not_proved_short():
    spread = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    pod = spec(
        2, topologySpreadConstraints=[spread | {"labelSelector": {"matchLabels": {"app": "web"}}}]
    )
    manifest = workload(pod=pod, replicas=2, strategy=rolling(2, 0))
    assert fit(nodes(4, 1), manifest).verdict == "short"
    assert fit([*nodes(4, 1), *running([1, 1], pod=spec(0.5))], manifest).verdict in (
        "fits",
        "tight",
    )


def test_pods_that_wait_already_compete_and_a_workloads_own_are_replaced():
    assert fit([*nodes(1), *running([None], name="other")], workload()).verdict == "tight"
    assert fit([*nodes(2), *running([None], pod=spec(9))], workload()).fits


@pytest.mark.parametrize(
    ("saved", "fields", "options", "wanted"),
    [
        ([], {}, {}, 1),
        (running([0] * 3), {}, {}, 3),
        ([*running([0]), workload(replicas=4)], {}, {}, 4),
        ([autoscaler(2, 5)], {}, {}, 2),
        ([autoscaler(2, 5)], {"replicas": 9}, {}, 5),
        ([autoscaler(2, 5)], {"replicas": 0}, {}, 0),
        ([autoscaler(2, 5)], {"replicas": 3}, {"peak": True}, 5),
        ([autoscaler(2, 5)], {}, {"peak": True, "replicas": {"Deployment/web": 7}}, 7),
    ],
)
def test_replicas(saved, fields, options, wanted):
    assert counts(fit([*nodes(99), *saved], workload(**fields), **options)) == ("fits", wanted)


def test_the_releases_autoscaler_replaces_the_saved_one():
    assert counts(fit([*nodes(9), autoscaler(5, 5)], workload(), autoscaler(2, 3))) == ("fits", 2)


def test_other_workloads_grow_at_the_peak_too():
    saved = [*nodes(3), *running([0], name="api"), autoscaler(1, 3, "api")]
    assert fit(saved, workload()).fits and fit(saved, workload(), peak=True).verdict == "tight"
    assert "Deployment/api" in fit(saved, workload(), autoscaler(3, 3, "api")).doubts[0]


def stateful(pod=None, **fields):
    return workload("StatefulSet", pod=pod, **fields)


OLD_SET = [*nodes(1, 1, 2), *running([0, 1, 2], "StatefulSet")]


@pytest.mark.parametrize(
    ("fields", "expected", "replaced"),
    [
        ({"replicas": 3}, ("short", 1), 3),
        ({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}}, ("fits", 3), 1),
        ({"replicas": 3, "updateStrategy": {"type": "OnDelete"}}, ("fits", 3), 0),
        ({"replicas": 1}, ("fits", 1), 3),
        ({"replicas": 1, "ordinals": {"start": 2}}, ("fits", 1), 3),
    ],
)
def test_a_stateful_set_replaces_from_the_highest_ordinal_down(fields, expected, replaced):
    rollout = fit(OLD_SET, stateful(spec(2), **fields))
    assert (counts(rollout), rollout.workloads[0].replaces) == (expected, replaced)


def test_a_missing_pod_below_the_partition_is_made_as_the_old_ones_were():
    manifest = stateful(spec(9), replicas=4, updateStrategy={"rollingUpdate": {"partition": 4}})
    assert counts(fit(OLD_SET, manifest)) == ("fits", 4)


def test_an_old_pod_that_waits_blocks_an_ordered_set_but_not_a_parallel_one():
    saved = [*nodes(2), *running([None], "StatefulSet", pod=spec(9))]
    assert counts(fit(saved, stateful())) == ("unknown", 0)
    assert fit(saved, stateful(podManagementPolicy="Parallel")).fits


@pytest.mark.parametrize(
    ("kind", "label", "fields"),
    [
        ("StatefulSet", "apps.kubernetes.io/pod-index", {"replicas": 3}),
        (
            "Job",
            "batch.kubernetes.io/job-completion-index",
            {"parallelism": 3, "completionMode": "Indexed"},
        ),
    ],
)
def test_pods_have_their_index_as_a_label(kind, label, fields):
    affinity = apart()
    assert not fit(nodes(9), workload(kind, pod=spec(affinity=affinity), **fields)).fits
    next(iter(affinity["podAntiAffinity"].values()))[0]["matchLabelKeys"] = [label]
    assert fit(nodes(9), workload(kind, pod=spec(affinity=affinity), **fields)).fits


def daemons(pod, **strategy):
    return workload("DaemonSet", pod=pod, updateStrategy=strategy)


def test_a_daemon_set_goes_node_by_node():
    saved = [*nodes(2, 2, 1), *running([0, 1, 2], "DaemonSet")]
    assert counts(fit(saved, daemons(spec()))) == ("fits", 3)
    assert counts(fit(saved, daemons(spec(9), type="OnDelete"))) == ("fits", 3)
    assert counts(fit(saved, daemons(spec(2)))) == ("short", 0)
    assert counts(fit(saved, daemons(spec(2), **rolling(0, 2)))) == ("short", 2)
    assert counts(fit(saved, daemons(spec(2)), where=f"{ZONE}!=c")) == ("fits", 2)
    (web,) = fit(saved, daemons(spec(), **rolling(1, 0))).workloads
    assert "missing (n2)" in web.reason and web.remedy.startswith("maxSurge: 0")


def test_a_pod_that_names_its_node_ignores_no_schedule_taints_only():
    for effect, fits in (("NoSchedule", True), ("NoExecute", False)):
        tainted = nodes(1, taints=[{"key": "k", "effect": effect}])
        assert fit(tainted, workload(pod=spec(nodeName="n0"))).fits is fits


def test_a_higher_priority_preempts_unless_it_may_not():
    saved = [*nodes(2), *running([0, 0], name="spare", pod=spec(priority=-1))]
    rollout = fit(saved, workload())
    assert rollout.fits and [item.task.owner for item in rollout.preempted] == ["Deployment/spare"]
    polite = thing("PriorityClass", "polite", value=9, preemptionPolicy="Never")
    assert not fit([*saved, polite], workload(pod=spec(priorityClassName="polite"))).fits
    assert not fit(saved, workload(pod=spec(affinity=apart("spare", side="podAffinity")))).fits


def test_a_preempted_workload_of_the_release_starts_again_but_a_bare_pod_doesnt():
    urgent = workload(name="urgent", pod=spec(2, priority=9))
    assert fit(nodes(2, 1), urgent, workload()).fits
    rollout = fit(nodes(2, 1), urgent, thing("Pod", "bare", "shop", spec=spec()))
    assert rollout.verdict == "tight" and "no controller" in rollout.workloads[1].reason


@pytest.mark.parametrize(
    ("hook", "size", "expected"),
    [
        ("test", 9, ("fits", 2)),
        ("pre-delete, post-rollback", 9, ("fits", 2)),
        ("pre-install,pre-upgrade", 2, ("fits", 2, 1)),
        ("pre-upgrade", 3, ("short", 2, 0)),
        ("post-install", 1, ("short", 2, 0)),
        ("pre-install,post-install", 0, ("fits", 2, 1)),
    ],
)
def test_helms_hooks_run_alone_or_never(hook, size, expected):
    job = workload("Job", "hook", spec(size), hook=hook)
    assert counts(fit(nodes(2), workload(replicas=2), job)) == expected


def test_a_namespace_is_given_to_the_objects_without_one():
    saved, web = [*nodes(3), *running([0, 0])], workload(replicas=2, namespace=None)
    homeless = quota(pods=1) | {"metadata": {"name": "team"}}
    with pytest.warns(match="pass -n shop"):
        assert counts(fit(saved, web)) == ("unknown", 1)
    assert fit(saved, web, namespace="shop").fits
    assert not fit(saved, web, homeless, namespace="shop").fits


def test_nothing_is_changed_and_the_answer_is_always_the_same():
    snapshot = snapshot_of(*nodes(53, 31), *running([0], name="small"))
    before, first = snapshot.cluster.running(), planning.fit(snapshot, list(RACERS))
    assert first == planning.fit(snapshot, list(RACERS)) == pickle.loads(pickle.dumps(first))
    assert snapshot.cluster.running() == before


def test_a_plain_cluster_takes_manifests_too():
    cluster = Cluster({"a": "cpus:3"})
    cluster.start(Task(Request(cpus=2), priority=-1))
    rollout = planning.fit(cluster, workload(pod=spec(priority=1), replicas=2))
    assert (rollout.fits, len(rollout.preempted), rollout.unseen) == (True, 1, ())


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_very_many_replicas(kind):
    rollout = fit(nodes(9, 9), workload(kind, replicas=2**31 - 1))
    assert (*counts(rollout), rollout.runs) == ("short", 18, 1)
    with pytest.raises(LimitExceeded, match="1,000,000 pods"):
        planning.fit(Cluster({"a": "cpus:1e9"}), workload(kind, replicas=1_000_001))


def test_many_like_pods_are_bound_a_part_at_a_time():
    assert counts(planning.fit(Cluster({"a": "cpus:1200"}), workload(replicas=1200))) == (
        "fits",
        1200,
    )


@pytest.mark.parametrize(
    ("fields", "options", "error", "message"),
    [
        ({"strategy": {"type": "Rolling"}}, {}, ParseError, r"spec\.strategy\.type: 'Rolling'"),
        ({"strategy": rolling("a few", 1)}, {}, ParseError, r"spec\.strategy has 'a few'"),
        ({"strategy": rolling(-1, 1)}, {}, ParseError, "number of pods"),
        ({}, {"replicas": {"wob": 1}}, ResourceError, "'wob' names no workload"),
        ({}, {"replicas": {"web": -1}}, ResourceError, "negative"),
        ({}, {"replicas": {"web": 1.5}}, TypeError, "an integer"),
        ({}, {"namespace": 1}, TypeError, "namespace"),
    ],
)
def test_bad_input(fields, options, error, message):
    with pytest.raises(error, match=message):
        fit(nodes(1), workload(**fields), **options)


def test_a_hook_that_runs_first_doesnt_see_the_rest_of_the_release():
    def verdict(*more, **pod):
        hook = workload("Job", "hook", spec(**pod), hook="pre-install")
        return fit([*nodes(9), thing("PriorityClass", "other")], hook, *more).verdict

    high = thing("PriorityClass", "high")
    assert verdict(high, priorityClassName="high") == "short"
    high["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    assert verdict(high, priorityClassName="high") == "unknown"  # by the hooks' weights
    assert verdict(quota(pods=0)) == "fits"


def test_an_old_pod_that_a_hook_preempts_is_still_one_pod():
    hook = workload("Job", "hook", spec(2, priority=9), hook="pre-upgrade")
    assert fit([*nodes(2), *running([0])], hook, workload()).fits


def test_a_gated_pod_is_no_rival():
    gated = running([None], name="other", pod=spec(schedulingGates=[{"name": "queue"}]))
    assert fit([*nodes(1), *gated], workload()).fits


def test_the_peak_of_other_workloads_takes_quota_too():
    saved = [*nodes(99), *running([0], name="api"), autoscaler(1, 3, "api"), quota(pods=3)]
    assert fit(saved, workload(), peak=True).verdict == "tight"
    assert fit(saved, workload(), autoscaler(2, 2, "api"), peak=True).doubts


def test_a_priority_class_that_wasnt_saved():
    saved, urgent = (
        [*nodes(1, 0), *running([0], name="low", pod=spec(priority=-1))],
        spec(priorityClassName="high"),
    )
    assert fit(saved, workload(pod=urgent)).verdict == "unknown"
    known = running([1], name="known", pod=spec(0, priorityClassName="high", priority=9))
    assert fit([*saved, *known], workload(pod=urgent)).fits


def test_nothing_is_short_because_of_a_pod_that_is_terminating():
    (going,) = running([0], name="other")
    going["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    assert fit([*nodes(1), going, quota(pods=1)], workload()).verdict == "unknown"


def test_what_a_chart_leaves_unset_is_null():
    pod = spec(volumes=None, affinity=None, tolerations=None)
    pod["containers"][0]["resources"] = {"requests": {"cpu": None}, "limits": None}
    assert fit(nodes(1), stateful(pod, replicas=None, ordinals={"start": None})).fits
