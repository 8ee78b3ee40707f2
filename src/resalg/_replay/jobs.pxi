# A trace as the event loop reads it. Jobs are numbered in order of arrival.

from resalg._core cimport Request, Resources, Want, with_wants
from resalg._ledger cimport (
    MAX_SLOTS, Account, Ints, Mask, Row, Store, TaskBase, checked_task, copies_up_to,
    counts_by_agent, data_of, names_asked_by, needs_of, new_mask, resized, so_much_of,
    with_headroom, zeroed,
)
from resalg._scheduler cimport Choice, Dispatcher

cdef int64_t PLENTY = MAX_SLOTS  # of copies: no job has more, and sums of it don't overflow


@cython.final
@cython.no_gc
cdef class TaskType:
    # A task that jobs are copies of.

    cdef object task
    cdef Request request  # completed
    cdef tuple asks  # the plain kinds that it adds to an account's use of
    cdef Mask eligible  # the agents that its selector and tolerations let through, or None for all
    # Each agent holds so many copies whatever runs elsewhere, and no fewer once a task has stopped.
    cdef bint is_local
    cdef bint merges  # the copies on one agent can be one booking
    cdef dict multiples  # of the request, by the number of copies

    # What JobPlacer knows about the copies that would fit now, if it is local:
    cdef int64_t at_least  # this and the next hold for one `version`
    cdef Choice choice  # for one copy; its slot is -1 if it isn't known
    cdef int64_t version
    cdef int64_t at_most  # as of so many growths
    cdef int64_t growths_seen

    def __cinit__(self, Dispatcher dispatcher not None, task, bint has_rules):
        """`has_rules` is whether any task of the trace or the cluster has one."""
        cdef Store store = dispatcher.store
        cdef Request request = dispatcher.request_of(task)
        cdef bint is_unbound = type(task) is Request or not has_rules
        self.task, self.request, self.multiples = task, request, {}
        self.asks = names_asked_by(store.conventions, task, request)
        self.eligible = dispatcher.eligible_for(task)
        self.is_local = is_unbound and counts_by_agent(request) and not store.starts_may_free_room()
        self.merges = self.is_local and request.simple and needs_of(task) is None
        self.version, self.at_most = -1, INT64_MAX

    cdef inline int64_t copies_in(self, Py_ssize_t slot, Row row, Resources free) except -1:
        """The row is needed only for a task with needs."""
        if self.eligible is not None and not self.eligible.has(slot):
            return 0
        return copies_up_to(PLENTY, row, free, self.request, needs_of(self.task))

    cdef inline int64_t copies_on(self, Store store, Py_ssize_t slot) except -1:
        cdef Row row = store.agents.row_at(slot)
        return self.copies_in(slot, row, row.free)

    cdef inline Request times(self, int64_t copies):
        if copies == 1:
            return self.request
        cdef PyObject* known = PyDict_GetItem(self.multiples, copies)
        if known != NULL:
            return <Request>known
        wants = [
            so_much_of(self.request, want, <wide>(<Want>want).amount * copies).wants[0]
            for want in self.request.wants
        ]
        return self.multiples.setdefault(copies, with_wants(self.request, tuple(wants)))


@cython.final
@cython.no_gc
cdef class JobShape:
    # The jobs that are so many copies of one task type, for one account. Wherever one of
    # them would go, so would any other.

    cdef TaskType kind
    cdef int32_t count
    cdef Account account  # None if accounts play no part
    cdef int32_t line  # in which they wait
    cdef bint can_start  # with no other job there

    # These are the JobQueue's.
    cdef const int32_t* members  # in the order that backfilling tries them
    cdef Py_ssize_t size
    cdef double* estimates  # owned: a tree of the least estimate among the members that wait
    cdef Py_ssize_t leaves
    cdef Py_ssize_t first  # the first member that waits, or `size`
    cdef Py_ssize_t place  # among the active shapes

    # Answers that cost a trial, each with when it was found:
    cdef int64_t fit_at
    cdef bint fits
    cdef int64_t spared_at
    cdef bint spares_the_head

    def __dealloc__(self):
        PyMem_Free(self.estimates)


