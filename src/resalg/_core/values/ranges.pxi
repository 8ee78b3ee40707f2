# Ranges: an immutable set of integers, packed as intervals.

cdef object PAST_MEMBERS = 0x1_0000_0000_0000_0000
cdef Py_ssize_t MAX_STEPPED_RANGE = 1_000_000

ctypedef Interval* (*IntervalMerge)(
    const Interval*, const Interval*, const Interval*, const Interval*, Interval*
) noexcept nogil


cdef inline Interval* end_of(Ranges ranges) noexcept:
    return ranges.items + ranges.length


cdef inline Interval* items_in(void* block) noexcept:
    return <Interval*>(<char*>block + sizeof(Ranges))


cdef inline void* new_ranges_block(Py_ssize_t room) except NULL:
    """Memory for a Ranges. The caller fills `items_in` it and must pass it to `sealed_ranges`."""
    cdef void* block = PyObject_Malloc(sizeof(Ranges) + room * sizeof(Interval))
    if block == NULL:
        raise MemoryError()
    return block


cdef inline Ranges sealed_ranges(void* block, Py_ssize_t room, Interval* end):
    cdef Py_ssize_t count = end - items_in(block)
    cdef void* smaller
    if room - count > 16 + (count >> 2):
        smaller = PyObject_Realloc(block, sizeof(Ranges) + count * sizeof(Interval))
        if smaller != NULL:
            block = smaller
    cdef Ranges ranges = <Ranges>as_object(block, Ranges)
    ranges.items = items_in(block)
    ranges.length = count
    ranges.known_size = ranges.room = 0
    ranges.separate = False
    return ranges


cdef inline Ranges merged(Ranges a, Ranges b, IntervalMerge merge):
    cdef Py_ssize_t room = a.length + b.length
    cdef void* block = new_ranges_block(room)
    return sealed_ranges(
        block, room, merge(a.items, end_of(a), b.items, end_of(b), items_in(block))
    )


cdef Ranges ranges_union(Ranges a, Ranges b):
    return merged(a, b, intervals.unite)


cdef Ranges ranges_difference(Ranges a, Ranges b):
    return merged(a, b, intervals.remove)


cdef Ranges ranges_intersection(Ranges a, Ranges b):
    return merged(a, b, intervals.intersect)


cdef inline bint ranges_contain(Ranges a, Ranges b) noexcept:
    return intervals.covers(a.items, end_of(a), b.items, end_of(b))


cdef inline bint ranges_overlap(Ranges a, Ranges b) noexcept:
    return intervals.overlap(a.items, end_of(a), b.items, end_of(b))


cdef inline bint ranges_equal(Ranges a, Ranges b) noexcept:
    return a.length == b.length and memcmp(a.items, b.items, a.length * sizeof(Interval)) == 0


cdef inline wide ranges_size(Ranges ranges) noexcept:
    cdef wide size = ranges.known_size
    if size == 0:
        size = intervals.member_total(ranges.items, end_of(ranges))
        ranges.known_size = <uint64_t>size  # 2**64 becomes 0, and is worked out again
    return size


cdef Ranges ranges_from(Interval* items, Py_ssize_t count, bint disjoint):
    """Copy intervals given in any order. With `disjoint`, an overlap is an error."""
    cdef Py_ssize_t i
    cdef wide listed = 0
    for i in range(count):
        if items[i].first > items[i].last:
            raise InvalidResource(f"the range {items[i].first}-{items[i].last} is inverted")
        listed += <wide>(items[i].last - items[i].first) + 1
    cdef void* block = new_ranges_block(count)
    cdef Interval* end = intervals.copy_run(items_in(block), items, items + count)
    cdef Ranges ranges = sealed_ranges(block, count, intervals.normalise(items_in(block), end))
    if disjoint and ranges_size(ranges) != listed:
        raise InvalidResource("the ranges overlap")
    return ranges


cdef Ranges one_range(uint64_t first, uint64_t last):
    cdef Interval item = Interval(first, last)
    return ranges_from(&item, 1, False)


cdef Ranges ranges_lowest(Ranges ranges, wide wanted):
    """The lowest `wanted` members, or all if there are fewer."""
    cdef Interval* end = ranges.items
    while wanted > 0 and end < end_of(ranges):
        wanted -= <wide>(end.last - end.first) + 1
        end += 1
    cdef Py_ssize_t count = end - ranges.items
    cdef void* block = new_ranges_block(count)
    end = intervals.copy_run(items_in(block), ranges.items, end)
    if wanted < 0:
        end[-1].last -= <uint64_t>-wanted
    return sealed_ranges(block, count, end)


