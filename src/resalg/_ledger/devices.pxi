# Shares of a device: the rules for one agent.

from resalg._core cimport (
    MEMBERS, RANGES, RESERVED, REVOCABLE, Entry, Kind, Ranges, Request, Resources, drawable,
    flags_of, int_of, name_end, name_start, packed_contains, plain_kind, with_wants,
)

NO_DEVICES = {}


@cython.no_gc
cdef class Share:
    pass


@cython.no_gc
cdef class Device:
    pass


cdef tuple shares_of(Request request, object parts):
    """`parts` has floats by name, which are whole millionths."""
    cdef list shares = []
    cdef Share share
    for name, part in parts.items():
        share = Share.__new__(Share)
        share.plain = plain_kind(name)
        share.amount = whole_number(round(part * WHOLE), "a share", 1, WHOLE - 1)
        share.one_device = with_wants(request, Request({share.plain.name: 1}).wants)
        shares.append(share)
    return tuple(shares) or None


cdef Device opened(Resources held, Kind plain):
    """A device for one unit of a name, before its first share."""
    cdef Device device = Device.__new__(Device)
    cdef Entry* entry = held.entries + name_start(held, <PyObject*>plain)
    if entry == held.entries + held.length:
        raise damaged()
    if flags_of(entry) & RANGES:
        device.member = (<Ranges>entry.value.members).items.first
    elif flags_of(entry) & MEMBERS:
        device.member = min(<object>entry.value.members)
    device.held, device.is_for_any_role = held, not flags_of(entry) & (RESERVED | REVOCABLE)
    return device


cdef Device with_more(Device old, int64_t amount):
    cdef Device device = Device.__new__(Device)
    device.used, device.held = old.used + amount, old.held
    device.member, device.is_doubled = old.member, old.is_doubled
    device.is_for_any_role = old.is_for_any_role
    return device


cdef int put_device(Row row, Kind plain, object key, Device device) except -1:
    """Into a row that is still private. None closes it."""
    cdef dict by_name = all_devices(row).copy(), devices = devices_of(row, plain).copy()
    devices[key], by_name[plain] = device, devices
    if device is None:
        del devices[key]
        if not devices:
            del by_name[plain]
    row.hardware = hardware_of(by_name, levels_in(row.hardware))


cdef object key_for(Row row, Kind plain, Device device):
    """For one that has just been opened."""
    cdef dict devices = devices_of(row, plain)
    cdef Py_ssize_t index = 0
    if device.member is not None:
        return device.member
    while index in devices:
        index += 1
    return index


cdef inline int64_t room_on(Row row, Device device, Kind plain, str role, tuple labels) except -1:
    """A device that was reserved for a role is only shared within it.

    While more of a count is in use than the agent has, any device may be one that has gone.
    """
    cdef Py_ssize_t i
    if device.is_doubled:
        return 0
    if not (device.is_for_any_role or drawable(device.held, <PyObject*>plain, role, labels, False)):
        return 0
    if row.used is not None and device.member is not None:
        return max(WHOLE - device.used, 0) if packed_contains(row.total, device.held) else 0
    for i in range(0 if row.used is None else device.held.length):
        if not is_all_there(device.held.entries + i, row.total, row.used):
            return 0
    return max(WHOLE - device.used, 0)


cdef inline int64_t room_for(Share share, Row row, Device device) except -1:
    return room_on(row, device, share.plain, share.one_device.role, share.one_device.labels)


cdef int64_t largest_room(Row row, Kind plain, str role, tuple labels) except -1:
    cdef int64_t largest = 0
    if drawable(row.free, <PyObject*>plain, role, labels, False) >= UNIT:
        return WHOLE
    for device in devices_of(row, plain).values():
        largest = max(largest, room_on(row, <Device>device, plain, role, labels))
    return largest


cdef int64_t share_capacity(Row row, Resources free, Share share, dict devices) except -1:
    cdef Request asking = share.one_device
    cdef wide unopened = drawable(free, <PyObject*>share.plain, asking.role, asking.labels, False)
    cdef wide copies = unopened // UNIT * (WHOLE // share.amount)
    for device in devices.values():
        copies += room_for(share, row, <Device>device) // share.amount
    return saturated(copies)


