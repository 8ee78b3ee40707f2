"""The indexes behind taints and rules, against plain loops, on more kinds than the model has."""

import random
from itertools import compress

from churning import seeds
from hypothesis import given

from resalg import Apart, AtMost, Cluster, Near, Request, Task

CORDON = "node.kubernetes.io/unschedulable:NoSchedule"
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]


@given(seeds)
def test_tolerations_against_many_sets_of_taints(seed):
    chance, cluster, taints = random.Random(seed), Cluster({}), {}

    def any_taint():
        return chance.choice("abc"), chance.choice(["", "1", "2"]), chance.choice(EFFECTS)

    def is_tolerated(taint, tolerations):
        return taint[2] == "PreferNoSchedule" or any(
            all(part in ("*", None, own) for part, own in zip(each, taint, strict=True))
            for each in tolerations
        )

    for _ in range(60):
        agent = f"a{chance.randrange(30)}"
        taints[agent] = [any_taint() for _ in range(chance.randrange(4))]
        texts = ["{}={}:{}".format(*taint) for taint in taints[agent]]
        if agent in cluster:
            cluster.update(agent, taints=texts)
        else:
            cluster.add(agent, "cpus:1", taints=texts)
        tolerations = [
            (chance.choice([key] * 4 + ["*"]), *(chance.choice([part, None]) for part in rest))
            for key, *rest in (any_taint() for _ in range(chance.randrange(5)))
        ]
        tolerate = [
            key + ("" if value is None else f"={value}") + (f":{effect}" if effect else "")
            for key, value, effect in tolerations
        ]
        assert cluster.fits(Task(Request(cpus=1), tolerate=tolerate)).tolist() == [
            all(is_tolerated(taint, tolerations) for taint in own) for own in taints.values()
        ]


def test_a_tolerated_cordon_is_not_blamed_for_the_taint_beside_it():
    cluster = Cluster(dict.fromkeys("ab", "cpus:1"), taints={"a": [CORDON, "k"], "b": [CORDON]})
    assert cluster.explain(Request(cpus=1)).refused_by == {"cordoned": 2}
    assert cluster.explain(Task(Request(cpus=1), tolerate=CORDON)).refused_by == {"taint": 1}


SELECTORS = {
    "job, job notin ({job})": lambda own, other: other.get("job") not in (None, own),
    "job notin ({job},1)": lambda own, other: other.get("job") not in (own, "1"),
    "job notin ({job}), tier notin (x)": lambda own, other: (
        other.get("job") != own and other.get("tier") != "x"
    ),
    "tier=x, job!={job}": lambda own, other: other.get("tier") == "x" and other.get("job") != own,
    "job!=2": lambda own, other: other.get("job") != "2",
    "job>1": lambda own, other: other.get("job", "0") > "1",
    "tier": lambda own, other: "tier" in other,
}


@given(seeds)
def test_rules_that_seek_all_tasks_but_some(seed):
    chance, seeking = random.Random(seed), {}
    racks = {f"a{n}": {"rack": n // 2} if n else {} for n in range(chance.choice([9, 140]))}
    cluster = Cluster(dict.fromkeys(racks, "cpus:3"), attributes=racks)

    def any_task():
        job, rules, tests = chance.choice("0123"), [], []
        for _ in range(chance.randrange(3)):
            text, key = chance.choice(list(SELECTORS)), chance.choice([None, "rack"])
            of = text.format(job=job)
            rules.append(chance.choice([Apart(key, of)] * 2 + [AtMost(key, 2, of), Near(key, of)]))
            tests.append(lambda other, text=text: SELECTORS[text](job, other.labels))
        labels = chance.choice([{"job": job}, {"job": job, "tier": chance.choice("xy")}, {}])
        task = Task(Request(cpus=1), labels=labels, rules=rules)
        seeking[task] = list(zip(rules, tests, strict=True))
        return task

    def together(key, a, b):
        return a == b if key is None else racks[a].get(key, a + "?") == racks[b].get(key)

    def admits(task, agent, running):
        def count(key, seeks):
            return sum(together(key, agent, item.agent) and seeks(item.task) for item in running)

        nears = [(rule.key, seeks) for rule, seeks in seeking[task] if type(rule) is Near]

        def is_near(other):
            return all(seeks(other) for _, seeks in nears)

        is_first = is_near(task) and not any(
            is_near(item.task) and together(key, item.agent, item.agent)
            for item in running
            for key, _ in nears
        )
        return (
            all(
                together(key, agent, agent) and (is_first or count(key, is_near))
                for key, _ in nears
            )
            and all(
                count(rule.key, seeks) < getattr(rule, "count", 1)
                for rule, seeks in seeking[task]
                if type(rule) is not Near
            )
            and not any(
                type(rule) is Apart and together(rule.key, agent, item.agent) and seeks(task)
                for item in running
                for rule, seeks in seeking[item.task]
            )
        )

    for _ in range(14):
        task, running = any_task(), cluster.running()
        expected = [admits(task, a, running) and cluster[a].free.cpus > 0 for a in cluster]
        assert cluster.fits(task).tolist() == expected
        with cluster.trial():
            copies = cluster.capacity(task).tolist()
            ids = cluster.place([task] * (3 * len(cluster))).ids
            assert copies == [ids.count(agent) for agent in cluster]
        started = cluster.start(task)
        assert (started and started.agent) == next(compress(cluster, expected), None)
        if running and chance.random() < 0.25:
            cluster.stop(chance.choice(running))


def test_a_rule_whose_tasks_have_stopped_leaves_no_trace_in_an_explanation():
    cluster = Cluster({"a": "cpus:3", "b": "cpus:3"})
    loner = Task(Request(cpus=1), rules=[Apart(None, "app=web")])
    web = Task(Request(cpus=2), labels={"app": "web"})
    cluster.start(Task(Request(), rules=[Apart(None, "app=db")]))
    running = cluster.start(loner)
    assert cluster.explain(web).pooled is None
    cluster.stop(running)
    assert cluster.explain(web) == cluster.copy().explain(web) and cluster.explain(web).pooled == 3
