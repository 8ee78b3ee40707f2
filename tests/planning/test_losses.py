"""Drains and failures, against hand-worked cases and an exhaustive search."""

import itertools
import pickle
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
import random_clusters
from plans import CASES, SAMPLES, cpus, zoned
from snapshots import listing

import resalg
from resalg import Request, ResourceError, Spread, planning

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")


def test_each_verdict():
    assert planning.drain(zoned([4, 4], ("a0", cpus(3))), "a0").verdict == "fits"
    assert planning.drain(zoned([4, 2, 2], ("a0", cpus(3))), "a0").verdict == "short"
    tight = planning.drain(zoned([9, 4, 2], ("a0", cpus(2)), ("a0", cpus(4))), "a0")
    assert (tight.verdict, [to for _, to in tight.moved]) == ("tight", ["b1", "c2"])
    untraced = zoned([4, 4])
    untraced.claim("a0", Request(cpus=1))
    scenario = planning.drain(untraced, "a0")
    assert scenario.verdict == "unknown" and "traced" in scenario.unmodelled[0]


def test_the_higher_priority_moves_first_and_nothing_is_changed():
    cluster = zoned([4, 2], ("a0", cpus(2, name="low")), ("a0", cpus(2, name="high", priority=1)))
    before = cluster.running(), cluster["a0"]
    scenario = planning.lose(cluster, "zone=a")
    assert [(item.name, to) for item, to in scenario.moved] == [("high", "b1")]
    assert [(item.name, why) for item, why in scenario.stranded] == [
        ("low", "every agent is short of cpus (nearest agent by 2)")
    ]
    assert (cluster.running(), cluster["a0"]) == before
    assert pickle.loads(pickle.dumps(scenario)) == scenario


def test_a_failed_zone_pins_a_spread_but_a_removed_one_does_not():
    pinned, lenient = (
        cpus(1, labels={"app": "x"}, rules=[Spread("zone", skip_tainted=skips)]) for skips in (0, 1)
    )
    cluster = zoned([9] * 3, *((agent, pinned) for agent in ("a0", "b1", "c2")))
    assert {s.verdict for s in planning.lose_each(cluster, "zone").values()} == {"short"}
    assert len(planning.removable(cluster).lost) == 2
    cluster = zoned([9] * 3, *((agent, lenient) for agent in ("a0", "b1", "c2")))
    assert planning.lose(cluster, {"zone": "a"}).verdict == "fits"


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_each_value_on_an_executor(pool):
    snapshot = resalg.read_snapshot(SAMPLES / "cluster.json.gz")
    with pool(2) as executor:
        found = planning.lose_each(snapshot, "hostname", executor=executor)
    assert found == planning.lose_each(snapshot, "hostname") and len(found) == 13


def test_cautions_and_what_stays():
    def pod(name, owner=None, deleted=None, **spec):
        owners = [{"kind": owner, "name": "o", "controller": True}] * bool(owner)
        metadata = {"name": name, "ownerReferences": owners, "labels": {"app": name}}
        metadata["deletionTimestamp"] = deleted
        return {"kind": "Pod", "metadata": metadata, "spec": {"nodeName": "n0", **spec}}

    def budget(app, **more):
        spec = {"selector": {"matchLabels": {"app": app}}, **more}
        return {"kind": "PodDisruptionBudget", "metadata": {"name": app}, "spec": spec}

    nodes = [
        {"kind": "Node", "metadata": {"name": n}, "status": {"capacity": {"pods": 9}}}
        for n in ("n0", "n1")
    ]
    pods = [pod("bare"), pod("daemon", "DaemonSet"), pod("ending", "Job", "2026-01-01T00:00:00Z")]
    pods += [pod("data", "ReplicaSet", volumes=[{"emptyDir": {}}])]
    budgets = budget("data", minAvailable="100%"), budget("bare", maxUnavailable=1)
    scenario = planning.drain(resalg.read_snapshot(listing(*nodes, *pods, *budgets)), ["n0"])
    assert [item.name for item, _ in scenario.moved] == ["default/data"]
    assert [item.name for item, _ in scenario.harmed] == ["default/bare"]
    assert scenario.cautions == {
        "local data": ("default/data",),
        "disruption budget": ("default/bare", "default/data"),
        "blocked": ("default/bare", "default/data"),
    }


def can_all_start(cluster, tasks, among, seen, starts=()):
    """Every order and every agent."""
    if not tasks or (state := frozenset(Counter(starts).items())) in seen:
        return not tasks
    seen.add(state)
    for index, task in enumerate(tasks):
        for agent in itertools.compress(cluster.ids, cluster.fits(task, among=among)):
            with cluster.trial():
                cluster.start(task, on=agent)
                rest = tasks[:index] + tasks[index + 1 :]
                if can_all_start(cluster, rest, among, seen, (*starts, (task, agent))):
                    return True
    return False


def test_verdicts_agree_with_an_exhaustive_search():
    verdicts = Counter()
    for seed in range(CASES):
        items = random_clusters.cluster(random.Random(seed), 0.7, most_nodes=5, pods_a_node=3)
        # With these, a pod's successor may ask for more than it does.
        changing = "LimitRange", "PriorityClass", "RuntimeClass"
        items = [
            item for item in (*random_clusters.CLASSES, *items) if item["kind"] not in changing
        ]
        snapshot = resalg.read_snapshot(listing(*items), assume_empty=True)
        cluster, scenario = snapshot.cluster, planning.drain(snapshot, ["n0"])
        verdicts[scenario.verdict] += 1
        for item in (*cluster.running("n0"), *scenario.preempted):
            cluster.stop(item)
        cluster.update("n0", taints=[*cluster["n0"].taints, "node.kubernetes.io/unschedulable"])
        tasks = [item.task for item in dict(scenario.moved + scenario.stranded + scenario.harmed)]
        among = [agent != "n0" for agent in cluster]
        if scenario.verdict == "short" and len(tasks) <= 6 and not scenario.preempted:
            assert not can_all_start(cluster, tasks, among, set()), seed
        for item, agent in scenario.moved:
            cluster.start(item.task, on=agent, among=among)
        assert bool(scenario.stranded) == (scenario.verdict != "fits")
    # Some stay unknown since a pod that is terminating, or could be preempted, may lift a rule.
    assert verdicts["fits"] and verdicts["short"] and verdicts["unknown"] < 0.03 * CASES, verdicts


def test_no_single_other_agent_is_removable_and_the_dearest_goes_first():
    cluster = zoned([4] * 6, *((agent, cpus(3)) for agent in ("a0", "b1", "c2")))
    cluster.update("b1", attributes={"price": 9})
    scenario = planning.removable(cluster)
    assert (scenario.verdict, len(scenario.lost), scenario.lost[0]) == ("fits", 3, "b1")
    assert all(to not in scenario.lost for _, to in scenario.moved)


def test_bad_agents():
    with pytest.raises(KeyError):
        planning.drain(zoned([1]), ["x"])
    with pytest.raises(ResourceError, match="no agent"):
        planning.lose_each(zoned([1]), "rack")
