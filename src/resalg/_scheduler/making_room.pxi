# make_room: which of the caller's candidates to stop, so that a group of tasks can all start.

from resalg._core cimport Kind, Request
from resalg._ledger cimport (
    MISSING, VACANT, Codes, Ints, Mask, Needs, Row, Running, Store, View, check_interrupt,
    copies_up_to, counted_book, counts_by_agent, first_short_of, needs_of, tier_quantity, zeroed,
)

cdef Py_ssize_t AGENTS_A_TRIAL = 8  # GangRoom reads so many while one task is placed and undone


@cython.final
@cython.no_gc
cdef class RoomMaker(VictimSelector):
    # Each candidate is a list of handles that go together.

    cdef Placer placer
    cdef Mask among
    cdef str same
    cdef bint has_rules  # for the GangRoom
    cdef GangRoom room  # None until placing has cost about as much as making one
    cdef Py_ssize_t work  # in agents counted

    cdef bint fits(self) except -1:
        cdef Py_ssize_t slots = self.store.agents.slots()
        cdef bint can_count = len(self.placer.tasks) > 1 and not self.store.starts_may_free_room()
        if self.room is None and can_count:
            self.work += AGENTS_A_TRIAL * len(self.placer.tasks)
            if self.same is not None:  # its domains are counted each time
                self.work += slots // AGENTS_A_TRIAL
            if self.work > slots:
                self.room = GangRoom(self.placer, self.among, self.same, self.has_rules)
        if self.room is not None and not self.room.has_room():
            return False
        if self.room is not None and self.room.is_sure():
            return True
        return would_place(self.placer, self.among, self.same)

    cdef int stop_all(self, list candidates) except -1:
        cdef int32_t record
        for gang in candidates:
            for running in <list>gang:
                record = self.store.tasks.record_of(<Running>running)
                if record >= 0:  # else it was in an earlier candidate too
                    self.store.stop(record)

    cdef list without_the_spare(self, list victims):
        """Where stopping more can hurt, halving may have left in one that isn't needed."""
        cdef Py_ssize_t at
        while victims and (at := self.last_spare(victims, 0, len(victims))) >= 0:
            del victims[at]
        return victims

    cdef Py_ssize_t last_spare(self, list victims, Py_ssize_t start, Py_ssize_t stop) except -2:
        """Of a stretch outside which all have stopped; or -1. Halving takes n log n stops."""
        cdef Py_ssize_t middle = (start + stop) // 2, depth, at
        if stop - start == 1:
            return start if self.fits() else -1
        earlier, later = (start, middle), (middle, stop)
        for stopped, tried in ((earlier, later), (later, earlier)):
            depth = self.store.journal.open()
            try:
                self.stop_all(victims[stopped[0]:stopped[1]])
                if (at := self.last_spare(victims, tried[0], tried[1])) >= 0:
                    return at
            finally:
                self.store.roll_back(depth)
            PyErr_CheckSignals()
        return -1

    cdef list victims_from(self, list candidates):
        cdef Placer placer = self.placer
        cdef Py_ssize_t i
        if not placer.tasks:
            return []
        self.has_rules = any([filter_for(self.store, t, None).limits for t in set(placer.tasks)])
        if self.fits():
            return []
        self.may_stride = not any([placer.may_be_let_in(i) for i in range(len(placer.tasks))])
        victims = self.victims_among(candidates)
        depends_on_order = len(placer.tasks) > 1 and placer.has_other_ways()
        if victims is not None and (depends_on_order or not self.may_stride):
            return self.without_the_spare(victims)
        return victims


cdef tuple room_for_all(Placer placer, list candidates, str same, str path):
    """The handles to stop, or None. It leaves no trace of an account that is new."""
    cdef RoomMaker maker = RoomMaker.__new__(RoomMaker)
    cdef Py_ssize_t depth = placer.store.journal.open()
    maker.store, maker.placer, maker.among, maker.same = placer.store, placer, placer.among, same
    try:
        placer.account, placer.starts_requests = account_in(placer.store, path), path is not None
        if (gangs := maker.victims_from(candidates)) is None:
            return None
    finally:
        placer.store.roll_back(depth)
    return tuple({running.id: running for gang in gangs for running in gang}.values())


# GangRoom: whether a gang may fit, by counts that follow each stop.
#
# make_room asks again after every few stops. Placing the gang each time would take time in its size
# times the number of victims. The counts never understate, and for like tasks without rules they
# are exact. For several kinds, enough to spare is proof that they fit.


@cython.final
@cython.no_gc
cdef class RoomCount:
    # One thing that the gang needs enough of within one domain: room for its tasks of one kind, or
    # without a request, a name's free amount.

    cdef Request request
    cdef Needs needs
    cdef Mask eligible
    cdef Kind plain
    cdef int64_t needed
    cdef int64_t rivals  # tasks of other kinds that start no later, when the largest go first
    cdef int64_t peak  # of `by_slot`, ever; so the most that one rival can take away
    cdef int64_t* by_slot  # owned, as is the next; no agent counts for more than `needed`
    cdef wide* by_domain

    def __dealloc__(self):
        PyMem_Free(self.by_slot)
        PyMem_Free(self.by_domain)

    cdef int64_t amount_on(self, Py_ssize_t slot, Row row) except -1:
        if row is VACANT or self.eligible is not None and not self.eligible.has(slot):
            return 0
        if self.request is not None:
            return copies_up_to(self.needed, row, row.free, self.request, self.needs)
        cdef wide amount = tier_quantity(row.free, <PyObject*>self.plain, False, True)
        return min(saturated(amount), self.needed)


