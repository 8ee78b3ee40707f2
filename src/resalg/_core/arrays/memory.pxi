# The memory and the threads behind the kernels on whole arrays.
#
# A kernel's arguments are one-dimensional NumPy arrays that only _arrays/ makes, and that never
# change once it has. An array of *cells* has an item for each row, or one item with a stride of 0.

# Faulting fresh pages in takes several times as long as any of these kernels. So the blocks of
# large results that have died are kept for the next ones, up to a limit. The GIL guards them.
cdef enum:
    MAX_IDLE_BLOCKS = 64

cdef Py_ssize_t LEAST_IDLE_BYTES = 1 << 19, MOST_IDLE_BYTES = 1 << 28


cdef struct Memory:
    PyObject* owner  # owned: a NumPy array of bytes
    void* data
    Py_ssize_t size


cdef Memory idle_blocks[MAX_IDLE_BLOCKS]  # the oldest first
cdef Py_ssize_t idle_count = 0, idle_bytes = 0


cdef Memory take_idle(Py_ssize_t at) noexcept:
    global idle_count, idle_bytes
    cdef Memory block = idle_blocks[at]
    idle_count, idle_bytes = idle_count - 1, idle_bytes - block.size
    memmove(idle_blocks + at, idle_blocks + at + 1, (idle_count - at) * sizeof(Memory))
    return block


def free_idle_blocks():
    """For tests and benchmarks."""
    while idle_count:
        Py_XDECREF(take_idle(0).owner)


@cython.final
@cython.internal
cdef class Lease:
    """The base of a large array. When that dies, its block becomes idle."""

    cdef Memory block

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.block.data, self.block.size, False, flags)

    def __dealloc__(self):
        global idle_count, idle_bytes
        if self.block.owner == NULL:
            return
        while idle_count == MAX_IDLE_BLOCKS or idle_bytes + self.block.size > MOST_IDLE_BYTES:
            Py_XDECREF(take_idle(0).owner)
        idle_blocks[idle_count] = self.block
        idle_count, idle_bytes = idle_count + 1, idle_bytes + self.block.size


cdef object INT32 = np.dtype(np.int32), INT64 = np.dtype(np.int64)
INTERVAL = np.dtype([("first", "<u8"), ("last", "<u8")])


cdef object new_array(Py_ssize_t count, object dtype):
    """Like np.empty."""
    cdef Py_ssize_t size = count * <Py_ssize_t>dtype.itemsize, at
    if not (CYTHON_USE_FREELISTS and LEAST_IDLE_BYTES <= size <= MOST_IDLE_BYTES):
        return np.empty(count, dtype)
    cdef Lease lease = Lease.__new__(Lease)
    for at in reversed(range(idle_count)):  # the latest is likeliest to be in the cache
        if size <= idle_blocks[at].size <= size + (size >> 2):
            lease.block = take_idle(at)
            break
    else:
        owner = np.empty(size, np.uint8)
        lease.block = Memory(<PyObject*>owner, memory_of(owner, 1, size), size)
        Py_XINCREF(lease.block.owner)
    return np.frombuffer(lease, dtype, count)


cdef Operand operand_of(object array, Py_ssize_t width, Py_ssize_t count) except *:
    """Valid for as long as the array is held."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef bint is_usable = view.ndim == 1 and view.itemsize == width and view.shape[0] == count
    cdef Py_ssize_t stride = view.strides[0] if is_usable and count > 1 else width
    cdef Operand found = Operand(view.buf, stride != 0, NULL)
    PyBuffer_Release(&view)
    if not is_usable or stride not in (0, width) or count and <size_t>found.items % min(width, 8):
        raise ValueError("a kernel was given an array of the wrong form")
    return found


cdef void* memory_of(object array, Py_ssize_t width, Py_ssize_t count) except? NULL:
    """Of an array that has all its items."""
    cdef Operand found = operand_of(array, width, count)
    if not found.step:
        raise ValueError("a kernel was given an array of the wrong form")
    return <void*>found.items


cdef inline int64_t* numbers_in(object array) except? NULL:
    return <int64_t*>memory_of(array, 8, len(array))


cdef inline int64_t item_of(Operand cells, Py_ssize_t row) noexcept nogil:
    return (<const int64_t*>cells.items)[row * cells.step]


cpdef Py_ssize_t core_count() except -1:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


# In rows. Starting a thread takes about as long as the quickest kernel does for this many.
cdef Py_ssize_t WORK_A_THREAD = 1 << 17


cdef inline Py_ssize_t threads_for(Py_ssize_t work) except -1:
    return 1 if work < 2 * WORK_A_THREAD else min(core_count(), work // WORK_A_THREAD)


cdef Py_ssize_t run_without_the_gil(
    PartFunction function, void* job, Py_ssize_t size, Py_ssize_t part, Py_ssize_t work
) except -2:
    """Returns the first row that has a fault, or NO_FAULT."""
    cdef Py_ssize_t threads = threads_for(work), fault
    if work < 1000:  # getting the GIL back could take far longer
        return run_in_parts(function, job, size, part, 1)
    with nogil:
        fault = run_in_parts(function, job, size, part, threads)
    PyErr_CheckSignals()
    return fault


class RowFault(Exception):
    """A kernel can't do this row. The rule for a single value then says why."""

    def __init__(self, row):
        self.row = int(row)


cdef inline int check_rows(Py_ssize_t fault) except -1:
    if fault != NO_FAULT:
        raise RowFault(fault)
