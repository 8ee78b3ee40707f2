# Gangs: a group that must stay within one value of an attribute, such as a rack.

cdef Py_ssize_t AGENTS_A_PLACEMENT = 256  # counting on this many costs about as much as placing one


cdef int place_within(Placer placer, str key, bint is_atomic) except -1:
    """Domains are tried as the policy prefers them. Part of a gang goes where most of it fits.

    Once trying would cost more than counting, a count rules out the domains that can't do better.
    """
    cdef Store store = placer.store
    cdef Py_ssize_t slots = store.agents.slots(), size = len(placer.tasks), work = 0, slot
    cdef Py_ssize_t needed = size if is_atomic else 1, ruled_out_below = 0
    cdef Codes column = store.caches().attributes.column(key)
    cdef Mask untried = column.having([MISSING], slots), best = None
    cdef list distinct = list(dict(zip(placer.tasks, placer.requests)).items())
    most = None
    untried.invert()
    if placer.among is not None:
        untried.intersect(placer.among)
    while True:
        work += size * AGENTS_A_PLACEMENT
        if work >= slots and ruled_out_below < needed:
            most = most_by_domain(placer, column, untried) if most is None else most
            if most.max() < needed:
                break
            keep_domains(untried, column, most >= needed)
            ruled_out_below = needed
        if (slot := preferred_slot(placer, distinct, untried)) < 0:
            break
        placer.among = both(untried, column.having([column.codes.items[slot]], slots))
        if placer.place_all():
            return 0
        if placer.most_placed >= needed:
            needed, best = placer.most_placed + 1, placer.among
        untried.subtract(placer.among)
        PyErr_CheckSignals()
    if best is not None:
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
