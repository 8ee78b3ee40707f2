"""Slurm's scheduler, as a client of a simulation. docs/reference/slurm.md has its rules.

It plans on its own tally of each node's room, since most of its questions are about the future.
Each start is then booked in the ledger, which raises if the two disagree.
Start with controller.pxi.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free
from cpython.object cimport PyObject
from libc.math cimport INFINITY, floor, nextafter, pow
from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memmove, memset

from resalg._kernels cimport scan
from resalg._ledger cimport Mask, mask_of, new_mask, resized, with_headroom, zeroed
from resalg._replay cimport AFRESH, DROPPED, Events

from resalg._core import Request

include "scheduling/nodes.pxi"
include "scheduling/jobs.pxi"
include "scheduling/priority.pxi"
include "scheduling/queue.pxi"
include "scheduling/running.pxi"
include "scheduling/backfill.pxi"
include "scheduling/controller.pxi"
