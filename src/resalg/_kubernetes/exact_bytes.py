"""Memory and disk to the byte, though the ledger counts thousandths of a MiB, or about 1 KiB.

A node's free amount is the exact one, rounded down once. A new pod's request rounds down too, so
that an exact fit stays one, unless some node would then take a copy too many. Pods of several odd
sizes could still overfill a node between them, which node_limits.py looks for.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from resalg._kubernetes.quantity import NANO

BYTE_NAMES = {"memory": "mem", "ephemeral-storage": "disk"}
MIB = 1 << 20
_MOST_BYTES = 1 << 50  # beyond any real node, and far within what 64 bits hold in thousandths
_MOST_PODS = 256  # on a node; an error that shows only after more copies doesn't matter


def bytes_in(amounts: Mapping[str, int]) -> dict[str, int]:
    """By our names, from billionths by Kubernetes's."""
    found = {
        ours: -(-amounts[name] // NANO) for name, ours in BYTE_NAMES.items() if name in amounts
    }
    return {name: size for name, size in found.items() if size < _MOST_BYTES}


def is_odd(size: int) -> bool:
    """Whether it is no whole number of thousandths of a MiB."""
    return size * 1000 % MIB != 0


def rounded_down(size: int) -> int:
    return size * 1000 // MIB


@dataclass
class NodeBytes:
    """As the nodes were saved."""

    totals: dict[str, dict[str, int]] = field(default_factory=dict)  # by node, and then by name
    _free: dict[str, list[int]] = field(default_factory=dict)  # by name
    _rounded: dict[tuple[str, int], int] = field(default_factory=dict)

    def charge(self, node: str, name: str, used: int) -> int | None:
        """The thousandths that leave the node what it has free; None if it has no such total."""
        if (total := self.totals[node].get(name)) is None:
            return None
        self._free.setdefault(name, []).append(max(total - used, 0))
        return rounded_down(total) - rounded_down(total - used)

    def rounded(self, name: str, size: int) -> int:
        """The thousandths that a new pod asks for."""
        if not is_odd(size):
            return rounded_down(size)
        if (name, size) not in self._rounded:
            free, down = np.array(self._free.get(name, ()), np.int64), rounded_down(size)
            copies = np.minimum(free * 1000 // MIB // max(down, 1), _MOST_PODS)
            self._rounded[name, size] = down + bool((copies > free // size).any())
        return self._rounded[name, size]

    def rounds_up(self, sizes: Mapping[str, int]) -> bool:
        return any(self.rounded(name, size) > rounded_down(size) for name, size in sizes.items())

    def all_rounded(self, sizes: Mapping[str, int]) -> dict[str, int]:
        return {name: self.rounded(name, size) for name, size in sizes.items()}
