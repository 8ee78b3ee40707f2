"""Write the made-up clusters that `resalg demo` reports on: Mesos's /slaves, and Kubernetes."""

import gzip
import json
import random
from pathlib import Path
from typing import Any

from resalg import Ranges, Request, Reservation, Resources, Volume, operations, to_dicts

SAMPLE = Path(__file__).parent.parent / "src/resalg/_cli/samples/sample.json.gz"
KUBERNETES_SAMPLE = SAMPLE.with_name("cluster.json.gz")

READY = [{"type": "Ready", "status": "True"}]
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


def saved(kind: str, name: str, namespace: str | None = None, **fields: Any) -> dict[str, Any]:
    version = "v1" if kind in ("Namespace", "Node", "Pod") else "apps/v1"
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    metadata |= fields.pop("metadata", {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def saved_node(name: str, cpu: str, labels: dict[str, str]) -> dict[str, Any]:
    amounts = {"cpu": cpu, "memory": "30Gi", "pods": "110"}
    status = {"allocatable": amounts, "conditions": READY}
    labels = {**labels, "kubernetes.io/hostname": name}
    return saved("Node", name, metadata={"labels": labels}, status=status)


def saved_workload(
    kind: str, path: str, nodes: list[str], requests: dict[str, str], **rules: Any
) -> list[dict[str, Any]]:
    """With a pod on each of the nodes. `path` is like shop/api."""
    namespace, name = path.split("/")
    labels, owner = {"app": name}, {"kind": kind, "name": name, "controller": True}
    containers = [{"name": name, "image": f"{name}:1", "resources": {"requests": requests}}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers, **rules}}
    spec: dict[str, Any] = {"selector": {"matchLabels": labels}, "template": template}
    spec |= {} if kind == "DaemonSet" else {"replicas": len(nodes)}
    if kind == "Deployment":
        labels = {**labels, "pod-template-hash": "7d4b9"}
        owner |= {"kind": "ReplicaSet", "name": f"{name}-7d4b9"}
    pods = [
        saved(
            *("Pod", f"{owner['name']}-{number if kind == 'StatefulSet' else node}", namespace),
            metadata={"labels": labels, "ownerReferences": [owner]},
            spec={**template["spec"], "nodeName": node},
            status={"phase": "Running", "conditions": READY},
        )
        for number, node in enumerate(nodes)
    ]
    return [saved(kind, name, namespace, spec=spec), *pods]


def saved_list(items: list[dict[str, Any]]) -> dict[str, Any]:
    """As `kubectl get -A -o json` gives it, with the namespaces too."""
    names = sorted({item["metadata"].get("namespace") for item in items} - {None})
    namespaces = [saved("Namespace", name) for name in names]
    return {"apiVersion": "v1", "kind": "List", "items": [*items, *namespaces]}


def kubernetes_sample() -> dict[str, Any]:
    """Three zones, of which c is the smallest, and an API that must spread over them."""
    zone = "topology.kubernetes.io/zone"
    spread = {"topologyKey": zone, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    spread |= {"labelSelector": {"matchLabels": {"app": "api"}}}
    nodes = [
        f"{letter}{n}" for letter, count in {"a": 5, "b": 5, "c": 3}.items() for n in range(count)
    ]
    whole, some = {"cpu": "1", "memory": "2Gi"}, [name for name in nodes if name[1] in "01"]
    return saved_list(
        [
            *(saved_node(name, "7910m", {zone: name[0]}) for name in nodes),
            *saved_workload("DaemonSet", "system/logs", nodes, whole | {"cpu": "250m"}),
            *saved_workload("StatefulSet", "data/queue", nodes, whole),
            *saved_workload(
                "Deployment", "shop/api", some, whole, topologySpreadConstraints=[spread]
            ),
        ]
    )


def small_sample() -> dict[str, Any]:
    """Three nodes, each with a pod of the Deployment in api.yaml."""
    nodes = ["n0", "n1", "n2"]
    return saved_list(
        [
            *(saved_node(name, "8", {}) for name in nodes),
            *saved_workload("Deployment", "shop/api", nodes, {"cpu": "1"}),
            *saved_workload("Deployment", "system/dns", nodes, {"cpu": "1"}),
        ]
    )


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
