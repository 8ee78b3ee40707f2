"""Columns as each library really makes them, and tables for them."""

import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pytest
from array_cases import arrays, same
from hypothesis import given

from resalg import (
    Cluster,
    InvalidResource,
    LimitExceeded,
    ParseError,
    Ranges,
    ResourceArray,
    ResourceError,
    Resources,
)

pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")
pd = pytest.importorskip("pandas")
duckdb = pytest.importorskip("duckdb")

SPAN = pa.struct([("begin", pa.int32()), ("end", pa.int32())])
SPANS = [[{"begin": 9, "end": 12}, {"begin": 1, "end": 8}], None, [], [{"begin": 5, "end": 5}]]
LONG = "a text that is too long for a view"
# The cells, their Arrow types, and each one's value as text.
COLUMNS = [
    ([3, None, 0, 100], [pa.int8(), pa.uint16(), pa.int64(), pa.uint64()], ["3", "0", "0", "100"]),
    ([0.5, None, np.nan, 2.0], [pa.float32(), pa.float64()], ["0.5", "0", "0", "2"]),
    (
        [Decimal("0.1"), None, Decimal(0), Decimal("12.345")],
        [pa.decimal128(9, 3), pa.decimal128(38, 18), pa.decimal256(50, 5)],
        ["0.1", "0", "0", "12.345"],
    ),
    (
        [Decimal("9223372036854775.807"), None, Decimal("1.0005"), Decimal(1)],
        [pa.decimal128(30, 4)],
        ["9223372036854775.807", "0", "1.0005", "1"],
    ),
    (
        SPANS,
        [kind(SPAN) for kind in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)],
        ["[1-12]", "0", "0", "[5]"],
    ),
    ([[3, 1, 2], None, [], [7, 7]], [pa.list_(pa.uint8())], ["[1-3]", "0", "0", "[7]"]),
    ([[1, 2], [4, 9], None, [0, 0]], [pa.list_(pa.int64(), 2)], ["[1-2]", "[4, 9]", "0", "[0]"]),
    (
        [["b", "é"], None, [], [LONG]],
        [pa.list_(pa.string()), pa.list_(pa.string_view()), pa.large_list(pa.large_string())],
        ["{b, é}", "0", "0", "{" + LONG + "}"],
    ),
    (
        ["1.5", None, "[1-2, 100000-100001]", " "],
        [pa.string(), pa.large_string(), pa.string_view()],
        ["1.5", "0", "[1-2, 100000-100001]", "0"],
    ),
    ([None] * 4, [pa.null(), pa.list_(pa.null())], ["0"] * 4),
]
CASES = [(pa.array(cells, kind), texts) for cells, kinds, texts in COLUMNS for kind in kinds]
EACH_CASE = pytest.mark.parametrize(("column", "texts"), CASES, ids=[str(c.type) for c, _ in CASES])


def read(column, heading="x(web)"):
    return list(ResourceArray.from_columns({heading: column}))


def rows_of(texts):
    return [Resources(f"x(web):{text}") for text in texts]


@EACH_CASE
def test_chunks_slices_and_dictionaries(column, texts):
    rows = rows_of(texts)
    long = pa.concat_arrays([column] * 5)
    assert read(column) == rows and read(long[9:18]) == (rows * 5)[9:18]
    assert read(pa.chunked_array([column[1:], column[:0], column])) == rows[1:] + rows
    assert read(pa.chunked_array([], column.type)) == []
    encoded = pa.DictionaryArray.from_arrays(pa.array([3, None, 0, 1, 0], pa.int8()), column)
    assert read(encoded[1:]) == [Resources(), rows[0], rows[1], rows[0]]
    runs = pa.RunEndEncodedArray.from_arrays([2, 3, 4, 7], column)
    assert read(runs[1:6]) == [*rows, rows[3]]
    batch = pa.StructArray.from_arrays([long], ["x(web)"])[3:9]
    assert list(ResourceArray.from_columns(batch)) == (rows * 5)[3:9]


