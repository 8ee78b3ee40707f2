# Holds: an index of the tasks that only keep room for a waiting task, such as a nominated pod's.


@cython.final
cdef class Holds:
    # It is filled while a store is built and never changes after, so copies share it.
    #
    # A hold stays listed once it has stopped.

    cdef list ranked  # (priority, id)
    cdef bint is_sorted
    cdef dict by_name  # to a list of ids
    cdef int64_t last_id

    cdef int add(self, Running hold) except -1
    cdef inline bint has(self, Running running) noexcept
    cdef Py_ssize_t count_below(self, int64_t priority) except -1
    cdef list ids_between(self, Py_ssize_t start, Py_ssize_t stop)
