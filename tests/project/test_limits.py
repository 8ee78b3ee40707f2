"""Inputs past a limit are refused, and large ones below it are cheap.

Each case runs in a process with a cap on processor time and memory. The caps are many times what
a case needs, and far below what a quadratic algorithm or an unchecked input would take.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SUPPORT = Path(__file__).parent.parent / "support"
PRELUDE = """
import gzip, io, pickle, resource, sys
import pytest
from resalg import *
from resalg import planning

sys.path.append({support!r})

def refused(action):
    with pytest.raises(LimitExceeded):
        action()

def stack(depth):
    return [Reservation("/".join("r" * (level + 1))) for level in range(depth)]

resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
if sys.platform == "linux" and {cap_memory}:
    in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + (900 << 20),) * 2)
"""

PAST_A_LIMIT = {
    "text": """
text = "x:1;" * (16 << 20) + " "
for read in (Resources, parse, Quantities, Request, Ranges):
    refused(lambda: read("[" + text))
refused(lambda: parse(text))
""",
    "copies": """
many = Resources("disk[v:d]<SHARED>:1<1000000000000>")
for export in (iter, to_dicts, to_proto):
    refused(lambda: export(many))
assert len(many) == 10**12 and eval(repr(many)) == pickle.loads(pickle.dumps(many)) == many
assert sum(1 for _ in Resources("disk[v:d]<SHARED>:1<1000000>")) == 10**6
refused(lambda: Ranges([range(0, 2**64, 2)]))
""",
    "reservations": """
deepest = Resources(Resource("cpus", 1, reservations=stack(64)))
refused(lambda: deepest.push_reservation(stack(65)[-1]))
refused(lambda: Resource("cpus", 1, reservations=iter(lambda: Reservation("a"), None)))
refused(lambda: Resources("cpus(reservations: [" + "(DYNAMIC,a)," * 10**6 + "]):1"))
listed = [{"type": "DYNAMIC", "role": "a"}] * 10**7
refused(lambda: from_dicts({**to_dicts(deepest)[0], "reservations": listed}))
""",
    "snapshot": """
with open("sparse.json", "wb") as file:
    file.truncate((4 << 30) + 1)
refused(lambda: read_cluster("sparse.json"))
from resalg._readers import sources
sources.MAX_BYTES //= 4  # still past the cap on memory, but quicker to unpack
refused(lambda: read_cluster(io.BytesIO(gzip.compress(b" " * (1 << 24)) * 65)))
""",
    "nesting": """
refused(lambda: parse("[" * 10**6))
refused(lambda: read_cluster(io.StringIO('{"x": ' + "[" * 10**6)))
""",
    "tasks": """
refused(lambda: read_tasks(io.StringIO("cpus,mem (MiB),count\\n1,1,60000000\\n1,1,40000001")))
""",
    "accounts": """
from resalg import _ledger
cluster, _ledger.MAX_ACCOUNTS = Cluster({"a": "cpus:1"}), 64  # the real one takes gigabytes
cluster.accounts.set("/".join("a" * 63))
refused(lambda: cluster.start(Request(cpus=1), account="b/c"))
cluster.accounts.set("b" * 4096)
assert not cluster.used() and "b" not in cluster.accounts.to_columns()["path"]
refused(lambda: Cluster({}).accounts.set("a/" * 10**7))
""",
    "runs": """
from releases import autoscaler, running, snapshot_of, spec, workload
from snapshots import node
roomy = [node(f"n{n}", {"pods": "1e9"}) for n in range(2)]
snapshot = snapshot_of(*roomy, *running([0], pod=spec(0)), autoscaler(1, 2**31 - 1))
refused(lambda: planning.drain(snapshot, ["n0"], peak=True))
refused(lambda: planning.fit(snapshot, workload(name="other"), peak=True))
refused(lambda: planning.fit(snapshot, workload(pod=spec(0), replicas=10**6 + 1, name="other")))
for cluster, cpus in (Cluster({}), 10**6), (Cluster({"a": "cpus:1e6"}), 0):
    types = io.StringIO(f"name,cpus (cores),mem (MiB)\\nm,{cpus},1")
    refused(lambda: planning.size(cluster, types, {Request(cpus=0.001): 10**9}))
""",
    "traces": """
refused(lambda: Trace(range(50_000_001), 0, 1))
refused(lambda: read_trace(io.StringIO("cpus,mem (MiB),count,submit,runtime\\n1,1,100000001,0,1")))
""",
    "blocks": """
request = Request(Block("p", 4, align=1 << 20), Block("p", 1, align=2))
refused(lambda: Resources("p:[0-18446744073709551615]").capacity(request))
""",
}

BELOW_THE_LIMITS = {
    "parsing": """
assert len(Resources(";".join(f"n{i}(r{i}):1" for i in range(N)))) == N
assert Resources(";".join(f"p:[{2 * i}]" for i in reversed(range(N)))).get("p").size == N
for filler in (" ", "(", "a", "{", ",", "(STATIC,"):
    for start in ("x", "x(allocated:", "x(reservations: [(DYNAMIC,a", "disk[PATH", "x:{", "x:1"):
        with pytest.raises(ParseError):
            Resources(start + filler * N + "!")
