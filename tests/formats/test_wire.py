"""The byte-level reader and writer, held to protobuf's own parser."""

import pytest
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st
from strategies import resources

import resalg
from resalg import ResourceError, Resources, from_proto, to_proto
from resalg._formats.proto import forget_kinds
from resalg.messages import Offer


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


@given(resources(4), st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), max_size=3))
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
