"""Random Kubernetes clusters and pods, rich in placement rules."""

ZONE, HOSTNAME = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NAMESPACES = {"default": {}, "shop": {"team": "a"}, "data": {"team": "b"}}
TAINTS = [
    {"key": "dedicated", "value": "db", "effect": "NoSchedule"},
    {"key": "spot", "effect": "NoExecute"},
    {"key": "soft", "effect": "PreferNoSchedule"},
    {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"},
]
TOLERATIONS = [
    {"operator": "Exists"},
    {"operator": "Exists", "effect": "NoSchedule"},
    {"key": "dedicated", "value": "db"},
    {"key": "dedicated"},
    {"key": "spot", "operator": "Exists", "effect": "NoExecute"},
    {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
]
NODE_EXPRESSIONS = [
    {"key": ZONE, "operator": "In", "values": ["a", "b"]},
    {"key": ZONE, "operator": "NotIn", "values": ["a"]},
    {"key": "gen", "operator": "Gt", "values": ["3"]},
    {"key": "gen", "operator": "Lt", "values": ["9"]},
    {"key": "ssd", "operator": "Exists"},
    {"key": "ssd", "operator": "DoesNotExist"},
]


def thing(kind, name, namespace=None, labels=None, **fields):
    metadata = {"name": name, "labels": labels or {}} | (
        {"namespace": namespace} if namespace else {}
    )
    group = {"PriorityClass": "scheduling.k8s.io/", "RuntimeClass": "node.k8s.io/"}.get(kind, "")
    return {"apiVersion": f"{group}v1", "kind": kind, "metadata": metadata, **fields}


# What admission draws on. No class may preempt, so a nomination is never withdrawn.
CLASSES = [
    *(thing("Namespace", name, labels=labels) for name, labels in NAMESPACES.items()),
    thing("PriorityClass", "low", value=1, globalDefault=True, preemptionPolicy="Never"),
    thing("PriorityClass", "mid", value=5, preemptionPolicy="Never"),
    thing("PriorityClass", "high", value=9, preemptionPolicy="Never"),
    thing(
        "RuntimeClass",
        "sandbox",
        handler="sandbox",
        overhead={"podFixed": {"cpu": "750m"}},
        scheduling={"nodeSelector": {"ssd": "true"}, "tolerations": [TOLERATIONS[4]]},
    ),
    thing(
        "LimitRange",
        "defaults",
        "data",
        spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "1", "memory": "1Gi"}}]},
    ),
]


def some(chance, options, likelihood):
    return [option for option in options if chance.random() < likelihood]


def node(chance, name):
    labels = {HOSTNAME: name, "gen": chance.choice(["2", "5", "10", "old"])}
    labels |= {ZONE: chance.choice("abc")} if chance.random() < 0.9 else {}
    labels |= dict(some(chance, [("ssd", "true")], 0.6))
    amounts = {"cpu": chance.choice(["2", "3920m", "8"]), "memory": chance.choice(["8G", "16Gi"])}
    amounts |= {"pods": chance.choice(["6", "20"])}
    amounts |= dict(some(chance, [("nvidia.com/gpu", "2"), ("amd.com/gpu", "1")], 0.2))
    spec = {"taints": some(chance, TAINTS, 0.06), "unschedulable": chance.random() < 0.06}
    if spec["unschedulable"]:  # as the node controller would, which the scheduler check doesn't run
        cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
        spec["taints"] = [*spec["taints"], cordon]
    return thing(
        "Node", name, labels=labels, spec=spec, status={"allocatable": amounts, "capacity": amounts}
    )


def pod_term(chance, app, between_namespaces):
    selector = chance.choice(
        [
            *[{"matchLabels": {"app": app}}] * 4,
            {"matchLabels": {"app": chance.choice("xyz")}},
            {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["x"]}]},
            {},
        ]
    )
    term = {"labelSelector": selector, "topologyKey": chance.choice([ZONE, HOSTNAME])}
    term |= dict(some(chance, [("matchLabelKeys", ["rev"])], 0.15))
    if between_namespaces:
        others = chance.choice([{}, {"matchLabels": {"team": "a"}}])
        term |= dict(some(chance, [("namespaces", ["data"]), ("namespaceSelector", others)], 0.12))
    return term


