# Attributes and taints as columns of codes.

TAINTS = object()
cdef Py_ssize_t MAX_CODED_COLUMNS = 64  # each takes four bytes an agent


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
        if not is_other and old.taints is new.taints:
            return 0
        self.attribute_changes += is_other
        self.taint_changes += 1
        if slot < self.slots_seen:
            self.attribute_rewrites += is_other
            self.taint_rewrites += 1
        self.slots_seen = self.agents.slots()
        if not self.columns:
            return 0
        for column in list(self.columns.values()):
            if len(column.values) > 2 * self.agents.slots() + 64:  # most are no longer in use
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
