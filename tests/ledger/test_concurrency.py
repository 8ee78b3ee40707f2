"""Threads, forks, other processes and Ctrl-C."""

import _thread
import contextlib
import functools
import itertools
import operator
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import resalg
from resalg import Block, Cluster, Request, Reservation, Resources

TASK = Request(cpus=1)


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def run_together(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def status_of_child(check):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        with contextlib.suppress(BaseException):
            os._exit(0 if check() else 1)
        os._exit(1)
    return os.waitpid(child, 0)[1]


def test_threads_intern_the_same_kinds(eager_switching):
    shared = Resources("cpus:1; ports:[1-9]")

    def reserve():
        made = [
            shared.push_reservation(Reservation(f"r{n % 40}")).allocate("a") for n in range(2000)
        ]
        return Resources.sum(made[-40:])

    first, *others = run_together(*[reserve] * 4)
    assert others == [first] * 3 and len(sum(others, first)) == 80


def test_no_port_is_handed_out_twice(eager_switching):
    cluster = Cluster({"s": "ports:[1-2000]"})

    def claim():
        return [port for _ in range(500) for port in cluster.claim("s", Request(ports=1)).ports]

    assert sorted(itertools.chain(*run_together(*[claim] * 4))) == list(range(1, 2001))


def test_scans_never_see_half_a_change(eager_switching):
    size = 30_000
    cluster = Cluster.from_columns({"cpus": np.full(size, 2)})

    def churn():
        for number in range(300):
            cluster.add(f"extra{number}", "mem:1")
            cluster.remove(f"extra{number}")

    def claim_in_pairs():
        for _ in range(200):
            (agent_id, _) = cluster.place([TASK] * 2).ids
            cluster.release(agent_id, Resources(cpus=2))

    def scan():
        for _ in range(40):
            assert cluster.capacity(TASK).sum() in (2 * size, 2 * size - 2)
            assert len(set(cluster.total_capacities([TASK] * 150, threads=2).tolist())) == 1

    run_together(churn, claim_in_pairs, scan, scan)
    assert not cluster.used() and len(cluster) == size


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_during_another_threads_scan():
    cluster, done = Cluster.from_columns({"cpus": np.ones(100_000, int)}), threading.Event()

    def scan():
        return cluster.total_capacities([TASK] * 100, threads=2).tolist() == [100_000] * 100

    def keep_scanning():
        while not done.is_set():
            assert scan()

    def fork():
        try:
            return [status_of_child(lambda: scan() and cluster.claim("0", TASK)) for _ in range(5)]
        finally:
            done.set()

    assert run_together(keep_scanning, fork)[1] == [0] * 5


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_during_another_threads_placement_or_trial_sees_none_of_it(eager_switching):
    cluster, done = Cluster.from_columns({"cpus": np.ones(60_000, int)}), threading.Event()

    def keep_placing():
        while not done.is_set():
            with cluster.trial():
                cluster.place([TASK] * 60_000)

    def fork():
        try:
            return [status_of_child(lambda: cluster.fits(TASK).all()) for _ in range(8)]
        finally:
            done.set()

    assert run_together(keep_placing, fork)[1] == [0] * 8
    with cluster.trial():  # but a thread's own trial goes on in the child
        cluster.start(TASK)
        assert status_of_child(lambda: len(cluster.running()) == 1) == 0


def test_pickles_cross_between_processes_that_interned_in_different_orders():
    entries = [f"{name}({role}):1" for name in ("x", "y") for role in "abcdef"] + ["d:{p, q, r}"]
    code = (
        "import pickle, sys; from resalg import Resources;"
        f"own = [Resources(entry) for entry in {entries[::-1]}];"
        "held = pickle.load(sys.stdin.buffer);"
        "assert held == sum(own) and hash(held) == hash(sum(own));"
        "pickle.dump((held + held, str(held)), sys.stdout.buffer)"
    )
    held = Resources(";".join(entries))
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    reply = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps(held), env=environment
    )
    assert pickle.loads(reply) == (held + held, str(held))


LONG_CALLS = {
    "best_fit": lambda cluster: cluster.place([TASK] * 10**6, policy="best_fit"),
    "total_capacities": lambda cluster: cluster.total_capacities([TASK] * 10**6),
    "agent by agent": lambda cluster: cluster.total_capacities([Request(Block("cpus", 1))] * 10**4),
}


