"""Purchases that hold in every run, after a failure, and within the time limit."""

import io
import itertools
from collections import Counter

import pytest
from plans import cpus, zoned
from random_releases import ZONE
from releases import apart, nodes, running, snapshot_of, spec, workload

from resalg import Cluster, ResourceError, Workload, planning
from resalg._planning.sizing import fleet, search

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")
ZONAL = "name,cpus,mem,zone\n" + "".join(f"{zone},4,9Gi,{zone}\n" for zone in "abc")
PLAIN = "name,cpus,mem\nm,4,9Gi\n"


def size(subject, types, *tasks, **options):
    return planning.size(subject, io.StringIO(types), *tasks, **options)


def waiting(*sizes):
    return [running([None], name=f"w{n}", pod=spec(cpu))[0] for n, cpu in enumerate(sizes)]


def test_pods_get_the_room_that_any_order_needs_and_other_tasks_a_packing():
    purchase = size(snapshot_of(*nodes(0), *waiting(2, 2, 4)), PLAIN)
    assert (purchase.buy, purchase.packed_cost, purchase.at_risk) == ({"m": 3}, 2, ())
    assert size(Cluster({}), PLAIN, [cpus(2), cpus(2), cpus(4)]).buy == {"m": 2}


def test_a_higher_priority_arrives_first():
    large = running([None], pod=spec(4, priority=1))
    assert size(snapshot_of(*nodes(0), *waiting(2, 2), *large), PLAIN).buy == {"m": 2}


def test_a_higher_priority_that_never_preempts_may_arrive_last():
    large = running([None], pod=spec(4, priority=1, preemptionPolicy="Never"))
    assert size(snapshot_of(*nodes(0), *waiting(2, 2), *large), PLAIN).buy == {"m": 3}


def test_a_new_pod_that_a_failure_pins_is_named_in_every_zone_where_it_may_land():
    queue = running([None], "StatefulSet", name="queue", pod=spec(1))
    purchase = size(snapshot_of(*nodes(*[9] * 6), *queue), ZONAL, survive="zone")
    assert len(purchase.pinned) == len(purchase.unsurvivable) == 3


def test_a_pod_whose_room_others_always_take_is_at_risk_and_not_bought_for_without_end():
    small = running([None] * 60, name="small", pod=spec("100m"))
    snapshot = snapshot_of(*nodes(0), *small, *waiting(4))
    purchase = size(snapshot, PLAIN)
    assert purchase.buy == {"m": 3} and not purchase.unplaced
    assert [task.owner for task, _ in purchase.at_risk] == ["Deployment/w0"]
    assert size(snapshot, PLAIN + "large,12,9Gi\n").at_risk == ()


def test_the_ordinals_that_a_waiting_pod_holds_back_are_bought_for():
    items = *nodes(0), *running([None], "StatefulSet", pod=spec(4))
    assert size(snapshot_of(*items, workload("StatefulSet", replicas=3)), PLAIN).buy == {"m": 3}


def test_it_buys_for_all_that_isnt_pinned():
    tied = running([0], name="tied", pod=spec(nodeSelector={ZONE: "a"}))
    snapshot = snapshot_of(*nodes(9), *tied, *running([0, 0], pod=spec(4)))
    purchase = size(snapshot, ZONAL, survive="zone")
    assert sum(purchase.buy.values()) == 2 == purchase.lower_bound and "a" not in purchase.buy
    assert (purchase.unsurvivable, purchase.lacking_room) == (("a",), ())
    assert purchase.pinned == {"a": ("shop/Deployment/tied",)}
    assert size(snapshot, ZONAL, survive="zone", allow_pinned=True).unsurvivable == ()


def test_it_buys_for_what_a_type_holds_though_another_task_is_too_large():
    purchase = size(zoned([20], ("a0", cpus(9)), ("a0", cpus(4))), ZONAL, [], survive="zone")
    assert (sum(purchase.buy.values()), purchase.lacking_room, purchase.pinned) == (1, ("a",), {})


def test_a_task_isnt_pinned_if_a_type_on_offer_would_free_it():
    cluster = Cluster({"n": "cpus:4"}, attributes={"n": {"zone": "b", "hostname": "n"}})
    cluster.start(cpus(1, where="zone=b"))
    assert size(cluster, ZONAL, [], survive="hostname").buy == {"b": 1}


@pytest.mark.parametrize("count", [6, 60])
def test_three_zones_need_half_as_much_again(count):
    purchase = size(Cluster({}), ZONAL, {cpus(4): count}, survive="zone")
    assert Counter(purchase.buy.values()) == {count // 2: 3}
    assert purchase.lower_bound == pytest.approx(purchase.cost)


@pytest.fixture
def ticking(monkeypatch):
    """Each look at the time takes a hundredth of a second, and nothing else takes any."""

    class Time:
        ticks = itertools.count()

        def monotonic():
            return next(Time.ticks) / 100

    for module in (fleet, search):
        monkeypatch.setattr(module, "time", Time)
    return Time


def test_the_limit_covers_the_whole_search(ticking):
    rows = (f"t{n}{zone},{4 + n},9Gi,{zone},{4 + n}\n" for n in range(40) for zone in "abc")
    types, tasks = "name,cpus,mem,zone,price\n" + "".join(rows), {cpus(n): 9 for n in (1, 2, 3)}
    purchase = size(Cluster({}), types, tasks, survive="zone", time_limit=20)
    assert ticking.monotonic() < 20.1 and purchase.lower_bound > 0
    assert (purchase.unplaced, purchase.unsurvivable, purchase.unmodelled) == ((), (), ())


def test_a_plan_whose_checks_were_cut_short_promises_nothing(ticking):
    snapshot = snapshot_of(*nodes(0), *waiting(2, 2, 4))
    purchase = size(snapshot, ZONAL, survive="zone", time_limit=0.01)
    assert purchase.buy and len(purchase.at_risk) == 3 and purchase.unsurvivable
    assert "time ran out" in purchase.unmodelled[0]


def test_the_rules_between_pods_that_arrive_together_count_however_much_room_there_is():
    lone = running([None], name="lone", pod=spec(affinity=apart()))
    snapshot = snapshot_of(*nodes(90, 90), *lone, *running([None] * 2))
    purchase = size(snapshot, PLAIN)
    assert purchase.buy == {"m": 1} or purchase.at_risk


def test_a_long_price_list_with_nothing_to_place():
    types = "name,cpus,mem,zone\n" + "".join(f"t{n},{4 + n},9Gi,b\n" for n in range(50))
    assert size(Cluster({}), types, []).buy == {}
    assert sum(size(zoned([4], ("a0", cpus(4))), types, [], survive="zone").buy.values()) == 1


def test_a_workload_keeps_its_own_count():
    web = Workload("web", cpus(4), 2)
    assert size(Cluster({}), PLAIN, {web: 2}).buy == {"m": 2}
    with pytest.raises(ResourceError, match="'web' has 2 replicas"):
        size(Cluster({}), PLAIN, {web: 5})
