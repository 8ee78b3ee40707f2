# Jobs, whom they are charged to, and the limits on those.

cpdef enum Measure:
    JOBS
    CPUS
    MEMORY
    GPUS
    NODES
    BILLING


@cython.final
@cython.no_gc
cdef class Limit:
    # On the jobs that share it while they run; or on each of them alone.

    cdef readonly str name
    cdef Measure measure
    cdef int32_t gpu_type
    cdef int64_t most
    cdef bint is_for_each
    cdef int64_t used
    cdef dict jobs_on  # for NODES, by node. A node counts once, however many jobs it has.

    def __cinit__(self, str name, Measure measure, int64_t most, bint is_for_each, int gpu_type):
        self.name, self.measure, self.most = name, measure, most
        self.is_for_each, self.gpu_type, self.jobs_on = is_for_each, gpu_type, {}


@cython.final
@cython.no_gc
cdef class Owner:
    # A user's jobs under one account and QOS, in one partition.

    cdef int32_t association
    cdef int32_t user
    cdef int32_t tier
    cdef double priority  # the parts that never change
    cdef double usage_factor
    cdef double weights[3]  # what a cpu, a MiB and a GPU are billed
    cdef bint bills_the_largest  # of cpus and memory and GPUs on a node, and not their sum
    cdef tuple limits
    # Preemption goes by classes, which are the partitions or the QOS.
    cdef int32_t own_class
    cdef Mask outranks  # the classes that it may preempt, or None if there are none
    cdef int64_t victim_rank  # the lowest goes first
    cdef bint is_preemptable
    cdef bint is_requeued

    def __cinit__(self, terms):
        self.association, self.user, self.tier = terms.association, terms.user, terms.tier
        self.priority, self.usage_factor = terms.priority, terms.usage_factor
        self.weights, self.bills_the_largest = terms.weights, terms.bills_the_largest
        self.limits = tuple([<Limit?>limit for limit in terms.limits])
        self.own_class, self.victim_rank = terms.own_class, terms.victim_rank
        self.outranks = mask_of(terms.outranks) if terms.outranks.any() else None
        self.is_preemptable, self.is_requeued = terms.is_preemptable, terms.is_requeued

    cdef inline bint comes_before(self, Owner other) noexcept:
        if self.outranks is None or not 0 <= other.own_class < self.outranks.size:
            return False
        return self.outranks.has(other.own_class)

    cdef inline bint can_preempt(self, Owner other) noexcept:
        return other.is_preemptable and self.comes_before(other)

    cdef inline double billing(self, Demand demand, int64_t cpus, int64_t nodes) noexcept:
        cdef double for_cpus = self.weights[0] * cpus
        cdef double for_gpus = self.weights[2] * demand.gpus * nodes
        cdef double for_memory = self.weights[1] * (demand.mem * nodes + demand.mem_a_cpu * cpus)
        if self.bills_the_largest:
            return max(for_cpus, for_memory, for_gpus)
        return for_cpus + for_memory + for_gpus


cdef inline int64_t asked_of(
    Limit limit, Demand demand, Owner owner, int64_t cpus, int64_t nodes
) noexcept:
    """By a job of so many cpus and nodes."""
    if limit.measure == JOBS:
        return 1
    if limit.measure == CPUS:
        return cpus
    if limit.measure == MEMORY:
        return <int64_t>min(<double>demand.mem * nodes + demand.mem_a_cpu * cpus, MOST_AMOUNT)
    if limit.measure == GPUS:
        return demand.gpus * nodes * (limit.gpu_type in (ANY_TYPE, demand.gpu_type))
    if limit.measure == NODES:
        return nodes
    return <int64_t>min(owner.billing(demand, cpus, nodes), MOST_AMOUNT)


cdef Limit limit_against(Demand demand, Owner owner, int64_t cpus, Nodes placed):
    """The first that a job would be past, or None. `placed` has its pieces, or is None."""
    cdef int64_t nodes = demand.count if placed is None else placed.piece_count, asked
    cdef Py_ssize_t i
    cdef Limit limit
    for limit in owner.limits:
        asked = asked_of(limit, demand, owner, cpus, nodes)
        if limit.measure == NODES and limit.jobs_on:
            if placed is None:  # it may share all that are in use
                asked = max(asked - limit.used, 0)
            for i in range(0 if placed is None else nodes):
                asked -= placed.pieces[i].node in limit.jobs_on
        if asked and asked > limit.most - limit.used:
            return limit
    for limit, count in demand.licences:
        if count > limit.most - limit.used:
            return limit
    return None


@cython.final
@cython.no_gc
cdef class Job:
    cdef int32_t number  # in order of id
    cdef int32_t array  # the number of its array's first task, or its own
    cdef double submit
    cdef double eligible
    cdef double limit  # seconds
    cdef double runtime  # only to tell which job another depends on
    cdef tuple choices  # (Demand, Owner) for each of its partitions
    cdef list parts  # on the first part of a heterogeneous job, the others; else None
    cdef int32_t cpus  # of its last placement, even a trial; at first those that it asks for
    cdef bint was_tried
    cdef bint is_waiting

    # While it runs:
    cdef Demand demand
    cdef Owner owner
    cdef double start
    cdef double due
    cdef Piece* pieces  # owned
    cdef Py_ssize_t piece_count
    cdef int64_t victim_rank  # scratch

    def __dealloc__(self):
        PyMem_Free(self.pieces)

    cdef inline void give_back(self, Room* rooms, int sign) noexcept:
        """With a sign of -1, it takes its pieces."""
        cdef Py_ssize_t i
        for i in range(self.piece_count):
            move(rooms + self.pieces[i].node, &self.pieces[i].taken, sign)

    cdef inline bint is_on(self, Mask among) noexcept:
        cdef Py_ssize_t i
        for i in range(self.piece_count):
            if among.has(self.pieces[i].node):
                return True
        return False

    cdef inline Py_ssize_t nodes_among(self, Mask among) noexcept:
        cdef Py_ssize_t count = 0, i
        for i in range(self.piece_count):
            count += among.has(self.pieces[i].node)
        return count

    cdef int charge(self, int step) except -1:
        """To its limits; or with a step of -1, no longer."""
        cdef Py_ssize_t i
        cdef Limit limit
        for limit in self.owner.limits:
            if limit.is_for_each:
                continue
            if limit.measure != NODES:
                limit.used += step * asked_of(
                    limit, self.demand, self.owner, self.cpus, self.piece_count
                )
                continue
            for i in range(self.piece_count):
                if jobs := limit.jobs_on.pop(self.pieces[i].node, 0) + step:
                    limit.jobs_on[self.pieces[i].node] = jobs
            limit.used = len(limit.jobs_on)
        for limit, count in self.demand.licences:
            limit.used += step * count


def obstacle(Nodes nodes not None, Demand demand not None, Owner owner not None):
    """While nothing runs: None if a job would start, True if it has no room, or else its Limit."""
    if demand.nodes.size != nodes.size:
        raise ValueError("the demand is for other nodes")
    if not nodes.place(demand, nodes.free, demand.nodes):
        return True
    return limit_against(demand, owner, nodes.placed_cpus(), nodes)
