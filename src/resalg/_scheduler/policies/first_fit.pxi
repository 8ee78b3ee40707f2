# Policy, the base of each way to choose an agent, and the two without scores: first fit and random.
#
# A Policy is the caller's argument, and may serve many clusters. What it learns about one cluster
# goes in a class of its own, which that cluster's SchedulerState holds and nothing else reads.

from resalg._core cimport Request
from resalg._ledger cimport Py_INCREF, Store, mixed, zeroed


@cython.no_gc
cdef class Policy:
    cdef Choice choose(self, Store store, Search search) except *:
        """Among the agents that accept the search's task. Ties go to the earliest."""
        raise NotImplementedError


cdef enum:
    LAST_SEARCHES = 1024

cdef struct LastSearch:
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
        cdef LastSearch* last = recent.last_search_for(plan)
        cdef bint learns = last != NULL and search.allowed is ANYWHERE
        cdef Layer layer
        cdef bint has_dense = plan.has_a_dense_layer()
        if has_dense:
            layer = plan.layer(0)
            start = 0 if last == NULL else last.in_dense
            if last != NULL and not start and recent.has_hints_for(plan, layer):
                start = hinted_start(&recent.hints, &layer.query)
            best = first_in(search, layer, start, slots)
            if learns:
                last.in_dense = best
                if best - start > SHORT_SEARCH:
                    recent.add_hint(plan, layer, best)
        if last == NULL or last.in_sparse < best or not has_dense:
            # Looking past the best so far lets the next few searches skip these layers.
            in_sparse = slots if learns else best
            for i in range(has_dense, plan.count):
                if plan.first_slot(i) < in_sparse:
                    in_sparse = first_in(search, plan.layer(i), 0, in_sparse)
            if learns:
                last.in_sparse = in_sparse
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
    cdef LastSearch* last_searches  # owned, or NULL until there is one; by the request's hash
    # Long searches also help a request that hasn't been seen, if it wants the same names.
    cdef Hints hints
    cdef tuple columns  # that they searched, or None

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(0 if self.last_searches == NULL else LAST_SEARCHES):
            Py_XDECREF(self.last_searches[i].request)
        PyMem_Free(self.last_searches)

    cdef inline LastSearch* last_search_for(self, Plan plan) except? NULL:
        """At the first slot if nothing is known. NULL if earlier searches can't serve this one."""
        cdef Request request = plan.request
        if self.growths != plan.views.growths:  # a busy cluster never gets further than this
            self.growths, self.columns = plan.views.growths, None
            return NULL
        if not (request.monotone and plan.has_every_amount):
            return NULL
        if plan.views.agents.slots() <= SHORT_SEARCH:
            return NULL
        if self.last_searches == NULL:
            self.last_searches = <LastSearch*>zeroed(LAST_SEARCHES, sizeof(LastSearch))
        cdef LastSearch* last = self.last_searches + <size_t>request.hash % LAST_SEARCHES
        if last.request != <PyObject*>request:
            is_alike = last.request != NULL and last.hash == request.hash
            if not (is_alike and request == <object>last.request):
                last.growths = -1
            Py_XDECREF(last.request)
            last.request, last.hash = <PyObject*>request, request.hash
            Py_INCREF(last.request)
        if last.growths != self.growths:
            last.growths, last.in_dense, last.in_sparse = self.growths, 0, 0
        return last

    cdef inline bint has_hints_for(self, Plan plan, Layer layer) noexcept:
        return self.columns is not None and plan.is_exact and layer.has_columns(self.columns)

    cdef int add_hint(self, Plan plan, Layer layer, Py_ssize_t slot) except -1:
        if not (plan.is_exact and 0 < layer.query.count <= HINT_TERMS):
            return 0
        if not self.has_hints_for(plan, layer):
            self.columns = layer.all_columns()
            memset(&self.hints, 0, sizeof(Hints))
        add_hint(&self.hints, &layer.query, slot)


# RandomPolicy: a scheduler that can't be predicted, for playing changes out.

cdef int GUESSES = 8  # agents that are drawn, before it walks on from the last to one that accepts


@cython.final
cdef class RandomPolicy(Policy):
    """Goes by `usual` with some probability, and else takes any agent that accepts.

    If it `samples`, it scores only some hundreds of a large cluster's agents, as real ones do.
    """

    # Unlike the other policies it changes with each choice, so each run has its own.

    cdef uint64_t state
    cdef Policy usual
    cdef bint samples
    cdef uint64_t odds  # how many choices in 2^32 go by the usual policy

    def __cinit__(self, int64_t seed, usual, double probability, bint samples):
        self.samples = samples
        self.state, self.usual = mixed(0, <uint64_t>seed), checked_policy(usual)
        self.odds = <uint64_t>(probability * 2.0 ** 32) if 0 < probability <= 1 else 0

    cdef inline uint64_t below(self, uint64_t limit) noexcept:
        """The limit is at most 2^32. The numbers are the same on every machine."""
        self.state += 1
        return (mixed(mixed(0, self.state), self.state) >> 32) * limit >> 32

    cdef Choice choose(self, Store store, Search search) except *:
        cdef Py_ssize_t count = search.plan.count, first, position, i
        if self.below(1ULL << 32) < self.odds:
            if self.samples and store.agents.slots() > SCAN_BLOCK:
                search.sample_from = self.below(1 << 24)
            try:
                return self.usual.choose(store, search)
            finally:
                search.sample_from = -1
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
