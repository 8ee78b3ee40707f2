"""Resources against the plain model."""

import pickle
import random
import sys

import model
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import ROLES, resource_lists, resources

import resalg
from resalg import InsufficientResources, Limits, Quantities, Reservation, Resource, Resources


@given(resource_lists(40))
def test_building_sums_by_kind(items):
    built = Resources(items)
    assert model.of(built) == model.of(items)
    assert built == sum(items, Resources()) == Resources.sum(map(Resources, items))
    assert dict(built.quantities()) == model.quantities(model.of(items))


@given(resources(30), resources())
def test_arithmetic_matches_the_model(a, b):
    for left, right in ((a, b), (b, a), (a + b, b)):
        x, y = model.of(left), model.of(right)
        assert model.of(left + right) == model.add(x, y)
        assert model.of(left - right) == model.subtract(x, y)
        assert model.of(left & right) == model.intersect(x, y)
        assert left.contains(right) == (right in left) == (left >= right) == model.contains(x, y)
        assert (left == right) == (x == y)
        assert (right < left) == (left > right) == (model.contains(x, y) and x != y)


@given(resources(), resources(), resources())
def test_laws(a, b, c):
    assert a + b == b + a and hash(a + b) == hash(b + a) and str(a + b) == str(b + a)
    assert (a + b) + c == a + (b + c) == sum([a, b, c]) == Resources.sum({1: a, 2: b, 3: c})
    assert (a - b) - c == a - (b + c)
    assert (a - b) + (a & b) == a and a & b == b & a
    assert (a + b).scalars().subtract(b.scalars()) == a.scalars()
    assert a + Resources() == a and not a - a


@given(resources(), resources())
def test_subtract_is_all_or_nothing(a, b):
    if b <= a:
        assert a.subtract(b) == a - b
    else:
        with pytest.raises(InsufficientResources) as caught:
            a.subtract(b)
        assert caught.value.missing == (b - a).quantities()


@given(resources(), ROLES)
def test_filters(held, role):
    def allocated_within(item):
        return item.allocation_role is not None and model.within(item.allocation_role, role)

    for result, keeps in [
        (held.named("disk"), lambda r: r.name == "disk"),
        (held.scalars(), lambda r: isinstance(r.value, float)),
        (held.reserved(), lambda r: r.is_reserved),
        (held.reserved(role), lambda r: r.is_reserved and r.role == role),
        (held.unreserved(), lambda r: not r.reservations),
        (held.allocatable_to(role), lambda r: r.role == "*" or model.within(role, r.role)),
        (held.allocatable_to(role), lambda r: r.is_allocatable_to(role)),
        (held.reserved_to_subtree(role), lambda r: r.is_reserved and model.within(r.role, role)),
        (held.allocated_to_subtree(role), allocated_within),
        (held.persistent_volumes(), lambda r: r.is_persistent_volume),
        (held.revocable(), lambda r: r.is_revocable),
        (held.non_revocable(), lambda r: not r.is_revocable),
        (held.shared(), lambda r: r.is_shared),
        (held.non_shared(), lambda r: not r.is_shared),
    ]:
        assert list(result) == [item for item in held if keeps(item)] == list(held.filter(keeps))
    assert held.reservations() == {r.role: held.reserved(r.role) for r in held.reserved()}


@given(resources())
def test_rewrites(held):
    def each(**changes):
        return Resources([item.replace(**changes) for item in held])

    assert held.allocate("q") == each(allocation_role="q")
    assert held.unallocate() == each(allocation_role=None)
    assert held.to_unreserved() == each(reservations=())
    pushed = held.to_unreserved().push_reservation(Reservation("q"))
    assert pushed == each(reservations=[Reservation("q")])
    assert pushed.pop_reservation() == held.to_unreserved()
    assert held.stripped_scalars().quantities() == held.scalars().quantities()
    kept = held.stripped_scalars(keep_roles=True)
    assert kept.revocable().quantities() == held.scalars().revocable().quantities()
    assert kept.reserved("a").quantities() == held.scalars().reserved("a").quantities()


@given(
    resources(60, names=("cpus", "disk", "ports")), resources(60, names=("cpus", "disk", "ports"))
)
def test_find_succeeds_exactly_when_there_is_enough(held, other):
    for targets in (
        other.scalars(),
        (held & other).scalars(),
        held.scalars().to_unreserved(),
        held,
    ):
        found = held.find(targets)
        assert (found is not None) == (targets.to_unreserved() in held.to_unreserved())
        if found is not None:
            assert found in held and found.to_unreserved() == targets.to_unreserved()


def test_find_prefers_own_role_then_unreserved_at_any_size():
    for count in (2, 40):
        roles = [f"r{number}" for number in range(count)]
        held = Resources(";".join(f"cpus({role}):1" for role in roles) + ";cpus:1;cpus(z):9")
        targets = Resources(";".join(f"cpus({role}):1" for role in roles) + ";cpus(r0):1")
        assert held.find(targets) == held - Resources("cpus(z):9")


@given(resources(), st.integers(0, 40), st.integers(0, 40))
def test_shrink_to_stays_within_the_target(held, cpus, disk):
    limits = Limits(cpus=cpus, disk=disk)
    shrunk = held.shrink_to(limits)
    assert shrunk in held and limits.contains(shrunk.quantities())
    assert shrunk.cpus == min(held.cpus, cpus)
    assert shrunk.reserved().cpus == min(held.reserved().cpus, cpus)
    assert held.shrink_to(Quantities(cpus=cpus, disk=disk)) == shrunk - held.named("mem")


@given(resources(20))
def test_order_depends_on_the_value_alone(held):
    items = list(held)
    keys = [(item.name, item.is_reserved) for item in items]
    assert keys == sorted(keys) and len(items) == len(held)
    assert list(Resources(random.Random(0).sample(items, len(items)))) == items


@given(resources())
def test_round_trips(held):
    assert eval(repr(held), vars(resalg).copy()) == held
    assert pickle.loads(pickle.dumps(held)) == held
    for spelling in ("refined", "endpoint"):
        assert resalg.from_dicts(resalg.to_dicts(held, format=spelling)) == held
        assert resalg.from_proto(resalg.to_proto(held, format=spelling)) == held
    flat = held.filter(lambda item: not item.has_refined_reservations)
    assert resalg.from_dicts(resalg.to_dicts(flat, format="legacy")) == flat
    assert resalg.from_proto(resalg.to_proto(flat, format="legacy")) == flat
    printable = held.filter(lambda item: not (item.source and item.source.metadata))
    assert Resources(str(printable)) == printable
    for item in held:
        assert eval(repr(item), vars(resalg).copy()) == pickle.loads(pickle.dumps(item)) == item


@given(st.integers(1, 2**63 - 1))
def test_every_amount_prints_and_reads_back(amount):
    held = Resources(f"x:{amount // 1000}.{amount % 1000:03}")
    assert held.get("x") == amount / 1000
    assert eval(repr(held)) == held and eval(repr(*held)) == next(iter(held))
    assert held - Resources("x:0.001") + Resources("x:0.001") == held
    if amount < 10**15:
        assert (
            resalg.from_dicts(resalg.to_dicts(held))
            == held
            == Resources(Resource("x", amount / 1000))
        )


def test_four_scalars_take_at_most_256_bytes():
    built = Resources(cpus=1, mem=2, disk=3, gpus=4)
    many = built + Resources({f"x{number}": 1 for number in range(100)})
    for held in (built, built + built, many & built, many - (many - built)):
        assert len(held) == 4 and sys.getsizeof(held) <= 256
