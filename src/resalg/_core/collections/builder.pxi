# Builder: sums any number of entries in O(n log n), by hashing their kinds and sorting once.


cdef void sort_entries(Entry* entries, Entry* spare, Py_ssize_t count) noexcept:
    """A merge sort that is linear on sorted input. `spare` has room for half the entries."""
    cdef Py_ssize_t half = count >> 1, left = 0, right = half, i, j
    cdef Entry moved
    if count <= FEW_SLOTS:
        for i in range(1, count):
            moved = entries[i]
            j = i
            while j > 0 and compare_kinds(entries[j - 1].kind, moved.kind) > 0:
                entries[j] = entries[j - 1]
                j -= 1
            entries[j] = moved
        return
    sort_entries(entries, spare, half)
    sort_entries(entries + half, spare, count - half)
    if compare_kinds(entries[half - 1].kind, entries[half].kind) < 0:
        return
    memcpy(spare, entries, half * sizeof(Entry))
    while left < half:
        if right < count and compare_kinds(entries[right].kind, spare[left].kind) < 0:
            entries[left + right - half] = entries[right]
            right += 1
        else:
            entries[left + right - half] = spare[left]
            left += 1


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Builder:
    def __cinit__(self):
        self.slots = self.few
        self.room = FEW_SLOTS

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.length):
            release_entry(&self.slots[i].entry)
            Py_XDECREF(self.slots[i].more)
        if self.index != NULL:
            PyMem_Free(self.slots)
            PyMem_Free(self.index)

    cdef Py_ssize_t* place_of(self, PyObject* identity) noexcept:
        """Where the index has this kind, or would have it."""
        cdef size_t mask = 2 * self.room - 1, place = (<Kind>identity).hash & mask
        while self.index[place]:
            if (<Kind>self.slots[self.index[place] - 1].entry.kind).identity == identity:
                break
            place = (place + 1) & mask
        return self.index + place

    cdef int grow(self) except -1:
        cdef Py_ssize_t room = 4 * self.room, i
        cdef Slot* slots = <Slot*>PyMem_Malloc(room * sizeof(Slot))
        cdef Py_ssize_t* index = <Py_ssize_t*>PyMem_Calloc(2 * room, sizeof(Py_ssize_t))
        if slots == NULL or index == NULL:
            PyMem_Free(slots)
            PyMem_Free(index)
            raise MemoryError()
        memcpy(slots, self.slots, self.length * sizeof(Slot))
        if self.index != NULL:
            PyMem_Free(self.slots)
            PyMem_Free(self.index)
        self.slots, self.index, self.room = slots, index, room
        for i in range(self.length):
            self.place_of((<Kind>slots[i].entry.kind).identity)[0] = i + 1

    cdef int add(self, PyObject* kind, Value value) except -1:
        """Add a value as it is, even an empty one. A kind keeps the spelling that came first."""
        cdef PyObject* identity = (<Kind>kind).identity
        cdef Py_ssize_t found = self.length - 1
        cdef Slot* slot
        if self.index != NULL:
            found = self.place_of(identity)[0] - 1
        else:
            while found >= 0 and (<Kind>self.slots[found].entry.kind).identity != identity:
                found -= 1
        if found < 0:
            if self.length == self.room:
                self.grow()
            slot = self.slots + self.length
            fill_entry(&slot.entry, kind, value)
            slot.more = NULL
            self.length += 1
            if self.index != NULL:
                self.place_of(identity)[0] = self.length
            return 0
        slot = self.slots + found
        if (<Kind>kind).flags & MEMBERS:
            return defer_members(slot, <object>value.members)
        if add_overflows(slot.entry.value.amount, value.amount, &slot.entry.value.amount):
            raise overflowed((<Kind>kind).name)

    cdef int add_all(self, Packed packed) except -1:
        cdef Entry* entry
        cdef Entry* held
        cdef Py_ssize_t i
        for i in range(packed.length):
            # Summed values mostly have the same kinds in the same places.
            entry = packed.entries + i
            if i >= self.length or self.slots[i].entry.kind != entry.kind:
                self.add(entry.kind, entry.value)
                continue
            held = &self.slots[i].entry
            if flags_of(entry) & MEMBERS:
                defer_members(self.slots + i, <object>entry.value.members)
            elif add_overflows(held.value.amount, entry.value.amount, &held.value.amount):
                raise overflowed((<Kind>entry.kind).name)

    cdef int add_amount(self, PyObject* kind, wide amount) except -1:
        """Add thousandths, or copies, unless there are none."""
        if amount > INT64_MAX:
            raise overflowed((<Kind>kind).name)
        return self.add(kind, amount_value(<int64_t>amount)) if amount > 0 else 0

    cdef int add_scalar(self, str name, Traits traits, int64_t amount, int64_t copies) except -1:
        cdef Kind kind = scalar_kind(name, traits, amount)
        if kind.flags & INDIVISIBLE:
            return self.add_amount(<PyObject*>kind, copies if amount else 0)
        return self.add_amount(<PyObject*>kind, <wide>amount * copies)

    cdef int add_members(self, str name, Traits traits, object members) except -1:
        cdef Kind kind = kind_of(name, members_type(members), traits, 0)
        return 0 if members_empty(members) else self.add(<PyObject*>kind, members_value(members))

    cdef int add_with_traits(self, Entry* entry, Traits traits) except -1:
        """Add an entry's value under other traits, which may change whether it is divisible."""
        cdef Kind kind = <Kind>entry.kind
        if kind.traits is traits:
            return self.add(entry.kind, entry.value)
        if kind.flags & MEMBERS:
            return self.add_members(kind.name, traits, <object>entry.value.members)
        if kind.flags & INDIVISIBLE:
            return self.add_scalar(kind.name, traits, kind.size, entry.value.amount)
        return self.add_scalar(kind.name, traits, entry.value.amount, 1)

    cdef int add_quantities(self, Packed packed, unsigned int skipped) except -1:
        """Add each entry's quantity under its name alone, unless it has a `skipped` flag."""
        cdef Py_ssize_t i
        for i in range(packed.length):
            if not flags_of(packed.entries + i) & skipped:
                self.add_amount(plain_of(packed.entries + i), entry_quantity(packed.entries + i))

    cdef Packed finish(self, type cls):
        """Move the entries into a new value. The builder is then of no more use."""
        cdef Packed out = new_draft(cls, self.length)
        cdef Slot* slot
        cdef Py_ssize_t i
        for i in range(self.length):
            slot = self.slots + i
            if slot.more != NULL:
                replace_members(&slot.entry, members_union_all(<list>slot.more))
        for i in range(self.length):
            out.entries[i] = self.slots[i].entry
            Py_XDECREF(self.slots[i].more)
        out.length, self.length = self.length, 0
        sort_entries(out.entries, <Entry*>self.slots, out.length)
        check_types(out)
        return out


cdef inline int defer_members(Slot* slot, object members) except -1:
    """Keep members for one union at the end, since a union apiece would be quadratic."""
    cdef list more
    if members_equal(<object>slot.entry.value.members, members):
        return 0
    if slot.more == NULL:
        more = [<object>slot.entry.value.members]
        slot.more = <PyObject*>more
        Py_XINCREF(slot.more)
    (<list>slot.more).append(members)


cdef inline Builder new_builder():
    return Builder.__new__(Builder)


cdef int add_value(Builder builder, str name, Traits traits, object value) except -1:
    """Add what `value_of` returns."""
    if type(value) is int:
        return builder.add_scalar(name, traits, value, 1)
    return builder.add_members(name, traits, value)
