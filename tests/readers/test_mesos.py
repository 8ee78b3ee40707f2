import gzip
import io
import json

import addict
import pytest
from snapshots import full

import resalg
from resalg import ParseError, Quantities, Request, Resources, SnapshotWarning, read_cluster

LABELLED = "(reservations: [(DYNAMIC,a,{id: 1})])"


def agent(**fields):
    return read_cluster({"slaves": [{"id": "s", **fields}]})["s"]


def estimated(**fields):
    with pytest.warns(SnapshotWarning, match="/slaves is exact") as caught:
        found = agent(**fields)
    assert len(caught) == 1 and caught[0].filename == __file__
    return found


def test_summaries_with_debris_sets_and_revocable_amounts():
    summary = {"cpus": 3.9999999999994, "mem": 1.2e-12, "disk": -4e-15, "cpus_revocable": 2}
    found = agent(
        resources=summary | {"ports": "[1-2, 5-5]", "d": "{x}"},
        used_resources={"cpus_revocable": 1},
    )
    assert found.total == Resources("cpus:4; cpus{REV}:2; ports:[1-2, 5]; d:{x}")
    assert found.used == Resources("cpus{REV}:1")


def test_full_fields_win_and_keep_mount_disks_apart():
    found = agent(
        resources={"cpus": 4, "disk": 1000},
        unreserved_resources={"cpus": 1, "disk": 1000},
        unreserved_resources_full=full("cpus:1; disk:100; disk[MOUNT:/m]:900"),
        reserved_resources={"a": {"cpus": 2}, "b": {"cpus": 1}},
        reserved_resources_full={"a": full(f"cpus{LABELLED}:2")},
        used_resources={"cpus": 2},
        used_resources_full=full(f"cpus(allocated: a){LABELLED}:2"),
        offered_resources={"cpus": 1},
    )
    assert found.free == Resources("cpus:1; cpus(b):1; disk:100; disk[MOUNT:/m]:900")


def test_old_versions_list_no_unreserved_part():
    found = agent(resources={"cpus": 4}, reserved_resources={"a": {"cpus": 1}})
    assert found.total == Resources("cpus:3; cpus(a):1")


def test_hidden_roles_are_neither_available_nor_lost():
    found = estimated(
        resources={"cpus": 8, "ports": "[1-9]"},
        unreserved_resources={"cpus": 3, "ports": "[1-5]"},
        reserved_resources={},
        used_resources={"cpus": 3, "ports": "[5-6]"},
        used_resources_full=full("cpus(secret):2; ports(secret):[6]"),
    )
    assert found.free == Resources("cpus:2; cpus((unknown)):3; ports:[1-4]; ports((unknown)):[7-9]")


def test_use_of_an_unlisted_kind_goes_to_its_own_role():
    found = agent(
        unreserved_resources={"disk": 100},
        reserved_resources={"a": {"disk": 50}},
        used_resources_full=full(f"disk{LABELLED}[v:data]<SHARED>:20<3>"),
    )
    assert found.free == Resources("disk:100; disk(a):30")


def test_use_without_a_role_goes_to_the_unreserved_first_and_never_vanishes():
    found = estimated(
        unreserved_resources={"cpus": 2, "mem": 1, "ports": "[1-2]"},
        reserved_resources_full={"a": full("cpus(a):4; ports(a):[3]; disk(a)[MOUNT:/m]:9")},
        used_resources={"cpus": 3, "mem": 5, "ports": "[2-4]", "disk": 5},
    )
    assert found.used == Resources(
        "cpus:2; cpus(a):1; mem:5; ports:[2, 4]; ports(a):[3]; disk(a)[MOUNT:/m]:9"
    )


def test_use_of_a_name_that_the_agent_lacks_gets_a_warning():
    with pytest.warns(SnapshotWarning, match="'gpus' on 's'"):
        assert not agent(resources={"cpus": 1}, used_resources={"gpus": 1}).used


def test_unfinished_tasks_and_executors_are_summed():
    def task(cpus, state=None):
        return {"slave_id": "s", "state": state, "resources": {"cpus": cpus}}

    tasks = [task(1, "TASK_RUNNING"), task(2, "TASK_STAGING"), task(4, "TASK_FINISHED")]
    framework = {"tasks": tasks, "executors": [task(0.1)], "completed_tasks": [task(8)]}
    with pytest.warns(SnapshotWarning):
        cluster = read_cluster(
            {"slaves": [{"id": "s", "resources": {"cpus": 9}}], "frameworks": [framework]}
        )
    assert cluster.used() == Quantities(cpus=3.1)


