# Implements ceiling.pxd.


@cython.final
@cython.no_gc
@cython.internal
cdef class Ceiling(Limit):
    cdef Filling filling(self) noexcept:
        if not self.counts_itself:
            return UNCHANGED
        return BY_AGENT if self.tally.domains.codes is None else CLOSING

    cdef bint fill(self, int64_t* copies, Py_ssize_t slots) except -1:
        cdef Py_ssize_t slot
        if self.tally.domains.codes is not None:
            fill_until_closed([self], copies, slots)
            return True
        for slot in range(slots):
            copies[slot] = min(copies[slot], room_under(self, slot))
        return True

    cdef bint relies_on(self, Peer peer) except -1:
        return False


@cython.internal
cdef class CeilingRule(Rule):
    cdef Bound bound_when(self, bint counts_them, bint counts_others) noexcept:
        """Other tasks can only use up a domain's allowance."""
        return BOUND if self.key is None else BOUND_ALONE

    @cython.final
    cdef int add_ceiling(
        self, Filter made, Group group, Group exempt, Domains domains, int64_t most, TaskBase task
    ) except -1:
        """The task may join a domain that has fewer than `most` of a group."""
        cdef Ceiling ceiling = Ceiling()
        ceiling.count(made.census, group, exempt, domains, task.peer())
        ceiling.high, ceiling.admits_keyless = most - 1, True
        return made.add(ceiling, self.reason)
