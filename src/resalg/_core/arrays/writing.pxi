# RowWriter: single values, text and a user's cells, as the entries of an array.


cdef struct Stored:
    int64_t key  # the row in the high half, and the kind's code in the low one
    int64_t cell


@cython.final
@cython.internal
cdef class Entries:
    """Those of one type of value."""

    cdef Stored* items  # owned
    cdef Py_ssize_t length
    cdef Py_ssize_t room
    cdef dict codes  # by kind
    cdef IntervalList pool
    cdef dict words  # of sets, to their indexes

    def __cinit__(self):
        self.codes, self.words, self.pool = {}, {}, IntervalList.__new__(IntervalList)

    def __dealloc__(self):
        PyMem_Free(self.items)

    cdef inline int64_t code_of(self, object kind) except -1:
        return self.codes.setdefault(kind, len(self.codes))

    cdef inline int add(self, int64_t key, int64_t cell) except -1:
        cdef void* larger
        if self.length == self.room:
            larger = PyMem_Realloc(self.items, (2 * self.room + 64) * sizeof(Stored))
            if larger == NULL:
                raise MemoryError()
            self.items, self.room = <Stored*>larger, 2 * self.room + 64
        self.items[self.length] = Stored(key, cell)
        self.length += cell != 0

    cdef int64_t cell_since(self, Py_ssize_t start) except -1:
        """Make one list of the intervals that have been appended since."""
        if start == self.pool.length:
            return 0
        cdef Interval* first = self.pool.items + start
        cdef Interval* end = intervals.normalise(first, self.pool.items + self.pool.length)
        self.pool.length = end - self.pool.items
        if self.pool.length > MAX_POOL:
            raise LimitExceeded(f"an array may be made of {MAX_POOL:,} intervals")
        return cell_for(self.pool.items, first, end)

    cdef int64_t cell_of(self, object members) except -1:
        cdef Py_ssize_t start = self.pool.length
        cdef uint64_t index
        if type(members) is Ranges:
            self.pool.extend((<Ranges>members).items, (<Ranges>members).length)
        else:
            for word in members:
                index = self.words.setdefault(word, len(self.words))
                self.pool.append(index, index)
        return self.cell_since(start)

    cdef tuple finished(self):
        stored = copy_of(self.items, 2 * self.length, INT64)
        pool = copy_of(self.pool.items, self.pool.length, INTERVAL)
        return tuple(self.codes), stored[::2], stored[1::2], pool, tuple(self.words)


cdef object copy_of(const void* items, Py_ssize_t count, object dtype):
    array = new_array(count, dtype)
    if count:
        memcpy(memory_of(array, dtype.itemsize, count), items, count * <Py_ssize_t>dtype.itemsize)
    return array


# Rows mostly repeat the kinds of the row before, in the same places. These remember so many places.
cdef enum:
    KNOWN_PLACES = 32


cdef struct KnownKind:
    PyObject* kind  # borrowed from `Entries.codes`
    int64_t code


@cython.final
@cython.internal
cdef class Heading:
    """Text before a colon, as the parser has read it once."""

    cdef bytes text
    cdef str name
    cdef Traits traits  # None if only the parser can read its values
    cdef int64_t codes[2]  # as a scalar and as ranges; -1 until it has been one

    def __cinit__(self, bytes text not None):
        self.text = text
        self.codes[0] = self.codes[1] = -1
        try:
            name, traits, _ = kind_of_heading(text.decode())
        except (ValueError, OverflowError):
            return
        # A heading may be any name, but text has only those that the parser reads.
        if not (<Traits>traits).flags & DISK_INFO and notation.is_word(name):
            self.name, self.traits = name, traits


cdef inline const char* past_blanks(const char* at, const char* end) noexcept:
    while at < end and at[0] == c" ":
        at += 1
    return at


cdef inline const char* past_digits(const char* at, const char* end, uint64_t* number) noexcept:
    """Up to fifteen, which can be scaled to thousandths. NULL if there are none."""
    cdef const char* start = at
    number[0] = 0
    while at < end and is_digit(at[0]) and at - start < 15:
        number[0] = number[0] * 10 + (at[0] - c"0")
        at += 1
    return at if at > start else NULL


cdef inline const char* past_amount(const char* at, const char* end, int64_t* amount) noexcept:
    cdef uint64_t whole
    cdef int64_t weight = UNIT
    at = past_digits(at, end, &whole)
    amount[0] = whole * UNIT
    if at != NULL and at < end and at[0] == c".":
        at += 1
        while at < end and is_digit(at[0]) and weight > 1:
            weight //= 10
            amount[0] += (at[0] - c"0") * weight
            at += 1
    return at


