"""Trace: jobs, and when each is submitted and how long it runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sized
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resalg._api.coded import Coded, all_of, coded
from resalg._api.task import Task
from resalg._core import Request
from resalg._errors import LimitExceeded, ResourceError, located, shown, wrong_type
from resalg._ledger import checked_path
from resalg._pickling import reduced, register, register_migration

MAX_JOBS = 50_000_000
MAX_COUNT = 100_000_000  # copies in one job
MAX_SECONDS = 1e15
MAX_TOGETHER = 128  # jobs that start together; finding room for them may try each one first

Floats = NDArray[np.float64]
_TEXT = (str, type(None))


def check_size(jobs: int) -> None:
    if jobs > MAX_JOBS:
        raise LimitExceeded(f"a trace may have {MAX_JOBS:,} jobs")


def _one_each(array: NDArray[Any], what: str, size: int, kind: type) -> NDArray[Any]:
    """A new array that can't be changed. A single value serves every job."""
    if array.shape not in ((), (size,)):
        raise ResourceError(f"{what} has the shape {array.shape}, but there are {size:,} jobs")
    own: NDArray[Any] = np.array(np.broadcast_to(array, size), kind)
    own.flags.writeable = False
    return own


def numbers_of(
    values: ArrayLike, what: str, size: int, least: float, most: float, may_lack: bool = False
) -> Floats:
    """One for each job, all within bounds. If they `may_lack`, NaN is one that isn't known."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or np.ma.is_masked(values):
        raise TypeError(f"{what} must be numbers, not {array.dtype}")
    numbers = _one_each(array, what, size, np.float64)
    is_right = (least <= numbers) & (numbers <= most) | may_lack & np.isnan(numbers)
    if not is_right.all():
        found = numbers[job := is_right.argmin()]
        is_too_large = np.isfinite(found) and (found > most or least < 0)
        cause = f"job {job}: {what} must be from {least:g} to {most:g}, not {found}"
        raise LimitExceeded(cause) if is_too_large else ResourceError(cause)
    return numbers


def _check_is_a_column(values: object, what: str) -> None:
    if isinstance(values, (str, bytes, Mapping)) or not isinstance(values, Iterable):
        raise wrong_type(what, "a sequence with one for each job", values)
    if isinstance(values, Sized):
        check_size(len(values))


def _check_length(listed: int, what: str, size: int) -> None:
    if listed != size:
        entries = f"{listed:,}" if listed < size else "more"
        raise ResourceError(f"{what} has {entries} entries, but there are {size:,} jobs")


def _column(values: Any, name: str, what: str, kinds: tuple[type, ...], size: int) -> Coded:
    if values is None:
        return all_of(None, size)
    if not isinstance(values, Coded):
        _check_is_a_column(values, what)
        values = coded(islice(values, size + 1), what, kinds, lambda _: None)
    _check_length(len(values.codes), name, size)
    return Coded(*values)


def _checked_accounts(accounts: Coded) -> Coded:
    def checked(path: str | None) -> str | None:
        try:
            return None if path is None else checked_path(path)
        except ResourceError as error:
            raise located(error, f"job {accounts.first_row_of(path)}") from None

    return accounts.mapped(checked)


def _checked_groups(groups: Coded) -> Coded:
    def key(value: Any) -> str | int | None:
        if isinstance(value, str):
            return str(value) or None
        return None if value is None or value < 0 else int(value)

    groups = groups.mapped(key)
    for code in np.flatnonzero(np.bincount(groups.codes) > MAX_TOGETHER):
        if (value := groups.values[code]) is not None:
            raise LimitExceeded(
                f"job {groups.first_row_of(value)}: {MAX_TOGETHER} jobs may start together, and "
                f"{shown(value)} has more"
            )
    return groups


class Trace:
    """Jobs for `replay` or a `Simulation`. Each argument has one entry a job; times are seconds.

    A job is `count` copies of a Request or Task, which start together or not at all, and with
    `apart` on different agents. It is killed when it reaches its `estimate`, which by default is
    its `runtime`. It can't start before it is `eligible`. Jobs with the same text or number in
    `together` start at once; None is for a job alone. `started` is when it really did, or NaN.
    `account` is a path or None, and `labels` has other text by name, such as "user".

    A slice, a mask or an array of jobs' numbers gives a trace of those, with their `ids`. Two
    traces are equal whatever their `ids`, `started` and `labels`.
    """

    __module__ = "resalg"
    __slots__ = (
        *("_accounts", "_apart", "_count", "_eligible", "_estimate", "_ids", "_labels"),
        *("_origin", "_processors", "_runtime", "_started", "_submit", "_tasks", "_together"),
    )
    __iter__ = None  # else Python would take `__getitem__` for a way to walk it

    def __init__(
        self,
        tasks: Iterable[Task | Request],
        submit: ArrayLike,
        runtime: ArrayLike,
        *,
        estimate: ArrayLike | None = None,
        count: ArrayLike | None = None,
        account: Iterable[str | None] | None = None,
        apart: ArrayLike = False,
        eligible: ArrayLike | None = None,
        together: Iterable[str | int | None] | None = None,
        started: ArrayLike | None = None,
        ids: Iterable[object] | None = None,
        labels: Mapping[str, Iterable[str | None]] | None = None,
    ) -> None:
        given: Any = tasks
        if not isinstance(given, Coded):
            _check_is_a_column(given, "a task")
            given = coded(given, "a task", (Task, Request), check_size)
        self._tasks: Coded = given
        check_size(size := len(given.codes))
        self._submit = numbers_of(submit, "submit", size, -MAX_SECONDS, MAX_SECONDS)
        self._estimate = self._runtime = numbers_of(runtime, "runtime", size, 0, MAX_SECONDS)
        if estimate is not None:
            self._estimate = numbers_of(estimate, "estimate", size, 0, MAX_SECONDS)
        counts = numbers_of(1 if count is None else count, "count", size, 1, MAX_COUNT)
        if len(wrong := np.flatnonzero(counts % 1)):
            raise ResourceError(f"job {wrong[0]}: count must be whole, not {counts[wrong[0]]}")
        self._count = _one_each(counts, "count", size, np.int64)
        if (flags := np.asarray(apart)).dtype != bool and flags.size:
            raise TypeError(f"apart must be True or False, not {flags.dtype}")
        self._apart = _one_each(flags, "apart", size, bool)
        self._eligible = self._submit
        if eligible is not None:
            self._eligible = self._since_submission(eligible, "eligible", False)
        self._started: Floats | None = None
        if started is not None:
            known = self._since_submission(started, "started", True)
            self._started = None if np.isnan(known).all() else known
        self._accounts = _checked_accounts(_column(account, "account", "an account", _TEXT, size))
        groups = _column(together, "together", "together", (Integral, *_TEXT), size)
        self._together = _checked_groups(groups)
        self._labels = self._checked_labels({} if labels is None else labels)
        self._ids: list[str] | None = None
        if ids is not None:
            _check_is_a_column(ids, "ids")
            self._ids = list(map(str, islice(ids, size + 1)))
            _check_length(len(self._ids), "ids", size)
        # What its file says besides: how many there were, and the Unix time at which it is 0.
        self._processors: int | None = None
        self._origin = 0.0

    def _since_submission(self, values: ArrayLike, what: str, may_lack: bool) -> Floats:
        times = numbers_of(values, what, len(self), -MAX_SECONDS, MAX_SECONDS, may_lack)
        if len(wrong := np.flatnonzero(times < self._submit)):
            raise ResourceError(f"job {wrong[0]}: {what} is before submit")
        return times

    def _checked_labels(self, labels: Mapping[str, Any]) -> dict[str, Coded]:
        if not isinstance(labels, Mapping) or not all(isinstance(name, str) for name in labels):
            raise wrong_type("labels", "a mapping of names to sequences", labels)
        if "account" in labels:
            raise ResourceError("an account is no label: pass account=")
        return {
            str(name): _column(each, name, f"the label {shown(name)}", _TEXT, len(self)).mapped(
                lambda text: None if text is None else str(text)
            )
            for name, each in labels.items()
        }

    def __len__(self) -> int:
        return len(self._submit)

    def __getitem__(self, jobs: slice | ArrayLike) -> Trace:
        rows = self._rows(jobs)
        fields = _fields(self)
        for key, value in fields.items():
            if isinstance(value, Coded):
                fields[key] = value.taken(rows)
            elif isinstance(value, np.ndarray):
                fields[key] = value[rows]
        fields["labels"] = {name: each.taken(rows) for name, each in self._labels.items()}
        ids = self._ids or range(len(self))
        fields["ids"] = [ids[row] for row in rows.tolist()]
        return with_source(Trace(**fields), self._processors, self._origin)

    def _rows(self, jobs: slice | ArrayLike) -> NDArray[np.intp]:
        if isinstance(jobs, slice):
            return np.arange(*jobs.indices(len(self)))
        chosen = np.asarray(jobs)
        if chosen.ndim != 1 or (chosen.dtype.kind not in "biu" and len(chosen)):
            raise wrong_type("a trace's index", "a slice, a mask or a list of jobs' numbers", jobs)
        if chosen.dtype == bool:
            if len(chosen) != len(self):
                raise IndexError(f"the mask has {len(chosen):,} entries for {len(self):,} jobs")
            return np.flatnonzero(chosen)
        if len(wrong := chosen[(chosen >= len(self)) | (chosen < -len(self))]):
            raise IndexError(f"there is no job {wrong[0]} among {len(self):,}")
        return chosen.astype(np.intp)

    @property
    def tasks(self) -> NDArray[Any]:
        """Each job's Request or Task."""
        return self._tasks.objects()

    @property
    def submit(self) -> Floats:
        """When each job is submitted."""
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
        return self._accounts.objects()

    @property
    def apart(self) -> NDArray[np.bool_]:
        """Whether each job's copies need different agents."""
        return self._apart

    @property
    def eligible(self) -> Floats:
        """When each job joins the queue."""
        return self._eligible

    @property
    def together(self) -> NDArray[Any]:
        """What each job has in common with those that start with it, or None."""
        return self._together.objects()

    @property
    def started(self) -> Floats:
        """When each job really started, or NaN."""
        return np.full(len(self), np.nan) if self._started is None else self._started

    @property
    def ids(self) -> NDArray[Any]:
        """What each job is called: by default its number in the first trace that had it."""
        return np.fromiter(self._ids or map(str, range(len(self))), object, len(self))

    @property
    def labels(self) -> dict[str, NDArray[Any]]:
        """Each job's text or None, by the label's name."""
        return {name: each.objects() for name, each in self._labels.items()}

    def _state(self) -> dict[str, Any]:
        def stored(column: Coded) -> tuple[list[Any], bytes]:
            return column.values, column.codes.astype("<i4").tobytes()

        state = {key: getattr(self, f"_{key}").astype(kind).tobytes() for key, kind in _ARRAYS}
        is_late = (self._eligible != self._submit).any()
        state["eligible"] = self._eligible.astype("<f8").tobytes() if is_late else None
        state["started"] = None if self._started is None else self._started.astype("<f8").tobytes()
        state["tasks"], state["account"] = stored(self._tasks), stored(self._accounts)
        state["together"] = stored(self._together) if any_together(self) else None
        state["labels"] = {name: stored(each) for name, each in self._labels.items()}
        return state | {"ids": self._ids, "processors": self._processors, "origin": self._origin}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Trace):
            return NotImplemented
        beside = dict.fromkeys(("ids", "processors", "origin", "started", "labels"))
        return self._state() | beside == other._state() | beside

    def __repr__(self) -> str:
        return f"<Trace of {len(self):,} jobs>"

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Trace", self._state())


