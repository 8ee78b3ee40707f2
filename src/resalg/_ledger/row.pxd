# Row: one agent's books, and the changes to them. A row that others can see never changes. Each
# change makes a new one, so one that fails leaves nothing half done, and copies share rows.


@cython.final
cdef class Row:
    cdef Resources total
    cdef Resources used  # `claimed`, plus what the tasks and the open devices hold
    cdef Resources free  # always free_in(total, used)
    cdef Resources claimed  # the anonymous use
    cdef dict devices  # plain kind to a tuple of Device; None if none is open
    cdef dict attributes  # None while they are the table's
    cdef tuple taints  # of "key=value:Effect"
    cdef uint64_t savepoint  # the one that was open when it was committed


cdef struct Difference:
    # Walks two values side by side, and stops at each entry that may differ. It doesn't compare
    # kinds for order, so it can stop at more than it must, but it never misses one.
    Entry* before
    Entry* before_end
    Entry* after
    Entry* after_end
    Entry* gone  # this and `come` are what it stopped at; one may be NULL
    Entry* come
