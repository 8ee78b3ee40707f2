# Columns: one number for each agent of a view, derived from its row by the one-agent rules.
# View creates them and keeps them up to date.


cdef class Column:
    # What it measures, along with its class:
    cdef Kind plain  # None if it depends on every name
    cdef bint revocable
    cdef object detail
    cdef str role
    cdef tuple labels
    cdef bint follows_all  # it can change when nothing of its own name does
    cdef bint reads_only_totals

    # Both are owned and never move, so a thread that holds the column reads stale numbers at worst.
    cdef int64_t* amounts
    cdef int16_t* codes  # NULL until `fits` or a search needs them
    cdef Py_ssize_t room
    cdef int64_t peak  # may overstate, which only sends a question down a slower path
    cdef int64_t changes_seen  # of its view's

    cdef int read(self, Py_ssize_t position, Row row) except -1
    cdef void read_table(self, Table table) noexcept
    cdef bint is_spent(self) noexcept

    @cython.final
    cdef inline void set_amount(self, Py_ssize_t position, int64_t amount) noexcept

    @cython.final
    cdef inline double* doubles(self) noexcept

    @cython.final
    cdef inline int16_t* coded(self) except NULL


@cython.final
cdef class FreeAmount(Column):
    # A double: what is free and not revocable, in the name's own unit.
    pass


# View: some agents as one role sees them, with their columns and a log of their recent changes.
#
# A commit only writes to the log. Each column, and each index that a search builds, catches up
# when it is next used, so what nobody asks about costs nothing.


cdef struct Change:
    uint64_t names  # the `name_bit` of each name whose free amount changed; all, for a new total
    int32_t position
    bint may_have_grown  # else something was only taken


@cython.final
cdef class View:
    cdef Agents agents
    cdef Ints slots  # of each position, ascending; None if positions are slots
    cdef str role
    cdef tuple labels
    cdef Py_ssize_t room  # positions in each column
    cdef list columns
    cdef object indexes  # the scheduler's, or None; the ledger only holds them
    cdef Change* log  # owned: a ring of the latest changes
    cdef int64_t log_mask
    cdef int64_t changes  # how many there have ever been

    cdef inline Py_ssize_t size(self) noexcept
    cdef inline Py_ssize_t slot_at(self, Py_ssize_t position) noexcept
    cdef inline Row row_at(self, Py_ssize_t position)
    cdef inline void note(self, Py_ssize_t position, uint64_t names, bint may_have_grown) noexcept
    cdef inline bint remembers(self, int64_t changes_seen) noexcept
    cdef inline Change* change(self, int64_t number) noexcept
    cdef Column column(self, type measure, Kind plain, bint revocable, object detail)
    cdef bint catch_up(self, Column column) except -1
    cdef Column derived(self, type measure, Kind plain, bint revocable, object detail)
    cdef Py_ssize_t column_budget(self) noexcept
    cdef Py_ssize_t stalest(self) except -1


# Holders: the few agents that have something, such as a reservation for a role.
#
# It may overstate: an agent stays listed after it has lost the thing, which changes no answer.


@cython.final
cdef class Segment:
    # Some of the holders of one thing. Once it has views, its slots never change.
    #
    # A newcomer gets a segment of its own, and segments of like size merge. So there are few, and
    # each agent's columns are derived only a logarithmic number of times.

    cdef Ints slots  # ascending
    cdef Segment earlier  # a larger one, or None
    cdef dict views  # by (role, labels); None until there is one
    cdef View last_view  # the one of them that was asked for last

    cdef Py_ssize_t count(self) noexcept
    cdef bint has(self, Py_ssize_t slot) noexcept


cdef class Holders:
    cdef dict by_key  # to a Segment or, to save memory while there is one holder, its slot
    cdef Py_ssize_t listed  # how many slots in all
    cdef Py_ssize_t most_listed  # past this, too many may be out of date

    cdef int read(self, Py_ssize_t slot, Resources total) except -1
    cdef int read_all(self, Agents agents) except -1
    cdef int read_slot(self, Agents agents, Py_ssize_t slot) except -1

    @cython.final
    cdef Segment of(self, object key)

    @cython.final
    cdef int add(self, object key, Py_ssize_t slot) except -1


@cython.final
cdef class Reservations(Holders):
    # By role for unlabelled reservations, by each (key, value) for the others, and by volume.

    cdef set member_names  # the plain kinds of ranges and sets


@cython.final
cdef class NameHolders(Holders):
    # By plain kind.
    pass


# Views: the base view of all agents, and the sparse ones that correct it for a role or a label.


@cython.final
cdef class Views:
    cdef Agents agents
    cdef View base  # what is unreserved. This and the next two are None until they are needed.
    cdef Reservations reservations
    cdef NameHolders names
    # The sparse views that each slot is in, as linked lists: the first link of each slot, then the
    # next link, the view and the position of each link.
    cdef Ints first_link
    cdef Ints next_link
    cdef Objects linked_views
    cdef Ints linked_positions
    cdef int64_t growths  # how many changes may have left an agent with more
    cdef Py_ssize_t weight  # of the sparse views, in positions

    cdef void forget_sparse(self) noexcept
    cdef inline void trim(self) noexcept
    cdef inline View base_view(self)
    cdef Reservations reservation_holders(self)
    cdef NameHolders name_holders(self)
    cdef View view_of(self, Segment segment, str role, tuple labels)
    cdef int link(self, View view) except -1
    cdef int follow(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1
    cdef inline void note(self, Py_ssize_t slot, uint64_t names, bint may_have_grown) noexcept
    cdef int follow_total(self, Holders holders, Py_ssize_t slot, Resources total) except -1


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
    cdef bint was_asked_for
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
    cdef Codes encoded(self, object key)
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

    cdef inline Py_ssize_t of(self, Py_ssize_t slot) noexcept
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

    cdef inline int64_t at(self, Py_ssize_t domain) noexcept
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

    cdef inline Sums sums(self)
    cdef Census census(self, Tasks tasks)
    cdef void follow_task(self, Py_ssize_t slot, task, bint has_started, Tasks tasks) noexcept
    cdef inline int follow_pieces(self, Py_ssize_t slot, Resources pieces, int sign) except -1
    cdef int follow_row(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1
