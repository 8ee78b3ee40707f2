# Packed: the sorted array behind Resources, Quantities and Limits, and the merges on it.
#
# A result starts as a *draft* from `new_packed`, which only its maker can see and append to.
# Its `length` is right at every step, so an error can simply drop it.


@cython.no_gc
cdef class Packed:
    def __bool__(self):
        return self.length > 0

    def __sizeof__(self):
        return sizeof(Packed) + self.room * sizeof(Entry)


cdef extern from *:
    const bint CYTHON_USE_FREELISTS  # off under the sanitizers, which must see every free


# Most results are small and soon dropped, so the last block that was freed with each small room is
# kept for the next draft. This array owns those blocks, which hold no entries. The GIL guards it.
cdef enum:
    MAX_SPARE_ROOM = 8

cdef void* spare_blocks[MAX_SPARE_ROOM + 1]


cdef inline bint has_spare_place(Py_ssize_t room) noexcept:
    # An object whose `__cinit__` failed has no room, and its block isn't a draft's.
    return CYTHON_USE_FREELISTS and 0 < room <= MAX_SPARE_ROOM


cdef void free_packed(PyObject* instance) noexcept:
    """The destructor of the three final classes.

    A `__dealloc__` would save and restore the current exception, which is a fifth of the cost of
    a small addition. Nothing that is released here runs Python code, so there is no need.
    """
    cdef Entry* entries = (<Packed>instance).entries
    cdef PyTypeObject* cls = instance.ob_type
    cdef Py_ssize_t room = (<Packed>instance).room, i
    for i in range((<Packed>instance).length):
        release_entry(entries + i)
    if (<Packed>instance).separate:
        PyMem_Free(entries)
        PyObject_Free(instance)
    elif has_spare_place(room) and spare_blocks[room] == NULL:
        spare_blocks[room] = instance
    else:
        PyObject_Free(instance)
    if cls.tp_flags & Py_TPFLAGS_HEAPTYPE:
        Py_XDECREF(<PyObject*>cls)


(<PyTypeObject*>Resources).tp_dealloc = <destructor>free_packed
(<PyTypeObject*>Quantities).tp_dealloc = <destructor>free_packed
(<PyTypeObject*>Limits).tp_dealloc = <destructor>free_packed


cdef inline void release_entry(Entry* entry) noexcept:
    if flags_of(entry) & MEMBERS:
        Py_XDECREF(entry.value.members)
    Py_XDECREF(entry.kind)


cdef inline void fill_entry(Entry* entry, PyObject* kind, Value value) noexcept:
    entry.kind = kind
    entry.value = value
    Py_XINCREF(kind)
    if (<Kind>kind).flags & MEMBERS:
        Py_XINCREF(value.members)


cdef inline Value amount_value(int64_t amount) noexcept:
    cdef Value value
    value.amount = amount
    return value


cdef inline Value members_value(object members) noexcept:
    """Borrows: the caller keeps `members` alive."""
    cdef Value value
    value.members = <PyObject*>members
    return value


cdef inline void replace_members(Entry* entry, object members) noexcept:
    cdef PyObject* old = entry.value.members
    entry.value.members = <PyObject*>members
    Py_XINCREF(entry.value.members)
    Py_XDECREF(old)


cdef inline int remove_members(Entry* entry, object members) except -1:
    """From an entry of a working copy."""
    cdef object held = <object>entry.value.members
    if type(held) is SortedSet:
        held.difference_update(members)
    else:
        replace_members(entry, members_difference(held, members))


cdef inline bint entry_empty(Entry* entry) noexcept:
    if flags_of(entry) & MEMBERS:
        return members_empty(<object>entry.value.members)
    return entry.value.amount == 0


cdef wide entry_quantity(Entry* entry) noexcept:
    """In thousandths: members are counted, and a shared volume counts once however many use it."""
    cdef unsigned int flags = flags_of(entry)
    if flags & MEMBERS:
        return members_size(<object>entry.value.members) * UNIT
    if not flags & INDIVISIBLE:
        return entry.value.amount
    if flags & SHARED:
        return (<Kind>entry.kind).size
    # Kept just past int64, so that sums of these stay within `wide`.
    return min(<wide>(<Kind>entry.kind).size * entry.value.amount, <wide>INT64_MAX + 1)


cdef inline bint entry_contains(Entry* a, Entry* b) except -1:
    if flags_of(a) & MEMBERS:
        return members_contain(<object>a.value.members, <object>b.value.members)
    return a.value.amount >= b.value.amount


cdef inline bint entry_equals(Entry* a, Entry* b) except -1:
    if not same_kind(a.kind, b.kind):
        return False
    if flags_of(a) & MEMBERS:
        return members_equal(<object>a.value.members, <object>b.value.members)
    return a.value.amount == b.value.amount


