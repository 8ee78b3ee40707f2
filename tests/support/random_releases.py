"""Random workloads on a few nodes, and a release that changes them.

Each case has a namespace and nodes of its own, so that many can share one control plane.
"""

import copy
import random

ZONE, HOSTNAME = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
VERSIONS = {"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1"}
VERSIONS |= {"Job": "batch/v1", "HorizontalPodAutoscaler": "autoscaling/v2"}
VERSIONS |= {"PodDisruptionBudget": "policy/v1"}
ATTACHED_FOR_IT = "volumes.kubernetes.io/controller-managed-attach-detach"
RESTRICTED = {"runAsNonRoot": True, "allowPrivilegeEscalation": False}
RESTRICTED |= {"capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}
PRIORITIES = {"low": -5, "mid": 10, "high": 100, "polite": 50}


def thing(kind, name, namespace=None, version=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    version = version or VERSIONS.get(kind, "v1")
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def _storage_class(name, **fields):
    fields |= {"provisioner": "example.com/disks", "volumeBindingMode": "WaitForFirstConsumer"}
    return thing("StorageClass", name, version="storage.k8s.io/v1", **fields)


CLASSES = [
    thing("PriorityClass", name, version="scheduling.k8s.io/v1", value=value)
    | ({"preemptionPolicy": "Never"} if name == "polite" else {})
    for name, value in PRIORITIES.items()
] + [
    _storage_class("zonal"),
    _storage_class(
        "two-zones",
        allowedTopologies=[{"matchLabelExpressions": [{"key": ZONE, "values": ["a", "b"]}]}],
    ),
]


class Case:
    def __init__(self, seed):
        self.chance, self.name = random.Random(seed), f"case-{seed}"
        self.has_priorities = self.chance.random() < 0.5
        self.nodes = [self._node(n) for n in range(self.chance.randint(3, 6))]
        self.claims = []  # that Deployments name
        # Both come about once the first workloads run:
        self.dead = [self.nodes[-1]["metadata"]["name"]] * (self.chance.random() < 0.2)
        self.level = self.chance.choice([None] * 6 + ["baseline", "baseline", "restricted"])
        kinds = ["Deployment"] * 3 + ["StatefulSet"] * 2 + ["DaemonSet"] * 2
        self.before = [
            self._workload(self.chance.choice(kinds), f"w{n}")
            for n in range(self.chance.randint(2, 4))
        ]
        changed = self.chance.sample(self.before, self.chance.randint(1, 2))
        self.before[:0] = self.claims
        self.release = [self._next_version(item) for item in changed]
        if self.chance.random() < 0.5:
            self.claims = []
            fresh = self._workload(self.chance.choice(["Job"] * 4 + kinds), "fresh")
            self.release += [*self.claims, fresh]
        self.autoscalers = [
            self._autoscaler(item)
            for item in self.release
            if item["kind"] == "Deployment" and self.chance.random() < 0.15
        ]

    def _node(self, number):
        name, cpus = f"{self.name}-{number}", self.chance.choice([3, 4, 6])
        room = {"cpu": str(cpus), "memory": f"{self.chance.choice([4, 6, 8])}Gi", "pods": "20"}
        status = {"allocatable": room, "capacity": room}
        node = thing(
            "Node", name, status=status | {"conditions": [{"type": "Ready", "status": "True"}]}
        )
        node["metadata"]["annotations"] = {ATTACHED_FOR_IT: "true"}
        node["metadata"]["labels"] = {"case": self.name, HOSTNAME: name, ZONE: "abc"[number % 3]}
        return node

    def _resources(self, is_small):
        cpu = self.chance.choice([100, 250, 500] if is_small else [250, 500, 1000, 1500, 2000])
        memory = self.chance.choice([128, 512, 1024] if is_small else [256, 1024, 2048, 3072])
        times = self.chance.choice([1, 1, 2, 3])
        resources = {"requests": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}}
        if self.chance.random() < 0.9:
            resources["limits"] = {"cpu": f"{cpu * times}m", "memory": f"{memory * times}Mi"}
        return resources

    def _rules(self, name):
        selector = {"labelSelector": {"matchLabels": {"app": name}}}
        term = {"topologyKey": self.chance.choice([ZONE, HOSTNAME, HOSTNAME])} | selector
        spread = term | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        near = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "w0"}}}
        return self.chance.choice(
            [{}] * 4
            + [{"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}]
            + [{"affinity": {"podAffinity": {REQUIRED: [near]}}}]
            + [{"topologySpreadConstraints": [spread]}]
            + [{"topologySpreadConstraints": [spread | {"matchLabelKeys": ["version"]}]}]
        )

    def _template(self, kind, name):
        is_daemon = kind == "DaemonSet"
        container = {"name": "main", "image": "app", "resources": self._resources(is_daemon)}
        if self.chance.random() < (0.3 if is_daemon else 0.1):
            container["ports"] = [{"containerPort": 80, "hostPort": 8000 + ord(name[-1])}]
        container["securityContext"] = self.chance.choice(
            [RESTRICTED] * 6 + [{}, {"privileged": True}]
        )
        spec = {"containers": [container], "nodeSelector": {"case": self.name}}
        if is_daemon and self.chance.random() < 0.4:
            spec["tolerations"] = [{"operator": "Exists"}]
        spec |= {} if is_daemon else self._rules(name)
        if self.has_priorities and self.chance.random() < 0.75:
            spec["priorityClassName"] = self.chance.choice(list(PRIORITIES))
        if kind == "Job":
            spec["restartPolicy"] = "Never"
        return {"metadata": {"labels": {"app": name, "version": "1"}}, "spec": spec}

    def _workload(self, kind, name):
        chance, spec = self.chance, {"template": self._template(kind, name)}
        if kind == "Job":
            spec |= {"parallelism": chance.randint(1, 4), "completions": 4, "backoffLimit": 99}
            spec["completionMode"] = chance.choice(["Indexed", "NonIndexed"])
            return thing(kind, name, self.name, spec=spec)
        spec["selector"] = {"matchLabels": {"app": name}}
        if kind != "DaemonSet":
            spec["replicas"] = chance.randint(1, 4)
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        if kind == "Deployment" and chance.random() < 0.25:
            spec["replicas"] = chance.choice([1, 1, 1, 2])
            claim["storageClassName"] = "zonal"
            self.claims.append(thing("PersistentVolumeClaim", name, self.name, spec=claim))
            volume = {"name": "data", "persistentVolumeClaim": {"claimName": name}}
            spec["template"]["spec"]["volumes"] = [volume]
        if kind == "StatefulSet":
            spec["podManagementPolicy"] = chance.choice(["OrderedReady", "Parallel"])
            claim["storageClassName"] = chance.choice(["zonal"] * 8 + ["two-zones"] * 4 + ["none"])
            claims = [{"metadata": {"name": "data"}, "spec": claim}]
            spec["volumeClaimTemplates"] = claims * (chance.random() < 0.7)
        return thing(kind, name, self.name, spec=spec)

    def _next_version(self, item):
        chance, item = self.chance, copy.deepcopy(item)
        spec, kind = item["spec"], item["kind"]
        template = spec["template"]
        if chance.random() < 0.8:  # else only its count and its strategy may change
            if chance.random() < 0.2:
                template = spec["template"] = self._template(kind, item["metadata"]["name"])
            elif chance.random() < 0.5:
                template["spec"]["containers"][0]["resources"] = self._resources(
                    kind == "DaemonSet"
                )
            template["metadata"]["labels"]["version"] = "2"
        if "replicas" in spec:
            spec["replicas"] = max(spec["replicas"] + chance.choice([-1, 0, 0, 1, 2]), 1)
        surging, in_place = (
            {"maxSurge": 1, "maxUnavailable": 0},
            {"maxSurge": 0, "maxUnavailable": 1},
        )
        rolling = {
            "Deployment": [{}, surging, in_place, {"maxSurge": "100%", "maxUnavailable": "50%"}],
            "StatefulSet": [{"partition": n} for n in (0, 0, 1, 2)],
            "DaemonSet": [
                in_place,
                {"maxUnavailable": "50%"},
                surging,
                surging | {"maxSurge": "50%"},
            ],
        }[kind]
        key, other = (
            ("strategy", "Recreate") if kind == "Deployment" else ("updateStrategy", "OnDelete")
        )
        spec[key] = {"type": "RollingUpdate", "rollingUpdate": chance.choice(rolling)}
        if chance.random() < 0.1:
            spec[key] = {"type": other}
        return item

    def _autoscaler(self, item):
        name, least = item["metadata"]["name"], self.chance.randint(2, 5)
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
        spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": 9}
        return thing("HorizontalPodAutoscaler", name, self.name, spec=spec)

    def policies(self, pods):
        """Perhaps a quota near what these pods use, and perhaps a LimitRange."""
        chance, found = self.chance, []
        if chance.random() < 0.4:
            side, name = (
                chance.choice(["limits", "limits", "requests"]),
                chance.choice(["cpu", "memory"]),
            )
            stated = [pod["spec"]["containers"][0]["resources"].get(side, {}) for pod in pods]
            used = sum(_amount(each.get(name, "0")) for each in stated)
            hard = f"{used + chance.choice([0, 1000, 3000, 9000])}{'m' if name == 'cpu' else 'Mi'}"
            spec = {"hard": {f"{side}.{name}": hard}}
            if chance.random() < 0.2:
                spec = {"hard": {"pods": str(len(pods) + chance.randint(0, 3))}}
            if self.has_priorities and chance.random() < 0.3:
                scope = {"scopeName": "PriorityClass", "operator": "NotIn", "values": ["high"]}
                spec["scopeSelector"] = {"matchExpressions": [scope]}
            found.append(thing("ResourceQuota", "team", self.name, spec=spec))
        if chance.random() < 0.2:
            limit = chance.choice(
                [
                    {"type": "Container", "max": {"memory": "4Gi"}},
                    {"type": "Container", "default": {"cpu": "1", "memory": "2Gi"}},
                    {"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}},
                    {"type": "Pod", "min": {"cpu": "200m"}},
                ]
            )
            found.append(thing("LimitRange", "team", self.name, spec={"limits": [limit]}))
        return found


def _amount(quantity):
    """In millicores or MiB, from the forms that the API server gives these cases' amounts."""
    number = quantity.rstrip("mMGi")
    return int(number) * {"": 1000, "m": 1, "Mi": 1, "Gi": 1024}[quantity[len(number) :]]