@cython.final
@cython.no_gc
cdef class Jobs:
    cdef Py_ssize_t size
    cdef tuple arrays  # that own the memory below
    cdef const double* submit
    cdef const double* runtime  # at most the estimate
    cdef const double* estimate
    cdef const int32_t* rank  # in the queue's order; with fair order, among its account's jobs
    cdef const int32_t* shape_codes
    cdef list shapes  # by their codes

    def __cinit__(self, tuple times not None, rank, shape_codes, list shapes not None):
        self.size, self.shapes = len(shape_codes), shapes
        self.arrays = (
            *[own_array(each, np.float64, self.size, 0) for each in times],
            own_array(rank, np.int32, self.size, 0),
            own_array(shape_codes, np.int32, self.size, len(shapes)),
        )
        self.submit = <double*>data_of(self.arrays[0])
        self.runtime = <double*>data_of(self.arrays[1])
        self.estimate = <double*>data_of(self.arrays[2])
        self.rank = <int32_t*>data_of(self.arrays[3])
        self.shape_codes = <int32_t*>data_of(self.arrays[4])

    cdef inline JobShape shape_of(self, int32_t job):
        return <JobShape>PyList_GET_ITEM(self.shapes, self.shape_codes[job])


def likeness_of(task):
    """Equal for tasks that every agent treats alike, whatever they are called."""
    if type(checked_task(task, "a job's task")) is Request:
        return task
    return (<TaskBase>task).likeness(), (<TaskBase>task).priority


# Heap: jobs by a key, and then by a tie-break.

cdef struct Timed:
    double key
    int32_t tie
    int32_t job


cdef inline bint is_before(const Timed* a, const Timed* b) noexcept:
    return (a.key < b.key) | ((a.key == b.key) & (a.tie < b.tie))


@cython.final
@cython.no_gc
cdef class Heap:
    cdef Timed* items  # owned; the least is first
    cdef Py_ssize_t length
    cdef Py_ssize_t room
    cdef Ints places  # where each job is, for `remove_at`; else None. Heaps may share it.

    def __dealloc__(self):
        PyMem_Free(self.items)

    cdef inline void put(self, Py_ssize_t at, Timed item) noexcept:
        self.items[at] = item
        if self.places is not None:
            self.places.items[item.job] = <int32_t>at

    cdef inline void lift(self, Py_ssize_t at, Timed item) noexcept:
        while at and is_before(&item, self.items + ((at - 1) >> 1)):
            self.put(at, self.items[(at - 1) >> 1])
            at = (at - 1) >> 1
        self.put(at, item)

    cdef inline int push(self, double key, int32_t tie, int32_t job) except -1:
        if self.length == self.room:
            self.items = <Timed*>resized(self.items, with_headroom(self.room), sizeof(Timed))
            self.room = with_headroom(self.room)
        self.length += 1
        self.lift(self.length - 1, Timed(key, tie, job))

    cdef inline int32_t pop(self) noexcept:
        cdef int32_t job = self.items[0].job
        self.remove_at(0)
        return job

    cdef void remove_at(self, Py_ssize_t at) noexcept:
        """The gap sinks to the bottom, and the last item rises from there."""
        cdef Py_ssize_t child
        self.length -= 1
        if at == self.length:
            return
        while (child := 2 * at + 1) < self.length:
            if child + 1 < self.length:
                child += is_before(self.items + child + 1, self.items + child)
            self.put(at, self.items[child])
            at = child
        self.lift(at, self.items[self.length])


# JobQueue: the jobs that wait, both in the queue's order and by shape.
#
# A pass looks at each shape that has a job waiting, and never at each job.


