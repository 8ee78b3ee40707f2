# Rewrites: the same values under other traits, merged where they become alike.

ctypedef Traits (*TraitsChange)(Traits traits, object argument)


cdef Resources rewritten(Resources resources, TraitsChange change, object argument):
    cdef Builder builder = new_builder()
    cdef Traits before = None, after = None
    cdef Entry* entry
    cdef Py_ssize_t i
    for i in range(resources.length):
        entry = resources.entries + i
        if (<Kind>entry.kind).traits is not before:
            before = (<Kind>entry.kind).traits
            try:
                after = change(before, argument)
            except InvalidResource as error:
                raise InvalidResource(f"{described(entry)}: {error}") from None
        builder.add_with_traits(entry, after)
    return <Resources>builder.finish(Resources)


cdef Traits pushing(Traits traits, object reservation):
    return with_reservations(traits, traits.reservations + (reservation,))


cdef Traits popping(Traits traits, object _):
    if not traits.reservations:
        raise InvalidResource("there is no reservation to pop")
    return with_reservations(traits, traits.reservations[:-1])


cdef Traits unreserving(Traits traits, object _):
    return unreserved_traits(traits)


cdef Traits unallocating(Traits traits, object _):
    return unallocated_traits(traits)


cdef inline bint has_flag(Resources resources, unsigned int flag) noexcept:
    cdef Py_ssize_t i
    for i in range(resources.length):
        if flags_of(resources.entries + i) & flag:
            return True
    return False


cdef Resources unallocated(Resources resources):
    return rewritten(resources, unallocating, None) if has_flag(resources, ALLOCATED) else resources


cdef Resources stripped(Resources resources, bint keep_roles):
    cdef Builder builder = new_builder()
    cdef Traits traits
    cdef Kind kind
    cdef Py_ssize_t i
    if not keep_roles:
        builder.add_quantities(resources, MEMBERS)
        return <Resources>builder.finish(Resources)
    for i in range(resources.length):
        kind = <Kind>resources.entries[i].kind
        if not kind.flags & MEMBERS:
            traits = draft_of(reserved_to(kind.traits.role))
            traits.revocable = kind.traits.revocable
            kind = scalar_kind(kind.name, intern_traits(traits), 0)
            builder.add_amount(<PyObject*>kind, entry_quantity(resources.entries + i))
    return <Resources>builder.finish(Resources)


cdef int64_t shrink_entry(Entry* entry, int64_t allowed) noexcept:
    """Cut a working copy's scalar down to `allowed`, and return what is still allowed."""
    cdef int64_t size = (<Kind>entry.kind).size
    if not flags_of(entry) & INDIVISIBLE:
        entry.value.amount = min(entry.value.amount, allowed)
    elif size > allowed:
        entry.value.amount = 0
        return allowed
    elif not flags_of(entry) & SHARED:
        entry.value.amount = min(entry.value.amount, allowed // size)
    return allowed - <int64_t>entry_quantity(entry)


cdef Resources shrunk(Resources resources, Amounts target):
    cdef Packed draft = working_copy(resources)
    cdef Py_ssize_t start, end = 0, found, i
    cdef unsigned int tier
    cdef int64_t allowed
    while end < draft.length:
        start = end
        end = name_end(draft, start, plain_of(draft.entries + start))
        found = position_of(target, plain_of(draft.entries + start))
        if flags_of(draft.entries + start) & MEMBERS or found < 0 and type(target) is Limits:
            continue
        allowed = 0 if found < 0 else target.entries[found].value.amount
        for tier in (RESERVED, 0):
            for i in range(start, end):
                if flags_of(draft.entries + i) & RESERVED == tier:
                    allowed = shrink_entry(draft.entries + i, allowed)
    return <Resources>squeezed(draft)
