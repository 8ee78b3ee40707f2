# QueueScheduler: starts jobs from the head of a queue until one doesn't fit. A scheduler that lets
# others pass that one is a subclass, in a file of its own.

from resalg._ledger cimport Account, Ints, Store, book_in, check_interrupt, ranked_book

cdef Py_ssize_t JOBS_A_REPORT = 4096  # a few milliseconds of work


@cython.no_gc
cdef class QueueScheduler:
    # The jobs wait in *lines*: one in all, or with fair order one for each account. A job's *rank*
    # is its place among all the trace's jobs, by line and then in the queue's order.

    cdef Simulator simulator
    cdef JobPlacer placer
    cdef Jobs jobs
    cdef Ints ranked  # the job of each rank
    cdef Ints ranks
    cdef OrderedSet waiting  # by rank
    # With fair order, and else None:
    cdef dict lines  # by the account's path
    cdef Ints line_of  # by job
    cdef Ints line_starts  # each one's first rank, and then the number of jobs
    cdef Ints turns  # each line's place in the order, as of `note_turns`

    def __cinit__(self, Simulator simulator not None, queue, bint is_fair, *_rest):
        """`queue` has every job, in the queue's order."""
        simulator.check_is_idle()
        if simulator.arrived:
            raise ValueError("a built-in scheduler runs a simulation from its start")
        self.simulator, self.placer, self.jobs = simulator, simulator.placer, simulator.jobs
        self.ranked = indexes_from(queue, self.jobs.size, self.jobs.size)
        if is_fair:
            self.form_lines()
        self.ranks, self.waiting = places_in(self.ranked), OrderedSet(self.jobs.size)

    cdef int form_lines(self) except -1:
        cdef Store store = self.placer.store
        cdef Account account
        cdef int32_t job
        self.lines, self.line_of = {}, filled(self.jobs.size, 0)
        for account in book_in(store).accounts():
            store.accounts.set_waiting(account, False)
        for job in range(self.jobs.size):
            if (account := self.placer.shape_of(job).account) is None:
                raise ValueError("fair order needs each job's account")
            self.line_of.items[job] = self.lines.setdefault(account.path, len(self.lines))
        self.line_starts, self.turns = filled(len(self.lines) + 1, 0), filled(len(self.lines), 0)
        self.ranked = grouped(self.ranked, self.line_of, self.line_starts)

    def run(self, report):
        """To the end. `report` is None, or is told now and then of so many more jobs."""
        cdef Simulator simulator = self.simulator
        cdef Py_ssize_t events = 0
        cdef int32_t head
        simulator.enter()
        while simulator.next_event(INFINITY):
            if simulator.newcomer >= 0:
                self.add(simulator.newcomer)
            while self.waiting.length:
                if not self.start(head := self.head()):
                    if self.waiting.length > 1:
                        self.backfill(head)
                    break
            events += 1
            PyErr_CheckSignals()
            check_interrupt(events)
            if report is not None and events % (2 * JOBS_A_REPORT) == 0:
                report(JOBS_A_REPORT)
        simulator.leave(None)

    cdef int backfill(self, int32_t head) except -1:
        """The head doesn't fit, and others wait."""

    cdef int add(self, int32_t job) except -1:
        self.waiting.add(self.ranks.items[job])
        return self.note_line(job)

    cdef int remove(self, int32_t job) except -1:
        self.waiting.remove(self.ranks.items[job])
        return self.note_line(job)

    @cython.final
    cdef inline bint start(self, int32_t job) except -1:
        if not self.simulator.try_to_start(job, None, True):
            return False
        self.remove(job)
        return True

    @cython.final
    cdef inline int32_t first_in(self, Py_ssize_t line) noexcept:
        """Or -1."""
        cdef Py_ssize_t rank = self.waiting.first_from(self.line_starts.items[line])
        return self.ranked.items[rank] if 0 <= rank < self.line_starts.items[line + 1] else -1

    @cython.final
    cdef inline int32_t head(self) except -1:
        if self.lines is None:
            return self.ranked.items[self.waiting.first_from(0)]
        return self.first_in(self.lines[ranked_book(self.placer.store).fairest().path])

    @cython.final
    cdef inline int note_line(self, int32_t job) except -1:
        """After a job has joined or left it: its account waits for the one at its head."""
        if self.lines is None:
            return 0
        cdef Account account = self.placer.shape_of(job).account
        cdef int32_t first = self.first_in(self.line_of.items[job])
        waiting = False if first < 0 else self.placer.shape_of(first).kind.asks
        if waiting is not account.waiting():
            self.placer.store.accounts.set_waiting(account, waiting)

    @cython.final
    cdef list note_turns(self):
        """Gives the lines in which jobs wait, in order. A pass keeps to that while it backfills."""
        cdef Account account
        if self.lines is None:
            return None
        cdef list lines = [
            self.lines[account.path]
            for account in ranked_book(self.placer.store).waiting_in_order()
        ]
        for turn, line in enumerate(lines):
            self.turns.items[<Py_ssize_t>line] = turn
        return lines


cdef Ints places_in(Ints order):
    """The inverse of a permutation."""
    cdef Ints places = filled(order.length, -1)
    cdef Py_ssize_t place
    for place in range(order.length):
        if places.items[order.items[place]] >= 0:
            raise ValueError("a job is in the queue twice")
        places.items[order.items[place]] = <int32_t>place
    return places


cdef Ints grouped(Ints jobs, Ints group_of, Ints starts):
    """Sorted by group, and otherwise as they were. `starts` is all 0, with one more than there are
    groups, and gets where each begins."""
    cdef Ints result = filled(jobs.length, 0), seen = filled(starts.length, 0)
    cdef Py_ssize_t group, i
    for i in range(jobs.length):
        starts.items[group_of.items[jobs.items[i]] + 1] += 1
    for group in range(1, starts.length):
        starts.items[group] += starts.items[group - 1]
    for i in range(jobs.length):
        group = group_of.items[jobs.items[i]]
        result.items[starts.items[group] + seen.items[group]] = jobs.items[i]
        seen.items[group] += 1
    return result
