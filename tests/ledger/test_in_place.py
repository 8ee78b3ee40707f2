"""Ports that are cut out and put back in place, against a plain set."""

from hypothesis import given
from hypothesis import strategies as st

from resalg import Cluster, Ranges, Request, Resources

TOP = 2**64 - 1
MEMBERS = [*range(12), *range(TOP - 5, TOP + 1)]


@given(
    st.sets(st.sampled_from(MEMBERS), min_size=1),
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 99)), max_size=60),
)
def test_the_free_ports_are_those_that_no_task_has(ports, steps):
    cluster = Cluster({"a": Resources(ports=Ranges(sorted(ports)))})
    free, running = set(ports), []
    for count, pick in steps:
        if count == 0 and running:
            cluster.stop(gone := running.pop(pick % len(running)))
            free |= set(gone.taken.ports)
        elif 0 < count <= len(free):
            running.append(cluster.start(Request(ports=count)))
            assert list(running[-1].taken.ports) == sorted(free)[:count]
            free -= set(running[-1].taken.ports)
        elif count == 0 and free:
            free.remove(port := sorted(free)[pick % len(free)])
            running.append(cluster.start(Request(ports=[port])))
        assert cluster["a"].free.ports == Ranges(sorted(free))
        assert cluster["a"].free.ports.size == cluster.free().get("ports", 0) == len(free)


def test_equal_takes_share_one_value_and_others_dont():
    cluster = Cluster({str(n): "cpus:3; ports:[1-9]" for n in range(400)})
    takens = [cluster.start(Request(cpus=1, ports=1)).taken for _ in range(1200)]
    assert [list(taken.ports) for taken in takens] == [[1], [2], [3]] * 400
    assert len(set(map(id, takens[-90:]))) < 90
