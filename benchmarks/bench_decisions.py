"""An allocator's inner loop on a busy cluster."""

import itertools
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
    warm_up = agents if policy != "Pack" else 3000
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
    [
        *((policy, shapes) for policy in ("first_fit", "best_fit") for shapes in (50, 20_000)),
        ("spread", 50),
        *(("Pack", shapes) for shapes in (50, 500, 20_000)),
    ],
)
def test_decisions(race, policy, shapes):
    peers = {"10,000": churning(10_000, policy, shapes)}
    turns, min_calls = (3, 1000) if policy == "Pack" else (15, 10_000)
    label = f"{policy}, {shapes:,} shapes"
    race(churning(100_000, policy, shapes), peers, turns=turns, min_calls=min_calls, label=label)


@pytest.mark.parametrize(("teams", "queues"), [(8, 6), (100, 100), (1, 10_000)])
def test_accounts(race, teams, queues):
    """Each step stops a random task and starts one, on 10,000 agents that are half full."""
    (plain, tasks, _), chance = busy(10_000, 50), random.Random(1)
    plain.stop(plain.running())
    shared, paths = plain.copy(), [f"t{t}/q{q}" for t in range(teams) for q in range(queues)]
    task_of, fairest = {path: chance.choice(tasks) for path in paths}, shared.accounts.fairest
    for path in paths:
        shared.accounts.set(path, weight=chance.choice([1, 2]), limit="cpus:1e6", waiting=True)
    ours = [shared.start(task_of[path := fairest()], account=path) for _ in range(15_000)]
    theirs = [plain.start(running.task) for running in ours]
    places = itertools.cycle(chance.choices(range(len(ours)), k=100_003))

    def with_accounts():
        shared.stop(ours[at := next(places)])
        ours[at] = shared.start(task_of[path := fairest()], account=path)

    def without():
        plain.stop(theirs[at := next(places)])
        theirs[at] = plain.start(ours[at].task)

    race(with_accounts, {"no accounts": without}, turns=20)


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

    race(evict, {"placement": place}, turns=20, min_calls=1000)
