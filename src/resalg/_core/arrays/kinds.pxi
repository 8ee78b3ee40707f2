# What _arrays/ may know of kinds. It holds them in tuples, and treats them as opaque.


def kind_parts(Kind kind not None):
    """The name, the value's type as a number, the traits, and the size of an indivisible one."""
    return kind.name, kind.flags & MEMBERS, kind.traits, kind.size


def kind_with(name, unsigned int value_type, traits, size):
    """From parts that may come from a file."""
    cdef Traits checked = stored_traits(traits)
    if value_type > SET or (stored_amount(size) > 0) != (checked.flags & INDIVISIBLE != 0):
        raise ParseError(f"{shown(name)} is stored with an impossible type or size")
    return kind_of(exact_text(name, "a name"), value_type, checked, size)


def kind_of_heading(str heading not None):
    """The name and the traits of resource text that ends before its colon, and whether it is of a
    volume or a whole disk. Like a key of a mapping, a heading with no brackets may be any name."""
    cdef TextReader reader = reader_of(exact_text(heading, "a heading") + ":1")
    try:
        if not reader.next_entry() or reader.at != reader.size:
            raise ParseError("a heading ends before the colon")
    except INPUT_FAULTS:
        if not set(heading).isdisjoint("()[]{}<>"):
            raise
        return plain_kind(heading).name, NO_TRAITS, False
    cdef Traits traits = NO_TRAITS if reader.traits is None else reader.traits
    scalar_kind(reader.name, traits, UNIT)  # only a disk may have a disk's traits
    return reader.name, traits, traits.flags & INDIVISIBLE != 0


def lanes_of(Resources held not None):
    """Each entry's kind and its amount or pool; or None if one is a set, or is spelt."""
    cdef list lanes = []
    cdef Entry* entry
    cdef Py_ssize_t i
    for i in range(held.length):
        entry = held.entries + i
        if flags_of(entry) & SET or (<Kind>entry.kind).identity != entry.kind:
            return None
        if flags_of(entry) & RANGES:
            ranges = <Ranges>entry.value.members
            lanes.append((<Kind>entry.kind, copy_of(ranges.items, ranges.length, INTERVAL)))
        else:
            lanes.append((<Kind>entry.kind, entry.value.amount))
    return lanes


def is_spelt_kind(Kind kind not None):
    return kind.identity != <PyObject*>kind


def is_plain_kind(Kind kind not None):
    return kind.plain == <PyObject*>kind


def unallocated_kind(Kind kind not None):
    if not kind.flags & ALLOCATED:
        return kind
    return kind_of(kind.name, kind.flags & MEMBERS, unallocated_traits(kind.traits), kind.size)


def sample_of(Kind kind not None):
    """A scalar Resource with its name and traits."""
    return resource_with(kind.name, kind.traits, UNIT)


def in_canonical_order(tuple kinds not None):
    """Their distinct identities in order, each one's index among those, and which are spelt.

    It takes linear time for two ordered tuples one after the other.
    """
    cdef Py_ssize_t count = len(kinds), i
    cdef list ordered = []
    cdef PyObject* last = NULL
    codes, spelt = np.empty(count, INT64), np.empty(count, bool)
    room = new_array(2 * count, INTERVAL)  # an Entry is as large
    cdef int64_t* code_of = numbers_in(codes)
    cdef unsigned char* is_spelt = <unsigned char*>memory_of(spelt, 1, count)
    cdef Entry* entries = <Entry*>intervals_in(room)  # they borrow their kinds
    for i in range(count):
        entries[i] = Entry((<Kind?>kinds[i]).identity, amount_value(i))
        is_spelt[i] = entries[i].kind != <PyObject*>kinds[i]
    sort_entries(entries, entries + count, count)
    for i in range(count):
        if entries[i].kind != last:
            last = entries[i].kind
            ordered.append(<object>last)
        code_of[entries[i].value.amount] = len(ordered) - 1
    return tuple(ordered), codes, spelt


def code_of_kind(tuple kinds not None, Kind kind not None):
    """Its index among some identities that are in order, or -1."""
    cdef Py_ssize_t low = 0, high = len(kinds), middle
    while low < high:
        middle = (low + high) >> 1
        if compare_kinds(<PyObject*><Kind?>kinds[middle], <PyObject*>kind) < 0:
            low = middle + 1
        else:
            high = middle
    return low if low < len(kinds) and kinds[low] is kind else -1


def names_of_kinds(tuple kinds not None):
    cdef Kind kind
    return {kind.name for kind in kinds}


def units_of_kinds(tuple kinds not None):
    """What `entry_quantity` multiplies each one's cell by, and whether it counts one copy at most;
    or two Nones, if all are divisible."""
    cdef Kind kind
    cdef Py_ssize_t i
    if not any([kind.size for kind in kinds]):
        return None, None
    units, shared = np.empty(len(kinds), INT64), np.empty(len(kinds), bool)
    cdef int64_t* unit_of = numbers_in(units)
    cdef unsigned char* is_shared = <unsigned char*>memory_of(shared, 1, len(kinds))
    for i, kind in enumerate(kinds):
        unit_of[i], is_shared[i] = kind.size or 1, kind.flags & SHARED != 0
    return units, shared


def kinds_kept_by(keep, tuple kinds not None):
    """Whether each passes one of the filters of Resources. That sees them all as one value, which
    may be out of order, so it must keep or drop whole entries by their kinds."""
    cdef Packed everything = new_draft(Resources, len(kinds))
    cdef Py_ssize_t at = 0, i
    cdef Kind kind
    for kind in kinds:
        append(everything, <PyObject*>kind, members_value(NO_RANGES))  # the value isn't looked at
    cdef Resources kept = keep(everything)
    flags = np.empty(len(kinds), bool)
    cdef unsigned char* out = <unsigned char*>memory_of(flags, 1, len(kinds))
    for i in range(len(kinds)):
        out[i] = at < kept.length and kept.entries[at].kind == everything.entries[i].kind
        at += out[i]
    return flags


cdef bint is_drawn_on(PyObject* kind, void* request_and_want) noexcept:
    cdef Request request = <Request>(<tuple>request_and_want)[0]
    cdef Want want = <Want>(<tuple>request_and_want)[1]
    if (<Kind>kind).plain != <PyObject*>want.plain:
        return False
    return plain_rank(kind, request.role, request.labels, want.revocable) >= 0


def drawn_on(Request request not None, Py_ssize_t index, Resources held not None):
    """A filter: what the amount and the members of one of a request's wants may draw on."""
    cdef tuple request_and_want = (request, request.wants[index])
    return passing(held, is_drawn_on, <void*>request_and_want)


def parts_of_wants(request):
    """For each want: its name, the thousandths that must be drawable, whether that is a fraction,
    the exact members or None, and whether it has blocks or disks too."""
    cdef Want want
    return [
        (
            want.plain.name, want.floor, want.amount % UNIT != 0, want.members,
            bool(want.blocks or want.whole_disks or want.path_disks or want.volumes),
        )
        for want in as_request(request, "request").wants
    ]
