"""Which tasks to stop, so that one of higher priority fits."""

import itertools
import random

from churning import any_cluster, any_task, churn, seeds
from hypothesis import given

from resalg import Apart, AtMost, Cluster, Near, Request, Spread, Task


@given(seeds)
def test_victims_are_enough_and_none_is_spare_and_no_lower_priority_would_do(seed):
    chance = random.Random(seed)
    cluster = any_cluster(chance, 4)
    for _ in range(3):
        churn(chance, cluster, cluster.start, 10)
        cluster.place([any_task(chance) for _ in range(40)])
        task, before = any_task(chance), cluster.running()

        def room_without(tasks, task=task):
            with cluster.trial():
                for running in tasks:
                    cluster.stop(running)
                return set(itertools.compress(cluster.ids, cluster.fits(task)))

        found = cluster.victims(task)
        assert cluster.running() == before
        agent, victims = found or (None, ())
        level = max((v.task.priority for v in victims), default=task.priority)
        if found:
            assert agent in room_without(victims) and (not victims or level < task.priority)
            assert all(agent not in room_without(set(victims) - {v}) for v in victims)
        if victims or not found:
            assert not room_without([r for r in before if r.task.priority < level])


def test_victims_respect_rules_and_prefer_fewer():
    cluster = Cluster({"a": "cpus:4", "b": "cpus:4"})
    cluster.place([Task(Request(cpus=1))] * 4)
    large = cluster.start(Task(Request(cpus=4)))
    assert cluster.victims(Task(Request(cpus=4), priority=1)) == ("b", (large,))
    cluster = Cluster({"a": "cpus:4"})
    rival = cluster.start(Task(Request(cpus=1), labels={"app": "x"}))
    cluster.start(Task(Request(cpus=1)))
    urgent = Task(Request(cpus=1), priority=1, rules=[Apart(None, "app=x")])
    assert cluster.victims(urgent) == ("a", (rival,))


def cpus(amount, priority=0, **options):
    return Task(Request(cpus=amount), priority=priority, **options)


def test_the_peer_that_a_task_needs_is_spared_though_it_is_the_lowest():
    cluster = Cluster({"a": "cpus:4"})
    cluster.start(cpus(1, 0, labels={"app": "db"}))
    other = cluster.start(cpus(3, 1))
    assert cluster.victims(cpus(2, 9, rules=[Near(None, "app=db")])) == ("a", (other,))


def test_of_several_peers_the_one_that_is_in_the_way_least_stays():
    cluster = Cluster({"a": "cpus:5"})
    _, large = (cluster.start(cpus(n, n, labels={"app": "db"})) for n in (1, 4))
    assert cluster.victims(cpus(4, 9, rules=[Near(None, "app=db")])) == ("a", (large,))


def test_a_share_that_is_left_alone_on_its_device_can_give_way():
    cluster = Cluster({"a": "gpus:1"})
    whole = Task(Request(gpus=1), priority=5)
    opener = cluster.start(Task(Request(), priority=9, shares={"gpus": 0.5}))
    for _ in range(9):  # until the search has columns for this priority
        assert cluster.victims(whole) is None
    low = cluster.start(Task(Request(), shares={"gpus": 0.5}))
    cluster.stop(opener)
    assert cluster.victims(whole) == ("a", (low,))


def ruled(chance):
    key, of = chance.choice([None, "zone"]), chance.choice(["app=a", "app=b", "app!=a"])
    rules = [Near(key, of), Near(key, of), Apart(key, of), AtMost(key, 2, of), Spread(key, 1, of)]
    return cpus(
        chance.randint(1, 4),
        chance.randrange(12),
        labels={"app": chance.choice("abc")},
        rules=chance.sample(rules, chance.choice([0, 0, 1, 1, 2])),
    )


def ways_to_fit(cluster, task):
    """Every (agent, victims), by trying each set of lower priorities on each agent."""
    for position, agent in enumerate(cluster):
        lower = [item for item in cluster.running(agent) if item.task.priority < task.priority]
        for size in range(len(lower) + 1):
            for victims in itertools.combinations(lower, size):
                with cluster.trial():
                    for item in victims:
                        cluster.stop(item)
                    fits = cluster.fits(task)[position]
                if fits:
                    yield agent, victims


@given(seeds)
def test_victims_under_rules_agree_with_trying_every_set(seed):
    def highest(victims):
        return max((item.task.priority for item in victims), default=-1)

    chance = random.Random(seed)
    zones = {f"a{n}": {"zone": "xy"[n % 2]} for n in range(4)}
    cluster = Cluster(dict.fromkeys(zones, "cpus:6"), attributes=zones)
    for _ in range(12):
        cluster.place([ruled(chance) for _ in range(15)])
        task = ruled(chance)
        found, ways = cluster.victims(task), list(ways_to_fit(cluster, task))
        assert found == cluster.copy().victims(task)
        assert found in ways if ways else found is None
        if found:
            agent, victims = found
            assert highest(victims) == min(highest(others) for _, others in ways)
            assert not any(on == agent and set(others) < set(victims) for on, others in ways)
            for item in victims:
                cluster.stop(item)


def test_many_victims_on_one_agent():
    cluster = Cluster({"a": "cpus:3000"})
    started = cluster.place([cpus(1, priority) for priority in range(3000)]).running
    assert cluster.victims(cpus(2000, 9999)) == ("a", started[:2000])
