# The messages of InsufficientResources.

cdef Py_ssize_t MAX_LISTED = 8


cdef str listing(list parts, str separator):
    if len(parts) > MAX_LISTED:
        parts = parts[:MAX_LISTED] + [f"and {len(parts) - MAX_LISTED} more"]
    return separator.join(parts)


cdef str printable(str text):
    return text if len(text) <= 60 and text.isprintable() else shown(text)


cdef Quantities missing_quantities(dict missing):
    """Saturated, so that an InsufficientResources never turns into an OverflowError."""
    return <Quantities>amounts_from(
        Quantities, [(name, min(amount, INT64_MAX)) for name, amount in missing.items()]
    )


cdef int64_t best_rank(Entry* entry, Request request, Want want) noexcept:
    """At least 0 if any part of the want may draw on the entry, else the reason why none may."""
    cdef int64_t rank = plain_rank(entry.kind, request.role, request.labels, want.revocable)
    for special in specials_of(want):
        if type(special) is not Block:
            if special_rank(entry.kind, request, want, <SpecialWant>special) >= 0:
                return 0
    return NOT_PLAIN if rank >= 0 and not want.floor else rank


cdef str why_ineligible(Traits traits, int64_t rank):
    if rank == OTHER_TIER:
        return "revocable" if traits.revocable else "not revocable"
    if rank == OTHER_ROLE:
        return f"reserved for {shown(traits.role)}"
    if rank == SET_ASIDE:
        return "in a labelled reservation"
    if traits.volume is not None:
        return "in a persistent volume"
    if traits.source is None:
        return "on the root disk"
    if traits.source.profile is None:
        return f"on a {traits.source.type} disk"
    return f"on a {traits.source.type} disk with profile {shown(traits.source.profile)}"


cdef wide of_use_in(Entry* entry, list asks) except -1:
    """How much of an entry would help, if it could be drawn on."""
    cdef list exact = []
    cdef Want want
    for _, want in asks:
        if want.amount or specials_of(want):
            return entry_quantity(entry)
        if flags_of(entry) & MEMBERS == members_type(want.members):
            exact.append(members_intersection(<object>entry.value.members, want.members))
    return members_size(members_union_all(exact)) * UNIT if exact else 0


cdef str account_of(Resources offer, list asks, object missing):
    """Wanted against available for one name, and what is there but out of reach."""
    cdef Request request
    cdef Want want = asks[0][1]
    cdef Sources span = sources_of(offer, want)
    cdef wide wanted = 0, available = 0
    cdef list particulars = [], members = []
    cdef dict withheld = {}
    cdef int64_t rank
    for _, want in asks:
        wanted += want_quantity(want)
        particulars.extend([repr(special) for special in specials_of(want)])
        if want.members is not None:
            particulars.append(f"exactly {printable(notation.members_text(want.members))}")
    while span.at < span.end:
        rank = OTHER_TIER
        for request, want in asks:
            if rank < 0:
                rank = best_rank(span.at, request, want)
        if rank < 0:
            reason = why_ineligible((<Kind>span.at.kind).traits, rank)
            if amount := int_of(of_use_in(span.at, asks)):
                withheld[reason] = withheld.get(reason, 0) + amount
        elif flags_of(span.at) & MEMBERS:
            members.append(<object>span.at.value.members)
        else:
            available += entry_quantity(span.at)
        span.at += 1
    if members:
        available = members_size(members_union_all(members)) * UNIT

    asked = amount_text(wanted)
    if particulars:
        asked = f"{asked} ({listing(particulars, ', ')})" if wanted else listing(particulars, ", ")
    account = (
        f"{printable(want.plain.name)}: wanted {asked}, available {amount_text(available)}, "
        f"short by {amount_text(wide_of(missing))}"
    )
    notes = [f"{amount_text(wide_of(amount))} more is {why}" for why, amount in withheld.items()]
    return f"{account} ({listing(notes, ', ')})" if notes else account


cdef object refusal(Resources offer, tuple requests, dict missing):
    cdef dict asks = {name: [] for name in sorted(missing)}
    cdef Request request
    cdef Want want
    for request in requests:
        for want in request.wants:
            if want.plain.name in asks:
                asks[want.plain.name].append((request, want))
    accounts = [account_of(offer, asks[name], missing[name]) for name in asks]
    return InsufficientResources("not enough " + "; ".join(accounts), missing_quantities(missing))


cdef object lacking(Resources held, Resources wanted):
    """The error for exact resources that aren't all there."""
    cdef Packed absent = packed_difference(Resources, wanted, held)
    cdef dict missing = {}
    cdef list accounts = []
    cdef Entry* entry
    cdef Py_ssize_t i, found
    for i in range(absent.length):
        entry = absent.entries + i
        name = (<Kind>entry.kind).name
        missing[name] = missing.get(name, 0) + int_of(entry_quantity(entry))
        found = position_of(held, entry.kind)
        there = "none" if found < 0 else entry_text(held.entries + found)
        asked = entry_text(wanted.entries + position_of(wanted, entry.kind))
        accounts.append(f"wanted {asked}, available {there}")
    return InsufficientResources(
        "not enough: " + listing(accounts, "; "), missing_quantities(missing)
    )


cdef str entry_text(Entry* entry):
    text = notation.entry_text(resource_of(entry.kind, entry.value), copies_in(entry))
    text = text if len(text) <= 200 else text[:200] + "..."
    return text if text.isprintable() else repr(text)
