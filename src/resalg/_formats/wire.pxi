# The bytes of Resource messages in their usual form: name, type, value, and then the metadata.
# Included by proto.pyx.
#
# Crossing into protobuf costs a Python object for each field. So a resource is split into its
# value and the rest, and the rest is looked up among the bytes that protobuf's parser has already
# turned into a kind. Whatever looks unusual is left to that parser.

cdef enum:
    KEPT_KINDS = 1024  # in each direction
    LONGEST_KEPT = 1024  # bytes
    # Tags: a field's number times 8, plus its wire type.
    NAME_TAG = 0x0A
    TYPE_TAG = 0x10
    SCALAR_TAG = 0x1A
    RANGES_TAG = 0x22
    SET_TAG = 0x2A
    DOUBLE_TAG = 0x09
    ITEM_TAG = 0x0A
    BEGIN_TAG = 0x08
    END_TAG = 0x10
    RESOURCES_TAG = 0x2A  # in an Offer
    # Wire types
    VARINT = 0
    EIGHT_BYTES = 1
    SIZED = 2
    FOUR_BYTES = 5

cdef struct Span:
    const uint8_t* at  # borrowed
    const uint8_t* end

cdef struct Parts:
    Span head  # the name and the type
    Span value
    Span tail


@cython.final
@cython.internal
@cython.no_gc
cdef class Written:
    # A kind, and the bytes around its value.

    cdef Kind kind
    cdef str format  # None if they were read
    cdef bytes head  # the name and the type
    cdef bytes tail  # the metadata


cdef list kinds_read = [None] * KEPT_KINDS  # Written, by the hash of the bytes
cdef list kinds_written = [None] * KEPT_KINDS  # Written, by the kind's hash


def forget_kinds():
    """For tests that count the kinds that are alive."""
    kinds_read[:] = kinds_written[:] = [None] * KEPT_KINDS


cdef inline Span span_of(bytes data) noexcept:
    cdef const uint8_t* start = <const uint8_t*>PyBytes_AS_STRING(data)
    return Span(start, start + PyBytes_GET_SIZE(data))


cdef inline bytes bytes_of(Span span):
    return PyBytes_FromStringAndSize(<const char*>span.at, span.end - span.at)


# Each `take_` moves past what it reads, and returns False if that isn't there.

cdef inline bint take_varint(Span* span, uint64_t* value) noexcept:
    cdef int shift = 0
    value[0] = 0
    while span.at < span.end and (shift < 63 or span.at[0] <= 1):
        value[0] |= <uint64_t>(span.at[0] & 0x7F) << shift
        span.at += 1
        if span.at[-1] < 0x80:
            return True
        shift += 7
    return False


cdef inline bint take_byte(Span* span, uint8_t byte) noexcept:
    if span.at == span.end or span.at[0] != byte:
        return False
    span.at += 1
    return True


cdef inline bint take_short(Span* span, uint64_t* value) noexcept:
    """A tag or a size. protobuf refuses some longer forms of those, so it must judge them all."""
    cdef const uint8_t* start = span.at
    return take_varint(span, value) and span.at - start <= 4


cdef inline bint take_sized(Span* span, Span* content) noexcept:
    cdef uint64_t size
    if not take_short(span, &size) or size > <uint64_t>(span.end - span.at):
        return False
    content[0] = Span(span.at, span.at + size)
    span.at = content.end
    return True


cdef inline bint take_field(Span* span, uint64_t* tag, Span* content) noexcept:
    """Any but a group. `content` is set only for one that is sized."""
    cdef uint64_t number
    if not take_short(span, tag) or tag[0] < 8:
        return False
    if tag[0] & 7 == SIZED:
        return take_sized(span, content)
    if tag[0] & 7 == VARINT:
        return take_varint(span, &number)
    cdef Py_ssize_t size = 8 if tag[0] & 7 == EIGHT_BYTES else 4
    if tag[0] & 7 not in (EIGHT_BYTES, FOUR_BYTES) or size > span.end - span.at:
        return False
    span.at += size
    return True


