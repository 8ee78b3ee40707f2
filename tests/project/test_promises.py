"""Programs keep working, and stored data keeps opening."""

import inspect
import io
import json
import pickle

import promises
import pytest

import resalg
from resalg import messages

RECORDED = json.loads(promises.SURFACE.read_text())
VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def parameters(parts):
    """A recorded signature's parameters, by name."""
    namespace = {}
    exec(f"def call({', '.join(parts)}): pass", namespace)
    return inspect.signature(namespace["call"]).parameters


def takes_the_same_calls(before, now):
    old, new = parameters(before), parameters(now)
    by_position = [
        [name for name, p in signature.items() if p.kind < p.KEYWORD_ONLY]
        for signature in (old, new)
    ]
    added = [p for name, p in new.items() if name not in old]
    return (
        all(new.get(name) == p for name, p in old.items())
        and by_position[1][: len(by_position[0])] == by_position[0]
        and all(p.default is not p.empty or p.kind in VARIADIC for p in added)
    )


def still_works(name, before, now):
    """Optional parameters and choices may be added, as long as old calls mean the same."""
    if before is None or now is None or name.startswith("json of "):
        return before == now
    if name.startswith("resalg "):
        return set(before) <= set(now) and bool(before) == bool(now)
    return takes_the_same_calls(before, now)


@pytest.mark.parametrize(
    ("name", "before", "now", "works"),
    [
        ("f", "a", "a, b=1", True),
        ("f", "a, *, c=1", "a, *, b=1, c=1", True),
        ("f", "a, *, c=1", "a, b=1, *, c=1", True),
        ("f", "a", "a, b", False),
        ("f", "a", "a, *, b", False),
        ("f", "a=1", "b=1, a=1", False),
        ("f", "a=1", "a=2", False),
        ("f", "a=1", "*, a=1", False),
        ("f", "*rest", "a=1, *rest", False),
        ("f", "a, b", "a", False),
        ("resalg place --policy", "x, y", "x, z, y", True),
        ("resalg place --policy", "x, y", "x", False),
        ("json of summary.agents", "int", "float", False),
    ],
)
def test_the_guard_tells_a_break_from_an_addition(name, before, now, works):
    assert still_works(name, before.split(", "), now.split(", ")) == works


def test_nothing_public_has_gone_or_changed():
    now = promises.surface()
    assert [k for k, v in RECORDED.items() if k not in now or not still_works(k, v, now[k])] == []


def test_nothing_is_public_by_accident():
    assert promises.surface().keys() == RECORDED.keys(), "if it is meant, run `make stubs`"
    for module in (resalg, resalg.operations, messages):
        public = {name for name in dir(module) if not name.startswith("_")}
        assert public - {"messages", "pandas", "planning", "slurm"} == set(module.__all__)


def test_every_public_name_has_a_docstring():
    assert [name for name, value in promises.public_names().items() if not value.__doc__] == []


def whole(value):
    """All that can be seen of a value, including what `==` overlooks."""
    if isinstance(value, tuple):
        return [whole(item) for item in value]
    if isinstance(value, resalg.Cluster):
        return (
            [value[agent_id] for agent_id in value],
            value.per_task,
            value.excluded,
            value.running(),
            value.accounts.order(),
            value.capacity(resalg.Task(resalg.Request(cpus=2), within="numa")).tolist(),
            {key: column.tolist() for key, column in value.accounts.to_columns().items()},
        )
    if isinstance(value, resalg.ResourceArray):
        return [whole(row) for row in value]
    if isinstance(value, resalg.InsufficientResources):
        return str(value), value.missing
    return value, repr(value)


@pytest.mark.parametrize(
    "path", sorted(promises.DATA.glob("format_*.pickle")), ids=lambda p: p.stem
)
def test_stored_data_opens_whole(path):
    stored, expected = pickle.loads(path.read_bytes()), promises.specimens()
    assert {key: whole(value) for key, value in stored.items()} == {
        key: whole(expected[key]) for key in stored
    }
    saved = json.loads(path.with_suffix(".json").read_text())
    wires = [messages.Resource.FromString(bytes.fromhex(wire)) for wire in saved["messages"]]
    for held in (
        resalg.parse(saved["text"]),
        resalg.from_dicts(saved["dicts"]),
        resalg.from_proto(wires),
    ):
        assert whole(held) == whole(expected["Resources"])
    message = messages.Offer.Operation.FromString(bytes.fromhex(saved["operation message"]))
    assert resalg.operation_from_proto(message) == expected["Operation"]
    assert resalg.operation_from_dict(saved["operation dict"]) == expected["Operation"]


@pytest.mark.parametrize(
    "path", sorted(promises.DATA.glob("column_*.parquet")), ids=lambda p: p.stem
)
def test_a_stored_column_opens_whole(path):
    pandas, _ = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    expected = promises.specimen_column()
    column = pandas.read_parquet(path)["held"]
    assert column.dtype == "resources" and column.isna().equals(expected.isna())
    assert whole(resalg.ResourceArray(column)) == whole(resalg.ResourceArray(expected))


def test_pickles_name_no_private_layout():
    named = set()

    class Recording(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    pickler = pickle.Pickler(stored := io.BytesIO())
    pickler.dispatch_table = {}  # importing Dask changes how every exception is pickled
    pickler.dump(promises.specimens())
    Recording(io.BytesIO(stored.getvalue())).load()
    assert named == {"resalg._pickling.restore", "resalg.InsufficientResources"}
