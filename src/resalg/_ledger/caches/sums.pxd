# Sums: the cluster's total, use and free amount of each name, kept up to date.


cdef enum:
    RECENT_NAMES = 64


cdef enum Book:
    TOTAL
    USED
    FREE


@cython.final
cdef class Sum:
    # By book, without what is revocable. These can't overflow; reading one out can.
    cdef wide amounts[3]
    cdef wide in_use  # with what is revocable
    cdef Py_ssize_t entries  # in the totals
    cdef Py_ssize_t holders  # agents


@cython.final
cdef class Sums:
    cdef dict by_name  # plain kind to Sum
    # Borrowed from `by_name`, and quicker to look in.
    cdef PyObject* recent_names[RECENT_NAMES]
    cdef PyObject* recent_sums[RECENT_NAMES]
    cdef int64_t version  # changes when a name comes into or goes out of use, or a total changes

    cdef inline Sum of(self, PyObject* plain)
    cdef inline void add(self, Sum sums, Entry* entry, Book book, wide amount) noexcept
    cdef inline int follow_piece(self, Entry* piece, int sign) except -1
    cdef int add_changes(self, Resources before, Resources after, Book book, int sign) except -1
    cdef int count_holder(self, Resources total, int step) except -1
    cdef int forget_unused(self, Resources held) except -1
    cdef int follow(self, Row old, Row new) except -1
    cdef Quantities quantities(self, Book book)
