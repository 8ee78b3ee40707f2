"""The commands that plan, in every format."""

import json
import re

import pytest
from plans import SAMPLES
from snapshots import container, listing, node, pod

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
