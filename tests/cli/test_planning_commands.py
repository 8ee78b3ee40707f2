"""The commands that plan, in every format."""

import json
import re

import pytest
from plans import SAMPLES
from snapshots import container, listing, node, pod

import resalg
from resalg._cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")


@pytest.mark.parametrize("form", ["table", "csv", "json", "markdown"])
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("drain --agents a4,b4", 0),
        ("drain --agents nowhere", 2),
        ("drain --each zone --plot out.png", 1),
        ("drain --lose zone=z", 2),
        ("drain --removable", 0),
        ("size --machines SAMPLES/types.csv -f SAMPLES/web.yaml --plot out.png", 0),
        ("size --machines SAMPLES/types.csv --survive zone", 1),
        ("fit -f SAMPLES/web.yaml", 1),
        ("fit -f SAMPLES/web.yaml --replicas web=30", 0),
        ("fit -f SAMPLES/web.yaml --replicas wob=30", 2),
        ("capacity -f SAMPLES/web.yaml --task cpu:99 --by zone --plot out.png", 0),
        ("capacity -f SAMPLES/web.yaml --by zone --require-each 9", 1),
        ("pending", 0),
        ("summary --all --tasks-by owner --by hostname --select zone!=a", 0),
    ],
)
def test_commands(command, status, form, tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib") if "--plot" in command else None
    monkeypatch.chdir(tmp_path)
    words = [word.replace("SAMPLES", str(SAMPLES)) for word in command.split()]
    assert (
        main([words[0], str(SAMPLES / "cluster.json.gz"), *words[1:], "--format", form]) == status
    )
    out, err = capsys.readouterr()
    assert "unexpected" not in err and bool(out) == (status != 2)
    assert (tmp_path / "out.png").exists() == ("--plot" in command)
    assert not re.search(" $", out, re.MULTILINE)
    if form == "markdown":
        assert all(
            line.startswith(("### ", "- ", "  - ", "| ")) for line in out.splitlines() if line
        )
    if form == "json" and out:
        assert json.loads(out)


def test_fit_tries_a_pod_again_once_its_peer_has_started(tmp_path, capsys):
    def named(name, near=None):
        term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": near}}}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": [term] if near else []}
        item = pod(container("1"), on="", affinity={"podAffinity": required})
        return item | {"metadata": {"name": name, "labels": {"app": name}}, "status": {}}

    cluster, release = tmp_path / "cluster.json", tmp_path / "release.json"
    cluster.write_text(json.dumps(listing(node(labels={"zone": "a"}), pod(container("1")))))
    release.write_text(json.dumps(listing(named("web", "api"), named("api", "db"), named("db"))))
    assert main(["fit", str(cluster), "-f", str(release)]) == 0, capsys.readouterr()


def report(capsys, command):
    words = [word.replace("SAMPLES", str(SAMPLES)) for word in command.split()]
    status = main([words[0], str(SAMPLES / "cluster.json.gz"), *words[1:], "--format", "json"])
    out, err = capsys.readouterr()
    return status, json.loads(out) if out else err


def test_a_failure_and_its_flags(capsys):
    status, found = report(capsys, "drain --lose zone=a")
    (failed,) = found["scenarios"]
    assert (status, failed["verdict"], failed["good_runs"]) == (1, "short", 0) and failed["runs"]
    assert {(item["pinned"], bool(item["freed_by"])) for item in failed["stranded"]} == {
        (True, True)
    }
    assert report(capsys, "drain --lose zone=a --allow-pinned")[0] == 0
    assert report(capsys, "drain --lose zone=a --deleted")[0] == 0
    assert report(capsys, "drain --each hostname --drained")[0] == 0
    status, found = report(capsys, "drain --removable --select zone=b --survive hostname")
    assert status == 0 and {name[0] for name in found["scenarios"][0]["lost"]} == {"b"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("drain --each zone --survive zone", "--survive needs --removable"),
        ("drain --agents a0 --select zone=a", "--select needs --removable"),
        ("drain --removable --deleted", "--deleted is not for --removable"),
        ("drain --removable --select zone=z", "--select: no node matches"),
        ("size --machines SAMPLES/types.csv --allow-pinned", "needs --survive"),
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(command, message, capsys):
    status, error = report(capsys, command)
    assert status == 2 and message in error


@pytest.mark.parametrize(
    ("command", "key", "expected"),
    [
        ("place --tasks tasks.csv", "placed", 3),
        ("size --tasks tasks.csv --machines agents.csv", "buy", {"n1": 1}),
    ],
)
def test_a_column_with_a_domain_is_a_resource_once_it_is_asked_for(
    command, key, expected, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "agents.csv").write_text("name,cpus,mem,a.com/Slice\nn1,8,9Gi,3\nn2,8,9Gi,\n")
    (tmp_path / "tasks.csv").write_text("name,resources,count\nt,cpus:1; a.com/Slice:1,5\n")
    main([*command.split(), "agents.csv", "--format", "json"])
    assert json.loads(capsys.readouterr().out)[key] == expected
    main(["summary", "agents.csv", "--format", "json"])
    assert "a.com" not in capsys.readouterr().out


def test_a_chart_counts_a_cause_once_whichever_zone_or_node_it_names():
    zones = {name: {"zone": name[0]} for name in ("a1", "a2", "b1", "c1")}
    cluster = resalg.Cluster(dict.fromkeys(zones, "cpus:9"), attributes=zones)
    for app, rule in (("web", resalg.Spread("zone")), ("db", resalg.Apart("zone"))):
        task = resalg.Task(resalg.Request(cpus=1), labels={"app": app}, rules=[rule])
        cluster.place([task] * 3)
    scenarios = resalg.planning.lose_each(cluster, "zone").values()
    causes = {why: each.causes[why] for each in scenarios for _, why in each.stranded}
    assert len(causes) > 2 and set(causes.values()) == {
        "the zone spread stops the next",
        "anti-affinity by zone rules out the agents left",
    }
