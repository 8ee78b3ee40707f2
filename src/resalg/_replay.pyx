"""The replay of a trace: its events, and the schedulers that drive them. Start with loop.pxi."""

cimport cython
from cpython.dict cimport PyDict_GetItem
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free
from cpython.object cimport PyObject
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t

from resalg._kernels.fixed cimport wide

import numpy as np

include "_replay/jobs.pxi"
include "_replay/placer.pxi"
include "_replay/forecast.pxi"
include "_replay/loop.pxi"
