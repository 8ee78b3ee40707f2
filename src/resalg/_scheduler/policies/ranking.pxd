# Ranking: what one shape of task would cost Pack on each agent, kept from decision to decision.
#
# It knows only amounts, so it says where to look first and when to stop. The search still decides
# who accepts.


@cython.final
cdef class Ranking:
    # NULL until it is built. Owned. By slot, and infinite where the amounts don't suffice; then the
    # least of each run.
    cdef double* losses
    cdef double* least
    cdef Py_ssize_t runs
    cdef int64_t changes_seen  # of the base view's
    cdef Py_ssize_t scans  # in a row, each within the log's reach of the one before

    cdef int allocate(self, Py_ssize_t slots) except -1
    cdef void drop(self) noexcept
    cdef inline void put(self, Py_ssize_t slot, double loss) noexcept
    cdef inline int search_run(
        self, Search search, Layer layer, Py_ssize_t run, Best* best
    ) except -1
    cdef int find(self, Search search, Layer layer, Best* best) except -1
