"""A fair-share allocator for GPUs, with NUMA nodes, shared devices, reclaim and a restart.

The cluster keeps the books and says whose turn it is. The loop and the policy are here.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from resalg import Cluster, Quantities, Request, Running, Task

MACHINE = "cpus:[0-63]; gpus:[0-7]; mem:512Gi"
NUMA = ["cpus:[0-31]; gpus:[0-3]", "cpus:[32-63]; gpus:[4-7]"]
ENDLESS = 1_000_000  # tasks


def use_of(task: Task, copies: int = 1) -> Quantities:
    """What so many copies add to their account's use."""
    amounts = {**task.request.quantities(), **(task.shares or {})}
    return Quantities({name: each * copies for name, each in amounts.items() if name != "ports"})


class Allocator:
    def __init__(self) -> None:
        self.cluster = Cluster({})
        self.tasks: dict[str, Task] = {}  # a service starts these for as long as it may

    def add_service(self, path: str, task: Task, guarantee: str = "", limit: str = "") -> None:
        self.cluster.accounts.set(path, guarantee=guarantee, limit=limit)
        self.tasks[path] = task

    def allocate(self) -> list[Running]:
        """Start tasks, fairest first, until no service can start another."""
        cluster, accounts, started = self.cluster, self.cluster.accounts, []
        for path, task in self.tasks.items():
            accounts.set(path, waiting=task)
        while turn := accounts.fairest():
            if running := cluster.start(self.tasks[turn], account=turn):
                started.append(running)
            else:
                accounts.set(turn, waiting=False)
        return started

    def reclaim(self, path: str) -> tuple[Running, ...]:
        """Start one task that a service deserves, and return those that gave way to it."""
        cluster, accounts, task = self.cluster, self.cluster.accounts, self.tasks[path]
        deserved = accounts.deserved({p: use_of(each, ENDLESS) for p, each in self.tasks.items()})
        if not accounts.used(path) + use_of(task) <= deserved[path]:
            return ()
        others = sorted(self.tasks, key=accounts.share, reverse=True)
        spare = [each for other in others for each in self.beyond(other, deserved[other])]
        if (victims := cluster.make_room(task, spare, account=path)) is None:
            return ()
        cluster.stop(victims)
        cluster.start(task, account=path)
        return victims

    def beyond(self, path: str, deserved: Quantities) -> Iterator[Running]:
        """The newest tasks of a service, for as long as it has its due without them."""
        running = self.cluster.running(account=path)
        for kept in reversed(range(len(running))):
            if not deserved <= use_of(self.tasks[path], kept):
                return
            yield running[kept]


def environment(running: Running) -> str:
    """What an agent needs to confine the task."""
    held = {item.name: item.value for item in running.taken}
    gpus = [running.devices["gpus"]] if running.devices else held.get("gpus", ())
    cpuset = str(held["cpus"]).strip("[]").replace(" ", "")
    return f"CUDA_VISIBLE_DEVICES={','.join(map(str, gpus))} cpuset={cpuset}"


def configured() -> Allocator:
    allocator = Allocator()
    allocator.cluster.accounts.set("ml", weight=2)
    training = Task(Request(cpus=16, gpus=2, mem="96Gi"), within="numa")
    serving = Task(Request(cpus=4, mem="16Gi"), shares={"gpus": 1 / 2}, within="numa")
    allocator.add_service("ml/train", training)
    allocator.add_service("ml/serve", serving, limit="gpus:4")
    for number in range(2):
        allocator.cluster.add(f"agent-{number}", MACHINE, cells={"numa": NUMA})
    return allocator


def report(event: str, cluster: Cluster) -> None:
    counts = Counter(running.account or "" for running in cluster.running())
    print(f"{event}: {dict(sorted(counts.items()))}")


def main() -> None:
    allocator = configured()
    for running in allocator.allocate():
        print(f"{running.account} on {running.agent}: {environment(running)}")
    report("full", allocator.cluster)

    reports = allocator.cluster.running()  # what the agents would tell a new allocator
    allocator = configured()
    for each in reports:
        allocator.cluster.adopt(
            each.task, each.agent, each.taken, account=each.account, devices=each.devices
        )
    report(f"restarted, and started {len(allocator.allocate())}", allocator.cluster)

    notebook = Task(Request(cpus=8, gpus=1, mem="32Gi"), within="numa")
    allocator.add_service("science", notebook, guarantee="gpus:8")
    evicted = sum(len(allocator.reclaim("science")) for _ in range(10))
    report(f"science came, and {evicted} gave way", allocator.cluster)
    for running in allocator.cluster.running(account="science"):
        print(f"science on {running.agent}: {environment(running)}")


if __name__ == "__main__":
    main()
