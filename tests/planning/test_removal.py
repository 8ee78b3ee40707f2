"""The agents that can go together."""

import random

import pytest
from plans import cpus, zoned
from random_releases import ZONE
from releases import autoscaler, nodes, running, snapshot_of, spec

from resalg import Apart, ResourceError, planning
from resalg._planning.losses import removal

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")


def half_full(seed, size):
    chance, cluster = random.Random(seed), zoned([16] * size)
    shapes = [cpus(n) for n in (1, 1, 2, 3, 7)] + [cpus(1, where="zone=b")]
    shapes.append(cpus(1, labels={"app": "x"}, rules=[Apart(None)]))
    for _ in range(3 * size):
        cluster.start(chance.choice(shapes), policy="spread")
    return cluster


@pytest.mark.parametrize("few", [removal._FEW, 0], ids=["each in turn", "many at once"])
@pytest.mark.parametrize("seed", range(2))
def test_the_set_drains_in_orders_that_the_search_never_saw(seed, few, monkeypatch):
    monkeypatch.setattr(removal, "_FEW", few)
    cluster, chance = half_full(seed, 18), random.Random(seed)
    scenario = planning.removable(cluster)
    assert scenario.verdict == "fits" and len(scenario.lost) >= 3
    assert planning.drain(cluster, sorted(scenario.lost)).verdict == "fits"
    tasks, rest = [item.task for item, _ in scenario.moved], cluster.without(scenario.lost)
    for _ in range(50):
        with rest.trial():
            assert rest.place(chance.sample(tasks, len(tasks)), policy="spread").placed.all()


def test_a_set_that_fits_only_in_a_lucky_order_is_not_returned():
    cluster = zoned([9, 4, 2], ("a0", cpus(4)), ("a0", cpus(2)))
    assert planning.removable(cluster, where="zone=a").lost == ()
    cluster.update("c2", total="cpus:4")
    assert planning.removable(cluster, where="zone=a").lost == ("a0",)
    with pytest.raises(ResourceError, match="matches no agent"):
        planning.removable(cluster, where="zone=z")


def test_room_is_kept_for_a_failure():
    cluster = zoned([4] * 9, *((agent, cpus(4)) for agent in ("a0", "b1")))
    assert len(planning.removable(cluster).lost) == 7
    scenario = planning.removable(cluster, survive="zone")
    assert 5 <= len(scenario.lost) <= 6 and scenario.verdict == "fits"
    rest = cluster.without(scenario.lost)
    for item, agent in scenario.moved:
        rest.start(item.task, on=agent)
    assert {item.verdict for item in planning.lose_each(rest, "zone").values()} == {"fits"}


def test_nothing_goes_if_a_failure_doesnt_fit_even_now():
    scenario = planning.removable(zoned([8, 4, 1], ("a0", cpus(5))), survive="zone")
    assert (scenario.lost, scenario.verdict) == ((), "short")
    assert set(scenario.kept.values()) == {"losing zone a doesn't fit even now"}


def test_a_removal_may_not_be_what_pins_a_pod():
    snapshot = snapshot_of(*nodes(*[4] * 7), *running([0], pod=spec(nodeSelector={ZONE: "a"})))
    kept = {*snapshot.cluster.ids} - {*planning.removable(snapshot, survive="hostname").lost}
    assert len(kept) == 2 and kept < {"n0", "n3", "n6"}


def test_the_search_says_when_it_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(removal, "LEAST_WORK", 0)
    scenario = planning.removable(half_full(0, 18))
    assert scenario.ok and removal.CUT_SHORT in scenario.kept.values()


def test_a_removal_at_the_peak_holds_wherever_the_added_pods_land():
    gone = 0
    for seed in range(12):
        chance = random.Random(seed)
        items = *nodes(*chance.choices([3, 4, 5, 8], k=6)), *running([0], pod=spec(2))
        small = *running([1], name="small"), autoscaler(1, 5, "small")
        snapshot = snapshot_of(*items, autoscaler(1, 4), *small)
        scenario = planning.removable(snapshot, peak=True)
        if scenario.lost:
            assert planning.drain(snapshot, scenario.lost, peak=True).verdict == "fits", seed
        gone += len(scenario.lost)
    assert gone > 12
