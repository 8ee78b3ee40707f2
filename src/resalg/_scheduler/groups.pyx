# Gangs: tasks that start all together or not at all, or within one domain. Uses placing.pyx.

cdef Py_ssize_t GANG_RETRIES = 4  # orders tried after the given one and the largest first


@cython.final
@cython.no_gc
@cython.internal
cdef class Gang:
    cdef Store store
    cdef list tasks
    cdef list requests
    cdef Policy policy
    cdef Py_ssize_t placed  # by the last attempt

    cdef tuple attempt(self, list order, Mask among, Policy policy, bint may_be_partial):
        """What `place_each` returns; or None, with nothing changed, if a task fitted nowhere."""
        cdef Py_ssize_t depth = self.store.journal.open()
        outcome = place_each(self.store, self.tasks, self.requests, among, policy, order)
        self.placed = len(self.tasks) - outcome[0].count(None)
        if may_be_partial or self.placed == len(self.tasks):
            self.store.journal.keep(depth)
            return outcome
        self.store.roll_back(depth)
        missed = [i for i in order if outcome[0][i] is None]
        order[:] = missed + [i for i in order if outcome[0][i] is not None]
        return None

    cdef list largest_first(self):
        total = self.store.caches().sums().quantities(TOTAL)
        sizes = {each: each.quantities().dominant_share(total) for each in set(self.requests)}
        return [i for _, i in sorted([(-sizes[r], i) for i, r in enumerate(self.requests)])]

    cdef tuple place_all(self, Mask among):
        """After each failure, the tasks that missed go first. Best fit is the last resort."""
        cdef list given = list(range(len(self.tasks))), order
        outcome = self.attempt(given, among, self.policy, False)
        if outcome is not None or not self.placed:
            return outcome
        cdef Py_ssize_t most = self.placed
        if self.tasks.count(self.tasks[0]) < len(self.tasks):  # else the order can't matter
            order = self.largest_first()
            for attempt in range(1 + GANG_RETRIES):
                policy = self.policy if attempt % 2 == 0 else <Policy>POLICIES["best_fit"]
                outcome = self.attempt(order, among, policy, False)
                if outcome is not None:
                    return outcome
            outcome = self.attempt(given, among, self.policy, False)
        self.placed = most
        return outcome

    cdef Py_ssize_t any_slot(self, list distinct, Mask among) except -2:
        """Where the policy would put the first task that fits anywhere."""
        cdef Py_ssize_t slot
        for task, request in distinct:
            with HoldsLifted(self.store, task):
                slot = choose(self.store, task, request, among, self.policy).slot
            if slot >= 0:
                return slot
        return -1

    cdef tuple place_within(self, str key, Mask among, bint is_atomic):
        """Domains are tried as the policy prefers them. Part of a gang goes where most fits."""
        cdef Py_ssize_t slots = self.store.agents.slots(), most = 0, slot
        cdef Codes column = self.store.caches().attributes.column(key)
        cdef Mask untried = column.having([MISSING], slots), domain, best = None
        cdef list distinct = list(dict(zip(self.tasks, self.requests)).items())
        untried.invert()
        if among is not None:
            untried.intersect(among)
        while (slot := self.any_slot(distinct, untried)) >= 0:
            domain = column.having([column.codes.items[slot]], slots)
            domain.intersect(untried)
            outcome = self.place_all(domain)
            if outcome is not None:
                return outcome
            if self.placed > most:
                most, best = self.placed, both(domain, new_mask(slots, True))
            domain.invert()
            untried.intersect(domain)
            PyErr_CheckSignals()
        if is_atomic or best is None:
            return None
        return self.attempt(None, best, self.policy, True)


cdef tuple place_gang(
    Store store, list tasks, list requests, Mask among, Policy policy, bint is_atomic, str same
):
    """The caller has opened a savepoint, and rolls back to it if this raises."""
    cdef Gang gang = Gang.__new__(Gang)
    gang.store, gang.tasks, gang.requests, gang.policy = store, tasks, requests, policy
    if same is None:
        outcome = gang.place_all(among)
    else:
        check_attribute(store, same)
        outcome = gang.place_within(same, among, is_atomic)
    return outcome or place_each(store, tasks, requests, among, policy, [])