cdef uint64_t entry_hash(Entry* entry) except? 0:
    cdef uint64_t kind = (<Kind>(<Kind>entry.kind).identity).hash
    if flags_of(entry) & RANGES:
        return mixed(kind, ranges_hash(<Ranges>entry.value.members))
    if flags_of(entry) & SET:
        return mixed(kind, hash(<object>entry.value.members))
    return mixed(kind, entry.value.amount)


cdef inline Packed new_draft(type cls, Py_ssize_t room):
    cdef void* block
    if has_spare_place(room) and spare_blocks[room] != NULL:
        block = spare_blocks[room]
        spare_blocks[room] = NULL
    else:
        block = PyObject_Malloc(sizeof(Packed) + room * sizeof(Entry))
        if block == NULL:
            raise MemoryError()
    cdef Packed draft = <Packed>as_object(block, cls)
    draft.entries = <Entry*>(<char*>block + sizeof(Packed))
    draft.length = 0
    draft.room = room
    draft.separate = False
    return draft


cdef Packed new_packed(type cls, Py_ssize_t room):
    """An empty draft of Resources, Quantities or Limits."""
    return new_draft(cls, room)


cdef inline void append(Packed draft, PyObject* kind, Value value) noexcept:
    fill_entry(draft.entries + draft.length, kind, value)
    draft.length += 1


cdef inline void append_run(Packed draft, Entry* start, Entry* end) noexcept:
    cdef Entry* out = draft.entries + draft.length
    draft.length += end - start
    while start < end:
        fill_entry(out, start.kind, start.value)
        out += 1
        start += 1


cdef inline void append_members(Packed draft, PyObject* kind, object members) noexcept:
    if not members_empty(members):
        append(draft, kind, members_value(members))


cdef inline Packed trimmed(Packed draft):
    """The finished draft, moved to a smaller block if it would waste much."""
    if draft.room - draft.length <= 8 + (draft.length >> 2):
        return draft
    cdef Packed tight = new_draft(type(draft), draft.length)
    memcpy(tight.entries, draft.entries, draft.length * sizeof(Entry))
    tight.length, draft.length = draft.length, 0
    return tight


cdef Packed working_copy(Packed packed):
    """A draft whose values may be lowered in place, even to nothing, until `squeezed`."""
    cdef Packed draft = new_draft(type(packed), packed.length)
    append_run(draft, packed.entries, packed.entries + packed.length)
    return draft


cdef inline void drop_empty(Packed draft) noexcept:
    cdef Py_ssize_t kept = 0, i
    for i in range(draft.length):
        if entry_empty(draft.entries + i):
            release_entry(draft.entries + i)
        else:
            draft.entries[kept] = draft.entries[i]
            kept += 1
    draft.length = kept


cdef Packed squeezed(Packed draft):
    drop_empty(draft)
    return trimmed(draft)


cdef int adopt(Packed fresh, Packed content) except -1:
    """Fill an object that Python allocated, in its `__cinit__`."""
    fresh.entries = <Entry*>PyMem_Malloc(content.length * sizeof(Entry))
    if fresh.entries == NULL:
        raise MemoryError()
    fresh.separate = True
    fresh.room = content.length
    append_run(fresh, content.entries, content.entries + content.length)


cdef inline Entry* seek_kind(Entry* at, Entry* end, PyObject* kind) noexcept:
    """The first entry that doesn't sort before `kind`, in time logarithmic in the distance."""
    cdef Py_ssize_t step = 1, taken = 0
    while at < end and compare_kinds(at.kind, kind) < 0:
        taken += 1
        if taken > 4:
            step *= 2
            while step > 1 and (step >= end - at or compare_kinds(at[step].kind, kind) >= 0):
                step >>= 1
        at += step
    return at


cdef Py_ssize_t position_of(Packed packed, PyObject* kind) noexcept:
    """Where `kind` is, or -1."""
    cdef Entry* end = packed.entries + packed.length
    cdef Entry* found = seek_kind(packed.entries, end, kind)
    return found - packed.entries if found < end and same_kind(found.kind, kind) else -1


cdef Py_ssize_t name_start(Packed packed, PyObject* plain) noexcept:
    """The first entry of a name; `name_end` gives an empty span if there is none."""
    cdef Py_ssize_t i = 0
    if packed.length > 16:  # the plain kind sorts first among its namesakes
        return seek_kind(packed.entries, packed.entries + packed.length, plain) - packed.entries
    while i < packed.length and plain_of(packed.entries + i) != plain:
        i += 1
    return i


cdef Py_ssize_t name_end(Packed packed, Py_ssize_t start, PyObject* plain) noexcept:
    while start < packed.length and plain_of(packed.entries + start) == plain:
        start += 1
    return start


cdef str type_name(unsigned int flags):
    return ("SCALAR", "RANGES", "SET")[flags & MEMBERS]


