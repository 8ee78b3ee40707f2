"""What each account deserves of a cluster: what it would get of one empty pool."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from resalg._core import Limits, Quantities, restore_amounts
from resalg._ledger import filled_parts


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
