# Caches: everything that is derived from the rows and tasks. Each part is built when it is first
# needed, and the whole may be dropped at any time.


@cython.final
cdef class Caches:
    cdef Agents agents
    cdef Views views
    cdef Attributes attributes
    cdef Sums running_sums
    cdef Census running_census
    cdef Takens takens
    cdef tuple ids  # by position
    cdef int64_t total_changes
    cdef object scheduler  # or None. The ledger only holds it, and it must not refer back here.

    cdef inline Sums sums(self)
    cdef Census census(self, Tasks tasks)
    cdef void follow_task(self, Py_ssize_t slot, task, bint has_started, Tasks tasks) noexcept
    cdef inline int follow_pieces(self, Py_ssize_t slot, Resources pieces, int sign) except -1
    cdef int follow_row(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1
