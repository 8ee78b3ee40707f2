import io
import tarfile

import pytest

from resalg import (
    Cluster,
    ParseError,
    Request,
    Resources,
    SnapshotWarning,
    Task,
    read_cluster,
    read_tasks,
)

CLEAN = "name,cpus,mem,rack\nnœud-1,0.5,2048,007\nb,16,1536,Zürich\n"


def read(content, **options):
    return read_cluster(
        io.BytesIO(content if isinstance(content, bytes) else content.encode()), **options
    )


def agents(content, **options):
    cluster = read(content, **options)
    return [(a.id, str(a.total), dict(a.attributes)) for a in map(cluster.__getitem__, cluster)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("2048", '"2,048"').replace("1536", "1\u202f536.0"),
        CLEAN.replace(",", ";").replace("2048", "2.048,0"),
        CLEAN.replace("\nb", "\n\ufeffname,cpus,mem,rack\nb"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("0.5", "0,5"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Inventory, May; all racks\nCPU\n\n,,,\n" + CLEAN.replace("\nb", "\n\n , ,,\nb"),
        CLEAN.replace("name,cpus,mem,rack", " Name , CPU ,MEMORY,Rack,,").replace(
            ",16,", ", 16\xa0,"
        ),
        CLEAN.replace("0.5,2048", '"500m", "2 GiB"').replace("1536", "1.5gb"),
        CLEAN.replace("\nb", "\nname,cpus,mem,rack\nb"),
    ],
)
def test_a_table_as_people_save_it(content):
    assert agents(content) == [
        ("nœud-1", "cpus:0.5; mem:2048", {"rack": "007"}),
        ("b", "cpus:16; mem:1536", {"rack": "Zürich"}),
    ]


def test_the_id_is_a_known_column_or_the_first_other_or_the_row_number():
    assert (
        read("rack,node,cpus,mem (MiB)\nr,n,1,1").ids
        == read("cpus,mem (MiB),sn,rack\n1,1,n,r").ids
        == ("n",)
    )
    assert read("title\ncpus,mem (MiB)\n1,1\n\n2,2").ids == ("1", "2")
    assert read(",cpus,mem (MiB),rack\nm,1,1,r\nn,1,1,r\n").ids == ("m", "n")
    assert (
        read(",host,cpus,mem (MiB)\n0,n,1,1\n").ids
        == read(",host,cpus,mem (MiB)\n,n,1,1\n").ids
        == ("n",)
    )


def test_ports_resource_text_and_use():
    cluster = read(
        'id,cpus,ports,gpus,resources,used\na,4,[1-9],,"cpus(w):2; mem:8",cpus(w):1; ports:[1]'
    )
    assert cluster["a"].free == Resources("cpus:4; cpus(w):1; mem:8; ports:[2-9]")
    assert read("cpus,mem (MiB),ports\n1,1,100")["1"].total.types()["ports"] == "SCALAR"


def test_mapped_columns_are_the_only_resources():
    columns = {"cpus": "Milli / 1000", "mem": "gb*1024", "gpus": "x/2"}
    found = agents("sn,milli,gb,x/2,disk,gpu\na,1500,0.5,3,big,T4", columns=columns)
    assert found == [("a", "cpus:1.5; gpus:3; mem:512", {"disk": "big", "gpu": "T4"})]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    "text", ["€5", "EPYC™", "\x1b[32mup\x1b[0m", "✅✅✅✅✅✅ ≥2 ✓✓✓✓✓✓", "plain"]
)
def test_symbols_are_not_mistaken_for_another_encoding(text, encoding):
    content = f"id,cpus,mem (MiB),note\nn,4,8,{text}\n".encode(encoding)
    assert read(content)["n"].attributes == {"note": text}


@pytest.mark.parametrize(
    "content",
    [
        ",cpus,mem (MiB)\nn1,4,8\nn2,4,8\nTotal,8,16\n",
        "rack,name,cpus,mem (MiB)\na,n1,4,8\na,n2,4,8\nTotal,2,8,16\n",
        "name,resources\nn1,cpus:4; ports:[1]\nn2,cpus(a):4\nSum,cpus:8\n",
    ],
)
def test_a_total_is_skipped_wherever_its_label_and_amounts_are(content):
    with pytest.warns(SnapshotWarning, match="totals was skipped: row 4"):
        assert read(content).ids == ("n1", "n2")


