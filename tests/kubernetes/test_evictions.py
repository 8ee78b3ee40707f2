"""What the controllers do in a drain or a failure, by hand-worked cases."""

import pytest
from random_releases import HOSTNAME, ZONE, thing
from releases import UNREADY, apart, claiming, nodes, quota, running, snapshot_of, spec, workload

from resalg import ResourceError, planning

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")
UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "operator": "Exists"}


def budget(name="pdb", app="web", **limit):
    selector = {"matchLabels": {"app": app}}
    return thing("PodDisruptionBudget", name, "shop", spec={"selector": selector, **limit})


def spread(key=ZONE, **more):
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", **more}
    return spec(
        topologySpreadConstraints=[rule | {"labelSelector": {"matchLabels": {"app": "web"}}}]
    )


def volume_in(zone):
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    reach = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    claim = thing("PersistentVolumeClaim", "data", "shop", spec={"volumeName": "disk"})
    return thing("PersistentVolume", "disk", spec=reach), claim


def drain(*items, **options):
    return planning.drain(snapshot_of(*items), ["n0"], **options)


def fail(*items, where=None, **options):
    return planning.lose(snapshot_of(*items), where or {HOSTNAME: "n0"}, **options)


def names(handles):
    return sorted((item[0] if isinstance(item, tuple) else item).name[5:] for item in handles)


@pytest.mark.parametrize(
    ("limit", "blocked"),
    [
        ({"minAvailable": 2}, 0),
        ({"minAvailable": 3}, 2),
        ({"minAvailable": "66%"}, 0),
        ({"minAvailable": "67%"}, 2),
        ({"maxUnavailable": 1}, 0),
        ({"maxUnavailable": "1%"}, 0),
        ({"maxUnavailable": 0}, 2),
    ],
)
def test_a_budget_lets_pods_go_one_after_another_or_not_at_all(limit, blocked):
    scenario = drain(*nodes(9, 9), *running([0, 0, 1]), budget(**limit))
    assert (scenario.verdict, len(scenario.moved), len(scenario.blocked)) == ("fits", 2, blocked)
    assert scenario.cautions.get("disruption budget") == (("shop/pdb",) if blocked else None)


def test_a_successor_that_finds_no_room_keeps_the_budget_spent():
    scenario = drain(*nodes(9, 1), *running([0, 0, 1]), budget(maxUnavailable=1))
    assert scenario.verdict == "short" and names(scenario.blocked) == ["web-0", "web-1"]


def test_a_pod_under_two_budgets_is_never_evicted():
    budgets = budget("one", minAvailable=0), budget("two", minAvailable=0)
    assert names(drain(*nodes(9, 9), *running([0, 1]), *budgets).blocked) == ["web-0"]


@pytest.mark.parametrize(
    ("status", "limit", "is_blocked"),
    [
        (UNREADY, {"minAvailable": 1}, False),
        (UNREADY, {"minAvailable": 2}, True),
        (UNREADY, {"minAvailable": 2, "unhealthyPodEvictionPolicy": "AlwaysAllow"}, False),
        ({"phase": "Pending"}, {"minAvailable": 2}, False),
    ],
)
def test_a_pod_that_isnt_ready(status, limit, is_blocked):
    sick, well = running([0, 1])
    scenario = drain(*nodes(9, 9), sick | {"status": status}, well, budget(**limit))
    assert bool(scenario.blocked) == is_blocked


def test_a_budget_plays_no_part_in_a_failure():
    scenario = fail(*nodes(9, 9), *running([0]), budget(maxUnavailable=0))
    assert (scenario.verdict, scenario.blocked, scenario.cautions) == ("fits", (), {})


@pytest.mark.parametrize(
    ("items", "reason", "once_deleted"),
    [
        (running([0], "StatefulSet"), "a StatefulSet replaces", "fits"),
        (running([0], pod=spec(tolerations=[UNREACHABLE])), "for good", "fits"),
        ([*running([0], pod=spec(volumes=claiming("data"))), *volume_in("a")], "volume", "short"),
        (running([0], pod=spec(nodeSelector={ZONE: "a"})), "selector", "short"),
        (running([0, 1, 2], pod=spread()), "zone a is lost", "fits"),
        (running([0, 1, 2], pod=spec(affinity=apart(key=ZONE))), "anti-affinity", "short"),
    ],
)
def test_what_pins_a_pod_and_what_only_lacks_room(items, reason, once_deleted):
    scenario = fail(*nodes(9, 3, 3), *items)
    assert (scenario.verdict, names(scenario.pinned)) == ("short", ["web-0"])
    assert reason in scenario.stranded[0][1] and scenario.pinned[0][1]
    assert fail(*nodes(9, 3, 3), *items, allow_pinned=True).verdict == "fits"
    assert fail(*nodes(9, 3, 3), *items, deleted=True).verdict == once_deleted
    large = running([0], name="large", pod=spec(4))
    scenario = fail(*nodes(9, 3, 3), *items, *large, allow_pinned=True)
    assert (scenario.verdict, names(scenario.pinned)) == ("short", ["web-0"])
    assert names(scenario.stranded) == ["large-0", "web-0"]


