# Implements policy.pxd.


cdef inline Choice agent_only(Py_ssize_t slot) noexcept:
    return Choice(slot, -1, -1)


@cython.no_gc
cdef class Policy:
    cdef Choice choose(self, Store store, Search search) except *:
        """Among the agents that accept the search's task. Ties go to the earliest."""
        raise NotImplementedError
