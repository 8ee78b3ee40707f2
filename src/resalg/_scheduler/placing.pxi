# Giving one task its resources: on an agent that is chosen for it, or where it runs already.
# A start begins at `start_task`, and an adoption at `adopt_on`.

from resalg._core cimport (
    RANGES, Builder, DiskWant, Entry, Kind, Packed, Quantities, Ranges, Request, Resources, Traits,
    Want, confined, drawable, exact_text, flags_of, is_quick_in_place, left_free, matched,
    missing_for, pieces_for, plain_kind, refusal, request_fits, take, take_in_place, try_take,
    with_wants, working_copy,
)
from resalg._ledger cimport (
    MAX_LISTED_DEVICES, WHOLE, Account, AccountBook, Column, Device, Level, Mask, Needs, Row,
    Running, Share, Store, Tasks, View, after_adopting, after_taking, all_devices, counted_book,
    devices_in, devices_of, entry_with, first_lacking, fullest_cell, fullest_with_room,
    has_a_cell_for, key_for, level_of, member_count, minus, needs_of, opened, plus, put_device,
    recounted, shares_by_name, shares_wanted, so_much_of, whole_number, with_more,
)

cdef Policy FIRST_FIT = FirstFit()
cdef Policy BEST_FIT = least_slack(None, 1.0)
cdef Policy SPREAD = least_slack(None, -1.0)
cdef str FIRST_FIT_NAME = "first_fit", BEST_FIT_NAME = "best_fit", SPREAD_NAME = "spread"
cdef dict POLICIES = {FIRST_FIT_NAME: FIRST_FIT, BEST_FIT_NAME: BEST_FIT, SPREAD_NAME: SPREAD}


cdef Policy checked_policy(object policy):
    if policy is FIRST_FIT_NAME:  # a literal in the caller's code is the very same object
        return FIRST_FIT
    if policy is BEST_FIT_NAME or policy is SPREAD_NAME:
        return BEST_FIT if policy is BEST_FIT_NAME else SPREAD
    if isinstance(policy, str):
        found = POLICIES.get(exact_text(policy, "policy"))
        if found is None:
            raise ResourceError(f"policy is first_fit, best_fit or spread, not {shown(policy)}")
        return <Policy>found
    if type(policy) is RandomPolicy:
        return <Policy>policy
    if isinstance(policy, PackBase) and (<PackBase>policy).shapes is not None:
        return packing_for(policy)
    if isinstance(policy, Mapping):
        return least_slack(checked_weights(policy), None)
    return highest_score(policy)


cdef inline Search search_for(Store store, task, Request request, Mask among, bint is_unscored):
    cdef Filter allowed = filter_for(store, task, among)
    cdef Search search = scheduler_of(store).search
    search.allowed, search.plan.needs = allowed, allowed.needs
    search.plan.is_unscored = is_unscored
    search.plan.bind(store.caches().views, request, FINDING)
    return search


cdef inline Choice choose(Store store, task, Request request, Mask among, Policy policy) except *:
    return policy.choose(store, search_for(store, task, request, among, policy is FIRST_FIT))


cdef bint takes(Store store, Py_ssize_t slot, task, Request request) except -1:
    cdef Row row = store.agents.row_at(slot)
    if not request_fits(row.free, request) or first_lacking(row, needs_of(task)) is not None:
        return False
    if not has_a_cell_for(row, request, needs_of(task)):
        return False
    return filter_for(store, task, None).admits(slot)


cdef object refusal_on(Store store, Py_ssize_t slot, task, Request request, Mask among):
    """The error that says why an agent doesn't take a task, or None if it does."""
    cdef Check check = filter_for(store, task, None).first_against(slot)
    cdef Row row = store.agents.row_at(slot)
    cdef Share share
    reason = "not in `among`" if among is not None and not among.has(slot) else None
    if check is None or check.reason.rank > ROOM_RANK:
        if not request_fits(row.free, request):
            return refusal(row.free, (request,), missing_for(row.free, request))
        if (needs := needs_of(task)) is None:
            pass
        elif (share := first_lacking(row, needs)) is not None:
            reason = f"no device has {share.plain.name}:{share.amount / <double>WHOLE:g} free"
        elif not has_a_cell_for(row, request, needs):
            reason = f"it has no cell of {shown(task.within)} with room"
    if reason is None and check is None:
        return None
    agent, reason = shown(store.agents.ids.at(slot)), reason or check.reason.name
    return InsufficientResources(f"the agent {agent} refuses the task: {reason}", Quantities())