cdef inline bint split(Span resource, Parts* parts) noexcept:
    """Only for a scalar or ranges."""
    cdef Span name
    parts.head.at = resource.at
    if not (take_byte(&resource, NAME_TAG) and take_sized(&resource, &name)):
        return False
    if not take_byte(&resource, TYPE_TAG):
        return False
    cdef bint is_scalar = take_byte(&resource, 0)
    if not (is_scalar or take_byte(&resource, 1)):
        return False
    parts.head.end = resource.at
    if not take_byte(&resource, SCALAR_TAG if is_scalar else RANGES_TAG):
        return False
    if not take_sized(&resource, &parts.value):
        return False
    parts.tail = resource
    return (parts.head.end - parts.head.at) + (resource.end - resource.at) <= LONGEST_KEPT


cdef inline uint64_t hashed(uint64_t state, Span span) noexcept:
    cdef uint64_t word
    cdef bint is_long = span.end - span.at >= 8
    while span.at < span.end:
        word = 0
        if is_long:  # the last word may overlap the one before
            span.at = min(span.at + 8, span.end)
            memcpy(&word, span.at - 8, 8)
        else:
            while span.at < span.end:
                word = word << 8 | span.at[0]
                span.at += 1
        state = (state ^ word) * 0x9E3779B97F4A7C15ULL
        state ^= state >> 32
    return state


cdef inline Py_ssize_t place_of(Parts* parts) noexcept:
    return hashed(hashed(0, parts.head), parts.tail) % KEPT_KINDS


cdef inline bint holds(bytes data, Span span) noexcept:
    cdef Py_ssize_t size = PyBytes_GET_SIZE(data)
    if size != span.end - span.at:
        return False
    return not size or memcmp(PyBytes_AS_STRING(data), span.at, size) == 0


cdef inline Kind known_kind(Parts* parts):
    cdef PyObject* kept = PyList_GET_ITEM(kinds_read, place_of(parts))
    if kept == <PyObject*>None or not holds((<Written>kept).head, parts.head):
        return None
    return (<Written>kept).kind if holds((<Written>kept).tail, parts.tail) else None


cdef int remember(Parts* parts, Kind kind) except -1:
    cdef Written kept = Written.__new__(Written)
    kept.kind, kept.head, kept.tail = kind, bytes_of(parts.head), bytes_of(parts.tail)
    kinds_read[place_of(parts)] = kept


cdef bint add_value(Builder builder, Kind kind, Span value) except -1:
    """Returns False, with nothing added, if the value isn't written as usual."""
    cdef uint64_t bits = 0
    cdef double amount
    cdef int i
    if kind.flags & RANGES:
        return add_ranges(builder, kind, value)
    if value.end - value.at != 9 or value.at[0] != DOUBLE_TAG:
        return False
    for i in range(8):
        bits |= <uint64_t>value.at[1 + i] << 8 * i
    memcpy(&amount, &bits, 8)
    if kind.flags & INDIVISIBLE:  # its size is part of its kind
        builder.add_scalar(kind.name, kind.traits, amount_of_double(amount), 1)
    else:
        builder.add_amount(<PyObject*>kind, amount_of_double(amount))
    return True


cdef bint add_ranges(Builder builder, Kind kind, Span value) except -1:
    cdef Py_ssize_t count = 0
    cdef Span item
    cdef Value members
    cdef Py_ssize_t room = (value.end - value.at) // 6 + 1  # an interval takes at least six bytes
    cdef Interval* items = <Interval*>PyMem_Malloc(room * sizeof(Interval))
    if items == NULL:
        raise MemoryError()
    try:
        while take_byte(&value, ITEM_TAG):
            if not (
                take_sized(&value, &item)
                and take_byte(&item, BEGIN_TAG) and take_varint(&item, &items[count].first)
                and take_byte(&item, END_TAG) and take_varint(&item, &items[count].last)
                and item.at == item.end
            ):
                return False
            count += 1
        if value.at != value.end or not count:
            return False
        ranges = ranges_from(items, count, True)
    finally:
        PyMem_Free(items)
    members.members = <PyObject*>ranges
    builder.add(<PyObject*>kind, members)
    return True


