# Kernels on cells of members. Each cell points to a normal list in one array of intervals, the
# *pool*: its high half is where the list starts, and its low half how long it is. An empty list's
# cell is 0. Cells may share a list, and the pool may have gaps, which hold anything.

cdef enum:
    MAX_POOL = 0x7FFFFFFF
    MEMBER_PART = 4096  # rows that a thread takes at a time
    MEMBER_WORK = 4  # for a row, where that of an amount is 1
    LOOK_AHEAD = 16  # rows; about as many are done while one is fetched from memory

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*) noexcept nogil


cdef struct Lists:
    Operand cells
    const Interval* pool


cdef struct List:
    const Interval* start
    const Interval* end


cdef Lists lists_of(object cells, object pool, Py_ssize_t size) except *:
    return Lists(operand_of(cells, 8, size), intervals_in(pool))


cdef inline Interval* intervals_in(object pool) except? NULL:
    return <Interval*>memory_of(pool, sizeof(Interval), len(pool))


cdef inline Py_ssize_t length_at(Lists lists, Py_ssize_t row) noexcept nogil:
    return item_of(lists.cells, row) & UINT32_MAX


cdef inline List list_at(Lists lists, Py_ssize_t row) noexcept nogil:
    cdef const Interval* start = lists.pool + (item_of(lists.cells, row) >> 32)
    return List(start, start + length_at(lists, row))


cdef inline int64_t cell_for(
    const Interval* pool, const Interval* start, const Interval* end
) noexcept nogil:
    return (<int64_t>(start - pool) << 32 | (end - start)) * (end > start)


cdef object new_pool(wide room):
    if room > MAX_POOL:
        raise LimitExceeded(f"one kind may have {MAX_POOL:,} intervals in an array")
    return new_array(<Py_ssize_t>room, INTERVAL)


# A kernel that makes lists first finds how much room each part of the rows may need. Then each
# thread can write from where its part begins.

cdef struct Output:
    int64_t* cells
    Interval* pool
    int64_t* rooms  # what each part needs; and then where it begins


cdef struct MemberJob:
    Output out
    Lists a
    Lists b
    IntervalMerge merge
    void* answers


