"""The ledger: agents, tasks and accounts. Start with _ledger.pxd."""

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.dict cimport PyDict_GetItem
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t, uint8_t
from libc.string cimport memcpy, memmove, memset

from resalg._kernels cimport scan
from resalg._kernels.fixed cimport UNIT, saturated, wide
from resalg._kernels.intervals cimport Interval, covers

import os
import sys
from collections import Counter
from collections.abc import Mapping
from numbers import Real

import numpy as np

from resalg._arrays.books import Books
from resalg._arrays.rows import Rows
from resalg._core import Limits
from resalg._errors import (
    INPUT_FAULTS, InsufficientResources, InvalidResource, LimitExceeded, ParseError, ResourceError,
    shown, wrong_type,
)
from resalg._helpers import reprs
from resalg._helpers.notation import amount_text
from resalg._helpers.omissions import Omission
from resalg._helpers.read_only import ReadOnly
from resalg._helpers.taints import normal_taints
from resalg._pickling import reduced, register

include "_ledger/support.pxi"
include "_ledger/arrays.pxi"
include "_ledger/table.pxi"
include "_ledger/row.pxi"
include "_ledger/devices.pxi"
include "_ledger/cells.pxi"
include "_ledger/agents.pxi"
include "_ledger/task.pxi"
include "_ledger/running.pxi"
include "_ledger/accounts/account.pxi"
include "_ledger/accounts/book.pxi"
include "_ledger/accounts/deserved.pxi"
include "_ledger/caches/views.pxi"
include "_ledger/caches/caches.pxi"
include "_ledger/store.pxi"
include "_ledger/exports.pxi"
include "_ledger/pickling.pxi"
