"""One operation on one value, beside plain Python and the recorded times of Mesos's C++."""

from decimal import Decimal

import plain_resources as plain
import pytest

import resalg
from resalg import Block, Request, Reservation, Resources
from resalg.messages import Offer

# Mesos c1b42f79, gcc 12 -O2, on an AMD EPYC (Zen 3): the fastest of 40 timings, in nanoseconds.
# Adding two Decimals took RECORDED_YARDSTICK there, and is timed again here to scale them.
RECORDED_YARDSTICK = 62.8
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


ADD, SUBTRACT = ("a + b", "add(a, b)"), ("a - b", "subtract(a, b)")
CONTAINS, PARSE = ("a.contains(b)", "contains(a, b)"), ("Resources(a)", "parse(a)")

# name: ((our statement, the plain one), a, b, Mesos's recorded time)
WORKLOADS = {
    "add 4 scalars": (ADD, AGENT, TASK, 537.8),
    "add 4 scalars, Mesos in place": (ADD, AGENT, TASK, 166.5),
    "subtract 4 scalars": (SUBTRACT, AGENT, TASK, 600.6),
    "contains 2 scalars": (CONTAINS, TASK, Resources(cpus=1, mem=128), 60.6),
    "equal 4 scalars": (("a == b",) * 2, TASK, Resources(str(TASK)), 251.2),
    "filter unreserved": (
        ("a.unreserved()", "unreserved(a)"),
        TASK + Resources("cpus(r):1; mem(r):64"),
        None,
        41.5,
    ),
    "filter allocatable": (
        ("a.allocatable_to(b)", "allocatable_to(a, b)"),
        TASK + Resources("cpus(r):1; cpus(s):1"),
        "r/x",
        95.4,
    ),
    "find across roles": (
        ("a.find(b)", "find(a, b)"),
        WITH_ROLE,
        Resources("cpus(r):2; mem(r):1024"),
        4466.5,
    ),
    "add 4,000 reserved": (ADD, RESERVED, Resources(list(RESERVED)), 71847245.0),
    "add 10 port ranges": (ADD, teeth(10, 1), teeth(10, 3), 889.6),
    "add 100 port ranges": (ADD, teeth(100, 1), teeth(100, 3), 7906.7),
    "add 1,000 port ranges": (ADD, teeth(1000, 1), teeth(1000, 3), 137304.8),
    "subtract 10 port ranges": (SUBTRACT, teeth(10, 1), teeth(10, 3), 889.9),
    "subtract 100 port ranges": (SUBTRACT, teeth(100, 1), teeth(100, 3), 8784.8),
    "subtract 1,000 port ranges": (SUBTRACT, teeth(1000, 1), teeth(1000, 3), 100554.6),
    "1 range contains 8,000": (CONTAINS, Resources("ports:[1-16000]"), odd_ports(), 791262.6),
    "8,000 ranges contain 8,000": (CONTAINS, odd_ports(), odd_ports(), 28331996.5),
    "parse 5 entries": (
        PARSE,
        "cpus:4;mem:4096;disk:10000;gpus:1;ports:[31000-32000]",
        None,
        8163.0,
    ),
    "parse 100 entries": (PARSE, ";".join(f"res{n}:{n}" for n in range(100)), None, 199995.2),
    "offer bytes to Resources": (
        ("from_proto(Offer.FromString(a))", "from_messages(Offer.FromString(a).resources)"),
        Offer(
            **{key: {"value": "x"} for key in ("id", "framework_id", "agent_id")},
            hostname="h",
            resources=resalg.to_proto(OFFER),
        ).SerializeToString(),
        None,
        1876.4,
    ),
    "Resources to messages": (("to_proto(a)", "to_messages(a)"), OFFER, None, 872.6),
}


def as_plain(value):
    if isinstance(value, Resources):
        return plain.from_messages(resalg.to_proto(value))
    return value


@pytest.mark.parametrize("name", WORKLOADS)
def test_values(race, name):
    (statement, plain_statement), a, b, recorded = WORKLOADS[name]
    names = {key: getattr(resalg, key) for key in ("Resources", "from_proto", "to_proto")}
    ours = statement, {**names, "Offer": Offer, "a": a, "b": b}
    peer = plain_statement, {**vars(plain), "Offer": Offer, "a": as_plain(a), "b": as_plain(b)}
    assert as_plain(eval(*ours)) == eval(*peer)
    race(ours, {"plain Python": peer, "yardstick": YARDSTICK}, mesos=recorded / RECORDED_YARDSTICK)


def test_sum(race):
    listed = resalg.to_dicts(OFFER)
    agents = [resalg.from_dicts(listed) for _ in range(100_000)]
    plain_agents = [as_plain(OFFER) for _ in agents]
    peers = {"plain Python": lambda: plain.total(plain_agents), "yardstick": YARDSTICK}
    mesos = 323.2 / RECORDED_YARDSTICK * len(agents)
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
