# What every part of the ledger imports.

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_New, PyTuple_SET_ITEM
from libc.float cimport DBL_MAX
from libc.stdint cimport INT64_MAX, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from resalg._core cimport (
    ALLOCATED, MEMBERS, RESERVED, REVOCABLE, SHARED, Builder, Entry, Kind, Packed, Quantities,
    Request, Resources, Want, amount_of, amount_of_double, as_request, as_resources, checked_role,
    drawable, draws_within, entry_quantity, exact_text, flags_of, int_of, lacking, left_free,
    matched, name_end, name_start, new_packed, number_of, packed_contains, packed_difference,
    packed_sum, plain_kind, plain_of, read_amount, request_capacity, request_fits,
    require_consumption, selected, take, take_in_place, try_take, unallocated, want_capacity,
    want_leftover, with_defaults, working_copy,
)
from resalg._kernels cimport scan
from resalg._kernels.fixed cimport UNIT, quotient, saturated, wide
from resalg._kernels.hints cimport HINT_TERMS, Hints, add_hint, hinted_start
from resalg._kernels.scan cimport MAX_TERMS, NARROW_BITS, SCAN_BLOCK, Kernels, Query, Tally, Term

import os
from bisect import bisect_left
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from numbers import Real

import numpy as np

from resalg._errors import (
    INPUT_FAULTS, InvalidResource, LimitExceeded, ResourceError, located, shown, wrong_type,
)

cdef extern from "Python.h":
    const char* known_utf8 "PyUnicode_AsUTF8AndSize"(object, Py_ssize_t*) noexcept
    void Py_INCREF(PyObject*)

cdef Resources NOTHING = Resources()
cdef Kind GPUS = plain_kind("gpus")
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


cdef inline int breathe(Py_ssize_t step) except -1:
    """Now and then in a long loop, let other threads run and answer Ctrl-C."""
    if step & 0x3FFF == 0x3FFF:
        with nogil:
            pass
        PyErr_CheckSignals()
    return 0


cdef int64_t count_of(wide copies) except -1:
    if copies > INT64_MAX:
        raise OverflowError(f"{int_of(copies)} copies are past the int64 range")
    return <int64_t>copies
