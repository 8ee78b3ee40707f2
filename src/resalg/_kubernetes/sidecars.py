"""The well-known ways of asking a webhook for one more container."""

from resalg._kubernetes.known import Json
from resalg._kubernetes.owners import names_in

UNSEEN = "the sidecar that a webhook will add, which no pod shows"
_MESHES = {"sidecar.istio.io/inject": "istio-proxy", "linkerd.io/inject": "linkerd-proxy"}
# By label or annotation, how the container's name starts.
_MARKS = _MESHES | {
    "consul.hashicorp.com/connect-inject": "consul-",
    "dapr.io/enabled": "daprd",
    "vault.hashicorp.com/agent-inject": "vault-agent",
}
_YES = ("true", "enabled", "ingress")


def _answers_in(pod: Json) -> dict[str, bool]:
    metadata = pod.get("metadata") or {}
    marks = (metadata.get("annotations") or {}) | (metadata.get("labels") or {})
    return {key: str(marks[key]).lower() in _YES for key in _MARKS if key in marks}


def refuses_the_mesh(pod: Json) -> bool:
    answers = _answers_in(pod)
    return any(answers.get(key) is False for key in _MESHES)


def lacks_a_sidecar(pod: Json, is_meshed: bool) -> bool:
    """Whether it asks for one that it doesn't have. `is_meshed` says that its namespace does."""
    answers = _answers_in(pod)
    wanted: list[str | tuple[str, ...]] = [_MARKS[key] for key, asks in answers.items() if asks]
    spec = pod.get("spec") or {}
    if is_meshed and answers.keys().isdisjoint(_MESHES) and not spec.get("hostNetwork"):
        wanted.append(tuple(_MESHES.values()))
    return any(not any(name.startswith(start) for name in names_in(pod)) for start in wanted)
