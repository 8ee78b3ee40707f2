"""Small random clusters with roles, ports and shares, and random changes to them."""

from hypothesis import strategies as st

from resalg import Cluster, Request, Task

seeds = st.integers(0, 2**32)


def machine(chance):
    extra = chance.choice(["", "", "cpus(a):3", "gpus:2", "gpus(a):1; gpus:1", "ports:[1-4]"])
    return f"cpus:{chance.choice([4, 8, 9.5])}; mem:{chance.choice([8, 8, 30])}; {extra}"


def any_task(chance):
    request = Request(
        cpus=chance.choice([0.5, 1, 3]),
        mem=chance.choice([0, 1, 5]),
        ports=chance.choice([0, 0, 0, 1]),
        role=chance.choice(["*", "*", "a"]),
    )
    return Task(
        request,
        priority=chance.randrange(4),
        where=chance.choice([None, None, "zone=x"]),
        shares=chance.choice([None, None, {"gpus": chance.choice([0.2, 0.35, 0.8])}]),
    )


def any_cluster(chance, size):
    zones = {f"a{n}": {"zone": chance.choice("xy")} for n in range(size)}
    return Cluster({agent: machine(chance) for agent in zones}, attributes=zones)


def churn(chance, cluster, start, steps, depth=0):
    """Starts, stops, updates, arrivals, removals and nested trials."""
    for _ in range(steps):
        roll = chance.random()
        if roll < 0.6:
            start(any_task(chance))
        elif roll < 0.88 and cluster.running():
            cluster.stop(chance.choice(cluster.running()))
        elif roll < 0.92 and not cluster.running(agent := chance.choice(cluster.ids)):
            cluster.update(agent, total=machine(chance))
        elif roll < 0.94:
            cluster.add(f"n{chance.random()}", machine(chance), attributes={"zone": "x"})
        elif roll < 0.96 and len(cluster) > 2:
            cluster.remove(chance.choice(cluster.ids))
        elif depth < 2:
            with cluster.trial():
                churn(chance, cluster, start, 5, depth + 1)
