"""Replays decisions recorded from the real kube-scheduler: every node's verdict at every step."""

import gzip
import json
from itertools import compress
from pathlib import Path

import pytest

from resalg import read_snapshot

RECORDED = Path(__file__).parents[1] / "data/kubernetes_recorded.jsonl.gz"


@pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")
def test_the_same_nodes_accept_each_pod():
    cases = [json.loads(line) for line in gzip.decompress(RECORDED.read_bytes()).splitlines()]
    assert len(cases) == 400
    for number, case in enumerate(cases):
        snapshot = read_snapshot(case["snapshot"], assume_empty=True)
        cluster, tasks = snapshot.cluster, [snapshot.workloads(pod)[0].task for pod in case["pods"]]
        for step in case["steps"]:
            task = tasks[step["pod"]]
            assert sorted(compress(cluster, cluster.fits(task))) == sorted(step["feasible"]), number
            if step["chosen"]:
                cluster.start(task, on=step["chosen"])
