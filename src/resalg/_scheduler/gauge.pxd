# Gauge: whether a gang may fit, by counts that follow each stop.
#
# make_room asks again after every few stops. Placing the gang each time would take time in its size
# times the number of victims. The counts never understate, and for like tasks without rules they
# are exact. For several kinds, enough to spare is proof that they fit.


@cython.final
cdef class Supply:
    # One thing that the gang needs enough of within one domain: room for its tasks of one kind, or
    # without a request, a name's free amount.

    cdef Request request
    cdef Needs needs
    cdef Mask gate
    cdef Kind plain
    cdef int64_t needed
    cdef int64_t rivals  # tasks of other kinds that start no later, when the largest go first
    cdef int64_t peak  # of `by_slot`, ever; so the most that one rival can take away
    cdef int64_t* by_slot  # owned, as is the next; no agent counts for more than `needed`
    cdef wide* by_domain

    cdef int64_t amount_on(self, Py_ssize_t slot, Row row) except -1


@cython.final
cdef class Gauge:
    cdef Placer placer
    cdef Codes domains  # None if the whole cluster is one
    cdef list supplies
    cdef dict use  # the least that the gang adds to its account's
    cdef bint counts_all  # every kind has its supply, and nothing but room can refuse it
    cdef Py_ssize_t roomiest  # a domain that has had no shortage, which is the one to try
    cdef Ints shortages  # by domain: of how many supplies it has too little
    cdef Py_ssize_t roomy_domains  # that have no shortage
    cdef View view  # the base view, whose log it follows
    cdef int64_t changes_seen

    cdef int add(self, Supply supply, object needed) except -1
    cdef int read(self, Py_ssize_t slot) except -1
    cdef bint has_room(self) except -1
    cdef bint is_sure(self) except -1
