# Columns, the views that own them, and which agents each sparse view has.

from resalg._core cimport (
    LABELLED, MEMBERS, RESERVED, VOLUME, Kind, Reservation, Resources, plain_of,
)


cdef inline uint64_t name_bit(PyObject* plain) noexcept:
    """One of 64 bits. If two names have the same one, a column just reads a row needlessly."""
    return <uint64_t>1 << ((<Kind>plain).hash >> 58)


@cython.no_gc
cdef class Column:
    def __dealloc__(self):
        PyMem_Free(self.amounts)
        PyMem_Free(self.codes)

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        raise NotImplementedError

    cdef void read_table(self, Table table) noexcept:
        """Do what `read` would for all of a plain table at once. The amounts start at 0."""

    cdef bint is_spent(self) noexcept:
        """Whether it wastes so much memory that it should be derived again."""
        return False


@cython.no_gc
cdef class FreeAmount(Column):
    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef wide amount = tier_quantity(row.free, <PyObject*>self.plain, False, True)
        self.doubles()[position] = nearest_double(amount)

    cdef void read_table(self, Table table) noexcept:
        cdef int64_t* amounts = table.column_of(self.plain)
        cdef Py_ssize_t line
        if amounts == NULL:
            return
        for line in range(table.size):
            self.doubles()[line] = nearest_double(amounts[line])


