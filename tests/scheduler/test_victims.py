"""Which tasks to stop, so that one of higher priority fits."""

import itertools
import random

from churning import any_cluster, any_task, churn, seeds
from hypothesis import given

from resalg import (
    Apart,
    Cluster,
    Request,
    Task,
)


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
