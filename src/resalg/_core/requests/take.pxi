# Carving requests out of an offer.


cdef Entry* special_source(Packed offer, Request request, Want want, SpecialWant special) noexcept:
    """The volume, or the disk with the least sufficient room; NULL if there is none."""
    cdef Sources span = sources_of(offer, want)
    cdef Entry* entry = span.start
    cdef Entry* best = NULL
    cdef int64_t rank, room, best_rank = 0, best_room = 0
    cdef bint by_size = type(special) is not ExistingVolume
    while entry < span.end:
        rank = special_rank(entry.kind, request, want, special)
        if rank >= 0 and disk_room(entry) >= (special.amount if by_size else 1):
            room = disk_room(entry) if by_size else 0
            if best == NULL or room < best_room or room == best_room and rank > best_rank:
                best, best_room, best_rank = entry, room, rank
        entry += 1
    return best


cdef inline int64_t special_share(Entry* source, SpecialWant special) noexcept:
    """How much of its source's value a disk or volume want is given."""
    if type(special) is PathDisk:
        return special.amount
    return 1 if flags_of(source) & INDIVISIBLE else source.value.amount


cdef inline bint listed_once(Sources* span) except -1:
    """Whether a name's members are known not to repeat. Among a few, it isn't worth asking."""
    cdef wide listed = 0
    cdef Py_ssize_t count = span.end - span.start, i
    if count <= FEW_TO_SCAN or not flags_of(span.start) & MEMBERS:
        return count == 1
    for i in range(count):
        listed += members_size(<object>span.start[i].value.members)
    return listed == members_size(members_among(span.start, count))


cdef inline int64_t amount_drawn(Entry* source, int64_t* needed) noexcept:
    cdef int64_t share = min(needed[0], source.value.amount)
    needed[0] -= share
    return share


