# Finding one Resources in another when part of the kind doesn't matter.

cdef enum:
    FEW_TO_SCAN = 16  # up to this many entries, scanning beats building an index


cdef int move_between(Entry* wanted, Entry* held, Builder found) except -1:
    """Move as much as both working entries have into `found`, under the kind that is held."""
    cdef int64_t amount
    if not flags_of(wanted) & MEMBERS:
        amount = min(wanted.value.amount, held.value.amount)
        wanted.value.amount -= amount
        held.value.amount -= amount
        return found.add_amount(held.kind, amount)
    common = members_intersection(<object>wanted.value.members, <object>held.value.members)
    if not members_empty(common):
        found.add(held.kind, members_value(common))
        replace_members(wanted, members_difference(<object>wanted.value.members, common))
        replace_members(held, members_difference(<object>held.value.members, common))


cdef inline PyObject* loose_traits(Entry* entry, TraitsChange loosen) except NULL:
    """Borrowed: the entry's traits keep their looser forms alive."""
    return identity_of(loosen((<Kind>entry.kind).traits, None))


cdef inline bint alike(Entry* a, Entry* b, TraitsChange loosen) except -1:
    return (
        plain_of(a) == plain_of(b) and not (flags_of(a) ^ flags_of(b)) & MEMBERS
        and (<Kind>a.kind).size == (<Kind>b.kind).size
        and loose_traits(a, loosen) == loose_traits(b, loosen)
    )


cdef tuple likeness(Entry* entry, TraitsChange loosen, str role):
    """A key shared by the entries that are `alike` and, if it is given, have a role."""
    cdef Kind kind = <Kind>entry.kind
    traits = <object>loose_traits(entry, loosen)
    return kind.name, kind.flags & MEMBERS, kind.size, traits, role


cdef dict index_by_likeness(Packed held, TraitsChange loosen):
    """Likeness to positions, last first, so that those used up can be popped."""
    cdef dict index = {}
    cdef Py_ssize_t i
    for i in reversed(range(held.length)):
        for role in ((<Kind>held.entries[i].kind).traits.role, None):
            index.setdefault(likeness(held.entries + i, loosen, role), []).append(i)
    return index


cdef int draw_on_role(Entry* wanted, Packed held, dict index, str role, Builder found) except -1:
    """Draw on the entries that are like `wanted` and have `role`, or any role if it is None."""
    cdef Entry* entry
    cdef Py_ssize_t i
    if index is None:
        for i in range(held.length):
            entry = held.entries + i
            if alike(wanted, entry, unreserving):
                if role is None or role == (<Kind>entry.kind).traits.role:
                    move_between(wanted, entry, found)
        return 0
    return draw_on(wanted, held, index.get(likeness(wanted, unreserving, role), []), found)


cdef int draw_on(Entry* wanted, Packed held, list positions, Builder found) except -1:
    """Draw on one list of an index, and drop from it the entries that are used up."""
    cdef Entry* entry
    cdef Py_ssize_t i = len(positions)
    while i > 0 and not entry_empty(wanted):
        i -= 1
        entry = held.entries + <Py_ssize_t>positions[i]
        move_between(wanted, entry, found)
        if entry_empty(entry):
            del positions[i]


cdef Resources find_in(Resources resources, Resources targets):
    cdef Packed held = working_copy(resources), sought = working_copy(targets)
    cdef bint is_large = min(held.length, sought.length) > FEW_TO_SCAN
    cdef dict index = index_by_likeness(held, unreserving) if is_large else None
    cdef Builder found = new_builder()
    cdef Entry* wanted
    cdef Py_ssize_t i
    for i in range(sought.length):
        wanted = sought.entries + i
        for role in ((<Kind>wanted.kind).traits.role, "*", None):
            if not entry_empty(wanted):
                draw_on_role(wanted, held, index, role, found)
        if not entry_empty(wanted):
            return None
    return <Resources>found.finish(Resources)


