# Implements view.pxd.


@cython.final
@cython.no_gc
@cython.internal
cdef class View:
    def __dealloc__(self):
        PyMem_Free(self.log)

    cdef inline Py_ssize_t size(self) noexcept:
        """How many positions there are, without those that a rollback has taken away."""
        cdef Py_ssize_t slots = self.agents.slots()
        return slots if self.slots is None else self.slots.count_within(slots)

    cdef inline Py_ssize_t slot_at(self, Py_ssize_t position) noexcept:
        return position if self.slots is None else self.slots.items[position]

    cdef inline Row row_at(self, Py_ssize_t position):
        return self.agents.row_at(self.slot_at(position))

    cdef inline void note(self, Py_ssize_t position, uint64_t names, bint may_have_grown) noexcept:
        self.log[self.changes & self.log_mask] = Change(names, <int32_t>position, may_have_grown)
        self.changes += 1

    cdef inline bint remembers(self, int64_t changes_seen) noexcept:
        """Whether the log still has all that came after so many changes."""
        return self.changes - changes_seen <= self.log_mask + 1

    cdef inline Change* change(self, int64_t number) noexcept:
        return self.log + (number & self.log_mask)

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
        cdef bint follows_all = column.plain is None or column.reads_tasks
        follows_all |= type(column) is CellRoom and (<CellRoom>column).is_joint()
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
            if self.slots is not None or not self.agents.is_untouched(position):
                column.read(position, self.row_at(position))
                check_interrupt(position)
        if len(self.columns) >= self.column_budget():
            del self.columns[self.stalest()]
        self.columns.append(column)
        return column

    cdef Py_ssize_t column_budget(self) noexcept:
        """Enough for every name that is common, which keeps it in proportion to the entries."""
        return 32 + 8 * self.agents.entries // (self.agents.slots() + 1)

    cdef Py_ssize_t stalest(self) except -1:
        cdef list seen = [(<Column?>column).changes_seen for column in self.columns]
        return seen.index(min(seen))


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