@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_stops_a_call_that_would_take_minutes_and_changes_nothing(call):
    cluster = Cluster.from_columns({"cpus": np.full(500_000, 4)})
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            LONG_CALLS[call](cluster)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert not cluster.used() and cluster.capacity(TASK).sum() == 2_000_000


def test_threads_never_overfill_a_device_or_split_a_gang(eager_switching):
    cluster = Cluster({f"g{n}": "cpus:99; gpus:2" for n in range(30)})
    task = resalg.Task(Request(cpus=1), shares={"gpus": 0.3})
    policy = resalg.Pack([task])

    def fill():
        gangs = [cluster.place([task] * 7, policy=policy, atomic=True) for _ in range(20)]
        return [int(gang.placed.sum()) for gang in gangs]

    sizes = [size for sizes in run_together(*[fill] * 4) for size in sizes]
    assert set(sizes) == {0, 7} and sum(sizes) == len(cluster.running()) == 175
    assert cluster.shares("gpus").max() == 0.9


def busy_allocator(cluster, name, rounds):
    """Rows change in place here, unless somebody holds them."""
    for _ in range(rounds):
        pair = cluster.place([Request(cpus=1, ports=1)] * 2, atomic=True, account=name)
        with cluster.trial() as trial:
            cluster.stop(pair)
            pair = cluster.place([Request(cpus=1, ports=1)] * 2, account=name)
            trial.commit()
        cluster.stop(pair)


def has_sound_books(cluster):
    held = Resources.sum([running.taken for running in cluster.running()])
    in_accounts = cluster.accounts.used("").get("cpus", 0)
    in_pairs = len(cluster.running()) % 2 == 0
    return in_pairs and cluster["s"].free == cluster["s"].total - held and in_accounts == held.cpus


def test_no_value_or_copy_changes_under_a_thread_that_holds_it(eager_switching):
    cluster = Cluster({"s": "cpus:9; ports:[1-9]"})
    trace = resalg.Trace([TASK] * 20, range(20), 3)

    def look():
        for _ in range(150):
            free, copy = cluster["s"].free, cluster.copy()
            text, state = str(free), pickle.dumps(copy)
            assert resalg.replay(cluster, trace, order="fair", backfill="easy").start[0] == 0
            assert has_sound_books(copy) and (str(free), pickle.dumps(copy)) == (text, state)

    run_together(look, *(partial(busy_allocator, cluster, name, 1500) for name in "abc"))
    assert not cluster.used() and not cluster.accounts.used("")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_never_sees_half_a_change_in_place(eager_switching):
    cluster, done = Cluster({"s": "cpus:9; ports:[1-9]"}), threading.Event()

    def keep_allocating():
        while not done.is_set():
            busy_allocator(cluster, "a/b", 10)

    def goes_on():
        return has_sound_books(cluster) and not busy_allocator(cluster, "child", 3)

    def fork():
        try:
            return [status_of_child(goes_on) for _ in range(25)]
        finally:
            done.set()

    assert run_together(keep_allocating, fork)[1] == [0] * 25


@pytest.mark.parametrize("call", ["stop", "place"])
def test_a_signal_that_comes_during_a_short_call_undoes_it(call):
    cluster, task = Cluster({"a": "cpus:2000"}), resalg.Task(Request(cpus=1))
    handles = list(cluster.place([task] * 1000).running)
    engine, options = cluster._engine, ("first_fit", None, False, None, None, "".format)
    # Builtins look for no signal, so this one is still pending when the engine begins.
    steps = {
        "stop": functools.partial(engine.stop_all, handles),
        "place": functools.partial(engine.place, [task] * 1000, *options),
    }
    with pytest.raises(KeyboardInterrupt):
        list(map(operator.methodcaller("__call__"), [_thread.interrupt_main, steps[call]]))
    assert list(cluster.running()) == handles


@pytest.mark.parametrize("in_a_trial", [False, True])
def test_a_stop_from_inside_another_call_takes_effect_after_it(in_a_trial):
    class Finalizing(resalg.Conversion):
        def _ended_volumes(self):
            cluster.stop(first)
            cluster.stop([second, first])
            return super()._ended_volumes()

    cluster = Cluster({"s": "cpus:3; mem:1"})
    first, second, third = (cluster.start(Request(cpus=1)) for _ in range(3))
    with cluster.trial() if in_a_trial else contextlib.nullcontext():
        cluster.apply("s", Finalizing(Resources(mem=1), Resources()))
    assert cluster.running() == (third,) and cluster.free()["cpus"] == 2
