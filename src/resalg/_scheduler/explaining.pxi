# explain: what stops the next copy, once as many as fit have started.

from resalg._core cimport (
    Builder, Quantities, Request, Want, int_of, want_capacity, want_leftover, wide_of,
)
from resalg._ledger cimport (
    Mask, Needs, Share, Store, both, check_interrupt, copies_in_cells, data_of, devices_of, mask_of,
    new_mask, share_capacity,
)


@cython.final
cdef class Explainer:
    # The sums behind an explanation.

    cdef Store store
    cdef Request request
    cdef Overhead overhead
    cdef const int64_t* copies  # by slot; borrowed
    cdef Mask unblamed  # the agents that nothing has refused yet
    cdef dict refused
    cdef dict limited
    cdef list stranded  # by want

    cdef int blame(self, Filter allowed, bint before_resources) except -1:
        cdef Check check
        cdef Py_ssize_t before
        for check in allowed.checks:
            if (check.reason.rank < ROOM_RANK) == before_resources:
                before = self.unblamed.count()
                self.unblamed.intersect(check.passing(self.unblamed.size))
                add_count(self.refused, check.reason.name, before - self.unblamed.count())

    cdef int blame_overhead(self) except -1:
        """An agent that can't hold the overhead is limited by what the overhead lacks."""
        cdef Py_ssize_t slot
        for slot in np.flatnonzero(~self.overhead.fits_on).tolist():
            if self.unblamed.has(slot):
                self.unblamed.discard(slot)
                for name in self.store.agents.row_at(slot).free.shortfall(self.overhead.request):
                    add_count(self.limited, name, 1)
            check_interrupt(slot)

    cdef Mask blame_shares(self, tuple shares):
        """Returns the agents that have room for one more of each."""
        cdef Mask roomy = new_mask(self.unblamed.size, True)
        cdef Py_ssize_t slot
        for slot in np.flatnonzero(self.unblamed.flags()).tolist():
            row, free = self.store.agents.row_at(slot), free_after(self.store, slot, self.overhead)
            for share in shares:
                devices = devices_of(row, (<Share?>share).plain)
                if share_capacity(row, free, <Share?>share, devices) == self.copies[slot]:
                    add_count(self.limited, (<Share?>share).plain.name, 1)
                    roomy.discard(slot)
            check_interrupt(slot)
        return roomy

    cdef int blame_cells(self, Needs needs) except -1:
        """For the agents that have room for one more, but in no one cell."""
        cdef Py_ssize_t slot
        for slot in np.flatnonzero(self.unblamed.flags()).tolist():
            row, free = self.store.agents.row_at(slot), free_after(self.store, slot, self.overhead)
            if copies_in_cells(row, free, self.request, needs) == self.copies[slot]:
                add_count(self.refused, "within", 1)
                self.unblamed.discard(slot)
            check_interrupt(slot)

    cdef int blame_columns(self, Plan plan) except -1:
        cdef Mask short_of_any = new_mask(self.unblamed.size, False)
        cdef const int64_t* amounts
        cdef int64_t want, left
        cdef wide stranded
        cdef Py_ssize_t run, slot, limited
        cdef uint64_t bits
        cdef int k
        for k in range(len(self.request.wants)):
            owner = merged_amounts(plan, k)
            amounts = plan.layer(0).query.terms[k].amounts
            if owner is not None:
                amounts = <int64_t*>data_of(owner)
            want, stranded, limited = plan.layer(0).query.terms[k].want, 0, 0
            for run in range(self.unblamed.runs):
                bits = self.unblamed.within(run)
                while bits:
                    slot = 64 * run + scan.pop_lowest(&bits)
                    left = amounts[slot] - self.copies[slot] * want
                    stranded += left
                    limited += left < want
                    short_of_any.words[run] |= <uint64_t>(left < want) << (slot & 63)
            add_count(self.limited, (<Want?>self.request.wants[k]).plain.name, limited)
            self.stranded[k] = int_of(stranded)
        short_of_any.invert()
        self.unblamed.intersect(short_of_any)

    cdef int blame_rows(self) except -1:
        cdef Py_ssize_t slot, k
        cdef wide copies
        cdef Want want
        for slot in np.flatnonzero(self.unblamed.flags()).tolist():
            free, copies = free_after(self.store, slot, self.overhead), self.copies[slot]
            for k, want in enumerate(self.request.wants):
                if want_capacity(free, self.request, want, copies + 1) == copies:
                    add_count(self.limited, want.plain.name, 1)
                    self.unblamed.discard(slot)
                self.stranded[k] += int_of(want_leftover(free, self.request, want, copies))
            check_interrupt(slot)


