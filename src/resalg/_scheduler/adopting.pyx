# Recording a task that already runs. Nothing is refused for room: what isn't there becomes excess.


cdef Resources spelt_as_in(Resources total, Resources taken):
    """An offer's allocation role may not be the total's. A kind that it lacks stays as it is."""
    try:
        return matched(taken, total, True)
    except InvalidResource:
        return taken


cdef Resources taken_anyway(Row row, Request request):
    """For each name what is free, and then what others hold too."""
    cdef Builder taken = Builder()
    if request_fits(row.free, request):
        return take(row.free, request)[0]
    for want in request.wants:
        taken.add_all(one_name_anyway(row, with_wants(request, (want,)), want))
    return <Resources>taken.finish(Resources)


cdef Resources one_name_anyway(Row row, Request part, Want want):
    cdef wide free = 0
    if (parts := try_take(row.free, part)) is not None:
        return parts[0]
    if (parts := try_take(row.total, part)) is None:
        return beyond_the_total(row, want)
    if want.simple:
        free = drawable(row.free, <PyObject*>want.plain, part.role, part.labels, want.revocable)
    if not free:
        return parts[0]
    first = take(row.free, so_much_of(part, want, free))[0]
    return first + take(left_free(row.total, first), so_much_of(part, want, want.amount - free))[0]


cdef Resources beyond_the_total(Row row, Want want):
    cdef Builder taken = Builder()
    cdef Traits traits = traits_of_tier(want)
    cdef bint has_members = member_count(row.total.named(want.plain.name)) > 0
    if want.blocks or want.volumes or want.amount and (has_members or want.members is not None):
        raise InvalidResource(
            f"the agent doesn't have the {shown(want.plain.name)} that the task asks for, "
            "so `taken` must say which it holds"
        )
    if want.members is not None:
        taken.add_members(want.plain.name, traits, want.members)
    taken.add_scalar(want.plain.name, traits, want.amount, 1)
    for disk in want.whole_disks + want.path_disks:
        taken.add_scalar(want.plain.name, traits, (<DiskWant?>disk).amount, 1)
    return <Resources>taken.finish(Resources)


cdef Traits traits_of_tier(Want want):
    cdef Resources sample = Resources("any{REV}:1" if want.revocable else "any:1")
    return (<Kind>sample.entries.kind).traits


cdef Resources with_parts_behind(Store store, Row row, Resources taken):
    cdef Resources parts = store.conventions.parts_behind(taken, left_free(row.free, taken))
    return store.conventions.with_sum_covered(plus(taken, parts))


cdef dict checked_devices(object task, object devices):
    """The index of each share's device that the caller names, by plain kind."""
    cdef dict indexes = {}
    if devices is None:
        return indexes
    if not isinstance(devices, Mapping):
        raise wrong_type("devices", "a mapping of name to index", devices)
    for name, index in devices.items():
        if plain_kind(name) not in shares_by_name(task):
            raise InvalidResource(f"devices names {shown(name)}, but the task has no share of it")
        index = whole_number(index, f"the device of {shown(name)}", 0, MAX_LISTED_DEVICES - 1)
        indexes[plain_kind(name)] = index
    return indexes


cdef Running adopt_on(
    Store store, Py_ssize_t slot, task, Request request, Resources taken, str name,
    Account account, dict devices,
):
    cdef Row old = store.agents.row_at(slot)
    cdef list indexes = []
    cdef Share share
    cdef Device device
    if taken is None:
        taken = with_parts_behind(store, old, taken_anyway(old, request))
    else:
        taken = store.conventions.with_sum_covered(spelt_as_in(old.total, taken))
    cdef Row new = after_adopting(old, [taken])
    for share in shares_wanted(task) or ():
        index = devices[share.plain] if share.plain in devices else fullest_with_room(new, share)
        if (device := device_at(new, share.plain, index)) is None:
            held = taken_anyway(new, store.conventions.with_the_sum(share.one_device))
            device = new_device(0, with_parts_behind(store, new, held))
            new = after_adopting(new, [device.held])
        device = new_device(device.used + share.amount, device.held)
        new.devices = with_device(new, share.plain, index, device)
        indexes.append(index)
    running = store.start(slot, old, new, task, name, taken, account, tuple(indexes) or None)
    if new.used is not None:  # an excess may have been charged to a volume that is now in use
        store.tell_caches(slot, new, new, True)
    return running
