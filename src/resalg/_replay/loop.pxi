# The event loop of a replay. docs/reference/replay.md has the rules.

from resalg._ledger cimport (
    Account, Agents, Ints, Store, book_in, check_interrupt, data_of, needs_of, open_account,
    path_text, ranked_book, whole_number,
)
from resalg._scheduler cimport Dispatcher

cdef enum Backfill:
    NO_BACKFILL
    EASY
    SHORTEST_FIRST
    GREEDY

cdef Py_ssize_t JOBS_A_REPORT = 4096  # a few milliseconds of work
cdef dict BACKFILLS = {
    None: NO_BACKFILL, "easy": EASY, "shortest": SHORTEST_FIRST, "greedy": GREEDY,
}


@cython.final
@cython.no_gc
cdef class Loop:
    cdef Jobs jobs
    cdef JobPlacer placer
    cdef JobQueue queue
    cdef Forecast forecast  # None unless the head gets a promise
    cdef Backfill backfill
    cdef dict lines  # with fair order, by the account's path; else None
    cdef Ints turns  # with fair order, each line's place in it while a pass backfills
    cdef double now
    cdef double* starts
    cdef list bookings  # by job: a list while it runs, and else None
    cdef Heap ends  # by time, and then in the order of starting
    cdef Heap expiries  # of the jobs that run to their estimate
    cdef int32_t started

    # The last promise, and what it was made for:
    cdef double promise
    cdef JobShape promised_to
    cdef int64_t promised_at  # the placer's version
    cdef int64_t promise_version  # changes with the promise or the placer

    cdef int run(self, object report) except -1:
        cdef Py_ssize_t arrived = 0, events = 0
        cdef Heap ends = self.ends, expiries = self.expiries
        while arrived < self.jobs.size or ends.length:
            if ends.length and (
                arrived == self.jobs.size or ends.items[0].key < self.jobs.submit[arrived]
            ):
                self.now = ends.items[0].key
                self.end(ends.pop())
            else:
                self.now = self.jobs.submit[arrived]
                self.arrive(<int32_t>arrived)
                arrived += 1
            while expiries.length and expiries.items[0].key == self.now:
                self.end(expiries.pop())
            self.make_a_pass()
            events += 1
            PyErr_CheckSignals()
            check_interrupt(events)
            if report is not None and events % (2 * JOBS_A_REPORT) == 0:
                report(JOBS_A_REPORT)

    cdef int arrive(self, int32_t job) except -1:
        cdef JobShape shape = self.jobs.shape_of(job)
        if not shape.can_start:
            return 0
        self.queue.add(job)
        return self.note_line(shape)

    cdef int end(self, int32_t job) except -1:
        """It may have been stopped already."""
        if self.bookings[job] is not None:
            self.placer.stop(self.bookings[job])
            if self.forecast is not None:
                self.forecast.note_end(job)
            self.bookings[job] = None

    cdef int start(self, int32_t job) except -1:
        cdef JobShape shape = self.jobs.shape_of(job)
        cdef double end = self.now + self.jobs.runtime[job]
        cdef double due = self.now + self.jobs.estimate[job]
        self.queue.remove(job)
        self.note_line(shape)
        self.bookings[job], self.starts[job] = self.placer.start(shape), self.now
        self.started += 1
        self.ends.push(end, self.started, job)
        if end == due:
            self.expiries.push(due, self.started, job)
        return 0 if self.forecast is None else self.forecast.note_start(job, due)

    cdef int note_line(self, JobShape shape) except -1:
        """After a job has joined or left it: its account waits for the one at its head."""
        if self.lines is None:
            return 0
        cdef object waiting = False
        if self.queue.line_lengths.items[shape.line]:
            waiting = self.jobs.shape_of(self.queue.head_of(shape.line)).kind.asks
        if waiting is not shape.account.waiting():
            self.placer.store.accounts.set_waiting(shape.account, waiting)

    cdef inline int32_t head(self) except -1:
        if self.lines is None:
            return self.queue.head_of(0)
        return self.queue.head_of(self.lines[ranked_book(self.placer.store).fairest().path])

    cdef int make_a_pass(self) except -1:
        cdef int32_t head
        while self.queue.length:
            head = self.head()
            if not self.placer.fits(self.jobs.shape_of(head)):
                is_done = self.backfill == NO_BACKFILL or self.queue.length == 1
                return 0 if is_done else self.fill_in_behind(head)
            self.start(head)

    # Backfilling

    cdef int fill_in_behind(self, int32_t head) except -1:
        """As if each job were tried in turn. Between two starts nothing changes, so each shape is
        asked only for its first job after the last start that would get in."""
        cdef int32_t last = -1, best
        cdef bint is_prepared = False
        cdef PyObject* shape
        cdef Py_ssize_t i
        while True:
            best = -1
            for i in range(len(self.queue.active)):
                shape = PyList_GET_ITEM(self.queue.active, i)
                if self.placer.may_fit(<JobShape>shape):
                    if not is_prepared:
                        self.prepare_to_fill(self.jobs.shape_of(head))
                        is_prepared = True
                    best = self.candidate(<JobShape>shape, head, last, best)
            if best < 0:
                return 0
            self.placer.fits(self.jobs.shape_of(best))  # which finds where it goes
            self.start(last := best)
            self.promise_version += 1

    cdef int prepare_to_fill(self, JobShape head) except -1:
        cdef Account account
        if self.lines is not None:
            for turn, account in enumerate(ranked_book(self.placer.store).waiting_in_order()):
                self.turns.items[<Py_ssize_t>self.lines[account.path]] = turn
        if self.forecast is None:
            self.promise = DBL_MAX
        elif head is not self.promised_to or self.promised_at != self.placer.version:
            self.promise = self.forecast.promise(head)
            self.promised_to, self.promised_at = head, self.placer.version
            self.promise_version += 1

    cdef inline bint is_tried_before(self, int32_t job, int32_t other) noexcept:
        cdef int32_t turn, other_turn
        if self.backfill == SHORTEST_FIRST and self.jobs.estimate[job] != self.jobs.estimate[other]:
            return self.jobs.estimate[job] < self.jobs.estimate[other]
        if self.lines is not None:
            turn = self.turns.items[self.jobs.shape_of(job).line]
            other_turn = self.turns.items[self.jobs.shape_of(other).line]
            if turn != other_turn:
                return turn < other_turn
        return self.jobs.rank[job] < self.jobs.rank[other]

    cdef inline Py_ssize_t first_after(self, JobShape shape, int32_t job) noexcept:
        """The first member that waits, and is tried after a job; or the shape's size."""
        cdef Py_ssize_t low = shape.first, high = shape.size, middle
        if job < 0 or self.is_tried_before(job, shape.members[low]):
            return low
        while low < high:
            middle = (low + high) >> 1
            if self.is_tried_before(job, shape.members[middle]):
                high = middle
            else:
                low = middle + 1
        return first_due_by(shape, low, 0, DBL_MAX)

    cdef inline int32_t candidate(
        self, JobShape shape, int32_t head, int32_t last, int32_t best
    ) except -2:
        """The shape's first job after `last` that would start, if it comes before `best`."""
        cdef Py_ssize_t member = self.first_after(shape, last)
        if member < shape.size and shape.members[member] == head:
            member = first_due_by(shape, member + 1, 0, DBL_MAX)
        if member == shape.size or best >= 0 and self.is_tried_before(best, shape.members[member]):
            return best
        if self.now + self.jobs.estimate[shape.members[member]] > self.promise:
            if shape.spared_at != self.promise_version:
                shape.spares_the_head = self.forecast.spares(self.promised_to, shape)
                shape.spared_at = self.promise_version
            while not shape.spares_the_head:
                member = first_due_by(shape, member + 1, self.now, self.promise)
                if member == shape.size:
                    return best
                if shape.members[member] != head:
                    break
        if best >= 0 and self.is_tried_before(best, shape.members[member]):
            return best
        return shape.members[member] if self.placer.fits(shape) else best


