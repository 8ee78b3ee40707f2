# RowReader: an array's rows as single values. _arrays/rows.py explains lanes and scattered entries.


cdef struct Cells:
    Operand cells
    bint is_narrow
    const Interval* pool  # of members
    PyObject* words  # borrowed: of sets, the tuple of strings that the members are indexes into


cdef struct Source:
    Cells values
    PyObject* kinds  # borrowed: a lane's kind, or the tuple that the keys' codes are indexes into
    const int64_t* keys  # NULL in a lane
    Py_ssize_t key_count
    Py_ssize_t next  # the key after the last row that was read


cdef Cells cells_of(object values, Py_ssize_t size) except *:
    cdef Cells found = Cells(amounts_in(values.cells, size), values.cells.itemsize == 4, NULL, NULL)
    if values.type != SCALAR:
        words = <tuple?>values.words
        found.pool, found.words = intervals_in(values.pool), <PyObject*>words
    return found


cdef int append_cell(Packed draft, PyObject* kind, Cells* values, Py_ssize_t at) except -1:
    cdef int64_t cell
    cdef uint64_t member
    if values.is_narrow:
        cell = (<const int32_t*>values.cells.items)[at * values.cells.step]
    else:
        cell = item_of(values.cells, at)
    if not cell:
        return 0
    if not (<Kind>kind).flags & MEMBERS:
        append(draft, kind, amount_value(cell))
        return 0
    cdef List listed = list_at(Lists(values.cells, values.pool), at)
    cdef void* block
    if (<Kind>kind).flags & RANGES:
        block = new_ranges_block(listed.end - listed.start)
        end = intervals.copy_run(items_in(block), listed.start, listed.end)
        append_members(draft, kind, sealed_ranges(block, listed.end - listed.start, end))
        return 0
    cdef list items = []
    while listed.start < listed.end:
        for member in range(listed.start.first, listed.start.last + 1):
            items.append((<tuple>values.words)[member])
        listed.start += 1
    append_members(draft, kind, frozenset(items))


cdef inline Py_ssize_t first_key_of(Source* source, int64_t row) noexcept:
    """The first at or after a row. Rows are mostly read in order."""
    cdef Py_ssize_t low = 0, high = source.key_count, middle = source.next
    if (middle == 0 or source.keys[middle - 1] >> 32 < row) and (
        middle == high or source.keys[middle] >> 32 >= row
    ):
        return middle
    while low < high:
        middle = (low + high) >> 1
        if source.keys[middle] >> 32 < row:
            low = middle + 1
        else:
            high = middle
    return low


@cython.final
cdef class RowReader:
    def __cinit__(self, Py_ssize_t size, list lanes not None, list scattered not None):
        """`lanes` has (kind, values) in canonical order, and `scattered` (kinds, keys, values)."""
        self.size, self.owners = size, (lanes, scattered)
        self.sources = PyMem_Calloc(len(lanes) + len(scattered), sizeof(Source))
        if self.sources == NULL:
            raise MemoryError()
        cdef Source* source = <Source*>self.sources
        cdef Kind kind
        cdef tuple kinds
        for kind, values in lanes:
            source[0] = Source(cells_of(values, size), <PyObject*>kind, NULL, 0, 0)
            source += 1
        for kinds, keys, values in scattered:
            source.values, source.kinds = cells_of(values, len(keys)), <PyObject*>kinds
            source.keys, source.key_count = numbers_in(keys), len(keys)
            source += 1
        self.lane_count, self.scattered_count = len(lanes), len(scattered)

    def __dealloc__(self):
        PyMem_Free(self.sources)

    cpdef Resources row(self, Py_ssize_t row):
        cdef Source* lanes = <Source*>self.sources
        cdef Source* scattered = lanes + self.lane_count
        cdef Py_ssize_t room = self.lane_count, i, at
        cdef Py_ssize_t[3] starts, stops  # there is a source for each type of value at most
        if not 0 <= row < self.size or self.scattered_count > 3:
            raise IndexError(row)
        for i in range(self.scattered_count):
            starts[i] = at = first_key_of(scattered + i, row)
            while at < scattered[i].key_count and scattered[i].keys[at] >> 32 == row:
                at += 1
            stops[i] = scattered[i].next = at
            room += at - starts[i]
        cdef bint is_mixed = room > self.lane_count
        # A sort of many entries needs spare room for half as many again.
        cdef Packed draft = new_draft(Resources, room + room // 2 * (is_mixed and room > FEW_SLOTS))
        for i in range(self.lane_count):
            append_cell(draft, lanes[i].kinds, &lanes[i].values, row)
        for i in range(self.scattered_count):
            for at in range(starts[i], stops[i]):
                kind = (<tuple>scattered[i].kinds)[scattered[i].keys[at] & UINT32_MAX]
                append_cell(draft, <PyObject*><Kind?>kind, &scattered[i].values, at)
        if is_mixed:
            sort_entries(draft.entries, draft.entries + room, draft.length)
        return <Resources>trimmed(draft)

    def rows(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Py_ssize_t row
        return [self.row(row) for row in range(start, stop)]

    def answer(self, request, answers):
        """Ask each row whose answer isn't 0 yet: for bools whether it fits, or else how often."""
        cdef Request asked = as_request(request, "request")
        cdef bint wants_flags = answers.itemsize == 1
        cdef void* out = memory_of(answers, 1 if wants_flags else 8, self.size)
        cdef Py_ssize_t row = 0
        cdef wide copies
        try:
            for row in range(self.size):
                if wants_flags and (<unsigned char*>out)[row]:
                    (<unsigned char*>out)[row] = request_fits(self.row(row), asked)
                elif not wants_flags and (<int64_t*>out)[row]:
                    copies = request_capacity(self.row(row), asked)
                    if copies > INT64_MAX:
                        raise OverflowError(f"{int_of(copies)} copies are past the int64 range")
                    (<int64_t*>out)[row] = <int64_t>copies
                if not row & 0xFFF:
                    PyErr_CheckSignals()
        except INPUT_FAULTS as error:
            raise in_row(error, row) from None


cdef object in_row(object error, Py_ssize_t row):
    error.args = (f"row {row}: {error}",)
    return error
