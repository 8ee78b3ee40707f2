"""What a table can't have meant is refused, with what to write instead."""

import io
import json

import openpyxl
import pytest

from resalg import Cluster, ParseError, Request, planning, read_cluster, read_tasks, read_trace
from resalg._cli.main import main


def read(text, **columns):
    return read_cluster(io.StringIO(text), columns=columns)


def bought(text, **columns):
    tasks = [Request(cpus=4)] * 2
    return planning.size(Cluster({}), io.StringIO(text), tasks, columns=columns)


@pytest.mark.parametrize(
    ("rows", "advice"),
    [
        ("4,17179869184", r"'memory \(bytes\)'"),
        ("4,4096\n4,16777216", r"row 3: .*'memory \(KiB\)'"),
        ("3920,17179869184", r"'memory \(bytes\)'"),
        ("4,16\n8,32", r"'memory \(GiB\)'"),
        ("3920,16Gi\n500,1Gi", r"'cpu \(millicores\)'"),
        ("3920,16384", r"'memory \(GiB\)'.*'cpu \(millicores\)'"),
        ("7910,31000000", r"'cpu \(millicores\)'"),
    ],
)
@pytest.mark.parametrize("reader", [read_cluster, read_tasks])
def test_a_column_in_the_wrong_unit(reader, rows, advice):
    with pytest.raises(ParseError, match=advice):
        reader(io.StringIO(f"cpu,memory\n{rows}\n"))


@pytest.mark.parametrize(
    ("table", "cpus", "mem"),
    [
        ("cpu,memory (bytes)\n4,17179869184", 4, 16384),
        ("cpu,memory (KiB)\n4,16777216", 4, 16384),
        ("cpu,memory (GiB)\n4,16", 4, 16384),
        ("cpu (millicores),memory\n3920,16Gi", 3.92, 16384),
        ("cpu (cores),memory\n3920,16Gi", 3920, 16384),
        ("cpu,memory (MiB)\n4,16", 4, 16),
        ("cpu,memory\n4,16Mi", 4, 16),
        ("cpu,memory\n1,2Ti", 1, 2 << 20),
        ("cpu,memory\n4,16\n4,256", 8, 272),
        ("cpu,memory\n896,25165824", 896, 24 << 20),
        ("cpus,mem\n9000,36000000", 9000, 36_000_000),
    ],
)
def test_a_unit_settles_it_and_large_machines_pass(table, cpus, mem):
    assert dict(read(table).total()) == {"cpus": cpus, "mem": mem}


def test_a_factor_settles_it_too():
    with pytest.raises(ParseError, match="with a factor"):
        read("c,ram\n4,16", cpus="c", mem="ram")
    assert read("c,ram\n4,16", cpus="c", mem="ram*1").total()["mem"] == 16


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        *(("ram_needed", "mem"), ("RAM (GB)", "mem"), ("num_gpus", "gpus"), ("ssd", "disk")),
        *(("example.com/fpga", "example.com/fpga"), ("qty", "count"), ("num_nodes", "count")),
    ],
)
@pytest.mark.filterwarnings("ignore:.*no mem column")
def test_a_column_of_demand_is_mapped_or_ignored_by_name(heading, name):
    table = f"name,cpus,{heading}\ndb,1,2\n"
    with pytest.raises(ParseError, match=f"looks like {name}.*'ignore': "):
        read_tasks(io.StringIO(table))
    assert read_tasks(io.StringIO(table), columns={"ignore": heading}) == [Request(cpus=1)]
    mapped = read_tasks(
        io.StringIO(table),
        columns={"cpus": "cpus", name: f"{heading}"}
        if name == "count"
        else {"cpus": "cpus", name: f"{heading}*1"},
    )
    wanted = [Request(cpus=1)] * 2 if name == "count" else [Request({name: 2}, cpus=1)]
    assert mapped == wanted


def test_a_trace_is_held_to_the_same():
    with pytest.raises(ParseError, match="'gpu_count' looks like gpus"):
        read_trace(io.StringIO("cpus,mem,gpu_count,submit,runtime\n1,1Gi,8,0,1\n"))


def test_an_agents_details_are_attributes_but_its_use_is_not():
    table = "id,cpus,mem,gpus,gpu_memory,gpu_model,disk_type\na,4,9Gi,1,80,3090,ssd\n"
    assert len(read(table)["a"].attributes) == 3
    with pytest.raises(ParseError, match="'cpus_used' looks like cpus"):
        read("id,cpus,mem,cpus_used\na,4,9Gi,3\n")
    with pytest.raises(ParseError, match="'gpu' looks like gpus"):
        read("id,c,gpu\na,4,1\n", cpus="c")
    assert read("id,c,gpu\na,4,1\n", cpus="c", ignore="gpu")["a"].attributes == {"gpu": "1"}


