# Takens: what recent tasks have taken, so that equal takes share one value.
#
# Most tasks of a shape get the same ports as some other. Sharing saves two thirds of their memory.


cdef struct Taken:
    PyObject* value  # owned, or NULL
    uint32_t value_hash
    uint32_t seen_hash  # of the last one that wasn't kept. One that never repeats pushes none out.


@cython.final
cdef class Takens:
    cdef Taken* cells  # owned
    cdef Py_ssize_t size  # 0 or a power of two, in proportion to the tasks

    cdef void clear(self) noexcept
    cdef inline Resources shared(self, Resources taken, Py_ssize_t tasks)
