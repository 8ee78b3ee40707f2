"""Tasks that are placed together."""

import itertools
import random

import pytest
from churning import seeds
from hypothesis import given
from hypothesis import strategies as st

from resalg import Apart, AtMost, Cluster, Near, Request, ResourceError, Spread, Task


def test_a_gang_is_all_or_nothing_in_any_order():
    cluster = Cluster({"a": "cpus:4", "b": "cpus:1"})
    small, large = Task(Request(cpus=1)), Task(Request(cpus=4))
    assert cluster.place([small, small, large], atomic=True).ids == (None,) * 3
    assert not cluster.used() and not cluster.running()
    placement = cluster.place([small, large], atomic=True)
    assert placement.ids == ("b", "a") and placement.positions.tolist() == [1, 0]


def test_a_gang_stays_in_one_rack():
    racks = {"a": "1", "b": "2", "c": "2", "d": "3"}
    cluster = Cluster(
        dict.fromkeys([*racks, "e"], "cpus:9"),
        attributes={a: {"rack": r} for a, r in racks.items()},
    )
    worker = Task(Request(cpus=1), labels={"job": "j"}, rules=[Apart(None)])
    assert cluster.place([worker] * 3, same="rack", atomic=True).ids == (None,) * 3
    with cluster.trial():
        assert cluster.place([worker] * 3, same="rack").ids == ("b", "c", None)
    assert cluster.place([worker] * 2, same="rack", atomic=True).ids == ("b", "c")
    with pytest.raises(ResourceError, match="rakc"):
        cluster.place([worker], same="rakc")


DB = Task(Request(cpus=1), labels={"app": "db"})
WEB = Task(Request(cpus=1), labels={"app": "web"}, rules=[Near(None, "app=db")])
EDGE = Task(Request(cpus=1), rules=[Near(None, "app=web")])


@pytest.mark.parametrize("options", [{"atomic": True}, {"same": "rack"}])
@pytest.mark.parametrize("order", list(itertools.permutations([DB, WEB, EDGE])))
def test_a_task_may_come_before_the_peer_that_it_needs(order, options):
    cluster = Cluster({"a": "cpus:4"}, attributes={"a": {"rack": 1}})
    assert cluster.place(order, **options).ids == ("a",) * 3


def test_without_atomic_the_order_is_the_callers():
    assert Cluster({"a": "cpus:4"}).place([WEB, DB]).ids == (None, "a")


def test_a_peer_goes_where_its_follower_fits_too():
    assert Cluster({"a": "cpus:1", "b": "cpus:4"}).place([WEB, DB], atomic=True).ids == ("b", "b")


def test_equal_tasks_that_seek_each_other_do_not_stick_to_a_small_agent():
    clique = Task(Request(cpus=1), labels={"app": "x"}, rules=[Near(None)])
    cluster = Cluster({"a": "cpus:1", "b": "cpus:4"})
    assert cluster.place([clique] * 3, atomic=True).ids == ("b",) * 3


def test_a_spread_lets_a_task_in_once_another_has_evened_it_out():
    zones = {"a": {"zone": "x"}, "b": {"zone": "y"}}
    cluster = Cluster({"a": "cpus:9; mem:2", "b": "cpus:1"}, attributes=zones)
    picky, easy = (
        Task(request, labels={"app": "x"}, rules=[Spread("zone")])
        for request in (Request(cpus=1, mem=1), Request(cpus=1))
    )
    assert cluster.place([picky, picky, easy], atomic=True).ids == ("a", "a", "b")


def any_member(chance):
    request = Request(cpus=chance.choice([1, 2, 3]), ports=chance.choice([0, 0, 1, [2]]))
    rules = [Apart(None), AtMost("rack", 3), AtMost("zone", 4), Near("rack"), Spread(None)]
    return Task(
        request,
        labels={"app": chance.choice("aab")},
        where=chance.choice([None, None, "zone=x"]),
        rules=chance.sample(rules, chance.choice([0, 0, 1, 2])),
        shares=chance.choice([None, None, None, {"gpus": 0.4}]),
    )


