# Kernels on cells of thousandths, or of copies. They are int32 or int64; see amounts.h.

cdef Py_ssize_t AMOUNT_PART = 1 << 14  # rows that a thread takes at a time


@cython.final
cdef class Difference:
    """Stands for the cells of `a - b`, which are whole arrays of one width.

    These kernels wait for memory, and subtracting again in the cache is quicker than storing it.
    """

    cdef readonly object a, b, dtype
    cdef readonly Py_ssize_t itemsize

    def __cinit__(self, a, b):
        self.a, self.b, self.dtype, self.itemsize = a, b, a.dtype, a.itemsize

    def __len__(self):
        return len(self.a)


cdef inline const AmountLoops* loops_for(object cells) except NULL:
    return &loops_narrow if cells.itemsize == 4 else &loops_wide


cdef Operand amounts_in(object cells, Py_ssize_t size) except *:
    cdef Py_ssize_t width = 4 if cells.itemsize == 4 else 8
    if type(cells) is not Difference:
        return operand_of(cells, width, size)
    return Operand(memory_of(cells.a, width, size), 1, memory_of(cells.b, width, size))


cdef object widened(object cells):
    if cells.itemsize == 8:
        return cells
    if type(cells) is Difference:
        cells = combine_amounts("-", cells.a, cells.b)
    if cells.strides[0]:
        return cells.astype(INT64)
    return np.broadcast_to(cells[:1].astype(INT64), len(cells))


cdef inline Py_ssize_t run_amounts(PartFunction loop, AmountJob* job, Py_ssize_t size) except -2:
    return run_without_the_gil(loop, job, size, AMOUNT_PART, size)


def combine_amounts(str sign, a, b):
    """`sign` is +, - or &."""
    cdef Py_ssize_t size = len(a)
    cdef AmountJob job
    if a.itemsize != b.itemsize:
        a, b = widened(a), widened(b)
    cdef const AmountLoops* loops = loops_for(a)
    cdef PartFunction loop = (
        loops.add if sign == "+" else loops.subtract if sign == "-" else loops.intersect
    )
    out = new_array(size, a.dtype)
    job.a, job.b = amounts_in(a, size), amounts_in(b, size)
    job.out = memory_of(out, a.itemsize, size)
    cdef Py_ssize_t fault = run_amounts(loop, &job, size)
    if fault != NO_FAULT and a.itemsize == 4:
        return combine_amounts(sign, widened(a), widened(b))
    check_rows(fault)
    return out


def keep_covering_amounts(flags, a, b):
    """Clear the flags of the rows where `a` is less than `b`."""
    cdef Py_ssize_t size = len(flags)
    cdef AmountJob job
    if a.itemsize != b.itemsize:
        a, b = widened(a), widened(b)
    job.a, job.b, job.out = amounts_in(a, size), amounts_in(b, size), memory_of(flags, 1, size)
    run_amounts(loops_for(a).keep_covering, &job, size)


def limit_copies(copies, cells, int64_t amount):
    """Lower each row's copies to how often its cell holds an amount, which is above 0."""
    cdef AmountJob job
    job.a, job.out, job.amount = amounts_in(cells, len(copies)), numbers_in(copies), amount
    run_amounts(loops_for(cells).limit_copies, &job, len(copies))


def highest_group(groups):
    """-1 if there are none. One that is negative or huge counts as 2**32-1."""
    cdef Py_ssize_t size = len(groups)
    cdef AmountJob job
    highest = np.full(size // AMOUNT_PART + 1, -1, INT64)
    job.a = Operand(numbers_in(groups), 1, NULL)
    job.out, job.part = numbers_in(highest), AMOUNT_PART
    run_amounts(find_highest, &job, size)
    return int(highest.max())


def sum_amounts(cells, groups, Py_ssize_t group_count):
    """The fault is a group's."""
    cdef Py_ssize_t size = len(cells), fault
    cdef AmountJob job
    # Each thread has sums of its own, which must be few beside the rows.
    cdef Py_ssize_t parts = min(threads_for(size), max(size // (4 * group_count + 1), 1))
    sums = np.zeros(parts * group_count, INT64)
    job.a, job.b, job.out = amounts_in(cells, size), operand_of(groups, 8, size), numbers_in(sums)
    job.group_count, job.part = group_count, size // parts + 1
    fault = run_without_the_gil(loops_for(cells).sum_by, &job, size, job.part, size)
    if fault != NO_FAULT:
        raise RowFault(groups[fault])
    total, *others = sums.reshape(parts, group_count)
    for other in others:
        total = combine_amounts("+", total, other)
    return total


def amounts_of_numbers(numbers):
    """From float64, in which NaN is none, or int64 or uint64. The fault is an invalid amount."""
    cdef Py_ssize_t size = len(numbers), row = 0
    cdef bint are_floats = numbers.dtype.kind == "f"
    cdef const AmountLoops* loops
    cdef AmountJob job
    job.a = Operand(numbers_in(numbers), 1, NULL)
    for dtype in (INT32, INT64):
        out = new_array(size, dtype)
        job.out, loops = memory_of(out, dtype.itemsize, size), loops_for(out)
        row = run_amounts(loops.from_doubles if are_floats else loops.from_wholes, &job, size)
        if row == NO_FAULT:
            return out
    cdef const double* floats = <const double*>job.a.items
    cdef int64_t* amounts = <int64_t*>job.out
    try:
        for row in range(row, size):
            if not are_floats:
                amounts[row] = amount_of(numbers[row])
            else:
                amounts[row] = 0 if isnan(floats[row]) else amount_of_double(floats[row])
    except INPUT_FAULTS:
        raise RowFault(row) from None
    return out


def numbers_of_amounts(cells):
    """The float nearest to each amount."""
    numbers = np.divide(cells, <double>UNIT)
    if cells.itemsize == 8:
        for row in np.flatnonzero(cells >= MAX_EXACT_DOUBLE):
            numbers[row] = number_of(cells[row])
    return numbers


def positions_in(keys, sought):
    """Where each sought key is among the keys, or -1. Both ascend."""
    cdef Py_ssize_t size = len(keys), count = len(sought), at = 0, i
    positions = new_array(count, INT64)
    cdef int64_t* held = numbers_in(keys)
    cdef int64_t* wanted = numbers_in(sought)
    cdef int64_t* out = numbers_in(positions)
    with nogil:
        for i in range(count):
            while at < size and held[at] < wanted[i]:
                at += 1
            out[i] = at if at < size and held[at] == wanted[i] else -1
    return positions
