# fits and capacity, by slot. What the columns don't settle, the one-agent code finishes.
#
# One scan takes about a millisecond for a million agents, so it stays on this thread: on a busy
# host, starting another costs more than that.

from resalg._core cimport (
    Request, Resources, Want, draws_within, request_capacity, request_fits, try_take,
)
from resalg._ledger cimport (
    Column, Mask, Needs, Store, both, check_interrupt, copies_allowed, count_of, data_of, kernels,
    mask_of, resized,
)

ctypedef fused Answer:
    uint8_t
    int64_t

cdef size_t HUGE_PAGE = 1 << 21


cdef object new_counts(Py_ssize_t size):
    """An int64 array to fill. A large one covers whole huge pages, which NumPy asks Linux for.

    Otherwise the small pages at its ends can take longer to fault in than the scan takes.
    """
    cdef Py_ssize_t page = HUGE_PAGE // sizeof(int64_t)
    if size < 2 * page:
        return np.empty(size, np.int64)
    block = np.empty(size + 2 * page, np.int64)
    cdef Py_ssize_t skipped = page - <size_t>data_of(block) % HUGE_PAGE // sizeof(int64_t)
    return block[skipped:skipped + size]


cdef void scatter(Layer layer, const Answer* by_position, Answer* by_slot) noexcept:
    cdef const int32_t* slots = layer.view.slots.items
    cdef Py_ssize_t position
    for position in range(layer.size):
        by_slot[slots[position]] = by_position[position]


cdef int answer_layer(Layer layer, Answer* out) except -1:
    """Bytes say whether the request fits, and integers how often."""
    cdef Py_ssize_t position
    cdef ListColumn column
    if Answer is uint8_t:
        layer.need_codes()
        with nogil:
            layer.query.kernels.fits(layer.query.terms, layer.query.count, layer.size, out)
    elif layer.query.count:
        with nogil:
            scan.scan_capacity(&layer.query, layer.size, out)
    else:
        for position in range(layer.size):
            out[position] = INT64_MAX
    for column, wanted in layer.lists:
        for position in range(layer.size):
            if out[position]:
                out[position] = <Answer>min(out[position], column.copies_at(position, wanted))


cdef int answer_layers(Plan plan, Answer* out, Py_ssize_t size) except -1:
    cdef Layer layer
    cdef Answer* part
    if not plan.has_a_dense_layer():
        memset(out, 0, size * sizeof(Answer))
    for layer in plan.all_layers():
        if layer.is_dense:
            answer_layer(layer, out)
            continue
        part = <Answer*>resized(NULL, layer.size, sizeof(Answer))
        try:
            answer_layer(layer, part)
            scatter(layer, part, out)
        finally:
            PyMem_Free(part)


cdef object candidates(Plan plan, Mask eligible, Py_ssize_t size):
    """A bool for each slot: whether it is eligible, and the columns let it through."""
    flags = np.empty(size, np.bool_)
    cdef uint8_t* out = <uint8_t*>data_of(flags)
    answer_layers(plan, out, size)
    if eligible is not None:
        kernels.keep_marked(eligible.words, size, out)
    return flags


cdef object fits_by_slot(Store store, Request request, Mask eligible):
    cdef Plan plan = plan_of(store, request, TESTING)
    flags = candidates(plan, eligible, store.agents.slots())
    cdef uint8_t* out = <uint8_t*>data_of(flags)
    cdef Py_ssize_t slot
    if plan.is_exact:
        return flags
    for slot in range(store.agents.slots()):
        if out[slot]:
            out[slot] = request_fits(store.agents.row_at(slot).free, request)
        check_interrupt(slot)
    return flags


@cython.final
@cython.no_gc
cdef class Overhead:
    # What each agent gives up before any copies are counted.

    cdef Request request
    cdef object fits_on  # a bool for each slot
    cdef dict lowered  # Column to an array of its amounts after the overhead

    cdef int charge(self, Plan plan) except -1:
        """Point a plan at what is left, if the columns alone can say what that is."""
        cdef Layer layer
        cdef Column column
        cdef int k
        if not plan.request.wants:
            return 0
        plan.is_exact &= self.request.simple and plan.request.simple
        plan.is_exact &= draws_within(self.request, plan.request)
        if not plan.is_exact:
            return 0
        amounts = {(<Want?>want).plain: (<Want?>want).amount for want in self.request.wants}
        for layer in plan.all_layers():
            for k in range(layer.query.count):
                column = layer.column(k)
                if column not in self.lowered:
                    self.lowered[column] = self.left_in(layer, column, amounts.get(column.plain, 0))
                layer.query.terms[k].amounts = <int64_t*>data_of(self.lowered[column])

    cdef object left_in(self, Layer layer, Column column, int64_t amount):
        """A column less the overhead. It stops at 0, since an agent may pay the overhead from
        reservations that this layer doesn't see."""
        left = np.empty(layer.size, np.int64)
        cdef int64_t* out = <int64_t*>data_of(left)
        cdef const uint8_t* fits = <uint8_t*>data_of(self.fits_on)
        cdef Py_ssize_t at
        for at in range(layer.size):
            out[at] = max(column.amounts[at] - amount, 0) * fits[layer.view.slot_at(at)]
        return left


