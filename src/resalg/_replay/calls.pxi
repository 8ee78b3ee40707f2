# SimulationBase: the simulator's calls for Python, with jobs by their number in the trace.

from resalg._ledger cimport Mask, Running, data_of

cdef extern from "Python.h":
    Py_ssize_t clipped_index "PyNumber_AsSsize_t"(object, PyObject* no_error) except? -1

cdef tuple BOOLS = (bool, np.bool_)


cdef class SimulationBase(Simulator):
    cdef inline int32_t job_in(self, OrderedSet jobs, object given, str state) except -1:
        if type(given) is not int and (isinstance(given, bool) or not PyIndex_Check(given)):
            raise wrong_type("job", "a job's number in the trace", given)
        cdef Py_ssize_t number = clipped_index(given, NULL)
        self.check_is_idle()
        if not 0 <= number < self.jobs.size:
            raise ResourceError(f"there is no job {shown(given)} among {self.jobs.size:,}")
        cdef int32_t job = self.jobs.by_number.items[number]
        if not jobs.has(job):
            raise ResourceError(f"job {number} isn't {state}: {self.state_of(job)}")
        return job

    cdef str state_of(self, int32_t job):
        cdef int32_t leader = self.jobs.leaders.get(job, job)
        if self.started.has(job) or self.queued.has(job):
            return "it is running" if self.started.has(job) else "it is waiting"
        if self.queued.has(leader):
            return f"it starts together with job {self.jobs.numbers.items[leader]}"
        if not self.jobs.can_start.has(self.jobs.shape_codes.items[leader]):
            return "it could never start, even alone"
        return "it hasn't arrived" if job >= self.arrived else "it has ended"

    cdef object numbers_in(self, OrderedSet jobs):
        self.check_is_idle()
        cdef Py_ssize_t length = jobs.length, job = -1, i = 0
        numbers = np.empty(length, np.int64)
        cdef int64_t* out = <int64_t*>data_of(numbers)
        while i < length and (job := jobs.first_from(job + 1)) >= 0:
            out[i], i = self.jobs.numbers.items[job], i + 1
        return numbers

    cdef inline Mask mask_for(self, among):
        if among is None:
            return None
        among = self._read_among(among)
        self.enter()
        try:
            return self.placer.dispatcher.mask_for(among)
        finally:
            self.leave(None)

    @property
    def now(self):
        """The time, in seconds."""
        return self.time

    @property
    def waiting(self):
        """The numbers of the jobs in the queue, in order of arrival."""
        return self.numbers_in(self.queued)

    @property
    def head(self):
        """The first job that waits, or None."""
        self.check_is_idle()
        return self.jobs.numbers.items[self.queued.first_from(0)] if self.queued.length else None

    @property
    def running(self):
        """The numbers of the jobs that run, in order of arrival."""
        return self.numbers_in(self.started)

    def advance(self, until=None):
        """Go to just after the next arrival or end, or to the time `until` if that comes first.

        Returns False if there is neither. Promises and reservations last until this is called.
        """
        cdef double limit = INFINITY
        if until is not None:
            if isinstance(until, bool) or not isinstance(until, Real):
                raise wrong_type("until", "a time", until)
            if not (limit := until) >= self.time:
                raise ResourceError(f"until must not be before now, {self.time}, as {limit} is")
        self.enter()
        return self.leave(self.next_event(limit))

    def fits(self, job, among=None):
        """Whether `start` would start a job that waits."""
        cdef Mask agents = self.mask_for(among)
        cdef int32_t own = self.job_in(self.queued, job, "waiting")
        self.enter()
        return self.leave(self.try_to_start(own, agents, False))

    def start(self, job, among=None):
        """Start a job that waits. Returns False, and changes nothing, if it doesn't fit, or would
        break another job's promise or reservation. `among` is as for `Cluster.start`."""
        cdef Mask agents = self.mask_for(among)
        cdef int32_t own = self.job_in(self.queued, job, "waiting")
        self.enter()
        return self.leave(self.try_to_start(own, agents, True))

    def stop(self, job, requeue=True, *, resume=False):
        """Preempt a job that runs. It goes back to its place in the queue, to start afresh or to
        `resume` where it stopped; or without `requeue` it is dropped."""
        if not (isinstance(requeue, BOOLS) and isinstance(resume, BOOLS)):
            raise TypeError("requeue and resume must be True or False")
        if resume and not requeue:
            raise ResourceError("a job that isn't requeued can't resume")
        cdef Fate fate = RESUMED if resume else AFRESH if requeue else DROPPED
        cdef int32_t own = self.job_in(self.started, job, "running")
        self.enter()
        self.preempt(own, fate)
        self.leave(None)

    def earliest(self, job):
        """When a job that waits would fit, if each that runs took its whole estimate, and no other
        started but by its reservation."""
        cdef int32_t own = self.job_in(self.queued, job, "waiting")
        self.enter()
        if not self.is_reserving():
            return self.leave(self.earliest_room(self.placer.shape_of(own)))
        own_holds = self.timeline.lift(own)
        time = self.make_reservation(own)
        self.timeline.lift(own)
        self.timeline.put_back(own, own_holds)
        return self.leave(time)

    def promise(self, job):
        """Promise a job that waits its `earliest` start, on whichever agents have room then, and
        return that time. Only one job has a promise, and it takes no account of reservations."""
        cdef int32_t own = self.job_in(self.queued, job, "waiting")
        self.enter()
        return self.leave(self.make_promise(own))

    def reserve(self, job):
        """Hold the first agents that have room for a job that waits, from its `earliest` start and
        for its estimate, and return that time. Any number of jobs may have reservations."""
        cdef int32_t own = self.job_in(self.queued, job, "waiting")
        self.check_can_reserve()
        self.enter()
        return self.leave(self.make_reservation(own))

    def agents_of(self, job):
        """The ids of the agents that a job runs on."""
        cdef int32_t own = self.job_in(self.started, job, "running")
        return tuple(dict.fromkeys([(<Running>each).agent for each in self.bookings[own]]))

    def _outcome(self):
        """Each job's last start, and the runs that were cut short."""
        self.check_is_idle()
        return self.start_array[self.jobs.by_number.array()], self.stops.copy()

    def _alone(self, read):
        """Calls a function that reads the engine, which no other call may change meanwhile."""
        self.enter()
        try:
            return read()
        finally:
            self.leave(None)
