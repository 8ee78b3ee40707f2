import csv
import gzip
import io
import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from snapshots import container, listing, node, pod

import resalg
from resalg import __version__
from resalg._cli.main import main

RESALG = [sys.executable, "-m", "resalg"]
HOSTILE = "=cmd|[bold]$x^$:smile:\x1b[31m"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.csv").write_text(
        "id,cpus,mem,rack,used\na,4,8Gi,1,cpus:1\nb,3,1Gi,1,\nc,1,64Gi,2,\n"
    )
    (tmp_path / "t.csv").write_text("name,cpus,mem,count\nweb,2,1Gi,3\n")
    (tmp_path / "evil.csv").write_text(f"id,cpus,mem (MiB),rack\n{HOSTILE},1,1,{HOSTILE}\n")

    def run(*arguments):
        status = main(arguments)
        return status, *capsys.readouterr()

    return run


def test_summary(run):
    status, out, _ = run("summary", "c.csv", "--format", "json", "--by", "rack")
    report = json.loads(out)
    assert (status, report["agents"], report["excluded"]) == (0, 3, {})
    assert (report["used"], report["free"]) == ({"cpus": 1, "mem": 0}, {"cpus": 7, "mem": 74752})
    assert [(group["value"], group["agents"]) for group in report["groups"]] == [("1", 2), ("2", 1)]
    assert (
        "73 GiB" in run("summary", "c.csv")[1]
        and "rack 2: 1 agent" in run("summary", "c.csv", "--by", "rack")[1]
    )
    assert run("summary", "c.csv", "--where", "Rack=2", "--format", "csv")[1].splitlines()[:2] == [
        "agents,resource,total,used,free",
        "1,cpus,1,0,1",
    ]


def test_capacity(run):
    task = ["capacity", "c.csv", "--task", "cpus:2; mem:1Gi"]
    (answer,) = json.loads(run(*task, "--format", "json")[1])["tasks"]
    assert answer == {
        "task": "cpus:2; mem:1Gi",
        "copies": 2,
        "agents": 2,
        "pooled": 3,
        "limited_by": {"cpus": 3, "mem": 1},
        "stranded": {"cpus": 3, "mem": 72704},
    }
    assert run(*task)[1].startswith("2 more fit: cpus:2; mem:1Gi\n")
    assert run(*task, "--overhead", "mem:1")[1].startswith("1 more fits")
    assert [run(*task, "--require", count)[0] for count in "23"] == [0, 1]
    rows = list(csv.DictReader(io.StringIO(run(*task, "--by", "rack", "--format", "csv")[1])))
    assert [(row["group"], row["copies"]) for row in rows] == [("1", "2"), ("2", "0")]


@pytest.mark.parametrize("form", ["table", "json", "csv"])
@pytest.mark.parametrize("words", [["summary"], ["capacity", "--task", "mem:0.001"]])
def test_no_limit_on_pods_is_shown_as_no_number(run, tmp_path, words, form):
    (tmp_path / "p.csv").write_text("id,cpus,mem (MiB),pods,rack\na,4,8,10,1\nb,4,8,,2\n")
    status, out, _ = run(*words, "p.csv", "--by", "rack", "--format", form)
    assert status == 0 and "mem" in out and not re.search(r"\d{9}|\d{3},\d{3},\d{3}", out)
    assert run("capacity", "p.csv", "--task", "pods:1")[1].startswith("Any number more fit")


def test_groups_that_dont_add_up_say_so(run):
    samples = Path(resalg.__file__).parent / "_cli/samples"
    cluster, by = str(samples / "cluster.json.gz"), ("--by", "zone")
    assert (
        "add up to 3, not 32" in run("capacity", cluster, "-f", str(samples / "web.yaml"), *by)[1]
    )
    assert "add up" not in run("capacity", cluster, "--task", "cpus:1", *by)[1]


def test_a_name_that_no_agent_has(run):
    status, out, err = run("capacity", "c.csv", "--task", "cpuz:1")
    assert (status, out[:10]) == (0, "0 more fit") and "the nearest name is 'cpus'" in err


def test_place(run):
    status, out, _ = run(
        "place", "c.csv", "--tasks", "t.csv", "--policy", "best-fit", "--format", "json"
    )
    report = json.loads(out)
    assert (status, report["placed"], report["unplaced"]) == (1, 2, 1)
    assert report["assignments"] == [{"task": "web", "agent": agent} for agent in ("b", "a", None)]
    assert run("place", "c.csv", "--tasks", "t.csv")[1].startswith(
        "2 of 3 tasks placed, 1 unplaced"
    )
    mapping = "--task-column=cpus=cpus/2", "--task-column=ignore=mem"
    halved = run("place", "c.csv", "--tasks", "t.csv", *mapping, "--format", "csv")
    assert halved[:2] == (0, "task,agent\nweb,a\nweb,a\nweb,a\n")


