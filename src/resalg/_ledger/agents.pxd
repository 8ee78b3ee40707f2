# Agents: who is in each slot. Only Store changes it.


@cython.final
cdef class Agents:
    cdef Table table
    cdef Ids ids
    cdef Objects rows  # for each slot its Row, None while the table describes it, or VACANT
    cdef Ints vacated  # the VACANT slots, ascending
    cdef Py_ssize_t entries  # in all the totals, which is what caches are kept in proportion to
    cdef Py_ssize_t tainted  # how many agents have taints

    cdef inline Py_ssize_t slots(self) noexcept
    cdef inline Py_ssize_t size(self) noexcept
    cdef inline bint is_untouched(self, Py_ssize_t slot) noexcept
    cdef inline bint is_vacant(self, Py_ssize_t slot) noexcept
    cdef inline bint has_simple_books(self, Py_ssize_t slot) noexcept
    cdef inline Row row_at(self, Py_ssize_t slot)
    cdef Py_ssize_t find(self, str agent_id) except -2
    cdef Py_ssize_t slot_of(self, str agent_id) except -1
    cdef inline dict own_attributes(self, Py_ssize_t slot)
    cdef dict attributes_at(self, Py_ssize_t slot)
    cdef object attribute_at(self, Py_ssize_t slot, str name)
    cdef list attribute_names(self)
    cdef Ints occupied(self)
    cdef object by_position(self, object by_slot)
    cdef object by_slot(self, object by_position, str what)
    cdef int copy_occupied(self, object by_slot, object by_position, bint is_to_slots) except -1
    cdef object occupancy(self)
    cdef inline void count(self, Row row, int step) noexcept
    cdef Agents subset(self, Ints slots)
    cdef void set_row(self, Py_ssize_t slot, Row row) noexcept
