# Sparing: from candidates in order of preference, the few to stop so that something fits. It really
# stops them, in savepoints, so every rule has its say.

cdef Py_ssize_t TRIED_ONE_BY_ONE = 64


@cython.no_gc
@cython.internal
cdef class Sparing:
    cdef Store store
    cdef bint may_stride  # if stopping more never hurts, a long list needn't be tried one by one

    cdef bint fits(self) except -1:
        raise NotImplementedError

    cdef int stop_all(self, list candidates) except -1:
        raise NotImplementedError

    @cython.final
    cdef list victims_among(self, list candidates):
        """From the shortest prefix that is enough, those that are needed; or None."""
        cdef Py_ssize_t depth = self.store.journal.open(), count
        try:
            count = self.shortest_prefix(candidates)
        finally:
            self.store.roll_back(depth)
        return self.needed_of(candidates[:count]) if count else None

    @cython.final
    cdef Py_ssize_t shortest_prefix(self, list candidates) except -1:
        """Its length, or 0. The stride doubles until it has gone too far, and then halves."""
        cdef Py_ssize_t stopped = 0, stride = 1, depth = 0
        cdef bint is_widening = self.may_stride
        while stopped < len(candidates):
            if (stride := min(stride, len(candidates) - stopped)) > 1:
                depth = self.store.journal.open()
            self.stop_all(candidates[stopped:stopped + stride])
            if not self.fits():
                stopped += stride
                if stride > 1:
                    self.store.journal.keep(depth)
                stride <<= is_widening and stopped >= TRIED_ONE_BY_ONE
            elif stride == 1:
                return stopped + 1
            else:
                self.store.roll_back(depth)
                stride, is_widening = stride // 2, False
            PyErr_CheckSignals()
        return 0

    @cython.final
    cdef list needed_of(self, list enough):
        """It doesn't fit now, and would with all of these stopped. Keeps the later ones
        running where it can. Halving takes n log n stops, where one at a time would take n squared.
        """
        if len(enough) == 1:
            return enough
        earlier, later = enough[:len(enough) // 2], enough[len(enough) // 2:]
        later = self.needed_after(earlier, later)
        return self.needed_after(later, earlier) + later

    @cython.final
    cdef list needed_after(self, list stopped, list rest):
        cdef Py_ssize_t depth = self.store.journal.open()
        try:
            self.stop_all(stopped)
            PyErr_CheckSignals()
            return [] if self.fits() else self.needed_of(rest)
        finally:
            self.store.roll_back(depth)
