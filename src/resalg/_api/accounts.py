"""Accounts: who uses how much of a cluster, and whose turn it is."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resalg._api import deserving
from resalg._core import Quantities, Resources
from resalg._errors import INPUT_FAULTS, located, shown, wrong_type
from resalg._ledger import checked_path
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
        return deserving.deserved(total, [deserving.Line(*line) for line in lines], wanted)

    def to_columns(self) -> dict[str, NDArray[Any]]:
        """Arrays for a DataFrame, with a row for each account, the root first.

        They are `path`, `weight`, `waiting`, `tasks`, `share`, and NAME_used, NAME_guarantee and
        NAME_limit. No limit is infinity.
        """
        lines = [deserving.Line(*line) for line in self._sheet()[1]]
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
