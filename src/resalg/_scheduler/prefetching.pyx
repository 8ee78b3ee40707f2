# On a large cluster a stop, and the decision after it, wait for some twenty places in memory.
# Asking for them all at the start has them come side by side. Nothing here changes an answer.

cdef Py_ssize_t PREFETCHED_COLUMNS = 8, PREFETCHED_ENTRIES = 4


cdef inline void prefetch_lines(const void* start, int count) noexcept:
    cdef int line
    for line in range(count):
        scan.prefetch(<const char*>start + 64 * line)


cdef inline void prefetch_ranges(Packed held) noexcept:
    """Those of the last few entries, which is all of them with the usual names."""
    cdef Py_ssize_t i
    for i in range(max(held.length - PREFETCHED_ENTRIES, 0), held.length):
        if flags_of(held.entries + i) & RANGES:
            prefetch_lines(held.entries[i].value.members, 2)


cdef inline void prefetch_position(View view, Py_ssize_t position) noexcept:
    """What the columns and trees will write when they catch up with a change there."""
    cdef PyObject* item
    cdef Py_ssize_t i
    for i in range(min(len(view.columns), PREFETCHED_COLUMNS)):
        item = PyList_GET_ITEM(view.columns, i)
        scan.prefetch((<Column>item).amounts + position)
        if (<Column>item).codes != NULL:
            scan.prefetch((<Column>item).codes + position)
    if view.indexes is None:
        return
    for i in range(min(len((<Indexes>view.indexes).trees), LEAST_TREES)):
        item = PyList_GET_ITEM((<Indexes>view.indexes).trees, i)
        if (<ScoreTree>item).nodes != NULL:
            scan.prefetch((<ScoreTree>item).node(position))


cdef inline void prefetch_for_a_stop(Store store, Running running) noexcept:
    cdef Py_ssize_t slot = running.likely_slot
    cdef Tasks tasks = store.tasks
    if slot >= min(store.agents.slots(), tasks.first.length) or running.task is None:
        return
    if running.likely_record >= tasks.room:
        return
    scan.prefetch(tasks.records + running.likely_record)
    scan.prefetch(tasks.bucket_of(running.id))
    scan.prefetch(tasks.first.items + slot)
    scan.prefetch(<PyObject*>running.agent)
    if slot >= store.agents.ids.numbered:
        scan.prefetch(store.agents.ids.names.items + slot - store.agents.ids.numbered)
    prefetch_lines(<PyObject*>running.taken, 3)
    cdef PyObject* row = store.agents.rows.items[slot]
    prefetch_lines(row, 2)
    if store.derived is not None and store.derived.views.base is not None:
        prefetch_position(store.derived.views.base, slot)
    if row != <PyObject*>None:
        prefetch_lines(<PyObject*>(<Row>row).free, 3)
        prefetch_lines(<PyObject*>(<Row>row).total, 2)
        scan.prefetch(tasks.records + max(tasks.records[running.likely_record].previous, 0))
        scan.prefetch(tasks.records + max(tasks.records[running.likely_record].next, 0))
        prefetch_ranges(running.taken)
        prefetch_ranges((<Row>row).free)


cdef inline void prefetch_for_a_start(Store store, Py_ssize_t slot) noexcept:
    cdef PyObject* row = store.agents.rows.items[slot]
    cdef Py_ssize_t named = slot - store.agents.ids.numbered
    prefetch_lines(row, 2)
    if store.tasks.first_on(slot) >= 0:
        scan.prefetch(store.tasks.records + store.tasks.first_on(slot))
    if named >= 0:
        scan.prefetch(store.agents.ids.names.items[named])
    if row != <PyObject*>None:
        prefetch_lines(<PyObject*>(<Row>row).free, 2)
