import importlib
import random
from collections import Counter

import addict
import framework
import own_scheduler
import pytest
import replay
from allocator import Allocator, configured, environment

import resalg
from resalg import Quantities, Request, Resources, Task


@pytest.mark.parametrize(
    ("name", "text"),
    [("allocator", "'science': 8"), ("framework", '"ACCEPT"'), ("planning", "Machines to buy")],
)
def test_runs_with_no_arguments(name, text, capsys):
    if name == "planning":
        pytest.importorskip("pandas")
    importlib.import_module(name).main()
    assert text in capsys.readouterr().out


def counts(tasks):
    return Counter(task.account for task in tasks)


def add_service(allocator, path, amounts, **bounds):
    allocator.add_service(path, Task(Request(amounts, role=path)), **bounds)


def allocator_on(total):
    allocator = Allocator()
    allocator.cluster.add("s", total)
    return allocator


def test_the_example_in_the_drf_paper():
    """Ghodsi et al., "Dominant Resource Fairness", NSDI 2011."""
    allocator = allocator_on("cpus:9; mem:18Gi")
    add_service(allocator, "a", "cpus:1; mem:4Gi")
    add_service(allocator, "b", "cpus:3; mem:1Gi")
    assert counts(allocator.allocate()) == {"a": 3, "b": 2}


def test_weights_hierarchy_and_quota():
    allocator = allocator_on("cpus:30")
    allocator.cluster.accounts.set("x", weight=2)
    add_service(allocator, "x/a", "cpus:1", limit="cpus:4")
    add_service(allocator, "x/b", "cpus:1")
    add_service(allocator, "y", "cpus:1")
    assert counts(allocator.allocate()) == {"x/a": 4, "x/b": 16, "y": 10}


def test_a_guarantee_comes_before_fairness():
    allocator = allocator_on("cpus:30")
    allocator.cluster.accounts.set("x", guarantee="cpus:24")
    for path in ("x/a", "x/b", "y"):
        add_service(allocator, path, "cpus:1")
    assert counts(allocator.allocate()) == {"x/a": 12, "x/b": 12, "y": 6}


def test_reclaiming_stops_at_what_is_deserved():
    allocator = allocator_on("cpus:30")
    add_service(allocator, "old", "cpus:1")
    allocator.allocate()
    add_service(allocator, "new", "cpus:3")
    assert [len(allocator.reclaim("new")) for _ in range(7)] == [3] * 5 + [0, 0]
    assert counts(allocator.cluster.running()) == {"old": 15, "new": 5}


def test_each_task_is_told_its_own_cores_and_gpus():
    assert list(map(environment, configured().allocate()))[:3] == [
        "CUDA_VISIBLE_DEVICES=0 cpuset=0-3",
        "CUDA_VISIBLE_DEVICES=1,2 cpuset=4-19",
        "CUDA_VISIBLE_DEVICES=0 cpuset=20-23",
    ]


