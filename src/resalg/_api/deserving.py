"""What each account deserves of a cluster, name by name and in whole thousandths."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from resalg._core import Limits, Quantities, restore_amounts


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


class _Claim(NamedTuple):
    path: str | None  # None for the parent's own tasks
    weight: int  # scaled, so that the arithmetic is exact
    guarantee: int
    most: int


_WEIGHT_SCALE = 2**100  # makes every allowed weight a whole number
_EXACT = 2**400  # and this keeps unequal quotients by those weights unequal


def _divided(pool: int, claims: Sequence[_Claim]) -> list[int]:
    if sum(claim.most for claim in claims) <= pool:
        return [claim.most for claim in claims]
    amounts = [min(claim.guarantee, claim.most) for claim in claims]
    if (promised := sum(amounts)) >= pool:
        return [amount * pool // (promised or 1) for amount in amounts]
    rest, weights = pool - promised, sum(claim.weight for claim in claims)
    # Those that want the least for their weight are filled first, and leave more for the others.
    wants = [claim.most - amount for claim, amount in zip(claims, amounts, strict=True)]
    for at in sorted(range(len(claims)), key=lambda at: wants[at] * _EXACT // claims[at].weight):
        weight = claims[at].weight
        if wants[at] * weights <= rest * weight:
            amounts[at] += wants[at]
            rest, weights = rest - wants[at], weights - weight
        else:
            amounts[at] += rest * weight // weights
    return amounts


def _by_name(amounts: Mapping[str, Quantities | Limits]) -> dict[str, dict[str, int]]:
    """Name, then path."""
    found = defaultdict[str, dict[str, int]](dict)
    for path, each in amounts.items():
        for name, amount in each._pairs():
            found[name][path] = amount
    return found


def deserved(
    total: Quantities, lines: Sequence[Line], demands: Mapping[str, Quantities]
) -> dict[str, Quantities]:
    accounts = {line.path: line for line in lines}
    for path in demands:
        while path not in accounts:
            accounts[path], path = Line(path), path.rpartition("/")[0]
    accounts = dict(sorted(accounts.items()))
    weights = {path: int(line.weight * _WEIGHT_SCALE) for path, line in accounts.items()}
    guarantees = _by_name({path: line.guarantee for path, line in accounts.items()})
    limits = _by_name({path: line.limit for path, line in accounts.items()})
    own = {path: line.own_use | demands.get(path, line.own_use) for path, line in accounts.items()}
    pools, pairs = dict(total._pairs()), defaultdict(list)
    for name, wanted in _by_name(own).items():
        claims = _claims(wanted, weights, guarantees[name], limits[name])
        given = {"": min(pools.get(name, 0), limits[name].get("", pools.get(name, 0)))}
        for parent, children in sorted(claims.items()):
            amounts = _divided(given[parent], children)
            pairs[parent].append((name, sum(amounts) if not parent else given[parent]))
            given |= {c.path: n for c, n in zip(children, amounts, strict=True) if c.path}
    return {
        path: restore_amounts("Quantities", pairs[path])
        for path in accounts
        if path or "" in demands
    }


def _claims(
    wanted: Mapping[str, int],
    weights: Mapping[str, int],
    guarantees: Mapping[str, int],
    limits: Mapping[str, int],
) -> dict[str, list[_Claim]]:
    """On one name, by parent. A child claims no more than its own children could be given."""
    claims = {path: [_Claim(None, _WEIGHT_SCALE, 0, amount)] for path, amount in wanted.items()}
    for path in wanted:
        while path and (path := path.rpartition("/")[0]) not in claims:
            claims[path] = []
    for path in sorted(claims, reverse=True)[:-1]:
        most = sum(claim.most for claim in claims[path])
        claim = _Claim(
            path, weights[path], guarantees.get(path, 0), min(most, limits.get(path, most))
        )
        claims[path.rpartition("/")[0]].append(claim)
    return claims