cdef const char* past_ranges(const char* at, const char* end, IntervalList pool) except? NULL:
    """`at` is at the opening bracket."""
    cdef uint64_t first, last
    while True:
        at = past_digits(past_blanks(at + 1, end), end, &first)
        last = first
        if at != NULL and at < end and at[0] == c"-":
            at = past_digits(at + 1, end, &last)
        if at == NULL or at == end or first > last or at[0] not in (c",", c"]"):
            return NULL
        pool.append(first, last)
        if at[0] == c"]":
            return at + 1


cdef inline const char* end_of_heading(const char* at, const char* end) noexcept:
    """The first colon outside parentheses, or NULL."""
    cdef int depth = 0
    while at < end and at[0] != c";":
        if at[0] == c":" and depth == 0:
            return at
        depth += (at[0] == c"(") - (at[0] == c")")
        at += 1
    return NULL


cpdef bint is_missing(object value) except -1:
    """None, NaN or pandas's NA."""
    if type(value) is str or type(value) is bytes or type(value) is Resources:
        return False
    if isinstance(value, Decimal):
        return value.is_nan()
    if isinstance(value, Real):
        return value != value
    return value is None or type(value).__name__ == "NAType"


cdef object interval_in(object item):
    """A {begin, end} as the pair that Ranges takes."""
    if not isinstance(item, Mapping):
        return item
    if item.keys() != {"begin", "end"}:
        raise InvalidResource("an interval has the keys begin and end, and no others")
    return item["begin"], item["end"]


cdef object value_in(str name, object cell):
    """What `value_of` gives, or None."""
    if is_missing(cell):
        return None
    if is_number(cell):
        return amount_of(cell)
    if isinstance(cell, str):
        return read_value(name, exact_text(cell, "a value")) if cell.strip() else None
    if isinstance(cell, (list, tuple)) or isinstance(cell, np.ndarray) and cell.dtype == object:
        cell = (tuple if type(cell) is tuple else list)(map(interval_in, cell))
    return members_of(cell)


