"""`Snapshot.workloads`, and the YAML that it reads."""

import io
import json

import pytest
from snapshots import container, node

from resalg import LimitExceeded, ParseError, Request, SnapshotWarning, read_snapshot
from resalg._readers.notes import Notes
from resalg._readers.yaml_text import json_documents

POD = """\
kind: Pod
metadata: {name: web}
spec:
  containers:
  - name: app
    resources: %s
"""
SMALL = POD % "{requests: {cpu: 1}}"


@pytest.fixture
def snapshot():
    tainted = node("t", taints=[{"key": "k", "effect": "NoSchedule"}])
    nodes = node("a", labels={"zone": "a"}), node("c", unschedulable=True), tainted
    return read_snapshot(*nodes, assume_empty=True)


@pytest.fixture
def read(snapshot):
    return lambda text: snapshot.workloads(io.BytesIO(text.encode()))


def workload(kind, pod_spec=None, **spec):
    spec["template"] = {"spec": {"containers": [container("1")], **(pod_spec or {})}}
    spec = {"jobTemplate": {"spec": spec}} if kind == "CronJob" else spec
    return {"kind": kind, "metadata": {"name": "web"}, "spec": spec}


@pytest.mark.parametrize(
    ("kind", "spec", "replicas"),
    [
        ("Deployment", {}, 1),
        ("Deployment", {"replicas": 0}, 0),
        ("ReplicaSet", {"replicas": 2**31 - 1}, 2**31 - 1),
        ("StatefulSet", {"replicas": 3}, 3),
        ("DaemonSet", {}, 2),  # the cordoned node too
        ("Job", {"completions": 9}, 1),
        ("Job", {"parallelism": 5, "completions": 3}, 3),
        ("Job", {"parallelism": 5, "suspend": True}, 0),
        ("CronJob", {"parallelism": 4}, 4),
    ],
)
def test_replicas(snapshot, kind, spec, replicas):
    (found,) = snapshot.workloads(workload(kind, **spec))
    assert (found.name, found.replicas, found.task.owner) == ("web", replicas, f"{kind}/web")


@pytest.mark.parametrize("replicas", [-1, 2**31, 1.5, "3"])
def test_bad_replicas(snapshot, replicas):
    with pytest.raises(ParseError, match=r"\$\.spec"):
        snapshot.workloads(workload("Deployment", replicas=replicas))


def test_a_limit_is_the_request_and_failing_that_a_limit_ranges_default(read):
    defaults = "[{type: Container, defaultRequest: {cpu: 2, memory: 1G}}]"
    limit_range = f"kind: LimitRange\nspec: {{limits: {defaults}}}\n"
    (found,) = read(POD % "{limits: {cpu: .5}}" + "---\n" + limit_range)
    assert found.task.request == Request(cpus=0.5, mem=953.674)


