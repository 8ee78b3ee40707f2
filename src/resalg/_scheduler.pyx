"""The scheduler: it answers questions about a ledger, and chooses agents.

It narrows the agents down by scanning columns, and asks the one-agent rules about whatever the
columns can't settle. engine.pxi has the calls behind Cluster, so start there.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.dict cimport PyDict_GetItem
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free
from cpython.number cimport PyIndex_Check
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport INT64_MAX, int16_t, int32_t, int64_t, uint32_t, uint64_t, uint8_t
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy, memset

from resalg._kernels cimport scan
from resalg._kernels.fixed cimport UNIT, quotient, saturated, wide
from resalg._kernels.hints cimport HINT_TERMS, Hints, add_hint, hinted_start
from resalg._kernels.intervals cimport Interval, covers
from resalg._kernels.scan cimport MAX_TERMS, NARROW_BITS, SCAN_BLOCK, Query, Walk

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

from resalg._core import restore_amounts
from resalg._errors import (
    INPUT_FAULTS, InsufficientResources, InvalidResource, LimitExceeded, ResourceError, shown,
    wrong_type,
)
from resalg._helpers.nesting import Nest
from resalg._helpers.notation import amount_text
from resalg._helpers.omissions import check_omissions
from resalg._helpers.requirements import term_holds
from resalg._helpers.taints import CORDON, parts_of, untolerated

cdef extern from "with_exit.h":
    int resalg_prepare_with_exit() except -1

resalg_prepare_with_exit()

include "_scheduler/columns.pxi"
include "_scheduler/plan.pxi"
include "_scheduler/census.pxi"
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
include "_scheduler/groups.pxi"
include "_scheduler/gangs.pxi"
include "_scheduler/victims.pxi"
include "_scheduler/making_room.pxi"
include "_scheduler/lock.pxi"
include "_scheduler/engine.pxi"
include "_scheduler/arguments.pxi"
include "_scheduler/dispatcher.pxi"
include "_scheduler/bases.pxi"
include "_scheduler/what_ifs.pxi"
