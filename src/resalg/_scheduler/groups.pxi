# Placer: the one way that several tasks are placed. `place`, gangs and planning all use it.
#
# It works inside a savepoint of the caller's, who rolls back to that if anything here raises.

from resalg._core cimport Request
from resalg._ledger cimport (
    NOTHING, TOTAL, Account, Ints, Mask, Running, Store, TaskBase, check_interrupt,
)

cdef Py_ssize_t RETRIES = 5  # orders in which the tasks that missed last time go first


@cython.final
@cython.no_gc
cdef class Placer:
    # It starts each Task, and claims for each bare Request.

    cdef Store store
    cdef list tasks
    cdef list requests  # each task's, completed
    cdef Ints counts  # how many copies of each; None for one
    cdef Ints targets  # the slot that each must go to; None if the policy chooses
    cdef Mask among
    cdef Policy policy
    cdef Account account  # or None
    cdef bint starts_requests  # instead of claiming for them

    # The attempt that is under way, or the last one:
    cdef Ints left  # copies of each task
    cdef set refused  # Tasks, since the last start; they would be refused again
    cdef Ints indexes  # this and the next two have an item for each start, in order
    cdef Ints slots
    cdef list results  # a Running, or what a bare Request took

    cdef Py_ssize_t most_placed  # by the first attempt of the last `place_all`

    cdef int begin(self) except -1:
        cdef Py_ssize_t size = len(self.tasks)
        self.left, self.indexes, self.slots, self.results = Ints(), Ints(), Ints(), []
        self.refused = set()
        self.left.pad(size, 1)
        if self.counts is not None and size:
            memcpy(self.left.items, self.counts.items, size * sizeof(int32_t))

    cdef bint start_one(self, Py_ssize_t i, Policy policy) except -1:
        cdef Request request = <Request>self.requests[i]
        cdef Py_ssize_t slot = -1
        task = self.tasks[i]
        if self.targets is not None:
            result = self.start_on_target(task, request, self.targets.items[i])
        elif type(task) is Request and not self.starts_requests:
            slot = choose(self.store, task, request, self.among, policy).slot
            result = None if slot < 0 else claim_on(self.store, slot, request)
        elif self.refused and task in self.refused:
            return False
        else:
            result = start_task(
                self.store, task, request, None, -1, self.among, policy, self.account
            )
            if result is None:
                self.refused.add(task)
        if result is None:
            return False
        if type(result) is Running:
            slot = self.store.tasks.slot_of(<Running>result)
        if self.refused:
            self.refused.clear()
        self.left.items[i] -= 1
        self.indexes.append(i)
        self.slots.append(slot)
        self.results.append(result)
        return True

    cdef Running start_on_target(self, object task, Request request, Py_ssize_t slot):
        try:
            return start_task(
                self.store, task, request, None, slot, self.among, self.policy, self.account
            )
        except InsufficientResources:
            return None

    cdef int go_once(self, list order, Policy policy) except -1:
        """Try the tasks with these indexes, or with None all of them."""
        cdef Py_ssize_t count = len(self.tasks if order is None else order), step, i
        for step in range(count):
            i = step if order is None else order[step]
            check_interrupt(step)
            prefetch_requests(self.requests, i)
            while self.left.items[i] and self.start_one(i, policy) and self.left.items[i]:
                check_interrupt(self.left.items[i])

    cdef list waiting(self, list order):
        cdef Py_ssize_t i
        indexes = range(len(self.tasks)) if order is None else order
        return [i for i in indexes if self.left.items[i]]

    cdef bint may_be_let_in(self, Py_ssize_t i) except -1:
        """Whether a task that fits nowhere could fit once others have started."""
        cdef BoundRule rule
        if self.store.starts_may_free_room() or not (<Request?>self.requests[i]).monotone:
            return True
        if type(self.tasks[i]) is Request:
            return False
        return any([rule.reason.may_lift for rule in (<TaskBase?>self.tasks[i])._bound_rules])

    cdef bint go_round(self, list order, Policy policy) except -1:
        """A scheduler tries a task again when others arrive, so go round until none starts.

        Returns whether they all have.
        """
        cdef Py_ssize_t before = -1
        self.begin()
        while before < self.indexes.length:
            before = self.indexes.length
            self.go_once(order, policy)
            order = [i for i in self.waiting(order) if self.may_be_let_in(i)]
            PyErr_CheckSignals()
        return not self.waiting(None)

    cdef bint attempt(self, list order, Policy policy) except -1:
        """All or none. After a failure, `left` and `indexes` still say how far it got."""
        cdef Py_ssize_t depth = self.store.journal.open()
        if self.go_round(order, policy):
            self.store.journal.keep(depth)
            return True
        self.store.roll_back(depth)
        return False

    cdef bint place_all(self) except -1:
        """All or none, trying a few orders and policies. So it can miss a tight packing."""
        if self.attempt(None, self.policy):
            return True
        self.most_placed = self.indexes.length
        if self.most_placed and self.has_other_ways() and self.try_other_ways():
            return True
        self.begin()
        return False

    cdef bint has_other_ways(self) except -1:
        """Equal tasks that have no rules fill the same room, however they are placed."""
        first = self.tasks[0]
        if type(first) is not Request and (<TaskBase?>first)._bound_rules:
            return True
        return self.tasks.count(first) < len(self.tasks)

    cdef bint try_other_ways(self) except -1:
        missed = {self.tasks[i] for i in self.waiting(None)}
        tried = {(self.policy, tuple(range(len(self.tasks))))}
        largest_first = order = self.largest_first()
        for retry in range(RETRIES):
            policy = BEST_FIT if retry % 2 else self.policy
            tried.add((policy, tuple(order)))
            if self.attempt(order, policy):
                return True
            order = self.waiting(order) + [i for i in order if not self.left.items[i]]
        hardest_first = [i for i in largest_first if self.tasks[i] in missed]
        hardest_first += [i for i in largest_first if self.tasks[i] not in missed]
        for order in (largest_first, hardest_first):
            for policy in (BEST_FIT, FIRST_FIT, SPREAD):
                if (policy, tuple(order)) not in tried and self.attempt(order, policy):
                    return True
                tried.add((policy, tuple(order)))
        return False

    cdef list largest_first(self):
        total = self.store.caches().sums().quantities(TOTAL)
        sizes = {each: each.quantities().dominant_share(total) for each in set(self.requests)}
        return [i for _, i in sorted([(-sizes[r], i) for i, r in enumerate(self.requests)])]

    cdef list starts(self):
        """(index, agent id) for each start, in order."""
        cdef Py_ssize_t k
        return [
            (self.indexes.items[k], self.store.agents.ids.at(self.slots.items[k]))
            for k in range(self.indexes.length)
        ]

    cdef tuple by_task(self):
        """A Placement's fields: ids, positions as int64 bytes, takens, and handles or ()."""
        cdef Py_ssize_t count = len(self.tasks), slot, k, i
        cdef list ids = [None] * count, takens = [NOTHING] * count, handles = []
        cdef bytes positions = PyBytes_FromStringAndSize(NULL, count * sizeof(int64_t))
        cdef int64_t* out = <int64_t*>PyBytes_AS_STRING(positions)
        cdef Running running
        memset(out, 0xFF, count * sizeof(int64_t))
        for task in self.tasks:
            if type(task) is not Request or self.starts_requests:
                handles = [None] * count
                break
        for k in range(self.indexes.length):
            i, slot, result = self.indexes.items[k], self.slots.items[k], self.results[k]
            out[i] = slot - self.store.agents.vacated.count_below(slot)
            if type(result) is Running:
                running = <Running>result
                ids[i], takens[i], handles[i] = running.agent, running.taken, running
            else:
                ids[i], takens[i] = self.store.agents.ids.at(slot), result
        return tuple(ids), positions, tuple(takens), tuple(handles)


cdef Placer placer_of(Store store, list tasks, list requests, Mask among, Policy policy):
    cdef Placer placer = Placer.__new__(Placer)
    placer.store, placer.tasks, placer.requests = store, tasks, requests
    placer.among, placer.policy = among, policy
    placer.begin()
    return placer


cdef inline void prefetch_requests(list requests, Py_ssize_t now) noexcept:
    """Thousands of distinct requests don't fit the cache. This saves a tenth of their time."""
    if now + 4 < len(requests):
        scan.prefetch(PyList_GET_ITEM(requests, now + 4))
        scan.prefetch(&(<Request>PyList_GET_ITEM(requests, now + 4)).is_for_any_role)
        scan.prefetch(<void*>(<Request>PyList_GET_ITEM(requests, now + 2)).bare)
        scan.prefetch(<char*><void*>(<Request>PyList_GET_ITEM(requests, now + 2)).bare + 64)
