# Row: one agent's books, and the changes to them. A row that others can see never changes. Each
# change makes a new one, so one that fails leaves nothing half done, and copies share rows. Only
# `Store.own_row` gives out one to change in place.
#
# Most books are *simple*: the use is just `total - free`, so it is worked out when asked for.
# They aren't if more is in use than there is, if a volume is shared or spelt, or if a member is
# listed or held twice.


cdef extern from *:
    """
    #include <stdint.h>
    typedef struct { uint64_t savepoint : 62, has_room : 1, has_doubles : 1; } RowMarks;
    """
    ctypedef struct RowMarks:  # in one word, since every agent has them
        uint64_t savepoint  # the one that was open when it was committed
        bint has_room  # `free` has room for an entry of each kind in the total
        bint has_doubles  # a member is held twice, so `used` doesn't show when it is free


@cython.final
cdef class Hardware:
    # What few agents have, so that the others pay nothing for it. It never changes.

    cdef dict devices  # the open ones, by plain kind and then by key
    cdef tuple levels  # of Level


@cython.final
cdef class Row:
    cdef Resources free  # always free_in(total, used)
    cdef Resources total
    # Read these two through `used_of` and `claimed_of`.
    cdef Resources used  # `claimed` and what tasks and open devices hold; None if it is simple
    cdef Resources claimed  # the anonymous use; None if all the use is
    cdef RowMarks marks
    cdef Hardware hardware  # None if it has no cells and no open device
    cdef dict attributes  # None while they are the table's
    cdef tuple taints  # of "key=value:Effect"


cdef struct Difference:
    # Walks two values side by side, and stops at each entry that may differ. It doesn't compare
    # kinds for order, so it can stop at more than it must, but it never misses one.
    Entry* before
    Entry* before_end
    Entry* after
    Entry* after_end
    Entry* gone  # this and `come` are what it stopped at; one may be NULL
    Entry* come
