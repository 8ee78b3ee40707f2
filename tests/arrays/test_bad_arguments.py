"""Wrong arguments and damaged pickles."""

import contextlib
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resalg import (
    InsufficientResources,
    LimitExceeded,
    Quantities,
    Request,
    ResourceArray,
    ResourceError,
    Resources,
)

ARRAY = ResourceArray(["cpus:2; ports:[1-5]", "cpus(a):1; d:{x}"])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ARRAY + ARRAY[:1], ValueError, "2 rows, and the other 1"),
        (lambda: ARRAY.contains(ARRAY[:0]), ValueError, "2 rows, and the other 0"),
        (lambda: ARRAY + "cpus:1", TypeError, "unsupported"),
        (lambda: np.ones(2) + ARRAY, TypeError, None),
        (lambda: ARRAY.fits("cpus:1"), TypeError, "request"),
        (lambda: ARRAY.fits(Request({"d": 0.5})), ResourceError, "row 1: .*whole"),
        (lambda: ARRAY[:0].capacity(Request()), ResourceError, "consumes nothing"),
        (lambda: ARRAY[:0].reserved("-"), ResourceError, "not a valid role"),
        (lambda: ARRAY.sum(by=[0]), ValueError, "1 rows, but the array has 2"),
        (lambda: ARRAY.sum(by=[0, -1]), ValueError, "row 1: .*not -1"),
        (lambda: ARRAY.column("cpus", by=[-1, 0]), ValueError, "row 0: .*not -1"),
        (lambda: ARRAY.column("gpus", by=[2**40, 0]), LimitExceeded, "row 0"),
        (lambda: ARRAY.sum(by=[0.0, 1.0]), TypeError, "integer"),
        (lambda: ARRAY[2], IndexError, "no row 2"),
        (lambda: ARRAY[[0, -3]], IndexError, "no row -3"),
        (lambda: ARRAY[[True]], IndexError, "mask"),
        (lambda: ARRAY["cpus"], TypeError, "an index"),
        (lambda: Resources(cpus=1) in ARRAY, TypeError, "ambiguous"),
        (lambda: ResourceArray("cpus:1"), TypeError, "for each row"),
        (lambda: ResourceArray(Resources(cpus=1)), TypeError, "for each row"),
        (lambda: ResourceArray([1]), TypeError, "row 0"),
        (lambda: ARRAY.__init__([]), TypeError, "can't be changed"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_subtract_says_what_is_missing_and_where():
    with pytest.raises(InsufficientResources, match="row 1: not enough") as caught:
        ARRAY.subtract(Resources(cpus=2))
    assert caught.value.missing == Quantities(cpus=2)


def test_repr():
    assert (eval(repr(ARRAY)) == ARRAY).all()
    assert repr(ResourceArray(["x:1"] * 9)).endswith("..., 'x:1', 'x:1', 'x:1'], length=9)")


STORED = pickle.dumps(ResourceArray.concat([ARRAY, ResourceArray(["disk(a)[v:data]:5"] * 30)]))


def damaged(state, data):
    """With one number or one byte of an array changed."""
    if isinstance(state, (tuple, list)) and state:
        at = data.draw(st.integers(0, len(state) - 1))
        return type(state)([*state[:at], damaged(state[at], data), *state[at + 1 :]])
    if isinstance(state, bytes) and state:
        at = data.draw(st.integers(0, len(state) - 1))
        return state[:at] + data.draw(st.binary(max_size=1)) + state[at + 1 :]
    return data.draw(st.sampled_from([-1, 0, 1, 2, 8, 40, 2**70, None, "x", ()]))


@given(st.data())
def test_a_damaged_pickle_is_refused_or_gives_a_sound_array(data):
    restore, (version, name, state) = pickle.loads(STORED).__reduce__()
    for _ in range(20):
        with contextlib.suppress(ResourceError):
            array = restore(version, name, damaged(state, data))
            assert list(array - array[::-1]) == [
                a - b for a, b in zip(array, array[::-1], strict=True)
            ]
