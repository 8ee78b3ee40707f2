# What starting copies by first fit would put on each agent, when each copy changes what the rules
# admit. A limit knows how to fill by itself, and this file combines several.
#
# Everything here turns `copies` from what each agent has room for into what it would get.

from resalg._core cimport require_consumption
from resalg._ledger cimport MISSING, Store, check_interrupt, data_of, mask_of

cdef int64_t MAX_TRIED_COPIES = 10_000_000  # some seconds of work


cdef int fill_by_rules(Filter allowed, int64_t* copies, Py_ssize_t slots) except -1:
    cdef Py_ssize_t first = place_the_first(allowed, copies, slots)
    cdef Limit limit
    if first >= 0:
        allowed = allowed.with_own_tallies()
        allowed.count_copies(first, 1)
        allowed.refresh()
    cdef list entangled = fill_each_agent(allowed.limits, copies, slots)
    if len(entangled) == 1 and (<Limit?>entangled[0]).fill(copies, slots):
        pass
    elif any([limit.filling() == BY_TRIAL for limit in entangled]):
        fill_by_trial(entangled, copies, slots)
    elif entangled:
        fill_until_closed(entangled, copies, slots)
    if first >= 0:
        copies[first] += 1


cdef Py_ssize_t place_the_first(Filter allowed, int64_t* copies, Py_ssize_t slots) except -2:
    """If a limit awaits a first copy, take one out of `copies` and return its slot. Else -1."""
    cdef Py_ssize_t slot
    cdef Limit limit
    if any([limit.awaits_a_first() for limit in allowed.limits]):
        for slot in range(slots):
            if copies[slot] and allowed.admits(slot):
                copies[slot] -= 1
                return slot
        memset(copies, 0, slots * sizeof(int64_t))
    return -1


cdef list fill_each_agent(list limits, int64_t* copies, Py_ssize_t slots):
    """Apply the limits under which one agent's copies don't affect another's. Return the rest."""
    cdef list entangled = []
    cdef Limit limit
    for limit in limits:
        if limit.filling() == UNCHANGED:
            clear_unmarked(limit.passing(slots), copies)
        elif limit.filling() == BY_AGENT:
            limit.fill(copies, slots)
        else:
            entangled.append(limit)
    return entangled


cdef inline int64_t room_under(Limit limit, Py_ssize_t domain) noexcept:
    return max(limit.high - limit.count_in(domain) + 1, 0)


cdef int fill_until_closed(list limits, int64_t* copies, Py_ssize_t slots) except -1:
    """For CLOSING limits: an agent that stops taking copies never takes another."""
    cdef Py_ssize_t slot, domain
    cdef Limit limit
    limits = [limit.with_own_tally() for limit in limits]
    for slot in range(slots):
        if not copies[slot]:
            continue
        for limit in limits:
            domain = limit.tally.domains.of(slot)
            if domain != MISSING:
                copies[slot] = min(copies[slot], room_under(limit, domain))
        if copies[slot]:
            for limit in limits:
                limit.tally.add(slot, copies[slot])


cdef int fill_by_trial(list limits, int64_t* copies, Py_ssize_t slots) except -1:
    """Copy by copy, which is right under any limits."""
    cdef Filter tried = Filter()
    cdef Py_ssize_t slot, first_run = 0, step = 0
    cdef Limit limit
    owner = np.empty(slots, np.int64)
    cdef int64_t* left = <int64_t*>data_of(owner)
    check_worth_trying(limits, copies, owner)
    memcpy(left, copies, slots * sizeof(int64_t))
    memset(copies, 0, slots * sizeof(int64_t))
    tried.limits = [limit.with_own_tally() for limit in limits]
    tried.eligible = mask_of(owner > 0)
    while True:
        while first_run < tried.eligible.runs and not tried.eligible.words[first_run]:
            first_run += 1
        slot = first_admitted(tried, first_run)
        if slot < 0:
            return 0
        copies[slot] += 1
        if copies[slot] == left[slot]:
            tried.eligible.discard(slot)
        tried.count_copies(slot, 1)
        tried.refresh()
        step += 1
        check_interrupt(step)


cdef int check_worth_trying(list limits, int64_t* copies, scratch) except -1:
    """Each limit alone gives a bound on how many steps a trial takes."""
    cdef int64_t* alone = <int64_t*>data_of(scratch)
    cdef Limit limit
    for limit in limits:
        memcpy(alone, copies, len(scratch) * sizeof(int64_t))
        limit.fill(alone, len(scratch))
        if sum_of(scratch) <= MAX_TRIED_COPIES:
            return 0
    raise LimitExceeded(
        f"these rules are counted copy by copy, and more than {MAX_TRIED_COPIES:,} may fit"
    )


cdef inline Py_ssize_t first_admitted(Filter allowed, Py_ssize_t first_run) noexcept:
    cdef Py_ssize_t run, slot
    cdef uint64_t bits
    for run in range(first_run, allowed.eligible.runs):
        bits = allowed.candidates_in(run, allowed.eligible.words[run])
        while bits:
            slot = 64 * run + scan.pop_lowest(&bits)
            if allowed.admits(slot):
                return slot
    return -1


cdef object copies_by_slot(Store store, Plan plan, Overhead overhead, Filter allowed):
    if not allowed.limits and (allowed.needs is None or not allowed.needs.shares):
        require_consumption(plan.request)
    copies = room_by_slot(store, plan, overhead, allowed.eligible)
    limit_to_needs(store, plan.request, allowed.needs, overhead, copies)
    if allowed.limits:
        fill_by_rules(allowed, <int64_t*>data_of(copies), store.agents.slots())
        if not plan.request.wants and (copies > INT64_MAX // 2).any():
            require_consumption(plan.request)
    return copies
