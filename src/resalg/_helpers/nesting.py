"""The fewest of some nested domains, such as blocks, racks and hosts, that hold a gang.

Counts of one kind of task say which domains could hold it. That settles a gang of like tasks with
no rules. For any other, they only say what is worth trying. A *leaf* is a domain of the last level.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Leaves = Sequence[int]

_MOST_COMBINED = 12  # leaves of which every subset is tried; with more, spare ones are dropped
_ENOUGH_WORK = 50_000  # tasks tried; after that, the first way that is found will do


class _Way(NamedTuple):
    """To hold some copies within a domain."""

    spans: tuple[int, ...]  # how many domains, of each level below it
    held: int
    leaves: tuple[int, ...]


class Nest:
    """Agents grouped level by level. One with a negative code is a domain of its own.

    `copies` is how many of `needed` like tasks each agent holds at most. `fits` says whether the
    whole gang can start on some agents, and `prefer` which of some agents the policy would begin
    with, or -1.
    """

    def __init__(
        self,
        codes: Iterable[Numbers],
        copies: Numbers,
        needed: int,
        is_tightest_first: bool,
        fits: Callable[[Flags], bool],
        prefer: Callable[[Flags], int],
    ) -> None:
        self._needed, self._is_tightest_first = needed, is_tightest_first
        self._fits, self._prefer, self._work = fits, prefer, 0
        # By level: each agent's domain, and each domain's parent and room. Siblings are neighbours.
        self._domains: list[Numbers] = []
        self._parents: list[Numbers] = []
        self._rooms: list[Numbers] = []
        above = np.zeros(len(copies), np.int64)
        for own in codes:
            own = np.where(own < 0, (1 << 31) + np.arange(len(own)), own)
            keys, above = np.unique(above << 32 | own, return_inverse=True)
            self._domains.append(above)
            self._parents.append(keys >> 32)
            self._rooms.append(np.bincount(above, np.minimum(copies, 1 << 31)).astype(np.int64))
        self._last = len(self._rooms) - 1

    def narrowest(self) -> Flags | None:
        """The agents to place the gang on, all in one domain of the first level; or None."""
        if not (self._rooms[0] >= self._needed).any():
            return None
        leaves = self._by_count()
        found = leaves if self._holds(leaves) else self._by_trial()
        return None if found is None else self._agents_in(self._last, found)

    def _agents_in(self, level: int, domains: Leaves | Numbers) -> Flags:
        is_chosen = np.zeros(len(self._rooms[level]), np.bool_)
        is_chosen[np.asarray(domains)] = True
        return is_chosen[self._domains[level]]

    def _holds(self, leaves: Leaves) -> bool:
        if self._rooms[-1][list(leaves)].sum() < self._needed:
            return False
        self._work += self._needed
        return self._fits(self._agents_in(self._last, leaves))

    def _children(self, level: int, domain: int) -> list[int]:
        """The roomiest first."""
        start, stop = np.searchsorted(self._parents[level + 1], [domain, domain + 1])
        order = np.argsort(-self._rooms[level + 1][start:stop], kind="stable")
        return [int(start) + at for at in order.tolist()]

    def _fewest_children(self, level: int) -> Numbers:
        """For each domain that has the room."""
        parents, rooms = self._parents[level + 1], self._rooms[level + 1]
        rooms = rooms[np.lexsort((-rooms, parents))]
        before = np.cumsum(rooms) - rooms
        before -= before[np.searchsorted(parents, parents)]
        return np.bincount(parents, before < self._needed).astype(np.int64)

    # By count

    def _by_count(self) -> Leaves:
        level = max(at for at, rooms in enumerate(self._rooms) if rooms.max() >= self._needed)
        holding = np.flatnonzero(self._rooms[level] >= self._needed)
        if level == self._last:
            return [self._choose(level, holding)]
        fewest = self._fewest_children(level)[holding]
        holding, most = holding[fewest == fewest.min()], int(fewest.min())
        if level + 1 < self._last:
            spans = [self._ways(level, domain, most)[-1].spans for domain in holding.tolist()]
            least = min(spans)
            holding = holding[[each == least for each in spans]]
        return self._ways(level, self._choose(level, holding), most)[-1].leaves

    def _choose(self, level: int, domains: Numbers) -> int:
        lineage = domains
        for at in range(level, -1, -1) if self._is_tightest_first else ():
            is_tightest = self._rooms[at][lineage] == self._rooms[at][lineage].min()
            domains, lineage = domains[is_tightest], self._parents[at][lineage[is_tightest]]
        agent = self._prefer(self._agents_in(level, domains))
        return int(domains[0] if agent < 0 else self._domains[level][agent])

    def _ways(self, level: int, domain: int, most: int | None = None) -> list[_Way]:
        """Each spans more than the one before, and holds more. With `most`, which is the fewest
        children that hold all, only the last counts."""
        children = [each for each in self._children(level, domain) if self._rooms[level + 1][each]]
        rooms = self._rooms[level + 1][children].tolist()
        if level + 1 == self._last:
            return self._ways_over_leaves(children, rooms)
        ways, ahead = [_Way((0,) * (self._last - level), 0, ())], [0, *np.cumsum(rooms).tolist()]
        for at, child in enumerate(children, 1):
            ways += [
                _Way(
                    tuple(map(operator.add, way.spans, (1, *more.spans))),
                    min(way.held + more.held, self._needed),
                    way.leaves + more.leaves,
                )
                for more in self._ways(level + 1, child)
                for way in ways
                if way.held < self._needed and way.spans[0] != most
            ]
            kept: list[_Way] = []
            for way in sorted(ways, key=lambda way: (way.spans, -way.held)):
                reach = len(rooms) if most is None else min(at + most - way.spans[0], len(rooms))
                can_finish = most is None or way.held + ahead[reach] - ahead[at] >= self._needed
                if can_finish and (not kept or way.held > kept[-1].held):
                    kept.append(way)
            ways = kept
        return [way for way in ways if way.held]

    def _ways_over_leaves(self, leaves: list[int], rooms: list[int]) -> list[_Way]:
        ways: list[_Way] = []
        held = 0
        for at, room in enumerate(rooms):
            if held + room >= self._needed:  # the tightest that will do, so large ones stay whole
                least = min(each for each in rooms[at:] if held + each >= self._needed)
                last = leaves[rooms.index(least, at)]
                return [*ways, _Way((at + 1,), self._needed, (*leaves[:at], last))]
            held += room
            ways.append(_Way((at + 1,), held, tuple(leaves[: at + 1])))
        return ways

    # By trial

    def _by_trial(self) -> Leaves | None:
        for leaf in self._holding(self._last):
            if self._holds([leaf]):
                return [leaf]
        best: Leaves | None = None
        fewest = self._fewest_children(0)
        for top in sorted(self._holding(0), key=fewest.__getitem__):
            if best and (self._work > _ENOUGH_WORK or fewest[top] > self._spans(best)[0]):
                break
            leaves = np.unique(self._domains[-1][self._domains[0] == top]).tolist()
            if found := self._fewest_of(leaves):
                best = min(best or found, found, key=self._spans)
        return best

    def _holding(self, level: int) -> list[int]:
        """The domains that have the room, in the order to try them."""
        rooms = self._rooms[level]
        first_agents = np.unique(self._domains[level], return_index=True)[1]
        order = np.lexsort((first_agents, rooms * self._is_tightest_first))
        return [int(domain) for domain in order[rooms[order] >= self._needed]]

    def _above(self, leaves: Leaves, level: int) -> list[int]:
        """Each one's domain at a level."""
        domains = list(leaves)
        for at in range(self._last, level, -1):
            domains = self._parents[at][domains].tolist()
        return domains

    def _spans(self, leaves: Leaves) -> list[int]:
        return [len(set(self._above(leaves, level))) for level in range(1, self._last + 1)]

    def _fewest_of(self, leaves: list[int]) -> Leaves | None:
        do_all_hold = self._holds(leaves)
        # Placing can miss a tight packing on many agents, and yet find it on fewer.
        if len(leaves) <= _MOST_COMBINED and (do_all_hold or self._work < _ENOUGH_WORK):
            subsets = [s for size in range(1, len(leaves)) for s in combinations(leaves, size + 1)]
            return next(filter(self._holds, sorted(subsets, key=self._spans)), None)
        if not do_all_hold:
            return None
        for level in range(1, self._last + 1):
            above = dict(zip(leaves, self._above(leaves, level), strict=True))
            for domain in sorted(set(above.values()), key=self._rooms[level].__getitem__):
                rest = [leaf for leaf in leaves if above[leaf] != domain]
                leaves = rest if rest and self._holds(rest) else leaves
        return leaves
