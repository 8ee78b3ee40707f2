"""Every operation on an array gives what the single values give, errors included."""

import operator
import pickle

import numpy as np
import pytest
from array_cases import arrays, exactly, layouts, pairs_of_arrays, row, same
from hypothesis import given
from hypothesis import strategies as st
from strategies import requests

from resalg import Quantities, ResourceArray, ResourceError, Resources

NAMES = ["cpus", "mem", "ports", "devices", "disk", "odd", "absent"]
ROLES = st.sampled_from(["*", "a", "a/b", "b", "own3"])
BINARY = [operator.add, operator.sub, operator.and_]
TESTS = [operator.eq, operator.ne, operator.ge, operator.gt, operator.le, operator.lt]


def agrees(whole, singly, cases, noun="row"):
    """If a single value raises, the array raises that for some such row, and names it."""
    expected, errors = [], {}
    for number, case in enumerate(cases):
        try:
            expected.append(singly(*case))
        except (ResourceError, OverflowError) as error:
            errors[f"{noun} {number}: {error}"] = type(error)
    if not errors:
        found = whole()
        assert same(found, expected) if isinstance(found, ResourceArray) else [*found] == expected
        return
    with pytest.raises((ResourceError, OverflowError)) as caught:
        whole()
    assert errors.get(str(caught.value)) is caught.type, (caught.value, errors)


@given(arrays())
def test_the_rows_come_back(case):
    array, rows = case
    assert same(array, rows) and same(pickle.loads(pickle.dumps(array)), rows)
    assert [exactly(array[at]) for at in range(-len(rows), 0)] == list(map(exactly, rows))
    assert array.names() == frozenset().union(*(each.names() for each in rows))


@given(pairs_of_arrays(), st.sampled_from(BINARY + TESTS))
def test_operators(case, operation):
    (a, left), (b, right) = case
    agrees(lambda: operation(a, b), operation, list(zip(left, right, strict=True)))


@given(pairs_of_arrays())
def test_contains_and_subtract(case):
    (a, left), (b, right) = case
    pairs = list(zip(left, right, strict=True))
    agrees(lambda: a.contains(b), Resources.contains, pairs)
    agrees(lambda: a.subtract(b), Resources.subtract, pairs)
    common = [(one, one & other) for one, other in pairs]
    agrees(lambda: a.subtract(a & b), Resources.subtract, common)


@given(arrays(), row(), st.sampled_from(BINARY + TESTS))
def test_one_value_counts_for_every_row(case, one, operation):
    array, rows = case
    agrees(lambda: operation(array, one), operation, [(each, one) for each in rows])
    agrees(lambda: operation(one, array), operation, [(one, each) for each in rows])


@given(arrays(), row(), row(), st.data())
def test_a_result_that_repeats_one_value_is_an_array_like_any_other(case, one, other, data):
    array, rows = case
    repeated = array.named("absent") + one
    assert same(repeated - other, [one - other] * len(rows))
    assert same(pickle.loads(pickle.dumps(repeated[::-1])), [one] * len(rows))
    assert same(ResourceArray.concat([repeated, array]), [one] * len(rows) + rows)
    agrees(lambda: array + repeated, operator.add, [(each, one) for each in rows])
    check_groups(repeated, [one] * len(rows), data)


@given(arrays(), st.dictionaries(st.sampled_from(NAMES), st.integers(0, 9)))
def test_contains_quantities(case, amounts):
    array, rows = case
    wanted = Quantities(amounts)
    assert [*array.contains(wanted)] == [each.contains(wanted) for each in rows]


@given(arrays(), ROLES, st.sampled_from(NAMES))
def test_filters(case, role, name):
    array, rows = case
    plain = "scalars reserved unreserved persistent_volumes revocable non_revocable shared"
    calls = [operator.methodcaller(each) for each in [*plain.split(), "non_shared"]]
    by_role = ["reserved", "allocatable_to", "reserved_to_subtree", "allocated_to_subtree"]
    calls += [operator.methodcaller(each, role) for each in by_role]
    for call in [*calls, operator.methodcaller("named", name)]:
        assert same(call(array), list(map(call, rows))), call


@given(arrays(), requests())
def test_fits_and_capacity(case, request):
    array, rows = case
    cases = [(each, request) for each in rows]
    agrees(lambda: array.fits(request), Resources.fits, cases)
    if request._names():
        agrees(lambda: array.capacity(request), copies_of, cases)


def copies_of(held, request):
    if (copies := held.capacity(request)) >= 2**63:
        raise OverflowError(f"{copies} copies are past the int64 range")
    return copies


def amount_of(held, name):
    return held.named(name).quantities().get(name, 0)


def check_groups(array, rows, data):
    groups = data.draw(st.lists(st.integers(0, 3), min_size=len(rows), max_size=len(rows)))
    members = [
        ([each for each, own in zip(rows, groups, strict=True) if own == group],)
        for group in range(max(groups, default=-1) + 1)
    ]
    agrees(lambda: array.sum(by=groups), Resources.sum, members, "group")
    name = data.draw(st.sampled_from(NAMES))
    agrees(lambda: array.column(name), amount_of, [(each, name) for each in rows])
    if all(each.named(name).contains(Quantities({name: 9e15})) is False for each in rows):

        def total(some):
            return Quantities.sum([each.named(name) for each in some]).get(name, 0)

        agrees(lambda: array.column(name, by=groups), total, members, "group")


@given(arrays(), st.data())
def test_sums_and_columns(case, data):
    array, rows = case
    check_groups(array, rows, data)
    try:
        expected = Resources.sum(rows)
    except ResourceError as error:
        with pytest.raises(type(error)):
            array.sum()
    else:
        assert exactly(array.sum()) == exactly(expected)


@given(arrays(), st.data())
def test_selections(case, data):
    array, rows = case
    span = data.draw(st.slices(len(rows)))
    assert same(array[span], rows[span])
    mask = data.draw(st.lists(st.booleans(), min_size=len(rows), max_size=len(rows)))
    assert same(array[np.array(mask, bool)], [r for r, m in zip(rows, mask, strict=True) if m])
    if rows:
        places = data.draw(st.lists(st.integers(-len(rows), len(rows) - 1)))
        assert same(array[places], [rows[at] for at in places])


@given(st.lists(arrays(), max_size=4), layouts())
def test_concat(cases, layout):
    with layout():
        joined = ResourceArray.concat(array for array, _ in cases)
    assert same(joined, [each for _, rows in cases for each in rows])
