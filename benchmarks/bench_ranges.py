"""Port lists, beside bitmaps, an interval library and NumPy."""

import numpy as np
import portion
import pytest
from pyroaring import BitMap

from resalg import Ranges


def as_mask(members, size):
    mask = np.zeros(size, bool)
    mask[members] = True
    return mask


@pytest.mark.parametrize(
    ("sizes", "sign"),
    [((size, size), sign) for size in (10, 100, 1000) for sign in "|-"] + [((1000, 1), "-")],
    ids=lambda value: value if isinstance(value, str) else "{:,} and {:,}".format(*value),
)
def test_ranges(race, sizes, sign):
    spans = {
        key: [(first, first + 5) for first in range(start, 10 * size, 10)]
        for key, start, size in zip("ab", (1, 3), sizes, strict=True)
    }

    def side(build, statement=f"a {sign} b"):
        return statement, {key: build(Ranges(pairs)) for key, pairs in spans.items()}

    def as_portion(ranges):
        pairs = ranges.intervals.tolist()
        return portion.Interval(*(portion.closedopen(first, last + 1) for first, last in pairs))

    ours = side(Ranges)
    peers = {
        "pyroaring runs": side(lambda ranges: BitMap(ranges, optimize=True)),
        "pyroaring plain": side(lambda ranges: BitMap(ranges, optimize=False)),
        "NumPy mask": side(
            lambda r: as_mask(list(r), 10 * sizes[0]), "a | b" if sign == "|" else "a > b"
        ),
        "portion": side(as_portion),
    }
    expected = eval(*ours)
    assert list(eval(*peers["pyroaring runs"])) == list(expected)
    assert Ranges(np.flatnonzero(eval(*peers["NumPy mask"]))) == expected
    assert eval(*peers["portion"]) == as_portion(expected)
    race(ours, peers)
