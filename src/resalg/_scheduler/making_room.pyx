# make_room: which of the caller's candidates to stop, so that a group of tasks can all start.

cdef Py_ssize_t AGENTS_A_TRIAL = 8  # a gauge reads so many while one task is placed and undone


@cython.final
@cython.no_gc
@cython.internal
cdef class RoomMaker(Sparing):
    # Each candidate is a list of handles that go together.

    cdef Placer placer
    cdef Mask among
    cdef str same
    cdef bint has_rules  # for `gauge_for`
    cdef Gauge gauge  # None until placing has cost about as much as making one
    cdef Py_ssize_t work  # in agents counted

    cdef bint fits(self) except -1:
        cdef Py_ssize_t slots = self.store.agents.slots()
        if self.gauge is None and self.store.holds is None and len(self.placer.tasks) > 1:
            self.work += AGENTS_A_TRIAL * len(self.placer.tasks)
            if self.same is not None:  # its domains are counted each time
                self.work += slots // AGENTS_A_TRIAL
            if self.work > slots:
                self.gauge = gauge_for(self.placer, self.among, self.same, self.has_rules)
        if self.gauge is not None and not self.gauge.has_room():
            return False
        if self.gauge is not None and self.gauge.is_sure():
            return True
        return would_place(self.placer, self.among, self.same)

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
