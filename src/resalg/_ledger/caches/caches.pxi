# The owner of all that is derived, with the cluster's sums and its columns of attributes.

from resalg._core cimport (
    REVOCABLE, Builder, Entry, Kind, Quantities, Request, Resources, entry_quantity, flags_of,
    plain_of,
)


@cython.no_gc
cdef class Sum:
    pass


@cython.no_gc
cdef class Sums:
    def __cinit__(self, Agents agents not None):
        cdef Table table = agents.table
        cdef Py_ssize_t k, slot, holders
        cdef wide total
        cdef Sum of_name
        self.by_name = {}
        for k in range(len(table.kinds)):
            total = holders = 0
            for slot in range(table.size):
                if agents.is_untouched(slot):
                    total += table.amounts[k][slot]
                    holders += table.amounts[k][slot] > 0
            if holders:
                of_name = self.of(<PyObject*>table.kinds[k])
                of_name.amounts[<int>TOTAL] = of_name.amounts[<int>FREE] = total
                of_name.entries, of_name.holders = holders, holders
        for slot in range(agents.slots()):
            if not agents.is_plain_line(slot):
                self.follow(VACANT, agents.row_at(slot))
                check_interrupt(slot)

    cdef inline Sum of(self, PyObject* plain):
        cdef size_t place = (<Kind>plain).hash % RECENT_NAMES
        if self.recent_names[place] != plain:
            found = self.by_name.get(<Kind>plain) or self.by_name.setdefault(<Kind>plain, Sum())
            self.recent_names[place], self.recent_sums[place] = plain, <PyObject*>found
        return <Sum>self.recent_sums[place]

    cdef inline void add(self, Sum sums, Entry* entry, Book book, wide amount) noexcept:
        if not flags_of(entry) & REVOCABLE:
            sums.amounts[<int>book] += amount
        if book == USED:
            self.version += not sums.in_use or sums.in_use == -amount
            sums.in_use += amount

    cdef inline int follow_piece(self, Entry* piece, int sign) except -1:
        cdef Sum sums = self.of(plain_of(piece))
        cdef wide amount = sign * quantity_of(piece)
        self.add(sums, piece, USED, amount)
        self.add(sums, piece, FREE, -amount)

    cdef int add_changes(self, Resources before, Resources after, Book book, int sign) except -1:
        cdef Difference walk = difference_of(before, after)
        cdef wide gone, come
        while next_difference(&walk):
            gone = 0 if walk.gone == NULL else entry_quantity(walk.gone)
            come = 0 if walk.come == NULL else entry_quantity(walk.come)
            if gone and come and walk.gone.kind == walk.come.kind:
                gone, come = 0, come - gone
            if come:
                self.add(self.of(plain_of(walk.come)), walk.come, book, sign * come)
            if gone:
                self.add(self.of(plain_of(walk.gone)), walk.gone, book, -sign * gone)

    cdef int count_holder(self, Resources total, int step) except -1:
        cdef Py_ssize_t i
        cdef Entry* entry
        for i in range(total.length):
            entry = total.entries + i
            sums = self.of(plain_of(entry))
            sums.entries += step
            if not i or plain_of(entry) != plain_of(entry - 1):
                sums.holders += step

    cdef int forget_unused(self, Resources held) except -1:
        """Of these names, those that nobody has or uses any longer."""
        cdef PyObject* plain
        cdef Py_ssize_t i
        for i in range(held.length):
            plain = plain_of(held.entries + i)
            if not (self.of(plain).entries or self.of(plain).in_use):
                self.recent_names[(<Kind>plain).hash % RECENT_NAMES] = NULL
                del self.by_name[<Kind>plain]

    cdef int follow(self, Row old, Row new) except -1:
        self.add_changes(old.free, new.free, FREE, 1)
        if old.used is None and new.used is None:
            self.add_changes(old.total, new.total, USED, 1)
            self.add_changes(old.free, new.free, USED, -1)
        else:
            self.add_changes(used_of(old), used_of(new), USED, 1)
        if old.total is not new.total or old is VACANT or new is VACANT:
            self.add_changes(old.total, new.total, TOTAL, 1)
            self.count_holder(old.total, -1)
            self.count_holder(new.total, 1)
            self.forget_unused(old.total)
            self.version += 1
        return 0 if old.used is None else self.forget_unused(old.used)

    cdef Quantities quantities(self, Book book):
        cdef Builder builder = Builder()
        for plain, sums in self.by_name.items():
            builder.add_amount(<PyObject*>plain, (<Sum>sums).amounts[<int>book])
        return <Quantities>builder.finish(Quantities)


