# Columns: one number for each agent of a view, derived from its row by the one-agent rules.
# View creates them and keeps them up to date.
#
# A column's *peak* is the largest amount that it has had. An amount's *code* is 16 bits that keep
# its order, and are quicker to scan. The *holders* of something, such as a role's reservations, are
# the agents that have it. They are listed in a few *segments*, each with its own views.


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
    cdef inline void set_amount(self, Py_ssize_t position, int64_t amount) noexcept:
        self.amounts[position] = amount
        self.peak = max(self.peak, amount)
        if self.codes != NULL:
            scan.update_code(self.codes, self.room, position, amount)

    @cython.final
    cdef inline double* doubles(self) noexcept:
        return <double*>self.amounts

    @cython.final
    cdef inline int16_t* coded(self) except NULL:
        if self.codes == NULL:
            self.codes = <int16_t*>zeroed(scan.level_start(self.room, 3), sizeof(int16_t))
            scan.build_codes(self.codes, self.room, self.amounts)
        return self.codes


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

    cdef inline Py_ssize_t size(self) noexcept:
        """How many positions there are, without those that a rollback has taken away."""
        cdef Py_ssize_t slots = self.agents.slots()
        return slots if self.slots is None else self.slots.count_within(slots)

    cdef inline Py_ssize_t slot_at(self, Py_ssize_t position) noexcept:
        return position if self.slots is None else self.slots.items[position]

    cdef inline Row row_at(self, Py_ssize_t position):
        return self.agents.row_at(self.slot_at(position))

    cdef inline void note(self, Py_ssize_t position, uint64_t names, bint may_have_grown) noexcept

    cdef inline bint remembers(self, int64_t changes_seen) noexcept:
        """Whether the log still has all that came after so many changes."""
        return self.changes - changes_seen <= self.log_mask + 1

    cdef inline Change* change(self, int64_t number) noexcept:
        return self.log + (number & self.log_mask)

    cdef Column column(self, type measure, Kind plain, bint revocable, object detail)
    cdef bint catch_up(self, Column column) except -1
    cdef Column derived(self, type measure, Kind plain, bint revocable, object detail)
    cdef Py_ssize_t column_budget(self) noexcept


@cython.final
cdef class Segment:
    # Some of the holders of one thing. Once it has views, its slots never change.
    #
    # A newcomer gets a segment of its own, and segments of like size merge. So there are few, and
    # each agent's columns are derived only a logarithmic number of times.

    cdef Ints slots  # ascending
    cdef Segment earlier  # a larger one, or None
    cdef dict views  # by (role, labels); None until there is one

    cdef Py_ssize_t count(self) noexcept
    cdef bint has(self, Py_ssize_t slot) noexcept


cdef class Holders:
    # An agent stays listed after it has lost the thing, which changes no answer.

    cdef dict by_key  # to a Segment or, to save memory while there is one holder, its slot
    cdef Py_ssize_t listed  # how many slots in all
    cdef Py_ssize_t most_listed  # past this, too many may be out of date

    cdef int read(self, Py_ssize_t slot, Resources total) except -1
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

    cdef inline View base_view(self):
        if self.base is None:
            self.base = new_view(self.agents, None, "*", None)
        return self.base

    cdef Reservations reservation_holders(self)
    cdef NameHolders name_holders(self)
    cdef View view_of(self, Segment segment, str role, tuple labels)
    cdef int link(self, View view) except -1
    cdef int follow(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1
    cdef inline void note(self, Py_ssize_t slot, uint64_t names, bint may_have_grown) noexcept
    cdef int follow_total(self, Holders holders, Py_ssize_t slot, Resources total) except -1


# From views.pxi:
cdef View new_view(Agents agents, Ints slots, str role, tuple labels)
cdef tuple volume_key(str volume_id)
