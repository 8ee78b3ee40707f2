# What a simulation offers to a compiled scheduler in another extension. Its other classes are
# declared where they are defined, and nothing outside can see them.

cimport cython
from libc.stdint cimport int32_t


cdef enum Fate:  # of a job that is stopped
    AFRESH
    RESUMED
    DROPPED


@cython.final
cdef class Events:
    # For a scheduler that chooses the agents itself. Jobs go by their number in the trace, none
    # start together, and each one's estimate is longer than its run time.

    cdef object simulator
    cdef Py_ssize_t size  # the jobs

    # Before any other call. From then on, jobs that end at one instant do so in order of number.
    cdef int take_over(self) except -1
    cdef int hand_back(self) except -1
    # Of the next arrival or end; or infinity.
    cdef double next_time(self) noexcept
    # No later than that.
    cdef void move_to(self, double time) noexcept
    # Each gives the next job that arrives or ends at this instant, or -1. Arrivals come first.
    cdef int32_t take_arrival(self) except -2
    cdef int32_t take_end(self) except -2
    # `pieces` has (slot, Request) for each agent. It raises if the ledger has no room for one.
    cdef int start_on(self, int32_t number, list pieces) except -1
    cdef int cut_short(self, int32_t number, Fate fate) except -1
