"""The value types and their rules. This file has only imports and includes; see the .pxd too."""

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
    UNIT, add_overflows, quotient, saturated, wide,
)
from resalg._kernels.intervals cimport Interval

from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from decimal import Context, Decimal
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

include "_native/support.pyx"

# Values
include "_native/amounts.pyx"
include "_native/ranges.pyx"
include "_native/members.pyx"

# Kinds
include "_native/roles.pyx"
include "_native/records.pyx"
include "_native/traits.pyx"
include "_native/kind.pyx"

# Collections and their algorithms
include "_native/packed.pyx"
include "_native/builder.pyx"
include "_native/text.pyx"
include "_native/filters.pyx"
include "_native/rewrites.pyx"
include "_native/matching.pyx"

# Requests
include "_native/wants.pyx"
include "_native/request.pyx"
include "_native/eligibility.pyx"
include "_native/take.pyx"
include "_native/capacity.pyx"
include "_native/refusals.pyx"

# The classes that users hold
include "_native/resource.pyx"
include "_native/quantities.pyx"
include "_native/resources.pyx"
