"""`read_snapshot`: agents with their tasks, and the tasks that wait."""

import pytest
from snapshots import container, full, listing, node, pod

from resalg import (
    ParseError,
    Quantities,
    Request,
    Resources,
    SnapshotWarning,
    Task,
    read_cluster,
    read_snapshot,
)

INFEASIBLE = {"conditions": [{"type": "PodResizePending", "reason": "Infeasible"}]}


@pytest.fixture(params=["sums", "tasks"])
def read(request):
    if request.param == "sums":
        return lambda *items: read_cluster(listing(*items))
    return lambda *items: read_snapshot(listing(*items)).cluster


def asking(requests, **spec):
    return pod({"name": "app", "resources": {"requests": requests}}, **spec)


def test_pods_become_tasks():
    metadata = {
        "name": "web-1",
        "namespace": "shop",
        "labels": {"app": "web", "pod-template-hash": "abc"},
        "ownerReferences": [{"kind": "ReplicaSet", "name": "web-abc", "controller": True}],
    }
    snapshot = read_snapshot(
        listing(
            node(),
            pod(container("2"), priority=7) | {"metadata": metadata},
            pod(container("4"), status={"phase": "Succeeded"}),
            pod(container("8"), on="", status={"phase": "Pending"}),
        )
    )
    (running,), (pending,) = snapshot.cluster.running(), snapshot.pending
    assert (running.name, running.agent) == ("shop/web-1", "n")
    assert (running.task.owner, running.task.priority) == ("Deployment/web", 7)
    assert running.taken == Resources("cpus:2; pods:1") and pending.request == Request(cpus=8)
    snapshot.cluster.stop(running)
    assert not snapshot.cluster["n"].used


@pytest.mark.parametrize(
    ("tolerate", "expected"),
    [
        ([], [False, False]),
        (["k=v:NoSchedule"], [True, False]),
        (["k=w:NoSchedule"], [False, False]),
        (["k=v:NoExecute"], [False, False]),
        (["*"], [True, True]),
    ],
)
def test_tainted_and_cordoned_nodes_stay(tolerate, expected):
    tainted = node("t", taints=[{"key": "k", "value": "v", "effect": "NoSchedule"}])
    cluster = read_snapshot(tainted, node("c", unschedulable=True), assume_empty=True).cluster
    assert cluster.fits(Task(Request(cpus=1), tolerate=tolerate)).tolist() == expected


def test_a_nominated_pod_holds_its_room_and_is_pending_once():
    status = {"phase": "Pending", "nominatedNodeName": "n"}
    document = listing(node(), pod(container("10"), on="", priority=5, status=status))
    assert read_cluster(document).free()["cpus"] == 6
    snapshot = read_snapshot(document)
    assert not snapshot.cluster.fits(Task(Request(cpus=7), priority=5)).any()
    assert snapshot.cluster.fits(Task(Request(cpus=6))).all()
    assert snapshot.cluster.fits(Task(Request(cpus=7), priority=6)).all()
    assert snapshot.cluster.fits(snapshot.pending[0]).all()
    assert [task.request for task in snapshot.pending] == [Request(cpus=10)]


def test_gpu_makers_are_kept_apart(read):
    nodes = node("n", {"nvidia.com/gpu": "4"}), node("a", {"amd.com/gpu": "2"})
    cluster = read(*nodes, asking({"nvidia.com/gpu": "1"}))
    assert cluster.capacity(Request({"nvidia.com/gpu": 1})).tolist() == [3, 0]
    assert cluster.capacity(Request({"amd.com/gpu": 1})).tolist() == [0, 2]
    assert cluster.capacity(Request(gpus=1)).tolist() == [3, 2]


@pytest.mark.parametrize("kibibytes", range(1_000_001, 1_000_009))
def test_an_exact_fit_in_kibibytes(kibibytes):
    wants = {"memory": f"{kibibytes}Ki"}
    snapshot = read_snapshot(
        listing(node("n", {"memory": f"{2 * kibibytes}Ki"}), asking(wants), asking(wants, on=""))
    )
    assert snapshot.cluster.fits(snapshot.pending[0]).all()


