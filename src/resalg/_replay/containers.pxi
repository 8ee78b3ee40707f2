# A heap and an ordered set, both of jobs' numbers.

from resalg._ledger cimport ALL_BITS, Ints, Mask, data_of, new_mask, resized, with_headroom


@cython.final
@cython.no_gc
cdef class OrderedSet:
    # Of the numbers below a size. Each level has a bit for each word of the one below it.

    cdef Mask bits
    cdef OrderedSet above  # None at the level that is one word
    cdef Py_ssize_t length

    def __cinit__(self, Py_ssize_t size):
        self.bits = new_mask(size + 1, False)
        self.above = OrderedSet(self.bits.runs) if self.bits.runs > 1 else None

    cdef inline bint has(self, Py_ssize_t number) noexcept:
        return self.bits.has(number)

    cdef void add(self, Py_ssize_t number) noexcept:
        """It must not be there."""
        if not self.bits.words[number >> 6] and self.above is not None:
            self.above.add(number >> 6)
        self.bits.add(number)
        self.length += 1

    cdef void remove(self, Py_ssize_t number) noexcept:
        """It must be there."""
        self.bits.discard(number)
        self.length -= 1
        if not self.bits.words[number >> 6] and self.above is not None:
            self.above.remove(number >> 6)

    cdef Py_ssize_t first_from(self, Py_ssize_t number) noexcept:
        """Or -1. The number may be the size."""
        cdef Py_ssize_t word = number >> 6
        cdef uint64_t later = self.bits.words[word] & (ALL_BITS << (number & 63))
        if not later:
            word = -1 if self.above is None else self.above.first_from(word + 1)
            if word < 0:
                return -1
            later = self.bits.words[word]
        return 64 * word + scan.pop_lowest(&later)

    cdef list listed(self):
        cdef list found = []
        cdef Py_ssize_t number = -1
        while (number := self.first_from(number + 1)) >= 0:
            found.append(number)
        return found

    cdef OrderedSet copy(self):
        cdef OrderedSet twin = OrderedSet(self.bits.size - 1)
        for number in self.listed():
            twin.add(number)
        return twin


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

    cdef Heap copy(self):
        """Without `places`."""
        cdef Heap twin = Heap()
        cdef Py_ssize_t i
        for i in range(self.length):
            twin.push(self.items[i].key, self.items[i].tie, self.items[i].job)
        return twin


cdef Ints filled(Py_ssize_t length, int32_t item):
    cdef Ints items = Ints()
    items.pad(length, item)
    return items


cdef Ints indexes_from(object values, Py_ssize_t length, Py_ssize_t below):
    """A private copy of an array, checked so that no misuse can reach outside another."""
    array = np.ascontiguousarray(values, np.int32)
    if array.shape != (length,) or length and not 0 <= array.min() <= array.max() < below:
        raise ValueError("a trace's arrays don't match")
    cdef Ints items = filled(length, 0)
    if length:
        memcpy(items.items, data_of(array), length * sizeof(int32_t))
    return items
