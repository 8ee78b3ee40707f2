# Many Resources as a pickle holds them: each kind once, and the rest as little-endian int64.
#
# A value is its number of entries, then for each the index of its kind and its amount or copies;
# for ranges the number of intervals and their bounds; for a set an index among the sets.


@cython.final
cdef class ValueWriter:
    cdef dict kinds  # to their indexes
    cdef list samples  # a Resources of each kind, which pickles in its own format
    cdef list sets
    cdef bytearray words

    cdef inline int64_t* extended(self, Py_ssize_t count) except NULL
    cdef inline int write_number(self, int64_t number) except -1
    cdef int write(self, Resources value) except -1
    cdef Py_ssize_t index_of(self, Entry* entry) except -1
    cdef tuple state(self)


@cython.final
cdef class ValueReader:
    # It trusts nothing that it reads.

    cdef list kinds
    cdef list sets
    cdef bytes words
    cdef Py_ssize_t at

    cdef inline const int64_t* consumed(self, Py_ssize_t count) except NULL
    cdef inline int64_t read_number(self, int64_t least, int64_t most) except -1
    cdef Resources read(self)
