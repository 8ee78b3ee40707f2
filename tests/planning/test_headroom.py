"""The bound that skips the runs, against the runs themselves."""

import random
from collections import Counter

import pytest
from plans import CASES, cpus
from random_releases import HOSTNAME, ZONE
from releases import apart, nodes, running, snapshot_of, spec

from resalg import Cluster, Request, Resources, Task, planning
from resalg._planning.losses.loss import Loss, LossContext, LossOptions
from resalg._snapshots.snapshot import platform_of

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")


def random_pod(chance, app):
    key, other = chance.choice([ZONE, HOSTNAME]), chance.choice([app, "w0"])
    spread = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    spread |= {"labelSelector": {"matchLabels": {"app": other}}}
    spread["nodeTaintsPolicy"] = chance.choice(["Honor", "Ignore"])
    rules = chance.choice(
        [{}] * 5
        + [{"affinity": apart(other, key)}, {"affinity": apart(other, key, "podAffinity")}]
        + [{"topologySpreadConstraints": [spread]}, {"nodeSelector": {ZONE: "b"}}, {"port": 80}]
    )
    return spec(chance.choice([1, 1, 2, 3]), priority=chance.randrange(2), **rules)


def test_where_the_bound_holds_every_run_ends_like_the_first():
    seen = Counter()
    for seed in range(2 * CASES):
        chance = random.Random(seed)
        size, items = chance.randint(3, 12), []
        for app in (f"w{n}" for n in range(chance.randint(1, 3))):
            homes = [chance.choice([0, 0, 1, 2, 3, None]) for _ in range(chance.randint(1, 4))]
            items += running(homes, name=app, pod=random_pod(chance, app))
        snapshot = snapshot_of(*nodes(20, *chance.choices([1, 2, 3, 3, 4, 20], k=size)), *items)
        terms = LossOptions(chance.choice(["drained", "failed", "deleted"]))
        loss = Loss(LossContext(snapshot.cluster, platform_of(snapshot), terms), ["n0"])
        bound_holds = loss.bound_holds()
        with loss.begun() as playing:
            is_first_good = not playing.result(0).failed
            are_all_good = is_first_good and not any(playing.result(n).failed for n in range(24))
        assert are_all_good or not (bound_holds and is_first_good), seed
        seen[bound_holds, are_all_good] += 1
    assert min(seen[True, True], seen[False, True], seen[False, False]) > CASES // 8, seen


def runs_for(spare, tasks):
    cluster = Cluster({"lost": "cpus:1000", **{f"a{n}": each for n, each in enumerate(spare)}})
    for task in tasks:
        cluster.start(task, on="lost")
    scenario = planning.drain(cluster, "lost")
    return scenario.verdict, scenario.runs


def test_an_agent_for_each_task_or_room_to_spare_needs_no_runs():
    assert runs_for(["cpus:3"] * 3, [cpus(3), cpus(1)]) == ("fits", 0)
    assert runs_for(["cpus:52"] * 2, [cpus(2), cpus(1)] * 33) == ("fits", 0)
    assert runs_for(["cpus:50"] * 2, [cpus(2), cpus(1)] * 33) == ("fits", 64)


def test_room_that_is_reserved_for_others_is_not_spare():
    half_reserved = Resources("cpus:4; cpus(ml):90")
    assert runs_for([half_reserved] * 2, [cpus(3), *[cpus(1)] * 4]) == ("tight", 64)


def test_a_share_may_take_more_than_it_names():
    cluster = Cluster({"lost": "gpus:9", "a": "gpus:2", "b": "gpus:2"})
    for task in [Task(Request(), shares={"gpus": 0.1})] * 3 + [Task(Request(gpus=2))]:
        cluster.start(task, on="lost")
    assert planning.drain(cluster, "lost").verdict == "tight"
