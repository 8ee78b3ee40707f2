# Request: what one task wants, checked and sorted once.


@cython.final
@cython.no_gc
cdef class Want:
    pass


cdef inline tuple specials_of(Want want):
    return want.volumes + want.whole_disks + want.path_disks + want.blocks


cdef wide total_size(tuple specials) noexcept:
    cdef wide total = 0
    for special in specials:
        total += (<SpecialWant>special).amount
    return total


cdef wide want_floor(Want want) noexcept:
    cdef wide members = 0 if want.members is None else members_size(want.members)
    return want.amount + members * UNIT + total_size(want.blocks)


cdef wide want_quantity(Want want) noexcept:
    return want_floor(want) + total_size(want.whole_disks) + total_size(want.path_disks)


cdef tuple in_serving_order(list items, type cls):
    return tuple(sorted([item for item in items if type(item) is cls], key=serving_order))


cdef Want want_of(Kind plain, list items, bint revocable):
    """Combine the amounts, members and special wants of one name. None if they come to nothing."""
    cdef Want want = Want.__new__(Want)
    cdef list members = [], specials = []
    want.plain, want.revocable = plain, revocable
    for item in items:
        if type(item) is int:
            if add_overflows(want.amount, <int64_t>item, &want.amount):
                raise overflowed(plain.name)
        elif isinstance(item, SpecialWant):
            specials.append(item)
        elif not members_empty(item):
            if members and type(item) is not type(members[0]):
                raise InvalidResource(f"{shown(plain.name)} can't be both RANGES and SET")
            members.append(item)
    if plain is GPUS and want.amount % UNIT:
        raise InvalidResource(
            f"gpus:{amount_text(want.amount)} is not a whole number: shares of a device can't be "
            "pooled, since two devices don't hold three shares of 0.6. For part of one device, "
            "use Task(request, shares={'gpus': ...})"
        )
    want.simple = not members and not specials
    want.members = members_union_all(members) if members else None
    want.blocks = want.whole_disks = want.path_disks = want.volumes = ()
    if specials:
        want.blocks = in_serving_order(specials, Block)
        want.whole_disks = in_serving_order(specials, WholeDisk)
        want.path_disks = in_serving_order(specials, PathDisk)
        want.volumes = in_serving_order(specials, ExistingVolume)
    want.floor = saturated(want_floor(want))
    return None if want.simple and want.amount == 0 else want


cdef list named_items(object want):
    """One argument of Request as (name, item) pairs."""
    if isinstance(want, str):
        return read_bare_entries(want, "pass role= or revocable=")
    if type(want) is Block:
        return [((<Block>want).name, want)]
    if type(want) in (WholeDisk, PathDisk, ExistingVolume):
        return [("disk", want)]
    if isinstance(want, Mapping):
        return named_values(want)
    raise wrong_type(
        "a want", "text, a mapping, a Block, WholeDisk, PathDisk or ExistingVolume", want
    )


cdef list named_values(object mapping):
    cdef list pairs = []
    if isinstance(mapping, Amounts):  # exact, where its floats may not be
        return amount_pairs(mapping)
    for name, value in mapping.items():
        name = exact_text(name, "a resource's name")
        pairs.append((name, value_of(name, value)))
    return pairs


cdef Resources bare_amounts(tuple wants):
    cdef Packed bare = new_draft(Resources, len(wants))
    cdef Want want
    for want in wants:
        if want.revocable or not want.simple:
            return None
        append(bare, <PyObject*>want.plain, amount_value(want.amount))
    return <Resources>bare


cdef int set_wants(Request request, tuple wants) except -1:
    """Finish a new request, whose role and labels are set."""
    cdef uint64_t state = mixed(hash(request.role), hash(request.labels))
    cdef Want want
    request.wants = wants
    request.simple = request.monotone = True
    request.has_fraction, request.is_for_any_role = False, is_star(request.role)
    for want in wants:
        request.has_fraction |= want.amount % UNIT != 0
        state = mixed(mixed(state, want.plain.hash), 2 * <uint64_t>want.amount + want.revocable)
        if not want.simple:
            request.simple = False
            request.monotone &= len(want.blocks) < 2 and len(want.path_disks) < 2
            state = mixed(state, hash((want.members, specials_of(want))))
    request.hash = as_hash(state)
    request.bare = bare_amounts(wants)


cdef int prepare(Request request, list pairs, object revocable) except -1:
    cdef dict by_name = {}
    cdef list wants = []
    for name, item in pairs:
        by_name.setdefault(name, []).append(item)
    for name in sorted(by_name):
        want = want_of(plain_kind(name), by_name[name], name in revocable)
        if want is not None:
            wants.append(want)
    return set_wants(request, tuple(wants))


cdef frozenset name_set(object names, str what):
    if isinstance(names, str):
        names = (names,)
    elif not hasattr(names, "__iter__"):
        raise wrong_type(what, "a collection of names", names)
    return frozenset([exact_text(name, "a resource's name") for name in names])


cdef bint wants_equal(Want a, Want b) except -1:
    if a.plain is not b.plain or a.amount != b.amount or a.revocable != b.revocable:
        return False
    return a.simple and b.simple or a.members == b.members and specials_of(a) == specials_of(b)


