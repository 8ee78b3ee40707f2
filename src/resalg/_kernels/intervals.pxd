# Set operations on packed intervals.
#
# A list is *normal* when it is sorted and no two intervals overlap or touch. Inputs are normal
# unless a function says otherwise, and so is every output. `out` never aliases an input, and has
# room for as many intervals as both inputs together.

from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free, malloc, qsort
from libc.string cimport memcpy, memmove, memset

from resalg._kernels.fixed cimport quotient, wide


cdef struct Interval:
    uint64_t first
    uint64_t last  # inclusive, so that 2**64-1 can be a member


cdef enum:
    LOPSIDED = 8  # past this ratio of lengths, searching and copying beats stepping
    FEW_TO_SORT = 48  # up to here, an insertion sort beats counting digits
    CROWDED = 4  # with fewer members than this to an interval, a table of them beats a sort


cdef inline bint reaches(uint64_t last, uint64_t first) noexcept nogil:
    """Whether an interval that ends at `last` overlaps or touches one that starts at `first`."""
    return first <= last or first - last == 1


cdef inline const Interval* seek(
    const Interval* at, const Interval* end, uint64_t member
) noexcept nogil:
    """The first interval that ends at or after `member`, in time logarithmic in the distance."""
    cdef Py_ssize_t step = 1, half
    if at == end or at.last >= member:
        return at
    while step < end - at and at[step].last < member:
        at += step
        step *= 2
    if step > end - at:
        step = end - at
    while step > 1:
        half = step >> 1
        if at[half].last < member:
            at += half
            step -= half
        else:
            step = half
    return at + 1


cdef inline Interval* copy_run(
    Interval* out, const Interval* start, const Interval* end
) noexcept nogil:
    if end > start:
        memcpy(out, start, (end - start) * sizeof(Interval))
    return out + (end - start)


cdef inline Interval* unite_few(
    const Interval* many, const Interval* many_end,
    const Interval* few, const Interval* few_end, Interval* out,
) noexcept nogil:
    cdef const Interval* touched
    cdef Interval current
    while few < few_end:
        current = few[0]
        few += 1
        touched = seek(many, many_end, current.first - (current.first > 0))
        out = copy_run(out, many, touched)
        many = touched
        while True:
            if many < many_end and reaches(current.last, many.first):
                current.first = min(current.first, many.first)
                current.last = max(current.last, many.last)
                many += 1
            elif few < few_end and reaches(current.last, few.first):
                current.last = max(current.last, few.last)
                few += 1
            else:
                break
        out[0] = current
        out += 1
    return copy_run(out, many, many_end)


cdef inline Interval* unite(
    const Interval* a, const Interval* a_end,
    const Interval* b, const Interval* b_end, Interval* out,
) noexcept nogil:
    """Write a | b and return the end of what was written."""
    cdef uint64_t first, last, open_last
    if (b_end - b) * LOPSIDED <= a_end - a:
        return unite_few(a, a_end, b, b_end, out)
    if (a_end - a) * LOPSIDED <= b_end - b:
        return unite_few(b, b_end, a, a_end, out)
    # The interval being grown has its start in `out` and its end in `open_last`.
    out.first = open_last = min(a.first, b.first)
    while a < a_end and b < b_end:
        if a.last < b.first:
            first, last = a.first, a.last
            a += 1
        elif b.last < a.first:
            first, last = b.first, b.last
            b += 1
        else:
            first, last = min(a.first, b.first), max(a.last, b.last)
            a += 1
            b += 1
        if reaches(open_last, first):
            open_last = max(open_last, last)
        else:
            out.last = open_last
            out += 1
            out.first, open_last = first, last
    if a == a_end:
        a, a_end = b, b_end
    while a < a_end and reaches(open_last, a.first):
        open_last = max(open_last, a.last)
        a += 1
    out.last = open_last
    return copy_run(out + 1, a, a_end)


