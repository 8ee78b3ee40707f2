# victims: which tasks of lower priority to stop, so that a task fits. Uses placing.pyx.
#
# Columns say how much each agent would have without such tasks. They ignore roles and rules, so
# they only point at candidates, and each candidate's tasks are really stopped in a savepoint.

cdef tuple VICTIM_COUNTS = (1, 2, 3, 4, 6, 8)  # that get a column of their own
cdef Py_ssize_t TRIES_FOR_FEWER = 3  # agents that are tried in the hope of fewer victims


@cython.final
@cython.no_gc
@cython.internal
cdef class Reclaimable(Column):
    """What is free, plus what tasks below a priority hold. Only for the base view.

    `detail` is (Tasks, the priority, how many of the largest holders count or 0 for all).
    """

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef Tasks tasks = <Tasks>(<tuple>self.detail)[0]
        cdef int64_t below = (<tuple>self.detail)[1]
        cdef Py_ssize_t most = (<tuple>self.detail)[2], i
        cdef PyObject* plain = <PyObject*>self.plain
        cdef wide total = tier_quantity(row.free, plain, self.revocable, True)
        cdef int64_t[9] largest = [0] * 9
        cdef int32_t record = tasks.first_on(position)
        while record >= 0:
            if priority_of(tasks.at(record).task) < below:
                largest[most] = saturated(held_by(tasks.at(record), plain, self.revocable))
                total += 0 if most else largest[0]
                for i in reversed(range(most)):
                    if largest[i] < largest[i + 1]:
                        largest[i], largest[i + 1] = largest[i + 1], largest[i]
            record = tasks.records[record].next
        for i in range(most):
            total += largest[i]
        self.set_amount(position, saturated(total))
        return 0

    cdef void read_table(self, Table table) noexcept:
        cdef int64_t* amounts = NULL if self.revocable else table.column_of(self.plain)
        cdef Py_ssize_t line
        for line in range(0 if amounts == NULL else table.size):
            self.set_amount(line, amounts[line])


cdef inline wide held_by(Running running, PyObject* plain, bint revocable) noexcept:
    """A task with shares may be the last on a device of any name."""
    cdef wide whole = tier_quantity(running.taken, plain, revocable, True)
    return whole if running.indexes is None else whole + UNIT


@cython.final
@cython.no_gc
@cython.internal
cdef class Eviction:
    cdef Store store
    cdef object task
    cdef Request request
    cdef Mask among
    cdef Py_ssize_t slot  # this and `victims` are the best so far
    cdef list victims

    cdef bint fits(self, Py_ssize_t slot) except -1:
        return takes(self.store, slot, self.task, self.request)

    cdef int stop_all(self, list tasks) except -1:
        for running in tasks:
            self.store.stop(self.store.tasks.find((<Running>running).id))
        return 0

    cdef list by_preference(self, Py_ssize_t slot, int64_t below, bint by_size_alone):
        """The lowest priority first, then what makes up most of the shortage, then the newest."""
        cdef Resources free = self.store.agents.row_at(slot).free
        cdef list ranked = []
        cdef Running running
        cdef Want want
        cdef double relief, short
        for running in self.store.tasks.on(slot):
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

    cdef list victims_on(self, Py_ssize_t slot, int64_t below, bint by_size_alone):
        """Tasks of which none can be spared, or None. Each round finds one more that must go."""
        cdef list candidates = self.by_preference(slot, below, by_size_alone), needed = []
        cdef Py_ssize_t outer = self.store.journal.open(), inner, i
        try:
            while not (needed and self.fits(slot)):
                inner = self.store.journal.open()
                for i in range(len(candidates)):
                    self.stop_all(candidates[i:i + 1])
                    if self.fits(slot):
                        break
                else:
                    return None
                self.store.roll_back(inner)
                needed.append(candidates[i])
                self.stop_all(needed[-1:])
                del candidates[i:]
                PyErr_CheckSignals()
            return needed
        finally:
            self.store.roll_back(outer)

    cdef bint improve(self, int64_t below, Py_ssize_t most) except -1:
        """With `most` 0, take the earliest agent where victims below a priority will do.
        Otherwise look for one that needs fewer than the best so far, and about `most`."""
        cdef Layer layer = Layer()
        cdef Sieve sieve = Sieve()
        cdef Py_ssize_t tries = 0, slot
        cdef Want want
        layer.view, layer.is_dense = self.store.caches().views.base_view(), True
        layer.size, layer.query.kernels = self.store.agents.slots(), kernels
        detail = self.store.tasks, below, most
        for want in self.request.wants[:MAX_TERMS]:
            if want.floor:
                column = layer.view.column(Reclaimable, want.plain, want.revocable, detail)
                layer.add(column, want.floor)
        sieve.sift(layer, filter_for(self.store, self.task, self.among).gate, 0, layer.size)
        while (slot := sieve.next_with_enough()) >= 0:
            victims = self.victims_on(slot, below, most > 0)
            if victims is not None and (not most or len(victims) < len(self.victims)):
                self.slot, self.victims = slot, victims
                if not most or len(victims) <= most:
                    return True
            tries += 1
            if most and tries == TRIES_FOR_FEWER:
                break
            check_interrupt(tries)
        return False


cdef tuple victims_for(Store store, object task, Request request, Mask among):
    """(slot, victims) or None. The highest priority among them is as low as it can be."""
    cdef Eviction eviction = Eviction.__new__(Eviction)
    cdef Py_ssize_t slot = choose(store, task, request, among, FIRST_FIT).slot
    cdef int64_t below = priority_of(task)
    if slot >= 0:
        return slot, []
    eviction.store, eviction.task, eviction.request, eviction.among = store, task, request, among
    while eviction.improve(below, 0):
        below = max([priority_of((<Running>running).task) for running in eviction.victims])
    if eviction.victims is None:
        return None
    for most in VICTIM_COUNTS:
        if most >= len(eviction.victims) or eviction.improve(below + 1, most):
            break
    return eviction.slot, eviction.victims
