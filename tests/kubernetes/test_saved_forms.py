"""One cluster, in each of the forms that people save it in."""

import gzip
import io
import json

import pytest
import yaml
from snapshots import container, listing, node, pod

from resalg import ParseError, Quantities, SnapshotWarning, read_cluster, read_snapshot
from resalg._cli.main import main


def named(item, name, namespace):
    return item | {"metadata": {"name": name, "namespace": namespace}}


NODES = [node("n"), node("m")]
PODS = [named(pod(container("1")), "a", "shop"), named(pod(container("2"), on="m"), "b", "bank")]
NODE_LIST, POD_LIST = {"kind": "NodeList", "items": NODES}, {"kind": "PodList", "items": PODS}
LOGS = '==== START logs for container a of pod shop/a ====\n{"x\n==== END logs for container a\n'


def check(*sources):
    for reader in (read_cluster, lambda *given: read_snapshot(*given).cluster):
        cluster = reader(*(io.BytesIO(s) if isinstance(s, bytes) else s for s in sources))
        assert {name: cluster[name].used.cpus for name in cluster} == {"n": 1, "m": 2}


def joined(separator, *documents):
    return separator.join(map(json.dumps, documents))


FORMS = {
    "one after another": joined("", NODE_LIST, POD_LIST),
    "JSON Lines": joined("\n", *NODES, *PODS),
    "slurped lists": json.dumps([NODE_LIST, POD_LIST]),
    "slurped objects": json.dumps([*NODES, *PODS]),
    "slurped objects, then a list": json.dumps([*NODES, POD_LIST]),
    "a dump": joined("\n", NODE_LIST, POD_LIST) + "\n" + LOGS,
    "YAML": "".join(
        f"---\nkind: {item['kind']}\nitems: {json.dumps(item['items'])}\n"
        for item in (NODE_LIST, POD_LIST)
    ),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_several_documents_in_a_file(form, encoding, pack):
    check(pack(FORMS[form].encode(encoding)))


def test_a_dump_as_a_folder(tmp_path):
    (tmp_path / "nodes.json").write_text(json.dumps(NODE_LIST))
    for item in PODS:
        (folder := tmp_path / item["metadata"]["namespace"]).mkdir()
        (folder / "pods.json").write_text(json.dumps({"kind": "PodList", "items": [item]}))
        (folder / "logs.txt").write_text(LOGS)
    check(tmp_path)


def test_a_support_bundle_has_other_files(tmp_path):
    (tmp_path / "cluster.json").write_text(json.dumps(listing(*NODES, *PODS)))
    others = {"a.json": '[{"verbs": ["get"]}]', "b.json": "[1, 2]", "z.yaml": "a: b", "e.json": ""}
    for name, text in others.items():
        (tmp_path / name).write_text(text)
    with pytest.warns(SnapshotWarning, match="no Kubernetes objects were skipped: .*a.json"):
        check(tmp_path)
    (tmp_path / "pods.json").write_text(json.dumps(POD_LIST)[:-9])
    with pytest.raises(ParseError, match="pods.json"):
        check(tmp_path)


@pytest.mark.parametrize("more", ["", "x: &a 1\ny: *a\n", "x: [\n  a\n]\n", f"# {'- ' * 99}\n"])
def test_a_large_dump_in_yaml(more):
    text = yaml.safe_dump(listing(*NODES, *PODS)) + f"# {'x' * 2**18}\n"
    check((text + more).encode())
    with pytest.raises(ParseError, match=r"line \d+: invalid YAML: [a-z ']+"):
        check(f"{text}x: [1".encode())


@pytest.mark.parametrize("padding", [0, 1 << 18])
def test_the_size_of_a_file_changes_no_scalar(padding):
    text = yaml.safe_dump(listing(node("n", {"cpu": "CPU"}, labels={"commit": "HASH"})))
    text = text.replace("CPU", "010").replace("HASH", "482e917") + f"# {'x' * padding}\n"
    agent = read_cluster(io.StringIO(text), assume_empty=True)["n"]
    assert (agent.total.cpus, agent.attributes["commit"]) == (8, "482e917")


@pytest.mark.parametrize(("padding", "is_advised"), [(0, False), (4 << 20, True)])
def test_a_large_yaml_file_brings_advice(tmp_path, capsys, padding, is_advised):
    path = tmp_path / "cluster.yaml"
    path.write_text(yaml.safe_dump(listing(*NODES, *PODS)) + f"# {'x' * padding}\n")
    assert main(["summary", str(path)]) == 0
    assert ("-o json" in capsys.readouterr().err) == is_advised


def test_one_object_a_file():
    check(*PODS, *NODES)


def test_all_the_pages_of_a_list():
    first = {"kind": "PodList", "metadata": {"continue": "x"}, "items": PODS[:1]}
    check(NODE_LIST, first, {"kind": "PodList", "metadata": {}, "items": PODS[1:]})


def in_snake_case(item, **more):
    spec = {"node_name": item["spec"]["nodeName"], "init_containers": None}
    spec["containers"] = [item["spec"]["containers"][0] | more]
    return item | {"api_version": None, "kind": None, "spec": spec}


@pytest.mark.parametrize("more", [{}, {"env": [{"name": "nodeName"}]}])
def test_snake_case(more):
    check(NODE_LIST, {"api_version": "v1", "items": [in_snake_case(p, **more) for p in PODS]})


def test_the_clients_own_objects():
    class V1PodList:
        openapi_types = ()

        def to_dict(self):
            return {"kind": None, "items": [in_snake_case(item) for item in PODS]}

    check(NODE_LIST, V1PodList())


@pytest.mark.parametrize(
    "text",
    [
        "id|cpus|mem (MiB)\na|1|2\n",
        "| id | cpus | mem (MiB) |\n|:---|---:|---|\n| a | 1 | 2 |\n",
        " id | cpus | mem (MiB)\n----+------+-----\n a  |    1 |   2\n",
    ],
)
def test_bars_between_cells(text):
    cluster = read_cluster(io.StringIO(text))
    assert (cluster.ids, cluster.total()) == (("a",), Quantities(cpus=1, mem=2))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PAR1\x15\x04\x15", "Parquet"),
        (b"PK\x03\x04", "workbook"),
        (b"error: You must be logged in to the server\n", "from kubectl.*logged in"),
        (b"No resources found\n", "from kubectl"),
        (b"NAME   STATUS   AGE\nn      Ready    1d\n", "-o json"),
        (b'{"kind": "Status", "message": "forbidden"}', "from Kubernetes.*forbidden"),
        (b'{"type": "GET_STATE", "get_state": {"get_tasks": {}}}', "an agent's own"),
        (b'[{"items": []},' * 400 + b"{}" + b"]" * 400, "holds an array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_gets_its_true_cause(content, cause):
    with pytest.raises(ParseError, match=cause):
        read_cluster(io.BytesIO(content))
