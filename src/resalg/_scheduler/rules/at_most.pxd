# AtMost: the task joins no domain that already has so many of the tasks that it seeks.


@cython.final
cdef class AtMostRule(CeilingRule):
    # It binds only its own task, so a counted task may start later though not earlier.

    cdef Sought sought
    cdef int64_t most
