# Forecast: when the head of the queue will fit, if every running job takes its whole estimate; and
# whether it still will if another job starts now.
#
# The running jobs are split at a time: those due by then are *released*. The split moves only as
# far as it must from one question to the next.

from resalg._core cimport (
    Resources, add_in_place, copy_with_room, is_quick_in_place, make_room_for, subtract_in_place,
)
from resalg._ledger cimport Ints, Mask, Objects, Row, Running, after_stopping, minus, new_mask, plus


@cython.no_gc
cdef class Forecast:
    cdef JobPlacer placer
    cdef Jobs jobs
    cdef list bookings  # by job: a list while it runs, and else None
    cdef Heap released  # the latest first
    cdef Heap later  # the soonest first
    cdef Mask is_released

    def __cinit__(self, JobPlacer placer not None, Jobs jobs not None, list bookings not None):
        self.placer, self.jobs, self.bookings = placer, jobs, bookings
        self.released, self.later, self.is_released = Heap(), Heap(), new_mask(jobs.size, False)
        self.released.places = self.later.places = Ints()
        self.later.places.pad(jobs.size, 0)

    @cython.final
    cdef inline double split(self) noexcept:
        return -self.released.items[0].key if self.released.length else -INFINITY

    cdef int note_start(self, int32_t job, double due) except -1:
        if due > self.split():
            return self.later.push(due, 0, job)
        self.released.push(-due, 0, job)
        return self.release(job)

    cdef int note_end(self, int32_t job) except -1:
        """Once its bookings have stopped."""
        cdef Heap heap = self.released if self.is_released.has(job) else self.later
        heap.remove_at(heap.places.items[job])

    cdef int release(self, int32_t job) except -1:
        self.is_released.add(job)

    cdef int unrelease(self, int32_t job) except -1:
        self.is_released.discard(job)

    @cython.final
    cdef int advance(self) except -1:
        """To the next time at which jobs are due."""
        if not self.later.length:
            raise AssertionError("a job that could start alone doesn't fit once all have ended")
        cdef double due = self.later.items[0].key
        while self.later.length and self.later.items[0].key == due:
            job = self.later.pop()
            self.released.push(-due, 0, job)
            self.release(job)

    @cython.final
    cdef int retreat(self) except -1:
        cdef double due = self.split()
        while self.split() == due:
            job = self.released.pop()
            self.later.push(due, 0, job)
            self.unrelease(job)

    cdef double promise(self, JobShape head) except? -1:
        """The head doesn't fit now. The split is left at the time that this gives."""
        raise NotImplementedError

    cdef bint spares(self, JobShape head, JobShape shape) except -1:
        """Whether the head would fit at the split, beside a job that fits now and is due later."""
        raise NotImplementedError


@cython.final
@cython.no_gc
cdef class ForecastByTrial(Forecast):
    # For any jobs. It really stops the released ones, in a savepoint, so every rule has its say.

    cdef bint is_stopping

    cdef int release(self, int32_t job) except -1:
        if self.is_stopping:
            self.placer.unbook(self.bookings[job])
        return Forecast.release(self, job)

    cdef double promise(self, JobShape head) except? -1:
        """From the start, since with rules the head may fit at one time and not at a later one."""
        cdef Py_ssize_t depth = self.placer.store.journal.open()
        while self.released.length:
            self.retreat()
        self.is_stopping = True
        self.advance()
        while self.later.length and not self.placer.would_start(head):
            self.advance()
        self.is_stopping = False
        self.placer.store.roll_back(depth)
        self.placer.found_for = None
        return self.split()

    cdef bint spares(self, JobShape head, JobShape shape) except -1:
        cdef Py_ssize_t depth = self.placer.store.journal.open(), i
        self.placer.attempt(shape)
        for i in range(self.released.length):
            self.placer.unbook(self.bookings[self.released.items[i].job])
        cdef bint fits = self.placer.would_start(head)
        self.placer.store.roll_back(depth)
        self.placer.found_for = None
        return fits


