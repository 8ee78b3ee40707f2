"""Reading traces: SWF, sacct and tables."""

import gzip
import io
import warnings

import numpy as np
import pytest

from resalg import (
    LimitExceeded,
    ParseError,
    Request,
    SnapshotWarning,
    Task,
    Trace,
    read_tasks,
    read_trace,
)
from resalg._api import trace as traces

ONE = Request(cpus=1)


def read(text, **columns):
    return read_trace(io.StringIO(text), columns=columns)


def swf_line(job, submit, run, allocated, requested, limit, user):
    return [job, submit, 9, run, allocated, -1, -1, requested, limit, -1, 1, user, *[-1] * 6]


SWF = [swf_line(1, 0, 60, 2, 4, 90, 7), swf_line(2, 1500, 30, 3, -1, -1, -1)]
AS_READ = Trace(
    [ONE] * 2, [0, 1500], [60, 30], estimate=[90, 30], count=[4, 3], account=["7", None]
)


def swf(rows, separator=" ", before="", after="", comment="; MaxProcs: 8"):
    return "\n".join(
        [comment, *(before + separator.join(map(str, row)) + after for row in rows), ""]
    )


@pytest.mark.parametrize(
    "text",
    [
        swf(SWF, "   ", "  "),
        swf(SWF, "\t").replace("\n", "\r\n\r\n"),
        swf(SWF, ",", comment='"; MaxProcs: 8, or so",,,'),
        swf(SWF, ",", ",", ",,", comment=";,MaxProcs:,8"),
        swf(SWF, ";", ";", comment='";";MaxProcs:;8'),
        swf(SWF, ";").replace(";60;", ";60,0;"),
        swf(SWF, '","', '"', '"'),
        swf(SWF, " ", '"', '"'),
        swf(SWF, ",").replace("1500", '"1,500"'),
        swf(SWF, after=" {4,4} short;er"),
        swf(SWF, after=" 7 8"),
        swf([range(18), *SWF], ","),
        swf(SWF, ",", after=",7,x"),
        "\ufeff" + swf(SWF, comment="").rstrip(),
    ],
)
def test_swf_as_it_is_saved(text):
    assert read(text) == AS_READ
    assert read_trace(io.BytesIO(gzip.compress(text.encode("utf-16")))) == AS_READ


def test_one_warning_counts_what_is_left_out_and_killed():
    rows = [swf_line(3, 5, -1, 1, 1, 9, 1), swf_line(4, 5, 0, 1, 1, 9, 1)]
    rows += [swf_line(5, 5, 9, -1, -1, 9, 1), swf_line(6, 5, 10, 1, 1, 9, 1)]
    with pytest.warns(SnapshotWarning) as caught:
        assert len(read(swf(rows))) == 1
    assert [str(each.message) for each in caught] == [
        "<file>: left out 2 jobs with no run time; left out 1 job with no processors; "
        "1 job will be killed at the estimate"
    ]


SACCT = """JobID|Account|Submit|Start|End|Timelimit|AllocTRES
7_1|eng|2024-03-01T10:00:00|2024-03-01T10:05:00|2024-03-02T11:05:30|2-00:00:00|\
billing=8,cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=1.50T,node=2
7_1.batch|eng|2024-03-01T10:05:00|2024-03-01T10:05:00|2024-03-01T10:06:00||cpu=4,mem=1G,node=1
8|ops|2024-03-01T10:01:00|2024-03-01T10:01:00|2024-03-01T10:02:00|UNLIMITED|cpu=1,mem=500M,node=1
9|ops|2024-03-01T10:02:00|None|2024-03-01T10:03:00|Partition_Limit|
10|ops|2024-03-01T10:02:00|2024-03-01T10:03:00|Unknown|30:00|cpu=1,node=1
"""
OLD_SACCT = """JobID|User|Submit|Elapsed|TimelimitRaw|NCPUS|NNodes|ReqMem|State|
7_1|eng|2024-03-01T10:00:00|1-01:00:30|2880|8|2|{}|COMPLETED|
8|ops|2024-03-01T10:01:00|01:00|UNLIMITED|1|1|500M|FAILED|
9|ops|2024-03-01T10:02:00|00:00:00|30|1|1|0n|CANCELLED by 5|
10|ops|2024-03-01T10:02:00|00:10:00|30|1|1|1G|RUNNING|
"""


