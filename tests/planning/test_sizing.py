"""Purchases, against hand-worked cases and an exact optimum."""

import io
import itertools
import random
import subprocess
import sys
from functools import cache

import pytest
from plans import CASES, SAMPLES, cpus
from releases import nodes, running, snapshot_of, spec, workload
from snapshots import node

import resalg
from resalg import Apart, Cluster, ParseError, Request, planning
from resalg._planning.sizing.fleet import Fleet

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")


def table(text):
    return io.StringIO(text)


def optimum(tasks, types):
    """Over every way to split the tasks among machines."""

    @cache
    def cost(left):
        options = [float("inf")] if left else [0]
        for size in range(len(left)):
            for others in itertools.combinations(left[1:], size):
                group = (left[0], *others)
                need = [sum(tasks[i][k] for i in group) for k in (0, 1)]
                if prices := [p for c, m, p in types if c >= need[0] and m >= need[1]]:
                    options.append(min(prices) + cost(tuple(i for i in left if i not in group)))
        return min(options)

    return cost(tuple(range(len(tasks))))


@pytest.mark.parametrize("seed", range(CASES // 12))
def test_size_finds_the_optimum_of_small_cases(seed):
    chance = random.Random(seed)
    types = [(8, 16, 1.0), (16, 16, chance.uniform(1.2, 2)), (chance.randint(8, 20), 48, 2.1)]
    tasks = [(chance.randint(1, 8), chance.randint(1, 16)) for _ in range(9)]
    text = "name,cpus,mem (MiB),price\n" + "".join(
        f"t{n},{c},{m},{p}\n" for n, (c, m, p) in enumerate(types)
    )
    requests = [Request(cpus=c, mem=m) for c, m in tasks]
    # It ends once it has the optimum. The default limit would make this depend on the machine.
    purchase = planning.size(Cluster({}), table(text), requests, time_limit=600)
    assert purchase.lower_bound <= optimum(tasks, types) + 1e-6 and not purchase.unplaced
    assert purchase.cost == pytest.approx(optimum(tasks, types))


def test_size_runs_daemon_sets_first_and_uses_the_room_that_is_there():
    snapshot = resalg.read_snapshot(SAMPLES / "cluster.json.gz")
    room = int(snapshot.cluster.capacity(cpus(2)).sum())
    purchase = planning.size(snapshot, table("name,cpus,mem\nm,4,9Gi\n"), [cpus(2)] * (room + 20))
    assert (purchase.buy, purchase.lower_bound, purchase.single_type) == (
        {"m": 20},
        20,
        ("m", 20, 20),
    )


@pytest.mark.parametrize("column", ["gpus", "nvidia.com/gpu"])
@pytest.mark.parametrize("wanted", ["gpus", "nvidia.com/gpu"])
@pytest.mark.parametrize("is_kubernetes", [False, True])
def test_a_types_gpus_serve_under_either_name(column, wanted, is_kubernetes):
    cluster = resalg.read_snapshot(node(), assume_empty=True) if is_kubernetes else Cluster({})
    types = table(f"name,cpus,mem,{column}\ng,8,9Gi,4\n")
    purchase = planning.size(cluster, types, [Request({wanted: 1})] * 8)
    assert (purchase.buy, purchase.lower_bound, purchase.unplaced) == ({"g": 2}, 2, ())


def test_size_heeds_rules_limits_and_taints_and_says_what_no_type_holds():
    types = "name,cpus,mem (MiB),price,max,taints,pool\nbig,64,1,1,1,,x\n"
    types += "spot,64,1,0.1,,spot,x\nsmall,2,1,2,,,y\n"
    apart = cpus(1, labels={"app": "x"}, rules=[Apart(None)])
    purchase = planning.size(
        Cluster({}), table(types), [apart] * 3 + [cpus(99), cpus(1, where="pool=y")]
    )
    assert (purchase.buy, purchase.cost) == ({"small": 2, "big": 1}, 5)
    assert [(count, why[:10]) for _, count, why in purchase.unplaced] == [(1, "every type")]


def test_size_survives_the_loss_of_a_zone():
    types = "name,cpus,mem (MiB),zone\n" + "".join(f"{zone},4,1,{zone}\n" for zone in "abc")
    purchase = planning.size(Cluster({}), table(types), [cpus(4)] * 6, survive="zone")
    assert not purchase.unsurvivable and sum(purchase.buy.values()) <= 10
    assert all(sum(purchase.buy.values()) - count >= 6 for count in purchase.buy.values())


@pytest.mark.parametrize(
    ("row", "message"),
    [("a,0,0,1,", "no resources"), ("a,1,1,-1,", "'price'.*negative"), ("a,1,1,1,0.5", "'max'")],
)
def test_bad_types(row, message):
    with pytest.raises(ParseError, match=f"row 2.*{message}"):
        planning.size(Cluster({}), table(f"name,cpus,mem,price,max\n{row}\n"), [cpus(1)])


def test_the_solver_works_after_the_program_has_used_it_with_more_threads():
    program = """
import io, highspy
from resalg import Cluster, Request, planning
own = highspy.Highs()
own.setOptionValue("output_flag", False)
own.setOptionValue("threads", 2)
own.addCol(1, 0, 1, 0, [], [])
own.run()
tasks = [Request(cpus=n) for n in (4, 4, 3, 3, 3, 3)]
print(planning.size(Cluster({}), io.StringIO("name,cpus,mem\\nm,10,1Gi\\n"), tasks).buy)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "{'m': 2}\n", done.stderr


def test_the_price_and_the_limit_may_be_in_any_column():
    types = "name,cpus,mem,Hourly,Stock\nsmall,4,9Gi,0.2,1\nhuge,64,99Gi,4,9\n"
    columns = {"price": "Hourly", "max": "stock"}
    assert planning.size(Cluster({}), table(types), [cpus(4)], columns=columns).cost == 0.2
    assert planning.size(Cluster({}), table(types), [cpus(4)] * 2, columns=columns).cost == 4
    with pytest.raises(ParseError, match="'hourly' looks like price"):
        planning.size(Cluster({}), table(types), [cpus(4)])
    with pytest.raises(ParseError, match="no column 'daily'"):
        planning.size(Cluster({}), table(types), [], columns={"price": "Daily"})


def test_a_row_for_each_type_and_zone():
    types = "name,cpus,mem,price,zone,arch\ns,4,9Gi,1,a,x\ns,4,9Gi,2,b,x\nm,4,9Gi,3,c,x\n"
    snapshot = resalg.read_snapshot(node("n", {"cpu": "0"}), assume_empty=True)
    tasks = [cpus(4, where=f"zone={zone}") for zone in "ac"]
    tasks.append(cpus(4, where="zone=b, node.kubernetes.io/instance-type=s"))
    purchase = planning.size(snapshot, table(types), tasks)
    assert purchase.buy == {"s (zone=a)": 1, "s (zone=b)": 1, "m": 1}
    with pytest.raises(ParseError, match="a name or labels of its own"):
        planning.size(snapshot, table(f"{types}m,8,9Gi,3,c,x\n"), tasks)


def test_a_column_with_a_domain_is_a_resource_if_a_task_asks_for_it():
    types = "name,cpus,mem,price,a.com/slice,a.com/tier\nplain,8,9Gi,1,0,1\nsliced,8,9Gi,3,7,2\n"
    task = resalg.Task(Request({"a.com/slice": 1}), where="a.com/tier=2")
    assert planning.size(Cluster({}), table(types), [task] * 8).buy == {"sliced": 2}
    with pytest.raises(ParseError, match="'sliced' has 'many' of 'a.com/slice'"):
        planning.size(Cluster({}), table(types.replace("7", "many")), [task])


TWO = "name,cpus,mem,price\nsmall,4,9Gi,1\nbig,8,9Gi,3\n"


@pytest.mark.parametrize(
    ("on", "labels", "bought"),
    [([0, 1], {}, "big"), ([0], {}, "small"), ([0, 1], {"tier": "control-plane"}, "small")],
)
def test_a_new_machine_runs_the_static_pods_that_every_node_has(on, labels, bought):
    static = running(on, "Node", "proxy")
    for item in static:
        item["metadata"] |= {"name": f"proxy-{item['spec']['nodeName']}", "labels": labels}
    assert planning.size(snapshot_of(*nodes(1, 1), *static), table(TWO), [cpus(4)]).buy == {
        bought: 1
    }


def test_only_daemons_see_the_labels_that_every_node_shares():
    def purchase(values, task, types=TWO):
        saved = [node(f"n{n}", {"cpu": "0"}, labels={"pool": v}) for n, v in enumerate(values)]
        daemon = workload("DaemonSet", pod=spec(nodeSelector={"pool": "a"}))
        return planning.size(snapshot_of(*saved, daemon), table(types), [task])

    assert purchase("aa", cpus(4)).buy == {"big": 1}
    assert purchase("ab", cpus(4)).buy == {"small": 1}
    assert purchase("aa", cpus(4), "name,cpus,mem,pool\nsmall,4,9Gi,b\n").buy == {"small": 1}
    assert purchase("aa", cpus(1, where="pool=a")).unplaced


def test_a_type_without_room_for_a_daemon_is_named():
    snapshot = snapshot_of(*nodes(0), workload("DaemonSet", "logs", spec(5)))
    why = "it is short of cpus for shop/DaemonSet/logs"
    assert planning.size(snapshot, table(TWO), [cpus(1)]).ruled_out == {"small": why}
    alone = planning.size(snapshot, table(TWO.partition("big")[0]), [cpus(1)])
    assert alone.unplaced[0][2].endswith(why)


def test_a_daemon_that_lacks_room_on_its_node_stays_unplaced():
    waiting = running([None], "DaemonSet", pod=spec(2))
    for size, left in ((1, [1]), (2, [])):
        snapshot = snapshot_of(*nodes(size), *waiting)
        for tasks in (None, snapshot.workloads(workload("DaemonSet", pod=spec(2)))):
            purchase = planning.size(snapshot, table(TWO), tasks)
            assert (purchase.buy, [count for _, count, _ in purchase.unplaced]) == ({}, left)


def test_pending_pods_that_arent_bought_for_are_a_footnote():
    snapshot = snapshot_of(*nodes(1), *running([None], name="other"), *running([None]))
    assert not planning.size(snapshot, table(TWO)).unmodelled
    (note,) = planning.size(snapshot, table(TWO), snapshot.workloads(workload())).unmodelled
    assert "1 pending pod would compete" in note


def test_tasks_may_map_to_counts():
    assert planning.size(Cluster({}), table(TWO), {cpus(4): 3, cpus(8): 0}).buy == {"small": 3}
    with pytest.raises(TypeError, match="a count"):
        planning.size(Cluster({}), table(TWO), {cpus(4): 1.5})


def test_a_peer_goes_on_a_new_machine_if_its_follower_needs_that():
    cache, web = cpus(1, labels={"app": "cache"}), cpus(2, rules=[resalg.Near(None, "app=cache")])
    purchase = planning.size(Cluster({"old": "cpus:1"}), table(TWO), [cache, web, cpus(1)])
    assert (purchase.buy, purchase.unplaced) == ({"small": 1}, ())


@pytest.mark.parametrize("tasks", [{cpus(1): 10**12}, {cpus(3): 150_000, cpus(4): 150_000}])
def test_a_demand_for_too_many_machines_is_refused_before_any_is_bought(tasks, monkeypatch):
    monkeypatch.delattr(Fleet, "buy")
    with pytest.raises(resalg.LimitExceeded, match="100,000 machines"):
        planning.size(Cluster({}), table(TWO), tasks)
