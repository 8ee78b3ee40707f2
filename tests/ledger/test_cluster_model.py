"""Random changes and questions: batch answers must equal the one-agent answers."""

import pickle
from collections import Counter
from decimal import Decimal

import model
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from strategies import ROLES, amounts, plain_wants, request_arguments, requests, resources

from resalg import (
    Cluster,
    InsufficientResources,
    Quantities,
    Request,
    Reservation,
    ResourceArray,
    ResourceError,
    Resources,
    operations,
)

picks = st.integers(0, 1000)
any_request = requests(plain_wants) | requests()
# The same names each time, which lets `place` keep its plan.
alike_requests = st.builds(Request, cpus=amounts, mem=amounts, role=st.sampled_from(["*", "a"]))
BASE = Resources("cpus:20; mem:30; disk:9")
totals = resources(8) | resources(5).map(lambda held: held + BASE)


def outcome(question):
    try:
        return question()
    except ResourceError:
        return "refused"


class Ledger(RuleBasedStateMachine):
    """`books` is id to [total, used], in order of arrival."""

    @initialize(
        rows=st.lists(st.tuples(*[st.integers(0, 20)] * 2), max_size=4),
        rich=st.lists(st.tuples(totals, any_request), max_size=4),
    )
    def start(self, rows, rich):
        if rich:
            return self.start_from_arrays(rich)
        self.cluster = Cluster.from_columns(
            {"cpus": [r[0] for r in rows], "mem": [r[1] for r in rows]}
        )
        self.books = {
            str(n): [Resources(cpus=c, mem=m), Resources()] for n, (c, m) in enumerate(rows)
        }
        self.claims = []

    def start_from_arrays(self, rich):
        books = [[t, t.take(want)[0] if t.fits(want) else Resources()] for t, want in rich]
        self.cluster = Cluster.from_arrays(*map(ResourceArray, zip(*books, strict=True)))
        self.books = {str(n): pair for n, pair in enumerate(books)}
        self.claims = [(agent_id, used) for agent_id, (_, used) in self.books.items()]

    @rule()
    def as_arrays(self):
        agents = [self.cluster[agent_id] for agent_id in self.books]
        rows = list(zip(*self.cluster.to_arrays(), strict=True))
        assert rows == [(agent.total, agent.used, agent.free) for agent in agents]

    def pick(self, number):
        return list(self.books)[number % len(self.books)]

    def note_claim(self, agent_id, taken):
        self.books[agent_id][1] += taken
        self.claims.append((agent_id, taken))

    @rule(agent_id=st.sampled_from("0123456"), total=totals)
    def add(self, agent_id, total):
        if agent_id in self.books:
            with pytest.raises(ResourceError, match="already"):
                self.cluster.add(agent_id, total)
        else:
            self.cluster.add(agent_id, total)
            self.books[agent_id] = [total, Resources()]

    @precondition(lambda self: self.books)
    @rule(number=picks)
    def remove(self, number):
        agent_id = self.pick(number)
        self.cluster.remove(agent_id)
        del self.books[agent_id]
        self.claims = [claim for claim in self.claims if claim[0] != agent_id]

    @precondition(lambda self: self.books)
    @rule(number=picks, request=any_request, exactly=st.booleans())
    def claim(self, number, request, exactly):
        agent_id = self.pick(number)
        free = self.cluster[agent_id].free
        if not free.fits(request):
            with pytest.raises(InsufficientResources):
                self.cluster.claim(agent_id, request)
            return
        taken, _ = free.take(request)
        assert (
            self.cluster.claim(agent_id, taken if exactly and taken in free else request) == taken
        )
        self.note_claim(agent_id, taken)

    @precondition(lambda self: self.claims)
    @rule(number=picks)
    def release(self, number):
        agent_id, taken = self.claims.pop(number % len(self.claims))
        self.cluster.release(agent_id, taken)
        self.books[agent_id][1] -= taken

    @precondition(lambda self: self.books)
    @rule(number=picks, role=st.sampled_from(["a", "a/b", "z"]))
    def reserve(self, number, role):
        agent_id, cpus = self.pick(number), Resources(cpus=2)
        if cpus in self.cluster[agent_id].free:
            operation = operations.reserve(cpus, Reservation(role))
            self.cluster.apply(agent_id, operation)
            self.books[agent_id][0] = self.books[agent_id][0].apply(operation)

    @rule(
        batch=st.lists(any_request, max_size=3) | st.lists(alike_requests, max_size=4),
        policy=st.sampled_from(["first_fit", "best_fit", "spread"]),
    )
    def place(self, batch, policy):
        frees = {agent_id: self.cluster[agent_id].free for agent_id in self.books}
        placement = self.cluster.place(batch * 2, policy=policy)
        for index, request in enumerate(batch * 2):
            fitting = [agent_id for agent_id, free in frees.items() if free.fits(request)]
            chosen = placement.ids[index]
            assert chosen in ((fitting[:1] if policy == "first_fit" else fitting) or [None])
            assert placement.positions[index] == (list(frees).index(chosen) if fitting else -1)
            if fitting:
                taken, frees[chosen] = frees[chosen].take(request)
                assert placement.taken(index) == taken
                self.note_claim(chosen, taken)

    @rule(
        how=st.sampled_from(
            [Cluster.copy, lambda c: c.without([]), lambda c: pickle.loads(pickle.dumps(c))]
        )
    )
    def carry_on_with_a_copy(self, how):
        original, self.cluster = self.cluster, how(self.cluster)
        for agent_id in original:
            original.remove(agent_id)

    @rule(
        arguments=request_arguments(plain_wants) | request_arguments(),
        overhead=st.none() | any_request,
    )
    def ask(self, arguments, overhead):
        request = Request(*arguments[0], **arguments[1])
        frees = [self.cluster[agent_id].free for agent_id in self.books]
        assert self.cluster.ids == tuple(self.books)
        assert self.cluster.fits(request).tolist() == [free.fits(request) for free in frees]
        first = overhead or Request()
        lefts = [free.take(first)[1] if free.fits(first) else None for free in frees]
        copies = outcome(lambda: [0 if left is None else left.capacity(request) for left in lefts])
        assert outcome(lambda: self.cluster.capacity(request, overhead=overhead).tolist()) == copies
        if copies == "refused":
            return
        assert (
            self.cluster.total_capacities([request] * 2, overhead=overhead).tolist()
            == [sum(copies)] * 2
        )
        found = self.cluster.explain(request, overhead=overhead)
        assert (found.copies, found.agents) == (sum(copies), sum(map(bool, copies)))
        if sum(copies) < 500:
            self.check_limits(
                found, request, arguments[1], first, zip(frees, lefts, copies, strict=True)
            )

    def check_limits(self, found, request, options, overhead, agents):
        limited, stranded = Counter(), Quantities()
        for free, left, copies in agents:
            if left is None:
                limited.update(free.shortfall(overhead).keys())
                continue
            for _ in range(copies):
                _, left = left.take(request)
            limited.update(left.shortfall(request).keys())
            # What a far larger request doesn't lack is what this one could still draw on.
            greedy = Request(dict.fromkeys(request.quantities(), 10**6), **options)
            stranded += greedy.quantities() - left.shortfall(greedy)
        assert dict(found.limited_by) == limited
        if found.pooled is not None:
            assert found.stranded == stranded
            assert found.pooled == found.copies + Resources(str(stranded)).capacity(
                Request(request.quantities())
            )

    @rule(role=ROLES)
    def sums(self, role):
        agents = [self.cluster[agent_id] for agent_id in self.books]
        for book in ("total", "used", "free"):
            expected = Quantities.sum(getattr(agent, book).non_revocable() for agent in agents)
            assert getattr(self.cluster, book)() == expected
            column = self.cluster.to_columns().get(f"cpus_{book}", np.zeros(len(agents)))
            assert column.tolist() == [getattr(a, book).non_revocable().cpus for a in agents]
        for name in ("cpus", "disk", "ports"):
            unit = 1 if name == "ports" else 0.001
            copies = sum(agent.free.capacity(Request({name: unit}, role=role)) for agent in agents)
            assert self.cluster.available(role).get(name, 0) == pytest.approx(copies * unit)

    @invariant()
    def free_is_total_less_used(self):
        assert len(self.cluster) == len(self.books)
        for agent_id, (total, used) in self.books.items():
            agent = self.cluster[agent_id]
            assert (agent.total, agent.used) == (total, used)
            assert model.of(agent.free) == model.free(model.of(total), model.of(used))


