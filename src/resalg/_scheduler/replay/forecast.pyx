# Forecast: when the head of the queue will fit, if every running job takes its whole estimate; and
# whether it still will if another job starts now.
#
# The running jobs are split at a time: those due by then are *released*. The split moves only as
# far as it must from one question to the next.


@cython.no_gc
@cython.internal
cdef class Forecast:
    cdef Floor floor
    cdef Jobs jobs
    cdef list bookings  # by job: a list while it runs, and else None
    cdef Heap released  # the latest first
    cdef Heap later  # the soonest first
    cdef Mask is_released

    def __cinit__(self, Floor floor not None, Jobs jobs not None, list bookings not None):
        self.floor, self.jobs, self.bookings = floor, jobs, bookings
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
        return 0

    cdef int release(self, int32_t job) except -1:
        self.is_released.add(job)
        return 0

    cdef int unrelease(self, int32_t job) except -1:
        self.is_released.discard(job)
        return 0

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
        return 0

    @cython.final
    cdef int retreat(self) except -1:
        cdef double due = self.split()
        while self.split() == due:
            job = self.released.pop()
            self.later.push(due, 0, job)
            self.unrelease(job)
        return 0

    cdef double promise(self, JobShape head) except? -1:
        """The head doesn't fit now. The split is left at the time that this gives."""
        raise NotImplementedError

    cdef bint spares(self, JobShape head, JobShape shape) except -1:
        """Whether the head would fit at the split, beside a job that fits now and is due later."""
        raise NotImplementedError


@cython.final
@cython.no_gc
@cython.internal
cdef class ForecastByTrial(Forecast):
    # For any jobs. It really stops the released ones, in a savepoint, so every rule has its say.

    cdef bint is_stopping

    cdef int release(self, int32_t job) except -1:
        if self.is_stopping:
            self.floor.unbook(self.bookings[job])
        return Forecast.release(self, job)

    cdef double promise(self, JobShape head) except? -1:
        """From the start, since with rules the head may fit at one time and not at a later one."""
        cdef Py_ssize_t depth = self.floor.store.journal.open()
        while self.released.length:
            self.retreat()
        self.is_stopping = True
        self.advance()
        while self.later.length and not self.floor.would_start(head):
            self.advance()
        self.is_stopping = False
        self.floor.store.roll_back(depth)
        self.floor.found_for = None
        return self.split()

    cdef bint spares(self, JobShape head, JobShape shape) except -1:
        cdef Py_ssize_t depth = self.floor.store.journal.open(), i
        self.floor.attempt(shape)
        for i in range(self.released.length):
            self.floor.unbook(self.bookings[self.released.items[i].job])
        cdef bint fits = self.floor.would_start(head)
        self.floor.store.roll_back(depth)
        self.floor.found_for = None
        return fits
