# Attributes and taints as columns of codes, so that a selector is a mask.


cdef enum:
    MISSING = -1  # the code of an agent without the attribute
    FEW_CODES = 4  # up to this many, a vector comparison for each beats a look-up table


@cython.final
cdef class Codes:
    cdef object key
    cdef Ints codes  # for whole runs of slots
    cdef list values  # by code; it may have some that no agent has any longer
    cdef dict by_value
    cdef bint is_one_each  # each slot's code is its own number, as with host names

    cdef int read(self, Agents agents, Py_ssize_t slot) except -1
    cdef Mask having(self, list codes, Py_ssize_t size)
    cdef list values_in(self, Mask agents)
    cdef Mask passing(self, object test, Py_ssize_t size)


@cython.final
cdef class Attributes:
    cdef Agents agents
    cdef dict columns  # by key
    # These count the changes that make a mask or a domain out of date. A new slot counts as both.
    cdef int64_t attribute_changes
    cdef int64_t taint_changes
    # The same, but for arrivals, after which what was counted on the other agents still holds.
    cdef int64_t attribute_rewrites
    cdef int64_t taint_rewrites
    cdef Py_ssize_t slots_seen
    cdef frozenset names  # all that are known, as of `names_at` changes; None until asked for
    cdef int64_t names_at

    cdef Codes column(self, object key)
    cdef int follow(self, Py_ssize_t slot, Row old, Row new) except -1
    cdef Mask meeting(self, object requirement)
    cdef Mask matching(self, tuple selector, dict known)


# Sums: the cluster's total, use and free amount of each name, kept up to date.


cdef enum:
    RECENT_NAMES = 64


cdef enum Book:
    TOTAL
    USED
    FREE


@cython.final
cdef class Sum:
    # By book, without what is revocable. These can't overflow; reading one out can.
    cdef wide amounts[3]
    cdef wide in_use  # with what is revocable
    cdef Py_ssize_t entries  # in the totals
    cdef Py_ssize_t holders  # agents


@cython.final
cdef class Sums:
    cdef dict by_name  # plain kind to Sum
    # Borrowed from `by_name`, and quicker to look in.
    cdef PyObject* recent_names[RECENT_NAMES]
    cdef PyObject* recent_sums[RECENT_NAMES]
    cdef int64_t version  # changes when a name comes into or goes out of use, or a total changes

    cdef inline Sum of(self, PyObject* plain)
    cdef inline void add(self, Sum sums, Entry* entry, Book book, wide amount) noexcept
    cdef inline int follow_piece(self, Entry* piece, int sign) except -1
    cdef int add_changes(self, Resources before, Resources after, Book book, int sign) except -1
    cdef int count_holder(self, Resources total, int step) except -1
    cdef int forget_unused(self, Resources held) except -1
    cdef int follow(self, Row old, Row new) except -1
    cdef Quantities quantities(self, Book book)


# Domains: the agents grouped by one attribute, and a count of some tasks in each group.


@cython.final
cdef class Domains:
    # It is valid until attributes change, or the taints that `taking_part` depends on.

    cdef str key
    cdef tuple recipe  # equal for those that differ only by the agents that have arrived since
    cdef Py_ssize_t slots  # that there were
    cdef Codes codes  # None if each slot is its own domain
    cdef Py_ssize_t size  # domains are numbered below this
    cdef Mask taking_part  # the agents whose tasks count; None for all
    cdef Mask present  # with `taking_part`: the domains that have such an agent
    cdef Py_ssize_t present_count
    cdef uint64_t* in_run  # owned: with at most 64 domains, those that each run has; else NULL
    # The agents of each domain as a linked list, which -1 ends. None until `link_agents`.
    cdef Ints first_slot
    cdef Ints next_slot

    cdef inline Py_ssize_t of(self, Py_ssize_t slot) noexcept:
        """An agent's domain, or MISSING."""
        return slot if self.codes is None else self.codes.codes.items[slot]

    cdef int link_agents(self, Py_ssize_t slots) except -1


cdef struct Page:
    uint64_t occupied  # a bit for each count that isn't 0
    int64_t counts[64]