def test_demo_leads_with_the_answer_and_fits_80_columns(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    status, out, err = run("demo")
    assert (
        (status, err) == (0, "") and " more fit: " in out.splitlines()[0] and "inactive: a06" in out
    )
    out += run("capacity", "c.csv", "--task", "cpus:1; " * 30)[1]
    assert max(map(len, out.splitlines())) <= 80


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["summary", "absent.json"], "absent.json: No such file"),
        (["summary", "."], "Is a directory"),
        (["summary", "-", "-"], "only once"),
        (["summary", "c.csv", "--by", "zone"], "no agent has the attribute 'zone'"),
        (["summary", "c.csv", "--where", "rack=1", "--where", "rack=2"], "twice"),
        (["capacity", "c.csv", "--task", "mem:4G"], "--task 'mem:4G'.*write Gi"),
        (["capacity", "c.csv", "--task", "cpus:0"], "asks for nothing"),
        (["capacity", "c.csv", "--task", "cpus:1", "--role", "a b"], "not a valid role"),
    ],
)
def test_bad_input_exits_2(run, arguments, message):
    status, out, err = run(*arguments)
    assert (status, out) == (2, "") and re.search(message, err)


def test_help_version_and_usage(capsys):
    for arguments, status, text in [
        (["--version"], 0, __version__),
        (["capacity", "--help"], 0, "examples:\n  resalg capacity"),
        (["summary", "x", "--where", "x"], 2, "NAME=VALUE"),
        (["capacity", "x", "--task", "x:1", "--require", "-1"], 2, "whole number"),
    ]:
        with pytest.raises(SystemExit) as caught:
            main(arguments)
        assert caught.value.code == status and text in "".join(capsys.readouterr())


def test_users_text_stays_text(run):
    out = run("summary", "evil.csv", "--by", "rack")[1]
    assert "[bold]$x^$:smile:\\x1b[31m" in out and "\x1b" not in out
    for command in (["summary", "--by", "rack"], ["place", "--tasks", "evil.csv"]):
        out = run(*command, "evil.csv", "--format", "csv")[1]
        assert out.splitlines()[1].startswith("'=cmd") and "\x1b" not in out
    assert "\x1b" not in run("summary", "evil.csv", "evil.csv")[2]


def test_plot(run, tmp_path):
    pytest.importorskip("matplotlib")
    from resalg import Cluster, Request
    from resalg._cli.plot import copies_by_limit

    plot = [
        "capacity",
        "c.csv",
        "evil.csv",
        "--task",
        "cpus:1",
        "--task",
        "mem:9Ti",
        "--by",
        "rack",
        "--plot",
    ]
    assert run(*plot, "out.png")[0] == 0 and (tmp_path / "out.png").read_bytes()[1:4] == b"PNG"
    assert run(*plot, "out.nonsense")[0] == 2
    totals = {
        "a": "cpus:2; mem:9; pods:9",
        "b": "cpus:9; mem:3; pods:9",
        "c": "cpus:9; mem:9; pods:4",
    }
    cluster = Cluster(totals, per_task=Request(pods=1))
    assert copies_by_limit(cluster, Request(cpus=1, mem=1), None) == {
        "cpus": 2,
        "mem": 3,
        "pods": 4,
    }