cdef Ranges ranges_lowest_run(Ranges ranges, wide size, wide align):
    """The lowest `size` consecutive members that start at a multiple of `align`, or None."""
    cdef Py_ssize_t i
    cdef wide first
    for i in range(ranges.length):
        if intervals.runs_within(ranges.items + i, size, align):
            first = intervals.aligned_up(ranges.items[i].first, align)
            return one_range(<uint64_t>first, <uint64_t>(first + size - 1))
    return None


cdef uint64_t member_of(object number) except? 0:
    if type(number) is not int:
        if isinstance(number, bool) or not PyIndex_Check(number):
            raise wrong_type("a member of a range", "an integer", number)
        number = PyNumber_Index(number)
    try:
        return <uint64_t>number
    except OverflowError:
        raise OutOfRange(f"{shown(number)} is outside 0..2**64-1") from None


@cython.final
@cython.internal
cdef class IntervalList:
    """Intervals being collected, in any order."""

    cdef Interval* items  # owned
    cdef Py_ssize_t length
    cdef Py_ssize_t room

    def __dealloc__(self):
        PyMem_Free(self.items)

    cdef int extend(self, Interval* items, Py_ssize_t count) except -1:
        cdef Py_ssize_t room = 2 * self.length + count + 8
        cdef void* larger
        if self.length + count >= self.room:
            larger = PyMem_Realloc(self.items, room * sizeof(Interval))
            if larger == NULL:
                raise MemoryError()
            self.items = <Interval*>larger
            self.room = room
        intervals.copy_run(self.items + self.length, items, items + count)
        self.length += count

    cdef int append(self, uint64_t first, uint64_t last) except -1:
        cdef Interval item = Interval(first, last)
        return self.extend(&item, 1)

    cdef int add_range(self, object span) except -1:
        if not span:
            return 0
        cdef uint64_t one_end = member_of(span[0]), other_end = member_of(span[-1])
        if span.step in (1, -1):
            return self.append(min(one_end, other_end), max(one_end, other_end))
        if span[MAX_STEPPED_RANGE:]:
            raise LimitExceeded(f"a range with a step may have {MAX_STEPPED_RANGE:,} members")
        for member in span:
            self.append(member, member)

    cdef int add_item(self, object item) except -1:
        cdef uint64_t member
        if isinstance(item, range):
            return self.add_range(item)
        if type(item) is not int and isinstance(item, (tuple, list, np.ndarray)):
            if len(item) != 2:
                raise InvalidResource(f"a range is a (first, last) pair, not {len(item)} items")
            return self.append(member_of(item[0]), member_of(item[1]))
        member = member_of(item)
        return self.append(member, member)

    cdef int add_array(self, object array) except -1:
        cdef Py_buffer view
        if array.size and array.dtype.kind not in "iu":
            raise TypeError(f"an array of members must hold integers, not {array.dtype}")
        if np.ma.is_masked(array):
            raise InvalidResource("an array of members can't have masked values")
        if array.ndim == 1:
            array = np.repeat(array, 2)
        elif array.ndim != 2 or array.shape[1] != 2:
            raise InvalidResource(f"members must have shape (n,) or (n, 2), not {array.shape}")
        if array.size:
            member_of(array.min())
        array = np.require(array, np.uint64, ["C_CONTIGUOUS", "ALIGNED"])
        PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
        try:
            return self.extend(<Interval*>view.buf, view.len // sizeof(Interval))
        finally:
            PyBuffer_Release(&view)

    cdef int add_source(self, object source) except -1:
        if isinstance(source, str):
            source = read_ranges(exact_text(source, "text"))
        if type(source) is Ranges:
            return self.extend((<Ranges>source).items, (<Ranges>source).length)
        if isinstance(source, range):
            return self.add_range(source)
        if isinstance(source, np.ndarray):
            return self.add_array(source)
        if isinstance(source, (bytes, bytearray)) or not hasattr(source, "__iter__"):
            raise wrong_type("ranges", "text, or an iterable of integers or pairs", source)
        is_pair = isinstance(source, tuple) and len(source) == 2
        if is_pair and is_number(source[0]) and is_number(source[1]):
            first, last = member_of(source[0]), member_of(source[1])
            raise InvalidResource(
                f"({first}, {last}) is ambiguous: write [({first}, {last})] for a range, "
                f"or [{first}, {last}] for two members"
            )
        for item in source:
            self.add_item(item)

    cdef Ranges finish(self):
        return ranges_from(self.items, self.length, False)


cdef Ranges ranges_of(object sources):
    cdef IntervalList collected = IntervalList.__new__(IntervalList)
    for source in sources:
        collected.add_source(source)
    return collected.finish()


cdef list ranges_pairs(Ranges ranges):
    return [(ranges.items[i].first, ranges.items[i].last) for i in range(ranges.length)]


cdef Py_hash_t ranges_hash(Ranges ranges) noexcept:
    cdef uint64_t state = ranges.length
    cdef Py_ssize_t i
    for i in range(ranges.length):
        state = mixed(mixed(state, ranges.items[i].first), ranges.items[i].last)
    return as_hash(state)


# Binds like a Python function, so that `Ranges.union(*many)` and `a.union(b)` both work.
@cython.binding(True)
def union(*many):
    """Merge any number of Ranges, or of anything that `Ranges` accepts, in one pass."""
    return ranges_of(many)


@cython.final
@cython.no_gc
cdef class Ranges:
    """An immutable set of integers in 0..2**64-1, such as ports, stored as intervals.

    `source` is text like "[1-5, 80]"; an iterable of integers, inclusive (first, last) pairs or
    `range` objects; or an integer array of shape (n,) or (n, 2). It reads like a frozenset.
    """

    def __cinit__(self, source=()):
        cdef Ranges built = ranges_of((source,))
        self.items = <Interval*>PyMem_Malloc(built.length * sizeof(Interval))
        if self.items == NULL:
            raise MemoryError()
        self.separate = True
        self.length = intervals.copy_run(self.items, built.items, end_of(built)) - self.items

    def __dealloc__(self):
        if self.separate:
            PyMem_Free(self.items)

    union = union

    def isdisjoint(self, other, /):
        """Whether no member is also in `other`."""
        return not ranges_overlap(self, other if type(other) is Ranges else ranges_of((other,)))

    @property
    def size(self):
        """The number of members, even past what `len` can return."""
        return int_of(ranges_size(self))

    @property
    def intervals(self):
        """The sorted, inclusive (first, last) pairs, as a read-only (n, 2) uint64 array."""
        packed = PyBytes_FromStringAndSize(<char*>self.items, self.length * sizeof(Interval))
        return np.frombuffer(packed, np.uint64).reshape(-1, 2)

    def _pairs(self):
        return ranges_pairs(self)

    def __or__(self, other):
        return ranges_union(self, <Ranges>other) if type(other) is Ranges else NotImplemented

    def __and__(self, other):
        return ranges_intersection(self, <Ranges>other) if type(other) is Ranges else NotImplemented

    def __sub__(self, other):
        return ranges_difference(self, <Ranges>other) if type(other) is Ranges else NotImplemented

    def __richcmp__(self, other, int op):
        if type(other) is not Ranges:
            return NotImplemented
        cdef Ranges that = <Ranges>other
        if op == Py_EQ or op == Py_NE:
            return ranges_equal(self, that) == (op == Py_EQ)
        if op != Py_GE and op != Py_LE and ranges_equal(self, that):
            return False
        if op == Py_GE or op == Py_GT:
            return ranges_contain(self, that)
        return ranges_contain(that, self)

    def __contains__(self, member):
        try:
            if not is_number(member) or not 0 <= member < PAST_MEMBERS or member != int(member):
                return False
        except ArithmeticError:  # a Decimal NaN
            return False
        cdef uint64_t number = int(member)
        cdef const Interval* found = intervals.seek(self.items, end_of(self), number)
        return found < end_of(self) and found.first <= number

    def __len__(self):
        if ranges_size(self) > INT64_MAX:
            raise OverflowError("there are too many members for len(): use .size")
        return <Py_ssize_t>ranges_size(self)

    def __bool__(self):
        return self.length > 0

    def __iter__(self):
        return chain.from_iterable(map(members_between, ranges_pairs(self)))

    def __hash__(self):
        return ranges_hash(self)

    def __str__(self):
        return "[" + ", ".join([f"{first}-{last}" for first, last in ranges_pairs(self)]) + "]"

    def __repr__(self):
        return f"Ranges('{self}')"

    def __sizeof__(self):
        return sizeof(Ranges) + self.length * sizeof(Interval)

    def __reduce__(self):
        return reduced("Ranges", ranges_pairs(self))


def members_between(pair):
    return range(pair[0], pair[1] + 1)


cdef Ranges NO_RANGES = Ranges()
register("Ranges", Ranges)