@cython.no_gc
cdef class Caches:
    def __cinit__(self, Agents agents not None):
        self.agents, self.views, self.attributes = agents, Views(), Attributes()
        self.views.agents = self.attributes.agents = agents
        self.attributes.columns = {}
        self.attributes.slots_seen = agents.slots()

    cdef void follow_task(self, Py_ssize_t slot, task, bint has_started, Tasks tasks) noexcept:
        if self.changed_tasks is None or type(task) is Request:
            return
        try:
            self.changed_tasks.reserve(1)
            self.changed_slots.append(slot if has_started else ~slot)
            self.changed_tasks.push(task)
            if self.changed_tasks.length > most_to_follow(tasks):
                self.changed_tasks = None
        except MemoryError:
            self.changed_tasks = None

    cdef inline int follow_pieces(self, Py_ssize_t slot, Resources pieces, int sign) except -1:
        """`follow_row`, where these have gone into use, or with a sign of -1 out of it."""
        cdef uint64_t names = 0
        cdef Py_ssize_t i
        for i in range(pieces.length):
            names |= name_bit(plain_of(pieces.entries + i))
            if self.running_sums is not None:
                self.running_sums.follow_piece(pieces.entries + i, sign)
        self.views.note(slot, names, sign < 0)

    cdef int follow_row(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1:
        """It runs no Python code, and can fail only for lack of memory."""
        self.views.follow(slot, old, new, may_have_grown)
        self.attributes.follow(slot, old, new)
        if self.running_sums is not None:
            self.running_sums.follow(old, new)
        self.total_changes += old.total is not new.total
        if old is VACANT or new is VACANT:
            self.ids = None


TAINTS = object()
cdef Py_ssize_t MAX_CODED_COLUMNS = 64  # each takes four bytes an agent
# The attributes of the first few agents are encoded as agents arrive, while their values repeat.
# Otherwise the first decision that selects by one would pause, for 8 ms on 100,000 agents.
cdef Py_ssize_t EARLY_SLOTS = 8, EARLY_COLUMNS = 8


@cython.no_gc
cdef class Codes:
    cdef int read(self, Agents agents, Py_ssize_t slot) except -1:
        cdef Py_ssize_t code = MISSING
        if slot >= agents.slots():
            value = None
        elif self.key is TAINTS:
            value = None if agents.is_untouched(slot) else agents.row_at(slot).taints or None
        else:
            value = agents.attribute_at(slot, self.key)
        if value is not None:
            code = self.by_value.setdefault(value, len(self.values))
            if code == len(self.values):
                self.values.append(value)
        self.codes.pad(scan.padded(slot + 1), MISSING)
        self.codes.items[slot] = <int32_t>code
        self.is_one_each &= code == slot

    cdef Mask having(self, list codes, Py_ssize_t size):
        cdef Mask mask = new_mask(size, False), wanted
        cdef Py_ssize_t slot
        if len(codes) <= FEW_CODES:
            for code in codes:
                kernels.mark_equal(self.codes.items, code, mask.runs, mask.words)
            return mask
        wanted = new_mask(len(self.values) + 1, False)
        for code in codes:
            wanted.add(code - MISSING)
        for slot in range(size):
            mask.words[slot >> 6] |= (
                <uint64_t>wanted.has(self.codes.items[slot] - MISSING) << (slot & 63)
            )
        return mask

    cdef list values_in(self, Mask agents):
        cdef Mask seen = new_mask(len(self.values) + 1, False)
        cdef Py_ssize_t slot, code
        for slot in range(agents.size):
            if agents.has(slot):
                seen.add(self.codes.items[slot] - MISSING)
        return [self.values[code] for code in range(len(self.values)) if seen.has(code - MISSING)]

    cdef Mask passing(self, object test, Py_ssize_t size):
        """The agents whose value, or None if they have none, passes a test."""
        cdef list codes = [code for code, value in enumerate(self.values) if test(value)]
        return self.having(codes + [MISSING] * bool(test(None)), size)


@cython.no_gc
cdef class Attributes:
    cdef Codes column(self, object key):
        cdef Codes column = self.encoded(key)
        column.was_asked_for = True
        return column

    cdef Codes encoded(self, object key):
        cdef Codes column = self.columns.get(key)
        cdef Py_ssize_t slot
        if column is None:
            column = Codes.__new__(Codes)
            column.key, column.codes, column.values, column.by_value = key, Ints(), [], {}
            column.is_one_each = True
            column.codes.reserve(scan.padded(self.agents.slots()))
            for slot in range(self.agents.slots()):
                column.read(self.agents, slot)
            if len(self.columns) >= MAX_CODED_COLUMNS:
                del self.columns[next(iter(self.columns))]
            self.columns[key] = column
        return column

    cdef int follow(self, Py_ssize_t slot, Row old, Row new) except -1:
        cdef bint is_other = old is VACANT or new is VACANT or old.attributes is not new.attributes
        cdef Codes column
        cdef Py_ssize_t most
        if not is_other and old.taints is new.taints:
            return 0
        self.attribute_changes += is_other
        self.taint_changes += 1
        if slot < self.slots_seen:
            self.attribute_rewrites += is_other
            self.taint_rewrites += 1
        self.slots_seen = self.agents.slots()
        if self.agents.slots() <= EARLY_SLOTS and new.attributes:
            for name in list(new.attributes)[:max(EARLY_COLUMNS - len(self.columns), 0)]:
                self.encoded(name)
        if not self.columns:
            return 0
        for column in list(self.columns.values()):
            most = 2 * self.agents.slots() if column.was_asked_for else self.agents.slots() // 16
            if len(column.values) > most + 64:
                del self.columns[column.key]
            elif is_other or column.key is TAINTS:
                column.read(self.agents, slot)

    cdef Mask meeting(self, object requirement):
        cdef Py_ssize_t size = self.agents.slots(), slot
        cdef Codes column
        cdef Mask mask
        key, operator, values = requirement
        if operator in ("<", ">"):
            return self.column(key).passing(requirement.accepts, size)
        if key is None:  # the agent's id
            mask = new_mask(size, False)
            for agent_id in values:
                slot = self.agents.find(agent_id)
                if slot >= 0:
                    mask.add(slot)
        else:
            column = self.column(key)
            codes = [column.by_value[value] for value in values if value in column.by_value]
            mask = column.having(codes if operator in ("in", "notin") else [MISSING], size)
        if operator in ("notin", "exists"):
            mask.invert()
        return mask

    cdef Mask matching(self, tuple selector, dict known):
        """A selector is a tuple of alternatives, each a tuple of requirements.

        `known` has masks by requirement, and gains the others. Many selectors have some in common.
        """
        cdef Mask mask = new_mask(self.agents.slots(), False), alternative
        for requirements in selector:
            alternative = new_mask(mask.size, True)
            for requirement in requirements:
                if requirement not in known:
                    known[requirement] = self.meeting(requirement)
                alternative.intersect(known[requirement])
            mask.unite(alternative)
        return mask
