"""Request, and fits, take, take_each, shortfall and capacity."""

import pickle

import model
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import blocks, disk_wants, request_arguments, requests, resources

import resalg
from resalg import (
    Block,
    ExistingVolume,
    InsufficientResources,
    InvalidResource,
    PathDisk,
    Quantities,
    Ranges,
    Request,
    ResourceError,
    Resources,
    WholeDisk,
)

PLENTY = Resources("cpus:20; mem:20; disk:9; ports:[0-25]; devices:{a, b, c}; disk[PATH:/p]:9")
offers = resources(12) | resources(12).map(lambda held: held + PLENTY)


def repeated_takes(offer, request):
    """How many succeed in a row, or None if they never run out."""
    for copies in range(100_000):
        if not offer.fits(request):
            return copies
        before, (_, offer) = offer, offer.take(request)
        if offer == before:
            return None
    raise AssertionError("too many copies for this check")


def check_capacity(offer, request):
    expected = repeated_takes(offer, request)
    if expected is None:
        with pytest.raises(ResourceError, match="consumes nothing"):
            offer.capacity(request)
    else:
        assert offer.capacity(request) == expected


@given(offers, request_arguments())
def test_take_matches_the_model(offer, arguments):
    wants, options = arguments
    request, expected = Request(*wants, **options), model.Taking(model.of(offer), wants, **options)
    missing = {name: amount / 1000 for name, amount in expected.missing.items()}
    assert dict(offer.shortfall(request)) == missing
    assert offer.fits(request) == (not missing)
    if missing:
        with pytest.raises(InsufficientResources) as caught:
            offer.take(request)
        assert dict(caught.value.missing) == missing
        assert all(f"{name}: wanted" in str(caught.value) for name in missing)
    else:
        taken, rest = offer.take(request)
        assert (model.of(taken), model.of(rest)) == (expected.taken, expected.rest)
        assert offer.take_each([request]) == ([taken], rest)


@given(
    st.dictionaries(st.sampled_from(["*", "a", "b"]), st.sets(st.sampled_from("pqrstuvw"))),
    st.lists(st.tuples(st.integers(1, 3), st.sampled_from(["*", "a", "b"])), max_size=5),
)
def test_take_each_from_sets_equals_taking_in_turn(sets, counts):
    offer = rest = Resources.sum(
        Resources(f"d({role}):{{{','.join(members)}}}") for role, members in sets.items() if members
    )
    wanted, pieces = [], []
    for count, role in counts:
        if rest.fits(request := Request({"d": count}, role=role)):
            taken, rest = rest.take(request)
            wanted.append(request)
            pieces.append(taken)
    together, left = offer.take_each(wanted)
    assert (together, left) == (pieces, rest)
    assert all(type(entry.value) is frozenset for held in (*together, left) for entry in held)


@given(offers, requests())
def test_taken_meets_the_request_and_nothing_is_lost(offer, request):
    if offer.fits(request):
        taken, rest = offer.take(request)
        assert taken.fits(request) and taken.contains(request.quantities())
        assert (taken.non_shared() + rest).scalars() == offer.scalars()
        for name in ("ports", "devices"):
            assert (taken + rest).get(name) == offer.get(name)
            assert set(taken.get(name) or ()).isdisjoint(rest.get(name) or ())
            if offer.quantities().get(name) == len(offer.get(name) or ()):  # none is listed twice
                assert (taken + rest).named(name) == offer.named(name)


@given(offers, requests())
def test_capacity_equals_repeated_take(offer, request):
    check_capacity(offer, request)


@given(
    st.lists(
        st.tuples(st.sampled_from(["*", "a"]), st.integers(0, 900), st.integers(0, 400)), max_size=4
    ),
    st.lists(blocks, min_size=1, max_size=3),
    st.integers(0, 5),
)
def test_capacity_of_mixed_blocks(spans, wanted, count):
    text = ";".join(f"ports({role}):[{first}-{first + size}]" for role, first, size in spans)
    check_capacity(Resources(text), Request(*wanted, ports=count, role="a"))


@given(
    st.lists(st.integers(1, 600), max_size=4), st.lists(st.integers(1, 40), min_size=1, max_size=4)
)
def test_capacity_of_path_disks(rooms, sizes):
    offer = Resources(";".join(f"disk[PATH:/{n}]:{room}" for n, room in enumerate(rooms)))
    check_capacity(offer, Request(*map(PathDisk, sizes)))