@cython.final
@cython.no_gc
cdef class GangRoom:
    cdef Placer placer
    cdef Codes domains  # None if the whole cluster is one
    cdef list supplies
    cdef dict use  # the least that the gang adds to its account's
    cdef bint counts_all  # every kind has its supply, and nothing but room can refuse it
    cdef Py_ssize_t roomiest  # a domain that has had no shortage, which is the one to try
    cdef Ints shortages  # by domain: of how many supplies it has too little
    cdef Py_ssize_t roomy_domains  # that have no shortage
    cdef View view  # the base view, whose log it follows
    cdef int64_t changes_seen

    def __cinit__(self, Placer placer not None, Mask among, str key, bint has_rules):
        """Only where no start can free room. `has_rules` is whether a rule binds one of the tasks
        while all the candidates run."""
        cdef Store store = placer.store
        cdef RoomCount supply
        cdef Request request
        cdef list kinds = kinds_in(placer)
        self.placer, self.supplies, self.shortages = placer, [], Ints()
        self.domains = None if key is None else store.caches().attributes.column(key)
        self.shortages.pad(1 if key is None else len(self.domains.values), 1)
        self.use = least_use(store, placer.tasks, placer.requests)
        for count, size, task, request in kinds[:MAX_COUNTED_KINDS]:
            if counts_by_agent(request):
                supply = RoomCount()
                supply.request, supply.needs = request, needs_of(task)
                supply.eligible = filter_for(store, task, among).eligible
                supply.rivals = sum([kind[0] for kind in kinds if kind[1] >= size]) - count
                self.add(supply, count)
        self.counts_all = len(self.supplies) == len(kinds) and not has_rules
        if placer.account is not None:
            self.counts_all &= store.conventions.sum_name is None  # else `use` may be too low
            self.counts_all &= all([(<Request?>kind[3]).bare is not None for kind in kinds])
        elif store.accounts is not None and store.accounts.root.limit.length:
            self.counts_all = False
        for plain, amount in pooled_demand(placer.requests).items() if len(kinds) > 1 else ():
            supply = RoomCount()
            supply.plain, supply.eligible = plain, among
            self.add(supply, amount)

    cdef int add(self, RoomCount supply, object needed) except -1:
        supply.needed = min(needed, INT64_MAX)
        supply.by_slot = <int64_t*>zeroed(self.placer.store.agents.slots(), sizeof(int64_t))
        supply.by_domain = <wide*>zeroed(self.shortages.length, sizeof(wide))
        self.supplies.append(supply)

    cdef int read(self, Py_ssize_t slot) except -1:
        cdef Py_ssize_t domain = 0 if self.domains is None else self.domains.codes.items[slot]
        cdef Row row = self.placer.store.agents.row_at(slot)
        cdef RoomCount supply
        cdef int64_t amount
        cdef int32_t shortages = 0
        if domain == MISSING:
            return 0
        for supply in self.supplies:
            amount = supply.amount_on(slot, row)
            supply.by_domain[domain] += amount - supply.by_slot[slot]
            supply.by_slot[slot], supply.peak = amount, max(supply.peak, amount)
            shortages += supply.by_domain[domain] < supply.needed
        self.roomy_domains += (shortages == 0) - (self.shortages.items[domain] == 0)
        self.shortages.items[domain] = shortages
        if not shortages:
            self.roomiest = domain

    cdef bint has_room(self) except -1:
        cdef Store store = self.placer.store
        cdef View view = store.caches().views.base_view()
        cdef Py_ssize_t slot
        if view is not self.view or not view.remembers(self.changes_seen):
            for slot in range(store.agents.slots()):
                self.read(slot)
                check_interrupt(slot)
            self.view, self.changes_seen = view, view.changes
        while self.changes_seen < view.changes:
            self.read(view.change(self.changes_seen).position)
            self.changes_seen += 1
        if self.placer.account is not None:
            counted_book(store)
            return self.roomy_domains and first_short_of(self.placer.account, self.use) is None
        return self.roomy_domains > 0

    cdef bint is_sure(self) except -1:
        """After `has_room` has said yes: whether an atomic placement must succeed."""
        cdef RoomCount supply
        if not self.counts_all or len(self.supplies) == 1:
            return self.counts_all
        if self.shortages.items[self.roomiest]:
            self.roomiest = int(np.argmin(self.shortages.array()))
        for supply in self.supplies:
            if supply.by_domain[self.roomiest] - <wide>supply.rivals * supply.peak < supply.needed:
                return False
        return True
