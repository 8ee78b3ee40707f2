# Machine: the jobs that run, and the starts and preemptions that both passes make.

cdef enum Outcome:
    STARTED
    PREEMPTING  # it has made room, which the next main pass finds
    NO_ROOM
    PAST_A_LIMIT

cdef Py_ssize_t KEPT_REQUESTS = 1 << 16
cdef double BATCH = 30  # seconds: how far past the first end a forecast looks before it tries again


cdef struct Due:  # what a forecast needs to pass over a running job, kept apart for the cache
    double time
    int32_t number
    int32_t node  # -1 if it has several


cdef tuple importance(Job job):
    return job.owner.victim_rank, job.piece_count, job.number


@cython.final
@cython.no_gc
cdef class Machine:
    cdef Events events
    cdef Nodes nodes
    cdef Priorities priorities
    cdef Queue queue
    cdef double now  # on Slurm's own clock, whose round numbers matter
    cdef list running  # by when they are due, and then by number
    cdef Due* dues  # owned; one for each of those, and after them one at infinity
    cdef Py_ssize_t room_for_dues
    cdef list requeued  # that have been preempted, and may not start yet; by when they may
    cdef double requeue_delay
    cdef Py_ssize_t reorders  # how often the victims are sorted again
    cdef Py_ssize_t preemptions
    cdef dict requests  # by (cpus, mem, gpus)

    def __cinit__(self, Events events not None, Priorities priorities not None, settings):
        self.events, self.priorities, self.nodes = events, priorities, priorities.nodes
        self.queue, self.running, self.requeued, self.requests = Queue(priorities), [], [], {}
        self.requeue_delay, self.reorders = settings.requeue_delay, settings.reorders
        self.dues, self.room_for_dues = <Due*>zeroed(1, sizeof(Due)), 1
        self.dues[0].time = INFINITY

    def __dealloc__(self):
        PyMem_Free(self.dues)

    cdef inline Py_ssize_t place_of(self, Job job) noexcept:
        cdef Py_ssize_t low = 0, high = len(self.running), middle
        cdef const Due* other
        while low < high:
            middle = (low + high) >> 1
            other = self.dues + middle
            if other.time < job.due or other.time == job.due and other.number < job.number:
                low = middle + 1
            else:
                high = middle
        return low

    cdef object request_for(self, const Room* taken):
        key = taken.cpus, taken.mem, taken.gpus
        if (request := self.requests.get(key)) is None:
            if len(self.requests) == KEPT_REQUESTS:
                self.requests.clear()
            request = self.requests[key] = Request(cpus=key[0], mem=key[1], gpus=key[2])
        return request

    cdef int occupy(self, Job job, Demand demand, Owner owner) except -1:
        """The last placement, in the tally alone."""
        job.pieces = <Piece*>resized(job.pieces, self.nodes.piece_count, sizeof(Piece))
        job.piece_count, job.demand, job.owner = self.nodes.piece_count, demand, owner
        memcpy(job.pieces, self.nodes.pieces, job.piece_count * sizeof(Piece))
        job.give_back(self.nodes.free, -1)
        return job.charge(1)

    cdef int vacate(self, Job job) except -1:
        job.give_back(self.nodes.free, 1)
        return job.charge(-1)

    cdef int start(self, Job job) except -1:
        """Once it occupies its pieces."""
        cdef Py_ssize_t count = len(self.running), room, at, i
        if count + 1 == self.room_for_dues:
            room = with_headroom(self.room_for_dues)
            self.dues, self.room_for_dues = <Due*>resized(self.dues, room, sizeof(Due)), room
        pieces = [
            (job.pieces[i].node, self.request_for(&job.pieces[i].taken))
            for i in range(job.piece_count)
        ]
        self.events.start_on(job.number, pieces)
        job.start, job.due = self.now, self.now + job.limit
        at = self.place_of(job)
        self.running.insert(at, job)
        memmove(self.dues + at + 1, self.dues + at, (count + 1 - at) * sizeof(Due))
        self.dues[at] = Due(job.due, job.number, job.pieces[0].node if job.piece_count == 1 else -1)
        self.queue.remove(job)

    cdef int note_end(self, Job job) except -1:
        cdef Py_ssize_t at = self.place_of(job)
        del self.running[at]
        memmove(self.dues + at, self.dues + at + 1, (len(self.running) + 1 - at) * sizeof(Due))
        self.priorities.add_usage(job, self.now)
        return self.vacate(job)

    cdef inline bint place(self, Job job, Demand demand, const Room* rooms, Mask among) noexcept:
        if not self.nodes.place(demand, rooms, among):
            return False
        job.cpus, job.was_tried = self.nodes.placed_cpus(), True
        return True

    cdef Outcome try_to_start(self, Job job, Demand demand, Owner owner, Mask among) except *:
        """For a job that is within its limits by the cpus that it last had."""
        cdef list victims = None
        if not self.place(job, demand, self.nodes.free, among):
            if owner.outranks is not None:
                victims = self.victims_for(job, demand, owner, among)
            if victims is None:
                return NO_ROOM
        if limit_against(demand, owner, job.cpus, self.nodes) is not None:
            return PAST_A_LIMIT
        if victims is None:
            self.occupy(job, demand, owner)
            self.start(job)
            return STARTED
        for victim in victims:
            self.preempt(victim)
        return PREEMPTING

    # Preemption

    cdef list preemptable_by(self, Owner owner, Mask among):
        cdef Job job
        if owner.outranks is None:
            return []
        return [job for job in self.running if owner.can_preempt(job.owner) and job.is_on(among)]

    cdef list victims_for(self, Job job, Demand demand, Owner owner, Mask among):
        """Or None. Jobs are taken away, the least important first, until it fits. Then those that
        were of most use go first, and it tries again."""
        cdef list candidates = self.preemptable_by(owner, demand.nodes)
        cdef Py_ssize_t tries, gone = 0, i
        cdef Mask chosen = None
        cdef Room* rooms
        cdef Job each
        candidates.sort(key=lambda other: importance(other))
        for tries in range(self.reorders + 2):
            rooms, gone = self.nodes.copy_of_free(), 0
            while not (gone and self.nodes.has_room(demand, rooms, among)):
                if gone == len(candidates):
                    return None
                (<Job>candidates[gone]).give_back(rooms, 1)
                gone += 1
            self.place(job, demand, rooms, among)
            chosen = self.nodes.placed_nodes()
            if tries > self.reorders or tries + 1 >= len(candidates):
                break
            for i, each in enumerate(candidates):
                each.victim_rank = each.nodes_among(chosen) if i < gone else 0
            (<Job>candidates[gone - 1]).victim_rank = INT32_MAX
            candidates.sort(key=lambda other: -(<Job>other).victim_rank)
        return [each for each in candidates[:gone] if each.is_on(chosen)]

    cdef int preempt(self, Job job) except -1:
        self.events.cut_short(job.number, AFRESH if job.owner.is_requeued else DROPPED)
        self.note_end(job)
        self.preemptions += 1
        if job.owner.is_requeued:
            job.eligible = self.now + self.requeue_delay
            job.submit = self.now if self.priorities.is_multifactor else job.submit
            self.requeued.append(job)

    # The forecast

    cdef Py_ssize_t look_ahead(self, Py_ssize_t gone, double time) noexcept:
        """Makes `nodes.ahead` the room once every job that is due by a finite time has ended.
        Gives how many have, which the next call takes as `gone`. The first takes -1."""
        if gone < 0:
            memcpy(self.nodes.ahead, self.nodes.free, self.nodes.size * sizeof(Room))
            gone = 0
        while self.dues[gone].time <= time:
            (<Job>PyList_GET_ITEM(self.running, gone)).give_back(self.nodes.ahead, 1)
            gone += 1
        return gone

    cdef double expected_start(self, Job job, Demand demand, Owner owner, Mask among) except? -1:
        """If each job ran to its time limit; or infinity. The last placement is where."""
        cdef Nodes nodes = self.nodes
        if nodes.has_room(demand, nodes.free, among) and self.place(job, demand, nodes.free, among):
            return self.now
        cdef Room* rooms = nodes.copy_of_free()
        cdef list victims = self.preemptable_by(owner, among)
        for victim in victims:
            (<Job>victim).give_back(rooms, 1)
        if victims and self.place(job, demand, rooms, among):
            return self.now
        cdef double origin = -INFINITY, reach = BATCH, following
        cdef Py_ssize_t count = len(self.running), i
        cdef PyObject* each
        cdef double last = self.now
        cdef bint is_new = False, has_victims = len(victims), counts
        cdef const Due* dues = self.dues
        for i in range(count):
            each = PyList_GET_ITEM(self.running, i)
            counts = among.has(dues[i].node) if dues[i].node >= 0 else (<Job>each).is_on(among)
            if not counts or has_victims and owner.can_preempt((<Job>each).owner):
                if i + 1 < count or not is_new:
                    continue
            else:
                (<Job>each).give_back(rooms, 1)
                last, is_new = dues[i].time, True
                if origin == -INFINITY:
                    origin = BATCH * (floor(last / BATCH) + 1)
            following = dues[i + 1].time
            if following > origin + reach:
                if nodes.has_room(demand, rooms, among) and self.place(job, demand, rooms, among):
                    return max(last, self.now + 1)
                while following < INFINITY and following > origin + reach:
                    reach *= 2
                is_new = False
        return INFINITY
