# Placer: the one way that several tasks are placed. `place`, gangs and planning all use it.
#
# It works inside a savepoint of the caller's, who rolls back to that if anything here raises.


@cython.final
cdef class Placer:
    # It starts each Task, and claims for each bare Request.

    cdef Store store
    cdef list tasks
    cdef list requests  # each task's, completed
    cdef Ints counts  # how many copies of each; None for one
    cdef Ints targets  # the slot that each must go to; None if the policy chooses
    cdef Mask among
    cdef Policy policy
    cdef Account account  # or None
    cdef bint starts_requests  # instead of claiming for them

    # The attempt that is under way, or the last one:
    cdef Ints left  # copies of each task
    cdef set refused  # Tasks, since the last start; they would be refused again
    cdef Ints indexes  # this and the next two have an item for each start, in order
    cdef Ints slots
    cdef list results  # a Running, or what a bare Request took

    cdef Py_ssize_t most_placed  # by the first attempt of the last `place_all`

    cdef int begin(self) except -1
    cdef bint start_one(self, Py_ssize_t i, Policy policy) except -1
    cdef Running start_on_target(self, object task, Request request, Py_ssize_t slot)
    cdef int go_once(self, list order, Policy policy) except -1
    cdef list waiting(self, list order)
    cdef bint may_be_let_in(self, Py_ssize_t i) except -1
    cdef bint go_round(self, list order, Policy policy) except -1
    cdef bint attempt(self, list order, Policy policy) except -1
    cdef bint place_all(self) except -1
    cdef bint has_other_ways(self) except -1
    cdef bint try_other_ways(self) except -1
    cdef list largest_first(self)
    cdef list starts(self)
    cdef tuple by_task(self)