# From the arrays that _api/replay.py prepares to an event loop that is ready to run.


cdef object own_array(object values, object dtype, Py_ssize_t size, int64_t below):
    """A private copy. With `below` above 0 it holds int32 indexes, which must be within that."""
    array = np.array(values, dtype)
    cdef bint is_sound = array.shape == (size,)
    cdef const uint32_t* indexes = <uint32_t*>data_of(array)
    cdef Py_ssize_t i
    for i in range(size if is_sound and below else 0):
        is_sound &= indexes[i] < below
    if not is_sound:
        raise ValueError("a trace's arrays don't match")
    return array


cdef list shapes_of(JobPlacer placer, list kinds, list described, dict lines):
    """`described` has (task type, count, account). This fills `lines`, unless that is None."""
    cdef list shapes = []
    cdef JobShape shape
    for kind, count, path in described:
        shape = JobShape.__new__(JobShape)
        shape.kind, shape.count = <TaskType?>kinds[kind], whole_number(count, "a count", 1, PLENTY)
        if path is not None or lines is not None:
            shape.account = open_account(placer.store, path_text(path or ""))
        if lines is not None:
            shape.line = lines.setdefault(shape.account.path, len(lines))
        shape.fit_at = shape.spared_at = -1
        shape.can_start = placer.fits(shape)
        shapes.append(shape)
        check_interrupt(len(shapes))
    return shapes


