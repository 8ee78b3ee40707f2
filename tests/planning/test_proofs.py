"""No proof says "short" of tasks that can start, and each proof settles what it is there for."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest
from plans import CASES, cpus
from snapshots import container, listing, namespace, node, pod

from resalg import (
    Apart,
    AtMost,
    Block,
    Cluster,
    HostPort,
    Near,
    PathDisk,
    Request,
    Spread,
    Task,
    WholeDisk,
    planning,
    read_snapshot,
)
from resalg._api.selectors import selector_of
from resalg._api.task import Facts
from resalg._planning.proofs import ExhaustiveSearch, is_short

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")


def share(amount, **options):
    return Task(Request(**options), shares={"gpus": amount})


def everywhere(cluster):
    return np.ones(len(cluster), bool)


def proved_short(cluster, tasks):
    return is_short(cluster, Counter(tasks), list(dict.fromkeys(tasks)), everywhere(cluster))


def searched(cluster, tasks):
    return ExhaustiveSearch(cluster, Counter(tasks), everywhere(cluster)).run()


def zones(totals):
    """Each agent's zone is the first letter of its id."""
    return Cluster(totals, attributes={agent: {"zone": agent[0]} for agent in totals})


def drained(tasks, lost, other):
    cluster = Cluster({"lost": lost, "other": other})
    for task in tasks:
        cluster.start(task, on="lost")
    scenario = planning.drain(cluster, ["lost"])
    cluster.remove("lost")
    for item, agent in scenario.moved:
        cluster.start(item.task, on=agent)
    return scenario.verdict


def test_shares_that_fit_in_just_one_way():
    assert drained(map(share, [0.4, 0.4, 0.3, 0.3, 0.3, 0.3]), "gpus:3", "gpus:2") == "tight"
    assert drained(map(share, [0.6, 0.7, 0.8]), "gpus:3", "gpus:2") == "short"
    assert searched(Cluster({"a": "gpus:2"}), map(share, [0.2, 0.6, 0.3, 0.4, 0.5])) is True


LABELLED = "cpus(reservations: [(DYNAMIC,a,p,{})]):1"


@pytest.mark.parametrize(
    ("total", "requests"),
    [
        ("ports:[1-2]", [Request(ports=1), Request(ports=[1])]),
        ("ports:[1-2, 4-4]", [Request(ports=1), Request(Block("ports", 2))]),
        ("ports(a):[1-2]; ports:[1]", [Request(ports=1, role="a"), Request(ports=1)]),
        ("disk[PATH:/a]:10; disk[PATH:/b]:10", [Request(PathDisk(n)) for n in (4, 4, 3, 3, 3, 3)]),
        (
            f"{LABELLED.format('{j: 1, k: 1}')}; {LABELLED.format('{k: 1}')}",
            [Request(cpus=1, role="a", labels={key: "1"}) for key in "kj"],
        ),
    ],
)
def test_the_search_tries_each_order_where_a_take_picks(total, requests):
    tasks = [Task(request) for request in requests]
    assert None in Cluster({"a": total}).place(tasks).ids
    assert searched(Cluster({"a": total}), tasks) is True


def test_the_search_takes_a_maker_before_any_gpu():
    makers = {"amd.com/gpu": "1", "nvidia.com/gpu": "1"}
    cluster = read_snapshot(node("n", makers), assume_empty=True).cluster
    assert searched(cluster, [Task(Request(gpus=1)), Task(Request({"amd.com/gpu": 1}))]) is True


@pytest.mark.parametrize(
    "tasks",
    [
        [Task(Request(), shares={"gpus": 0.6, "fpgas": 0.6})] * 2,
        [share(0.6), share(0.7, role="ml")],
        [Task(Request(Block("ports", 2), Block("ports", 2)))],
    ],
)
def test_the_search_settles_nothing_where_a_start_makes_choices_that_no_order_undoes(tasks):
    assert searched(Cluster({"a": "gpus:1; fpgas:1; ports:[1-3]"}), tasks) is None