cdef Resources matched(Resources wanted, Resources held, bint overflow):
    """`wanted` under the allocation roles that `held` has it under.

    What is not there gives None or, with `overflow`, is put down to a kind that is there.
    """
    if not has_flag(held, ALLOCATED):
        wanted = unallocated(wanted)
    if packed_contains(held, wanted):  # only a volume can be spelt otherwise than it is held
        return held & wanted if has_flag(wanted, VOLUME) else wanted
    cdef Packed left = working_copy(held), sought = working_copy(wanted)
    cdef Builder found = new_builder()
    cdef Entry* entry
    cdef Py_ssize_t i, j, home
    cdef dict index = None, homes = None
    for i in range(sought.length):
        j = position_of(left, sought.entries[i].kind)
        if j >= 0:
            move_between(sought.entries + i, left.entries + j, found)
    for i in range(sought.length):
        entry = sought.entries + i
        if entry_empty(entry):
            continue
        if index is None:
            index = index_by_likeness(left, unallocating)
            homes = {key: positions[-1] for key, positions in index.items()}
        key = likeness(entry, unallocating, None)
        draw_on(entry, left, index.get(key, []), found)
        if entry_empty(entry):
            continue
        if not overflow:
            return None
        home = position_of(left, entry.kind)
        home = homes.get(key, -1) if home < 0 else home
        if home < 0:
            raise InvalidResource(f"{described(entry)} is in use, but the total has no such kind")
        found.add(left.entries[home].kind, entry.value)
    return <Resources>found.finish(Resources)


cdef int withdraw(Packed draft, PyObject* plain, object members) except -1:
    """Take members out of a working copy under every role, so none is handed out twice."""
    cdef Py_ssize_t start = name_start(draft, plain), i
    cdef Entry* entry
    for i in range(start, name_end(draft, start, plain)):
        entry = draft.entries + i
        if flags_of(entry) & MEMBERS == members_type(members):
            if members_overlap(<object>entry.value.members, members):
                remove_members(entry, members)


cdef Resources left_free(Resources total, Resources used):
    """`total - used`, but a member in use is gone under every role and a shared volume stays."""
    cdef Resources spent = selected(used, SHARED | MEMBERS, 0)
    if not used.length:
        return total
    cdef Packed free = packed_difference(Resources, total, spent)
    cdef Py_ssize_t start, end = 0
    cdef PyObject* plain
    if spent is used:
        return <Resources>free
    while end < used.length:
        start, plain = end, plain_of(used.entries + end)
        end = name_end(used, start, plain)
        if flags_of(used.entries + start) & MEMBERS:
            withdraw(free, plain, members_among(used.entries + start, end - start))
    return <Resources>squeezed(free)


cdef bint subtracts_simply(Resources total, Resources used) except -1:
    """Whether `left_free` is just `total - used`, now and whatever of it is taken or given back."""
    cdef Entry* entry
    cdef Py_ssize_t i = 0, end
    cdef wide listed
    while i < total.length:
        entry, end = total.entries + i, name_end(total, i, plain_of(total.entries + i))
        if flags_of(entry) & MEMBERS and end - i > 1:
            listed = wide_quantity_in(total, i, end)
            if listed != members_size(members_among(entry, end - i)) * UNIT:
                return False
        i = end
    return is_unshared_and_unspelt(total) and is_unshared_and_unspelt(used) and (
        packed_contains(total, used)
    )


cdef inline bint is_unshared_and_unspelt(Packed packed) noexcept:
    cdef Entry* entry
    cdef Py_ssize_t i
    for i in range(packed.length):
        entry = packed.entries + i
        if flags_of(entry) & SHARED or (<Kind>entry.kind).identity != entry.kind:
            return False
    return True


cdef object members_among(Entry* entries, Py_ssize_t count):
    """The union of one name's members."""
    if count == 1:
        return <object>entries.value.members
    return members_union_all([<object>entries[i].value.members for i in range(count)])
