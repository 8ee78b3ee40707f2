# First fit: the earliest agent that accepts. Uses scheduler.pyx.

cdef Py_ssize_t SHORT_SEARCH = 128  # agents; past this, a search is worth a hint


@cython.final
@cython.no_gc
@cython.internal
cdef class FirstFit(Policy):
    cdef Py_ssize_t choose(self, Store store, Search search) except -2:
        cdef Py_ssize_t best = store.agents.slots(), position, start, i
        cdef Hints* hints
        cdef Layer layer
        for i in range(search.plan.count):
            if search.plan.first_slot(i) >= best:
                continue
            layer = search.plan.layer(i)
            hints = hints_for(search, layer) if i == 0 else NULL
            start = 0 if hints == NULL else hinted_start(hints, &layer.query)
            search.begin(layer, start, best)
            position = search.next_position()
            search.end()
            if position >= 0:
                best = layer.view.slot_at(position)
            if hints != NULL and search.allowed is ANYWHERE and best - start > SHORT_SEARCH:
                add_hint(hints, &layer.query, best)
        return best if best < store.agents.slots() else -1


cdef inline Hints* hints_for(Search search, Layer layer) except? NULL:
    """Hints hold for one set of columns until an agent may have grown. NULL if there are none."""
    cdef int count = layer.query.count, k
    if not (search.plan.is_exact and layer.is_dense and 0 < count <= HINT_TERMS):
        return NULL
    if search.hinted_growths != layer.view.growths:  # a busy cluster never gets further than this
        search.hinted_growths, search.hinted_columns = layer.view.growths, ()
        return NULL
    cdef bint are_same = len(search.hinted_columns) == count
    for k in range(count if are_same else 0):
        are_same &= PyTuple_GET_ITEM(search.hinted_columns, k) == layer.columns.items[k]
    if not are_same:
        search.hinted_columns = tuple([layer.column(k) for k in range(count)])
        memset(&search.hints, 0, sizeof(Hints))
    return &search.hints
