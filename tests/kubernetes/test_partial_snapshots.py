"""Part of a cluster gets no yes."""

import json

import pytest
from random_releases import HOSTNAME
from releases import nodes, running, workload
from snapshots import namespace

from resalg import ParseError, SnapshotWarning, planning, read_cluster, read_snapshot
from resalg._cli.main import main


def pods_in(*namespaces, on=0):
    pods = running([on] * len(namespaces))
    return [
        p | {"metadata": p["metadata"] | {"namespace": n}}
        for p, n in zip(pods, namespaces, strict=True)
    ]


@pytest.mark.parametrize("read", [read_cluster, read_snapshot])
def test_what_is_refused(read):
    page = {"kind": "PodList", "metadata": {"continue": "next"}, "items": pods_in("a", "b")}
    with pytest.raises(ParseError, match="lacks its last page"):
        read(nodes(9), page)
    assert read(nodes(9), page, {"kind": "PodList", "items": pods_in("c")}) is not None
    with pytest.raises(ParseError, match="none of the nodes"):
        read([*nodes(9), *pods_in("a", "b", on=7)])


@pytest.mark.parametrize(
    "items",
    [pods_in("a", "b"), pods_in("kube-system"), [*pods_in("shop"), namespace("shop")]],
)
def test_what_is_whole(items):
    assert planning.fit(read_snapshot([*nodes(9), *items]), workload()).fits


PARTS = {
    "none of which was saved: shop/Deployment/big": [
        *pods_in("a", "b"),
        workload(name="big") | {"status": {"readyReplicas": 2}},
    ],
    "all of the namespace 'shop'": [*pods_in("shop"), namespace("shop"), namespace("other")],
    "nodes that weren't saved: 'n7'": [*pods_in("a"), *pods_in("b", on=7), namespace("a")],
}


@pytest.mark.parametrize("words", PARTS)
def test_no_call_says_yes(words, tmp_path):
    (types := tmp_path / "types.csv").write_text("name,cpus,mem\nm,9,9Gi\n")
    with pytest.warns(SnapshotWarning, match=words):
        snapshot = read_snapshot([*nodes(9, 9), *PARTS[words]])
    removal = planning.removable(snapshot)
    assert not removal.lost and list(removal.kept) == ["n0", "n1"]
    results = removal, planning.fit(snapshot, workload()), planning.lose(snapshot, {HOSTNAME: "n0"})
    assert {(item.verdict, item.unmodelled) for item in results} == {("unknown", snapshot.doubts)}
    assert not planning.size(snapshot, types).ok


@pytest.mark.parametrize("form", ["table", "json", "csv"])
@pytest.mark.parametrize(
    "words",
    [
        *("summary", "capacity --task cpus:1", "pending", "drain --each hostname"),
        *("size --machines t.csv", "place --tasks t.csv", "replay --trace jobs.csv"),
    ],
)
def test_no_command_says_yes(words, form, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.json").write_text(json.dumps([*nodes(9, 9), *pods_in("shop")]))
    (tmp_path / "t.csv").write_text("name,cpus\nm,1\n")
    (tmp_path / "jobs.csv").write_text("submit,runtime,cpus\n0,1,1\n")
    name, *flags = words.split()
    assert main([name, "c.json", *flags, "--format", form]) == 1
    said = capsys.readouterr()
    assert (said.out if form == "table" else said.err).count("save them with -A") == 1


def test_nodes_and_pods_alone_dont_show_the_budgets():
    snapshot = read_snapshot([*nodes(9, 9), *pods_in("a", "b")])
    assert "budgets" in planning.drain(snapshot, ["n0"]).unmodelled[0]
    assert planning.removable(snapshot).verdict == "unknown"
    assert planning.drain(snapshot, ["n1"]).ok and planning.lose(snapshot, {HOSTNAME: "n0"}).ok
