"""Whether a cluster survives the failure of each value of an attribute."""

from __future__ import annotations

from collections.abc import Iterator

from resalg._api.cluster import Cluster
from resalg._api.questions import agents_by
from resalg._planning import runs
from resalg._planning.losses.loss import Loss, Losses, Terms
from resalg._planning.losses.pinning import Spares
from resalg._planning.platform import Platform

_FEW_TASKS = 1000


def states_to_fail_in(tasks: int) -> range:
    """The runs of the change that comes first, at whose ends the failures are tried."""
    return range(len(runs.MANNERS) if tasks <= _FEW_TASKS else 1)


def failures_by(
    attribute: str, cluster: Cluster, platform: Platform, spares: Spares, has_rivals: bool
) -> Iterator[tuple[str, Loss]]:
    """A task may be pinned in these, but only if none of the `spares` would free it."""
    losses = Losses(cluster, platform, Terms("failed", True, [attribute], has_rivals))
    for value, lost in agents_by(cluster, attribute).items():
        yield value, Loss(losses, lost, spares.outside(attribute, value))
