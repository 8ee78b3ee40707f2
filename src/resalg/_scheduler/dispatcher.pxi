# Dispatcher: the scheduler as a replay sees it. _scheduler.pxd describes its fields.

from resalg._core cimport Request
from resalg._ledger cimport (
    MAX_SLOTS, Account, Ints, Mask, Running, copies_up_to, ints_of, needs_of, new_mask,
)


@cython.no_gc
cdef class Dispatcher:
    def __cinit__(self, Engine engine not None, policy):
        self.engine, self.store, self.policy = engine, engine.guard.store, checked_policy(policy)
        self.found, self.found_copies = Ints(), Ints()
        self.is_found = new_mask(self.store.agents.slots(), False)
        self.fills_agents = self.policy is FIRST_FIT or self.policy is BEST_FIT
        self.fills_agents |= type(self.policy) is HighestScore

    cdef Request request_of(self, task):
        return (<Engine>self.engine).request_of(task)

    cdef Mask eligible_for(self, task):
        return filter_for(self.store, task, None).eligible

    cdef Choice choose(self, task, Request request) except *:
        return choose(self.store, task, request, None, <Policy>self.policy)

    cdef int64_t count(self, task, Request request, int64_t enough) except -1:
        cdef Search search = search_for(self.store, task, request, None, True)
        cdef int64_t total = 0, copies
        cdef Py_ssize_t position, slot, i
        self.found.length = self.found_copies.length = 0
        self.found_in_order = search.plan.count <= 1 and self.policy is FIRST_FIT
        for i in range(search.plan.count):
            layer = search.plan.layer(i)
            search.begin(layer, 0, self.store.agents.slots())
            while total < enough and (position := search.next_position()) >= 0:
                if not self.is_found.has(slot := layer.view.slot_at(position)):
                    row = self.store.agents.row_at(slot)
                    copies = copies_up_to(MAX_SLOTS, row, row.free, request, needs_of(task))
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

    cdef list start_copies(self, task, Request request, Py_ssize_t count, Account account):
        cdef Policy policy = <Policy>self.policy
        if count == 1:
            running = start_task(self.store, task, request, None, -1, None, policy, account)
            return None if running is None else [running]
        cdef Placer placer = placer_of(self.store, [task], [request], None, policy)
        placer.counts, placer.account, placer.starts_requests = ints_of([count], 1), account, True
        return placer.results if placer.place_all() else None
