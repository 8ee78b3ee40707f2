# One account, and the tournament among its children.

from resalg._core cimport Builder, Entry, Kind, Packed, Quantities

cdef extern from "stdlib.h":
    void sort_with_the_gil "qsort"(
        void*, size_t, size_t, int (*)(const void*, const void*) noexcept
    )

cdef uint64_t NOT_WAITING = ALL_BITS, NOT_SHORT = <uint64_t>1 << 63


cdef inline bint is_fairer(const FairnessKey* a, const FairnessKey* b) noexcept:
    if a.rank != b.rank or a.rank == NOT_WAITING:
        return a.rank < b.rank
    if a.started != b.started:
        return a.started < b.started
    if a.initials != b.initials:
        return a.initials < b.initials
    return compare_text((<Account>a.account).path, (<Account>b.account).path) < 0


cdef int fairer_first(const void* a, const void* b) noexcept:
    return is_fairer(<FairnessKey*>b, <FairnessKey*>a) - is_fairer(<FairnessKey*>a, <FairnessKey*>b)


@cython.no_gc
cdef class TournamentTree:
    def __cinit__(self):
        self.spare = Ints()

    def __dealloc__(self):
        PyMem_Free(self.seats)
        PyMem_Free(self.winners)

    cdef int reserve(self) except -1:
        """Make sure of a spare seat."""
        cdef Py_ssize_t room = max(2 * self.room, 2), seat
        if self.spare.length:
            return 0
        self.spare.reserve(room)
        self.seats = <FairnessKey*>resized(self.seats, room, sizeof(FairnessKey))
        self.winners = <int32_t*>resized(self.winners, 2 * room, sizeof(int32_t))
        for seat in reversed(range(self.room, room)):
            self.seats[seat] = FairnessKey(NOT_WAITING, 0, 0, NULL)
            self.spare.append(seat)
        self.room = room
        self.replay_all()

    cdef int32_t join(self, Account account) noexcept:
        """There must be a spare seat."""
        self.spare.length -= 1
        cdef int32_t seat = self.spare.items[self.spare.length]
        self.seats[seat] = FairnessKey(NOT_WAITING, 0, account.initials, <PyObject*>account)
        return seat

    cdef void leave(self, int32_t seat) noexcept:
        self.seats[seat] = FairnessKey(NOT_WAITING, 0, 0, NULL)
        self.replay(seat)
        self.spare.items[self.spare.length] = seat
        self.spare.length += 1

    cdef inline void replay(self, int32_t seat) noexcept:
        """After its key has changed."""
        cdef Py_ssize_t match = self.room + seat
        cdef int32_t winner = seat, rival
        while match > 1:
            rival = self.winners[match ^ 1]
            winner = rival if is_fairer(self.seats + rival, self.seats + winner) else winner
            match >>= 1
            if self.winners[match] == winner and winner != seat:
                return
            self.winners[match] = winner

    cdef void replay_all(self) noexcept:
        cdef Py_ssize_t match
        cdef int32_t a, b
        for match in range(self.room):
            self.winners[self.room + match] = <int32_t>match
        for match in reversed(range(1, self.room)):
            a, b = self.winners[2 * match], self.winners[2 * match + 1]
            self.winners[match] = b if is_fairer(self.seats + b, self.seats + a) else a

    cdef inline FairnessKey* best(self) noexcept:
        return self.seats + self.winners[1]

    cdef inline Py_ssize_t count(self) noexcept:
        return self.room - self.spare.length

    cdef list accounts(self):
        cdef Py_ssize_t seat
        return [
            <Account>self.seats[seat].account for seat in range(self.room)
            if self.seats[seat].account != NULL
        ]

    cdef list waiting_in_order(self):
        cdef FairnessKey* waiting = <FairnessKey*>zeroed(self.room, sizeof(FairnessKey))
        cdef Py_ssize_t count = 0, i
        for i in range(self.room):
            if self.seats[i].rank != NOT_WAITING:
                waiting[count] = self.seats[i]
                count += 1
        sort_with_the_gil(waiting, count, sizeof(FairnessKey), fairer_first)
        try:
            return [<Account>waiting[i].account for i in range(count)]
        finally:
            PyMem_Free(waiting)


cdef int64_t NO_LIMIT = -1
cdef Quantities NO_GUARANTEE = Quantities()
cdef Packed NO_LIMITS = Limits()


