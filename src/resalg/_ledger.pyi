from collections.abc import Iterable, Mapping
from typing import Any, Final, final

from typing_extensions import disjoint_base

from resalg._api.rules import Rule as UsersRule
from resalg._api.task import Facts, Task
from resalg._core import Limits, Quantities, Request, Resources
from resalg._helpers.requirements import Selector
from resalg._scheduler import BoundRule

def attribute_text(value: object) -> str: ...
def with_sum_covered(resources: Resources, name: str, parts: Iterable[str]) -> Resources: ...
def select_kernels(portable: bool) -> str: ...
def state_from_format_1(
    ids: Any, amounts: Any, attributes: Any, books: Any, others: Any
) -> dict[str, Any]: ...
def optional_text(value: object, what: str) -> str | None: ...
def whole_number(value: object, what: str, least: int, most: int) -> int: ...
def checked_path(given: object) -> str: ...
def checked_labels(labels: object) -> dict[str, str]: ...

@disjoint_base
class TaskBase:
    request: Final[Request]
    name: Final[str | None]
    labels: Final[Mapping[str, str]]
    namespace: Final[str | None]
    owner: Final[str | None]
    priority: Final[int]
    rules: Final[tuple[UsersRule, ...]]
    _facts: Final[Facts]
    _selector: Final[Selector | None]
    _tolerations: Final[tuple[str, ...]]
    _bound_rules: Final[tuple[BoundRule, ...]]
    _shares: Final[Mapping[str, float] | None]

    @property
    def within(self) -> str | None:
        """The level of which it needs one cell, or None."""

    def _prepare(
        self,
        request: Request,
        name: str | None,
        labels: dict[str, str],
        namespace: str | None,
        owner: str | None,
        priority: int,
        selector: Selector | None,
        tolerations: tuple[str, ...],
        rules: tuple[UsersRule, ...],
        bound_rules: tuple[BoundRule, ...],
        shares: Mapping[str, float] | None,
        within: str | None,
        facts: Facts,
    ) -> None: ...
    def _under(self, bound_rules: tuple[BoundRule, ...]) -> TaskBase: ...

MAX_ACCOUNTS: int

@final
class Running:
    """A task on an agent, from `Cluster.start` or `place`. Pass it, or its `id`, to `stop`.

    `task` is the Task or Request that was started, and `taken` has its real ports and roles.
    """

    id: Final[int]
    name: Final[str | None]
    task: Final[Task | Request]
    agent: Final[str]
    taken: Final[Resources]

    def __init__(
        self,
        id: int,
        name: str | None,
        task: Task | Request,
        agent: str,
        taken: Resources,
        devices: Mapping[str, int | str] | None = None,
        account: str | None = None,
    ) -> None: ...
    @property
    def account(self) -> str | None:
        """The path of the account that it was started for, or None."""

    @property
    def devices(self) -> Mapping[str, int | str]:
        """For each name that the task has a share of, its device: a member, or an index."""

def filled_parts(
    pool: Quantities,
    settings: list[tuple[str, float, Quantities, Limits]],
    demands: dict[str, tuple[dict[str, float], float]],
) -> dict[str, float]: ...
