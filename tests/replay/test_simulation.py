"""A replay that the caller drives."""

import copy
import math
import pickle
import random
import threading

import numpy as np
import pytest
from churning import seeds
from hypothesis import given
from test_replay_model import WORLDS, any_case

from resalg import Cluster, Quantities, Request, ResourceError, Simulation, Task, Trace

ONE = Request(cpus=1)


def pair():
    return Cluster({"a": "cpus:2", "b": "cpus:2"}, attributes={"b": {"fast": "yes"}})


def three_arrived():
    """Job 1 runs until 100, and may until 150; 2 waits, 0 is yet to come, and 3 can never start."""
    trace = Trace([ONE] * 4, [50, 0, 10, 5], 100, estimate=150, count=[1, 3, 4, 5])
    simulation = Simulation(pair(), trace)
    assert simulation.advance() and simulation.start(1)
    assert simulation.advance() and simulation.advance()
    return simulation


def state_of(simulation):
    queues = simulation.waiting.tolist(), simulation.running.tolist()
    return simulation.now, queues, simulation.free(), simulation.result()


def finish(simulation):
    while True:
        while (job := simulation.head) is not None and simulation.start(job):
            pass
        if not simulation.advance():
            return simulation.result()


def test_jobs_go_by_their_number_in_the_trace():
    simulation = three_arrived()
    assert state_of(simulation)[:3] == (10, ([2], [1]), Quantities(cpus=1))
    assert (simulation.head, simulation.agents_of(1)) == (2, ("a", "b"))
    assert not simulation.fits(2) and not simulation.start(np.int64(2))
    assert simulation.earliest(2) == 150
    assert simulation.advance() and simulation.waiting.tolist() == [2, 0]
    assert (
        simulation.earliest(0) == 50 and simulation.fits(0) and simulation.running.tolist() == [1]
    )
    np.testing.assert_array_equal(finish(simulation).start, [200, 0, 100, math.nan])
    assert simulation.head is None and not simulation.advance() and simulation.now == 300


@pytest.mark.parametrize(
    ("error", "cause", "call"),
    [
        (ResourceError, "job 1 isn't waiting: it is running", lambda s: s.start(1)),
        (ResourceError, "job 0 isn't waiting: it hasn't arrived", lambda s: s.start(0)),
        (ResourceError, "job 3 isn't waiting: it could never start", lambda s: s.earliest(3)),
        (ResourceError, "job 2 isn't running: it is waiting", lambda s: s.stop(2)),
        (ResourceError, "job 1 isn't waiting", lambda s: s.promise(1)),
        (ResourceError, "job 1 isn't waiting", lambda s: s.reserve(1)),
        (ResourceError, "no job -1 among 4", lambda s: s.stop(-1)),
        (ResourceError, "no job", lambda s: s.start(2**70)),
        (TypeError, "a job's number", lambda s: s.start(None)),
        (TypeError, "a job's number", lambda s: s.stop(True)),
        (TypeError, "True or False", lambda s: s.stop(1, "resume")),
        (ResourceError, "can't resume", lambda s: s.stop(1, requeue=False, resume=True)),
        (ResourceError, "among", lambda s: s.start(2, among=[True])),
        (ResourceError, "before now", lambda s: s.advance(9)),
        (ResourceError, "before now", lambda s: s.advance(math.nan)),
        (TypeError, "a time", lambda s: s.advance("9")),
        (TypeError, "only once", lambda s: s.__init__(pair(), s.trace)),
        (TypeError, "pickle", pickle.dumps),
    ],
)
def test_a_wrong_call_changes_nothing(error, cause, call):
    simulation = three_arrived()
    with pytest.raises(error, match=cause):
        call(simulation)
    assert state_of(simulation) == state_of(three_arrived())
    assert finish(simulation) == finish(three_arrived())


@pytest.mark.parametrize(
    ("options", "start", "end", "wait", "used"),
    [
        ({}, 130, 230, 130, 3 * 130),
        ({"resume": True}, 130, 200, 100, 3 * 100),
        ({"requeue": False}, 0, 30, 0, 3 * 30),
    ],
)
def test_a_preempted_job_starts_afresh_or_resumes_or_is_dropped(options, start, end, wait, used):
    simulation = three_arrived()
    assert simulation.advance(until=30) and simulation.now == 30
    simulation.stop(1, **options)
    assert simulation.waiting.tolist() == ([2] if "requeue" in options else [1, 2])
    assert simulation.start(2)
    result = pickle.loads(pickle.dumps(finish(simulation)))
    own = {key: column[1] for key, column in result.to_columns().items()}
    assert (own["start"], own["end"], own["wait"], own["preemptions"]) == (start, end, wait, 1)
    summary, usage = result.summary(), result.usage()
    assert (summary["preemptions"], summary["dropped"]) == (1, "requeue" in options)
    assert summary["utilisation"]["cpus"] * 4 * summary["makespan"] == pytest.approx(used + 500)
    assert (usage["cpus_used"][:-1] * np.diff(usage["time"])).sum() == used + 500
    assert usage["queued"].min() == usage["queued"][-1] == 0


def test_a_job_that_resumes_has_only_the_rest_of_its_estimate():
    simulation = three_arrived()
    simulation.stop(1, resume=True)
    assert simulation.advance(until=40) and simulation.start(1)
    assert simulation.earliest(2) == 40 + 140


