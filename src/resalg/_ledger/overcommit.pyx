# What is free when more of some kind is in use than the agent has, as after `update`.
#
# The *excess* still runs somewhere, so it takes room from the other kinds of its name. Otherwise
# unreserving `cpus(db):8` under a task would make those same eight cpus free. Ports and other
# members need no charge, since one in use is gone under every role.


cdef inline bint has_another_type(Resources held, Entry* entry) noexcept:
    """Whether `held` has the entry's name as a scalar where that has ranges, or the like."""
    cdef Entry* first = held.entries + name_start(held, plain_of(entry))
    if first == held.entries + held.length or plain_of(first) != plain_of(entry):
        return False
    return (flags_of(first) ^ flags_of(entry)) & MEMBERS


cdef inline bint has_excess(Resources total, Resources used) noexcept:
    cdef Entry* held = total.entries
    cdef Entry* end = total.entries + total.length
    cdef Entry* entry
    cdef Py_ssize_t i
    for i in range(used.length):
        entry = used.entries + i
        if flags_of(entry) & MEMBERS:
            if has_another_type(total, entry):
                return True
            continue
        while held < end and (<Kind>held.kind).identity != (<Kind>entry.kind).identity:
            held += 1  # both are in canonical order
        if held == end or entry.value.amount > held.value.amount and not flags_of(entry) & SHARED:
            return True
    return False


cdef inline bint is_all_there(Entry* entry, Resources total, Resources used) noexcept:
    """For a scalar in use: whether the total covers all the use of its kind, and of its name."""
    cdef Py_ssize_t there = position_of(total, entry.kind), in_use = position_of(used, entry.kind)
    cdef PyObject* plain = plain_of(entry)
    if there < 0 or in_use < 0:
        return False
    if used.entries[in_use].value.amount > total.entries[there].value.amount:
        return False
    return tier_quantity(used, plain, False, False) <= tier_quantity(total, plain, False, False)


cdef Resources overcommit_of(Resources total, Resources used):
    """Any number of tasks may use a shared volume that is there."""
    cdef Resources over = <Resources>packed_difference(Resources, used, total)
    cdef Resources shared = selected(over, SHARED, SHARED)
    return over - shared.filter(total.__contains__) if shared else over


cdef inline Resources free_in(Resources total, Resources used):
    cdef Resources free = left_free(total, used)
    return less_the_excess(free, total, used) if has_excess(total, used) else free


cdef tuple whereabouts(Entry* entry):
    """From the loosest likeness to the closest: the name and tier, the disk, and the volume."""
    cdef Traits traits = (<Kind>entry.kind).traits
    return (
        (<Kind>plain_of(entry), traits.revocable),
        None if traits.source is None else traits.source.key,
        None if traits.volume is None else traits.volume.id,
    )


cdef Resources less_the_excess(Resources free, Resources total, Resources used):
    """The excess is charged to what is most like it first, and then to what is less so."""
    cdef Resources excess = selected(overcommit_of(total, used), MEMBERS, 0)
    cdef Py_ssize_t i
    for i in range(used.length):
        if has_another_type(free, used.entries + i):  # nobody can tell which of it is in use
            free = free - free.named((<Kind>used.entries[i].kind).name)
    owed = Counter()
    for i in range(excess.length):
        owed[whereabouts(excess.entries + i)] += int_of(entry_quantity(excess.entries + i))
    for closeness in (3, 2, 1):
        looser = Counter()
        for place, amount in owed.items():
            looser[place[:closeness]] += amount
        owed = looser
        for is_indivisible in (False, True):
            free = free - charged(free, used, owed, closeness, is_indivisible)
    return free


cdef Resources charged(Resources free, Resources used, owed, int closeness, bint is_indivisible):
    """Pay what is owed from `free`, in its order, which puts the unreserved first."""
    cdef Builder paid = Builder()
    cdef Entry* entry
    cdef Py_ssize_t i
    for i in range(free.length):
        entry = free.entries + i
        if flags_of(entry) & MEMBERS or bool(flags_of(entry) & INDIVISIBLE) != is_indivisible:
            continue
        if flags_of(entry) & SHARED and position_of(used, entry.kind) >= 0:
            continue  # it is in use as itself, so it can't stand for anything else
        place = whereabouts(entry)[:closeness]
        if owed[place] > 0:
            size = (<Kind>entry.kind).size if is_indivisible else 1
            count = entry.value.amount
            if not flags_of(entry) & SHARED:
                count = min(count, (owed[place] + size - 1) // size)
            paid.add_amount(entry.kind, wide_of(count))
            owed[place] = max(owed[place] - size * (1 if flags_of(entry) & SHARED else count), 0)
    return <Resources?>paid.finish(Resources)
