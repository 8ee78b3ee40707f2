"""A site beside its what-ifs, in Python and as a command."""

import csv
import io
import json
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from importlib import resources

import pytest
from slurm_sites import job, nodes, site, trace

from resalg import Request, ResourceError, Trace, read_trace, slurm
from resalg._cli.main import main

SITE = ["slurm.conf", "assoc.txt", "qos.txt"]
REPLAY = ["replay", *SITE, "--trace", "jobs.txt"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in [*SITE, "jobs.txt"]:
        (tmp_path / name).write_text(
            (resources.files("resalg._cli") / "samples" / name).read_text()
        )

    def run(*words, edit=None):
        if edit:
            name, old, new = edit
            text = (tmp_path / name).read_text()
            assert old in text
            (tmp_path / name).write_text(text.replace(old, new, 1))
        return main(list(words)), *capsys.readouterr()

    return run


def test_each_what_if_has_a_replay_and_a_range():
    one, jobs = site(nodes()), trace(job(), job(1), job(2))
    study = slurm.replay(one, jobs, {"larger": one.with_nodes({"c1": 1})})
    waits = {label: each.summary()["mean_wait"] for label, each in study.replays.items()}
    assert waits == {"as it is": 540, "larger": 160}
    least, most = study.ranges["larger"]["mean_wait"]
    assert 158 < least <= 160 <= most < 162 and least < most
    assert (study.recorded, study.is_trusted, study.unmodelled) == (None, None, ())
    assert pickle.loads(pickle.dumps(study)) == study


@pytest.mark.heavy
def test_an_executor_gives_the_same(run):
    where, jobs = slurm.read_site(*SITE), read_trace("jobs.txt")
    what_ifs = {"more": where.with_nodes({"g01": 1})}
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        study = slurm.replay(where, jobs, what_ifs, runs=2, executor=pool)
    assert study == slurm.replay(where, jobs, what_ifs, runs=2) and study.is_trusted


def test_bad_arguments():
    one, jobs = site(nodes()), trace(job())
    for call, error in [
        (lambda: slurm.replay(one.cluster(), jobs), TypeError),
        (lambda: slurm.replay(one, "jobs.txt"), TypeError),
        (lambda: slurm.replay(one, jobs, [one]), TypeError),
        (lambda: slurm.replay(one, jobs, executor=2), TypeError),
        (lambda: slurm.replay(one, jobs, {"as it is": one}), ResourceError),
        (lambda: slurm.replay(one, jobs, runs=0), ResourceError),
        (lambda: one.with_nodes({"c2": 1}), ResourceError),
        (lambda: one.with_nodes({"c1": -1}), ResourceError),
        (lambda: one.with_nodes({"c1": 10**30}), ResourceError),
        (
            lambda: site("NodeName=x\nNodeName=y\nPartitionName=p Nodes=x").with_nodes({"y": 1}),
            ResourceError,
        ),
        (slurm.read_site, ResourceError),
    ]:
        with pytest.raises(error):
            call()
    assert len(slurm.replay(one, trace()).replays["as it is"].start) == 0


def test_the_table_has_the_site_its_what_ifs_and_the_record(run, tmp_path):
    status, out, err = run(*REPLAY, "--add", "g01=1", "--add", "g01=2,c01=1", "--plot", "waits.svg")
    rows = [line.split("  ")[0].strip() for line in map(str.strip, out.splitlines())]
    labels = ["as it is", "1 more g01", "2 more g01, 1 more c01", "recorded"]
    assert (status, err, [row for row in rows if row in labels]) == (0, "", labels)
    assert "1 more g01" in (tmp_path / "waits.svg").read_text()


def test_json_and_csv(run):
    found = json.loads(run(*REPLAY, "--add", "g01=1", "--by", "partition", "--format", "json")[1])
    now, more = found["replays"]
    assert (found["trusted"], found["unmodelled"], more["site"]) == (True, [], "1 more g01")
    assert more["ranges"]["mean_wait"][1] < now["mean_wait"] == found["recorded"]["mean_wait"]
    assert {each["partition"] for each in now["partitions"]} == {"cpu", "gpu"}
    rows = list(csv.DictReader(io.StringIO(run(*REPLAY, "--format", "csv")[1])))
    assert len(rows) == now["jobs"] and all(row["start"] == row["recorded"] for row in rows)


def test_the_check_against_the_record_is_at_the_real_load(run):
    assert json.loads(run(*REPLAY, "--load", "2", "--format", "json")[1])["trusted"]


def test_a_long_hold_does_not_hide_a_wrong_wait():
    held = Trace([Request(cpus=1)], 0, 60, eligible=[86_400], started=[90_000])
    assert slurm.replay(site(nodes()), held).is_trusted is False


@pytest.mark.parametrize(("form", "load"), [("table", "1"), ("json", "1"), ("csv", "1.01")])
def test_a_replay_far_from_the_record_is_not_to_be_trusted(run, form, load):
    status, out, err = run(
        *REPLAY, "--format", form, "--load", load, edit=("slurm.conf", "a100:4", "a100:40")
    )
    assert status == 1 and (out if form == "table" else err).count("Don't trust the what-ifs") == 1


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (("slurm.conf", "GresTypes", "TopologyPlugin=topology/tree\nGresTypes"), "topology/tree"),
        (("jobs.txt", "|cpu|", "|gone|"), "8: slurm.conf has no partition 'gone'"),
        (("jobs.txt", "|optics|", "|gone|"), "ben in gone"),
    ],
)
def test_what_the_replay_cannot_follow_is_named_with_status_1(run, edit, said):
    status, out, err = run(*REPLAY, edit=edit)
    assert status == 1 and said in " ".join((out + err).split())