def spread(chance, app, key):
    options = [("minDomains", 3), ("nodeAffinityPolicy", "Ignore"), ("nodeTaintsPolicy", "Honor")]
    fixed = {
        "topologyKey": key,
        "maxSkew": chance.choice([1, 1, 2]),
        "whenUnsatisfiable": "DoNotSchedule",
    }
    return pod_term(chance, app, False) | fixed | dict(some(chance, options, 0.2))


def container(chance, name, richness):
    amounts = {
        "cpu": chance.choice(["250m", "500m", "1", "2"]),
        "memory": chance.choice(["1G", "2Gi"]),
    }
    resources = (
        {chance.choice(["requests", "requests", "limits"]): amounts}
        if chance.random() < 0.9
        else {}
    )
    for maker in some(chance, ["nvidia.com/gpu", "amd.com/gpu"], 0.1 * richness):
        resources["limits"] = resources.get("limits", {}) | {maker: "1"}
    return {"name": name, "image": "app", "resources": resources}


def pod(chance, name, richness=0.3):
    """`richness` is how likely each sort of rule is."""
    app, main = chance.choice("xyz"), container(chance, "main", richness)
    port = {
        "containerPort": 80,
        "hostPort": 80,
        "hostIP": chance.choice(["", "10.0.0.1", "10.0.0.2"]),
    }
    main["ports"] = some(chance, [port], richness / 3)
    init = container(chance, "init", 0) | dict(some(chance, [("restartPolicy", "Always")], 0.5))
    terms = [
        {"matchExpressions": chance.sample(NODE_EXPRESSIONS, 1)}
        for _ in range(chance.randint(1, 2))
    ]
    affinities = [
        ("nodeAffinity", {REQUIRED: {"nodeSelectorTerms": terms}}),
        ("podAntiAffinity", {REQUIRED: [pod_term(chance, app, True)]}),
    ]
    near = (
        "podAffinity",
        {REQUIRED: [pod_term(chance, app, True) for _ in range(chance.randint(1, 2))]},
    )
    claim = {
        "name": "v",
        "persistentVolumeClaim": {"claimName": chance.choice(["by-label", "by-term"])},
    }
    spec = {
        "containers": [main],
        "initContainers": some(chance, [init], richness / 2),
        "tolerations": some(chance, TOLERATIONS, richness / 2),
        "affinity": dict(some(chance, affinities, richness) + some(chance, [near], richness / 2)),
        "topologySpreadConstraints": [
            spread(chance, app, key) for key in some(chance, [ZONE, HOSTNAME], richness)
        ],
        **dict(some(chance, [("priorityClassName", chance.choice(["mid", "high"]))], 0.5)),
        **dict(some(chance, [("runtimeClassName", "sandbox")], richness / 4)),
    }
    namespace = chance.choice(["default", "default", "default", "shop", "data"])
    spec["volumes"] = some(chance, [claim], richness / 2 * (namespace == "default"))
    return thing("Pod", name, namespace, {"app": app, "rev": chance.choice("12")}, spec=spec)


def volumes(chance):
    """One that its zone labels bind, and one that its node affinity does."""
    terms = [{"matchExpressions": [chance.choice(NODE_EXPRESSIONS)]}]
    label = chance.choice([ZONE, "failure-domain.beta.kubernetes.io/zone"])
    for name, labels, more in (
        ("by-label", {label: chance.choice(["a", "b__c"])}, {}),
        ("by-term", {}, {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}),
    ):
        size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadWriteMany"]}
        source = {
            "nfs": {"server": "files", "path": "/"},
            "claimRef": {"namespace": "default", "name": name},
        }
        yield thing(
            "PersistentVolume", name, labels=labels, spec={"capacity": size} | modes | source | more
        )
        spec = modes | {"resources": {"requests": size}, "volumeName": name}
        claim = thing("PersistentVolumeClaim", name, "default", spec=spec)
        claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        yield claim


def cluster(chance, richness=0.3, most_nodes=7, pods_a_node=2):
    """Its objects, but for the classes. Pods are bound at random, so some break their rules."""
    names = [f"n{number}" for number in range(chance.randint(2, most_nodes))]
    items = [*(node(chance, name) for name in names), *volumes(chance)]
    for number in range(chance.randint(0, pods_a_node * len(names))):
        items.append(bound := pod(chance, f"old-{number}", richness / 2))
        bound["spec"]["nodeName"] = chance.choice(names)
        owner = {
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "name": "r",
            "uid": "1",
            "controller": True,
        }
        bound["metadata"]["ownerReferences"] = [owner]
        if chance.random() < 0.08:
            bound["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    return items
