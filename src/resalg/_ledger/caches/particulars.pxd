# Columns for wants that are more than an amount: fixed members and disks.


@cython.final
cdef class NthDisk(Column):
    # The largest size of which the agent could serve n like disks. `detail` is (sort, n).
    #
    # A request's n-th largest want of a sort of disk needs at least that. For whole disks, and for
    # a single PATH disk, nothing more is needed. With n = 0 it is the sum of their room instead.
    pass


cdef class ListColumn(Column):
    # A short list for each agent, so that a question need not visit the rows.
    #
    # Each of `amounts` has the list's start in the arena, and above 32 bits its length. A list that
    # changes is written anew at the end.

    cdef char* arena  # owned; items take 16 bytes
    cdef Py_ssize_t arena_length
    cdef Py_ssize_t arena_room
    cdef Py_ssize_t live

    @cython.final
    cdef void* space_for(self, Py_ssize_t count) except NULL

    @cython.final
    cdef void assign(self, Py_ssize_t position, Py_ssize_t count) noexcept

    @cython.final
    cdef inline const void* list_at(self, Py_ssize_t position, Py_ssize_t* count) noexcept

    cdef int64_t copies_at(self, Py_ssize_t position, object wanted) noexcept


@cython.final
cdef class RangeLists(ListColumn):
    # The intervals that fixed members could come from. What is wanted is a Ranges.
    pass


@cython.final
cdef class DiskLists(ListColumn):
    # The disks of the sort `detail`. What is wanted is a tuple of equal disks.
    pass
