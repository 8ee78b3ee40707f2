"""What `read_cluster` doesn't keep, and what becomes of a Task whose answer could depend on it."""

import warnings
from collections.abc import Collection
from enum import Enum

from resalg._errors import ResourceError, SnapshotWarning


class Omission(Enum):
    """Pickles hold the values, so those must not change."""

    TASKS = "the running tasks"
    APART_RULES = "the running tasks' anti-affinity"
    TAINTED_AGENTS = "tainted agents"


def check_omissions(
    omissions: Collection[Omission], rules: object, labels: object, tolerate: object
) -> None:
    """For a task with these rules, labels and tolerations."""
    for omission, matters in ((Omission.TASKS, rules), (Omission.APART_RULES, labels)):
        if matters and omission in omissions:
            cause = f"read_cluster left out {omission.value}, which could keep this Task out"
            raise ResourceError(f"{cause}: use read_snapshot")
    if tolerate and Omission.TAINTED_AGENTS in omissions:
        cause = "read_cluster left out tainted agents, which may hold this Task"
        warnings.warn(f"{cause}: use read_snapshot", SnapshotWarning, stacklevel=3)
