"""Accounts: Mesos's order, limits, what is deserved, and bad input."""

import gc
import gzip
import json
import math
import pickle
import weakref
from pathlib import Path

import accounts_model as model
import pytest
from hypothesis import given
from hypothesis import strategies as st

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
    cluster = Cluster({"a": "cpus:100; mem:10"})
    accounts = cluster.accounts
    accounts.set("eng", weight=3)
    accounts.set("ops", guarantee="cpus:20")
    accounts.set("eng/batch", limit="cpus:10")
    cluster.start(Request(mem=4), account="idle")
    demands = {"eng/web": "cpus:900; gpus:1", "eng/batch": {"cpus": 900}, "ops": "cpus:900; mem:9"}
    assert accounts.deserved(demands) == {
        "eng": Quantities(cpus=60),
        "eng/batch": Quantities(cpus=10),
        "eng/web": Quantities(cpus=50),
        "idle": Quantities(mem=4),
        "ops": Quantities(cpus=40, mem=6),
    }
    assert "eng/web" not in accounts


amounts = st.none() | st.integers(0, 40)
PATHS = st.sampled_from(["a", "a/b", "a/b/c", "a/b/d", "a/c", "a-1", "b", "b/a", "c"])


@given(
    st.integers(0, 60),
    st.dictionaries(PATHS, st.tuples(st.sampled_from([0.3, 1, 2, 5]), amounts, amounts)),
    st.dictionaries(PATHS, st.integers(0, 50)),
)
def test_what_is_deserved_is_what_a_rising_level_gives(pool, settings, demands):
    cluster = Cluster({"a": f"cpus:{pool}"})
    accounts = {
        p: model.Account() for path in (*settings, *demands, "") for p in model.lineage(path)
    }
    for path, (weight, *bounds) in settings.items():
        guarantee, limit = ({} if amount is None else {"cpus": amount} for amount in bounds)
        cluster.accounts.set(path, weight=weight, guarantee=guarantee, limit=limit)
        accounts[path] = model.Account(weight, guarantee, limit)
    found = cluster.accounts.deserved({path: {"cpus": n} for path, n in demands.items()})
    expected = {path: float(n) for path, n in model.deserved(accounts, demands, pool).items()}
    cpus = {path: each.get("cpus", 0) for path, each in found.items()}
    assert cpus == pytest.approx(expected, abs=0.004)
    assert sum(round(cpus[path] * 1000) for path in model.children_of("", accounts)) <= pool * 1000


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
