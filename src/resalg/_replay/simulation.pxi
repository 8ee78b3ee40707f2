# Simulator: the events of a trace, and the calls that a scheduler makes between them.
# docs/reference/replay.md has the rules. These calls are for compiled schedulers, and trust their
# arguments. calls.pxi has the same for Python.

from resalg._ledger cimport (
    Agents, Ints, Mask, check_interrupt, counts_by_agent, data_of, needs_of, new_mask,
)
from resalg._scheduler cimport Dispatcher

cdef tuple FATES = ("afresh", "resumed", "dropped")


cdef class Simulator:
    cdef bint is_idle  # False before it is set up, during a call, and after one that raised midway
    cdef Jobs jobs
    cdef JobPlacer placer
    cdef double time
    cdef Py_ssize_t arrived
    cdef int32_t newcomer  # the job that the last event brought to the queue, or -1
    cdef OrderedSet queued
    cdef OrderedSet started
    cdef list bookings  # by job: a list while it runs, and else None
    cdef object start_array  # owns `starts`
    cdef double* starts
    cdef Ints turns  # by job, which start of all its last one was; 0 if that was cut short
    cdef int32_t start_count
    cdef Heap ends  # by time, and then by turn
    cdef bint ends_by_number  # a job's turn is its number in the trace, plus 1
    cdef Heap expiries  # of the jobs that run to their estimate
    cdef dict progress  # the seconds that each resumed job has kept
    cdef set finished  # the jobs that had ended when their group was stopped, and needn't run again
    cdef list stops  # (number, start, stop, fate) of each run that was cut short

    cdef Forecast forecast  # this and the next are None until they are needed
    cdef Timeline timeline
    # The last promise. It is in force while `promised_job` isn't -1.
    cdef int32_t promised_job
    cdef JobShape promised_shape
    cdef double promised_time
    cdef int64_t promised_at  # the placer's version
    cdef int64_t promise_version  # changes with the promise or the placer

    cdef int set_up(self, Dispatcher dispatcher, Jobs jobs) except -1:
        if self.jobs is not None:
            raise TypeError("a simulation is set up only once")
        self.jobs, self.placer = jobs, JobPlacer(dispatcher, jobs)
        self.newcomer, self.promised_job, self.finished = -1, -1, set()
        self.bookings, self.turns = [None] * jobs.size, filled(jobs.size, 0)
        self.start_array = np.full(jobs.size, NAN)
        self.starts = <double*>data_of(self.start_array)

    def _begin(self, Dispatcher dispatcher not None, Jobs jobs not None):
        """Gives the shapes that could never start, as `why_never` has them."""
        cdef Py_ssize_t code, shapes = len(jobs.described)
        self.set_up(dispatcher, jobs)
        cdef JobPlacer placer = self.placer
        self.queued, self.started = OrderedSet(jobs.size), OrderedSet(jobs.size)
        self.ends, self.expiries, self.progress, self.stops = Heap(), Heap(), {}, []
        self.time = jobs.arrival[0] if jobs.size else 0
        jobs.has_rules = placer.store.tasks.imposing or any([
            getattr(task, "rules", ()) for task, _ in jobs.tasks
        ])
        for code in range(shapes):
            placer.coded_shape(code)
            check_interrupt(code)
        jobs.can_start, jobs.forecast_class = new_mask(shapes, False), forecast_class_for(placer)
        jobs.obstacle, never = obstacle_to_reserving(placer), {}
        for code in range(shapes):
            if placer.fits(placer.coded_shape(code)):
                jobs.can_start.add(code)
            else:
                never[code] = why_never(placer, placer.coded_shape(code))
            check_interrupt(code)
        self.is_idle = True
        return never

    def _begin_as(self, Simulator other not None, Dispatcher dispatcher not None):
        """The dispatcher's engine is a copy of the other's."""
        other.check_is_idle()
        self.set_up(dispatcher, other.jobs)
        self.time, self.arrived, self.start_count = other.time, other.arrived, other.start_count
        self.queued, self.started = other.queued.copy(), other.started.copy()
        self.ends, self.expiries = other.ends.copy(), other.expiries.copy()
        self.progress, self.stops = other.progress.copy(), other.stops.copy()
        self.finished |= other.finished
        self.start_array[:] = other.start_array
        if other.arrived:
            memcpy(self.turns.items, other.turns.items, other.arrived * sizeof(int32_t))
        for job in self.started.listed():
            self.bookings[job] = other.bookings[job]
        if other.promised_job >= 0:
            self.promised_job, self.promised_time = other.promised_job, other.promised_time
            self.promised_shape, self.promised_at = self.placer.shape_of(self.promised_job), -1
        if other.is_reserving():
            self.the_timeline().hold_as(other.timeline)
        self.is_idle = True

    # Events

    cdef inline double estimate_of(self, int32_t job) except? -1:
        """What is left of it."""
        if not self.progress:
            return self.jobs.estimate[job]
        return self.jobs.estimate[job] - <double>self.progress.get(job, 0.0)

    cdef inline double span_of(self, int32_t job) except? -1:
        if not self.progress:
            return self.jobs.span[job]
        return max([self.estimate_of(job + nth) for nth in range(self.placer.shape_of(job).size())])

    cdef inline bint has_next(self, Heap heap) noexcept:
        """First it drops the runs that were cut short."""
        cdef int32_t job
        while heap.length:
            job = heap.items[0].job
            if heap.items[0].tie == self.turns.items[job]:
                if not self.ends_by_number or heap.items[0].key == self.end_of(job):
                    return True
            heap.pop()
        return False

    cdef inline double end_of(self, int32_t job) noexcept:
        """For one that started afresh."""
        return self.starts[job] + self.jobs.runtime[job]

    cdef bint next_event(self, double until) except -1:
        """Goes to just after it; or to `until`, if that comes first. False if neither exists."""
        cdef Jobs jobs = self.jobs
        cdef double end = self.ends.items[0].key if self.has_next(self.ends) else INFINITY
        cdef double arrival = jobs.arrival[self.arrived] if self.arrived < jobs.size else INFINITY
        if min(end, arrival, until) == INFINITY:
            return False
        self.time, self.newcomer = min(end, arrival, until), -1
        self.forget_promises()
        if arrival == self.time:
            self.arrive(<int32_t>self.arrived)
        elif end == self.time:
            self.end(self.ends.pop())
        while self.has_next(self.expiries) and self.expiries.items[0].key <= self.time:
            self.end(self.expiries.pop())
        return True

    cdef inline int arrive(self, int32_t job) except -1:
        self.arrived += self.placer.shape_of(job).size()
        if self.jobs.can_start.has(self.jobs.shape_codes.items[job]):
            self.queued.add(job)
            self.newcomer = job

    cdef int end(self, int32_t job) except -1:
        """It may have ended already."""
        cdef list bookings = self.bookings[job]
        if bookings is None:
            return 0
        self.placer.stop(bookings)
        if self.forecast is not None:
            self.forecast.note_end(job)
        if self.timeline is not None:
            self.timeline.note_end(self.placer.own_shape(job), bookings)
        self.bookings[job] = None
        self.started.remove(job)
        self.promise_version += 1

    # Starting

    cdef inline bint is_reserving(self) noexcept:
        return self.timeline is not None and len(self.timeline.held_by) > 0

    cdef inline bint is_in_time(self, int32_t job) except -1:
        """For the promise."""
        if self.promised_job < 0 or job == self.promised_job:
            return True
        return self.time + self.span_of(job) <= self.promised_time

    cdef inline bint spares_the_promise(self, JobShape shape) except -1:
        """For a job that isn't in time."""
        if shape.spared_at != self.promise_version:
            forecast = self.forecast_for_the_promise()
            shape.spares_the_promise = forecast.spares(self.promised_shape, shape, None, None)
            shape.spared_at = self.promise_version
        return shape.spares_the_promise

    cdef bint try_to_start(self, int32_t job, Mask among, bint is_for_real) except -1:
        """For a job that waits. It breaks no promise or reservation of another job's."""
        cdef JobPlacer placer = self.placer
        cdef JobShape shape = placer.shape_of(job)
        if among is None and not self.is_reserving() and placer.is_counted(shape):
            if not placer.fits(shape):
                return False
            if not (self.is_in_time(job) or self.spares_the_promise(shape)):
                return False
            if is_for_real:
                self.run(job, shape, self.note_booked(placer.book(shape)))
                self.note_start_of(job)
            return True
        # With rules, or parts, a job may fit among some agents though its usual place is refused.
        if (among is None or placer.is_counted(shape)) and not placer.fits(shape):
            return False
        cdef Timeline timeline = self.timeline_for(job) if self.is_reserving() else None
        own_holds = None if timeline is None else timeline.lift(job)
        cdef list parts = self.attempt(job, shape, among, timeline, is_for_real)
        if parts is None or not is_for_real:
            if own_holds:
                timeline.put_back(job, own_holds)
            return parts is not None
        for nth, bookings in enumerate(parts):
            if job + nth in self.finished:
                placer.unbook_unstarted(shape.part(nth), bookings)
            else:
                self.note_booked(bookings)
        for nth, bookings in enumerate(parts):
            if job + nth not in self.finished:
                self.run(job + nth, shape.part(nth), bookings)
        self.note_start_of(job)
        return True

    cdef list attempt(
        self, int32_t job, JobShape shape, Mask among, Timeline timeline, bint is_for_real
    ):
        cdef JobPlacer placer = self.placer
        if not self.is_in_time(job):
            forecast = self.forecast_for_the_promise()
            if not forecast.spares(self.promised_shape, shape, among, timeline):
                return None
        cdef Py_ssize_t depth = placer.store.journal.open()
        cdef list parts = placer.attempt(shape, among, timeline)
        if is_for_real:
            placer.store.journal.keep(depth)
        else:
            placer.roll_back(depth)
        return parts

    cdef inline list note_booked(self, list bookings):
        if self.forecast is not None:
            self.forecast.shift_all(bookings, -1)
        return bookings

    cdef inline int note_start_of(self, int32_t job) except -1:
        self.queued.remove(job)
        self.promise_version += 1
        if job == self.promised_job:
            self.promised_job = -1

    cdef int run(self, int32_t job, JobShape shape, list bookings) except -1:
        """Once it has been booked."""
        cdef double done = self.progress.get(job, 0.0) if self.progress else 0
        cdef double end = self.time + (self.jobs.runtime[job] - done)
        cdef double due = self.time + (self.jobs.estimate[job] - done)
        if self.start_count == INT32_MAX:
            raise LimitExceeded(f"a simulation may start jobs {INT32_MAX:,} times")
        self.placer.note_start(shape, bookings)
        self.start_count += 1
        self.bookings[job], self.starts[job] = bookings, self.time
        turn = self.jobs.numbers.items[job] + 1 if self.ends_by_number else self.start_count
        self.turns.items[job] = turn
        self.started.add(job)
        self.ends.push(end, turn, job)
        if end == due:
            self.expiries.push(due, turn, job)
        if self.forecast is not None:
            self.forecast.note_start(job, due)
        if self.timeline is not None:
            self.timeline.note_start(shape, bookings, due)

    # Stopping

    cdef int preempt(self, int32_t job, Fate fate) except -1:
        """For a job that runs; and with it, the rest of its group."""
        cdef int32_t leader = self.jobs.leaders.get(job, job)
        cdef double start, stop, done
        for job in range(leader, leader + self.placer.shape_of(leader).size()):
            if fate != AFRESH and not self.started.has(job):
                self.finished.add(job)
                continue
            self.finished.discard(job)
            start, done = self.starts[job], self.progress.pop(job, 0.0)
            stop = min(self.time, start + (self.jobs.runtime[job] - done))
            self.stops.append((self.jobs.numbers.items[job], start, stop, FATES[fate]))
            self.end(job)
            self.turns.items[job] = 0
            if fate == RESUMED:
                self.progress[job] = min(done + (stop - start), self.jobs.runtime[job])
            if fate != DROPPED:
                self.starts[job] = NAN
        if fate != DROPPED:
            self.queued.add(leader)

    # Looking ahead

    cdef inline double due_of(self, int32_t job) except? -1:
        return self.starts[job] + self.estimate_of(job)

    cdef Forecast the_forecast(self):
        if self.forecast is None:
            self.forecast = self.jobs.forecast_class(self.placer, self.bookings)
            for job in self.started.listed():
                self.forecast.note_start(job, self.due_of(job))
        return self.forecast

    cdef inline Forecast forecast_for_the_promise(self):
        cdef Forecast forecast = self.the_forecast()
        forecast.turn_to(self.promised_shape, self.promised_time)
        return forecast

    cdef double earliest_room(self, JobShape shape) except? -1:
        return self.time if self.placer.fits(shape) else self.the_forecast().earliest(shape)

    cdef double make_promise(self, int32_t job) except? -1:
        """It replaces any other."""
        cdef JobShape shape = self.placer.shape_of(job)
        is_known = shape is self.promised_shape and self.promised_at == self.placer.version
        if not is_known or self.promised_time < self.time:
            self.promised_time = self.earliest_room(shape)
            self.promised_shape, self.promised_at = shape, self.placer.version
            self.promise_version += 1
        self.promised_job = job
        return self.promised_time

    cdef int check_can_reserve(self) except -1:
        if self.timeline is None and self.jobs.obstacle is not None:
            raise ResourceError(
                f"reservations, and so conservative backfilling, can't be kept with "
                f"{self.jobs.obstacle}: use a promise, as easy backfilling does"
            )

    cdef Timeline the_timeline(self):
        if self.timeline is None:
            self.timeline = Timeline(self.placer)
            for job in self.started.listed():
                shape = self.placer.own_shape(job)
                self.timeline.note_start(shape, self.bookings[job], self.due_of(job))
        return self.timeline

    cdef Timeline timeline_for(self, int32_t job):
        cdef Timeline timeline = self.the_timeline()
        cdef Py_ssize_t size = self.placer.shape_of(job).size()
        timeline.now = self.time
        timeline.estimates = [self.estimate_of(job + nth) for nth in range(size)]
        return timeline

    cdef double make_reservation(self, int32_t job) except? -1:
        """It replaces any that the job has."""
        cdef Timeline timeline = self.timeline_for(job)
        timeline.lift(job)
        return timeline.reserve(job, self.placer.shape_of(job))

    cdef inline int forget_promises(self) except -1:
        self.promised_job = -1
        if self.is_reserving():
            self.timeline.cancel_all()

    # A call from Python that may change something is between `enter` and `leave`.

    cdef inline int check_is_idle(self) except -1:
        if not self.is_idle:
            raise RuntimeError(
                "the simulation is in use by another thread, or an error has left it half changed"
            )

    cdef inline int enter(self) except -1:
        self.check_is_idle()
        self.is_idle = False

    cdef inline object leave(self, object answer):
        self.is_idle = True
        return answer


