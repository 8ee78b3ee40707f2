# The ledger's design: its classes with their invariants, and the functions that others may call.
#
# The truth is each agent's Row (or its line in the Table until it first changes) and the running
# tasks. Only Store changes them, and its Journal can undo any change. Everything else is a cache,
# derived by the one-agent rules when it is first needed.
#
# What a decision calls many times is defined here, so that the scheduler can inline it. A class
# leaves out the methods that it overrides, since Cython refuses those in a final class.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.stdint cimport int16_t, int32_t, int64_t, uint64_t

from resalg._core cimport (
    INDIVISIBLE, MEMBERS, Entry, Kind, Packed, Quantities, Request, Resources, RowReader, Want,
    entry_quantity, exact_text, flags_of, packed_sum, refusal, with_defaults,
)
from resalg._kernels cimport scan
from resalg._kernels.fixed cimport wide
from resalg._kernels.scan cimport Kernels

include "_ledger/headers/support.pxi"
include "_ledger/headers/agents.pxi"
include "_ledger/headers/tasks.pxi"
include "_ledger/headers/accounts.pxi"
include "_ledger/headers/views.pxi"
include "_ledger/headers/caches.pxi"
include "_ledger/headers/store.pxi"
