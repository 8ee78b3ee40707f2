# How much of a name an agent would have without its tasks of low priority. This ignores roles and
# rules, so it can only rule agents out.


cdef enum:
    MOST_COUNTED = 8  # the most victims that a column can be limited to


@cython.final
cdef class Reclaimable(Column):
    # `reclaimable`, only for the base view. `detail` is (the priority, `most`, the Tasks).
    pass


@cython.final
cdef class Ladder:
    # The priorities that have Reclaimable columns. Any will do; good ones only save time.
    #
    # A column for each priority that asks would be built again and again. So a search uses the next
    # rung up and then looks at each agent's tasks, and rungs are put where searches have ended.

    cdef list rungs  # the newest last
    cdef Py_ssize_t looks  # at single agents, since a rung was last added

    cdef list ascending(self)
    cdef int learn(self, list wanted, Py_ssize_t agents) except -1
