"""The commands that plan, in every format."""

import json

import pytest
from plans import SAMPLES

from resalg._cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")


@pytest.mark.parametrize("form", ["table", "csv", "json"])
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
    if form == "json" and out:
        assert json.loads(out)
