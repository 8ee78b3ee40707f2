# Gangs: a group that must stay within one value of an attribute, such as a rack.


cdef int place_within(Placer placer, str key, bint is_atomic) except -1:
    """Domains are tried as the policy prefers them. Part of a gang goes where most of it fits."""
    cdef Store store = placer.store
    cdef Py_ssize_t slots = store.agents.slots(), most = 0, slot
    cdef Codes column = store.caches().attributes.column(key)
    cdef Mask untried = column.having([MISSING], slots), best = None
    cdef list distinct = list(dict(zip(placer.tasks, placer.requests)).items())
    untried.invert()
    if placer.among is not None:
        untried.intersect(placer.among)
    while (slot := preferred_slot(placer, distinct, untried)) >= 0:
        placer.among = both(untried, column.having([column.codes.items[slot]], slots))
        if placer.place_all():
            return 0
        if placer.most_placed > most:
            most, best = placer.most_placed, placer.among
        untried.subtract(placer.among)
        PyErr_CheckSignals()
    if best is not None and not is_atomic:
        placer.among = best
        placer.go_round(None, placer.policy)
    return 0


cdef Py_ssize_t preferred_slot(Placer placer, list distinct, Mask among) except -2:
    """Where the policy would put the first of the tasks that fits anywhere; or -1."""
    cdef Py_ssize_t slot = -1
    cdef Store seen
    for task, request in distinct:
        with AsSeenBy(placer.store, task) as seen:
            slot = choose(seen, task, request, among, placer.policy).slot
        if slot >= 0:
            return slot
    return -1