def test_a_pod_isnt_pinned_where_a_machine_would_help():
    zonal = *running([0], pod=spec(volumes=claiming("data"))), *volume_in("a")
    for items in (zonal, running([0], pod=spec(nodeSelector={"pool": "x"}))):
        scenario = fail(*nodes(9, 9, 9, 0), *items)
        assert (scenario.verdict, len(scenario.stranded), scenario.pinned) == ("short", 1, ())


def test_a_follower_is_pinned_only_if_its_peer_is():
    follower = running([0], name="fan", pod=spec(affinity=apart(side="podAffinity")))
    assert fail(*nodes(9, 2), *running([0], pod=spec(3)), *follower).pinned == ()
    pinned = fail(*nodes(9, 9), *running([0], "StatefulSet"), *follower).pinned
    assert names(pinned) == ["fan-0", "web-0"]


def test_a_dead_pod_still_keeps_its_successor_out_of_its_zone():
    items = *nodes(9, 0, 0, 9), *running([0], pod=spec(affinity=apart(key=ZONE)))
    assert fail(*items).verdict == "short"
    assert fail(*items, deleted=True).verdict == drain(*items).verdict == "fits"


def test_a_toleration_with_a_limit_and_a_spread_that_honours_taints_let_a_pod_move():
    patient = spec(tolerations=[UNREACHABLE | {"tolerationSeconds": 300}])
    for pod in (patient, spread(nodeTaintsPolicy="Honor")):
        assert fail(*nodes(9, 9, 9), *running([0, 1, 2], pod=pod)).verdict == "fits"


def test_an_ordinal_waits_for_those_before_it_unless_they_are_parallel():
    first, second = running([1, 0], "StatefulSet")
    items = *nodes(9, 9), first | {"status": UNREADY}, second
    assert "ordinal 0 is down" in drain(*items).stranded[0][1]
    parallel = workload("StatefulSet", podManagementPolicy="Parallel", replicas=2)
    assert drain(*items, parallel).verdict == "fits"


def test_a_terminating_pod_comes_back_only_in_a_stateful_set():
    for kind, verdict in (("StatefulSet", "short"), ("ReplicaSet", "fits")):
        (pod,) = running([0], kind)
        pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
        assert drain(*nodes(9, 0), pod).verdict == verdict


@pytest.mark.parametrize(("spare", "verdict"), [(1, "fits"), (0, "short")])
def test_one_who_is_preempted_must_find_room_too(spare, verdict):
    low, high = running([1], name="low"), running([0], pod=spec(2, priority=9))
    scenario = drain(*nodes(9, 2, spare), *low, *high)
    assert (scenario.verdict, names(scenario.preempted)) == (verdict, ["low-0"])
    assert names(scenario.stranded) == ["low-0"] * (not spare)
    polite = running([0], pod=spec(2, priority=9, preemptionPolicy="Never"))
    assert names(drain(*nodes(9, 2, spare), *low, *polite).stranded) == ["web-0"]


def test_a_pending_pod_competes_for_the_room():
    items = *nodes(9, 1), *running([0])
    assert drain(*items).verdict == "fits"
    scenario = drain(*items, *running([None], name="rival"))
    assert scenario.verdict == "tight" and 0 < scenario.good_runs < scenario.runs


def test_admission_may_have_become_stricter_since_a_pod_was_made():
    limit = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "2"}}]}
    items = *nodes(9, 1), *running([0], pod=spec(0))
    assert drain(*items).verdict == "fits"
    assert drain(*items, thing("LimitRange", "team", "shop", spec=limit)).verdict == "short"
    scenario = drain(*nodes(9, 9), *running([0, 1]), quota(pods=1))
    assert scenario.verdict == "short" and "quota" in scenario.pinned[0][1]


def test_a_successor_may_be_drawn_to_the_old_pod_in_a_zone_that_is_drained():
    pods = running([0], pod=spec(affinity=apart(key=ZONE, side="podAffinity")))
    assert drain(*nodes(9, 9), *pods).verdict == "tight"
    assert drain(*nodes(9, 9, 9, 9), *pods).verdict == "fits"


