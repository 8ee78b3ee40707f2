"""When Helm runs an object that is marked as a hook."""

from __future__ import annotations

from itertools import compress

from resalg._kubernetes.objects import Annotations

BEFORE = frozenset({"pre-install", "pre-upgrade"})
AFTER = frozenset({"post-install", "post-upgrade"})


def events_of(annotations: Annotations | None) -> frozenset[str]:
    listed = str(annotations.hook).split(",") if annotations and annotations.hook else ()
    return frozenset(event.strip().lower() for event in listed)


def never_runs(annotations: Annotations | None) -> bool:
    """In an install or an upgrade. Tests, and the hooks of a delete or a rollback, don't."""
    events = events_of(annotations)
    return bool(events) and events.isdisjoint(BEFORE | AFTER)


def phases_of(kind: str, annotations: Annotations | None) -> frozenset[str]:
    """Of "before", "with" and "after". A hook that never ends is taken as part of the release."""
    events = events_of(annotations)
    if not events or kind not in ("Job", "Pod"):
        return frozenset(["with"])
    return frozenset(compress(("before", "after"), (events & BEFORE, events & AFTER)))
