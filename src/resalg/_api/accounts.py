"""Accounts: who uses how much of a cluster, and whose turn it is."""

from __future__ import annotations

import math
import weakref
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from resalg._core import Limits, Quantities, Resources, restore_amounts
from resalg._errors import INPUT_FAULTS, located, shown, wrong_type
from resalg._ledger import checked_path, filled_parts
from resalg._pickling import reduced
from resalg._scheduler import AccountsBase, ClusterBase, Engine


class Accounts(AccountsBase):
    """A cluster's tree of accounts, such as eng/web under eng. Get it from `Cluster.accounts`.

    An account's use is that of its own tasks and its descendants', and the root, "", has every
    task. An unknown path raises KeyError, except in `set` and `deserved`.
    """

    __module__ = "resalg"
    __slots__ = ("_cluster", "_engine")

    def __init__(self, engine: Engine, cluster: ClusterBase) -> None:
        # The cluster keeps this object, and is freed sooner if there is no cycle.
        self._engine, self._cluster = engine, weakref.ref(cluster)

    def deserved(
        self, demands: Mapping[str, Quantities | Resources | Mapping[str, float] | str]
    ) -> dict[str, Quantities]:
        """What each would hold if the cluster were one empty pool, filled fairest first.

        Each gets tiny pieces, in the proportions of its demand. Paths may be new.
        A demand is for the account's own tasks, and includes those that run: one that is lower or
        missing counts as what they use. The answer has every account but the root, each with its
        descendants.
        """
        if not isinstance(demands, Mapping):
            raise wrong_type("demands", "a mapping of account to amounts", demands)
        wanted = {}
        for path, amounts in demands.items():
            try:
                exact = amounts if isinstance(amounts, Quantities) else Quantities(amounts)
                wanted[checked_path(path)] = exact
            except INPUT_FAULTS as error:
                raise located(error, f"the demand of {shown(path)}") from None
        total, lines = self._sheet()
        return deserved(total, [Line(*line) for line in lines], wanted)

    def to_columns(self) -> dict[str, NDArray[Any]]:
        """Arrays for a DataFrame, with a row for each account, the root first.

        They are `path`, `weight`, `waiting`, `tasks`, `share`, and NAME_used, NAME_guarantee and
        NAME_limit. No limit is infinity.
        """
        lines = [Line(*line) for line in self._sheet()[1]]
        columns = {"path": np.array([line.path for line in lines], object)}
        for key in ("weight", "waiting", "tasks", "share"):
            columns[key] = np.array([getattr(line, key) for line in lines])
        names = {name for line in lines for name in (*line.used, *line.guarantee, *line.limit)}
        for name in sorted(names):
            for key, none in (("used", 0), ("guarantee", 0), ("limit", np.inf)):
                amounts = [getattr(line, key).get(name, none) for line in lines]
                columns[f"{name}_{key}"] = np.array(amounts, float)
        return columns

    def __repr__(self) -> str:
        return f"<Accounts of {len(self._engine):,} agents>"

    def __reduce__(self) -> tuple[Any, ...]:
        cluster = self._cluster()
        return reduced("Accounts", self._engine.state() if cluster is None else cluster)


class Line(NamedTuple):
    """One account, as the engine lists it."""

    path: str
    weight: float = 1.0
    guarantee: Quantities = Quantities()
    limit: Limits = Limits()
    waiting: bool = False
    tasks: int = 0
    share: float = 0.0
    used: Quantities = Quantities()
    own_use: Quantities = Quantities()  # without its descendants'


_FULL_SCALE = 2**50  # each name is scaled to about this, so that all are as exact as each other
_MOST = 2**63 - 1
_FINEST = 0.01  # of a thousandth: the smallest piece
_SLACK = 0.1  # of a thousandth: what the last pieces may leave an amount short by


def deserved(
    total: Quantities, lines: Sequence[Line], demands: Mapping[str, Quantities]
) -> dict[str, Quantities]:
    accounts = {line.path: line for line in lines}
    for path in demands:
        while path not in accounts:
            accounts[path], path = Line(path), path.rpartition("/")[0]
    accounts = dict(sorted(accounts.items()))
    pool = {name: amount for name, amount in total._pairs() if name != "ports"}
    wanted = {}
    for path, line in accounts.items():
        own = line.own_use | demands.get(path, line.own_use)
        amounts = {name: amount for name, amount in own._pairs() if name != "ports"}
        if amounts and amounts.keys() <= pool.keys():
            wanted[path] = amounts
    held = {path: defaultdict[str, float](int) for path in accounts}
    for path, part in _filled(pool, accounts.values(), wanted).items():
        for name, amount in wanted[path].items():
            held[path][name] = amount if part == 1 else part * amount
    for path in reversed(accounts):
        for name, part in held[path].items() if path else ():
            held[path.rpartition("/")[0]][name] += part
    return {
        path: restore_amounts("Quantities", [(k, _whole(v, pool[k])) for k, v in found.items()])
        for path, found in held.items()
        if path or "" in demands
    }


def _whole(amount: float, most: int) -> int:
    return min(amount if isinstance(amount, int) else math.floor(amount + _SLACK), most)


def _filled(
    pool: dict[str, int], lines: Iterable[Line], wanted: dict[str, dict[str, int]]
) -> dict[str, float]:
    """The part of what it wants that each gets. Amounts are in thousandths."""
    scales = {name: max(_FULL_SCALE // amount, 1) for name, amount in pool.items()}

    def scaled(kind: str, pairs: Iterable[tuple[str, int]]) -> Any:
        known = [(name, min(each * scales[name], _MOST)) for name, each in pairs if name in pool]
        return restore_amounts(kind, known)

    settings = []
    for line in lines:
        limit = dict(line.limit._pairs())
        if not line.path:
            limit = {name: min(amount, limit.get(name, amount)) for name, amount in pool.items()}
        bounds = scaled("Quantities", line.guarantee._pairs()), scaled("Limits", limit.items())
        settings.append((line.path, line.weight, *bounds))
    reachable, demands = {}, {}
    for path, amounts in wanted.items():
        part = reachable[path] = min(1, *(pool[name] / amount for name, amount in amounts.items()))
        within = {name: part * amount * scales[name] for name, amount in amounts.items()}
        demands[path] = within, _FINEST / (part * max(amounts.values()))
    filled = filled_parts(scaled("Quantities", pool.items()), settings, demands)
    return {path: part * reachable[path] for path, part in filled.items()}


def limited_paths(accounts: Accounts) -> set[str]:
    return {line.path for each in accounts._sheet()[1] if (line := Line(*each)).limit}
