"""Where a pod's claims let it run."""

from collections import Counter
from dataclasses import dataclass, field

from resalg._helpers.requirements import Selector
from resalg._kubernetes.catalog import SHARED_MODES, Catalog, Claim, StorageClass
from resalg._kubernetes.names import ATTACHMENTS, STANDARD_LABELS

NOWHERE: Selector = ()
_ZONE_KEYS = STANDARD_LABELS["zone"]

SHARED_CLAIM = "whether the pods that share a ReadWriteOnce claim can all have it"
ClaimKey = tuple[str, str]  # a namespace and a name


def attachment_name(driver: str) -> str:
    """The resource that stands for a node's limit on a driver's volumes."""
    return f"{ATTACHMENTS}{driver}"


@dataclass(eq=False)
class Storage:
    """What the claims of one pod come to. Add them one by one."""

    catalog: Catalog
    namespace: str
    is_bound: bool  # such a pod runs, so whatever it needs exists, even if it wasn't saved
    selectors: list[Selector] = field(default_factory=list)  # a node must match all of them
    # The claims that stay where their pod first lands, with the labels that say where that is.
    unbound: dict[str, tuple[str, ...]] = field(default_factory=dict)
    obstacle: str | None = None  # why the pod can never start
    doubts: list[str] = field(default_factory=list)
    is_local: bool = False
    has_a_host_path: bool = False  # a volume that names no node, so each has its own
    # Of the claims that other pods may name too:
    for_one_node: list[ClaimKey] = field(default_factory=list)
    for_one_pod: list[ClaimKey] = field(default_factory=list)
    new_claims: list[Claim] = field(default_factory=list)  # that are made for it
    attached: Counter[str] = field(default_factory=Counter)  # its volumes, by driver

    def add_named(self, name: str) -> None:
        """A claim that must exist already, and that every replica shares."""
        key = self.namespace, name
        if (claim := self.catalog.claims.get(key) or self.catalog.coming_claims.get(key)) is None:
            if "PersistentVolumeClaim" in self.catalog.saved and not self.is_bound:
                self._block(f"the claim {self.namespace}/{name} doesn't exist")
            else:
                self._doubt_unlisted(name)
            return
        is_for_one_node = self._add(name, claim)
        if "ReadWriteOncePod" in claim.access_modes:
            self.for_one_pod.append(key)
        if is_for_one_node:
            self.for_one_node.append(key)

    def add_own(self, name: str | None, template: Claim) -> None:
        """A claim that is made for this pod, unless one of its name is left from an earlier pod."""
        claim = self.catalog.claims.get((self.namespace, name or ""))
        self.new_claims += [template] * (claim is None)
        self._add(name, claim or template)

    @property
    def exclusive(self) -> set[ClaimKey]:
        return {*self.for_one_node, *self.for_one_pod}

    def attachments(self) -> dict[str, int]:
        """What it takes of the nodes' limits, in thousandths."""
        limited = [driver for driver in self.attached if driver in self.catalog.limited_drivers]
        return {attachment_name(driver): 1000 * self.attached[driver] for driver in limited}

    def _add(self, name: str | None, claim: Claim) -> bool:
        """Returns whether its volume is attached to one node at a time."""
        volume_name = claim.volume_name or self.catalog.set_aside.get((self.namespace, name or ""))
        self.doubts += self.catalog.doubts_about_a_hook("PersistentVolumeClaim", name)
        if claim.is_being_deleted:
            self.doubts.append(f"the claim {self.namespace}/{name}, which is being deleted")
        if volume := self.catalog.volumes.get(volume_name or ""):
            self.selectors += volume.selectors
            self.is_local |= volume.is_local
            self.has_a_host_path |= volume.is_local and not volume.names_its_node
            return self._attach(volume.driver, volume.access_modes or claim.access_modes)
        found = None
        if claim.volume_name:
            self._doubt_unlisted(name or claim.volume_name)
        elif found := self._class_of(claim):
            self.selectors += [found.topologies] * bool(found.topologies)
        if name and SHARED_MODES.isdisjoint(claim.access_modes):
            keys = {item.key for term in found.topologies for item in term} if found else set()
            self.unbound[name] = tuple(sorted(filter(None, keys))) or _ZONE_KEYS
        return self._attach(found.driver if found else "", claim.access_modes)

    def _attach(self, driver: str | None, modes: tuple[str, ...]) -> bool:
        """A volume that many nodes may mount is a file share, unless its driver has a limit."""
        if driver in self.catalog.unattached_drivers:
            return False
        is_shared = not SHARED_MODES.isdisjoint(modes)
        if driver is not None and (not is_shared or driver in self.catalog.limited_drivers):
            self.attached[driver] += 1
        return driver is not None and bool(modes) and not is_shared

    def _class_of(self, claim: Claim) -> StorageClass | None:
        """The class that will make the claim's volume, if one will."""
        catalog = self.catalog
        name = catalog.class_name_of(claim)
        found = catalog.storage_classes.get(name)
        self.doubts += self.catalog.doubts_about_a_hook("StorageClass", name)
        if found is not None and found.provisions:
            if not found.waits_for_a_pod and self._may_be_in_any_zone(name, found, claim):
                self.doubts.append(
                    f"the zone of a volume of class {name}, made before its pod lands"
                )
            return found
        if any(not v.is_claimed and v.class_name == name for v in catalog.volumes.values()):
            self.doubts.append(f"which free volume{f' of class {name}' * bool(name)} a claim gets")
        elif self.is_bound or (found is None and "StorageClass" not in catalog.saved):
            self.doubts.append("a new claim's storage class, which wasn't saved")
        elif found is not None and "PersistentVolume" not in catalog.saved:
            self.doubts.append(f"whether the storage class {name} has a free volume")
        elif found is not None:
            self._block(f"the storage class {name} has no free volume, and makes none")
        elif name:
            self._block(f"the storage class {name} doesn't exist")
        else:
            self._block("its claim has no storage class, and no default one applies")
        return None

    def _may_be_in_any_zone(self, name: str, found: StorageClass, claim: Claim) -> bool:
        """The volumes that a class has made show whether it ties them to a zone at all."""
        allowed = [item.values for term in found.topologies for item in term]
        is_fixed = len(found.topologies) == 1 and all(len(values) == 1 for values in allowed)
        is_shared = not SHARED_MODES.isdisjoint(claim.access_modes)
        if is_fixed or is_shared or not self.catalog.has_several_zones:
            return False
        made = next((v for v in self.catalog.volumes.values() if v.class_name == name), None)
        return made is None or bool(made.selectors)

    def _doubt_unlisted(self, name: str) -> None:
        self.doubts.append(f"the claim {self.namespace}/{name} or its volume, which wasn't saved")

    def _block(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle
        self.selectors.append(NOWHERE)
