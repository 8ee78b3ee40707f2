# The policies that take the agent with the best score.


@cython.final
cdef class Scorer:
    # What LeastSlack keeps about one cluster.

    cdef RecentWeights recent_weights
    cdef Objects held  # the columns of one decision, since another may push them out of the view


@cython.final
cdef class LeastSlack(Policy):
    cdef Weights weights  # None for the usual ones
    cdef object direction


@cython.final
cdef class HighestScore(Policy):
    cdef object by_position  # the caller's scores, as doubles
    cdef object negated  # by slot; None until the first choice
