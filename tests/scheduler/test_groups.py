"""Tasks that are placed together."""

import pytest

from resalg import (
    Apart,
    Cluster,
    Request,
    ResourceError,
    Task,
)


def test_a_gang_is_all_or_nothing_in_any_order():
    cluster = Cluster({"a": "cpus:4", "b": "cpus:1"})
    small, large = Task(Request(cpus=1)), Task(Request(cpus=4))
    assert cluster.place([small, small, large], atomic=True).ids == (None,) * 3
    assert not cluster.used() and not cluster.running()
    placement = cluster.place([small, large], atomic=True)
    assert placement.ids == ("b", "a") and placement.positions.tolist() == [1, 0]


def test_a_gang_stays_in_one_rack():
    racks = {"a": "1", "b": "2", "c": "2", "d": "3"}
    cluster = Cluster(
        dict.fromkeys([*racks, "e"], "cpus:9"),
        attributes={a: {"rack": r} for a, r in racks.items()},
    )
    worker = Task(Request(cpus=1), labels={"job": "j"}, rules=[Apart(None)])
    assert cluster.place([worker] * 3, same="rack", atomic=True).ids == (None,) * 3
    with cluster.trial():
        assert cluster.place([worker] * 3, same="rack").ids == ("b", "c", None)
    assert cluster.place([worker] * 2, same="rack", atomic=True).ids == ("b", "c")
    with pytest.raises(ResourceError, match="rakc"):
        cluster.place([worker], same="rakc")