@cython.final
cdef class Tally:
    # How many tasks of one group run in each domain.

    cdef Group group
    cdef Domains domains
    cdef Page** pages  # owned, as is each: 64 domains, or NULL if none of them ever had a task
    cdef Py_ssize_t page_count
    cdef wide total
    cdef dict on_newcomers  # tasks by slot, where its domains are too old to know the slot; or None
    cdef Mask occupied  # the agents of the domains whose count isn't 0; None until `mark_agents`
    cdef int64_t known_least  # the least count of a present domain
    cdef Py_ssize_t at_least  # how many present domains have that count; 0 if it isn't known

    cdef inline int64_t at(self, Py_ssize_t domain) noexcept:
        cdef Page* page = self.pages[domain >> 6]
        return 0 if page == NULL else page.counts[domain & 63]

    cdef int add(self, Py_ssize_t slot, int64_t tasks) except -1
    cdef int move_to(self, Domains domains) except -1
    cdef int mark_agents(self, Py_ssize_t slots) except -1
    cdef void flip_agents(self, Py_ssize_t domain) noexcept
    cdef int64_t least(self) noexcept
    cdef Tally copy(self)


# Census: which tasks run where, as rules see them. peers.pxd explains peers, groups and tags.
#
# A group is matched against each distinct peer once, and tags keep that from being every group
# against every peer. After that, a start or a stop only adds to the tallies that its cohort knows.


@cython.final
cdef class Cohort:
    # The running tasks that rules can't tell apart.

    cdef Peer peer
    cdef dict by_slot  # how many
    cdef list tallies  # that count these tasks; one that counts each twice is listed twice

    cdef int join(self, Tally tally) except -1


@cython.final
cdef class Census:
    cdef Attributes attributes
    cdef dict by_peer  # to its Cohort
    cdef dict cohorts_by_tag  # to lists, here and next
    cdef dict imposed_by_tag  # the rules in `imposed`, under the tags of the tasks that they bind
    cdef set imposed  # every rule that a cohort has ever imposed on other tasks

    cdef dict tallies  # by group and its domains' recipe
    cdef dict tallies_by_tag
    cdef Py_ssize_t tally_bytes
    cdef int64_t generation  # changes when the tallies are dropped
    cdef int64_t attribute_rewrites  # the Attributes' count when the tallies were last dropped

    # Counting runs Python code, which a commit must not. So starts and stops wait here: the task,
    # and `slot` for a start or `~slot` for a stop.
    cdef Objects waiting_tasks
    cdef Ints waiting_slots

    cdef bint follow(self, Py_ssize_t slot, task, bint has_started, Py_ssize_t running) except -1
    cdef int catch_up(self) except -1
    cdef int drop_tallies(self) except -1
    cdef int count(self, TaskBase task, Py_ssize_t slot, int step) except -1
    cdef Cohort new_cohort(self, Peer peer)
    cdef tuple rarest_tags(self, Group group)
    cdef Tally tally(self, Group group, Domains domains)
    cdef list imposed_on(self, Peer peer, list tags)


# Takens: what recent tasks have taken, so that equal takes share one value.
#
# Most tasks of a shape get the same ports as some other. Sharing saves two thirds of their memory.


cdef struct Taken:
    PyObject* value  # owned, or NULL
    uint32_t value_hash
    uint32_t seen_hash  # of the last one that wasn't kept. One that never repeats pushes none out.


@cython.final
cdef class Takens:
    cdef Taken* cells  # owned
    cdef Py_ssize_t size  # 0 or a power of two, in proportion to the tasks

    cdef void clear(self) noexcept
    cdef inline Resources shared(self, Resources taken, Py_ssize_t tasks)


# Caches: everything that is derived from the rows and tasks. Each part is built when it is first
# needed, and the whole may be dropped at any time.


@cython.final
cdef class Caches:
    cdef Agents agents
    cdef Views views
    cdef Attributes attributes
    cdef Sums running_sums
    cdef Census running_census
    cdef Takens takens
    cdef tuple ids  # by position
    cdef int64_t total_changes
    cdef object scheduler  # or None. The ledger only holds it, and it must not refer back here.

    cdef inline Sums sums(self):
        if self.running_sums is None:
            self.running_sums = sums_of(self.agents)
        return self.running_sums

    cdef Census census(self, Tasks tasks)
    cdef void follow_task(self, Py_ssize_t slot, task, bint has_started, Tasks tasks) noexcept
    cdef inline int follow_pieces(self, Py_ssize_t slot, Resources pieces, int sign) except -1
    cdef int follow_row(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1


# From caches.pxi:
cdef Sums sums_of(Agents agents)


# From census.pxi:
cdef Domains domains_of(Attributes attributes, str key, Mask taking_part, tuple recipe)
cdef int file_under(dict index, object tags, object item) except -1
cdef dict filed_under(dict index, object tags)
cdef Py_ssize_t count_under(dict index, object tags) except -1


# From attributes.pxi:
cdef object TAINTS  # the key of the column whose values are each agent's taints
