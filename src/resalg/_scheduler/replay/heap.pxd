# Heap: jobs by a key, and then by a tie-break.


cdef struct Timed:
    double key
    int32_t tie
    int32_t job


@cython.final
cdef class Heap:
    cdef Timed* items  # owned; the least is first
    cdef Py_ssize_t length
    cdef Py_ssize_t room
    cdef Ints places  # where each job is, for `remove_at`; else None. Heaps may share it.

    cdef inline void put(self, Py_ssize_t at, Timed item) noexcept
    cdef inline int push(self, double key, int32_t tie, int32_t job) except -1
    cdef inline int32_t pop(self) noexcept
    cdef void remove_at(self, Py_ssize_t at) noexcept
    cdef inline void lift(self, Py_ssize_t at, Timed item) noexcept
