# Search: one decision's request and filter, and a walk over the agents that accept them.
# Policies choose among those agents.


@cython.final
cdef class Search(Sieve):
    cdef Py_ssize_t glance_at  # unless -1, scoring begins at this block and ends at its first find
    cdef Plan plan
    cdef Filter allowed
    cdef Py_ssize_t work  # for check_interrupt
    cdef Shortlist shortlist  # this and `refusals` are of the walk that is under way
    cdef Py_ssize_t refusals

    cdef inline bint accepts(self, Layer layer, Py_ssize_t position) except -1
    cdef bint row_accepts(self, Layer layer, Py_ssize_t position) except -1
    cdef int begin(self, Layer layer, Py_ssize_t start, Py_ssize_t stop_slot) except -1
    cdef Py_ssize_t next_position(self) except -2
    cdef int learn_from_refusal(self, Py_ssize_t position) except -1
    cdef inline int end(self) except -1
