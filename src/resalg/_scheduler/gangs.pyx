# Gangs: a group that must stay within one value of an attribute, such as a rack.
# _helpers/nesting.py chooses among domains that lie within each other.

cdef Py_ssize_t AGENTS_A_PLACEMENT = 256  # counting on this many costs about as much as placing one


cdef int place_within(Placer placer, str key, bint is_atomic) except -1:
    """Domains are tried as the policy prefers them; by best fit, the tightest first. Part of a gang
    goes where most of it fits.

    Once trying would cost more than counting, a count rules out the domains that can't do better.
    """
    cdef Store store = placer.store
    cdef Py_ssize_t slots = store.agents.slots(), size = len(placer.tasks), work = 0, slot
    cdef Py_ssize_t needed = size if is_atomic else 1, ruled_out_below = 0
    cdef Codes column = store.caches().attributes.column(key)
    cdef Mask untried = column.having([MISSING], slots), best = None
    cdef list distinct = list(dict(zip(placer.tasks, placer.requests)).items())
    cdef bint is_tightest_first = placer.policy is BEST_FIT
    cdef Mask next_up
    most = rooms = None
    untried.invert()
    if placer.among is not None:
        untried.intersect(placer.among)
    while True:
        work += size * AGENTS_A_PLACEMENT
        if (work >= slots or is_tightest_first) and ruled_out_below < needed:
            most = most_by_domain(placer, column, untried) if most is None else most
            if most.max() < needed:
                break
            keep_domains(untried, column, most >= needed)
            ruled_out_below = needed
        next_up = untried
        if is_tightest_first and untried.count():
            rooms = rooms_by_domain(placer, column, untried) if rooms is None else rooms
            next_up = tightest_of(untried, column, rooms)
        if (slot := preferred_slot(placer, distinct, next_up)) < 0:
            if next_up is untried:
                break
            untried.subtract(next_up)
            continue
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


cdef list kinds_in(Placer placer):
    """(count, size, task, request) for the tasks that are alike: commonest first, then largest."""
    cdef dict kinds = {}
    total = placer.store.caches().sums().quantities(TOTAL)
    for (task, request), count in Counter(zip(placer.tasks, placer.requests)).items():
        likeness = task if type(task) is Request else (<TaskBase?>task).likeness()
        if likeness not in kinds:
            kinds[likeness] = [0, request.quantities().dominant_share(total), task, request]
        kinds[likeness][0] += count
    return sorted(kinds.values(), key=itemgetter(0, 1), reverse=True)


cdef tuple lead_copies(Placer placer, Mask among):
    """How many of its commonest kind of task the gang has, and the most of them on each slot."""
    count, _, task, request = kinds_in(placer)[0]
    if placer.store.holds is not None or not counts_by_agent(request):  # no count is a bound
        return count, np.full(placer.store.agents.slots(), count)
    return count, most_copies(placer.store, task, request, among, None)


cdef object rooms_by_domain(Placer placer, Codes column, Mask among):
    """By code plus one."""
    copies = np.minimum(lead_copies(placer, among)[1], MAX_SLOTS)
    return np.bincount(column.codes.array()[:among.size] - MISSING, copies, len(column.values) + 1)


cdef Mask tightest_of(Mask agents, Codes column, object rooms):
    """Those in the domains with the least room."""
    cdef Mask tightest = both(agents, agents)
    codes = column.codes.array()[:agents.size][agents.flags()]
    keep_domains(tightest, column, rooms == rooms[codes - MISSING].min())
    return tightest


cdef bint would_place(Placer placer, Mask among, str key) except -1:
    """Whether all would start, within one domain of the key unless that is None."""
    cdef Store store = placer.store
    cdef Py_ssize_t depth = store.journal.open()
    cdef int64_t next_task_id = store.next_task_id
    try:
        placer.among = among
        if key is None:
            return placer.place_all()
        placer.begin()
        place_within(placer, key, True)
        return placer.indexes.length == len(placer.tasks)
    finally:
        store.roll_back(depth)
        store.next_task_id = next_task_id  # nobody has seen these handles


cdef int place_nested(Placer placer, list keys, bint is_atomic) except -1:
    """Within one domain of the first key, and as few of each other as it can."""
    cdef Store store = placer.store
    cdef Attributes attributes = store.caches().attributes
    cdef Py_ssize_t size = store.agents.slots()
    cdef Mask among = placer.among
    cdef Mask usable = both(attributes.meeting((keys[0], "exists", ())), among)
    cdef list distinct = list(dict(zip(placer.tasks, placer.requests)).items())
    slots = np.flatnonzero(usable.flags())

    def mask_for(chosen):
        flags = np.zeros(size, np.bool_)
        flags[slots] = chosen
        return mask_of(flags)

    def prefer(chosen):
        slot = preferred_slot(placer, distinct, mask_for(chosen))
        return slot if slot < 0 else int(np.searchsorted(slots, slot))

    def fits(chosen):
        if any([amount > free[chosen].sum() * (1 + 1e-9) for amount, free in pools]):
            return False
        return would_place(placer, mask_for(chosen), None)

    # Cheap to test, and it spares most trials that would fail. A start may end a hold, though.
    demand = pooled_demand(placer.requests) if store.holds is None else {}
    pools = [(amount / UNIT, free_by_slot(store, plain)[slots]) for plain, amount in demand.items()]
    count, copies = lead_copies(placer, usable)
    codes = [attributes.column(key).codes.array()[slots].astype(np.int64) for key in keys]
    chosen = Nest(codes, copies[slots], count, placer.policy is BEST_FIT, fits, prefer).narrowest()
    placer.begin()
    placer.among = among if chosen is None else mask_for(chosen)
    if chosen is not None:
        return placer.place_all()
    return 0 if is_atomic else place_within(placer, keys[0], False)