def test_an_agents_own_state():
    state = {"id": "s", "resources": {"cpus": 4}, "unreserved_resources": {"cpus": 3}}
    state["reserved_resources"] = {"a": {"cpus": 1}}
    allocated = {
        "unreserved_resources_allocated": {"cpus": 1},
        "reserved_resources_allocated": {"a": {"cpus": 1}},
    }
    assert read_cluster(state | allocated)["s"].free == Resources(cpus=2)
    executor = {"resources": {"cpus": 1.1}, "tasks": [{"resources": {"cpus": 1}}]}
    with pytest.warns(SnapshotWarning):
        assert (
            read_cluster(state | {"frameworks": [{"executors": [executor]}]}).used()["cpus"] == 1.1
        )


def test_exclusions_and_attributes():
    domain = {"fault_domain": {"region": {"name": "eu"}, "zone": {"name": "eu-1"}}}
    slaves = [
        {"id": "up", "hostname": "h", "attributes": {"rack": 106}, "domain": domain},
        {"id": "down", "active": False, "attributes": {"rack": 7}},
        {"id": "off", "deactivated": True},
        {"id": "drain", "drain_info": {"state": "DRAINING"}},
    ]
    slaves = [slave | {"resources": {"cpus": 1}} for slave in slaves]
    cluster = read_cluster({"slaves": slaves, "recovered_slaves": [{"id": "up"}, {"id": "gone"}]})
    assert cluster["up"].attributes == {
        "hostname": "h",
        "region": "eu",
        "zone": "eu-1",
        "rack": "106",
    }
    assert list(cluster.excluded.values()) == [
        "inactive",
        "deactivated",
        "draining",
        "recovered, not registered",
    ]
    assert (cluster.where(rack=106).excluded, cluster.where(rack=7).excluded) == (
        {},
        {"down": "inactive"},
    )
    cluster.add("down", "cpus:1")
    assert list(cluster.without(["off"]).excluded) == ["drain", "gone"]


ATTRIBUTES = [
    {"name": "rack", "type": "SCALAR", "scalar": {"value": 3.0}},
    {"name": "os", "type": "TEXT", "text": {"value": "linux"}},
    {"name": "keys", "type": "RANGES", "ranges": {"range": [{"begin": 1, "end": 2}]}},
    {"name": "tags", "type": "SET", "set": {"item": ["b", "a"]}},
]
AGENTS = {
    "agents": [
        {
            "agent_info": {
                "id": {"value": "s"},
                "resources": full("cpus:4"),
                "attributes": ATTRIBUTES,
            },
            "total_resources": full(f"cpus:3; cpus{LABELLED}:1"),
            "allocated_resources": full("cpus(allocated: a):1"),
        },
        {"agent_info": {"id": {"value": "t"}}, "active": False},
    ],
    "recovered_agents": [{"id": {"value": "u"}}],
}


@pytest.mark.parametrize(
    "reply",
    [
        {"type": "GET_AGENTS", "get_agents": AGENTS},
        {"type": "GET_STATE", "getState": {"getAgents": AGENTS}},
        {"type": "SUBSCRIBED", "subscribed": {"get_state": {"get_agents": AGENTS}}},
    ],
)
def test_v1_replies(reply):
    cluster = read_cluster(addict.Dict(reply))
    assert cluster["s"].free == Resources(f"cpus:2; cpus{LABELLED}:1") and list(
        cluster.excluded
    ) == ["t", "u"]
    assert cluster["s"].attributes == {
        "rack": "3",
        "os": "linux",
        "keys": "[1-2]",
        "tags": "{a, b}",
    }


@pytest.mark.parametrize(
    "empty", [{"type": "GET_AGENTS"}, {"get_state": {}}, {"slaves": []}, {"offers": []}]
)
def test_empty_replies(empty):
    assert read_cluster(empty).capacity(Request(cpus=1)).tolist() == []


