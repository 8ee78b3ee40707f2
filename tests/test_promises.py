"""Programs keep working, and stored data keeps opening."""

import io
import json
import pickle

import promises
import pytest

import resalg
from resalg import messages

RECORDED = json.loads(promises.SURFACE.read_text())


def still_works(before, now):
    """Parameters and choices may be added at the end, as long as old calls mean the same."""
    if before is None or now is None:
        return before == now
    return now[: len(before)] == before


def test_nothing_public_has_gone_or_changed():
    now = promises.surface()
    assert {k: v for k, v in RECORDED.items() if k not in now or not still_works(v, now[k])} == {}


def test_nothing_is_public_by_accident():
    assert promises.surface().keys() == RECORDED.keys(), "if it is meant, run `make stubs`"
    for module in (resalg, resalg.operations, messages):
        public = {name for name in dir(module) if not name.startswith("_")}
        assert public - {"messages"} == set(module.__all__)


def test_every_public_name_has_a_docstring():
    assert [name for name, value in promises.public_names().items() if not value.__doc__] == []


def whole(value):
    """All that can be seen of a value, including what `==` overlooks."""
    if isinstance(value, tuple):
        return [whole(item) for item in value]
    if isinstance(value, resalg.Cluster):
        return [value[agent_id] for agent_id in value], value.per_task, value.excluded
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
