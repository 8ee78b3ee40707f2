# Eviction: which of one agent's tasks to stop, so that a task fits there.


@cython.final
@cython.no_gc
@cython.internal
cdef class Eviction(Sparing):
    cdef object task
    cdef Request request
    cdef Account account  # whose limits count, or None
    cdef Py_ssize_t slot

    cdef bint fits(self) except -1:
        if not takes(self.store, self.slot, self.task, self.request):
            return False
        if self.account is None:
            return True
        cdef Py_ssize_t depth = self.store.journal.open()
        cdef int64_t next_task_id = self.store.next_task_id
        try:  # what it would add to its account's use is known only by taking it
            return start_on(
                self.store, agent_only(self.slot), self.task, self.request, None, self.account,
                False,
            ) is not None
        finally:
            self.store.roll_back(depth)
            self.store.next_task_id = next_task_id  # nobody has seen the handle

    cdef int stop_all(self, list tasks) except -1:
        cdef Running running
        for running in tasks:
            self.store.stop(self.store.tasks.record_of(running))
        return 0

    cdef list victims_on(self, Py_ssize_t slot, int64_t below, bint by_size_alone):
        """Tasks below a priority, of which none can be spared; or None."""
        self.slot = slot
        cdef list candidates = self.by_preference(below, by_size_alone), ways = []
        victims = self.victims_among(candidates)
        if victims is not None:
            return victims
        # The last of the peers that the task needs may have been stopped before there was room.
        for kept in self.relied_on(candidates):
            victims = self.victims_among([each for each in candidates if each is not kept])
            if victims is not None:
                rank = 0 if by_size_alone else highest_priority(victims)
                ways.append((rank, len(victims), len(ways), victims))
        return min(ways)[3] if ways else None

    cdef list by_preference(self, int64_t below, bint by_size_alone):
        """The lowest priority first, then what makes up most of the shortage, then the newest."""
        cdef Resources free = self.store.agents.row_at(self.slot).free
        cdef list ranked = []
        cdef Running running
        cdef Want want
        cdef double relief, short
        for running in self.store.tasks.on(self.slot):
            if priority_of(running.task) >= below:
                continue
            relief = 0
            for want in self.request.wants:
                short = <double>want.floor
                short -= <double>tier_quantity(free, <PyObject*>want.plain, want.revocable, True)
                if short > 0:
                    held = <double>held_by(running, <PyObject*>want.plain, want.revocable)
                    relief += min(held / short, 1)
            rank = 0 if by_size_alone else priority_of(running.task)
            ranked.append((rank, -relief, priority_of(running.task), -running.id, running))
        ranked.sort()
        return [entry[4] for entry in ranked]

    cdef list relied_on(self, list candidates):
        """Those that one of the task's rules may need to stay. Of equal ones, the last."""
        cdef list limits = filter_for(self.store, self.task, None).limits
        cdef dict found = {}
        cdef Running running
        cdef Limit limit
        for running in candidates:
            if type(running.task) is not Request:
                if any([limit.relies_on((<TaskBase?>running.task).peer()) for limit in limits]):
                    found[running.task, running.taken, device_keys(running)] = running
        return list(found.values())


cdef int64_t highest_priority(list tasks) except? -1:
    cdef Running running
    return max([priority_of(running.task) for running in tasks])