cdef inline Choice target(
    Store store, task, Request request, Py_ssize_t on, Mask among, Policy policy
) except *:
    """The slot `on` if it accepts the task, and else an error. With -1, the policy's choice."""
    if on < 0:
        return choose(store, task, request, among, policy)
    error = refusal_on(store, on, task, request, among)
    if error is not None:
        raise error
    return agent_only(on)


cdef inline Resources take_from(Store store, Resources rest, Request request):
    """Out of a working copy, which the request is known to fit."""
    cdef Resources taken = take_in_place(rest, request), parts
    if store.conventions.sum_name is None:
        return taken
    parts = store.conventions.parts_behind(taken, rest)
    return plus(taken, take_in_place(rest, Request(parts.quantities()))) if parts.length else taken


cdef inline Resources free_within(Row row, Level level, tuple cell):
    return row.free if level is None else confined(row.free, level.names, cell)


cdef inline Resources quick_pieces(
    Store store, Py_ssize_t slot, Request request, Level level, tuple cell
):
    """What a request that fits would take, if that can be booked in place; else None."""
    if not store.agents.has_simple_books(slot):
        return None
    cdef Resources taken = pieces_for(free_within(store.agents.row_at(slot), level, cell), request)
    if taken is None or not is_quick_in_place(taken):
        return None
    if store.conventions.draws_on_parts(taken):
        return None
    if taken is request.bare:
        return taken
    return scheduler_of(store).shared_takes.shared(taken, store.tasks.count)


cdef Resources claim_on(Store store, Py_ssize_t slot, Request request):
    cdef Resources taken = quick_pieces(store, slot, request, None, None)
    if taken is not None:
        store.claim_in_place(slot, taken)
        return taken
    cdef Row old = store.agents.row_at(slot)
    cdef Resources rest = <Resources>working_copy(old.free)
    taken = take_from(store, rest, request)
    store.commit(slot, old, after_taking(old, taken, rest, True), False)
    return taken


cdef inline bint is_within_limits(
    Store store, Py_ssize_t slot, task, Resources taken, Account account, bint says_why
) except -1:
    """What a task adds to its account's use is known only once its agent is."""
    if store.accounts is None or account is None and not store.accounts.root.limit.length:
        return True
    cdef AccountBook book = counted_book(store)
    limited = book.past_its_limit(book.root if account is None else account, slot, task, taken)
    if limited is not None and says_why:
        raise book.refusal(limited, slot, task, taken)
    return limited is None


cdef Running start_on(
    Store store, Choice choice, task, Request request, str name, Account account, bint says_why
):
    """The agent accepts the task. Past a limit this gives None, or with `says_why` raises."""
    cdef Py_ssize_t slot = choice.slot
    cdef Resources taken = None
    cdef Needs needs = needs_of(task)
    cdef Level level = None
    cdef tuple cell = None
    if needs is not None and needs.within is not None:
        level = level_of(store.agents.row_at(slot), needs.within)
        cell = level and fullest_cell(store.agents.row_at(slot), request, needs, level)
        if cell is None:
            raise AssertionError("an agent that accepted a task has no cell for it")
    if shares_wanted(task) is None:
        taken = quick_pieces(store, slot, request, level, cell)
    if taken is not None:
        if not is_within_limits(store, slot, task, taken, account, says_why):
            return None
        return store.start_in_place(slot, task, name, taken, account)
    cdef Row old = store.agents.row_at(slot)
    cdef Resources offer = free_within(old, level, cell), rest = <Resources>working_copy(offer)
    taken = take_from(store, rest, request)
    if not is_within_limits(store, slot, task, taken, account, says_why):
        return None
    cdef Row new = after_taking(old, taken, rest, False)
    keys = tuple([
        take_share(store, new, share, level, cell, choice.room if i == choice.share else 0)
        for i, share in enumerate(shares_wanted(task) or ())
    ])
    if level is not None:
        new.free = plus(new.free, minus(old.free, offer))
    return store.start(slot, old, new, task, name, taken, account, keys or None)


