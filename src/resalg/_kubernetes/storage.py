"""Where a pod's claims let it run."""

from __future__ import annotations

from dataclasses import dataclass, field

from resalg._helpers.requirements import Selector
from resalg._kubernetes.catalog import Catalog, Claim, StorageClass
from resalg._kubernetes.names import STANDARD_LABELS

ATTACH_LIMITS = "limits on attached volumes"
ONE_NODE = "that a ReadWriteOnce claim serves one node at a time"
NOWHERE: Selector = ()
_ZONE_KEYS = STANDARD_LABELS["zone"]


@dataclass
class Storage:
    """What the claims of one pod come to. Add them one by one."""

    catalog: Catalog
    namespace: str
    is_bound: bool  # the pod runs, so whatever it needs exists, even if it wasn't saved
    selectors: list[Selector] = field(default_factory=list)  # a node must match all of them
    # The claims that stay where their pod first lands, with the labels that say where that is.
    unbound: dict[str, tuple[str, ...]] = field(default_factory=dict)
    obstacle: str | None = None  # why the pod can never start
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    is_local: bool = False
    exclusive: dict[str, bool] = field(default_factory=dict)  # for one node, or if True one pod
    has_new_claim: bool = False
    has_unlisted_volume: bool = False

    def add_named(self, name: str) -> None:
        """A claim that must exist already, and that every replica shares."""
        self.notes.append(ATTACH_LIMITS)
        key = self.namespace, name
        if (claim := self.catalog.claims.get(key) or self.catalog.coming_claims.get(key)) is None:
            if "PersistentVolumeClaim" in self.catalog.saved and not self.is_bound:
                self._block(f"the claim {self.namespace}/{name} doesn't exist")
            else:
                self._note_unlisted(name)
            return
        if {"ReadWriteOnce", "ReadWriteOncePod"} & set(claim.access_modes):
            self.exclusive[name] = "ReadWriteOncePod" in claim.access_modes
            self.notes.append(ONE_NODE)
        self._add(name, claim)

    def add_own(self, name: str | None, template: Claim) -> None:
        """A claim that is made for this pod, unless one of its name is left from an earlier pod."""
        self.notes.append(ATTACH_LIMITS)
        self._add(name, self.catalog.claims.get((self.namespace, name or ""), template))

    def _add(self, name: str | None, claim: Claim) -> None:
        volume_name = claim.volume_name or self.catalog.set_aside.get((self.namespace, name or ""))
        if volume := self.catalog.volumes.get(volume_name or ""):
            self.selectors += volume.selectors
            self.is_local |= volume.is_local
            return
        found = None
        self.has_new_claim |= not claim.volume_name
        if claim.volume_name:
            self.has_unlisted_volume = True
            self._note_unlisted(name or claim.volume_name)
        elif found := self._class_of(claim):
            self.selectors += [found.topologies] * bool(found.topologies)
        if name and not {"ReadWriteMany", "ReadOnlyMany"} & set(claim.access_modes):
            keys = {item.key for term in found.topologies for item in term} if found else set()
            self.unbound[name] = tuple(sorted(filter(None, keys))) or _ZONE_KEYS

    def _class_of(self, claim: Claim) -> StorageClass | None:
        """The class that will make the claim's volume, if one will."""
        catalog = self.catalog
        name = catalog.default_class() if claim.class_name is None else claim.class_name
        found = catalog.storage_classes.get(name)
        if found is not None and found.provisions:
            if not found.waits_for_a_pod:
                self.notes.append(
                    f"the zone of a volume of class {name}, made before its pod lands"
                )
            return found
        if any(not v.is_claimed and v.class_name == name for v in catalog.volumes.values()):
            self.doubts.append(f"which free volume{f' of class {name}' * bool(name)} a claim gets")
        elif self.is_bound or (found is None and "StorageClass" not in catalog.saved):
            self.notes.append(
                "no storage class was saved, so a new claim is taken to bind anywhere"
            )
        elif found is not None and "PersistentVolume" not in catalog.saved:
            self.doubts.append(f"whether the storage class {name} has a free volume")
        elif found is not None:
            self._block(f"the storage class {name} has no free volume, and makes none")
        elif name:
            self._block(f"the storage class {name} doesn't exist")
        else:
            self._block("its claim has no storage class, and no default one applies")
        return None

    def _note_unlisted(self, name: str) -> None:
        self.notes.append(f"the unlisted claim {self.namespace}/{name}, or its volume")

    def _block(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle
        self.selectors.append(NOWHERE)
