"""What a reader has to warn about."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from resalg._errors import SnapshotWarning

REPEATED_KEY = "a key is repeated, and only its last value counts"

# Takes a file's name and size. Gives a block to read it in, which yields a call for progress.
Watch = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


def unwatched(_name: str, _size: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda _: None)


@dataclass
class Notes:
    """Each message once, however often it was noted, with a few examples."""

    watch_yaml: Watch = unwatched
    examples: dict[str, dict[str, None]] = field(default_factory=dict)

    def add(self, message: str, example: str | None = None) -> None:
        seen = self.examples.setdefault(message, {})
        if example is not None and len(seen) <= 3:
            seen[example] = None

    def messages(self, place: str) -> list[str]:
        return [
            f"{place}: {message}"
            + (f": {', '.join(list(seen)[:3])}" if seen else "")
            + ", ..." * (len(seen) > 3)
            for message, seen in self.examples.items()
        ]


def warn(messages: Iterable[str]) -> None:
    """Warn at the line that called the public function that calls this."""
    for message in messages:
        warnings.warn(message, SnapshotWarning, stacklevel=3)
