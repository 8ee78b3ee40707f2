"""Record what a real API server knows: its fields and kinds, and what Pod Security refuses.

usage: record_api.py PROGRAMS

PROGRAMS is as for check_releases.py.
"""

import gzip
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from control_plane import ControlPlane, Json, running

RECORDING = Path(__file__).parent.parent / "tests/data/api_recorded.json.gz"
ENFORCE = "pod-security.kubernetes.io/enforce"
LEVELS = [
    (level, version)
    for level in ("baseline", "restricted")
    for version in ("latest", "v1.0", "v1.18", "v1.22", "v1.24", "v1.28", "v1.31", "v1.33")
]
PODS = 1500
_SHARED = {
    "runAsNonRoot": [True, False, None],
    "runAsUser": [0, 1000],
    "seccompProfile": [{"type": "Unconfined"}, {"type": "RuntimeDefault"}, None],
    "appArmorProfile": [{"type": "Unconfined"}, {"type": "RuntimeDefault"}],
    "seLinuxOptions": [
        *({"type": name} for name in ("container_t", "container_engine_t", "spc_t")),
        *({key: "x"} for key in ("user", "role", "level")),
    ],
}
_SYSCTLS = ("net.ipv4.tcp_rmem", "net.ipv4.tcp_fin_timeout", "kernel.shm_rmid_forced", "kernel.sem")
OF_A_POD = _SHARED | {"sysctls": [[{"name": name, "value": "1"}] for name in _SYSCTLS]}
OF_A_CONTAINER = _SHARED | {
    "allowPrivilegeEscalation": [True, None],
    "privileged": [True, False],
    "capabilities": [
        *({"drop": ["ALL"], "add": [name]} for name in ("NET_BIND_SERVICE", "CHOWN", "NET_RAW")),
        *({"drop": ["NET_RAW"]}, None),
    ],
}
_SOURCES = {"hostPath": {"path": "/"}, "emptyDir": {}, "nfs": {"server": "s", "path": "/"}}
IN_A_SPEC = {key: [True, False] for key in ("hostNetwork", "hostPID", "hostIPC")}
IN_A_SPEC |= {"volumes": [[{"name": "v", key: source}] for key, source in _SOURCES.items()]}
IN_A_CONTAINER = {
    "ports": [[{"containerPort": 80}], [{"containerPort": 80, "hostPort": 80}]],
    "livenessProbe": [{"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80, "host": "h"}}],
}


def random_pod(chance: random.Random) -> Json:
    """One that is restricted, with a few of its fields changed."""

    def altered(fields: Json, choices: Json) -> Json:
        changes = {k: chance.choice(each) for k, each in choices.items() if chance.random() < 0.07}
        return {key: value for key, value in (fields | changes).items() if value is not None}

    def container(name: str) -> Json:
        own = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        fields = {"name": name, "image": "x", "securityContext": altered(own, OF_A_CONTAINER)}
        return altered(fields, IN_A_CONTAINER) if name == "main" else fields

    shared = altered({"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}, OF_A_POD)
    spec = {"containers": [container("main")], "securityContext": shared}
    spec["initContainers"] = [container("first")] * chance.randint(0, 1)
    return altered(spec, IN_A_SPEC)


def verdicts(plane: ControlPlane) -> Iterator[Json]:
    chance, labels = random.Random(0), [{ENFORCE: a, f"{ENFORCE}-version": b} for a, b in LEVELS]
    for number, each in enumerate(labels):
        metadata = {"name": f"n{number}", "labels": each}
        plane.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    for _ in range(PODS):
        number, spec = chance.randrange(len(labels)), random_pod(chance)
        pod = {"metadata": {"name": "p"}, "spec": spec}
        try:
            plane.send("POST", f"/api/v1/namespaces/n{number}/pods?dryRun=All", pod)
            yield {"labels": labels[number], "spec": spec, "is_refused": False}
        except OSError as error:
            if "violates PodSecurity" in str(error):  # and isn't just invalid
                yield {"labels": labels[number], "spec": spec, "is_refused": True}


def names(plane: ControlPlane) -> Json:
    """The fields of each type in the groups that have pods, and the kinds that can be listed."""
    types = plane.send("GET", "/openapi/v2")["definitions"]
    groups = tuple(f"io.k8s.api.{group}.v1." for group in ("apps", "batch", "core"))
    fields = {
        name.rpartition(".")[2]: sorted(each.get("properties", ()))
        for name, each in types.items()
        if name.startswith(groups)
    }
    lists = (
        item for each in types.values() for item in each.get("x-kubernetes-group-version-kind", ())
    )
    kinds = {item["kind"].removesuffix("List") for item in lists if item["kind"].endswith("List")}
    return {"fields": fields, "kinds": sorted(kinds - {"APIGroup", "APIResource"})}


def main(programs: str) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Path(programs).resolve(), Path(folder)) as plane,
    ):
        record = {"pod_security": list(verdicts(plane)), **names(plane)}
    RECORDING.write_bytes(gzip.compress(json.dumps(record).encode(), mtime=0))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 2 else __doc__)