def test_classes_give_priority_and_overhead(snapshot):
    (found,) = snapshot.workloads(
        workload("Job", {"priorityClassName": "high", "runtimeClassName": "vm"}),
        {"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9},
        {"kind": "RuntimeClass", "metadata": {"name": "vm"}, "overhead": {"podFixed": {"cpu": 2}}},
    )
    assert (found.task.priority, found.task.request) == (9, Request(cpus=3))


def test_on_the_host_network_a_container_port_is_a_host_port(snapshot):
    spec = {"hostNetwork": True, "containers": [container("1", ports=[{"containerPort": 80}])]}
    (found,) = snapshot.workloads(workload("Deployment", spec))
    snapshot.cluster.start(found.task)
    assert not snapshot.cluster.fits(found.task).any()


@pytest.mark.parametrize(
    "text",
    [
        SMALL.replace("\n", "\r\n"),
        SMALL.replace("\n", "\r"),
        f"\ufeff---\n# empty\n---\nkind: Service\n---\n{SMALL}...\n",
        "x: &small {requests: {cpu: 1}}\n" + POD % "*small",
        "x: &small {cpu: 1, memory: 1Gi}\n" + POD % "{requests: {<<: *small, memory: 0}}",
        POD % "{<<: {requests: {cpu: 1}}}",
        SMALL.replace("spec:", "spec:\n  hostNetwork: no"),
        POD % "{requests: {cpu: 1}}\n    args: [\n      a\n    ]",
        f"# {'- ' * 99}\n{SMALL}",
    ],
)
def test_yaml_as_people_write_it(read, text):
    assert [found.task.request for found in read(text)] == [Request(cpus=1)]


# What kubectl 1.34 makes of each.
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[010, 08, 0o17, 0x1F, -0b11, 1_000, +1]", [8, 8, 15, 31, -3, 1000, 1]),
        ("[1e3, +.5, 1., 1_0.5, 99999999999999999999]", [1000, 0.5, 1, 10.5, 1e20]),
        ("[1:30, 2026-01-05, =, _1, 1e999]", ["1:30", "2026-01-05", "=", "_1", "1e999"]),
        ("[True, fALSE, ~, Null, 'true']", [True, "fALSE", None, None, "true"]),
        ("[!!str 5, !!int '5', !other 5]", ["5", 5, "5"]),
        ("{1: a, true: b, 010: c}", {"1": "a", "true": "b", "8": "c"}),
        ("{<<: [{k: 1, j: 1}, {k: 2, l: 2}]}", {"k": 1, "j": 1, "l": 2}),
        ("{k: 9, <<: {k: 1, j: 1}, j: 9, '<<': 3}", {"k": 1, "j": 9, "<<": 3}),
    ],
)
def test_scalars_and_merges_are_kubectls(text, expected):
    assert json.loads(*json_documents(text.encode(), Notes())) == expected


@pytest.mark.parametrize("text", ["", "\n", "# nothing was rendered\n", "---\n---\n"])
def test_an_empty_manifest_has_no_workloads(read, text):
    assert read(text) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{SMALL}---\n{SMALL}", "the last one counts: 'default/Pod/web'"),
        (POD % "{requests: {cpu: 1, cpu: 2}}", "repeated.*'cpu' on line 6"),
    ],
)
def test_warnings(read, text, message):
    with pytest.warns(SnapshotWarning, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (POD % "{requests: {mem: 1Gi}}", "no resource 'mem'"),
        (POD % "{limits: {gpus: 1}}", "no resource 'gpus'"),
        (POD % "{requests: {memory: 1GB}}", "not a Kubernetes quantity"),
        (POD % "{<<: 1}", "line 6: invalid YAML: << takes a mapping"),
        (POD % "{requests: [}", "line 6: invalid YAML: did not find expected"),
        (POD % "\x01", "line 6: invalid YAML: control characters"),
        (POD % "{{ .Values.resources }}", "render it first"),
        (POD % "*missing", "no finished anchor"),
        ("a: &a [*a]\n", "no finished anchor"),
        ("name,cpus\nweb,1\n", "found plain text"),
    ],
)
def test_bad_manifests(read, text, message):
    with pytest.raises(ParseError, match=message):
        read(text)


@pytest.mark.parametrize("anchor", ["", "y: [&a 1, *a]\n"])
def test_yaml_may_be_nested_64_deep(read, anchor):
    def nested(depth):
        return f"{SMALL}{anchor}x: " + "[" * (depth - 1) + "1" + "]" * (depth - 1)

    assert len(read(nested(64))) == 1
    for depth in (65, 10_000):
        with pytest.raises(LimitExceeded, match="64 deep"):
            read(nested(depth))


def aliased(value, times):
    return f"{SMALL}x: &a {value}\ny: [{', '.join(['*a'] * times)}]\n"


def test_yaml_may_have_10000_aliases(read):
    assert len(read(aliased("1", 10_000))) == 1
    with pytest.raises(LimitExceeded, match="10,000 aliases"):
        read(aliased("1", 10_001))


def test_aliases_may_add_16_mebibytes(read):
    assert len(read(aliased("x" * 2**20, 15))) == 1
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    for text in (aliased("x" * 2**20, 17), f"{SMALL}a0: &a0 x\n{doubling}"):
        with pytest.raises(LimitExceeded, match="16 MiB"):
            read(text)
