"""Random workloads with budgets on a few nodes, some of which are then lost."""

from random_releases import HOSTNAME, ZONE, Case, thing

UNREACHABLE = "node.kubernetes.io/unreachable"


class LossCase(Case):
    """`spare` more nodes make room, and fewer leave pods pending."""

    def __init__(self, seed, spare=1):
        super().__init__(seed)
        chance = self.chance
        self.nodes = [self._node(n) for n in range(max(chance.randint(3, 6) + spare, 2))]
        kinds = ["Deployment"] * 6 + ["StatefulSet"] * 2 + ["DaemonSet", "Job"]
        count = chance.randint(2, 5) - min(spare, 0)
        self.claims, self.dead = [], [self.nodes[-1]["metadata"]["name"]] * bool(self.dead)
        self.before = [self._workload(chance.choice(kinds), f"w{n}") for n in range(count)]
        self.before += [self._budget(item) for item in self.before if chance.random() < 0.3]
        self.before[:0] = self.claims
        if chance.random() < 0.3:
            self.before.append(self._fragile())
        self.event = chance.choice(["drain", "drain", "fail", "fail", "delete"])
        zone = chance.choice(self.nodes)["metadata"]["labels"][ZONE]
        lost = [node for node in self.nodes if node["metadata"]["labels"][ZONE] == zone]
        if chance.random() < 0.6:
            lost = chance.sample(self.nodes, chance.choice([1, 1, 2]))
        self.lost = [node["metadata"]["name"] for node in lost]

    def _template(self, kind, name):
        chance, template = self.chance, super()._template(kind, name)
        spec = template["spec"]
        for spread in spec.get("topologySpreadConstraints", ()):
            spread["maxSkew"] = chance.choice([1, 1, 2])
            spread["nodeTaintsPolicy"] = chance.choice(["Honor", "Ignore"])
        if kind != "DaemonSet" and chance.random() < 0.08:
            spec["nodeSelector"][ZONE] = chance.choice("ab")
        if chance.random() < 0.05:
            spec["tolerations"] = [
                {"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute"}
            ]
        return template

    def _fragile(self):
        """A workload whose pods an eviction harms."""
        harm = self.chance.choice(["bare", "no retry", "comes back", "hostPath"])
        template = self._template("Job", "fragile")
        if harm == "bare":
            pod = thing("Pod", "fragile", self.name, spec=template["spec"])
            return pod | {"metadata": pod["metadata"] | template["metadata"]}
        if harm == "comes back":
            template["spec"]["tolerations"] = [{"operator": "Exists"}]
        if harm == "hostPath":
            template["spec"]["volumes"] = [{"name": "data", "hostPath": {"path": "/data"}}]
            template["spec"]["containers"][0]["volumeMounts"] = [
                {"name": "data", "mountPath": "/d"}
            ]
        spec = {
            "template": template,
            "parallelism": 1,
            "backoffLimit": 0 if harm == "no retry" else 99,
        }
        return thing("Job", "fragile", self.name, spec=spec)

    def _budget(self, item):
        chance, name = self.chance, item["metadata"]["name"]
        limits = [{"maxUnavailable": n} for n in (1, 1, 1, 2, "25%", 0)]
        limits += [{"minAvailable": n} for n in (1, 1, 2, "50%", "100%")]
        selector = {"app": name} if chance.random() < 0.9 else {"version": "1"}
        spec = {"selector": {"matchLabels": selector}, **chance.choice(limits)}
        return thing("PodDisruptionBudget", name, self.name, spec=spec)

    def price_list(self):
        rows = [
            f"{name},{cpus},{memory}Gi,20,{price},{zone},{self.name}"
            for name, cpus, memory, price in (("small", 3, 6, 1), ("large", 8, 12, 2.4))
            for zone in "abc"
        ]
        return "\n".join(["name,cpus,mem,pods,price,zone,case", *rows])

    def bought(self, kind, number):
        """The node for a type's name, such as `small (zone=a)`."""
        node, is_small = self._node(100 + number), kind.startswith("small")
        room = {"cpu": "3" if is_small else "8", "memory": "6Gi" if is_small else "12Gi"}
        node["status"]["allocatable"] |= room
        node["metadata"]["labels"] |= {ZONE: kind[-2], HOSTNAME: node["metadata"]["name"]}
        return node
