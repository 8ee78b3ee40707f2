"""An allocator's inner loop on a busy cluster."""

import random

import pytest

from resalg import Cluster, Pack, Request, Task

SIZES = [(32, 128), (64, 256), (96, 384), (64, 512)]


def busy(agents, shapes, priorities=1):
    """A cluster with each agent filled until a task doesn't fit, those tasks, and what runs."""
    chance = random.Random(0)
    sizes = [chance.choice(SIZES) for _ in range(agents)]
    cluster = Cluster({f"a{n}": "cpus:{}; mem:{}Gi".format(*size) for n, size in enumerate(sizes)})
    wants = [(chance.randint(4, 24), chance.randint(8192, 98_304)) for _ in range(shapes)]
    tasks = [
        Task(Request(cpus=cpus, mem=mem), priority=chance.randrange(priorities))
        for cpus, mem in wants
    ]
    running = []
    for agent in cluster:
        while cluster[agent].free.fits((task := chance.choice(tasks)).request):
            running.append(cluster.start(task, on=agent))
    return cluster, tasks, running


def churning(agents, policy, shapes):
    (cluster, tasks, running), chance = busy(agents, shapes), random.Random(1)
    warm_up = agents if policy != "Pack" else 300
    policy = Pack(tasks) if policy == "Pack" else policy

    def step():
        at = chance.randrange(len(running))
        if running[at] is not None:
            cluster.stop(running[at])
        running[at] = cluster.start(chance.choice(tasks), policy=policy)

    for _ in range(warm_up):
        step()
    return step


@pytest.mark.parametrize(
    ("policy", "shapes"),
    [("first_fit", 50), ("best_fit", 50), ("best_fit", 20_000), ("spread", 50), ("Pack", 50)],
)
def test_decisions(race, policy, shapes):
    peers = {"10,000": churning(10_000, policy, shapes)}
    race(churning(100_000, policy, shapes), peers, turns=15, label=f"{policy}, {shapes:,} shapes")


def test_victims(race):
    (cluster, tasks, _), chance = busy(10_000, 50, priorities=3), random.Random(1)
    cluster.place(tasks * 200)
    urgent = [Task(task.request, priority=3) for task in tasks if not cluster.fits(task).any()]
    idle = Cluster({agent: cluster[agent].total for agent in cluster})

    def evict():
        task = chance.choice(urgent)
        agent, victims = cluster.victims(task)
        for victim in victims:
            cluster.stop(victim)
        for victim in victims:  # so that the next search has changes to catch up with
            cluster.start(victim.task, on=agent)

    def place():
        idle.stop(idle.start(chance.choice(tasks)))

    race(evict, {"placement": place}, turns=20)
