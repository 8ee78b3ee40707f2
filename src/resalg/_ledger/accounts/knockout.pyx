# Implements knockout.pxd.

cdef extern from "stdlib.h":
    void sort_with_the_gil "qsort"(
        void*, size_t, size_t, int (*)(const void*, const void*) noexcept
    )

cdef uint64_t NOT_WAITING = ALL_BITS, NOT_SHORT = <uint64_t>1 << 63


cdef inline bint is_fairer(const Standing* a, const Standing* b) noexcept:
    if a.rank != b.rank or a.rank == NOT_WAITING:
        return a.rank < b.rank
    if a.started != b.started:
        return a.started < b.started
    if a.initials != b.initials:
        return a.initials < b.initials
    return compare_text((<Account>a.account).path, (<Account>b.account).path) < 0


cdef int fairer_first(const void* a, const void* b) noexcept:
    return is_fairer(<Standing*>b, <Standing*>a) - is_fairer(<Standing*>a, <Standing*>b)


@cython.final
@cython.no_gc
@cython.internal
cdef class Knockout:
    def __cinit__(self):
        self.spare = Ints()

    def __dealloc__(self):
        PyMem_Free(self.seats)
        PyMem_Free(self.winners)

    cdef int reserve(self) except -1:
        """Make sure of a spare seat."""
        cdef Py_ssize_t room = max(2 * self.room, 2), seat
        if self.spare.length:
            return 0
        self.spare.reserve(room)
        self.seats = <Standing*>resized(self.seats, room, sizeof(Standing))
        self.winners = <int32_t*>resized(self.winners, 2 * room, sizeof(int32_t))
        for seat in reversed(range(self.room, room)):
            self.seats[seat] = Standing(NOT_WAITING, 0, 0, NULL)
            self.spare.append(seat)
        self.room = room
        self.replay_all()
        return 0

    cdef int32_t join(self, Account account) noexcept:
        """There must be a spare seat."""
        self.spare.length -= 1
        cdef int32_t seat = self.spare.items[self.spare.length]
        self.seats[seat] = Standing(NOT_WAITING, 0, account.initials, <PyObject*>account)
        return seat

    cdef void leave(self, int32_t seat) noexcept:
        self.seats[seat] = Standing(NOT_WAITING, 0, 0, NULL)
        self.replay(seat)
        self.spare.items[self.spare.length] = seat
        self.spare.length += 1

    cdef inline void replay(self, int32_t seat) noexcept:
        """After its standing has changed."""
        cdef Py_ssize_t match = self.room + seat
        cdef int32_t winner = seat, rival
        while match > 1:
            rival = self.winners[match ^ 1]
            winner = rival if is_fairer(self.seats + rival, self.seats + winner) else winner
            match >>= 1
            if self.winners[match] == winner and winner != seat:
                return
            self.winners[match] = winner

    cdef void replay_all(self) noexcept:
        cdef Py_ssize_t match
        cdef int32_t a, b
        for match in range(self.room):
            self.winners[self.room + match] = <int32_t>match
        for match in reversed(range(1, self.room)):
            a, b = self.winners[2 * match], self.winners[2 * match + 1]
            self.winners[match] = b if is_fairer(self.seats + b, self.seats + a) else a

    cdef inline Standing* best(self) noexcept:
        return self.seats + self.winners[1]

    cdef inline Py_ssize_t count(self) noexcept:
        return self.room - self.spare.length

    cdef list accounts(self):
        cdef Py_ssize_t seat
        return [
            <Account>self.seats[seat].account for seat in range(self.room)
            if self.seats[seat].account != NULL
        ]

    cdef list waiting_in_order(self):
        cdef Standing* waiting = <Standing*>zeroed(self.room, sizeof(Standing))
        cdef Py_ssize_t count = 0, i
        for i in range(self.room):
            if self.seats[i].rank != NOT_WAITING:
                waiting[count] = self.seats[i]
                count += 1
        sort_with_the_gil(waiting, count, sizeof(Standing), fairer_first)
        try:
            return [<Account>waiting[i].account for i in range(count)]
        finally:
            PyMem_Free(waiting)
