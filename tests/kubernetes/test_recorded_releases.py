"""Verdicts, against how releases ended on a real control plane."""

import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from resalg import planning, read_snapshot

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")
@pytest.mark.parametrize(
    ("name", "count", "least_yes"), [("controllers", 181, 0.9), ("releases", 300, 0.8)]
)
def test_every_yes_rolled_out_and_nothing_short_did(name, count, least_yes):
    verdicts = Counter()
    for number, line in enumerate(
        gzip.decompress((DATA / f"{name}_recorded.jsonl.gz").read_bytes()).splitlines()
    ):
        if (case := json.loads(line))["event"] == "release":
            snapshot = read_snapshot(case["snapshot"], assume_empty=True)
            verdict = planning.fit(snapshot, case["manifests"]).verdict
            assert verdict != ("short" if case["ok"] else "fits"), number
            verdicts[case["ok"], verdict] += 1
    good = sum(n for (is_good, _), n in verdicts.items() if is_good)
    assert verdicts.total() == count and verdicts[True, "fits"] >= least_yes * good
