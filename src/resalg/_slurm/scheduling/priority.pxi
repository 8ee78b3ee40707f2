# Multifactor priority, with fair share by Slurm's Fair Tree.


cdef struct Association:
    int32_t parent  # an earlier one; -1 for the root
    int32_t first_child  # this and the next are -1 for none
    int32_t next_sibling
    bint is_a_user
    double shares  # its part of those of its siblings; infinity if it has its parent's
    double usage  # billed seconds, decayed; with its descendants'
    double factor  # a user's: the part of all users that rank no higher


cdef struct Standing:
    double level  # shares over usage, among its siblings
    int32_t association
    bint is_a_user


cdef int better_first(const void* left, const void* right) noexcept nogil:
    cdef const Standing* a = <const Standing*>left
    cdef const Standing* b = <const Standing*>right
    if a.level != b.level:
        return -1 if a.level > b.level else 1
    return b.is_a_user - a.is_a_user or a.association - b.association


@cython.final
@cython.no_gc
cdef class Priorities:
    cdef bint is_multifactor
    cdef double age_weight, size_weight, share_weight
    cdef double most_age
    cdef bint favours_small
    cdef double decay  # what is left of usage after a second
    cdef double period
    cdef double refreshed  # when
    cdef Nodes nodes

    cdef Association* tree  # owned; the root is first
    cdef Standing* standings  # owned: scratch, with a place for each association
    cdef Py_ssize_t size
    cdef int32_t users
    cdef int32_t rank, unranked  # while they are ranked

    def __cinit__(self, settings, Nodes nodes not None, list associations not None):
        """Each association is (its parent's index, whether it is a user, its part of shares)."""
        cdef Association* each
        cdef Py_ssize_t at
        self.nodes, self.is_multifactor, self.refreshed = nodes, settings.is_multifactor, -INFINITY
        self.age_weight, self.size_weight = settings.age_weight, settings.size_weight
        self.share_weight, self.favours_small = settings.share_weight, settings.favours_small
        self.most_age, self.period = max(settings.most_age, 1), max(settings.calc_period, 1)
        self.decay = max(1 - 0.693 / settings.half_life, 0) if settings.half_life else 1
        self.size = len(associations)
        self.tree = <Association*>zeroed(self.size, sizeof(Association))
        self.standings = <Standing*>zeroed(self.size, sizeof(Standing))
        for at in range(self.size):
            each = self.tree + at
            each.parent, each.is_a_user, each.shares = associations[at]
            if not (0 <= each.parent < at if at else each.parent == -1):
                raise ValueError("an association comes before its parent")
            each.first_child = each.next_sibling = -1
            self.users += each.is_a_user
            if at:
                each.next_sibling = self.tree[each.parent].first_child
                self.tree[each.parent].first_child = <int32_t>at

    def __dealloc__(self):
        PyMem_Free(self.tree)
        PyMem_Free(self.standings)

    cdef inline double of(self, Job job, Demand demand, Owner owner, double now) noexcept:
        if not self.is_multifactor:
            return 0
        cdef double age = min(max(now - job.eligible, 0) / self.most_age, 1)
        cdef double nodes = <double>demand.count / self.nodes.size
        cdef double size = min((nodes + <double>job.cpus / self.nodes.cpus) / 2, 1)
        cdef double priority = self.age_weight * age + owner.priority
        priority += self.size_weight * (1 - size if self.favours_small else size)
        priority += self.share_weight * self.tree[owner.association].factor
        return max(floor(priority), 1)

    cdef inline void add_usage(self, Job job, double now) noexcept:
        """Since it started, or since the last refresh."""
        cdef double seconds = now - max(job.start, self.refreshed)
        cdef int32_t at = job.owner.association if self.share_weight and seconds > 0 else -1
        cdef double billed = job.owner.billing(job.demand, job.cpus, job.piece_count)
        cdef double usage = 0 if at < 0 else seconds * pow(self.decay, seconds) * billed
        while at >= 0:
            self.tree[at].usage += usage * job.owner.usage_factor
            at = self.tree[at].parent

    cdef inline bint is_due(self, double now) noexcept:
        cdef double period = self.period
        return self.is_multifactor and floor(now / period) > floor(self.refreshed / period)

    cdef void refresh(self, list running, double now) noexcept:
        cdef double left = pow(self.decay, now - self.refreshed)
        cdef Py_ssize_t i
        if self.share_weight and self.size:
            for i in range(self.size):
                self.tree[i].usage *= left
            for i in range(len(running)):
                self.add_usage(<Job>PyList_GET_ITEM(running, i), now)
            self.rank = self.unranked = self.users
            self.rank_among(0, self.list_children(0, 0), False)
        self.refreshed = now

    cdef Py_ssize_t list_children(self, int32_t parent, Py_ssize_t end) noexcept:
        """Adds them to the standings after `end`, and gives the new end."""
        cdef int32_t at = self.tree[parent].first_child
        cdef const Association* each
        cdef double level
        while at >= 0:
            each = self.tree + at
            level = each.shares * self.tree[parent].usage / each.usage if each.usage else INFINITY
            self.standings[end] = Standing(level if each.shares else 0, at, each.is_a_user)
            end, at = end + 1, each.next_sibling
        return end

    cdef void rank_among(self, Py_ssize_t first, Py_ssize_t end, bint is_tied) noexcept:
        """Accounts that tie are ranked as one, with all their children as siblings."""
        cdef Standing* standings = self.standings
        cdef Py_ssize_t at = first, below
        cdef double level
        qsort(standings + first, end - first, sizeof(Standing), better_first)
        while at < end:
            level = standings[at].level
            is_tied = level == standings[at - 1].level if at > first else is_tied
            if standings[at].is_a_user:
                self.rank = self.rank if is_tied else self.unranked
                self.tree[standings[at].association].factor = <double>self.rank / self.users
                self.unranked, at = self.unranked - 1, at + 1
                continue
            below = end
            while at < end and standings[at].level == level:
                below, at = self.list_children(standings[at].association, below), at + 1
            self.rank_among(end, below, is_tied)
