# One agent's books, and the changes to them. headers/agents.pxi says when they are *simple*.

from resalg._core cimport (
    INDIVISIBLE, MEMBERS, REVOCABLE, SHARED, Builder, Entry, Kind, Packed, Piles, Request,
    Resources, Traits, Want, entry_quantity, exact_text, flags_of, int_of, is_missing, lacking,
    left_free, matched, name_end, name_start, packed_contains, packed_difference, plain_of,
    position_of, selected, subtracts_simply, unallocated, wide_of,
)


@cython.no_gc
@cython.freelist(8)
cdef class Row:
    pass


@cython.no_gc
cdef class Hardware:
    pass


cdef Hardware hardware_of(dict devices, tuple levels):
    if not devices and not levels:
        return None
    cdef Hardware hardware = Hardware.__new__(Hardware)
    hardware.devices, hardware.levels = devices, levels
    return hardware


cdef inline Row changed(Row old, Resources total, Resources used, Resources free):
    cdef Row row = Row.__new__(Row)
    row.total, row.used, row.free = total, used, free
    row.claimed, row.attributes, row.taints = old.claimed, old.attributes, old.taints
    row.hardware, row.marks.has_doubles = old.hardware, old.marks.has_doubles
    return row


cdef Row with_books(Row old, Resources total, Resources used):
    cdef bint is_simple = not old.marks.has_doubles and subtracts_simply(total, used)
    return changed(old, total, None if is_simple else used, free_in(total, used))


cdef Row idle_row(Resources total):
    """For a total that subtracts simply."""
    cdef Row row = Row.__new__(Row)
    row.total = row.free = total
    row.taints = ()
    return row


VACANT = idle_row(NOTHING)
VACANT.attributes = {}


cdef Resources coerced(object value, str what):
    if value is None:
        raise wrong_type(what, "Resources", value)
    return <Resources>value if type(value) is Resources else Resources(value)


cdef dict checked_attributes(object attributes):
    if attributes is None:
        return {}
    if type(attributes) is not dict and not isinstance(attributes, Mapping):
        raise wrong_type("attributes", "a mapping", attributes)
    return {
        exact_text(name, "an attribute's name"): attribute_text(value)
        for name, value in attributes.items() if not is_missing(value)
    }


cdef tuple checked_taints(object taints):
    return () if taints is None else normal_taints(taints)


cdef Resources checked_total(object given, Request per_task):
    cdef Resources total = coerced(given, "total")
    cdef Py_ssize_t start
    cdef Want want
    if per_task is None:
        return total
    for want in per_task.wants:
        start = name_start(total, <PyObject*>want.plain)
        if name_end(total, start, <PyObject*>want.plain) == start:
            raise InvalidResource(f"every task needs {shown(want.plain.name)}, but it has none")
    return total


cdef Row new_row(Resources total, Resources claimed, dict attributes, tuple taints):
    cdef Row row = with_books(VACANT, total, claimed)
    row.attributes, row.taints = attributes, taints
    return row


cdef Resources minus(Resources held, Resources less):
    return <Resources>packed_difference(Resources, held, less)


cdef wide tier_quantity(Packed held, PyObject* plain, bint revocable, bint with_members) noexcept:
    """How much there is of a name, whoever it is reserved for."""
    cdef unsigned int mask = REVOCABLE if with_members else REVOCABLE | MEMBERS
    cdef Py_ssize_t i = name_start(held, plain)
    cdef wide total = 0
    while i < held.length and plain_of(held.entries + i) == plain:
        if flags_of(held.entries + i) & mask == (REVOCABLE if revocable else 0):
            total += quantity_of(held.entries + i)
        i += 1
    return total


cdef wide member_count(Resources held) noexcept:
    cdef wide count = 0
    cdef Py_ssize_t i
    for i in range(held.length):
        if flags_of(held.entries + i) & MEMBERS:
            count += entry_quantity(held.entries + i)
    return count


cdef Resources found_in(Resources held, Resources wanted):
    """`wanted` as `held` has it, whatever the allocation roles. Raises if it isn't all there."""
    cdef Resources pieces = matched(wanted, held, False)
    if pieces is None:
        raise lacking(unallocated(held), unallocated(wanted))
    return pieces


