"""Whenever the bound says yes, so does every order of evictions and every choice of agents."""

import random
from collections import Counter
from itertools import cycle

import pytest
from plans import CASES

from resalg import Apart, AtMost, Cluster, Near, Request, Spread, Task
from resalg._planning.losses.headroom import Headroom
from resalg._scheduler import set_conventions

PLENTY = {"cpus": 999, "mem": 999}
RULES = {"ceilings": [Apart, AtMost], "all": [Apart, AtMost, Near, Spread]}


class Case:
    """Tasks on the `lost` agents must move. If they are stuck, the old copies never go.

    An agent is given as (attributes, total), and a task that runs as (task, agent).
    """

    def __init__(self, agents, lost, running, rivals=(), is_stuck=False):
        self.agents, self.lost, self.running = agents, lost, running
        self.rivals, self.is_stuck = Counter(rivals), is_stuck

    def build(self, agents):
        everyone = self.lost | agents
        self.cluster = Cluster(
            {agent: total for agent, (_, total) in everyone.items()},
            attributes={agent: attributes for agent, (attributes, _) in everyone.items()},
        )
        for task, agent in self.running:
            if agent in everyone and self.cluster[agent].free.fits(task.request):
                self.cluster.adopt(task, agent)
        self.old = [item for agent in self.lost for item in self.cluster.running(agent)]
        self.survivors = self.cluster.select({}) & [agent in agents for agent in everyone]

    def bound_holds(self, agents):
        self.build(agents)
        starts = Counter(item.task for item in self.old)
        return Headroom(self.cluster).suffices(starts, self.rivals, self.survivors)

    def tighten(self, chance):
        """Take agents and cpus away for as long as the bound holds, since it errs at its edge."""
        for agent in chance.sample(sorted(self.agents), len(self.agents)):
            where, total = self.agents[agent]
            if self.bound_holds(fewer := {a: v for a, v in self.agents.items() if a != agent}):
                self.agents = fewer
            elif chance.random() < 0.7:
                totals = (total | {"cpus": less} for less in range(1, total["cpus"] + 1))
                smaller = (self.agents | {agent: (where, less)} for less in totals)
                self.agents = next(filter(self.bound_holds, smaller))
        self.build(self.agents)

    def ends(self):
        return set(self.endings(frozenset(self.old), Counter(), self.rivals, Counter(), set()))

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


def random_task(chance, rules, app):
    key, of = chance.choice([None, "zone"]), {"app": chance.choice([app, app, "w0", "w1"])}
    made = {Apart: Apart(key, of), Near: Near(key, of), Spread: Spread(key, 1, of)}
    made[AtMost] = AtMost(key, chance.randint(1, 2), of)
    chosen = [made[rule] for rule in chance.sample(rules, chance.randint(0, 1))]
    return task_of(app, *chosen, cpus=chance.randint(1, 4), mem=chance.randint(1, 4))


def task_of(app, *rules, **amounts):
    return Task(Request(**amounts or {"cpus": 1}), labels={"app": app}, rules=rules)


def random_case(chance, rules):
    zones = [{"zone": zone} for zone in "abcdef"[: chance.randint(1, 6)]]
    totals = [{"cpus": chance.randint(2, 14), "mem": chance.randint(4, 14)} for _ in range(8)]
    agents = {f"n{n}": (chance.choice(zones), total) for n, total in enumerate(totals)}
    lost = {f"lost{n}": (chance.choice(zones), PLENTY) for n in range(chance.randint(1, 2))}
    tasks = [random_task(chance, rules, f"w{n}") for n in range(3)]

    def some(most, among):
        count = chance.randint(0, most)
        return [(chance.choice(tasks), chance.choice(list(among))) for _ in range(count)]

    running = [(tasks[0], "lost0"), *some(3, lost), *some(2, agents)]
    rivals = chance.choices(tasks, k=chance.choice([0, 0, 1, 2]))
    return Case(agents, lost, running, rivals, chance.random() < 0.5)


