# Filter: where a task may go, apart from its resources. Each rule in rules/ adds its checks.


@cython.final
@cython.no_gc
@cython.internal
cdef class Filter:
    cdef list checks  # in order of rank
    cdef Mask gate  # the agents that pass every fixed check and `among`; None if all do
    cdef list limits  # the other checks
    cdef Mask among  # the agents that the caller asks about, or None
    cdef Needs needs  # the task's, or None. They are about room, so no check is about them.

    # What it was made from, and so when it is out of date:
    cdef int64_t taint_changes
    cdef Census census  # None if it needs none
    cdef int64_t generation
    cdef list tags  # the task's
    cdef Py_ssize_t imposed_seen  # how many rules the census had
    cdef Py_ssize_t imposed_nearby  # how many of them were filed under `tags`

    def __cinit__(self):
        self.checks, self.limits = [], []

    cdef int add(self, Check check, Reason reason) except -1:
        cdef Py_ssize_t at = len(self.checks)
        while at and (<Check?>self.checks[at - 1]).reason.rank > reason.rank:
            at -= 1
        check.reason = reason
        self.checks.insert(at, check)
        if isinstance(check, Limit):
            self.limits.append(check)
        return 0

    cdef int require(self, Mask passing, Reason reason) except -1:
        cdef FixedCheck check = FixedCheck()
        check.mask, self.gate = passing, both(self.gate, passing)
        return self.add(check, reason)

    cdef inline void refresh(self) noexcept:
        for limit in self.limits:
            (<Limit>limit).refresh()

    cdef inline uint64_t hopeful(self, Py_ssize_t run, uint64_t bits) noexcept:
        cdef Py_ssize_t i
        for i in range(len(self.limits)):
            if bits:
                bits &= (<Limit>PyList_GET_ITEM(self.limits, i)).hopeful(run)
        return bits

    cdef inline bint admits(self, Py_ssize_t slot) noexcept:
        cdef Py_ssize_t i
        if self.gate is not None and not self.gate.has(slot):
            return False
        for i in range(len(self.limits)):
            if not Limit.admits(<Limit>PyList_GET_ITEM(self.limits, i), slot):
                return False
        return True

    cdef Mask passing(self, Py_ssize_t slots):
        """The agents that it admits now, or None for all."""
        cdef Mask mask = self.gate
        cdef Limit limit
        for limit in self.limits:
            mask = both(mask, limit.passing(slots))
        return mask

    cdef Check first_against(self, Py_ssize_t slot):
        cdef Check check
        for check in self.checks:
            if not check.admits(slot):
                return check
        return None

    cdef Filter limited_to(self, Mask among):
        if among is None:
            return self
        cdef Filter narrower = Filter()
        narrower.checks, narrower.limits, narrower.needs = self.checks, self.limits, self.needs
        narrower.gate, narrower.among = both(self.gate, among), among
        return narrower

    cdef Filter with_own_tallies(self):
        cdef Filter twin = Filter()
        cdef Check check
        twin.gate, twin.among, twin.needs = self.gate, self.among, self.needs
        for check in self.checks:
            if isinstance(check, Limit) and (<Limit?>check).counts_itself:
                check = (<Limit?>check).with_own_tally()
            twin.add(check, check.reason)
        return twin

    cdef int count_copies(self, Py_ssize_t slot, int64_t copies) except -1:
        """Only on a filter with its own tallies. Call `refresh` afterwards."""
        for limit in self.limits:
            if (<Limit?>limit).counts_itself:
                (<Limit?>limit).tally.add(slot, copies)
        return 0


cdef Filter ANYWHERE = Filter()
