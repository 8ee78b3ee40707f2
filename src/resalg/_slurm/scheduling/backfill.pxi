# Backfill: each job in turn starts if it can, and else is promised whole nodes for its time limit.


@cython.final
@cython.no_gc
cdef class Promise:
    cdef double begin
    cdef double end
    cdef Mask nodes


@cython.final
@cython.no_gc
cdef class Backfill:
    cdef Machine machine
    cdef double window
    cdef double resolution
    # The most in one pass:
    cdef Py_ssize_t most_tests, most_starts, most_for_an_array, most_marks
    cdef Py_ssize_t most_for_a_user, most_for_a_partition

    # Of the pass that is under way:
    cdef list promises
    cdef set marks  # the times at which they begin or end
    cdef Mask among  # scratch
    cdef bint has_started  # some job, or preempted one
    cdef bint was_cut_short

    def __cinit__(self, Machine machine not None, settings):
        self.machine, self.among = machine, new_mask(machine.nodes.size, False)
        self.window, self.resolution = settings.bf_window, max(settings.bf_resolution, 1)
        self.most_tests, self.most_starts = settings.bf_max_job_test, settings.bf_max_job_start
        self.most_for_an_array = settings.bf_max_job_array_resv
        self.most_marks = settings.bf_node_space_size
        self.most_for_a_user = settings.bf_max_job_user
        self.most_for_a_partition = settings.bf_max_job_part

    cdef int make_a_pass(self) except -1:
        cdef Machine machine = self.machine
        cdef Entry* entries = machine.queue.entries
        cdef Py_ssize_t tests = 0, starts = 0, of_array = 0, at
        cdef Py_ssize_t reach = self.reach_from(0, 0)
        cdef Py_ssize_t end = self.last_worth_testing(reach - 1, 0) + 1
        cdef int32_t array = -1, partition = -1
        cdef dict by_user = {}, by_partition = {}
        cdef Job job
        cdef Demand demand
        cdef Owner owner
        for at in range(machine.queue.length):
            if at >= end:
                break
            job, demand = <Job>entries[at].job, <Demand>entries[at].demand
            owner = <Owner>entries[at].owner
            if not job.is_waiting:
                continue
            is_next_task = job.array == array and demand.partition == partition
            of_array, array, partition = of_array * is_next_task + 1, job.array, demand.partition
            if not is_next_task and tests >= self.most_tests or starts >= self.most_starts:
                self.was_cut_short = True
                break
            if of_array > max(self.most_for_an_array, 1):
                continue
            if limit_against(demand, owner, job.cpus, None) is not None:
                continue
            if (
                0 < self.most_for_a_partition <= by_partition.get(partition, 0)
                or 0 < self.most_for_a_user <= by_user.get(owner.user, 0)
            ):
                self.was_cut_short = True
                continue
            tests += 1
            by_partition[partition] = by_partition.get(partition, 0) + 1
            by_user[owner.user] = by_user.get(owner.user, 0) + 1
            if job.parts is not None:
                self.plan_together(job, demand, owner)
            elif not self.plan(job, demand, owner, True):
                self.was_cut_short = True
                break
            if not job.is_waiting:
                starts, of_array = starts + 1, 0
                if reach < machine.queue.length:  # its limits may now keep others from a test
                    reach = end = self.reach_from(at + 1, tests)
            end = self.last_worth_testing(end - 1, at + 1) + 1

    cdef Py_ssize_t reach_from(self, Py_ssize_t first, Py_ssize_t tests) except -1:
        """Unless a job starts, the pass will have used up its tests before this entry."""
        cdef Queue queue = self.machine.queue
        cdef const Entry* entry
        cdef Py_ssize_t at
        if self.most_for_a_user or self.most_for_a_partition:
            return queue.length
        for at in range(first, queue.length if queue.length > self.most_tests else 0):
            entry = queue.entries + at
            job = <Job>entry.job
            # An array's tasks, and a job's other partitions, may be passed over.
            if job.is_waiting and job.array == job.number and len(job.choices) == 1:
                if limit_against(<Demand>entry.demand, <Owner>entry.owner, job.cpus, None) is None:
                    if tests > self.most_tests:
                        return at
                    tests += 1
        return queue.length

    cdef int run(self) except -1:
        self.promises, self.marks, self.has_started = [], set(), False
        self.was_cut_short = self.machine.queue.length > self.most_tests
        self.make_a_pass()
        self.machine.queue.tidy()

    cdef Py_ssize_t last_worth_testing(self, Py_ssize_t last, Py_ssize_t first) except -2:
        """A promise matters only to a later job that could start now, so the pass can end there.
        But a job's first trial may change the cpus that it counts for."""
        cdef Machine machine = self.machine
        cdef Entry* entry
        while last >= first:
            entry = machine.queue.entries + last
            if (<Job>entry.job).is_waiting:
                if not (<Job>entry.job).was_tried or (<Owner>entry.owner).outranks is not None:
                    break
                self.leave_out_promised(<Demand>entry.demand, machine.now, (<Job>entry.job).limit)
                if machine.nodes.has_room(<Demand>entry.demand, machine.nodes.free, self.among):
                    break
            last -= 1
        return last

    cdef double leave_out_promised(self, Demand demand, double time, double limit) noexcept:
        """Sets `among`. Gives the first time after this one at which a promise of any of the
        demand's nodes ends; or infinity."""
        cdef uint64_t* words = self.among.words
        cdef double later = INFINITY
        cdef PyObject* promise
        cdef uint64_t shared
        cdef Py_ssize_t run, i
        memcpy(words, demand.nodes.words, 8 * self.among.runs)
        for i in range(len(self.promises)):
            promise = PyList_GET_ITEM(self.promises, i)
            if (<Promise>promise).end <= time:
                continue
            shared = 0
            for run in range(self.among.runs if (<Promise>promise).end < later else 0):
                shared |= demand.nodes.words[run] & (<Promise>promise).nodes.words[run]
            later = (<Promise>promise).end if shared else later
            for run in range(self.among.runs if (<Promise>promise).begin <= time + limit else 0):
                words[run] &= ~(<Promise>promise).nodes.words[run]
        return later

    cdef bint plan(self, Job job, Demand demand, Owner owner, bint may_start) except -1:
        """False if there is no room for another promise."""
        cdef Machine machine = self.machine
        cdef double time = machine.now, later, start
        cdef Promise promise = Promise.__new__(Promise)
        cdef Py_ssize_t gone = -1
        while time < INFINITY:
            later = self.leave_out_promised(demand, time, job.limit)
            # A job deep in the queue passes many promises' ends. A forecast for each would go
            # through the running jobs again, so one look ahead, which only moves on, comes first.
            if machine.now < time and later < INFINITY and owner.outranks is None:
                gone = machine.look_ahead(gone, later)
                if not machine.nodes.has_room(demand, machine.nodes.ahead, self.among):
                    time = later
                    continue
            start = max(machine.expected_start(job, demand, owner, self.among), time)
            if start == machine.now:
                if may_start:
                    outcome = machine.try_to_start(job, demand, owner, self.among)
                    self.has_started |= outcome in (STARTED, PREEMPTING)
                    return True
            elif start > later or start == INFINITY:
                time = later
                continue
            if start > machine.now + self.window:
                return True
            self.describe(promise, start, job.limit)
            if start == machine.now or not self.overlaps_another(promise):
                return self.keep(promise)
            time = start if start > time else time + self.resolution
        return True

    cdef int plan_together(self, Job job, Demand demand, Owner owner) except -1:
        """The parts of a heterogeneous job start if they all can. Else each gets a promise."""
        cdef Machine machine = self.machine
        cdef list parts = [(job, demand, owner)], placed = []
        cdef Job part
        parts += [(part, *part.choices[0]) for part in job.parts]
        for part, demand, owner in parts:
            self.leave_out_promised(demand, machine.now, part.limit)
            if not machine.place(part, demand, machine.nodes.free, self.among):
                break
            if limit_against(demand, owner, part.cpus, machine.nodes) is not None:
                break
            machine.occupy(part, demand, owner)
            placed.append(part)
        if len(placed) == len(parts):
            for part in placed:
                machine.start(part)
            self.has_started = True
            return 0
        for part in placed:
            machine.vacate(part)
        for part, demand, owner in parts:
            self.plan(part, demand, owner, False)

    cdef int describe(self, Promise promise, double start, double limit) except -1:
        """As the last placement."""
        promise.begin = floor(start / self.resolution) * self.resolution
        promise.end = floor((start + limit) / self.resolution) * self.resolution
        promise.nodes = self.machine.nodes.placed_nodes()

    cdef bint overlaps_another(self, Promise promise) noexcept:
        cdef PyObject* other
        cdef Py_ssize_t run, i
        for i in range(len(self.promises)):
            other = PyList_GET_ITEM(self.promises, i)
            if (<Promise>other).begin < promise.end and promise.begin < (<Promise>other).end:
                for run in range(promise.nodes.runs):
                    if promise.nodes.words[run] & (<Promise>other).nodes.words[run]:
                        return True
        return False

    cdef bint keep(self, Promise promise) except -1:
        cdef double now = self.machine.now
        if len(self.marks) + 1 >= self.most_marks:
            return False
        self.promises.append(promise)
        self.marks.update([t for t in (promise.begin, promise.end) if now < t < now + self.window])
        return True
