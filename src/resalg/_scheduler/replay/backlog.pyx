# Implements backlog.pxd.


cdef inline void set_estimate(Gang gang, Py_ssize_t member, double estimate) noexcept:
    cdef Py_ssize_t node = gang.leaves + member
    while node and gang.estimates[node] != estimate:
        gang.estimates[node] = estimate
        estimate = min(estimate, gang.estimates[node ^ 1])
        node >>= 1


cdef Py_ssize_t first_due_by(Gang gang, Py_ssize_t member, double now, double time) noexcept:
    """From a member on, the first that waits and would be due by a time; or the shape's size."""
    cdef Py_ssize_t node = gang.leaves + member
    if member >= gang.size or not now + gang.estimates[1] <= time:
        return gang.size
    while not now + gang.estimates[node] <= time:
        while node & 1:
            node >>= 1
        if not node:
            return gang.size
        node += 1
    while node < gang.leaves:
        node = 2 * node + (not now + gang.estimates[2 * node] <= time)
    return node - gang.leaves


@cython.final
@cython.no_gc
@cython.internal
cdef class Backlog:
    def __cinit__(self, Jobs jobs not None, Py_ssize_t lines):
        self.jobs, self.is_waiting, self.active = jobs, new_mask(jobs.size, False), []
        self.lines, self.line_lengths = [Heap() for _ in range(lines)], Ints()
        self.line_lengths.pad(lines, 0)

    cdef int index_shapes(self, object members) except -1:
        """`members` has every job, by shape and then in the order that backfilling tries them."""
        cdef const int32_t* job = <int32_t*>data_of(members)
        cdef Py_ssize_t i
        cdef Gang gang
        self.member_at = Ints()
        self.member_at.pad(self.jobs.size, 0)
        for i in range(self.jobs.size):
            gang = self.jobs.gang_of(job[i])
            gang.members = gang.members if gang.size else job + i
            self.member_at.items[job[i]] = <int32_t>gang.size
            gang.size += 1
        for gang in self.jobs.gangs:
            gang.first, gang.leaves = gang.size, 1
            while gang.leaves < gang.size:
                gang.leaves *= 2
            gang.estimates = <double*>zeroed(2 * gang.leaves, sizeof(double))
            for i in range(2 * gang.leaves):
                gang.estimates[i] = INFINITY
        return 0

    cdef int add(self, int32_t job) except -1:
        cdef Gang gang = self.jobs.gang_of(job)
        (<Heap>self.lines[gang.line]).push(0, self.jobs.rank[job], job)
        self.is_waiting.add(job)
        self.line_lengths.items[gang.line] += 1
        self.length += 1
        if self.member_at is not None:
            if gang.first == gang.size:
                gang.place = len(self.active)
                self.active.append(gang)
            gang.first = min(gang.first, <Py_ssize_t>self.member_at.items[job])
            set_estimate(gang, self.member_at.items[job], self.jobs.estimate[job])
        return 0

    cdef int remove(self, int32_t job) except -1:
        cdef Gang gang = self.jobs.gang_of(job), last
        self.is_waiting.discard(job)
        self.line_lengths.items[gang.line] -= 1
        self.length -= 1
        if self.member_at is not None:
            set_estimate(gang, self.member_at.items[job], INFINITY)
            gang.first = first_due_by(gang, gang.first, 0, DBL_MAX)
            if gang.first == gang.size and (last := self.active.pop()) is not gang:
                self.active[gang.place], last.place = last, gang.place
        return 0

    cdef inline int32_t head_of(self, Py_ssize_t line) noexcept:
        """Some job must wait in it."""
        cdef PyObject* heap = PyList_GET_ITEM(self.lines, line)
        while not self.is_waiting.has((<Heap>heap).items[0].job):
            (<Heap>heap).pop()
        return (<Heap>heap).items[0].job
