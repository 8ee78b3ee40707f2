"""Accounts, adopting, commits and changes in place, against books that are added up afresh."""

import copy
import pickle
from collections import defaultdict

import accounts_model as model
import pytest
from accounts_model import lineage, thousandths
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from resalg import Cluster, ExistingVolume, Request, ResourceError, Resources, Task

VOLUME = "disk(reservations: [(DYNAMIC,r)])[v:data]<SHARED>:5"
TOTALS = [
    "cpus:4; mem:8; ports:[1-6]",
    "cpus:2; cpus(r):3; mem:8; ports:[1-3, 7-9]; ports(r):[4-5]; gpus:1",
    f"cpus:6; mem:4; gpus:2; ports:[1-4]; {VOLUME}",
]
TASKS = [
    Request(cpus=1),
    Request(cpus=0.5, mem=2, ports=1),
    Request(cpus=2, ports=2, role="r"),
    Request(mem=1, ports=[2]),
    Request(ExistingVolume("v"), cpus=0.5, role="r"),
    Task(Request(cpus=0.5), shares={"gpus": 0.4}),
]
agents, totals = st.sampled_from("xyz"), st.sampled_from(TOTALS)
paths = st.sampled_from(["", "a", "a/b", "a/b/c", "a/c", "a-1", "long-named-1", "long-named-2"])
bounds = st.dictionaries(
    st.sampled_from(["cpus", "disk", "gpus", "ports"]), st.sampled_from([0, 1, 3, 5])
)
picks = st.integers(0, 99)


def seen_in(cluster):
    accounts = cluster.accounts
    paths = accounts.to_columns()["path"].tolist()
    agents = {id: (str(cluster[id].used), str(cluster[id].free)) for id in cluster}
    return agents, cluster.running(), accounts.order(), {p: accounts.used(p) for p in paths}


