"""Faults that users of other schedulers reported, each as a small case of our own."""

import pytest
from snapshots import container, listing, node, pod

from resalg import Cluster, InvalidResource, PathDisk, Ranges, Request, Resources, read_cluster


def test_storm_161_subtraction_strands_nothing():
    left = Resources("cpus:4.1") - Resources("cpus:1.1")
    assert left == Resources("cpus:3") and left.capacity(Request(cpus=1)) == 3


def test_marathon_6646_totals_are_not_summed_in_doubles():
    _, rest = Resources("cpus:0.3").take(Request(cpus=0.1))
    assert rest.take(Request(cpus=0.2)) == (Resources(cpus=0.2), Resources())


def test_ray_30260_a_tiny_request_is_refused():
    with pytest.raises(InvalidResource, match="rounds to zero"):
        Request(cpus=0.0004)


def test_fenzo_166_a_launch_keeps_its_roles():
    offer = Resources("cpus(a):1; cpus:4")
    assert offer.fits(Request(cpus=5, role="a"))
    assert offer.take(Request(cpus=2, role="a"))[0] == Resources("cpus(a):1; cpus:1")


def test_fenzo_83_a_mount_disk_is_not_scratch():
    assert not Resources("disk:100; disk[MOUNT:/m]:900").fits(Request(disk=500))


def test_marathon_4418_a_small_volume_does_not_block_a_large_one():
    offer = Resources("disk[PATH:/a]:300; disk[PATH:/b]:50")
    assert offer.fits(Request(PathDisk(40), PathDisk(280)))
    assert offer.take(Request(PathDisk(40)))[1].fits(Request(PathDisk(280)))


def test_fenzo_110_executor_overhead_counts():
    cluster = Cluster({"s": "cpus:2"})
    assert cluster.capacity(Request(cpus=0.25), overhead=Request(cpus=0.5)).tolist() == [6]


def test_marathon_1520_fixed_ports_across_roles():
    offer = Resources("ports(a):[80]; ports:[9000-9001]")
    assert offer.take(Request(ports=[80, 9000], role="a"))[0] == Resources(
        "ports(a):[80]; ports:[9000]"
    )


def test_marathon_2215_one_port_for_tcp_and_udp():
    assert Resources("ports:[50-60]").take(Request(ports=[53, 53, 54]))[0].ports == Ranges(
        "[53-54]"
    )


def test_marathon_2869_a_dynamic_port_leaves_the_fixed_one():
    offer = Resources("ports:[100-101]")
    assert offer.take(Request("ports:1; ports:[100]"))[0] == offer
    (anywhere, fixed), _ = offer.take_each([Request(ports=1), Request(ports=[100])])
    assert (list(anywhere.ports), list(fixed.ports)) == ([101], [100])


def test_ray_5902_gpu_shares_are_not_pooled():
    with pytest.raises(InvalidResource, match="two devices"):
        Request(gpus=0.6)


def test_nomad_3833_there_is_an_account_of_why_nothing_fits():
    agents = [("a", 3, True), ("b", 1, True), ("c", 8, False)]
    slaves = [{"id": name, "resources": {"cpus": n}, "active": up} for name, n, up in agents]
    cluster = read_cluster({"slaves": slaves})
    found = cluster.explain(Request(cpus=4))
    assert (found.copies, found.limited_by, cluster.excluded) == (0, {"cpus": 2}, {"c": "inactive"})


def test_paasta_1448_a_reservation_is_not_use():
    cluster = Cluster({"s": "cpus:5; cpus(a):3"}, used={"s": "cpus(a):2"})
    assert (cluster.available("a")["cpus"], cluster.available("b")["cpus"]) == (6, 5)


def test_kube_capacity_69_finished_pods_use_nothing():
    pods = pod(container("1")), pod(container("5"), status={"phase": "Succeeded"})
    assert read_cluster(listing(node("n", {"cpu": "4"}), *pods)).free()["cpus"] == 3


def test_kubernetes_119406_sidecars_count():
    inits = [container("1", "side", restartPolicy="Always"), container("3", "init")]
    assert (
        read_cluster(listing(node(), pod(container("2"), initContainers=inits))).used()["cpus"] == 4
    )


@pytest.mark.parametrize("body", [{"inverse_offers": [{}]}, {"offers": {"inverse_offers": [{}]}}])
def test_pymesos_57_an_event_without_offers(body):
    assert len(read_cluster({"type": "OFFERS", **body})) == 0


def test_cluster_capacity_published_answer():
    nodes = [node(f"n{number}", {"cpu": "2"}) for number in range(4)]
    assert (
        read_cluster(listing(*nodes), assume_empty=True).explain(Request("cpus:150m")).copies == 52
    )
