# Sieve: a walk, in order, over the agents that have enough in each of a layer's columns.


cdef class Sieve:
    cdef Layer layer
    cdef Walk walk
    cdef uint64_t unvisited  # in the walk's current run
    cdef Py_ssize_t stop  # a position
    cdef Mask gate  # keeps alive what the walk points to
    cdef Filter pruning  # whose limits skip agents early, or None

    @cython.final
    cdef inline int sift(
        self, Layer layer, Mask gate, Py_ssize_t start, Py_ssize_t stop_slot
    ) except -1

    @cython.final
    cdef inline Py_ssize_t next_with_enough(self) noexcept
