# Filters. All but `confined` keep whole entries, and return their input if they keep them all.

ctypedef bint (*KindTest)(PyObject* kind, void* argument) noexcept


cdef inline Resources passing(Resources resources, KindTest test, void* argument):
    cdef Entry* entry = resources.entries
    cdef Entry* end = entry + resources.length
    while entry < end and test(entry.kind, argument):
        entry += 1
    if entry == end:
        return resources
    cdef Packed out = new_draft(Resources, resources.length - 1)
    append_run(out, resources.entries, entry)
    entry += 1
    while entry < end:
        if test(entry.kind, argument):
            append(out, entry.kind, entry.value)
        entry += 1
    return <Resources>trimmed(out)


cdef inline bint has_flags(PyObject* kind, void* mask_and_wanted) noexcept:
    cdef unsigned int* flags = <unsigned int*>mask_and_wanted
    return (<Kind>kind).flags & flags[0] == flags[1]


cdef Resources selected(Resources resources, unsigned int mask, unsigned int wanted):
    """The entries whose flags under `mask` are `wanted`."""
    cdef unsigned int[2] flags = [mask, wanted]
    return passing(resources, has_flags, flags)


cdef inline bint is_named(PyObject* kind, void* name) noexcept:
    return compare_text((<Kind>kind).name, <str>name) == 0


cdef inline bint is_reserved_to(PyObject* kind, void* role) noexcept:
    return (<Kind>kind).flags & RESERVED and compare_text((<Kind>kind).traits.role, <str>role) == 0


cdef inline bint is_allocatable_to(PyObject* kind, void* role) noexcept:
    return not (<Kind>kind).flags & RESERVED or within(<str>role, (<Kind>kind).traits.role)


cdef inline bint is_reserved_within(PyObject* kind, void* role) noexcept:
    return (<Kind>kind).flags & RESERVED and within((<Kind>kind).traits.role, <str>role)


cdef inline bint is_allocated_within(PyObject* kind, void* role) noexcept:
    cdef str allocated = (<Kind>kind).traits.allocation_role
    return allocated is not None and within(allocated, <str>role)


cdef Resources filtered(Resources resources, object predicate):
    """The entries that a user's predicate accepts. It sees one copy of each."""
    cdef Packed out = new_draft(Resources, resources.length)
    cdef Entry* entry
    cdef Py_ssize_t i
    for i in range(resources.length):
        entry = resources.entries + i
        if predicate(resource_of(entry.kind, entry.value)):
            append(out, entry.kind, entry.value)
    return resources if out.length == resources.length else <Resources>trimmed(out)


cdef dict grouped(Resources resources, bint by_allocation):
    """Role to Resources, in order of role."""
    cdef dict builders = {}
    cdef Entry* entry
    cdef Traits traits
    cdef Py_ssize_t i
    for i in range(resources.length):
        entry = resources.entries + i
        traits = (<Kind>entry.kind).traits
        role = traits.allocation_role if by_allocation else traits.role
        if role is None:
            raise InvalidResource(f"{described(entry)} has no allocation role")
        if role not in builders:
            builders[role] = new_builder()
        (<Builder>builders[role]).add(entry.kind, entry.value)
    return {role: (<Builder>builders[role]).finish(Resources) for role in sorted(builders)}


cdef str described(Entry* entry):
    return shown(str(resource_of(entry.kind, entry.value)))


cdef Resources confined(Resources resources, tuple names, tuple members):
    """Of each of these plain kinds, only what is among its members, or with None nothing."""
    cdef Packed draft = new_draft(Resources, resources.length)
    cdef Entry* entry
    cdef Py_ssize_t i, k
    for i in range(resources.length):
        entry = resources.entries + i
        for k in range(len(names)):
            if <PyObject*>names[k] == plain_of(entry):
                kept = members[k]
                if kept is not None and members_type(kept) == flags_of(entry) & MEMBERS:
                    kept = members_intersection(<object>entry.value.members, kept)
                    append_members(draft, entry.kind, kept)
                break
        else:
            append(draft, entry.kind, entry.value)
    return <Resources>draft
