# Shortlist: what long searches have learned about which agents can't take some kind of request.
#
# Peaks alone prune little in a busy cluster, where one agent of a run has cpus and another memory,
# and they know nothing of a fixed port. A shortlist strikes such agents off, and the view's log
# puts an agent back when it may have room again.


@cython.final
cdef class Shortlist:
    # There are two sorts. One serves the requests that have the wants in `particulars`. In the
    # other that is None, and it serves the requests with these coarse codes in these columns.
    cdef Request particulars
    cdef tuple columns
    cdef int16_t coarse[MAX_TERMS]
    # It lists the agents that reach these codes: the least that it has been asked for, or after a
    # few such changes the coarse ones. So it is exact if it serves only one request.
    cdef int16_t floors[MAX_TERMS]
    cdef int lowerings

    cdef Mask listed
    cdef Mask listed_runs
    cdef int64_t changes_seen

    cdef bint is_for(self, Layer layer, Walk* walk) noexcept
    cdef inline bint lower_floors(self, Walk* walk) noexcept
    cdef void join(self, View view, Walk* walk) noexcept
