# The policies that take the agent with the best score.


@cython.final
cdef class Scorer:
    # What LeastSlack keeps about one cluster: its weights, and when to ask a tree.

    cdef RecentWeights recent_weights
    cdef Py_ssize_t scans_owed  # before a tree is asked again
    cdef Py_ssize_t penalty  # what the next tree that gives up will owe
    cdef Objects held  # the columns of one decision, since another may push them out of the view
    cdef Mask last_among
    cdef Py_ssize_t among_uses  # in a row

    cdef inline Mask lasting(self, Mask among)
    cdef inline bint find_by_tree(
        self, Search search, Layer layer, Column slack, Best* best
    ) except -1


@cython.final
cdef class LeastSlack(Policy):
    cdef Weights weights  # None for the usual ones
    cdef object direction


@cython.final
cdef class HighestScore(Policy):
    cdef object by_position  # the caller's scores, as doubles
    cdef object negated  # by slot; None until the first choice
