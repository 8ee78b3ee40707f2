# Implements column.pxd.


cdef inline uint64_t name_bit(PyObject* plain) noexcept:
    """One of 64 bits. If two names have the same one, a column just reads a row needlessly."""
    return <uint64_t>1 << ((<Kind>plain).hash >> 58)


@cython.no_gc
@cython.internal
cdef class Column:
    def __dealloc__(self):
        PyMem_Free(self.amounts)
        PyMem_Free(self.codes)

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        raise NotImplementedError

    cdef void read_table(self, Table table) noexcept:
        """Do what `read` would for all the table's agents at once. The amounts start at 0."""

    cdef bint is_spent(self) noexcept:
        """Whether it wastes so much memory that it should be derived again."""
        return False

    @cython.final
    cdef inline void set_amount(self, Py_ssize_t position, int64_t amount) noexcept:
        self.amounts[position] = amount
        self.peak = max(self.peak, amount)
        if self.codes != NULL:
            scan.update_code(self.codes, self.room, position, amount)

    @cython.final
    cdef inline double* doubles(self) noexcept:
        return <double*>self.amounts

    @cython.final
    cdef inline int16_t* coded(self) except NULL:
        if self.codes == NULL:
            self.codes = <int16_t*>zeroed(scan.level_start(self.room, 3), sizeof(int16_t))
            scan.build_codes(self.codes, self.room, self.amounts)
        return self.codes


@cython.no_gc
@cython.internal
cdef class Drawable(Column):
    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef PyObject* plain = <PyObject*>self.plain
        cdef wide amount = drawable(row.free, plain, self.role, self.labels, self.revocable)
        self.set_amount(position, saturated(amount))
        return 0

    cdef void read_table(self, Table table) noexcept:
        cdef int64_t* amounts = NULL if self.revocable else table.column_of(self.plain)
        cdef Py_ssize_t line
        cdef int64_t peak = 0
        if amounts == NULL:
            return
        for line in range(table.size):
            self.amounts[line] = amounts[line]
            peak = max(peak, amounts[line])
        self.peak = peak


@cython.final
@cython.no_gc
@cython.internal
cdef class ShareRoom(Column):
    cdef int read(self, Py_ssize_t position, Row row) except -1:
        self.set_amount(position, largest_room(row, <Kind>self.detail, self.role, self.labels))
        return 0

    cdef void read_table(self, Table table) noexcept:
        cdef int64_t* amounts = table.column_of(<Kind>self.detail)
        cdef Py_ssize_t line
        if amounts == NULL:
            return
        for line in range(table.size):
            self.set_amount(line, WHOLE * (amounts[line] >= UNIT))


@cython.final
@cython.no_gc
@cython.internal
cdef class FreeAmount(Column):
    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef wide amount = tier_quantity(row.free, <PyObject*>self.plain, False, True)
        self.doubles()[position] = nearest_double(amount)
        return 0

    cdef void read_table(self, Table table) noexcept:
        cdef int64_t* amounts = table.column_of(self.plain)
        cdef Py_ssize_t line
        if amounts == NULL:
            return
        for line in range(table.size):
            self.doubles()[line] = nearest_double(amounts[line])


@cython.final
@cython.no_gc
@cython.internal
cdef class CellRoom(Column):
    cdef inline bint is_joint(self) noexcept:
        cdef tuple detail = <tuple>self.detail
        return len(<tuple>PyTuple_GET_ITEM(detail, 1)) or len(<tuple>PyTuple_GET_ITEM(detail, 2))

    cdef inline bint qualifies(self, Row row, Level level, tuple cell) except -1:
        cdef int64_t least
        cdef Kind plain
        for plain, least in <tuple>PyTuple_GET_ITEM(self.detail, 1):
            if drawable_in(level, cell, row.free, plain, self.role, self.labels) < least:
                return False
        for plain, least in <tuple>PyTuple_GET_ITEM(self.detail, 2):
            if share_room_in(row, level, cell, plain, self.role, self.labels, NULL) < least:
                return False
        return True

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef Level level = level_of(row, <str>PyTuple_GET_ITEM(self.detail, 0))
        cdef wide most = 0, held
        for cell in () if level is None else level.cells:
            held = drawable_in(level, <tuple>cell, row.free, self.plain, self.role, self.labels)
            if held > most and self.qualifies(row, level, <tuple>cell):
                most = held
        self.set_amount(position, saturated(most))
        return 0


cdef inline double nearest_double(wide amount) noexcept:
    if amount >> 53:  # past that, converting it first would round twice
        return <double>(amount // UNIT) + <double>(amount % UNIT) / UNIT
    return <double><int64_t>amount / UNIT