_ARRAYS = (
    *((key, "<f8") for key in ("submit", "runtime", "estimate")),
    *(("count", "<i4"), ("apart", "?")),
)


def _fields(trace: Trace) -> dict[str, Any]:
    """The arguments that would make it again."""
    names = "tasks submit runtime estimate count apart eligible together started ids labels"
    return {name: getattr(trace, f"_{name}") for name in names.split()} | {
        "account": trace._accounts
    }


def changed_trace(trace: Trace, **changes: Any) -> Trace:
    return with_source(Trace(**_fields(trace) | changes), trace._processors, trace._origin)


def with_source(trace: Trace, processors: int | None, origin: float) -> Trace:
    trace._processors, trace._origin = processors, float(origin)
    return trace


def origin_of(trace: Trace) -> float:
    return trace._origin


def processors_of(trace: Trace) -> int | None:
    return trace._processors


def any_together(trace: Trace) -> bool:
    return any(value is not None for value in trace._together.values)


def tasks_of(trace: Trace) -> Coded:
    return trace._tasks


def column_of(trace: Trace, name: str) -> Coded | None:
    """Its accounts, or a label."""
    return trace._accounts if name == "account" else trace._labels.get(name)


def with_submit(trace: Trace, submit: Floats) -> Trace:
    """Each job becomes eligible as long after as before. The real starts no longer apply."""
    eligible = submit + (trace.eligible - trace.submit)
    return changed_trace(trace, submit=submit, eligible=eligible, started=None)


def _restored(state: dict[str, Any]) -> Trace:
    def objects(column: tuple[list[Any], bytes] | None) -> NDArray[Any] | None:
        if column is None:
            return None
        return Coded(column[0], np.frombuffer(column[1], "<i4")).objects()

    fields: dict[str, Any] = {
        key: None if state[key] is None else np.frombuffer(state[key], kind)
        for key, kind in (*_ARRAYS, ("eligible", "<f8"), ("started", "<f8"))
    }
    fields |= {key: objects(state[key]) for key in ("tasks", "account", "together")}
    fields["labels"] = {name: objects(each) for name, each in state["labels"].items()}
    return with_source(Trace(**fields, ids=state["ids"]), state["processors"], state["origin"])


def _from_format_5(state: dict[str, Any]) -> tuple[Any, ...]:
    unknown = dict.fromkeys(("eligible", "started", "together"))
    added = unknown | {"apart": bytes(len(state["count"]) // 4), "labels": {}, "origin": 0}
    moved = {
        "tasks": (state["tasks"], state["task_codes"]),
        "account": (state["accounts"], state["account_codes"]),
        "ids": state["names"],
    }
    return (state | added | moved,)


register("Trace", _restored)
register_migration("Trace", 5, _from_format_5)
