from collections.abc import Callable
from enum import IntEnum
from typing import Any, Literal, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from resalg._replay import Events
from resalg._slurm.asks import Ask
from resalg._slurm.conf import Settings
from resalg._slurm.owners import Terms

ANY_TYPE: int
GPU_TYPES: int

class Measure(IntEnum):
    JOBS = 0
    CPUS = 1
    MEMORY = 2
    GPUS = 3
    NODES = 4
    BILLING = 5

@final
class Nodes:
    def __new__(cls, described: list[tuple[int, int, int, int, dict[int, int]]]) -> Self: ...

@final
class Limit:
    def __new__(
        cls, name: str, measure: Measure, most: int, is_for_each: bool, gpu_type: int
    ) -> Self: ...
    @property
    def name(self) -> str: ...

@final
class Demand:
    def __new__(
        cls,
        ask: Ask,
        nodes: NDArray[np.bool_],
        partition: int,
        gpu_type: int,
        licences: tuple[tuple[Limit, int], ...],
    ) -> Self: ...

@final
class Owner:
    def __new__(cls, terms: Terms) -> Self: ...

@final
class Priorities:
    def __new__(
        cls, settings: Settings, nodes: Nodes, associations: list[tuple[int, bool, float]]
    ) -> Self: ...

@final
class Controller:
    def __new__(
        cls,
        events: Events,
        priorities: Priorities,
        settings: Settings,
        partitions: list[NDArray[np.bool_]],
        describe: Callable[[int], tuple[Any, ...]],
        origin: float,
    ) -> Self: ...
    def run(self, report: Callable[[int], None] | None) -> None: ...

def obstacle(nodes: Nodes, demand: Demand, owner: Owner) -> Limit | Literal[True] | None: ...
