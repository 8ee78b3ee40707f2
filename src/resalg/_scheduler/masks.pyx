# Masks: what selectors and tolerations let through, and the domains among those agents.
# Many tasks share each.

cdef Py_ssize_t MAX_TAINT_INDEXES = 16


@cython.final
@cython.no_gc
@cython.internal
cdef class Masks:
    cdef Attributes attributes
    cdef bint has_holds  # whether the store has ever had any
    cdef dict of_attributes  # what depends on attributes alone, by a key that says what it is
    cdef dict of_taints  # what depends on taints too
    cdef dict taint_indexes  # by their blanket tolerations
    cdef int64_t attribute_changes
    cdef int64_t taint_changes

    def __cinit__(self, Attributes attributes not None):
        self.attributes, self.taint_indexes = attributes, {}

    cdef int catch_up(self) except -1:
        cdef Py_ssize_t most = most_masks(self.attributes.agents.slots())
        if self.attribute_changes != self.attributes.attribute_changes:
            self.of_attributes = None
        if self.of_attributes is None or len(self.of_attributes) > most:
            self.of_attributes, self.of_taints = {}, {}
        if self.taint_changes != self.attributes.taint_changes or len(self.of_taints) > most:
            self.of_taints = {}
        self.attribute_changes = self.attributes.attribute_changes
        self.taint_changes = self.attributes.taint_changes
        return 0

    cdef Mask matching(self, tuple selector):
        if selector is None:
            return None
        mask = self.of_attributes.get(selector)
        if mask is None:
            mask = self.attributes.matching(selector, self.of_attributes)
            self.of_attributes[selector] = mask
        return <Mask>mask

    cdef Mask selected(self, tuple selector):
        """For `among`, which never has a vacant slot."""
        self.catch_up()
        cdef Mask mask = self.matching(selector)
        if not self.attributes.agents.vacated.length:
            return mask
        if ("among", selector) not in self.of_attributes:
            occupied = mask_of(self.attributes.agents.occupancy())
            self.of_attributes["among", selector] = both(mask, occupied)
        return self.of_attributes["among", selector]

    cdef TaintIndex taint_index(self, tuple blanket):
        cdef Codes column = self.attributes.column(TAINTS)
        cdef TaintIndex index = self.taint_indexes.get(blanket)
        if index is None or index.column is not column:
            if len(self.taint_indexes) >= MAX_TAINT_INDEXES:
                self.taint_indexes.clear()
            index = self.taint_indexes[blanket] = TaintIndex(column, blanket)
        index.catch_up()
        return index

    cdef Mask tolerated(self, tuple tolerations):
        """None if no agent is tainted."""
        if not self.attributes.agents.tainted:
            return None
        cdef Mask mask = self.of_taints.get(("tolerated", tolerations))
        if mask is not None:
            return mask
        cdef tuple blanket = tuple([each for each in tolerations if parts_of(each)[0] == "*"])
        cdef TaintIndex index = self.taint_index(blanket)
        cdef Py_ssize_t slots = self.attributes.agents.slots()
        if tolerations == blanket:
            mask = index.column.having(index.harmless, slots)
        else:
            mask = index.column.having(index.tolerated_by_name(tolerations), slots)
            mask.unite(self.tolerated(blanket))
        self.of_taints["tolerated", tolerations] = mask
        return mask

    cdef Mask uncordoned(self):
        cdef Mask mask = self.of_taints.get("uncordoned")
        cdef TaintIndex index
        if mask is None:
            index = self.taint_index(())
            mask = index.column.having(index.cordoned, self.attributes.agents.slots())
            mask.invert()
            self.of_taints["uncordoned"] = mask
        return mask

    cdef Domains domains(self, str key):
        found = self.of_attributes.get(("domains", key))
        if found is None:
            found = domains_of(self.attributes, key, None, (key,))
            self.of_attributes["domains", key] = found
        return <Domains>found

    cdef Domains domains_among(self, str key, tuple all_keys, tuple selector, tuple tolerations):
        """Of the agents that have all the keys, and pass the selector and tolerations if given."""
        cdef dict known = self.of_attributes if tolerations is None else self.of_taints
        cdef Mask taking_part
        found = known.get((key, all_keys, selector, tolerations))
        if found is None:
            taking_part = both(mask_of(self.attributes.agents.occupancy()), self.matching(selector))
            if tolerations is not None:
                taking_part = both(taking_part, self.tolerated(tolerations))
            for other in all_keys:
                if other is not None:
                    taking_part.intersect(self.attributes.meeting((other, "exists", ())))
            taints = None if tolerations is None else (tolerations, self.attributes.taint_rewrites)
            found = domains_of(self.attributes, key, taking_part, (key, all_keys, selector, taints))
            known[key, all_keys, selector, tolerations] = found
        return <Domains>found


cdef inline Py_ssize_t most_masks(Py_ssize_t slots) noexcept:
    """So many take about 32 MiB, with 2 KiB each for what goes with them."""
    return 16 + (1 << 28) // (slots + 16384)
