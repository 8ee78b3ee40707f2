# For a twin, which follows another store and shares its ids. These bypass the journal, and leave
# the store half changed if they raise.


cdef int overwrite_slot(Store store, Py_ssize_t slot, Row row, list tasks) except -1:
    """Give a slot, or the next new one, this row and these tasks. None is the table's row."""
    cdef Row old = store.agents.row_at(slot)
    cdef dict arriving = {running.id: running for running in tasks}
    for running in store.tasks.on(slot):
        if arriving.pop(running.id, None) is None:
            store.remove_task(store.tasks.record_of(running), 0)
    store.agents.rows.reserve(1)
    store.agents.vacated.reserve(1)
    if slot < store.agents.slots() and old is VACANT:
        store.agents.vacated.remove(slot)
    if row is VACANT:
        store.agents.vacated.insert(slot)
    store.agents.set_row(slot, row)
    store.tell_caches(slot, old, store.agents.row_at(slot), True)
    for running in arriving.values():
        store.tasks.reserve(slot)
        store.add_task(slot, running, 0)
    return 0


cdef int drop_last_slot(Store store) except -1:
    cdef Py_ssize_t slot = store.agents.slots() - 1
    overwrite_slot(store, slot, VACANT, [])
    store.agents.vacated.remove(slot)
    store.agents.rows.pop()
    return 0
