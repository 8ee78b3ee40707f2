# Checks: the tests that rules put an agent to, and the reasons that they give for a refusal.

from resalg._ledger cimport ALL_BITS, MISSING, Mask, Needs, TaskBase, both, new_mask

cdef enum:
    ROOM_RANK = 50

cdef enum Filling:
    UNCHANGED  # no copy changes which agents it admits
    BY_AGENT  # a copy changes only whether its own agent is admitted, and `fill` works
    CLOSING  # copies can close a domain, but never open one
    BY_TRIAL  # anything else


@cython.final
cdef class Reason:
    # Why an agent refuses a task. Each rule's file has its own.
    #
    # The two texts are templates. {agent} is what an agent is called, {agents} is like "3 nodes",
    # {which} says which agents those are, and {by} is the attribute that the rule goes by.

    cdef readonly str name  # as `explain` gives it
    cdef int rank  # an agent is put down to its refusal of the lowest rank
    cdef readonly str refusal  # what to say when it refuses the last agents
    cdef readonly str state  # what to call a domain that it keeps the task out of
    cdef readonly bint may_lift  # starting other tasks can end the refusal
    cdef readonly bint sets_the_scope  # the agents that it refuses were never meant for the task
    cdef readonly bint evens_out  # it refuses a domain for being ahead of the others

    def __cinit__(
        self, name, rank, refusal, *, state=None, may_lift=False, sets_the_scope=False,
        evens_out=False,
    ):
        self.name, self.rank, self.refusal = name, rank, refusal
        self.state = state or f"ruled out by its {name}"
        self.may_lift, self.sets_the_scope, self.evens_out = may_lift, sets_the_scope, evens_out

    @property
    def wants_a_peer(self):
        return self.may_lift and not self.evens_out


NO_ROOM = Reason("resources", ROOM_RANK, "every {agent} is short of room")


@cython.no_gc
cdef class Check:
    cdef Reason reason
    cdef str key  # the attribute that its rule goes by, if any

    cdef bint admits(self, Py_ssize_t slot) noexcept:
        return True

    cdef Mask passing(self, Py_ssize_t slots):
        raise NotImplementedError


@cython.final
@cython.no_gc
cdef class FixedCheck(Check):
    # One that no start or stop changes.

    cdef Mask mask

    cdef bint admits(self, Py_ssize_t slot) noexcept:
        return self.mask.has(slot)

    cdef Mask passing(self, Py_ssize_t slots):
        return self.mask


