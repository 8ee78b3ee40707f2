# The agents that came as arrays, and their ids and attributes as text.

from resalg._core cimport Kind, exact_text, is_missing, matched


cpdef str attribute_text(object value):
    """Attributes compare as text, so 106, 106.0 and "106" are one value."""
    if isinstance(value, str):
        return exact_text(value, "an attribute")
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if not isinstance(value, Real):
        raise wrong_type("an attribute", "text or a number", value)
    return str(int(value)) if value % 1 == 0 else str(value)


cdef list texts_of(str name, list values, bint repeats):
    """Each value as text, or None where it is missing. `repeats` makes equal ones share a str."""
    cdef dict known = {}
    cdef Py_ssize_t i = 0
    try:
        for i in range(len(values)):
            value = values[i]
            if type(value) is int:
                value = str(value)
            elif is_missing(value):
                value = None
            else:
                value = attribute_text(value)
            values[i] = known.setdefault(value, value) if repeats else value
    except INPUT_FAULTS as error:
        error.args = (f"{name}, row {i}: {error}",)
        raise
    return values


@cython.no_gc
cdef class Table:
    def __cinit__(self, books, dict attributes not None):
        """`books` is an _arrays.books.Books. It takes over the lists of text."""
        cdef Py_ssize_t k
        if books.total.size > MAX_SLOTS:
            raise LimitExceeded(f"a cluster may have {MAX_SLOTS:,} agents")
        self.books, self.size, self.attributes = books, books.total.size, attributes
        self.totals, self.frees = books.total.reader, books.free.reader
        self.is_plain, self.kinds = books.columns is not None, tuple(books.columns or ())
        self.entries = self.size * len(self.kinds) if self.is_plain else books.total.entry_count()
        self.amounts = <int64_t**>zeroed(len(self.kinds), sizeof(int64_t*))
        for k in range(len(self.kinds)):
            self.amounts[k] = <int64_t*>data_of(books.columns[self.kinds[k]])

    def __dealloc__(self):
        PyMem_Free(self.amounts)

    cdef dict attributes_at(self, Py_ssize_t line):
        return {
            name: values[line] for name, values in self.attributes.items()
            if values[line] is not None
        }

    cdef Row row_at(self, Py_ssize_t line):
        cdef Row row = idle_row(self.totals.row(line))
        if self.frees is not self.totals:
            row.free = self.frees.row(line)
        return row

    cdef int64_t* column_of(self, Kind plain) noexcept:
        cdef Py_ssize_t k
        for k in range(len(self.kinds)):
            if self.kinds[k] is plain:
                return self.amounts[k]
        return NULL

    cdef Table subset(self, Ints slots):
        cdef Py_ssize_t size = slots.count_below(self.size), i
        if size in (0, self.size):
            return self if size else NO_TABLE
        lines = np.frombuffer((<char*>slots.items)[:size * sizeof(int32_t)], np.int32)
        return Table(self.books.taken(lines), {
            name: [values[slots.items[i]] for i in range(size)]
            for name, values in self.attributes.items()
        })


cdef Agents agents_from_arrays(object total, object used, list ids, dict attributes):
    """Of two Rows, of which `used` may be None, and lists that are as long."""
    cdef Ids names = Ids() if ids is None else ids_of(texts_of("ids", ids, False))
    names.numbered = total.size - names.names.length
    books, odd_lines = Books.of(total, used)
    cdef Agents agents = Agents(Table(books, {
        exact_text(name, "an attribute's name"): texts_of(f"attribute {shown(name)}", values, True)
        for name, values in attributes.items()
    }), names)
    cdef Py_ssize_t line
    for line in odd_lines:
        own = agents.table.totals.row(line)
        try:
            claimed = NOTHING if used is None else matched(used.reader.row(line), own, True)
        except INPUT_FAULTS as error:
            error.args = (f"used, row {line}: {error}",)
            raise
        agents.set_row(line, new_row(own, claimed, None, ()))
        check_interrupt(line)
    return agents


cdef tuple arrays_of(Agents agents):
    """The table's books; each agent's line there, or past those its place in three lists; and the
    totals, use and free of the agents that the table doesn't describe."""
    cdef list totals = [], uses = [], frees = []
    cdef Py_ssize_t slot
    cdef Row row
    places = np.arange(agents.slots())
    cdef int64_t* out = <int64_t*>data_of(places)
    for slot in range(agents.slots()):
        if not (agents.is_untouched(slot) or agents.is_vacant(slot)):
            row, out[slot] = agents.row_at(slot), agents.table.size + len(totals)
            totals.append(row.total)
            uses.append(used_of(row))
            frees.append(row.free)
        check_interrupt(slot)
    return agents.table.books, agents.by_position(places), (totals, uses, frees)


NO_TABLE = Table(Books.idle(Rows(0)), {})
