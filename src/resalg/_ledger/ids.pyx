# Implements ids.pxd.


@cython.final
@cython.no_gc
@cython.internal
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
        return 0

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
