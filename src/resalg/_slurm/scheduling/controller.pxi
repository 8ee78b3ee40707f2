# Controller: what happens at each instant, and the main pass.

cdef Py_ssize_t JOBS_A_REPORT = 256


@cython.final
@cython.no_gc
cdef class Controller:
    cdef Events events
    cdef Machine machine
    cdef Queue queue
    cdef Backfill backfill  # None under sched/builtin
    cdef list partitions  # each one's nodes, as a Mask
    cdef Mask available  # scratch, as is the next
    cdef Mask among
    cdef double origin  # Slurm's time when the simulation's is 0

    cdef object describe  # gives what a Job holds, from its number
    cdef dict jobs  # by number, from when they arrive until they end
    cdef list dependants  # the jobs that become eligible when another ends at this instant

    cdef Py_ssize_t depth  # how many entries a pass after an event looks at, less one
    cdef Py_ssize_t partition_depth
    cdef double main_interval, backfill_interval
    cdef double last_full_pass, last_backfill
    cdef bint is_cut_short  # the last main pass didn't look at every job that may now start
    cdef bint has_changed  # a job has arrived or ended at this instant
    cdef bint needs_backfill  # something has changed since the last

    def __cinit__(
        self, Events events not None, Priorities priorities not None, settings, partitions,
        describe, double origin,
    ):
        cdef Py_ssize_t size = priorities.nodes.size
        self.events, self.describe, self.origin = events, describe, origin
        self.machine = Machine(events, priorities, settings)
        self.queue, self.jobs, self.dependants = self.machine.queue, {}, []
        self.backfill = Backfill(self.machine, settings) if settings.backfills else None
        self.partitions = [mask_of(nodes) for nodes in partitions]
        if any([(<Mask>nodes).size != size for nodes in self.partitions]):
            raise ValueError("a partition is of other nodes")
        self.available, self.among = new_mask(size, False), new_mask(size, False)
        self.depth, self.partition_depth = settings.queue_depth, settings.partition_job_depth
        self.main_interval, self.backfill_interval = settings.sched_interval, settings.bf_interval
        self.last_full_pass = self.last_backfill = -INFINITY

    def run(self, report):
        """To the end. `report` is None, or is told now and then of so many more jobs."""
        cdef Machine machine = self.machine
        cdef Py_ssize_t arrivals = 0
        cdef double time, wake = INFINITY
        cdef int32_t number
        self.events.take_over()
        while (time := min(self.events.next_time(), wake)) < INFINITY:
            self.events.move_to(time)
            machine.now = self.origin + time
            self.begin_an_instant()
            while (number := self.events.take_arrival()) >= 0:
                self.submit(number)
                arrivals += 1
                if report is not None and arrivals % JOBS_A_REPORT == 0:
                    report(JOBS_A_REPORT)
            while (number := self.events.take_end()) >= 0:
                self.end(self.jobs.pop(number))
            wake = max(self.finish_an_instant() - self.origin, nextafter(time, INFINITY))
            PyErr_CheckSignals()
        self.events.hand_back()

    cdef int begin_an_instant(self) except -1:
        cdef Machine machine = self.machine
        if machine.priorities.refreshed == -INFINITY:
            machine.priorities.refresh([], machine.now)
        while machine.requeued and (<Job>machine.requeued[0]).eligible <= machine.now:
            self.queue.add(machine.requeued.pop(0), machine.now)
            self.is_cut_short = self.needs_backfill = True  # no event brings on a pass
        if machine.now - self.last_full_pass >= self.main_interval:
            self.last_full_pass = machine.now
            self.make_a_main_pass(INT32_MAX)

    cdef double finish_an_instant(self) except? -1:
        """Gives when to look again, if nothing else happens by then."""
        cdef Machine machine = self.machine
        cdef Backfill backfill = self.backfill
        cdef double wake = INFINITY
        if self.dependants:  # what they waited for was preempted
            self.end(None)
        if machine.priorities.is_due(machine.now):
            machine.priorities.refresh(machine.running, machine.now)
            self.queue.refresh(machine.now)
        if backfill is not None and machine.now - self.last_backfill >= self.backfill_interval:
            self.last_backfill, preempted = machine.now, machine.preemptions
            backfill.run()
            self.needs_backfill = backfill.has_started and backfill.was_cut_short
            if machine.preemptions > preempted:
                self.make_a_main_pass(self.depth)
                self.needs_backfill = True
        if self.has_changed and self.queue.length > self.depth:  # priorities may have changed too
            self.is_cut_short = True
        self.has_changed = False
        if self.queue.length and self.needs_backfill and backfill is not None:
            wake = self.last_backfill + self.backfill_interval
        if self.queue.length and self.is_cut_short:
            wake = min(wake, self.last_full_pass + self.main_interval)
        return min(wake, (<Job>machine.requeued[0]).eligible) if machine.requeued else wake

    # Arrivals and ends

    cdef int submit(self, int32_t number) except -1:
        cdef Job job = Job.__new__(Job), first
        cdef Demand demand
        cdef Owner owner
        job.submit, job.limit, job.runtime, job.array, job.choices, leader, is_last = (
            self.describe(number)
        )
        job.number, job.submit, job.eligible = number, job.submit + self.origin, self.machine.now
        for demand, owner in job.choices:
            self.check(demand, owner)
        demand = job.choices[0][0]
        job.cpus, job.was_tried = demand.cpus, self.machine.nodes.keeps_the_cpus_of(demand)
        self.jobs[number], self.has_changed = job, True
        if leader is not None:  # it is a part of a heterogeneous job, and they all arrive now
            first = self.jobs[leader]
            first.parts = [] if first is job else first.parts + [job]
            job = first
        if not is_last:
            return 0 if leader is not None else self.queue.add(job, self.machine.now)
        if job.eligible > job.submit and self.depends_on_an_end(job):
            self.dependants.append(job)
            return 0
        self.queue.add(job, self.machine.now)
        return self.make_a_main_pass(self.depth)

    cdef int check(self, Demand demand, Owner owner) except -1:
        """So that no misuse can reach outside an array."""
        if not (
            demand is not None and owner is not None and demand.nodes.size == self.among.size
            and 0 <= demand.partition < len(self.partitions)
            and 0 <= owner.association < self.machine.priorities.size
        ):
            raise ValueError("a job is of another site")

    cdef bint depends_on_an_end(self, Job job) except -1:
        """The accounting doesn't say why a job became eligible late. If an earlier job of its
        user's ends just then, it was most likely waiting for that."""
        cdef int32_t user = (<Owner>job.choices[0][1]).user
        cdef Job other
        for other in self.machine.running:
            if other.start + other.runtime == self.machine.now and other.number < job.number:
                if other.owner.user == user:
                    return True
        return False

    cdef int end(self, Job job) except -1:
        cdef list waiting = self.dependants
        self.has_changed = True
        cdef bint has_made_room = False
        if job is not None:
            self.machine.note_end(job)
        if waiting:
            self.dependants = []
            for each in waiting:
                if job is not None and job.array == (<Job>each).array and not has_made_room:
                    has_made_room = True  # under its array's limit on tasks at once
                    self.queue.add(each, self.machine.now)
                elif job is not None and self.depends_on_an_end(each):
                    self.dependants.append(each)
                else:
                    self.queue.add(each, self.machine.now)
        return self.make_a_main_pass(self.depth)

    # The main pass

    cdef int make_a_main_pass(self, Py_ssize_t depth) except -1:
        """Again after each preemption, whose victims' ends are events."""
        cdef Py_ssize_t preempted = -1
        self.needs_backfill = True
        while preempted != self.machine.preemptions:
            preempted = self.machine.preemptions
            self.is_cut_short = self.start_in_order(depth)
            self.queue.tidy()
            depth = self.depth

    cdef bint start_in_order(self, Py_ssize_t depth) except -1:
        """Gives whether the depth kept it from looking at every entry that might start."""
        cdef Entry* entries = self.queue.entries
        cdef Mask closed = new_mask(len(self.partitions), False)
        cdef Py_ssize_t tested = 0, at
        cdef int32_t array = -1, partition = -1
        cdef bint is_cut_short = False
        cdef dict by_partition = {}
        cdef Job job
        cdef Demand demand
        cdef Outcome outcome
        self.available.fill()
        for at in range(self.queue.length):
            job, demand = <Job>entries[at].job, <Demand>entries[at].demand
            if not job.is_waiting or job.parts is not None:
                continue
            if job.array == array and demand.partition == partition:  # its tasks wait as one
                continue
            array, partition = job.array, demand.partition
            if self.partition_depth and depth < INT32_MAX:
                by_partition[partition] = by_partition.get(partition, 0) + 1
            if by_partition and by_partition[partition] > self.partition_depth:
                is_cut_short = True
                continue
            if tested > depth:
                return True
            tested += 1
            if closed.has(demand.partition):
                continue
            if limit_against(demand, <Owner>entries[at].owner, job.cpus, None) is not None:
                continue
            memcpy(self.among.words, demand.nodes.words, 8 * self.among.runs)
            self.among.intersect(self.available)
            outcome = self.machine.try_to_start(job, demand, <Owner>entries[at].owner, self.among)
            if outcome == STARTED:
                array = -1
            elif outcome != PAST_A_LIMIT:
                closed.add(demand.partition)
                self.available.subtract(<Mask>self.partitions[demand.partition])
                if not self.available.count():
                    break
        return is_cut_short