def test_a_hold_that_gives_way_is_room():
    def running(name, cpu, priority):
        item = pod(container(str(cpu)), on="lost", priority=priority)
        return item | {"metadata": {"name": name}}

    def verdict(*sizes):
        status = {"phase": "Pending", "nominatedNodeName": "a"}
        nominee = pod(container("6"), on="", priority=5, status=status)
        nodes = node("lost"), node("a", {"cpu": "6"}), node("b", {"cpu": "1"})
        movers = [running(f"p{n}", *size) for n, size in enumerate(sizes)]
        return planning.drain(
            read_snapshot(listing(*nodes, nominee, *movers, namespace("default"))), ["lost"]
        ).verdict

    assert verdict((1, 9), (6, 8)) == "tight"
    assert verdict((1, 9), (4, 1), (2, 8)) in ("fits", "tight")
    assert verdict((4, 9), (3, 8)) == verdict((2, 5)) == "short"


def test_nothing_is_short_if_one_task_could_end_the_hold_that_stops_another():
    def named(name, item):
        return item | {"metadata": {"name": name}}

    status = {"phase": "Pending", "nominatedNodeName": "held"}
    items = [
        node("lost"),
        node("small", {"cpu": "1"}),
        node("held", {"cpu": "6"}, labels={"pool": "p"}),
        node("large"),
        pod(container("6"), on="", priority=5, status=status),
        named("high", pod(container("1"), on="lost", priority=9)),
        named("low", pod(container("5"), on="lost", priority=1, nodeSelector={"pool": "p"})),
    ]
    assert planning.drain(read_snapshot(listing(*items)), ["lost"]).verdict != "short"


def test_a_family_is_counted_together_only_if_running_tasks_treat_its_members_alike():
    cluster = zones({"a": "cpus:9", "b": "cpus:9"})
    family = [cpus(n, labels={"app": "x", "n": n}, rules=[Apart(None, "app=x")]) for n in (1, 2, 3)]
    assert proved_short(cluster, family) and not proved_short(cluster, family[:2])
    cluster.start(cpus(1, rules=[Apart(None, "n=1")]), on="a")
    assert not proved_short(cluster, family[:2])


def apart(amount, **options):
    return cpus(amount, labels={"app": "x"}, rules=[Apart(None)], **options)


@pytest.mark.parametrize("freer", [{"where": "zone"}, {"where": "zone=a", "tolerate": "k"}])
def test_a_task_with_more_agents_is_no_part_of_a_family(freer):
    cluster = zones({"a0": "cpus:9", "a1": "cpus:9", "b0": "cpus:9"})
    cluster.update("a1", taints=["k:NoSchedule"])
    family = [apart(1, where="zone=a", priority=1), apart(2, where="zone=a")]
    assert proved_short(cluster, [*family, apart(3, **freer)])


def test_one_members_volume_doesnt_bind_its_family():
    def with_volume(amount, zone):
        facts = Facts(volumes=(selector_of({"zone": zone}),))
        rules = [Apart(None)]
        return Task._of(Request(cpus=amount), facts, labels={"app": "x"}, rules=rules)

    cluster = zones({"a": "cpus:9", "b": "cpus:9"})
    family = [with_volume(1, "a"), with_volume(2, "b")]
    assert not proved_short(cluster, family)
    assert proved_short(cluster, [*family, with_volume(3, "a")])


def test_the_room_on_lost_agents_isnt_pooled():
    cluster, tasks = Cluster({"lost": "cpus:9", "a": "cpus:4"}), [cpus(2), cpus(3)]
    assert is_short(cluster, Counter(tasks), tasks, np.array([False, True]))


def test_capacity_is_no_bound_for_a_request_whose_own_parts_are_packed():
    cluster = Cluster({"a": "disk[PATH:/a]:5; disk[PATH:/b]:5"})
    assert proved_short(cluster, [Task(Request(PathDisk(3)))] * 3)
    assert not proved_short(cluster, [Task(Request(*[PathDisk(3)] * 3))])


def test_a_task_is_not_stuck_while_a_peer_has_yet_to_start():
    db, web = cpus(1, labels={"app": "db"}), cpus(1, rules=[Near(None, "app=db")])
    cluster = Cluster({"a": "cpus:1", "b": "cpus:2"})
    assert searched(cluster, [web, db]) is True and not proved_short(cluster, [web, db])
    assert proved_short(cluster, [web])


SELF = {"labels": {"app": "x"}}


