# Implements holders.pxd.


@cython.final
@cython.no_gc
@cython.internal
cdef class Segment:
    cdef Py_ssize_t count(self) noexcept:
        return self.slots.length + (0 if self.earlier is None else self.earlier.count())

    cdef bint has(self, Py_ssize_t slot) noexcept:
        return self.slots.index_of(slot) >= 0 or self.earlier is not None and self.earlier.has(slot)


cdef Segment segment_of(Py_ssize_t slot, Segment earlier):
    """The segments with one more holder."""
    cdef Segment segment = Segment.__new__(Segment)
    segment.slots = Ints()
    segment.slots.append(slot)
    while earlier is not None and earlier.slots.length <= max(2 * segment.slots.length, 8):
        segment.slots, earlier = merged(earlier.slots, segment.slots), earlier.earlier
    segment.earlier = earlier
    return segment


cdef Ints merged(Ints a, Ints b):
    cdef Ints slots = Ints()
    cdef Py_ssize_t i = 0, j = 0
    slots.reserve(a.length + b.length)
    while i < a.length or j < b.length:
        if j == b.length or i < a.length and a.items[i] < b.items[j]:
            slots.append(a.items[i])
            i += 1
        else:
            slots.append(b.items[j])
            j += 1
    return slots


@cython.no_gc
@cython.internal
cdef class Holders:
    cdef int read(self, Py_ssize_t slot, Resources total) except -1:
        raise NotImplementedError

    cdef int read_all(self, Agents agents) except -1:
        cdef Py_ssize_t slot
        self.by_key = {}
        for slot in range(agents.slots()):
            self.read_slot(agents, slot)
            check_interrupt(slot)
        self.most_listed = 2 * self.listed + agents.entries + 16
        return 0

    cdef int read_slot(self, Agents agents, Py_ssize_t slot) except -1:
        return self.read(slot, agents.row_at(slot).total)

    @cython.final
    cdef Segment of(self, object key):
        """The last segment, or None if there are no holders."""
        found = self.by_key.get(key)
        if type(found) is int:
            found = self.by_key[key] = segment_of(found, None)
        return <Segment>found

    @cython.final
    cdef int add(self, object key, Py_ssize_t slot) except -1:
        cdef Segment segment
        found = self.by_key.get(key)
        if found is None:
            self.by_key[key] = slot
        elif type(found) is int and found == slot:
            return 0
        else:
            segment = self.of(key)
            if segment.views is None and segment.earlier is None:
                if slot > segment.slots.items[segment.slots.length - 1]:
                    self.listed += 1
                    return segment.slots.append(slot)
            if segment.has(slot):
                return 0
            self.by_key[key] = segment_of(slot, segment)
        self.listed += 1
        return 0


cdef inline tuple volume_key(str volume_id):
    return None, volume_id


@cython.final
@cython.no_gc
@cython.internal
cdef class Reservations(Holders):
    def __cinit__(self):
        self.member_names = set()

    cdef int read_slot(self, Agents agents, Py_ssize_t slot) except -1:
        return 0 if agents.is_untouched(slot) else self.read(slot, agents.row_at(slot).total)

    cdef int read(self, Py_ssize_t slot, Resources total) except -1:
        cdef Kind kind
        cdef Py_ssize_t i
        for i in range(total.length):
            kind = <Kind>total.entries[i].kind
            if kind.flags & MEMBERS and <Kind>kind.plain not in self.member_names:
                self.member_names.add(<Kind>kind.plain)
                self.listed += 1
            if kind.flags & LABELLED:
                for pair in (<Reservation>kind.traits.reservations[-1])._pairs:
                    self.add(pair, slot)
            elif kind.flags & RESERVED:
                self.add(kind.traits.role, slot)
            if kind.flags & VOLUME:
                self.add(volume_key(kind.traits.volume.id), slot)
        return 0


@cython.final
@cython.no_gc
@cython.internal
cdef class NameHolders(Holders):
    cdef int read(self, Py_ssize_t slot, Resources total) except -1:
        cdef Py_ssize_t i
        for i in range(total.length):
            self.add(<Kind>plain_of(total.entries + i), slot)
        return 0
