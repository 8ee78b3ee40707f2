"""Kubernetes's resource names and units, as ours."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from resalg._core import Request, Resources
from resalg._errors import shown
from resalg._helpers.notation import amount_text
from resalg._kubernetes.exact_bytes import NodeBytes, bytes_in
from resalg._kubernetes.objects import Metadata
from resalg._kubernetes.quantity import NANO, billionths
from resalg._ledger import with_sum_covered
from resalg._readers.notes import Notes
from resalg._readers.options import Spellings

UNREACHABLE = "node.kubernetes.io/unreachable"  # the key of a failed node's taints
FAILURE_TAINTS = (f"{UNREACHABLE}:NoSchedule", f"{UNREACHABLE}:NoExecute")
GPU_MAKERS = ("amd.com/gpu", "nvidia.com/gpu")  # `gpus` is their sum
ATTACHMENTS = "attachable-volumes-csi-"  # and a driver's name
NAMES = {"cpu": "cpus", "memory": "mem", "ephemeral-storage": "disk"}
STANDARD_LABELS = {
    "zone": ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"),
    "region": ("topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"),
    "hostname": ("kubernetes.io/hostname",),
}
# In thousandths. This much on each of 5,000 nodes still adds up within the int64 range.
MAX_AMOUNT = 18 * 10**14
_CAPPED = f"an oversized amount was capped at {MAX_AMOUNT // 1000:,}"

# How many billionths of Kubernetes's unit make one thousandth of ours. Bytes round down here, and
# exact_bytes.py makes up for that.
_STEP = NANO // 1000
_STEPS = {"memory": _STEP << 20, "ephemeral-storage": _STEP << 20}
_WITH_SUFFIX = re.compile(r"[\d.]+ ?([numkMGTPE]|[KMGTPE]i)", re.ASCII)
_ENTRY = re.compile(r"(?<![^;\n])([^;\n:()\[\]{}]+):([^;\n]*)")


def add_amounts(
    ours: dict[str, int], amounts: Mapping[str, int], notes: Notes, holder: Metadata
) -> dict[str, int]:
    """Add a node's or a pod's billionths, by Kubernetes's names, to thousandths by ours."""
    for name, exact in amounts.items():
        if (amount := exact // _STEPS.get(name, _STEP)) > MAX_AMOUNT:
            amount = MAX_AMOUNT
            whose = f"{holder.namespace}/{holder.name}" if holder.namespace else str(holder.name)
            notes.add(_CAPPED, f"{shown(name)} of {shown(whose)}")
        name = NAMES.get(name, name)
        ours[name] = ours.get(name, 0) + amount
    return ours


def with_gpus_summed(resources: Resources) -> Resources:
    return with_sum_covered(resources, "gpus", GPU_MAKERS)


def resources_of(amounts: Mapping[str, int]) -> Resources:
    """From thousandths by our names."""
    return with_gpus_summed(Resources({name: amount_text(n) for name, n in amounts.items()}))


def request_of(amounts: Mapping[str, int]) -> Request:
    return Request({name: amount_text(amount) for name, amount in amounts.items()})


def is_kubernetes_name(name: str) -> bool:
    return name in NAMES or name in GPU_MAKERS or name.startswith("hugepages-")


def our_text(name: str, text: str, nodes: NodeBytes | None = None) -> str:
    """A value that a user wrote for one of Kubernetes's names, in the text syntax for ours.

    Bare numbers, and units that Kubernetes lacks such as GB, already mean what they do for ours.
    With `nodes`, bytes are rounded as for a new pod on those.
    """
    if not _WITH_SUFFIX.fullmatch(text):
        if name.startswith("hugepages-"):  # counted in bytes
            return text if text[-1:].isdigit() else str(round(Resources(mem=text).mem * 2**20))
        return text
    amount = billionths("".join(text.split()))
    if nodes is not None and (sizes := bytes_in({name: amount})):
        return amount_text(nodes.rounded(*sizes.popitem()))
    return amount_text(-(-amount // _STEP) if name == "cpu" else amount // _STEPS.get(name, _STEP))


def our_name(name: str, own_names: Collection[str]) -> str:
    """What a user means by a name on a cluster that has `own_names`."""
    if name in own_names:
        return name
    if name in GPU_MAKERS and "gpus" in own_names and not set(GPU_MAKERS) & set(own_names):
        return "gpus"
    return NAMES.get(name, name)


def our_spec(spec: str, own_names: Collection[str], nodes: NodeBytes | None = None) -> str:
    """Resource text in which Kubernetes's names and quantities may be used."""

    def translated(entry: re.Match[str]) -> str:
        name, text = entry[1].strip(), entry[2].strip()
        is_own = name in NAMES and name in own_names
        if is_own or not (is_kubernetes_name(name) or "/" in name):
            return entry[0]
        return f"{our_name(name, own_names)}:{our_text(name, text, nodes)}"

    return _ENTRY.sub(translated, spec)


SPELLINGS = Spellings(
    NAMES, is_kubernetes_name, our_name, our_spec, our_text, GPU_MAKERS, with_gpus_summed
)
