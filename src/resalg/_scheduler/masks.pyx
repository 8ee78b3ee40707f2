# Masks: what selectors and tolerations let through, and the domains among those agents.
# Many tasks share each.


@cython.final
@cython.no_gc
@cython.internal
cdef class Masks:
    cdef Attributes attributes
    cdef bint has_holds  # whether the store has ever had any
    cdef dict of_attributes  # what depends on attributes alone, by a key that says what it is
    cdef dict of_taints  # what depends on taints too
    cdef int64_t attribute_changes
    cdef int64_t taint_changes

    cdef int catch_up(self) except -1:
        cdef Py_ssize_t most = 16 + (1 << 28) // (self.attributes.agents.slots() + 16384)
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
            mask = self.of_attributes[selector] = self.attributes.matching(selector)
        return <Mask>mask

    cdef Mask tolerated(self, tuple tolerations, bint only_cordons):
        """None if no agent is tainted."""
        if not self.attributes.agents.tainted:
            return None
        mask = self.of_taints.get((tolerations, only_cordons))
        if mask is None:
            column = self.attributes.column(TAINTS)
            mask = self.of_taints[tolerations, only_cordons] = column.passing(
                partial(are_tolerated, tolerations, only_cordons), self.attributes.agents.slots()
            )
        return <Mask>mask

    cdef Domains domains(self, str key):
        found = self.of_attributes.get(("domains", key))
        if found is None:
            found = self.of_attributes["domains", key] = domains_of(self.attributes, key, None)
        return <Domains>found

    cdef Domains domains_among(self, str key, tuple all_keys, tuple selector, tuple tolerations):
        """Of the agents that have all the keys, and pass the selector and tolerations if given."""
        cdef dict known = self.of_attributes if tolerations is None else self.of_taints
        cdef Mask taking_part
        found = known.get((key, all_keys, selector, tolerations))
        if found is None:
            taking_part = both(mask_of(self.attributes.agents.occupancy()), self.matching(selector))
            if tolerations is not None:
                taking_part = both(taking_part, self.tolerated(tolerations, False))
            for other in all_keys:
                if other is not None:
                    taking_part.intersect(self.attributes.meeting((other, "exists", ())))
            found = domains_of(self.attributes, key, taking_part)
            known[key, all_keys, selector, tolerations] = found
        return <Domains>found
