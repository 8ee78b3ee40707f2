# Ids: each slot's agent id, and the way back.


@cython.final
cdef class Ids:
    # It doesn't know who was removed: an id leads to the last slot that had it.

    # The first `numbered` slots have the ids "0", "1", ..., or else those in `numbers`, ascending.
    cdef Py_ssize_t numbered
    cdef Ints numbers
    cdef Objects names  # of the other slots
    # Open addressing over `names`, a tenth of a dict's size: an index plus one, or 0. NULL until
    # the first look-up.
    cdef int32_t* cells
    cdef size_t mask

    cdef inline str at(self, Py_ssize_t slot)
    cdef inline Py_ssize_t number_at(self, Py_ssize_t slot) noexcept
    cdef inline int32_t* cell_of(self, str agent_id) noexcept
    cdef int reserve(self, Py_ssize_t more) except -1
    cdef Py_ssize_t find(self, str agent_id) except -2
    cdef int32_t push(self, str agent_id) noexcept
    cdef void pop(self, int32_t replaced) noexcept
    cdef Ids subset(self, Ints slots)


# Table: agents that came as arrays. It never changes, so copies share it. Its lines are the first
# slots. It describes only simple books: any other line has a Row from the start.


@cython.final
cdef class Table:
    cdef Py_ssize_t size
    cdef Py_ssize_t entries
    cdef object books  # owns the memory behind the next two, and in `amounts`
    cdef RowReader totals
    cdef RowReader frees  # the same object, if nothing is in use
    # A *plain* table has only plain amounts, and no use. Caches read those a column at a time.
    cdef bint is_plain
    cdef tuple kinds  # in canonical order; empty unless it is plain
    cdef int64_t** amounts
    cdef dict attributes  # name to a list of str or None

    cdef dict attributes_at(self, Py_ssize_t line)
    cdef Row row_at(self, Py_ssize_t line)
    cdef int64_t* column_of(self, Kind plain) noexcept
    cdef Table subset(self, Ints slots)


# Row: one agent's books, and the changes to them. A row that others can see never changes. Each
# change makes a new one, so one that fails leaves nothing half done, and copies share rows. Only
# `Store.own_row` gives out one to change in place.
#
# Most books are *simple*: the use is just `total - free`, so it is worked out when asked for.
# They aren't if more is in use than there is, if a volume is shared or spelt, or if a member is
# listed or held twice.


cdef extern from *:
    """
    #include <stdint.h>
    typedef struct { uint64_t savepoint : 62, has_room : 1, has_doubles : 1; } RowMarks;
    """
    ctypedef struct RowMarks:  # in one word, since every agent has them
        uint64_t savepoint  # the one that was open when it was committed
        bint has_room  # `free` has room for an entry of each kind in the total
        bint has_doubles  # a member is held twice, so `used` doesn't show when it is free


@cython.final
cdef class Hardware:
    # What few agents have, so that the others pay nothing for it. It never changes.

    cdef dict devices  # the open ones, by plain kind and then by key
    cdef tuple levels  # of Level


@cython.final
cdef class Row:
    cdef Resources free  # always free_in(total, used)
    cdef Resources total
    # Read these two through `used_of` and `claimed_of`.
    cdef Resources used  # `claimed` and what tasks and open devices hold; None if it is simple
    cdef Resources claimed  # the anonymous use; None if all the use is
    cdef RowMarks marks
    cdef Hardware hardware  # None if it has no cells and no open device
    cdef dict attributes  # None while they are the table's
    cdef tuple taints  # of "key=value:Effect"


cdef struct Difference:
    # Walks two values side by side, and stops at each entry that may differ. It doesn't compare
    # kinds for order, so it can stop at more than it must, but it never misses one.
    Entry* before
    Entry* before_end
    Entry* after
    Entry* after_end
    Entry* gone  # this and `come` are what it stopped at; one may be NULL
    Entry* come


# Shares of a device: the one-agent rules.
#
# The first share *opens* a device, which takes one whole unit of its name out of what is free. The
# last share to go gives that back. So everything else in the ledger only counts whole devices.
#
# A device's *key* is its member, where the name has members. Where it is a count, the key is an
# index, the lowest that no open device has.


