# explain: what stops the next copy, once as many as fit have started.


@cython.final
cdef class Reckoning:
    # The sums behind an explanation.

    cdef Store store
    cdef Request request
    cdef Overhead overhead
    cdef const int64_t* copies  # by slot; borrowed
    cdef Mask unblamed  # the agents that nothing has refused yet
    cdef dict refused
    cdef dict limited
    cdef list stranded  # by want

    cdef int blame(self, Filter allowed, bint before_resources) except -1
    cdef int blame_overhead(self) except -1
    cdef Mask blame_shares(self, tuple shares)
    cdef int blame_cells(self, Needs needs) except -1
    cdef int blame_columns(self, Plan plan) except -1
    cdef int blame_rows(self) except -1
