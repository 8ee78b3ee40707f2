# Gangs: a group that must stay within one value of an attribute, such as a rack.
# _helpers/nesting.py chooses among domains that lie within each other.

from resalg._core cimport Request
from resalg._ledger cimport (
    MAX_SLOTS, MISSING, TOTAL, Attributes, Codes, Mask, Store, TaskBase, amounts_wanted, both,
    counts_by_agent, data_of, free_by_slot, mask_of,
)

cdef Py_ssize_t AGENTS_A_PLACEMENT = 256  # counting on this many costs about as much as placing one
cdef double POOL_MARGIN = 1 + 1e-9  # for the rounding of a sum of doubles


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
    if placer.store.starts_may_free_room() or not counts_by_agent(request):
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
        if any([amount > free[chosen].sum() * POOL_MARGIN for amount, free in pools]):
            return False
        return would_place(placer, mask_for(chosen), None)

    # Cheap to test, and it spares most trials that would fail.
    demand = {} if store.starts_may_free_room() else pooled_demand(placer.requests)
    pools = [(amount / UNIT, free_by_slot(store, plain)[slots]) for plain, amount in demand.items()]
    count, copies = lead_copies(placer, usable)
    codes = [attributes.column(key).codes.array()[slots].astype(np.int64) for key in keys]
    chosen = Nest(codes, copies[slots], count, placer.policy is BEST_FIT, fits, prefer).narrowest()
    placer.begin()
    placer.among = among if chosen is None else mask_for(chosen)
    if chosen is not None:
        return placer.place_all()
    return 0 if is_atomic else place_within(placer, keys[0], False)


# The most of a gang that each domain could hold, by counting and without placing anything.
#
# Each count is of some like tasks as if they were alone. The others only take room, so it never
# understates. Arrays here are by domain code plus one, so the agents without the key come first.

cdef Py_ssize_t MAX_COUNTED_KINDS = 8  # each costs a scan, so only the commonest are counted


cdef object most_by_domain(Placer placer, Codes column, Mask among):
    cdef Py_ssize_t size = len(placer.tasks)
    most = np.full(len(column.values) + 1, size, np.int64)
    if placer.store.starts_may_free_room():
        return most
    for count, task, request in commonest_kinds(placer):
        copies = most_copies(placer.store, task, request, among, column.key)
        most = np.minimum(most, summed_by_domain(copies, count, column) + (size - count))
    if placer.requests.count(placer.requests[0]) < size:
        most = np.minimum(most, size - is_short_when_pooled(placer, column))
    return most


cdef list commonest_kinds(Placer placer):
    """(count, task, request): for the tasks that are alike, and for all that ask for the same."""
    cdef dict kinds = {}
    cdef Request request
    for (task, request), count in Counter(zip(placer.tasks, placer.requests)).items():
        if counts_by_agent(request):
            if type(task) is not Request:
                kinds.setdefault((<TaskBase?>task).likeness(), [0, task, request])[0] += count
            kinds.setdefault(request, [0, None, request])[0] += count
    # A kind with one task isn't worth a scan. Nor is a request whose tasks are all of one kind.
    counted = {(count, request) for count, task, request in kinds.values() if task is not None}
    useful = [
        kind for kind in kinds.values()
        if kind[0] > 1 and (kind[1] is not None or (kind[0], kind[2]) not in counted)
    ]
    return sorted(useful, key=itemgetter(0), reverse=True)[:MAX_COUNTED_KINDS]


cdef object most_copies(Store store, task, Request request, Mask among, str key):
    """By slot; but only a domain's sum is a bound. Without a task, only the room counts."""
    cdef Filter allowed = ANYWHERE if task is None else filter_for(store, task, None)
    cdef Py_ssize_t slots = store.agents.slots()
    cdef Limit limit
    allowed = allowed.limited_to(among)
    copies = room_by_slot(store, plan_of(store, request, COUNTING), None, allowed.eligible)
    limit_to_needs(store, request, allowed.needs, None, copies)
    cdef int64_t* out = <int64_t*>data_of(copies)
    lasting = [limit for limit in allowed.limits if not limit.reason.may_lift]
    for limit in fill_each_agent(lasting, out, slots):
        if key is not None and limit.key == key:
            limit.fill(out, slots)
    return copies


cdef object summed_by_domain(object copies, int64_t enough, Codes column):
    """No agent counts for more than `enough`, so the sums can't overflow."""
    sums = np.zeros(len(column.values) + 1, np.int64)
    cdef int64_t* by_code = <int64_t*>data_of(sums) - MISSING
    cdef const int64_t* by_slot = <int64_t*>data_of(copies)
    cdef Py_ssize_t slot
    for slot in range(len(copies)):
        if by_slot[slot]:
            by_code[column.codes.items[slot]] += min(by_slot[slot], enough)
    return np.minimum(sums, enough)


cdef dict pooled_demand(list requests):
    cdef dict demand = {}
    for request, count in Counter(requests).items():
        for plain, amount in amounts_wanted(request).items():
            demand[plain] = demand.get(plain, 0) + count * amount
    return demand


cdef object is_short_when_pooled(Placer placer, Codes column):
    cdef Py_ssize_t slots = placer.store.agents.slots(), domains = len(column.values) + 1
    is_short, codes = np.zeros(domains, np.bool_), column.codes.array()[:slots] - MISSING
    for plain, amount in pooled_demand(placer.requests).items():
        free = np.bincount(codes, free_by_slot(placer.store, plain), domains)
        is_short |= amount / UNIT > free * POOL_MARGIN
    return is_short


cdef int keep_domains(Mask agents, Codes column, object is_kept) except -1:
    cdef const uint8_t* by_code = <uint8_t*>data_of(is_kept) - MISSING
    cdef Py_ssize_t slot
    for slot in range(agents.size):
        if not by_code[column.codes.items[slot]]:
            agents.discard(slot)
