# Attributes and taints as columns of codes, so that a selector is a mask.


cdef enum:
    MISSING = -1  # the code of an agent without the attribute
    FEW_CODES = 4  # up to this many, a vector comparison for each beats a look-up table


@cython.final
cdef class Codes:
    cdef object key
    cdef Ints codes  # for whole runs of slots
    cdef list values  # by code; it may have some that no agent has any longer
    cdef dict by_value
    cdef bint was_asked_for
    cdef bint is_one_each  # each slot's code is its own number, as with host names

    cdef int read(self, Agents agents, Py_ssize_t slot) except -1
    cdef Mask having(self, list codes, Py_ssize_t size)
    cdef list values_in(self, Mask agents)
    cdef Mask passing(self, object test, Py_ssize_t size)


@cython.final
cdef class Attributes:
    cdef Agents agents
    cdef dict columns  # by key
    # These count the changes that make a mask or a domain out of date. A new slot counts as both.
    cdef int64_t attribute_changes
    cdef int64_t taint_changes
    # The same, but for arrivals, after which what was counted on the other agents still holds.
    cdef int64_t attribute_rewrites
    cdef int64_t taint_rewrites
    cdef Py_ssize_t slots_seen
    cdef frozenset names  # all that are known, as of `names_at` changes; None until asked for
    cdef int64_t names_at

    cdef Codes column(self, object key)
    cdef Codes encoded(self, object key)
    cdef int follow(self, Py_ssize_t slot, Row old, Row new) except -1
    cdef Mask meeting(self, object requirement)
    cdef Mask matching(self, tuple selector, dict known)
