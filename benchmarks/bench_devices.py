"""GPUs with identities and cells against plain counts, and how making room grows."""

import random

import pytest

from resalg import Cluster, Request, Task

# Of each agent: its total, and its cells.
LAYOUTS = {
    "counts": ("cpus:64; gpus:8", None),
    "GPUs": ("cpus:64; gpus:[0-7]", ["gpus:[0-3]", "gpus:[4-7]"]),
    "GPUs and cores": (
        "cpus:[0-63]; gpus:[0-7]",
        ["cpus:[0-31]; gpus:[0-3]", "cpus:[32-63]; gpus:[4-7]"],
    ),
}
# Of each task: (cpus, gpus, the part of a GPU).
MIXES = {
    "whole GPUs": [(4 * gpus + more, gpus, 0) for gpus in (1, 1, 2, 4) for more in (0, 2, 4)],
    "cpus bind too": [(cpus, gpus, 0) for gpus in (0, 1, 2, 4) for cpus in (4, 12, 20)],
    "with shares": [(2, 0, 0.25), (4, 0, 0.5), (3, 0, 1 / 3), (8, 1, 0), (12, 2, 0), (24, 4, 0)],
}


def gpu_churn(mix, policy, layout):
    """Each step stops a random task and starts another, on 10,000 agents that are nearly full."""
    chance, ids = random.Random(0), [f"g{n}" for n in range(10_000)]
    total, numa = LAYOUTS[layout]
    cells = {agent: {"numa": numa} for agent in ids if numa}
    cluster = Cluster(dict.fromkeys(ids, f"{total}; mem:512Gi"), cells=cells)
    tasks = [
        Task(
            Request(cpus=cpus, gpus=gpus, mem=4096 * cpus),
            shares={"gpus": part},
            within="numa" if numa else None,
        )
        for cpus, gpus, part in MIXES[mix]
    ]
    running = []
    while cluster.free()["gpus"] > 8000 and cluster.free()["cpus"] > 64_000:
        running += cluster.place(chance.choices(tasks, k=200), policy=policy).running
    slots, picks = chance.choices(range(len(running)), k=100_003), chance.choices(tasks, k=100_003)
    turn = 0

    def thousand():
        nonlocal turn
        turn = (turn + 1000) % 99_000
        for at, task in zip(slots[turn : turn + 1000], picks[turn : turn + 1000], strict=True):
            if running[at] is not None:
                cluster.stop(running[at])
            running[at] = cluster.start(task, policy=policy)

    for _ in range(60):
        thousand()
    return thousand


@pytest.mark.parametrize("policy", ["first_fit", "best_fit"])
@pytest.mark.parametrize("mix", MIXES)
def test_cells(race, mix, policy):
    sides = {layout: gpu_churn(mix, policy, layout) for layout in LAYOUTS}
    race(sides.pop("counts"), sides, per=1000, turns=15, min_calls=10, label=f"{mix}, {policy}")


def making_room(agents, gang):
    """A tenth of a full cluster must be emptied, from candidates in random order."""
    racks = {f"a{n}": {"rack": n % 4} for n in range(agents)}
    cluster = Cluster(dict.fromkeys(racks, "cpus:8"), attributes=racks)
    running = cluster.place([Task(Request(cpus=2))] * (4 * agents)).running
    candidates = random.Random(0).sample(running, len(running))
    tasks = [Task(Request(cpus=8))] * (agents // 10)
    tasks += [Task(Request(cpus=1))] * (gang == "with a launcher")
    same = "rack" if gang == "in one rack" else None
    assert cluster.make_room(tasks, candidates, same=same)
    return lambda: cluster.make_room(tasks, candidates, same=same)


@pytest.mark.parametrize("gang", ["like workers", "in one rack", "with a launcher"])
def test_making_room(race, gang):
    race(making_room(10_000, gang), {"1,000": making_room(1000, gang)}, turns=3, label=gang)
