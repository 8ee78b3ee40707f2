"""Runs resalg and its peers in turns under pytest-benchmark, so that noise hits them alike."""

import gc
import timeit
import tracemalloc

import pytest

TURNS = 50
TURN_SECONDS = 0.004


def _calls_per_turn(timer):
    calls = 1
    while (spent := timer.timeit(calls)) < TURN_SECONDS / 4:
        calls *= 4
    return max(1, round(calls * TURN_SECONDS / spent))


@pytest.fixture
def race(benchmark):
    """`race(ours, {name: peer})`, where each side is a function or a (statement, globals) pair.

    pytest-benchmark times our turns, and every peer takes a turn before each of them. The fastest
    turn of each side goes into `extra_info`, in nanoseconds for one of `per` units of work.

    Where calls differ in cost, as an index's hits and misses do, the fastest short turn is one of
    hits alone. `min_calls` makes each turn long enough to hold the true mix.
    """

    def run(
        ours, peers=None, *, per=1, turns=TURNS, min_calls=1, collect_garbage=False, **extra_info
    ):
        setup = gc.enable if collect_garbage else "pass"
        timers = {
            name: timeit.Timer(side, setup)
            if callable(side)
            else timeit.Timer(side[0], globals=side[1])
            for name, side in {"resalg": ours, **(peers or {})}.items()
        }
        calls = {name: max(min_calls, _calls_per_turn(timer)) for name, timer in timers.items()}
        times = {name: [] for name in timers}

        def take_turns(names):
            for name in names:
                times[name].append(timers[name].timeit(calls[name]) / calls[name] / per * 1e9)

        benchmark.pedantic(
            lambda: take_turns(["resalg"]), setup=lambda: take_turns(peers or ()), rounds=turns
        )
        benchmark.extra_info.update(ns={name: min(t) for name, t in times.items()}, **extra_info)

    return run


@pytest.fixture
def memory():
    """`memory(function)` gives (bytes that its result holds, peak bytes while it ran)."""

    def measure(function):
        gc.collect()
        tracemalloc.start()
        try:
            _result = function()
            gc.collect()
            return tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()

    return measure
