# Knockout: which of an account's children is the fairest, in O(log children) a change.
#
# Unlike in a heap nobody moves, and a change replays only its own matches.


cdef struct Standing:
    # They are compared field by field, and the least is the fairest. NOT_WAITING is the last rank.
    uint64_t rank  # a double's bits: its part of its guarantee, or its share with NOT_SHORT
    int64_t started
    uint64_t initials  # the first bytes of the path's last part, which settle most ties
    PyObject* account  # borrowed; NULL if the seat is spare


@cython.final
cdef class Knockout:
    cdef Standing* seats  # owned
    cdef int32_t* winners  # owned. Match 1 is the final, and `room + seat` is a seat on its own.
    cdef Py_ssize_t room  # a power of two
    cdef Ints spare  # it has room for every seat, so leaving can't fail

    cdef int reserve(self) except -1
    cdef int32_t join(self, Account account) noexcept
    cdef void leave(self, int32_t seat) noexcept
    cdef inline void replay(self, int32_t seat) noexcept
    cdef void replay_all(self) noexcept
    cdef inline Standing* best(self) noexcept
    cdef inline Py_ssize_t count(self) noexcept
    cdef list accounts(self)
    cdef list waiting_in_order(self)
