# JobPlacer: starts and stops whole jobs on a store of its own, and says whether one would fit.
#
# A *booking* is a Running that holds one or more of a job's copies on one agent. A task type is
# *local* if each agent's room alone says how many copies it holds. Such a job is counted before it
# is booked, so it needs no savepoint. Any other goes through the scheduler's Placer.

from resalg._ledger cimport Account, Running, Store, check_interrupt, has_limits
from resalg._scheduler cimport Choice, Dispatcher, agent_only

cdef enum:
    RECENT_GROWTHS = 32


@cython.final
@cython.no_gc
cdef class JobPlacer:
    cdef Store store
    cdef Dispatcher dispatcher
    cdef bint has_limits  # some account has
    cdef int64_t version  # changes when a job starts or ends
    cdef int32_t grown[RECENT_GROWTHS]  # a ring of the slots where bookings have ended
    cdef int64_t growths
    cdef TaskType found_for  # whose copies go to the agents that the dispatcher has found; or None

    def __cinit__(self, Dispatcher dispatcher not None):
        self.dispatcher, self.store = dispatcher, dispatcher.store
        self.has_limits = has_limits(self.store)

    # Whether a job fits

    cdef inline bint is_counted(self, JobShape shape) noexcept:
        return shape.kind.is_local and not self.has_limits

    cdef inline bint may_fit(self, JobShape shape) except -1:
        """Without a search."""
        if shape.kind.is_local:
            if shape.kind.version != self.version:
                self.bring_up_to_date(shape.kind)
            if shape.kind.at_most < shape.count:
                return False
        return shape.fit_at != self.version or shape.fits

    cdef int bring_up_to_date(self, TaskType kind) except -1:
        """Only the agents where something has ended can hold more than they did."""
        kind.version, kind.at_least, kind.choice.slot = self.version, 0, -1
        if self.growths - kind.growths_seen > RECENT_GROWTHS:
            kind.at_most = INT64_MAX
        while kind.growths_seen < self.growths and kind.at_most < PLENTY:
            slot = self.grown[kind.growths_seen % RECENT_GROWTHS]
            kind.at_most += kind.copies_on(self.store, slot)
            kind.growths_seen += 1
        kind.growths_seen = self.growths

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
            kind.choice = self.dispatcher.choose(kind.task, kind.request)
            kind.at_least = kind.choice.slot >= 0
        else:
            kind.at_least = self.count(kind, shape.count)
        if kind.at_least < shape.count:
            kind.at_most = kind.at_least
        return kind.at_least >= shape.count

    cdef int64_t count(self, TaskType kind, int64_t enough) except -1:
        """The copies of a local task type that fit; but it stops once it has found enough."""
        cdef int64_t copies = self.dispatcher.count(kind.task, kind.request, enough)
        self.found_for = kind if self.dispatcher.found_in_order else None
        return copies

    # Booking

    cdef list book(self, JobShape shape, Account account):
        """For a job that `is_counted` and `fits`."""
        cdef TaskType kind = shape.kind
        cdef Dispatcher dispatcher = self.dispatcher
        cdef list bookings = []
        cdef int64_t left = shape.count, copies
        cdef bint is_known = self.found_for is kind and kind.merges
        cdef Choice choice
        while left:
            copies = 1
            if is_known and len(bookings) < dispatcher.found.length:
                choice = agent_only(dispatcher.found.items[len(bookings)])
                copies = min(left, <int64_t>dispatcher.found_copies.items[len(bookings)])
            elif kind.choice.slot >= 0 and not len(bookings):
                choice = kind.choice
                copies = left if kind.merges and self.store.agents.slots() == 1 else 1
            else:
                choice = dispatcher.choose(kind.task, kind.request)
                if choice.slot < 0:
                    raise AssertionError("a job that was counted in could not be placed")
                if left > 1 and kind.merges and dispatcher.fills_agents:
                    copies = min(left, kind.copies_on(self.store, choice.slot))
            bookings.append(dispatcher.start_on(choice, kind.task, kind.times(copies), account))
            left -= copies
            check_interrupt(len(bookings))
        return bookings

    cdef list attempt(self, JobShape shape):
        """For any job. It starts whole, or gives None."""
        cdef TaskType kind = shape.kind
        return self.dispatcher.start_copies(kind.task, kind.request, shape.count, shape.account)

    cdef bint would_start(self, JobShape shape) except -1:
        cdef TaskType kind = shape.kind
        if kind.is_local and shape.count > 1 and self.count(kind, shape.count) < shape.count:
            return False
        cdef Py_ssize_t depth = self.store.journal.open()
        cdef bint starts = self.attempt(shape) is not None
        self.store.roll_back(depth)
        return starts

    cdef inline int unbook(self, list bookings) except -1:
        for running in bookings:
            self.store.stop(self.store.tasks.record_of(<Running>running))

    cdef list start(self, JobShape shape):
        """For a job that `fits`."""
        is_counted = self.is_counted(shape)
        bookings = self.book(shape, shape.account) if is_counted else self.attempt(shape)
        if shape.account is not None:  # its turn depends on the copies, however they were booked
            shape.account.count_starts(shape.count - len(bookings))
            shape.account.rerank()
        self.version, self.found_for = self.version + 1, None
        return bookings

    cdef int stop(self, list bookings) except -1:
        for running in bookings:
            self.grown[self.growths % RECENT_GROWTHS] = (<Running>running).likely_slot
            self.growths += 1
        self.version, self.found_for = self.version + 1, None
        return self.unbook(bookings)
