# Table: agents that came as columns of plain amounts. It never changes, so copies share it.
# Its lines are the first slots.


@cython.final
cdef class Table:
    cdef Py_ssize_t size
    cdef tuple kinds  # plain, in canonical order
    cdef tuple arrays  # int64 thousandths for each kind, which own the memory in `amounts`
    cdef int64_t** amounts
    cdef dict attributes  # name to a list of str or None

    cdef dict attributes_at(self, Py_ssize_t line)
    cdef Resources total_at(self, Py_ssize_t line)
    cdef int64_t* column_of(self, Kind plain) noexcept
    cdef Table subset(self, Ints slots)
