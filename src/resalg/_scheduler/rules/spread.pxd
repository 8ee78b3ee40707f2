# Spread: no domain gets more than `max_skew` matching tasks ahead of the emptiest.


@cython.final
cdef class SpreadLimit(Limit):
    cdef int64_t lead  # how far ahead of the least a domain may be before the task starts
    cdef bint has_enough_domains  # else the least count is taken to be 0


@cython.final
cdef class SpreadRule(Rule):
    cdef Group tallied
    cdef tuple all_keys  # of the task's spreads: an agent takes part only if it has them all
    cdef int64_t max_skew
    cdef int64_t min_domains
    cdef bint ignores_where
    cdef bint skips_tainted
