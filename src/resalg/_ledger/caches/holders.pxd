# Holders: the few agents that have something, such as a reservation for a role.
#
# It may overstate: an agent stays listed after it has lost the thing, which changes no answer.


@cython.final
cdef class Segment:
    # Some of the holders of one thing. Once it has views, its slots never change.
    #
    # A newcomer gets a segment of its own, and segments of like size merge. So there are few, and
    # each agent's columns are derived only a logarithmic number of times.

    cdef Ints slots  # ascending
    cdef Segment earlier  # a larger one, or None
    cdef dict views  # by (role, labels); None until there is one
    cdef View last_view  # the one of them that was asked for last

    cdef Py_ssize_t count(self) noexcept
    cdef bint has(self, Py_ssize_t slot) noexcept


cdef class Holders:
    cdef dict by_key  # to a Segment or, to save memory while there is one holder, its slot
    cdef Py_ssize_t listed  # how many slots in all
    cdef Py_ssize_t most_listed  # past this, too many may be out of date

    cdef int read(self, Py_ssize_t slot, Resources total) except -1
    cdef int read_all(self, Agents agents) except -1
    cdef int read_slot(self, Agents agents, Py_ssize_t slot) except -1

    @cython.final
    cdef Segment of(self, object key)

    @cython.final
    cdef int add(self, object key, Py_ssize_t slot) except -1


@cython.final
cdef class Reservations(Holders):
    # By role for unlabelled reservations, by each (key, value) for the others, and by volume.

    cdef set member_names  # the plain kinds of ranges and sets


@cython.final
cdef class NameHolders(Holders):
    # By plain kind.
    pass
