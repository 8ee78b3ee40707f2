# View: some agents as one role sees them, with their columns and a log of their recent changes.
#
# A commit only writes to the log. Each column, and each index that a search builds, catches up
# when it is next used, so what nobody asks about costs nothing.


cdef struct Change:
    uint64_t names  # the `name_bit` of each name whose free amount changed; all, for a new total
    int32_t position
    bint may_have_grown  # else something was only taken


@cython.final
cdef class View:
    cdef Agents agents
    cdef Ints slots  # of each position, ascending; None if positions are slots
    cdef str role
    cdef tuple labels
    cdef Py_ssize_t room  # positions in each column
    cdef list columns
    cdef object indexes  # the scheduler's, or None; the ledger only holds them
    cdef Change* log  # owned: a ring of the latest changes
    cdef int64_t log_mask
    cdef int64_t changes  # how many there have ever been

    cdef inline Py_ssize_t size(self) noexcept
    cdef inline Py_ssize_t slot_at(self, Py_ssize_t position) noexcept
    cdef inline Row row_at(self, Py_ssize_t position)
    cdef inline void note(self, Py_ssize_t position, uint64_t names, bint may_have_grown) noexcept
    cdef inline bint remembers(self, int64_t changes_seen) noexcept
    cdef inline Change* change(self, int64_t number) noexcept
    cdef Column column(self, type measure, Kind plain, bint revocable, object detail)
    cdef bint catch_up(self, Column column) except -1
    cdef Column derived(self, type measure, Kind plain, bint revocable, object detail)
    cdef Py_ssize_t column_budget(self) noexcept
    cdef Py_ssize_t stalest(self) except -1
