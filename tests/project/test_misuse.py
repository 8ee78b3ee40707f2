"""Callbacks that raise or re-enter, and constructors called the wrong way."""

import contextlib
import gc
import inspect
import pickle

import pytest

import resalg
from resalg import Cluster, Ranges, Request, Reservation, ResourceError, Resources, _pickling

HELD = Resources("cpus(a):1; mem:2; ports:[1-5]")
VALUES = [
    HELD,
    next(iter(HELD)),
    Ranges([1]),
    resalg.Quantities(x=1),
    resalg.Limits(x=1),
    Request(cpus=1),
    Reservation("a"),
    resalg.DiskSource("RAW"),
    resalg.Volume("v"),
    resalg.Block("p", 1),
    resalg.WholeDisk(1),
    resalg.PathDisk(1),
    resalg.ExistingVolume("v"),
    resalg.Conversion(HELD, HELD),
    resalg.operations.reserve(HELD, Reservation("a/b")),
]
NO_JOBS = resalg.Trace([], [], [])
REFUSALS = (TypeError, ResourceError, KeyError, AttributeError, RuntimeError)


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_calling_init_again_changes_nothing(value):
    before = repr(value)
    with contextlib.suppress(TypeError):
        value.__init__("other:9")
    assert repr(value) == before


@pytest.mark.parametrize(
    "value",
    [*VALUES, Cluster({"s": HELD}), Cluster({}).accounts, resalg.Simulation(Cluster({}), NO_JOBS)],
    ids=lambda value: type(value).__name__,
)
def test_no_method_crashes_on_a_bare_instance_or_on_odd_arguments(value):
    subjects = [value]
    for cls in type(value).__mro__[:-1]:
        with contextlib.suppress(TypeError):
            subjects.append(cls.__new__(cls))
    before, calls = repr(value), 0
    for subject in subjects:
        for name in set(dir(subject)) - {"__class__", "__init__", "__setstate__"}:
            with contextlib.suppress(*REFUSALS):
                method = getattr(subject, name)
                for arguments in [
                    (),
                    (None,),
                    (None, None),
                    *[(odd,) for odd in subjects + VALUES],
                ]:
                    if inspect.isroutine(method):
                        with contextlib.suppress(*REFUSALS, ValueError, IndexError):
                            calls += 1
                            method(*arguments)
    assert calls and repr(value) == before


def test_a_predicate_may_raise_or_re_enter():
    def meddling(item):
        gc.collect()
        return (HELD + HELD).filter(lambda other: other.name == item.name).cpus

    assert HELD.filter(meddling) == HELD.named("cpus")
    with pytest.raises(ZeroDivisionError):
        HELD.filter(lambda item: item.name == "cpus" or 1 / 0)
    assert str(HELD) == "cpus(a):1; mem:2; ports:[1-5]"


def test_a_generator_may_raise_or_re_enter():
    def parts():
        for number in range(50):
            yield Resources.sum(Resources(f"x(r{number}):1") for _ in range(2))

    def failing():
        yield HELD
        raise ZeroDivisionError

    assert Resources(parts()).get("x") == 100
    for consume in (Resources, Resources.sum, resalg.Quantities.sum):
        with pytest.raises(ZeroDivisionError):
            consume(failing())
    cluster = Cluster({"s": "cpus:3"})
    placement = cluster.place(
        Request(cluster.claim("s", Request(cpus=1)).quantities()) for _ in "ab"
    )
    assert placement.ids == ("s", None)


def test_a_list_that_empties_while_it_is_read():
    class Emptying:
        def __index__(self):
            members.clear()
            return 1

    members = [Emptying(), 2, 3]
    assert Ranges(members) == Ranges([1])
    members = [Emptying(), 5]
    with pytest.raises(IndexError):
        Ranges([members])


def test_a_str_subclass_runs_none_of_its_code():
    def refuse(*_):
        raise AssertionError("a subclass's method ran")

    methods = dict.fromkeys(
        ["__eq__", "__lt__", "__len__", "__str__", "__getitem__", "encode"], refuse
    )
    text = type("Hostile", (str,), methods | {"__hash__": lambda _: 1})
    reservation = Reservation(text("a"), principal=text("p"), labels=[(text("k"), text("v"))])
    item = resalg.Resource(text("d"), [text("x")], reservations=[reservation])
    cluster = Cluster({})
    cluster.add(text("s"), Resources(text("cpus:1")) + item)
    request = Request(text("d:1"), role=text("a"), labels=[(text("k"), text("v"))])
    assert cluster.claim(text("s"), request) == Resources(item) and type(item.name) is str


def test_re_entering_a_cluster_from_its_own_call_is_an_error_not_a_deadlock():
    class Meddling(resalg.Conversion):
        def _ended_volumes(self):
            return cluster.remove("s")

    cluster = Cluster({"s": HELD})
    with pytest.raises(RuntimeError, match="inside one of its own calls"):
        cluster.apply("s", Meddling(HELD, Resources()))
    assert cluster["s"].total == HELD


@pytest.mark.parametrize(
    ("version", "type_name", "state"),
    [
        (_pickling.FORMAT_VERSION + 1, "Ranges", ([],)),
        (1, "Novel", ()),
        (1, "Resources", ([("x", None, 1, 1)],)),
        (1, "Amounts", ("Quantities", [("x", -1)])),
        (1, "Cluster", (None, {}, 2, {"x": b"\0" * 8}, {}, [], [])),
        (1, "Cluster", (None, {}, 0, {}, {}, [(0, HELD, HELD)], [])),
    ],
)
def test_a_damaged_or_newer_pickle_is_refused(version, type_name, state):
    class Stored:
        def __reduce__(self):
            return _pickling.restore, (version, type_name, state)

    with pytest.raises(ResourceError):
        pickle.loads(pickle.dumps(Stored()))
