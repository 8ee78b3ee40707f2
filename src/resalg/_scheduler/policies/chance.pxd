# Chance: a scheduler that can't be predicted, for playing changes out.


@cython.final
cdef class Chance(Policy):
    # Unlike the other policies it changes with each choice, so each run has its own.

    cdef uint64_t state
    cdef Policy usual
    cdef bint glances
    cdef uint64_t care  # how many choices in 2^32 go by the usual policy

    cdef inline uint64_t below(self, uint64_t limit) noexcept
    cdef Py_ssize_t any_in(self, Search search, Layer layer) except -2
