"""The closed list and Pod Security, against what a real API server has said."""

import gzip
import json
from collections import Counter
from pathlib import Path

from releases import counts, fit, nodes, running, snapshot_of, spec, workload
from snapshots import namespace

from resalg import planning
from resalg._kubernetes import known, pod_security

REAL = json.loads(
    gzip.decompress((Path(__file__).parents[1] / "data/api_recorded.json.gz").read_bytes())
)
# Of later versions, or behind a gate:
NEWER_FIELDS = {"PodSpec": {"schedulingGroup", "workloadRef"}}
NEWER_KINDS = {"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "PodGroup"}


def test_every_real_field_is_classed_and_no_other():
    for name, fields in known.FIELDS.items():
        assert fields.keys() - NEWER_FIELDS.get(name, set()) == set(REAL["fields"][name]), name
    named = {
        each
        for fields in known.FIELDS.values()
        for each in fields.values()
        if isinstance(each, str)
    }
    assert named - {known.MODELLED, known.HARMLESS} <= known.FIELDS.keys()


def test_every_real_kind_is_classed_and_no_other():
    assert known.KINDS.keys() - NEWER_KINDS == set(REAL["kinds"])


def test_pod_security_refuses_what_the_real_one_does():
    tally = Counter()
    for case in REAL["pod_security"]:
        refusal = pod_security.refusal({"spec": case["spec"]}, "n", case["labels"], "$")
        assert bool(refusal) == case["is_refused"], case
        tally[case["is_refused"]] += 1
    assert min(tally[True], tally[False]) > 400


def test_pod_security_binds_a_release_and_a_pod_that_moves():
    guarded, exposed = (
        namespace("shop", **{pod_security.ENFORCE: "baseline"}),
        spec(hostNetwork=True),
    )
    assert counts(fit([*nodes(9), guarded], workload(pod=exposed))) == ("short", 0)
    assert counts(fit(nodes(9), guarded, workload(pod=exposed))) == ("short", 0)
    assert fit([*nodes(9), guarded], workload()).fits
    snapshot = snapshot_of(*nodes(9, 9), guarded, *running([0], pod=exposed))
    assert "forbids hostNetwork" in planning.drain(snapshot, ["n0"]).stranded[0][1]
