# Traits: a resource's metadata, validated once and interned weakly.

cdef Py_ssize_t MAX_RESERVATIONS = notation.MAX_RESERVATIONS

# Key to address. It holds no reference: a Traits takes itself out when it dies.
cdef dict live_traits = {}


@cython.final
@cython.no_gc
cdef class Traits:
    def __cinit__(self):
        self.reservations = ()

    def __dealloc__(self):
        if self.key is not None:
            del live_traits[self.key]

    def __reduce__(self):
        return reduced(
            "Traits", self.reservations, self.allocation_role, self.revocable, self.shared,
            self.source, self.volume, self.provider_id, self.blank_allocation, self.blank_disk,
            self.disk_wire,
        )


cdef Traits draft_of(Traits traits):
    """A copy to change and then pass to `intern_traits`."""
    cdef Traits draft = Traits.__new__(Traits)
    draft.reservations = traits.reservations
    draft.allocation_role = traits.allocation_role
    draft.source = traits.source
    draft.volume = traits.volume
    draft.provider_id = traits.provider_id
    draft.disk_wire = traits.disk_wire
    draft.revocable = traits.revocable
    draft.shared = traits.shared
    draft.blank_disk = traits.blank_disk
    draft.blank_allocation = traits.blank_allocation
    return draft


cdef int check_stack(tuple reservations) except -1:
    cdef Reservation earlier = None, later
    if len(reservations) > MAX_RESERVATIONS:
        raise LimitExceeded(f"a stack may hold {MAX_RESERVATIONS} reservations")
    for later in reservations:
        if earlier is not None:
            if not later.dynamic:
                raise InvalidResource(
                    f"the reservation for {shown(later.role)} refines another, so must be dynamic"
                )
            if later.role == earlier.role or not within(later.role, earlier.role):
                raise InvalidResource(
                    f"a reservation for {shown(earlier.role)} can be refined only to a role "
                    f"below it, not to {shown(later.role)}"
                )
        earlier = later


cdef unsigned int derive_flags(Traits traits) except? 0:
    cdef DiskSource source = traits.source
    cdef unsigned int flags = REVOCABLE * traits.revocable | SHARED * traits.shared
    if traits.reservations:
        flags |= RESERVED | (LABELLED if (<Reservation>traits.reservations[-1])._pairs else 0)
    if traits.allocation_role is not None or traits.blank_allocation:
        flags |= ALLOCATED
    if traits.blank_disk:
        flags |= DISK_INFO
    if traits.volume is not None:
        flags |= DISK_INFO | VOLUME | INDIVISIBLE
    if source is not None:
        flags |= DISK_INFO | SOURCE
        if source.type in ("MOUNT", "BLOCK") or source.type == "RAW" and source.id is not None:
            flags |= INDIVISIBLE
    return flags


cdef bytes identity_key(Traits traits):
    """Everything that is part of a kind. Unreserved traits sort first, and then go by role."""
    cdef list parts = [(<Reservation>reservation).key for reservation in traits.reservations]
    cdef char[4] switches = [0, traits.revocable, traits.shared, 0]
    switches[3] = traits.blank_allocation + 2 * traits.blank_disk
    parts.append(switches[:4])
    parts.append(b"\0" if traits.source is None else traits.source.key)
    parts.append(key_part(None if traits.volume is None else traits.volume.id))
    parts.append(key_part(traits.provider_id))
    parts.append(key_part(traits.allocation_role))
    return b"".join(parts)


cdef bytes spelling_key(Traits traits):
    """Everything else, or None if there is nothing else."""
    cdef Volume volume = traits.volume
    cdef list wires = [(<Reservation>reservation)._wire for reservation in traits.reservations]
    wires.append(traits.disk_wire)
    wires.append(None if traits.source is None else traits.source._wire)
    wires.append(None if volume is None else volume._wire)
    is_used = volume is not None and volume_fields(volume)[1:] != (None, "RW", None, None)
    if not is_used and not any(wires):
        return None
    cdef list parts = [wire_key(wire) for wire in wires]
    if is_used:
        parts.extend([key_part(field) for field in volume_fields(volume)])
    return b"".join(parts)


cdef Traits without_spelling(Traits traits):
    cdef Traits draft = draft_of(traits)
    cdef DiskSource source = traits.source
    cdef Reservation held
    draft.reservations = tuple([
        held if held._wire is None
        else read_reservation(held.role, held.dynamic, held.principal, held._pairs, None)
        for held in traits.reservations
    ])
    if source is not None and source._wire is not None:
        draft.source = read_source(
            source.type, source._path, source._mount, source.vendor, source.id, source.profile,
            source._pairs, None,
        )
    if traits.volume is not None:
        draft.volume = Volume(traits.volume.id)
    draft.disk_wire = None
    return intern_traits(draft)


