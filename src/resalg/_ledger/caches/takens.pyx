# Implements takens.pxd.

cdef Py_ssize_t LEAST_TAKENS = 64, MOST_TAKENS = 1 << 13, TASKS_A_TAKEN = 4


@cython.final
@cython.no_gc
@cython.internal
cdef class Takens:
    def __dealloc__(self):
        self.clear()

    cdef void clear(self) noexcept:
        while self.size:
            self.size -= 1
            Py_XDECREF(self.cells[self.size].value)
        PyMem_Free(self.cells)
        self.cells = NULL

    cdef inline Resources shared(self, Resources taken, Py_ssize_t tasks):
        """An equal value. It must have no spelling, which equality overlooks."""
        cdef Py_ssize_t larger = max(2 * self.size, LEAST_TAKENS)
        if larger <= MOST_TAKENS and larger * TASKS_A_TAKEN <= tasks:
            self.clear()
            self.cells, self.size = <Taken*>zeroed(larger, sizeof(Taken)), larger
        if not self.size:
            return taken
        cdef uint64_t content = packed_hash(taken)
        cdef uint32_t check = <uint32_t>(content >> 24)
        cdef Taken* cell = self.cells + (content & (self.size - 1))
        if cell.value_hash == check and cell.value != NULL:
            if packed_equal(<Packed>cell.value, taken):
                return <Resources>cell.value
        if cell.seen_hash == check:
            Py_XDECREF(cell.value)
            cell.value, cell.value_hash = <PyObject*>taken, check
            Py_INCREF(cell.value)
        cell.seen_hash = check
        return taken
