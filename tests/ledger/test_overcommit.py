"""Totals that change under what is in use."""

import pickle

import pytest

from resalg import (
    Cluster,
    ExistingVolume,
    InsufficientResources,
    Pack,
    Request,
    Reservation,
    Resources,
    Task,
    WholeDisk,
    operations,
)

DB = Request(cpus=8, role="db")
SHARED = "disk(db)[v:data]<SHARED>:6"


@pytest.mark.parametrize(
    ("total", "request_", "updated", "free"),
    [
        ("cpus(db):8", DB, "cpus:8", ""),
        ("cpus:8", DB, "cpus(db):8", ""),
        ("cpus(db):8", DB, "cpus(db):4; cpus:5", "cpus:1"),
        ("cpus(db):8", DB, "cpus:6; cpus(web):6", "cpus(web):4"),
        ("cpus(db):8", DB, "cpus(allocated: db):9", "cpus(allocated: db):1"),
        ("cpus(db):8", DB, "cpus{REV}:8; mem:1", "cpus{REV}:8; mem:1"),
        ("cpus{REV}:8", Request(cpus=8, revocable=["cpus"]), "cpus:8", "cpus:8"),
        (
            "disk[MOUNT:/b]:9",
            Request(WholeDisk(9)),
            "disk:50; disk[MOUNT:/a]:9; disk(db)[MOUNT:/b]:20",
            "disk:50; disk[MOUNT:/a]:9",
        ),
        ("disk(db)[v:data]:6", Request(ExistingVolume("v"), role="db"), "disk:10", "disk:4"),
        (SHARED, Request(ExistingVolume("v"), role="db"), "disk:10", "disk:4"),
        (SHARED, Request(ExistingVolume("v"), role="db"), SHARED + "; disk:1", SHARED + "; disk:1"),
        ("p:4", Request({"p": 2}), "p:[1-9]; mem:1", "mem:1"),
        ("p:[1-9]", Request({"p": 2}), "p:4; mem:1", "mem:1"),
    ],
)
@pytest.mark.parametrize("how", ["start", "claim"])
def test_use_whose_kind_has_gone_takes_room_under_its_name(total, request_, updated, free, how):
    cluster = Cluster({"a": total})
    held = cluster.start(request_) if how == "start" else cluster.claim("a", request_)
    cluster.update("a", total=updated)
    assert cluster["a"].free == pickle.loads(pickle.dumps(cluster))["a"].free == Resources(free)
    assert cluster.fits(request_).tolist() == [Resources(free).fits(request_)]
    cluster.stop(held) if how == "start" else cluster.release("a", held)
    assert cluster["a"].free == Resources(updated)


@pytest.mark.parametrize("count", [1, 2])
def test_what_pays_for_an_excess_is_in_use(count):
    cluster = Cluster({"a": "cpus(db):8; mem:2"})
    cluster.start(DB)
    cluster.update("a", total="cpus:8; mem:2")
    steps = [operations.reserve(Resources(text), Reservation("x")) for text in ("mem:1", "cpus:1")]
    with pytest.raises(InsufficientResources):
        cluster.apply("a", *steps[-count:])


def share(amount):
    return Task(Request(), shares={"gpus": amount})


@pytest.mark.parametrize("policy", ["first_fit", "best_fit", Pack([share(0.4)])])
@pytest.mark.parametrize("updated", ["cpus:1", "cpus:1; gpus(ml):1"])
def test_no_share_starts_on_a_device_that_has_gone(updated, policy):
    cluster = Cluster({"a": "cpus:1; gpus:1"})
    cluster.start(share(0.6))
    assert cluster.fits(share(0.4)).all()
    cluster.update("a", total=updated)
    assert cluster.capacity(share(0.4)).tolist() == [0]
    assert cluster.start(share(0.4), policy=policy) is None
    cluster.update("a", total="gpus:1")
    assert cluster.start(share(0.4), policy=policy).devices == {"gpus": 0}


def test_shares_start_again_once_the_devices_in_use_are_all_there():
    cluster = Cluster({"a": "gpus:2"})
    cluster.start(share(0.6))
    whole = cluster.start(Request(gpus=1))
    cluster.update("a", total="gpus:1")
    assert cluster.start(share(0.4)) is None
    cluster.stop(whole)
    assert cluster.start(share(0.4))


def test_too_few_cpus_keep_no_share_off_a_device():
    cluster = Cluster({"a": "cpus:2; gpus:1"})
    cluster.start(Task(Request(cpus=2), shares={"gpus": 0.6}))
    cluster.update("a", total="cpus:1; gpus:1")
    assert cluster.start(share(0.4))