cdef inline Interval* remove(
    const Interval* a, const Interval* a_end,
    const Interval* b, const Interval* b_end, Interval* out,
) noexcept nogil:
    """Write a - b and return the end of what was written."""
    cdef bint few_holes = (b_end - b) * LOPSIDED <= a_end - a
    cdef const Interval* touched
    cdef uint64_t first, last
    while a < a_end and b < b_end:
        if few_holes:
            touched = seek(a, a_end, b.first)
            out = copy_run(out, a, touched)
            a = touched
            if a == a_end:
                break
        first, last = a.first, a.last
        a += 1
        if b.last < first:
            b = seek(b + 1, b_end, first)
        while True:
            if b == b_end or b.first > last:
                out.first, out.last = first, last
                out += 1
                break
            if b.first > first:
                out.first, out.last = first, b.first - 1
                out += 1
            if b.last >= last:
                break
            first = b.last + 1
            b += 1
    return copy_run(out, a, a_end)


cdef inline Interval* intersect(
    const Interval* a, const Interval* a_end,
    const Interval* b, const Interval* b_end, Interval* out,
) noexcept nogil:
    """Write a & b and return the end of what was written."""
    while a < a_end and b < b_end:
        if a.last < b.first:
            a = seek(a + 1, a_end, b.first)
        elif b.last < a.first:
            b = seek(b + 1, b_end, a.first)
        else:
            out.first, out.last = max(a.first, b.first), min(a.last, b.last)
            if a.last < b.last:
                a += 1
            else:
                b += 1
            out += 1
    return out


cdef inline bint overlap(
    const Interval* a, const Interval* a_end, const Interval* b, const Interval* b_end
) noexcept nogil:
    while a < a_end and b < b_end:
        if a.last < b.first:
            a = seek(a + 1, a_end, b.first)
        elif b.last < a.first:
            b = seek(b + 1, b_end, a.first)
        else:
            return True
    return False


cdef inline bint covers(
    const Interval* a, const Interval* a_end, const Interval* b, const Interval* b_end
) noexcept nogil:
    """Whether every member of b is in a."""
    while b < b_end:
        a = seek(a, a_end, b.last)
        if a == a_end or a.first > b.first:
            return False
        b += 1
        if b < b_end and b.last <= a.last:
            b = seek(b, b_end, a.last)
            if b < b_end and b.last == a.last:
                b += 1
        a += 1
    return True


cdef inline int cut_out(Interval* items, Interval* end, Interval gone) noexcept nogil:
    """Remove in place an interval that the list covers. Returns by how much the list grew."""
    cdef Interval* at = <Interval*>seek(items, end, gone.first)
    if at.first < gone.first and gone.last < at.last:
        memmove(at + 1, at, (end - at) * sizeof(Interval))
        at[0].last, at[1].first = gone.first - 1, gone.last + 1
        return 1
    if at.first < gone.first:
        at.last = gone.first - 1
    elif gone.last < at.last:
        at.first = gone.last + 1
    else:
        memmove(at, at + 1, (end - at - 1) * sizeof(Interval))
        return -1
    return 0


cdef inline int put_back(Interval* items, Interval* end, Interval come) noexcept nogil:
    """Add in place an interval that overlaps none. Returns by how much the list grew."""
    cdef Interval* at = <Interval*>seek(items, end, come.first)
    cdef bint joins_earlier = at > items and reaches(at[-1].last, come.first)
    cdef bint joins_later = at < end and reaches(come.last, at.first)
    if joins_earlier and joins_later:
        at[-1].last = at.last
        memmove(at, at + 1, (end - at - 1) * sizeof(Interval))
        return -1
    if joins_earlier:
        at[-1].last = come.last
    elif joins_later:
        at.first = come.first
    else:
        memmove(at + 1, at, (end - at) * sizeof(Interval))
        at[0] = come
        return 1
    return 0


cdef inline wide member_total(const Interval* at, const Interval* end) noexcept nogil:
    cdef uint64_t spans = 0  # each is one short of its size, so even a full list can't wrap
    cdef Py_ssize_t i
    for i in range(end - at):
        spans += at[i].last - at[i].first
    return <wide>spans + (end - at)


cdef inline int by_first(const void* a, const void* b) noexcept nogil:
    cdef uint64_t left = (<const Interval*>a).first, right = (<const Interval*>b).first
    return (left > right) - (left < right)


