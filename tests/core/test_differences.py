"""One test for each place where resalg differs from Mesos on purpose."""

import pytest

from resalg import (
    InsufficientResources,
    InvalidResource,
    ParseError,
    Ranges,
    Resources,
    from_dicts,
    from_proto,
    parse,
    to_dicts,
    to_proto,
)

MOUNT = "disk[MOUNT:/m]:100"
SHARED = "disk(a)[v:data]<SHARED>:10"


def test_an_invalid_resource_in_a_collection_raises():
    listed = to_dicts(Resources(cpus=1, mem=1))
    listed[1]["scalar"]["value"] = -1
    with pytest.raises(InvalidResource, match=r"resources\[1\].*mem.*negative"):
        from_dicts(listed)


def test_a_comma_separates_ports():
    assert list(Resources("ports:[80,443]").ports) == [80, 443]


def test_a_space_inside_a_number_is_refused():
    with pytest.raises(ParseError, match="position 6"):
        Resources("mem:4 096")


def test_single_ports_line_ends_units_and_log_notation_are_read():
    read = Resources("ports:[80]\r\nmem:4Gi\ncpus(allocated: a){REV}:2")
    assert str(read) == "cpus(allocated: a){REV}:2; mem:4096; ports:[80-80]"


def test_parse_reads_volumes_dynamic_reservations_and_revocable_resources():
    disk, gpus = parse("disk(reservations: [(DYNAMIC,a)])[v:data]:5; gpus{REV}:1")
    assert disk.is_persistent_volume and disk.is_dynamically_reserved and gpus.is_revocable


@pytest.mark.parametrize("spans", [[(1, 5), (3, 9)], [(3, 9), (1, 5)], [(3, 4), (1, 9)]])
def test_overlapping_ranges_in_a_message_are_refused_in_any_order(spans):
    listed = [{"begin": first, "end": last} for first, last in spans]
    (message,) = to_proto(Resources("ports:[100]"))
    for span in listed:
        message.ranges.range.add(**span)
    with pytest.raises(InvalidResource, match="overlap"):
        from_proto(message)
    with pytest.raises(InvalidResource, match="overlap"):
        from_dicts({"name": "ports", "type": "RANGES", "ranges": {"range": listed}})


def test_a_missing_name_reads_as_zero_and_memory_is_in_mib():
    held = Resources("mem:1Gi")
    assert (held.cpus, held.get("cpus"), held.mem, held.ports) == (0.0, None, 1024.0, Ranges())


def test_minus_clamps_and_subtract_raises():
    held, more = Resources(cpus=1, mem=8), Resources(cpus=3, mem=2)
    assert held - more == Resources(mem=6)
    with pytest.raises(InsufficientResources, match="wanted cpus:3, available cpus:1") as caught:
        held.subtract(more)
    assert dict(caught.value.missing) == {"cpus": 2}


def test_copies_of_a_mount_disk_are_counted():
    one, two = Resources(MOUNT), Resources(f"{MOUNT}; {MOUNT}")
    assert two != one and two.count(*one) == 2 and two.disk == 200 and two - one == one


def test_copies_of_a_shared_volume_survive_iteration_and_export():
    three = Resources(SHARED + "<3>")
    assert len(list(three)) == len(to_dicts(three)) == len(to_proto(three)) == 3
    assert from_dicts(to_dicts(three)) == three and three.disk == 10


def test_find_is_complete_and_never_hands_out_twice():
    held = Resources("cpus(a):1; cpus(b):1; cpus:1")
    assert held.find(Resources("cpus(a):3")) == held
    assert held.find(Resources("cpus(a):2; cpus(b):2")) is None


def test_allocate_merges_what_becomes_alike():
    merged = Resources("cpus(allocated: a):1; cpus(allocated: b):2").allocate("c")
    assert [str(item) for item in merged] == ["cpus(allocated: c):3"]


def test_nothing_wraps_around():
    huge, top = Resources(mem=9 * 10**15), 2**64 - 1
    with pytest.raises(OverflowError, match="mem"):
        huge + huge
    assert Ranges([(top - 1, top)]) | Ranges([0, top - 2]) == Ranges([0, (top - 2, top)])


def test_a_broken_precondition_raises():
    with pytest.raises(InvalidResource, match="no reservation"):
        Resources(cpus=1).pop_reservation()
    with pytest.raises(InvalidResource, match="no allocation role"):
        Resources(cpus=1).allocations()
