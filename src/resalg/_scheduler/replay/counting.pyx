# Forecasts that count, and so cost only what has changed since the last question.


@cython.no_gc
@cython.internal
cdef class ForecastByCount(Forecast):
    # For local units. It adds up the copies of the head that each agent will hold. A subclass says
    # what an agent will have free.

    cdef Ints releases  # by slot, how many bookings
    cdef Ints touched  # the slots that have any, and some that had
    cdef Mask is_touched
    cdef Unit counted  # or None
    cdef Ints copies  # by slot: 0 except where `is_listed`
    cdef Ints listed
    cdef Mask is_listed
    cdef int64_t total
    cdef bint is_additive  # n copies of a unit that merges lower its own count by just n

    def __cinit__(self, Floor floor not None, *_rest):
        cdef Py_ssize_t slots = floor.store.agents.slots()
        self.releases, self.copies, self.touched, self.listed = Ints(), Ints(), Ints(), Ints()
        self.is_touched, self.is_listed = new_mask(slots, False), new_mask(slots, False)
        self.releases.pad(slots, 0)
        self.copies.pad(slots, 0)

    cdef int64_t copies_then(self, Py_ssize_t slot) except -1:
        """For an agent that has released bookings."""
        raise NotImplementedError

    cdef int shift(self, Running running, int sign) except -1:
        """A booking's pieces will be free after all, or with a sign of -1 they won't."""
        return 0

    cdef int note_release(self, Running running, int step) except -1:
        """One more on its agent, or with a step of -1 one fewer."""
        cdef Py_ssize_t slot = running.likely_slot
        self.releases.items[slot] += step
        if not self.is_touched.has(slot):
            self.is_touched.add(slot)
            self.touched.append(slot)
        return 0

    @cython.final
    cdef inline int recount(self, Py_ssize_t slot) except -1:
        cdef int64_t copies
        if self.counted is None:
            return 0
        if self.releases.items[slot]:
            copies = self.copies_then(slot)
        else:
            copies = self.counted.copies_on(self.floor.store, slot)
        self.total += copies - self.copies.items[slot]
        self.copies.items[slot] = <int32_t>copies
        if copies and not self.is_listed.has(slot):
            self.is_listed.add(slot)
            self.listed.append(slot)
        return 0

    @cython.final
    cdef int shift_all(self, list bookings, int sign) except -1:
        for running in bookings:
            self.shift(<Running>running, sign)
            self.recount((<Running>running).likely_slot)
        return 0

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
    cdef int count_for(self, Unit unit) except -1:
        """The head doesn't fit now, so few agents hold a copy but those with a future."""
        cdef Py_ssize_t kept = 0, slot, i
        for i in range(self.listed.length):
            self.copies.items[self.listed.items[i]] = 0
            self.is_listed.discard(self.listed.items[i])
        self.counted, self.total, self.listed.length = unit, 0, 0
        for i in range(self.touched.length):
            slot = self.touched.items[i]
            if self.releases.items[slot]:
                self.touched.items[kept] = <int32_t>slot
                kept += 1
                self.recount(slot)
            else:
                self.is_touched.discard(slot)
        self.touched.length = kept
        if unit.at_most:
            self.floor.count(unit, INT64_MAX)
            for i in range(self.floor.found.length):
                self.recount(self.floor.found.items[i])
        return 0

    cdef double promise(self, JobShape head) except? -1:
        cdef JobShape last
        if head.unit is not self.counted:
            self.count_for(head.unit)
        while self.total >= head.count:
            last = self.jobs.shape_of(self.released.items[0].job)
            if last.unit is head.unit and head.unit.merges and self.is_additive:
                if self.total - last.count < head.count:
                    return self.split()
            self.retreat()
        while self.total < head.count:
            self.advance()
        return self.split()

    cdef bint spares(self, JobShape head, JobShape shape) except -1:
        if shape.unit is head.unit and head.unit.merges and self.is_additive:
            return self.total - shape.count >= head.count
        if not self.floor.fits(shape):
            return False
        cdef list bookings = self.floor.book(shape, None)
        self.shift_all(bookings, -1)
        cdef bint fits = self.total >= head.count
        self.floor.unbook(bookings)
        self.shift_all(bookings, 1)
        return fits


@cython.final
@cython.no_gc
@cython.internal
cdef class ForecastByAmounts(ForecastByCount):
    # For simple books and no shares. It keeps what will be free, and changes that in place.

    cdef Objects futures  # by slot; None if nothing is released there, so that it is as now

    def __cinit__(self, Floor floor not None, *_rest):
        self.futures, self.is_additive = Objects(), True
        self.futures.reserve(floor.store.agents.slots())
        for _ in range(floor.store.agents.slots()):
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
            room = self.floor.store.agents.row_at(slot).total.length
            self.futures.put(slot, copy_with_room(future, room))
        return 0

    cdef int note_release(self, Running running, int step) except -1:
        cdef Py_ssize_t slot = running.likely_slot
        cdef Row row
        if not self.releases.items[slot]:
            row = self.floor.store.agents.row_at(slot)
            self.futures.put(slot, copy_with_room(row.free, row.total.length))
        elif self.releases.items[slot] == -step:
            self.futures.put(slot, None)
        return ForecastByCount.note_release(self, running, step)


@cython.final
@cython.no_gc
@cython.internal
cdef class ForecastByRows(ForecastByCount):
    # For any books. It works out an agent's row without the released bookings, each time.

    cdef set released_ids

    def __cinit__(self, *_arguments):
        self.released_ids = set()

    cdef int64_t copies_then(self, Py_ssize_t slot) except -1:
        cdef Row row = self.floor.store.agents.row_at(slot)
        cdef Running running
        for running in self.floor.store.tasks.on(slot):
            if running.id in self.released_ids:
                row = after_stopping(row, running)
        return self.counted.copies_in(slot, row, row.free)

    cdef int note_release(self, Running running, int step) except -1:
        if step > 0:
            self.released_ids.add(running.id)
        else:
            self.released_ids.remove(running.id)
        return ForecastByCount.note_release(self, running, step)
