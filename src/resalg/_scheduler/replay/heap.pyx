# Heap: jobs by a key, and then by a tie-break.

cdef struct Timed:
    double key
    int32_t tie
    int32_t job


cdef inline bint is_before(const Timed* a, const Timed* b) noexcept:
    return (a.key < b.key) | ((a.key == b.key) & (a.tie < b.tie))


@cython.final
@cython.no_gc
@cython.internal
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
        return 0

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
