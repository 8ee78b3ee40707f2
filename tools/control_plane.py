"""etcd, an API server and the real scheduler, on loopback, with nodes that are only API objects."""

import contextlib
import http.client
import http.server
import json
import queue
import secrets
import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
COLLECTIONS = {
    "Namespace": "namespaces",
    "PriorityClass": "priorityclasses",
    "RuntimeClass": "runtimeclasses",
    "LimitRange": "limitranges",
    "Node": "nodes",
    "PersistentVolume": "persistentvolumes",
    "PersistentVolumeClaim": "persistentvolumeclaims",
    "Pod": "pods",
    "StorageClass": "storageclasses",
    "ResourceQuota": "resourcequotas",
    "HorizontalPodAutoscaler": "horizontalpodautoscalers",
    "Deployment": "deployments",
    "ReplicaSet": "replicasets",
    "StatefulSet": "statefulsets",
    "DaemonSet": "daemonsets",
    "Job": "jobs",
    "PodDisruptionBudget": "poddisruptionbudgets",
    "VolumeAttachment": "volumeattachments",
}
IN_THE_WAY = ("ServiceAccount", "TaintNodesByCondition", "StorageObjectInUseProtection")
# Not those that would act on nodes that never report.
CONTROLLERS = (
    *("deployment", "replicaset", "statefulset", "daemonset", "job", "resourcequota"),
    *("horizontalpodautoscaling", "persistentvolume-binder", "disruption"),
    *("taint-eviction-controller", "attachdetach"),
)
NOW = {"gracePeriodSeconds": 0}


def unused_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def collection_of(item: Json) -> str:
    root = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
    namespace = item["metadata"].get("namespace")
    return root + f"/namespaces/{namespace}" * bool(namespace) + f"/{COLLECTIONS[item['kind']]}"


def path_of(item: Json) -> str:
    return f"{collection_of(item)}/{item['metadata']['name']}"


class ControlPlane:
    """The scheduler asks an extender about the nodes that pass its filters. Ours notes them, and
    lets through only the one that the caller wants."""

    def __init__(self, port: int, folder: Path, token: str) -> None:
        trusted = ssl.create_default_context(cafile=folder / "apiserver.crt")
        self.connection = http.client.HTTPSConnection("127.0.0.1", port, context=trusted)
        self.token, self.wanted = token, {}
        self.offered: dict[str, queue.SimpleQueue[list[str]]] = {}

    def send(self, method: str, path: str, body: Json | None = None) -> Json:
        form = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": f"application/{form}"}
        self.connection.request(method, path, None if body is None else json.dumps(body), headers)
        with self.connection.getresponse() as response:
            reply = json.load(response)
        if response.status >= 400:
            raise OSError(f"{method} {path}: {reply.get('message')}")
        return reply

    def create(self, item: Json) -> Json:
        """Returns the object as the API server has completed it."""
        metadata = {k: v for k, v in item["metadata"].items() if k != "deletionTimestamp"}
        made = self.send("POST", collection_of(item), item | {"metadata": metadata})
        if "deletionTimestamp" in item["metadata"]:
            made = self.send("DELETE", path_of(item), {"gracePeriodSeconds": 9999})
        return made

    def clear(self, namespaces: list[str]) -> None:
        for namespace in namespaces:
            self.send("DELETE", f"/api/v1/namespaces/{namespace}/pods", NOW)
        self.send("DELETE", "/api/v1/namespaces/default/persistentvolumeclaims", NOW)
        for collection in ("persistentvolumes", "nodes"):
            self.send("DELETE", f"/api/v1/{collection}", NOW)

    def submit(self, pod: Json, node: str | None, keep: bool = False) -> list[str]:
        """The feasible nodes. The pod is bound to `node` if that is one, and else deleted."""
        name = pod["metadata"]["name"]
        self.offered[name], self.wanted[name] = queue.SimpleQueue(), node
        self.create(pod)
        while True:
            now = self.send("GET", path_of(pod))
            conditions = now["status"].get("conditions", [])
            if now["spec"].get("nodeName") or any(c["status"] == "False" for c in conditions):
                break
            time.sleep(0.002)
        if not (now["spec"].get("nodeName") or keep):
            self.send("DELETE", path_of(pod), NOW)
        offers = self.offered.pop(name)
        return [] if offers.empty() else sorted(offers.get())

    def filtered(self, question: Json) -> Json:
        name, nodes = question["Pod"]["metadata"]["name"], question["NodeNames"]
        self.offered.get(name, queue.SimpleQueue()).put(nodes)
        return {"NodeNames": [node for node in nodes if node == self.wanted.get(name)]}


