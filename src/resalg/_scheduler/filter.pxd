# Filter: where a task may go, apart from its resources. Each rule in rules/ adds its checks.


@cython.final
cdef class Filter:
    cdef list checks  # in order of rank
    cdef Mask gate  # the agents that pass every fixed check and `among`; None if all do
    cdef list limits  # the other checks
    cdef Mask among  # the agents that the caller asks about, or None
    cdef Needs needs  # the task's, or None. They are about room, so no check is about them.

    # What it was made from, and so when it is out of date:
    cdef int64_t taint_changes
    cdef Census census  # None if it needs none
    cdef int64_t generation
    cdef list tags  # the task's
    cdef Py_ssize_t imposed_seen  # how many rules the census had
    cdef Py_ssize_t imposed_nearby  # how many of them were filed under `tags`

    cdef int add(self, Check check, Reason reason) except -1
    cdef int require(self, Mask passing, Reason reason) except -1
    cdef inline void refresh(self) noexcept
    cdef inline uint64_t hopeful(self, Py_ssize_t run, uint64_t bits) noexcept
    cdef inline bint admits(self, Py_ssize_t slot) noexcept
    cdef Mask passing(self, Py_ssize_t slots)
    cdef Check first_against(self, Py_ssize_t slot)
    cdef Filter limited_to(self, Mask among)
    cdef Filter with_own_tallies(self)
    cdef int count_copies(self, Py_ssize_t slot, int64_t copies) except -1
