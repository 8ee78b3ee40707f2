"""The constructors, records, Quantities and Limits."""

import copy
import pickle
from collections.abc import Mapping
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import resalg
from resalg import (
    DiskSource,
    InvalidResource,
    Limits,
    Quantities,
    Ranges,
    Reservation,
    Resource,
    Resources,
    Volume,
)


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (0.0005, "0.001"),
        (2.0004, "2"),
        (0.1 + 0.2, "0.3"),
        (9223372036854775, "9223372036854775"),
        (9007199254740994.0, "9007199254740994"),
        (Decimal("9007199254740993"), "9007199254740993"),
        (Decimal("9007199254740.993"), "9007199254740.993"),
        (Decimal("9007199254740.9995"), "9007199254741"),
        (Decimal("9223372036854775.807"), "9223372036854775.807"),
        (Fraction(2**63 - 2, 1000), "9223372036854775.806"),
        (np.float32(2**50), str(2**50)),
        (Fraction(1, 8), "0.125"),
        (np.float32(0.5), "0.5"),
        (np.uint64(7), "7"),
        ("1e3", "1000"),
    ],
)
def test_amounts_round_to_thousandths(number, text):
    assert str(Resources(x=number)) == f"x:{text}"


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (-1, InvalidResource, "negative"),
        (-(10**5000), InvalidResource, "negative"),
        (-0.001, InvalidResource, "negative"),
        (float("nan"), InvalidResource, "finite"),
        (float("inf"), InvalidResource, "finite"),
        (Decimal("sNaN"), InvalidResource, "finite"),
        (0.0004, InvalidResource, "rounds to zero"),
        (Decimal("1e-999"), InvalidResource, "rounds to zero"),
        (9223372036854776, OverflowError, "largest"),
        (9223372036854776.0, OverflowError, "largest"),
        (Decimal("9223372036854775.808"), OverflowError, "largest"),
        (1e300, OverflowError, "largest"),
        (None, TypeError, "None"),
        (True, TypeError, "bool"),
        (b"1", TypeError, "bytes"),
        (["a", 1], TypeError, "str"),
        ((1, 2), InvalidResource, "ambiguous"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_bad_values_name_the_resource(value, error, message):
    with pytest.raises(error, match=f"'cpus'.*{message}"):
        Resources(cpus=value)


@pytest.mark.parametrize(
    "role", ["", "/", "a/", "/a", "a//b", ".", "a/..", "a/*", "-a", "a/-b", "a b", "a\n", "a\x7f"]
)
def test_bad_roles(role):
    for use in (Reservation, Resources().allocate, Resources().allocatable_to):
        with pytest.raises(InvalidResource, match="not a valid role"):
            use(role)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: Resources(None), TypeError, "None"),
        (lambda: Resources([1]), TypeError, "Resource"),
        (lambda: Resources(ports=2), InvalidResource, "only a Request"),
        (lambda: Resources({"": 1}), InvalidResource, "name"),
        (lambda: Resources({"\ud800": 1}), InvalidResource, "Unicode"),
        (lambda: Resources("x:1; x(a):[1]"), InvalidResource, "both SCALAR and RANGES"),
        (lambda: Resources("x(a):1") + Resources("x:{a}"), InvalidResource, "both SCALAR and SET"),
        (lambda: Resources("ports:2").ports, InvalidResource, "SCALAR here"),
        (lambda: Resources() + None, TypeError, "unsupported"),
        (lambda: Resources().contains(None), TypeError, "None"),
        (lambda: Resources().count(Resources()), TypeError, "Resource"),
        (lambda: Resources().filter(None), TypeError, "callable"),
        (lambda: Resources().shrink_to({}), TypeError, "Limits"),
        (lambda: Resources().apply(None), TypeError, "Conversion"),
        (lambda: Resources.sum(None), TypeError, "iterable"),
        (lambda: Resources("disk[MOUNT]:9e15<2>").disk, OverflowError, "disk"),
        (lambda: Resources(x=[range(2**64)]).quantities(), OverflowError, "x"),
        (lambda: Reservation("*"), InvalidResource, "can't be reserved"),
        (lambda: Reservation("a", labels="x"), TypeError, "labels"),
        (lambda: Reservation("a", labels=["ab"]), TypeError, "pair"),
        (lambda: Reservation("a", dynamic=None), TypeError, "True or False"),
        (lambda: DiskSource("SSD"), InvalidResource, "PATH, MOUNT"),
        (lambda: DiskSource("BLOCK", root="/x"), InvalidResource, "no path"),
        (lambda: Volume("v", "p", mode="X"), InvalidResource, "RW or RO"),
        (lambda: Volume("v", mode="RO"), InvalidResource, "container path"),
        (lambda: Resource("cpus", 1, volume=Volume("v")), InvalidResource, "disk information"),
        (lambda: Resource("disk", 1, shared=True), InvalidResource, "persistent volume"),
        (lambda: Resource("disk", 1, source="MOUNT"), TypeError, "DiskSource"),
        (lambda: Resource("disk", 1, volume="v"), TypeError, "Volume"),
        (lambda: Resource("x", 1, reservations=["a"]), TypeError, "Reservation"),
        (lambda: Resource("x", 1, reservations=None), TypeError, "Reservation"),
        (lambda: Resource("x", 1).replace(colour=1), TypeError, "colour"),
        (lambda: Resource("x", [1]).shrink(1), InvalidResource, "scalar"),
        (lambda: Resource("x", 1).shrink([1]), TypeError, "number"),
        (lambda: Quantities("cpus(a):1"), InvalidResource, "role"),
        (lambda: Quantities("x:9e15; x:9e15"), InvalidResource, "largest"),
        (lambda: Quantities(None), TypeError, "None"),
        (lambda: Quantities().contains({}), TypeError, "Quantities"),
    ],
)
def test_bad_arguments(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_arguments_read_back():
    first = Reservation("a", dynamic=False)
    last = Reservation("a/b", principal="p", labels={"k": "v"})
    source = DiskSource(
        "MOUNT", root="/m", vendor="lvm", id="7", profile="ssd", metadata={"a": "b"}
    )
    volume = Volume("v", "data", mode="RO", principal="p")
    item = Resource(
        "disk",
        5,
        reservations=[first, last],
        allocation_role="a/b/c",
        revocable=True,
        shared=True,
        source=source,
        volume=volume,
        provider_id="rp",
    )
    assert (item.name, item.value, item.role, item.provider_id) == ("disk", 5.0, "a/b", "rp")
    assert (item.reservations, item.source, item.volume) == ((first, last), source, volume)
    assert item.is_revocable and item.is_shared and item.is_shareable and not item.is_divisible
    assert item.is_dynamically_reserved and item.has_refined_reservations
    assert (source.root, source.metadata, last.labels, first.labels) == (
        "/m",
        {"a": "b"},
        {"k": "v"},
        None,
    )
    assert item.bare_disk() == item.replace(volume=None, shared=False)
    for value in (first, last, source, volume, item, Resources([item] * 3), last.labels):
        assert eval(repr(value), vars(resalg).copy()) == value == copy.deepcopy(value)
        assert hash(pickle.loads(pickle.dumps(value))) == hash(value)
    with pytest.raises(AttributeError):
        last.role = "b"
    with pytest.raises(TypeError):
        last.labels["k"] = "w"


def test_reading_over_all_roles():
    held = Resources("cpus:1; cpus(a):2; ports:[1]; ports(a):[2]; d:{x}; d(a):{y}", gpus=2)
    assert (held.cpus, held.gpus, held.ports, held.get("d")) == (3, 2, Ranges([1, 2]), {"x", "y"})
    assert held.names() == {"cpus", "d", "gpus", "ports"} and not held.ephemeral_ports
    assert held.types() == {"cpus": "SCALAR", "d": "SET", "gpus": "SCALAR", "ports": "RANGES"}
    assert held.contains(Quantities(cpus=3, ports=2)) and Quantities(ports=3) not in held


def test_labels_are_a_multiset_and_absent_differs_from_empty():
    twice = Reservation("a", labels=[("k", "2"), ("k", "1"), ("e", None)])
    assert (
        twice == Reservation("a", labels=[("e", ""), ("k", "1"), ("k", "2")]) == eval(repr(twice))
    )
    assert (
        twice
        == Reservation("a", labels=twice.labels)
        != Reservation("a", labels=dict(twice.labels))
    )
    assert len({Reservation("a"), Reservation("a", labels={}), Reservation("a", principal="")}) == 3
    assert Reservation("a", labels={"k\0": ""}) != Reservation("a", labels={"k": "\0"})


def test_a_volume_keeps_its_own_details_and_the_left_operand_wins():
    here, there = (Resources(f"disk(a)[v:{path}]<SHARED>:5") for path in ("here", "there"))
    assert here == there and hash(here) == hash(there)
    for result, path in ((here + there, "here"), (there + here, "there"), (there & here, "there")):
        assert {item.volume.container_path for item in result} == {path}
    assert {item.volume.container_path for item in Resources.sum([there, here])} == {"there"}


def test_values_equal_only_their_own_type_and_never_change():
    values = [
        Resources(cpus=1),
        Resource("cpus", 1),
        Quantities(cpus=1),
        Limits(cpus=1),
        {"cpus": 1},
    ]
    assert [[a == b for b in values] for a in values] == np.eye(5, dtype=bool).tolist()
    alias = held = Resources(cpus=1)
    held += held
    assert (alias.cpus, held.cpus) == (1, 2) and Resource("cpus", 1) + alias == held


def test_quantities():
    held = Quantities("cpus:2; mem:1Gi; gpus:0; ports:[1-4]", cpus=1)
    assert isinstance(held, Mapping) and dict(held) == {"cpus": 3, "mem": 1024, "ports": 4}
    assert list(held.values()) == [3, 1024, 4] and "gpus" not in held and 7 not in held
    assert held - Quantities(cpus=9, mem=24) == Quantities(mem=1000, ports=4) <= held
    assert sum([held, held]) == Quantities.sum(
        [held, Resources(held - Quantities(ports=4), ports=[range(4)])]
    )
    total = Quantities(cpus=6, mem=4096, ports=4)
    assert held.dominant_share(total) == 0.5 and held.dominant_share(total, exclude=[]) == 1
    assert held.dominant_share(Quantities()) == 0
    with pytest.raises(KeyError):
        held["gpus"]


def test_limits():
    limits = Limits(cpus=2, gpus=0)
    assert dict(limits) == {"cpus": 2, "gpus": 0} and limits.get("mem") is None
    assert limits.contains(Quantities(cpus=2, mem=10**9)) and not limits.contains(
        Quantities(gpus=1)
    )
    assert limits.contains(Limits(cpus=1, gpus=0, mem=1)) and not limits.contains(Limits(cpus=1))
    assert limits - Quantities(cpus=5, mem=1) == Limits(cpus=0, gpus=0)


@pytest.mark.parametrize("cls", [Quantities, Limits])
@pytest.mark.parametrize("source", [{}, {"cpus": 0.5, "gpus": 0}, {"a;b": "9000000000000000.001"}])
def test_amounts_round_trip(cls, source):
    value = cls(source)
    assert eval(repr(value)) == pickle.loads(pickle.dumps(value)) == cls(value) == value


@given(st.integers(1, 2**63 - 1), st.integers(0, 62))
def test_a_decimal_or_fraction_of_whole_thousandths_is_exact(thousandths, shift):
    thousandths = max(thousandths >> shift, 1)
    text = f"{thousandths // 1000}.{thousandths % 1000:03}"
    with localcontext() as context:
        context.prec = 2
        assert Resources(x=Decimal(text)) == Resources(x=Fraction(text)) == Resources(f"x:{text}")


def test_quantities_meet_join_and_scale():
    a, b = Quantities(cpus=1, mem=5), Quantities(cpus=2, gpus=1)
    assert (a & b, a | b) == (Quantities(cpus=1), Quantities(cpus=2, mem=5, gpus=1))
    assert a * 3 == Quantities(cpus=3, mem=15)