cdef enum:
    WHOLE = 1_000_000  # one device, in the millionths that shares are kept in
    FINER = 1000  # millionths in each thousandth, which all other amounts are kept in
    MAX_LISTED_DEVICES = 4096  # on one agent, for `Cluster.shares`


@cython.final
cdef class Share:
    # What a task wants of one device.

    cdef Kind plain
    cdef int64_t amount  # below WHOLE
    cdef Request one_device  # with the task's role and labels


@cython.final
cdef class Device:
    # An open one. It never changes.

    cdef int64_t used  # above 0; above WHOLE only if shares were adopted
    cdef Resources held  # the whole device, as it was taken
    cdef object member  # None if its name is a count
    cdef bint is_for_any_role
    cdef bint is_doubled  # somebody holds its member whole as well, as `adopt` allows


# Cells: the parts of an agent, such as its NUMA nodes. The one-agent rules of `within`.
#
# A *cell* is a tuple with its members of each of its level's names: a Ranges, a frozenset or None.
# Cells keep no books of their own: what is free in one is what is free on the agent and among its
# members.


@cython.final
cdef class Level:
    # It never changes, and agents that are built alike share it.

    cdef str name
    cdef tuple names  # the plain kinds that any of its cells lists
    cdef tuple cells  # no two have a member in common
    cdef tuple listed  # the cells as Resources

    cdef inline Py_ssize_t place_of(self, Kind plain) noexcept


@cython.final
cdef class Needs:
    # What a task needs of an agent besides room for its request. Most tasks have None.

    cdef tuple shares  # of Share; it may be empty
    cdef str within  # a level's name, or None
    # For `CellRoom` columns: the detail of one without conditions; and None or (plain kind, detail,
    # amount) for one that asks for everything in the same cell.
    cdef tuple plain_detail
    cdef tuple joint_term
    cdef Request joint_covers  # the task's request, if that term has its amounts unrounded


# Agents: who is in each slot. Only Store changes it.


@cython.final
cdef class Agents:
    cdef Table table
    cdef Ids ids
    cdef Objects rows  # for each slot its Row, None while the table describes it, or VACANT
    cdef Ints vacated  # the VACANT slots, ascending
    cdef Py_ssize_t entries  # in all the totals, which is what caches are kept in proportion to
    cdef Py_ssize_t tainted  # how many agents have taints

    cdef inline Py_ssize_t slots(self) noexcept:
        return self.rows.length

    cdef inline Py_ssize_t size(self) noexcept:
        return self.rows.length - self.vacated.length

    cdef inline bint is_untouched(self, Py_ssize_t slot) noexcept:
        return self.rows.items[slot] == <PyObject*>None

    cdef inline bint is_plain_line(self, Py_ssize_t slot) noexcept:
        return self.table.is_plain and self.is_untouched(slot)

    cdef inline bint is_vacant(self, Py_ssize_t slot) noexcept:
        return self.rows.items[slot] == <PyObject*>VACANT

    cdef inline bint has_simple_books(self, Py_ssize_t slot) noexcept:
        return self.is_untouched(slot) or (<Row>self.rows.items[slot]).used is None

    cdef inline Row row_at(self, Py_ssize_t slot):
        """A cache may ask for a slot that a rollback has taken away."""
        if slot >= self.rows.length:
            return VACANT
        if self.is_untouched(slot):
            return self.table.row_at(slot)
        return <Row>self.rows.items[slot]

    cdef Py_ssize_t find(self, str agent_id) except -2
    cdef Py_ssize_t slot_of(self, str agent_id) except -1
    cdef inline dict own_attributes(self, Py_ssize_t slot)
    cdef dict attributes_at(self, Py_ssize_t slot)
    cdef object attribute_at(self, Py_ssize_t slot, str name)
    cdef list attribute_names(self)
    cdef Ints occupied(self)
    cdef object by_position(self, object by_slot)
    cdef object by_slot(self, object by_position, str what)
    cdef int copy_occupied(self, object by_slot, object by_position, bint is_to_slots) except -1
    cdef object occupancy(self)
    cdef inline void count(self, Row row, int step) noexcept
    cdef Agents subset(self, Ints slots)
    cdef void set_row(self, Py_ssize_t slot, Row row) noexcept


# From agents.pxi:
cdef Ids ids_of(list names)


