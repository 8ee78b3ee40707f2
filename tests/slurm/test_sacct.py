"""Slurm's accounting, as sacct prints it and as other programs save it again."""

import io
import warnings

import pytest

from resalg import ParseError, Request, SnapshotWarning, Trace, read_trace
from resalg._readers.traces.jobs import CHUNK

TIMES = "2025-06-02T09:00:00|2025-06-02T09:10:00|2025-06-02T10:10:00"
LATER = TIMES.replace("T09", "T11").replace("T10", "T12")
SMALL = Request(cpus=2, mem=1024)
TRES = "cpu=2,mem=1G,node=1"


def read(*lines, **columns):
    return read_trace(io.StringIO("\n".join([*lines, ""])), columns=columns)


def quietly(*lines, **columns):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SnapshotWarning)
        return read(*lines, **columns)


def test_the_manuals_command_gives_everything():
    trace = read(
        "JobID|User|Account|Partition|QOS|State|Submit|Eligible|Start|End|ElapsedRaw|Timelimit|"
        "ReqTRES|AllocTRES|NodeList|Constraints",
        "5+0|ann|lab|cpu|high|COMPLETED|2025-06-02T09:00:00|2025-06-02T09:05:00|"
        "2025-06-02T09:10:00|2025-06-02T10:10:00|3000|02:00:00|cpu=1,mem=1G,node=1|"
        "cpu=8,mem=4G,node=2|c[1-2]|fast|new",
        "5+1|ann|lab|gpu|high|FAILED|2025-06-02T09:00:00|Unknown|2025-06-02T09:10:00|"
        f"2025-06-02T09:10:00|0|30:00|cpu=1|{TRES},gres/gpu:a=1|g1|",
    )
    assert trace == Trace(
        [Request(cpus=4, mem=2048), Request(cpus=2, mem=1024, gpus=1)],
        0,
        [3000, 0],
        estimate=[7200, 1800],
        count=[2, 1],
        account=["lab"] * 2,
        apart=[True, False],
        eligible=[300, 0],
        together=["5", "5"],
    )
    assert (trace.ids.tolist(), trace.started.tolist()) == (["5+0", "5+1"], [600, 600])
    labels = {name: each.tolist() for name, each in trace.labels.items()}
    assert (labels["partition"], labels["constraints"]) == (["cpu", "gpu"], ["fast|new", None])


@pytest.mark.parametrize(
    ("headings", "cells", "wanted", "count"),
    [
        ("NCPUS|NNodes|ReqTRES", "32|2|cpu=1,mem=2G,node=1", Request(cpus=16, mem=1024), 2),
        ("AllocCPUS|ReqCPUS|ReqMem|ReqTRES", "4|1|1Gc|cpu=1,mem=1G", Request(cpus=4, mem=4096), 1),
        ("ReqTRES|AllocTRES", f"cpu=1,mem=9G,gres/gpu=1|{TRES}", SMALL, 1),
        ("ReqTRES|AllocTRES", f"{TRES}|", SMALL, 1),
        ("AllocTRES|AllocGRES", "cpu=2,node=2|gpu:v100:4(IDX:0,1)", Request(cpus=1, gpus=2), 2),
        ("AllocTRES|AllocGRES", "cpu=2,node=1|7696487:3,mic:1", Request(cpus=2, gpus=3), 1),
        ("AllocTRES|AllocGRES", "cpu=2,node=1|gpu:1080ti:1,gpu:k80:2", Request(cpus=2, gpus=3), 1),
        ("AllocTRES|ReqGRES", "cpu=2,node=2|gpu", Request(cpus=1, gpus=1), 2),
        ("AllocTRES|ReqGRES", "cpu=2,node=2|PER_JOB:gpu:4", Request(cpus=1, gpus=2), 2),
        ("NCPUS|NNodes|ReqMem", "2K|1K|1Gn", SMALL, 1024),
    ],
)
def test_what_was_allocated_wins_over_what_was_asked_for(headings, cells, wanted, count):
    trace = read(f"JobID|Submit|Start|End|{headings}", f"1|{TIMES}|{cells}")
    assert (trace.tasks[0], trace.count[0], trace.runtime[0]) == (wanted, count, 3600)


@pytest.mark.parametrize(
    ("headings", "ran", "never"),
    [
        ("NodeList|AllocTRES", f"c1|{TRES}", f"None assigned|{TRES}"),
        ("State|AllocTRES", f"FAILED|{TRES}", f"CANCELLED by 7|{TRES}"),
        ("ReqTRES|AllocTRES", f"{TRES}|{TRES}", f"{TRES}|"),
    ],
)
def test_a_job_that_was_cancelled_in_the_queue_never_ran(headings, ran, never):
    instant = "2025-06-02T09:00:00|2025-06-02T09:10:00|2025-06-02T09:10:00"
    with pytest.warns(SnapshotWarning, match="left out 1 job with no run time$"):
        trace = read(
            f"JobID|Submit|Start|End|{headings}", f"1|{instant}|{ran}", f"2|{instant}|{never}"
        )
    assert trace.ids.tolist() == ["1"]


