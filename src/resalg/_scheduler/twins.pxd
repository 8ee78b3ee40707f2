# Twin: a second store, slot for slot like the first, but without the holds below some priority.
#
# Stopping those holds for each decision, and starting them again after it, would cost holds times
# decisions. A twin does that once, and then copies only the agents that have changed.


@cython.final
cdef class Twin:
    cdef Store store  # it shares the original's table and ids, and never adds an id itself
    cdef Py_ssize_t lifted  # how many holds it is without, from the lowest priority up
    cdef int64_t below  # a priority above just those
    # For each slot, the original's row when it was last copied. Holding it keeps the original from
    # changing it in place, so every change there gives another row.
    cdef list copied
    cdef View view  # the original's base view, whose log says what has changed
    cdef int64_t changes_seen

    cdef int catch_up(self, Store original) except -1
    cdef inline int copy_if_changed(self, Store original, Py_ssize_t slot) except -1
    cdef int copy_slot(self, Store original, Py_ssize_t slot) except -1
    cdef int lift_below(self, Store original, int64_t priority, Py_ssize_t lifted) except -1
