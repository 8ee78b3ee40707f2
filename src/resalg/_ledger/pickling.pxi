# A store as a pickle holds it, which says nothing of how it is laid out.
# docs/contributing.md describes the format.

from resalg._core cimport (
    MEMBERS, RANGES, Builder, Entry, Kind, Ranges, Resources, Value, as_resources, distinct_items,
    exact_text, flags_of, ranges_from,
)


cdef dict state_of(Store store):
    if store.agents.vacated.length:
        store = copy_of_store(store)
    cdef Agents agents = store.agents
    cdef Table table = agents.table
    cdef Ids ids = agents.ids
    cdef ValueWriter values = ValueWriter()
    cdef list attributes = [], names = [], accounts = []
    cdef dict taints = {}, tasks = {}, devices = {}, task_devices = {}, layouts = {}
    cdef Py_ssize_t slot, i
    cdef Running running
    cdef Row row
    for slot in range(agents.slots()):
        if not agents.is_untouched(slot):
            row = agents.row_at(slot)
            values.write_number(slot)
            values.write(row.total)
            values.write(claimed_of(row))
            attributes.append(row.attributes)
            if row.taints:
                taints[slot] = row.taints
            if all_devices(row):
                devices[slot] = stored_devices(row)
            if levels_in(row.hardware):
                layouts.setdefault(levels_in(row.hardware), []).append(slot)
        check_interrupt(slot)
    for i in range(store.tasks.room):
        if store.tasks.records[i].running != NULL:
            running = store.tasks.at(i)
            values.write_number(running.id)
            values.write_number(store.tasks.records[i].slot)
            values.write_number(tasks.setdefault(id(running.task), (len(tasks), running.task))[0])
            values.write(running.taken)
            names.append(running.name)
            accounts.append(account_of(running))
            if device_keys(running) is not None:
                task_devices[running.id] = dict(running.devices)
        check_interrupt(i)
    return store.conventions.state() | {
        "numbered": ids.numbered if ids.numbers is None else [
            ids.numbers.items[i] for i in range(ids.numbered)
        ],
        "ids": [<str>ids.names.items[i] for i in range(ids.names.length)],
        "table": (*table.books.state(), table.attributes),
        "values": values.state(),
        "attributes": attributes,
        "taints": taints,
        "tasks": [task for _, task in tasks.values()],
        "task names": names,
        "task accounts": accounts if accounts.count(None) < len(accounts) else [],
        "accounts": account_states(store.accounts),
        "devices": devices,
        "cells": [
            ({(<Level?>level).name: (<Level?>level).listed for level in levels}, slots)
            for levels, slots in layouts.items()
        ],
        "task devices": task_devices,
        "next id": store.next_task_id,
        "excluded": store.exclusions(),
        "known attributes": sorted(store.known_attributes),
    }


cdef dict stored_devices(Row row):
    """What each open device holds. How full it is follows from the tasks."""
    return {
        (<Kind?>plain).name: {key: (<Device>each).held for key, each in devices.items()}
        for plain, devices in all_devices(row).items()
    }


cdef tuple restore_shares(Row row, object task, dict keys, dict held):
    """Into a row that is still private. Returns the keys, which format 3 had as indexes only."""
    cdef list found = []
    cdef Device device
    cdef Share share
    for share, key in zip(shares_wanted(task), device_keys_from(task, keys)):
        device = opened(as_resources(held[share.plain.name][key], "a stored device"), share.plain)
        if device.member is None:
            key = whole_number(key, "a stored device", 0, MAX_SLOTS)
        found.append(key if device.member is None else device.member)
        device = devices_of(row, share.plain).get(found[-1], device)
        put_device(row, share.plain, found[-1], with_more(device, share.amount))
    return tuple(found)


cdef Table stored_table(tuple total, tuple used, dict attributes):
    books = Books.from_state(total, used)
    if any([len(values) != books.total.size for values in attributes.values()]):
        raise damaged()
    return Table(books, {
        exact_text(name, "an attribute's name"): texts_of(name, list(values), True)
        for name, values in attributes.items()
    })


