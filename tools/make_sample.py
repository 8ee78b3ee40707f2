"""Write the made-up clusters that `resalg demo` reports on: Mesos's /slaves, and Kubernetes."""

import gzip
import json
import random
from pathlib import Path
from typing import Any

from resalg import Ranges, Request, Reservation, Resources, Volume, operations, to_dicts

SAMPLE = Path(__file__).parent.parent / "src/resalg/_cli/samples/sample.json.gz"
KUBERNETES_SAMPLE = SAMPLE.with_name("cluster.json.gz")

PORTS = "ports:[31000-32000]"
GENERAL = f"cpus:32; mem:128Gi; disk:900Gi; {PORTS}"
RACKS = {
    "a": [GENERAL] * 14,
    "b": [f"cpus(web):8; mem(web):24Gi; cpus:24; mem:104Gi; disk:900Gi; {PORTS}"] * 12,
    "c": [f"cpus:64; mem:96Gi; disk:400Gi; {PORTS}"] * 10,
    "d": [f"cpus:24; mem:256Gi; disk:3Ti; disk[MOUNT:/mnt/ssd]:2Ti; {PORTS}"] * 8,
    "e": [f"cpus(ml):32; mem(ml):192Gi; gpus(ml):8; cpus:16; mem:64Gi; disk:1Ti; {PORTS}"] * 4,
}
TASKS = [
    Request(cpus=1.5, mem="3Gi", disk="10Gi", ports=2, role="web"),
    Request(cpus=0.25, mem=512, ports=1, role="web"),
    Request(cpus=3, mem="14Gi", disk="80Gi", role="batch"),
    Request(cpus=4, mem="6Gi", disk="20Gi", role="batch"),
    Request(cpus=6, mem="40Gi", gpus=2, role="ml"),
]


def summary_of(resources: Resources) -> dict[str, object]:
    values = {name: resources.get(name) for name in sorted(resources.names())}
    return {name: str(v) if isinstance(v, Ranges) else v for name, v in values.items()}


def with_database(total: Resources, number: int) -> tuple[Resources, Resources]:
    """The total after a database has reserved its share and made a volume, and that share."""
    reservation = Reservation("db", principal="db", labels={"resource_id": f"db-{number}"})
    reserve = operations.reserve(Resources("cpus:6; mem:96Gi; disk:1Ti"), reservation)
    create = operations.create_volume(
        reserve.converted.named("disk"), Volume(f"db-{number}", "data")
    )
    return total.apply(reserve, create), reserve.converted.apply(create)


def slave_entry(agent_id: str, total: Resources, used: Resources) -> dict[str, Any]:
    """One agent of /slaves."""
    reserved = total.reservations()
    return {
        "id": agent_id,
        "hostname": f"{agent_id}.example.net",
        "active": True,
        "resources": summary_of(total),
        "used_resources": summary_of(used),
        "unreserved_resources": summary_of(total.unreserved()),
        "reserved_resources": {role: summary_of(part) for role, part in reserved.items()},
        "unreserved_resources_full": to_dicts(total.unreserved(), format="endpoint"),
        "reserved_resources_full": {
            role: to_dicts(part, format="endpoint") for role, part in reserved.items()
        },
        "used_resources_full": to_dicts(used, format="endpoint"),
    }


def sample() -> dict[str, Any]:
    chance = random.Random(7).random  # the one method whose sequence Python promises to keep
    slaves = []
    for rack, machines in RACKS.items():
        for number, machine in enumerate(machines, 1):
            total, used = Resources(machine), Resources()
            if rack == "d":
                total, used = with_database(total, number)
            for _ in range(4 + int(14 * chance())):
                task, free = TASKS[int(len(TASKS) * chance())], total - used.unallocate()
                if free.fits(task):
                    used += free.take(task)[0].allocate(task.role)
            slaves.append(slave_entry(f"{rack}{number:02}", total, used))
            slaves[-1]["attributes"] = {"rack": rack}
    slaves[5]["active"] = False
    slaves[30] |= {"deactivated": True, "drain_info": {"state": "DRAINING"}}
    return {"slaves": slaves}


