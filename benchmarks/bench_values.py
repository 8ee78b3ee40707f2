"""One operation on one value, beside plain Python and the recorded times of Mesos's C++."""

from collections import deque
from decimal import Decimal

import plain_resources as plain
import pytest

import resalg
from resalg import Block, Request, Reservation, Resources
from resalg.messages import Offer

# Mesos c1b42f79, gcc 12 -O2, on an AMD EPYC (Zen 3): the fastest of 40 timings, in nanoseconds.
# Adding two Decimals took RECORDED_YARDSTICK there, and is timed again here to scale them.
RECORDED_YARDSTICK = 60.3
YARDSTICK = ("a + b", {"a": Decimal("1.5"), "b": Decimal("2.25")})

TASK = Resources("cpus:1; gpus:1; mem:128; disk:256")
AGENT = Resources("cpus:64; gpus:8; mem:262144; disk:1000000")
OFFER = AGENT + Resources("ports:[31000-32000]")
WITH_ROLE = AGENT + Resources("cpus(r):1; mem(r):128")
RESERVED = Resources.sum(
    TASK.push_reservation(Reservation(f"r{n}", principal=f"p{n}", labels={f"k{n}": f"v{n}"}))
    for n in range(1000)
)


def teeth(count, start):
    return Resources(ports=[(first, first + 5) for first in range(start, 10 * count, 10)])


def odd_ports():
    return Resources(ports=range(1, 16000, 2))


def allocated(label=""):
    """As a modern master sends it, with an allocation role and labelled reservations."""
    reserved = [
        OFFER.named(name).push_reservation(
            Reservation("web", principal="p", labels={"resource_id": f"{name}{label}"})
        )
        for name in ("cpus", "mem")
    ]
    return Resources.sum([OFFER, *reserved]).allocate("web")


def wire(resources):
    return Offer(resources=resalg.to_proto(resources)).SerializePartialToString()


ALLOCATED = allocated()
DECODE = "from_proto(Offer.FromString(a))", "from_messages(Offer.FromString(a).resources)"
ENCODE = "to_proto(a)", "to_messages(a)"
FROM_BYTES = "from_bytes(a)", DECODE[1]
TO_BYTES = "to_bytes(a)", "Offer(resources=to_messages(a)).SerializePartialToString()"
ADD, SUBTRACT = ("a + b", "add(a, b)"), ("a - b", "subtract(a, b)")
CONTAINS, PARSE = ("a.contains(b)", "contains(a, b)"), ("Resources(a)", "parse(a)")

# name: ((our statement, the plain one), a, b, Mesos's recorded time)
WORKLOADS = {
    "add 4 scalars": (ADD, AGENT, TASK, 504.3),
    "add 4 scalars, Mesos in place": (ADD, AGENT, TASK, 166.5),
    "subtract 4 scalars": (SUBTRACT, AGENT, TASK, 562.9),
    "contains 2 scalars": (CONTAINS, TASK, Resources(cpus=1, mem=128), 54.5),
    "equal 4 scalars": (("a == b",) * 2, TASK, Resources(str(TASK)), 225.4),
    "filter unreserved": (
        ("a.unreserved()", "unreserved(a)"),
        TASK + Resources("cpus(r):1; mem(r):64"),
        None,
        38.2,
    ),
    "filter allocatable": (
        ("a.allocatable_to(b)", "allocatable_to(a, b)"),
        TASK + Resources("cpus(r):1; cpus(s):1"),
        "r/x",
        86.3,
    ),
    "find across roles": (
        ("a.find(b)", "find(a, b)"),
        WITH_ROLE,
        Resources("cpus(r):2; mem(r):1024"),
        4311.6,
    ),
    "add 4,000 reserved": (ADD, RESERVED, Resources(list(RESERVED)), 71396902.0),
    "add 10 port ranges": (ADD, teeth(10, 1), teeth(10, 3), 803.1),
    "add 100 port ranges": (ADD, teeth(100, 1), teeth(100, 3), 7085.2),
    "add 1,000 port ranges": (ADD, teeth(1000, 1), teeth(1000, 3), 122379.2),
    "subtract 10 port ranges": (SUBTRACT, teeth(10, 1), teeth(10, 3), 861.3),
    "subtract 100 port ranges": (SUBTRACT, teeth(100, 1), teeth(100, 3), 8088.2),
    "subtract 1,000 port ranges": (SUBTRACT, teeth(1000, 1), teeth(1000, 3), 97791.2),
    "1 range contains 8,000": (CONTAINS, Resources("ports:[1-16000]"), odd_ports(), 704637.7),
    "8,000 ranges contain 8,000": (CONTAINS, odd_ports(), odd_ports(), 26686655.0),
    "parse 5 entries": (
        PARSE,
        "cpus:4;mem:4096;disk:10000;gpus:1;ports:[31000-32000]",
        None,
        7804.0,
    ),
    "parse 100 entries": (PARSE, ";".join(f"res{n}:{n}" for n in range(100)), None, 177432.3),
    "offer, from_bytes": (FROM_BYTES, wire(OFFER), None, 1698.0),
    "allocated offer, from_bytes": (FROM_BYTES, wire(ALLOCATED), None, 4579.8),
    "offer, to_bytes": (TO_BYTES, OFFER, None, 543.6),
    "allocated offer, to_bytes": (TO_BYTES, ALLOCATED, None, 1533.5),
    "offer bytes to Resources": (DECODE, wire(OFFER), None, 1698.0),
    "allocated bytes to Resources": (DECODE, wire(ALLOCATED), None, 4579.8),
    "Resources to messages": (ENCODE, OFFER, None, 543.6),
    "allocated Resources to messages": (ENCODE, ALLOCATED, None, 1533.5),
}