def reported(running, allocated, name="app"):
    return container(running, name, allocatedResources={"cpu": allocated})


def pod_level(asked, running, allocated, **status):
    status |= {"resources": {"requests": {"cpu": running}}}
    status |= {"allocatedResources": {"cpu": allocated}}
    return pod(container("1"), resources={"requests": {"cpu": asked}}, status=status)


@pytest.mark.parametrize(
    ("item", "cpus"),
    [
        (pod(container("1"), status={"containerStatuses": [reported("3", "2")]}), 3),
        (pod(container("1"), status={"containerStatuses": [reported("2", "3")]}), 3),
        (pod(container("9"), status={"containerStatuses": [reported("2", "2")]}), 9),
        (pod(container("9"), status={"containerStatuses": [reported("2", "2")], **INFEASIBLE}), 2),
        (  # one container grows as another shrinks: totals are compared, not containers
            pod(
                container("1"),
                container("4", "b"),
                status={"containerStatuses": [reported("4", "4"), reported("1", "1", "b")]},
            ),
            5,
        ),
        (
            pod(
                container("1"),
                initContainers=[container("2", "i")],
                status={"initContainerStatuses": [reported("6", "6", "i")]},
            ),
            6,
        ),
        (pod_level("4", "2", "3"), 4),
        (pod_level("2", "4", "3"), 4),
        (pod_level("2", "3", "4"), 4),
        (pod_level("9", "2", "3", **INFEASIBLE), 3),
    ],
)
def test_a_pod_that_is_being_resized(read, item, cpus):
    assert read(node(), item).used()["cpus"] == cpus


def test_a_missing_allocatable_is_capacity(read):
    bare = node() | {"status": {"capacity": {"cpu": "3", "pods": "9"}}}
    assert read(bare, pod(container("1"))).free() == Quantities(cpus=2, pods=8)


def test_an_oversized_amount_is_capped_and_sums_still_work(read):
    with pytest.warns(SnapshotWarning, match="capped.*'cpu' of 'n'.*'cpu' of 'default/p'"):
        cluster = read(node("n", {"cpu": "9E"}), node("m"), pod(container("1e30")))
    assert cluster.total()["cpus"] == 18 * 10**11 + 16
    assert cluster.capacity(Request(cpus=1)).tolist() == [0, 16]


def test_mesos_tasks_take_their_part_of_what_is_used():
    def task(name, cpus, state):
        resources = full(f"cpus(allocated: a):{cpus}")
        ids = {"task_id": {"value": name}, "agent_id": {"value": "s"}}
        return {**ids, "state": state, "resources": resources}

    agent = {
        "agent_info": {"id": {"value": "s"}},
        "total_resources": full("cpus:8"),
        "allocated_resources": full("cpus(allocated: a):3"),
    }
    tasks = [task("web", 2, "TASK_RUNNING"), task("old", 1, "TASK_FINISHED")]
    state = {"get_agents": {"agents": [agent]}, "get_tasks": {"tasks": tasks}}
    cluster = read_snapshot({"type": "GET_STATE", "get_state": state}).cluster
    (running,) = cluster.running()
    assert (running.name, running.task.request) == ("web", Request(cpus=2, role="a"))
    assert cluster.used() == Quantities(cpus=3)
    cluster.stop(running)
    assert cluster.used() == Quantities(cpus=1)


def test_a_mesos_task_from_a_summary_draws_on_its_reservation_first():
    agent = {
        "id": "s",
        "unreserved_resources_full": full("cpus:4"),
        "reserved_resources_full": {"a": full("cpus(a):2")},
        "used_resources_full": full("cpus:1; cpus(a):2"),
    }
    task = {"name": "db", "slave_id": "s", "role": "a", "resources": {"cpus": 2}}
    cluster = read_snapshot({"slaves": [agent], "frameworks": [{"tasks": [task]}]}).cluster
    assert [running.taken for running in cluster.running()] == [Resources("cpus(a):2")]


def test_an_error_in_a_pods_rules_names_its_file_once():
    with pytest.raises(ParseError, match=r"^<JSON>: \$\.items\[1\]\.spec\.tolerations"):
        read_snapshot(listing(node(), pod(container("1"), tolerations=7)))