@cython.no_gc
cdef class ForecastByCount(Forecast):
    # For local task types. It adds up the copies of the head that each agent will hold, so it costs
    # only what has changed since the last question. A subclass says what an agent will have free.

    cdef Ints releases  # by slot, how many bookings
    cdef Ints touched  # the slots that have any, and some that had
    cdef Mask is_touched
    cdef TaskType counted  # or None
    cdef Ints copies  # by slot: 0 except where `is_listed`
    cdef Ints listed
    cdef Mask is_listed
    cdef int64_t total
    cdef bint is_additive  # n copies of a task type that merges lower its own count by just n

    def __cinit__(self, JobPlacer placer not None, *_rest):
        cdef Py_ssize_t slots = placer.store.agents.slots()
        self.releases, self.copies, self.touched, self.listed = Ints(), Ints(), Ints(), Ints()
        self.is_touched, self.is_listed = new_mask(slots, False), new_mask(slots, False)
        self.releases.pad(slots, 0)
        self.copies.pad(slots, 0)

    cdef int64_t copies_then(self, Py_ssize_t slot) except -1:
        """For an agent that has released bookings."""
        raise NotImplementedError

    cdef int shift(self, Running running, int sign) except -1:
        """A booking's pieces will be free after all, or with a sign of -1 they won't."""

    cdef int note_release(self, Running running, int step) except -1:
        """One more on its agent, or with a step of -1 one fewer."""
        cdef Py_ssize_t slot = running.likely_slot
        self.releases.items[slot] += step
        if not self.is_touched.has(slot):
            self.is_touched.add(slot)
            self.touched.append(slot)

    @cython.final
    cdef inline int recount(self, Py_ssize_t slot) except -1:
        cdef int64_t copies
        if self.counted is None:
            return 0
        if self.releases.items[slot]:
            copies = self.copies_then(slot)
        else:
            copies = self.counted.copies_on(self.placer.store, slot)
        self.total += copies - self.copies.items[slot]
        self.copies.items[slot] = <int32_t>copies
        if copies and not self.is_listed.has(slot):
            self.is_listed.add(slot)
            self.listed.append(slot)

    @cython.final
    cdef int shift_all(self, list bookings, int sign) except -1:
        for running in bookings:
            self.shift(<Running>running, sign)
            self.recount((<Running>running).likely_slot)

    cdef int note_start(self, int32_t job, double due) except -1:
        self.shift_all(self.bookings[job], -1)
        return Forecast.note_start(self, job, due)

    cdef int note_end(self, int32_t job) except -1:
        if self.is_released.has(job):
            for running in <list>self.bookings[job]:
                self.note_release(<Running>running, -1)
        else:
            self.shift_all(self.bookings[job], 1)
        return Forecast.note_end(self, job)

    cdef int release(self, int32_t job) except -1:
        for running in <list>self.bookings[job]:
            self.note_release(<Running>running, 1)
        self.shift_all(self.bookings[job], 1)
        return Forecast.release(self, job)

    cdef int unrelease(self, int32_t job) except -1:
        for running in <list>self.bookings[job]:
            self.note_release(<Running>running, -1)
        self.shift_all(self.bookings[job], -1)
        return Forecast.unrelease(self, job)

    @cython.final
    cdef int count_for(self, TaskType kind) except -1:
        """The head doesn't fit now, so few agents hold a copy but those with a future."""
        cdef Py_ssize_t kept = 0, slot, i
        for i in range(self.listed.length):
            self.copies.items[self.listed.items[i]] = 0
            self.is_listed.discard(self.listed.items[i])
        self.counted, self.total, self.listed.length = kind, 0, 0
        for i in range(self.touched.length):
            slot = self.touched.items[i]
            if self.releases.items[slot]:
                self.touched.items[kept] = <int32_t>slot
                kept += 1
                self.recount(slot)
            else:
                self.is_touched.discard(slot)
        self.touched.length = kept
        if kind.at_most:
            self.placer.count(kind, INT64_MAX)
            for i in range(self.placer.dispatcher.found.length):
                self.recount(self.placer.dispatcher.found.items[i])

    cdef double promise(self, JobShape head) except? -1:
        cdef JobShape last
        if head.kind is not self.counted:
            self.count_for(head.kind)
        while self.total >= head.count:
            last = self.jobs.shape_of(self.released.items[0].job)
            if last.kind is head.kind and head.kind.merges and self.is_additive:
                if self.total - last.count < head.count:
                    return self.split()
            self.retreat()
        while self.total < head.count:
            self.advance()
        return self.split()

    cdef bint spares(self, JobShape head, JobShape shape) except -1:
        if shape.kind is head.kind and head.kind.merges and self.is_additive:
            return self.total - shape.count >= head.count
        if not self.placer.fits(shape):
            return False
        cdef list bookings = self.placer.book(shape, None)
        self.shift_all(bookings, -1)
        cdef bint fits = self.total >= head.count
        self.placer.unbook(bookings)
        self.shift_all(bookings, 1)
        return fits


@cython.final
@cython.no_gc
cdef class ForecastByAmounts(ForecastByCount):
    # For simple books and no shares. It keeps what will be free, and changes that in place.

    cdef Objects futures  # by slot; None if nothing is released there, so that it is as now

    def __cinit__(self, JobPlacer placer not None, *_rest):
        self.futures, self.is_additive = Objects(), True
        self.futures.reserve(placer.store.agents.slots())
        for _ in range(placer.store.agents.slots()):
            self.futures.push(None)

    cdef int64_t copies_then(self, Py_ssize_t slot) except -1:
        return self.counted.copies_in(slot, None, <Resources>self.futures.items[slot])

    cdef int shift(self, Running running, int sign) except -1:
        cdef Py_ssize_t slot = running.likely_slot
        cdef Resources future = <Resources>self.futures.items[slot]
        if future is not None and is_quick_in_place(running.taken):
            make_room_for(future, running.taken)
            if sign > 0:
                add_in_place(future, running.taken)
            else:
                subtract_in_place(future, running.taken)
        elif future is not None:
            future = plus(future, running.taken) if sign > 0 else minus(future, running.taken)
            room = self.placer.store.agents.row_at(slot).total.length
            self.futures.put(slot, copy_with_room(future, room))

    cdef int note_release(self, Running running, int step) except -1:
        cdef Py_ssize_t slot = running.likely_slot
        cdef Row row
        if not self.releases.items[slot]:
            row = self.placer.store.agents.row_at(slot)
            self.futures.put(slot, copy_with_room(row.free, row.total.length))
        elif self.releases.items[slot] == -step:
            self.futures.put(slot, None)
        return ForecastByCount.note_release(self, running, step)


@cython.final
@cython.no_gc
cdef class ForecastByRows(ForecastByCount):
    # For any books. It works out an agent's row without the released bookings, each time.

    cdef set released_ids

    def __cinit__(self, *_arguments):
        self.released_ids = set()

    cdef int64_t copies_then(self, Py_ssize_t slot) except -1:
        cdef Row row = self.placer.store.agents.row_at(slot)
        cdef Running running
        for running in self.placer.store.tasks.on(slot):
            if running.id in self.released_ids:
                row = after_stopping(row, running)
        return self.counted.copies_in(slot, row, row.free)

    cdef int note_release(self, Running running, int step) except -1:
        if step > 0:
            self.released_ids.add(running.id)
        else:
            self.released_ids.remove(running.id)
        return ForecastByCount.note_release(self, running, step)