@pytest.mark.parametrize(
    ("rules", "most"),
    [
        ([HostPort(80)], 4),
        ([Apart(None)], 4),
        ([Apart("zone")], 2),
        ([AtMost("zone", 3)], 6),
        ([Spread("zone")], 9),
        ([Spread("zone"), AtMost(None, 2)], 5),
    ],
)
def test_each_rule_bounds_its_own_copies(rules, most):
    cluster = zones({"a0": "cpus:9", "a1": "cpus:9", "a2": "cpus:9", "b0": "cpus:4"})
    task = cpus(1, rules=rules, **SELF)
    assert proved_short(cluster, [task] * (most + 1)) and not proved_short(cluster, [task] * most)


def test_two_rules_by_domain_are_no_bound_together():
    places = {"a": (1, 1), "b": (1, 2), "c": (2, 1)}
    attributes = {agent: {"zone": zone, "rack": rack} for agent, (zone, rack) in places.items()}
    cluster = Cluster(dict.fromkeys(places, "cpus:9"), attributes=attributes)
    task = cpus(1, rules=[Apart("zone"), Apart("rack")], **SELF)
    assert cluster.capacity(task).sum() == 1 and not proved_short(cluster, [task] * 2)


def test_the_first_of_tasks_that_seek_each_other_may_go_anywhere():
    task = cpus(1, rules=[Near(None)], **SELF)
    assert not proved_short(Cluster({"a": "cpus:1", "b": "cpus:3"}), [task] * 3)


def test_revocable_wants_are_not_pooled_with_the_rest():
    task = Task(Request(cpus=4, revocable=["cpus"]))
    assert not proved_short(Cluster({"a": "cpus:1; cpus{REV}:4"}), [task])


def can_all_start(cluster, tasks):
    """Every order and every agent, remembering nothing."""
    for task in dict.fromkeys(tasks):
        rest = list(tasks)
        rest.remove(task)
        for agent in itertools.compress(cluster.ids, cluster.fits(task)):
            with cluster.trial():
                cluster.start(task, on=agent)
                if can_all_start(cluster, rest):
                    return True
    return not tasks


def any_rules(chance):
    def rule():
        key, of = chance.choice([None, "zone", "rack"]), chance.choice([None, "app=a", "app=b"])
        most = chance.randint(1, 2)
        return chance.choice(
            [Apart(key, of), Near(key, of), Spread(key, 1, of), AtMost(key, most, of), HostPort(80)]
        )

    return [rule() for _ in range(chance.choice([0, 1, 1, 2]))]


def any_task(chance, rules):
    wants = [{}] * 5 + [{"ports": 1}, {"ports": [1]}, PathDisk(3), PathDisk(4), WholeDisk(2)]
    return Task(
        Request(chance.choice(wants), cpus=chance.randint(1, 2), role=chance.choice("****a")),
        labels={"app": chance.choice("ab")},
        where=chance.choice([None] * 5 + ["zone=x"]),
        rules=rules,
        shares=chance.choice([None] * 8 + [{"gpus": 0.6}, {"gpus": 0.4}]),
    )


def test_the_proofs_and_the_search_agree_with_trying_everything():
    outcomes = Counter()
    for seed in range(15 * CASES):
        chance = random.Random(seed)
        more = "cpus(a):1; gpus:1; ports:[1-2]; disk[PATH:/a]:7; disk[MOUNT:/b]:2"
        places = {f"a{n}": {"zone": chance.choice("xy"), "rack": n % 2} for n in range(3)}
        totals = {agent: f"cpus:{chance.randint(2, 6)}; {more}" for agent in places}
        cluster = Cluster(totals, attributes=places)
        cluster.place([any_task(chance, any_rules(chance)) for _ in range(chance.randrange(3))])
        sets_of_rules = any_rules(chance), any_rules(chance)
        kinds = [any_task(chance, chance.choice(sets_of_rules)) for _ in range(3)]
        tasks = chance.choices(kinds, k=chance.randint(2, 4))
        can, short = can_all_start(cluster, tasks), proved_short(cluster, tasks)
        found = searched(cluster, tasks)
        assert not (can and short) and (found is can or (found is None and not can)), seed
        outcomes[can, short, found] += 1
    assert len(outcomes) >= 3 and outcomes[False, False, None] < CASES / 4, outcomes
