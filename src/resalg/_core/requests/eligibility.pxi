# Which entries a request may draw on, and in what order. Taking, counting, explaining a refusal
# and a cluster's columns all ask here.

# A rank below 0 says why an entry is out of reach.
cdef enum:
    OTHER_TIER = -1  # revocable where that isn't wanted, or the reverse
    OTHER_ROLE = -2
    SET_ASIDE = -3  # by labels
    NOT_PLAIN = -4  # a disk with a source or a volume

cdef int64_t LABELS_FIRST = 1LL << 62


cdef inline int64_t role_rank(PyObject* kind, str role, bint revocable) noexcept:
    """Higher ranks are drawn on first. A nearer ancestor has a longer name."""
    if ((<Kind>kind).flags & REVOCABLE != 0) != revocable:
        return OTHER_TIER
    if not (<Kind>kind).flags & RESERVED:
        return 0
    if not is_allocatable_to(kind, <void*>role):
        return OTHER_ROLE
    return len((<Kind>kind).traits.role)


cdef inline int64_t label_rank(PyObject* kind, str role, tuple labels, bint revocable) noexcept:
    cdef int64_t rank = role_rank(kind, role, revocable)
    if rank < 0 or not (<Kind>kind).flags & LABELLED:
        return rank
    if labels is None:
        return SET_ASIDE
    cdef Reservation last = <Reservation>(<Kind>kind).traits.reservations[-1]
    return rank + LABELS_FIRST if carries(last._pairs, labels) else SET_ASIDE


cdef inline int64_t plain_rank(PyObject* kind, str role, tuple labels, bint revocable) noexcept:
    """The rank for an amount, members or a block."""
    cdef int64_t rank = label_rank(kind, role, labels, revocable)
    return NOT_PLAIN if rank >= 0 and (<Kind>kind).flags & (SOURCE | VOLUME) else rank


cdef int64_t special_rank(PyObject* kind, Request request, Want want, SpecialWant special) noexcept:
    """The rank for a disk or a volume, whatever its size."""
    cdef Traits traits = (<Kind>kind).traits
    if type(special) is not ExistingVolume:
        return disk_rank(kind, <DiskWant>special, request.role, request.labels, want.revocable)
    if traits.volume is None or compare_text(traits.volume.id, (<ExistingVolume>special).id):
        return NOT_PLAIN
    return role_rank(kind, request.role, want.revocable)


cdef int64_t disk_rank(
    PyObject* kind, DiskWant disk, str role, tuple labels, bint revocable
) noexcept:
    cdef Traits traits = (<Kind>kind).traits
    if traits.source is None or traits.volume is not None:
        return NOT_PLAIN
    if compare_text(traits.source.type, disk.source_type):
        return NOT_PLAIN
    cdef str offered = traits.source.profile, wanted = disk.profile
    if offered is not wanted:
        if offered is None or wanted is None or compare_text(offered, wanted):
            return NOT_PLAIN
    return label_rank(kind, role, labels, revocable)


cdef inline int64_t disk_room(Entry* entry) noexcept:
    """The size of one disk in a working entry, or 0 if it is used up."""
    if flags_of(entry) & INDIVISIBLE and entry.value.amount:
        return (<Kind>entry.kind).size
    return entry.value.amount


cdef Py_ssize_t list_disks(
    Packed offer, DiskWant like, str role, tuple labels, bint revocable, Disks* out
) noexcept:
    """Write the disks that could serve such a want of any size, and return how many there are.

    `out` has room for an item for each of the offer's entries.
    """
    cdef Py_ssize_t start = name_start(offer, <PyObject*>DISK), count = 0, i
    cdef Entry* entry
    for i in range(start, name_end(offer, start, <PyObject*>DISK)):
        entry = offer.entries + i
        if disk_rank(entry.kind, like, role, labels, revocable) >= 0:
            out[count].room = disk_room(entry)
            out[count].count = entry.value.amount if flags_of(entry) & INDIVISIBLE else 1
            count += 1
    return count


cdef struct Sources:
    # Walks a name's eligible entries from the highest rank down, one pass per rank.
    Entry* start
    Entry* end
    Entry* at
    int64_t rank  # of this pass
    int64_t next_rank  # the highest seen below it


