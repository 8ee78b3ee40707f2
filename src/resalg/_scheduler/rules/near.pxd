# Near: the agent's domain has a task that matches all of the task's Near rules.


@cython.final
cdef class NearLimit(Limit):
    cdef list tallies  # (tally, exempt) of the limit for each key, this one's included


@cython.final
cdef class NearRule(Rule):
    # All of a task's Near rules as one, since a peer must match them all.

    cdef tuple keys
    cdef Group wide_group  # this and the next are explained in sought.pxd
    cdef Group exempt