cdef int add_count(dict counts, str key, Py_ssize_t agents) except -1:
    if agents:
        counts[key] = counts.get(key, 0) + agents


cdef object merged_amounts(Plan plan, int k):
    """A term's amounts by slot, or None if the first layer has them all."""
    cdef Layer layer = plan.layer(0)
    if plan.count == 1:
        return None
    amounts = np.empty(layer.size, np.int64)
    cdef int64_t* out = <int64_t*>data_of(amounts)
    memcpy(out, layer.query.terms[k].amounts, layer.size * sizeof(int64_t))
    for layer in plan.all_layers()[1:]:
        scatter(layer, <int64_t*>layer.query.terms[k].amounts, out)
    return amounts


cdef Filter once_full(Filter allowed, object by_slot):
    cdef Filter full = allowed.with_own_tallies()
    cdef const int64_t* copies = <int64_t*>data_of(by_slot)
    cdef Py_ssize_t slot
    for slot in range(len(by_slot)):
        if copies[slot]:
            full.count_copies(slot, copies[slot])
        check_interrupt(slot)
    full.refresh()
    return full


cdef object explanation_of(Store store, Request request, Filter allowed, Overhead overhead):
    """(copies, agents, limited_by, stranded, pooled, refused_by)."""
    cdef Plan plan = counting_plan(store, request, overhead, EXPLAINING)
    cdef Explainer explainer = Explainer.__new__(Explainer)
    cdef Builder stranded = Builder()
    cdef Want want
    by_slot = copies_by_slot(store, plan, overhead, allowed)
    explainer.store, explainer.request, explainer.overhead = store, request, overhead
    explainer.copies = <int64_t*>data_of(by_slot)
    explainer.unblamed = mask_of(store.agents.occupancy())
    explainer.refused, explainer.limited, explainer.stranded = {}, {}, [0] * len(request.wants)
    if allowed.among is not None:
        explainer.unblamed.intersect(allowed.among)
    cdef bint has_rules = not all([(<Limit?>limit).is_idle() for limit in allowed.limits])
    if allowed.limits:
        allowed = once_full(allowed, by_slot)
    explainer.blame(allowed, True)
    if overhead is not None:
        explainer.blame_overhead()
    cdef Needs needs = allowed.needs
    cdef Mask roomy = None if needs is None else explainer.blame_shares(needs.shares)
    if plan.is_exact and request.simple:
        explainer.blame_columns(plan)
    else:
        explainer.blame_rows()
    explainer.unblamed = both(explainer.unblamed, roomy)
    if needs is not None and needs.within is not None:
        explainer.blame_cells(needs)
    explainer.blame(allowed, False)

    copies, pooled = int_of(sum_of(by_slot)), None
    has_parts = any([want.plain in store.conventions.parts for want in request.wants])
    for want, left in zip(request.wants, explainer.stranded):
        if has_parts and want.plain is store.conventions.sum_name:  # it would be counted twice
            explainer.limited.pop(want.plain.name, None)
        else:
            stranded.add_amount(<PyObject*>want.plain, wide_of(left))
    if request.simple and not (has_rules or allowed.needs):
        # Pooling would put the stranded amounts together.
        pooled = copies + min([
            left // want.amount for want, left in zip(request.wants, explainer.stranded)
        ])
    limited_by = dict(sorted(explainer.limited.items(), key=lambda pair: (-pair[1], pair[0])))
    holding = int(np.count_nonzero(by_slot))
    return copies, holding, limited_by, stranded.finish(Quantities), pooled, explainer.refused
