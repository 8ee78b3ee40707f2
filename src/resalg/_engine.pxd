# The engine's design: the header of each class, with its fields, its invariants and its methods.
#
# The ledger keeps the books. The truth is each agent's Row (or its line in the Table until it first
# changes) and the running tasks. Only Store changes them, and its Journal can undo any change.
# Everything else is a cache, derived by the one-agent rules when it is first needed.
#
# The scheduler answers questions and chooses agents. It narrows the agents down by scanning
# columns, and asks the one-agent rules about whatever the columns can't settle.
#
# No other module cimports this. docs/contributing.md has a glossary.

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int16_t, int32_t, int64_t, uint32_t, uint64_t

from resalg._core cimport Entry, Kind, Packed, Quantities, Request, Resources, Want
from resalg._kernels.fixed cimport wide
from resalg._kernels.hints cimport Hints
from resalg._kernels.scan cimport MAX_TERMS, Query, Walk

include "_ledger/headers/agents.pxi"
include "_ledger/headers/tasks.pxi"
include "_ledger/headers/accounts.pxi"
include "_ledger/headers/caches.pxi"
include "_ledger/headers/store.pxi"
