# Implements holds.pxd.


@cython.final
@cython.no_gc
@cython.internal
cdef class Holds:
    def __cinit__(self):
        self.ranked, self.by_name = [], {}

    cdef int add(self, Running hold) except -1:
        self.ranked.append((priority_of(hold.task), hold.id))
        self.by_name.setdefault((<TaskBase?>hold.task).name, []).append(hold.id)
        self.is_sorted, self.last_id = False, max(self.last_id, hold.id)
        return 0

    cdef inline bint has(self, Running running) noexcept:
        return is_hold(running.task) and running.id <= self.last_id

    cdef Py_ssize_t count_below(self, int64_t priority) except -1:
        if not self.is_sorted:
            self.ranked.sort()
            self.is_sorted = True
        return bisect_left(self.ranked, (priority,))

    cdef list ids_between(self, Py_ssize_t start, Py_ssize_t stop):
        """In order of priority. The two numbers are from `count_below`."""
        return [hold_id for _, hold_id in self.ranked[start:stop]]
