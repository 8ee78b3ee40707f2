# First fit: the earliest agent that accepts.


@cython.final
cdef class FirstFit(Policy):
    pass


@cython.final
cdef class RecentSearches:
    # Where first fit's long searches ended. That holds until an agent may have grown.

    cdef Hints hints
    cdef tuple columns  # that they searched
    cdef int64_t growths  # the view's count at the time

    cdef inline Hints* hints_for(self, Plan plan, Layer layer) except? NULL
