# Whole-cluster readouts that visit every agent.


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
        free, start = NOTHING if agents.is_untouched(slot) else agents.row_at(slot).free, 0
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


cdef inline Resources book_of(Row row, Book book):
    return row.total if book == TOTAL else used_of(row) if book == USED else row.free


cdef dict amount_columns(Agents agents):
    """Name to a (3, slots) array of floats: total, used and free."""
    cdef dict arrays = {}
    cdef Py_ssize_t size = agents.slots(), slot, i
    cdef Packed amounts
    cdef Builder builder
    cdef double* out
    cdef Book book
    for i in range(len(agents.table.kinds)):
        array = arrays[(<Kind?>agents.table.kinds[i]).name] = np.zeros((3, size))
        out = <double*>data_of(array)
        for slot in range(agents.table.size):
            if agents.is_untouched(slot):
                out[slot] = number_of(agents.table.amounts[i][slot])
        array[FREE] = array[TOTAL]
    for slot in range(size):
        if agents.is_untouched(slot):
            continue
        for book in range(3):
            builder = Builder()
            builder.add_quantities(book_of(agents.row_at(slot), book), REVOCABLE)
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