@cython.no_gc
cdef class Limit(Check):
    # The count of some tasks in an agent's domain must be from `low` to `high`.

    cdef Tally tally
    cdef Tally exempt  # those of the tally's tasks that don't count after all, or None
    cdef int64_t low
    cdef int64_t high
    cdef bint admits_keyless  # an agent without the attribute
    cdef bint counts_itself  # each copy of the task adds to the count
    cdef bint wants_none  # only a count of 0 passes, and the tallies mark their agents
    cdef uint64_t open_domains  # as of `refresh`, if there are at most 64

    # What a rule may override. The defaults are right for any rule, if slow.

    cdef void set_bounds(self) noexcept:
        """Work out `low` and `high` again, if they follow the counts."""

    cdef Limit blank(self):
        """A new one of the same class, with just the subclass's own fields copied."""
        return type(self)()

    cdef Filling filling(self) noexcept:
        """How copies of the task change what it admits."""
        return BY_TRIAL if self.counts_itself else UNCHANGED

    cdef bint fill(self, int64_t* copies, Py_ssize_t slots) except -1:
        """Cut each agent's copies to what first fit gives it under this limit alone.

        Returns False, and changes nothing, if only starting them one by one can tell.
        """
        return False

    cdef bint awaits_a_first(self) noexcept:
        """Whether the first copy to start settles where the others may go."""
        return False

    cdef bint relies_on(self, Peer peer) except -1:
        """Whether stopping such a task can make it refuse that task's agent."""
        return self.weight(peer) > 0

    cdef Mask always_admits_one_of(self):
        """Agents of whose domains it admits at least one, whatever the counts; or None."""
        return None

    # The same for all rules:

    @cython.final
    cdef int count(
        self, Census census, Group group, Group exempt, Domains domains, TaskBase task
    ) except -1:
        """Set what it counts: the group's tasks in each domain, less the exempt ones."""
        self.tally, self.key = census.tally(group, domains), domains.key
        self.exempt = None if exempt is None else census.tally(exempt, domains)
        self.counts_itself = self.weight(peer_of(task)) > 0

    @cython.final
    cdef Py_ssize_t weight(self, Peer peer) except -1:
        cdef Py_ssize_t exempt = 0 if self.exempt is None else self.exempt.group.weight(peer)
        return self.tally.group.weight(peer) - exempt

    @cython.final
    cdef inline int64_t count_in(self, Py_ssize_t domain) noexcept:
        return self.tally.at(domain) - (0 if self.exempt is None else self.exempt.at(domain))

    @cython.final
    cdef inline bint allows(self, int64_t count) noexcept:
        return self.low <= count <= self.high

    @cython.final
    cdef bint is_idle(self) noexcept:
        """Whether it could refuse no copy, as when the tasks that imposed it have all stopped."""
        is_open = self.allows(0) and (self.admits_keyless or self.tally.domains.key is None)
        return is_open and not (self.tally.total or self.counts_itself)

    @cython.final
    cdef void refresh(self) noexcept:
        """Call this after the counts have changed, and before asking it anything."""
        cdef Py_ssize_t domain
        self.set_bounds()
        if self.tally.domains.in_run != NULL:
            self.open_domains = 0
            for domain in range(self.tally.domains.size):
                self.open_domains |= <uint64_t>self.allows(self.count_in(domain)) << domain

    cdef bint admits(self, Py_ssize_t slot) noexcept:
        cdef Py_ssize_t domain = self.tally.domains.of(slot)
        return self.admits_keyless if domain == MISSING else self.allows(self.count_in(domain))

    @cython.final
    cdef inline uint64_t candidates_in(self, Py_ssize_t run) noexcept:
        """The agents of a run that it may admit. That is exact if each is its own domain."""
        if self.tally.domains.codes is None:
            return self.allowed_in_page(run)
        if self.wants_none:
            if self.exempt is None:
                return ~self.tally.occupied.words[run]
            return ~self.tally.occupied.words[run] | self.exempt.occupied.words[run]
        if self.tally.domains.in_run == NULL or self.admits_keyless:
            return ALL_BITS
        return ALL_BITS if self.tally.domains.in_run[run] & self.open_domains else 0

    @cython.final
    cdef inline uint64_t allowed_in_page(self, Py_ssize_t number) noexcept:
        """A bit for each of 64 domains."""
        cdef Page* page = self.tally.pages[number]
        cdef Page* exempt = NULL if self.exempt is None else self.exempt.pages[number]
        cdef uint64_t bits = 0
        cdef int i
        if page == NULL:
            return ALL_BITS if self.allows(0) else 0
        if exempt != NULL:
            for i in range(64):
                bits |= <uint64_t>self.allows(page.counts[i] - exempt.counts[i]) << i
        elif self.low == 0 and self.high == 0:
            bits = ~page.occupied
        else:
            for i in range(64):
                bits |= <uint64_t>self.allows(page.counts[i]) << i
        return bits

    cdef Mask passing(self, Py_ssize_t slots):
        cdef Mask mask = new_mask(slots, False)
        cdef Py_ssize_t run, slot
        for run in range(mask.runs):
            mask.words[run] = self.candidates_in(run)
        if self.tally.domains.codes is not None:
            for slot in range(slots):
                if not Limit.admits(self, slot):
                    mask.discard(slot)
        return mask

    @cython.final
    cdef Limit with_own_tally(self):
        """A twin that copies can be added to, without starting them."""
        cdef Limit twin = self.blank()
        twin.reason, twin.key, twin.low, twin.high = self.reason, self.key, self.low, self.high
        twin.admits_keyless, twin.counts_itself = self.admits_keyless, self.counts_itself
        twin.tally, twin.exempt = self.tally.copy(), self.exempt
        twin.refresh()
        return twin


@cython.final
@cython.no_gc
cdef class Filter:
    # Where a task may go, apart from its resources. Each rule in rules/ adds its checks.

    cdef list checks  # in order of rank
    cdef Mask eligible  # the agents that pass every fixed check and `among`; None if all do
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

    cdef int require(self, Mask passing, Reason reason) except -1:
        cdef FixedCheck check = FixedCheck()
        check.mask, self.eligible = passing, both(self.eligible, passing)
        return self.add(check, reason)

    cdef inline void refresh(self) noexcept:
        for limit in self.limits:
            (<Limit>limit).refresh()

    cdef inline uint64_t candidates_in(self, Py_ssize_t run, uint64_t bits) noexcept:
        cdef Py_ssize_t i
        for i in range(len(self.limits)):
            if bits:
                bits &= (<Limit>PyList_GET_ITEM(self.limits, i)).candidates_in(run)
        return bits

    cdef inline bint admits(self, Py_ssize_t slot) noexcept:
        cdef Py_ssize_t i
        if self.eligible is not None and not self.eligible.has(slot):
            return False
        for i in range(len(self.limits)):
            if not Limit.admits(<Limit>PyList_GET_ITEM(self.limits, i), slot):
                return False
        return True

    cdef Mask passing(self, Py_ssize_t slots):
        """The agents that it admits now, or None for all."""
        cdef Mask mask = self.eligible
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
        narrower.eligible, narrower.among = both(self.eligible, among), among
        return narrower

    cdef Filter with_own_tallies(self):
        cdef Filter twin = Filter()
        cdef Check check
        twin.eligible, twin.among, twin.needs = self.eligible, self.among, self.needs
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


cdef Filter ANYWHERE = Filter()
