"""A made-up Kubernetes cluster at the documented limit of 5,000 nodes and 150,000 pods."""

import random
from collections import Counter

ZONE, HOSTNAME = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
DEFAULT_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
    for key in ("not-ready", "unreachable")
]


def node(number):
    amounts = {"cpu": "47810m", "memory": "195035136Ki", "pods": "110", "hugepages-2Mi": "0"}
    labels = {
        HOSTNAME: f"node-{number}",
        ZONE: "abc"[number % 3],
        "topology.kubernetes.io/region": "north",
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "large",
        "pool": f"pool-{number // 3 % 4}",
    }
    status = {"allocatable": amounts, "capacity": amounts}
    status["conditions"] = [{"type": "Ready", "status": "True"}]
    return {
        "kind": "Node",
        "metadata": {"name": labels[HOSTNAME], "labels": labels},
        "status": status,
    }


def pod(name, namespace, labels, owner, node_number, requests, **spec):
    container = {
        "name": "app",
        "image": f"registry/{owner[1]}:1",
        "resources": {"requests": requests},
    }
    return {
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "labels": labels,
            "ownerReferences": [{"kind": owner[0], "name": owner[1], "controller": True}],
        },
        "spec": {
            "nodeName": f"node-{node_number}",
            "containers": [container],
            "tolerations": DEFAULT_TOLERATIONS,
            "volumes": [{"name": f"kube-api-access-{name[-5:]}", "projected": {}}],
            **spec,
        },
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    }


def rules_for(number, app):
    """A sixth of the workloads spread over zones, and a sixth keep apart by node."""
    selector = {"labelSelector": {"matchLabels": {"app.kubernetes.io/name": app}}}
    if number % 6 == 0:
        spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
        return {"topologySpreadConstraints": [spread | selector]}
    if number % 6 == 1:
        return {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOSTNAME} | selector]}}}
    return {}


def snapshot(nodes=5000, pods=150_000):
    chance, items = random.Random(0), [node(number) for number in range(nodes)]
    for number in range(nodes):
        term = {
            "matchFields": [
                {"key": "metadata.name", "operator": "In", "values": [f"node-{number}"]}
            ]
        }
        affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
        owner, requests = ("DaemonSet", "logs"), {"cpu": "100m", "memory": "200Mi"}
        items.append(
            pod(
                f"logs-{number}",
                "system",
                {"app": "logs"},
                owner,
                number,
                requests,
                affinity=affinity,
            )
        )
    placed, workload = nodes, 0
    while placed < pods:
        app, revision = f"app-{workload}", f"{chance.getrandbits(40):010x}"
        labels = {"app.kubernetes.io/name": app, "app.kubernetes.io/managed-by": "Helm"}
        labels |= {"team": f"team-{workload % 50}", "pod-template-hash": revision}
        requests = {"cpu": f"{chance.choice([100, 250, 500, 1000, 2000])}m"}
        requests["memory"] = f"{chance.choice([256, 512, 1024, 4096])}Mi"
        replicas = min(chance.choice([2, 3, 3, 6, 12, 30, 120]), pods - placed)
        for number in range(placed, placed + replicas):
            owner, rules = ("ReplicaSet", f"{app}-{revision}"), rules_for(workload, app)
            name = f"{app}-{revision}-{number:05x}"
            items.append(
                pod(name, labels["team"], labels, owner, number % nodes, requests, **rules)
            )
        placed, workload = placed + replicas, workload + 1
    return {"kind": "List", "items": items}


def release(cluster, verdict):
    """New versions of 20 of the snapshot's workloads, with 25 pods each where they had 30."""
    sizes = Counter((item.task.namespace, item.task.owner) for item in cluster.running())
    manifests = []
    for namespace, owner in [key for key, size in sizes.items() if size == 30][:20]:
        app = owner.removeprefix("Deployment/")
        container = {"name": "app", "resources": {"requests": {"cpu": "1", "memory": "2Gi"}}}
        spec = {"containers": [container], **rules_for(int(app.removeprefix("app-")), app)}
        template = {"metadata": {"labels": {"app.kubernetes.io/name": app}}, "spec": spec}
        metadata = {"name": app, "namespace": namespace}
        manifests.append(
            {
                "kind": "Deployment",
                "metadata": metadata,
                "spec": {"replicas": 25, "template": template},
            }
        )
    last = manifests[-1]
    if verdict == "short":
        last["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "99"
    if verdict == "unknown":  # the new pods keep out of the old ones' region, which has every node
        old = {"labelSelector": {"matchLabels": last["spec"]["template"]["metadata"]["labels"]}}
        term = old | {"topologyKey": "topology.kubernetes.io/region"}
        term["mismatchLabelKeys"] = ["pod-template-hash"]
        last["spec"]["template"]["spec"]["affinity"] = {"podAntiAffinity": {REQUIRED: [term]}}
    return manifests
