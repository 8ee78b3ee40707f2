"""Verdicts, against how drains and failures ended on a real control plane."""

import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from resalg import planning, read_snapshot

DATA = Path(__file__).parents[1] / "data"


def has_pending_pods(snapshot):
    pods = (item for item in snapshot["items"] if item["kind"] == "Pod")
    return any("nodeName" not in pod["spec"] for pod in pods)


@pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")
@pytest.mark.parametrize(("name", "count"), [("controllers", 218), ("losses", 250)])
def test_every_yes_left_no_pod_down_and_nothing_short_ended_well(name, count):
    answers = Counter()
    lines = gzip.decompress((DATA / f"{name}_recorded.jsonl.gz").read_bytes()).splitlines()
    for number, case in enumerate(map(json.loads, lines)):
        if case["event"] == "release":
            continue
        scenario = planning.lose(
            read_snapshot(case["snapshot"], assume_empty=True),
            {"kubernetes.io/hostname": case["nodes"]},
            deleted=case["event"] == "delete",
            drained=case["event"] == "drain",
        )
        is_yes = scenario.verdict == "fits" and not scenario.blocked
        assert case["ok"] or not is_yes, number
        # A pod that was pending may have started, and made up for one that was stranded.
        if case["ok"] and not has_pending_pods(case["snapshot"]):
            assert scenario.verdict != "short", number
        answers[case["ok"], is_yes] += 1
    assert answers.total() == count and answers[True, True] >= 7 * answers[True, False]
