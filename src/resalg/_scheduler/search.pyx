# Search: one decision's request and filter, and a walk over the agents that accept them.
# Policies choose among those agents.


@cython.final
@cython.no_gc
@cython.internal
cdef class Search(Sieve):
    cdef Py_ssize_t glance_at  # unless -1, scoring begins at this block and ends at its first find
    cdef Plan plan
    cdef Filter allowed
    cdef Py_ssize_t work  # for check_interrupt
    cdef Shortlist shortlist  # this and `refusals` are of the walk that is under way
    cdef Py_ssize_t refusals

    def __cinit__(self):
        self.plan, self.glance_at = Plan(), -1

    cdef inline bint accepts(self, Layer layer, Py_ssize_t position) except -1:
        """For an agent that has enough in each of the layer's columns."""
        cdef Py_ssize_t slot = layer.view.slot_at(position)
        if not self.allowed.admits(slot):
            return False
        if not layer.query.count and layer.view.agents.is_vacant(slot):
            return False
        if not (self.plan.is_exact or self.row_accepts(layer, position)):
            return False
        if self.plan.needs is None or self.plan.needs.within is None:
            return True
        if has_a_cell_for(layer.view.row_at(position), self.plan.request, self.plan.needs):
            return True
        self.plan.split_agents += 1
        return False

    cdef bint row_accepts(self, Layer layer, Py_ssize_t position) except -1:
        self.work += 1
        check_interrupt(self.work)
        cdef Row row = layer.view.row_at(position)
        if request_fits(row.free, self.plan.request):
            return first_lacking(row, self.plan.needs) is None
        self.refusals += 1
        return False

    cdef int begin(self, Layer layer, Py_ssize_t start, Py_ssize_t stop_slot) except -1:
        """Walk a layer's agents in order, from about a position and up to a slot."""
        self.sift(layer, self.allowed.gate, start, stop_slot)
        self.pruning = self.allowed if len(self.allowed.limits) and layer.is_dense else None
        self.refusals = 0
        self.shortlist = known_shortlist(self.plan, layer, &self.walk)
        if self.shortlist is not None:
            self.shortlist.join(layer.view, &self.walk)
        return 0

    cdef Py_ssize_t next_position(self) except -2:
        """Of the next agent that accepts, or -1."""
        cdef Py_ssize_t position, refusals
        while (position := self.next_with_enough()) >= 0:
            refusals = self.refusals
            if self.accepts(self.layer, position):
                return position
            if self.refusals > refusals:
                self.learn_from_refusal(position)
        return -1

    cdef int learn_from_refusal(self, Py_ssize_t position) except -1:
        if self.shortlist is None or self.shortlist.particulars is None:
            return 0
        if not request_fits(self.layer.view.row_at(position).free, self.shortlist.particulars):
            self.shortlist.listed.discard(position)
        return 0

    cdef inline int end(self) except -1:
        if self.shortlist is None:
            if self.walk.runs_read > LONG_WALK or self.refusals > MANY_REFUSALS:
                new_shortlist(self.plan, self.layer, &self.walk)
        return 0
