# Eviction: which of one agent's tasks to stop, so that a task fits there.


@cython.final
cdef class Eviction(Sparing):
    cdef object task
    cdef Request request
    cdef Account account  # whose limits count, or None
    cdef Py_ssize_t slot

    cdef list victims_on(self, Py_ssize_t slot, int64_t below, bint by_size_alone)
    cdef list by_preference(self, int64_t below, bint by_size_alone)
    cdef list relied_on(self, list candidates)
