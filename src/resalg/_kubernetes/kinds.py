"""Whether an object that isn't modelled could change an answer."""

from __future__ import annotations

from collections.abc import Collection

from msgspec import Raw

from resalg._kubernetes.known import HARMLESS_CUSTOM_KINDS, KINDS, Doubt
from resalg._kubernetes.objects import Part, is_built_in, parsed

_ABOUT_PODS = {
    "": {"pods", "replicationcontrollers"},
    "apps": {"daemonsets", "deployments", "replicasets", "statefulsets"},
    "batch": {"cronjobs", "jobs"},
}


class WebhookRule(Part):
    api_groups: list[str] | None = None
    resources: list[str] | None = None


class Webhook(Part):
    rules: list[WebhookRule] | None = None


class WithWebhooks(Part):
    webhooks: list[Webhook] | None = None


def is_about_admission(kind: str) -> bool:
    return kind in KINDS and kind.startswith(("Mutating", "Validating"))


def doubt_about(
    kind: str, group: str, raw: Raw, place: str, ignored: Collection[str]
) -> str | None:
    """`ignored` has the user's kinds, in lower case."""
    if kind.lower() in ignored or kind in HARMLESS_CUSTOM_KINDS.get(group, "").split():
        return None
    if not kind:
        return "an object with no kind"
    if not is_built_in(group) or kind not in KINDS:
        return f"a kind that isn't known (--ignore-kind {kind} if it starts no pods)"
    if kind.endswith("WebhookConfiguration") and not _sees_pods(parsed(WithWebhooks, raw, place)):
        return None
    return standing.words if isinstance(standing := KINDS[kind], Doubt) else None


def _sees_pods(configuration: WithWebhooks) -> bool:
    return any(
        not {"*", group}.isdisjoint(rule.api_groups or ())
        and not {"*", "*/*", *resources}.isdisjoint(rule.resources or ())
        for webhook in configuration.webhooks or ()
        for rule in webhook.rules or ()
        for group, resources in _ABOUT_PODS.items()
    )
