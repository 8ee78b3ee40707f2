# Forecast: when a job will fit, if every running job takes its whole estimate; and whether it still
# will if another job starts now. That job is the *head*.
#
# The running jobs are split at a time: those due by then are *released*. The split moves only as
# far as it must from one question to the next. For a head that `is_counted`, a forecast adds up the
# copies that each agent will hold, so it costs only what has changed since the last question. For
# any other it really stops the released jobs, in a savepoint, so that every rule has its say.

from resalg._core cimport (
    Resources, add_in_place, copy_with_room, is_quick_in_place, make_room_for, subtract_in_place,
)
from resalg._ledger cimport Ints, Mask, Objects, Row, Running, after_stopping, minus, new_mask, plus


@cython.no_gc
cdef class Forecast:
    # A subclass says what an agent will have free.

    cdef JobPlacer placer
    cdef list bookings  # by job: a list while it runs, and else None
    cdef Heap released  # the latest first
    cdef Heap later  # the soonest first
    cdef Mask is_released

    cdef Ints releases  # by slot, how many bookings
    cdef Ints touched  # the slots that have any, and some that had
    cdef Mask is_touched
    cdef TaskType counted  # or None
    cdef Ints copies  # by slot: 0 except where `is_listed`
    cdef Ints listed
    cdef Mask is_listed
    cdef int64_t total
    cdef bint is_additive  # n copies of a task type that merges lower its own count by just n

    def __cinit__(self, JobPlacer placer not None, list bookings not None):
        cdef Py_ssize_t slots = placer.store.agents.slots(), size = placer.jobs.size
        self.placer, self.bookings = placer, bookings
        self.released, self.later, self.is_released = Heap(), Heap(), new_mask(size, False)
        self.released.places = self.later.places = filled(size, 0)
        self.releases, self.copies = filled(slots, 0), filled(slots, 0)
        self.touched, self.listed = Ints(), Ints()
        self.is_touched, self.is_listed = new_mask(slots, False), new_mask(slots, False)

    cdef int64_t copies_then(self, Py_ssize_t slot) except -1:
        """For an agent that has released bookings."""
        raise NotImplementedError

    cdef Resources free_then(self, Py_ssize_t slot):
        """None unless that is quick to say."""
        return None

    cdef int shift(self, Running running, int sign) except -1:
        """A booking's pieces will be free after all, or with a sign of -1 they won't."""

    cdef int note_release(self, Running running, int step) except -1:
        """One more on its agent, or with a step of -1 one fewer."""
        cdef Py_ssize_t slot = running.likely_slot
        self.releases.items[slot] += step
        if not self.is_touched.has(slot):
            self.is_touched.add(slot)
            self.touched.append(slot)

    # Counting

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

    @cython.final
    cdef int count_for(self, JobShape head) except -1:
        """A head seldom fits now, so few agents hold a copy but those with a future."""
        cdef Py_ssize_t kept = 0, slot, i
        if head.kind is self.counted:
            return 0
        for i in range(self.listed.length):
            self.copies.items[self.listed.items[i]] = 0
            self.is_listed.discard(self.listed.items[i])
        self.counted, self.total, self.listed.length = head.kind, 0, 0
        for i in range(self.touched.length):
            slot = self.touched.items[i]
            if self.releases.items[slot]:
                self.touched.items[kept] = <int32_t>slot
                kept += 1
                self.recount(slot)
            else:
                self.is_touched.discard(slot)
        self.touched.length = kept
        if self.placer.most_copies(head.kind):
            self.placer.count(head.kind, INT64_MAX)
            for i in range(self.placer.dispatcher.found.length):
                self.recount(self.placer.dispatcher.found.items[i])

    @cython.final
    cdef inline bint has_room_for(self, JobShape head, JobShape beside) except -1:
        """At the split, by the count. `beside` is a job that has been counted but not charged."""
        return self.total >= head.count and will_be_within_limits(head, beside)

    # The split

    @cython.final
    cdef inline double split(self) noexcept:
        return -self.released.items[0].key if self.released.length else -INFINITY

    @cython.final
    cdef int set_released(self, int32_t job, int step) except -1:
        if step > 0:
            self.is_released.add(job)
        else:
            self.is_released.discard(job)
        release_charges(self.placer.own_shape(job), step)
        for running in <list>self.bookings[job]:
            self.note_release(<Running>running, step)

    @cython.final
    cdef int release(self, int32_t job, double due) except -1:
        self.released.push(-due, 0, job)
        self.set_released(job, 1)
        return self.shift_all(self.bookings[job], 1)

    @cython.final
    cdef int note_start(self, int32_t job, double due) except -1:
        """Once all that has been booked has been shifted out, since a release reads the store."""
        return self.later.push(due, 0, job) if due > self.split() else self.release(job, due)

    @cython.final
    cdef int note_end(self, int32_t job) except -1:
        """Once its bookings have stopped."""
        if self.is_released.has(job):
            self.released.remove_at(self.released.places.items[job])
            return self.set_released(job, -1)
        self.later.remove_at(self.later.places.items[job])
        return self.shift_all(self.bookings[job], 1)

    @cython.final
    cdef int advance(self) except -1:
        """To the next time at which jobs are due."""
        if not self.later.length:
            raise AssertionError("a job that could start alone doesn't fit once all have ended")
        cdef double due = self.later.items[0].key
        while self.later.length and self.later.items[0].key == due:
            self.release(self.later.pop(), due)

    @cython.final
    cdef int retreat(self) except -1:
        cdef double due = self.split()
        while self.split() == due:
            job = self.released.pop()
            self.later.push(due, 0, job)
            self.set_released(job, -1)
            self.shift_all(self.bookings[job], -1)

    @cython.final
    cdef inline int turn_to(self, JobShape head, double time) except -1:
        while self.split() > time:
            self.retreat()
        while self.later.length and self.later.items[0].key <= time:
            self.advance()
        if self.placer.is_counted(head):
            self.count_for(head)

    # Questions

    @cython.final
    cdef double earliest(self, JobShape head) except? -1:
        """For a head that doesn't fit now."""
        cdef JobShape last
        if not self.placer.is_counted(head):
            return self.earliest_by_trial(head)
        self.count_for(head)
        while self.has_room_for(head, None):
            last = self.placer.own_shape(self.released.items[0].job)
            if last.kind is head.kind and head.kind.merges and self.is_additive:
                if self.total - last.count < head.count:
                    return self.split()
            self.retreat()
        while not self.has_room_for(head, None):
            self.advance()
        return self.split()

    @cython.final
    cdef double earliest_by_trial(self, JobShape head) except? -1:
        """From the start, since with rules the head may fit at one time and not at a later one."""
        cdef Heap ahead = self.later.copy()
        cdef double due = -INFINITY
        cdef Py_ssize_t depth = self.placer.store.journal.open(), i
        for i in range(self.released.length):
            ahead.push(-self.released.items[i].key, 0, self.released.items[i].job)
        while ahead.length:
            due = ahead.items[0].key
            while ahead.length and ahead.items[0].key == due:
                self.placer.unbook(self.bookings[ahead.pop()])
            if self.placer.would_start(head):
                break
        self.placer.roll_back(depth)
        return due

    @cython.final
    cdef bint spares(self, JobShape head, JobShape shape, Mask among, Timeline timeline) except -1:
        """Whether the head that it has turned to would fit at the split, beside a job that starts
        now and is due later. If that job doesn't fit now, the answer means nothing."""
        cdef JobPlacer placer = self.placer
        cdef list parts
        cdef Py_ssize_t depth, i
        cdef bint fits
        if among is None and timeline is None and placer.is_counted(shape):
            if placer.is_counted(head):
                return self.spares_by_count(head, shape)
        depth = placer.store.journal.open()
        if (parts := placer.attempt(shape, among, timeline)) is None:
            fits = False
        elif placer.is_counted(head):
            bookings = [running for part in parts for running in part]
            self.shift_all(bookings, -1)
            fits = self.has_room_for(head, None)
            placer.roll_back(depth)
            self.shift_all(bookings, 1)
            return fits
        else:
            for i in range(self.released.length):
                placer.unbook(self.bookings[self.released.items[i].job])
            fits = placer.would_start(head)
        placer.roll_back(depth)
        return fits

    @cython.final
    cdef inline bint spares_by_count(self, JobShape head, JobShape shape) except -1:
        """With no savepoint, which would have each row that it changes copied."""
        if not self.has_room_for(head, shape):
            return False
        if shape.kind is head.kind and head.kind.merges and self.is_additive:
            return self.total - shape.count >= head.count
        if not self.placer.fits(shape):
            return False
        cdef list bookings = self.placer.book(shape)
        self.shift_all(bookings, -1)
        cdef bint fits = self.total >= head.count
        self.placer.unbook_unstarted(shape, bookings)
        self.shift_all(bookings, 1)
        return fits


@cython.final
@cython.no_gc
cdef class ForecastByAmounts(Forecast):
    # For simple books and no shares. It keeps what will be free, and changes that in place.

    cdef Objects futures  # by slot; None if nothing is released there, so that it is as now

    def __cinit__(self, JobPlacer placer not None, *_rest):
        self.futures, self.is_additive = Objects(), True
        self.futures.reserve(placer.store.agents.slots())
        for _ in range(placer.store.agents.slots()):
            self.futures.push(None)

    cdef int64_t copies_then(self, Py_ssize_t slot) except -1:
        return self.counted.copies_in(slot, None, <Resources>self.futures.items[slot])

    cdef Resources free_then(self, Py_ssize_t slot):
        cdef Resources future = <Resources>self.futures.items[slot]
        return self.placer.store.agents.row_at(slot).free if future is None else future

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
        return Forecast.note_release(self, running, step)


@cython.final
@cython.no_gc
cdef class ForecastByRows(Forecast):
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
        return Forecast.note_release(self, running, step)