cdef inline void sort_few(Interval* items, Interval* end) noexcept nogil:
    cdef Interval* at = items + 1
    cdef Interval* place
    cdef Interval moved
    while at < end:
        moved, place = at[0], at
        while place > items and place[-1].first > moved.first:
            place[0] = place[-1]
            place -= 1
        place[0] = moved
        at += 1


cdef inline Interval* longest_by_first(
    Interval* items, Interval* end, uint64_t lowest, Py_ssize_t span
) noexcept nogil:
    """Keep only the longest interval that starts at each member, in order. All the members lie
    within `span` from `lowest` on. Returns the new end, or NULL if memory is short."""
    cdef uint64_t* sizes = <uint64_t*>calloc(span, sizeof(uint64_t))
    cdef Interval* at = items
    cdef Py_ssize_t i
    if sizes == NULL:
        return NULL
    while at < end:
        sizes[at.first - lowest] = max(sizes[at.first - lowest], at.last - at.first + 1)
        at += 1
    for i in range(span):
        if sizes[i]:
            items[0] = Interval(lowest + i, lowest + i + (sizes[i] - 1))
            items += 1
    free(sizes)
    return items


cdef inline bint sort_by_digits(
    Interval* items, Py_ssize_t count, uint64_t lowest, uint64_t span
) noexcept nogil:
    """A radix sort. Returns False if memory is short."""
    cdef Interval* spare = <Interval*>malloc(count * sizeof(Interval))
    cdef Interval* source = items
    cdef Interval* target = spare
    cdef Py_ssize_t[256] places
    cdef Py_ssize_t total, i
    cdef int shift = 0
    if spare == NULL:
        return False
    while shift < 64 and span >> shift:
        memset(places, 0, sizeof(places))
        for i in range(count):
            places[source[i].first - lowest >> shift & 255] += 1
        total = 0
        for i in range(256):
            places[i], total = total, total + places[i]
        for i in range(count):
            target[places[source[i].first - lowest >> shift & 255]] = source[i]
            places[source[i].first - lowest >> shift & 255] += 1
        source, target, shift = target, source, shift + 8
    if source != items:
        memcpy(items, source, count * sizeof(Interval))
    free(spare)
    return True


cdef inline Interval* sort_many(Interval* items, Interval* end) noexcept nogil:
    """Returns the new end, since it may drop intervals that others cover."""
    cdef uint64_t lowest = items.first, highest = items.last
    cdef Interval* kept = NULL
    cdef Py_ssize_t i
    for i in range(end - items):
        lowest, highest = min(lowest, items[i].first), max(highest, items[i].last)
    if highest - lowest < <uint64_t>(CROWDED * (end - items)):
        kept = longest_by_first(items, end, lowest, highest - lowest + 1)
    if kept == NULL and not sort_by_digits(items, end - items, lowest, highest - lowest):
        qsort(items, end - items, sizeof(Interval), by_first)
    return end if kept == NULL else kept


cdef inline Interval* normalise(Interval* items, Interval* end) noexcept nogil:
    """Sort and merge any intervals in place, and return the new end."""
    cdef Interval* at = items + 1
    cdef Interval* out = items
    if items == end:
        return end
    while at < end and at[-1].first <= at.first:
        at += 1
    if at < end and end - items <= FEW_TO_SORT:
        sort_few(items, end)
    elif at < end:
        end = sort_many(items, end)
    at = items + 1
    while at < end:
        if reaches(out.last, at.first):
            out.last = max(out.last, at.last)
        else:
            out += 1
            out[0] = at[0]
        at += 1
    return out + 1


cdef inline wide aligned_up(wide value, wide align) noexcept nogil:
    return quotient(value + align - 1, align) * align


cdef inline wide runs_within(const Interval* item, wide size, wide align) noexcept nogil:
    """How many runs of `size` members, each starting at a multiple of `align`, fit in `item`."""
    cdef wide room
    if <wide>item.last - item.first + 1 < size:
        return 0
    room = <wide>item.last + 1 - aligned_up(item.first, align)
    return 0 if room < size else quotient(room - size, aligned_up(size, align)) + 1
