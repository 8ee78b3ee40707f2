# AtMost, and the *ceiling* that Apart and HostPort share with it: a domain takes no more once it
# has so many of some tasks.

from resalg._ledger cimport TaskBase

# With more domains than this, a search had better skip the closed ones 64 agents at a time. With
# fewer, each has so many agents that marking them would slow every start.
cdef Py_ssize_t MANY_DOMAINS = 64


@cython.final
@cython.no_gc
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


cdef class CeilingRule(BoundRule):
    cdef Bound bound_when(self, bint counts_them, bint counts_others) noexcept:
        """Other tasks can only use up a domain's allowance."""
        return BOUND if self.key is None else BOUND_ALONE

    @cython.final
    cdef int add_ceiling(
        self, Filter made, Group group, Group exempt, Domains domains, int64_t most, TaskBase task
    ) except -1:
        """The task may join a domain that has fewer than `most` of a group."""
        cdef Ceiling ceiling = Ceiling()
        ceiling.count(made.census, group, exempt, domains, task)
        ceiling.high, ceiling.admits_keyless = most - 1, True
        if most == 1 and domains.codes is not None and domains.size > MANY_DOMAINS:
            ceiling.wants_none = True
            ceiling.tally.mark_agents(made.census.attributes.agents.slots())
            if exempt is not None:
                ceiling.exempt.mark_agents(made.census.attributes.agents.slots())
        return made.add(ceiling, self.reason)


cdef Reason AT_MOST = Reason("at most", 90, "its limit by {by} rules out the {agents} {which}")


@cython.final
cdef class AtMostRule(CeilingRule):
    # It binds only its own task, so a counted task may start later though not earlier.

    cdef TaskSelector sought
    cdef int64_t most

    def __cinit__(self, str key, TaskSelector sought not None, int64_t most):
        self.reason, self.key, self.counted = AT_MOST, key, sought
        self.sought, self.most = sought, most
        self.identify((key, sought, most))

    cdef int add_checks(self, Filter made, Masks masks, TaskBase task) except -1:
        wide_group = self.sought.widened()
        exempt = exempt_from(wide_group, self.sought.exempting_labels())
        return self.add_ceiling(made, wide_group, exempt, masks.domains(self.key), self.most, task)
