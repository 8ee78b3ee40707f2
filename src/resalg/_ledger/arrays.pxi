# Growable arrays and bit masks.


@cython.no_gc
cdef class Ints:
    def __dealloc__(self):
        PyMem_Free(self.items)

    cdef inline int reserve(self, Py_ssize_t more) except -1:
        cdef Py_ssize_t room = with_headroom(self.length + more)
        if self.length + more > self.room:
            self.items = <int32_t*>resized(self.items, room, sizeof(int32_t))
            self.room = room

    cdef object array(self):
        return np.frombuffer((<char*>self.items)[:self.length * sizeof(int32_t)], np.int32)

    cdef int pad(self, Py_ssize_t length, int32_t filler) except -1:
        self.reserve(length - self.length)
        while self.length < length:
            self.items[self.length] = filler
            self.length += 1

    # The rest are for items in ascending order.

    cdef inline Py_ssize_t count_below(self, Py_ssize_t item) noexcept:
        cdef Py_ssize_t low = 0, high = self.length, middle
        while low < high:
            middle = (low + high) >> 1
            if self.items[middle] < item:
                low = middle + 1
            else:
                high = middle
        return low

    cdef inline Py_ssize_t index_of(self, Py_ssize_t item) noexcept:
        cdef Py_ssize_t at = self.count_below(item)
        return at if at < self.length and self.items[at] == item else -1

    cdef void insert(self, Py_ssize_t item) noexcept:
        """There must be room."""
        cdef Py_ssize_t at = self.count_below(item)
        memmove(self.items + at + 1, self.items + at, (self.length - at) * sizeof(int32_t))
        self.items[at] = <int32_t>item
        self.length += 1

    cdef void remove(self, Py_ssize_t item) noexcept:
        cdef Py_ssize_t at = self.index_of(item)
        self.length -= 1
        memmove(self.items + at, self.items + at + 1, (self.length - at) * sizeof(int32_t))


cdef Ints ints_of(list numbers, Py_ssize_t length):
    cdef Ints ints = Ints()
    if len(numbers) != length or min(numbers, default=0) < 0:
        raise ValueError(f"expected {length} numbers, none of them negative")
    for number in numbers:
        ints.append(number)
    return ints


@cython.no_gc
cdef class Objects:
    def __dealloc__(self):
        while self.length:
            self.pop()
        PyMem_Free(self.items)

    cdef inline int reserve(self, Py_ssize_t more) except -1:
        cdef Py_ssize_t room = with_headroom(self.length + more) if self.length else more
        if self.length + more > self.room:
            self.items = <PyObject**>resized(self.items, room, sizeof(PyObject*))
            self.room = room


@cython.no_gc
cdef class Mask:
    def __dealloc__(self):
        PyMem_Free(self.words)

    cdef void fill(self) noexcept:
        memset(self.words, 0xFF, self.runs * sizeof(uint64_t))

    cdef void invert(self) noexcept:
        cdef Py_ssize_t run
        for run in range(self.runs):
            self.words[run] = ~self.words[run]

    cdef void intersect(self, Mask other) noexcept:
        cdef Py_ssize_t run
        for run in range(self.runs):
            self.words[run] &= other.words[run]

    cdef void subtract(self, Mask other) noexcept:
        cdef Py_ssize_t run
        for run in range(self.runs):
            self.words[run] &= ~other.words[run]

    cdef void unite(self, Mask other) noexcept:
        cdef Py_ssize_t run
        for run in range(self.runs):
            self.words[run] |= other.words[run]

    cdef Py_ssize_t count(self) noexcept:
        cdef Py_ssize_t total = 0, run
        for run in range(self.runs):
            total += scan.count_bits(self.within(run))
        return total

    cdef object flags(self):
        array = np.empty(self.size, np.bool_)
        cdef uint8_t* out = <uint8_t*>data_of(array)
        memset(out, 1, self.size)
        kernels.keep_marked(self.words, self.size, out)
        return array


cdef Mask new_mask(Py_ssize_t size, bint is_full):
    cdef Mask mask = Mask.__new__(Mask)
    mask.size, mask.runs = size, (size + 63) >> 6
    mask.words = <uint64_t*>zeroed(mask.runs, sizeof(uint64_t))
    if is_full:
        mask.fill()
    return mask


cdef Mask mask_of(object flags):
    cdef Mask mask = new_mask(len(flags), False)
    packed = np.packbits(flags, bitorder="little")
    memcpy(mask.words, data_of(packed), len(packed))
    return mask


cdef Mask both(Mask a, Mask b):
    """The intersection, where None stands for every agent. It may be one of the two."""
    if a is None or b is None:
        return a if b is None else b
    cdef Mask mask = new_mask(a.size, True)
    mask.intersect(a)
    mask.intersect(b)
    return mask
