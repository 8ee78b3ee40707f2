"""Trace: jobs, and when each is submitted and how long it runs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resalg._api.task import Task
from resalg._core import Request
from resalg._errors import LimitExceeded, ResourceError, located, shown, wrong_type
from resalg._ledger import checked_path
from resalg._pickling import reduced, register

MAX_JOBS = 50_000_000
MAX_COUNT = 100_000_000  # copies in one job
MAX_SECONDS = 1e15

Floats = NDArray[np.float64]
Codes = NDArray[np.int32]


def check_size(jobs: int) -> None:
    if jobs > MAX_JOBS:
        raise LimitExceeded(f"a trace may have {MAX_JOBS:,} jobs")


def numbers_of(values: ArrayLike, what: str, size: int, least: float, most: float) -> Floats:
    """A new array with one for each job, all within bounds. A single number serves them all."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or np.ma.is_masked(values):
        raise TypeError(f"{what} must be numbers, not {array.dtype}")
    if array.shape not in ((), (size,)):
        raise ResourceError(f"{what} has the shape {array.shape}, but there are {size:,} jobs")
    numbers = np.array(np.broadcast_to(array, size), np.float64)
    if len(wrong := np.flatnonzero(~((least <= numbers) & (numbers <= most)))):
        found = numbers[wrong[0]]
        raise ResourceError(
            f"job {wrong[0]}: {what} must be from {least:g} to {most:g}, not {found}"
        )
    return numbers


def _coded(values: Iterable[Any], what: str, kinds: tuple[type, ...]) -> tuple[list[Any], Codes]:
    """The distinct objects, and the index of each job's."""
    if isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
        raise wrong_type(what, "a sequence with one for each job", values)
    if isinstance(values, Sequence):
        check_size(len(values))
    listed = list(values)
    # By address first, since comparing values is slow and most jobs share a few objects.
    _, firsts, codes = np.unique(
        np.fromiter(map(id, listed), np.uint64, len(listed)), return_index=True, return_inverse=True
    )
    distinct: dict[Any, int] = {}
    renumbered = np.zeros(len(firsts), np.int32)
    for code in np.argsort(firsts).tolist():
        if not isinstance(value := listed[firsts[code]], kinds):
            raise TypeError(f"job {firsts[code]}: {what} can't be {shown(value)}")
        renumbered[code] = distinct.setdefault(value, len(distinct))
    return list(distinct), renumbered[codes]


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def as_objects(distinct: Sequence[Any], codes: Codes) -> NDArray[Any]:
    return np.fromiter(distinct, object, len(distinct))[codes]


