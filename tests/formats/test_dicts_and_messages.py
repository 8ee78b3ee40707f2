"""Dicts and protobuf messages."""

import pickle
import subprocess
import sys
from types import MappingProxyType, SimpleNamespace

import addict
import foreign
import pytest

import resalg
from resalg import (
    InvalidResource,
    ParseError,
    Ranges,
    ResourceError,
    Resources,
    from_dicts,
    from_proto,
    messages,
    to_dicts,
    to_proto,
)

DISK = {"name": "disk", "type": "SCALAR", "scalar": {"value": 5.0}}
OWNER = {"principal": "p", "labels": {"labels": [{"key": "k", "value": "v"}]}}
REFINED = {"reservations": [{"type": "DYNAMIC", "role": "a", **OWNER}]}
LEGACY = {"role": "a", "reservation": OWNER}
VOLUME = {"persistence": {"id": "v"}, "volume": {"container_path": "d", "mode": "RW"}}


def test_the_three_spellings_are_one_kind():
    spellings = {"refined": REFINED, "legacy": LEGACY, "endpoint": REFINED | LEGACY}
    held = from_dicts([DISK | fields for fields in spellings.values()])
    for name, fields in spellings.items():
        assert to_dicts(held, format=name) == [DISK | fields | {"scalar": {"value": 15.0}}]
    assert to_dicts(from_dicts(DISK), format="legacy") == [DISK | {"role": "*"}]


@pytest.mark.parametrize("stack", ["(STATIC,a),(DYNAMIC,a/b)", "(STATIC,a,p)"])
@pytest.mark.parametrize("write", [to_dicts, to_proto])
def test_legacy_refuses_what_it_cannot_hold(stack, write):
    with pytest.raises(InvalidResource, match="legacy"):
        write(Resources(f"cpus(reservations: [{stack}]):1"), format="legacy")


@pytest.mark.parametrize(
    "fields",
    [
        {"reservations": [{"type": "DYNAMIC", "role": "a", "labels": {}}]},
        {"disk": {"source": {"type": "MOUNT", "mount": {}}}},
        {"disk": {"source": {"type": "PATH", "mount": {"root": "/odd"}}}},
        {"disk": {"source": {"type": "RAW", "id": "", "metadata": {}}}},
        {"disk": {**VOLUME, "volume": {"container_path": "d", "host_path": "/h", "mode": "RO"}}},
        {"disk": {**VOLUME, "volume": {"container_path": "", "host_path": "", "mode": "RW"}}},
        {"disk": {}},
        {"allocation_info": {}},
        {"disk": VOLUME, "provider_id": {"value": "rp"}, "shared": {}, "revocable": {}},
    ],
)
def test_empty_and_rare_fields_come_back_as_they_came(fields):
    held = from_dicts(DISK | fields)
    assert held != from_dicts(DISK)
    copies = from_proto(to_proto(held)), pickle.loads(pickle.dumps(held))
    for twin in (held, *copies, eval(repr(held), vars(resalg).copy())):
        assert to_dicts(twin) == [DISK | fields]


def test_reads_protobuf_json_and_any_mapping():
    offer = {
        "resources": [
            {
                "name": "ports",
                "type": 1,
                "ranges": {"range": [{"begin": "1", "end": "18446744073709551615"}]},
                "allocationInfo": {"role": "a"},
                "novel": 1,
                "disk": None,
            }
        ]
    }
    expected = Resources("ports(allocated: a):[1-18446744073709551615]")
    inventive = addict.Dict(offer)
    for data in (offer, inventive, MappingProxyType(offer), SimpleNamespace(**offer)):
        assert from_dicts(data) == expected
    assert inventive.to_dict() == offer
    assert from_dicts({"agent_id": {"value": "s"}}) == Resources()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": None}, "name is missing"),
        ({"name": 5}, "name must be a str"),
        ({"type": "TEXT"}, "one of SCALAR, RANGES, SET"),
        ({"type": "SET"}, "has set and no other value"),
        ({"scalar": {"value": "x"}}, "scalar.value"),
        ({"scalar": {"value": True}}, "scalar.value"),
        ({"scalar": 5}, "scalar must be an object"),
        ({"reservations": [{"role": "a"}]}, r"reservations\[0\]: type is missing"),
        ({"reservations": {}}, "reservations must be a list"),
        ({"disk": {"volume": VOLUME["volume"]}}, "needs disk.persistence"),
        (
            {"type": "RANGES", "scalar": None, "ranges": {"range": [{"begin": "-1", "end": 2}]}},
            r"ranges.range\[0\]: begin",
        ),
    ],
)
def test_errors_give_the_path(fields, message):
    with pytest.raises(ParseError, match=rf"resources\[1\].*{message}"):
        from_dicts([DISK, DISK | fields])