def kubernetes_sample() -> dict[str, Any]:
    """Three zones, of which c is the smallest, and an API that must spread over them."""
    zone = "topology.kubernetes.io/zone"
    spread = {"topologyKey": zone, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    spread |= {"labelSelector": {"matchLabels": {"app": "api"}}}
    items: list[dict[str, Any]] = []

    def add_pod(node: str, owner: str, namespace: str, cpu: str, **spec: object) -> None:
        kind, app = owner.split("/")
        metadata = {"name": f"{app}-{len(items)}", "namespace": namespace, "labels": {"app": app}}
        metadata["ownerReferences"] = [{"kind": kind, "name": app, "controller": True}]
        containers = [{"name": app, "resources": {"requests": {"cpu": cpu, "memory": "2Gi"}}}]
        spec |= {"nodeName": node, "containers": containers}
        items.append({"kind": "Pod", "metadata": metadata, "spec": spec})

    for name in [
        f"{letter}{n}" for letter, count in zip("abc", (5, 5, 3), strict=True) for n in range(count)
    ]:
        metadata = {"name": name, "labels": {zone: name[0], "kubernetes.io/hostname": name}}
        amounts = {"cpu": "7910m", "memory": "30Gi", "pods": "110"}
        items.append({"kind": "Node", "metadata": metadata, "status": {"allocatable": amounts}})
        add_pod(name, "DaemonSet/logs", "system", "250m")
        add_pod(name, "StatefulSet/queue", "data", "1")
        if name[1] in "01":
            add_pod(name, "ReplicaSet/api", "shop", "1", topologySpreadConstraints=[spread])
    return {"kind": "List", "items": items}


def small_sample() -> dict[str, Any]:
    """Three nodes, each with a pod of the Deployment in api.yaml."""
    items = []
    for n in range(3):
        metadata: dict[str, Any] = {"name": f"n{n}", "labels": {"kubernetes.io/hostname": f"n{n}"}}
        amounts = {"cpu": "8", "memory": "30Gi", "pods": "110"}
        items.append({"kind": "Node", "metadata": metadata, "status": {"allocatable": amounts}})
        for namespace, app in (("shop", "api"), ("system", "dns")):
            labels = {"app": app, "pod-template-hash": "1"}
            metadata = {"name": f"{app}-1-{n}", "namespace": namespace, "labels": labels}
            metadata["ownerReferences"] = [{"kind": "ReplicaSet", "name": f"{app}-1"}]
            containers = [{"name": app, "resources": {"requests": {"cpu": "1"}}}]
            spec = {"nodeName": f"n{n}", "containers": containers}
            items.append({"kind": "Pod", "metadata": metadata, "spec": spec})
    return {"kind": "List", "items": items}


def trace_sample() -> str:
    """Two weeks of jobs on 128 processors, in the Standard Workload Format."""
    chance, submit, lines = random.Random(0), 0, ["; A made-up trace", "; MaxProcs: 128"]
    for job in range(1, 2001):
        submit += int(chance.expovariate(1 / 600))
        size = chance.choices([1, 2, 4, 8, 16, 32, 64, 128], [20, 14, 16, 18, 14, 10, 6, 2])[0]
        runtime = min(int(chance.lognormvariate(7.3, 1.4)) + 1, 86_400)
        limit = -(-int(runtime * chance.uniform(1, 4)) // 900) * 900
        user = chance.choices(range(1, 7), [8, 5, 3, 2, 1, 1])[0]
        fields = (job, submit, -1, runtime, size, -1, -1, size, limit, -1, 1, user, *[-1] * 6)
        lines.append(" ".join(map(str, fields)))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    SAMPLE.with_name("jobs.swf.gz").write_bytes(gzip.compress(trace_sample().encode(), mtime=0))
    KUBERNETES_SAMPLE.write_bytes(gzip.compress(json.dumps(kubernetes_sample()).encode(), mtime=0))
    small = gzip.compress(json.dumps(small_sample()).encode(), mtime=0)
    SAMPLE.with_name("small.json.gz").write_bytes(small)
    SAMPLE.write_bytes(gzip.compress(json.dumps(sample()).encode(), mtime=0))