cdef wide total_room(Output* out, Py_ssize_t size) noexcept:
    cdef wide total = 0
    cdef Py_ssize_t part
    for part in range(size // MEMBER_PART + 1):
        total += out.rooms[part]
    return total


cdef tuple written(PartFunction write, void* job, Py_ssize_t size):
    """The cells and the pool. The job begins with an Output whose rooms are known."""
    cdef Output* out = <Output*>job
    cdef int64_t start = 0
    cdef Py_ssize_t part
    cells, pool = new_array(size, INT64), new_pool(total_room(out, size))
    out.cells, out.pool = numbers_in(cells), intervals_in(pool)
    for part in range(size // MEMBER_PART + 1):
        out.rooms[part], start = start, start + out.rooms[part]
    check_rows(run_members(write, job, size, start))
    return cells, pool


cdef inline Py_ssize_t run_members(
    PartFunction function, void* job, Py_ssize_t size, Py_ssize_t intervals
) except -2:
    return run_without_the_gil(function, job, size, MEMBER_PART, MEMBER_WORK * size + intervals)


cdef object new_rooms(Output* out, Py_ssize_t size):
    """The caller holds what this returns."""
    rooms = np.zeros(size // MEMBER_PART + 1, INT64)
    out.rooms = numbers_in(rooms)
    return rooms


cdef ptrdiff_t add_lengths(void* shared, ptrdiff_t start, ptrdiff_t stop) noexcept nogil:
    cdef MemberJob* job = <MemberJob*>shared
    cdef int64_t room = 0
    cdef Py_ssize_t row
    for row in range(start, stop):
        room += length_at(job.a, row) + length_at(job.b, row)
    job.out.rooms[start // MEMBER_PART] = room
    return NO_FAULT


cdef ptrdiff_t rehearse_merges(void* shared, ptrdiff_t start, ptrdiff_t stop) noexcept nogil:
    """Find the exact room, by merging each row into a spare list. A fault is a lack of memory."""
    cdef MemberJob* job = <MemberJob*>shared
    cdef Py_ssize_t longest = 1, row
    cdef int64_t room = 0
    for row in range(start, stop):
        longest = max(longest, length_at(job.a, row) + length_at(job.b, row))
    cdef Interval* spare = <Interval*>PyMem_RawMalloc(longest * sizeof(Interval))
    if spare == NULL:
        return start
    for row in range(start, stop):
        room += merged_row(job, row, spare) - spare
    job.out.rooms[start // MEMBER_PART] = room + longest
    PyMem_RawFree(spare)
    return NO_FAULT


cdef inline Interval* merged_row(MemberJob* job, Py_ssize_t row, Interval* out) noexcept nogil:
    cdef List a = list_at(job.a, row), b = list_at(job.b, row)
    if job.merge == intervals.remove:  # the commonest, so it is inlined
        return intervals.remove(a.start, a.end, b.start, b.end, out)
    return job.merge(a.start, a.end, b.start, b.end, out)


cdef ptrdiff_t write_merges(void* shared, ptrdiff_t start, ptrdiff_t stop) noexcept nogil:
    cdef MemberJob job = (<MemberJob*>shared)[0]
    cdef Interval* at = job.out.pool + job.out.rooms[start // MEMBER_PART]
    cdef Interval* end
    cdef Py_ssize_t row
    for row in range(start, stop):
        end = merged_row(&job, row, at)
        job.out.cells[row], at = cell_for(job.out.pool, at, end), end
    return NO_FAULT


def combine_members(str sign, a, a_pool, b, b_pool):
    """`sign` is +, - or &. Returns the cells and the pool."""
    cdef Py_ssize_t size = len(a)
    cdef MemberJob job
    job.a, job.b = lists_of(a, a_pool, size), lists_of(b, b_pool, size)
    job.merge = intervals.unite
    if sign != "+":
        job.merge = intervals.remove if sign == "-" else intervals.intersect
    _rooms = new_rooms(&job.out, size)
    run_members(add_lengths, &job, size, 0)
    # A long list that stands for every row may leave little of itself in the result.
    if sign != "+" and total_room(&job.out, size) > 2 * (len(a_pool) + len(b_pool) + size):
        if run_members(rehearse_merges, &job, size, 0) != NO_FAULT:
            raise MemoryError()
    return written(write_merges, &job, size)


cdef ptrdiff_t write_copies(void* shared, ptrdiff_t start, ptrdiff_t stop) noexcept nogil:
    cdef MemberJob job = (<MemberJob*>shared)[0]
    cdef Interval* at = job.out.pool + job.out.rooms[start // MEMBER_PART]
    cdef Interval* end
    cdef Py_ssize_t row
    for row in range(start, stop):
        end = intervals.copy_run(at, list_at(job.a, row).start, list_at(job.a, row).end)
        job.out.cells[row], at = cell_for(job.out.pool, at, end), end
    return NO_FAULT


def compact_members(cells, pool):
    """The same lists in a new pool, in the order of the rows and with no gaps."""
    cdef Py_ssize_t size = len(cells)
    cdef int64_t nothing = 0
    cdef MemberJob job
    job.a, job.b = lists_of(cells, pool, size), Lists(Operand(&nothing, 0, NULL), NULL)
    _rooms = new_rooms(&job.out, size)
    run_members(add_lengths, &job, size, 0)
    return written(write_copies, &job, size)


cdef ptrdiff_t test_covers(void* shared, ptrdiff_t start, ptrdiff_t stop) noexcept nogil:
    cdef MemberJob job = (<MemberJob*>shared)[0]
    cdef unsigned char* flags = <unsigned char*>job.answers
    cdef int32_t[MEMBER_PART] rows
    cdef Py_ssize_t count = 0, row, i
    cdef List a, b
    for row in range(start, stop):  # without a branch, which would be as good as random
        rows[count] = <int32_t>row
        count += flags[row]
    for i in range(count):
        prefetch(list_at(job.a, rows[min(i + LOOK_AHEAD, count - 1)]).start)
        a, b = list_at(job.a, rows[i]), list_at(job.b, rows[i])
        flags[rows[i]] = intervals.covers(a.start, a.end, b.start, b.end)
    return NO_FAULT


def keep_covering_members(flags, a, a_pool, b, b_pool):
    """Clear the flags of the rows where `a` lacks a member of `b`."""
    cdef Py_ssize_t size = len(flags)
    cdef MemberJob job
    job.a, job.b = lists_of(a, a_pool, size), lists_of(b, b_pool, size)
    job.answers = memory_of(flags, 1, size)
    run_members(test_covers, &job, size, 0)


# A loop over each row's intervals mispredicts its end in nearly every row, which costs more than
# the rest. So where lists lie one after another, the next kernels take a stretch of them as one.
cdef enum:
    STRETCH_ROWS = 256
    STRETCH_INTERVALS = 4096


cdef inline bint count_stretch(MemberJob* job, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """By differences of a running total. Returns False unless the lists are close and small."""
    cdef uint64_t[STRETCH_INTERVALS + 1] before
    cdef int64_t low = MAX_POOL, high = 0, cell
    cdef uint64_t bits = 0, total = 0
    cdef Py_ssize_t row, i
    for row in range(start, stop):
        cell = item_of(job.a.cells, row)
        low = min(low, cell >> 32 if cell else MAX_POOL)
        high = max(high, (cell >> 32) + (cell & UINT32_MAX))
    if not 0 < high - low <= STRETCH_INTERVALS:
        return False
    before[0] = 0
    for i in range(high - low):  # it may include a gap, which drops out of every difference
        bits |= job.a.pool[low + i].last
        total += job.a.pool[low + i].last - job.a.pool[low + i].first + 1
        before[i + 1] = total
    for row in range(start, stop):
        i = max((item_of(job.a.cells, row) >> 32) - low, 0)
        (<int64_t*>job.answers)[row] = (before[i + length_at(job.a, row)] - before[i]) * UNIT
    return bits < INT64_MAX // UNIT


cdef ptrdiff_t count_members(void* shared, ptrdiff_t start, ptrdiff_t stop) noexcept nogil:
    cdef MemberJob job = (<MemberJob*>shared)[0]
    cdef Py_ssize_t stretch, first, row
    cdef wide count
    for stretch in range((stop - start - 1) // STRETCH_ROWS + 1):
        first = start + stretch * STRETCH_ROWS
        if count_stretch(&job, first, min(first + STRETCH_ROWS, stop)):
            continue
        for row in range(first, min(first + STRETCH_ROWS, stop)):
            count = intervals.member_total(list_at(job.a, row).start, list_at(job.a, row).end)
            if count > INT64_MAX // UNIT:
                return row
            (<int64_t*>job.answers)[row] = <int64_t>count * UNIT
    return NO_FAULT


def amounts_of_members(cells, pool):
    """How many each row has, in thousandths."""
    cdef Py_ssize_t size = len(cells)
    cdef MemberJob job
    amounts = new_array(size, INT64)
    job.a, job.answers = lists_of(cells, pool, size), numbers_in(amounts)
    check_rows(run_members(count_members, &job, size, len(pool)))
    return amounts


# Lists from a user's columns.

cdef struct ReadJob:
    Output out
    const int64_t* starts  # of each row's intervals, among the next two
    const int64_t* stops
    const uint64_t* firsts
    const uint64_t* lasts
    Py_ssize_t step  # between two of those
    Py_ssize_t count
    uint64_t largest  # member


cdef ptrdiff_t add_spans(void* shared, ptrdiff_t start, ptrdiff_t stop) noexcept nogil:
    cdef ReadJob job = (<ReadJob*>shared)[0]
    cdef int64_t room = 0
    cdef Py_ssize_t row
    for row in range(start, stop):
        if not 0 <= job.starts[row] <= job.stops[row] <= job.count:
            return row
        room += job.stops[row] - job.starts[row]
    job.out.rooms[start // MEMBER_PART] = room
    return NO_FAULT


cdef inline bint are_apart(const Interval* earlier, const Interval* later) noexcept nogil:
    return (later.first > earlier.last) & (later.first - earlier.last > 1)


cdef inline Interval* copy_given(
    ReadJob* job, int64_t start, int64_t stop, Interval* out, Py_ssize_t* unordered
) noexcept nogil:
    """Returns the end, or NULL if one is invalid. Counts the neighbours that aren't apart."""
    cdef Interval item, before = Interval(0, 0)
    cdef Py_ssize_t count = 0, i
    cdef bint is_valid = True
    for i in range(start, stop):
        item = Interval(job.firsts[i * job.step], job.lasts[i * job.step])
        is_valid &= (item.first <= item.last) & (item.last <= job.largest)
        count += (i > start) & (1 - are_apart(&before, &item))
        out[i - start] = before = item
    unordered[0] = count
    return out + (stop - start) if is_valid else NULL


cdef inline Interval* read_stretch(
    ReadJob* job, Py_ssize_t start, Py_ssize_t stop, Interval* out
) noexcept nogil:
    """Returns the end; or NULL unless the lists follow each other, and are normal already."""
    cdef int64_t low = job.starts[start], high = job.stops[stop - 1]
    cdef Py_ssize_t unordered, is_later, row
    cdef Interval* first
    cdef Interval* end
    if high <= low or memcmp(job.starts + start + 1, job.stops + start, 8 * (stop - start - 1)):
        return NULL
    if copy_given(job, low, high, out, &unordered) == NULL:
        return NULL
    for row in range(start, stop):
        first, end = out + (job.starts[row] - low), out + (job.stops[row] - low)
        job.out.cells[row] = cell_for(job.out.pool, first, end)
        # A list's first interval needn't be apart from the last one of the row before.
        is_later = (first > out) & (end > first)
        first = out + is_later * (first - out)
        unordered -= is_later & (1 - are_apart(first - is_later, first))
    return NULL if unordered else out + (high - low)


cdef ptrdiff_t write_read_lists(void* shared, ptrdiff_t start, ptrdiff_t stop) noexcept nogil:
    cdef ReadJob job = (<ReadJob*>shared)[0]
    cdef Interval* at = job.out.pool + job.out.rooms[start // MEMBER_PART]
    cdef Interval* end
    cdef Py_ssize_t stretch, first, row, unordered
    for stretch in range((stop - start - 1) // STRETCH_ROWS + 1):
        first = start + stretch * STRETCH_ROWS
        end = read_stretch(&job, first, min(first + STRETCH_ROWS, stop), at)
        if end != NULL:
            at = end
            continue
        for row in range(first, min(first + STRETCH_ROWS, stop)):
            end = copy_given(&job, job.starts[row], job.stops[row], at, &unordered)
            if end == NULL:
                return row
            end = intervals.normalise(at, end) if unordered else end
            job.out.cells[row], at = cell_for(job.out.pool, at, end), end
    return NO_FAULT


def members_of_lists(starts, stops, firsts, lasts, uint64_t largest):
    """Each row has the intervals from its start up to its stop, in any order.

    Without `lasts`, `firsts` is a pool. The fault is an inverted interval, or a member that is
    past `largest`, as a negative one is.
    """
    cdef Py_ssize_t size = len(starts)
    cdef ReadJob job
    job.starts, job.stops = numbers_in(starts), <int64_t*>memory_of(stops, 8, size)
    job.count, job.largest = len(firsts), largest
    if lasts is None:
        job.firsts, job.step = <uint64_t*>intervals_in(firsts), 2
        job.lasts = job.firsts + (job.count > 0)
    else:
        job.firsts, job.step = <uint64_t*>numbers_in(firsts), 1
        job.lasts = <uint64_t*>memory_of(lasts, 8, job.count)
    _rooms = new_rooms(&job.out, size)
    check_rows(run_members(add_spans, &job, size, 0))
    return written(write_read_lists, &job, size)


# The union of each group's lists.

cdef struct UnionJob:
    Output out  # its rooms are by group
    Lists lists
    const int64_t* firsts  # where each group's rows begin in `rows`, and then where the last end
    const int32_t* rows  # NULL if they are in order already


cdef inline Py_ssize_t row_at(UnionJob* job, Py_ssize_t at) noexcept nogil:
    return at if job.rows == NULL else job.rows[at]


cdef inline bint repeats(UnionJob* job, Py_ssize_t group, Py_ssize_t at) noexcept nogil:
    """Whether a row shares its list with the one before, as when one value stands for them all."""
    cdef int64_t cell = item_of(job.lists.cells, row_at(job, at))
    return at > job.firsts[group] and cell == item_of(job.lists.cells, row_at(job, at - 1))


cdef ptrdiff_t add_group_lengths(void* shared, ptrdiff_t start, ptrdiff_t stop) noexcept nogil:
    cdef UnionJob job = (<UnionJob*>shared)[0]
    cdef Py_ssize_t group, at
    cdef int64_t room
    for group in range(start, stop):
        room = 0
        for at in range(job.firsts[group], job.firsts[group + 1]):
            room += 0 if repeats(&job, group, at) else length_at(job.lists, row_at(&job, at))
        job.out.rooms[group + 1] = room
    return NO_FAULT


cdef ptrdiff_t write_unions(void* shared, ptrdiff_t start, ptrdiff_t stop) noexcept nogil:
    cdef UnionJob job = (<UnionJob*>shared)[0]
    cdef Interval* out = job.out.pool + job.out.rooms[start]
    cdef Interval* end
    cdef Py_ssize_t group, at
    cdef List more
    for group in range(start, stop):
        end = out
        for at in range(job.firsts[group], job.firsts[group + 1]):
            if not repeats(&job, group, at):
                more = list_at(job.lists, row_at(&job, at))
                end = intervals.copy_run(end, more.start, more.end)
        end = intervals.normalise(out, end)
        job.out.cells[group], out = cell_for(job.out.pool, out, end), end
    return NO_FAULT


cdef tuple rows_by_group(object groups, Py_ssize_t group_count):
    """A UnionJob's `firsts` and `rows`, by a counting sort."""
    cdef Py_ssize_t size = len(groups), row
    cdef Operand given = operand_of(groups, 8, size)
    firsts, copied = np.zeros(group_count + 2, INT64), new_array(size, INT32)
    cdef int64_t* places = numbers_in(firsts)
    cdef int32_t* own = <int32_t*>memory_of(copied, 4, size)  # another thread may change the user's
    cdef bint is_sorted = True
    cdef int64_t group, before = 0, run = 0
    with nogil:
        for row in range(size):
            group = own[row] = min(<uint64_t>item_of(given, row), <uint64_t>group_count - 1)
            if group != before:
                places[before + 2] += run
                is_sorted &= group > before
                before, run = group, 0
            run += 1
        if size:
            places[before + 2] += run
        for group in range(group_count):
            places[group + 2] += places[group + 1]
    if is_sorted:
        return firsts[1:], None
    rows = new_array(size, INT32)
    cdef int32_t* out = <int32_t*>memory_of(rows, 4, size)
    with nogil:
        for row in range(size):
            out[places[own[row] + 1]] = <int32_t>row
            places[own[row] + 1] += 1
    return firsts[:group_count + 1], rows


def unite_members(cells, pool, groups, Py_ssize_t group_count):
    cdef Py_ssize_t size = len(cells), part = group_count // 64 + 1, work = MEMBER_WORK * size
    cdef UnionJob job
    firsts, rows = rows_by_group(groups, group_count)
    rooms, unions = np.zeros(group_count + 1, INT64), new_array(group_count, INT64)
    job.lists, job.firsts = lists_of(cells, pool, size), numbers_in(firsts)
    job.rows = NULL if rows is None else <int32_t*>memory_of(rows, 4, size)
    job.out.rooms, job.out.cells = numbers_in(rooms), numbers_in(unions)
    run_without_the_gil(add_group_lengths, &job, group_count, part, work)
    np.cumsum(rooms, out=rooms)
    united = new_pool(job.out.rooms[group_count])
    job.out.pool = intervals_in(united)
    run_without_the_gil(write_unions, &job, group_count, part, work + len(united))
    return unions, united
