"""How rules see other tasks.

A *peer* is all that a rule can tell of a task. A *group* is the peers that one rule counts. *Tags*
are the index between the two: a peer lists its own, and a group gives choices of tags such that
each of its members has exactly one tag of each choice.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from resalg._api.selectors import Term, term_holds

Tags = tuple[Hashable, ...]
EVERYONE = "everyone"  # the tag that all peers have


class Peer(NamedTuple):
    namespace: str | None
    labels: Mapping[str, str]
    namespace_labels: Mapping[str, str]
    is_terminating: bool
    is_hold: bool
    aparts: tuple[KeepingApart, ...]
    ports: tuple[UsingPort, ...]

    def tags(self) -> list[Hashable]:
        ports = {port.tag() for port in self.ports}
        return [EVERYONE, (self.namespace,), *self.labels.items(), *self.aparts, *ports]

    @staticmethod
    def split_by_hold(group: Sought | KeepingApart) -> tuple[ByHold, ByHold]:
        return ByHold(group, True), ByHold(group, False)


class Sought(NamedTuple):
    """The tasks that a rule's `of` selects."""

    labels: Term | None  # None selects no task
    namespaces: tuple[str | None, ...]
    namespace_labels: Term | None = None  # selects further namespaces

    def has(self, peer: Peer) -> bool:
        if self.labels is None or not term_holds(self.labels, peer.labels):
            return False
        return peer.namespace in self.namespaces or (
            self.namespace_labels is not None
            and term_holds(self.namespace_labels, peer.namespace_labels)
        )

    def selects(self, task: Any) -> bool:
        return self.has(task._peer)

    def tag_choices(self) -> Iterator[Tags]:
        for key, operator, values in self.labels or ():
            if operator == "in":
                yield tuple((key, value) for value in values)
        if self.namespace_labels is None:
            yield tuple((namespace,) for namespace in self.namespaces)
        yield () if self.labels is None else (EVERYONE,)


class Settled(NamedTuple):
    """The tasks that all of several rules select, less holds and perhaps terminating tasks."""

    sought: tuple[Sought, ...]
    with_terminating: bool

    def has(self, peer: Peer) -> bool:
        if peer.is_hold or (peer.is_terminating and not self.with_terminating):
            return False
        return all(sought.has(peer) for sought in self.sought)

    def tag_choices(self) -> Iterator[Tags]:
        return (tags for sought in self.sought for tags in sought.tag_choices())


class KeepingApart(NamedTuple):
    """The tasks that have one Apart rule."""

    key: str | None
    sought: Sought

    def has(self, peer: Peer) -> bool:
        return self in peer.aparts

    def tag_choices(self) -> Iterator[Tags]:
        yield (self,)


class UsingPort(NamedTuple):
    """The tasks whose host ports clash with this one."""

    port: int
    protocol: str
    ip: str | None  # None for all of the agent's addresses

    def tag(self) -> Hashable:
        return self.port, self.protocol

    def has(self, peer: Peer) -> bool:
        return any(
            other.tag() == self.tag() and (None in (self.ip, other.ip) or self.ip == other.ip)
            for other in peer.ports
        )

    def tag_choices(self) -> Iterator[Tags]:
        yield (self.tag(),)


class ByHold(NamedTuple):
    """A group's holds, or else its other tasks."""

    group: Sought | KeepingApart
    is_hold: bool

    def has(self, peer: Peer) -> bool:
        return peer.is_hold == self.is_hold and self.group.has(peer)

    def tag_choices(self) -> Iterator[Tags]:
        return self.group.tag_choices()
