"""The events of a trace, and the built-in schedulers that drive them. Start with simulation.pxi."""

cimport cython
from cpython.dict cimport PyDict_GetItem
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free
from cpython.number cimport PyIndex_Check
from cpython.object cimport PyObject
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, nextafter
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from resalg._kernels cimport scan
from resalg._kernels.fixed cimport saturated, wide

from numbers import Real
from operator import itemgetter

import numpy as np

from resalg._errors import LimitExceeded, ResourceError, shown, wrong_type

include "_replay/containers.pxi"
include "_replay/jobs.pxi"
include "_replay/limits.pxi"
include "_replay/placer.pxi"
include "_replay/forecast.pxi"
include "_replay/timeline.pxi"
include "_replay/simulation.pxi"
include "_replay/calls.pxi"
include "_replay/events.pxi"

# The built-in schedulers
include "_replay/schedulers/queue.pxi"
include "_replay/schedulers/conservative.pxi"
include "_replay/schedulers/backlog.pxi"
include "_replay/schedulers/families.pxi"
include "_replay/schedulers/easy.pxi"
