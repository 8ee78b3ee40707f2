"""make_room, against trying every prefix and leaving out every victim."""

import itertools
import pickle
import random

import pytest
from churning import seeds
from hypothesis import given

from resalg import Apart, Cluster, Near, Request, Spread, Task

RULES = [(), (), (), [Apart(None)], [Near("rack", "app")], [Spread("rack")]]


def any_task(chance, rules=RULES):
    request = Request(cpus=chance.randint(1, 3), ports=chance.choice([0, 0, 1, [1]]))
    return Task(request, labels={"app": chance.randrange(2)}, rules=chance.choice(rules))


def full(chance, agents, rules):
    racks = {f"a{n}": {"rack": n % 2} for n in range(agents)}
    totals = {agent: f"cpus:{chance.randint(3, 6)}; ports:[1-2]" for agent in racks}
    cluster = Cluster(totals, attributes=racks)
    for account in ("x", "y") * 2 * agents:
        cluster.start(any_task(chance, rules), account=account)
    return cluster


def serves(cluster, gangs, tasks, **options):
    with cluster.trial():
        cluster.stop(itertools.chain(*gangs))
        return cluster.place(tasks, atomic=True, **options).placed.all()


@given(seeds)
def test_it_draws_on_the_shortest_prefix_and_none_can_be_spared(seed):
    chance = random.Random(seed)
    for _ in range(5):
        rules = chance.choice([RULES, [()]])
        cluster = full(chance, chance.choice([4, 8]), rules)
        handles, gangs = chance.sample(cluster.running(), len(cluster.running())), []
        while handles:
            gangs.append(
                [handles.pop() for _ in range(min(chance.choice([1, 1, 2]), len(handles)))]
            )
        tasks = [any_task(chance, rules) for _ in range(chance.randint(1, 3))]
        tasks *= chance.randint(1, 2)
        cluster.accounts.set("x", limit={"cpus": chance.randint(3, 12)})
        options = {"same": chance.choice([None, "rack"]), "among": chance.choice([None, "rack=1"])}
        options["account"] = chance.choice([None, "x"])
        before = pickle.dumps(cluster.copy())
        found = cluster.make_room(tasks, [g if g[1:] else g[0] for g in gangs], **options)
        assert pickle.loads(before).start(tasks[0]) == cluster.copy().start(tasks[0])
        prefixes = (gangs[:count] for count in range(len(gangs) + 1))
        shortest = next((p for p in prefixes if serves(cluster, p, tasks, **options)), None)
        assert (found is None) == (shortest is None)
        if found is not None:
            victims = [gang for gang in shortest if gang[0] in found]
            assert found == tuple(itertools.chain(*victims))
            assert serves(cluster, victims, tasks, **options)
            for others in itertools.combinations(victims, len(victims) - 1) if victims else ():
                assert not serves(cluster, others, tasks, **options)


@pytest.mark.parametrize("second", [63, 64, 65, 66, 127, 128, 200, 299])
def test_a_long_list_gives_the_same_prefix(second):
    cluster = Cluster({str(n): "cpus:2" for n in range(300)})
    pairs = [[cluster.start(Request(cpus=1)) for _ in "ab"] for _ in range(300)]
    candidates = [first for first, _ in pairs]
    candidates[second:second] = [pairs[7][1], pairs[3][1]]
    assert cluster.make_room(Request(cpus=2), candidates) == tuple(pairs[7])


def test_placements_ids_and_repeats_are_candidates_but_a_stopped_handle_is_not():
    cluster, whole = Cluster({"a": "cpus:3"}), [Request(cpus=3)]
    gang, last = cluster.place([Task(Request(cpus=1))] * 2), cluster.start(Request(cpus=1))
    assert cluster.make_room(whole, iter([gang, None, gang, last.id])) == (*gang.running, last)
    assert cluster.make_room(whole, [gang]) is None and cluster.make_room([], []) == ()
    cluster.stop(last)
    with pytest.raises(KeyError):
        cluster.make_room(whole, [gang, last])
    assert cluster.running() == gang.running


def test_an_account_at_its_limit_gives_up_its_own_tasks():
    cluster, one = Cluster({"a": "cpus:4", "b": "cpus:4"}), Request(cpus=1)
    cluster.accounts.set("eng", limit="cpus:2")
    other = cluster.start(one, account="ops")
    old, new = (cluster.start(one, on="b", account="eng/batch") for _ in range(2))
    urgent, before = Task(one, priority=5), cluster.running()
    assert cluster.victims(urgent) == ("a", ()) and cluster.make_room(urgent, [old]) == ()
    assert cluster.victims(urgent, account="eng/web") == ("b", (new,))
    assert cluster.victims(Task(one), account="eng/web") is None
    assert cluster.victims(Task(Request(cpus=3), priority=5), account="eng/web") is None
    assert cluster.victims(urgent, account="science") == ("a", ())
    assert cluster.make_room(one, [other, old, new], account="eng/web") == (old,)
    assert cluster.make_room([one] * 2, [other, old, new], account="eng/web") == (old, new)
    assert cluster.make_room([one] * 3, [other, old, new], account="eng/web") is None
    assert cluster.running() == before and "eng/web" not in cluster.accounts
    assert cluster.start(one).id == new.id + 1


def test_a_rule_of_a_candidate_counts_however_long_the_search_has_been():
    cluster = Cluster({str(n): "cpus:2" for n in range(400)})
    loner = Task(Request(cpus=1), rules=[Apart(None, "app=web")])
    candidates = [cluster.start(loner, on=agent) for agent in cluster]
    web = Task(Request(cpus=1), labels={"app": "web"})
    assert cluster.make_room([web] * 10, candidates) == tuple(candidates[:5])