@EACH_CASE
def test_each_library(column, texts):
    table, rows = pa.table({"x(web)": column}), rows_of(texts)
    sources = [table, table.to_reader(), table.to_pandas(types_mapper=pd.ArrowDtype)]
    sources += [{"x(web)": column.to_pylist()}]
    if "256" not in str(column.type) and "view<" not in str(column.type):
        sources += [pl.from_arrow(table), duckdb.from_arrow(table)]
    if not any(word in str(column.type) for word in ("view", "fixed")):  # which NumPy can't hold
        sources += [table.to_pandas()]
    for source in sources:
        assert list(ResourceArray.from_columns(source)) == rows, type(source)


def test_types_that_only_one_library_has():
    words = [["a"], [], ["b", "a"]]
    sets = rows_of(["{a}", "0", "{a, b}"])
    assert read(pl.Series(words, dtype=pl.List(pl.Categorical))) == sets
    assert read(pl.Series([[], []])) == read(pl.Series([None, None])) == rows_of("00")
    assert read(pl.Series([1, None], dtype=pl.Int128)) == rows_of("10")
    assert list(ResourceArray.from_columns(duckdb.sql("select sum(2) cpus"))) == [Resources(cpus=2)]
    exact = [Resources(f"x(web):{2**53 + 1}"), Resources()]
    assert read(pd.Series([2**53 + 1, None], dtype="Int64")) == exact
    assert read(pd.Series([2**53 + 1, None], dtype=object).astype("category")) == exact
    assert read(pd.Series([Ranges("[1-2]"), {"a"}, pd.NA])) == rows_of(["[1-2]", "{a}", "0"])
    assert read(np.ma.array([1, 2], mask=[0, 1])) == rows_of("10")
    assert read(np.array([1, 9, 2], ">i2")[::2]) == read(np.array(["1", "2"])) == rows_of("12")
    indexed = pd.DataFrame({"cpus": [1]}, index=["host"])
    assert list(ResourceArray.from_columns(indexed)) == [Resources(cpus=1)]


def test_an_array_keeps_nothing_of_a_users_memory():
    numbers = np.ones(3)
    arrays = [ResourceArray.from_columns({"x": each}) for each in (numbers, pa.array(numbers))]
    numbers[:] = 5
    assert [each.sum() for each in arrays] == [Resources(x=3)] * 2


def test_headings():
    table = {"cpus": [1], " cpus(*) ": [2], "cpus(a/b)": [4], "gpu:a100": [1]}
    table |= {"disk(a)[v:data]<SHARED>": [5], "mem(allocated: a){REV}": ["1Gi"]}
    text = "cpus:3; cpus(a/b):4; disk(a)[v:data]<SHARED>:5; mem(allocated: a){REV}:1024"
    expected = Resources(text) + Resources({"gpu:a100": 1})
    assert list(ResourceArray.from_columns(table)) == [expected]
    assert Cluster.from_columns(table)["0"].total == expected


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        ({"x": pa.chunked_array([[1], [1, -1]])}, InvalidResource, "'x', row 2: .*negative"),
        ({"x": pa.array([Decimal(1), Decimal(-1)])}, InvalidResource, "'x', row 1: .*negative"),
        ({"x": [1, np.inf]}, InvalidResource, "'x', row 1: .*finite"),
        ({"x": pl.Series([[], [{"begin": 2, "end": 1}]])}, InvalidResource, "row 1: .*inverted"),
        ({"x": pa.array([[1], [-1]])}, OverflowError, "'x', row 1: -1 is outside"),
        ({"x": pa.array([[1], [None]])}, TypeError, "'x', row 1: .*None"),
        ({"x": pa.array([[{"begin": None, "end": 1}]], pa.list_(SPAN))}, TypeError, "row 0"),
        ({"x": pa.array([[{"from": 1, "to": 2}]])}, InvalidResource, "row 0: .*begin and end"),
        ({"x": pa.array([[1.5]])}, TypeError, "row 0: .*integer"),
        ({"x": pa.array([True])}, TypeError, "row 0: .*bool"),
        ({"x": pa.array([1], pa.date32())}, TypeError, "column 'x': .*Arrow type 'tdD'"),
        ({"x": pa.array(["1", "one"])}, ParseError, "'x', row 1: "),
        ({"x": [1, 1], "x(a)": [None, [5]]}, InvalidResource, r"'x\(a\)', row 1: .*can't be both"),
        ({"x": [1, 5e15], "x(*)": [1, 5e15]}, OverflowError, r"'x\(\*\)', row 1: the total"),
        ({"x(a": [1]}, ParseError, r"column 'x\(a': the heading"),
        ({"x(-a)": [1]}, InvalidResource, "not a valid role"),
        ({"disk[PATH:/a]": pa.array([[], [1]])}, InvalidResource, "row 1: only the scalar"),
        ({1: [1]}, TypeError, "a heading must be a str"),
        ({"x": [1], "y": [1, 2]}, ResourceError, "'x' has 1 rows but column 'y' has 2"),
        (pa.table([[1], [2]], ["x", "x"]), ParseError, "two columns of one name"),
        (pa.array([1]), TypeError, "a table"),
    ],
)
def test_an_error_has_its_row_and_column(table, error, message):
    with pytest.raises(error, match=message):
        ResourceArray.from_columns(table)


