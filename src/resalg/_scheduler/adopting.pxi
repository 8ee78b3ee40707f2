# Recording a task that already runs. Nothing is refused for room: what isn't there becomes excess.

from resalg._core cimport (
    Builder, DiskWant, Entry, Kind, Ranges, Request, Resources, Traits, Want, drawable, exact_text,
    left_free, matched, plain_kind, take, try_take, with_wants,
)
from resalg._ledger cimport (
    MAX_LISTED_DEVICES, Account, Device, Level, Needs, Row, Running, Share, Store, after_adopting,
    all_devices, devices_in, devices_of, entry_with, fullest_cell, fullest_with_room, key_for,
    level_of, member_count, needs_of, opened, plus, put_device, recounted, shares_by_name,
    shares_wanted, so_much_of, whole_number, with_more,
)


cdef Resources spelt_as_in(Resources total, Resources taken):
    """An offer's allocation role may not be the total's. A kind that it lacks stays as it is."""
    try:
        return matched(taken, total, True)
    except InvalidResource:
        return taken


cdef Resources taken_anyway(Row row, Request request, Level level, tuple cell):
    """For each name what is free, and then what others hold too."""
    cdef Builder taken = Builder()
    if (parts := try_take(free_within(row, level, cell), request)) is not None:
        return parts[0]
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
    """The key of each share's device that the caller names, by plain kind."""
    cdef dict keys = {}
    if devices is None:
        return keys
    if not isinstance(devices, Mapping):
        raise wrong_type("devices", "a mapping of name to member or index", devices)
    for name, key in devices.items():
        what = f"the device of {shown(name)}"
        if plain_kind(name) not in shares_by_name(task):
            raise InvalidResource(f"devices names {shown(name)}, but the task has no share of it")
        if isinstance(key, bool) or not (isinstance(key, str) or PyIndex_Check(key)):
            raise wrong_type(what, "a member or an index", key)
        keys[plain_kind(name)] = exact_text(key, what) if isinstance(key, str) else int(key)
    return keys


cdef Resources named_member(Resources total, Kind plain, object key):
    """As the total has it; or None if the name is a count there, and the key an index."""
    cdef Entry* entry = entry_with(total, plain, key)
    cdef Builder held = Builder()
    if entry != NULL:
        members = frozenset([key]) if type(key) is str else Ranges([key])
        held.add_members(plain.name, (<Kind>entry.kind).traits, members)
        return <Resources>held.finish(Resources)
    if type(key) is str or member_count(total.named(plain.name)):
        raise InvalidResource(f"{shown(key)} isn't one of the agent's {shown(plain.name)}")
    whole_number(key, f"the device of {shown(plain.name)}", 0, MAX_LISTED_DEVICES - 1)
    return None


cdef tuple after_adopting_share(
    Store store, Row row, Share share, object key, Level level, tuple cell
):
    """(row, key). Without a key it goes where `start` would put it. The row is still private."""
    cdef Device device
    if key is None:
        key = fullest_with_room(row, share, devices_in(row, share.plain, level, cell), share.amount)
    if key not in devices_of(row, share.plain):
        opening = store.conventions.with_the_sum(share.one_device)
        held = None if key is None else named_member(row.total, share.plain, key)
        held = held or taken_anyway(row, opening, level, cell)
        device = opened(with_parts_behind(store, row, held), share.plain)
        key = key_for(row, share.plain, device) if key is None else key
        if key not in devices_of(row, share.plain):  # else none was free, so it doubles up
            row = after_adopting(row, [device.held])
            put_device(row, share.plain, key, device)
    put_device(row, share.plain, key, with_more(devices_of(row, share.plain)[key], share.amount))
    return row, key


cdef Running adopt_on(
    Store store, Py_ssize_t slot, task, Request request, Resources taken, str name,
    Account account, dict devices,
):
    cdef Row old = store.agents.row_at(slot)
    cdef list keys = []
    cdef Share share
    cdef Needs needs = needs_of(task)
    cdef Level level = None if needs is None else level_of(old, needs.within)
    cdef tuple cell = level and fullest_cell(old, request, needs, level)
    if cell is None:
        level = None
    if taken is None:
        taken = with_parts_behind(store, old, taken_anyway(old, request, level, cell))
    else:
        taken = store.conventions.with_sum_covered(spelt_as_in(old.total, taken))
    cdef Row new = after_adopting(old, [taken])
    for share in shares_wanted(task) or ():
        new, key = after_adopting_share(store, new, share, devices.get(share.plain), level, cell)
        keys.append(key)
    if new.used is not None and all_devices(new):  # a device's member may be held whole too
        new = recounted(new, store.tasks.on(slot), taken)
    running = store.start(slot, old, new, task, name, taken, account, tuple(keys) or None)
    if new.used is not None:  # an excess may have been charged to a volume that is now in use
        store.tell_caches(slot, new, new, True)
    return running
