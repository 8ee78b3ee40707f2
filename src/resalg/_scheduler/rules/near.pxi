# Near: the agent's domain has a task that matches all of the task's Near rules.

from resalg._ledger cimport TaskBase

cdef Reason AFFINITY = Reason(
    "affinity", 70, "its affinity by {by} rules out the {agents} {which}", may_lift=True
)


@cython.final
@cython.no_gc
cdef class NearLimit(Limit):
    cdef list tallies  # (tally, exempt) of the limit for each key, this one's included

    cdef void set_bounds(self) noexcept:
        """The first of tasks that seek each other may go to any agent that has the keys."""
        cdef bint is_first = self.counts_itself and not total_of(self.tally, self.exempt)
        for pair in self.tallies:
            is_first &= not total_of(<Tally>(<tuple>pair)[0], <Tally>(<tuple>pair)[1])
        self.low = 0 if is_first else 1

    cdef Limit blank(self):
        cdef NearLimit twin = NearLimit()
        twin.tallies = self.tallies
        return twin

    cdef Filling filling(self) noexcept:
        """After the first, a copy starts only in a domain that was already admitted."""
        return UNCHANGED

    cdef bint awaits_a_first(self) noexcept:
        return self.low == 0


cdef inline wide total_of(Tally tally, Tally exempt) noexcept:
    return tally.total - (0 if exempt is None else exempt.total)


@cython.final
cdef class NearRule(BoundRule):
    # All of a task's Near rules as one, since a peer must match them all.

    cdef tuple keys
    cdef Group wide_group  # this and the next are explained in rule.pxi
    cdef Group exempt

    def __cinit__(self, tuple keys not None, tuple all_sought not None):
        cdef TaskSelector sought
        self.reason, self.keys = AFFINITY, keys
        self.counted = AllOf(all_sought, SETTLED | TERMINATING)
        widened = tuple([sought.widened() for sought in all_sought])
        labels = tuple([label for sought in all_sought for label in sought.exempting_labels()])
        self.wide_group = AllOf(widened, SETTLED | TERMINATING)
        self.exempt = exempt_from(self.wide_group, labels)
        self.identify((keys, all_sought))

    cdef int add_checks(self, Filter made, Masks masks, TaskBase task) except -1:
        cdef NearLimit limit
        cdef list tallies = []
        for key in self.keys:
            limit = NearLimit()
            limit.count(made.census, self.wide_group, self.exempt, masks.domains(key), task)
            limit.tallies, limit.high = tallies, INT64_MAX
            tallies.append((limit.tally, limit.exempt))
            made.add(limit, self.reason)

    cdef Bound bound_when(self, bint counts_them, bint counts_others) noexcept:
        """A peer that has yet to start could open any domain. Without one, it is a selector."""
        return NO_BOUND if counts_them or counts_others else BOUND