@pytest.mark.parametrize("total", ["Total,3,20,5", "Sum,8,50,5"])
def test_a_total_of_tasks_may_take_their_counts_into_account(total):
    with pytest.warns(SnapshotWarning, match="totals was skipped: row 4"):
        tasks = read_tasks(io.StringIO(f"name,cpus,mem (MiB),count\na,1,10,2\nb,2,10,3\n{total}\n"))
    assert [task.name for task in tasks] == list("aabbb")


def test_warnings():
    with pytest.warns(SnapshotWarning, match="no mem column.*'rack'"):
        read("cpus,rack\n1,2")
    with pytest.warns(SnapshotWarning, match="blank cpus cell.*row 4"):
        read(f"{CLEAN}c,,1,r")
    with pytest.warns(SnapshotWarning, match="row 3, row 5, row 6"):
        assert (
            len(read("id,cpus,mem (MiB)\na,1,1\nr1 Total,1,1\nb,2,2\nSubtotal,2,2\nTotal,3,3")) == 2
        )
    for label in ("Total", "Gesamt", "Total (2 nodes)", ""):
        with pytest.warns(SnapshotWarning, match="totals was skipped: row 4"):
            assert len(read(f"{CLEAN}{label},16.5,,")) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sn,cores\na,1", "no cpus.*'sn', 'cores'.*--column"),
        ("cpus,cpu,mem\n1,1,1", "both mean cpus"),
        ("cpus,mem,mem\n1,1,1", "two columns"),
        (CLEAN + "c,n/a,1,r", "row 4, column 'cpus'.*expected a number"),
        (CLEAN + "c,1,4G,r", "row 4, column 'mem'.*write Gi"),
        (CLEAN + 'c,"1,500",1,r', "row 4, column 'cpus'.*thousands"),
        ("cpus;mem;ports\n1;1;80,443", "brackets"),
        (CLEAN + "name,cpus,mem,gpus\nc,1,1,1", "row 4, column 'cpus'"),
        (CLEAN + 'c,1,1,"\nd,1,1,"\ne,1,1,r\n', "row 4: a quote is never closed"),
        (CLEAN + "c,1,81", "row 4 is cut short"),
        ("Report, 2024\nhost;cores;ram\na;4;8", "'host', 'cores', 'ram'"),
        ("cpus;mem\n1;16.384", "row 2, column 'mem'.*ambiguous"),
        (CLEAN + "c,0,5,1,r", "row 4 has more cells"),
        (CLEAN + "c,1", "row 4 ends before.*'mem'"),
        (CLEAN + 'c,1,1,"r\nd,1,1,r\n', "row 4: a quote is never closed"),
        (CLEAN + "b,1,1,r", "row 4, column 'name'.*'b' is listed twice"),
        (CLEAN + ",1,1,r", "row 4.*no id"),
        (CLEAN + "Total,99,1,", "row 4.*isn't the sum"),
        (CLEAN + "checked in May,,,", "row 4 has no resources"),
        ("resources,used\ncpus:1,cpus", "row 2, column 'used'"),
        (b"PK\x03\x04....", "a zip file, but no .xlsx workbook"),
    ],
)
def test_what_is_ambiguous_or_broken_says_where(content, message):
    with pytest.raises(ParseError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("spec", "message"),
    [("cores", "no column 'cores'"), ("cpus/0", "by zero"), ("cpus/9999", "rounds to zero")],
)
def test_bad_mappings(spec, message):
    with pytest.raises(ParseError, match=message):
        read(CLEAN, columns={"cpus": spec, "mem": "mem"})