def test_when_most_of_a_zone_fails_the_answer_is_unknown():
    for lost, is_slow in (("n0,n3", False), ("n0,n3,n6", True), ("n0,n3,n6,n9,n12", False)):
        scenario = fail(*nodes(*[9] * 13), *running([0]), where=f"{HOSTNAME} in ({lost})")
        assert [cause[:22] for cause in scenario.cautions] == ["evictions slow or stop"] * is_slow
        assert scenario.verdict == ("unknown" if is_slow else "fits")


def test_lost_agents_are_deleted_or_drained_and_not_both():
    with pytest.raises(ResourceError, match="either"):
        fail(*nodes(1), *running([0]), deleted=True, drained=True)


@pytest.mark.parametrize(
    "mark",
    [
        {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
        {"karpenter.sh/do-not-disrupt": "true"},
    ],
)
def test_a_removal_leaves_blocked_and_marked_pods_alone_and_names_their_nodes(mark):
    (marked,) = running([1], name="marked")
    marked["metadata"]["annotations"] = mark
    items = *running([0]), budget(minAvailable=1), marked, *running([2], name="free")
    scenario = planning.removable(snapshot_of(*nodes(9, 9, 9), *items))
    assert (scenario.lost, scenario.verdict, scenario.blocked) == (("n2",), "fits", ())
    assert scenario.kept == {
        "n0": "a budget blocks shop/web-0",
        "n1": "a pod is marked not to be evicted",
    }


def test_a_pod_with_no_controller_never_pays_its_budget_back():
    bare, *owned = running([0, 0, 1])
    del bare["metadata"]["ownerReferences"]
    items = *nodes(9, 9, 9, 9), bare, *owned, budget(minAvailable=2)
    assert names(drain(*items).blocked) == ["web-1"]
    assert "n0" not in planning.removable(snapshot_of(*items)).lost


@pytest.mark.parametrize(("hard", "refused"), [(6, 0), (5, 1), (2, 2)])
def test_what_admission_adds_to_each_successor_adds_up_under_a_quota(hard, refused):
    limit = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "2"}}]}
    rules = thing("LimitRange", "team", "shop", spec=limit), quota(requests_cpu=hard)
    scenario = drain(*nodes(9, 9), *running([0, 0, 0], pod=spec(0)), *rules)
    assert (len(scenario.pinned), scenario.verdict) == (refused, "short" if refused else "fits")


@pytest.mark.parametrize("is_pinned", [True, False])
def test_an_ordinal_doesnt_move_while_one_before_it_is_stranded(is_pinned):
    first = running([0], "StatefulSet", pod=spec(volumes=claiming("data")))[0]
    pods = first, running([0, 0], "StatefulSet")[1], *volume_in("a")
    items = *nodes(9, 9, *[] if is_pinned else [0, 0]), *pods
    scenario = fail(*items, deleted=True, allow_pinned=True)
    assert scenario.moved == () and "ordinal 0 is down" in scenario.stranded[1][1]
    assert (scenario.verdict, len(scenario.pinned)) == (("fits", 2) if is_pinned else ("short", 0))


def test_a_removal_keeps_the_control_plane_and_a_node_that_a_pod_is_nominated_to():
    items, (pod,) = nodes(9, 9, 9), running([None])
    items[0]["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] = ""
    pod["status"] = {"phase": "Pending", "nominatedNodeName": "n1"}
    scenario = planning.removable(snapshot_of(*items, pod))
    assert scenario.lost == ("n2",) and list(scenario.kept) == ["n0", "n1"]


def test_a_pinned_pod_may_keep_a_budget_spent_however_much_room_there_is():
    tied = running([0], pod=spec(nodeSelector={HOSTNAME: "n0"}))
    pods = *running([0, 0])[1:], *tied, *running([1, 1, 1])[2:]
    scenario = drain(*nodes(9, 9, 9, 9, 9), *pods, budget(maxUnavailable=1), allow_pinned=True)
    assert "web-1" in names(scenario.blocked)


def test_room_alone_doesnt_settle_a_budget_that_is_never_paid_back():
    kept, bare, other = running([0, 0, 1])
    del bare["metadata"]["ownerReferences"]
    scenario = drain(*nodes(9, 9, 9, 9, 9), kept, bare, other, budget(minAvailable=2))
    assert "web-0" in names(scenario.blocked)


def test_room_alone_doesnt_settle_a_loss_while_a_pending_pod_may_preempt():
    urgent = running([None], name="urgent", pod=spec(priority=5))
    roomy = *nodes(9, 9, 9, 9, 9), *running([0])
    assert (drain(*roomy).runs, drain(*roomy, *urgent).runs) == (0, 64)


def test_room_alone_doesnt_settle_a_pod_whose_peer_may_not_be_there():
    lonely = running([0], pod=spec(affinity=apart("db", ZONE, "podAffinity")))
    scenario = drain(*nodes(*[9] * 12), *lonely)
    assert (scenario.verdict, scenario.runs) == ("short", 64)
