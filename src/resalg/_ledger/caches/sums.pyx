# Implements sums.pxd.


cdef inline Resources book_of(Row row, Book book):
    return row.total if book == TOTAL else row.used if book == USED else row.free


@cython.final
@cython.no_gc
@cython.internal
cdef class Sum:
    pass


@cython.final
@cython.no_gc
@cython.internal
cdef class Sums:
    cdef inline Sum of(self, PyObject* plain):
        cdef size_t place = (<Kind>plain).hash % RECENT_NAMES
        if self.recent_names[place] != plain:
            found = self.by_name.get(<Kind>plain) or self.by_name.setdefault(<Kind>plain, Sum())
            self.recent_names[place], self.recent_sums[place] = plain, <PyObject*>found
        return <Sum>self.recent_sums[place]

    cdef inline int replace(self, Entry* gone, Entry* come, Book book) except -1:
        cdef Sum sums
        if gone != NULL and come != NULL and gone.kind == come.kind:
            if not flags_of(gone) & REVOCABLE:
                sums = self.of(plain_of(gone))
                sums.amounts[<int>book] += entry_quantity(come) - entry_quantity(gone)
            return 0
        if come != NULL:
            self.count(come, book, 1)
        return 0 if gone == NULL else self.count(gone, book, -1)

    cdef int count(self, Entry* entry, Book book, int step) except -1:
        cdef Sum sums = self.of(plain_of(entry))
        if not flags_of(entry) & REVOCABLE:
            sums.amounts[<int>book] += step * entry_quantity(entry)
        if book == USED and not flags_of(entry) & MEMBERS:
            self.version += sums.scalars_in_use == (step < 0)
            sums.scalars_in_use += step
        sums.entries += step
        if not sums.entries:
            self.recent_names[(<Kind>plain_of(entry)).hash % RECENT_NAMES] = NULL
            del self.by_name[<Kind>plain_of(entry)]
        return 0

    cdef int count_holder(self, Resources total, int step) except -1:
        cdef Py_ssize_t i
        cdef Entry* entry
        for i in range(total.length):
            entry = total.entries + i
            if not (flags_of(entry) & MEMBERS or i and plain_of(entry) == plain_of(entry - 1)):
                sums = self.of(plain_of(entry))
                sums.scalar_holders += step
        return 0

    cdef int follow(self, Row old, Row new) except -1:
        cdef bint has_new_total = old.total is not new.total or old is VACANT or new is VACANT
        cdef Difference walk
        cdef Book book
        cdef Book first = TOTAL if has_new_total else USED
        if has_new_total:
            self.count_holder(old.total, -1)
        for book in range(first, 3):
            walk = difference_of(book_of(old, book), book_of(new, book))
            while next_difference(&walk):
                self.replace(walk.gone, walk.come, book)
        if has_new_total:
            self.count_holder(new.total, 1)
            self.version += 1
        return 0

    cdef Quantities quantities(self, Book book):
        cdef Builder builder = Builder()
        for plain, sums in self.by_name.items():
            builder.add_amount(<PyObject*>plain, (<Sum>sums).amounts[<int>book])
        return <Quantities>builder.finish(Quantities)


cdef Sums sums_of(Agents agents):
    cdef Sums sums = Sums.__new__(Sums)
    cdef Table table = agents.table
    cdef Py_ssize_t k, slot, holders
    cdef wide total
    cdef Sum of_name
    sums.by_name = {}
    for k in range(len(table.kinds)):
        total = holders = 0
        for slot in range(table.size):
            if agents.is_untouched(slot):
                total += table.amounts[k][slot]
                holders += table.amounts[k][slot] > 0
        if holders:
            of_name = sums.of(<PyObject*>table.kinds[k])
            of_name.amounts[<int>TOTAL] = of_name.amounts[<int>FREE] = total
            of_name.entries, of_name.scalar_holders = 2 * holders, holders
    for slot in range(agents.slots()):
        if not agents.is_untouched(slot):
            sums.follow(VACANT, agents.row_at(slot))
            check_interrupt(slot)
    return sums
