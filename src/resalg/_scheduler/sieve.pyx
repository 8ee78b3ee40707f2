# Sieve: a walk, in order, over the agents that have enough in each of a layer's columns.


@cython.no_gc
@cython.internal
cdef class Sieve:
    cdef Layer layer
    cdef Walk walk
    cdef uint64_t unvisited  # in the walk's current run
    cdef Py_ssize_t stop  # a position
    cdef Mask gate  # keeps alive what the walk points to
    cdef Filter pruning  # whose limits skip agents early, or None

    @cython.final
    cdef inline int sift(
        self, Layer layer, Mask gate, Py_ssize_t start, Py_ssize_t stop_slot
    ) except -1:
        """Begin at about a position. The gate may be None, and only a dense layer heeds it."""
        self.layer, self.unvisited, self.gate = layer, 0, gate
        self.stop = stop_slot if layer.is_dense else layer.view.slots.count_below(stop_slot)
        layer.need_codes()
        scan.begin_walk(
            &self.walk, layer.query.terms, layer.query.count, layer.view.room, start >> 6, self.stop
        )
        if layer.is_dense and gate is not None:
            self.walk.gate = gate.words
        return 0

    @cython.final
    cdef inline Py_ssize_t next_with_enough(self) noexcept:
        """A position, or -1."""
        cdef Py_ssize_t position
        while True:
            while not self.unvisited:
                self.unvisited = self.layer.query.kernels.next_run(&self.walk)
                if not self.unvisited:
                    return -1
                if self.pruning is not None:
                    self.unvisited = self.pruning.hopeful(self.walk.run, self.unvisited)
            position = 64 * self.walk.run + scan.pop_lowest(&self.unvisited)
            if position >= self.stop:
                return -1
            if self.layer.has_enough(position):
                return position
