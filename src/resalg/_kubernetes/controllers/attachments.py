"""A ReadWriteOnce volume is attached to one node at a time.

The scheduler doesn't know that. It binds a pod elsewhere, which then waits until every pod that has
the volume on the first node has gone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from resalg._kubernetes.pods import SavedPod
from resalg._kubernetes.storage import ClaimKey, Storage
from resalg._ledger import Running


class Attachments:
    def __init__(self, users: Mapping[ClaimKey, Sequence[SavedPod]]) -> None:
        # By claim and node, the pods' ids. The first node has the volume.
        self._users: dict[ClaimKey, dict[str, set[int]]] = defaultdict(dict)
        self._claims: dict[int, set[ClaimKey]] = defaultdict(set)
        self._listeners: dict[int, Callable[[], None]] = {}
        for key, pods in users.items():
            for running in filter(None, (pod.running for pod in pods)):
                self._add(running, key)

    def _add(self, running: Running, key: ClaimKey) -> None:
        self._users[key].setdefault(running.agent, set()).add(running.id)
        self._claims[running.id].add(key)

    def join(self, running: Running, storage: Storage, listener: Callable[[], None]) -> None:
        """`listener` is called when one of the pod's volumes comes to its node."""
        self._listeners[running.id] = listener
        for key in storage.for_one_node:
            self._add(running, key)

    def leave(self, running: Running) -> None:
        for key in self._claims.pop(running.id, ()):
            by_node = self._users[key]
            by_node[running.agent].discard(running.id)
            if not by_node[running.agent]:
                del by_node[running.agent]
                for waiting in sorted(next(iter(by_node.values()), ())):
                    self._listeners.get(waiting, lambda: None)()

    def obstacle_to(self, running: Running, storage: Storage) -> str | None:
        for key in storage.for_one_node:
            if (node := next(iter(self._users[key]))) != running.agent:
                return (
                    f"a pod on {running.agent} waits for the ReadWriteOnce claim {key[1]}, which "
                    f"another holds on {node}"
                )
        return None
