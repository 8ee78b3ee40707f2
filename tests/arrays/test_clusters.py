"""A cluster from arrays is the one that the same agents make one by one."""

import pickle
import sys

import numpy as np
import pytest
from array_cases import arrays, exactly
from hypothesis import given
from hypothesis import strategies as st
from strategies import requests

from resalg import Cluster, InvalidResource, Request, ResourceArray, ResourceError, Resources


def seen(cluster, request):
    books = [
        [exactly(held) for held in (a.total, a.used, a.free)]
        for a in map(cluster.__getitem__, cluster)
    ]
    columns = {key: column.tolist() for key, column in cluster.to_columns().items()}
    sums = cluster.total(), cluster.used(), cluster.free(), cluster.available("a/b")
    placed = [cluster.copy().place([request] * 3, policy=p).ids for p in ("first_fit", "best_fit")]
    return (
        books,
        columns,
        sums,
        cluster.capacity(request).tolist(),
        placed,
        [*cluster.column("ports")],
    )


def outcome(build, request):
    try:
        return seen(build(), request)
    except (ResourceError, OverflowError):
        return "refused"


@given(arrays(), requests(), st.data())
def test_against_agents_that_are_added(case, request, data):
    total, totals = case
    ways = [
        lambda t: t.named("cpus"),
        lambda t: t.allocate("a"),
        lambda t: t + t.scalars().named("cpus"),
    ]
    ways += [lambda t: t.reserved(), lambda t: Resources(), lambda t: Resources(absent=1)]
    try:
        uses = [data.draw(st.sampled_from(ways))(each) for each in totals]
    except OverflowError:
        return
    ids = list(map(str, range(len(totals))))

    def added():
        return Cluster(dict(zip(ids, totals, strict=True)), used=dict(zip(ids, uses, strict=True)))

    def at_once():
        return Cluster.from_arrays(total, ResourceArray(uses))

    expected = outcome(added, request)
    assert outcome(at_once, request) == expected
    assert outcome(lambda: pickle.loads(pickle.dumps(at_once())), request) == expected
    assert outcome(lambda: at_once().without(ids[:1]), request) == outcome(
        lambda: added().without(ids[:1]), request
    )


def test_no_object_is_made_for_an_agent():
    size = 50_000
    total = ResourceArray.from_columns({"cpus": np.full(size, 8), "cpus(web)": np.arange(size) % 3})
    total += Resources("ports:[1-100]")
    used = ResourceArray(["cpus(allocated: web):1; ports:[5]"] * size)
    before = sys.getallocatedblocks()
    cluster = Cluster.from_arrays(total, used)
    assert cluster.capacity(Request(cpus=1, ports=1)).sum() == 7 * size
    assert (cluster.to_arrays()[2] == total - Resources("cpus:1; ports:[5]")).all()
    assert sys.getallocatedblocks() - before < size / 10


def test_a_heading_with_a_role_is_a_reservation():
    cluster = Cluster.from_columns({"cpus": [2], "cpus(web)": [8], "ports": [[80, 443]]})
    assert cluster["0"].total == Resources("cpus:2; cpus(web):8; ports:[80, 443]")
    assert [cluster.capacity(Request(cpus=1, role=role))[0] for role in ("*", "web")] == [2, 10]


@pytest.mark.parametrize("cell", [None, float("nan"), " "])
def test_a_missing_cell_is_refused(cell):
    with pytest.raises(InvalidResource, match=r"column 'cpus\(web\)', row 1: .*missing"):
        Cluster.from_columns({"cpus(web)": [1, cell]})


def test_a_stream_can_hold_the_ids_and_attributes_too():
    duckdb = pytest.importorskip("duckdb")
    table = duckdb.sql("select 'a' host, 7 rack, 1.5 cpus union all select 'b', null, 2 order by 1")
    cluster = Cluster.from_columns(table, ids="host", attributes=["rack"])
    assert [dict(cluster[a].attributes) for a in "ab"] == [{"rack": "7"}, {}]


def test_what_is_refused():
    total = ResourceArray(["cpus:1"] * 2)
    with pytest.raises(InvalidResource, match="used, row 1: 'mem:1' is in use"):
        Cluster.from_arrays(total, ResourceArray([None, "mem:1"]))
    with pytest.raises(ResourceError, match="total has 2 rows but ids has 1"):
        Cluster.from_arrays(total, ids=["a"])
    with pytest.raises(TypeError, match="used must be a ResourceArray"):
        Cluster.from_arrays(total, ["cpus:1"] * 2)