@pytest.mark.parametrize(
    ("text", "gpus"),
    [(SACCT, 1), *((OLD_SACCT.format(m), 0) for m in ("192Gc", "768Gn", "1572864"))],
)
def test_sacct(text, gpus):
    with pytest.warns(SnapshotWarning, match="left out 2 jobs with no run time$"):
        trace = read(text)
    tasks = [Request(cpus=4, mem="768Gi", gpus=gpus), Request(cpus=1, mem=500)]
    assert trace == Trace(
        tasks,
        [0, 60],
        [90_030, 60],
        estimate=[172_800, 60],
        count=[2, 1],
        account=["eng", "ops"],
        apart=[True, False],
    )


@pytest.mark.parametrize(
    "text",
    [
        "name,cpus,mem (MiB),submit,runtime\na,1,1,0,90000\nb,1,1,45000,1.5\n",
        "Jobs;;\n\nName;CPUs;Mem (MiB);Submit;End\na;1;1;0;90 000\n;;\nb;1;1;45 000;45.001,5\n",
        'name,cpus,mem (MiB),submit,runtime\na,1,1,0,25:00:00\nb,1,1,"45,000",0 days 00:00:01.5\n',
        "name,cpus,mem (MiB),submit,start,end\na,1,1,0,10,90010\nb,1,1,4.5E+04,50000,50001.5\n",
        *(
            f"name\tcpus\tmem (MiB)\tsubmit\truntime\na\t1\t1\t{a}\t1-01:00:00\nb\t1\t1\t{b}\t1.5\n"
            for a, b in [
                ("2024-03-12", "2024-03-12 12:30"),
                ("2024-03-12T00:00:00Z", "2024-03-12T07:00:00-05:30"),
                ("3/12/24 11:30 PM", "3/13/24 12:00:00 PM"),
                ("12/03/2024 23:30", "13/03/2024 12:00"),
                ("30-01-24 23:30", "31-01-24 12:00"),
                ("99-03-30 23:30", "99-03-31 12:00"),
                ("01.02.2024 23:30", "02.02.2024 12:00"),
                ("31 January 2024 23:30", "1-Feb-24 12:00"),
                ("Jan 31, 2024, 11:30 PM", "FEB 1 2024 12:00"),
            ]
        ),
    ],
)
def test_a_table_as_it_is_saved(text):
    assert read(text) == Trace([Request(cpus=1, mem=1)] * 2, [0, 45_000], [90_000, 1.5])


@pytest.mark.parametrize(("factor", "apart"), [(86_400, 5400), (1, 0.0625)])
def test_a_mapping_says_whether_numbers_are_days(factor, apart):
    text = "name,cpus,mem (MiB),submit,runtime\na,1,1,45321.5,5\nb,1,1,45321.5625,5\n"
    first, second = read(text, submit=f"submit*{factor}").submit
    assert second - first == apart


@pytest.mark.parametrize(
    ("heading", "cells", "mapping", "cause"),
    [
        ("start,end", "45321.5,45321.5417", {"submit": "submit*86400"}, "'start' may hold"),
        ("runtime", "0.5", {"submit": "submit*86400"}, "'runtime' may hold"),
        (
            "took (ticks)",
            "5",
            {"submit": "submit*1", "runtime": "took (ticks)"},
            "unit isn't known",
        ),
    ],
)
def test_a_mapping_of_one_time_doesnt_vouch_for_the_others(heading, cells, mapping, cause):
    text = f"name,cpus,mem (MiB),submit,{heading}\na,1,1,45321.5,{cells}\n"
    with pytest.raises(ParseError, match=cause):
        read(text, **mapping)


def test_gpus_that_dont_divide_are_rounded_up():
    with pytest.warns(SnapshotWarning, match="rounded up.*row 2"):
        trace = read("\n".join(SACCT.splitlines()[:2]).replace("gpu=2", "gpu=3"))
    assert trace.tasks[0] == Request(cpus=4, mem="768Gi", gpus=2)


def test_an_account_is_checked_where_it_is_given():
    table = "cpus,mem (MiB),submit,runtime,account\n1,1,0,1,Data  Science\n"
    assert list(read(table).account) == ["Data_Science"]
    with pytest.raises(ParseError, match="row 3, column 'account': '-x' is not a valid account"):
        read(table + "1,1,0,1,-x\n")
    with pytest.raises(ValueError, match="job 2: 'a b' is not a valid account"):
        Trace([ONE] * 3, 0, 1, account=["a", "a", "a b"])


PODS = """name,cpu_milli,mib,num_gpu,gpu_milli,class,made,gone
a,500,1,1,460,2,0,9000
b,500,1,2,1000,0,1000,2000
c,500,1,0,0,0,2000,2000
"""
MAPPING = {"cpus": "cpu_milli/1000", "mem": "mib", "gpus": "num_gpu", "shares": "gpu_milli/1000"}
MAPPING["priority"] = "class*10"