def test_tasks():
    table = "Backlog\nJob;CPUs;Mem (MiB);Ports;Role;Count;resources\n"
    table += "web;0,5;1Gi;2;a;2,0;\nx;1;0;[80];;;d:{k}\nno;1;1;;;0;"
    tasks = read_tasks(io.StringIO(table))
    assert tasks == [Request(cpus=0.5, mem=1024, ports=2, role="a")] * 2 + [
        Request("d:{k}", cpus=1, ports=[80])
    ]
    assert [task.name for task in tasks] == ["web", "web", "x"]
    assert len(read_tasks(io.StringIO('cpus,mem (MiB),count\n1,1,"1,000"\n'))) == 1000


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,1,,1.5,", "column 'count'"),
        ("1,1,,-1,", "whole number"),
        ("1,1,0.5,,", "devices"),
        ("1,1,,,a b", "role"),
    ],
)
def test_bad_tasks(row, message):
    with pytest.raises(ParseError, match=f"row 2.*{message}"):
        read_tasks(io.StringIO(f"cpus,mem (MiB),gpus,count,role\n{row}"))


def test_real_rows_are_taken_for_neither_totals_nor_headers():
    assert read("cpus,mem (MiB),note\n4,8,old\n4,8,\n").ids == ("old", "2")
    assert read("name,cpus,mem (MiB)\nmap,1,8\nsum,1,8\n").ids == ("map", "sum")
    assert len(read("name,cpus,mem (MiB)\nweb,1,8\napi,1,8\nall-in-one,2,16\nsum-01,4,32\n")) == 4
    assert len(read("client,name,cpus,mem (MiB)\nAcme,a,1,8\nTotal,b,2,8\n")) == 2
    assert read('id,cpus,mem (MiB),note\nh,4,8,"owners:\nb, c, d, e"\n').ids == ("h",)
    assert read("host,cpus,mem (MiB),a,b,c\nh,4,8,cpu,gpu,disk\n").ids == ("h",)
    assert read('id,cpus,mem (MiB),note\nh,4,8,"two\nlines"\n')["h"].attributes == {
        "note": "two\nlines"
    }
    assert read_cluster(*(io.StringIO("cpus,mem (MiB)\n4,8") for _ in "ab")).ids == ("1", "2")


def test_counts_repeat_agents_and_pods_limit_tasks():
    cluster = read("id,cpus,mem (MiB),count,pods\na,8,8,2,3\nb,8,8,,\nc,8,8,1,0\nd,8,8,0,1\n")
    assert cluster.ids == ("a-1", "a-2", "b", "c")
    assert cluster.capacity(Request(cpus=1)).tolist() == [3, 3, 8, 0]