cdef inline Sources sources_of(Packed offer, Want want) noexcept:
    cdef Sources walk
    cdef Py_ssize_t start = name_start(offer, <PyObject*>want.plain)
    walk.start = walk.at = offer.entries + start
    walk.end = offer.entries + name_end(offer, start, <PyObject*>want.plain)
    walk.rank = INT64_MAX if walk.end - walk.start > 1 else -1
    walk.next_rank = -1
    return walk


cdef inline Entry* next_source(Sources* walk, Request request, Want want) noexcept:
    cdef int64_t rank
    while True:
        while walk.at < walk.end:
            rank = plain_rank(walk.at.kind, request.role, request.labels, want.revocable)
            walk.at += 1
            if rank >= 0 and (rank == walk.rank or walk.rank < 0):  # a lone entry needs no order
                return walk.at - 1
            if walk.next_rank < rank < walk.rank:
                walk.next_rank = rank
        if walk.next_rank < 0:
            return NULL
        walk.at, walk.rank, walk.next_rank = walk.start, walk.next_rank, -1


cdef wide drawable(
    Packed offer, PyObject* plain, str role, tuple labels, bint revocable
) except -1:
    """The thousandths of a name that a plain amount could draw on. A member counts once."""
    cdef Entry* entry = offer.entries + name_start(offer, plain)
    cdef Entry* end = offer.entries + offer.length
    cdef wide total = 0
    while entry < end and plain_of(entry) == plain:
        if flags_of(entry) & MEMBERS:
            members = members_from(entry, end, role, labels, revocable)
            return 0 if members is None else members_size(members) * UNIT
        if plain_rank(entry.kind, role, labels, revocable) >= 0:
            total += entry.value.amount
        entry += 1
    return total


cdef inline object members_from(Entry* entry, Entry* end, str role, tuple labels, bint revocable):
    """The eligible members of the name that starts at `entry`, or None."""
    cdef PyObject* plain = plain_of(entry)
    cdef PyObject* first = NULL
    cdef list several = None
    while entry < end and plain_of(entry) == plain:
        if plain_rank(entry.kind, role, labels, revocable) < 0:
            pass
        elif first == NULL:
            first = entry.value.members
        elif several is None:
            several = [<object>first, <object>entry.value.members]
        else:
            several.append(<object>entry.value.members)
        entry += 1
    if several is not None:
        return members_union_all(several)
    return None if first == NULL else <object>first


cdef object drawable_members(Packed offer, PyObject* plain, str role, tuple labels, bint revocable):
    """The members of a name that a request could draw on, or None."""
    cdef Entry* entry = offer.entries + name_start(offer, plain)
    cdef Entry* end = offer.entries + offer.length
    if entry == end or plain_of(entry) != plain or not flags_of(entry) & MEMBERS:
        return None
    return members_from(entry, end, role, labels, revocable)


cdef inline wide want_drawable(Packed offer, Request request, Want want) except -1:
    check_countable(offer, want)
    return drawable(offer, <PyObject*>want.plain, request.role, request.labels, want.revocable)


cdef inline int check_countable(Packed offer, Want want) except -1:
    cdef Py_ssize_t start
    if want.amount % UNIT:
        start = name_start(offer, <PyObject*>want.plain)
        if start < offer.length and flags_of(offer.entries + start) & MEMBERS:
            if plain_of(offer.entries + start) == <PyObject*>want.plain:
                raise InvalidResource(
                    f"{shown(want.plain.name)} is made of members, so the count must be whole, "
                    f"not {amount_text(want.amount)}"
                )


cdef bint draws_within(Request inner, Request outer) noexcept:
    """Whether, for the names both want, all that `inner` may draw on is open to `outer` too."""
    cdef Want a, b
    if inner.labels is not None:
        if outer.labels is None or not carries(inner.labels, outer.labels):
            return False
    for a in inner.wants:
        for b in outer.wants:
            if a.plain is b.plain and a.revocable != b.revocable:
                return False
    return is_star(inner.role) or within(outer.role, inner.role)
