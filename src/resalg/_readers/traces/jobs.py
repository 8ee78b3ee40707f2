"""The jobs of a trace, as a reader collects them."""

from array import array

import numpy as np

from resalg._api.task import Task
from resalg._api.trace import MAX_COUNT, MAX_SECONDS, Trace, check_size, with_processors
from resalg._core import Request
from resalg._errors import LimitExceeded, ParseError
from resalg._helpers.wording import counted
from resalg._ledger import checked_path
from resalg._readers.notes import Notes
from resalg._readers.tables.columns import Cell
from resalg._readers.traces.times import Moments


class JobColumns:
    """A time that isn't known is NaN."""

    def __init__(self, separator: str = ",") -> None:
        self.rows, self.counts = array("q"), array("q")
        self.runtimes, self.estimates = array("d"), array("d")
        self.moments = Moments(separator)  # for each job, its submission; or also its start and end
        self.names: list[str] = []
        self.tasks: list[Task | Request] = []
        self.accounts: list[str | None] = []
        self.processors: int | None = None
        self.without_a_runtime = self.without_processors = 0
        self._paths: dict[str, str | None] = {}

    def add(
        self,
        row: int,
        name: str,
        task: Task | Request,
        count: int,
        runtime: float,
        estimate: float,
        account: str,
    ) -> None:
        """After its moments have been added."""
        check_size(len(self.rows) + 1)
        if count > MAX_COUNT:
            raise LimitExceeded(f"row {row}: a job may have {MAX_COUNT:,} copies")
        if account not in self._paths:
            with Cell(row):
                self._paths[account] = checked_path("_".join(account.split())) or None
        self.rows.append(row)
        self.names.append(name)
        self.tasks.append(task)
        self.counts.append(count)
        self.runtimes.append(runtime)
        self.estimates.append(estimate)
        self.accounts.append(self._paths[account])

    def trace(self, notes: Notes) -> Trace:
        moments = self.moments.seconds().reshape(len(self.rows), -1 if self.rows else 1)
        submit, runtime = moments[:, 0], np.array(self.runtimes)
        if moments.shape[1] > 1:
            runtime = moments[:, 2] - moments[:, 1]
        if self.moments.are_dates:
            submit = submit - submit.min()
        estimate = np.where(np.isnan(self.estimates), runtime, self.estimates)
        is_too_large = np.maximum(np.maximum(abs(submit), runtime), estimate) > MAX_SECONDS
        self._refuse(runtime < 0, "the job ends before it begins")
        self._refuse(is_too_large, f"a time may be at most {MAX_SECONDS:g} seconds")
        self._note(notes, int((runtime > estimate).sum()))
        trace = Trace(
            self.tasks,
            submit,
            runtime,
            estimate=estimate,
            count=self.counts,
            account=self.accounts,
            ids=self.names,
        )
        return with_processors(trace, self.processors)

    def _refuse(self, is_wrong: np.ndarray, cause: str) -> None:
        if is_wrong.any():
            raise ParseError(f"row {self.rows[is_wrong.argmax()]}: {cause}")

    def _note(self, notes: Notes, killed: int) -> None:
        counts = {
            "left out {} with no run time": self.without_a_runtime,
            "left out {} with no processors": self.without_processors,
            "{} will be killed at the estimate": killed,
        }
        if parts := [text.format(counted(count, "job")) for text, count in counts.items() if count]:
            notes.add("; ".join(parts))
