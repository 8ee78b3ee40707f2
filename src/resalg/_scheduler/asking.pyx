# The one door into the questions about a task. It sees to the holds and the task's filter.


cdef object answer(
    Question question, Store store, task, Request request, Mask among, Request first
):
    """`first` is what each agent gives up before any copy, or None."""
    cdef Store seen
    with AsSeenBy(store, task) as seen:
        return question(seen, request, filter_for(seen, task, among), overhead_of(seen, first))


cdef object whether_it_fits(Store store, Request request, Filter allowed, Overhead _overhead):
    passing = allowed.passing(store.agents.slots())
    return store.agents.by_position(fits_with_needs(store, request, allowed.needs, passing))


cdef object how_many_fit(Store store, Request request, Filter allowed, Overhead overhead):
    plan = counting_plan(store, request, overhead, COUNTING)
    return store.agents.by_position(copies_by_slot(store, plan, overhead, allowed))


cdef object each_test(Store store, Request request, Filter allowed, Overhead _overhead):
    """(Reason, key, a bool for each agent that passes), in the order of blame."""
    cdef Check check
    cdef list found = [
        (check.reason, check.key, check.passing(store.agents.slots()).flags())
        for check in allowed.checks
    ]
    before = sum([check.reason.rank < ROOM_RANK for check in allowed.checks])
    found.insert(before, (NO_ROOM, None, fits_with_needs(store, request, allowed.needs, None)))
    return [(reason, key, store.agents.by_position(flags)) for reason, key, flags in found]


cdef object leeway_of(Store store, Request request, Filter allowed, Overhead _overhead):
    """What no start or stop elsewhere changes about a task. _api/internals.py has the fields."""
    cdef Mask gate = allowed.gate
    cdef Limit limit
    cdef list limits = []
    for limit in allowed.limits:
        if not limit.admits_keyless and limit.key is not None:
            gate = both(gate, store.caches().attributes.meeting((limit.key, "exists", ())))
        everywhere = scheduler_of(store).masks.domains(None)
        counted = store.caches().census(store.tasks).tally(limit.tally.group, everywhere).total
        key = None if limit.tally.domains.codes is None else limit.key
        scope = limit.always_admits_one_of()
        flags = None if scope is None else store.agents.by_position(scope.flags())
        limits.append((limit.reason, key, saturated(counted), flags))
    return store.agents.by_position(fits_with_needs(store, request, allowed.needs, gate)), limits