def test_a_mapped_share_replaces_the_whole_count():
    small = Request(cpus=0.5, mem=1)
    tasks = [
        Task(small, shares={"gpus": 0.46}, priority=20),
        Task(Request(cpus=0.5, mem=1, gpus=2)),
    ]
    trace = read(PODS, **MAPPING, submit="made/1000", end="gone/1000")
    assert trace == Trace([*tasks, Task(small)], [0, 1, 2], [9, 1, 0])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SnapshotWarning)
        first = read_tasks(io.StringIO(PODS), columns=MAPPING, as_tasks=True)[0]
    assert (first.request, dict(first.shares), first.priority) == (small, {"gpus": 0.46}, 20)
    with pytest.raises(ParseError, match="as_tasks=True"):
        read_tasks(io.StringIO(PODS), columns=MAPPING)


def test_a_jobs_totals_are_divided_among_its_nodes():
    text = "job,queued,seconds,machines,gpu_total,cores,mem (GiB)\nj,0,9,2,16,5,3\nk,0,9,2,3,2,1\n"
    mapping = {"gpus": "gpu_total/machines", "cpus": "cores/machines", "count": "machines"}
    trace = read(text, submit="queued", runtime="seconds", mem="mem (GiB)/machines", **mapping)
    tasks = [Request(cpus=2.5, gpus=8, mem=1536), Request(cpus=1, gpus=2, mem=512)]
    assert trace == Trace(tasks, 0, 9, count=2, apart=True)
    with pytest.raises(ParseError, match="there is no column 'nodes'"):
        read(text, submit="queued", runtime="seconds", cpus="cores/nodes")


@pytest.mark.parametrize(
    ("heading", "cell", "is_mapped"),
    [
        ("Runtime (h)", "1.5", False),
        ("Runtime (h)", "1.5", True),
        ("Runtime (h)", "01:30:00", True),
        ("runtime_min", "90", False),
        ("Wall [in minutes]", "90", True),
        ("DurationHours", "1.5", True),
        ("wall_ms", "5400000", True),
    ],
)
def test_a_heading_gives_a_time_its_unit(heading, cell, is_mapped):
    text = f"name,cpus,mem (MiB),submit (d),{heading}\na,1,1,2,{cell}\n"
    trace = read(text, **{"runtime": heading} if is_mapped else {})
    assert (trace.submit[0], trace.runtime[0]) == (172_800, 5400)


@pytest.mark.parametrize("mark", ["NA", "None", "-1", "-1.0", "nan", "#N/A", "NULL"])
def test_a_mark_for_what_isnt_known(mark):
    text = "name,cpus,mem (MiB),gpus,submit,start,runtime,estimate,count\n"
    text += "a,1,?,?,0,?,5,?,1\nb,1,900,1,0,2,?,9,1\nc,?,900,1,0,2,5,9,1\nd,1,900,1,0,2,5,9,?\n"
    with pytest.warns(SnapshotWarning) as caught:
        trace = read(text.replace("?", mark))
    assert trace == Trace([ONE], 0, 5) and np.isnan(trace.started).all()
    assert "1 job with no run time; left out 2 jobs with no processors" in str(caught[-1].message)


def test_a_table_says_all_that_a_trace_can():
    text = "name,cpus,mem (MiB),submit,eligible,start,runtime,count,apart,together,user,partition\n"
    trace = read(text + "a,1,1,0,3,7,5,2,TRUE,x,ann,gpu\nb,1,1,0,,,5,2,no,,bo,\n")
    options = {"eligible": [3, 0], "apart": [True, False], "together": ["x", None]}
    assert trace == Trace([Request(cpus=1, mem=1)] * 2, 0, 5, count=2, **options)
    assert (trace.ids.tolist(), trace.started[0]) == (["a", "b"], 7)
    assert {name: each.tolist() for name, each in trace.labels.items()} == {
        "user": ["ann", "bo"],
        "partition": ["gpu", None],
    }


def test_a_table_with_slurms_names_for_some_columns_is_still_a_table():
    text = "jobid,submit,runtime,ncpus,mem,count,estimate,account,together\n"
    text += "1,0,60,4,900,3,0,-1,false\n2,0,60,4,900,3,UNLIMITED,NA,false\n"
    expected = Trace([Request(cpus=4, mem=900)] * 2, 0, 60, count=3, account=[None, "NA"])
    assert read(text, cpus="ncpus", mem="mem") == expected


