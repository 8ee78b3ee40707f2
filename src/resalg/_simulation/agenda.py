"""Lets actors take one step at a time, in a random order, until none can."""

from __future__ import annotations

from heapq import heappop, heappush
from itertools import count
from random import Random


class Actor:
    """It compares what is wanted with what is there, and takes one step."""

    is_retired = False  # it takes no more steps

    # The agenda's notes on it:
    pace = 0.0
    is_awake = is_resting = False
    changes_seen = 0

    def step(self) -> bool:
        """Returns whether it changed anything."""
        raise NotImplementedError

    def is_done(self) -> bool:
        """Whether it will have nothing to do until it is woken."""
        raise NotImplementedError


class Agenda:
    """Each actor has a pace of its own, up to a hundred times another's.

    With equal paces, the orders in which one actor finishes before another starts would be too rare
    to be seen.
    """

    def __init__(self, chance: Random) -> None:
        self._chance, self._now, self._changes = chance, 0.0, 0
        self._turns: list[tuple[float, int, Actor]] = []
        self._numbers = count()
        self._resting: list[Actor] = []  # they have work, but couldn't take their last step

    def wake(self, actor: Actor) -> None:
        if not actor.is_awake:
            actor.is_awake = True
            actor.pace = actor.pace or 10 ** self._chance.uniform(-1, 1)
            turn = self._now + self._chance.expovariate(actor.pace)
            heappush(self._turns, (turn, next(self._numbers), actor))

    def settle(self) -> None:
        """Afterwards, every actor with work has tried it since the last change."""
        while True:
            while self._turns:
                self._now, _, actor = heappop(self._turns)
                self._take_turn(actor)
            for actor in self._resting:
                if actor.changes_seen < self._changes:
                    self.wake(actor)
            if not self._turns:
                return

    def note_change(self) -> None:
        """One resting actor tries again. Waking them all would cost actors times steps."""
        self._changes += 1
        if resting := self._resting:
            at = self._chance.randrange(len(resting))
            resting[at], resting[-1] = resting[-1], resting[at]
            actor = resting.pop()
            actor.is_resting = False
            self.wake(actor)

    def _take_turn(self, actor: Actor) -> None:
        actor.is_awake, actor.changes_seen = False, self._changes
        if actor.is_retired or actor.is_done():
            return
        if actor.step():
            self.wake(actor)
            self.note_change()
            return
        if not actor.is_resting:
            actor.is_resting = True
            self._resting.append(actor)
