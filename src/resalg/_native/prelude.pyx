# What every part of the core imports.

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_AsVoidPtr, PyLong_FromVoidPtr
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc, PyMem_Realloc
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.object cimport (
    Py_EQ, Py_GE, Py_GT, Py_LE, Py_NE, Py_TPFLAGS_HEAPTYPE, PyObject, PyObject_Free,
    PyObject_Malloc, PyObject_Realloc, PyTypeObject, destructor,
)
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.math cimport INFINITY, floor, isnan, llround
from libc.stdint cimport INT64_MAX, UINT64_MAX, int64_t, uint64_t
from libc.string cimport memcmp, memcpy

from resalg._kernels cimport intervals
from resalg._kernels.fixed cimport (
    UNIT, add_overflows, multiply_overflows, quotient, saturated, wide,
)
from resalg._kernels.intervals cimport Interval

from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from decimal import Decimal
from itertools import chain, repeat
from math import lcm
from numbers import Real

import numpy as np

from resalg import _dict_form, _notation, _reprs
from resalg._errors import (
    INPUT_FAULTS, InsufficientResources, InvalidResource, LimitExceeded, OutOfRange, ParseError,
    ResourceError, located, shown, wrong_type,
)
from resalg._read_only import Labels
from resalg._pickling import reduced, register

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
