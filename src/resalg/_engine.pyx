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

include "_ledger/support.pyx"
include "_ledger/arrays.pyx"

# The truth
include "_ledger/ids.pyx"
include "_ledger/table.pyx"
include "_ledger/arguments.pyx"
include "_ledger/overcommit.pyx"
include "_ledger/row.pyx"
include "_ledger/devices.pyx"
include "_ledger/cells.pyx"
include "_ledger/agents.pyx"
include "_ledger/peers.pyx"
include "_ledger/task.pyx"
include "_ledger/running.pyx"
include "_ledger/tasks.pyx"
include "_ledger/holds.pyx"
include "_ledger/accounts/knockout.pyx"
include "_ledger/accounts/account.pyx"
include "_ledger/accounts/book.pyx"

# What is derived from it
include "_ledger/caches/column.pyx"
include "_ledger/caches/particulars.pyx"
include "_ledger/caches/view.pyx"
include "_ledger/caches/holders.pyx"
include "_ledger/caches/views.pyx"
include "_ledger/caches/attributes.pyx"
include "_ledger/caches/sums.pyx"
include "_ledger/caches/domains.pyx"
include "_ledger/caches/census.pyx"
include "_ledger/caches/takens.pyx"
include "_ledger/caches/caches.pyx"

# Changing it, and reading it out
include "_ledger/conventions.pyx"
include "_ledger/journal.pyx"
include "_ledger/store.pyx"
include "_ledger/mirroring.pyx"
include "_ledger/accounts/changes.pyx"
include "_ledger/accounts/filling.pyx"
include "_ledger/lock.pyx"
include "_ledger/trial.pyx"
include "_ledger/exports.pyx"
include "_ledger/selections.pyx"
include "_ledger/stored_values.pyx"
include "_ledger/stored.pyx"

# Which agents accept a task
include "_scheduler/plan.pyx"
include "_scheduler/checks.pyx"
include "_scheduler/filter.pyx"
include "_scheduler/taint_index.pyx"
include "_scheduler/masks.pyx"
include "_scheduler/rules/taints.pyx"
include "_scheduler/rules/where.pyx"
include "_scheduler/rules/rule.pyx"
include "_scheduler/rules/sought.pyx"
include "_scheduler/rules/ceiling.pyx"
include "_scheduler/rules/apart.pyx"
include "_scheduler/rules/at_most.pyx"
include "_scheduler/rules/host_port.pyx"
include "_scheduler/rules/near.pyx"
include "_scheduler/rules/spread.pyx"
include "_scheduler/indexes.pyx"
include "_scheduler/shortlist.pyx"
include "_scheduler/sieve.pyx"
include "_scheduler/search.pyx"
include "_scheduler/scheduler.pyx"
include "_scheduler/holds.pyx"
include "_scheduler/twins.pyx"

# Questions
include "_scheduler/questions.pyx"
include "_scheduler/filling.pyx"
include "_scheduler/explaining.pyx"
include "_scheduler/asking.pyx"
include "_scheduler/batch.pyx"
include "_scheduler/ordering.pyx"

# Decisions
include "_scheduler/policies/policy.pyx"
include "_scheduler/policies/first_fit.pyx"
include "_scheduler/policies/scoring.pyx"
include "_scheduler/policies/score_tree.pyx"
include "_scheduler/policies/scored.pyx"
include "_scheduler/policies/outlook.pyx"
include "_scheduler/policies/ranking.pyx"
include "_scheduler/policies/pack.pyx"
include "_scheduler/policies/chance.pyx"
include "_scheduler/prefetching.pyx"
include "_scheduler/placing.pyx"
include "_scheduler/adopting.pyx"
include "_scheduler/groups.pyx"
include "_scheduler/domain_bounds.pyx"
include "_scheduler/gangs.pyx"
include "_scheduler/reclaimable.pyx"
include "_scheduler/sparing.pyx"
include "_scheduler/eviction.pyx"
include "_scheduler/victims.pyx"
include "_scheduler/gauge.pyx"
include "_scheduler/making_room.pyx"

# Replaying a trace
include "_scheduler/replay/heap.pyx"
include "_scheduler/replay/jobs.pyx"
include "_scheduler/replay/floor.pyx"
include "_scheduler/replay/backlog.pyx"
include "_scheduler/replay/forecast.pyx"
include "_scheduler/replay/counting.pyx"
include "_scheduler/replay/loop.pyx"
include "_scheduler/replay/setting_up.pyx"

include "_scheduler/arguments.pyx"
include "_scheduler/engine.pyx"
include "_scheduler/building.pyx"
include "_scheduler/what_if_calls.pyx"
include "_scheduler/cluster_base.pyx"
include "_scheduler/accounts_base.pyx"
