# The columns that a plan reads: for amounts, shares, cells, fixed members and disks.

from resalg._core cimport DiskWant, Disks, Kind, Ranges, drawable, drawable_members, list_disks
from resalg._ledger cimport (
    MAX_SLOTS, WHOLE, Column, Level, Row, Table, compare_text, drawable_in, largest_room, level_of,
    resized, share_room_in, with_headroom, zeroed,
)


@cython.no_gc
cdef class Drawable(Column):
    # What a plain amount could draw on, saturated.

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef PyObject* plain = <PyObject*>self.plain
        cdef wide amount = drawable(row.free, plain, self.role, self.labels, self.revocable)
        self.set_amount(position, saturated(amount))

    cdef void read_table(self, Table table) noexcept:
        cdef int64_t* amounts = NULL if self.revocable else table.column_of(self.plain)
        cdef Py_ssize_t line
        cdef int64_t peak = 0
        if amounts == NULL:
            return
        for line in range(table.size):
            self.amounts[line] = amounts[line]
            peak = max(peak, amounts[line])
        self.peak = peak


@cython.final
@cython.no_gc
cdef class ShareRoom(Column):
    # The largest share that fits. `detail` is the name's plain kind.

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        self.set_amount(position, largest_room(row, <Kind>self.detail, self.role, self.labels))

    cdef void read_table(self, Table table) noexcept:
        cdef int64_t* amounts = table.column_of(<Kind>self.detail)
        cdef Py_ssize_t line
        if amounts == NULL:
            return
        for line in range(table.size):
            self.set_amount(line, WHOLE * (amounts[line] >= UNIT))


@cython.no_gc
cdef class CellRoom(Column):
    # The most that a plain amount could draw on within one cell. `detail` is the level's name, and
    # then pairs with a plain kind for what else that cell must have: amounts, and room for shares.

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef Level level = level_of(row, <str>PyTuple_GET_ITEM(self.detail, 0))
        cdef wide most = 0, held
        for cell in () if level is None else level.cells:
            held = drawable_in(level, <tuple>cell, row.free, self.plain, self.role, self.labels)
            if held > most and self.qualifies(row, level, <tuple>cell):
                most = held
        self.set_amount(position, saturated(most))

    @cython.final
    cdef inline bint qualifies(self, Row row, Level level, tuple cell) except -1:
        cdef int64_t least
        cdef Kind plain
        for plain, least in <tuple>PyTuple_GET_ITEM(self.detail, 1):
            if drawable_in(level, cell, row.free, plain, self.role, self.labels) < least:
                return False
        for plain, least in <tuple>PyTuple_GET_ITEM(self.detail, 2):
            if share_room_in(row, level, cell, plain, self.role, self.labels, NULL) < least:
                return False
        return True


@cython.final
@cython.no_gc
cdef class JointCellRoom(CellRoom):
    # One whose cell must have other names too.

    def __cinit__(self):
        self.follows_all = True


cdef int larger_first(const void* a, const void* b) noexcept nogil:
    cdef int64_t left = (<const Disks*>a).room, right = (<const Disks*>b).room
    return (left < right) - (left > right)


@cython.final
@cython.no_gc
cdef class NthDisk(Column):
    # The largest size of which the agent could serve n like disks. `detail` is (sort, n).
    #
    # A request's n-th largest want of a sort of disk needs at least that. For whole disks, and for
    # a single PATH disk, nothing more is needed. With n = 0 it is the sum of their room instead.

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef DiskWant like = self.detail[0]
        cdef Py_ssize_t n = self.detail[1], count, i, parts
        cdef Py_ssize_t most_parts = n if like.source_type == "PATH" else 1
        cdef int64_t size = 0, candidate
        cdef Disks* disks = <Disks*>zeroed(row.free.length, sizeof(Disks))
        count = list_disks(row.free, like, self.role, self.labels, self.revocable, disks)
        qsort(disks, count, sizeof(Disks), larger_first)
        if n == 0:
            for i in range(count):
                size = saturated(<wide>size + disks[i].room)
        count = min(count, n)
        for i in range(count):
            for parts in range(1, most_parts + 1):
                candidate = disks[i].room // parts
                if candidate > size and times_served(disks, count, like, candidate) >= n:
                    size = candidate
        PyMem_Free(disks)
        self.set_amount(position, size)