cdef int check_types(Packed packed) except -1:
    cdef Entry* entry
    cdef Py_ssize_t i
    for i in range(1, packed.length):
        entry = packed.entries + i
        if (flags_of(entry) ^ flags_of(entry - 1)) & MEMBERS:
            if plain_of(entry) == plain_of(entry - 1):
                raise InvalidResource(
                    f"{shown((<Kind>entry.kind).name)} can't be both "
                    f"{type_name(flags_of(entry - 1))} and {type_name(flags_of(entry))}"
                )


cdef Packed packed_sum(type cls, Packed a, Packed b):
    cdef Entry* left = a.entries
    cdef Entry* right = b.entries
    cdef Entry* left_end = left + a.length
    cdef Entry* right_end = right + b.length
    cdef Packed out = new_draft(cls, a.length + b.length)
    cdef Value total
    cdef int order
    while left < left_end and right < right_end:
        order = compare_kinds(left.kind, right.kind)
        if order < 0:
            append(out, left.kind, left.value)
        elif order > 0:
            append(out, right.kind, right.value)
        elif flags_of(left) & MEMBERS:
            append_members(
                out, left.kind,
                members_union(<object>left.value.members, <object>right.value.members),
            )
        elif add_overflows(left.value.amount, right.value.amount, &total.amount):
            raise overflowed((<Kind>left.kind).name)
        else:
            append(out, left.kind, total)
        left += order <= 0
        right += order >= 0
    append_run(out, left, left_end)
    append_run(out, right, right_end)
    if out.length > max(a.length, b.length):  # else one side had every kind, so types agree
        check_types(out)
    return trimmed(out)


cdef Packed packed_difference(type cls, Packed a, Packed b):
    cdef Entry* left = a.entries
    cdef Entry* right = b.entries
    cdef Entry* left_end = left + a.length
    cdef Entry* right_end = right + b.length
    cdef Packed out = new_draft(cls, a.length)
    cdef int order
    while left < left_end and right < right_end:
        order = compare_kinds(left.kind, right.kind)
        if order < 0:
            append(out, left.kind, left.value)
        elif order > 0:
            pass
        elif flags_of(left) & MEMBERS:
            append_members(
                out, left.kind,
                members_difference(<object>left.value.members, <object>right.value.members),
            )
        elif left.value.amount > right.value.amount:
            append(out, left.kind, amount_value(left.value.amount - right.value.amount))
        elif cls is Limits:
            append(out, left.kind, amount_value(0))
        left += order <= 0
        right += order >= 0
    append_run(out, left, left_end)
    return trimmed(out)


cdef Packed packed_intersection(type cls, Packed a, Packed b):
    cdef Entry* left
    cdef Entry* right = b.entries
    cdef Entry* right_end = right + b.length
    cdef Packed out = new_draft(cls, min(a.length, b.length))
    cdef Py_ssize_t i
    for i in range(a.length):
        left = a.entries + i
        right = seek_kind(right, right_end, left.kind)
        if right == right_end or not same_kind(left.kind, right.kind):
            continue
        if flags_of(left) & MEMBERS:
            append_members(
                out, left.kind,
                members_intersection(<object>left.value.members, <object>right.value.members),
            )
        else:
            append(out, left.kind, amount_value(min(left.value.amount, right.value.amount)))
    return trimmed(out)


cdef bint packed_contains(Packed a, Packed b) except -1:
    cdef Entry* held = a.entries
    cdef Entry* held_end = held + a.length
    cdef Entry* wanted = b.entries
    cdef Entry* wanted_end = wanted + b.length
    while wanted < wanted_end:
        held = seek_kind(held, held_end, wanted.kind)
        if held == held_end or not same_kind(held.kind, wanted.kind):
            return False
        if not entry_contains(held, wanted):
            return False
        held += 1
        wanted += 1
    return True


cdef bint packed_equal(Packed a, Packed b) except -1:
    cdef Py_ssize_t i
    if a.length != b.length:
        return False
    for i in range(a.length):
        if not entry_equals(a.entries + i, b.entries + i):
            return False
    return True


cdef bint packed_compare(Packed a, Packed b, int op) except -1:
    """The six comparisons, by containment."""
    if op == Py_EQ or op == Py_NE:
        return packed_equal(a, b) == (op == Py_EQ)
    if op != Py_GE and op != Py_LE and packed_equal(a, b):
        return False
    return packed_contains(a, b) if op == Py_GE or op == Py_GT else packed_contains(b, a)


cdef Py_hash_t packed_hash(Packed packed) except -1:
    cdef uint64_t state = packed.length
    cdef Py_ssize_t i
    for i in range(packed.length):
        state = mixed(state, entry_hash(packed.entries + i))
    return as_hash(state)
