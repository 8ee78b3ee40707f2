"""Accounts: Mesos's order, limits, what is deserved, and bad input."""

import gc
import gzip
import json
import math
import pickle
import random
import weakref
from pathlib import Path

import pytest
from churning import seeds
from hypothesis import given

from resalg import (
    Cluster,
    InsufficientResources,
    LimitExceeded,
    Limits,
    Quantities,
    Request,
    ResourceError,
    Resources,
    Task,
    WholeDisk,
)

HISTORIES = Path(__file__).parents[1] / "data/fair_order_recorded.jsonl.gz"
ONE = Request(cpus=1)


def test_the_order_is_that_of_mesos_after_every_step():
    cases = list(map(json.loads, gzip.decompress(HISTORIES.read_bytes()).splitlines()))
    assert len(cases) == 300
    for number, case in enumerate(cases):
        cluster, running = Cluster({}), {}
        accounts = cluster.accounts
        for path, weight in case["weights"].items():
            accounts.set(path, weight=weight)
        for path in case["accounts"]:
            accounts.set(path, waiting=True)
        for at, step in enumerate(case["steps"]):
            match step:
                case {"add": agent, "total": total}:
                    cluster.add(agent, total)
                case {"remove": agent}:
                    cluster.remove(agent)
                case {"account": path, "waiting": waiting}:
                    accounts.set(path, waiting=waiting)
                case {"stop": earlier}:
                    cluster.stop(running[earlier])
                case {"account": path, "on": agent, "taken": taken}:
                    running[at] = cluster.adopt(Request(), agent, taken, account=path)
            assert list(accounts.order()) == step["order"], (number, at)
        assert all(accounts.used(path) == Quantities(used) for path, used in case["used"].items())


def test_many_siblings_take_turns():
    cluster, paths = Cluster({"a": "cpus:1000"}), [f"queue-number-{n:03}" for n in range(300)]
    for path in reversed(paths):
        cluster.accounts.set(path, waiting=True)
    turns = [cluster.start(ONE, account=cluster.accounts.fairest()).account for _ in range(600)]
    assert turns == paths * 2


def test_many_names_that_come_and_go():
    cluster = Cluster({"a": Resources({f"n{n}": 4 for n in range(100)})})
    running = [cluster.start(Request({f"n{n}": 1}), account="x/y") for n in range(50)]
    cluster.stop(running[10:])
    cluster.start(Request({f"n{n}": 2 for n in range(5, 100)}), account="x/y")
    assert cluster.accounts.used("x") == cluster.used() and cluster.accounts.share("x") == 0.75


def test_a_limit_says_which_account_and_by_how_much():
    cluster = Cluster({"a": "cpus:8; mem:8"})
    cluster.accounts.set("eng", limit="cpus:2")
    cluster.adopt(Request(cpus=3), "a", account="eng/web")
    assert cluster.start(ONE, account="eng/web") is None
    with pytest.raises(InsufficientResources, match="'eng' would be past its limit") as caught:
        cluster.start(ONE, on="a", account="eng/new")
    assert caught.value.missing == Quantities(cpus=2) and "eng/new" not in cluster.accounts
    assert cluster.start(Request(mem=1), account="eng/web"), "it adds nothing to the cpus"
    assert cluster.accounts.headroom("eng/web") == Limits(cpus=0)


def test_a_limit_counts_the_whole_disk_that_would_be_taken():
    cluster = Cluster({"a": "disk[MOUNT:/m]:100"})
    cluster.accounts.set("x", limit="disk:50")
    assert cluster.start(Request(WholeDisk(10)), account="x") is None


def test_a_gang_past_a_limit_places_none_and_bare_requests_are_accounted():
    cluster = Cluster({"a": "cpus:8"})
    cluster.accounts.set("x", limit="cpus:2")
    assert not cluster.place([ONE] * 3, atomic=True, account="x").placed.any()
    placement = cluster.place([ONE] * 3, account="x")
    assert placement.running[:2] == cluster.running("a", account="x") and not placement.placed[2]


def test_a_selection_has_the_settings_and_the_use_of_its_own_agents():
    cluster = Cluster({"a": "cpus:4", "b": "cpus:4"})
    cluster.accounts.set("x", weight=2)
    cluster.start(Request(cpus=3), on="a", account="x")
    cluster.start(ONE, on="b", account="x")
    part = cluster.without("a")
    assert (part.accounts.used("x"), part.accounts.share("x")) == (Quantities(cpus=1), 0.125)