cdef Overhead overhead_of(Store store, Request request):
    if request is None or not request.wants:
        return None
    cdef Overhead overhead = Overhead.__new__(Overhead)
    overhead.request, overhead.lowered = request, {}
    overhead.fits_on = fits_by_slot(store, request, None)
    return overhead


cdef Plan counting_plan(Store store, Request request, Overhead overhead, Purpose purpose):
    cdef Plan plan = plan_of(store, request, purpose)
    if overhead is not None:
        overhead.charge(plan)
    return plan


cdef Resources free_after(Store store, Py_ssize_t slot, Overhead overhead):
    """What an agent has left for copies, or None if it can't hold the overhead."""
    cdef Resources free = store.agents.row_at(slot).free
    if overhead is None:
        return free
    cdef tuple parts = try_take(free, overhead.request)
    return None if parts is None else <Resources>parts[1]


cdef void clear_unmarked(Mask eligible, int64_t* copies) noexcept:
    cdef Py_ssize_t run, slot
    cdef uint64_t shut
    for run in range(eligible.runs):
        shut = ~eligible.words[run]
        while shut:
            slot = 64 * run + scan.pop_lowest(&shut)
            if slot < eligible.size:
                copies[slot] = 0


cdef object room_by_slot(Store store, Plan plan, Overhead overhead, Mask eligible):
    """How many copies the resources of each eligible agent hold."""
    cdef Py_ssize_t size = store.agents.slots(), slot
    copies = new_counts(size)
    cdef int64_t* out = <int64_t*>data_of(copies)
    if plan.is_exact:
        answer_layers(plan, out, size)
        if not plan.request.wants:  # else the columns have ruled these out
            eligible = both(eligible, mask_of(store.agents.occupancy()))
            eligible = eligible if overhead is None else both(eligible, mask_of(overhead.fits_on))
        if eligible is not None:
            clear_unmarked(eligible, out)
        return copies
    flags = candidates(plan_of(store, plan.request, TESTING), eligible, size)
    cdef uint8_t* is_candidate = <uint8_t*>data_of(flags)
    for slot in range(size):
        free = free_after(store, slot, overhead) if is_candidate[slot] else None
        out[slot] = 0 if free is None else count_of(request_capacity(free, plan.request))
        check_interrupt(slot)
    return copies


cdef int limit_to_needs(
    Store store, Request request, Needs needs, Overhead overhead, object copies
) except -1:
    """`copies` is by slot, as integers or bools."""
    cdef Py_ssize_t slot
    if needs is None:
        return 0
    for slot in np.flatnonzero(copies).tolist():
        row, free = store.agents.row_at(slot), free_after(store, slot, overhead)
        copies[slot] = min(int(copies[slot]), copies_allowed(row, free, request, needs))
        check_interrupt(slot)


cdef object fits_with_needs(Store store, Request request, Needs needs, Mask eligible):
    flags = fits_by_slot(store, request, eligible)
    limit_to_needs(store, request, needs, None, flags)
    return flags


cdef wide sum_of(object copies) except -1:
    cdef const int64_t* counts = <int64_t*>data_of(copies)
    cdef Py_ssize_t slot
    cdef wide total = 0
    for slot in range(len(copies)):
        total += counts[slot]
    return total


# The request is the task's, completed. The overhead may be None.
ctypedef object (*Question)(Store store, Request request, Filter allowed, Overhead overhead)


cdef object answer(
    Question question, Store store, task, Request request, Mask among, Request first
):
    """Every question about a task comes through here, which sees to its holds and its filter.
    `first` is what each agent gives up before any copy, or None."""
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


cdef object feasible_ignoring_counts(Store store, Request request, Filter allowed, Overhead _):
    """What no start or stop elsewhere changes about a task. _api/questions.py has the fields."""
    cdef Mask eligible = allowed.eligible
    cdef Limit limit
    cdef list limits = []
    for limit in allowed.limits:
        if not limit.admits_keyless and limit.key is not None:
            eligible = both(eligible, store.caches().attributes.meeting((limit.key, "exists", ())))
        everywhere = scheduler_of(store).masks.domains(None)
        counted = census_in(store).tally(limit.tally.group, everywhere).total
        key = None if limit.tally.domains.codes is None else limit.key
        scope = limit.always_admits_one_of()
        flags = None if scope is None else store.agents.by_position(scope.flags())
        limits.append((limit.reason, key, saturated(counted), flags))
    feasible = fits_with_needs(store, request, allowed.needs, eligible)
    return store.agents.by_position(feasible), limits