cdef Row after_taking(Row old, Resources taken, Resources rest, bint is_anonymous):
    cdef Resources used = None if old.used is None else plus(old.used, taken)
    cdef Row row = changed(old, old.total, used, rest)
    if not is_anonymous:
        row.claimed = claimed_of(old)
    elif old.claimed is not None:
        row.claimed = plus(old.claimed, taken)
    return row


cdef Row after_adopting(Row old, list holdings):
    """With these in use by tasks or devices too, whether or not they were free."""
    cdef Builder builder = Builder()
    cdef wide members = 0
    for held in [used_of(old)] + holdings:
        builder.add_all(<Resources>held)
        members += member_count(<Resources>held)
    cdef Resources used = <Resources>builder.finish(Resources)
    cdef Row row = changed(old, old.total, used, old.free)
    row.claimed = claimed_of(old)
    row.marks.has_doubles |= member_count(used) < members
    return with_books(row, row.total, used)


cdef inline Row after_freeing(Row old, Resources freed):
    """What a task or a device held."""
    if old.used is None:
        return changed(old, old.total, None, plus(old.free, freed))
    return with_books(old, old.total, minus(old.used, freed))


cdef Row after_releasing(Row old, Resources freed):
    cdef Resources before = claimed_of(old)
    cdef Resources by_tasks = NOTHING if old.claimed is None else minus(used_of(old), before)
    cdef Resources claimed = minus(before, found_in(before, freed))
    cdef Resources scalars
    if not packed_contains(old.total, claimed):  # excess may now fit under another allocation role
        scalars = selected(claimed, MEMBERS, 0)
        try:
            claimed = claimed - scalars + matched(scalars, old.total, True)
        except InvalidResource:
            pass  # `update` took a kind away, and its use stays as it is
    cdef Row row = with_books(old, old.total, plus(by_tasks, claimed))
    row.claimed = None if old.claimed is None else claimed
    return row


cdef Resources total_after(Resources total, Resources used, object conversion):
    """An operation is built from an offer, whose allocation role the total may not share."""
    cdef Resources consumed = found_in(free_in(total, used), conversion.consumed)
    cdef Resources converted = conversion.converted
    if in_use := selected(used, SHARED, SHARED) & consumed:
        raise InvalidResource(f"{shown(str(in_use))} is in use")
    if consumed != conversion.consumed or not consumed:
        roles = {item.allocation_role for item, _ in consumed._counted()} or {None}
        if len(roles) > 1:
            raise InvalidResource("what is consumed is spread over several allocation roles")
        role = roles.pop()
        converted = unallocated(converted) if role is None else converted.allocate(role)
    conversion._check_rest(total - consumed)
    return total - consumed + converted


cdef Row after_applying(Row old, tuple conversions):
    cdef Resources total = old.total, in_use = used_of(old)
    if len(conversions) == 1 or has_excess(total, in_use):  # an excess can take from any pile
        for conversion in conversions:
            total = total_after(total, in_use, conversion)
        return with_books(old, total, in_use)
    # A member in use is gone under every role, so each conversion has to see them all.
    cdef Resources scalars = selected(in_use, MEMBERS, 0), members = in_use - scalars
    cdef Piles totals = Piles(old.total), uses = Piles(scalars)
    members = members.to_unreserved().unallocate()
    for conversion in conversions:
        samples = conversion.consumed, conversion.converted
        used = uses.lift(samples)
        totals.put(total_after(totals.lift(samples), used + members, conversion))
        uses.put(used)
    return with_books(old, totals.gathered(), in_use)


cdef inline Difference difference_of(Packed a, Packed b) noexcept:
    cdef Py_ssize_t skipped = a.length if a is b else 0
    return Difference(
        a.entries + skipped, a.entries + a.length, b.entries + skipped, b.entries + b.length,
        NULL, NULL,
    )


cdef inline bint next_difference(Difference* walk) noexcept:
    cdef Py_ssize_t surplus = (walk.before_end - walk.before) - (walk.after_end - walk.after)
    while walk.before < walk.before_end and walk.after < walk.after_end:
        if walk.before.kind != walk.after.kind:
            break
        if walk.before.value.amount != walk.after.value.amount:  # or other members
            surplus = 0
            break
        walk.before += 1
        walk.after += 1
    if walk.before == walk.before_end and walk.after == walk.after_end:
        return False
    walk.gone = walk.before if surplus >= 0 else NULL
    walk.come = walk.after if surplus <= 0 else NULL
    walk.before += surplus >= 0
    walk.after += surplus <= 0
    return True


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