class Trace:
    """Jobs for `replay`. Each argument has one entry a job, and times are in seconds.

    A job is `count` copies of a Request or Task, which start together or not at all. It is killed
    when it reaches its `estimate`, which by default is its `runtime`. `account` is a path or None.
    """

    __module__ = "resalg"
    __slots__ = (
        *("_account_codes", "_accounts", "_count", "_estimate", "_names", "_processors"),
        *("_runtime", "_submit", "_task_codes", "_tasks"),
    )

    def __init__(
        self,
        tasks: Iterable[Task | Request],
        submit: ArrayLike,
        runtime: ArrayLike,
        *,
        estimate: ArrayLike | None = None,
        count: ArrayLike | None = None,
        account: Iterable[str | None] | None = None,
    ) -> None:
        self._tasks, self._task_codes = _coded(tasks, "a task", (Task, Request))
        check_size(size := len(self._task_codes))
        self._submit = _frozen(numbers_of(submit, "submit", size, -MAX_SECONDS, MAX_SECONDS))
        self._runtime = _frozen(numbers_of(runtime, "runtime", size, 0, MAX_SECONDS))
        self._estimate = self._runtime
        if estimate is not None:
            self._estimate = _frozen(numbers_of(estimate, "estimate", size, 0, MAX_SECONDS))
        counts = numbers_of(1 if count is None else count, "count", size, 1, MAX_COUNT)
        if len(wrong := np.flatnonzero(counts % 1)):
            raise ResourceError(f"job {wrong[0]}: count must be whole, not {counts[wrong[0]]}")
        self._count = _frozen(counts.astype(np.int64))
        self._accounts: list[str | None] = [None]
        self._account_codes = np.zeros(size, np.int32)
        if account is not None:
            self._accounts, self._account_codes = _coded(account, "an account", (str, type(None)))
            self._check_accounts()
        if (listed := len(self._account_codes)) != size:
            raise ResourceError(f"account has {listed:,} entries, but there are {size:,} jobs")
        # What a reader knows besides:
        self._names: list[str] | None = None
        self._processors: int | None = None

    def _check_accounts(self) -> None:
        for code, path in enumerate(self._accounts):
            try:
                self._accounts[code] = None if path is None else checked_path(path)
            except ResourceError as error:
                raise located(error, f"job {np.argmax(self._account_codes == code)}") from None

    def __len__(self) -> int:
        return len(self._submit)

    @property
    def tasks(self) -> NDArray[Any]:
        """Each job's Request or Task."""
        return as_objects(self._tasks, self._task_codes)

    @property
    def submit(self) -> Floats:
        """When each job arrives."""
        return self._submit

    @property
    def runtime(self) -> Floats:
        """How long each would run if it weren't killed."""
        return self._runtime

    @property
    def estimate(self) -> Floats:
        """How long each may run, which is all that a scheduler knows."""
        return self._estimate

    @property
    def count(self) -> NDArray[np.int64]:
        """How many copies of its task each is."""
        return self._count

    @property
    def account(self) -> NDArray[Any]:
        """Each job's account, or None."""
        return as_objects(self._accounts, self._account_codes)

    def _state(self) -> dict[str, Any]:
        arrays = {key: getattr(self, f"_{key}").astype(kind).tobytes() for key, kind in _STORED}
        lists = {"tasks": self._tasks, "accounts": self._accounts, "names": self._names}
        return arrays | lists | {"processors": self._processors}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Trace):
            return NotImplemented
        sources = {"names": None, "processors": None}
        return self._state() | sources == other._state() | sources

    def __repr__(self) -> str:
        return f"<Trace of {len(self):,} jobs>"

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Trace", self._state())


_STORED = (
    *((key, "<f8") for key in ("submit", "runtime", "estimate")),
    *((key, "<i4") for key in ("count", "task_codes", "account_codes")),
)


def with_source(trace: Trace, names: list[str] | None, processors: int | None) -> Trace:
    """With what the file calls each job, and how many processors it says that there were."""
    trace._names, trace._processors = names, processors
    return trace


def names_in(trace: Trace) -> list[str]:
    return trace._names or [str(job) for job in range(len(trace))]


def processors_of(trace: Trace) -> int | None:
    return trace._processors


def distinct_tasks(trace: Trace) -> list[Task | Request]:
    return trace._tasks


def rewritten(trace: Trace, tasks: list[Task | Request], load: float) -> Trace:
    """With other tasks for its `distinct_tasks`, and arrivals that come `load` times as fast."""
    first = trace.submit.min() if len(trace) else 0.0
    submit = trace.submit if load == 1 else first + (trace.submit - first) / load
    return _restored(trace._state() | {"tasks": tasks, "submit": submit.astype("<f8").tobytes()})


def _restored(state: dict[str, Any]) -> Trace:
    arrays = {key: np.frombuffer(state[key], kind) for key, kind in _STORED}
    tasks = as_objects(state["tasks"], arrays.pop("task_codes"))
    accounts = as_objects(state["accounts"], arrays.pop("account_codes"))
    trace = Trace(tasks, **arrays, account=accounts)
    return with_source(trace, state["names"], state["processors"])


register("Trace", _restored)
