# Journal: what to undo, back to each open savepoint. Store writes it and plays it back.


cdef enum Step:
    ROW_REPLACED  # `subject` is the row that was there
    ROW_TOUCHED  # the same, but the table described it
    SLOT_ADDED  # `detail` is for Ids.pop
    TASK_STARTED  # `subject` is the Running, here and next
    TASK_STOPPED
    EXCLUSION_ENDED  # `subject` is (id, why)
    ACCOUNT_ADDED  # `subject` is the Account, here and next; `detail` is whether it had a key
    ACCOUNT_REMOVED
    ACCOUNT_SET  # `subject` is (the Account, its settings before)


cdef struct Note:
    Step step
    int32_t slot
    int32_t detail


cdef struct Savepoint:
    uint64_t number  # unique in the process, since copies of a cluster share rows
    Py_ssize_t length  # of the journal when it was opened


@cython.final
cdef class Journal:
    cdef Note* notes  # owned, and as long as `subjects`
    cdef Objects subjects
    cdef Py_ssize_t room
    cdef Savepoint* savepoints  # owned
    cdef Py_ssize_t depth
    cdef Py_ssize_t depth_room

    cdef inline uint64_t savepoint(self) noexcept
    cdef inline int reserve(self, Py_ssize_t more) except -1
    cdef inline void note(self, Step step, Py_ssize_t slot, subject, int32_t detail) noexcept
    cdef Py_ssize_t open(self) except -1
    cdef void keep(self, Py_ssize_t depth) noexcept
