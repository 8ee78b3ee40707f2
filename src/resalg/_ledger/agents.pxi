# Who is in each slot, and under which id.


@cython.no_gc
cdef class Ids:
    def __cinit__(self):
        self.names = Objects()

    def __dealloc__(self):
        PyMem_Free(self.cells)

    cdef inline str at(self, Py_ssize_t slot):
        if slot >= self.numbered:
            return <str>self.names.items[slot - self.numbered]
        return f"{self.number_at(slot)}"

    cdef inline Py_ssize_t number_at(self, Py_ssize_t slot) noexcept:
        return slot if self.numbers is None else self.numbers.items[slot]

    cdef inline int32_t* cell_of(self, str agent_id) noexcept:
        cdef size_t place = text_hash(agent_id) & self.mask
        cdef PyObject* name
        while self.cells[place]:
            name = self.names.items[self.cells[place] - 1]
            if name == <PyObject*>agent_id or compare_text(<str>name, agent_id) == 0:
                break
            place = (place + 1) & self.mask
        return self.cells + place

    cdef int reserve(self, Py_ssize_t more) except -1:
        cdef size_t count = 8, needed = 2 * (self.names.length + more)
        cdef int32_t* cells
        cdef Py_ssize_t i
        self.names.reserve(more)
        if self.cells == NULL or needed > self.mask + 1:
            while count < needed:
                count *= 2
            cells = <int32_t*>zeroed(count, sizeof(int32_t))
            PyMem_Free(self.cells)
            self.cells, self.mask = cells, count - 1
            for i in range(self.names.length):
                self.cell_of(<str>self.names.items[i])[0] = <int32_t>(i + 1)

    cdef Py_ssize_t find(self, str agent_id) except -2:
        """A slot, or -1."""
        if self.cells == NULL:
            self.reserve(0)
        cdef Py_ssize_t found = self.cell_of(agent_id)[0]
        if found:
            return self.numbered + found - 1
        if not (self.numbered and len(agent_id) <= 10 and agent_id.isascii()):
            return -1
        if not agent_id.isdigit() or agent_id[0] == "0" and len(agent_id) > 1:
            return -1
        found = int(agent_id)
        if self.numbers is not None:
            return self.numbers.index_of(found)
        return found if found < self.numbered else -1

    cdef int32_t push(self, str agent_id) noexcept:
        """Name a new slot, for which there must be room. Returns what `pop` needs."""
        cdef int32_t* cell = self.cell_of(agent_id)
        cdef int32_t replaced = cell[0]
        self.names.push(agent_id)
        cell[0] = <int32_t>self.names.length
        return replaced

    cdef void pop(self, int32_t replaced) noexcept:
        """No later entry can have probed past the last one's cell, so it may simply be cleared."""
        self.cell_of(<str>self.names.items[self.names.length - 1])[0] = replaced
        self.names.pop()

    cdef Ids subset(self, Ints slots):
        cdef Ids part = Ids()
        cdef Py_ssize_t count = slots.count_below(self.numbered), i
        part.numbered = count
        if count and self.number_at(slots.items[count - 1]) != count - 1:
            part.numbers = Ints()
            for i in range(count):
                part.numbers.append(self.number_at(slots.items[i]))
        part.names.reserve(slots.length - count)
        for i in range(count, slots.length):
            part.names.push(<str>self.names.items[slots.items[i] - self.numbered])
        return part


cdef Ids ids_of(list names):
    """From a user's column, which may have gaps and repeats."""
    cdef Ids ids = Ids()
    ids.reserve(len(names))
    for line, name in enumerate(names):
        if name is None:
            raise ResourceError(f"ids, row {line}: the id is missing")
        if ids.push(name):
            raise ResourceError(f"ids, row {line}: the id {shown(name)} is repeated")
    return ids