def test_the_advice_has_the_commands_own_flags(tmp_path, capsys):
    (agents := tmp_path / "a.csv").write_text("id,resources\na,cpus:8; fpga:2\n")
    (tasks := tmp_path / "t.csv").write_text("name,cpus,mem,fpga,disks\nt,1,0,1,1\n")
    command = ["place", str(agents), "--tasks", str(tasks)]
    assert main(command) == 2
    error = capsys.readouterr().err
    assert "--task-column fpga=fpga" in error and "--task-column ignore=fpga" in error
    assert main([*command, "--task-column", "ignore=fpga", "--task-column", "ignore=disks"]) == 0


def test_taints_always_apply():
    table = "name,cpus,mem,taints\nn1,4,16Gi,\ngpu1,32,128Gi,gpu=true:NoSchedule\n"
    assert read(table).capacity(Request(cpus=2)).tolist() == [2]
    assert len(read_cluster(io.StringIO(table), tolerate=["gpu"])) == 2


@pytest.mark.parametrize("heading", ["Hourly", "cost", "Price ($/h)", "On-Demand", "USD per hour"])
def test_a_price_under_another_heading(heading):
    table = f"name,cpus,mem,{heading}\nsmall,4,16Gi,0.2\nhuge,96,384Gi,9.6\n"
    with pytest.raises(ParseError, match="looks like price"):
        bought(table)
    assert bought(table, price=heading).buy == {"small": 2}
    assert bought(table, ignore=heading).buy == {"huge": 1}


@pytest.mark.parametrize("heading", ["count", "In stock", "Quantity", "max nodes"])
def test_a_stock_under_another_heading(heading):
    table = f"name,cpus,mem,price,{heading}\nspare,4,16Gi,0.1,1\nnew,4,16Gi,0.5,10\n"
    with pytest.raises(ParseError, match="looks like max"):
        bought(table)
    assert bought(table, max=heading).buy == {"spare": 1, "new": 1}


ROWS = [["name", "cpus", "Memory (GB)", "rack"], ["a", 0.1 + 0.2, 16.0, 7], ["b", 8, 1.5, None]]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return io.BytesIO(saved.getvalue())


def parquet(rows):
    pandas = pytest.importorskip("pandas")
    return io.BytesIO(pandas.DataFrame(rows[1:], columns=rows[0], index=[5, 3]).to_parquet())


@pytest.mark.parametrize(
    "saved",
    [
        lambda: workbook(ROWS),
        lambda: workbook([["Notes"], ["ask before you edit"]], [["Inventory"], [], *ROWS]),
        lambda: parquet(ROWS),
    ],
)
def test_a_workbook_or_parquet_is_the_same_table(saved):
    cluster = read_cluster(saved())
    found = {
        agent: (str(cluster[agent].total), cluster[agent].attributes.get("rack"))
        for agent in cluster
    }
    assert found == {"a": ("cpus:0.3; mem:16384", "7"), "b": ("cpus:8; mem:1536", None)}


def test_the_commands_read_workbooks(tmp_path, capsys):
    (path := tmp_path / "a.xlsx").write_bytes(workbook(ROWS).getvalue())
    assert main(["capacity", str(path), "--task", "cpus:2", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["tasks"][0]["copies"] == 4


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (lambda: workbook(ROWS, ROWS), "several tables.*'Sheet1', 'Sheet2'"),
        (lambda: workbook([*ROWS, ["c", 1, "=C2*2", 1]]), "row 4 has a formula with no value"),
        (lambda: workbook([]), "empty"),
        (lambda: io.BytesIO(workbook(ROWS).getvalue()[:-99]), "no .xlsx workbook"),
        (lambda: io.BytesIO(parquet(ROWS).getvalue()[:-9]), "damaged Parquet"),
    ],
)
def test_what_a_workbook_leaves_open_is_refused(saved, cause):
    with pytest.raises(ParseError, match=cause):
        read_cluster(saved())


@pytest.mark.parametrize(
    ("read", "text", "words"),
    [
        (read_tasks, "cpus,memoryGB\n1,64", "memorygb"),
        (read_tasks, "cpus,mem,gpuCount\n1,1Gi,2", "gpucount"),
        (read_tasks, "cpus,mem,replicaCount\n1,1Gi,2", "replicacount"),
        (read_tasks, "cpus,mem,num_replicas\n1,1Gi,2", "num_replicas"),
        (read_tasks, "cpu,memory\n100m,8\n2,64", "GiB"),
        (read_cluster, "name,cpus,mem,cpuUsed\na,4,16Gi,4", "cpuused"),
        (read_cluster, "name,cpus,mem,maxPods\na,4,16Gi,17", "'pods': 'maxpods'"),
        (read_cluster, "name,cpus,mem,node_taints\na,4,16Gi,gpu:NoSchedule", "'taints'"),
        (read_cluster, "name,cpu,memory\na,3920,15031500", "KiB"),
    ],
)
def test_other_spellings_are_refused_too(read, text, words):
    with pytest.raises(ParseError, match=words):
        read(io.StringIO(text))