cdef list request_items(Request request):
    """The (name, item) pairs that `prepare` would turn back into the request."""
    cdef list pairs = []
    cdef Want want
    for want in request.wants:
        for item in (want.amount, want.members) + specials_of(want):
            if item:
                pairs.append((want.plain.name, item))
    return pairs


cdef list revocable_names(Request request):
    return [(<Want>want).plain.name for want in request.wants if (<Want>want).revocable]


@cython.final
@cython.no_gc
cdef class Request:
    """What one task wants, prepared once and reused against any offer or cluster.

    A want is text, a mapping, a Block, WholeDisk, PathDisk or ExistingVolume. A number asks for
    that amount, or for any that many members; a Ranges, list or set asks for exactly those.
    The request draws on what is allocatable to `role`, on revocable resources for just the names
    in `revocable`, and on labelled reservations only if they carry all of `labels`.
    `name` is a label for reports, and no part of `==`.
    """

    def __cinit__(
        self, *wants, role="*", revocable=(), labels=None, name=None, cpus=None, mem=None,
        disk=None, gpus=None, ports=None, ephemeral_ports=None, pods=None, **unknown,
    ):
        cdef list pairs = []
        for keyword in unknown:
            raise TypeError(
                f"Request has no keyword {shown(keyword)}. If that is a resource of your own, "
                f"put it in a mapping: Request({{{shown(keyword)}: ...}})"
            )
        self.role = checked_role(role)
        self.labels = sorted_pairs(labels) or None
        self.name = optional_text(name, "a request's name")
        for want in wants:
            pairs.extend(named_items(want))
        for keyword, value in (
            ("cpus", cpus), ("mem", mem), ("disk", disk), ("gpus", gpus), ("ports", ports),
            ("ephemeral_ports", ephemeral_ports), ("pods", pods),
        ):
            if value is not None:
                pairs.append((keyword, value_of(keyword, value)))
        prepare(self, pairs, name_set(revocable, "revocable"))

    def quantities(self):
        """How much of each name is asked for. An ExistingVolume, of unknown size, adds none."""
        cdef Builder builder = new_builder()
        cdef Want want
        for want in self.wants:
            builder.add_amount(<PyObject*>want.plain, want_quantity(want))
        return builder.finish(Quantities)

    def _names(self):
        return [(<Want>want).plain.name for want in self.wants]

    def _revocable_names(self):
        return revocable_names(self)

    def _named(self, name):
        cdef Request twin = with_wants(self, self.wants)
        twin.name = optional_text(name, "a request's name")
        return twin

    def _split(self):
        """A request for each name alone."""
        return {(<Want>want).plain.name: with_wants(self, (want,)) for want in self.wants}

    def _without(self, frozenset names not None):
        kept = [want for want in self.wants if (<Want>want).plain.name not in names]
        return with_wants(self, tuple(kept))

    def __eq__(self, other):
        if type(other) is not Request:
            return NotImplemented
        cdef Request that = <Request>other
        cdef Py_ssize_t i
        if self.hash != that.hash or len(self.wants) != len(that.wants):
            return False
        for i in range(len(self.wants)):
            if not wants_equal(<Want>self.wants[i], <Want>that.wants[i]):
                return False
        return self.role == that.role and self.labels == that.labels

    def __hash__(self):
        return self.hash

    def __repr__(self):
        items = request_items(self)
        return reprs.request(
            [pair for pair in items if not isinstance(pair[1], SpecialWant)],
            [item for _, item in items if isinstance(item, SpecialWant)],
            self.role, revocable_names(self), self.labels and Labels(self.labels), self.name,
        )

    def __reduce__(self):
        return reduced(
            "Request", request_items(self), self.role, revocable_names(self), self.labels, self.name
        )


def restore_request(items, role, revocable, labels, name):
    wants = [
        item if isinstance(item, SpecialWant)
        else {key: amount_text(stored_amount(item)) if type(item) is int else item}
        for key, item in items
    ]
    return Request(*wants, role=role, revocable=revocable, labels=labels, name=name)


cdef Request as_request(object value, str what):
    if type(value) is not Request:
        raise wrong_type(what, "a Request", value)
    return <Request>value


cdef Request with_wants(Request request, tuple wants):
    cdef Request changed = Request()
    changed.role, changed.labels, changed.name = request.role, request.labels, request.name
    set_wants(changed, wants)
    return changed


cdef Request with_defaults(Request request, Request defaults):
    """The request, plus the wants in `defaults` for names that it doesn't ask for."""
    cdef list wants = []
    cdef Py_ssize_t at = 0
    cdef Want default
    cdef int order
    if defaults is None:
        return request
    for default in defaults.wants:
        order = 1
        while at < len(request.wants):
            order = compare_names(
                <PyObject*>(<Want>request.wants[at]).plain, <PyObject*>default.plain
            )
            if order >= 0:
                break
            wants.append(request.wants[at])
            at += 1
        if order:
            wants.append(default)
    return with_wants(request, tuple(wants) + request.wants[at:])


register("Request", restore_request)
