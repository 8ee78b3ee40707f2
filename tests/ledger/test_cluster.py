import copy
import pickle

import numpy as np
import pytest

import resalg
from resalg import (
    Block,
    Cluster,
    Conversion,
    ExistingVolume,
    InsufficientResources,
    InvalidResource,
    Quantities,
    Request,
    Reservation,
    ResourceError,
    Resources,
    WholeDisk,
    operations,
)

SHARED = "disk(a)[v:data]<SHARED>:10"


@pytest.fixture
def cluster():
    return Cluster(
        {
            "a": "cpus:4; mem:8; ports:[1-3]",
            "b": "cpus:2; cpus(web):2; mem:3",
            "c": "cpus:1; mem:9",
        },
        used={"a": "cpus:1; ports:[1]"},
        attributes={"a": {"rack": 1, "ssd": True}, "b": {"rack": "1"}, "c": {"rack": 2.0}},
    )


def books(cluster):
    return [cluster[agent_id] for agent_id in cluster]


def test_agents_and_sums(cluster):
    assert (len(cluster), list(cluster), "a" in cluster, 1 in cluster) == (
        3,
        ["a", "b", "c"],
        True,
        False,
    )
    assert cluster["a"].free == Resources("cpus:3; mem:8; ports:[2-3]")
    assert cluster["a"].attributes == {"rack": "1", "ssd": "true"}
    assert cluster.total() - cluster.used() == cluster.free() == Quantities(cpus=8, mem=20, ports=2)
    assert (cluster.available()["cpus"], cluster.available("web/x")["cpus"]) == (6, 8)
    columns = cluster.to_columns()
    assert list(columns)[:6] == ["id", "rack", "ssd", "cpus_total", "cpus_used", "cpus_free"]
    assert columns["ssd"].tolist() == ["true", None, None] and columns["ports_free"].tolist() == [
        2,
        0,
        0,
    ]


def test_an_attribute_never_overwrites_another_column():
    columns = Cluster({"a": "cpus:1"}, attributes={"a": {"id": "x", "cpus_free": "y"}}).to_columns()
    assert [
        columns[key][0] for key in ("id", "attribute_id", "cpus_free", "attribute_cpus_free")
    ] == ["a", "x", 1, "y"]


def test_selections_are_independent(cluster):
    assert cluster.where(rack=1).ids == ("a", "b") and cluster.where(
        {"rack": "1"}, ssd=True
    ).ids == ("a",)
    assert not cluster.where(rack=9) and not cluster.where(rack=9).where(anything="x")
    assert {key: part.ids for key, part in cluster.group_by("ssd").items()} == {
        "true": ("a",),
        None: ("b", "c"),
    }
    assert cluster.without(["a", "c"]).ids == ("b",) and cluster.without("a").ids == ("b", "c")
    before = books(cluster)
    for part in (
        cluster.where(),
        cluster.where(rack=1),
        copy.copy(cluster),
        copy.deepcopy(cluster),
    ):
        part.claim("a", Request(cpus=3))
        part.add("d", "cpus:9")
        assert part.fits(Request(cpus=3)).sum() == 1
    assert books(cluster) == before and cluster.fits(Request(cpus=3)).tolist() == [
        True,
        False,
        False,
    ]


def test_explain(cluster):
    found = cluster.explain(Request(cpus=1, mem=2, role="web"))
    assert (found.copies, found.agents, found.pooled) == (5, 3, 8)
    assert found.limited_by == {"cpus": 2, "mem": 1} and found.stranded == Quantities(
        cpus=3, mem=10
    )
    assert cluster.explain(Request(Block("ports", 2))).pooled is None
    disks = Cluster({"a": "disk[MOUNT:/a]:9; disk[MOUNT:/b]:4; disk[MOUNT:/c]:20; disk:7; cpus:1"})
    assert disks.explain(Request(WholeDisk(5), cpus=1)).stranded == Quantities(disk=24)


