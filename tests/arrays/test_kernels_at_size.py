"""Arrays that are long enough for the vector loops, several threads and reused memory."""

import multiprocessing
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from resalg import InvalidResource, Ranges, Request, ResourceArray, Resources, _core

SIZE = 300_017
SAMPLE = [0, 1, 255, 256, 511, 512, 4095, 4096, 16383, 16384, 150_008, 150_009, SIZE - 1]


def cpus(values):
    return ResourceArray.from_columns({"cpus": values})


@pytest.mark.parametrize("most", [50, 2_147_483, 2_147_490, 2**41, 9e15])
@pytest.mark.parametrize("decimals", [0, 3, 4, 9])
def test_doubles_are_rounded_as_one_amount_is(most, decimals):
    numbers = (np.random.default_rng(decimals).random(2000) * most + 0.0005).round(decimals)
    numbers[::700] = 0, -0.0, np.nan
    expected = [Resources(cpus=number) for number in np.nan_to_num(numbers).tolist()]
    assert list(cpus(numbers)) == expected
    assert list(cpus(np.nan_to_num(numbers))) == expected


@pytest.mark.parametrize("number", [0.0005, 0.0015, 2147483.647, 2147483.648, 2**51 / 1000])
def test_doubles_at_an_edge(number):
    near = [np.nextafter(number, 0), number, np.nextafter(number, np.inf)][number == 0.0005 :]
    for each in near:
        assert cpus(np.full(1024, each))[600] == Resources(cpus=each)


@pytest.mark.parametrize(
    "bad", [-1, -0.0004, -5e-324, 0.0004, np.nextafter(0.0005, 0), np.inf, 1e16]
)
def test_the_first_bad_amount_is_named_whichever_thread_finds_it(bad):
    numbers = np.ones(SIZE)
    numbers[[77_777, 250_000]] = bad
    with pytest.raises(InvalidResource, match="column 'cpus', row 77777: "):
        cpus(numbers)


@pytest.mark.parametrize("scale", [1, 40_000, 10**9])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_scalars_against_numpy(scale, is_sorted):
    chance = np.random.default_rng(0)
    a, b = chance.integers(0, 50, (2, SIZE)) * scale
    groups = np.sort(chance.integers(0, 40, SIZE)) if is_sorted else chance.integers(0, 40, SIZE)
    free = np.maximum(a - b, 0)
    assert ((cpus(a) + cpus(b)).column("cpus") == a + b).all()
    assert ((cpus(a) & cpus(b)).column("cpus") == np.minimum(a, b)).all()
    assert (cpus(a).contains(cpus(b)) == (a >= b)).all()
    difference = cpus(a) - cpus(b)
    for _ in range(2):  # it is stored once it has been read often
        assert (difference.capacity(Request(cpus=7 * scale)) == free // (7 * scale)).all()
        assert (difference.column("cpus", by=groups) == np.bincount(groups, free)).all()
        assert (difference.fits(Request(cpus=10**10)) == (free >= 10**10)).all()
    assert (
        (cpus(a) - cpus(b) - cpus(b) + cpus(a)).column("cpus") == np.maximum(free - b, 0) + a
    ).all()


def test_a_sum_that_would_wrap_names_its_row_or_group():
    numbers = np.ones(SIZE, np.int64)
    numbers[[5, SIZE - 5]] = 5 * 10**15
    with pytest.raises(OverflowError, match="row 5: the total of 'cpus' is past"):
        cpus(numbers) + cpus(numbers)
    groups = np.arange(SIZE) * 0 + 3
    for call in (lambda a: a.sum(by=groups), lambda a: a.column("cpus", by=groups)):
        with pytest.raises(OverflowError, match="group 3: the total of 'cpus' is past"):
            call(cpus(numbers))


def random_ports(seed, span, is_normal):
    arrow, chance = pytest.importorskip("pyarrow"), np.random.default_rng(seed)
    counts = chance.integers(0, 4, SIZE)
    offsets = np.r_[0, counts.cumsum()]
    begins = chance.integers(0, span, offsets[-1])
    if is_normal:
        begins += (np.arange(offsets[-1]) - np.repeat(offsets[:-1], counts)) * (span + 20)
    ends = begins + chance.integers(0, 9, len(begins))
    pairs = arrow.StructArray.from_arrays([begins, ends], ["begin", "end"])
    array = ResourceArray.from_columns({"ports": arrow.LargeListArray.from_arrays(offsets, pairs)})
    return array, np.stack([begins, ends], axis=1), offsets


@pytest.mark.parametrize("is_normal", [False, True])
@pytest.mark.parametrize("span", [30, 10**7, 2**60])
def test_ranges_against_single_values(span, is_normal):
    (a, pairs, offsets), (b, _, _) = (random_ports(seed, span, is_normal) for seed in (1, 2))
    rows = SAMPLE + random.Random(0).sample(range(SIZE), 500)
    results = a + b, a - b, a & b, a.contains(b), (a - b).column("ports")
    for row in rows:
        assert a[row].ports == Ranges(pairs[offsets[row] : offsets[row + 1]])
        one, other = a[row], b[row]
        expected = one + other, one - other, one & other, other in one, len((one - other).ports)
        assert tuple(each[row] for each in results) == expected
    groups = np.arange(SIZE) % 300
    chosen = pairs[np.repeat(groups, np.diff(offsets)) == 7].tolist()
    members = {member for first, last in chosen for member in range(first, last + 1)}
    assert list(a.sum(by=groups)[7].ports) == sorted(members)


def test_a_long_list_that_stands_for_every_row_takes_no_room_in_a_short_result():
    comb = Resources(ports=range(0, 2000, 2))
    array = ResourceArray(["ports:[10-12]"] * 3000)
    for result, row in ((array - comb, "ports:[11]"), (comb & array, "ports:[10, 12]")):
        assert set(result) == {Resources(row)} and result.nbytes < 100 * len(array)


def test_memory_that_is_reused_is_no_longer_in_use():
    _core.free_idle_blocks()
    kept = cpus(np.full(SIZE, 1.0))[10:20]
    others = [cpus(np.full(SIZE, float(n))).column("cpus").sum() for n in range(2, 80)]
    assert others == [n * SIZE for n in range(2, 80)] and kept.sum() == Resources(cpus=10)


def total_of(amount):
    return (cpus(np.full(SIZE, amount)) + Resources(cpus=1)).sum().cpus


def test_threads_may_run_kernels_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total_of, range(40))) == [(n + 1) * SIZE for n in range(40)]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_kernels_run_after_a_fork():
    total_of(1)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(total_of, [1, 2]).get(120) == [2 * SIZE, 3 * SIZE]
