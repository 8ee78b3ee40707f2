# Gauge: whether a gang may fit, by counts that follow each stop.
#
# make_room asks again after every few stops. Placing the gang each time would take time in its size
# times the number of victims. The counts never understate, and for like tasks without rules they
# are exact.


@cython.final
cdef class Supply:
    # One thing that the gang needs enough of within one domain: room for its tasks of one kind, or
    # without a request, a name's free amount.

    cdef Request request
    cdef Needs needs
    cdef Mask gate
    cdef Kind plain
    cdef int64_t needed
    cdef int64_t* by_slot  # owned, as is the next; no agent counts for more than `needed`
    cdef wide* by_domain

    cdef int64_t amount_on(self, Py_ssize_t slot, Row row) except -1


@cython.final
cdef class Gauge:
    cdef Placer placer
    cdef Codes domains  # None if the whole cluster is one
    cdef list supplies
    cdef dict use  # the least that the gang adds to its account's
    cdef bint is_exact
    cdef Ints shortages  # by domain: of how many supplies it has too little
    cdef Py_ssize_t roomy_domains  # that have no shortage
    cdef View view  # the base view, whose log it follows
    cdef int64_t changes_seen

    cdef int add(self, Supply supply, object needed) except -1
    cdef int read(self, Py_ssize_t slot) except -1
    cdef bint has_room(self) except -1
