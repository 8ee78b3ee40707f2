"""Small clusters and manifests for the tests of releases."""

from random_releases import HOSTNAME, REQUIRED, ZONE, thing
from snapshots import listing, namespace, node

from resalg import planning, read_snapshot

UNREADY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}


def nodes(*cpus, **more):
    """n0, n1, ... in the zones a, b, c, a, ..."""
    return [
        node(f"n{n}", {"cpu": str(cpu)}, labels={HOSTNAME: f"n{n}", ZONE: "abc"[n % 3]}, **more)
        for n, cpu in enumerate(cpus)
    ]


def unreachable(item):
    taints = [
        {"key": "node.kubernetes.io/unreachable", "effect": e} for e in ("NoSchedule", "NoExecute")
    ]
    conditions = [{"type": "Ready", "status": "Unknown"}]
    return item | {
        "spec": {"taints": taints},
        "status": item["status"] | {"conditions": conditions},
    }


def spec(cpu=1, limits=None, port=None, **more):
    resources = {"requests": {"cpu": str(cpu)} if cpu else {}, "limits": limits or {}}
    ports = [{"hostPort": port}] if port else []
    return {"containers": [{"name": "main", "resources": resources, "ports": ports}], **more}


def apart(app="web", key=HOSTNAME, side="podAntiAffinity"):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {side: {REQUIRED: [term]}}


def claiming(name):
    return [{"persistentVolumeClaim": {"claimName": name}}]


def workload(kind="Deployment", name="web", pod=None, namespace="shop", hook=None, **fields):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod or spec()}
    item = thing(kind, name, namespace, spec={"template": template, **fields})
    if hook:
        item["metadata"]["annotations"] = {"helm.sh/hook": hook}
    return item


def rolling(surge, unavailable):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def running(on, kind="Deployment", name="web", pod=None):
    """A pod on each of some nodes, by number. None makes one that waits."""
    pods = []
    for ordinal, number in enumerate(on):
        place = {} if number is None else {"nodeName": f"n{number}"}
        item = thing("Pod", f"{name}-{ordinal}", "shop", spec=(pod or spec()) | place)
        owner = {"kind": kind, "name": name, "controller": True}
        item["metadata"] |= {"labels": {"app": name}, "ownerReferences": [owner]}
        pods.append(item)
    return pods


def quota(name="team", scope=None, **hard):
    amounts = {key.replace("_", "."): str(amount) for key, amount in hard.items()}
    return thing("ResourceQuota", name, "shop", spec={"hard": amounts, **(scope or {})})


def autoscaler(least, most, name="web"):
    target = {"kind": "Deployment", "name": name}
    fields = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    return thing("HorizontalPodAutoscaler", name, "shop", spec=fields)


def snapshot_of(*items):
    """With a Namespace, which shows that more than nodes and pods were asked for."""
    return read_snapshot(listing(namespace("shop"), *items), assume_empty=True)


def fit(saved, *manifests, **options):
    return planning.fit(snapshot_of(*saved), list(manifests), **options)


def counts(rollout):
    return rollout.verdict, *(outcome.placed for outcome in rollout.workloads)
