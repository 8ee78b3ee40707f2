# victims: the agent where a task can fit at the least cost to tasks of lower priority.
#
# Columns point at candidates, a look at each one's tasks narrows them down, and an Eviction has the
# last word. The answer doesn't depend on which columns there happen to be.

cdef tuple VICTIM_COUNTS = (1, 2, 3, 4, 6, MOST_COUNTED)  # that get a column of their own
cdef Py_ssize_t TRIES_FOR_FEWER = 3  # agents that are tried in the hope of fewer victims


@cython.final
@cython.no_gc
@cython.internal
cdef class Preemption:
    cdef Store store
    cdef Request request
    cdef Mask gate
    cdef Eviction eviction
    cdef Ladder ladder
    # The best so far. Until there are victims, the slot is -1 and `highest` is the task's priority.
    cdef Py_ssize_t slot
    cdef list victims
    cdef int64_t highest

    cdef Sieve candidates(self, int64_t rung, Py_ssize_t most):
        cdef Layer layer = Layer()
        cdef Sieve sieve = Sieve()
        cdef Want want
        layer.view, layer.is_dense = self.store.caches().views.base_view(), True
        layer.size, layer.query.kernels = self.store.agents.slots(), kernels
        detail = rung, most, self.store.tasks
        for want in self.request.wants[:MAX_TERMS]:
            if want.floor:
                column = layer.view.column(Reclaimable, want.plain, want.revocable, detail)
                layer.add(column, want.floor)
        sieve.sift(layer, self.gate, 0, layer.size)
        return sieve

    cdef bint may_do(self, Py_ssize_t slot, int64_t below, Py_ssize_t most) except -1:
        """Whether an agent has tasks below a priority, and `most` of them hold enough."""
        cdef Tasks tasks = self.store.tasks
        cdef int32_t record = tasks.first_on(slot)
        cdef Want want
        self.ladder.looks += 1
        check_interrupt(self.ladder.looks)
        while record >= 0 and priority_of(tasks.at(record).task) >= below:
            record = tasks.records[record].next
        if record < 0:
            return False
        row = self.store.agents.row_at(slot)
        for want in self.request.wants:
            held = reclaimable(tasks, slot, row, <PyObject*>want.plain, want.revocable, below, most)
            if held < want.floor:
                return False
        return True

    cdef int search_band(self, int64_t floor, int64_t rung) except -1:
        """Try the agents that need victims from `floor` up, and none from `rung` up."""
        cdef Sieve sieve = self.candidates(rung, 0)
        cdef Py_ssize_t slot
        cdef int64_t below
        while (slot := sieve.next_with_enough()) >= 0:
            below = self.highest + (slot < self.slot)  # an earlier agent wins a tie
            if below <= floor:
                break
            if self.may_do(slot, min(below, rung), 0) and not self.may_do(slot, floor, 0):
                victims = self.eviction.victims_on(slot, below, False)
                if victims is not None:
                    self.slot, self.victims, self.highest = slot, victims, highest_priority(victims)
        return 0

    cdef bint search_for_fewer(self, int64_t rung, Py_ssize_t most) except -1:
        """Try a few agents that may do with so many victims. Returns whether one does."""
        cdef Sieve sieve = self.candidates(rung, most)
        cdef Py_ssize_t tries = 0, slot
        while tries < TRIES_FOR_FEWER and (slot := sieve.next_with_enough()) >= 0:
            if self.may_do(slot, self.highest + 1, most):
                tries += 1
                victims = self.eviction.victims_on(slot, self.highest + 1, True)
                if victims is not None and len(victims) < len(self.victims):
                    self.slot, self.victims = slot, victims
                    if len(victims) <= most:
                        return True
        return False

    cdef int search(self) except -1:
        cdef list rungs = self.ladder.ascending()
        for floor, rung in zip([-INT64_MAX] + rungs, rungs):
            if floor < self.highest + (self.victims is not None):
                self.search_band(floor, rung)
        if self.victims is None:
            return self.ladder.learn([self.highest], self.store.agents.size())
        rung = rungs[bisect_left(rungs, self.highest + 1)]
        for most in VICTIM_COUNTS:
            if most >= len(self.victims) or self.search_for_fewer(rung, most):
                break
        return self.ladder.learn([self.highest, self.highest + 1], self.store.agents.size())


cdef tuple victims_for(Store store, object task, Request request, Mask among, Account account):
    """(slot, victims) or None. The highest priority among them is as low as it can be."""
    cdef Eviction eviction = Eviction.__new__(Eviction)
    eviction.store, eviction.task, eviction.request = store, task, request
    eviction.account, eviction.slot = account, choose(store, task, request, among, FIRST_FIT).slot
    if eviction.slot >= 0 and eviction.fits():
        return eviction.slot, []
    cdef Preemption preemption = Preemption.__new__(Preemption)
    preemption.store, preemption.request, preemption.eviction = store, request, eviction
    preemption.gate = filter_for(store, task, among).gate
    if account is not None:
        counted_book(store)
        limited = first_short_of(account, least_use(store, [task], [request]))
        if limited is not None:
            preemption.gate = both(preemption.gate, hosts_of(store, limited))
    preemption.ladder = scheduler_of(store).ladder
    preemption.slot, preemption.highest = -1, priority_of(task)
    preemption.search()
    return None if preemption.victims is None else (preemption.slot, preemption.victims)


cdef tuple victims_within_limits(Store store, object task, Request request, Mask among, str path):
    """It leaves no trace of an account that is new."""
    cdef Py_ssize_t depth = store.journal.open()
    try:
        stop_if_running(store, [hold.id for hold in holds_giving_way(store, [task])])
        return victims_for(store, task, request, among, open_account(store, path))
    finally:
        store.roll_back(depth)


cdef Mask hosts_of(Store store, Account account):
    """The agents with a task under it: only there can a stop bring it back below a limit."""
    cdef Mask hosts = new_mask(store.agents.slots(), False)
    cdef Running running
    for running in tasks_under(store, account.path):
        hosts.add(store.tasks.slot_of(running))
    return hosts


cdef dict least_use(Store store, list tasks, list requests):
    """Millionths by plain kind. Whole disks and the parts of a sum may add more."""
    cdef dict use = {}
    for (task, request), count in Counter(zip(tasks, requests)).items():
        for plain, amount in amounts_wanted(request).items():
            use[plain] = use.get(plain, 0) + count * amount * FINER
        for shared, amount in shares_by_name(task).items():
            for plain in store.conventions.names_charged_for(shared):
                use[plain] = use.get(plain, 0) + count * amount
    return use