def test_jobs_that_start_together_wait_and_stop_as_one():
    simulation = Simulation(pair(), Trace([ONE] * 3, [0, 0, 4], [5, 9, 50], together=[1, None, 1]))
    assert simulation.advance() and simulation.advance() and simulation.waiting.tolist() == [1, 0]
    with pytest.raises(ResourceError, match="it starts together with job 0"):
        simulation.start(2)
    assert simulation.start(0) and simulation.running.tolist() == [0, 2]
    assert simulation.advance() and simulation.running.tolist() == [2]
    resumed = simulation.copy()
    simulation.stop(2)
    assert finish(simulation).start.tolist() == [9, 9, 9]
    resumed.stop(2, resume=True)
    columns = finish(resumed).to_columns()
    assert (columns["end"].tolist(), columns["preemptions"].tolist()) == ([9, 18, 54], [0, 0, 1])


def test_jobs_that_are_left_waiting_show_in_the_result():
    simulation = three_arrived()
    while simulation.advance():
        pass
    result = simulation.result()
    summary = result.summary()
    assert (summary["never_started"], summary["left_waiting"]) == (3, 2)
    assert result.never_started()[0] == "the scheduler left it waiting"
    assert result.usage()["queued"].tolist() == [0, 1, 2, 2]
    assert repr(result) == "<Replay of 4 jobs, 2 left waiting>"


@pytest.mark.parametrize("among", ["fast=yes", [False, True]])
def test_a_job_keeps_to_the_agents_that_it_is_given(among):
    simulation = Simulation(pair(), Trace([ONE, Task(ONE)], 0, 1, count=[3, 2]))
    assert simulation.advance() and simulation.advance()
    assert not simulation.start(0, among=among) and simulation.free() == Quantities(cpus=4)
    assert simulation.start(1, among) and simulation.agents_of(1) == ("b",)


def test_a_promise_holds_a_time_and_a_reservation_holds_agents():
    for keep, starts_on_a in (Simulation.promise, True), (Simulation.reserve, False):
        trace = Trace([ONE, ONE, Request(cpus=2), ONE], 0, [10, 10, 5, 99])
        simulation = Simulation(pair(), trace)
        assert all(simulation.advance() for _ in range(4))
        assert simulation.start(0) and simulation.start(1, among="fast=yes")
        assert keep(simulation, 2) == 10
        for each in simulation, simulation.copy():
            assert each.fits(3, among=[True, False]) == starts_on_a
        assert simulation.start(3) and simulation.earliest(2) == 10


def any_step(chance, simulation):
    """What it found."""
    waiting, running, luck = simulation.waiting, simulation.running, chance.random()
    if luck < 0.1 and len(running):
        return simulation.stop(chance.choice(running), luck < 0.08, resume=luck < 0.04)
    if luck > 0.7 or not len(waiting):
        return simulation.advance(chance.choice([None, simulation.now + 1]))
    job, agents = chance.choice(waiting), len(simulation.cluster())
    if luck < 0.35:
        try:
            return chance.choice([Simulation.earliest, Simulation.promise, Simulation.reserve])(
                simulation, job
            )
        except ResourceError as error:
            return str(error)
    among = chance.choice([None, None, [chance.random() < 0.7 for _ in range(agents)]])
    fits = simulation.fits(job, among)
    assert simulation.start(job, among) == fits
    return fits


@given(seed=seeds)
def test_a_copy_goes_on_as_the_original_does_and_apart_from_it(seed):
    """A copy has none of the original's caches, so this holds those to a fresh look too."""
    chance = random.Random(seed)
    cluster, trace = any_case(chance, chance.choice(WORLDS))
    simulation = Simulation(cluster, trace, chance.choice(["first_fit", "best_fit", "spread"]))
    for _ in range(150):
        twin, step, before = copy.deepcopy(simulation), chance.random(), state_of(simulation)
        found = any_step(random.Random(step), twin)
        assert state_of(simulation) == before
        assert any_step(random.Random(step), simulation) == found
        assert state_of(simulation) == state_of(twin)
    while simulation.advance():
        pass
    assert simulation.free() == cluster.free()


@given(seed=seeds)
def test_a_job_starts_by_the_time_that_it_was_given(seed):
    chance = random.Random(seed)
    cluster, trace = any_case(chance, chance.choice(["amounts", "shares"]))
    trace = trace[[group is None for group in trace.together]]
    simulation, given_times = Simulation(cluster, trace), {}
    keep = chance.choice([Simulation.promise, Simulation.reserve])
    while simulation.advance():
        while (head := simulation.head) is not None and simulation.start(head):
            assert simulation.now <= given_times.get(head, math.inf)
        if head is not None:
            try:
                time = keep(simulation, head)
            except ResourceError:
                time = simulation.promise(head)
            given_times[head] = min(given_times.get(head, math.inf), time)
            for job in simulation.waiting[1:]:
                simulation.start(job)
    assert not simulation.result().summary()["left_waiting"]


def test_a_second_thread_is_refused_while_a_call_is_under_way():
    simulation, errors = three_arrived(), []

    def meddle():
        with pytest.raises(RuntimeError, match="another thread") as caught:
            simulation.advance()
        errors.append(caught)

    simulation._alone(lambda: ((thread := threading.Thread(target=meddle)).start(), thread.join()))
    assert len(errors) == 1 and finish(simulation) == finish(three_arrived())
