"""Branches that the broader tests seldom reach."""

import foreign
import pytest

import resalg
from resalg import (
    Cluster,
    InsufficientResources,
    InvalidResource,
    ParseError,
    Ranges,
    Request,
    Resources,
    operations,
)

PORTS = {"name": "p", "type": "RANGES"}


@pytest.mark.parametrize("repeat", ["", "; p:[0]"])
def test_members_spread_over_many_reservations(repeat):
    offer = Resources(
        ";".join(f"p(reservations: [(DYNAMIC,a,{n})]):[{n}]" for n in range(40)) + repeat
    )
    taken, rest = offer.take(Request("p:[5]; p:38", role="a"))
    assert taken.get("p").size == 39 and rest.get("p") == Ranges([range(40)]) - taken.get("p")


def test_an_overhead_that_draws_on_other_labels_is_taken_agent_by_agent():
    cluster = Cluster({"s": "cpus:4; cpus(reservations: [(DYNAMIC,a,{id: 1})]):1"})
    overhead = Request(cpus=1, role="a", labels={"id": "1"})
    assert cluster.capacity(Request(cpus=1, role="a"), overhead=overhead).tolist() == [4]


def test_long_refusals_are_cut_short_and_name_profiles():
    offer = Resources(";".join(f"disk[PATH(,,p{n})]:1" for n in range(10)))
    with pytest.raises(InsufficientResources, match="with profile 'p0'.*and 2 more"):
        offer.take(Request(disk=1))


def test_empty_ranges_and_whole_floats():
    assert Ranges([range(0)]) == Ranges("") == Ranges()
    held = resalg.from_dicts(PORTS | {"ranges": {"range": [{"begin": 1.0, "end": 2.0}]}})
    assert held == Resources("p:[1-2]")


def test_a_message_of_another_schema_is_refused():
    with pytest.raises(TypeError, match="Operation"):
        resalg.operation_from_proto(foreign.Offer())
    with pytest.raises(ParseError, match="must be an object"):
        resalg.from_dicts([5])


def test_an_operation_that_spans_allocation_roles_is_refused_on_a_cluster():
    cluster = Cluster({"s": "cpus(allocated: a):1; cpus(allocated: b):1"})
    with pytest.raises(InvalidResource, match="several allocation roles"):
        cluster.apply("s", operations.reserve(Resources(cpus=2), resalg.Reservation("a")))


def test_a_volume_in_use_is_charged_to_the_disk_that_it_lies_on():
    total = resalg.to_dicts(Resources("disk(a):9; disk(a)[PATH:/p]:9"))
    use = resalg.to_dicts(Resources("disk(a)[PATH:/p,v:data]:4"))
    slave = {"id": "s", "reserved_resources_full": {"a": total}, "used_resources_full": use}
    assert resalg.read_cluster({"slaves": [slave]})["s"].used == Resources("disk(a)[PATH:/p]:4")


def test_use_without_a_role_warns_even_where_the_unreserved_holds_it():
    slave = {"id": "s", "resources": {"cpus": 4}, "reserved_resources": {"a": {"cpus": 1}}}
    with pytest.warns(resalg.SnapshotWarning, match="estimated"):
        cluster = resalg.read_cluster({"slaves": [slave | {"used_resources": {"cpus": 2}}]})
    assert cluster["s"].free == Resources("cpus:1; cpus(a):1")