def test_offers_give_one_agent_per_agent_id():
    offers = [
        {"agent_id": {"value": "s"}, "resources": full(f"cpus(allocated: {r}):1")} for r in "ab"
    ]
    for document in (offers, {"offers": offers}, {"type": "OFFERS", "offers": {"offers": offers}}):
        assert read_cluster(document).capacity(Request(cpus=2)).tolist() == [1]
    assert read_cluster(offers[0]).total() == Quantities(cpus=1)


STATE = json.dumps(
    {"slaves": [{"id": "é", "resources": {"cpus": 2}}]}, indent=1, ensure_ascii=False
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_json_however_it_was_saved(tmp_path, encoding, pack):
    path = tmp_path / "state.txt"
    path.write_bytes(pack(STATE.replace("\n", "\r\n").encode(encoding)))
    with path.open("rb") as file:
        assert (
            read_cluster(path).ids
            == read_cluster(file).ids
            == read_cluster(io.StringIO(STATE)).ids
            == ("é",)
        )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (STATE[:40].encode(), r"truncated \(byte 41\)"),
        (gzip.compress(STATE.encode())[:-9], "gzip data is damaged or truncated"),
        (b"<!DOCTYPE html><h1>502</h1>", "HTML"),
        (b"HTTP/1.1 200 OK\r\n\r\n" + STATE.encode(), "text before the JSON"),
        (b'[{"id": "s"}]', r"slaves\[0\].*lists no resources"),
        (b"apiVersion: v1\nitems: [", "line 2: invalid YAML"),
        (b'{"error": "no"}', "no snapshot"),
        (b'{"subscribed": {"framework_id": {}}}', "no get_state"),
        (b'{"slaves": [{"id": 7}]}', r"\$.slaves\[0\].id: Expected `str`"),
        (b'{"slaves": [{"id": "s"}]}', "lists no resources"),
        (b'{"slaves": [{"id": "s", "resources": {"cpus": -1}}]}', r"slaves\[0\].*'cpus'.*negative"),
        (b'{"slaves": [{"id": "s", "resources": {"cpus": null}}]}', "number or text"),
        (b'{"slaves": [{"id": "s", "resources": {}}, {"id": "s", "resources": {}}]}', "twice"),
        (b'{"offers": [{}]}', r"offers\[0\]: agent_id"),
        (b'{"get_agents": {"agents": [{}]}}', r"agents\[0\]: agent_info.id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_files_name_the_file_and_the_cause(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(ParseError, match=f"bad.json: .*{message}"):
        read_cluster(tmp_path / "bad.json")


def test_sources_of_the_wrong_type():
    for sources in ([], [None], [5]):
        with pytest.raises(TypeError):
            read_cluster(*sources)


def test_a_volume_in_use_is_charged_to_the_disk_that_it_lies_on():
    total = resalg.to_dicts(Resources("disk(a):9; disk(a)[PATH:/p]:9"))
    use = resalg.to_dicts(Resources("disk(a)[PATH:/p,v:data]:4"))
    slave = {"id": "s", "reserved_resources_full": {"a": total}, "used_resources_full": use}
    assert resalg.read_cluster({"slaves": [slave]})["s"].used == Resources("disk(a)[PATH:/p]:4")


def test_use_without_a_role_warns_even_where_the_unreserved_holds_it():
    slave = {"id": "s", "resources": {"cpus": 4}, "reserved_resources": {"a": {"cpus": 1}}}
    with pytest.warns(resalg.SnapshotWarning, match="estimated"):
        cluster = resalg.read_cluster({"slaves": [slave | {"used_resources": {"cpus": 2}}]})
    assert cluster["s"].free == Resources("cpus:1; cpus(a):1")


@pytest.mark.parametrize(
    ("used", "sure"), [(2, (8, 4)), (5, (5, 1)), (9, (1, 0)), (12, (0, 0)), (14, (0, 0))]
)
def test_a_role_gets_the_figure_that_is_sure_whoever_uses_the_rest(used, sure):
    found = estimated(
        resources={"cpus": 14},
        unreserved_resources={"cpus": 2},
        reserved_resources={"db": {"cpus": 8}, "web": {"cpus": 4}},
        used_resources={"cpus": used},
    )
    assert tuple(found.free.allocatable_to(role).cpus for role in ("db", "web")) == sure
    assert (found.total.cpus, found.used.cpus) == (14, used)
