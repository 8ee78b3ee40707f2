"""Recording what already runs, and stopping several tasks at once."""

import pickle
import random

import pytest
from churning import any_cluster, churn, seeds
from hypothesis import given

import resalg
from resalg import (
    Apart,
    Block,
    Cluster,
    ExistingVolume,
    Request,
    ResourceError,
    Resources,
    Task,
    WholeDisk,
)

ONE = Request(cpus=1)


@given(seeds)
def test_a_restarted_allocator_gets_the_same_books(seed):
    chance = random.Random(seed)
    cluster = any_cluster(chance, 5)
    churn(chance, cluster, cluster.start, 40)
    restarted = cluster.copy()
    restarted.stop(restarted.running())
    for each in chance.sample(cluster.running(), len(cluster.running())):
        again = restarted.adopt(each.task, each.agent, each.taken, devices=each.devices)
        assert (again.taken, again.devices) == (each.taken, each.devices)
    assert restarted.used() == cluster.used()
    assert restarted.shares("gpus").tolist() == cluster.shares("gpus").tolist()


@pytest.mark.parametrize(
    ("request_", "taken", "free"),
    [
        (Request(cpus=1, ports=1), "cpus:1; ports:[2]", "ports:[3]"),
        (Request(cpus=2, ports=1), "cpus:2; ports:[2]", "ports:[3]"),
        (Request(ports=3), "ports:[1-3]", "cpus:1"),
        (Request(cpus=9, gpus=1), "cpus:9; gpus:1", "ports:[2-3]"),
        (Request(cpus=2, revocable=["cpus"]), "cpus{REV}:2", "cpus:1; ports:[2-3]"),
        (Request(ports=[1, 80]), "ports:[1, 80]", "cpus:1; ports:[2-3]"),
        (Request(WholeDisk(5)), "disk:5", "cpus:1; ports:[2-3]"),
    ],
)
def test_without_taken_it_holds_what_it_asks_for_whatever_the_room(request_, taken, free):
    cluster = Cluster({"a": "cpus:4; ports:[1-3]"}, taints={"a": ["k"]})
    cluster.adopt(Task(Request(cpus=3, ports=1), labels={"k": 1}, rules=[Apart(None)]), "a")
    before = cluster["a"]
    running = cluster.adopt(Task(request_, labels={"k": 1}), "a")
    assert (running.taken, cluster["a"].free) == (Resources(taken), Resources(free))
    cluster.stop(running)
    assert cluster["a"] == before


def test_ports_that_are_free_are_taken_before_any_is_held_twice():
    cluster = Cluster({"a": "ports:[80-82]"})
    cluster.start(Request(ports=2))
    assert list(cluster.adopt(Request(ports=2), "a").taken.ports) == [80, 82]


def test_first_fit_sees_the_room_that_an_adoption_gives_back():
    reserved = "disk(reservations: [(DYNAMIC,a)])"
    volume, task = f"{reserved}[v:data]<SHARED>:20", Request(ExistingVolume("v"), role="a")
    cluster = Cluster({str(n): volume for n in range(200)})
    for agent in cluster:
        cluster.adopt(Request(), agent, f"{reserved}:10")
    assert [cluster.start(task) for _ in range(3)] == [None] * 3
    cluster.adopt(task, "0", volume)
    assert cluster.start(task).agent == "0"


@pytest.mark.parametrize("request_", [Request(ports=9), Request(Block("ports", 9))])
def test_ports_that_the_agent_lacks_cant_be_guessed(request_):
    with pytest.raises(ResourceError, match="`taken` must say"):
        Cluster({"a": "ports:[1-3]"}).adopt(request_, "a")


@pytest.mark.parametrize("through_a_pickle", [False, True])
def test_a_port_that_is_held_twice_is_free_only_when_all_have_let_go(through_a_pickle):
    cluster, port = Cluster({"a": "ports:[80]"}), Resources("ports:[80]")
    cluster.claim("a", port)
    first, second = (cluster.adopt(Request(), "a", port) for _ in range(2))
    cluster = pickle.loads(pickle.dumps(cluster)) if through_a_pickle else cluster
    cluster.release("a", port)
    cluster.stop(first)
    assert cluster.start(Request(ports=1)) is None
    cluster.stop(second)
    assert cluster["a"].free == port


def test_an_offers_allocation_role_is_matched_to_the_total():
    cluster = Cluster({"a": "cpus:2; cpus(r):2"})
    cluster.adopt(ONE, "a", Resources("cpus(r):2").allocate("r"))
    assert cluster["a"].free == Resources(cpus=2)


def test_a_device_may_be_overfull_and_then_takes_no_more():
    cluster, most = Cluster({"g": "gpus:1"}), Task(Request(), shares={"gpus": 0.6})
    running = [cluster.adopt(most, "g", devices={"gpus": 0}) for _ in range(2)]
    cluster = pickle.loads(pickle.dumps(cluster))
    little = Task(Request(), shares={"gpus": 0.1})
    assert cluster.shares("gpus").tolist() == [[1.2]] and cluster.capacity(little).tolist() == [0]
    cluster.stop(running[0])
    assert cluster.capacity(little).tolist() == [4]
    assert cluster.adopt(most, "g").devices == {"gpus": 1}, "a device that the agent doesn't have"
    assert cluster.capacity(little).tolist() == [0]


@pytest.mark.parametrize("devices", [{"cards": 0}, {"gpus": -1}, {"gpus": 10**9}, {"gpus": 0.5}, 0])
def test_bad_devices(devices):
    cluster = Cluster({"g": "gpus:1"})
    with pytest.raises((ResourceError, TypeError)):
        cluster.adopt(Task(Request(), shares={"gpus": 0.5}), "g", devices=devices)
    assert not cluster.used()


def test_a_makers_gpu_is_one_of_the_sum_too():
    status = {"allocatable": {"nvidia.com/gpu": "1", "pods": "9"}}
    node = {"kind": "Node", "metadata": {"name": "n"}, "status": status}
    for taken in ("nvidia.com/gpu:1", None):
        cluster = resalg.read_snapshot({"kind": "List", "items": [node]}, assume_empty=True).cluster
        cluster.adopt(Request(gpus=1), "n", taken)
        assert set(cluster.free()) == {"pods"}


def test_a_placement_stops_whole_unless_it_has_claims():
    cluster = Cluster({"a": "cpus:2"})
    cluster.stop(cluster.place([Task(ONE), Task(ONE), Task(ONE), ONE]))
    assert not cluster.used()
    mixed = cluster.place([Task(ONE), ONE])
    for call in (cluster.stop, lambda placement: cluster.make_room([ONE], [placement])):
        with pytest.raises(ResourceError, match="bare Requests"):
            call(mixed)
    assert not cluster.free()


def test_several_stop_all_or_none():
    cluster = Cluster({"a": "cpus:4"})
    first, second, gone = (cluster.start(ONE) for _ in range(3))
    cluster.stop(gone)
    for handles, error in (
        ([first, gone], KeyError),
        ([first, first], KeyError),
        ([first, "2"], TypeError),
        (b"\x01", TypeError),
        ("", TypeError),
        (None, TypeError),
    ):
        with pytest.raises(error):
            cluster.stop(handles)
    assert cluster.running() == (first, second)
    cluster.stop(each for each in (first, None, second.id))
    assert cluster.running() == ()
