# Implements first_fit.pxd.

cdef Py_ssize_t SHORT_SEARCH = 128  # agents; past this, a search is worth a hint


@cython.final
@cython.no_gc
@cython.internal
cdef class FirstFit(Policy):
    cdef Choice choose(self, Store store, Search search) except *:
        cdef Py_ssize_t best = store.agents.slots(), position, start, i
        cdef RecentSearches recent = scheduler_of(store).first_fit
        cdef Hints* hints
        cdef Layer layer
        for i in range(search.plan.count):
            if search.plan.first_slot(i) >= best:
                continue
            layer = search.plan.layer(i)
            hints = recent.hints_for(search.plan, layer) if i == 0 else NULL
            start = 0 if hints == NULL else hinted_start(hints, &layer.query)
            search.begin(layer, start, best)
            position = search.next_position()
            search.end()
            if position >= 0:
                best = layer.view.slot_at(position)
            if hints != NULL and search.allowed is ANYWHERE and best - start > SHORT_SEARCH:
                add_hint(hints, &layer.query, best)
        return agent_only(best if best < store.agents.slots() else -1)


@cython.final
@cython.no_gc
@cython.internal
cdef class RecentSearches:
    def __cinit__(self):
        self.columns = ()

    cdef inline Hints* hints_for(self, Plan plan, Layer layer) except? NULL:
        """NULL if hints can't serve this search."""
        cdef int count = layer.query.count
        if not (plan.is_exact and layer.is_dense and 0 < count <= HINT_TERMS):
            return NULL
        if self.growths != layer.view.growths:  # a busy cluster never gets further than this
            self.growths, self.columns = layer.view.growths, ()
            return NULL
        if not layer.has_columns(self.columns):
            self.columns = layer.all_columns()
            memset(&self.hints, 0, sizeof(Hints))
        return &self.hints
