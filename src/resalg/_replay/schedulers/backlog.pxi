# The jobs that wait, by shape. A pass of easy backfilling looks at shapes, and never at each job.

from resalg._ledger cimport zeroed


@cython.final
@cython.no_gc
cdef class Backlog:
    # One shape's. Its *members* are all the trace's jobs of that shape.

    cdef JobShape shape
    cdef const int32_t* members  # borrowed; in the order that backfilling tries them
    cdef Py_ssize_t size
    cdef double* estimates  # owned: a tree of the least estimate among the members that wait
    cdef Py_ssize_t leaves
    cdef Py_ssize_t first  # the first member that waits, or `size`
    cdef Py_ssize_t family  # its index among the scheduler's
    cdef Py_ssize_t leaf  # in its family's tree
    cdef Py_ssize_t place  # among its family's active backlogs

    def __dealloc__(self):
        PyMem_Free(self.estimates)

    cdef int set_up(self, JobShape shape, const int32_t* members, Py_ssize_t size) except -1:
        self.shape, self.members, self.size, self.first, self.leaves = shape, members, size, size, 1
        while self.leaves < size:
            self.leaves *= 2
        self.estimates = <double*>zeroed(2 * self.leaves, sizeof(double))
        for node in range(2 * self.leaves):
            self.estimates[node] = INFINITY

    cdef inline void set_estimate(self, Py_ssize_t member, double estimate) noexcept:
        """Infinity is for one that doesn't wait."""
        cdef Py_ssize_t node = self.leaves + member
        while node and self.estimates[node] != estimate:
            self.estimates[node] = estimate
            estimate = min(estimate, self.estimates[node ^ 1])
            node >>= 1
        self.first = self.first_from(min(self.first, member))

    cdef inline Py_ssize_t first_from(self, Py_ssize_t member) noexcept:
        return self.first_due_by(member, 0, DBL_MAX)

    cdef Py_ssize_t first_due_by(self, Py_ssize_t member, double now, double time) noexcept:
        """From a member on, the first that waits and would be due by a time; or `size`."""
        cdef Py_ssize_t node = self.leaves + member
        if member >= self.size or not now + self.estimates[1] <= time:
            return self.size
        while not now + self.estimates[node] <= time:
            while node & 1:
                node >>= 1
            if not node:
                return self.size
            node += 1
        while node < self.leaves:
            node = 2 * node + (not now + self.estimates[2 * node] <= time)
        return node - self.leaves
