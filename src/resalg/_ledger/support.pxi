# Small helpers that every part of the engine uses: for memory, and to check plain arguments.

from resalg._core cimport Resources, exact_text, int_of, plain_kind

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

NOTHING = Resources()
PORTS = plain_kind("ports")
kernels = scan.resalg_kernels(os.environ.get("RESALG_KERNELS") == "portable")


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


cdef int64_t count_of(wide copies) except -1:
    if copies > INT64_MAX:
        raise OverflowError(f"{int_of(copies)} copies are past the int64 range")
    return <int64_t>copies


cdef object damaged():
    return ParseError("the pickled cluster is damaged")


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
