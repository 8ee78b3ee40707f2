# Ranking: what one shape of task would cost Pack on each agent, kept from decision to decision.
#
# It knows only amounts, so it says where to look first and when to stop. The search still decides
# who accepts.


@cython.final
@cython.no_gc
@cython.internal
cdef class Ranking:
    # NULL until it is built. Owned. By slot, and infinite where the amounts don't suffice; then the
    # least of each run.
    cdef double* losses
    cdef double* least
    cdef Py_ssize_t runs
    cdef int64_t changes_seen  # of the base view's
    cdef Py_ssize_t scans  # in a row, each within the log's reach of the one before

    def __dealloc__(self):
        PyMem_Free(self.losses)

    cdef int allocate(self, Py_ssize_t slots) except -1:
        cdef Py_ssize_t i
        self.runs = (slots + 63) >> 6
        self.losses = <double*>zeroed(65 * self.runs, sizeof(double))
        self.least = self.losses + 64 * self.runs
        for i in range(65 * self.runs):
            self.losses[i] = INFINITY
        return 0

    cdef void drop(self) noexcept:
        PyMem_Free(self.losses)
        self.losses, self.scans = NULL, 0

    cdef inline void put(self, Py_ssize_t slot, double loss) noexcept:
        cdef double old = self.losses[slot], least = self.least[slot >> 6]
        cdef Py_ssize_t i
        self.losses[slot] = loss
        if old == least and loss > old:
            for i in range(slot & ~63, (slot | 63) + 1):
                loss = min(loss, self.losses[i])
            self.least[slot >> 6] = loss
        elif loss < least:
            self.least[slot >> 6] = loss

    cdef inline int search_run(
        self, Search search, Layer layer, Py_ssize_t run, Best* best
    ) except -1:
        cdef Py_ssize_t slot
        for slot in range(64 * run, min(64 * run + 64, layer.size)):
            if beats(self.losses[slot], slot, best) and layer.has_enough(slot):
                if search.accepts(layer, slot):
                    best[0] = Best(self.losses[slot], slot)
        return 0

    cdef int find(self, Search search, Layer layer, Best* best) except -1:
        """In a dense layer. The most promising run comes first, and usually rules out the rest."""
        cdef Py_ssize_t first = 0, run
        if not self.runs:
            return 0
        for run in range(self.runs):
            first = run if self.least[run] < self.least[first] else first
        self.search_run(search, layer, first, best)
        for run in range(self.runs):
            if run != first and beats(self.least[run], 64 * run, best):
                self.search_run(search, layer, run, best)
        return 0