@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [
        ("memory", "512M", {"mem": 488.281}),
        ("memory", "512Mi", {"mem": 512}),
        ("memory", "512", {"mem": 512}),
        ("memory", "2GB", {"mem": 2048}),
        ("Memory (GB)", "2", {"mem": 2048}),
        ("Memory (GB)", "512Mi", {"mem": 512}),
        ("ephemeral-storage", "1G", {"disk": 953.674}),
        ("hugepages-2Mi", "4Mi", {"hugepages-2Mi": 4 << 20}),
        ("nvidia.com/gpu", "4", {"nvidia.com/gpu": 4}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*no mem column")
def test_kubernetes_words_and_units_in_headings(heading, cell, expected):
    (task,) = read_tasks(io.StringIO(f"cpu,{heading}\n250m,{cell}\n"))
    assert task.quantities() == Request(expected, cpus=0.25).quantities()


def test_a_chosen_id_and_a_factor_that_beats_the_headings_unit():
    columns = {"id": "Serial", "cpus": "cpus", "mem": "Memory (GB)*1000"}
    assert agents("name,Serial,cpus,Memory (GB)\na,s1,1,2\n", columns=columns) == [
        ("s1", "cpus:1; mem:2000", {"name": "a"})
    ]


def test_an_implausible_bare_number():
    with pytest.raises(ParseError, match=r"row 2: 17179869184 .* to 'mem \(bytes\)'"):
        read("id,cpus,mem\na,1,17179869184\n")


@pytest.mark.parametrize(
    "content",
    [
        "id,cpus,mem (MiB)\na,1,1\nb,1,1\nsum-01,2,2\n",
        "group,id,cpus,mem (MiB)\nx,a,1,1\nx,b,1,1\nall,c,2,2\n",
        "cpus,mem (MiB),note\n1,1,old\n1,1,new\n2,2,\n",
    ],
)
def test_a_row_that_only_happens_to_add_up(content):
    assert len(read(content)) == 3


def test_rules_in_a_task_table():
    text = (
        "name,cpus,mem (MiB),replicas,where,tolerate,priority\nweb,1,2,2,zone=a,k=v:NoSchedule,-5\n"
    )
    options = {"where": "zone=a", "tolerate": ["k=v:NoSchedule"], "priority": -5}
    expected = Task(Request(cpus=1, mem=2), name="web", **options)
    assert read_tasks(io.StringIO(text), as_tasks=True) == [expected] * 2
    with pytest.warns(SnapshotWarning, match="ignored: 'where', 'tolerate', 'priority'"):
        assert [type(task) for task in read_tasks(io.StringIO(text))] == [Request] * 2


@pytest.mark.parametrize(("heading", "cell"), [("licences", "4"), ("where", "zone=a")])
def test_a_spare_task_column_is_not_taken_for_names_in_silence(heading, cell):
    with pytest.warns(SnapshotWarning, match=f"only to name the tasks.*'{heading}'"):
        read_tasks(io.StringIO(f"cpus,mem (MiB),{heading}\n1,1,{cell}\n"))
    assert read_tasks(io.StringIO("job,cpus,mem (MiB)\nweb,1,1\n"))[0].name == "web"
    assert read_tasks(io.StringIO("job_id,cpus,mem (MiB)\n17,1,1\n"))[0].name == "17"


@pytest.mark.parametrize("reader", [read_cluster, read_tasks])
def test_a_number_under_a_blank_heading_is_refused(reader):
    table = "name,,cpus,,mem (MiB)\na,,1,,8\nb,,1,2,8\n"
    with pytest.raises(ParseError, match="row 3: column 4 has a number but no heading"):
        reader(io.StringIO(table))
    assert len(reader(io.StringIO(table), columns={"ignore": "column 4"})) == 2


@pytest.mark.parametrize("mode", ["w", "w:gz"])
@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_archive_is_named_as_one(mode, form):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode, format=form) as archive:
        archive.addfile(tarfile.TarInfo("nodes.json"))
    with pytest.raises(ParseError, match="tar archive: unpack it"):
        read(packed.getvalue())


def test_rows_whose_sum_is_past_int64_are_still_read():
    table = "name,cpus,mem\na,1,9e15\nb,1,9e15\nc,1,9e15\nall,1,1\n"
    assert read(table, columns={"cpus": "cpus", "mem": "mem*1"}).ids == ("a", "b", "c", "all")


def racks(column):
    cluster = Cluster.from_columns({"cpus": [1] * len(column)}, attributes={"rack": column})
    return [cluster[agent].attributes.get("rack") for agent in cluster]


@pytest.mark.parametrize("nulls", ["mask", "encode"])
@pytest.mark.parametrize("values", [["a", None, "b"], [2**60 + 1, None, 7], [0.5, None, 1.5]])
def test_nulls_in_arrow_columns(values, nulls):
    arrow = pytest.importorskip("pyarrow")
    plain = arrow.array(values)
    encoded = plain.dictionary_encode(nulls)
    for column in (plain, encoded, arrow.chunked_array([encoded[:2], encoded[2:]])):
        assert racks(column) == [value and str(value) for value in values]


def test_a_null_amount_in_an_arrow_dictionary_is_refused():
    arrow = pytest.importorskip("pyarrow")
    table = arrow.table({"cpus": arrow.array([1, None, 2]).dictionary_encode()})
    with pytest.raises((ValueError, TypeError), match="column 'cpus', row 1"):
        Cluster.from_columns(table)


@pytest.mark.parametrize(("library", "dtype"), [("pandas", "Int64"), ("polars", None)])
def test_a_large_integer_beside_a_null_keeps_its_digits(library, dtype):
    column = pytest.importorskip(library).Series([2**60 + 1, None], dtype=dtype)
    assert racks(column) == [str(2**60 + 1), None]