@pytest.mark.parametrize("rules", RULES)
def test_where_the_bound_holds_no_order_strands_a_task(rules):
    checked = 0
    for seed in range(CASES // 2):
        case = random_case(chance := random.Random(seed), RULES[rules])
        if case.bound_holds(case.agents):
            case.tighten(chance)
            ends = case.ends()
            # The bound leaves it to one run to show that a task's peers start.
            wants_a_peer = any(isinstance(r, Near) for item in case.old for r in item.task.rules)
            assert ends == {True} or (wants_a_peer and ends == {False}), seed
            checked += 1
    assert checked > CASES // 6


def in_zones(zones, total=PLENTY, prefix="n"):
    """An agent for each letter. A dash is one with no zone."""
    return {
        f"{prefix}{n}": ({} if zone == "-" else {"zone": zone, "rack": zone}, total)
        for n, zone in enumerate(zones)
    }


def moving(agents, *tasks, lost="a", staying=(), **more):
    homes = in_zones(lost, prefix="lost")
    return Case(agents, homes, [*zip(tasks, cycle(homes)), *staying], **more)


WEB, DB = {"app": "web"}, {"app": "db"}
ONE_A_ZONE = task_of("web", AtMost("zone", 1))
TWO_CEILINGS = [AtMost("zone", 1, {"app": "none"}), AtMost("rack", 1, DB)]
SHARP_EDGES = {
    "a stuck copy closes one zone and its successor another": moving(
        in_zones("abc"), ONE_A_ZONE, ONE_A_ZONE, lost="ab", is_stuck=True
    ),
    "rivals close zones": moving(
        in_zones("aaaabbbb"), task_of("web", AtMost("zone", 1, DB)), rivals=[task_of("db")] * 2
    ),
    "rivals close agents": moving(
        in_zones("aa"), task_of("web", AtMost(None, 1, DB)), rivals=[task_of("db")] * 2
    ),
    "running tasks close agents": moving(
        in_zones("aa"),
        task_of("web", AtMost(None, 1, DB)),
        staying=[(task_of("db"), "n0"), (task_of("db"), "n1")],
    ),
    "a rival's own rule closes a zone": moving(
        in_zones("bbbb"), task_of("web"), rivals=[task_of("db", Apart("zone", WEB))]
    ),
    "a spread waits for a full zone": moving(
        in_zones("a") | in_zones("b", {"mem": 1}, "full"), *[task_of("web", Spread("zone"))] * 2
    ),
    **{
        f"either of two ceilings may bind {order}": moving(
            in_zones("aaa"), task_of("web", *TWO_CEILINGS[::order]), staying=[(task_of("db"), "n0")]
        )
        for order in (1, -1)
    },
    "a spread wants more zones than there are": moving(
        in_zones("ab"), *[task_of("web", Spread("zone", min_domains=3))] * 3
    ),
    "the first of some peers picks a small zone": moving(
        in_zones("a") | in_zones("b", {"cpus": 1}, "small"), *[task_of("web", Near("zone"))] * 2
    ),
    "a peer lands in no zone": moving(
        in_zones("a-"), task_of("db"), task_of("web", Near("zone", DB))
    ),
    "one name runs out while another lasts": moving(
        in_zones("aaa", {"cpus": 999, "mem": 5}),
        task_of("web", cpus=1, mem=4),
        *[task_of("db", cpus=1, mem=2)] * 3,
    ),
}


@pytest.mark.parametrize("name", SHARP_EDGES)
def test_the_bound_fails_where_some_order_strands_a_task(name):
    case = SHARP_EDGES[name]
    assert not case.bound_holds(case.agents)
    assert False in case.ends()


def test_a_task_that_wants_a_sum_may_use_up_its_rarest_part():
    cluster = Cluster(dict.fromkeys("xyz", "gpus:103; a:3; b:100"))
    set_conventions(cluster, None, "gpus", ("a", "b"))
    picky, easy = Task(Request({"a": 2})), Task(Request(gpus=2))
    assert not Headroom(cluster).suffices({picky: 1, easy: 3}, {}, cluster.select({}))
    assert all(cluster.start(easy, on=agent) for agent in "xyz") and not cluster.start(picky)
