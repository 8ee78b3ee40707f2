"""The byte-level reader and writer, held to protobuf's own parser."""

import foreign
import pytest
from array_cases import exactly, row
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st
from strategies import resources

import resalg
from resalg import (
    InvalidResource,
    ParseError,
    Reservation,
    ResourceArray,
    ResourceError,
    Resources,
    from_bytes,
    from_proto,
    to_bytes,
    to_proto,
)
from resalg._formats import proto
from resalg._formats.proto import forget_kinds
from resalg.messages import Offer

DAMAGE = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), max_size=3)


def outcome(offer):
    try:
        return from_proto(offer)._counted()
    except (ResourceError, OverflowError) as error:
        return type(error), str(error)


@given(resources(6), st.sampled_from(["refined", "endpoint"]))
def test_what_is_written_is_what_protobuf_reads(held, format):
    messages = to_proto(held, format=format)
    dicts = [json_format.MessageToDict(m, preserving_proto_field_name=True) for m in messages]
    assert resalg.from_dicts(dicts) == held
    for _ in range(2):
        assert from_proto(Offer(resources=messages)) == from_proto(messages) == held


@given(resources(4), DAMAGE)
def test_known_kinds_never_change_how_damaged_bytes_are_read(held, damage):
    intact = Offer(resources=to_proto(held))
    wire = bytearray(intact.SerializePartialToString())
    for at, byte in damage if wire else ():
        wire[at % len(wire)] = byte
    try:
        offer = Offer.FromString(bytes(wire))
    except (DecodeError, UnicodeDecodeError):
        return
    forget_kinds()
    by_protobuf = outcome(offer)
    from_proto(intact)
    assert outcome(offer) == by_protobuf


def test_a_known_kind_with_a_bad_value_names_its_place():
    offer = Offer(resources=to_proto(Resources("cpus:1; ports:[1-2]")))
    from_proto(offer)
    offer.resources[1].ranges.range[0].ClearField("end")
    with pytest.raises(ResourceError, match=r"resources\[1\].*end is missing"):
        from_proto(offer)


def test_more_kinds_than_are_kept_and_more_bytes_than_one_parse():
    held = Resources(";".join(f"cpus(role{n}):{n + 1}" for n in range(5000)))
    assert from_proto(Offer(resources=to_proto(held))) == from_proto(to_proto(held)) == held


def by_protobuf(data, message):
    """One resource at a time, with no kind known, so that protobuf's parser reads them all."""
    try:
        parsed = message.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        return ParseError
    try:
        return exactly(
            Resources.sum([(forget_kinds(), from_proto(r))[1] for r in parsed.resources])
        )
    except ResourceError:
        return ResourceError


def directly(data, message):
    try:
        return exactly(from_bytes(data, message))
    except ResourceError as error:
        return ParseError if "is not a Mesos" in str(error) else ResourceError


@given(row(), st.sampled_from(["refined", "endpoint", "legacy"]), DAMAGE, st.integers(0, 9))
def test_bytes_are_read_as_protobuf_reads_them(held, format, damage, cut):
    try:
        intact = to_bytes(held, foreign.Task, format)
    except InvalidResource:  # the legacy format can't hold it
        return
    assert foreign.Task.FromString(intact).resources[:] == to_proto(
        held, foreign.Resource, format=format
    )
    wire = bytearray(b"\x08\x96\x01" + intact + b"\x15abcd\x3b\x3c"[: 5 + 2 * (cut == 0)])
    for at, byte in damage:
        wire[at % len(wire)] = byte
    wire = bytes(wire[:-1] if cut == 1 else wire)
    expected = by_protobuf(wire, foreign.Task)
    from_bytes(intact, foreign.Task)  # so that its kinds are known
    assert directly(wire, foreign.Task) == directly(wire, foreign.Task) == expected


@pytest.mark.parametrize("format", ["refined", "endpoint", "legacy"])
def test_a_new_label_is_read_without_protobuf(format, monkeypatch):
    def offer(label):
        reservation = Reservation("é", principal="p", labels=[("id", label), ("flag", "")])
        held = Resources("cpus:1; ports:[1-2]; disk[MOUNT:/m,v:data]:5")
        return held.push_reservation(reservation).allocate("é")

    wires = [to_bytes(offer(label), format=format) for label in "ab"]
    forget_kinds()
    from_bytes(wires[0])
    monkeypatch.setattr(proto, "Resource", None)
    assert exactly(from_bytes(wires[1])) == exactly(offer("b"))


def test_the_field_merges_into_a_message_of_the_callers():
    held, task = Resources("cpus(a):1; d:{x}; disk(a)[v:data]:5<2>"), foreign.Task()
    task.MergeFromString(to_bytes(held, message=foreign.Task))
    assert from_proto(task) == held and from_bytes(to_bytes(held, foreign.Task)) == Resources()
    assert from_bytes(memoryview(to_bytes(held)), message=foreign.Offer) == held
    assert to_bytes(Resources()) == b""


def test_what_is_refused():
    wire = to_bytes(Resources("cpus:1; mem:2"))
    with pytest.raises(ParseError, match="not a Mesos Offer"):
        from_bytes(wire[:-1])
    with pytest.raises(ParseError, match=r"row 1: resources\[1\] \('mem'\): .*negative"):
        ResourceArray.from_bytes([wire, wire[:-1] + b"\xc0"])
    for data, message in (("text", None), (wire, foreign.Resource), (wire, Offer()), (wire, int)):
        with pytest.raises(TypeError):
            from_bytes(data, message)


@pytest.mark.parametrize("kind", ["binary", "large_binary", "binary_view", None])
def test_a_column_of_messages(kind):
    rows = [Resources(f"cpus(r{n}):1; ports:[{n}]") for n in range(3)]
    buffers = [*map(to_bytes, rows), None]
    if kind:
        arrow = pytest.importorskip("pyarrow")
        buffers = arrow.array(buffers, getattr(arrow, kind)())
    assert list(ResourceArray.from_bytes(buffers, message=Offer)) == [*rows, Resources()]
