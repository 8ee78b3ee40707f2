# Sparing: from candidates in order of preference, the few to stop so that something fits. It really
# stops them, in savepoints, so every rule has its say.


cdef class Sparing:
    cdef Store store
    cdef bint may_stride  # if stopping more never hurts, a long list needn't be tried one by one

    cdef bint fits(self) except -1
    cdef int stop_all(self, list candidates) except -1

    @cython.final
    cdef list victims_among(self, list candidates)

    @cython.final
    cdef Py_ssize_t shortest_prefix(self, list candidates) except -1

    @cython.final
    cdef list needed_of(self, list enough)

    @cython.final
    cdef list needed_after(self, list stopped, list rest)