def unchecked(kind, length, buffers, children=()):
    nanoarrow = pytest.importorskip("nanoarrow")
    buffers = [
        None,
        *(np.array(each, np.int32) if type(each) is list else each for each in buffers),
    ]
    children = map(nanoarrow.c_array, children)
    return nanoarrow.c_array_from_buffers(kind, length, buffers, 0, 0, children, "none")


@pytest.mark.parametrize(
    "column",
    [
        (pa.list_(pa.int64()), 2, [[0, 9, 1]], [pa.array([1])]),
        (pa.list_(pa.int64()), 1, [[-1, 1]], [pa.array([1])]),
        (pa.list_(pa.int64()), 1, [[0, 2]], [pa.array([1])]),
        (pa.string(), 2, [[0, 9, 1], b"1"]),
        (pa.string(), 1, [[0, 1], b"\xff"]),
    ],
)
def test_damaged_arrow_data_is_refused(column):
    with pytest.raises(ParseError):
        read(unchecked(*column))


def test_a_type_that_is_nested_too_deeply():
    kind = pa.int8()
    for _ in range(20):
        kind = pa.list_(kind)
    with pytest.raises(LimitExceeded):
        read(pa.array([None], kind))


TEXTS = [
    "cpus:1.5;mem:2; ports:[5-9,1, 2-3]; cpus(a):0.125;",
    "cpus:1; cpus:2; x:0; x:[1]",
    "mem:8Gi; cpus:1.0005; cpus(a):1.; devices:{a, b}",
    "cpus(allocated: a)(reservations: [(DYNAMIC,a,{k: v})]):1; disk[MOUNT:/m]:5<2>",
    "cpus :1\né:1234567890123456; ports:[]; ports:[ 1 - 2 ]",
    "",
    "{}",
]


@pytest.mark.parametrize("library", [list, iter, np.array, pd.Series, pl.Series, pa.array])
def test_a_column_of_text(library):
    assert same(ResourceArray(library(TEXTS * 2)), list(map(Resources, TEXTS * 2)))
    assert list(ResourceArray(pa.array([None, "x:1"]))) == [Resources(), Resources(x=1)]


@pytest.mark.parametrize(
    "text",
    ["x:1; x:[1]", "x:[2-1]", "x:1 y:2", "x:", "x", "a b:1", "x:[1,]", "x:999999999999999;" * 10],
)
def test_bad_text_gives_the_parsers_own_error(text):
    with pytest.raises(ResourceError) as single:
        Resources(text)
    for column in (["x:1", text], pa.chunked_array([["x:1"], [text]])):
        with pytest.raises(single.type) as whole:
            ResourceArray(column)
        assert str(whole.value) == f"row 1: {single.value}"


