# Growable arrays and bit masks. Unlike a list's, their changes can't fail once room is reserved,
# which is what lets a rollback always succeed.


cdef class Ints:
    cdef int32_t* items  # owned
    cdef Py_ssize_t length
    cdef Py_ssize_t room

    @cython.final
    cdef inline int reserve(self, Py_ssize_t more) except -1

    @cython.final
    cdef inline int append(self, Py_ssize_t item) except -1

    @cython.final
    cdef object array(self)

    @cython.final
    cdef int pad(self, Py_ssize_t length, int32_t filler) except -1

    # The rest are for items in ascending order.
    @cython.final
    cdef inline Py_ssize_t count_below(self, Py_ssize_t item) noexcept

    @cython.final
    cdef inline Py_ssize_t count_within(self, Py_ssize_t end) noexcept

    @cython.final
    cdef inline Py_ssize_t index_of(self, Py_ssize_t item) noexcept

    @cython.final
    cdef void insert(self, Py_ssize_t item) noexcept

    @cython.final
    cdef void remove(self, Py_ssize_t item) noexcept


@cython.final
cdef class Objects:
    # The collector doesn't look inside, so it must hold nothing that refers back to it.

    cdef PyObject** items  # owned, as is each of the first `length`
    cdef Py_ssize_t length
    cdef Py_ssize_t room

    cdef inline int reserve(self, Py_ssize_t more) except -1
    cdef inline void push(self, object item) noexcept
    cdef inline void pop(self) noexcept
    cdef inline void put(self, Py_ssize_t i, object item) noexcept


@cython.final
cdef class Mask:
    # A bit for each of `size` agents, in a word for each run of 64. Later bits mean nothing.

    cdef uint64_t* words  # owned
    cdef Py_ssize_t size
    cdef Py_ssize_t runs

    cdef inline bint has(self, Py_ssize_t i) noexcept
    cdef inline void add(self, Py_ssize_t i) noexcept
    cdef inline void discard(self, Py_ssize_t i) noexcept
    cdef void fill(self) noexcept
    cdef void invert(self) noexcept
    cdef void intersect(self, Mask other) noexcept
    cdef void subtract(self, Mask other) noexcept
    cdef void unite(self, Mask other) noexcept
    cdef inline uint64_t within(self, Py_ssize_t run) noexcept
    cdef Py_ssize_t count(self) noexcept
    cdef object flags(self)