cdef Traits intern_traits(Traits draft):
    """Validate a draft and return the one object with its content, which may be the draft."""
    check_stack(draft.reservations)
    if draft.shared and draft.volume is None:
        raise InvalidResource("only a persistent volume can be shared")
    draft.blank_disk &= draft.source is None and draft.volume is None
    draft.blank_allocation &= draft.allocation_role is None
    cdef bytes key = identity_key(draft), spelling = spelling_key(draft)
    if spelling is not None:
        key += spelling
    address = live_traits.get(key)
    if address is None:
        draft.flags = derive_flags(draft)
        draft.role = (<Reservation>draft.reservations[-1]).role if draft.reservations else "*"
        if spelling is not None:
            draft.identity = without_spelling(draft)
        # Allocating may have run a finalizer or another thread that interned the same traits.
        address = live_traits.setdefault(key, PyLong_FromVoidPtr(<void*>draft))
        if PyLong_AsVoidPtr(address) == <void*>draft:
            draft.key = key
    return <Traits>PyLong_AsVoidPtr(address)


cdef inline PyObject* identity_of(Traits traits) noexcept:
    return <PyObject*>traits if traits.identity is None else <PyObject*>traits.identity


cdef tuple checked_reservations(object reservations):
    cdef list stack = []
    if isinstance(reservations, str) or not hasattr(reservations, "__iter__"):
        raise wrong_type("reservations", "a sequence of Reservation", reservations)
    for reservation in reservations:
        if type(reservation) is not Reservation:
            raise wrong_type("a reservation", "a Reservation", reservation)
        stack.append(reservation)
        if len(stack) > MAX_RESERVATIONS:
            break  # enough for check_stack to refuse
    return tuple(stack)


cpdef Traits read_traits(
    reservations, allocation_role, revocable, shared, source, volume, provider_id,
    bint blank_allocation, bint blank_disk, bytes disk_wire,
):
    """Traits from unchecked parts."""
    cdef Traits draft = Traits.__new__(Traits)
    if source is not None and type(source) is not DiskSource:
        raise wrong_type("source", "a DiskSource", source)
    if volume is not None and type(volume) is not Volume:
        raise wrong_type("volume", "a Volume", volume)
    draft.reservations = checked_reservations(reservations)
    draft.allocation_role = None if allocation_role is None else checked_role(allocation_role)
    draft.revocable = checked_flag(revocable, "revocable")
    draft.shared = checked_flag(shared, "shared")
    draft.source = source
    draft.volume = volume
    draft.provider_id = optional_text(provider_id, "a provider id")
    draft.blank_allocation = blank_allocation
    draft.blank_disk = blank_disk
    draft.disk_wire = disk_wire
    return intern_traits(draft)


cdef Traits with_reservations(Traits traits, tuple reservations):
    cdef Traits draft = draft_of(traits)
    draft.reservations = reservations
    return intern_traits(draft)


cdef Traits reserved_traits(Traits unreserved, tuple reservations):
    cdef Traits traits = with_reservations(unreserved, reservations)
    traits.unreserved = unreserved if reservations else None
    return traits


cdef Traits with_allocation(Traits traits, object role):
    cdef Traits draft = draft_of(traits)
    draft.allocation_role = role
    draft.blank_allocation = False
    return intern_traits(draft)


cdef Traits reserved_to(str role):
    """Nothing but a static reservation for `role`, or nothing at all for "*"."""
    if is_star(role):
        return NO_TRAITS
    return with_reservations(NO_TRAITS, (Reservation(role, dynamic=False),))


cdef Traits unreserved_traits(Traits traits):
    if not traits.flags & RESERVED:
        return traits
    if traits.unreserved is None:
        traits.unreserved = with_reservations(traits, ())
    return traits.unreserved


cdef Traits unallocated_traits(Traits traits):
    if not traits.flags & ALLOCATED:
        return traits
    if traits.unallocated is None:
        traits.unallocated = with_allocation(traits, None)
    return traits.unallocated


cdef Traits bare_disk_traits(Traits traits):
    cdef Traits draft = draft_of(traits)
    draft.volume = None
    draft.shared = False
    if draft.source is None and traits.volume is not None:
        draft.disk_wire = None
    return intern_traits(draft)


NO_TRAITS = intern_traits(Traits())
register("Traits", read_traits)