cdef inline object members_drawn(Entry* source, int64_t* needed):
    lowest = members_lowest(<object>source.value.members, needed[0] // UNIT)
    needed[0] -= <int64_t>members_size(lowest) * UNIT
    return lowest


@cython.final
@cython.internal
@cython.freelist(4)
cdef class Carving:
    """An offer being cut up. A want that falls short is noted in `missing`, and the rest go on."""

    cdef Packed rest  # a working copy
    cdef dict missing  # name to thousandths; None while nothing is

    cdef int fall_short(self, Want want, wide amount) except -1:
        if self.missing is None:
            self.missing = {}
        self.missing[want.plain.name] = self.missing.get(want.plain.name, 0) + int_of(amount)

    cdef int hand_out(self, Entry* source, object members, bint alone, Builder taken) except -1:
        """`alone` says that no other entry can list these members."""
        if members_empty(members):
            return 0
        taken.add(source.kind, members_value(members))
        if not alone:
            return withdraw(self.rest, plain_of(source), members)
        return remove_members(source, members)

    cdef int serve_disk(
        self, Request request, Want want, SpecialWant disk, Builder taken
    ) except -1:
        cdef Entry* source = special_source(self.rest, request, want, disk)
        if source == NULL:
            return self.fall_short(want, disk.amount)
        cdef int64_t share = special_share(source, disk)
        if not flags_of(source) & SHARED:
            source.value.amount -= share
        return taken.add_amount(source.kind, share)

    cdef int serve_members(self, Request request, Want want, Builder taken) except -1:
        cdef Sources walk = sources_of(self.rest, want)
        cdef Entry* source = next_source(&walk, request, want)
        cdef wide needed = members_size(want.members)
        cdef bint alone = listed_once(&walk)
        while source != NULL and flags_of(source) & MEMBERS == members_type(want.members):
            common = members_intersection(want.members, <object>source.value.members)
            self.hand_out(source, common, alone, taken)
            needed -= members_size(common)
            if not needed:
                return 0
            source = next_source(&walk, request, want)
        return self.fall_short(want, needed * UNIT)

    cdef int serve_block(self, Request request, Want want, Block block, Builder taken) except -1:
        cdef Sources walk = sources_of(self.rest, want)
        cdef Entry* source = next_source(&walk, request, want)
        while source != NULL and flags_of(source) & RANGES:
            run = ranges_lowest_run(<Ranges>source.value.members, block.size, block.align)
            if run is not None:
                return self.hand_out(source, run, False, taken)
            source = next_source(&walk, request, want)
        return self.fall_short(want, block.amount)

    cdef inline int serve_amount(self, Request request, Want want, Builder taken) except -1:
        cdef Sources walk = sources_of(self.rest, want)
        cdef Entry* source
        cdef int64_t needed = want.amount
        cdef bint alone = listed_once(&walk)
        check_countable(self.rest, want)
        while needed:
            source = next_source(&walk, request, want)
            if source == NULL:
                return self.fall_short(want, needed)
            if flags_of(source) & MEMBERS:
                self.hand_out(source, members_drawn(source, &needed), alone, taken)
            else:
                share = amount_drawn(source, &needed)
                taken.add_amount(source.kind, share)
                source.value.amount -= share

    cdef int serve_particulars(self, tuple requests, tuple takens) except -1:
        """Everything but plain amounts, one step at a time across all the requests.

        Volumes, disks and members never compete, so only blocks have to wait for members.
        """
        cdef list by_size = []
        cdef Request request
        cdef Want want
        for request, taken in zip(requests, takens):
            for want in request.wants:
                if want.members is not None:
                    self.serve_members(request, want, <Builder>taken)
                for special in specials_of(want):
                    size = (<SpecialWant>special).amount
                    by_size.append((-size, len(by_size), request, want, special, taken))
        by_size.sort()
        for _, _, request, want, special, taken in by_size:
            if type(special) is Block:
                self.serve_block(request, want, <Block>special, <Builder>taken)
            else:
                self.serve_disk(request, want, <SpecialWant>special, <Builder>taken)

    cdef int serve_amounts(self, Request request, Builder taken) except -1:
        for want in request.wants:
            self.serve_amount(request, <Want>want, taken)


cdef inline Carving carving_in(Packed draft):
    cdef Carving carving = Carving.__new__(Carving)
    carving.rest = draft
    return carving


cdef inline Carving carving_of(Resources offer):
    return carving_in(working_copy(offer))


cdef inline dict carve(Packed draft, Request request, Builder taken):
    """Serve a request from a working copy, and return what is missing, or None."""
    cdef Carving carving = carving_in(draft)
    if not request.simple:
        carving.serve_particulars((request,), (taken,))
    carving.serve_amounts(request, taken)
    return carving.missing


cdef dict missing_for(Resources offer, Request request):
    return carve(working_copy(offer), request, new_builder())


cdef tuple try_take(Resources offer, Request request):
    """(taken, rest), or None if the request doesn't fit."""
    cdef Builder taken = new_builder()
    cdef Packed rest = working_copy(offer)
    if carve(rest, request, taken) is not None:
        return None
    return taken.finish(Resources), squeezed(rest)


cdef tuple take(Resources offer, Request request):
    cdef tuple parts = try_take(offer, request)
    if parts is None:
        raise refusal(offer, (request,), missing_for(offer, request))
    return parts


cdef inline bint leaves_no_choice(Packed offer, Packed bare) noexcept:
    """Whether the offer has each of these names only as a plain scalar, and enough of it."""
    cdef Entry* entry = offer.entries
    cdef Entry* end = entry + offer.length
    cdef Py_ssize_t k
    for k in range(bare.length):
        entry = seek_kind(entry, end, bare.entries[k].kind)
        if entry == end or entry.kind != bare.entries[k].kind:
            return False
        if entry.value.amount < bare.entries[k].value.amount:
            return False
        entry += 1
        if entry < end and plain_of(entry) == bare.entries[k].kind:
            return False
    return True


cdef Resources take_in_place(Resources draft, Request request):
    """Take a request that is known to fit out of a working copy, which stays a valid value."""
    cdef Entry* entry = draft.entries
    cdef Py_ssize_t k
    if request.bare is not None and leaves_no_choice(draft, request.bare):
        for k in range(request.bare.length):
            entry = seek_kind(entry, draft.entries + draft.length, request.bare.entries[k].kind)
            entry.value.amount -= request.bare.entries[k].value.amount
        drop_empty(draft)
        return request.bare
    cdef Builder taken = new_builder()
    if carve(draft, request, taken) is not None:
        raise AssertionError("a request that fits could not be taken")
    drop_empty(draft)
    return <Resources>taken.finish(Resources)


cdef Resources pieces_for(Resources offer, Request request):
    """What `take` would give, without working out the rest; or None if it isn't that easy.

    The request is known to fit, and the offer lists no member twice.
    """
    if request.bare is not None and leaves_no_choice(offer, request.bare):
        return request.bare
    if not request.simple:
        return None
    cdef Packed pieces = new_draft(Resources, len(request.wants))
    cdef Sources walk
    cdef Entry* source
    cdef int64_t needed
    cdef Py_ssize_t first
    for want in request.wants:
        walk, needed, first = sources_of(offer, <Want>want), (<Want>want).amount, pieces.length
        while needed:
            source = next_source(&walk, request, <Want>want)
            if source == NULL or flags_of(source) & SET or pieces.length - first == FEW_SLOTS:
                return None
            if pieces.length == pieces.room:
                pieces = copy_with_room(<Resources>pieces, pieces.room + 1)
            if flags_of(source) & RANGES:
                append_members(pieces, source.kind, members_drawn(source, &needed))
            else:
                append(pieces, source.kind, amount_value(amount_drawn(source, &needed)))
        if pieces.length - first > 1:
            sort_entries(pieces.entries + first, NULL, pieces.length - first)
    return <Resources>pieces


cdef int convert_sets(Packed draft, type set_type) except -1:
    cdef Py_ssize_t i
    for i in range(draft.length):
        if flags_of(draft.entries + i) & SET:
            replace_members(draft.entries + i, set_type(<object>draft.entries[i].value.members))


cdef tuple take_all(Resources offer, tuple requests):
    cdef tuple takens = tuple([new_builder() for _ in requests])
    cdef Carving carving = carving_of(offer)
    convert_sets(carving.rest, SortedSet)
    carving.serve_particulars(requests, takens)
    for request, taken in zip(requests, takens):
        carving.serve_amounts(<Request>request, <Builder>taken)
    if carving.missing is not None:
        raise refusal(offer, requests, carving.missing)
    convert_sets(carving.rest, frozenset)
    return [(<Builder>taken).finish(Resources) for taken in takens], squeezed(carving.rest)


cdef bint request_fits(Resources offer, Request request) except -1:
    cdef bint fits = True
    cdef Want want
    # No early exit: a fractional count of members is an error whatever else falls short.
    for want in request.wants:
        fits &= want_drawable(offer, request, want) >= want.floor
    if request.simple or not fits:
        return fits
    for want in request.wants:
        if not want.simple and not want_capacity(offer, request, want, 1):
            return False
    return True