cdef inline double as_double(wide amount) noexcept:
    """Converting all 128 bits is a library call."""
    return <double>amount if amount >> 63 else <double><int64_t>amount


cdef inline wide room_in(Use* use) noexcept:
    """Millionths below its limit, which it must have."""
    return <wide>use.limit * FINER - use.amount


@cython.no_gc
cdef class Account:
    def __dealloc__(self):
        self.forget_use()
        PyMem_Free(self.uses)

    # Use

    cdef inline Use* find(self, PyObject* plain) noexcept:
        """The first use that doesn't sort before the name."""
        cdef Use* use = self.uses
        cdef Py_ssize_t count = self.use_count
        while count > 4:
            if use[count >> 1].plain < plain:
                use, count = use + (count >> 1), count - (count >> 1)
            else:
                count >>= 1
        while count and use.plain < plain:
            use, count = use + 1, count - 1
        return use

    cdef inline Use* use_of(self, PyObject* plain, dict totals) except NULL:
        cdef Use* use = self.find(plain)
        if use - self.uses < self.use_count and use.plain == plain:
            return use
        return self.new_use(plain, totals)

    cdef Use* new_use(self, PyObject* plain, dict totals) except NULL:
        cdef double total = totals.get(<Kind>plain, 0.0)
        cdef int32_t kept = 0, i
        cdef Use* use
        if self.use_count == self.use_room:
            for i in range(self.use_count):  # names come and go
                use = self.uses + i
                if use.amount or use.guarantee or use.limit != NO_LIMIT:
                    self.uses[kept] = use[0]
                    kept += 1
                else:
                    Py_XDECREF(use.plain)
            self.use_count = kept
            self.uses = <Use*>resized(self.uses, 2 * kept + 2, sizeof(Use))
            self.use_room = 2 * kept + 2
        use = self.find(plain)
        memmove(use + 1, use, (self.use_count - (use - self.uses)) * sizeof(Use))
        use[0] = Use(0, plain, total, 0, NO_LIMIT)
        Py_INCREF(plain)
        self.use_count += 1
        return use

    cdef int apply_bounds(self, dict totals) except -1:
        """Put the guarantee and the limit beside each name's use."""
        cdef Entry* entry
        cdef Py_ssize_t i
        for i in range(self.use_count):
            self.uses[i].guarantee, self.uses[i].limit = 0, NO_LIMIT
        self.has_a_guarantee = self.guarantee.length > 0
        for i in range(self.guarantee.length):
            entry = self.guarantee.entries + i
            self.use_of(entry.kind, totals).guarantee = entry.value.amount
        for i in range(self.limit.length):
            entry = self.limit.entries + i
            self.use_of(entry.kind, totals).limit = entry.value.amount

    cdef void forget_use(self) noexcept:
        while self.use_count:
            self.use_count -= 1
            Py_XDECREF(self.uses[self.use_count].plain)
        self.tasks, self.volumes, self.handles = 0, None, None

    cdef int count_volume(self, Py_ssize_t slot, Entry* volume, int step) except -2:
        """Gives `step` for a shared volume's first user or its last, and else 0."""
        if self.volumes is None:
            self.volumes = {}
        key = slot, <Kind>(<Kind>volume.kind).identity
        cdef Py_ssize_t before = self.volumes.pop(key, 0)
        if before + step:
            self.volumes[key] = before + step
        return 0 if before and before + step else step

    cdef Quantities used(self):
        cdef Builder builder = Builder()
        cdef Py_ssize_t i
        for i in range(self.use_count):
            if self.uses[i].plain != <PyObject*>PORTS:
                builder.add_amount(self.uses[i].plain, (self.uses[i].amount + FINER // 2) // FINER)
        return <Quantities>builder.finish(Quantities)

    cdef dict headroom(self):
        """Thousandths by name, within its own limit."""
        cdef Py_ssize_t i
        return {
            (<Kind>self.uses[i].plain).name: saturated(max(room_in(self.uses + i), 0) // FINER)
            for i in range(self.use_count) if self.uses[i].limit != NO_LIMIT
        }

    # Fairness

    cdef inline void count_starts(self, int64_t starts) noexcept:
        cdef PyObject* above = <PyObject*>(self if self.own is None else self.own)
        while above != NULL:
            (<Account>above).started += starts
            above = (<Account>above).parent

    cdef inline double share(self, tuple names) noexcept:
        """Over some plain kinds, or with None over all."""
        cdef double largest = 0
        cdef Use* use
        cdef Py_ssize_t i
        for i in range(self.use_count):
            use = self.uses + i
            if use.total and is_asked(use.plain, names):
                largest = max(largest, as_double(use.amount) / use.total)
        return largest / self.weight

    cdef inline double part_of_guarantee(self, tuple names) noexcept:
        """The largest among these names; or -1 unless it is under its guarantee in them."""
        cdef double largest = -1
        cdef Use* use
        cdef Py_ssize_t i
        for i in range(self.use_count):
            use = self.uses + i
            if use.guarantee and is_asked(use.plain, names):
                if use.amount >= <wide>use.guarantee * FINER:
                    return -1
                largest = max(largest, as_double(use.amount) / (<double>use.guarantee * FINER))
        return largest

    cdef inline void set_waiting(self, object waiting) noexcept:
        """A bool, or the plain kinds that its next task asks for."""
        self.is_waiting = waiting is not False
        self.asks = <tuple>waiting if type(waiting) is tuple else None

    cdef inline object waiting(self):
        return self.is_waiting if self.asks is None else self.asks

    cdef inline bint has_waiting_tasks(self) noexcept:
        """Whether it waits, or a descendant does."""
        return self.is_waiting if self.own is None else self.children.best().rank != NOT_WAITING

    cdef inline bint update_key(self) noexcept:
        """Write its key in its parent's tournament. Returns whether that must be replayed."""
        cdef FairnessKey* key = (<Account>self.parent).children.seats + self.seat
        cdef uint64_t before = key.rank
        cdef PyObject* asks = <PyObject*>self.asks
        cdef bint is_a_parent = self.own is not None and self.children.count() > 1
        if not self.has_waiting_tasks():
            key.rank = NOT_WAITING
            return before != NOT_WAITING
        if self.own is not None:
            asks = <PyObject*>(<Account>self.children.best().account).next_asks
        if asks != <PyObject*>self.next_asks:
            self.next_asks = <tuple>asks
        cdef double part = self.part_of_guarantee(self.next_asks) if self.has_a_guarantee else -1
        if part >= 0:
            key.rank = scan.bits_of_double(part)
        else:
            part = self.share(self.next_asks if is_a_parent else None)
            key.rank = NOT_SHORT | scan.bits_of_double(part)
        key.started = self.started
        return True

    cdef inline void rerank(self) noexcept:
        """After a change to it, which is a change to its ancestors too."""
        cdef PyObject* account = <PyObject*>(self if self.own is None else self.own)
        while (<Account>account).parent != NULL:
            if (<Account>account).update_key():
                (<Account>(<Account>account).parent).children.replay((<Account>account).seat)
            account = (<Account>account).parent

    # The tree

    cdef inline Account own_part(self):
        """What stands for its own tasks."""
        return self if self.own is None else self.own

    cdef int become_a_parent(self) except -1:
        """So far all its tasks are its own."""
        cdef Account own = new_account(self.path, self)
        cdef TournamentTree children = TournamentTree()
        cdef Py_ssize_t i
        children.reserve()
        for i in range(self.use_count):
            if self.uses[i].amount:
                own.use_of(self.uses[i].plain, {}).amount = self.uses[i].amount
                own.find(self.uses[i].plain).total = self.uses[i].total
        own.volumes = self.volumes and self.volumes.copy() or None
        own.started, own.tasks = self.started, self.tasks
        own.set_waiting(self.waiting())
        own.initials = 0  # it is first by path
        own.seat, self.children, self.own = children.join(own), children, own
        self.rerank()

    cdef list with_descendants(self):
        """Parents come before their children."""
        cdef list found = [self]
        cdef Account account
        for account in found:
            if account.own is not None:
                found += [each for each in account.children.accounts() if each is not account.own]
        return found


cdef Account new_account(str path, Account parent):
    cdef Account account = Account.__new__(Account)
    account.path, account.parent = path, NULL if parent is None else <PyObject*>parent
    account.weight, account.guarantee, account.limit = 1, NO_GUARANTEE, NO_LIMITS
    account.initials = int.from_bytes(path.rpartition("/")[2].encode()[:8].ljust(8, b"\0"), "big")
    return account
