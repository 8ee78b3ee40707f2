"""Whenever the bound says yes, so does every order of evictions and every choice of agents."""

import random
from collections import Counter
from contextlib import suppress

import pytest
from plans import CASES

from resalg import Apart, AtMost, Cluster, InsufficientResources, Near, Request, Spread, Task
from resalg._planning.losses.headroom import Headroom

RULES = {"none": [], "ceilings": [Apart, AtMost], "all": [Apart, AtMost, Near, Spread]}


class Case:
    """Tasks on agents that are lost. If they are `stuck`, the old copies never go."""

    def __init__(self, chance, rules):
        zones = "abcdef"[: chance.randint(1, 6)]
        self.agents = {f"n{n}": (chance.choice(zones), chance.randint(2, 14)) for n in range(9)}
        self.lost = {f"lost{n}": (chance.choice(zones), 99) for n in range(chance.randint(1, 2))}
        tasks = [self.random_task(chance, rules, f"w{n}") for n in range(3)]

        def some(most, agents):
            count = chance.randint(0, most)
            return [(chance.choice(tasks), chance.choice(list(agents))) for _ in range(count)]

        self.moving = [(tasks[0], "lost0"), *some(3, self.lost)]
        self.staying = some(2, self.agents)
        self.rivals = Counter(chance.choices(tasks, k=chance.choice([0, 0, 1, 2])))
        self.is_stuck = chance.random() < 0.5

    @staticmethod
    def random_task(chance, rules, app):
        key, of = chance.choice([None, "zone"]), {"app": chance.choice([app, app, "w0", "w1"])}
        made = {Apart: Apart(key, of), Near: Near(key, of), Spread: Spread(key, 1, of)}
        made[AtMost] = AtMost(key, 2, of)
        chosen = [made[rule] for rule in chance.sample(rules, chance.randint(0, bool(rules)))]
        return Task(Request(cpus=chance.randint(1, 4)), labels={"app": app}, rules=chosen)

    def build(self, agents):
        everyone = self.lost | agents
        self.cluster = Cluster(
            {agent: f"cpus:{size}" for agent, (_, size) in everyone.items()},
            attributes={agent: {"zone": zone} for agent, (zone, _) in everyone.items()},
        )
        for task, agent in self.moving + self.staying:
            with suppress(InsufficientResources, KeyError):
                self.cluster.start(task, on=agent)
        self.old = [item for agent in self.lost for item in self.cluster.running(agent)]
        self.survivors = self.cluster.select({}) & [agent in agents for agent in everyone]

    def bound_holds(self, agents):
        self.build(agents)
        starts = Counter(item.task for item in self.old)
        return Headroom(self.cluster).suffices(starts, self.rivals, self.survivors)

    def tighten(self, chance):
        """Take agents and cpus away for as long as the bound holds, since it errs at its edge."""
        for agent in chance.sample(sorted(self.agents), len(self.agents)):
            zone, size = self.agents[agent]
            if self.bound_holds(fewer := {a: v for a, v in self.agents.items() if a != agent}):
                self.agents = fewer
            elif chance.random() < 0.7:
                smaller = (self.agents | {agent: (zone, less)} for less in range(1, size + 1))
                self.agents = next(filter(self.bound_holds, smaller))
        self.build(self.agents)

    def endings(self, old, waiting, rivals, starts, seen):
        """Whether every evicted task has started, in each state where nothing more can happen."""
        if (state := (old, frozenset(starts.items()), frozenset(rivals.items()))) in seen:
            return
        seen.add(state)
        cluster, is_end = self.cluster, not old
        for item in old:
            with cluster.trial():
                cluster.stop([] if self.is_stuck else [item])
                more = waiting + Counter([item.task])
                yield from self.endings(old - {item}, more, rivals, starts, seen)
        for task in waiting + rivals:
            for position in cluster.fits(task, among=self.survivors).nonzero()[0]:
                is_end, one, agent = False, Counter([task]), cluster.ids[position]
                # A rival that is equal to an evicted task stands in for it.
                left = (waiting - one, rivals) if waiting[task] else (waiting, rivals - one)
                with cluster.trial():
                    cluster.start(task, on=agent)
                    yield from self.endings(old, *left, starts + Counter([(task, agent)]), seen)
        if is_end:
            yield not waiting


@pytest.mark.parametrize("rules", RULES)
def test_where_the_bound_holds_no_order_strands_a_task(rules):
    checked, cases = 0, CASES if RULES[rules] else CASES // 6  # without rules, the search is widest
    for seed in range(cases):
        case = Case(chance := random.Random(seed), RULES[rules])
        if case.bound_holds(case.agents):
            case.tighten(chance)
            ends = set(case.endings(frozenset(case.old), Counter(), case.rivals, Counter(), set()))
            # The bound leaves it to one run to show that a task's peers start.
            wants_a_peer = any(isinstance(r, Near) for item in case.old for r in item.task.rules)
            assert ends == {True} or (wants_a_peer and ends == {False}), seed
            checked += 1
    assert checked > cases // 3
