"""Taints, which are kept as text: "key=value:Effect", or "key:Effect" without a value."""

from collections.abc import Iterable
from functools import lru_cache

from resalg._errors import ParseError, shown, wrong_type

# The mark of an agent that takes no new tasks, whatever system it is of. It is spelt as Kubernetes
# spells it, so that a pod's toleration of a cordon applies.
CORDON = "node.kubernetes.io/unschedulable:NoSchedule"
_EFFECTS = {effect.lower(): effect for effect in ("NoSchedule", "NoExecute", "PreferNoSchedule")}


@lru_cache(4096)
def parts_of(text: str) -> tuple[str, str | None, str | None]:
    """The key, value and effect of a taint or a toleration, with None for what is left out."""
    head, colon, effect = (part.strip() for part in text.rpartition(":"))
    key, equals, value = (part.strip() for part in (head if colon else effect).partition("="))
    if colon and effect.lower() not in _EFFECTS:
        effects = ", ".join(_EFFECTS.values())
        raise ParseError(f"the effect in {shown(text)} must be one of {effects}")
    if not key:
        raise ParseError(f"{shown(text)} has no key: write key, key=value or key=value:Effect")
    return key, value if equals else None, _EFFECTS[effect.lower()] if colon else None


def texts_in(items: Iterable[str], what: str) -> list[str]:
    """One text, or a collection of them."""
    if not isinstance(items, Iterable):
        raise wrong_type(what, "text or a collection of text", items)
    texts = [items] if isinstance(items, str) else list(items)
    for text in texts:
        if not isinstance(text, str):
            raise wrong_type(f"each of {what}", "a str", text)
    return [str.__str__(text) for text in texts]


def normal_taints(taints: Iterable[str]) -> tuple[str, ...]:
    """Each once, with its effect, which is NoSchedule if none is given."""
    normal = (
        f"{key}{'=' * bool(value)}{value or ''}:{effect or 'NoSchedule'}"
        for key, value, effect in map(parts_of, texts_in(taints, "taints"))
    )
    return tuple(dict.fromkeys(normal))


def normal_tolerations(tolerate: Iterable[str]) -> tuple[str, ...]:
    """A bare key tolerates any value, `key=` only an empty one, and the key `*` any key."""
    normal = (
        key + ("" if value is None else f"={value}") + (f":{effect}" if effect else "")
        for key, value, effect in map(parts_of, texts_in(tolerate, "tolerate"))
    )
    return tuple(sorted(set(normal)))


def tolerates(toleration: str, taint: str) -> bool:
    (key, value, effect), (own_key, own_value, own_effect) = parts_of(toleration), parts_of(taint)
    is_alike = key in ("*", own_key) and value in (None, own_value or "")
    return is_alike and effect in (None, own_effect)


def untolerated(tolerations: Iterable[str], taints: Iterable[str]) -> list[str]:
    """The taints that refuse a task."""
    return [
        taint
        for taint in taints
        if not taint.endswith(":PreferNoSchedule")
        and not any(tolerates(toleration, taint) for toleration in tolerations)
    ]
