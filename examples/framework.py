"""A scheduler's offer handler for a stateful service, on pymesos-style dicts.

The first offer that is big enough gets a labelled reservation, a volume and the task, in one
ACCEPT. After a failure the reservation comes back in an offer, and the task is launched on it.
"""

from __future__ import annotations

import json
from typing import Any

import resalg
from resalg import ExistingVolume, Request, Reservation, Resources, Volume, operations

Json = dict[str, Any]

ROLE = "db"
LABELS = {"service": "db-0"}
PORT_NAMES = ("client", "admin")
VOLUME = Volume("db-0-data", "data", principal="db-scheduler")
RESERVATION = Reservation(ROLE, principal="db-scheduler", labels=LABELS)

COMPUTE = {"cpus": 2, "mem": "4Gi", "ports": len(PORT_NAMES)}
FIRST_LAUNCH = Request(COMPUTE, disk="20Gi")  # with no role, so that it is all unreserved
RELAUNCH = Request(COMPUTE, ExistingVolume(VOLUME.id), role=ROLE, labels=LABELS)


class Scheduler:
    def __init__(self, framework_id: str) -> None:
        self.framework_id = framework_id
        self.is_reserved = False  # a real scheduler stores this before it sends the call
        self.is_running = False
        self.launches = 0

    def on_offers(self, event: Json) -> list[Json]:
        """The body of one ACCEPT or DECLINE call for each offer."""
        return [self._answer(offer) for offer in event.get("offers", {}).get("offers", [])]

    def on_task_failed(self) -> None:
        self.is_running = False

    def _answer(self, offer: Json) -> Json:
        call = {"framework_id": {"value": self.framework_id}}
        offered, offer_ids = resalg.from_dicts(offer), [offer["id"]]
        if self.is_running or not offered.fits(RELAUNCH if self.is_reserved else FIRST_LAUNCH):
            return {**call, "type": "DECLINE", "decline": {"offer_ids": offer_ids}}
        steps = [] if self.is_reserved else self._preparations(offered)
        taken, _ = offered.apply(*steps).take(RELAUNCH)
        self.is_reserved = self.is_running = True
        listed = [*map(resalg.operation_to_dict, steps), self._launch(offer, taken)]
        return {**call, "type": "ACCEPT", "accept": {"offer_ids": offer_ids, "operations": listed}}

    def _preparations(self, offered: Resources) -> list[resalg.Operation]:
        pieces, _ = offered.take(FIRST_LAUNCH)
        reserve = operations.reserve(pieces, RESERVATION)
        return [reserve, operations.create_volume(reserve.converted.named("disk"), VOLUME)]

    def _launch(self, offer: Json, taken: Resources) -> Json:
        self.launches += 1
        variables = [
            {"name": f"PORT_{name.upper()}", "value": str(port)}
            for name, port in zip(PORT_NAMES, taken.ports, strict=True)
        ]
        task = {
            "name": "db-0",
            "task_id": {"value": f"db-0.{self.launches}"},
            "agent_id": offer["agent_id"],
            "resources": resalg.to_dicts(taken),
            "command": {"value": "./serve --dir data", "environment": {"variables": variables}},
        }
        return {"type": "LAUNCH", "launch": {"task_infos": [task]}}


def offers_event(**by_agent: Resources) -> Json:
    """What a master would send."""
    offers = [
        {
            "id": {"value": f"offer-{agent}"},
            "agent_id": {"value": agent},
            "resources": resalg.to_dicts(resources.allocate(ROLE)),
        }
        for agent, resources in by_agent.items()
    ]
    return {"type": "OFFERS", "offers": {"offers": offers}}


def main() -> None:
    small = Resources("cpus:1; mem:2Gi; disk:100Gi; ports:[31000-32000]")
    large = Resources("cpus:8; mem:32Gi; disk:500Gi; ports:[31000-32000]")
    for call in Scheduler("framework-1").on_offers(offers_event(small=small, large=large)):
        print(json.dumps(call, indent=1))


if __name__ == "__main__":
    main()
