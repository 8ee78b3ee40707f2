# What a proof may assume of resources: when it matters which of some tasks starts first.
#
# Plain amounts add up the same in any order, under any roles. But a task that is given the lowest
# port, the fullest device or some disk may be given just what a later one needed.


@cython.final
cdef class Contest:
    # How some tasks want one name.

    cdef set ways  # each distinct want or share
    cdef set rights  # each distinct (role, labels)
    cdef bint is_picked  # some task is given particular members, disks or devices
    cdef bint has_shares

    cdef int add(self, Request alone, int64_t share, bint is_picked) except -1
    cdef bint depends_on_order(self, bint has_members) except -1
