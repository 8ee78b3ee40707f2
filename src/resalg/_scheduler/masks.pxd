# Masks: what selectors and tolerations let through, and the domains among those agents.
# Many tasks share each.


@cython.final
cdef class Masks:
    cdef Attributes attributes
    cdef bint has_holds  # whether the store has ever had any
    cdef dict of_attributes  # what depends on attributes alone, by a key that says what it is
    cdef dict of_taints  # what depends on taints too
    cdef dict taint_indexes  # by their blanket tolerations
    cdef int64_t attribute_changes
    cdef int64_t taint_changes

    cdef int catch_up(self) except -1
    cdef Mask matching(self, tuple selector)
    cdef Mask selected(self, tuple selector)
    cdef TaintIndex taint_index(self, tuple blanket)
    cdef Mask tolerated(self, tuple tolerations)
    cdef Mask uncordoned(self)
    cdef Domains domains(self, str key)
    cdef Domains domains_among(self, str key, tuple all_keys, tuple selector, tuple tolerations)
