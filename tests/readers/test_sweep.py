import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from resalg import Cluster, ParseError, Request, SnapshotWarning, sweep

REQUESTS = [Request(cpus=1), Request(cpus=2, mem=3)]
COLUMNS = {"cpus": "milli/1000", "mem": "mem*1"}


@pytest.fixture(scope="module", params=["none", "threads", "processes", "dask"])
def executor(request):
    if request.param == "none":
        yield None
    elif request.param == "threads":
        with ThreadPoolExecutor(2) as pool:
            yield pool
    elif request.param == "processes":
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            yield pool
    else:
        distributed = pytest.importorskip("dask.distributed")
        options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "scheduler_port": 0}
        with (
            distributed.LocalCluster(
                host="127.0.0.1", dashboard_address="127.0.0.1:0", **options
            ) as workers,
            distributed.Client(workers) as client,
        ):
            yield client


def test_clusters_paths_and_tuples_of_paths(tmp_path, executor):
    first, second = tmp_path / "1.csv", tmp_path / "2.csv"
    first.write_text("id,milli,mem\na,4000,3")
    second.write_text("id,milli,mem\nb,9000,99")
    clusters = [first, (str(first), second), Cluster({"s": "cpus:2; mem:3"})]
    result = sweep(clusters, REQUESTS, executor=executor, columns=COLUMNS)
    assert result.tolist() == [[4, 1], [13, 5], [2, 1]] and result.dtype == "int64"
    first.write_text("id,milli,mem\na,1000,3")
    assert sweep([first], REQUESTS, executor=executor, columns=COLUMNS).tolist() == [[1, 0]]
    assert sweep([], REQUESTS, executor=executor).shape == (0, 2)


def test_errors_and_warnings_name_the_file(tmp_path, executor):
    (tmp_path / "bad.json").write_text('{"slaves": [')
    (tmp_path / "thin.csv").write_text("cpus\n1")
    with pytest.raises(ParseError, match="bad.json"):
        sweep([tmp_path / "thin.csv", tmp_path / "bad.json"], REQUESTS, executor=executor)
    with pytest.raises(FileNotFoundError, match="absent.json"):
        sweep([tmp_path / "absent.json"], REQUESTS, executor=executor)
    with pytest.warns(SnapshotWarning, match="thin.csv"):
        sweep([tmp_path / "thin.csv"], REQUESTS, executor=executor)


def test_bad_arguments():
    for clusters, requests, options in [
        ("state.json", [], {}),
        ([None], [], {}),
        ([], [None], {}),
        ([], [], {"colums": {}}),
        ([], [], {"executor": 4}),
    ]:
        with pytest.raises(TypeError):
            sweep(clusters, requests, **options)
