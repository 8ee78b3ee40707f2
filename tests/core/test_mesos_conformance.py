"""Replays the results recorded from Mesos's own Resources class."""

import base64
import gzip
import json
import math
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import resalg
from resalg import Resource, Resources, from_dicts, to_dicts
from resalg.messages import Offer

CASES = defaultdict(list)
with gzip.open(
    Path(__file__).parents[1] / "data/mesos_recorded.jsonl.gz", "rt", encoding="utf-8"
) as f:
    for recorded in map(json.loads, f):
        CASES[recorded["op"]].append(recorded)


def only(resources):
    (item,) = resources
    return item


def through_messages(case):
    offer = Offer()
    offer.MergeFromString(base64.b64decode(case["offer"]))
    return resalg.from_proto(resalg.to_proto(resalg.from_proto(offer)))


def pushed(held, case):
    carrier = {**to_dicts(Resources(cpus=1))[0], "reservations": [case["reservation"]]}
    return held.push_reservation(only(from_dicts(carrier)).reservations[0])


WITHOUT_OPERAND = {
    "parse": lambda case: resalg.parse(case["text"], default_role=case.get("role", "*")),
    "validate": lambda case: from_dicts([case["resource"]]),
    "read_wire": through_messages,
}
WITH_OPERAND = {
    "add": lambda held, case: held + from_dicts(case["b"]),
    "subtract": lambda held, case: held - from_dicts(case["b"]),
    "contains": lambda held, case: from_dicts(case["b"]) in held,
    "equals": lambda held, case: held == from_dicts(case["b"]),
    "find": lambda held, case: held.find(from_dicts(case["b"])),
    "count": lambda held, case: held.count(only(from_dicts(case["resource"]))),
    "quantities": lambda held, _: dict(held.quantities()),
    "push_reservation": pushed,
    "shrink": lambda held, case: only(held).shrink(case["target"]),
    "apply": lambda held, case: held.apply(resalg.operation_from_dict(case["operation"])),
    "downgrade": lambda held, _: to_dicts(held, format="legacy"),
    "endpoint": lambda held, _: to_dicts(held, format="endpoint"),
}


def answer(op, case):
    if op in WITHOUT_OPERAND:
        return WITHOUT_OPERAND[op](case)
    held = from_dicts(case["a"])
    if op in WITH_OPERAND:
        return WITH_OPERAND[op](held, case)
    return getattr(held, op)(*(case[key] for key in ("role", "name") if key in case))


def comparable(value, key=None):
    """Equal for equal results, without relying on resalg's own `==`."""
    if isinstance(value, (Resource, Resources)):
        value = to_dicts(value)
    if key == "range":
        starts, ends = {r["begin"] for r in value}, {r["end"] + 1 for r in value}
        return tuple(sorted(starts ^ ends))
    if isinstance(value, dict):
        value = {"value": "", **value} if "key" in value else value
        return frozenset(
            (k, comparable(v, k)) for k, v in value.items() if (k, v) != ("labels", [])
        )
    if isinstance(value, list):
        items = tuple(map(comparable, value))
        return items if key == "reservations" else frozenset(Counter(items).items())
    return math.floor(value * 1000 + 0.5) if type(value) in (int, float) else value


def test_every_recorded_case_is_loaded():
    assert sum(map(len, CASES.values())) == 7306


@pytest.mark.parametrize("op", sorted(CASES))
def test_agrees_with_mesos(op):
    for case in CASES[op]:
        if case.get("error"):
            with pytest.raises(resalg.ResourceError):
                answer(op, case)
        else:
            assert comparable(answer(op, case)) == comparable(case["result"]), case