def test_records_are_values(cluster):
    placement = cluster.place([Request(cpus=1, ports=1), Request(cpus=99)])
    cluster.remove("a")
    assert placement.ids == ("a", None) and placement.placed.tolist() == [True, False]
    assert (str(placement.taken(0)), placement.taken(1)) == ("cpus:1; ports:[2-2]", Resources())
    for record in (placement, cluster["b"], cluster.explain(Request(cpus=1))):
        twin = pickle.loads(pickle.dumps(record))
        assert twin == record == eval(repr(record), vars(resalg).copy()) and hash(twin) == hash(
            record
        )


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda c: c.claim("x", Request(cpus=1)), KeyError),
        (lambda c: c.claim("a", Request(cpus=1, mem=9)), InsufficientResources),
        (lambda c: c.claim("a", Resources("cpus:1; ports:[1]")), InsufficientResources),
        (lambda c: c.claim("a", None), TypeError),
        (lambda c: c.claim(None, Request()), TypeError),
        (lambda c: c.release("a", Resources("cpus:1; ports:[2]")), InsufficientResources),
        (
            lambda c: c.apply("a", *[operations.reserve(Resources(cpus=2), Reservation("r"))] * 2),
            InsufficientResources,
        ),
        (lambda c: c.apply("a", None), TypeError),
        (lambda c: c.add("a", "cpus:1"), ResourceError),
        (lambda c: c.add("d", "cpus:1", used="cpus(r):1"), InvalidResource),
        (lambda c: c.add("d", "cpus:1", attributes={"k": []}), TypeError),
        (lambda c: c.add("d", None), TypeError),
        (lambda c: c.remove("x"), KeyError),
        (lambda c: c["x"], KeyError),
        (lambda c: c.without(["x"]), KeyError),
        (lambda c: c.where(rak=1), ResourceError),
        (lambda c: c.group_by("rak"), ResourceError),
        (lambda c: c.place([Request(cpus=1), None]), TypeError),
        (lambda c: c.place([Request(cpus=1), Request(ports=0.5)]), InvalidResource),
        (lambda c: c.place([Request(cpus=1)], policy="worst"), ResourceError),
        (lambda c: c.fits(Request(cpus=99, ports=0.5)), InvalidResource),
        (lambda c: c.capacity(Request()), ResourceError),
        (lambda c: c.total_capacities([Request(cpus=1)], threads=0), ResourceError),
        (lambda c: c.total_capacities(Request(cpus=1)), TypeError),
        (lambda c: Cluster({}, used={"x": "cpus:1"}), KeyError),
        (lambda c: Cluster(None), TypeError),
    ],
)
def test_a_call_that_fails_changes_nothing(cluster, change, error):
    before, copies = books(cluster), cluster.capacity(Request(cpus=1)).tolist()
    with pytest.raises(error):
        change(cluster)
    assert books(cluster) == before and cluster.capacity(Request(cpus=1)).tolist() == copies


def test_use_is_matched_without_regard_to_allocation_roles():
    offered = Resources("cpus(allocated: a):1; cpus(allocated: b):2")
    cluster = Cluster({"s": offered, "t": "cpus:4"}, used={"t": "cpus(allocated: x):1"})
    assert cluster.claim("s", Resources(cpus=3)) == offered and not cluster["s"].free
    cluster.release("s", Resources("cpus(allocated: z):3"))
    assert cluster["s"].free == offered and cluster["t"].free == Resources(cpus=3)
    reserve = operations.reserve(Resources(cpus=1).allocate("a"), Reservation("a"))
    cluster.apply("t", reserve)
    assert cluster["t"].total == Resources(cpus=3) + reserve.converted.unallocate()


def test_overuse_clamps_and_a_port_in_use_is_gone_under_every_role():
    cluster = Cluster({"s": "cpus:1; ports:[1-2]; ports(a):[2-3]"}, used={"s": "cpus:3; ports:[2]"})
    assert cluster["s"].free == Resources("ports:[1]; ports(a):[3]")
    cluster.release("s", Resources("cpus:2.5; ports:[2]"))
    assert cluster["s"].free == Resources("cpus:0.5; ports:[1-2]; ports(a):[2-3]")


