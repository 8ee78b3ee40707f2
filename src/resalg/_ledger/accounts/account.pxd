# Account: one node of the tree. Its settings and `started` are the truth. The rest follows from the
# tasks, and is counted again if it is lost.


cdef struct Use:
    wide amount  # in millionths, as is `total`, since shares are
    PyObject* plain  # owned
    double total  # the cluster's, when it was last looked up
    int64_t guarantee  # in thousandths, as is `limit`
    int64_t limit  # or NO_LIMIT


@cython.final
cdef class Account:
    # The AccountBook, or after a removal the journal, keeps each one alive.

    cdef PyObject* parent  # borrowed; NULL for the root
    cdef Use* uses  # owned, and in order of the address of `plain`
    cdef int32_t use_count
    cdef int32_t use_room
    cdef int32_t seat  # in its parent's knockout
    cdef bint is_waiting
    cdef bint has_a_guarantee
    # The plain kinds that its next task asks for, or None for all; and likewise for that of its
    # fairest waiting descendant, or of itself, as of its last stand.
    cdef tuple asks
    cdef tuple next_asks
    cdef double weight
    cdef int64_t started  # under it, ever
    cdef Py_ssize_t tasks  # that run under it
    # Both are None until it has had a child. From then on `own` stands for its own tasks, as one
    # more child with the same path. That one is in no book.
    cdef Knockout children
    cdef Account own
    cdef str path
    cdef Packed limit  # Limits
    cdef Quantities guarantee
    cdef uint64_t initials
    cdef dict volumes  # (slot, kind) of a shared one to how many tasks use it; None if it has none
    cdef dict handles  # of its own tasks, by id; None unless the book `lists_tasks`

    cdef inline Use* find(self, PyObject* plain) noexcept
    cdef inline Use* use_of(self, PyObject* plain, dict totals) except NULL
    cdef Use* new_use(self, PyObject* plain, dict totals) except NULL
    cdef int apply_bounds(self, dict totals) except -1
    cdef void forget_use(self) noexcept
    cdef int count_volume(self, Py_ssize_t slot, Entry* volume, int step) except -2
    cdef inline void count_starts(self, int64_t starts) noexcept
    cdef inline double share(self, tuple names) noexcept
    cdef inline double part_of_guarantee(self, tuple names) noexcept
    cdef inline void set_waiting(self, object waiting) noexcept
    cdef inline object waiting(self)
    cdef inline bint is_in_the_running(self) noexcept
    cdef inline bint take_stand(self) noexcept
    cdef inline void restand(self) noexcept
    cdef inline Account own_part(self)
    cdef int become_a_parent(self) except -1
    cdef list with_descendants(self)
    cdef Quantities used(self)
    cdef dict headroom(self)
