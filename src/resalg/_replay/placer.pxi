# JobPlacer: starts and stops whole jobs on a store of its own, and says whether one would fit.
#
# A *booking* is a Running that holds one or more of a job's copies on one agent. A task type is
# *local* if each agent's room alone says how many copies it holds. Such a job is counted before it
# is booked, so it needs no savepoint. Any other is tried out.

from resalg._ledger cimport (
    Ints, Mask, Running, Store, check_interrupt, counted_book, has_limits, new_mask, open_account,
    path_text, whole_number,
)
from resalg._scheduler cimport Choice, Dispatcher, agent_only

cdef enum:
    RECENT_GROWTHS = 32


@cython.final
@cython.no_gc
cdef class JobPlacer:
    cdef Store store
    cdef Dispatcher dispatcher
    cdef Jobs jobs
    cdef list kinds  # this and the next by their codes. A copy makes each when it needs it.
    cdef list shapes
    cdef dict quotas  # None if no account has a limit
    cdef int64_t version  # changes when a job starts or ends
    cdef Ints changed_at  # by slot, the version's low bits when a job last came or went there
    cdef int32_t grown[RECENT_GROWTHS]  # a ring of the slots where bookings have ended
    cdef int64_t growths
    cdef TaskType found_for  # whose copies go to the agents that the dispatcher has found; or None

    def __cinit__(self, Dispatcher dispatcher not None, Jobs jobs not None):
        self.dispatcher, self.store, self.jobs = dispatcher, dispatcher.store, jobs
        self.kinds, self.shapes = [None] * len(jobs.tasks), [None] * len(jobs.described)
        self.quotas = {} if has_limits(self.store) else None
        self.changed_at = filled(self.store.agents.slots(), 0)
        if self.quotas is not None:
            counted_book(self.store)

    # Shapes

    cdef inline JobShape shape_of(self, int32_t job):
        """As it waits: for a leader, its group's."""
        cdef PyObject* shape = PyList_GET_ITEM(self.shapes, self.jobs.shape_codes.items[job])
        if shape == <PyObject*>None:
            return self.coded_shape(self.jobs.shape_codes.items[job])
        return <JobShape>shape

    cdef inline JobShape own_shape(self, int32_t job):
        return self.shape_of(job).part(0)

    cdef JobShape coded_shape(self, Py_ssize_t code):
        cdef JobShape shape = self.shapes[code], leader
        if shape is not None:
            return shape
        shape, described = JobShape.__new__(JobShape), self.jobs.described[code]
        if type(described) is list:
            shape.parts = tuple([self.coded_shape(part) for part in described])
            leader = shape.parts[0]
            shape.kind, shape.count, shape.account = leader.kind, leader.count, leader.account
        else:
            kind, count, path = described
            if self.kinds[kind] is None:
                task, is_apart = self.jobs.tasks[kind]
                self.kinds[kind] = TaskType(self.dispatcher, task, is_apart, self.jobs.has_rules)
            shape.kind, shape.count = self.kinds[kind], whole_number(count, "a count", 1, PLENTY)
            shape.account = None if path is None else open_account(self.store, path_text(path))
            if self.quotas is not None:
                charges = charges_for(self.store, shape, self.quotas)
                self.jobs.has_unknown_charges |= charges is None
                shape.charges = charges or ()
        self.shapes[code] = shape
        return shape

    # Whether a job fits

    cdef inline bint is_counted(self, JobShape shape) noexcept:
        return shape.kind.is_local and shape.parts is None and not self.jobs.has_unknown_charges

    cdef inline int64_t most_copies(self, TaskType kind) except -1:
        """Of a local task type, no more fit. Only where something has ended is there new room."""
        if kind.version == self.version:
            return kind.at_most
        kind.version, kind.at_least, kind.choice.slot = self.version, 0, -1
        if self.growths - kind.growths_seen > RECENT_GROWTHS:
            kind.at_most = INT64_MAX
        while kind.growths_seen < self.growths and kind.at_most < PLENTY:
            slot = self.grown[kind.growths_seen % RECENT_GROWTHS]
            kind.at_most += kind.copies_on(self.store, slot)
            kind.growths_seen += 1
        kind.growths_seen = self.growths
        return kind.at_most

    cdef inline bint may_fit(self, JobShape shape) except -1:
        """Without a search."""
        if shape.kind.is_local and self.most_copies(shape.kind) < shape.count:
            return False
        return (shape.fit_at != self.version or shape.fits) and is_within_limits(shape)

    cdef inline bint fits(self, JobShape shape) except -1:
        cdef TaskType kind = shape.kind
        if not self.may_fit(shape):
            return False
        if not self.is_counted(shape):
            if shape.fit_at != self.version:
                shape.fits, shape.fit_at = self.would_start(shape), self.version
            return shape.fits
        if kind.at_least >= shape.count:
            return True
        if self.store.agents.slots() == 1:
            kind.choice, kind.at_least = agent_only(0), kind.copies_on(self.store, 0)
        elif shape.count == 1:
            kind.choice = self.dispatcher.choose(kind.task, kind.request, None)
            kind.at_least = kind.choice.slot >= 0
        else:
            kind.at_least = self.count(kind, shape.count)
        if kind.at_least < shape.count:
            kind.at_most = kind.at_least
        return kind.at_least >= shape.count

    cdef int64_t count(self, TaskType kind, int64_t enough) except -1:
        """The copies of a local task type that fit; but it stops once it has found enough."""
        cdef int64_t copies = self.dispatcher.count(kind.task, kind.request, kind.most, enough)
        self.found_for = kind if self.dispatcher.found_in_order else None
        return copies

    cdef bint would_start(self, JobShape shape) except -1:
        """As the store stands, even within a savepoint."""
        cdef TaskType kind = shape.kind
        if kind.is_local and shape.count > 1 and self.count(kind, shape.count) < shape.count:
            return False
        cdef Py_ssize_t depth = self.store.journal.open()
        cdef bint starts = self.attempt(shape, None, None) is not None
        self.roll_back(depth)
        return starts

    cdef inline void roll_back(self, Py_ssize_t depth) noexcept:
        self.store.roll_back(depth)
        self.found_for = None

    # Booking

    cdef list book(self, JobShape shape):
        """For a job that `is_counted` and `fits`, with what was found then."""
        cdef TaskType kind = shape.kind
        cdef Dispatcher dispatcher = self.dispatcher
        cdef list bookings = []
        cdef int64_t left = shape.count, copies
        cdef Choice choice = kind.choice
        if choice.slot >= 0 and (left == 1 or kind.merges and self.store.agents.slots() == 1):
            return [dispatcher.start_on(choice, kind.task, kind.times(left), shape.account)]
        if self.found_for is kind and (kind.merges or kind.is_apart):
            while left and len(bookings) < dispatcher.found.length:
                choice = agent_only(dispatcher.found.items[len(bookings)])
                copies = min(left, <int64_t>dispatcher.found_copies.items[len(bookings)])
                bookings.append(
                    dispatcher.start_on(choice, kind.task, kind.times(copies), shape.account)
                )
                left -= copies
                check_interrupt(len(bookings))
        if left and self.book_more(shape, left, bookings, None, None) is None:
            raise AssertionError("a job that was counted in could not be placed")
        return bookings

    cdef list book_more(self, JobShape shape, int64_t left, list bookings, Mask among, Ints caps):
        """Adds to the bookings and gives them; or None, and the caller must undo what was added.
        `caps` is None, or has the most copies for each agent that is `among`."""
        cdef TaskType kind = shape.kind
        cdef Dispatcher dispatcher = self.dispatcher
        cdef Mask unfilled = among
        cdef Running running
        cdef Choice choice
        cdef int64_t copies
        if kind.is_apart or caps is not None:
            unfilled = new_mask(self.store.agents.slots(), True)
            if among is not None:
                unfilled.intersect(among)
            for running in bookings:
                unfilled.discard(running.likely_slot)
        while left:
            copies, running = 1, None
            if not kind.is_local:
                one = dispatcher.start_copies(kind.task, kind.request, 1, shape.account, unfilled)
                running = None if one is None else one[0]
            elif (choice := dispatcher.choose(kind.task, kind.request, unfilled)).slot >= 0:
                if kind.merges and (dispatcher.fills_agents or self.store.agents.slots() == 1):
                    copies = 1 if left == 1 else min(left, kind.copies_on(self.store, choice.slot))
                    copies = copies if caps is None else min(copies, caps.items[choice.slot])
                running = dispatcher.start_on(choice, kind.task, kind.times(copies), shape.account)
            if running is None:
                return None
            bookings.append(running)
            left -= copies
            if caps is not None:
                caps.items[running.likely_slot] -= copies
            if kind.is_apart or caps is not None and not caps.items[running.likely_slot]:
                unfilled.discard(running.likely_slot)
            check_interrupt(len(bookings))
        return bookings

    cdef list attempt(self, JobShape shape, Mask among, Timeline timeline):
        """For any job, within a savepoint: the bookings of each part, or None. With a timeline it
        breaks no reservation. A part that finds no room goes first in the next try."""
        cdef list order = list(range(shape.size())), parts = [None] * shape.size()
        cdef Py_ssize_t depth, nth = 0
        for _ in range(shape.size()):
            depth = self.store.journal.open()
            for nth in order:
                parts[nth] = self.attempt_part(shape.part(nth), nth, among, timeline)
                if parts[nth] is None:
                    break
            if timeline is not None:
                timeline.forget_trials()
            if parts[nth] is not None:
                self.store.journal.keep(depth)
                return parts
            self.roll_back(depth)
            if not moved_to_the_front(order, nth):
                break
        return None

    cdef list attempt_part(self, JobShape shape, Py_ssize_t nth, Mask among, Timeline timeline):
        cdef TaskType kind = shape.kind
        if timeline is not None:
            agents, caps = new_mask(timeline.slots, False), filled(timeline.slots, 0)
            if not timeline.has_room_now(shape, nth, among, agents, caps):
                return None
            bookings = self.book_more(shape, shape.count, [], agents, caps)
            return bookings if bookings and timeline.allows(shape, nth, bookings) else None
        if kind.is_local or kind.is_apart:
            return self.book_more(shape, shape.count, [], among, None)
        return self.dispatcher.start_copies(
            kind.task, kind.request, shape.count, shape.account, among
        )

    cdef inline int unbook(self, list bookings) except -1:
        for running in bookings:
            self.store.stop(self.store.tasks.record_of(<Running>running))

    cdef inline int unbook_unstarted(self, JobShape shape, list bookings) except -1:
        """As if `book` had never been called."""
        if shape.account is not None:
            shape.account.count_starts(-len(bookings))
        return self.unbook(bookings)

    # Starts and ends

    cdef inline void note_change(self, list bookings) noexcept:
        self.version, self.found_for = self.version + 1, None
        for running in bookings:
            self.changed_at.items[(<Running>running).likely_slot] = <int32_t>self.version

    cdef inline void note_start(self, JobShape shape, list bookings) noexcept:
        if shape.account is not None:  # its turn depends on the copies, however they were booked
            shape.account.count_starts(shape.count - len(bookings))
            shape.account.rerank()
        self.note_change(bookings)

    cdef int stop(self, list bookings) except -1:
        for running in bookings:
            self.grown[self.growths % RECENT_GROWTHS] = (<Running>running).likely_slot
            self.growths += 1
        self.note_change(bookings)
        return self.unbook(bookings)


cdef bint moved_to_the_front(list order, Py_ssize_t nth) except -1:
    """False if it was there."""
    if order[0] == nth:
        return False
    order.remove(nth)
    order.insert(0, nth)
    return True