def test_standard_input_and_a_closed_pipe():
    table = gzip.compress(b"cpus,mem (MiB)\n1,1\n")
    done = subprocess.run([*RESALG, "summary", "-"], input=table, capture_output=True, check=True)
    assert done.stdout.startswith(b"1 agent") and not done.stderr
    for output in ("table", "json"):
        reading, writing = os.pipe()
        os.close(reading)
        command = [*RESALG, "summary", "-", "--format", output]
        done = subprocess.run(command, input=table, stdout=writing, stderr=subprocess.PIPE)
        os.close(writing)
        assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_progress_bar_and_colour_unless_it_declines(no_color):
    master, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    with subprocess.Popen([*RESALG, "demo"], stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        seen = b""
        while b"modelled" not in seen:
            seen += os.read(master, 4096)
    os.close(master)
    assert b"Counting" in seen and (b"\x1b[1m" in seen) == (not no_color)
    assert not no_color or not re.search(rb"\x1b\[[\d;]*[1-9][\d;]*m", seen)


def test_kubernetes_words_and_their_warnings(run, tmp_path):
    nodes = node("n", {"nvidia.com/gpu": "4"}), node("a", {"amd.com/gpu": "2"})
    (tmp_path / "k.json").write_text(json.dumps(listing(*nodes, pod(container("1")))))

    def copies(spec, *flags):
        _, out, err = run("capacity", "k.json", "--task", spec, "--format", "csv", *flags)
        return int(next(csv.DictReader(io.StringIO(out)))["copies"]), err

    assert (copies("memory:1000M"), copies("memory:1000Mi")) == ((34, ""), (32, ""))
    assert (copies("cpu:500m"), copies("nvidia.com/gpu:1")) == ((62, ""), (4, ""))
    assert "name the one you mean" in copies("gpus:1")[1]
    assert "matches no agent's taint" in copies("cpu:1", "--tolerate", "k=v:NoSchedule")[1]


def test_the_id_column_selects_and_a_large_count_stays_a_count(run, tmp_path):
    out = run("summary", "c.csv", "--where", "id=b", "--by", "id", "--format", "json")[1]
    assert [group["value"] for group in json.loads(out)["groups"]] == ["b"]
    (tmp_path / "many.csv").write_text("name,cpus,mem (MiB),count\nweb,1,1,50000000\n")
    status, out, _ = run("place", "c.csv", "--tasks", "many.csv")
    assert status == 1 and "7 of 50,000,000 tasks placed" in out


def test_an_empty_manifest_is_bad_input(run, tmp_path):
    (tmp_path / "empty.yaml").touch()
    status, _, err = run("fit", "c.csv", "-f", "empty.yaml")
    assert (status, err) == (2, "resalg: error: empty.yaml: there is no workload\n")


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(MemoryError, 2, "out of memory"), (KeyError, 2, "KeyError"), (KeyboardInterrupt, 130, "")],
)
def test_no_error_ends_in_status_1(run, monkeypatch, error, status, message):
    def fail(*_):
        raise error

    monkeypatch.setattr("resalg._cli.inputs.read_with_notes", fail)
    found, _, err = run("summary", "c.csv")
    assert found == status and message in err


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        ("raise MemoryError", 2, "resalg: error: can't start: out of memory\n"),
        ("raise ImportError('Help\\n\\nno room')", 2, "resalg: error: can't start: no room\n"),
        ("import signal; signal.raise_signal(signal.SIGINT)", 130, ""),
    ],
)
def test_an_end_during_start_up(tmp_path, failure, status, message):
    (tmp_path / "numpy.py").write_text(failure)  # the working folder is searched first
    done = subprocess.run(
        [*RESALG, "demo"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, done.stderr) == (status, message)


needs_a_full_disk = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


@needs_a_full_disk
@pytest.mark.parametrize(
    "rest", ["c.csv >/dev/full", "c.csv >&-", "- <&-", "missing 2>&-", "missing 2>/dev/full"]
)
def test_closed_and_full_streams(run, rest):
    command = ["sh", "-c", f'"$@" summary {rest}', "sh", *RESALG]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "") and "Traceback" not in done.stderr


@needs_a_full_disk
def test_a_full_disk_under_plot(run, tmp_path):
    pytest.importorskip("matplotlib")
    (tmp_path / "full.png").symlink_to("/dev/full")
    status, _, err = run("capacity", "c.csv", "--task", "cpus:1", "--plot", "full.png")
    assert status == 2 and "--plot: full.png: No space left" in err


def test_capacity_counts_lower_priorities_as_free(tmp_path, capsys):
    amounts = {"cpu": "4", "pods": "9"}
    node = {"kind": "Node", "metadata": {"name": "n"}, "status": {"allocatable": amounts}}
    spec = {"nodeName": "n", "containers": [{"resources": {"requests": {"cpu": "2"}}}]}
    pods = [
        {"kind": "Pod", "metadata": {"name": f"p{n}"}, "spec": spec | {"priority": n}}
        for n in (1, 5)
    ]
    (file := tmp_path / "cluster.json").write_text(json.dumps({"items": [node, *pods]}))
    for priority, copies in ((1, 0), (5, 2), (6, 4)):
        main(["capacity", str(file), "--task=cpus:1", f"--priority={priority}", "--format=json"])
        assert json.loads(capsys.readouterr().out)["tasks"][0]["copies"] == copies


def test_place_packs_shares_from_a_table_and_heeds_its_taints(tmp_path, capsys):
    (agents := tmp_path / "agents.csv").write_text("id,cpus,gpus,taints\na,8,1,\nb,8,0,spot\n")
    (tasks := tmp_path / "tasks.csv").write_text("name,cpus,shares,count\nt,1,0.4,3\n")
    assert main(["place", str(agents), f"--tasks={tasks}", "--policy=pack", "--format=json"]) == 1
    assert json.loads(capsys.readouterr().out)["placed"] == 2
    main(["capacity", str(agents), "--task=cpus:1"])
    assert capsys.readouterr().out.startswith("8 more fit")
