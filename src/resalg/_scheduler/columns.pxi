# Implements particulars.pxd.


cdef int larger_first(const void* a, const void* b) noexcept nogil:
    cdef int64_t left = (<const Disks*>a).room, right = (<const Disks*>b).room
    return (left < right) - (left > right)


@cython.final
@cython.no_gc
@cython.internal
cdef class NthDisk(Column):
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
        return 0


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
@cython.internal
cdef class ListColumn(Column):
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
@cython.internal
cdef class RangeLists(ListColumn):
    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef PyObject* plain = <PyObject*>self.plain
        members = drawable_members(row.free, plain, self.role, self.labels, self.revocable)
        cdef Py_ssize_t count = (<Ranges>members).length if type(members) is Ranges else 0
        if count:
            memcpy(self.space_for(count), (<Ranges>members).items, count * sizeof(Interval))
        self.assign(position, count)
        return 0

    cdef int64_t copies_at(self, Py_ssize_t position, object wanted) noexcept:
        cdef Py_ssize_t count
        cdef const Interval* held = <const Interval*>self.list_at(position, &count)
        cdef const Interval* items = (<Ranges>wanted).items
        return count and covers(held, held + count, items, items + (<Ranges>wanted).length)


@cython.final
@cython.no_gc
@cython.internal
cdef class DiskLists(ListColumn):
    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef Disks* out = <Disks*>self.space_for(row.free.length)
        self.assign(
            position, list_disks(row.free, self.detail, self.role, self.labels, self.revocable, out)
        )
        return 0

    cdef int64_t copies_at(self, Py_ssize_t position, object wanted) noexcept:
        cdef Py_ssize_t count
        cdef const Disks* disks = <const Disks*>self.list_at(position, &count)
        cdef DiskWant disk = <DiskWant>PyTuple_GET_ITEM(wanted, 0)
        cdef wide times = times_served(disks, count, disk, disk.amount)
        return saturated(quotient(times, len(<tuple>wanted)))