@given(resources(25, names=("disk",)), requests(disk_wants))
def test_capacity_of_disks_and_volumes(offer, request):
    check_capacity(offer + offer + offer, request)


@pytest.mark.parametrize(
    ("offer", "wants", "copies"),
    [
        ("cpus:9e15; cpus(a):9e15", ["cpus:0.001"], 18 * 10**18),
        ("ports:[0-18446744073709551615]", ["ports:1"], 2**64),
        (f"ports:[0-{2**60 - 1}]", [Block("ports", 3, align=8)], 2**57),
        (f"ports:[0-{5 * 2**50 - 1}]", [Block("ports", 4, align=4), "ports:1"], 2**50),
        (f"ports:[0-{2**60 - 1}]", [Block("ports", 4, align=8), "ports:1"], 2**57),
        (f"ports:[0-{5 * 10**15 - 1}]", [Block("ports", 3), Block("ports", 2)], 10**15),
        ("disk[MOUNT]:5<1000000000000>", [WholeDisk(5), WholeDisk(1)], 5 * 10**11),
        ("disk[PATH:/a]:3e12; disk[PATH:/b]:6e12", [PathDisk(2), PathDisk(1)], 3 * 10**12),
    ],
)
def test_capacity_does_not_take_copies_one_by_one(offer, wants, copies):
    assert Resources(offer).capacity(Request(*wants, role="a")) == copies


@given(requests(max_size=5))
def test_a_request_round_trips(request):
    for twin in (eval(repr(request), vars(resalg).copy()), pickle.loads(pickle.dumps(request))):
        assert twin == request and hash(twin) == hash(request)


def test_wants_add_up_and_the_name_is_only_a_label():
    request = Request(
        "cpus:1; ports:[80]; gpus:0", {"cpus": 1}, Block("ports", 4), ports=2, name="x"
    )
    assert request.quantities() == Quantities(cpus=2, ports=7)
    assert request == Request(Block("ports", 4), "ports:2; ports:[80]; cpus:2") != Request(cpus=2)
    assert pickle.loads(pickle.dumps(request)).name == eval(repr(request)).name == "x"
    assert Request(Quantities(mem=5), revocable="mem") == Request(mem="5Mi", revocable=["mem"])


def test_the_most_specific_reservation_goes_first():
    offer = Resources("cpus:9; cpus(a):1; cpus(a/b):1; cpus(a/b/c):1; cpus(ab):1")
    assert str(offer.take(Request(cpus=1.5, role="a/b"))[0]) == "cpus(a):0.5; cpus(a/b):1"


def test_a_member_under_two_roles_is_handed_out_once():
    offer, request = (
        Resources("ports:[80]; ports(a):[80]; ports(b):[80]"),
        Request(ports=1, role="a"),
    )
    assert offer.take(request) == (Resources("ports(a):[80]"), Resources())
    assert offer.capacity(request) == 1


def test_take_each_serves_larger_disks_first_and_is_all_or_nothing():
    offer = Resources("disk[PATH:/a]:10; disk[PATH:/b]:11")
    small, large = Request(PathDisk(5)), Request(PathDisk(10))
    taken, rest = offer.take_each([small, small, large])
    assert [str(piece) for piece in taken] == ["disk[PATH:/b]:5"] * 2 + ["disk[PATH:/a]:10"]
    with pytest.raises(InsufficientResources, match="wanted 25"):
        offer.take_each([large, large, small])
    assert rest.disk == 1 and offer.take_each([]) == ([], offer)


def test_a_refusal_says_what_is_there_but_out_of_reach():
    offer = Resources(
        "cpus:1; cpus(b):2; cpus{REV}:3; cpus(reservations: [(DYNAMIC,a,{id: 1})]):4; "
        "disk:100; disk[MOUNT:/m]:900; disk(a)[v:d]:7; ports:[1-2]"
    )
    with pytest.raises(InsufficientResources) as caught:
        offer.take(Request("ports:[2-3]", cpus=5, disk=500, role="a"))
    assert str(caught.value) == (
        "not enough cpus: wanted 5, available 1, short by 4 (3 more is revocable, 4 more is in a "
        "labelled reservation, 2 more is reserved for 'b'); disk: wanted 500, available 100, short "
        "by 400 (900 more is on a MOUNT disk, 7 more is in a persistent volume); ports: wanted 2 "
        "(exactly [2-3]), available 2, short by 1"
    )
    twin = pickle.loads(pickle.dumps(caught.value))
    assert (str(twin), twin.missing) == (str(caught.value), Quantities(cpus=4, disk=400, ports=1))