cdef Ids stored_ids(object numbered, list names):
    cdef Ids ids = ids_of([exact_text(name, "an agent's id") for name in names])
    if type(numbered) is int:
        ids.numbered = numbered
        return ids
    ids.numbered, ids.numbers, last = len(numbered), Ints(), -1
    for number in numbered:
        if number <= last or number >= MAX_SLOTS:
            raise damaged()
        ids.numbers.append(last := number)
    return ids


cdef Store store_from_state(dict state):
    total, used, texts = state["table"]
    cdef Ids ids = stored_ids(state["numbered"], state["ids"])
    cdef Agents agents = Agents(stored_table(total, used, texts), ids)
    sum_name, parts = state.get("whole"), state.get("parts", ())
    conventions = Conventions(state["per task"], sum_name, parts, state.get("left out", ()))
    cdef Store store = Store(agents, conventions)
    cdef ValueReader values = ValueReader(*state["values"])
    cdef Py_ssize_t count = ids.numbered + ids.names.length, slot = -1
    cdef dict taints = state["taints"]
    cdef dict hardware = {}
    cdef Row row
    for cells, slots in state["cells"]:
        hardware.update(dict.fromkeys(slots, checked_cells(cells)))
    cdef Py_ssize_t size = agents.table.size
    if ids.numbered < 0 or ids.numbered > size or size > count:
        raise damaged()
    agents.rows.reserve(count - size)
    for attributes in state["attributes"]:
        slot = values.read_number(slot + 1, min(agents.slots(), count - 1))
        if attributes is not None or slot >= size:
            attributes = checked_attributes(attributes)
        row = new_row(values.read(), values.read(), attributes, checked_taints(taints.get(slot)))
        row.hardware = hardware.get(slot)
        if state.get("lists use"):  # before format 3; it follows from the tasks
            values.read()
        agents.set_row(slot, row)
        check_interrupt(slot)
    if agents.slots() != count:
        raise damaged()
    store.next_task_id = state["next id"]
    restore_accounts(store, state["accounts"])
    restore_tasks(store, values, state)
    store.known_attributes = frozenset(state["known attributes"])
    store.excluded = {
        exact_text(agent_id, "an agent's id"): (reason, checked_attributes(texts))
        for agent_id, (reason, texts) in state["excluded"].items()
    }
    return store


cdef int restore_tasks(Store store, ValueReader values, dict state) except -1:
    cdef list tasks = state["tasks"], names = state["task names"]
    cdef Py_ssize_t slot
    cdef int64_t task_id
    cdef dict agent_ids = {}  # so that an agent's tasks share one str
    for name, path in zip(names, state["task accounts"] or [None] * len(names), strict=True):
        task_id = values.read_number(0, store.next_task_id - 1)
        slot = values.read_number(0, store.agents.slots() - 1)
        task = checked_task(tasks[values.read_number(0, len(tasks) - 1)], "a stored task")
        if store.tasks.find(task_id) >= 0:
            raise damaged()
        agent_id = agent_ids.setdefault(slot, store.agents.ids.at(slot))
        keys = shares_wanted(task) and restore_shares(
            store.agents.row_at(slot), task, state["task devices"][task_id], state["devices"][slot]
        )
        path = None if path is None else book_in(store).named(exact_text(path, "an account")).path
        extras = extras_of(path, keys)
        running = new_running(task_id, optional_name(name), task, agent_id, values.read(), extras)
        store.enrol(slot, running)
        check_interrupt(task_id)
    for slot in agent_ids:
        store.agents.set_row(slot, recounted(store.agents.row_at(slot), store.tasks.on(slot)))
        check_interrupt(slot)


def state_from_format_1(ids, dict amounts, dict attributes, list books, list others):
    """`ids` is a count if they are "0", "1", ... It and the next two describe the agents that came
    as columns. `books` has (position, total, used) for those of them that had changed, and `others`
    has (id, total, used, attributes) for the remaining agents."""
    cdef ValueWriter values = ValueWriter()
    size = ids if type(ids) is int else len(ids)
    rows = [(slot, total, used, None) for slot, total, used in books]
    rows += [(slot, *other[1:]) for slot, other in enumerate(others, size)]
    for slot, total, used, _ in rows:
        values.write_number(slot)
        for value in (coerced(total, "total"), coerced(used, "used"), NOTHING):
            values.write(value)
    return {
        "numbered": size if type(ids) is int else 0,
        "ids": ([] if type(ids) is int else list(ids)) + [other[0] for other in others],
        "table": (size, amounts, attributes),
        "values": values.state(),
        "attributes": [row[3] for row in rows],
        "taints": {},
        "tasks": [],
        "task names": [],
        "devices": {},
        "task devices": {},
        "next id": 1,
        "known attributes": [],
    }


