# Cells: the parts of an agent, such as its NUMA nodes. The one-agent rules of `within`.
#
# A *cell* is a tuple with its members of each of its level's names: a Ranges, a frozenset or None.
# Cells keep no books of their own: what is free in one is what is free on the agent and among its
# members.


@cython.final
cdef class Level:
    # It never changes, and agents that are built alike share it.

    cdef str name
    cdef tuple names  # the plain kinds that any of its cells lists
    cdef tuple cells  # no two have a member in common
    cdef tuple listed  # the cells as Resources

    cdef inline Py_ssize_t place_of(self, Kind plain) noexcept


@cython.final
cdef class Needs:
    # What a task needs of an agent besides room for its request. Most tasks have None.

    cdef tuple shares  # of Share; it may be empty
    cdef str within  # a level's name, or None
    # For `CellRoom` columns: the detail of one without conditions; and None or (plain kind, detail,
    # amount) for one that asks for everything in the same cell.
    cdef tuple plain_detail
    cdef tuple joint_term
    cdef Request joint_covers  # the task's request, if that term has its amounts unrounded