cdef object take_share(
    Store store, Row row, Share share, Level level, tuple cell, int64_t preferred_room
):
    """From the fullest device that has the preferred room, or else any room. Returns its key.

    The row is still private, and its `free` is a working copy of what is free in the cell.
    """
    cdef dict devices = devices_in(row, share.plain, level, cell)
    cdef Device device
    key = fullest_with_room(row, share, devices, max(preferred_room, share.amount))
    if key is None and not request_fits(row.free, share.one_device):
        key = fullest_with_room(row, share, devices, share.amount)
    if key is None:
        opening = store.conventions.with_the_sum(share.one_device)
        device = opened(take_from(store, row.free, opening), share.plain)
        key = key_for(row, share.plain, device)
        if row.used is not None:
            row.used = plus(row.used, device.held)
    else:
        device = devices[key]
    put_device(row, share.plain, key, with_more(device, share.amount))
    return key


cdef inline Running start_task(
    Store store, task, Request request, str name, Py_ssize_t on, Mask among, Policy policy,
    Account account,
):
    if store.starts_may_free_room() and type(task) is not Request:
        return start_past_holds(store, task, request, name, on, among, policy, account)
    cdef Choice choice = target(store, task, request, on, among, policy)
    if choice.slot < 0:
        return None
    return start_on(store, choice, task, request, name, account, on >= 0)


# On a large cluster a stop, and the decision after it, wait for some twenty places in memory.
# Asking for them all at the start has them come side by side. Nothing here changes an answer.

cdef Py_ssize_t PREFETCHED_COLUMNS = 8, PREFETCHED_ENTRIES = 4  # the usual names have no more


cdef inline void prefetch_lines(const void* start, int count) noexcept:
    cdef int line
    for line in range(count):
        scan.prefetch(<const char*>start + 64 * line)


cdef inline void prefetch_ranges(Packed held) noexcept:
    """Those of the last few entries, which is all of them with the usual names."""
    cdef Py_ssize_t i
    for i in range(max(held.length - PREFETCHED_ENTRIES, 0), held.length):
        if flags_of(held.entries + i) & RANGES:
            prefetch_lines(held.entries[i].value.members, 2)


cdef inline void prefetch_position(View view, Py_ssize_t position) noexcept:
    """What the columns and trees will write when they catch up with a change there."""
    cdef PyObject* item
    cdef Py_ssize_t i
    for i in range(min(len(view.columns), PREFETCHED_COLUMNS)):
        item = PyList_GET_ITEM(view.columns, i)
        scan.prefetch((<Column>item).amounts + position)
        if (<Column>item).codes != NULL:
            scan.prefetch((<Column>item).codes + position)
    if view.indexes is None:
        return
    for i in range(min(len((<Indexes>view.indexes).trees), LEAST_TREES)):
        item = PyList_GET_ITEM((<Indexes>view.indexes).trees, i)
        if (<ScoreTree>item).nodes != NULL:
            scan.prefetch((<ScoreTree>item).node(position))


cdef inline void prefetch_for_a_stop(Store store, Running running) noexcept:
    cdef Py_ssize_t slot = running.likely_slot
    cdef Tasks tasks = store.tasks
    if slot >= min(store.agents.slots(), tasks.first.length) or running.task is None:
        return
    if running.likely_record >= tasks.room:
        return
    scan.prefetch(tasks.records + running.likely_record)
    scan.prefetch(tasks.bucket_of(running.id))
    scan.prefetch(tasks.first.items + slot)
    scan.prefetch(<PyObject*>running.agent)
    if slot >= store.agents.ids.numbered:
        scan.prefetch(store.agents.ids.names.items + slot - store.agents.ids.numbered)
    prefetch_lines(<PyObject*>running.taken, 3)
    cdef PyObject* row = store.agents.rows.items[slot]
    prefetch_lines(row, 2)
    if store.derived is not None and store.derived.views.base is not None:
        prefetch_position(store.derived.views.base, slot)
    if row != <PyObject*>None:
        prefetch_lines(<PyObject*>(<Row>row).free, 3)
        prefetch_lines(<PyObject*>(<Row>row).total, 2)
        scan.prefetch(tasks.records + max(tasks.records[running.likely_record].previous, 0))
        scan.prefetch(tasks.records + max(tasks.records[running.likely_record].next, 0))
        prefetch_ranges(running.taken)
        prefetch_ranges((<Row>row).free)


# Recording a task that already runs. Nothing is refused for room: what isn't there becomes excess.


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
    cdef Resources of_its_tier = Resources("any{REV}:1" if want.revocable else "any:1")
    cdef Traits traits = (<Kind>of_its_tier.entries.kind).traits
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