def test_a_job_doesnt_run_while_it_is_suspended():
    head = "JobID|Submit|Start|End|AllocTRES|Suspended"
    assert read(head, f"1|{TIMES}|{TRES}|00:45:00").runtime[0] == 900
    assert read(f"{head}|Elapsed", f"1|{TIMES}|{TRES}|00:45:00|00:15:00").runtime[0] == 900


HEAD = "JobID|Submit|Start|End|AllocTRES"
STEP = "2025-06-02T09:10:00|2025-06-02T09:10:00|2025-06-02T09:20:00|cpu=1,mem=1G,node=1"
TWO = Trace([SMALL] * 2, [0, 7200], 3600)


@pytest.mark.parametrize(
    "rows",
    [
        [f"7|{TIMES}|{TRES}", HEAD, f"7|{TIMES}|{TRES}"],
        [f"7|{TIMES[:-19]}Unknown|{TRES}", HEAD.upper(), f"7|{TIMES}|{TRES}"],
        [
            f"7|{TIMES[:-8]}09:30:00|{TRES}",
            f"7|{TIMES.replace('09:10', '09:30')}|{TRES}",  # as -T cuts it
        ],
    ],
)
def test_a_job_in_two_dumps_counts_once(rows):
    with pytest.warns(SnapshotWarning, match=": 1 job listed again counted once$"):
        assert read(HEAD, *rows, f"8|{LATER}|{TRES}") == TWO


@pytest.mark.parametrize("separator", "|\t")
@pytest.mark.parametrize("again", ["11:00:00", "10:09:59"])
def test_a_job_that_was_requeued_ran_twice(separator, again):
    lines = HEAD, f"7|{TIMES}|{TRES}", f"7|{LATER.replace('11:00:00', again)}|{TRES}"
    assert read(*(line.replace("|", separator) for line in lines)).runtime.tolist() == [3600] * 2


def test_a_job_that_was_cut_while_it_ran_is_joined():
    rows = (
        f"7|{TIMES[:-8]}09:30:00|{TRES}|RUNNING",
        f"7|{TIMES.replace('09:10', '09:30')}|{TRES}|FAILED",
    )
    trace = quietly(f"{HEAD}|State", *rows)
    assert (trace.runtime.tolist(), trace.started.tolist()) == ([3600], [600])


def test_a_mapping_may_name_the_jobs_and_pick_from_their_tres():
    cells = f"{TIMES}|cpu=2,node=2,gres/fpga=4|gpu:3"
    rows = f"1|{cells}|train", f"1.batch|{cells}|batch", f"2|{cells}|train"
    trace = read(f"{HEAD}|ReqGRES|JobName", *rows, id="JobName", fpga="AllocTRES", gpus="ReqGRES")
    assert trace.ids.tolist() == ["train"] * 2
    assert trace.tasks[0] == Request({"fpga": 2}, cpus=1, gpus=3)


@pytest.mark.parametrize(
    ("separator", "ids"),
    [
        ("|", ["1234", "1234.batch", "1234.0", "1234.100", "1235"]),
        ("|", ["1234_1", "1234_1.extern", "1234_1.0+1", "99.0", "1235"]),
        ("\t", ["1234.0", "1234.0", "1234.1", "1234.2", "1235.0"]),  # as pandas saves them
        ("\t", ["1234", "1234", "1234.1", "1234.batch", "1235"]),  # and spreadsheets
        (";", ["1234,0", "1234,0", "1234,1", "1234,2", "1235,0"]),
        (";", ["1.234", "1234.batch", "1234.extern", "1234.interactive", "1.235"]),
    ],
)
def test_steps_are_no_jobs_however_their_ids_are_saved(separator, ids):
    rows = [f"{TIMES}|{TRES}", *[STEP] * 3, f"{LATER}|{TRES}"]
    lines = [HEAD, *map("|".join, zip(ids, rows, strict=True))]
    trace = read(*(line.replace("|", separator) for line in lines))
    assert trace == TWO and [each[:4] for each in trace.ids] == ["1234", "1235"]