""",
    "sums": """
parts = [Resources(f"cpus(r{i}):1; ports:[{2 * i}]; d:{{x{i}}}") for i in range(N)]
total = Resources.sum(parts)
assert len(total.reservations()) == N and Quantities.sum(parts)["d"] == N
assert all(part in total for part in parts[::7]) and total.find(total) == total
assert total.to_unreserved().cpus == N and total.allocate("a").unallocate() == total
assert from_dicts(to_dicts(total)) == pickle.loads(pickle.dumps(total)) == total
""",
    "labels": """
labels = {f"k{i}": "v" for i in range(N)}
held = Resources(Resource("cpus", 1, reservations=[Reservation("a", labels=labels)]))
assert from_proto(to_proto(held)) == Resources(str(held)) == held
assert held.fits(Request(cpus=1, role="a", labels=labels))
""",
    "requests": """
offer = Resources(";".join(f"ports(reservations: [(DYNAMIC,a,p{i})]):[{i}]" for i in range(N)))
assert offer.take(Request(ports=N, role="a"))[0] == offer
assert offer.take(Request(ports=range(N), role="a"))[0] == offer
disks = Resources(";".join(f"disk[MOUNT:/{i}]:9; disk[PATH:/{i}]:9" for i in range(N)))
assert disks.capacity(Request(WholeDisk(5), PathDisk(4), PathDisk(4))) == N
devices = Resources(d={f"x{i}" for i in range(2 * N)})
wants = [Request("d:1")] * N + [Request(f"d:{{x{i}}}") for i in range(N)]
taken, rest = devices.take_each(wants)
assert Resources.sum(taken) == devices and not rest
names = {f"n{i}": 1 for i in range(N)}
assert Cluster({"s": Resources(names)}).capacity(Request(names)).tolist() == [1]
""",
    "readers": """
rows = "".join(f"a{i},1,{i + 1},r{i}\\n" for i in range(N))
assert len(read_cluster(io.StringIO("id,cpus,mem (MiB),rack\\n" + rows)).group_by("rack")) == N
roles = {f"r{i}": {"cpus": 1, "ports": f"[{i}]"} for i in range(N)}
used = to_dicts(Resources(";".join(f"cpus(reservations: [(DYNAMIC,r{i})]):1" for i in range(N))))
slave = {"id": "s", "reserved_resources": roles, "used_resources_full": used}
slave["used_resources"] = {"ports": f"[0-{N}]"}
assert not read_cluster({"slaves": [slave]})["s"].free
""",
    "one large agent": """
own = "(allocated: a)(reservations: [(DYNAMIC,a,p,{{id: {}}})])"
held = Resources(";".join(f"disk{own.format(i)}[v{i}:d]:1" for i in range(N // 2)))
cluster, steps = Cluster({"s": held, "t": held}), operations.teardown(held, role="a")
cluster.apply("s", *steps)
assert cluster["s"].total == held.apply(*steps) == Resources(disk=N // 2).allocate("a")
assert cluster.claim("t", held.unallocate()) == held
""",
    "many accounts": """
cluster, paths = Cluster({"a": {"cpus": N}}), [f"team/queue{i}" for i in range(N)]
for path in paths:
    cluster.accounts.set(path, waiting=True)
while cluster.start(Request(cpus=1), account=cluster.accounts.fairest()):
    pass
deserved = pickle.loads(pickle.dumps(cluster)).accounts.deserved(dict.fromkeys(paths, "cpus:2"))
assert {deserved[path]["cpus"] for path in paths} == {1} and len(cluster.accounts.order()) == N
""",
    "a peak with no room": """
from releases import autoscaler, nodes, running, snapshot_of, workload
snapshot = snapshot_of(*nodes(4, 4), *running([0]), autoscaler(1, 2**31 - 1))
assert planning.drain(snapshot, ["n0"], peak=True).verdict == "short"
assert not planning.fit(snapshot, workload(name="other"), peak=True).fits
""",
    "long queues": """
cluster, jobs = Cluster({"a": "cpus:4"}), [Request(cpus=3)] * 3 * N
assert replay(cluster, Trace(jobs, 0, 1), backfill="easy").start.max() == 3 * N - 1
users = Trace(jobs[:N], 0, 1, account=[f"user{i}" for i in range(N)])
assert replay(cluster, users, order="fair").start.max() == N - 1
""",
    "churn": """
cluster = Cluster({})
for i in range(3 * N):
    cluster.add(f"a{i}", "cpus:1; ports:[80]")
assert cluster.place([Request(ports=[80])] * 3 * N).placed.all()
for i in range(3 * N):
    cluster.remove(f"a{i}")
    cluster.add(f"b{i}", "cpus:1")
assert cluster.ids[0] == "b0"
""",
}
CASES = PAST_A_LIMIT | BELOW_THE_LIMITS


@pytest.mark.heavy
@pytest.mark.parametrize("case", CASES)
def test_under_a_cap(case, tmp_path):
    # AddressSanitizer reserves far more address space than any cap would allow.
    prelude = PRELUDE.format(cap_memory="ASAN_OPTIONS" not in os.environ, support=str(SUPPORT))
    code = prelude + "N = 100_000" + CASES[case]
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
