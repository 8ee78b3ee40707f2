# What visits every agent: readouts of the whole cluster, and independent stores of some of it.

from resalg._core cimport (
    REVOCABLE, Builder, Kind, Packed, Quantities, Resources, drawable, name_end, number_of,
    plain_of,
)


cdef Quantities available_to(Agents agents, str role):
    cdef Builder builder = Builder()
    cdef Py_ssize_t slot, start, k
    cdef PyObject* plain
    cdef Resources free
    cdef wide total
    for k in range(len(agents.table.kinds)):
        total = 0
        for slot in range(agents.table.size):
            total += agents.table.amounts[k][slot] * agents.is_untouched(slot)
        builder.add_amount(<PyObject*>agents.table.kinds[k], total)
    for slot in range(agents.slots()):
        free, start = NOTHING if agents.is_plain_line(slot) else agents.row_at(slot).free, 0
        while start < free.length:
            plain = plain_of(free.entries + start)
            builder.add_amount(plain, drawable(free, plain, role, None, False))
            start = name_end(free, start, plain)
    return <Quantities?>builder.finish(Quantities)


cdef tuple ids_in(Store store):
    cdef Caches caches = store.caches()
    cdef Py_ssize_t slot
    if caches.ids is None:
        caches.ids = tuple([
            store.agents.ids.at(slot) for slot in range(store.agents.slots())
            if not store.agents.is_vacant(slot)
        ])
    return caches.ids


cdef object free_by_slot(Store store, Kind plain):
    cdef Column column = store.caches().views.base_view().column(FreeAmount, plain, False, None)
    amounts = np.empty(store.agents.slots())
    memcpy(data_of(amounts), column.amounts, store.agents.slots() * sizeof(double))
    return amounts


cdef dict amount_columns(Agents agents):
    """Name to a (3, slots) array of floats: total, used and free."""
    cdef dict arrays = {}
    cdef Py_ssize_t size = agents.slots(), slot, book, i
    cdef Packed amounts
    cdef Builder builder
    cdef double* out
    for i in range(len(agents.table.kinds)):
        array = arrays[(<Kind?>agents.table.kinds[i]).name] = np.zeros((3, size))
        out = <double*>data_of(array)
        for slot in range(agents.table.size):
            if agents.is_untouched(slot):
                out[slot] = number_of(agents.table.amounts[i][slot])
        array[FREE] = array[TOTAL]
    for slot in range(size):
        if agents.is_plain_line(slot):
            continue
        row = agents.row_at(slot)
        for book, held in enumerate((row.total, used_of(row), row.free)):
            builder = Builder()
            builder.add_quantities(held, REVOCABLE)
            amounts = builder.finish(Quantities)
            for i in range(amounts.length):
                name = (<Kind>amounts.entries[i].kind).name
                if name not in arrays:
                    arrays[name] = np.zeros((3, size))
                out = <double*>data_of(arrays[name])
                out[book * size + slot] = number_of(amounts.entries[i].value.amount)
        check_interrupt(slot)
    return arrays


cdef dict agent_columns(Store store):
    cdef dict columns = {"id": np.array(ids_in(store), object)}, amounts = {}
    cdef Agents agents = store.agents
    cdef Py_ssize_t slot
    for name, array in sorted(amount_columns(agents).items()):
        for book, values in zip(("total", "used", "free"), array):
            amounts[f"{name}_{book}"] = agents.by_position(values)
    names = dict.fromkeys(agents.attribute_names())
    for name in names:
        key = name
        while key in columns or key in amounts or key != name and key in names:
            key = f"attribute_{key}"
        values = [agents.attribute_at(slot, name) for slot in range(agents.slots())]
        columns[key] = agents.by_position(np.array(values, object))
    return columns | amounts


cdef object device_table(Store store, Kind plain):
    cdef Py_ssize_t slot
    cdef list rows = [
        device_use(store.agents.row_at(slot), plain) for slot in range(store.agents.slots())
        if not store.agents.is_vacant(slot)
    ]
    table = np.zeros((len(rows), max(map(len, rows), default=0)))
    for slot in range(len(rows)):
        table[slot, :len(rows[slot])] = rows[slot]
    return table / WHOLE


cdef Store subset_of(Store store, Ints slots, dict excluded, frozenset known_attributes):
    """An independent store of some occupied slots, which ascend."""
    cdef Store part = Store(store.agents.subset(slots), store.conventions)
    part.tasks, part.next_task_id = store.tasks.subset(slots), store.next_task_id
    part.excluded, part.known_attributes, part.holds = excluded, known_attributes, store.holds
    restore_accounts(part, account_states(store.accounts))
    if store.accounts is not None:  # its tasks may name the root
        book_in(part)
    return part


cdef Store copy_of_store(Store store):
    """It has no vacant slots."""
    return subset_of(store, store.agents.occupied(), store.exclusions(), store.known_attributes)


cdef frozenset attributes_to_remember(Store store):
    cdef Attributes attributes = store.caches().attributes
    if attributes.names is None or attributes.names_at != attributes.attribute_changes:
        names = set(store.agents.attribute_names())
        for _, texts in store.exclusions().values():
            names.update(texts)
        attributes.names = store.known_attributes | names
        attributes.names_at = attributes.attribute_changes
    return attributes.names


cdef int check_attribute(Store store, str name) except -1:
    """A misspelt name would quietly select nothing."""
    cdef frozenset names = attributes_to_remember(store)
    if store.agents.size() and name not in names:
        known = ", ".join(map(shown, sorted(names)[:20])) or "none"
        raise ResourceError(f"no agent has the attribute {shown(name)}; there are: {known}")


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
