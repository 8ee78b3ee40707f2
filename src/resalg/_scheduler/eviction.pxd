# Eviction: which of one agent's tasks to stop, so that a task fits there. It really stops them, in
# savepoints, so every rule has its say.


@cython.final
cdef class Eviction:
    cdef Store store
    cdef object task
    cdef Request request
    cdef Py_ssize_t slot

    cdef inline bint fits(self) except -1
    cdef int stop_all(self, list tasks) except -1
    cdef list victims_on(self, Py_ssize_t slot, int64_t below, bint by_size_alone)
    cdef list by_preference(self, int64_t below, bint by_size_alone)
    cdef list relied_on(self, list candidates)
    cdef list victims_among(self, list candidates)
    cdef list needed_of(self, list enough)
    cdef list needed_after(self, list stopped, list rest)