def _serve_extender(plane: ControlPlane) -> http.server.HTTPServer:
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(plane.filtered(question)).encode()
            )

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


@contextlib.contextmanager
def running(programs: Path, folder: Path, has_controllers: bool = False) -> Iterator[ControlPlane]:
    """With controllers, the scheduler is left to choose and to preempt by itself."""
    with contextlib.ExitStack() as stack:

        def launch(program: str, flags: Json) -> None:
            log = stack.enter_context((folder / f"{program}.log").open("w"))
            command = [programs / program, *(f"--{key}={value}" for key, value in flags.items())]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=log))
            stack.callback(process.kill)

        def saved(name: str, kind: str, version: str, **fields: object) -> Path:
            (folder / name).write_text(json.dumps({"kind": kind, "apiVersion": version, **fields}))
            return folder / name

        token, port = secrets.token_hex(), unused_port()
        client, peer = (f"http://127.0.0.1:{unused_port()}" for _ in range(2))
        (folder / "users.csv").write_text(f"{token},tester,tester,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", "sign.key"], cwd=folder, check=True)
        urls = dict.fromkeys(("listen-client-urls", "advertise-client-urls"), client)
        urls |= dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), peer)
        launch("etcd", urls | {"initial-cluster": f"default={peer}", "unsafe-no-fsync": "true"})
        launch(
            "kube-apiserver",
            dict.fromkeys(("bind-address", "advertise-address"), "127.0.0.1")
            | dict.fromkeys(
                ("service-account-key-file", "service-account-signing-key-file"), "sign.key"
            )
            | {
                "etcd-servers": client,
                "secure-port": port,
                "cert-dir": ".",
                "token-auth-file": "users.csv",
            }
            | {"service-account-issuer": "tester", "endpoint-reconciler-type": "none"}
            | {"default-unreachable-toleration-seconds": 1, "allow-privileged": "true"}
            | {"disable-admission-plugins": ",".join(IN_THE_WAY)},
        )
        plane = _once_ready(port, folder, token)
        extender = _serve_extender(plane)
        stack.callback(extender.shutdown)
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
        access = saved(
            "access.json",
            "Config",
            "v1",
            clusters=[{"name": "test", "cluster": server}],
            users=[{"name": "test", "user": {"token": token}}],
            contexts=[{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            **{"current-context": "test"},
        )
        hook = {"urlPrefix": f"http://127.0.0.1:{extender.server_port}", "filterVerb": "filter"}
        settings = saved(
            "scheduler.json",
            "KubeSchedulerConfiguration",
            "kubescheduler.config.k8s.io/v1",
            clientConnection={"kubeconfig": str(access), "qps": 2000, "burst": 2000},
            leaderElection={"leaderElect": False},
            extenders=[] if has_controllers else [hook | {"nodeCacheCapable": True}],
            podMaxBackoffSeconds=1,
        )
        launch("kube-scheduler", {"config": settings, "secure-port": 0})
        if has_controllers:
            periods = "horizontal-pod-autoscaler-sync-period", "pvclaimbinder-sync-period"
            launch(
                "kube-controller-manager",
                {"kubeconfig": access, "secure-port": 0, "leader-elect": "false"}
                | {"controllers": ",".join(CONTROLLERS), "kube-api-qps": 999, "kube-api-burst": 999}
                | dict.fromkeys(periods, "2s"),
            )
        yield plane


def _once_ready(port: int, folder: Path, token: str) -> ControlPlane:
    deadline = time.monotonic() + 120
    while True:
        try:
            plane = ControlPlane(port, folder, token)
            plane.send("GET", "/api/v1/namespaces/default")
            return plane
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