def test_random_changes_and_questions(kernels):
    examples = settings().max_examples // 2
    run_state_machine_as_test(
        Ledger, settings=settings(max_examples=examples, stateful_step_count=30)
    )


_near_a_power = st.builds(
    lambda bits, step: max(2**bits + step, 1), st.integers(0, 62), st.integers(-2, 2)
)


@given(st.lists(_near_a_power | st.integers(1, 2**63 - 1), min_size=1, max_size=6), _near_a_power)
def test_every_amount_up_to_the_limit_is_exact(kernels, sizes, want):
    def text(amount):
        return f"x:{amount // 1000}.{amount % 1000:03}"

    for limit in (2**50 - 1, 2**63 - 1):
        multiples = [amount // want * want + step for amount in sizes for step in (-1, 0)]
        held = [min(max(amount, 0), limit) for amount in sizes + multiples]
        cluster = Cluster({str(number): text(amount) for number, amount in enumerate(held)})
        request = Request(text(want))
        assert cluster.capacity(request).tolist() == [amount // want for amount in held]
        assert cluster.fits(request).tolist() == [amount >= want for amount in held]
        first = next((number for number, amount in enumerate(held) if amount >= want), -1)
        assert cluster.place([request]).positions.tolist() == [first]


@pytest.mark.parametrize("names", [1, 4, 5, 9, 18])
def test_large_scans_match_numpy(kernels, names):
    rng = np.random.default_rng(names)
    rows, wants = rng.integers(0, 400, (names, 9001)), rng.integers(1, 30, (500, names))
    keys = [f"r{number:02}" for number in range(names)]
    cluster = Cluster.from_columns(dict(zip(keys, rows, strict=True)))
    batch = [Request(dict(zip(keys, want.tolist(), strict=True))) for want in wants]
    if names > 16:  # past what the kernels take, so each agent is looked at
        batch = batch[:3]
    expected = [(rows // want[:, None]).min(axis=0) for want in wants[: len(batch)]]
    assert (cluster.capacity(batch[0]) == expected[0]).all()
    assert (cluster.fits(batch[0]) == (expected[0] > 0)).all()
    for threads in (1, 3):
        assert cluster.total_capacities(batch, threads=threads).tolist() == [
            e.sum() for e in expected
        ]


@pytest.mark.parametrize("share_near", [0.01, 0.1, 1])
@pytest.mark.parametrize("names", ["a", "abcde"])
@pytest.mark.parametrize("want", [2, 1024, 31_001, 2**53 + 1])
def test_fits_tells_apart_amounts_that_differ_by_one(kernels, want, names, share_near):
    """Such amounts share a code, so the scan has to look them up, singly or by the run."""
    rng, shape = np.random.default_rng(0), (len(names), 5003)
    wants = want + np.arange(len(names))[:, None] * (want // 1000)
    near = rng.random(shape) < share_near
    rows = np.where(near, wants + rng.integers(-1, 2, shape), 2**60)
    amounts = [[Decimal(amount).scaleb(-3) for amount in row] for row in rows.tolist()]
    cluster = Cluster(
        {
            str(n): Resources(dict(zip(names, held, strict=True)))
            for n, held in enumerate(zip(*amounts, strict=True))
        }
    )
    request = Request({n: Decimal(int(w)).scaleb(-3) for n, (w,) in zip(names, wants, strict=True)})
    expected = (rows >= wants).all(axis=0)
    assert (cluster.fits(request) == expected).all() and 0 < expected.sum() < len(cluster)
    first = int(expected.argmax())
    cluster.claim(str(first), Request(cluster[str(first)].free.quantities()))
    expected[first] = False
    assert (cluster.fits(request) == expected).all()


@pytest.mark.parametrize("names", ["ab", "abcde"])
@pytest.mark.parametrize("policy", ["first_fit", "best_fit", "spread"])
def test_placement_matches_numpy(kernels, policy, names):
    rng = np.random.default_rng(1)
    rows = 2 ** rng.integers(2, 7, (len(names), 4500))  # so that the scores are exact
    rows[:, :4200] //= 4
    wants = rng.integers(1, 40, (1200, len(names))).tolist()
    cluster = Cluster.from_columns(dict(zip(names, rows, strict=True)))
    batch = [Request(dict(zip(names, want, strict=True))) for want in wants]
    placement = cluster.place(batch, policy=policy)
    free = rows.copy()
    for want, chosen in zip(np.array(wants)[:, :, None], placement.positions, strict=True):
        fitting = (free >= want).all(axis=0)
        slack = ((free - want) / rows).sum(axis=0)
        scores = {"first_fit": np.arange(4500), "best_fit": slack, "spread": -slack}[policy]
        assert (chosen >= 0) == fitting.any()
        if chosen >= 0:
            assert fitting[chosen] and scores[chosen] == pytest.approx(scores[fitting].min())
            free[:, chosen] -= want[:, 0]
    assert 0 < placement.placed.sum() < len(wants)


def test_first_fit_finds_the_one_agent_past_a_long_full_stretch(kernels):
    cpus = np.ones(300_000, int)
    cpus[[4096, 262_143, 262_144, 299_999]] = 2
    cluster = Cluster.from_columns({"cpus": cpus})
    assert cluster.place([Request(cpus=2)] * 5).positions.tolist() == [
        4096,
        262_143,
        262_144,
        299_999,
        -1,
    ]
    cluster.release("262144", Resources(cpus=2))
    assert cluster.place([Request(cpus=2)]).ids == ("262144",)


def test_requests_that_differ_in_more_than_amounts_are_placed_apart():
    labelled = "cpus(reservations: [(DYNAMIC,a,ops,{id: 1})]):9"
    cluster = Cluster({"label": labelled, "role": "cpus(a):9", "mem": "mem:9", "open": "cpus:9"})
    batch = [
        Request(cpus=1),
        Request(cpus=1, role="a"),
        Request(cpus=1, role="a", labels={"id": "1"}),
        Request(cpus=1),
        Request(mem=1),
        Request(mem=1, revocable=["mem"]),
    ]
    assert cluster.place(batch).ids == ("open", "role", "label", "open", "mem", None)
    cluster.add("ports", "ports:[1-2]")
    with pytest.raises(ResourceError, match="must be whole"):
        cluster.place([Request(ports=1), Request(ports=1.5)])


def test_a_result_on_huge_pages_matches_numpy(kernels):
    cpus = np.random.default_rng(0).integers(0, 99, 800_001)
    assert (Cluster.from_columns({"cpus": cpus}).capacity(Request(cpus=7)) == cpus // 7).all()