def test_exact_members_do_not_match_another_type():
    for offer in ("ports:100", "ports:{a}"):
        assert Resources(offer).shortfall(Request(Block("ports", 2), ports=[1])) == Quantities(
            ports=3
        )


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: Request(cpu=1), TypeError, "cpu"),
        (lambda: Request(None), TypeError, "None"),
        (lambda: Request("cpus(a):1"), InvalidResource, "role="),
        (lambda: Request(role="a b"), InvalidResource, "role"),
        (lambda: Request(revocable=True), TypeError, "names"),
        (lambda: Request(ports=(1, 5)), InvalidResource, "ambiguous"),
        (lambda: Request("x:[1]; x:{a}"), InvalidResource, "both"),
        (lambda: Request("x:9e15; x:9e15"), OverflowError, "x"),
        (lambda: Block("ports", 0), InvalidResource, "at least 1"),
        (lambda: Block("ports", 1, align=1.5), TypeError, "integer"),
        (lambda: WholeDisk(1, type="PATH"), InvalidResource, "MOUNT"),
        (lambda: PathDisk(0), InvalidResource, "above 0"),
        (lambda: ExistingVolume(None), TypeError, "None"),
        (lambda: PLENTY.fits(Request(cpus=99, ports=1.5)), InvalidResource, "whole"),
        (lambda: PLENTY.take(Request(ports=0.5)), InvalidResource, "whole"),
        (lambda: PLENTY.capacity(Request(cpus=0)), ResourceError, "consumes nothing"),
        (lambda: PLENTY.take(PLENTY), TypeError, "Request"),
    ],
)
def test_bad_requests(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_fixed_ports_counts_and_aligned_blocks_together():
    offer = Resources("ports:[80, 100-110]; ephemeral_ports:[1000-4000]; devices:{b, a, c}")
    request = Request(
        "ports:[100]; devices:1; devices:{a}", Block("ephemeral_ports", 1024, align=1024), ports=2
    )
    taken, _ = offer.take(request)
    assert taken.ports == Ranges([80, 100, 101]) and taken.get("devices") == {"a", "b"}
    assert taken.ephemeral_ports == Ranges([(1024, 2047)])


def test_a_refusal_blames_a_reservation_only_for_what_it_holds():
    offer = Resources("ports(a):[1-5]; ports:[90-99]")
    for port, ending in ((80, "short by 1"), (3, "(1 more is reserved for 'a')")):
        with pytest.raises(InsufficientResources) as caught:
            offer.take(Request(ports=[port]))
        assert str(caught.value).endswith(ending)
    with pytest.raises(OverflowError):
        offer.shortfall(Request(ports=range(2**64)))


@pytest.mark.heavy
def test_capacity_of_awkward_blocks_on_every_port():
    offer = Resources("ports:[0-65535]")
    assert offer.capacity(Request(Block("ports", 2, align=4), Block("ports", 1))) == 16384
    twice = offer + Resources("ports(a):[2000]")
    assert twice.capacity(Request(Block("ports", 1, align=2), role="a")) == 32768


@pytest.mark.parametrize("repeat", ["", "; p:[0]"])
def test_members_spread_over_many_reservations(repeat):
    offer = Resources(
        ";".join(f"p(reservations: [(DYNAMIC,a,{n})]):[{n}]" for n in range(40)) + repeat
    )
    taken, rest = offer.take(Request("p:[5]; p:38", role="a"))
    assert taken.get("p").size == 39 and rest.get("p") == Ranges([range(40)]) - taken.get("p")


def test_long_refusals_are_cut_short_and_name_profiles():
    offer = Resources(";".join(f"disk[PATH(,,p{n})]:1" for n in range(10)))
    with pytest.raises(InsufficientResources, match="with profile 'p0'.*and 2 more"):
        offer.take(Request(disk=1))