def test_a_shared_volume_stays_free_but_cannot_be_destroyed_in_use():
    cluster, volume = Cluster({"s": f"cpus:3; {SHARED}"}), Resources(SHARED)
    placement = cluster.place([Request(ExistingVolume("v"), cpus=1, role="a")] * 3)
    assert cluster["s"].free == volume and cluster.used() == Quantities(cpus=3, disk=10)
    for index in range(3):
        with pytest.raises(InvalidResource, match="in use"):
            cluster.apply("s", operations.destroy_volume(volume))
        cluster.release("s", placement.taken(index))
    cluster.apply(
        "s", operations.destroy_volume(volume), Conversion(Resources(), Resources(gpus=1))
    )
    assert cluster["s"].total == Resources("cpus:3; disk(a):10; gpus:1")


def test_per_task_is_added_to_requests_only():
    cluster = Cluster({"s": "cpus:9; pods:4"}, per_task=Request(pods=1))
    assert cluster.capacity(Request(cpus=1), overhead=Request(cpus=1)).tolist() == [4]
    assert cluster.capacity(Request(cpus=1, pods=2)).tolist() == [2]
    assert cluster.claim("s", Request(cpus=1)) == Resources(cpus=1, pods=1)
    assert cluster.claim("s", Resources(cpus=1)) == Resources(cpus=1)
    assert (
        pickle.loads(pickle.dumps(cluster)).per_task == cluster.copy().per_task == Request(pods=1)
    )
    with pytest.raises(InvalidResource, match="'t'.*pods"):
        cluster.add("t", "cpus:1")


@pytest.mark.parametrize("policy", ["best_fit", "spread"])
def test_idle_gpus_repel_tasks_that_want_none(policy):
    cluster = Cluster({"gpu": "cpus:8; gpus:4", "plain": "cpus:8"})
    assert cluster.place([Request(cpus=1), Request(gpus=1)], policy=policy).ids == ("plain", "gpu")


def test_counts_and_sums_past_int64_raise():
    cluster = Cluster(dict.fromkeys("ab", "x:9e15; x(a):9e15"))
    assert cluster.capacity(Request({"x": 1}, role="a")).tolist() == [18 * 10**15] * 2
    for question in (
        cluster.total,
        lambda: cluster.capacity(Request("x:0.001", role="a")),
        lambda: cluster.total_capacities([Request("x:0.001")]),
    ):
        with pytest.raises(OverflowError):
            question()


def test_many_roles_and_departures_keep_answers_right():
    cluster = Cluster({f"s{n}": f"cpus:1; cpus(r{n}):{n}" for n in range(700)})
    batch = [Request(cpus=1, role=f"r{n}/x") for n in range(700)]
    assert cluster.total_capacities(batch).tolist() == [700 + n for n in range(700)]
    for number in range(690):
        cluster.remove(f"s{number}")
        if number % 300 == 0:
            assert cluster.place([Request(cpus=695, role="r699")]).positions[0] == (
                698 if not number else -1
            )
    assert cluster.ids == tuple(f"s{n}" for n in range(690, 700))


TABLE = {"cpus": [4, 0.5], "mem": [1024, 2048], "host": ["x", "y"], "rack": ["r1", None]}


@pytest.mark.parametrize(
    "library", ["dict", "pandas.DataFrame", "polars.DataFrame", "pyarrow.table"]
)
def test_from_columns(library):
    module, _, name = library.rpartition(".")
    build = getattr(pytest.importorskip(module), name) if module else dict
    table = build({**TABLE, "cpus": [4.0, 0.5]})
    cluster = Cluster.from_columns(table, ids="host", attributes=["rack"])
    assert [(a.id, str(a.total), dict(a.attributes)) for a in books(cluster)] == [
        ("x", "cpus:4; mem:1024", {"rack": "r1"}),
        ("y", "cpus:0.5; mem:2048", {}),
    ]
    with pytest.raises(ResourceError, match="column 'host', row 0"):
        Cluster.from_columns(table)
    with pytest.raises((ResourceError, TypeError), match="column 'cpus', row 1"):
        Cluster.from_columns(build({"cpus": [1, None]}))