@cython.final
@cython.internal
cdef class Output:
    cdef uint8_t* data  # owned
    cdef Py_ssize_t size
    cdef Py_ssize_t room

    def __dealloc__(self):
        PyMem_Free(self.data)

    cdef inline int reserve(self, Py_ssize_t more) except -1:
        """What follows writes without looking."""
        cdef Py_ssize_t room = 2 * self.size + more + 256
        cdef void* data
        if self.size + more >= self.room:  # so that even an empty one has memory
            data = PyMem_Realloc(self.data, room)
            if data == NULL:
                raise MemoryError()
            self.data, self.room = <uint8_t*>data, room

    cdef inline bytes since(self, Py_ssize_t start):
        return bytes_of(Span(self.data + start, self.data + self.size))

    cdef inline void put_varint(self, uint64_t value) noexcept:
        while value >= 0x80:
            self.data[self.size] = value & 0x7F | 0x80
            self.size += 1
            value >>= 7
        self.data[self.size] = <uint8_t>value
        self.size += 1

    cdef inline void put_tagged(self, uint64_t tag, uint64_t value) noexcept:
        self.put_varint(tag)
        self.put_varint(value)

    cdef inline void put_bytes(self, bytes data) noexcept:
        memcpy(self.data + self.size, PyBytes_AS_STRING(data), PyBytes_GET_SIZE(data))
        self.size += PyBytes_GET_SIZE(data)

    cdef Py_ssize_t put_resource(
        self, uint64_t tag, Entry* entry, bytes head, bytes tail
    ) except -1:
        """As a field. Returns where the message itself starts."""
        cdef Kind kind = <Kind>entry.kind
        cdef Ranges ranges = <Ranges>entry.value.members if kind.flags & RANGES else None
        cdef Py_ssize_t value_size = 0 if kind.flags & MEMBERS else 9, start, i
        cdef list items = None
        if ranges is not None:
            for i in range(ranges.length):
                value_size += 2 + interval_size(ranges.items[i])
        elif kind.flags & MEMBERS:
            items = [item.encode() for item in sorted(<object>entry.value.members)]
            for item in items:
                value_size += 1 + varint_size(len(item)) + len(item)
        cdef Py_ssize_t size = len(head) + 1 + varint_size(value_size) + value_size + len(tail)
        self.reserve(15 + size)
        self.put_tagged(tag, size)
        start = self.size
        self.put_bytes(head)
        if ranges is not None:
            self.put_tagged(RANGES_TAG, value_size)
            for i in range(ranges.length):
                self.put_tagged(ITEM_TAG, interval_size(ranges.items[i]))
                self.put_tagged(BEGIN_TAG, ranges.items[i].first)
                self.put_tagged(END_TAG, ranges.items[i].last)
        elif items is not None:
            self.put_tagged(SET_TAG, value_size)
            for item in items:
                self.put_tagged(ITEM_TAG, len(item))
                self.put_bytes(item)
        else:
            self.put_tagged(SCALAR_TAG, value_size)
            amount = kind.size if kind.flags & INDIVISIBLE else entry.value.amount
            self.put_double(number_of(amount))
        self.put_bytes(tail)
        return start

    cdef inline void put_double(self, double number) noexcept:
        cdef uint64_t bits
        cdef int i
        memcpy(&bits, &number, 8)
        self.put_varint(DOUBLE_TAG)
        cdef uint8_t* place = self.data + self.size  # so that the compiler makes it one store
        for i in range(8):
            place[i] = bits >> 8 * i & 0xFF
        self.size += 8


cdef bytes head_of(Kind kind):
    cdef Output out = Output.__new__(Output)
    cdef bytes name = kind.name.encode()
    out.reserve(len(name) + 13)
    out.put_tagged(NAME_TAG, len(name))
    out.put_bytes(name)
    out.put_tagged(TYPE_TAG, kind.flags & MEMBERS)
    return out.since(0)


cdef inline Py_ssize_t varint_size(uint64_t value) noexcept:
    cdef Py_ssize_t size = 1
    while value >= 0x80:
        size, value = size + 1, value >> 7
    return size


cdef inline Py_ssize_t interval_size(Interval interval) noexcept:
    return 2 + varint_size(interval.first) + varint_size(interval.last)