def test_columns():
    cluster = Cluster({"g": "cpus:4; gpus:1"})
    cluster.accounts.set("x", guarantee="cpus:2", limit="gpus:1", waiting=True)
    cluster.start(Task(ONE, shares={"gpus": 0.5}), account="x")
    cluster.start(ONE)
    columns = {key: column.tolist() for key, column in cluster.accounts.to_columns().items()}
    assert columns == {
        "path": ["", "x"],
        "weight": [1, 1],
        "waiting": [False, True],
        "tasks": [2, 1],
        "share": [0.5, 0.5],
        "cpus_used": [2, 1],
        "cpus_guarantee": [0, 2],
        "cpus_limit": [math.inf, math.inf],
        "gpus_used": [0.5, 0.5],
        "gpus_guarantee": [0, 0],
        "gpus_limit": [math.inf, 1],
    }
    tasks = cluster.to_columns("tasks")
    assert (tasks["account"].tolist(), tasks["gpus_share"].tolist()) == (["x", None], [0.5, 0])


def test_accounts_are_stored_with_their_cluster_and_dont_keep_it_alive():
    cluster = Cluster({"a": "cpus:4"})
    twin, accounts = pickle.loads(pickle.dumps((cluster, cluster.accounts)))
    twin.start(ONE, account="x")
    assert accounts.used("x") == Quantities(cpus=1) and "x" not in cluster.accounts
    alone = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(accounts))))
    assert alone.used("x") == Quantities(cpus=1)
    gc.disable()
    try:
        reference, cluster = weakref.ref(cluster), None
        assert reference() is None
    finally:
        gc.enable()


BAD_CALLS = [
    *(
        (ResourceError, lambda c, path=path: c.accounts.set(path, weight=2))
        for path in ("new//a", "/a", "new/", "new/..", "new/-a", "new/a b", "*/a", "\ud800")
    ),
    *(
        (ResourceError, lambda c, weight=weight: c.accounts.set("new", weight=weight))
        for weight in (0, -1, math.nan, math.inf, 1e-300, 10**400)
    ),
    (LimitExceeded, lambda c: c.accounts.set("/".join("a" * 65))),
    (LimitExceeded, lambda c: c.start(ONE, account="a" * 4097)),
    (TypeError, lambda c: c.accounts.set("x", weight="2")),
    (TypeError, lambda c: c.accounts.set("x", weight=3, waiting="no")),
    (TypeError, lambda c: c.accounts.set("x", weight=3, waiting=(ONE,))),
    (TypeError, lambda c: c.accounts.set(None)),
    (TypeError, lambda c: c.accounts.set("x", limit=5)),
    (TypeError, lambda c: c.start(ONE, account=1)),
    (TypeError, lambda c: c.accounts.deserved(["x"])),
    (ResourceError, lambda c: c.accounts.set("x", weight=3, limit="cpus:-1")),
    (ResourceError, lambda c: c.accounts.deserved({"a//b": "cpus:1"})),
    (ResourceError, lambda c: c.accounts.deserved({"x": "cpus"})),
    (ResourceError, lambda c: c.place([ONE], account="new/a b")),
    (ResourceError, lambda c: c.place([ONE], account="new", same="rack")),
    (ResourceError, lambda c: c.accounts.remove("x")),
    (KeyError, lambda c: c.adopt(ONE, "nowhere", account="new")),
    (KeyError, lambda c: c.start(ONE, on="nowhere", account="new")),
    (KeyError, lambda c: c.accounts.used("new")),
    (KeyError, lambda c: c.accounts.share("new")),
    (KeyError, lambda c: c.accounts.headroom("new")),
    (KeyError, lambda c: c.running(account="new")),
    (KeyError, lambda c: c.running("a", account="new")),
]


@pytest.mark.parametrize(("error", "call"), BAD_CALLS)
def test_a_bad_call_raises_and_changes_nothing(error, call):
    cluster = Cluster({"a": "cpus:4"})
    cluster.start(ONE, account="x")
    before = pickle.dumps(cluster)
    with pytest.raises(error):
        call(cluster)
    assert pickle.dumps(cluster) == before


def test_the_deepest_path():
    cluster, path = Cluster({"a": "cpus:4"}), "/".join("a" * 64)
    cluster.accounts.set(path, waiting=True)
    assert cluster.start(ONE, account=cluster.accounts.fairest()).account == path
    assert cluster.accounts.deserved({})["a"] == Quantities(cpus=1)