@pytest.mark.parametrize("seed", range(20))
def test_a_reclaim_after_turnover_evicts_nothing(seed):
    chance, allocator = random.Random(seed), allocator_on("cpus:400; mem:600")
    for path in ("x", "y"):
        allocator.cluster.accounts.set(path, weight=chance.choice([1, 2]))
    for path in chance.sample(["x/a", "x/b", "y/a", "y/b", "z"], 3):
        amounts = f"cpus:{chance.randint(1, 2)}; mem:{chance.randint(1, 3)}"
        add_service(allocator, path, amounts, guarantee=f"cpus:{chance.choice([0, 40, 160])}")
    for _ in range(3):
        allocator.allocate()
        assert not any(map(allocator.reclaim, allocator.tasks))
        running = allocator.cluster.running()
        allocator.cluster.stop(chance.sample(running, len(running) // 2))


def test_the_replay_compares_policies_and_plots_them(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    replay.main([str(tmp_path / "replay.png")], jobs=900)
    assert "Pack" in capsys.readouterr().out and (tmp_path / "replay.png").stat().st_size


def test_wfp3_lets_a_short_job_that_has_waited_go_first(capsys):
    trace = resalg.Trace([Request(cpus=1)] * 3, [0, 1, 2], [100, 500, 10], count=2)
    result = own_scheduler.wfp3(resalg.Cluster({"a": "cpus:2"}), trace)
    assert result.start.tolist() == [0, 110, 100]
    own_scheduler.main()
    assert "conservative" in capsys.readouterr().out


def test_the_environment_passes_gymnasiums_checker_and_pays_for_the_wait():
    checker = pytest.importorskip("gymnasium.utils.env_checker")
    import gymnasium_env

    checker.check_env(env := gymnasium_env.new_env(), skip_render_check=True)
    rewards, summary = gymnasium_env.play(env, seed=3)
    assert (summary["jobs"], summary["never_started"]) == (256, 0)
    assert -rewards * 3600 == pytest.approx(summary["mean_wait"]) and rewards < 0


def test_nothing_is_ever_over_allocated():
    allocator, chance, totals = Allocator(), random.Random(0), {}
    allocator.cluster.accounts.set("x", limit="cpus:20")
    add_service(allocator, "x/a", "cpus:0.3; mem:1; ports:2")
    add_service(allocator, "x/b", "cpus:1.1; mem:3")
    add_service(allocator, "y", "cpus:2; mem:1; ports:1")
    for step in range(40):
        totals[f"s{step}"] = Resources(
            f"cpus:{chance.randint(1, 9)}; cpus(x):1; mem:12; ports:[1-9]"
        )
        allocator.cluster.add(f"s{step}", str(totals[f"s{step}"]))
        allocator.allocate()
        tasks = allocator.cluster.running()
        for agent, total in totals.items():
            pieces = [task.taken for task in tasks if task.agent == agent]
            assert Resources.sum(pieces) in total and Quantities.sum(pieces) <= total.quantities()
        assert not any(task.taken.reserved() for task in tasks if task.account == "y")
        assert Resources.sum(t.taken for t in tasks if t.account != "y").cpus <= 20
        used = Quantities.sum(map(allocator.cluster.accounts.used, "xy"))
        assert Quantities.sum(task.taken.scalars() for task in tasks) == used
        for task in chance.sample(tasks, len(tasks) // 3):
            allocator.cluster.stop(task)
        if step % 3 == 2:
            allocator.cluster.remove(leaving := chance.choice(list(totals)))
            del totals[leaving]


def test_the_framework_reserves_once_and_relaunches_on_its_volume():
    machine = Resources("cpus:8; mem:32Gi; disk:500Gi; ports:[31000-32000]")
    scheduler = framework.Scheduler("f")
    first, second = scheduler.on_offers(addict.Dict(framework.offers_event(a=machine, b=machine)))
    *steps, launch = first["accept"]["operations"]
    assert [step["type"] for step in steps] == ["RESERVE", "CREATE"] and second["type"] == "DECLINE"
    prepared = machine.allocate("db").apply(*map(resalg.operation_from_dict, steps))
    assert resalg.from_dicts(launch["launch"]["task_infos"][0]) == prepared.reserved("db")

    scheduler.on_task_failed()
    elsewhere, home = scheduler.on_offers(framework.offers_event(b=machine, a=prepared))
    (relaunch,) = home["accept"]["operations"]
    assert elsewhere["type"] == "DECLINE"
    assert resalg.from_dicts(relaunch["launch"]["task_infos"][0]) == prepared.reserved("db")
    assert scheduler.on_offers({"type": "OFFERS", "offers": {"inverse_offers": []}}) == []


def test_the_study():
    pytest.importorskip("pandas")
    import planning

    items = [planning.node(name, name, 32, 128) for name in "ab"]
    items += [planning.pod(f"logs-{name}", "DaemonSet", "logs", name, 10, 4) for name in "ab"]
    items += [planning.pod("web", "ReplicaSet", "web", "a", 6, 4)]
    items += [planning.pod("train", "Job", "train", "b", 18, 4)]
    snapshot = resalg.read_snapshot({"kind": "List", "items": items})
    assert planning.headroom({"all": snapshot.cluster}).loc["all", "web"] == 10

    # Neither node has room for the other's pod, and a DaemonSet's pods don't move.
    failures = planning.rack_failures(snapshot)
    assert failures[["verdict", "stranded"]].to_numpy().tolist() == [["short", 1], ["short", 1]]
    smaller = resalg.read_snapshot({"kind": "List", "items": items[:-1]})
    assert planning.rack_failures(smaller).loc["a", ["verdict", "web"]].tolist() == ["fits", 8]

    # One fits already. Beside the DaemonSet a new machine holds one more, not two.
    assert planning.machines_to_buy(snapshot, {"batch": 5}) == ({"general": 4}, 6.0)


def test_the_history_is_studied_alike_on_pandas_and_on_dask(tmp_path, capsys):
    pytest.importorskip("dask.dataframe")
    history = importlib.import_module("history")
    history.make_up_a_month(tmp_path, agents=30)
    result = history.main(str(tmp_path)).loc["west", 9]
    assert "Dask gives the same: True" in capsys.readouterr().out
    day = history.pd.read_parquet(tmp_path / "day-09.parquet").query("cluster == 'west'")
    free = [total - used for total, used in zip(day["total"], day["used"], strict=True)]
    assert result["free"] == Resources.sum(free)
    assert result["with_room"] == sum(each.fits(history.TASK) for each in free) > 0
