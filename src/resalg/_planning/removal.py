"""A set of agents that can go together."""

from __future__ import annotations

import math
from dataclasses import replace

from resalg._api.plans import Scenario
from resalg._errors import ParseError, shown
from resalg._planning.losses import Losses

MAX_WORK = 5_000_000  # tasks placed again and agents removed, over all the sets that are tried
UNTRACED = "what is in use on some agents can't be traced to tasks, so those were kept"
CUT_SHORT = "the search stopped at its limit of work, so more agents may be able to go"


def _dearest_first(losses: Losses, candidates: list[str]) -> list[str]:
    total = losses.cluster.total()

    def worth(agent_id: str) -> tuple[float, float]:
        agent = losses.cluster[agent_id]
        text = agent.attributes.get("price", "0")
        try:
            price = float(text.replace(",", "."))
        except ValueError:
            price = math.nan
        if not 0 <= price < math.inf:
            raise ParseError(f"agent {shown(agent_id)}: the price {shown(text)} is no amount")
        scalars = agent.total.scalars().quantities().items()
        return price, sum(
            n / total[name] for name, n in scalars if name in total and name != "pods"
        )

    # Among equals, the emptiest goes first.
    candidates = sorted(candidates, key=lambda agent: len(losses.cluster.running(agent)))
    return sorted(candidates, key=worth, reverse=True)


class _Removal:
    def __init__(self, losses: Losses) -> None:
        self.losses, self.work = losses, 0
        self.gone: dict[str, int] = {}  # with the work that each adds to a try

    def add_what_can_go(self, agents: list[str]) -> None:
        """All together if they can, and else each half in turn."""
        if self.work > MAX_WORK or not agents:
            return
        tried = self.gone | {agent: 1 + len(self.losses.cluster.running(agent)) for agent in agents}
        self.work += sum(tried.values())
        if self.losses.fits(list(tried), "removed"):
            self.gone = tried
        elif len(agents) > 1:
            self.add_what_can_go(agents[: len(agents) // 2])
            self.add_what_can_go(agents[len(agents) // 2 :])


def removable(losses: Losses, candidates: list[str]) -> Scenario:
    traced = [agent for agent in candidates if not losses.untraced([agent])]
    order, removal = _dearest_first(losses, traced), _Removal(losses)
    removal.add_what_can_go(order)
    size = 0
    while size != len(removal.gone) and removal.work <= MAX_WORK:  # one's going may free another
        size = len(removal.gone)
        for agent in order:
            if agent not in removal.gone:
                removal.add_what_can_go([agent])
    scenario = losses.scenario(list(removal.gone), "removed")
    notes = [CUT_SHORT] * (removal.work > MAX_WORK)
    if len(traced) < len(candidates):
        notes.append(UNTRACED)
        scenario = replace(scenario, verdict="unknown")
    return replace(scenario, unmodelled=(*scenario.unmodelled, *notes))
