"""A fair-share allocator, with weights, guarantees, limits, reclaim and a restart.

The cluster keeps the accounts and says whose turn it is. The loop and the policy are here.
"""

from __future__ import annotations

from collections import Counter

from resalg import Cluster, Request, Running


class Allocator:
    def __init__(self) -> None:
        self.cluster = Cluster({})
        self.tasks: dict[str, Request] = {}  # a service starts these for as long as it may

    def add_service(self, path: str, task: str, guarantee: str = "", limit: str = "") -> None:
        self.cluster.accounts.set(path, guarantee=guarantee, limit=limit)
        self.tasks[path] = Request(task, role=path)  # so it may use its team's reservations

    def allocate(self) -> list[Running]:
        """Start tasks, fairest first, until no service can start another."""
        cluster, accounts, started = self.cluster, self.cluster.accounts, []
        for path in self.tasks:
            accounts.set(path, waiting=True)
        while turn := accounts.fairest():
            if running := cluster.start(self.tasks[turn], account=turn):
                started.append(running)
            else:
                accounts.set(turn, waiting=False)
        return started

    def reclaim(self, path: str) -> tuple[Running, ...]:
        """Start one task that a service deserves, and return those that gave way to it."""
        cluster, accounts, task = self.cluster, self.cluster.accounts, self.tasks[path]
        deserved = accounts.deserved(dict.fromkeys(self.tasks, cluster.total()))
        if not accounts.used(path) + task.quantities() <= deserved[path]:
            return ()
        over = [other for other in self.tasks if not accounts.used(other) <= deserved[other]]
        over.sort(key=accounts.share, reverse=True)
        newest_first = [each for other in over for each in cluster.running(account=other)[::-1]]
        victims = cluster.make_room([task], newest_first) or ()
        with cluster.trial() as trial:  # a limit may still refuse it
            cluster.stop(victims)
            if not cluster.start(task, account=path):
                return ()
            trial.commit()
        return victims


def configured() -> Allocator:
    allocator = Allocator()
    allocator.cluster.accounts.set("eng", weight=2)
    allocator.add_service("eng/web", "cpus:1; mem:2Gi; ports:2")
    allocator.add_service("eng/batch", "cpus:4; mem:6Gi", limit="cpus:400")
    for number in range(100):
        machine = "cpus:28; cpus(eng):4; mem:128Gi; ports:[31000-32000]"
        allocator.cluster.add(f"agent-{number}", machine)
    return allocator


def report(event: str, cluster: Cluster) -> None:
    counts = Counter(running.account or "" for running in cluster.running())
    print(f"{event}: {dict(sorted(counts.items()))}")


def main() -> None:
    allocator = configured()
    allocator.allocate()
    report("full", allocator.cluster)
    report(f"an agent went, with {len(allocator.cluster.remove('agent-7'))}", allocator.cluster)

    reports = allocator.cluster.running()  # what the agents would tell a new allocator
    allocator = configured()
    for task in reports:
        allocator.cluster.adopt(task.task, task.agent, task.taken, account=task.account)
    report(f"restarted, and started {len(allocator.allocate())}", allocator.cluster)

    allocator.add_service("science", "cpus:2; mem:16Gi", guarantee="cpus:200; mem:1600Gi")
    evicted = sum(len(allocator.reclaim("science")) for _ in range(100))
    report(f"science came, and {evicted} gave way", allocator.cluster)


if __name__ == "__main__":
    main()