cdef inline double nearest_double(wide amount) noexcept:
    if amount >> 53:  # past that, converting it first would round twice
        return <double>(amount // UNIT) + <double>(amount % UNIT) / UNIT
    return <double><int64_t>amount / UNIT


@cython.no_gc
cdef class View:
    def __dealloc__(self):
        PyMem_Free(self.log)

    cdef inline void note(self, Py_ssize_t position, uint64_t names, bint may_have_grown) noexcept:
        self.log[self.changes & self.log_mask] = Change(names, <int32_t>position, may_have_grown)
        self.changes += 1

    cdef Column column(self, type measure, Kind plain, bint revocable, object detail):
        """The column that measures this, up to date."""
        cdef PyObject* item
        cdef Py_ssize_t i
        for i in range(len(self.columns)):
            item = PyList_GET_ITEM(self.columns, i)
            if (<Column>item).plain is not plain or type(<Column>item) is not measure:
                continue
            if (<Column>item).revocable != revocable:
                continue
            if (<Column>item).detail is detail or (<Column>item).detail == detail:
                if (<Column>item).changes_seen == self.changes or self.catch_up(<Column>item):
                    return <Column>item
                del self.columns[i]
                break
        return self.derived(measure, plain, revocable, detail)

    cdef bint catch_up(self, Column column) except -1:
        """Returns False if it is too far behind."""
        cdef bint follows_all = column.plain is None or column.follows_all
        cdef uint64_t watched = 0 if follows_all else name_bit(<PyObject*>column.plain)
        cdef int32_t just_read = -1
        cdef Change* change
        cdef bint is_due
        if not self.remembers(column.changes_seen) or column.is_spent():
            return False
        while column.changes_seen < self.changes:
            change = self.change(column.changes_seen)
            is_due = follows_all or change.names & watched != 0
            if column.reads_only_totals:
                is_due = change.names == ALL_BITS
            if is_due and change.position != just_read:
                column.read(change.position, self.row_at(change.position))
                just_read = change.position
            column.changes_seen += 1
        return True

    cdef Column derived(self, type measure, Kind plain, bint revocable, object detail):
        cdef Column column = measure()
        cdef Py_ssize_t position
        column.plain, column.revocable, column.detail = plain, revocable, detail
        column.role, column.labels, column.changes_seen = self.role, self.labels, self.changes
        column.amounts, column.room = <int64_t*>zeroed(self.room, sizeof(int64_t)), self.room
        if self.slots is None:
            column.read_table(self.agents.table)
        for position in range(self.size()):
            if self.slots is not None or not self.agents.is_plain_line(position):
                column.read(position, self.row_at(position))
                check_interrupt(position)
        if len(self.columns) >= self.column_budget():
            seen = [(<Column?>other).changes_seen for other in self.columns]
            del self.columns[seen.index(min(seen))]  # the stalest
        self.columns.append(column)
        return column

    cdef Py_ssize_t column_budget(self) noexcept:
        """Enough for every name that is common, which keeps it in proportion to the entries."""
        return 32 + 8 * self.agents.entries // (self.agents.slots() + 1)


cdef View new_view(Agents agents, Ints slots, str role, tuple labels):
    cdef View view = View.__new__(View)
    cdef Py_ssize_t length = 4
    view.agents, view.slots, view.role, view.labels = agents, slots, role, labels
    view.room = agents.slots() + (agents.slots() >> 3) + 4 if slots is None else slots.length
    view.columns = []
    # A column that falls off the log is derived again. With a log an eighth as long as the view,
    # that reads at most eight rows for each change that it missed.
    while length < view.room >> 3 or length < min(4 * view.room, 512):
        length *= 2
    view.log, view.log_mask = <Change*>zeroed(length, sizeof(Change)), length - 1
    return view


@cython.no_gc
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
cdef class Holders:
    def __init__(self, Agents agents not None):
        cdef Py_ssize_t slot
        self.by_key = {}
        for slot in range(agents.slots()):
            self.read_slot(agents, slot)
            check_interrupt(slot)
        self.most_listed = 2 * self.listed + agents.entries + 16

    cdef int read(self, Py_ssize_t slot, Resources total) except -1:
        raise NotImplementedError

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


cdef tuple volume_key(str volume_id):
    return None, volume_id


@cython.no_gc
cdef class Reservations(Holders):
    def __cinit__(self):
        self.member_names = set()

    cdef int read_slot(self, Agents agents, Py_ssize_t slot) except -1:
        return 0 if agents.is_plain_line(slot) else self.read(slot, agents.row_at(slot).total)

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


@cython.no_gc
cdef class NameHolders(Holders):
    cdef int read(self, Py_ssize_t slot, Resources total) except -1:
        cdef Py_ssize_t i
        for i in range(total.length):
            self.add(<Kind>plain_of(total.entries + i), slot)


cdef Py_ssize_t VIEW_OVERHEAD = 32  # what a view itself takes, counted in positions


@cython.no_gc
cdef class Views:
    cdef void forget_sparse(self) noexcept:
        self.reservations = self.names = None
        self.first_link = self.next_link = self.linked_positions = self.linked_views = None
        self.weight = 0
        self.growths += 1  # what a search has learned goes by layer, and those may now differ

    cdef inline void trim(self) noexcept:
        """Call this before a question. It keeps memory in proportion to the entries."""
        if self.weight > 2 * self.agents.entries + (VIEW_OVERHEAD << 10):
            self.forget_sparse()

    cdef Reservations reservation_holders(self):
        if self.reservations is None:
            self.reservations = Reservations(self.agents)
        return self.reservations

    cdef NameHolders name_holders(self):
        if self.names is None:
            self.names = NameHolders(self.agents)
        return self.names

    cdef View view_of(self, Segment segment, str role, tuple labels):
        key = role if labels is None else (role, labels)
        if segment.views is None:
            segment.views = {}
        cdef View view = segment.views.get(key)
        if view is None:
            view = new_view(self.agents, segment.slots, role, labels)
            self.link(view)
            segment.views[key] = view
        return view

    cdef int link(self, View view) except -1:
        cdef Py_ssize_t position, slot
        if self.linked_views is None:
            self.first_link, self.next_link, self.linked_positions = Ints(), Ints(), Ints()
            self.linked_views = Objects()
        self.first_link.pad(view.slot_at(view.room - 1) + 1, -1)
        self.next_link.reserve(view.room)
        self.linked_positions.reserve(view.room)
        self.linked_views.reserve(view.room)
        for position in range(view.room):
            slot = view.slot_at(position)
            self.next_link.append(self.first_link.items[slot])
            self.first_link.items[slot] = <int32_t>self.linked_views.length
            self.linked_positions.append(position)
            self.linked_views.push(view)
        self.weight += view.room + VIEW_OVERHEAD

    cdef int follow(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1:
        cdef uint64_t names = 0
        cdef Difference walk = difference_of(old.free, new.free)
        if self.base is None and self.reservations is None and self.names is None:
            self.growths += may_have_grown
            return 0
        is_same = old.total is new.total and levels_in(old.hardware) is levels_in(new.hardware)
        if is_same and new is not VACANT and old is not VACANT:
            while next_difference(&walk):
                names |= 0 if walk.gone == NULL else name_bit(plain_of(walk.gone))
                names |= 0 if walk.come == NULL else name_bit(plain_of(walk.come))
        else:
            names = ALL_BITS
            self.follow_total(self.reservations, slot, new.total)
            self.follow_total(self.names, slot, new.total)
        self.note(slot, names, may_have_grown)

    cdef inline void note(self, Py_ssize_t slot, uint64_t names, bint may_have_grown) noexcept:
        cdef int32_t link
        self.growths += may_have_grown
        if self.base is not None:
            if slot < self.base.room:
                self.base.note(slot, names, may_have_grown)
            else:
                self.base = None
        if self.linked_views is not None and slot < self.first_link.length:
            link = self.first_link.items[slot]
            while link >= 0:
                (<View>self.linked_views.items[link]).note(
                    self.linked_positions.items[link], names, may_have_grown
                )
                link = self.next_link.items[link]

    cdef int follow_total(self, Holders holders, Py_ssize_t slot, Resources total) except -1:
        if holders is not None:
            holders.read(slot, total)
            if holders.listed > holders.most_listed:
                self.forget_sparse()