@given(seeds, st.booleans())
def test_counting_rules_out_no_rack_that_trying_would_take(seed, atomic):
    chance = random.Random(seed)
    places = {f"a{n}": {"rack": n % 5, "zone": chance.choice("xy")} for n in range(15)}
    totals = {agent: f"cpus:{chance.randint(1, 8)}; ports:[1-3]; gpus:1" for agent in places}
    cluster = Cluster(totals, attributes=places)
    cluster.remove("a3")
    for _ in range(4):
        kinds = [any_member(chance) for _ in range(chance.randint(1, 3))] + [Request(cpus=1)]
        gang = [chance.choice(kinds[: chance.randint(1, 4)]) for _ in range(chance.randint(2, 9))]
        by_rack = []
        for rack in range(5):
            with cluster.trial():
                among = cluster.select({"rack": rack})
                whole = cluster.place(gang, among=among, atomic=True).placed.sum()
                by_rack.append(
                    whole or (not atomic and cluster.place(gang, among=among).placed.sum())
                )
        placement = cluster.place(gang, same="rack", atomic=atomic)
        placed = placement.placed.sum()
        assert placed == max(by_rack) if atomic else placed >= max(by_rack)
        assert len({places[agent]["rack"] for agent in placement.ids if agent}) <= 1


@pytest.mark.parametrize("same", ["rack", ["block", "rack"]])
def test_best_fit_keeps_the_large_rack_whole(same):
    places = {
        agent: {"block": 1, "rack": agent[0]} for agent in ["x1", "x2", "x3", "x4", "y1", "y2"]
    }
    cluster, worker = Cluster(dict.fromkeys(places, "gpus:8"), attributes=places), Request(gpus=8)
    for ids in (("y1", "y2"), ("x1", "x2", "x3", "x4")):
        gang = cluster.place([worker] * len(ids), atomic=True, same=same, policy="best_fit")
        assert gang.ids == ids


@given(seeds, st.booleans(), st.sampled_from(["first_fit", "best_fit", "spread"]))
def test_a_gang_spans_as_few_domains_as_any_set_of_agents_allows(seed, is_alike, policy):
    chance = random.Random(seed)
    keys = ["block", "row", "rack", "host"][: chance.randint(2, 4)]
    paths = {f"a{n}": [chance.choice("xxy"), *chance.choices("123", k=3)] for n in range(8)}
    totals = {agent: f"cpus:{chance.randint(1, 6)}; ports:[1-3]; gpus:1" for agent in paths}
    places = {a: dict(zip(keys, path, strict=False), zone="x") for a, path in paths.items()}
    cluster = Cluster(totals, attributes=places)
    kinds = [Task(Request(cpus=chance.randint(1, 2)))]
    kinds += [] if is_alike else [any_member(chance)]
    gang = chance.choices(kinds, k=chance.randint(2, 9))

    def spans(agents):
        return [len({tuple(paths[a][: at + 1]) for a in agents}) for at in range(len(keys))]

    def holds(agents):
        with cluster.trial():
            among = [agent in agents for agent in cluster]
            return cluster.place(gang, atomic=True, among=among, policy=policy).placed.all()

    subsets = [each for n in range(1, 9) for each in itertools.combinations(paths, n)]
    fewest = min((spans(s) for s in subsets if spans(s)[0] == 1 and holds(s)), default=None)
    placement = cluster.place(gang, atomic=True, same=keys, policy=policy)
    assert (spans(placement.ids) if placement.placed.any() else None) == fewest


def test_a_mixed_gang_in_a_large_block_and_part_of_one_that_no_block_holds():
    places = {str(n): {"block": n // 30, "rack": n // 2} for n in range(60)}
    del places["0"]["rack"]
    cluster = Cluster(dict.fromkeys(places, "cpus:4"), attributes=places)
    gang, same = [Task(Request(cpus=3))] * 4 + [Task(Request(cpus=2))] * 3, ["block", "rack"]
    assert len({int(a) // 2 for a in cluster.copy().place(gang, atomic=True, same=same).ids}) == 3
    assert not cluster.place(gang * 9, atomic=True, same=same).placed.any()
    assert cluster.place([Request(cpus=4)] * 31, same=same).placed.sum() == 30
    assert not cluster.place(gang, same=same, among="block=9").placed.any()
    with pytest.raises(ResourceError, match="rakc"):
        cluster.place(gang, same=["block", "rakc"])
