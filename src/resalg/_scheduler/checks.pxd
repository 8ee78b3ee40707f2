# Checks: the tests that rules put an agent to, and the reasons that they give for a refusal.


@cython.final
cdef class Reason:
    # Why an agent refuses a task. Each rule's file has its own.
    #
    # The two texts are templates. {agent} is what an agent is called, {agents} is like "3 nodes",
    # and {by} is the attribute that the rule goes by.

    cdef readonly str name  # as `explain` gives it
    cdef int rank  # an agent is put down to its refusal of the lowest rank
    cdef readonly str refusal  # what to say when it refuses the last agents
    cdef readonly str state  # what to call a domain that it keeps the task out of
    cdef readonly bint may_lift  # starting other tasks can end the refusal
    cdef readonly bint sets_the_scope  # the agents that it refuses were never meant for the task
    cdef readonly bint evens_out  # it refuses a domain for being ahead of the others


cdef enum:
    ROOM_RANK = 50


cdef enum Filling:
    UNCHANGED  # no copy changes which agents it admits
    BY_AGENT  # a copy changes only whether its own agent is admitted, and `fill` works
    CLOSING  # copies can close a domain, but never open one
    BY_TRIAL  # anything else


cdef class Check:
    cdef Reason reason
    cdef str key  # the attribute that its rule goes by, if any

    cdef bint admits(self, Py_ssize_t slot) noexcept
    cdef Mask passing(self, Py_ssize_t slots)


@cython.final
cdef class FixedCheck(Check):
    # One that no start or stop changes.

    cdef Mask mask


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
    cdef void set_bounds(self) noexcept
    cdef Limit blank(self)
    cdef Filling filling(self) noexcept
    cdef bint fill(self, int64_t* copies, Py_ssize_t slots) except -1
    cdef bint awaits_a_first(self) noexcept
    cdef bint relies_on(self, Peer peer) except -1
    cdef Mask always_admits_one_of(self)

    # The same for all rules:
    @cython.final
    cdef int count(
        self, Census census, Group group, Group exempt, Domains domains, Peer own
    ) except -1

    @cython.final
    cdef Py_ssize_t weight(self, Peer peer) except -1

    @cython.final
    cdef inline int64_t count_in(self, Py_ssize_t domain) noexcept

    @cython.final
    cdef inline bint allows(self, int64_t count) noexcept

    @cython.final
    cdef bint is_idle(self) noexcept

    @cython.final
    cdef void refresh(self) noexcept

    @cython.final
    cdef inline uint64_t hopeful(self, Py_ssize_t run) noexcept

    @cython.final
    cdef inline uint64_t allowed_in_page(self, Py_ssize_t number) noexcept

    @cython.final
    cdef Limit with_own_tally(self)
