# Small helpers that every part of the engine uses.

cdef extern from "with_exit.h":
    int resalg_prepare_with_exit() except -1

resalg_prepare_with_exit()

cdef extern from "Python.h":
    void Py_INCREF(PyObject*)
    int PyByteArray_Resize(object, Py_ssize_t) except -1
    # Neither can fail on an exact str.
    Py_hash_t text_hash "PyObject_Hash"(object) noexcept
    int compare_text "PyUnicode_Compare"(object, object) noexcept

cdef extern from *:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #endif
    /* As NumPy does. Random reads of a large array otherwise spend most of their time on finding
     * its pages. It is only advice, so failing is harmless. */
    static inline void resalg_advise_huge_pages(void *block, size_t size) {
    #ifdef MADV_HUGEPAGE
        size_t skipped = (uintptr_t)block % 4096;
        if (size >> 22) madvise((char *)block - skipped, size + skipped, MADV_HUGEPAGE);
    #endif
    }
    """
    void resalg_advise_huge_pages(void* block, size_t size) noexcept

cdef Resources NOTHING = Resources()
# Nobody is rich for holding many of these, so they count in no share or score.
cdef Kind PORTS = plain_kind("ports")
cdef Py_ssize_t MAX_SLOTS = (1 << 31) - 2  # slots and task records are numbered in 32 bits
cdef uint64_t ALL_BITS = ~(<uint64_t>0)
cdef const Kernels* kernels = scan.resalg_kernels(os.environ.get("RESALG_KERNELS") == "portable")


def select_kernels(bint portable):
    """Switch to the portable kernels or back to the best ones, and return their name."""
    global kernels
    kernels = scan.resalg_kernels(portable)
    return kernels.name.decode("ascii")


cdef void* data_of(object array) except NULL:
    """The memory of an array that only we hold, valid for as long as we hold it."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


cdef void* zeroed(Py_ssize_t count, size_t size) except NULL:
    cdef void* block = PyMem_Calloc(count, size)
    if block == NULL:
        raise MemoryError()
    resalg_advise_huge_pages(block, count * size)
    return block


cdef void* resized(void* block, Py_ssize_t count, size_t size) except NULL:
    """If this raises, `block` is as it was."""
    cdef void* larger = PyMem_Realloc(block, count * size)
    if larger == NULL:
        raise MemoryError()
    resalg_advise_huge_pages(larger, count * size)
    return larger


cdef inline Py_ssize_t with_headroom(Py_ssize_t count) noexcept:
    return count + (count >> (3 if count > 8192 else 1)) + 4


cdef inline int check_interrupt(Py_ssize_t step) except -1:
    """Now and then in a long loop, let other threads run and answer Ctrl-C."""
    if step & 0x3FF == 0x3FF:
        PyErr_CheckSignals()
        if step & 0x3FFF == 0x3FFF:
            with nogil:
                pass
    return 0


cdef int64_t count_of(wide copies) except -1:
    if copies > INT64_MAX:
        raise OverflowError(f"{int_of(copies)} copies are past the int64 range")
    return <int64_t>copies


cdef inline uint64_t mixed(uint64_t state, uint64_t value) noexcept:
    state = (state ^ value) * 0x9E3779B97F4A7C15ULL
    return state ^ (state >> 32)


cdef object damaged():
    return ParseError("the pickled cluster is damaged")


# Checks of the plain arguments that tasks, rules and agents are made from.


cpdef str optional_text(object value, str what):
    return None if value is None else exact_text(value, what)


cpdef int64_t whole_number(object value, str what, int64_t least, int64_t most) except? -1:
    if type(value) is bool or not PyIndex_Check(value):
        raise wrong_type(what, "an integer", value)
    number = PyNumber_Index(value)
    if number < least or number > most:
        raise InvalidResource(f"{what} must be from {least:,} to {most:,}, not {shown(number)}")
    return number


cpdef dict checked_labels(object labels):
    """A new dict of text, in order of key."""
    if labels is None:
        return {}
    if type(labels) is not dict and not isinstance(labels, Mapping):
        raise wrong_type("labels", "a mapping", labels)
    cdef list pairs = [
        (optional_text(key, "a label's key") or "", attribute_text(value))
        for key, value in labels.items()
    ]
    pairs.sort()
    return dict(pairs)
