# Spread: no domain gets more than `max_skew` matching tasks ahead of the emptiest.

from resalg._ledger cimport MISSING, Mask, TaskBase, data_of

cdef Reason SKEW = Reason(
    "spread", 65, "the {by} spread stops the next", state="held by another spread", may_lift=True,
    evens_out=True,
)


@cython.final
@cython.no_gc
cdef class SpreadLimit(Limit):
    cdef int64_t lead  # how far ahead of the least a domain may be before the task starts
    cdef bint has_enough_domains  # else the least count is taken to be 0

    cdef void set_bounds(self) noexcept:
        cdef wide least = self.tally.least() if self.has_enough_domains else 0
        self.high = saturated(least + self.lead)

    cdef Limit blank(self):
        cdef SpreadLimit twin = SpreadLimit()
        twin.lead, twin.has_enough_domains = self.lead, self.has_enough_domains
        return twin

    cdef bint fill(self, int64_t* copies, Py_ssize_t slots) except -1:
        """In any order, the least count rises to that of the domain that is full soonest. Each
        domain then has what the skew allows, on its earliest agents."""
        cdef Domains domains = self.tally.domains
        cdef const int32_t* codes = NULL if domains.codes is None else domains.codes.codes.items
        cdef wide least = INT64_MAX if self.has_enough_domains else 0
        cdef Py_ssize_t slot, domain
        owner = np.zeros(domains.size + 1, np.int64)
        cdef int64_t* room = <int64_t*>data_of(owner) - MISSING  # by domain
        cdef uint64_t total
        for slot in range(slots):
            domain = slot if codes == NULL else codes[slot]
            total = <uint64_t>room[domain] + <uint64_t>copies[slot]
            room[domain] = <int64_t>min(total, <uint64_t>INT64_MAX)
        for domain in range(domains.size):
            if domains.present.has(domain):
                least = min(least, <wide>self.tally.at(domain) + room[domain])
        room[MISSING] = 0
        for domain in range(domains.size):
            room[domain] = saturated(max(least + self.lead + 1 - self.tally.at(domain), 0))
        for slot in range(slots):
            domain = slot if codes == NULL else codes[slot]
            copies[slot] = min(copies[slot], room[domain])
            room[domain] -= copies[slot]
        return True

    cdef bint relies_on(self, Peer peer) except -1:
        """A stop lowers its own domain's count by one, and the least count by one at most."""
        return False

    cdef Mask always_admits_one_of(self):
        """It admits the emptiest."""
        return self.tally.domains.taking_part if self.has_enough_domains else None


@cython.final
cdef class SpreadRule(BoundRule):
    cdef Group tallied
    cdef tuple all_keys  # of the task's spreads: an agent takes part only if it has them all
    cdef int64_t max_skew
    cdef int64_t min_domains
    cdef bint ignores_where
    cdef bint skips_tainted

    def __cinit__(
        self, str key, TaskSelector sought not None, tuple all_keys not None, int64_t max_skew,
        int64_t min_domains, bint ignores_where, bint skips_tainted,
    ):
        self.reason, self.key, self.counted, self.all_keys = SKEW, key, sought, all_keys
        self.max_skew, self.min_domains = max_skew, min_domains
        self.ignores_where, self.skips_tainted = ignores_where, skips_tainted
        # Every task matches an empty selector, but a spread with one counts none of them.
        tallied = TaskSelector(sought.labels or None, sought.namespaces, sought.namespace_labels)
        self.tallied = AllOf((tallied,), SETTLED)
        self.identify((key, sought, all_keys, max_skew, min_domains, ignores_where, skips_tainted))

    cdef int add_checks(self, Filter made, Masks masks, TaskBase task) except -1:
        cdef SpreadLimit limit = SpreadLimit()
        cdef Domains domains = masks.domains_among(
            self.key,
            self.all_keys,
            None if self.ignores_where else task._selector,
            task._tolerations if self.skips_tainted else None,
        )
        limit.count(made.census, self.tallied, None, domains, task)
        limit.lead = self.max_skew - self.counted.weight(peer_of(task))
        limit.has_enough_domains = domains.present_count >= self.min_domains
        return made.add(limit, self.reason)

    cdef Bound bound_when(self, bint counts_them, bint counts_others) noexcept:
        """Another task that it counts could raise the emptiest domain, and so let more in."""
        return NO_BOUND if counts_others else BOUND_ALONE
