"""One run of a loss, with the rule for each task written out."""

import pytest
from plans import cpus, zoned

from resalg import Apart, Near
from resalg._planning.runs import style_of
from resalg._simulation import evacuation
from resalg._simulation.displaced import Budget, DisplacedTask, EvictionRule
from resalg._simulation.evacuation import Evacuation, LossSetup

ONE_AT_A_TIME = (Budget("pdb", 1),)
DB = {"app": "db"}


def arriving(task, **rule):
    return DisplacedTask(None, EvictionRule(task, **rule))


def played(cluster, evictees, rivals=(), number=0, victims_budgets=()):
    def rule_for(victim):
        return EvictionRule(victim.task, budgets=victims_budgets)

    among = cluster.select({})
    setup = LossSetup(cluster, among, evictees, rivals, True, 1, False, 0, bool, rule_for)
    run = Evacuation(setup, number, style_of(number))
    run.play()
    return run


def test_the_going_of_an_unhealthy_task_spends_no_budget():
    sick = arriving(cpus(9), budgets=ONE_AT_A_TIME, is_healthy=False)
    run = played(zoned([1]), [sick, arriving(cpus(1), budgets=ONE_AT_A_TIME)])
    assert (run.stranded, run.blocked) == ([sick], [])


def test_a_preempted_task_spends_its_budget():
    first, second = (arriving(cpus(1, where="zone=b"), budgets=ONE_AT_A_TIME) for _ in range(2))
    urgent = arriving(cpus(3, priority=5), preempts=True)
    cluster = zoned([3, 2], ("a0", cpus(3)))
    run = played(cluster, [first, second, urgent], victims_budgets=ONE_AT_A_TIME)
    assert (len(run.preempted), run.blocked) == (1, [second])


def test_in_a_large_loss_a_refused_task_is_tried_again_in_the_next_round(monkeypatch):
    monkeypatch.setattr(evacuation, "MANY_EVICTEES", 0)
    follower = arriving(cpus(1, rules=[Near("zone", DB)]))
    assert played(zoned([2]), [follower, arriving(cpus(1, labels=DB))]).stranded == []


@pytest.mark.parametrize("number", range(8))
def test_a_rival_that_takes_the_place_of_its_equal_strands_nobody(number):
    evictee = arriving(cpus(1))
    run = played(zoned([1]), [evictee], [arriving(cpus(1))], number)
    assert (list(run.started), run.stranded) == ([evictee], [])


@pytest.mark.parametrize(
    ("rule", "tried"),
    [(Apart(None, DB), "a0 b1 c2 a3"), (Apart("zone", DB), "b1 c2"), (Near(None, DB), "a0")],
)
def test_a_large_cluster_is_searched_for_victims_where_the_wider_rules_pass(
    rule, tried, monkeypatch
):
    monkeypatch.setattr(evacuation, "MOST_AGENTS_TO_SEARCH", 0)
    searched, preempt = [], Evacuation.preempt

    def spy(run, task, among):
        searched.extend(run.cluster.ids[at] for at in among.nonzero()[0])
        return preempt(run, task, among)

    monkeypatch.setattr(Evacuation, "preempt", spy)
    lower = [(agent, cpus(1)) for agent in ("a0", "b1", "c2", "a3")]
    cluster = zoned([2, 1, 1, 1], ("a0", cpus(1, labels=DB, priority=9)), *lower)
    urgent = arriving(cpus(1, priority=5, rules=[rule]), preempts=True)
    assert urgent in played(cluster, [urgent]).started
    assert searched == tried.split()