cdef inline void set_estimate(JobShape shape, Py_ssize_t member, double estimate) noexcept:
    cdef Py_ssize_t node = shape.leaves + member
    while node and shape.estimates[node] != estimate:
        shape.estimates[node] = estimate
        estimate = min(estimate, shape.estimates[node ^ 1])
        node >>= 1


cdef Py_ssize_t first_due_by(JobShape shape, Py_ssize_t member, double now, double time) noexcept:
    """From a member on, the first that waits and would be due by a time; or the shape's size."""
    cdef Py_ssize_t node = shape.leaves + member
    if member >= shape.size or not now + shape.estimates[1] <= time:
        return shape.size
    while not now + shape.estimates[node] <= time:
        while node & 1:
            node >>= 1
        if not node:
            return shape.size
        node += 1
    while node < shape.leaves:
        node = 2 * node + (not now + shape.estimates[2 * node] <= time)
    return node - shape.leaves


@cython.final
@cython.no_gc
cdef class JobQueue:
    cdef Jobs jobs
    cdef Py_ssize_t length
    cdef list lines  # a Heap by rank: one in all, or with fair order one for each account
    cdef Ints line_lengths  # a line also keeps jobs that were backfilled, until they reach its head
    cdef Mask is_waiting
    cdef list active  # the shapes that have a job waiting; kept only for backfilling
    cdef Ints member_at  # each job's place among its shape's members; None without backfilling

    def __cinit__(self, Jobs jobs not None, Py_ssize_t lines):
        self.jobs, self.is_waiting, self.active = jobs, new_mask(jobs.size, False), []
        self.lines, self.line_lengths = [Heap() for _ in range(lines)], Ints()
        self.line_lengths.pad(lines, 0)

    cdef int index_shapes(self, object members) except -1:
        """`members` has every job, by shape and then in the order that backfilling tries them."""
        cdef const int32_t* job = <int32_t*>data_of(members)
        cdef Py_ssize_t i
        cdef JobShape shape
        self.member_at = Ints()
        self.member_at.pad(self.jobs.size, 0)
        for i in range(self.jobs.size):
            shape = self.jobs.shape_of(job[i])
            shape.members = shape.members if shape.size else job + i
            self.member_at.items[job[i]] = <int32_t>shape.size
            shape.size += 1
        for shape in self.jobs.shapes:
            shape.first, shape.leaves = shape.size, 1
            while shape.leaves < shape.size:
                shape.leaves *= 2
            shape.estimates = <double*>zeroed(2 * shape.leaves, sizeof(double))
            for i in range(2 * shape.leaves):
                shape.estimates[i] = INFINITY

    cdef int add(self, int32_t job) except -1:
        cdef JobShape shape = self.jobs.shape_of(job)
        (<Heap>self.lines[shape.line]).push(0, self.jobs.rank[job], job)
        self.is_waiting.add(job)
        self.line_lengths.items[shape.line] += 1
        self.length += 1
        if self.member_at is not None:
            if shape.first == shape.size:
                shape.place = len(self.active)
                self.active.append(shape)
            shape.first = min(shape.first, <Py_ssize_t>self.member_at.items[job])
            set_estimate(shape, self.member_at.items[job], self.jobs.estimate[job])

    cdef int remove(self, int32_t job) except -1:
        cdef JobShape shape = self.jobs.shape_of(job), last
        self.is_waiting.discard(job)
        self.line_lengths.items[shape.line] -= 1
        self.length -= 1
        if self.member_at is not None:
            set_estimate(shape, self.member_at.items[job], INFINITY)
            shape.first = first_due_by(shape, shape.first, 0, DBL_MAX)
            if shape.first == shape.size and (last := self.active.pop()) is not <object>shape:
                self.active[shape.place], last.place = last, shape.place

    cdef inline int32_t head_of(self, Py_ssize_t line) noexcept:
        """Some job must wait in it."""
        cdef PyObject* heap = PyList_GET_ITEM(self.lines, line)
        while not self.is_waiting.has((<Heap>heap).items[0].job):
            (<Heap>heap).pop()
        return (<Heap>heap).items[0].job
