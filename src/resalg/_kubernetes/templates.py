"""Whether a manifest's pod template is the one that is saved, so that no pod restarts.

To call a changed template unchanged would hide a rollout. So only known defaults are overlooked.
"""

from collections.abc import Collection
from typing import Any

from resalg._errors import ResourceError
from resalg._kubernetes.known import Json
from resalg._kubernetes.quantity import billionths

# What the API server writes into a field that is left out. It drops those with a zero value.
_DEFAULTS: dict[str, object] = {
    "apiVersion": "v1",  # of a fieldRef
    "defaultMode": 0o644,
    "divisor": "0",
    "dnsPolicy": "ClusterFirst",
    "expirationSeconds": 3600,
    "failureThreshold": 3,
    "periodSeconds": 10,
    "protocol": "TCP",
    "schedulerName": "default-scheduler",
    "scheme": "HTTP",
    "successThreshold": 1,
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "timeoutSeconds": 1,
    "volumeMode": "Filesystem",
    **dict.fromkeys(("hostIPC", "hostNetwork", "hostPID", "readOnly", "stdin", "tty"), False),
    "initialDelaySeconds": 0,
}
_FIXED = {
    "Job": ("template",),
    "ReplicationController": (),
    "StatefulSet": ("podManagementPolicy", "selector", "serviceName", "volumeClaimTemplates"),
}
_AS_WRITTEN = ("annotations", "labels", "matchLabels", "nodeSelector", "volumeAttributes")
_QUANTITIES = ("limits", "requests")
_RESTARTED = "kubectl.kubernetes.io/restartedAt"


def is_unchanged(written: Json, saved: Json) -> bool:
    try:
        stated = (written.get("metadata") or {}).get("annotations") or ()
        kept = {_RESTARTED} - {*stated}  # applying the manifest leaves it as it is
        return _comparable(written, ()) == _comparable(saved, kept)
    except (ResourceError, AttributeError, TypeError, RecursionError):  # it is no valid template
        return False


def changed_though_fixed(kind: str, written: Json, saved: Json) -> list[str]:
    """The fields of a workload's spec that differ, and that no update may change."""
    names = _FIXED.get(kind, ("selector",))
    try:
        return [name for name in names if _fixed(written, name) != _fixed(saved, name)]
    except (ResourceError, AttributeError, TypeError, RecursionError):
        return ["spec"]


def _fixed(spec: Json, name: str) -> object:
    value: Any = spec.get(name) or ("OrderedReady" if name == "podManagementPolicy" else None)
    if name == "template":  # a Job's has the controller's labels too
        return _comparable({"spec": (value or {}).get("spec")}, ())
    if name == "volumeClaimTemplates":
        value = [[(c.get("metadata") or {}).get("name"), c.get("spec")] for c in value or ()]
    return _stripped(value)


def _comparable(template: Json, skipped: Collection[str]) -> object:
    metadata, spec = template.get("metadata") or {}, dict(template.get("spec") or {})
    annotations = {k: v for k, v in (metadata.get("annotations") or {}).items() if k not in skipped}
    spec["serviceAccountName"] = spec.get("serviceAccountName") or spec.get("serviceAccount")
    spec["serviceAccount"] = None
    spec["restartPolicy"] = spec.get("restartPolicy") or "Always"
    spec["securityContext"] = spec.get("securityContext") or {}
    for key in ("containers", "initContainers"):
        spec[key] = [_with_defaults(container) for container in spec.get(key) or ()]
    return _stripped({"metadata": metadata | {"annotations": annotations}, "spec": spec})


def _with_defaults(container: Json) -> Json:
    image = str(container.get("image")).rpartition("/")[2]
    tag = image.partition("@")[0].partition(":")[2]
    is_latest = tag == "latest" or not (tag or "@" in image)
    policy = container.get("imagePullPolicy") or ("Always" if is_latest else "IfNotPresent")
    return container | {"imagePullPolicy": policy, "resources": container.get("resources") or {}}


def _stripped(value: Any) -> Any:
    """An empty mapping stays, since `labelSelector: {}` and `emptyDir: {}` say something."""
    if isinstance(value, list):
        return [_stripped(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        if item is None or item in ("", []) or item == _DEFAULTS.get(key):
            continue
        if key in _QUANTITIES:
            item = {name: billionths(amount) for name, amount in item.items()}
        if key not in _QUANTITIES and key not in _AS_WRITTEN:
            kept[key] = _stripped(item)
        elif item:
            kept[key] = item
    return kept
