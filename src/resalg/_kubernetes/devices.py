"""Devices that pods get through resource claims. They aren't modelled, so they are only named."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec import Raw

from resalg._helpers.wording import counted
from resalg._kubernetes.objects import Part, parsed

KINDS = ("DeviceClass", "ResourceSlice")
_IMPLICIT = "deviceclass.resource.kubernetes.io/"  # and a class's name


class Supply(Part):
    """The spec of either kind."""

    extended_resource_name: str | None = None
    driver: str | None = None
    devices: list[Part] | None = None


class Supplier(Part):
    spec: Supply | None = None


@dataclass
class Devices:
    names: frozenset[str] = frozenset()  # the extended resources that a class supplies
    by_driver: Counter[str] = field(default_factory=Counter)
    are_claimed: bool = False  # by some pod

    def read(self, raw: Raw, place: str) -> None:
        spec = parsed(Supplier, raw, place).spec or Supply()
        if spec.extended_resource_name:
            self.names |= {spec.extended_resource_name}
        if spec.devices:  # not in place, since a copy of the catalog shares it
            self.by_driver = self.by_driver + Counter({spec.driver or "": len(spec.devices)})

    def doubt_about(self, name: str) -> str | None:
        """For a resource that is asked for."""
        is_supplied = name in self.names or name.startswith(_IMPLICIT)
        return f"{name}, which a DeviceClass supplies" if is_supplied else None

    def uncounted(self) -> list[str]:
        found = [f"{counted(n, 'device')} of {driver}" for driver, n in self.by_driver.items()]
        found += [f"the {name} that a DeviceClass supplies" for name in sorted(self.names)]
        return found or ["the devices that pods get through resource claims"] * self.are_claimed
