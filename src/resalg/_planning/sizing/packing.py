"""Bin packing with prices, by HiGHS. It knows only amounts, so its plans must be checked."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Pattern = tuple[int, ...]  # how many of each shape one bin holds
Plan = list[tuple[int, Pattern]]  # each bin's sort and pattern

MAX_DIRECT_VARIABLES = 3000  # whole numbers, so the time to solve grows steeply with them
_MAX_NEEDS = 60  # the dearest
_INFINITY = float("inf")


@dataclass
class Problem:
    sizes: Numbers  # [shape, resource]
    demand: Numbers  # [shape]
    room: Numbers  # [sort of bin, resource]
    alone: Numbers  # [sort, shape]: how many fit with nothing else
    prices: Numbers  # [sort]
    most: Numbers  # [sort]: how many bins there can be


class Need(NamedTuple):
    """So much of something, and what one bin of each sort gives of it."""

    amount: float
    supply: Numbers


class _Model:
    """Minimises over variables that are at least 0."""

    def __init__(self) -> None:
        import highspy

        self.highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        self.integer = highspy.HighsVarType.kInteger
        self.highs.setOptionValue("output_flag", False)
        self.highs.setOptionValue("threads", 1)
        self.highs.HandleUserInterrupt = True
        self.optimal = highspy.HighsModelStatus.kOptimal
        self.failure, self.is_whole = highspy.HighsStatus.kError, False

    def variable(self, cost: float, most: float, rows: Iterable[tuple[int, float]] = ()) -> int:
        self.highs.addCol(cost, 0, most, *_sparse(rows))
        return int(self.highs.getNumCol()) - 1

    def constrain(self, least: float, most: float, terms: Iterable[tuple[int, float]] = ()) -> None:
        self.highs.addRow(least, most, *_sparse(terms))

    def make_whole(self, variables: Iterable[int]) -> None:
        for variable in variables:
            self.highs.changeColIntegrality(variable, self.integer)
            self.is_whole = True

    def solve(self, deadline: float) -> Numbers | None:
        """The best values found by then, if any."""
        seconds = max(deadline - time.monotonic(), 0.05)
        # A linear program's clock goes on from the last run, but a whole-number one's starts again.
        spent = 0 if self.is_whole else self.highs.getRunTime()
        self.highs.setOptionValue("time_limit", spent + seconds)
        if self._run() == self.failure:
            status = self.highs.modelStatusToString(self.highs.getModelStatus())
            raise RuntimeError(f"the solver HiGHS failed: {status}")
        is_feasible = int(self.highs.getInfo().primal_solution_status) == 2
        return np.array(self.highs.getSolution().col_value) if is_feasible else None

    def _run(self) -> object:
        """On a new thread, so that this one can answer Ctrl-C.

        HiGHS also refuses to run on a thread where the program has used it with more threads.
        """
        with ThreadPoolExecutor(1) as pool:
            try:
                return pool.submit(self.highs.run).result()
            except BaseException:
                self.highs.cancelSolve()
                raise

    def is_optimal(self) -> bool:
        return bool(self.highs.getModelStatus() == self.optimal)

    def bound(self) -> float:
        found = float(self.highs.getInfo().mip_dual_bound)
        return found if 0 < found < _INFINITY else 0.0


def _sparse(terms: Iterable[tuple[int, float]]) -> tuple[int, NDArray[np.int32], Numbers]:
    kept = {index: value for index, value in terms if value}
    return len(kept), np.fromiter(kept, np.int32), np.fromiter(kept.values(), float)


def _add_bin(model: _Model, problem: Problem, sort: int, most: float) -> tuple[int, dict[int, int]]:
    """Variables for how many bins of a sort are used, and for how many of each shape they hold."""
    used = model.variable(problem.prices[sort], most)
    shapes = np.flatnonzero(problem.alone[sort]).tolist()
    held = {shape: model.variable(0, problem.demand[shape]) for shape in shapes}
    for shape, variable in held.items():
        model.constrain(-_INFINITY, 0, [(variable, 1), (used, -problem.alone[sort, shape])])
    for resource in np.flatnonzero(problem.room[sort]):
        parts = problem.sizes[shapes, resource] / problem.room[sort, resource]
        # No bin holds more than k things that are each over 1 / (k + 1) of it.
        rounded = [np.maximum(np.ceil(parts * (k + 1) - 1e-9) - 1, 0) / k for k in (1, 2, 3)]
        for weights in (parts, *rounded):
            if weights.any():
                terms = zip(held.values(), weights, strict=True)
                model.constrain(-_INFINITY, 0, [*terms, (used, -1)])
    return used, held


def _model_of(
    problem: Problem, bins: Sequence[tuple[int, float]]
) -> tuple[_Model, list[tuple[int, dict[int, int]]]]:
    model = _Model()
    variables = [_add_bin(model, problem, sort, most) for sort, most in bins]
    for shape, demand in enumerate(problem.demand):
        terms = [(held[shape], 1) for _, held in variables if shape in held]
        model.constrain(demand, demand, terms)
    model.make_whole(used for used, _ in variables)
    return model, variables


def pooled_bound(prices: Numbers, most: Numbers, needs: Iterable[Need]) -> float:
    """With parts of bins, and each need met apart from the others. It is quick at any size."""
    shares = [np.minimum(need.supply / need.amount, 1) for need in needs if need.amount > 1e-3]
    shares = [share for share in shares if share.any()]
    shares.sort(key=lambda share: -(prices[share > 0] / share[share > 0]).min())
    if not shares:
        return 0.0
    model = _Model()
    for price, limit in zip(prices, most, strict=True):
        model.variable(price, limit)
    for share in shares[:_MAX_NEEDS]:
        scale = share.max()  # HiGHS drops very small coefficients
        weights = np.where(share > 0, np.maximum(share / scale, 1e-8), 0)
        model.constrain(1 / scale, _INFINITY, enumerate(weights))
    values = model.solve(time.monotonic() + 0.3)
    if values is not None and model.is_optimal():
        return float(prices @ values)
    return float((prices[shares[0] > 0] / shares[0][shares[0] > 0]).min())


def lower_bound(problem: Problem, deadline: float) -> float:
    """With whole bins, but as if the bins of a sort pooled their room."""
    model, _ = _model_of(problem, list(enumerate(problem.most)))
    model.solve(deadline)
    return model.bound()


def solve_directly(
    problem: Problem, known_cost: float, deadline: float
) -> tuple[Plan, float] | None:
    """Bin by bin, with a lower bound; None if it is too large for that. The plan may be empty."""
    with np.errstate(divide="ignore", invalid="ignore"):
        affordable = np.where(problem.prices > 0, known_cost / problem.prices + 1e-9, _INFINITY)
    counts = np.minimum(np.minimum(affordable, problem.most), (problem.alone > 0) @ problem.demand)
    if counts.astype(int) @ (problem.alone > 0).sum(axis=1) > MAX_DIRECT_VARIABLES:
        return None
    sorts = np.repeat(np.arange(len(counts)), counts.astype(int)).tolist()
    model, variables = _model_of(problem, [(sort, 1) for sort in sorts])
    model.make_whole(variable for _, held in variables for variable in held.values())
    for at in range(1, len(sorts)):
        if sorts[at] == sorts[at - 1]:  # like bins are used in order
            model.constrain(0, _INFINITY, [(variables[at - 1][0], 1), (variables[at][0], -1)])
    plan, shapes = [], range(len(problem.demand))
    if sorts and (values := model.solve(deadline)) is not None:
        for sort, (_, held) in zip(sorts, variables, strict=True):
            pattern = tuple(round(values[held[s]]) if s in held else 0 for s in shapes)
            plan += [(sort, pattern)] * any(pattern)
    return plan, min(model.bound(), known_cost) if sorts else 0.0


def _filled(problem: Problem, sort: int, worth: Numbers, weights: Numbers) -> Pattern:
    """Greedily, by worth for the weighted room taken, and half of what fits at a time."""
    room, left = problem.room[sort].copy(), np.minimum(problem.alone[sort], problem.demand)
    pattern, sizes = np.zeros(len(worth), int), problem.sizes
    while (fitting := (left > 0) & (worth > 0) & (sizes <= room).all(axis=1)).any():
        taken = sizes @ (weights / np.maximum(room, 1))
        shape = int(np.where(fitting, worth / (taken + 1e-12), -1).argmax())
        wanted = sizes[shape] > 0
        count = max(int((room[wanted] // sizes[shape, wanted]).min(initial=left[shape])) // 2, 1)
        pattern[shape] += count
        left[shape] -= count
        room -= count * sizes[shape]
    return tuple(pattern.tolist())


def solve_by_patterns(problem: Problem, deadline: float) -> Plan:
    """Column generation: add the patterns that the prices of the relaxed problem make worthwhile,
    then choose whole numbers of them."""
    model, shapes, chance = _Model(), len(problem.demand), np.random.default_rng(0)
    patterns: dict[tuple[int, Pattern], int] = {}
    for demand in problem.demand:
        model.constrain(demand, _INFINITY)
    for most in problem.most:
        model.constrain(0, most)
    for shape in range(shapes):  # leaving one out costs more than any bin, so there is a solution
        model.variable(10 * problem.prices.max() + 1, _INFINITY, [(shape, 1)])
    halfway, idle_rounds = (time.monotonic() + 2 * deadline) / 3, 0
    relaxed = None
    while idle_rounds < 8 and (relaxed is None or time.monotonic() < halfway):
        if (relaxed := model.solve(deadline)) is None:
            return []
        duals, idle_rounds = np.array(model.highs.getSolution().row_dual), idle_rounds + 1
        for sort in range(len(problem.prices)):
            if time.monotonic() > deadline:
                return []
            weights = np.power(chance.random(problem.sizes.shape[1]), 3)
            pattern = _filled(problem, sort, duals[:shapes], weights)
            gain = duals[:shapes] @ pattern + duals[shapes + sort] - problem.prices[sort]
            if gain > 1e-6 * problem.prices.max() and (sort, pattern) not in patterns:
                rows = [*enumerate(pattern), (shapes + sort, 1)]
                patterns[sort, pattern] = model.variable(problem.prices[sort], _INFINITY, rows)
                idle_rounds = 0
    relaxed = model.solve(deadline)
    model.make_whole(patterns.values())
    model.highs.setOptionValue("mip_rel_gap", 0.001)
    whole = model.solve(deadline)
    costs = np.array(model.highs.getLp().col_cost_)
    if relaxed is not None and (whole is None or costs @ whole > 1.02 * costs @ relaxed):
        whole = relaxed  # rounded down, with the rest left to the caller
    if whole is None:
        return []
    return [choice for choice, at in patterns.items() for _ in range(int(whole[at] + 1e-6))]
