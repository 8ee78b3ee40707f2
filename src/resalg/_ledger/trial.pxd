# Trial: a savepoint that holds the lock until it ends, and is then rolled back unless it commits.


@cython.final
cdef class Trial:
    cdef Guard guard
    cdef Py_ssize_t depth
    cdef uint64_t savepoint  # 0 unless it is open

    cdef int lock(self) except -1
    cdef void end(self) noexcept


@cython.final
cdef class AllOrNothing:
    # For `with`: the changes inside are kept, unless it ends in an error.
    #
    # It leaves its notes in the journal for the next call to clear. Clearing them here would take
    # long enough for a Ctrl-C to arrive after the last chance to undo.

    cdef Store store
    cdef Py_ssize_t depth