cdef inline wide times_served(
    const Disks* disks, Py_ssize_t count, DiskWant like, int64_t size
) noexcept:
    cdef bint is_divisible = compare_text(like.source_type, "PATH") == 0
    cdef wide times = 0
    cdef Py_ssize_t i
    for i in range(count):
        if disks[i].room >= size:
            times += disks[i].room // size if is_divisible else disks[i].count
    return times


cdef DiskWant sort_of(DiskWant disk):
    """The same want with a size of 1, which stands for its type and profile."""
    return type(disk)(1, **dict(disk.options))


@cython.no_gc
cdef class ListColumn(Column):
    # A short list for each agent, so that a question need not visit the rows.
    #
    # Each of `amounts` has the list's start in the arena, and above 32 bits its length. A list that
    # changes is written anew at the end.

    cdef char* arena  # owned; items take 16 bytes
    cdef Py_ssize_t arena_length
    cdef Py_ssize_t arena_room
    cdef Py_ssize_t live

    def __dealloc__(self):
        PyMem_Free(self.arena)

    cdef bint is_spent(self) noexcept:
        return self.arena_length > 2 * self.live + self.room

    @cython.final
    cdef void* space_for(self, Py_ssize_t count) except NULL:
        cdef Py_ssize_t room = with_headroom(self.arena_length + count)
        if room > MAX_SLOTS:
            raise MemoryError()
        if self.arena_length + count >= self.arena_room:
            self.arena = <char*>resized(self.arena, room, 16)
            self.arena_room = room
        return self.arena + 16 * self.arena_length

    @cython.final
    cdef void assign(self, Py_ssize_t position, Py_ssize_t count) noexcept:
        """Give an agent the items that were written to `space_for`."""
        self.live += count - (self.amounts[position] >> 32)
        self.amounts[position] = <int64_t>count << 32 | self.arena_length
        self.arena_length += count

    @cython.final
    cdef inline const void* list_at(self, Py_ssize_t position, Py_ssize_t* count) noexcept:
        count[0] = self.amounts[position] >> 32
        return self.arena + 16 * (self.amounts[position] & 0xFFFFFFFFLL) if count[0] else NULL

    cdef int64_t copies_at(self, Py_ssize_t position, object wanted) noexcept:
        """The most copies of what is wanted that the agent's list allows."""
        return 0


@cython.final
@cython.no_gc
cdef class RangeLists(ListColumn):
    # The intervals that fixed members could come from. What is wanted is a Ranges.

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef PyObject* plain = <PyObject*>self.plain
        members = drawable_members(row.free, plain, self.role, self.labels, self.revocable)
        cdef Py_ssize_t count = (<Ranges>members).length if type(members) is Ranges else 0
        if count:
            memcpy(self.space_for(count), (<Ranges>members).items, count * sizeof(Interval))
        self.assign(position, count)

    cdef int64_t copies_at(self, Py_ssize_t position, object wanted) noexcept:
        cdef Py_ssize_t count
        cdef const Interval* held = <const Interval*>self.list_at(position, &count)
        cdef const Interval* items = (<Ranges>wanted).items
        return count and covers(held, held + count, items, items + (<Ranges>wanted).length)


@cython.final
@cython.no_gc
cdef class DiskLists(ListColumn):
    # The disks of the sort `detail`. What is wanted is a tuple of equal disks.

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef Disks* out = <Disks*>self.space_for(row.free.length)
        self.assign(
            position, list_disks(row.free, self.detail, self.role, self.labels, self.revocable, out)
        )

    cdef int64_t copies_at(self, Py_ssize_t position, object wanted) noexcept:
        cdef Py_ssize_t count
        cdef const Disks* disks = <const Disks*>self.list_at(position, &count)
        cdef DiskWant disk = <DiskWant>PyTuple_GET_ITEM(wanted, 0)
        cdef wide times = times_served(disks, count, disk, disk.amount)
        return saturated(quotient(times, len(<tuple>wanted)))
