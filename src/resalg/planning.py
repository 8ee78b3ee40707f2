"""What-ifs on a Snapshot or a Cluster: release, lose a zone, shrink, and buy. None changes it."""

from resalg._api.plans import Backlog, Outcome, Purchase, Rollout, Scenario
from resalg._planning.losses.calls import drain, lose, lose_each, removable
from resalg._planning.sizing.calls import size
from resalg._planning.what_ifs import fit, pending

__all__ = [
    "Backlog",
    "Outcome",
    "Purchase",
    "Rollout",
    "Scenario",
    "drain",
    "fit",
    "lose",
    "lose_each",
    "pending",
    "removable",
    "size",
]
