# victims: the agent where a task can fit at the least cost to tasks of lower priority.
#
# Columns point at candidates, a look at each one's tasks narrows them down, and an Eviction has the
# last word. The answer doesn't depend on which columns there happen to be.


@cython.final
cdef class Preemption:
    cdef Store store
    cdef Request request
    cdef Mask gate
    cdef Eviction eviction
    cdef Ladder ladder
    # The best so far. Until there are victims, the slot is -1 and `highest` is the task's priority.
    cdef Py_ssize_t slot
    cdef list victims
    cdef int64_t highest

    cdef Sieve candidates(self, int64_t rung, Py_ssize_t most)
    cdef bint may_do(self, Py_ssize_t slot, int64_t below, Py_ssize_t most) except -1
    cdef int search_band(self, int64_t floor, int64_t rung) except -1
    cdef bint search_for_fewer(self, int64_t rung, Py_ssize_t most) except -1
    cdef int search(self) except -1
