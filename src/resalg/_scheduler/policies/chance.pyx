# Chance: a scheduler that can't be predicted, for playing changes out.

cdef int GUESSES = 8  # agents that are drawn, before it walks on from the last to one that accepts


@cython.final
cdef class Chance(Policy):
    """Goes by `usual` for a share `care` of its choices, and else takes any agent that accepts.

    If it `glances`, it scores only some hundreds of a large cluster's agents, as real ones do.
    """

    # Unlike the other policies it changes with each choice, so each run has its own.

    cdef uint64_t state
    cdef Policy usual
    cdef bint glances
    cdef uint64_t care  # how many choices in 2^32 go by the usual policy

    def __cinit__(self, int64_t seed, usual, double care, bint glances):
        self.glances = glances
        self.state, self.usual = mixed(0, <uint64_t>seed), checked_policy(usual)
        self.care = <uint64_t>(care * 2.0 ** 32) if 0 < care <= 1 else 0

    cdef inline uint64_t below(self, uint64_t limit) noexcept:
        """The limit is at most 2^32. The numbers are the same on every machine."""
        self.state += 1
        return (mixed(mixed(0, self.state), self.state) >> 32) * limit >> 32

    cdef Choice choose(self, Store store, Search search) except *:
        cdef Py_ssize_t count = search.plan.count, first, position, i
        if self.below(1ULL << 32) < self.care:
            if self.glances and store.agents.slots() > SCAN_BLOCK:
                search.glance_at = self.below(1 << 24)
            try:
                return self.usual.choose(store, search)
            finally:
                search.glance_at = -1
        first = self.below(count)
        for i in range(count):
            layer = search.plan.layer((first + i) % count)
            position = self.any_in(search, layer) if layer.size else -1
            if position >= 0:
                return agent_only(layer.view.slot_at(position))
        return agent_only(-1)

    cdef Py_ssize_t any_in(self, Search search, Layer layer) except -2:
        """The position of an agent that accepts, or -1."""
        cdef Py_ssize_t guess = 0, position
        for _ in range(GUESSES):
            guess = self.below(layer.size)
            if layer.has_enough(guess) and search.accepts(layer, guess):
                return guess
        search.begin(layer, guess, layer.view.agents.slots())
        position = search.next_position()
        while 0 <= position < guess:  # a walk starts only at about the place that it is given
            position = search.next_position()
        if position < 0:
            search.begin(layer, 0, layer.view.slot_at(guess))
            position = search.next_position()
        return position
