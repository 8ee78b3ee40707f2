"""The engine behind Cluster. This file has only imports and includes; start with _engine.pxd."""

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.dict cimport PyDict_GetItem
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport INT64_MAX, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy, memmove, memset

from resalg._core cimport (
    INDIVISIBLE, LABELLED, MEMBERS, RANGES, RESERVED, REVOCABLE, SHARED, VOLUME, Builder, DiskWant,
    Disks, Entry, Kind, Packed, Piles, Py_REFCNT, Quantities, Ranges, Request, Reservation,
    Resources, Traits, Value, Want, add_in_place, amount_of, amount_of_double, as_request,
    as_resources, checked_role, confined, copy_with_room, distinct_items, drawable,
    drawable_members, draws_within, entry_quantity, exact_text, flags_of, int_of,
    is_quick_in_place, lacking,
    left_free, list_disks, make_room_for, matched, missing_for, name_end, name_start, new_packed,
    number_of, packed_contains, packed_difference, packed_equal, packed_hash, packed_sum,
    pieces_for, plain_kind, plain_of, position_of,
    ranges_from, read_amount, refusal, request_capacity, request_fits,
    require_consumption, selected, subtract_in_place, subtracts_simply, take, take_in_place,
    try_take, unallocated, want_capacity, want_leftover, wide_of, with_defaults, with_wants,
    working_copy,
)
from resalg._kernels cimport scan
from resalg._kernels.fixed cimport UNIT, quotient, saturated, wide
from resalg._kernels.hints cimport HINT_TERMS, Hints, add_hint, hinted_start
from resalg._kernels.intervals cimport Interval, covers
from resalg._kernels.scan cimport MAX_TERMS, NARROW_BITS, SCAN_BLOCK, Kernels, Query, Walk

import os
import struct
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from numbers import Real
from operator import attrgetter, itemgetter

import numpy as np

from resalg._core import Limits, restore_amounts
from resalg._errors import (
    INPUT_FAULTS, InsufficientResources, InvalidResource, LimitExceeded, ParseError, ResourceError,
    shown, wrong_type,
)
from resalg._helpers import reprs
from resalg._helpers.nesting import Nest
from resalg._helpers.notation import amount_text
from resalg._helpers.omissions import Omission, check_omissions
from resalg._helpers.read_only import ReadOnly
from resalg._helpers.requirements import term_holds
from resalg._helpers.taints import CORDON, normal_taints, parts_of, untolerated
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
include "_ledger/caches/attributes.pxi"
include "_ledger/caches/census.pxi"
include "_ledger/caches/caches.pxi"
include "_ledger/store.pxi"
include "_ledger/lock.pxi"
include "_ledger/exports.pxi"
include "_ledger/pickling.pxi"
include "_scheduler/columns.pxi"
include "_scheduler/plan.pxi"
include "_scheduler/checks.pxi"
include "_scheduler/masks.pxi"
include "_scheduler/rules/rule.pxi"
include "_scheduler/rules/at_most.pxi"
include "_scheduler/rules/apart.pxi"
include "_scheduler/rules/host_port.pxi"
include "_scheduler/rules/near.pxi"
include "_scheduler/rules/spread.pxi"
include "_scheduler/search.pxi"
include "_scheduler/scheduler.pxi"
include "_scheduler/holds.pxi"
include "_scheduler/questions.pxi"
include "_scheduler/filling.pxi"
include "_scheduler/explaining.pxi"
include "_scheduler/batch.pxi"
include "_scheduler/policies/first_fit.pxi"
include "_scheduler/policies/score_tree.pxi"
include "_scheduler/policies/scored.pxi"
include "_scheduler/policies/fragmentation.pxi"
include "_scheduler/policies/pack.pxi"
include "_scheduler/placing.pxi"
include "_scheduler/adopting.pxi"
include "_scheduler/groups.pxi"
include "_scheduler/gangs.pxi"
include "_scheduler/victims.pxi"
include "_scheduler/making_room.pxi"
include "_scheduler/engine.pxi"
include "_scheduler/arguments.pxi"
include "_scheduler/bases.pxi"
include "_scheduler/what_ifs.pxi"
include "_replay/jobs.pxi"
include "_replay/placer.pxi"
include "_replay/forecast.pxi"
include "_replay/loop.pxi"