cdef type forecast_for(JobPlacer placer, list kinds):
    """The quickest that will do."""
    cdef Agents agents = placer.store.agents
    cdef Py_ssize_t slot
    if placer.has_limits or not all([(<TaskType?>kind).is_local for kind in kinds]):
        return ForecastByTrial
    if any([needs_of((<TaskType?>kind).task) for kind in kinds]):
        return ForecastByRows
    is_simple = all([agents.has_simple_books(slot) for slot in range(agents.slots())])
    return ForecastByAmounts if is_simple else ForecastByRows


def replay(
    Dispatcher dispatcher not None, list tasks not None, list described not None,
    tuple times not None, shape_codes, rank, members, bint is_fair, backfill, report,
):
    """When each job started, or NaN. If this raises, the dispatcher is of no more use."""
    cdef Store store = dispatcher.store
    cdef Loop loop = Loop.__new__(Loop)
    cdef Account account
    cdef bint has_rules = store.tasks.imposing or any([getattr(t, "rules", ()) for t in tasks])
    cdef list kinds = [TaskType(dispatcher, task, has_rules) for task in tasks]
    for account in book_in(store).accounts() if is_fair else ():
        store.accounts.set_waiting(account, False)
    loop.placer, loop.backfill = JobPlacer(dispatcher), BACKFILLS[backfill]
    loop.lines, loop.turns = {} if is_fair else None, Ints()
    shapes = shapes_of(loop.placer, kinds, described, loop.lines)
    loop.jobs = Jobs(times, rank, shape_codes, shapes)
    loop.turns.pad(len(loop.lines or ()), 0)
    loop.queue = JobQueue(loop.jobs, max(loop.turns.length, 1))
    loop.bookings, loop.ends, loop.expiries = [None] * loop.jobs.size, Heap(), Heap()
    if loop.backfill != NO_BACKFILL:
        members = own_array(members, np.int32, loop.jobs.size, loop.jobs.size)
        loop.queue.index_shapes(members)
    if loop.backfill in (EASY, SHORTEST_FIRST):
        loop.forecast = forecast_for(loop.placer, kinds)(loop.placer, loop.jobs, loop.bookings)
    starts = np.full(loop.jobs.size, np.nan)
    loop.starts = <double*>data_of(starts)
    loop.run(report)
    return starts
