# Policy: what each way of choosing an agent fills in.
#
# A Policy is the caller's argument, and may serve many clusters. What it learns about one cluster
# goes in a class of its own, which that cluster's Scheduler holds and nothing else reads.

from resalg._core cimport Request
from resalg._ledger cimport Py_INCREF, Store, mixed, zeroed


@cython.no_gc
cdef class Policy:
    cdef Choice choose(self, Store store, Search search) except *:
        """Among the agents that accept the search's task. Ties go to the earliest."""
        raise NotImplementedError


# First fit: the earliest agent that accepts.

cdef enum:
    FRONTIERS = 1024

cdef struct Frontier:
    # Where the last search for one request ended. No agent before these slots had room for it.
    PyObject* request  # owned, or NULL
    Py_hash_t hash
    int64_t growths
    Py_ssize_t in_dense  # in the layer of all agents
    Py_ssize_t in_sparse  # in any other layer

cdef Py_ssize_t SHORT_SEARCH = 128  # agents; past this, a search is worth a hint


@cython.final
@cython.no_gc
cdef class FirstFit(Policy):
    cdef Choice choose(self, Store store, Search search) except *:
        cdef Py_ssize_t slots = store.agents.slots(), best = slots, in_sparse = slots, start, i
        cdef RecentSearches recent = scheduler_of(store).first_fit
        cdef Plan plan = search.plan
        cdef Frontier* frontier = recent.frontier_for(plan)
        cdef bint learns = frontier != NULL and search.allowed is ANYWHERE
        cdef Layer layer
        cdef bint has_dense = plan.has_a_dense_layer()
        if has_dense:
            layer = plan.layer(0)
            start = 0 if frontier == NULL else frontier.in_dense
            if frontier != NULL and not start and recent.has_hints_for(plan, layer):
                start = hinted_start(&recent.hints, &layer.query)
            best = first_in(search, layer, start, slots)
            if learns:
                frontier.in_dense = best
                if best - start > SHORT_SEARCH:
                    recent.add_hint(plan, layer, best)
        if frontier == NULL or frontier.in_sparse < best or not has_dense:
            # Looking past the best so far lets the next few searches skip these layers.
            in_sparse = slots if learns else best
            for i in range(has_dense, plan.count):
                if plan.first_slot(i) < in_sparse:
                    in_sparse = first_in(search, plan.layer(i), 0, in_sparse)
            if learns:
                frontier.in_sparse = in_sparse
        best = min(best, in_sparse)
        return agent_only(best if best < slots else -1)


cdef inline Py_ssize_t first_in(
    Search search, Layer layer, Py_ssize_t start, Py_ssize_t stop
) except -1:
    """The slot of the first agent that accepts, from about a position; or the slot `stop`."""
    search.begin(layer, start, stop)
    cdef Py_ssize_t position = search.next_position()
    search.end()
    return stop if position < 0 else layer.view.slot_at(position)


@cython.final
@cython.no_gc
cdef class RecentSearches:
    # Where first fit's searches ended. That holds until an agent may have grown.

    cdef int64_t growths  # the views' count at the last search
    cdef Frontier* frontiers  # owned, or NULL until there is one; by the request's hash
    # Long searches also help a request that hasn't been seen, if it wants the same names.
    cdef Hints hints
    cdef tuple columns  # that they searched, or None

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(0 if self.frontiers == NULL else FRONTIERS):
            Py_XDECREF(self.frontiers[i].request)
        PyMem_Free(self.frontiers)

    cdef inline Frontier* frontier_for(self, Plan plan) except? NULL:
        """At the first slot if nothing is known. NULL if earlier searches can't serve this one."""
        cdef Request request = plan.request
        if self.growths != plan.views.growths:  # a busy cluster never gets further than this
            self.growths, self.columns = plan.views.growths, None
            return NULL
        if not (request.monotone and plan.has_every_amount):
            return NULL
        if plan.views.agents.slots() <= SHORT_SEARCH:
            return NULL
        if self.frontiers == NULL:
            self.frontiers = <Frontier*>zeroed(FRONTIERS, sizeof(Frontier))
        cdef Frontier* frontier = self.frontiers + <size_t>request.hash % FRONTIERS
        if frontier.request != <PyObject*>request:
            is_alike = frontier.request != NULL and frontier.hash == request.hash
            if not (is_alike and request == <object>frontier.request):
                frontier.growths = -1
            Py_XDECREF(frontier.request)
            frontier.request, frontier.hash = <PyObject*>request, request.hash
            Py_INCREF(frontier.request)
        if frontier.growths != self.growths:
            frontier.growths, frontier.in_dense, frontier.in_sparse = self.growths, 0, 0
        return frontier

    cdef inline bint has_hints_for(self, Plan plan, Layer layer) noexcept:
        return self.columns is not None and plan.is_exact and layer.has_columns(self.columns)

    cdef int add_hint(self, Plan plan, Layer layer, Py_ssize_t slot) except -1:
        if not (plan.is_exact and 0 < layer.query.count <= HINT_TERMS):
            return 0
        if not self.has_hints_for(plan, layer):
            self.columns = layer.all_columns()
            memset(&self.hints, 0, sizeof(Hints))
        add_hint(&self.hints, &layer.query, slot)
        return 0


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