def test_what_is_deserved_by_hand():
    cluster = Cluster({"a": "cpus:100; mem:10; ports:[1-9]"})
    accounts = cluster.accounts
    accounts.set("eng", weight=3)
    accounts.set("ops", guarantee="cpus:20")
    accounts.set("eng/batch", limit="cpus:10")
    cluster.start(Request(mem=4, ports=1), account="idle")
    demands = {
        "eng/web": "cpus:900; ports:90",
        "eng/batch": {"cpus": 900},
        "ops": "cpus:900; mem:9",
    }
    assert accounts.deserved(demands | {"lost": "cpus:1; gpus:1"}) == {
        "eng": Quantities(cpus=75),
        "eng/batch": Quantities(cpus=10),
        "eng/web": Quantities(cpus=65),
        "idle": Quantities(mem=4),
        "lost": Quantities(),
        "ops": Quantities(cpus=25, mem=0.25),
    }
    assert "eng/web" not in accounts


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ([{"guarantee": "cpus:40"}, {}], [50, 50]),
        ([{"guarantee": "cpus:70"}, {}], [70, 30]),
        ([{"guarantee": "cpus:300"}, {"guarantee": "cpus:100"}, {}], [75, 25, 0]),
        ([{"weight": 937}] + [{}] * 63, [93.7] + [0.1] * 63),
        ([{"weight": 1e12, "limit": "cpus:10"}, {"weight": 1e-12}], [10, 90]),
        ([{"limit": "cpus:0"}, {}, {}, {}], [0] + [33.333] * 3),
    ],
)
def test_a_guarantee_is_a_floor_and_weights_hold_however_uneven(settings, expected):
    accounts = Cluster({"a": "cpus:100"}).accounts
    paths = [f"q{number}" for number in range(len(settings))]
    for path, options in zip(paths, settings, strict=True):
        accounts.set(path, **options)
    found = accounts.deserved(dict.fromkeys(paths, "cpus:1e9"))
    assert [found[path].get("cpus", 0) for path in paths] == pytest.approx(expected, abs=0.0011)


PATHS = ["a", "a/b", "a/b/c", "a/b/d", "a/c", "a-1", "b", "b/a", "c"]


def any_tree(chance):
    """A cluster of one agent, and a small task for each of some accounts."""
    cluster = Cluster({"a": "cpus:6000; mem:9000; gpus:[1-3000]"})

    def some(*amounts):
        names = chance.sample(["cpus", "mem", "gpus"], chance.randint(1, 3))
        return {name: chance.choice(amounts) for name in names}

    for path in chance.sample(PATHS, 5):
        guarantee, limit = (some(500, 1500, 4000) if chance.random() < 0.4 else {} for _ in "gl")
        weight = chance.choice([0.5, 1, 1, 3])
        cluster.accounts.set(path, weight=weight, guarantee=guarantee, limit=limit)
    return cluster, {path: Request(some(1, 2)) for path in chance.sample(PATHS, 4)}


def endless(tasks):
    return {
        path: {name: amount * 10**5 for name, amount in task.quantities().items()}
        for path, task in tasks.items()
    }


@given(seeds)
def test_what_is_deserved_is_what_the_loop_fills(seed):
    cluster, tasks = any_tree(random.Random(seed))
    deserved = cluster.accounts.deserved(endless(tasks))
    fill(cluster, tasks)
    for path, amounts in deserved.items():
        used = cluster.accounts.used(path)
        for name, total in cluster.total().items():
            assert abs(amounts.get(name, 0) - used.get(name, 0)) <= total / 100, (path, name)


def fill(cluster, tasks):
    """The manual's loop."""
    accounts = cluster.accounts
    for path, task in tasks.items():
        accounts.set(path, waiting=task)
    while (turn := accounts.fairest()) is not None:
        if not cluster.start(tasks[turn], account=turn):
            accounts.set(turn, waiting=False)
    return {path: accounts.used(path).get("cpus", 0) for path in tasks}


def test_an_idle_part_of_a_guarantee_gives_no_lead():
    cluster = Cluster({"a": "cpus:60; mem:240Gi"})
    cluster.accounts.set("a", guarantee="cpus:10; mem:40Gi")
    assert fill(cluster, dict.fromkeys("abc", Request(cpus=1, mem=64))) == dict.fromkeys("abc", 20)


def test_a_sibling_that_holds_the_gpus_starves_nobody_of_cpus():
    cluster = Cluster({"a": "cpus:10; gpus:10"})
    cluster.place([Request(gpus=1)] * 10, account="team/gpu")
    assert fill(cluster, {"team/cpu": ONE, "other": ONE}) == {"team/cpu": 5, "other": 5}
