"""What `read_cluster` doesn't keep, and the warning for a Task whose answer could depend on it."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from enum import Enum

from resalg._errors import SnapshotWarning


class Omission(Enum):
    """Pickles hold the values, so those must not change."""

    TASKS = "the running tasks"
    APART_RULES = "the running tasks' anti-affinity"
    TAINTED_AGENTS = "tainted agents"


def warn_of(omissions: Iterable[Omission], rules: object, labels: object, tolerate: object) -> None:
    """For a task with these rules, labels and tolerations."""
    matters = {
        Omission.TASKS: rules,
        Omission.APART_RULES: labels,
        Omission.TAINTED_AGENTS: tolerate,
    }
    if missed := [omission.value for omission in omissions if matters[omission]]:
        warnings.warn(
            f"read_cluster left out {' and '.join(missed)}, which could change the answer for "
            "this Task: use read_snapshot",
            SnapshotWarning,
            stacklevel=3,
        )
