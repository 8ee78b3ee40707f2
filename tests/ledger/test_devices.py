"""Shares of a device."""

import math
import pickle
import random
from collections import Counter
from decimal import Decimal

import pytest
from churning import any_cluster, any_task, churn, seeds
from hypothesis import given

from resalg import (
    Cluster,
    InsufficientResources,
    InvalidResource,
    Quantities,
    Request,
    Resources,
    Task,
)
from resalg._pickling import restore


@given(seeds)
def test_capacity_with_shares_is_what_starts(seed):
    chance = random.Random(seed)
    cluster = any_cluster(chance, 5)
    churn(chance, cluster, cluster.start, 15)
    task = any_task(chance)
    copies, found = cluster.capacity(task).tolist(), cluster.explain(task)
    started = Counter(running.agent for running in iter(lambda: cluster.start(task), None))
    assert copies == [started[agent] for agent in cluster] and found.copies == sum(copies)


def share(amount, **options):
    return Task(Request(**options), shares={"gpus": amount})


def test_a_share_goes_on_the_fullest_device_and_the_last_one_frees_it():
    cluster = Cluster({"a": "gpus:3"})
    started = [cluster.start(share(amount)) for amount in (0.6, 0.7, 0.3, 0.3)]
    assert [running.devices["gpus"] for running in started] == [0, 1, 1, 0]
    cluster.start(Request(gpus=1))
    assert cluster.shares("gpus").tolist() == [[0.9, 1, 1]]
    assert cluster.explain(share(0.2)).limited_by == {"gpus": 1}
    with pytest.raises(InsufficientResources, match=r"no device has gpus:0\.2 free"):
        cluster.start(share(0.2), on="a")
    cluster.stop(started[1])
    assert cluster.free() == Quantities()
    cluster.stop(pickle.loads(pickle.dumps(started[2])))
    assert cluster.free() == Quantities(gpus=1)


def test_a_reserved_device_is_shared_only_within_its_role():
    cluster = Cluster({"a": "gpus(ml):1"})
    assert cluster.start(share(0.3, role="ml")) and cluster.start(share(0.3, role="ml/x"))
    assert cluster.start(share(0.3)) is None


@pytest.mark.parametrize("amount", [1, 1.5, -0.5, 0.0000009, 10**400, math.nan, Decimal("nan")])
def test_a_share_is_part_of_one_device(amount):
    with pytest.raises(InvalidResource):
        share(amount)


def test_errors_point_the_way():
    with pytest.raises(InvalidResource, match="shares="):
        Request(gpus=0.5)
    with pytest.raises(TypeError, match=r"Request\({'fpgas'"):
        Request(fpgas=1)
    with pytest.raises(InvalidResource, match="can't ask for more"):
        share(0.5, gpus=1)


GPUS = ["gpus:8", "gpus:[0-7]", "gpus:{a, b, c, d, e, f, g, h}"]


@pytest.mark.parametrize("gpus", GPUS)
def test_members_count_in_accounts_and_ports_only_against_a_limit(gpus):
    cluster = Cluster({"a": f"{gpus}; ports:[1-4]"})
    accounts = cluster.accounts
    accounts.set("x", limit="gpus:2; ports:3")
    assert cluster.place([Request(gpus=1)] * 8, account="x").placed.sum() == 2
    assert cluster.place([Request(ports=1)] * 4, account="x").placed.sum() == 3
    assert (accounts.used("x"), accounts.share("x")) == (Quantities(gpus=2), 0.25)
    assert dict(accounts.headroom("x")) == {"gpus": 0, "ports": 0}


@pytest.mark.parametrize("gpus", GPUS)
def test_members_count_in_scores(gpus):
    cluster = Cluster(dict.fromkeys("abcd", gpus))
    assert cluster.place([Request(gpus=1)] * 4, policy="spread").ids == tuple("abcd")
    cluster.start(Request(gpus=3), on="c")
    assert cluster.start(Request(gpus=1), policy="best_fit").agent == "c"


@pytest.mark.parametrize("parts", [*range(2, 33), 100, 300, 999])
def test_so_many_equal_parts_fill_a_device_and_a_limit(parts):
    cluster, part = Cluster({"a": "gpus:1"}), share(1 / parts)
    assert cluster.capacity(part).tolist() == [parts]
    assert pickle.loads(pickle.dumps(part)) == part
    cluster.add("b", "gpus:1")
    cluster.accounts.set("x", limit="gpus:1")
    assert cluster.place([part] * (parts + 1), account="x").ids == ("a",) * parts + (None,)
    assert cluster.accounts.used("x") == Quantities(gpus=1)


def test_a_shared_member_is_the_real_one_and_no_whole_task_gets_it():
    cluster = Cluster({"a": "gpus:[0-2]"})
    assert cluster.start(Request(gpus=1)).taken == Resources("gpus:[0]")
    assert cluster.adopt(share(0.5), "a", devices={"gpus": 1}).devices == {"gpus": 1}
    assert cluster.start(share(0.25)).devices == {"gpus": 1}
    assert cluster.start(Request(gpus=1)).taken == Resources("gpus:[2]")
    assert cluster.shares("gpus").tolist() == [[1, 0.75, 1]]


@pytest.mark.parametrize("key", [3, -1, 2**70, "GPU-x"])
@pytest.mark.parametrize("gpus", ["gpus:[4-7]", "gpus:{GPU-a}"])
def test_adopting_an_unknown_member_raises(gpus, key):
    cluster = Cluster({"a": gpus})
    with pytest.raises(InvalidResource, match="isn't one of the agent's"):
        cluster.adopt(share(0.5), "a", devices={"gpus": key})
    assert not cluster.used()


@pytest.mark.parametrize("held", ["gpus:[5]", "gpus(other):[5]"])
def test_a_member_that_is_held_whole_too_or_has_gone_takes_no_more_shares(held):
    cluster = Cluster({"a": "gpus:[5]"})
    cluster.start(share(0.25))
    whole = cluster.adopt(Request(gpus=1), "a", held)
    for each in (cluster, pickle.loads(pickle.dumps(cluster))):
        assert each.start(share(0.25)) is None and each.shares("gpus")[0, 5] == 1.25
        each.stop(whole)
        assert each.start(share(0.25)).devices == {"gpus": 5} and not each.free()
        each.update("a", total="gpus:[6]")
        assert each.start(share(0.25)).devices == {"gpus": 6}


def test_format_3_had_an_index_for_a_shared_member():
    cluster = Cluster({"a": "gpus:[4-5]"})
    running = cluster.start(share(0.5))
    state = cluster._engine.state()
    del state["cells"]
    state["table"] = 0, {}, {}
    state |= {"devices": {0: {"gpus": [Resources("gpus:[4]")]}}, "task devices": {1: {"gpus": 0}}}
    restored = restore(3, "Cluster", (state,))
    assert restored.running() == (running,)
    restored.stop(restore(3, "Running", (1, None, running.task, "a", Resources(), {"gpus": 0})))
    assert not restored.used()