@pytest.mark.parametrize("name", ["a|b||c", '"quoted', "two\nlines", "a\n|b\n\n", "9|x", "\n5"])
@pytest.mark.parametrize("place", [1, 4, 5])
@pytest.mark.parametrize("before", [0, CHUNK - 1])
@pytest.mark.parametrize("end", ["", "|"])
def test_a_name_may_hold_anything(name, place, before, end):
    def line(text, own):
        cells = text.split("|")
        return "|".join([*cells[:place], own, *cells[place:]]) + end

    rows = [line(f"{n}|{TIMES}|{TRES}", "plain") for n in range(before)]
    rows += [line(f"9000|{TIMES}|{TRES}", name), line(f"9001|{LATER}|{TRES}", name)]
    assert read(line(HEAD, "JobName"), *rows)[before:] == TWO


def test_the_night_that_the_clocks_go_back():
    night = "2025-10-26T02:45:00|2025-10-26T02:{}:00|2025-10-26T02:20:00"
    with pytest.warns(SnapshotWarning, match="clocks went back.*row 2"):
        trace = read(HEAD, f"1|{night.format(50)}|{TRES}", f"2|{night.format('05')}|{TRES}")
    assert (trace.started.tolist(), trace.runtime.tolist()) == ([300, 1200], [1800, 900])
    with pytest.raises(ParseError, match="row 2: the job ends before it begins"):
        read(HEAD, f"1|{night.format(50).replace('-10-', '-07-')}|{TRES}")


@pytest.mark.parametrize(
    ("mapping", "wanted", "account", "runtime"),
    [
        ({"account": "User"}, SMALL, "ann", 3600),
        ({"cpus": "ReqCPUS"}, Request(cpus=1, mem=1024), "lab", 3600),
        ({"mem": "ReqMem"}, Request(cpus=2, mem=600), "lab", 3600),
        (
            {"mem": "Peak*1024", "fpga": "ReqCPUS"},
            Request({"fpga": 1}, cpus=2, mem=3072),
            "lab",
            3600,
        ),
        ({"runtime": "Peak*60"}, SMALL, "lab", 180),
        ({"ignore": "Account"}, SMALL, "ann", 3600),
    ],
)
def test_a_mapping_changes_only_its_own_column(mapping, wanted, account, runtime):
    head, more = f"{HEAD}|User|Account|ReqCPUS|ReqMem|Peak", "|lab|1|300Mc|3"
    trace = read(head, f"1|{TIMES}|{TRES}|ann{more}", f"1.0|{STEP}|{more}", **mapping)
    assert trace == Trace([wanted], 0, runtime, account=[account])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["JobID    JobName  State", "-------- -------- -----", "1  a  FAILED"], "add -P"),
        ([f"1|{TIMES}|{TRES}"], "no header"),
        ([f"  1 {TIMES.replace('|', ' ')}  4"], "no header"),
        ([HEAD, f"1.1|{STEP}", f"2.1|{STEP}"], "every row is a step"),
        ([HEAD, f"1.batch|{STEP}"], "every row is a step"),
        ([HEAD, f"|{TIMES}|{TRES}"], "row 2: there is no id"),
        ([HEAD, f"1|{TIMES}|{TRES}|x"], "row 2 has 6 cells"),
        ([HEAD, "JobID|Submit|End|Start|AllocTRES"], "row 2 is a header with other columns"),
        ([HEAD, f"1|{TIMES}|{TRES}", f"{HEAD}|User"], "row 3 is a header with other columns"),
        ([f"{HEAD}|gpus", f"1|{TIMES}|{TRES}|2"], "'gpus' isn't one of sacct's"),
        ([HEAD, f"1|{TIMES}|2"], "row 2: expected resources like"),
        (["JobID,Submit,Start,End,NCPUS", "1,45791.25,45791.25,45791.375,4"], "day numbers"),
        (["JobID,Submit,Elapsed,NCPUS", "1,2025-01-01 10:00,0.5,4"], "day numbers"),
        (
            [HEAD.replace("|", "|JobName|", 1), "1|cut", f"2|whole|{TIMES}|{TRES}"],
            "row 2 has 2 of 6 cells",
        ),
        (
            [f"{HEAD}|JobName|User|Constraints", f"1|{TIMES}|{TRES}|a|b|c|d"],
            "row 2: .* which cell is 'user' can't be told",
        ),
    ],
)
def test_a_file_that_cant_be_read_rightly_gets_its_true_cause(lines, cause):
    with pytest.raises(ParseError, match=cause):
        quietly(*lines)


def test_a_submit_line_begins_with_its_command():
    rows = "1|90000|5|1||sbatch -p x,y --wrap=a | b", "2|90000|5|1|a|b|/bin/srun -C a|b -px"
    labels = quietly("JobID|Submit|ElapsedRaw|NCPUS|Constraints|SubmitLine", *rows).labels
    assert (labels["constraints"].tolist(), labels["partitions"][0]) == ([None, "a|b"], "x,y")