cdef object fullest_with_room(Row row, Share share, dict devices, int64_t least_room):
    """The key of an open device, the lowest of equals; or None."""
    cdef int64_t least = WHOLE, room
    best = None
    for key, device in devices.items():
        room = room_for(share, row, <Device>device)
        if least_room <= room and (room < least or room == least and key < best):
            best, least = key, room
    return best


cdef Row after_leaving(Row row, tuple shares, tuple keys):
    cdef Share share
    cdef Device device
    for share, key in zip(shares, keys):
        device = devices_of(row, share.plain)[key]
        if device.used > share.amount:
            row = changed(row, row.total, row.used, row.free)
            device = with_more(device, -share.amount)
        else:
            row, device = after_freeing(row, device.held), None
        put_device(row, share.plain, key, device)
    return row


cdef int mark_doubled(Row row, list holdings) except -1:
    """In a row that is still private: the devices whose members are among those held whole."""
    cdef Resources whole = Resources.sum(holdings)
    cdef Device device
    for plain, devices in all_devices(row).items():
        for key, device in devices.items():
            is_doubled = entry_with(whole, plain, device.member) != NULL
            row.marks.has_doubles |= is_doubled
            if is_doubled != device.is_doubled:
                device = with_more(device, 0)
                device.is_doubled = is_doubled
                put_device(row, plain, key, device)


cdef inline bint is_among(object member, object members) except -1:
    """Either may be None, and they may be of different sorts."""
    if member is None or members is None or (type(member) is str) == (type(members) is Ranges):
        return False
    if type(members) is not Ranges:
        return member in members
    cdef Interval one
    try:
        one.first = one.last = member
    except OverflowError:
        return False
    cdef const Interval* items = (<Ranges>members).items
    return covers(items, items + (<Ranges>members).length, &one, &one + 1)


cdef Entry* entry_with(Resources held, Kind plain, object member) except? NULL:
    """The first that lists a member, whoever it is reserved for; or NULL."""
    cdef Py_ssize_t start = name_start(held, <PyObject*>plain), i
    for i in range(start, name_end(held, start, <PyObject*>plain)):
        if flags_of(held.entries + i) & MEMBERS:
            if is_among(member, <object>held.entries[i].value.members):
                return held.entries + i
    return NULL


cdef list device_use(Row row, Kind plain):
    """Millionths, in the order that `Cluster.shares` explains."""
    cdef Py_ssize_t start = name_start(row.total, <PyObject*>plain), i
    cdef set members = set()
    count = int_of(tier_quantity(row.total, <PyObject*>plain, False, True) // UNIT)
    if count > MAX_LISTED_DEVICES:
        raise LimitExceeded(f"an agent has more than {MAX_LISTED_DEVICES:,} {shown(plain.name)}")
    for i in range(start, name_end(row.total, start, <PyObject*>plain)):
        if flags_of(row.total.entries + i) & MEMBERS:
            if not flags_of(row.total.entries + i) & REVOCABLE:
                members.update(<object>row.total.entries[i].value.members)
    if members:
        return use_by_member(row, plain, sorted(members))
    return use_by_index(row, plain, count)


cdef list use_by_member(Row row, Kind plain, list members):
    cdef dict devices = devices_of(row, plain)
    cdef Resources used = used_of(row)
    cdef Device device
    cdef bint is_by_number = type(members[-1]) is int and members[-1] < MAX_LISTED_DEVICES
    cdef list use = [0] * (members[-1] + 1 if is_by_number else len(members))
    for place, member in zip(members if is_by_number else range(len(use)), members):
        if (device := devices.get(member)) is not None:
            use[place] = device.used + WHOLE * device.is_doubled
        elif entry_with(used, plain, member) != NULL:
            use[place] = WHOLE
    return use


cdef list use_by_index(Row row, Kind plain, Py_ssize_t count):
    """Devices in use whole have no index, and are shown on the last ones."""
    cdef Py_ssize_t i
    cdef dict shared = {
        key: (<Device>device).used for key, device in devices_of(row, plain).items()
        if (<Device>device).member is None
    }
    cdef list use = [shared.get(i, 0) for i in range(max(count, max(shared, default=-1) + 1))]
    left = FINER * int_of(tier_quantity(used_of(row), <PyObject*>plain, False, True))
    left -= WHOLE * len(shared)
    for i in reversed(range(len(use))):
        if left > 0 and not use[i]:
            use[i] = min(left, WHOLE)
            left -= WHOLE
    return use
