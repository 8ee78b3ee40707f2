# Easy backfilling: the head gets a promise, and any other job starts that keeps it.

from resalg._ledger cimport Ints


@cython.final
@cython.no_gc
cdef class Easy(QueueScheduler):
    cdef bint is_greedy  # there is no promise
    cdef bint is_shortest_first
    cdef Ints tried  # the jobs in the order of trying; with fair order, that within each line
    cdef Ints places  # each job's in that
    cdef Ints members  # of all the backlogs
    cdef Ints member_at  # each job's place among its backlog's
    cdef list backlogs  # by shape
    cdef list families

    # Of the pass that is under way:
    cdef int32_t passed_head
    cdef int32_t last  # the job that started last, or -1
    cdef bint is_prepared
    cdef double promise

    def __cinit__(
        self, _simulator, _queue, _is_fair, tried, bint is_shortest_first, bint is_greedy
    ):
        cdef Ints starts = filled(len(self.jobs.described) + 1, 0)
        cdef Backlog backlog
        cdef Py_ssize_t code, first, size, at
        self.is_shortest_first, self.is_greedy = is_shortest_first, is_greedy
        self.tried = indexes_from(tried, self.jobs.size, self.jobs.size)
        self.places, self.backlogs = places_in(self.tried), []
        self.members = grouped(self.tried, self.jobs.shape_codes, starts)
        self.member_at = filled(self.jobs.size, 0)
        for code in range(starts.length - 1):
            first, size = starts.items[code], starts.items[code + 1] - starts.items[code]
            self.backlogs.append(backlog := Backlog.__new__(Backlog))
            backlog.set_up(self.placer.coded_shape(code), self.members.items + first, size)
            for at in range(size):
                self.member_at.items[backlog.members[at]] = <int32_t>at
        self.form_families()

    cdef int form_families(self) except -1:
        cdef dict by_key = {}
        cdef Backlog backlog
        self.families = [Family(None)]
        for backlog in self.backlogs if len(self.backlogs) >= SMALLEST_FAMILY else ():
            by_key.setdefault(family_key(self.placer, backlog.shape), []).append(backlog)
        for key, backlogs in by_key.items():
            if key is not None and len(backlogs) >= SMALLEST_FAMILY:
                for backlog in backlogs:
                    backlog.family = len(self.families)
                self.families.append(Family(backlogs))

    cdef int add(self, int32_t job) except -1:
        self.set_estimate(job, self.jobs.span[job])
        return QueueScheduler.add(self, job)

    cdef int remove(self, int32_t job) except -1:
        self.set_estimate(job, INFINITY)
        return QueueScheduler.remove(self, job)

    cdef inline int set_estimate(self, int32_t job, double estimate) except -1:
        cdef Backlog backlog = <Backlog>self.backlogs[self.jobs.shape_codes.items[job]]
        cdef bint was_active = backlog.first < backlog.size
        backlog.set_estimate(self.member_at.items[job], estimate)
        return (<Family>self.families[backlog.family]).note_change(backlog, was_active, self.places)

    cdef int backfill(self, int32_t head) except -1:
        """As if each job were tried in turn. Between two starts nothing changes, so each shape is
        asked only for its first job after the last start that would get in."""
        cdef int32_t best
        cdef Py_ssize_t i
        self.passed_head, self.last, self.is_prepared = head, -1, False
        while True:
            best = -1
            for i in range(len(self.families)):
                best = self.best_in(<Family>PyList_GET_ITEM(self.families, i), best)
            if best < 0:
                return 0
            if not self.start(best):
                raise AssertionError("a job that was found to fit didn't start")
            self.last = best

    cdef inline int prepare(self) except -1:
        """Most passes find no job that fits, and need none of this."""
        if not self.is_prepared:
            self.note_turns()
            self.is_prepared, self.promise = True, DBL_MAX
            if not self.is_greedy:
                self.promise = self.simulator.make_promise(self.passed_head)

    cdef inline int32_t best_in(self, Family family, int32_t best) except -2:
        """The first job that would start, if it comes before `best`; and else `best`."""
        cdef PyObject* backlog
        cdef Py_ssize_t i
        if not family.is_worth_sifting(self.placer.store.agents.slots()):
            for i in range(len(family.active)):
                backlog = PyList_GET_ITEM(family.active, i)
                if self.placer.may_fit((<Backlog>backlog).shape):
                    best = self.best_of(<Backlog>backlog, best)
            return best
        if not family.has_any_room(self.placer):
            return best
        self.prepare()
        forecast = None if self.is_greedy else self.simulator.forecast_for_the_promise()
        family.build_stairs(self.placer, forecast, self.simulator.promised_shape)
        return self.best_below(family, 1, best)

    cdef int32_t best_below(self, Family family, Py_ssize_t node, int32_t best) except -2:
        cdef int32_t first = family.nodes[node].first
        cdef Backlog backlog
        if first == INT32_MAX or best >= 0 and self.is_tried_before(best, self.tried.items[first]):
            return best
        if not family.may_start(node, self.simulator.time, self.promise):
            return best
        if node >= family.leaves:
            backlog = <Backlog>family.backlogs[node - family.leaves]
            return self.best_of(backlog, best) if self.placer.may_fit(backlog.shape) else best
        node = 2 * node + (family.nodes[2 * node].first != first)
        return self.best_below(family, node ^ 1, self.best_below(family, node, best))

    cdef inline bint is_tried_before(self, int32_t job, int32_t other) noexcept:
        cdef int32_t turn, other_turn
        if self.lines is not None:
            turn = self.turns.items[self.line_of.items[job]]
            other_turn = self.turns.items[self.line_of.items[other]]
            if turn != other_turn:
                if not self.is_shortest_first or self.jobs.span[job] == self.jobs.span[other]:
                    return turn < other_turn
        return self.places.items[job] < self.places.items[other]

    cdef inline Py_ssize_t first_untried(self, Backlog backlog) noexcept:
        """The first member that waits, and is tried after the last start; or the size."""
        cdef Py_ssize_t low = backlog.first, high = backlog.size, middle
        if self.last < 0 or self.is_tried_before(self.last, backlog.members[low]):
            return low
        while low < high:
            middle = (low + high) >> 1
            if self.is_tried_before(self.last, backlog.members[middle]):
                high = middle
            else:
                low = middle + 1
        return backlog.first_from(low)

    cdef inline int32_t best_of(self, Backlog backlog, int32_t best) except -2:
        self.prepare()
        cdef const int32_t* members = backlog.members
        cdef Py_ssize_t member = self.first_untried(backlog)
        cdef double now = self.simulator.time
        if member < backlog.size and members[member] == self.passed_head:
            member = backlog.first_from(member + 1)
        if member == backlog.size or best >= 0 and self.is_tried_before(best, members[member]):
            return best
        if now + self.jobs.span[members[member]] > self.promise:
            while not self.simulator.spares_the_promise(backlog.shape):
                member = backlog.first_due_by(member + 1, now, self.promise)
                if member == backlog.size:
                    return best
                if members[member] != self.passed_head:
                    break
        if best >= 0 and self.is_tried_before(best, members[member]):
            return best
        return members[member] if self.placer.fits(backlog.shape) else best
