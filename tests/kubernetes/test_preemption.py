"""A real scheduler may choose other victims than the cheapest, so a yes must hold for those too."""

import pytest
from random_releases import HOSTNAME, thing
from releases import fit, nodes, running, snapshot_of, spec, workload

from resalg import planning

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")
EVENTS = pytest.mark.parametrize("event", [{}, {"drained": True}, {"deleted": True}])
BUDGET = thing(
    "PodDisruptionBudget",
    "pdb",
    "shop",
    spec={"selector": {"matchLabels": {"app": "free"}}, "maxUnavailable": 0},
)


def on(*names):
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": list(names)}]}
    required = {"nodeSelectorTerms": [term]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def polite(priority, **more):
    """Once evicted, it can't win its place back."""
    return spec(priority=priority, preemptionPolicy="Never", **more)


def tied_to(number, priority=0):
    return running([number], name="tied", pod=polite(priority, affinity=on(f"n{number}")))


def lose(items, cpu, may_go_to, event):
    """n0, with one urgent pod."""
    urgent = running([0], pod=spec(cpu, priority=9, affinity=on("n0", *may_go_to)))
    return planning.lose(snapshot_of(*items, *urgent), {HOSTNAME: "n0"}, **event)


def stranded(scenario):
    return scenario.verdict, [item.name for item, _ in scenario.stranded]


@EVENTS
@pytest.mark.parametrize("is_listed_first", [False, True])
def test_any_of_equal_priority_may_give_way(event, is_listed_first):
    pods = [*running([1], name="free", pod=spec(2)), *tied_to(1)]
    items = [*nodes(9, 3, 9), *(pods[::-1] if is_listed_first else pods)]
    assert stranded(lose(items, 1, ["n1"], event)) == ("tight", ["shop/tied-0"])


@EVENTS
def test_two_small_pods_may_give_way_where_one_large_would_do(event):
    pods = *running([1], name="free", pod=spec(2)), *running([1], name="small"), *tied_to(1)
    assert stranded(lose([*nodes(9, 4, 9), *pods], 2, ["n1"], event)) == ("tight", ["shop/tied-0"])


@EVENTS
@pytest.mark.parametrize("number", [1, 2])
def test_a_budget_may_send_a_higher_priority_away_instead(event, number):
    sizes = (2, 0) if number == 1 else (1, 1)
    items = [*nodes(9, *sizes, 9), *running([1], name="free"), *tied_to(number, priority=1)]
    assert stranded(lose(items, 1, ["n1", "n2"], event)) == ("fits", [])
    assert stranded(lose([*items, BUDGET], 1, ["n1", "n2"], event)) == ("tight", ["shop/tied-0"])


@EVENTS
def test_the_victim_may_be_on_the_last_of_many_nodes(event):
    items = [*nodes(9, *[1] * 12, 9), *running(range(1, 12), name="free"), *tied_to(12)]
    scenario = lose(items, 1, [f"n{number}" for number in range(1, 13)], event)
    assert stranded(scenario) == ("tight", ["shop/tied-0"])


@pytest.mark.parametrize(("priority", "verdict"), [(-1, "tight"), (0, "fits")])
def test_a_release_may_preempt_its_own_pod(priority, verdict):
    saved = [*nodes(3), *running([0], name="free", pod=spec(2, priority=-1))]
    own = workload(pod=spec(priority=priority))
    assert fit(saved, own, workload(name="urgent", pod=spec(priority=9))).verdict == verdict


def test_a_release_that_preempts_a_pod_with_local_data_does_harm_though_it_starts_again():
    volumes = [{"name": "data", "hostPath": {"path": "/data"}}]
    pod = spec(2, volumes=volumes)
    pod["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    release = workload(pod=spec(3, priority=9), replicas=1)
    rollout = fit([*nodes(3, 2), *running([0], name="cache", pod=pod)], release)
    assert rollout.verdict == "tight"
    assert [item.name for item, _ in rollout.stranded] == ["shop/cache-0"]
