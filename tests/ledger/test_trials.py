"""Trials among coroutines, generators and executors."""

import asyncio
import contextlib
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from resalg import Cluster, Request, planning, sweep

CPU = Request(cpus=1)


@pytest.fixture
def cluster():
    return Cluster({"a": "cpus:4"}, attributes={"a": {"zone": "x"}})


@contextlib.asynccontextmanager
async def wrapped(cluster):
    with cluster.trial():
        yield


CALLS = {
    "start": lambda cluster: cluster.start(CPU),
    "add": lambda cluster: cluster.add("b", "cpus:1"),
    "read": lambda cluster: cluster.free(),
    "trial": lambda cluster: planning.drain(cluster, []),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("is_spawned_inside", [False, True])
def test_another_coroutine_is_refused_during_a_trial(cluster, call, is_spawned_inside):
    async def other():
        return CALLS[call](cluster)

    async def main():
        rival = None if is_spawned_inside else asyncio.create_task(other())
        async with wrapped(cluster):
            cluster.start(CPU)
            with pytest.raises(RuntimeError, match="another coroutine"):
                await (rival or asyncio.create_task(other()))
            with cluster.trial():
                cluster.start(CPU)
            assert len(cluster.running()) == 1
        assert not cluster.running() and len(cluster) == 1
        await asyncio.create_task(other())

    asyncio.run(main())


def test_coroutines_need_no_event_loop_to_be_told_apart(cluster):
    class Pause:
        def __await__(self):
            yield

    async def trying():
        with cluster.trial():
            cluster.start(CPU)
            await Pause()

    coroutine = trying()
    coroutine.send(None)
    with pytest.raises(RuntimeError, match="another coroutine"):
        cluster.start(CPU)
    coroutine.close()
    assert not cluster.running() and cluster.start(CPU)


def test_a_whole_event_loop_may_run_inside_a_trial(cluster):
    async def start():
        with cluster.trial():
            cluster.start(CPU)
        return cluster.start(CPU)

    async def main():
        return await asyncio.gather(start(), start())

    with cluster.trial():
        assert tuple(asyncio.run(main())) == cluster.running()
    assert not cluster.running()


def test_trials_that_end_out_of_order_raise_and_are_all_undone(cluster):
    def trying():
        with cluster.trial():
            yield cluster.start(CPU)

    outer, inner = trying(), trying()
    next(outer), next(inner)
    with pytest.raises(RuntimeError, match="out of order"):
        next(outer, None)
    assert not cluster.running()
    with cluster.trial():  # at the depth where those were, and no concern of theirs
        kept = cluster.start(CPU)
        with pytest.raises(RuntimeError, match="out of order"):
            next(inner, None)
        assert cluster.running() == (kept,)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(cluster.running).result(60) == ()


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_workers_see_the_trial_that_they_were_given_work_in(cluster, pool):
    with pool(1) as executor, cluster.trial():
        cluster.start(CPU)
        assert sweep([cluster], [CPU], executor=executor).tolist() == [[3]]
        assert planning.lose_each(cluster, "zone", executor=executor)["x"].verdict == "short"


def test_a_commit_ends_its_trial_and_an_outer_one_still_undoes_it():
    cluster, one = Cluster({"a": "cpus:9"}), Request(cpus=1)
    with cluster.trial() as outer:
        with cluster.trial() as inner:
            kept = cluster.start(one)
            with pytest.raises(RuntimeError, match="innermost"):
                outer.commit()
            inner.commit()
        assert cluster.running() == (kept,)
    assert cluster.running() == ()
    with pytest.raises(RuntimeError, match="isn't open"):
        outer.commit()
    with pytest.raises(ZeroDivisionError), cluster.trial() as trial:
        first = cluster.start(one)
        trial.commit()
        second = cluster.start(one)
        raise ZeroDivisionError
    assert cluster.running() == (first, second)
