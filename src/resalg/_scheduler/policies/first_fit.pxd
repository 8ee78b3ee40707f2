# First fit: the earliest agent that accepts.


@cython.final
cdef class FirstFit(Policy):
    pass


cdef enum:
    FRONTIERS = 1024


cdef struct Frontier:
    # Where the last search for one request ended. No agent before these slots had room for it.
    PyObject* request  # owned, or NULL
    Py_hash_t hash
    int64_t growths
    Py_ssize_t in_dense  # in the layer of all agents
    Py_ssize_t in_sparse  # in any other layer


@cython.final
cdef class RecentSearches:
    # Where first fit's searches ended. That holds until an agent may have grown.

    cdef int64_t growths  # the views' count at the last search
    cdef Frontier* frontiers  # owned, or NULL until there is one; by the request's hash
    # Long searches also help a request that hasn't been seen, if it wants the same names.
    cdef Hints hints
    cdef tuple columns  # that they searched, or None

    cdef inline Frontier* frontier_for(self, Plan plan) except? NULL
    cdef inline bint has_hints_for(self, Plan plan, Layer layer) noexcept
    cdef int add_hint(self, Plan plan, Layer layer, Py_ssize_t slot) except -1
