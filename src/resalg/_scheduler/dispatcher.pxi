# Dispatcher: the scheduler as a replay sees it. _scheduler.pxd describes its fields.

from resalg._core cimport Request
from resalg._ledger cimport Account, Ints, Mask, Running, copies_up_to, ints_of, needs_of, new_mask


@cython.no_gc
cdef class Dispatcher:
    def __cinit__(self, Engine engine not None, policy):
        self.engine, self.store, self.policy = engine, engine.guard.store, checked_policy(policy)
        self.found, self.found_copies = Ints(), Ints()
        self.is_found = new_mask(self.store.agents.slots(), False)
        self.is_first_fit = self.policy is FIRST_FIT
        self.fills_agents = self.is_first_fit or self.policy is BEST_FIT
        self.fills_agents |= type(self.policy) is HighestScore

    def on(self, Engine engine not None):
        """The same policy on a copy of the engine."""
        cdef Dispatcher twin = Dispatcher(engine, FIRST_FIT_NAME)
        twin.policy = self.policy
        twin.is_first_fit, twin.fills_agents = self.is_first_fit, self.fills_agents
        return twin

    cdef Request request_of(self, task):
        return (<Engine>self.engine).request_of(task)

    cdef Mask eligible_for(self, task):
        return filter_for(self.store, task, None).eligible

    cdef Mask mask_for(self, among):
        return mask_in(self.store, checked_flags(among))

    cdef Choice choose(self, task, Request request, Mask among) except *:
        return choose(self.store, task, request, among, <Policy>self.policy)

    cdef int64_t count(self, task, Request request, int64_t most, int64_t enough) except -1:
        cdef Search search = search_for(self.store, task, request, None, True)
        cdef int64_t total = 0, copies
        cdef Py_ssize_t position, slot, i
        self.found.length = self.found_copies.length = 0
        self.found_in_order = search.plan.count <= 1 and self.is_first_fit
        for i in range(search.plan.count):
            layer = search.plan.layer(i)
            search.begin(layer, 0, self.store.agents.slots())
            while total < enough and (position := search.next_position()) >= 0:
                if not self.is_found.has(slot := layer.view.slot_at(position)):
                    row = self.store.agents.row_at(slot)
                    copies = copies_up_to(most, row, row.free, request, needs_of(task))
                    self.is_found.add(slot)
                    self.found.append(slot)
                    self.found_copies.append(copies)
                    total += copies
            search.end()
        for i in range(self.found.length):
            self.is_found.discard(self.found.items[i])
        return total

    cdef Running start_on(self, Choice choice, task, Request request, Account account):
        return start_on(self.store, choice, task, request, None, account, False)

    cdef list start_copies(
        self, task, Request request, Py_ssize_t count, Account account, Mask among
    ):
        cdef Policy policy = <Policy>self.policy
        if count == 1:
            running = start_task(self.store, task, request, None, -1, among, policy, account)
            return None if running is None else [running]
        cdef Placer placer = placer_of(self.store, [task], [request], among, policy)
        placer.counts, placer.account, placer.starts_requests = ints_of([count], 1), account, True
        return placer.results if placer.place_all() else None
