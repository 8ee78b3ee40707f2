"""Each thing that users vary, at one size and at ten times that. A cliff shows as a ratio."""

import pickle
import random

import pytest

from resalg import (
    Apart,
    Cluster,
    ExistingVolume,
    PathDisk,
    Quantities,
    Request,
    Reservation,
    Resources,
    Task,
    WholeDisk,
    operations,
    read_snapshot,
)

SMALL = 2000
BASE = "cpus:16; mem:65536; ports:[80, 31000-32000]"
OWN = "(allocated: a)(reservations: [(DYNAMIC,a,p,{{id: {}}})])"


def fleet(count, more=lambda n: ""):
    return Cluster({f"a{n}": f"{BASE}; {more(n)}" for n in range(count)})


def placing(cluster, tasks, policy="first_fit"):
    def work():
        with cluster.trial():
            assert cluster.place(tasks, policy=policy).placed.mean() > 0.5

    return work


def varied(count, *wants, **options):
    """Each want is a function of a random source and the task's number."""
    chance = random.Random(0)
    return [
        Request(
            *(want(chance, n) for want in wants),
            cpus=chance.randint(1, 4),
            mem=chance.randint(1, 9999),
            **{key: option(n) for key, option in options.items()},
        )
        for n in range(count)
    ]


def roles(size):
    count = size // 20
    own = "cpus(r{0}):4; mem(r{0}):9999; disk(r{0}):9; gpus(r{0}):1"
    cluster = fleet(size, lambda n: own.format(n % count))
    wants = varied(size, lambda *_: "disk:1; gpus:1", role=lambda n: f"r{n % count}")
    return placing(cluster, wants)


def a_label_for_each_task(size):
    cluster, cpus = fleet(size, lambda n: "cpus(a):1"), Resources(cpus=16)
    labels = [{"id": str(n)} for n in range(size)]
    steps = [
        (
            operations.reserve(cpus, Reservation("a", labels=own)),
            Request(cpus=17, role="a", labels=own),
        )
        for own in labels
    ]

    def work():
        with cluster.trial():
            for agent, (reserve, request) in zip(cluster.ids, steps, strict=True):
                cluster.apply(agent, reserve)
                assert cluster.start(request)

    return work


def names(size):
    count = size // 200
    cluster = fleet(size, lambda n: f"n{n % count}:1")
    return placing(cluster, varied(size, lambda _, n: {f"n{n % count}": 1}))


def a_fixed_port(size):
    return placing(fleet(size), varied(size, lambda *_: "ports:[80]"))


def whole_disks(size):
    cluster = fleet(size, lambda n: f"disk[MOUNT:/a]:{1000 + n % 900}")
    return placing(cluster, varied(size, lambda chance, _: WholeDisk(chance.randint(1, 1500))))


def two_path_disks(size):
    cluster = fleet(size, lambda n: "disk[PATH:/a]:1000; disk[PATH:/b]:700")
    return placing(
        cluster, varied(size, *[lambda chance, _: PathDisk(chance.randint(200, 900))] * 2)
    )


def named_volumes(size):
    cluster = fleet(size, lambda n: f"disk(a)[v{n}:data]:9")
    return placing(cluster, varied(size, lambda _, n: ExistingVolume(f"v{n}"), role=lambda _: "a"))


def a_taint_for_each_agent(size):
    def work():
        cluster = Cluster({})
        for n in range(size):
            cluster.add(f"a{n}", total, taints=[f"owner=t{n}:NoSchedule"])
        assert cluster.place(tasks).placed.all()

    total = Resources(BASE)
    tasks = [Task(Request(cpus=1), tolerate=f"owner=t{n}") for n in range(size)]
    return work


