# The most of a gang that each domain could hold, by counting and without placing anything.
#
# Each count is of some like tasks as if they were alone. The others only take room, so it never
# understates. Arrays here are by domain code plus one, so the agents without the key come first.

cdef Py_ssize_t MAX_COUNTED_KINDS = 8  # each costs a scan, so only the commonest are counted


cdef object most_by_domain(Placer placer, Codes column, Mask among):
    cdef Py_ssize_t size = len(placer.tasks)
    most = np.full(len(column.values) + 1, size, np.int64)
    if placer.store.holds is not None:  # a start may end one, and so make room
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
    copies = room_by_slot(store, plan_of(store, request, COUNTING), None, allowed.gate)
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
        is_short |= amount / UNIT > free * (1 + 1e-9)  # the margin is for the rounding of doubles
    return is_short


cdef int keep_domains(Mask agents, Codes column, object is_kept) except -1:
    cdef const uint8_t* by_code = <uint8_t*>data_of(is_kept) - MISSING
    cdef Py_ssize_t slot
    for slot in range(agents.size):
        if not by_code[column.codes.items[slot]]:
            agents.discard(slot)
    return 0