def test_bad_arguments():
    for call in (
        lambda: from_dicts(None),
        lambda: from_dicts("cpus:1"),
        lambda: from_proto(None),
        lambda: from_proto([DISK]),
        lambda: from_proto(messages.Offer.Operation()),
        lambda: to_dicts(None),
        lambda: to_proto(Resources(), messages.Offer),
        lambda: to_dicts(Resources(), format=None),
    ):
        with pytest.raises(TypeError):
            call()
    with pytest.raises(ResourceError, match="refined, legacy or endpoint"):
        to_proto(Resources(), format="v1")
    with pytest.raises(InvalidResource, match=r"resources\[0\].*name and a type"):
        from_proto(messages.Resource(name="x"))
    with pytest.raises(InvalidResource, match="value that its type names"):
        from_proto(messages.Resource(**DISK | {"type": "SET"}))


def test_a_users_own_classes_work_beside_ours():
    held = from_dicts([DISK | REFINED]) + Resources("ports:[1-2, 5]; d:{a, b}; cpus:0.1")
    offer = foreign.Offer(resources=to_proto(held, foreign.Resource))
    ours = messages.Offer()
    ours.MergeFromString(offer.SerializePartialToString())
    assert from_proto(offer) == from_proto(offer.resources) == from_proto(ours) == held
    assert from_proto(pickle.loads(pickle.dumps(to_proto(held)))) == held


@pytest.mark.parametrize("spelling", ["refined", "legacy"])
def test_unknown_fields_are_written_back_and_are_no_part_of_the_kind(spelling):
    fields = DISK | {"refined": REFINED, "legacy": LEGACY}[spelling]
    plain = foreign.Resource(**fields, disk={**VOLUME, "source": {"type": "MOUNT", "mount": {}}})
    message = foreign.Resource.FromString(plain.SerializeToString())
    info, disk = (message.reservations or [message.reservation])[0], message.disk
    for part in (
        info,
        info.labels.labels[0],
        disk,
        disk.volume,
        disk.persistence,
        disk.source.mount,
    ):
        part.novel = part.DESCRIPTOR.name
    held = pickle.loads(pickle.dumps(from_proto(message)))
    assert held == from_proto(plain)
    assert to_proto(held, foreign.Resource, format=spelling) == [message]
    assert to_proto(from_proto(plain), foreign.Resource, format=spelling) == [plain]
    (bare,) = to_proto(next(iter(held)).bare_disk(), foreign.Resource)
    assert bare.disk.source == disk.source and not bare.disk.HasField("persistence")
    assert bare.reservations[0].novel == "ReservationInfo" and bare.reservations[0].role == "a"


def test_importing_loads_neither_protobuf_nor_the_command_line():
    code = "from resalg import Cluster; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "resalg._core" in loaded
    assert not {"google.protobuf", "msgspec", "rich", "pandas", "matplotlib", "dask"} & set(loaded)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"type": "SCALAR", "scalar": {}}, "scalar.value is missing"),
        ({"type": "RANGES", "ranges": {"range": [{"end": 80}]}}, "begin is missing"),
    ],
)
def test_a_missing_number_in_a_message_is_not_zero(fields, message):
    with pytest.raises(InvalidResource, match=message):
        from_proto(messages.Resource(name="x", **fields))


def test_each_message_is_checked_whatever_came_before():
    fields = DISK | {"reservations": [{"type": "STATIC", "role": "a"}]}
    with pytest.raises(InvalidResource, match=r"resources\[1\]"):
        from_proto([messages.Resource(**fields), messages.Resource(**fields, role="*")])


PORTS = {"name": "p", "type": "RANGES"}


def test_empty_ranges_and_whole_floats():
    assert Ranges([range(0)]) == Ranges("") == Ranges()
    held = resalg.from_dicts(PORTS | {"ranges": {"range": [{"begin": 1.0, "end": 2.0}]}})
    assert held == Resources("p:[1-2]")


def test_a_message_of_another_schema_is_refused():
    with pytest.raises(TypeError, match="Operation"):
        resalg.operation_from_proto(foreign.Offer())
    with pytest.raises(ParseError, match="must be an object"):
        resalg.from_dicts([5])