# Many Resources as a pickle holds them: each kind once, and the rest as little-endian int64.
#
# A value is its number of entries, then for each the index of its kind and its amount or copies;
# for ranges the number of intervals and their bounds; for a set an index among the sets.


@cython.final
cdef class ValueWriter:
    cdef dict kinds  # to their indexes
    cdef list samples  # a Resources of each kind, which pickles in its own format
    cdef list sets
    cdef bytearray words

    def __cinit__(self):
        self.kinds, self.samples, self.sets, self.words = {}, [], [], bytearray()

    cdef inline int64_t* extended(self, Py_ssize_t count) except NULL:
        cdef Py_ssize_t size = len(self.words)
        PyByteArray_Resize(self.words, size + count * sizeof(int64_t))
        return <int64_t*>(PyByteArray_AS_STRING(self.words) + size)

    cdef inline int write_number(self, int64_t number) except -1:
        self.extended(1)[0] = number

    cdef int write(self, Resources value) except -1:
        cdef Entry* entry
        cdef Ranges ranges
        cdef Py_ssize_t i
        self.write_number(value.length)
        for i in range(value.length):
            entry = value.entries + i
            self.write_number(self.index_of(entry))
            if flags_of(entry) & RANGES:
                ranges = <Ranges>entry.value.members
                self.write_number(ranges.length)
                memcpy(self.extended(2 * ranges.length), ranges.items, 16 * ranges.length)
            elif flags_of(entry) & MEMBERS:
                self.write_number(len(self.sets))
                self.sets.append(sorted(<object>entry.value.members))
            else:
                self.write_number(entry.value.amount)

    cdef Py_ssize_t index_of(self, Entry* entry) except -1:
        cdef Builder sample
        index = self.kinds.get(<Kind>entry.kind)
        if index is None:
            sample = Builder()
            sample.add(entry.kind, entry.value)
            index = self.kinds[<Kind>entry.kind] = len(self.samples)
            self.samples.append(sample.finish(Resources))
        return index

    cdef tuple state(self):
        return self.samples, self.sets, bytes(self.words)


@cython.final
cdef class ValueReader:
    # It trusts nothing that it reads.

    cdef list kinds
    cdef list sets
    cdef bytes words
    cdef Py_ssize_t at

    def __cinit__(self, list samples not None, list sets not None, bytes words not None):
        self.kinds, self.sets, self.words = [], sets, words
        for sample in samples:
            if type(sample) is not Resources or (<Resources>sample).length != 1:
                raise damaged()
            self.kinds.append(<Kind>(<Resources>sample).entries.kind)

    cdef inline const int64_t* consumed(self, Py_ssize_t count) except NULL:
        if count > len(self.words) // 8 - self.at:
            raise damaged()
        self.at += count
        return <const int64_t*>PyBytes_AS_STRING(self.words) + self.at - count

    cdef inline int64_t read_number(self, int64_t least, int64_t most) except -1:
        cdef int64_t number = self.consumed(1)[0]
        if not least <= number <= most:
            raise damaged()
        return number

    cdef Resources read(self):
        cdef Py_ssize_t length = self.read_number(0, MAX_SLOTS), count
        cdef Builder builder
        cdef Kind kind
        cdef Value value
        if not length:
            return NOTHING
        builder = Builder()
        for _ in range(length):
            kind = <Kind>self.kinds[self.read_number(0, len(self.kinds) - 1)]
            if kind.flags & RANGES:
                count = self.read_number(1, MAX_SLOTS)
                members = ranges_from(<Interval*>self.consumed(2 * count), count, True)
            elif kind.flags & MEMBERS:
                members = distinct_items(list(self.sets[self.read_number(0, len(self.sets) - 1)]))
            else:
                builder.add_amount(<PyObject*>kind, self.read_number(1, INT64_MAX))
                continue
            if not members:
                raise damaged()
            value.members = <PyObject*>members
            builder.add(<PyObject*>kind, value)
        return <Resources?>builder.finish(Resources)
