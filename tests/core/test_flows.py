"""What real frameworks do with an offer, from the offer that arrives to the messages sent."""

import addict
import foreign
import pytest

import resalg
from resalg import (
    ExistingVolume,
    InsufficientResources,
    InvalidResource,
    Ranges,
    Request,
    Reservation,
    Resources,
    Volume,
    WholeDisk,
    operations,
)


class Dicts:
    """A framework on pymesos."""

    def receive(self, resources):
        return resalg.from_dicts(
            addict.Dict(resources=resalg.to_dicts(resources, format="endpoint"))
        )

    def check_sent(self, resources, expected):
        assert resalg.to_dicts(resources) == expected

    def master_applies(self, held, *steps):
        sent = [resalg.operation_to_dict(step) for step in steps]
        return self.receive(held.apply(*map(resalg.operation_from_dict, sent)))


class Messages:
    """A framework on its own generated classes."""

    def receive(self, resources):
        listed = resalg.to_proto(resources, foreign.Resource, format="endpoint")
        return resalg.from_proto(foreign.Offer(resources=listed))

    def check_sent(self, resources, expected):
        messages = [foreign.Resource(**fields) for fields in expected]
        assert resalg.to_proto(resources, foreign.Resource) == messages

    def master_applies(self, held, *steps):
        sent = [resalg.operation_to_proto(step, foreign.Operation) for step in steps]
        return self.receive(held.apply(*map(resalg.operation_from_proto, sent)))


@pytest.fixture(params=[Dicts, Messages])
def wire(request):
    return request.param()


def scalar(name, value, **more):
    return {"name": name, "type": "SCALAR", "scalar": {"value": value}, **more}


def ports(*spans, **more):
    listed = [{"begin": first, "end": last} for first, last in spans]
    return {"name": "ports", "type": "RANGES", "ranges": {"range": listed}, **more}


@pytest.mark.parametrize("revocable", [(), ("cpus",)])
def test_a_task_and_its_executor_with_named_ports(wire, revocable):
    offer = wire.receive(
        Resources(
            "cpus(web):1; cpus:4; cpus{REV}:8; mem(web):100; mem:900;ports(web):[80]; ports:[90-99]"
        )
    )
    names = ["http", "admin"]
    (task, executor), rest = offer.take_each(
        [
            Request(cpus=1.5, mem=128, ports=len(names), role="web", revocable=revocable),
            Request(cpus=0.25, mem=32, role="web", revocable=revocable),
        ]
    )
    assert dict(zip(names, task.ports, strict=True)) == {"http": 80, "admin": 90}
    assert task + executor + rest == offer
    web = {"reservations": [{"type": "STATIC", "role": "web"}]}
    tier = {"revocable": {}} if revocable else {}
    cpus = (
        [scalar("cpus", 1.5, **tier)]
        if revocable
        else [scalar("cpus", 0.5), scalar("cpus", 1, **web)]
    )
    others = [scalar("mem", 28), scalar("mem", 100, **web), ports((90, 90)), ports((80, 80), **web)]
    wire.check_sent(task, cpus + others)
    wire.check_sent(executor, [scalar("cpus", 0.25, **tier), scalar("mem", 32)])


def test_building_port_ranges_and_subtracting_lists(wire):
    offer = wire.receive(Resources("cpus:4.1; ports:[23-25, 100-102, 200]"))
    first, _ = offer.take(Request("ports:[101]", cpus=1.1, ports=4))
    wire.check_sent(first, [scalar("cpus", 1.1), ports((23, 25), (100, 101))])
    left = offer.subtract(wire.receive(first))
    wire.check_sent(left, [scalar("cpus", 3), ports((102, 102), (200, 200))])
    assert (left - Resources(ports=Ranges([200, 999]))).ports == Ranges([102])


def test_a_stateful_service_from_reservation_to_teardown(wire):
    role = "pool/db"
    original = wire.receive(
        Resources("cpus(pool):4; disk(pool):100; disk(pool)[MOUNT:/m]:500; cpus(other):9").allocate(
            role
        )
    )
    wanted = {
        "cpus": Request(cpus=1, role=role),
        "logs": Request(disk=20, role=role),
        "data": Request(WholeDisk(300), role=role),
    }
    pieces, _ = original.take_each(wanted.values())
    reserves = {
        key: operations.reserve(
            piece, Reservation(role, principal="p", labels={"resource_id": key})
        )
        for key, piece in zip(wanted, pieces, strict=True)
    }
    creates = [
        operations.create_volume(reserves[k].converted, Volume(k, k)) for k in ("logs", "data")
    ]
    offer = wire.master_applies(original, *reserves.values(), *creates)

    assert offer.capacity(Request(cpus=1, role=role)) == 3  # the labelled one is set aside
    volumes = ExistingVolume("data"), ExistingVolume("logs")
    task, _ = offer.take(Request(*volumes, cpus=1, role=role, labels={"resource_id": "cpus"}))
    assert task == reserves["cpus"].converted + creates[0].converted + creates[1].converted
    labels = {"labels": [{"key": "resource_id", "value": "data"}]}
    stack = [
        {"type": "STATIC", "role": "pool"},
        {"type": "DYNAMIC", "role": role, "principal": "p", "labels": labels},
    ]
    disk = {
        "source": {"type": "MOUNT", "mount": {"root": "/m"}},
        "persistence": {"id": "data"},
        "volume": {"container_path": "data", "mode": "RW"},
    }
    wire.check_sent(
        task.filter(lambda item: item.source),
        [scalar("disk", 500, reservations=stack, allocation_info={"role": role}, disk=disk)],
    )

    only_logs = operations.teardown(offer, role=role, labels={"resource_id": "logs"})
    assert [step.type for step in only_logs] == ["DESTROY", "UNRESERVE"]
    assert wire.master_applies(offer, *operations.teardown(offer, role=role)) == original


def test_a_volume_shared_by_three_tasks(wire):
    original = wire.receive(Resources("cpus:3; disk(a):10"))
    create = operations.create_volume(original.named("disk"), Volume("v", "data"), shared=True)
    offer, volume = wire.master_applies(original, create), create.converted
    request = Request(ExistingVolume("v"), cpus=1, role="a")
    tasks, rest = offer.take_each([request] * 3)
    assert rest == volume and offer.capacity(request) == 3
    with pytest.raises(InsufficientResources):
        rest.take(request)

    held = wire.receive(rest + Resources.sum(tasks))
    for task in tasks:
        for ending in (operations.destroy_volume(volume), operations.unshare(volume)):
            with pytest.raises(InvalidResource, match="another copy"):
                held.apply(ending)
        held = held.subtract(task.shared())
    assert not held.apply(operations.unshare(volume)).shared()
    assert wire.master_applies(held, operations.destroy_volume(volume)) == original
