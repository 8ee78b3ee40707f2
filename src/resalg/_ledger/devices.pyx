# Implements devices.pxd.

cdef Py_ssize_t MAX_LISTED_DEVICES = 4096  # on one agent, for `Cluster.shares`


@cython.final
@cython.no_gc
@cython.internal
cdef class Share:
    pass


@cython.final
@cython.no_gc
@cython.internal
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


cdef Device new_device(int64_t used, Resources held):
    cdef Device device = Device.__new__(Device)
    device.used, device.held = used, held
    return device


cdef inline tuple devices_of(Row row, Kind plain):
    """By index, with None for one that isn't open."""
    return () if row.devices is None else <tuple>row.devices.get(plain, ())


cdef Device device_at(Row row, Kind plain, Py_ssize_t index):
    cdef tuple devices = devices_of(row, plain)
    return <Device>devices[index] if index < len(devices) else None


cdef inline int64_t room_on(Row row, Device device, Kind plain, str role, tuple labels) noexcept:
    """A device that was reserved for a role is only shared within it.

    While more devices are in use than the agent has, any of them may be one that has gone.
    """
    cdef Py_ssize_t i
    if device is None or not drawable(device.held, <PyObject*>plain, role, labels, False):
        return 0
    for i in range(0 if row.used is None else device.held.length):
        if not is_all_there(device.held.entries + i, row.total, row.used):
            return 0
    return max(WHOLE - device.used, 0)


cdef inline int64_t room_for(Share share, Row row, Device device) noexcept:
    return room_on(row, device, share.plain, share.one_device.role, share.one_device.labels)


cdef int64_t largest_room(Row row, Kind plain, str role, tuple labels) except -1:
    cdef int64_t largest = 0
    if drawable(row.free, <PyObject*>plain, role, labels, False) >= UNIT:
        return WHOLE
    for device in devices_of(row, plain):
        largest = max(largest, room_on(row, <Device>device, plain, role, labels))
    return largest


cdef int64_t share_capacity(Row row, Resources free, Share share) except -1:
    cdef Request asking = share.one_device
    cdef wide unopened = drawable(free, <PyObject*>share.plain, asking.role, asking.labels, False)
    cdef wide copies = unopened // UNIT * (WHOLE // share.amount)
    for device in devices_of(row, share.plain):
        copies += room_for(share, row, <Device>device) // share.amount
    return saturated(copies)


cdef Share first_lacking(Row row, tuple shares):
    if shares is None:
        return None
    for share in shares:
        if not share_capacity(row, row.free, <Share>share):
            return <Share>share
    return None


cdef Py_ssize_t first_closed(tuple devices) except -1:
    return devices.index(None) if None in devices else len(devices)


cdef Py_ssize_t fullest_with_room(Row row, Share share) except -1:
    cdef tuple devices = devices_of(row, share.plain)
    cdef Py_ssize_t best = first_closed(devices), i
    cdef int64_t least = WHOLE, room
    for i in range(len(devices)):
        room = room_for(share, row, <Device>devices[i])
        if share.amount <= room < least:
            best, least = i, room
    return best


cdef dict with_device(Row row, Kind plain, Py_ssize_t index, Device device):
    """A row's `devices` with one replaced."""
    cdef list listed = list(devices_of(row, plain))
    cdef dict devices = {} if row.devices is None else row.devices.copy()
    listed += [None] * (index + 1 - len(listed))
    listed[index] = device
    while listed and listed[-1] is None:
        listed.pop()
    devices[plain] = tuple(listed)
    if not listed:
        del devices[plain]
    return devices or None


cdef Row after_leaving(Row row, tuple shares, tuple indexes):
    cdef Share share
    cdef Device device
    for share, index in zip(shares, indexes):
        device = devices_of(row, share.plain)[index]
        if device.used > share.amount:
            row = changed(row, row.total, row.used, row.free)
            device = new_device(device.used - share.amount, device.held)
        else:
            row, device = after_freeing(row, device.held), None
        row.devices = with_device(row, share.plain, index, device)
    return row


cdef list device_use(Row row, Kind plain):
    """Millionths by index. Devices in use whole have none, and are shown on the last ones."""
    cdef tuple devices = devices_of(row, plain)
    cdef Py_ssize_t i
    count = int_of(tier_quantity(row.total, <PyObject*>plain, False, True) // UNIT)
    if count > MAX_LISTED_DEVICES:
        raise LimitExceeded(f"an agent has more than {MAX_LISTED_DEVICES:,} {shown(plain.name)}")
    cdef list use = [0 if device is None else (<Device>device).used for device in devices]
    left = int_of(tier_quantity(used_of(row), <PyObject*>plain, False, True))
    left = FINER * left - WHOLE * (len(devices) - devices.count(None))
    use += [0] * (count - len(use))
    for i in reversed(range(len(use))):
        if left > 0 and not use[i]:
            use[i] = min(left, WHOLE)
            left -= WHOLE
    return use