@given(arrays())
def test_a_table_reads_back_with_nothing_lost(case):
    array, rows = case
    table = pa.table(array)
    table.validate(full=True)
    for source in (table, pl.DataFrame(array), array, table.to_pandas()):
        assert same(ResourceArray.from_columns(source), rows)


def test_a_table_has_a_column_for_each_heading():
    array = ResourceArray(
        ["cpus:1.5; cpus(a):2; ports:[1-2]", "d:{b, a}; mem:9000000000000000.001"]
    )
    assert pa.table(array).to_pydict() == {
        "cpus": [1.5, 0],
        "cpus(a)": [2, 0],
        "d": [[], ["a", "b"]],
        "mem": [0, Decimal("9000000000000000.001")],
        "ports": [[{"begin": 1, "end": 2}], []],
    }
    assert duckdb.from_arrow(array).sum("cpus").fetchall() == [(1.5,)]


def test_memory_follows_the_entries_with_a_role_for_each_row():
    size = 20_000
    array = ResourceArray([f"cpus:1; cpus(r{n}):2" for n in range(size)])
    for each in (array, array + array[::-1], array - Resources("cpus(r7):1"), array[:10]):
        assert each.nbytes <= 50 * size
    table = pa.table(array)
    assert table.nbytes <= 2000 * size and (ResourceArray.from_columns(table) == array).all()
    sparse = {f"x(r{n})": np.arange(2000) % 200 == n for n in range(200)}
    assert ResourceArray.from_columns({k: v * 1 for k, v in sparse.items()}).nbytes <= 20 * 2000


def test_using_arrays_imports_neither_pandas_nor_pyarrow():
    code = "import resalg, sys; resalg.ResourceArray(['x:1']).sum(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "pyarrow", "nanoarrow", "google.protobuf"} & set(loaded)


def test_types_that_pass_through_other_libraries():
    saved = pa.Table.from_pandas(pd.DataFrame({"cpus": [1, 2, 3]}, index=[0, 1, 3]))
    for table in (saved, pl.from_arrow(saved)):
        assert ResourceArray.from_columns(table).names() == {"cpus"}
    objects = pl.DataFrame({"x(web)": pl.Series([Ranges("[1-2]")], dtype=pl.Object)})
    assert list(ResourceArray.from_columns(objects)) == rows_of(["[1-2]"])
    database = duckdb.connect(config={"arrow_lossless_conversion": True})
    table = database.sql("select sum(2) cpus, true ssd")
    agent = Cluster.from_columns(table, attributes=["ssd"])["0"]
    assert (agent.total, dict(agent.attributes)) == (Resources(cpus=2), {"ssd": "true"})
    with pytest.raises(TypeError, match="collected"):
        ResourceArray.from_columns(objects.lazy())
    with pytest.raises(TypeError, match="timedelta"):
        read(pa.array([[1]], pa.list_(pa.duration("ns"))))


@pytest.mark.parametrize("dtype", ["float32", "category", "Sparse[float32]"])
def test_a_float32_attribute_keeps_its_digits(dtype):
    column = pd.Series([0.1], dtype="float32").astype(dtype)
    cluster = Cluster.from_columns({"cpus": [1]}, attributes={"load": column})
    assert cluster["0"].attributes["load"] == "0.1"


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_each_chunk_reads_only_its_part_of_what_they_share():
    size = 40_000
    words = pa.ListArray.from_arrays(np.arange(size + 1, dtype="i4"), ["a", "b"] * (size // 2))
    batches = pa.table({"s": words}).to_reader(200)
    assert peak_of(lambda: ResourceArray.from_columns(batches)) < 200 * size


def test_sets_cost_only_the_words_that_they_use_and_a_shared_one_only_once():
    size = 3000
    own = ResourceArray([f"s:{{w{n}}}" for n in range(size)])
    shared = ResourceArray(["s:{z}", own.sum()])[np.minimum(np.arange(size), 1)]
    assert peak_of(lambda: own - shared) < 1000 * size
    assert peak_of(lambda: pa.table(own[:5] + Resources("s:{x}"))) < 20 * size