@cython.no_gc
cdef class Agents:
    def __cinit__(self, Table table not None, Ids ids not None):
        self.table, self.ids, self.rows, self.vacated = table, ids, Objects(), Ints()
        self.entries = table.entries
        self.rows.reserve(table.size)
        while self.rows.length < table.size:
            self.rows.push(None)

    cdef Py_ssize_t find(self, str agent_id) except -2:
        """An agent's slot, or -1."""
        cdef Py_ssize_t slot = self.ids.find(agent_id)
        return -1 if slot < 0 or self.is_vacant(slot) else slot

    cdef Py_ssize_t slot_of(self, str agent_id) except -1:
        cdef Py_ssize_t slot = self.find(agent_id)
        if slot < 0:
            raise KeyError(agent_id)
        return slot

    cdef inline dict own_attributes(self, Py_ssize_t slot):
        return None if self.is_untouched(slot) else (<Row>self.rows.items[slot]).attributes

    cdef dict attributes_at(self, Py_ssize_t slot):
        cdef dict own = self.own_attributes(slot)
        return self.table.attributes_at(slot) if own is None else own

    cdef object attribute_at(self, Py_ssize_t slot, str name):
        cdef dict own = self.own_attributes(slot)
        if own is not None:
            return own.get(name)
        cdef list listed = self.table.attributes.get(name)
        return None if listed is None else listed[slot]

    cdef list attribute_names(self):
        cdef dict names = dict.fromkeys(self.table.attributes), own
        cdef Py_ssize_t slot
        for slot in range(self.slots()):
            own = self.own_attributes(slot)
            if own:
                names.update(own)
        return list(names)

    cdef Ints occupied(self):
        cdef Ints slots = Ints()
        cdef Py_ssize_t slot
        slots.reserve(self.size())
        for slot in range(self.slots()):
            if not self.is_vacant(slot):
                slots.append(slot)
        return slots

    cdef object by_position(self, object by_slot):
        """An array with an item for each slot, less the vacant ones."""
        if not self.vacated.length:
            return by_slot
        if by_slot.dtype.hasobject:
            return by_slot[self.occupancy()]
        array = np.empty(self.size(), by_slot.dtype)
        self.copy_occupied(np.ascontiguousarray(by_slot), array, False)
        return array

    cdef object by_slot(self, object by_position, str what):
        """A user's array of numbers, one for each agent, with zeros for the vacant slots."""
        if len(by_position) != self.size():
            raise ResourceError(
                f"{what} has {len(by_position):,} items, but there are {self.size():,} agents"
            )
        if not self.vacated.length:
            return by_position
        array = np.zeros(self.slots(), by_position.dtype)
        self.copy_occupied(array, np.ascontiguousarray(by_position), True)
        return array

    cdef int copy_occupied(self, object by_slot, object by_position, bint is_to_slots) except -1:
        """From one array to the other, a stretch between two vacant slots at a time."""
        cdef char* slots = <char*>data_of(by_slot)
        cdef char* positions = <char*>data_of(by_position)
        cdef Py_ssize_t width = by_slot.itemsize, start = 0, stop, size, i
        for i in range(self.vacated.length + 1):
            stop = self.vacated.items[i] if i < self.vacated.length else self.slots()
            size = (stop - start) * width
            if is_to_slots:
                memcpy(slots + start * width, positions + (start - i) * width, size)
            else:
                memcpy(positions + (start - i) * width, slots + start * width, size)
            start = stop + 1

    cdef object occupancy(self):
        flags = np.ones(self.slots(), np.bool_)
        cdef uint8_t* out = <uint8_t*>data_of(flags)
        cdef Py_ssize_t i
        for i in range(self.vacated.length):
            out[self.vacated.items[i]] = False
        return flags

    cdef inline void count(self, Row row, int step) noexcept:
        self.entries += step * row.total.length
        self.tainted += step * (len(row.taints) > 0)

    cdef Agents subset(self, Ints slots):
        """The agents of some occupied slots, which ascend."""
        cdef Agents part = Agents(self.table.subset(slots), self.ids.subset(slots))
        cdef Py_ssize_t i
        part.rows.reserve(slots.length - part.slots())
        for i in range(slots.length):
            if not self.is_untouched(slots.items[i]):
                part.set_row(i, <Row>self.rows.items[slots.items[i]])
        return part

    cdef void set_row(self, Py_ssize_t slot, Row row) noexcept:
        """Fill a slot, or add one for which there is room. None gives it back to the table."""
        if slot == self.slots():
            self.rows.push(None)
        elif not self.is_untouched(slot):
            self.count(<Row>self.rows.items[slot], -1)
        self.rows.put(slot, row)
        if row is not None:
            self.count(row, 1)