cdef type forecast_class_for(JobPlacer placer):
    """The quickest that will do."""
    cdef Agents agents = placer.store.agents
    cdef TaskType kind
    cdef Py_ssize_t slot
    for kind in placer.kinds:
        if needs_of(kind.task) is not None or not counts_by_agent(kind.request):
            return ForecastByRows
    is_simple = all([agents.has_simple_books(slot) for slot in range(agents.slots())])
    return ForecastByAmounts if is_simple else ForecastByRows


cdef str obstacle_to_reserving(JobPlacer placer):
    """None if every job is counted, or a group of those that are."""
    if placer.store.starts_may_free_room():
        return "tasks that hold room for others"
    if placer.jobs.has_unknown_charges:
        return "a limit on a name whose use depends on the agent"
    if all([(<TaskType?>kind).is_local for kind in placer.kinds]):
        return None
    return "rules between tasks" if placer.jobs.has_rules else "requests for volumes or disks"


cdef tuple why_never(JobPlacer placer, JobShape shape):
    """For a shape that doesn't fit the cluster as it was given: (the first part that doesn't fit by
    itself, or None; the (account, name) of a limit that it is past, or None; its copies that fit,
    or None if that isn't known)."""
    cdef JobShape part
    cdef Charge charge
    for nth in range(shape.size()):
        if not placer.fits(part := shape.part(nth)):
            for charge in part.charges:
                if charge.amount > charge.quota.room():
                    return nth, (charge.quota.account.path, charge.quota.plain.name), None
            return nth, None, placer.count(part.kind, part.count) if part.kind.is_local else None
    return None, None, None
