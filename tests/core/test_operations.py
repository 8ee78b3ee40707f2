import pickle

import foreign
import pytest

import resalg
from resalg import (
    Conversion,
    InsufficientResources,
    InvalidResource,
    ParseError,
    Reservation,
    Resource,
    Resources,
    Volume,
    operation_from_dict,
    operation_from_proto,
    operation_to_dict,
    operation_to_proto,
    to_dicts,
)
from resalg import operations as ops

DYNAMIC = "(reservations: [(DYNAMIC,a)])"
DISK, DATA = Resources(f"disk{DYNAMIC}:10"), Volume("v", "data")
VOLUME, SHARED = (
    Resources(f"disk{DYNAMIC}[v:data]:10"),
    Resources(f"disk{DYNAMIC}[v:data]<SHARED>:10"),
)
PROVIDED = next(iter(VOLUME)).replace(provider_id="rp")
OPERATIONS = [
    (ops.reserve(Resources("disk:10"), Reservation("a")), "disk:10", DISK),
    (ops.unreserve(DISK), DISK, "disk:10"),
    (ops.create_volume(DISK, DATA), DISK, VOLUME),
    (ops.create_volume(DISK, DATA, shared=True), DISK, SHARED),
    (ops.destroy_volume(SHARED), SHARED, DISK),
    (ops.grow_volume(VOLUME, 10), VOLUME + DISK, f"disk{DYNAMIC}[v:data]:20"),
    (ops.shrink_volume(VOLUME, 4), VOLUME, f"disk{DYNAMIC}[v:data]:6; disk{DYNAMIC}:4"),
]


@pytest.mark.parametrize(("operation", "consumed", "converted"), OPERATIONS)
def test_bookkeeping_and_wire_forms(operation, consumed, converted):
    assert (operation.consumed, operation.converted) == (Resources(consumed), Resources(converted))
    twins = [eval(repr(operation), vars(resalg).copy()), pickle.loads(pickle.dumps(operation))]
    for spelling in ("refined", "legacy", "endpoint"):
        fields = operation_to_dict(operation, format=spelling)
        message = operation_to_proto(operation, foreign.Operation, format=spelling)
        assert message == foreign.Operation(**fields)
        twins += [operation_from_dict(fields), operation_from_proto(message)]
    assert set(twins) == {operation} and operation != Conversion(
        operation.consumed, operation.converted
    )


def test_a_reservation_is_refined_and_keeps_the_allocation_role():
    offer = Resources("cpus(a):4").allocate("a/b")
    refine = ops.reserve(offer, Reservation("a/b"))
    assert (
        str(offer.apply(refine))
        == "cpus(allocated: a/b)(reservations: [(STATIC,a),(DYNAMIC,a/b)]):4"
    )
    assert offer.apply(refine, ops.unreserve(refine.converted)) == offer


def test_an_id_and_a_source_are_written_back():
    other = Resources("disk(reservations: [(DYNAMIC,b)]):10")
    body = {"resources": to_dicts(other), "source": to_dicts(DISK)}
    fields = {"type": "RESERVE", "id": {"value": "op-1"}, "reserve": body}
    operation = operation_from_proto(operation_to_proto(operation_from_dict(fields)))
    assert DISK.apply(operation) == other and operation_to_dict(operation) == fields


def test_camel_case_and_numbered_types():
    fields = operation_to_dict(ops.grow_volume(VOLUME, 1))
    assert (
        operation_from_dict({"type": 11, "growVolume": fields["grow_volume"]}).type == "GROW_VOLUME"
    )


def test_conversions_run_in_order_and_are_values():
    first, second = (
        Conversion(Resources(a=1), Resource("b", 2)),
        Conversion(Resources(b=1), Resources()),
    )
    assert Resources(a=1).apply(first, second) == Resources(b=1)
    assert eval(repr(first)) == pickle.loads(pickle.dumps(first)) == first != second
    with pytest.raises(InsufficientResources):
        Resources(a=1).apply(second, first)
    with pytest.raises(AttributeError):
        first.consumed = Resources()
    with pytest.raises(TypeError):
        ops.Operation(Resources(), Resources())


