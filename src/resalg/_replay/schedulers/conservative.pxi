# Conservative backfilling: each job in turn starts if it can, and else gets a reservation.

from resalg._ledger cimport Ints


@cython.final
@cython.no_gc
cdef class Conservative(QueueScheduler):
    def __cinit__(self, Simulator simulator not None, *_rest):
        simulator.check_can_reserve()

    cdef int backfill(self, int32_t head) except -1:
        """A reservation only takes room away, so it is put off until a later job could start."""
        cdef Simulator simulator = self.simulator
        cdef list lines = self.note_turns()
        cdef Ints passed = Ints()
        cdef Py_ssize_t reserved = 0, rank, stop, batch
        cdef int32_t job
        for line in lines or [None]:
            rank = -1 if line is None else self.line_starts.items[<Py_ssize_t>line] - 1
            stop = self.jobs.size if line is None else self.line_starts.items[<Py_ssize_t>line + 1]
            while 0 <= (rank := self.waiting.first_from(rank + 1)) < stop:
                job, batch = self.ranked.items[rank], 1
                while job != head and self.may_start(job):
                    if reserved == passed.length:
                        job = -1 if self.start(job) else job
                        break
                    for _ in range(min(batch, passed.length - reserved)):
                        simulator.make_reservation(passed.items[reserved])
                        reserved += 1
                        PyErr_CheckSignals()
                    batch *= 2
                if job >= 0:
                    passed.append(job)

    cdef inline bint may_start(self, int32_t job) except -1:
        """If not, no more reservations would let it."""
        cdef JobShape shape = self.placer.shape_of(job)
        if not self.placer.fits(shape):
            return False
        if not self.simulator.is_reserving():
            return True
        return self.simulator.timeline_for(job).has_room_now(shape.part(0), 0, None, None, None)
