# The queue: an entry for each job that waits and each of its partitions, in order.


cdef struct Entry:
    # The objects are borrowed. The controller keeps a job for as long as it has an entry.
    PyObject* job
    PyObject* demand
    PyObject* owner
    double priority
    double submit
    int32_t choice  # which of the job's partitions


cdef inline bint is_before(const Entry* a, const Entry* b) noexcept:
    if (<Owner>a.owner).comes_before(<Owner>b.owner):
        return True
    if (<Owner>b.owner).comes_before(<Owner>a.owner):
        return False
    if (<Owner>a.owner).tier != (<Owner>b.owner).tier:
        return (<Owner>a.owner).tier > (<Owner>b.owner).tier
    if a.priority != b.priority:
        return a.priority > b.priority
    if a.submit != b.submit:
        return a.submit < b.submit
    if (<Job>a.job).array != (<Job>b.job).array:
        return (<Job>a.job).array < (<Job>b.job).array
    if a.choice != b.choice:
        return a.choice < b.choice
    return (<Job>a.job).number < (<Job>b.job).number


cdef void sort_entries(Entry* entries, Entry* spare, Py_ssize_t count) noexcept:
    """A merge sort, since who may preempt whom need not be an order, which qsort relies on."""
    cdef Py_ssize_t half = count >> 1, left = 0, right = half
    if count < 2:
        return
    sort_entries(entries, spare, half)
    sort_entries(entries + half, spare, count - half)
    if not is_before(entries + half, entries + half - 1):
        return
    memcpy(spare, entries, half * sizeof(Entry))
    while left < half:
        if right < count and is_before(entries + right, spare + left):
            entries[left + right - half] = entries[right]
            right += 1
        else:
            entries[left + right - half] = spare[left]
            left += 1


@cython.final
@cython.no_gc
cdef class Queue:
    cdef Priorities priorities
    cdef Entry* entries  # owned, as is the next
    cdef Entry* spare
    cdef Py_ssize_t length
    cdef Py_ssize_t room
    cdef list leavers  # the jobs that have started, and still have entries

    def __cinit__(self, Priorities priorities not None):
        self.priorities, self.leavers = priorities, []

    def __dealloc__(self):
        PyMem_Free(self.entries)
        PyMem_Free(self.spare)

    cdef int add(self, Job job, double now) except -1:
        """It has no entries."""
        cdef Py_ssize_t low, high, middle, room
        cdef Demand demand
        cdef Owner owner
        cdef Entry entry
        for nth, (demand, owner) in enumerate(job.choices):
            if self.length == self.room:
                room = with_headroom(self.room)
                self.entries = <Entry*>resized(self.entries, room, sizeof(Entry))
                self.spare, self.room = <Entry*>resized(self.spare, room, sizeof(Entry)), room
            entry = Entry(<PyObject*>job, <PyObject*>demand, <PyObject*>owner, 0, job.submit, nth)
            entry.priority = self.priorities.of(job, demand, owner, now)
            low, high = 0, self.length
            while low < high:
                middle = (low + high) >> 1
                if is_before(&entry, self.entries + middle):
                    high = middle
                else:
                    low = middle + 1
            memmove(self.entries + low + 1, self.entries + low, (self.length - low) * sizeof(Entry))
            self.entries[low] = entry
            self.length += 1
        job.is_waiting = True

    cdef inline int remove(self, Job job) except -1:
        """Its entries stay until `tidy`, so that a pass can go on."""
        if job.is_waiting:
            self.leavers.append(job)
        job.is_waiting = False

    cdef int tidy(self) except -1:
        cdef Py_ssize_t going = sum([len((<Job>job).choices) for job in self.leavers])
        cdef Py_ssize_t kept = 0, at = 0
        while at - kept < going:
            if (<Job>self.entries[at].job).is_waiting:
                self.entries[kept] = self.entries[at]
                kept += 1
            at += 1
        if going:
            memmove(self.entries + kept, self.entries + at, (self.length - at) * sizeof(Entry))
            self.length, self.leavers = self.length - going, []

    cdef void refresh(self, double now) noexcept:
        cdef Entry* entry
        cdef Py_ssize_t at
        for at in range(self.length):
            entry = self.entries + at
            entry.priority = self.priorities.of(
                <Job>entry.job, <Demand>entry.demand, <Owner>entry.owner, now
            )
        sort_entries(self.entries, self.spare, self.length)