def test_another_scheduler_keeps_each_job_to_its_partition(run):
    out = run(
        *REPLAY, "--backfill", "easy", "--format", "json", edit=("jobs.txt", "|gpu|", "|cpu|")
    )[1]
    (replay,) = json.loads(out)["replays"]
    assert (replay["backfill"], replay["unstarted"][0]["jobs"]) == ("easy", ["1"])


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--add", "g09=1"], "no node 'g09'"),
        (["--add", "g01=1", "--order", "sjf"], "--add needs a slurm.conf"),
        (["--policy", "best-fit"], "Slurm chooses its own nodes"),
    ],
)
def test_bad_flags(run, flags, said):
    status, _, err = run(*REPLAY, *flags)
    assert status == 2 and said in err


@pytest.mark.parametrize(("where", "copies"), [([], 8), (["--where", "partition=cpu"], 6)])
def test_capacity_on_the_settings_alone(run, where, copies):
    status, out, _ = run("capacity", "slurm.conf", "--task", "cpus:32", *where, "--format", "json")
    assert (status, json.loads(out)["tasks"][0]["copies"]) == (0, copies)


CPU, GPU = ["--where", "partition=cpu"], ["--where", "partition=gpu"]


@pytest.mark.parametrize(
    ("old", "new", "task", "said"),
    [
        ("ThreadsPerCore=1", "ThreadsPerCore=2", "cpus:1", "whole cores"),
        ("Default=YES", "State=DRAIN", "cpus:1", "takes no new jobs"),
        ("Default=YES", "OverSubscribe=EXCLUSIVE", "cpus:1", "whole nodes"),
        ("Default=YES", "QOS=other", "cpus:1", "partition's QOS"),
        ("Default=YES", "MaxMemPerNode=999", "cpus:1; mem:1000", "MaxMemPerNode"),
        ("Default=YES", "MaxMemPerCPU=499", "cpus:2; mem:1000", "MaxMemPerCPU"),
        ("Default=YES", "DefMemPerCPU=8001", "cpus:1", "Slurm's default"),
        ("Default=YES", "DefMemPerNode=8001", "cpus:1", "Slurm's default"),
    ],
)
def test_a_setting_that_leaves_room_unused_is_a_doubt_where_it_applies(run, old, new, task, said):
    asking = "capacity", "slurm.conf", "--task", task
    status, out, err = run(*asking, *CPU, edit=("slurm.conf", old, new))
    assert status == 1 and said in out + err
    assert run(*asking, *GPU)[0] == 0


@pytest.mark.parametrize("setting", ["DefMemPerCPU=8000", "MaxMemPerCPU=1", "QOS=normal"])
def test_one_that_cannot_bind_is_no_doubt(run, setting):
    edit = "slurm.conf", "Default=YES", setting
    assert run("capacity", *SITE, "--task", "cpus:1", edit=edit)[0] == 0


def test_a_misspelt_key_and_a_node_that_was_not_shown_are_doubts(run, tmp_path):
    shown = "NodeName=c01 CPUAlloc=0 CPUTot=32 RealMemory=9 AllocMem=0 State=IDLE AllocTRES=\n"
    (tmp_path / "nodes.txt").write_text(shown)
    status, out, _ = run("summary", "slurm.conf", "nodes.txt")
    assert status == 1 and "didn't show" in out and "c02" in out
    status, out, _ = run("summary", "slurm.conf", edit=("slurm.conf", "Gres=gpu", "Gers=gpu"))
    assert status == 1 and "Gers" in out


def test_a_type_of_gpu_is_selected_in_any_case_and_is_a_doubt_beside_others(run):
    asking = "capacity", "slurm.conf", "--task", "gpus:1", "--format", "json"
    status, out, _ = run(*asking, "--select", "gpu!=V100", edit=("slurm.conf", "a100", "V100"))
    assert (status, json.loads(out)["tasks"][0]["copies"]) == (0, 4)
    assert run(*asking, "--where", "gpu=V100")[0] == 0
    edit = "slurm.conf", "V100:4", "V100:1,gpu:t4:3"
    status, _, err = run(*asking, "--where", "gpu=V100", edit=edit)
    assert status == 1 and "other types" in err
