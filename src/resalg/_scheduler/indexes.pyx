# Implements indexes.pxd.


@cython.final
@cython.no_gc
@cython.internal
cdef class Indexes:
    def __cinit__(self):
        self.shortlists, self.trees = {}, []


cdef inline Indexes indexes_of(View view):
    if view.indexes is None:
        view.indexes = Indexes()
    return view.indexes
