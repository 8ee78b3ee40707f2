# Many Resources as a pickle holds them: each kind once, and the rest as little-endian int64.
#
# A value is its number of entries, then for each the index of its kind and its amount or copies;
# for ranges the number of intervals and their bounds; for a set an index among the sets.


@cython.final
@cython.internal
cdef class ValueWriter:
    cdef dict kinds  # to their indexes
    cdef list samples  # a Resources of each kind, which pickles in its own format
    cdef list sets
    cdef bytearray words

    def __cinit__(self):
        self.kinds, self.samples, self.sets, self.words = {}, [], [], bytearray()

    cdef inline int64_t* extended(self, Py_ssize_t count) except NULL:
        cdef Py_ssize_t size = len(self.words)
        PyByteArray_Resize(self.words, size + count * sizeof(int64_t))
        return <int64_t*>(PyByteArray_AS_STRING(self.words) + size)

    cdef inline int write_number(self, int64_t number) except -1:
        self.extended(1)[0] = number
        return 0

    cdef int write(self, Resources value) except -1:
        cdef Entry* entry
        cdef Ranges ranges
        cdef Py_ssize_t i
        self.write_number(value.length)
        for i in range(value.length):
            entry = value.entries + i
            self.write_number(self.index_of(entry))
            if flags_of(entry) & RANGES:
                ranges = <Ranges>entry.value.members
                self.write_number(ranges.length)
                memcpy(self.extended(2 * ranges.length), ranges.items, 16 * ranges.length)
            elif flags_of(entry) & MEMBERS:
                self.write_number(len(self.sets))
                self.sets.append(sorted(<object>entry.value.members))
            else:
                self.write_number(entry.value.amount)
        return 0

    cdef Py_ssize_t index_of(self, Entry* entry) except -1:
        cdef Builder sample
        index = self.kinds.get(<Kind>entry.kind)
        if index is None:
            sample = Builder()
            sample.add(entry.kind, entry.value)
            index = self.kinds[<Kind>entry.kind] = len(self.samples)
            self.samples.append(sample.finish(Resources))
        return index

    cdef tuple state(self):
        return self.samples, self.sets, bytes(self.words)


@cython.final
@cython.internal
cdef class ValueReader:
    # It trusts nothing that it reads.

    cdef list kinds
    cdef list sets
    cdef bytes words
    cdef Py_ssize_t at

    def __cinit__(self, list samples not None, list sets not None, bytes words not None):
        self.kinds, self.sets, self.words = [], sets, words
        for sample in samples:
            if type(sample) is not Resources or (<Resources>sample).length != 1:
                raise damaged()
            self.kinds.append(<Kind>(<Resources>sample).entries.kind)

    cdef inline const int64_t* consumed(self, Py_ssize_t count) except NULL:
        if count > len(self.words) // 8 - self.at:
            raise damaged()
        self.at += count
        return <const int64_t*>PyBytes_AS_STRING(self.words) + self.at - count

    cdef inline int64_t read_number(self, int64_t least, int64_t most) except -1:
        cdef int64_t number = self.consumed(1)[0]
        if not least <= number <= most:
            raise damaged()
        return number

    cdef Resources read(self):
        cdef Py_ssize_t length = self.read_number(0, MAX_SLOTS), count
        cdef Builder builder
        cdef Kind kind
        cdef Value value
        if not length:
            return NOTHING
        builder = Builder()
        for _ in range(length):
            kind = <Kind>self.kinds[self.read_number(0, len(self.kinds) - 1)]
            if kind.flags & RANGES:
                count = self.read_number(1, MAX_SLOTS)
                members = ranges_from(<Interval*>self.consumed(2 * count), count, True)
            elif kind.flags & MEMBERS:
                members = distinct_items(list(self.sets[self.read_number(0, len(self.sets) - 1)]))
            else:
                builder.add_amount(<PyObject*>kind, self.read_number(1, INT64_MAX))
                continue
            if not members:
                raise damaged()
            value.members = <PyObject*>members
            builder.add(<PyObject*>kind, value)
        return <Resources?>builder.finish(Resources)
