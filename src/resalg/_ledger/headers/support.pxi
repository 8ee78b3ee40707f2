# What every part of the engine uses.
#
# A *run* of agents is 64 consecutive ones, which is one word of a Mask.

cdef extern from "Python.h":
    void Py_INCREF(PyObject*)
    int PyByteArray_Resize(object, Py_ssize_t) except -1
    # Neither can fail on an exact str.
    Py_hash_t text_hash "PyObject_Hash"(object) noexcept
    int compare_text "PyUnicode_Compare"(object, object) noexcept

cdef extern from "stdint.h":
    const uint64_t ALL_BITS "UINT64_MAX"

cdef enum:
    MAX_SLOTS = 0x7FFFFFFE  # slots and task records are numbered in 32 bits


# Growable arrays and bit masks. Unlike a list's, their changes can't fail once room is reserved,
# which is what lets a rollback always succeed.


@cython.final
cdef class Ints:
    cdef int32_t* items  # owned
    cdef Py_ssize_t length
    cdef Py_ssize_t room

    cdef inline int reserve(self, Py_ssize_t more) except -1
    cdef object array(self)
    cdef int pad(self, Py_ssize_t length, int32_t filler) except -1

    cdef inline int append(self, Py_ssize_t item) except -1:
        self.reserve(1)
        self.items[self.length] = <int32_t>item
        self.length += 1

    # The rest are for items in ascending order.
    cdef inline Py_ssize_t count_below(self, Py_ssize_t item) noexcept
    cdef inline Py_ssize_t index_of(self, Py_ssize_t item) noexcept
    cdef void insert(self, Py_ssize_t item) noexcept
    cdef void remove(self, Py_ssize_t item) noexcept

    cdef inline Py_ssize_t count_within(self, Py_ssize_t end) noexcept:
        """Like `count_below`, but quicker if every item is below `end`. It must not be empty."""
        return self.length if self.items[self.length - 1] < end else self.count_below(end)


@cython.final
cdef class Objects:
    # The collector doesn't look inside, so it must hold nothing that refers back to it.

    cdef PyObject** items  # owned, as is each of the first `length`
    cdef Py_ssize_t length
    cdef Py_ssize_t room

    cdef inline int reserve(self, Py_ssize_t more) except -1

    cdef inline void push(self, object item) noexcept:
        """There must be room."""
        Py_INCREF(<PyObject*>item)
        self.items[self.length] = <PyObject*>item
        self.length += 1

    cdef inline void pop(self) noexcept:
        self.length -= 1
        Py_XDECREF(self.items[self.length])

    cdef inline void put(self, Py_ssize_t i, object item) noexcept:
        cdef PyObject* old = self.items[i]
        Py_INCREF(<PyObject*>item)
        self.items[i] = <PyObject*>item
        Py_XDECREF(old)


@cython.final
cdef class Mask:
    # A bit for each of `size` agents, in a word for each run of 64. Later bits mean nothing.

    cdef uint64_t* words  # owned
    cdef Py_ssize_t size
    cdef Py_ssize_t runs

    cdef inline bint has(self, Py_ssize_t i) noexcept:
        return self.words[i >> 6] >> (i & 63) & 1

    cdef inline void add(self, Py_ssize_t i) noexcept:
        self.words[i >> 6] |= <uint64_t>1 << (i & 63)

    cdef inline void discard(self, Py_ssize_t i) noexcept:
        self.words[i >> 6] &= ~(<uint64_t>1 << (i & 63))

    cdef void fill(self) noexcept
    cdef void invert(self) noexcept
    cdef void intersect(self, Mask other) noexcept
    cdef void subtract(self, Mask other) noexcept
    cdef void unite(self, Mask other) noexcept

    cdef inline uint64_t within(self, Py_ssize_t run) noexcept:
        """A word without the bits past `size`."""
        cdef Py_ssize_t left = self.size - 64 * run
        return self.words[run] if left >= 64 else self.words[run] & ~(ALL_BITS << left)

    cdef Py_ssize_t count(self) noexcept
    cdef object flags(self)


# From arrays.pxi:
cdef Ints ints_of(list numbers, Py_ssize_t length)
cdef Mask new_mask(Py_ssize_t size, bint is_full)
cdef Mask mask_of(object flags)
cdef Mask both(Mask a, Mask b)


# From support.pxi:
cdef Resources NOTHING
cdef Kind PORTS  # nobody is rich for holding many of these, so they count in no share or score
cdef const Kernels* kernels
cdef void* data_of(object array) except NULL
cdef void* zeroed(Py_ssize_t count, size_t size) except NULL
cdef void* resized(void* block, Py_ssize_t count, size_t size) except NULL
cdef int64_t count_of(wide copies) except -1
cpdef str optional_text(object value, str what)
cpdef int64_t whole_number(object value, str what, int64_t least, int64_t most) except? -1


cdef inline Py_ssize_t with_headroom(Py_ssize_t count) noexcept:
    return count + (count >> (3 if count > 8192 else 1)) + 4


cdef inline int check_interrupt(Py_ssize_t step) except -1:
    """Now and then in a long loop, let other threads run and answer Ctrl-C."""
    if step & 0x3FF == 0x3FF:
        PyErr_CheckSignals()
        if step & 0x3FFF == 0x3FFF:
            with nogil:
                pass


cdef inline uint64_t mixed(uint64_t state, uint64_t value) noexcept:
    state = (state ^ value) * 0x9E3779B97F4A7C15ULL
    return state ^ (state >> 32)
