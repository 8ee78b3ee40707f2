# Changing a value in place, which only its one holder may do. The ledger does it to what is free.
#
# A change has two steps. The first makes room and may fail, but leaves the value equal to what it
# was. The second can't fail.

cdef enum:
    FEW_INTERVALS = 4  # each is put in or cut out on its own, so with more a merge is quicker
    SPARE_INTERVALS = 2


cdef Resources copy_with_room(Resources held, Py_ssize_t room):
    cdef Packed draft = new_draft(Resources, max(room, held.length))
    append_run(draft, held.entries, held.entries + held.length)
    return <Resources>draft


cdef bint is_quick_in_place(Resources pieces) noexcept:
    cdef Entry* piece
    cdef Py_ssize_t i
    for i in range(pieces.length):
        piece = pieces.entries + i
        if flags_of(piece) & SET:
            return False
        if flags_of(piece) & RANGES and (<Ranges>piece.value.members).length > FEW_INTERVALS:
            return False
    return True


cdef int make_room_for(Resources held, Resources pieces) except -1:
    """Give each list of ranges that the pieces will change a block of its own, large enough."""
    cdef Entry* entry = held.entries
    cdef Entry* end = held.entries + held.length
    cdef Entry* piece
    cdef Py_ssize_t i, room
    for i in range(pieces.length):
        piece = pieces.entries + i
        if not flags_of(piece) & RANGES:
            continue
        entry = seek_kind(entry, end, piece.kind)
        if entry == end or entry.kind != piece.kind:
            continue
        room = (<Ranges>entry.value.members).length + (<Ranges>piece.value.members).length
        if Py_REFCNT(entry.value.members) > 1 or (<Ranges>entry.value.members).room < room:
            replace_members(entry, ranges_with_room(<Ranges>entry.value.members, room))


cdef Ranges ranges_with_room(Ranges ranges, Py_ssize_t room):
    room += SPARE_INTERVALS + (room >> 3)
    if room > INT32_MAX:
        raise MemoryError()
    cdef void* block = new_ranges_block(room)
    cdef Interval* end = intervals.copy_run(items_in(block), ranges.items, end_of(ranges))
    cdef Ranges copy = sealed_ranges(block, ranges.length, end)
    copy.known_size, copy.room = ranges.known_size, <int32_t>room
    return copy


cdef void subtract_in_place(Resources held, Resources pieces) noexcept:
    """`held` contains the pieces, under the very same kinds."""
    cdef Entry* entry = held.entries
    cdef Entry* piece
    cdef bint has_emptied = False
    cdef Py_ssize_t i
    for i in range(pieces.length):
        piece = pieces.entries + i
        entry = seek_kind(entry, held.entries + held.length, piece.kind)
        if flags_of(piece) & RANGES:
            cut_out(<Ranges>entry.value.members, <Ranges>piece.value.members)
        else:
            entry.value.amount -= piece.value.amount
        has_emptied |= entry_empty(entry)
        entry += 1
    if has_emptied:
        drop_empty(held)


cdef void add_in_place(Resources held, Resources pieces) noexcept:
    """The pieces were subtracted from a value that `held` has the room for."""
    cdef Entry* entry = held.entries
    cdef Entry* end
    cdef Entry* piece
    cdef Py_ssize_t i
    for i in range(pieces.length):
        piece, end = pieces.entries + i, held.entries + held.length
        entry = seek_kind(entry, end, piece.kind)
        if entry == end or not same_kind(entry.kind, piece.kind):
            memmove(entry + 1, entry, (end - entry) * sizeof(Entry))
            fill_entry(entry, piece.kind, piece.value)
            held.length += 1
        elif flags_of(piece) & RANGES:
            put_back(<Ranges>entry.value.members, <Ranges>piece.value.members)
        else:
            entry.value.amount += piece.value.amount
        entry += 1


cdef inline void cut_out(Ranges ranges, Ranges piece) noexcept:
    cdef Py_ssize_t i
    for i in range(piece.length):
        ranges.length += intervals.cut_out(ranges.items, end_of(ranges), piece.items[i])
    if ranges.known_size:
        ranges.known_size -= <uint64_t>ranges_size(piece)


cdef inline void put_back(Ranges ranges, Ranges piece) noexcept:
    cdef Py_ssize_t i
    for i in range(piece.length):
        ranges.length += intervals.put_back(ranges.items, end_of(ranges), piece.items[i])
    if ranges.known_size:
        ranges.known_size += <uint64_t>ranges_size(piece)
