"""The value types and their rules. This file has only imports and includes; see the .pxd too."""

cimport cython
from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_STRIDES, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer,
)
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_AsVoidPtr, PyLong_FromVoidPtr
from cpython.mem cimport (
    PyMem_Calloc, PyMem_Free, PyMem_Malloc, PyMem_RawFree, PyMem_RawMalloc, PyMem_Realloc,
)
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.object cimport (
    Py_EQ, Py_GE, Py_GT, Py_LE, Py_NE, Py_TPFLAGS_HEAPTYPE, PyObject, PyObject_Free,
    PyObject_Malloc, PyObject_Realloc, PyTypeObject, destructor,
)
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.math cimport INFINITY, floor, isnan, llround
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport INT32_MAX, INT64_MAX, UINT32_MAX, UINT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy, memmove

from resalg._kernels cimport intervals
from resalg._kernels.amounts cimport (
    NO_FAULT, AmountJob, AmountLoops, Operand, PartFunction, find_highest, loops_narrow, loops_wide,
    run_in_parts,
)
from resalg._kernels.fixed cimport (
    UNIT, add_overflows, quotient, saturated, wide,
)
from resalg._kernels.intervals cimport Interval

import os
from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from decimal import Context, Decimal
from itertools import chain, repeat
from math import lcm
from numbers import Real

import numpy as np

from resalg._helpers import dict_form, notation, reprs
from resalg._errors import (
    INPUT_FAULTS, InsufficientResources, InvalidResource, LimitExceeded, OutOfRange, ParseError,
    ResourceError, located, shown, wrong_type,
)
from resalg._helpers.read_only import Labels
from resalg._pickling import reduced, register

include "_core/support.pxi"

# Values
include "_core/values/amounts.pxi"
include "_core/values/ranges.pxi"
include "_core/values/members.pxi"

# Kinds
include "_core/kinds/roles.pxi"
include "_core/kinds/records.pxi"
include "_core/kinds/traits.pxi"
include "_core/kinds/kind.pxi"

# Collections and their algorithms
include "_core/collections/packed.pxi"
include "_core/collections/in_place.pxi"
include "_core/collections/builder.pxi"
include "_core/collections/text.pxi"
include "_core/collections/filters.pxi"
include "_core/collections/rewrites.pxi"
include "_core/collections/matching.pxi"
include "_core/collections/piles.pxi"

# Requests
include "_core/requests/wants.pxi"
include "_core/requests/request.pxi"
include "_core/requests/eligibility.pxi"
include "_core/requests/take.pxi"
include "_core/requests/capacity.pxi"
include "_core/requests/refusals.pxi"

# The classes that users hold
include "_core/classes/resource.pxi"
include "_core/classes/quantities.pxi"
include "_core/classes/resources.pxi"

# The kernels behind ResourceArray
include "_core/arrays/memory.pxi"
include "_core/arrays/amounts.pxi"
include "_core/arrays/members.pxi"
include "_core/arrays/kinds.pxi"
include "_core/arrays/reading.pxi"
include "_core/arrays/writing.pxi"
