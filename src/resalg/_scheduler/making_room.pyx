# Implements making_room.pxd.


@cython.final
@cython.no_gc
@cython.internal
cdef class RoomMaker(Sparing):
    cdef bint fits(self) except -1:
        cdef Py_ssize_t depth = self.store.journal.open()
        cdef int64_t next_task_id = self.store.next_task_id
        try:
            self.placer.among = self.among
            if self.same is None:
                return self.placer.place_all()
            self.placer.begin()
            place_within(self.placer, self.same, True)
            return self.placer.indexes.length == len(self.placer.tasks)
        finally:
            self.store.roll_back(depth)
            self.store.next_task_id = next_task_id  # nobody has seen these handles

    cdef int stop_all(self, list candidates) except -1:
        cdef int32_t record
        for gang in candidates:
            for running in <list>gang:
                record = self.store.tasks.record_of(<Running>running)
                if record >= 0:  # else it was in an earlier candidate too
                    self.store.stop(record)
        return 0

    cdef list without_the_spare(self, list victims):
        """Where stopping more can hurt, halving may have left in one that isn't needed."""
        cdef Py_ssize_t at = len(victims), depth
        while at:
            at -= 1
            others, depth = victims[:at] + victims[at + 1:], self.store.journal.open()
            try:
                self.stop_all(others)
                if self.fits():
                    victims, at = others, len(others)
            finally:
                self.store.roll_back(depth)
            PyErr_CheckSignals()
        return victims

    cdef list victims_from(self, list candidates):
        cdef Placer placer = self.placer
        cdef Py_ssize_t i
        if not placer.tasks or self.fits():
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
