# Masks: what selectors and tolerations let through, and the domains among those agents.
# Many tasks share each.

from resalg._ledger cimport (
    MISSING, TAINTS, Attributes, Codes, Mask, TaskBase, both, check_interrupt, mask_of,
)

cdef Py_ssize_t MAX_TAINT_INDEXES = 16  # real clusters need two or three


@cython.final
@cython.no_gc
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


# TaintIndex: finds the agents that some tolerations let through, without testing every agent.
#
# A set of taints is tolerated only if its rarest taint is. So each set is filed under that one, and
# a task tests just the sets that its own tolerations name.


@cython.final
@cython.no_gc
cdef class TaintIndex:
    # For the tasks that have the same tolerations of any key, such as `*:NoExecute`.

    cdef tuple blanket  # those tolerations; the taints that they cover are left out here
    cdef Codes column  # each agent's set of taints
    cdef Py_ssize_t indexed  # how many of its codes
    cdef object sets_with  # a Counter by taint
    cdef dict codes_by_key  # under the key, and under the (key, value), of the rarest taint
    cdef list harmless  # the codes with no taint left
    cdef list cordoned  # the codes with a cordon

    def __cinit__(self, Codes column not None, tuple blanket not None):
        self.column, self.blanket, self.sets_with = column, blanket, Counter()
        self.codes_by_key, self.harmless, self.cordoned = {}, [MISSING], []

    cdef int catch_up(self) except -1:
        """A column's codes never change their meaning, and new ones come at the end."""
        cdef Py_ssize_t code
        for code in range(self.indexed, len(self.column.values)):
            refusing = untolerated(self.blanket, self.column.values[code])
            self.sets_with.update(refusing)
            if refusing:
                key, value, _ = parts_of(min(refusing, key=self.sets_with.__getitem__))
                file_under(self.codes_by_key, (key, (key, value or "")), code)
            else:
                self.harmless.append(code)
            if CORDON in refusing:
                self.cordoned.append(code)
            self.indexed = code + 1
            check_interrupt(code)

    cdef list tolerated_by_name(self, tuple tolerations):
        """The codes that these tolerate, besides the harmless ones."""
        parts = map(parts_of, tolerations)
        names = [key if value is None else (key, value) for key, value, _ in parts]
        return [
            code for code in filed_under(self.codes_by_key, names)
            if not untolerated(tolerations, self.column.values[code])
        ]


# The checks that no start or stop changes: a task's tolerations, its selector and its volumes.

cdef Reason CORDONED = Reason("cordoned", 10, "every {agent} is cordoned", state="cordoned")
TAINTED = Reason(
    "taint", 20, "every {agent} has a taint that it doesn't tolerate", state="tainted"
)


cdef int add_taints(Filter made, Masks masks, tuple tolerations) except -1:
    if masks.attributes.agents.tainted:
        if untolerated(tolerations, (CORDON,)):
            made.require(masks.uncordoned(), CORDONED)
        made.require(masks.tolerated(tolerations), TAINTED)


cdef Reason NOT_SELECTED = Reason(
    "selector", 30, "its selector matches no {agent} that it tolerates", sets_the_scope=True
)
cdef Reason OUT_OF_REACH = Reason(
    "volume", 60, "its volume is out of reach of the {agents} {which}"
)


cdef int add_selectors(Filter made, Masks masks, TaskBase task) except -1:
    if task._selector is not None:
        made.require(masks.matching(task._selector), NOT_SELECTED)
    for selector in task._facts.volumes:
        made.require(masks.matching(selector), OUT_OF_REACH)
