"""Replays beside what a real Slurm did with the same jobs."""

import gzip
import io
import json
from pathlib import Path

import numpy as np
import pytest

from resalg import read_trace, slurm

DATA = Path(__file__).parents[1] / "data"
pytestmark = pytest.mark.filterwarnings("ignore:.*jobs with no run time")


def compared(name):
    """For each run: whether each job is within a minute, and the error in the mean wait. A run of
    a changed site is foretold from the accounting of the site as it was."""
    with gzip.open(DATA / name) as file:
        cases = {case["name"]: case for case in map(json.loads, file)}
    for label, case in cases.items():
        files = {name: io.StringIO(text) for name, text in case["files"].items()}
        site = slurm.read_site(files["slurm.conf"], files["assoc.txt"], files["qos.txt"])
        real = slurm.replay(site, read_trace(files["jobs.txt"])).recorded
        before = cases[case.get("was", label)]["files"]["jobs.txt"]
        study = slurm.replay(site, read_trace(io.StringIO(before)))
        assert study.unmodelled == ()
        ours = study.replays["as it is"]
        waits = [each.summary()["mean_wait"] for each in (ours, real)]
        yield abs(ours.start - real.start) <= 60, abs(waits[0] / waits[1] - 1)


@pytest.mark.parametrize(
    ("name", "runs", "on_time", "error"),
    [
        ("slurm_recorded.jsonl.gz", 32, 0.99, 0.01),
        ("slurm_features_recorded.jsonl.gz", 24, 0.92, 0.07),
    ],
)
def test_jobs_start_within_a_minute_of_when_they_did(name, runs, on_time, error):
    are_close, errors = zip(*compared(name), strict=True)
    assert len(errors) == runs
    assert np.concatenate(are_close).mean() >= on_time
    assert np.quantile(errors, 0.9) <= error
