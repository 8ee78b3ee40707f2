"""The extension type in a data engineer's hands."""

import io
import pickle
import subprocess
import sys

import pytest
from array_cases import arrays, same
from hypothesis import given

from resalg import ParseError, ResourceArray, Resources

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")


def series(*texts):
    import resalg.pandas  # noqa: F401

    return pd.Series(texts, dtype="resources")


def texts_of(column):
    assert column.dtype == "resources"
    return [None if each is pd.NA else str(each) for each in column]


def test_arithmetic_goes_by_the_index_and_keeps_what_is_missing():
    a, b = series("cpus:4; ports:[1-9]", None, "cpus:1"), series("cpus:1; ports:[2]", "cpus:1")
    assert texts_of(a - b) == ["cpus:3; ports:[1-1, 3-9]", None, None]
    assert texts_of(Resources(cpus=1) + b) == ["cpus:2; ports:[2-2]", "cpus:2"]
    assert texts_of(b & series("cpus:0.5", "")) == ["cpus:0.5", "{}"]
    assert (a >= Resources(cpus=2)).tolist() == [True, pd.NA, False]
    assert list(ResourceArray(a)) == [a[0], Resources(), a[2]]
    with pytest.raises(TypeError):
        a + 1


def test_sums_by_group():
    used = series("cpus:1; ports:[1]", "ports:[2]", None, "cpus:7", "cpus(a):1")
    groups = pd.Categorical(["x", "x", "y", None, "x"], ["w", "x", "y", "z"])
    grouped = pd.DataFrame({"used": used, "day": groups}).groupby("day", observed=False)
    x = "cpus:1; cpus(a):1; ports:[1-2]"
    assert texts_of(grouped.sum()["used"]) == ["{}", x, "{}", "{}"]
    assert texts_of(grouped["used"].sum(min_count=1)) == [None, x, None, None]
    assert texts_of(grouped["used"].last()) == [None, "cpus(a):1", None, None]
    assert texts_of(grouped["used"].transform("sum"))[:2] == [x, x]
    assert used.sum() == Resources.sum(used.dropna()) and used.sum(skipna=False) is pd.NA


@given(arrays())
def test_parquet_pickle_and_concat_lose_nothing(case):
    array, rows = case
    frame = pd.concat([array.to_pandas(), series(None)], ignore_index=True).to_frame("held")
    frame.to_parquet(file := io.BytesIO(), row_group_size=2)
    for again in (pd.read_parquet(file), pickle.loads(pickle.dumps(frame))):
        assert again["held"].isna().tolist() == [False] * len(rows) + [True]
        assert again["held"].dtype == "resources"
        assert same(ResourceArray(again["held"]), [*rows, Resources()])


def test_other_libraries_read_that_parquet_too(tmp_path):
    duckdb, polars = pytest.importorskip("duckdb"), pytest.importorskip("polars")
    column = series("cpus(a):1.5; ports:[1-2]; d:{x}", "disk(a)[v:data]:5<2>")
    column.to_frame("held").to_parquet(path := tmp_path / "held.parquet")
    by_duckdb = pa.table(duckdb.read_parquet(str(path)))
    for table in (parquet.read_table(path), polars.read_parquet(path), by_duckdb):
        assert list(ResourceArray(table["held"])) == column.tolist()


@pytest.mark.parametrize(
    "first", ["import resalg.pandas", "import pandas; from resalg import ResourceArray"]
)
def test_a_new_process_reads_it(first, tmp_path):
    series("cpus:1").to_frame("held").to_parquet(path := tmp_path / "held.parquet")
    code = f"{first}; import pandas; print(pandas.read_parquet({str(path)!r}).held.sum())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "cpus:1\n"


def test_a_later_format_is_refused():
    column = pa.array(series("cpus:1"))
    later = type(column.type)(column.type.storage_type, b'{"version": 2}')
    table = pa.table({"held": pa.ExtensionArray.from_storage(later, column.storage)})
    with pytest.raises(ParseError, match="format .*2.*: upgrade resalg"):
        table.to_pandas()


@pytest.mark.parametrize(
    "damage",
    [
        {"thousandths": -1},
        {"copies": 2},
        {"heading": "proto:AA"},
        {"heading": "x("},
        {"heading": None},
        {"items": ["a"]},
    ],
)
def test_damaged_entries_are_refused(damage):
    column = pa.array(series("cpus:1")).storage
    with pytest.raises(ParseError):
        ResourceArray(pa.array([[column[0][0].as_py() | damage]], column.type))


def test_on_dask(tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    total = series(*(f"cpus:{n + 2}; cpus(r{n % 3}):1; ports:[{n}]" for n in range(12)))
    frame = pd.DataFrame(
        {"day": [n % 2 for n in range(12)], "total": total, "used": total[::-1].array}
    )
    dask.from_pandas(frame, npartitions=3).to_parquet(tmp_path)

    def study(history):
        free = history.total - history.used - Resources(cpus=1)
        return history.assign(free=free).groupby("day")["free"].sum()

    parts = dask.read_parquet(tmp_path)
    assert texts_of(study(parts).compute().sort_index()) == texts_of(study(frame))
    assert parts.total.sum().compute() == total.sum()
