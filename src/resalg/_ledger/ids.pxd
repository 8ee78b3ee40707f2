# Ids: each slot's agent id, and the way back.


@cython.final
cdef class Ids:
    # It doesn't know who was removed: an id leads to the last slot that had it.

    # The first `numbered` slots have the ids "0", "1", ..., or else those in `numbers`, ascending.
    cdef Py_ssize_t numbered
    cdef Ints numbers
    cdef Objects names  # of the other slots
    # Open addressing over `names`, a tenth of a dict's size: an index plus one, or 0. NULL until
    # the first look-up.
    cdef int32_t* cells
    cdef size_t mask

    cdef inline str at(self, Py_ssize_t slot)
    cdef inline Py_ssize_t number_at(self, Py_ssize_t slot) noexcept
    cdef inline int32_t* cell_of(self, str agent_id) noexcept
    cdef int reserve(self, Py_ssize_t more) except -1
    cdef Py_ssize_t find(self, str agent_id) except -2
    cdef int32_t push(self, str agent_id) noexcept
    cdef void pop(self, int32_t replaced) noexcept
    cdef Ids subset(self, Ints slots)
