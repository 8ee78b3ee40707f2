from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resalg._api.task import Task
from resalg._core import Request
from resalg._scheduler import Dispatcher

def likeness_of(task: Task | Request) -> Hashable: ...
def replay(
    dispatcher: Dispatcher,
    tasks: Iterable[Task | Request],
    described: list[tuple[int, int, str | None]],
    times: tuple[NDArray[np.float64], ...],
    shape_codes: NDArray[Any],
    rank: NDArray[Any],
    members: NDArray[Any] | None,
    is_fair: bool,
    backfill: str | None,
    report: Callable[[int], None] | None,
) -> NDArray[np.float64]: ...