def test_from_arrays():
    cpus = np.array([1, 2, 3], np.uint8)
    cluster = Cluster.from_columns(
        {"cpus": cpus, "ports": cpus}, attributes={"rack": np.array([7, 7, 8])}
    )
    cpus[:] = 0
    assert cluster.ids == ("0", "1", "2") and cluster.where(rack=7).total() == Quantities(
        cpus=3, ports=3
    )
    assert "01" not in cluster and "3" not in cluster and "٢" not in cluster
    assert Cluster.from_columns({"x": cpus}, ids=np.array([9, 8, 7])).ids == ("9", "8", "7")
    assert len(Cluster.from_columns({"x": []})) == len(Cluster.from_columns({})) == 0


@pytest.mark.parametrize(
    ("columns", "options", "error", "message"),
    [
        ({"x": np.array([1, -1])}, {}, InvalidResource, "'x', row 1.*negative"),
        ({"x": np.array([1, 2**63], np.uint64)}, {}, OverflowError, "row 1"),
        ({"x": np.array([np.nan])}, {}, InvalidResource, "finite"),
        ({"x": np.array([True])}, {}, TypeError, "bool"),
        ({"x": np.array([1], "m8[ns]")}, {}, TypeError, "timedelta"),
        ({"x": np.ma.array([1], mask=[1])}, {}, ResourceError, "masked"),
        ({"x": np.ones((1, 1))}, {}, ResourceError, "one-dimensional"),
        ({"x": [1], "y": [1, 2]}, {}, ResourceError, "1 rows but column 'y' has 2"),
        ({"x": [1, 2]}, {"ids": ["a", "a"]}, ResourceError, "row 1.*repeated"),
        ({"x": [1]}, {"ids": [None]}, ResourceError, "missing"),
        ({"x": [1]}, {"ids": "host"}, ResourceError, "no column 'host'"),
        (None, {}, TypeError, "None"),
        ({"x": None}, {}, TypeError, "None"),
    ],
)
def test_bad_columns(columns, options, error, message):
    with pytest.raises(error, match=message):
        Cluster.from_columns(columns, **options)


def test_an_exact_claim_gives_the_totals_volume_details():
    claimed = Cluster({"s": "disk(a)[v:data]:5"}).claim("s", Resources("disk(a)[v:other:ro]:5"))
    assert str(claimed).endswith("[v:data]:5")


def test_a_release_pays_off_excess_use_under_any_allocation_role():
    cluster = Cluster({"s": "cpus(allocated: a):2; cpus(allocated: b):2"}, used={"s": "cpus:7"})
    cluster.release("s", Resources("cpus(allocated: b):2"))
    assert not cluster["s"].free and cluster["s"].used.cpus == 5


def test_attributes_mean_the_same_from_a_mapping_and_from_a_column():
    values = np.array([0.1, np.nan], np.float32)
    listed = {str(n): {"load": value} for n, value in enumerate(values)}
    for cluster in (
        Cluster(dict.fromkeys(listed, "x:1"), attributes=listed),
        Cluster.from_columns({"x": [1, 1]}, attributes={"load": values}),
    ):
        assert list(cluster.group_by("load")) == ["0.1", None]


def test_an_overhead_that_draws_on_other_labels_is_taken_agent_by_agent():
    cluster = Cluster({"s": "cpus:4; cpus(reservations: [(DYNAMIC,a,{id: 1})]):1"})
    overhead = Request(cpus=1, role="a", labels={"id": "1"})
    assert cluster.capacity(Request(cpus=1, role="a"), overhead=overhead).tolist() == [4]


def test_an_operation_that_spans_allocation_roles_is_refused_on_a_cluster():
    cluster = Cluster({"s": "cpus(allocated: a):1; cpus(allocated: b):1"})
    with pytest.raises(InvalidResource, match="several allocation roles"):
        cluster.apply("s", operations.reserve(Resources(cpus=2), resalg.Reservation("a")))
