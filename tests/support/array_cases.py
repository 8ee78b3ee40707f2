"""Arrays of every layout, with the single values that they stand for."""

from contextlib import suppress
from functools import partial
from unittest import mock

from hypothesis import strategies as st
from strategies import resource_lists

from resalg import Reservation, Resource, ResourceArray, ResourceError, Resources, from_bytes
from resalg._arrays import rows as layout

UNKNOWN_FIELD = b"\xf8\x07\x01"
# cpus(a):1, whose reservation has a field that resalg doesn't know, and so a spelling
SPELT = from_bytes(
    b"\x2a\x1d\x0a\x04cpus\x10\x00\x1a\x09\x09\0\0\0\0\0\0\xf0\x3f\x6a\x08\x1a\x01a\x20\x01"
    + UNKNOWN_FIELD
)
ODDITIES = [
    *map(Resources, ["odd:3", "odd:[1-4]", "odd:{a, b}", "odd(a):{b, c}", "ports(a):[0-9]"]),
    *map(Resources, ["mem:2147483.647", "mem:2000000", "mem:5e15", "mem(a):5e15"]),
    Resources({"ports": [(0, 2**64 - 1)], "a name": 2}),
    Resources(Resource("cpus", 1, provider_id="p")),
    Resources("cpus(a):2"),
    SPELT,
]


@st.composite
def row(draw):
    held = Resources()
    extras = draw(st.lists(st.sampled_from(ODDITIES), max_size=2)) if draw(st.booleans()) else []
    if draw(st.booleans()):
        own = Reservation(f"own{draw(st.integers(0, 40))}", labels={"id": "x"})
        extras.append(Resource("cpus", 2, reservations=[own]))
    for part in [*draw(resource_lists(5)), *extras]:
        with suppress(ResourceError):
            held += part
    return held


def layouts():
    """Each makes a context in which no kind is a lane, or those of half the rows, or all."""
    return st.sampled_from([0.5, 2, 1000]).map(
        partial(partial, mock.patch.object, layout, "ROWS_AN_ENTRY")
    )


@st.composite
def arrays(draw, size=None):
    size = draw(st.integers(0, 6)) if size is None else size
    rows = draw(st.lists(row(), min_size=size, max_size=size))
    with draw(layouts())():
        return ResourceArray(rows), rows


@st.composite
def pairs_of_arrays(draw):
    size = draw(st.integers(0, 5))
    return draw(arrays(size)), draw(arrays(size))


def exactly(held):
    """With the spellings, which equality leaves out."""
    return [(item.name, item._traits, item._exact, copies) for item, copies in held._counted()]


def same(array, rows):
    assert list(array) == list(rows)
    assert list(map(exactly, array)) == list(map(exactly, rows))
    return len(array) == len(rows)