@cython.final
cdef class RowWriter:
    """A row may have one kind several times. After an error, the writer is of no more use."""

    cdef readonly Py_ssize_t size
    cdef Py_ssize_t first_row  # what its first is called in an error
    cdef tuple by_type
    cdef KnownKind known[KNOWN_PLACES]
    cdef list recent_headings
    cdef dict headings

    def __cinit__(self, Py_ssize_t first_row=0):
        self.first_row = first_row
        self.by_type, self.headings = (Entries(), Entries(), Entries()), {}
        self.recent_headings = [None] * KNOWN_PLACES

    cdef int end_row(self) except -1:
        self.size += 1
        if self.size == INT32_MAX:
            raise LimitExceeded(f"an array may have {INT32_MAX - 1:,} rows")
        return 0 if self.size & 0xFFF else PyErr_CheckSignals()

    cdef int add_entry(self, Py_ssize_t place, PyObject* kind, Value value) except -1:
        cdef Entries entries = <Entries>self.by_type[(<Kind>kind).flags & MEMBERS]
        cdef KnownKind* known = self.known + place % KNOWN_PLACES
        if known.kind != kind:
            known[0] = KnownKind(kind, entries.code_of(<object>kind))
        cdef int64_t cell = value.amount
        if (<Kind>kind).flags & MEMBERS:
            cell = entries.cell_of(<object>value.members)
        return entries.add(self.size << 32 | known.code, cell)

    cdef int add_row(self, Resources row) except -1:
        cdef Py_ssize_t i
        for i in range(row.length):
            self.add_entry(i, row.entries[i].kind, row.entries[i].value)
        return self.end_row()

    cdef inline Heading heading_at(self, Py_ssize_t place, const char** at, const char* end):
        """Moves past the colon. None if there is none."""
        cdef Heading heading = <Heading>self.recent_headings[place % KNOWN_PLACES]
        cdef Py_ssize_t size = 0 if heading is None else len(heading.text)
        if not (0 < size < end - at[0] and at[0][size] == c":") or memcmp(
            at[0], PyBytes_AS_STRING(heading.text), size
        ):
            colon = end_of_heading(at[0], end)
            if colon == NULL:
                return None
            size = colon - at[0]
            text = at[0][:size]
            heading = self.headings.get(text) or self.headings.setdefault(text, Heading(text))
            self.recent_headings[place % KNOWN_PLACES] = heading
        at[0] += size + 1
        return heading

    cdef bint add_usual_text(self, const char* at, const char* end) except -1:
        """Plain decimals and ranges, read in place. Returns False at anything else."""
        cdef Py_ssize_t place = 0, start
        cdef Heading heading
        cdef Entries entries
        cdef bint is_ranges
        cdef int64_t cell = 0
        while at < end:
            heading = self.heading_at(place, &at, end)
            if heading is None or heading.traits is None:
                return False
            is_ranges = at < end and at[0] == c"["
            entries = <Entries>self.by_type[is_ranges]
            start = entries.pool.length
            at = past_ranges(at, end, entries.pool) if is_ranges else past_amount(at, end, &cell)
            if at == NULL or at < end and at[0] != c";":
                return False
            if heading.codes[is_ranges] < 0:
                kind = kind_of(heading.name, is_ranges, heading.traits, 0)
                heading.codes[is_ranges] = entries.code_of(kind)
            cell = entries.cell_since(start) if is_ranges else cell
            entries.add(self.size << 32 | heading.codes[is_ranges], cell)
            at, place = past_blanks(at + (at < end), end), place + 1
        return True

    cdef int add_utf8(self, const char* text, Py_ssize_t size) except -1:
        cdef Entries scalars = <Entries>self.by_type[SCALAR], ranges = <Entries>self.by_type[RANGES]
        cdef Py_ssize_t[3] before = [scalars.length, ranges.length, ranges.pool.length]
        if size <= MAX_TEXT and self.add_usual_text(text, text + size):
            return self.end_row()
        scalars.length, ranges.length, ranges.pool.length = before[0], before[1], before[2]
        return self.add_row(read_resources(decoded(text, size), NO_TRAITS))

    def add_values(self, values):
        """Each is what Resources takes, or is missing."""
        cdef Py_ssize_t size = 0
        cdef const char* text
        for value in values:
            try:
                if type(value) is Resources:
                    self.add_row(<Resources>value)
                elif type(value) is str:
                    text = utf8_of(exact_text(value, "text"), &size)
                    self.add_utf8(text, size)
                else:
                    self.add_row(Resources() if is_missing(value) else Resources(value))
            except INPUT_FAULTS as error:
                raise in_row(error, self.first_row + self.size) from None

    def add_texts(self, addresses, sizes):
        """The caller keeps the UTF-8 at those addresses alive."""
        cdef int64_t* starts = numbers_in(addresses)
        cdef int64_t* counts = <int64_t*>memory_of(sizes, 8, len(addresses))
        cdef Py_ssize_t i
        try:
            for i in range(len(addresses)):
                self.add_utf8(<const char*>starts[i] if counts[i] else <const char*>"", counts[i])
        except INPUT_FAULTS as error:
            raise in_row(error, self.first_row + self.size) from None

    def add_cells(self, str name not None, Traits traits not None, cells):
        """Each is a value of one heading, or is missing."""
        cdef Kind kind = None if traits.flags & INDIVISIBLE else scalar_kind(name, traits, 0)
        cdef Builder builder
        for cell in cells:
            try:
                value = value_in(name, cell)
                if type(value) is int and kind is not None:
                    self.add_entry(0, <PyObject*>kind, amount_value(value))
                    self.end_row()
                    continue
                builder = new_builder()
                if value is not None and (type(value) is int or not members_empty(value)):
                    add_value(builder, name, traits, value)
                self.add_row(<Resources>builder.finish(Resources))
            except INPUT_FAULTS as error:
                raise in_row(error, self.first_row + self.size) from None

    def finished(self):
        """For each type of value: its kinds by code, keys, cells, pool and words."""
        return [(<Entries>entries).finished() for entries in self.by_type]


cdef str decoded(const char* text, Py_ssize_t size):
    try:
        return text[:size].decode("utf-8") if size else ""
    except UnicodeDecodeError:
        raise ParseError("the text is not valid UTF-8") from None


def texts_at(addresses, sizes, bint as_bytes):
    """The caller keeps the bytes at those addresses alive."""
    cdef int64_t* starts = numbers_in(addresses)
    cdef int64_t* counts = <int64_t*>memory_of(sizes, 8, len(addresses))
    cdef list texts = []
    cdef Py_ssize_t i
    for i in range(len(addresses)):
        if as_bytes:
            texts.append((<const char*>starts[i])[:counts[i]] if counts[i] else b"")
        else:
            texts.append(decoded(<const char*>starts[i], counts[i]))
    return texts


def distinct_texts_at(addresses, sizes):
    """The distinct ones as a tuple, and for each its index among those."""
    cdef int64_t* starts = numbers_in(addresses)
    cdef int64_t* counts = <int64_t*>memory_of(sizes, 8, len(addresses))
    cdef dict known = {}
    cdef Py_ssize_t i
    codes = new_array(len(addresses), INT64)
    cdef int64_t* out = numbers_in(codes)
    for i in range(len(addresses)):
        out[i] = known.setdefault(decoded(<const char*>starts[i], counts[i]), len(known))
    return tuple(known), codes
