# Independent stores of some of the agents.


cdef Store subset_of(Store store, Ints slots, dict excluded, frozenset known_attributes):
    """An independent store of some occupied slots, which ascend."""
    cdef Store part = store_of(store.agents.subset(slots), store.conventions)
    part.tasks, part.next_task_id = store.tasks.subset(slots), store.next_task_id
    part.excluded, part.known_attributes, part.holds = excluded, known_attributes, store.holds
    restore_accounts(part, account_states(store.accounts))
    if store.accounts is not None:  # its tasks may name the root
        book_in(part)
    return part


cdef Store copy_of_store(Store store):
    """It has no vacant slots."""
    return subset_of(store, store.agents.occupied(), store.exclusions(), store.known_attributes)


cdef frozenset attributes_known_to(Store store):
    cdef set names = set(store.agents.attribute_names())
    for _, texts in store.exclusions().values():
        names.update(texts)
    return store.known_attributes | names


cdef frozenset attributes_to_remember(Store store):
    cdef Attributes attributes = store.caches().attributes
    if attributes.names is None or attributes.names_at != attributes.attribute_changes:
        attributes.names = attributes_known_to(store)
        attributes.names_at = attributes.attribute_changes
    return attributes.names


cdef int check_attribute(Store store, str name) except -1:
    """A misspelt name would quietly select nothing."""
    cdef frozenset names = attributes_to_remember(store)
    if store.agents.size() and name not in names:
        known = ", ".join(map(shown, sorted(names)[:20])) or "none"
        raise ResourceError(f"no agent has the attribute {shown(name)}; there are: {known}")
    return 0


cdef Store selection(Store store, Mask mask, dict excluded):
    cdef Ints slots = Ints()
    cdef Py_ssize_t run, slot
    cdef uint64_t bits
    for run in range(mask.runs):
        bits = mask.within(run)
        while bits:
            slot = 64 * run + scan.pop_lowest(&bits)
            if not store.agents.is_vacant(slot):
                slots.append(slot)
    return subset_of(store, slots, excluded, attributes_to_remember(store))


cdef Store having_attributes(Store store, list pairs):
    for name, _ in pairs:
        check_attribute(store, name)
    selector = (tuple([(name, "in", (value,)) for name, value in pairs]),)
    return selection(store, store.caches().attributes.matching(selector, {}), {
        agent_id: why for agent_id, why in store.exclusions().items()
        if all([why[1].get(name) == value for name, value in pairs])
    })


cdef Store without_agents(Store store, set gone):
    cdef dict excluded = store.exclusions()
    cdef Mask kept = new_mask(store.agents.slots(), True)
    for agent_id in gone:
        if excluded.pop(agent_id, None) is None:
            kept.discard(store.agents.slot_of(agent_id))
    return selection(store, kept, excluded)


cdef dict groups_by(Store store, str name):
    """A store for each value, in order of first appearance."""
    cdef Codes column = store.caches().attributes.column(name)
    cdef dict slots = {}, excluded = {}
    cdef Py_ssize_t slot
    check_attribute(store, name)
    for slot in range(store.agents.slots()):
        if not store.agents.is_vacant(slot):
            code = column.codes.items[slot]
            value = None if code == MISSING else column.values[code]
            if value not in slots:
                slots[value] = Ints()
            (<Ints?>slots[value]).append(slot)
    for agent_id, why in store.exclusions().items():
        excluded.setdefault(why[1].get(name), {})[agent_id] = why
    known = attributes_to_remember(store)
    return {
        value: subset_of(store, slots[value], excluded.get(value, {}), known) for value in slots
    }
