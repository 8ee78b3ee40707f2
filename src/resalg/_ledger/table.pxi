# The agents that came as columns, and the checks of what users put in those.

from resalg._core cimport (
    Kind, Packed, Resources, amount_of, amount_of_double, exact_text, new_packed, plain_kind,
    read_amount,
)


cpdef str attribute_text(object value):
    """Attributes compare as text, so 106, 106.0 and "106" are one value."""
    if isinstance(value, str):
        return exact_text(value, "an attribute")
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if not isinstance(value, Real):
        raise wrong_type("an attribute", "text or a number", value)
    return str(int(value)) if value % 1 == 0 else str(value)


cdef object thousandths_of(str name, object values):
    """A user's column as a new int64 array, by the same rules as a single amount."""
    cdef Py_ssize_t i = 0, size = len(values)
    amounts = np.empty(size + 1, np.int64)[:size]
    cdef int64_t* out = <int64_t*>data_of(amounts)
    cdef double* numbers
    try:
        if values.dtype.kind in "iu":
            if size:
                for i in (values.argmin(), values.argmax()):
                    amount_of(values[i])
            np.multiply(values, UNIT, out=amounts, dtype=np.int64, casting="unsafe")
        elif values.dtype.kind == "f":
            values = np.array(values, np.float64)
            numbers = <double*>data_of(values)
            for i in range(size):
                out[i] = amount_of_double(numbers[i])
        elif values.dtype.kind in "mM":
            raise TypeError(f"an amount must be a number, not {values.dtype}")
        else:
            values = values.tolist()
            for i in range(size):
                value = values[i]
                out[i] = read_amount(name, value) if type(value) is str else amount_of(value)
    except INPUT_FAULTS as error:
        error.args = (f"column {shown(name)}, row {i}: {error}",)
        raise
    return amounts


cdef bint is_missing(object value) except -1:
    """None, NaN or pandas's NA."""
    if type(value) is str:
        return False
    if isinstance(value, Real):
        return value != value
    return value is None or type(value).__name__ == "NAType"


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
    def __cinit__(self):
        self.kinds = self.arrays = ()
        self.attributes = {}

    def __dealloc__(self):
        PyMem_Free(self.amounts)

    cdef dict attributes_at(self, Py_ssize_t line):
        return {
            name: values[line] for name, values in self.attributes.items()
            if values[line] is not None
        }

    cdef Resources total_at(self, Py_ssize_t line):
        cdef Packed total = new_packed(Resources, len(self.kinds))
        cdef Py_ssize_t k
        for k in range(len(self.kinds)):
            if self.amounts[k][line]:
                total.entries[total.length].kind = <PyObject*>self.kinds[k]
                total.entries[total.length].value.amount = self.amounts[k][line]
                Py_INCREF(total.entries[total.length].kind)
                total.length += 1
        return <Resources>total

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
        return table_of(
            size,
            {(<Kind?>kind).name: array[lines] for kind, array in zip(self.kinds, self.arrays)},
            {
                name: [values[slots.items[i]] for i in range(size)]
                for name, values in self.attributes.items()
            },
        )


cdef Table table_of(Py_ssize_t size, dict amounts, dict attributes):
    """Takes over checked int64 arrays by name, and lists of text, all `size` long."""
    cdef Table table = Table()
    cdef Py_ssize_t k
    if size > MAX_SLOTS:
        raise LimitExceeded(f"a cluster may have {MAX_SLOTS:,} agents")
    table.size, table.attributes = size, attributes
    table.kinds = tuple([plain_kind(name) for name in sorted(amounts)])
    table.arrays = tuple([amounts[name] for name in sorted(amounts)])
    table.amounts = <int64_t**>zeroed(len(amounts), sizeof(int64_t*))
    for k in range(len(amounts)):
        table.amounts[k] = <int64_t*>data_of(table.arrays[k])
    return table


cdef Table table_from_user(Py_ssize_t size, dict columns, dict attributes):
    """From one-dimensional arrays of `size` elements."""
    cdef dict amounts = {}, texts = {}
    for name, values in columns.items():
        name = plain_kind(name).name
        amounts[name] = thousandths_of(name, values)
    for name, values in attributes.items():
        name = exact_text(name, "an attribute's name")
        listed = list(values) if values.dtype == np.float32 else values.tolist()  # 0.1 stays 0.1
        texts[name] = texts_of(f"attribute {shown(name)}", listed, True)
    return table_of(size, amounts, texts)


NO_TABLE = Table()
