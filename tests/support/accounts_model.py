"""Accounts, worked out from scratch for each question."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Account:
    weight: float = 1
    guarantee: dict = field(default_factory=dict)
    limit: dict = field(default_factory=dict)
    waiting: object = False  # or True, or its next task
    started: int = 0
    own_started: int = 0


def lineage(path):
    parts = path.split("/") if path else []
    return ["/".join(parts[:count]) for count in range(len(parts) + 1)]


def children_of(parent, paths):
    return sorted(path for path in paths if path and lineage(path)[-2] == parent)


def thousandths(amounts):
    return Counter({name: round(amount * 1000) for name, amount in amounts.items()})


def use_of(tasks):
    use, volumes = Counter(), set()
    for running in tasks:
        use += thousandths(running.taken.non_shared().quantities())
        use += thousandths(getattr(running.task, "shares", None) or {})
        volumes |= {(running.agent, volume) for volume in running.taken.shared()}
    for _, volume in volumes:
        use[volume.name] += round(volume.value * 1000)
    return use


def under(path, tasks):
    return [running for running in tasks if path in lineage(running.account or "")]


def own(path, tasks):
    return [running for running in tasks if (running.account or "") == path]


def counted(use):
    return Counter({name: amount for name, amount in use.items() if name != "ports"})


def share_of(use, total, weight):
    return (
        max((use[name] / total[name] for name in counted(use) if total[name]), default=0) / weight
    )


def asked_by(task, names):
    if task is True:
        return names
    request = getattr(task, "request", task)
    return [
        name
        for name in names
        if name in (*request._names(), *(getattr(task, "shares", None) or ()))
    ]


def order(accounts, tasks, total, parent=""):
    mine = share_of(use_of(own(parent, tasks)), total, 1), accounts[parent].own_started
    ranked = [((True, *mine, parent), [parent] * (accounts[parent].waiting is not False))]
    for path in children_of(parent, accounts):
        account, use = accounts[path], use_of(under(path, tasks))
        if not (waiting := order(accounts, tasks, total, path)):
            continue
        task = accounts[waiting[0]].waiting
        floors = [name for name in asked_by(task, account.guarantee) if account.guarantee[name]]
        part = max((use[name] / account.guarantee[name] for name in floors), default=1)
        if children_of(path, accounts):
            use = {name: use[name] for name in asked_by(task, use)}
        rank = (False, part) if part < 1 else (True, share_of(use, total, account.weight))
        ranked.append(((*rank, account.started, path), waiting))
    return [path for _, paths in sorted(ranked) for path in paths]


def headroom(accounts, tasks, path):
    found = {}
    for above in lineage(path):
        use = use_of(under(above, tasks))
        for name, limit in accounts[above].limit.items():
            found[name] = min(max(limit - use[name], 0), found.get(name, limit))
    return found
