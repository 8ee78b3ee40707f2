"""A made-up Kubernetes cluster at the documented limit of 5,000 nodes and 150,000 pods."""

import random
from collections import Counter

ZONE, HOSTNAME = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
DEFAULT_TOLERATIONS = [
    {
        "key": f"node.kubernetes.io/{key}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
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


def deployment_of(pod, name, replicas):
    labels = {k: v for k, v in pod["metadata"]["labels"].items() if k != "pod-template-hash"}
    added = "nodeName", "tolerations", "volumes"
    spec = {key: value for key, value in pod["spec"].items() if key not in added}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": pod["metadata"]["namespace"]},
        "spec": {"replicas": replicas, "template": {"metadata": {"labels": labels}, "spec": spec}},
    }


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
    deployments = []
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
        deployments.append(deployment_of(items[-1], app, replicas))
        placed, workload = placed + replicas, workload + 1
    names = ["system", *(f"team-{number}" for number in range(50))]
    namespaces = [{"kind": "Namespace", "metadata": {"name": name}} for name in names]
    return {"kind": "List", "items": [*items, *namespaces, *deployments]}


def tightened(saved, room):
    """The snapshot, with each node's cpus cut to `room(number, cpus in use)`."""
    used = Counter()
    for item in saved["items"]:
        if item["kind"] == "Pod":
            cpus = item["spec"]["containers"][0]["resources"]["requests"]["cpu"]
            used[item["spec"]["nodeName"]] += int(cpus.removesuffix("m")) / 1000
    for number, item in enumerate(item for item in saved["items"] if item["kind"] == "Node"):
        cpus = room(number, used[item["metadata"]["name"]])
        item["status"]["allocatable"]["cpu"] = f"{round(cpus * 1000)}m"
    return saved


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


def price_list(sizes=200):
    """A row for each size and zone."""
    chance, rows = random.Random(0), ["name,cpus,mem,pods,zone,price"]
    for number in range(sizes):
        cpus = chance.choice([2, 4, 8, 16, 32, 48, 64, 96])
        memory = cpus * chance.choice([2, 4, 8]) - number / 100
        price = (0.03 * cpus + 0.004 * memory) * chance.uniform(0.9, 1.5)
        rows += [f"t{number},{cpus},{memory:.2f}Gi,110,{zone},{price:.4f}" for zone in "abc"]
    return "\n".join(rows)


def workloads(count=500):
    chance, manifests = random.Random(0), []
    for number in range(count):
        app = f"new-{number}"
        requests = {
            "cpu": f"{chance.randint(1, 40) * 100}m",
            "memory": f"{chance.randint(1, 64) * 128}Mi",
        }
        spec = {"containers": [{"name": "app", "resources": {"requests": requests}}]}
        template = {"metadata": {"labels": {"app.kubernetes.io/name": app}}}
        template["spec"] = spec | rules_for(number, app)
        spec = {"replicas": chance.choice([2, 3, 3, 6, 12, 30]), "template": template}
        manifests.append({"kind": "Deployment", "metadata": {"name": app}, "spec": spec})
    return manifests