class Books(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cluster, self.trials, self.kept = Cluster({}), [], []
        self.totals, self.tasks, self.accounts = {}, [], {"": model.Account()}
        for agent, total in zip("xyz", TOTALS, strict=True):
            self.set_total(agent, total)

    def open(self, path):
        for above in lineage(path or ""):
            self.accounts.setdefault(above, model.Account())

    def started(self, running, path):
        assert running.account == path
        self.open(path)
        self.tasks.append(running)
        if path is not None:
            self.accounts[path].own_started += 1
            for above in lineage(path):
                self.accounts[above].started += 1

    def is_past_a_limit(self, path, running):
        for above in lineage(path or ""):
            tasks = model.under(above, self.tasks)
            before, after = model.use_of(tasks), model.use_of([*tasks, running])
            limit = self.accounts[above].limit
            if any(after[name] > max(most, before[name]) for name, most in limit.items()):
                return True
        return False

    # Changes

    @rule(agent=agents, total=totals)
    def set_total(self, agent, total):
        if agent in self.totals:
            self.cluster.update(agent, total=total)
        else:
            self.cluster.add(agent, total)
        self.totals[agent] = Resources(total)

    @rule(agent=agents)
    def remove(self, agent):
        if self.totals.pop(agent, None):
            assert self.cluster.remove(agent) == tuple(t for t in self.tasks if t.agent == agent)
            self.tasks = [running for running in self.tasks if running.agent != agent]

    @rule(path=paths, weight=st.sampled_from([0.5, 1, 3]), guarantee=bounds, limit=bounds)
    def configure(self, path, weight, guarantee, limit):
        self.cluster.accounts.set(path, weight=weight, guarantee=guarantee, limit=limit)
        self.open(path)
        account = self.accounts[path]
        account.weight, account.guarantee = weight, thousandths(guarantee)
        account.limit = thousandths(limit)

    @rule(paths=st.lists(paths, min_size=1), waiting=st.sampled_from([True, False, *TASKS]))
    def wait(self, paths, waiting):
        for path in paths:
            self.cluster.accounts.set(path, waiting=waiting)
            self.open(path)
            self.accounts[path].waiting = waiting

    @rule(path=paths)
    def remove_account(self, path):
        if path not in self.accounts or not path or model.under(path, self.tasks):
            with pytest.raises(ResourceError if path in self.accounts else KeyError):
                self.cluster.accounts.remove(path)
            return
        self.cluster.accounts.remove(path)
        self.accounts = {p: each for p, each in self.accounts.items() if path not in lineage(p)}

    @rule(starts=st.lists(st.tuples(st.sampled_from(TASKS), st.none() | paths), min_size=1))
    def start(self, starts):
        for task, path in starts:
            unlimited = self.cluster.copy()
            unlimited.accounts.set("", limit="")
            expected, running = unlimited.start(task), self.cluster.start(task, account=path)
            self.open(path)
            if expected is None or self.is_past_a_limit(path, expected):
                assert running is None
            else:
                assert (running.agent, running.taken) == (expected.agent, expected.taken)
                self.started(running, path)

    @rule(agent=agents, path=st.none() | paths, cpus=st.integers(0, 5), port=st.integers(1, 7))
    def adopt(self, agent, path, cpus, port):
        if agent in self.totals:
            taken = Resources(f"cpus:{cpus}; ports:[{port}]")
            running = self.cluster.adopt(Request(), agent, taken, account=path)
            assert running.taken == taken
            self.started(running, path)

    @precondition(lambda self: self.tasks)
    @rule(picks=st.lists(picks, min_size=1, max_size=3))
    def stop(self, picks):
        going = list({self.tasks[pick % len(self.tasks)].id for pick in picks})
        handles = [running for running in self.tasks if running.id in going]
        self.cluster.stop(handles if len(handles) > 1 else handles[0])
        self.tasks = [running for running in self.tasks if running.id not in going]

    # Trials and copies

    @rule()
    def begin(self):
        state = dict(self.totals), list(self.tasks), copy.deepcopy(self.accounts)
        self.trials.append((self.cluster.trial().__enter__(), state))

    @precondition(lambda self: self.trials)
    @rule(commits=st.booleans())
    def end(self, commits):
        trial, state = self.trials.pop()
        if commits:
            trial.commit()
        else:
            self.totals, self.tasks, self.accounts = state
        trial.__exit__(None, None, None)

    @rule(how=st.sampled_from([Cluster.copy, lambda c: pickle.loads(pickle.dumps(c))]))
    def keep_a_copy(self, how):
        twin = how(self.cluster)
        assert seen_in(twin) == seen_in(self.cluster)
        self.kept.append((twin, seen_in(twin), seen_in))
        if not self.trials:  # carry on with either
            self.kept[-1], self.cluster = (self.cluster, *self.kept[-1][1:]), twin

    @rule(agent=agents, whole=st.booleans())
    def keep_a_value(self, agent, whole):
        if agent in self.totals:
            value = self.cluster[agent].free if whole else self.cluster[agent].free.ports
            self.kept.append((value, str(value), str))

    def teardown(self):
        while self.trials:
            self.end(commits=False)
            self.the_books_add_up()
            self.the_accounts_follow_the_tasks()

    # Checks

    @invariant()
    def what_was_kept_has_not_changed(self):
        assert all(look(value) == then for value, then, look in self.kept[-4:])

    @invariant()
    def the_books_add_up(self):
        cluster, devices = self.cluster, defaultdict(set)
        assert cluster.running() == tuple(self.tasks)
        for running in self.tasks:
            devices[running.agent].update(running.devices.values())
        for agent, total in self.totals.items():
            held = [running.taken for running in self.tasks if running.agent == agent]
            used = Resources.sum([*held, Resources(gpus=len(devices[agent]))])
            assert (cluster[agent].total, cluster[agent].used) == (total, used)
            assert cluster[agent].free.ports == total.ports - used.ports
            if used.non_shared() in total and not used.shared():
                assert cluster[agent].free == total - used
        fresh = cluster.copy()
        assert (cluster.used(), cluster.free()) == (fresh.used(), fresh.free())
        assert all((cluster.fits(task) == fresh.fits(task)).all() for task in TASKS)

    @invariant()
    def the_accounts_follow_the_tasks(self):
        accounts, total = self.cluster.accounts, thousandths(self.cluster.total())
        expected = model.order(self.accounts, self.tasks, total)
        assert list(accounts.order()) == expected
        assert accounts.fairest() == next(iter(expected), None)
        assert accounts.to_columns()["path"].tolist() == sorted(self.accounts)
        for path, account in self.accounts.items():
            use = model.use_of(tasks := model.under(path, self.tasks))
            assert thousandths(accounts.used(path)) == model.counted(use)
            assert accounts.share(path) == model.share_of(use, total, account.weight)
            headroom = model.headroom(self.accounts, self.tasks, path)
            assert dict(thousandths(accounts.headroom(path))) == headroom
            assert self.cluster.running(account=path) == tuple(tasks)


TestBooks = Books.TestCase
TestBooks.settings = settings(stateful_step_count=30)
