import pytest
from snapshots import container, listing, namespace, node, pod

from resalg import ParseError, Quantities, Request, Resources, SnapshotWarning, read_cluster

SIDECAR = {"restartPolicy": "Always"}


@pytest.mark.parametrize(
    ("name", "quantity", "expected"),
    [
        ("cpu", "1500m", "cpus:1.5"),
        ("cpu", "2500999u", "cpus:2.5"),
        ("cpu", "1000000000n", "cpus:1"),
        ("cpu", 0.5, "cpus:0.5"),
        ("memory", "1G", "mem:953.674"),
        ("memory", "129e6", "mem:123.023"),
        ("memory", "1E", "mem:953674316406.25"),
        ("memory", "1E3", "mem:0"),
        ("memory", "1.5Ei", "mem:1649267441664"),
        ("ephemeral-storage", "2048Ki", "disk:2"),
        ("amd.com/gpu", "2", "gpus:2"),
        ("hugepages-2Mi", "4Mi", "hugepages-2Mi:4194304"),
        ("example.com/dongle", "1k", "example.com/dongle:1000"),
    ],
)
def test_quantities_round_down_for_capacity(name, quantity, expected):
    total = read_cluster(listing(node("n", {name: quantity})), assume_empty=True)["n"].total
    assert total.named(expected.split(":")[0]) == Resources(expected)


def test_what_is_in_use_rounds_up():
    asking = {"resources": {"requests": {"cpu": "1n", "memory": "1G"}, "limits": {"cpu": "9"}}}
    assert read_cluster(listing(node(), pod(asking))).used() == Quantities(
        cpus=0.001, mem=953.675, pods=1
    )


def resizing(spec, actual, allocated, **status):
    report = container(actual, allocatedResources={"cpu": allocated})
    return pod(container(spec), status={"containerStatuses": [report], **status})


NONE_YET = container("1") | {"resources": {}}
INFEASIBLE = [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]


@pytest.mark.parametrize(
    ("item", "cpus"),
    [
        (pod(container("1"), container("2", "b"), {"name": "none"}), 3),
        (pod(container("1"), status={"phase": "Pending"}), 1),
        (pod(container("1"), status={"phase": "Failed"}), 0),
        (pod(container("1"), on=None), 0),
        (pod(container("1"), initContainers=[container("3"), container("2")]), 3),
        (pod(container("2"), initContainers=[container("4"), container("1", **SIDECAR)]), 4),
        (pod(container("4"), initContainers=[container("1", **SIDECAR), container("2")]), 5),
        (pod(container("1"), resources={"requests": {"cpu": "6"}}, overhead={"cpu": "250m"}), 6.25),
        (pod(container("1"), resources={"requests": {"memory": "1Gi"}}), 1),
        (resizing("1", "1", "1"), 1),
        (resizing("3", "1", "2"), 3),
        (resizing("1", "3", "2"), 3),
        (resizing("1", "2", "3"), 3),
        (resizing("9", "1", "2", resize="Infeasible"), 2),
        (resizing("9", "2", "1", conditions=INFEASIBLE), 2),
        (pod(container("9"), status={"containerStatuses": [NONE_YET], "resize": "Infeasible"}), 0),
        (pod(container("9"), status={"containerStatuses": [NONE_YET]}), 9),
        (
            pod(
                initContainers=[container("1", "side", **SIDECAR)],
                status={"initContainerStatuses": [container("2", "side")]},
            ),
            2,
        ),
    ],
)
def test_the_schedulers_formula(item, cpus):
    assert read_cluster(listing(node(), item))["n"].used.cpus == cpus


def test_exclusions_and_the_pod_limit():
    nodes = listing(
        node(
            "up",
            {"pods": "3"},
            labels={"zone": "a"},
            taints=[{"key": "soft", "effect": "PreferNoSchedule"}],
        ),
        node("cordoned", unschedulable=True),
        node("lost", ready="Unknown"),
        node("gpu", taints=[{"key": "gpu", "effect": "NoSchedule"}]),
        node("podless", {"pods": "0"}),
    )
    pods = listing(pod(on="up"), pod(on="gpu"))
    cluster = read_cluster(pods, nodes)
    assert list(cluster.excluded.values()) == [
        "cordoned",
        "not ready",
        "tainted gpu:NoSchedule",
        "allows no pods",
    ]
    assert cluster.where(zone="a").explain(Request(cpus=1)).limited_by == {"pods": 1}
    assert read_cluster(nodes, pods, tolerate=["gpu"]).capacity(Request(cpus=1)).tolist() == [2, 16]


def test_items_without_a_kind_and_files_that_overlap():
    bare_node, bare_pod = (
        {k: v for k, v in item.items() if k != "kind"} for item in (node(), pod(container("1")))
    )
    for sources in (
        [{"kind": "NodeList", "items": [bare_node]}, {"kind": "PodList", "items": [bare_pod]}],
        [{"items": [bare_pod, bare_node]}],
        [node(), pod(container("1")), listing(bare_pod)],
    ):
        assert read_cluster(*sources, namespace("default")).used() == Quantities(cpus=1, pods=1)


def test_nodes_need_a_pod_list():
    with pytest.raises(ParseError, match="assume_empty"):
        read_cluster(listing(node()), {"kind": "NodeList", "items": []})
    with pytest.warns(SnapshotWarning, match="no pod at all"):
        assert len(read_cluster(listing(node()), listing())) == 1


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (pod(on="ghost"), "aren't listed.*ghost"),
        ({"kind": "Service"}, "neither nodes nor pods.*Service"),
    ],
)
def test_nothing_is_dropped_silently(item, message):
    with pytest.warns(SnapshotWarning, match=message):
        read_cluster(listing(node(), pod(), item))


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([listing(node(), pod(container("1 core")))], r"items\[1\] \('p'\).*'1 core' is not a"),
        ([listing(node(), pod(container("-1")))], "negative"),
        ([listing(node("n", {"cpu": "1e999999999"}))], "exponent"),
        ([listing(node(), node())], "twice"),
        ([listing(node(""))], "metadata.name"),
        ([listing(pod())], "no nodes"),
        ([{"kind": "Status", "message": "forbidden"}], "forbidden"),
        ([{"kind": "ServiceList", "items": []}], "ServiceList"),
        ([listing(node(), pod()), {"slaves": []}], "other formats"),
    ],
)
def test_bad_input(sources, message):
    with pytest.raises(ParseError, match=message):
        read_cluster(*sources)


def test_a_bare_list_and_one_page_of_a_longer_one():
    assert read_cluster([node(), pod(), namespace("default")]).used() == Quantities(pods=1)
    with pytest.raises(ParseError, match="lacks its last page"):
        read_cluster(listing(node(), pod()) | {"metadata": {"continue": "abc"}})
