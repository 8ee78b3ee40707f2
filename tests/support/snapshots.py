"""Small Mesos and Kubernetes documents for tests."""

from resalg import Resources, to_dicts


def full(text):
    return to_dicts(Resources(text), format="endpoint")


def node(name="n", allocatable=None, *, labels=None, ready="True", **spec):
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": spec,
        "status": {
            "allocatable": {"cpu": "16", "memory": "16Gi", "pods": "110", **(allocatable or {})},
            "conditions": [{"type": "Ready", "status": ready}],
        },
    }


def container(cpu, name="app", **more):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}, **more}


def pod(*containers, on="n", status=None, **spec):
    return {
        "kind": "Pod",
        "metadata": {"name": "p", "namespace": "default"},
        "spec": {"nodeName": on, "containers": list(containers), **spec},
        "status": {"phase": "Running", **(status or {})},
    }


def namespace(name, **labels):
    return {"kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def listing(*items):
    """With the pods' Namespace if they have just one, which shows that none is missing."""
    found = [item for item in items if isinstance(item, dict)]
    names = {
        item["metadata"].get("namespace")
        for item in found
        if item.get("kind") == "Pod" and isinstance(item.get("metadata"), dict)
    }
    is_due = len(names) == 1 and not any(item.get("kind") == "Namespace" for item in found)
    return {
        "kind": "List",
        "items": [*items, *(namespace(name) for name in names if is_due and name)],
    }
