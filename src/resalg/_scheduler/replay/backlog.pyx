# Backlog: the jobs that wait, both in the queue's order and by shape.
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
@cython.internal
cdef class Backlog:
    cdef Jobs jobs
    cdef Py_ssize_t length
    cdef list lines  # a Heap by rank: one in all, or with fair order one for each account
    cdef Ints line_lengths  # a line also keeps jobs that were backfilled, until they reach its head
    cdef Mask is_waiting
    cdef list active  # the Gangs that have a job waiting; kept only for backfilling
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
        return 0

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
        return 0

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
        return 0

    cdef inline int32_t head_of(self, Py_ssize_t line) noexcept:
        """Some job must wait in it."""
        cdef PyObject* heap = PyList_GET_ITEM(self.lines, line)
        while not self.is_waiting.has((<Heap>heap).items[0].job):
            (<Heap>heap).pop()
        return (<Heap>heap).items[0].job
