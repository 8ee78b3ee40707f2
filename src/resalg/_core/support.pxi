# Small helpers that every part of the core uses.

cdef extern from "Python.h":
    PyObject* PyObject_Init(PyObject*, PyTypeObject*)
    const char* PyUnicode_AsUTF8AndSize(object, Py_ssize_t*) except NULL
    # These three can't fail on the exact, already encoded values that the core holds.
    const char* known_utf8 "PyUnicode_AsUTF8AndSize"(object, Py_ssize_t*) noexcept
    int compare_text "PyUnicode_Compare"(object, object) noexcept
    Py_ssize_t set_size "PySet_GET_SIZE"(object) noexcept
    object PyUnicode_FromObject(object)
    int PyUnicode_KIND(object)
    void* PyUnicode_DATA(object)
    bint PyUnicode_IS_ASCII(object)
    Py_UCS4 PyUnicode_READ(int, void*, Py_ssize_t)


cdef inline object as_object(void* block, type cls):
    """Turn a block from PyObject_Malloc, with its fields filled in, into an instance that owns it.

    This skips `__cinit__` and lets an array share the object's allocation. It is sound only for
    final classes with no Python fields and no cdef methods.
    """
    cdef object instance = <object>PyObject_Init(<PyObject*>block, <PyTypeObject*>cls)
    Py_XDECREF(<PyObject*>block)
    return instance


cdef inline uint64_t mixed(uint64_t state, uint64_t value) noexcept:
    state = (state ^ value) * 0x9E3779B97F4A7C15ULL
    return state ^ (state >> 32)


cdef inline Py_hash_t as_hash(uint64_t state) noexcept:
    return <Py_hash_t>(state >> 1)  # never -1, which means an error