def as_plain(value):
    if isinstance(value, Resources):
        return plain.from_messages(resalg.to_proto(value))
    return value


@pytest.mark.parametrize("name", WORKLOADS)
def test_values(race, name):
    (statement, plain_statement), a, b, recorded = WORKLOADS[name]
    names = {key: getattr(resalg, key) for key in resalg.__all__}
    ours = statement, {**names, "Offer": Offer, "a": a, "b": b}
    peer = plain_statement, {**vars(plain), "Offer": Offer, "a": as_plain(a), "b": as_plain(b)}
    if not name.startswith("allocated"):  # the plain peer drops allocation roles and labels
        assert as_plain(eval(*ours)) == eval(*peer)
    race(ours, {"plain Python": peer, "yardstick": YARDSTICK}, mesos=recorded / RECORDED_YARDSTICK)


@pytest.mark.parametrize("job", ["from_bytes", "from_proto", "to_bytes", "to_proto"])
def test_unseen_labels(race, job):
    """Far more kinds than are kept, so each offer's two reservations are new."""
    call, inputs = getattr(resalg, job), [allocated(n) for n in range(4000)]
    if job.startswith("from"):
        inputs = list(map(wire, inputs))
        inputs = inputs if job == "from_bytes" else list(map(Offer.FromString, inputs))

    def over(many):
        return lambda: deque(map(call, many), 0)

    race(over(inputs), {"seen labels": over(inputs[:1] * 4000)}, per=4000, turns=5)


def test_sum(race):
    listed = resalg.to_dicts(OFFER)
    agents = [resalg.from_dicts(listed) for _ in range(100_000)]
    plain_agents = [as_plain(OFFER) for _ in agents]
    peers = {"plain Python": lambda: plain.total(plain_agents), "yardstick": YARDSTICK}
    mesos = 290.7 / RECORDED_YARDSTICK * len(agents)
    race(lambda: Resources.sum(agents), peers, per=len(agents), turns=5, mesos=mesos)


@pytest.mark.parametrize(
    "statement",
    [
        "offer.fits(request)",
        "offer.take(request)",
        "offer.take(with_block)",
        "offer.take_each([request, with_block])",
        "offer.shortfall(request)",
        "offer.capacity(request)",
        "Request(cpus=2, mem=1024, ports=2)",
        "from_proto(allocated_messages)",
        "from_dicts(allocated_dicts)",
    ],
)
def test_offers(race, statement):
    offer = WITH_ROLE + OFFER.named("ports")
    names = {
        "offer": offer,
        "request": Request(cpus=2, mem=1024, ports=2, role="r"),
        "with_block": Request("ports:[31500]", Block("ports", 8, align=8), cpus=2, role="r"),
        "allocated_messages": resalg.to_proto(offer.allocate("r")),
        "allocated_dicts": resalg.to_dicts(offer.allocate("r")),
        "Request": Request,
        "from_proto": resalg.from_proto,
        "from_dicts": resalg.from_dicts,
    }
    race((statement, names))


@pytest.mark.parametrize("size", [1_000, 10_000, 100_000])
@pytest.mark.parametrize("job", ["sum", "parse"])
def test_growth(race, job, size):
    entries = [f"cpus(r{n * 7919 % size}):1; ports:[{2 * (n * 7919 % size)}]" for n in range(size)]
    parts, text = [Resources(entry) for entry in entries], ";".join(entries)
    race(lambda: Resources.sum(parts) if job == "sum" else Resources(text), per=size, turns=5)
