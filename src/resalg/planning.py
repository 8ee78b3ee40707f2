"""What-ifs on a Snapshot or a Cluster: lose a zone, drain, shrink, and buy. None changes it."""

from resalg._api.plans import Purchase, Scenario
from resalg._planning.what_ifs import drain, lose, lose_each, removable, size

__all__ = ["Purchase", "Scenario", "drain", "lose", "lose_each", "removable", "size"]
