# Indexes: the shortlists and score trees of one view. The view holds them so that they go with it.


@cython.final
@cython.no_gc
@cython.internal
cdef class Indexes:
    # Nothing in here may refer back to the view.

    cdef dict shortlists
    cdef Py_ssize_t shortlist_bytes
    cdef list trees

    def __cinit__(self):
        self.shortlists, self.trees = {}, []


cdef inline Indexes indexes_of(View view):
    if view.indexes is None:
        view.indexes = Indexes()
    return <Indexes>view.indexes
