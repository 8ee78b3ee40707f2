"""The time that a search, or a part of it, may take."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Clock:
    deadline: float = math.inf  # by time.monotonic

    @classmethod
    def after(cls, seconds: float) -> Clock:
        return cls(time.monotonic() + seconds)

    def left(self) -> float:
        return self.deadline - time.monotonic()

    def part(self, share: float, kept: float = 0.0) -> Clock:
        """A share of what is left, once so many seconds are kept back."""
        return Clock.after(share * (self.left() - kept))

    def check(self) -> None:
        if self.left() < 0:
            raise OutOfTime