def test_swf_gives_the_real_starts_and_users_by_name():
    rows = [swf_line(1, 0, 60, 2, 4, 90, "ann"), swf_line(2, 1500, 30, 3, -1, -1, "7.0")]
    rows[1][2], rows[1][15] = -1, 2
    trace = read(swf(rows))
    np.testing.assert_array_equal(trace.started, [9, np.nan])
    assert trace.account.tolist() == trace.labels["user"].tolist() == ["ann", "7"]
    assert trace.labels["partition"].tolist() == [None, "2"]


@pytest.mark.parametrize("has_the_whole", [True, False])
def test_the_parts_of_an_execution_are_one_job(has_the_whole):
    parts = [swf_line(1, submit, run, 2, 4, 90, 7) for submit, run in [(0, 10), (-1, 20), (-1, 30)]]
    parts[0][10], parts[1][10], parts[2][10] = 2, 2, 3
    assert read(swf([*[SWF[0]] * has_the_whole, *parts[:2], SWF[1], parts[2]])) == AS_READ


HEAD = "name,cpus,mem (MiB),submit,runtime\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (swf([SWF[0], SWF[1][:9]]), "row 3: a job in SWF is 18 numbers"),
        (swf([swf_line(1, 0, "x", 1, 1, 1, 1)]), "row 2, column 'run time': expected a number"),
        (swf([swf_line(1, -1, 1, 1, 1, 1, 1)]), "row 2: the job has no submit time"),
        (swf([swf_line(1, 0, 1, 1, 1.5, 1, 1)]), "row 2: .* not whole"),
        ("JobID|Submit|AllocTRES\n1|2024-01-01T00:00:00|cpu=1\n", "--format=JobID,"),
        (SACCT.replace("500M", "lots"), "row 4: expected an amount"),
        (SACCT[:-30], "row 6 .* truncated"),
        ("name,cpus,mem (MiB),submit\na,1,1,0\n", "runtime or end"),
        (HEAD + "a,1,1,,5\n", "row 2, column 'submit'"),
        (HEAD + "a,1,1,-1,5\nb,1,1,9,5\n", "row 2: the job has no submit time"),
        (HEAD + "a,1,1,nan,5\n", "row 2, column 'submit'"),
        (HEAD + "a,1,1,0,-5\n", "row 2, column 'runtime': .* negative"),
        (HEAD + "a,1,1,0,1:30\n", "hours or minutes"),
        (
            HEAD + "a,1,1,0,5\nb,1,1,2024-01-01,5\n",
            "row 3, .* is a date, but '0' above is a number",
        ),
        (HEAD + "a,1,1,45321.4166666667,5\n", "day numbers"),
        (HEAD + "a,1,1,2024-01-01,0.0416666667\n", "'runtime' may hold .* day numbers"),
        (HEAD + "a,1,1,2024-02-30,5\n", "no such date"),
        (HEAD + "a,1,1,2024-02-30 10:00:00,5\n", "no such date"),
        (swf(SWF).replace("1500", "1 500"), "row 3: a job in this SWF is 18 numbers"),
        (swf([SWF[0] + SWF[1]]), "row 2: a job in this SWF is 18 numbers"),
        (swf([[0, *SWF[0]], [1, *SWF[1]]], ","), "a data frame's index"),
        *(
            (HEAD + f"a,1,1,{a},5\nb,1,1,{b},5\n", "row 2: .* has the year, the day or the month")
            for a, b in [
                ("24-03-04", "24-03-05"),
                ("24/03/14", "24/03/15"),
                ("24.03.04", "24.03.05"),
            ]
        ),
        (HEAD + "a,1,1,01/02/2024,5\n", "row 2: .* the day or the month"),
        (HEAD + "a,1,1,13/02/2024,5\nb,1,1,02/13/2024,5\n", "row 2: .* the day or the month"),
        ("name,cpus,mem (MiB),submit,end\na,1,1,9,5\n", "row 2: the job ends before it begins"),
    ],
)
def test_a_job_that_cant_be_read_gets_its_row_and_cause(text, cause):
    with pytest.raises(ParseError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (swf([swf_line(1, 10**16, 1, 1, 1, 1, 1)]), "row 2: a time may be at most"),
        (swf([swf_line(1, 10**400, 1, 1, 1, 1, 1)]), "row 2: .* too large"),
        (swf([swf_line(1, 0, 1, 1, 10**9, 1, 1)]), "row 2: a job may have"),
        (HEAD + "a,1,1,0,1e16\n", "row 2: a time may be at most"),
    ],
)
def test_the_limits_on_a_job(text, cause):
    with pytest.raises(LimitExceeded, match=cause):
        read(text)


def test_the_limit_on_jobs(monkeypatch):
    monkeypatch.setattr(traces, "MAX_JOBS", 1)
    with pytest.raises(LimitExceeded):
        read(swf(SWF))
