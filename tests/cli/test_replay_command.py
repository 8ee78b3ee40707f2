"""`resalg replay`."""

import csv
import json

import pytest

from resalg._cli.main import main

JOBS = "name,cpus,mem (MiB),count,submit,runtime,account\n"
JOBS += "long,1,1,3,0,100,x\nwide,1,1,4,10,50,y\n=late,1,1,1,20.0005,4,x\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nodes.csv").write_text("name,cpus,mem (MiB),zone\na,2,1Gi,x\nb,2,1Gi,y\n")
    (tmp_path / "jobs.csv").write_text(JOBS)

    def run(*words, files=("nodes.csv",)):
        status = main(["replay", *files, "--trace", "jobs.csv", *words])
        return status, *capsys.readouterr()

    return run


def test_every_combination_is_compared(run):
    flags = ["--order", "fcfs", "--order", "sjf", "--backfill", "none", "--backfill", "easy"]
    status, out, _ = run(*flags, "--policy", "pack", "--by", "account", "--format", "json")
    found = {(r["order"], r["backfill"]): r for r in json.loads(out)["replays"]}
    assert status == 0 and len(found) == 4
    assert (found["fcfs", "none"]["longest_wait"], found["fcfs", "easy"]["mean_wait"]) == (
        129.9995,
        30,
    )
    assert [group["jobs"] for group in found["sjf", "none"]["accounts"]] == [2, 1]


def test_start_times_as_csv_under_a_higher_load(run):
    rows = list(
        csv.DictReader(run("--backfill", "easy", "--load", "2", "--format", "csv")[1].splitlines())
    )
    assert [(row["job"], row["submit"], row["start"]) for row in rows] == [
        ("long", "0", "0"),
        ("wide", "5", "100"),
        ("'=late", "10.00025", "10.00025"),
    ]


@pytest.mark.parametrize("form", ["table", "markdown", "json", "csv"])
def test_a_job_that_can_never_start_is_reported(run, form):
    status, out, _ = run("--where", "zone=x", "--by", "account", "--format", form)
    expected = {"json": '"never_started": 2', "csv": "long,x,fcfs,none,first-fit,0,,"}
    named = "long: ", "wide: "  # each with its own reason
    assert all(each in out for each in ([expected[form]] if form in expected else named))
    assert status == 1 and "NaN" not in out


def test_only_a_header_can_stand_for_the_cluster(run):
    status, _, errors = run(files=())
    assert status == 2 and "give a FILE of agents" in errors


@pytest.mark.parametrize("zone", ["x", "none"])
def test_plot(run, tmp_path, zone):
    pytest.importorskip("matplotlib")
    assert run("--plot", "out.png", "--where", f"zone={zone}")[0] == 1
    assert (tmp_path / "out.png").stat().st_size


def test_what_really_happened_is_shown_beside_the_replay_and_by_user(run, tmp_path):
    rows = "name,cpus,submit,start,runtime,user", "a,2,0,10,5,u", "b,2,0,30,5,v", "c,3,0,50,5,v"
    (tmp_path / "jobs.csv").write_text("\n".join([*rows, ""]))
    status, out, _ = run("--by", "user", "--format", "json")
    found = json.loads(out)
    assert [(each["user"], each["mean_wait"]) for each in found["recorded"]["users"]] == [
        ("u", 10),
        ("v", 40),
    ]
    (unstarted,) = found["replays"][0]["unstarted"]
    assert (status, unstarted["jobs"]) == (1, ["c"])
    assert f"c: {unstarted['why']}" in run()[1]
    assert "--by partition: the trace has no such column" in run("--by", "partition")[2]