def jobs_that_keep_others_out(size, key=None):
    """Each job has two tasks, and a domain to itself."""
    racks = {f"a{n}": {"rack": n // 2} for n in range(size)}
    cluster = Cluster(dict.fromkeys(racks, BASE), attributes=racks)
    jobs = [
        Task(Request(cpus=1), labels={"job": n}, rules=[Apart(key, f"job, job notin ({n})")])
        for n in range(size // 2)
    ]
    return lambda: placing(cluster.copy(), jobs * 2)()


def jobs_that_keep_others_out_of_a_rack(size):
    return jobs_that_keep_others_out(size, "rack")


def nominated_pods(size):
    """A hold on each node, at one of three priorities, and tasks at each of four."""
    items = []
    for n in range(size):
        room = {"allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"}}
        spec = {"priority": n % 3, "containers": [{"resources": {"requests": {"cpu": "4"}}}]}
        status = {"phase": "Pending", "nominatedNodeName": f"n{n}"}
        items.append({"kind": "Node", "metadata": {"name": f"n{n}"}, "status": room})
        items.append({"kind": "Pod", "metadata": {"name": f"p{n}"}, "spec": spec, "status": status})
    cluster = read_snapshot({"kind": "List", "items": items}).cluster
    tasks = [Task(Request(cpus=2), priority=n % 4) for n in range(size)]
    return lambda: placing(cluster.copy(), tasks)()


def priorities_in_one_search_for_victims(size):
    cluster = fleet(size // 4)
    priorities = random.Random(0).sample(range(size), size)
    cluster.place([Task(Request(cpus=4), priority=priority) for priority in priorities])
    urgent = Task(Request(cpus=16), priority=size)

    def work():
        assert len(cluster.copy().victims(urgent)[1]) == 4

    return work


def one_large_agent(size):
    return Resources(";".join(f"disk{OWN.format(n)}[v{n}:data]:1" for n in range(size)))


def tearing_down_one_agent(size):
    held = one_large_agent(size)
    return lambda: Cluster({"s": held}).apply("s", *operations.teardown(held, role="a"))


def claiming_across_allocation_roles(size):
    held = one_large_agent(size)
    wanted = held.unallocate()
    return lambda: Cluster({"s": held}).claim("s", wanted)


def pickling(size):
    cluster = fleet(size, lambda n: f"cpus(r{n % 8}):4")
    for agent in cluster:
        cluster.update(agent, attributes={"rack": len(agent), "hostname": agent})
        cluster.claim(agent, Request(cpus=1, mem=1, ports=1))
    return lambda: pickle.loads(pickle.dumps(cluster))


def accounts_served_in_turn(size):
    cluster, tasks = fleet(size), varied(size)

    def work():
        with cluster.trial():
            for n in range(size):
                cluster.accounts.set(f"t{n % 7}/q{n}", limit="cpus:9", waiting=True)
            for task in tasks:
                assert cluster.start(task, account=cluster.accounts.fairest())

    return work


def names_in_one_account(size):
    cluster = fleet(size, lambda n: f"n{n // 20}:20")
    cluster.accounts.set("x", waiting=True)
    tasks = [Request({f"n{n % (size // 20)}": 1}) for n in range(size)]

    def work():
        with cluster.trial():
            assert cluster.place(tasks, account="x").placed.all()

    return work


def accounts_in_what_is_deserved(size):
    cluster = fleet(size // 10)
    demands = {f"t{n % 7}/q{n}": Quantities(cpus=n % 9, mem=n) for n in range(size)}
    return lambda: cluster.accounts.deserved(demands)


def candidates_to_make_room_for_a_gang(size):
    cluster = fleet(size // 4)
    candidates = list(cluster.place([Task(Request(cpus=4))] * size).running)
    random.Random(0).shuffle(candidates)
    gang = [Request(cpus=16)] * (size // 100)
    return lambda: cluster.make_room(gang, candidates)[0]


def adopting(size):
    cluster = fleet(size // 10)
    tasks = cluster.copy().place(varied(size, lambda *_: "ports:1"), account="x").running

    def work():
        with cluster.trial():
            for each in filter(None, tasks):
                cluster.adopt(each.task, each.agent, each.taken, account="x")

    return work


SHAPES = [
    roles,
    a_label_for_each_task,
    names,
    a_fixed_port,
    whole_disks,
    two_path_disks,
    named_volumes,
    a_taint_for_each_agent,
    jobs_that_keep_others_out,
    jobs_that_keep_others_out_of_a_rack,
    nominated_pods,
    priorities_in_one_search_for_victims,
    tearing_down_one_agent,
    claiming_across_allocation_roles,
    pickling,
    accounts_served_in_turn,
    names_in_one_account,
    accounts_in_what_is_deserved,
    candidates_to_make_room_for_a_gang,
    adopting,
]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.__name__.replace("_", " "))
def test_tenfold(race, shape):
    """The small size runs ten times a turn, so both sides do as many tasks, agents or entries."""
    small = shape(SMALL)
    peers = {"a tenth": lambda: [small() for _ in range(10)]}
    race(shape(10 * SMALL), peers, per=10 * SMALL, turns=3, label=shape.__name__.replace("_", " "))
