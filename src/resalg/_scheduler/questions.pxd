# fits and capacity, by slot. What the columns don't settle, the one-agent code finishes.
#
# One scan takes about a millisecond for a million agents, so it stays on this thread: on a busy
# host, starting another costs more than that.


@cython.final
cdef class Overhead:
    # What each agent gives up before any copies are counted.

    cdef Request request
    cdef object fits_on  # a bool for each slot
    cdef dict lowered  # Column to an array of its amounts after the overhead

    cdef int charge(self, Plan plan) except -1
    cdef object left_in(self, Layer layer, Column column, int64_t amount)


# The request is the task's, completed. The overhead may be None.
ctypedef object (*Question)(Store store, Request request, Filter allowed, Overhead overhead)
