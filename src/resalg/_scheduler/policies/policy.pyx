# Policy: what each way of choosing an agent fills in.
#
# A Policy is the caller's argument, and may serve many clusters. What it learns about one cluster
# goes in a class of its own, which that cluster's Scheduler holds and nothing else reads.

cdef struct Choice:
    Py_ssize_t slot  # -1 if the task fits nowhere
    Py_ssize_t share  # the index of the task's share whose device was chosen too, or -1
    int64_t room  # on that device; WHOLE for a new one


cdef inline Choice agent_only(Py_ssize_t slot) noexcept:
    return Choice(slot, -1, -1)


@cython.no_gc
cdef class Policy:
    cdef Choice choose(self, Store store, Search search) except *:
        """Among the agents that accept the search's task. Ties go to the earliest."""
        raise NotImplementedError
