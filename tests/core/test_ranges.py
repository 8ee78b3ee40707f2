import operator
import pickle
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import TOP

from resalg import InvalidResource, ParseError, Ranges

# Near both ends of uint64, and of very different lengths, which take different code paths.
_member = st.integers(0, 150) | st.integers(TOP - 40, TOP)
_comb = st.builds(
    lambda start, step, width: {start + step * i + j for i in range(70) for j in range(width)},
    st.integers(0, 20),
    st.integers(2, 7),
    st.integers(1, 4),
)
_run = st.builds(lambda first, size: set(range(first, first + size)), *[st.integers(0, 99)] * 2)
members = st.lists(st.sets(_member, max_size=12) | _comb | _run, max_size=3).map(
    lambda parts: set().union(*parts)
)


def check_same(ranges, expected):
    assert list(ranges) == sorted(expected)
    assert len(ranges) == ranges.size == len(expected)
    assert ranges == Ranges(expected) and hash(ranges) == hash(Ranges(expected))


@given(members, members)
def test_reads_like_a_frozenset(a, b):
    for left, right in ((a, b), (b, a), (a | b, b), (a, a - b)):
        for combine in (operator.or_, operator.and_, operator.sub):
            check_same(combine(Ranges(left), Ranges(right)), combine(left, right))
        for compare in (operator.le, operator.lt, operator.ge, operator.gt, operator.ne):
            assert compare(Ranges(left), Ranges(right)) == compare(left, right)
        assert Ranges(left).isdisjoint(right) == left.isdisjoint(right)
    held = Ranges(a)
    assert {member for member in a | b if member in held} == a


@given(st.lists(members, max_size=5))
def test_union_of_many(parts):
    check_same(Ranges.union(*map(Ranges, parts)), set().union(*parts))


@given(members)
def test_round_trips(given_members):
    held = Ranges(given_members)
    copies = Ranges(str(held)), Ranges(held.intervals), eval(repr(held))
    assert copies == (held,) * 3 and pickle.loads(pickle.dumps(held)) == held


@pytest.mark.parametrize(
    "source",
    [
        " [ 5 , 1-3,2 - 3 ] ",
        [5, (1, 2), range(2, 4)],
        [[1, 3], np.int8(5)],
        ((5, 5), (1, 3)),
        [range(3, 0, -1), range(1, 6, 2)],
        np.array([3, 5, 1, 2], np.uint8),
        np.array([[5, 5], [0, 0], [1, 3]], ">i4")[::2],
    ],
)
def test_every_form_of_source(source):
    assert str(Ranges(source)) == "[1-3, 5-5]"


def test_cost_does_not_follow_the_member_count():
    everything = Ranges([range(2**64)])
    assert everything.size == 2**64 and (everything - Ranges([7])).size == TOP
    assert TOP in everything and 2**64 not in everything and "1" not in everything
    assert np.float64(2**64) not in everything and Decimal("NaN") not in everything
    assert next(iter(everything)) == 0 and everything
    with pytest.raises(OverflowError, match="size"):
        len(everything)


def test_intervals_are_read_only():
    intervals = Ranges("[1-2, 9]").intervals
    assert intervals.tolist() == [[1, 2], [9, 9]] and intervals.dtype == np.uint64
    assert Ranges().intervals.shape == (0, 2)
    with pytest.raises(ValueError, match="WRITEABLE"):
        intervals.flags.writeable = True


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ((80, 443), InvalidResource, "ambiguous"),
        ([(5, 1)], InvalidResource, "5-1 is inverted"),
        ([(1, 2, 3)], InvalidResource, "pair"),
        ([-1], InvalidResource, "outside"),
        ([2**64], OverflowError, "outside"),
        (np.array([-1, 4]), InvalidResource, "outside"),
        (np.zeros((2, 3), int), InvalidResource, "shape"),
        (np.ma.array([1, 2], mask=[0, 1]), InvalidResource, "masked"),
        (np.array([1.5]), TypeError, "integers"),
        ([1.0], TypeError, "integer"),
        ([True], TypeError, "integer"),
        (None, TypeError, "None"),
        (80, TypeError, "int"),
        (b"ab", TypeError, "bytes"),
        ("1-5", ParseError, "like"),
        ("[1-5] x", ParseError, "position 6"),
        ("[1-", ParseError, "position 3"),
        ("[18446744073709551616]", OverflowError, "past"),
    ],
)
def test_bad_sources(source, error, message):
    with pytest.raises(error, match=message):
        Ranges(source)