def test_share_and_unshare():
    assert VOLUME.apply(ops.share(VOLUME)) == SHARED and SHARED.apply(ops.unshare(SHARED)) == VOLUME
    with pytest.raises(TypeError, match="Operation"):
        operation_to_dict(ops.share(VOLUME))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ops.reserve(Resources("cpus{REV}:1"), Reservation("a")), "revocable"),
        (lambda: ops.reserve(Resources(cpus=1), Reservation("a", dynamic=False)), "static"),
        (lambda: ops.reserve(Resources(cpus=1).allocate("b"), Reservation("a")), "allocated"),
        (lambda: ops.reserve(DISK, Reservation("b")), "below it"),
        (lambda: ops.reserve(Resources(), Reservation("a")), "needs some"),
        (lambda: ops.unreserve(Resources("cpus(a):1")), "dynamic"),
        (lambda: ops.unreserve(VOLUME), "destroy"),
        (lambda: ops.unreserve(DISK + PROVIDED.bare_disk()), "providers"),
        (lambda: ops.create_volume(Resources(disk=1), DATA), "reserved"),
        (lambda: ops.create_volume(Resources(f"disk{DYNAMIC}{{REV}}:1"), DATA), "revocable"),
        (lambda: ops.create_volume(Resources("cpus(a):1"), DATA), "disk"),
        (lambda: ops.create_volume(VOLUME, DATA), "already"),
        (lambda: ops.create_volume(DISK + Resources(disk=1), DATA), "exactly one"),
        (lambda: ops.create_volume(DISK, Volume("v", "d", mode="RO")), "read-only"),
        (lambda: ops.create_volume(DISK, Volume("v")), "container path"),
        *[
            (lambda name=name: ops.create_volume(DISK, Volume(name, "d")), "directory name")
            for name in ("", ".", "..", "a/b", "a\n", "a\x85")
        ],
        (lambda: ops.destroy_volume(DISK), "not a persistent volume"),
        (lambda: ops.grow_volume(SHARED, 1), "shared"),
        (lambda: ops.grow_volume(PROVIDED, 1), "provider"),
        (lambda: ops.grow_volume(VOLUME, 0), "by 0"),
        (lambda: ops.grow_volume(Resources("disk(a)[MOUNT:/m,v:d]:9"), 1), "whole disk"),
        (lambda: ops.shrink_volume(Resources("disk(a)[MOUNT:/m,v:d]:9"), 1), "whole disk"),
        (lambda: ops.shrink_volume(VOLUME, 10), "to 0"),
        (lambda: ops.shrink_volume(VOLUME, 11), "to 0"),
        (lambda: ops.share(SHARED), "already"),
        (lambda: ops.unshare(VOLUME), "not shared"),
        (lambda: ops.teardown(SHARED + SHARED, role="a"), "2 copies"),
        (lambda: operation_from_dict({"type": "LAUNCH"}), "LAUNCH"),
        (lambda: operation_from_proto(foreign.Operation(type="CREATE_DISK")), "CREATE_DISK"),
        (lambda: operation_from_proto(foreign.Operation(type="CREATE")), "create is missing"),
        (lambda: operation_from_dict({"type": "GROW_VOLUME", "grow_volume": {}}), "is missing"),
        (
            lambda: operation_from_dict(
                {
                    "type": "RESERVE",
                    "reserve": {"resources": to_dicts(DISK), "source": to_dicts(DISK + DISK)},
                }
            ),
            "change the amount of 'disk'",
        ),
    ],
)
def test_refusals(build, message):
    with pytest.raises(InvalidResource, match=message):
        build()


@pytest.mark.parametrize(
    "fields",
    [
        {"type": "CREATE"},
        {"type": "CREATE", "create": {}, "id": {"value": "\ud800"}},
        {"type": "CREATE", "create": {"volumes": 5}},
        {"type": "CREATE", "create": {}, "id": {"value": 5}},
        {"type": "SHRINK_VOLUME", "shrink_volume": {"volume": to_dicts(VOLUME)[0], "subtract": 1}},
    ],
)
def test_malformed_operations(fields):
    with pytest.raises(ParseError):
        operation_from_dict(fields)


def test_teardown_touches_only_its_own_and_keeps_providers_apart():
    others = Resources(
        "cpus:1; cpus(a):1; cpus(reservations: [(DYNAMIC,a/b)]):1;"
        "mem(reservations: [(DYNAMIC,b)]):1"
    )
    held = others + VOLUME + PROVIDED
    steps = ops.teardown(held, role="a")
    assert [step.type for step in steps] == ["DESTROY", "DESTROY", "UNRESERVE", "UNRESERVE"]
    assert held.apply(*steps) == others + Resources(disk=10) + Resource(
        "disk", 10, provider_id="rp"
    )
    assert ops.teardown(held, role="a", labels={"id": "1"}) == []


def test_a_copy_under_another_allocation_role_still_uses_the_volume():
    ours = SHARED.allocate("a")
    held = ours + SHARED.allocate("a/b")
    for ending in (ops.destroy_volume(ours), ops.unshare(ours)):
        with pytest.raises(InvalidResource, match="another copy"):
            held.apply(ending)
    with pytest.raises(InvalidResource, match="2 copies"):
        ops.teardown(held, role="a")


RESERVED_DISK = "disk(reservations: [(DYNAMIC,r)])"


@pytest.mark.parametrize(
    ("build", "text", "cause"),
    [
        ("reserve", "gpus:0.5", "whole number"),
        ("unreserve", "gpus(reservations: [(DYNAMIC,r)]):1.5", "whole number"),
        ("reserve", "disk[]:5", "set but empty"),
        ("destroy_volume", f"{RESERVED_DISK}[v:/host:data:rw]:5", "host path"),
        ("destroy_volume", f"{RESERVED_DISK}[v:data:ro]:5", "read-only"),
        ("destroy_volume", f"{RESERVED_DISK}[{'é' * 128}:data]:5", "255 bytes"),
    ],
)
def test_builders_refuse_invalid_resources_as_a_master_does(build, text, cause):
    held, more = Resources(text), [Reservation("r")] * (build == "reserve")
    with pytest.raises(InvalidResource, match=cause):
        getattr(ops, build)(held, *more)
