"""Whom a job is charged to, and what follows from that: priority, limits and preemption."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resalg._slurm.conf import Partition
from resalg._slurm.sacctmgr import ROOT, Association, Key, Limits, Qos
from resalg._slurm.scheduler import ANY_TYPE, Limit, Measure, Owner
from resalg._slurm.site import Model

_MEASURES = {"jobs": Measure.JOBS, "cpu": Measure.CPUS, "mem": Measure.MEMORY}
_MEASURES |= {"node": Measure.NODES, "billing": Measure.BILLING, "gres/gpu": Measure.GPUS}
_SPELT = {"grpjobs": "GrpJobs", "grptres": "GrpTRES", "maxjobs": "MaxJobs", "maxtres": "MaxTRES"}
_SPELT |= {
    f"max{a.lower()}{b.lower()}": f"Max{a}{b}" for a in ("Jobs", "TRES") for b in ("PU", "PA")
}


class Terms(NamedTuple):
    """What an Owner is made from, which describes the fields."""

    association: int
    user: int
    tier: int
    priority: float
    usage_factor: float
    weights: tuple[float, float, float]
    bills_the_largest: bool
    limits: list[Limit]
    own_class: int
    outranks: NDArray[np.bool_]
    victim_rank: int
    is_preemptable: bool
    is_requeued: bool


class Charged(NamedTuple):
    owner: Owner
    most_time: float
    most_nodes: float


class Owners:
    """For one replay, since limits keep count. An unlisted owner gets Slurm's defaults."""

    def __init__(self, model: Model, gpu_types: dict[str, int]) -> None:
        self._model, self._settings, self._gpu_types = model, model.settings, gpu_types
        self._associations = dict(
            model.associations or {ROOT: Association(None), ("root", "root", ""): Association(ROOT)}
        )
        self._places = {key: at for at, key in enumerate(self._associations)}
        self._qos = dict(model.qos or {})
        self._top_qos = max([qos.priority for qos in self._qos.values()], default=0) or 1
        self._top_partition = max([1, *(each.factor for each in model.partitions.values())])
        self._top_association = max(each.priority for each in self._associations.values()) or 1
        self._users: dict[str, int] = {}
        self._limits: dict[tuple[object, ...], Limit] = {}
        self.strangers: dict[tuple[str, str], None] = {}  # (what isn't listed, its name)

    def _key(self, account: str, user: str, partition: str) -> Key:
        known = self._associations
        for key in (account, user, partition), (account, user, ""):
            if user and key in known:
                return key
        if self._model.associations is not None and (user or (account, "", "") not in known):
            self.strangers["association", f"{user or '?'} in {account}"] = None
        key = account, user or "?", ""
        for new, parent in ((account, "", ""), ROOT), (key, (account, "", "")):
            known.setdefault(new, Association(parent))
            self._places.setdefault(new, len(self._places))
        return key

    def _lineage(self, key: Key | None) -> Iterator[tuple[Key, Association]]:
        while key is not None:
            yield key, self._associations[key]
            key = self._associations[key].parent

    def _qos_named(self, name: str) -> Qos:
        if name not in self._qos and self._model.qos is not None:
            self.strangers["QOS", name] = None
        return self._qos.get(name) or Qos()

    def _bounds(self, key: Key, names: list[str]) -> Iterator[tuple[str, object, str, str, float]]:
        """(whose it is, who shares it, its column, what it limits, the most). Of limits of one
        sort, the first QOS that sets one overrides the next, and the associations."""
        settled: set[tuple[str, str]] = set()

        def sort_of(column: str, what: str) -> tuple[str, str]:
            return "maxjobs" if column == "maxjobspu" else column, what

        def unsettled(limits: Limits) -> Limits:
            return {limit: most for limit, most in limits.items() if sort_of(*limit) not in settled}

        for name in names:
            for (column, what), most in (own := unsettled(self._qos_named(name).limits)).items():
                sharers = {"pu": key[1], "pa": key[0]}.get(column[-2:])
                yield f"the QOS {name}", sharers, column, what, most
            settled |= {sort_of(*limit) for limit in own}
        for above, association in self._lineage(key):
            for (column, what), most in unsettled(association.limits).items():
                whose = f"the user {above[1]}" if above[1] else f"the account {above[0]}"
                yield whose, above if column.startswith("grp") else key, column, what, most
                settled |= {(column, what)} if column.startswith("max") else set()

    def _limit(self, whose: str, sharers: object, column: str, what: str, most: float) -> Limit:
        if (key := (whose, sharers, column, what)) not in self._limits:
            name, _, kind = what.partition(":")
            gpu_type = self._gpu_types.setdefault(kind, len(self._gpu_types)) if kind else ANY_TYPE
            text = f"{_SPELT[column]}{f' on {what}' * (what != 'jobs')} of {whose}"
            self._limits[key] = Limit(
                text, _MEASURES[name], int(most), column == "maxtres", gpu_type
            )
        return self._limits[key]

    def _preemption(
        self, partition: Partition, qos_name: str
    ) -> tuple[int, NDArray[np.bool_], int, str]:
        """Its class, those that it outranks, its rank as a victim, and what becomes of one."""
        settings, qos = self._settings, self._qos.get(qos_name) or Qos()
        if settings.preempts_by == "qos" and qos_name in self._qos:
            outranks = [name in qos.preempts and name != qos_name for name in self._qos]
            own, rank, mode = list(self._qos).index(qos_name), qos.priority, qos.preempt_mode
        elif settings.preempts_by == "partition_prio":
            partitions = list(self._model.partitions.values())
            outranks = [each.tier < partition.tier for each in partitions]
            own, rank, mode = partitions.index(partition), partition.tier, partition.preempt_mode
        else:
            return -1, np.zeros(0, bool), 0, "off"
        return own, np.array(outranks), rank, mode or settings.preempt_mode

    def charged(self, account: str, user: str, qos_name: str, partition: Partition) -> Charged:
        settings, key = self._settings, self._key(account.lower() or ROOT[0], user, partition.name)
        defaults = [each.default_qos for _, each in self._lineage(key) if each.default_qos]
        qos = self._qos_named(qos_name := qos_name.lower() or [*defaults, "normal"][0])
        names = list(dict.fromkeys(filter(None, (partition.qos, qos_name))))
        names = names[::-1] if "overpartqos" in qos.flags else names
        bounds = list(self._bounds(key, names)) if settings.enforces_limits else []
        priority = settings.qos_weight * qos.priority / self._top_qos
        priority += settings.partition_weight * partition.factor / self._top_partition
        priority += (
            settings.association_weight * self._associations[key].priority / self._top_association
        )
        own_class, outranks, rank, mode = self._preemption(partition, qos_name)
        terms = Terms(
            self._places[key],
            self._users.setdefault(user, len(self._users)),
            partition.tier,
            priority,
            qos.usage_factor,
            partition.weights,
            settings.bills_the_largest,
            [self._limit(*bound) for bound in bounds if bound[3] != "wall"],
            own_class,
            outranks,
            rank,
            mode in ("requeue", "cancel"),
            mode == "requeue" and settings.requeues,
        )
        times = [most for *_, what, most in bounds if what == "wall"]
        times += [partition.most_time] * ("partitiontimelimit" not in qos.flags)
        nodes = math.inf if "partitionmaxnodes" in qos.flags else partition.most_nodes
        return Charged(Owner(terms), min(times, default=math.inf), nodes)

    def tree(self) -> list[tuple[int, bool, float]]:
        """As Priorities takes it. The children of an account that has its parent's shares are that
        parent's."""
        parents: dict[Key, Key | None] = {}
        totals = Counter[Key | None]()
        for key, each in self._associations.items():
            lineage = self._lineage(each.parent)
            with_shares = (at for at, above in lineage if above.shares is not None or at == ROOT)
            parents[key] = next(with_shares, None)
            totals[parents[key]] += each.shares or 0
        tree = []
        for key, each in self._associations.items():
            parent, is_a_user = parents[key], bool(key[1])
            if each.shares is None:
                part = math.inf if is_a_user else 0
            else:
                part = each.shares / (totals[parent] or 1)
            tree.append((-1 if parent is None else self._places[parent], is_a_user, part))
        return tree
