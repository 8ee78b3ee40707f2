# Indexes: the shortlists and score trees of one view. The view holds them so that they go with it.


@cython.final
cdef class Indexes:
    # Nothing in here may refer back to the view.

    cdef dict shortlists
    cdef Py_ssize_t shortlist_bytes
    cdef list trees