# From cells.pxi:
cdef tuple SELDOM_IN_CELLS  # plain kinds that get no column by cell
cdef Hardware checked_cells(object given)
cdef int check_cells_exist(Hardware hardware, Resources total) except -1
cdef wide drawable_in(
    Level level, tuple cell, Resources free, Kind plain, str role, tuple labels
) except -1
cdef dict devices_in(Row row, Kind plain, Level level, tuple cell)
cdef int64_t share_room_in(
    Row row, Level level, tuple cell, Kind plain, str role, tuple labels, wide* in_all
) except -1
cdef tuple fullest_cell(Row row, Request request, Needs needs, Level level)
cdef bint has_a_cell_for(Row row, Request request, Needs needs) except -1
cdef int64_t copies_in_cells(Row row, Resources free, Request request, Needs needs) except -1
cdef int64_t copies_allowed(Row row, Resources free, Request request, Needs needs) except -1
cdef int64_t copies_up_to(
    int64_t most, Row row, Resources free, Request request, Needs needs
) except -1


cdef inline Level level_of(Row row, str name):
    """Or None."""
    if row.hardware is not None:
        for level in row.hardware.levels:
            if (<Level>level).name is name or (<Level>level).name == name:
                return <Level>level
    return None


# From devices.pxi:
cdef dict NO_DEVICES
cdef Device opened(Resources held, Kind plain)
cdef Device with_more(Device old, int64_t amount)
cdef int put_device(Row row, Kind plain, object key, Device device) except -1
cdef object key_for(Row row, Kind plain, Device device)
cdef int64_t largest_room(Row row, Kind plain, str role, tuple labels) except -1
cdef int64_t share_capacity(Row row, Resources free, Share share, dict devices) except -1
cdef object fullest_with_room(Row row, Share share, dict devices, int64_t least_room)
cdef Entry* entry_with(Resources held, Kind plain, object member) except? NULL


cdef inline dict all_devices(Row row):
    """By plain kind, and then by key."""
    return NO_DEVICES if row.hardware is None else row.hardware.devices


cdef inline dict devices_of(Row row, Kind plain):
    return <dict>all_devices(row).get(plain, NO_DEVICES)


cdef inline Share first_lacking(Row row, Needs needs):
    cdef Share share
    for share in () if needs is None else needs.shares:
        if not share_capacity(row, row.free, share, devices_of(row, share.plain)):
            return share
    return None


# From row.pxi:
cdef Row VACANT  # where an agent was removed
cdef Hardware hardware_of(dict devices, tuple levels)
cdef Row with_books(Row old, Resources total, Resources used)
cdef Resources coerced(object value, str what)
cdef dict checked_attributes(object attributes)
cdef tuple checked_taints(object taints)
cdef Resources checked_total(object given, Request per_task)
cdef Row new_row(Resources total, Resources claimed, dict attributes, tuple taints)
cdef Resources minus(Resources held, Resources less)
cdef wide tier_quantity(Packed held, PyObject* plain, bint revocable, bint with_members) noexcept
cdef wide member_count(Resources held) noexcept
cdef Resources found_in(Resources held, Resources wanted)
cdef Row after_taking(Row old, Resources taken, Resources rest, bint is_anonymous)
cdef Row after_adopting(Row old, list holdings)
cdef Row after_applying(Row old, tuple conversions)
cdef Resources overcommit_of(Resources total, Resources used)


cdef inline tuple levels_in(Hardware hardware):
    return () if hardware is None else hardware.levels


cdef inline Resources used_of(Row row):
    if row.used is not None:
        return row.used
    return NOTHING if row.free is row.total else minus(row.total, row.free)


cdef inline Resources claimed_of(Row row):
    return used_of(row) if row.claimed is None else row.claimed


cdef inline Resources plus(Resources held, Resources more):
    return <Resources>packed_sum(Resources, held, more) if held.length else more


cdef inline wide quantity_of(Entry* entry) noexcept:
    """`entry_quantity`, without a call into the core for a plain amount."""
    if flags_of(entry) & (MEMBERS | INDIVISIBLE):
        return entry_quantity(entry)
    return entry.value.amount


# From table.pxi:
cdef Table NO_TABLE
cpdef str attribute_text(object value)
cdef Agents agents_from_arrays(object total, object used, list ids, dict attributes)
cdef tuple arrays_of(Agents agents)
