"""Hypothesis strategies. The pools of names and roles are small, so that values often meet."""

from hypothesis import strategies as st

from resalg import (
    Block,
    DiskSource,
    ExistingVolume,
    PathDisk,
    Ranges,
    Request,
    Reservation,
    Resource,
    Resources,
    Volume,
    WholeDisk,
)

TOP = 2**64 - 1
ROLES = st.sampled_from(["*", "a", "a/b", "a/b/c", "ab", "z"])
_A = Reservation("a", dynamic=False)
STACKS = [
    (),
    (),
    (),
    (_A,),
    (Reservation("a"),),
    (Reservation("ab", dynamic=False),),
    (_A, Reservation("a/b", principal="ops")),
    (Reservation("a", labels={"id": "1"}),),
    (Reservation("a/b", labels=[("id", "1"), ("x", "")]),),
    (Reservation("z", principal="", labels={}),),
]
SOURCES = [
    DiskSource("PATH", root="/p"),
    DiskSource("PATH", root="/q"),
    DiskSource("PATH", root="/r", profile="fast"),
    DiskSource("MOUNT", root="/m"),
    DiskSource("MOUNT", root="/n"),
    DiskSource("BLOCK", id="b", vendor="lvm", metadata={"k": "v"}),
    DiskSource("RAW"),
]

amounts = st.integers(1, 12) | st.sampled_from([0.001, 0.1, 0.3, 1.1, 2.5, 40])
spans = st.tuples(st.integers(0, 40), st.integers(0, 9)).map(lambda p: (p[0], p[0] + p[1]))
ranges = st.lists(spans, min_size=1, max_size=4).map(Ranges)
devices = st.frozensets(st.sampled_from("abcdé"), min_size=1)


@st.composite
def resource(draw, names=("cpus", "mem", "ports", "devices", "disk", "disk"), allocated=True):
    name = draw(st.sampled_from(names))
    options = {
        "reservations": draw(st.sampled_from(STACKS)),
        "revocable": draw(st.integers(0, 7)) == 7,
        "allocation_role": draw(st.sampled_from([None, None, None, "a", "z"]))
        if allocated
        else None,
    }
    if name == "disk":
        options["source"] = draw(st.sampled_from([None, None, *SOURCES]))
        if draw(st.integers(0, 3)) == 3:
            options["volume"] = Volume(draw(st.sampled_from("vw")), "data")
            options["shared"] = draw(st.booleans())
        return Resource(name, draw(st.sampled_from([2, 5, 5, 12, 30])), **options)
    return Resource(name, draw({"ports": ranges, "devices": devices}.get(name, amounts)), **options)


def resource_lists(max_size=8, **options):
    return st.lists(resource(**options), max_size=max_size)


def resources(max_size=8, **options):
    return resource_lists(max_size, **options).map(Resources)


_sizes = st.integers(1, 8)
plain_wants = st.one_of(
    st.fixed_dictionaries({"cpus": amounts}),
    st.fixed_dictionaries({"mem": amounts}),
    st.fixed_dictionaries({"disk": _sizes}),
    st.fixed_dictionaries({"ports": st.integers(1, 3)}),
    st.fixed_dictionaries({"devices": st.integers(1, 2)}),
)
blocks = st.builds(Block, st.just("ports"), st.integers(1, 4), align=st.integers(1, 4))
disk_wants = st.one_of(
    st.builds(WholeDisk, _sizes, type=st.sampled_from(["MOUNT", "MOUNT", "BLOCK", "RAW"])),
    st.builds(PathDisk, _sizes, profile=st.sampled_from([None, None, "fast"])),
    st.builds(ExistingVolume, st.sampled_from("vw")),
)
exact_wants = st.one_of(
    st.fixed_dictionaries({"ports": st.lists(st.integers(0, 30), min_size=1, max_size=2)}),
    st.fixed_dictionaries({"devices": st.sets(st.sampled_from("ab"), min_size=1)}),
)
any_want = st.one_of(plain_wants, plain_wants, blocks, disk_wants, exact_wants)


def request_arguments(want=any_want, max_size=3):
    """(wants, options), which the model reads as well as Request does."""
    options = {
        "role": ROLES,
        "revocable": st.sampled_from([(), (), (), (), ("cpus",), ("ports", "disk")]),
        "labels": st.sampled_from([None, None, {"id": "1"}, {"id": "2"}]),
    }
    return st.tuples(st.lists(want, min_size=1, max_size=max_size), st.fixed_dictionaries(options))


def requests(want=any_want, max_size=3):
    return request_arguments(want, max_size).map(lambda pair: Request(*pair[0], **pair[1]))
