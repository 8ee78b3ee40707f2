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

include "_ledger/arrays.pxd"

# The truth
include "_ledger/ids.pxd"
include "_ledger/table.pxd"
include "_ledger/row.pxd"
include "_ledger/devices.pxd"
include "_ledger/cells.pxd"
include "_ledger/agents.pxd"
include "_ledger/peers.pxd"
include "_ledger/task.pxd"
include "_ledger/running.pxd"
include "_ledger/tasks.pxd"
include "_ledger/holds.pxd"
include "_ledger/accounts/knockout.pxd"
include "_ledger/accounts/account.pxd"
include "_ledger/accounts/book.pxd"

# What is derived from it
include "_ledger/caches/column.pxd"
include "_ledger/caches/particulars.pxd"
include "_ledger/caches/view.pxd"
include "_ledger/caches/holders.pxd"
include "_ledger/caches/views.pxd"
include "_ledger/caches/attributes.pxd"
include "_ledger/caches/sums.pxd"
include "_ledger/caches/domains.pxd"
include "_ledger/caches/census.pxd"
include "_ledger/caches/takens.pxd"
include "_ledger/caches/caches.pxd"

# Changing it, and reading it out
include "_ledger/conventions.pxd"
include "_ledger/journal.pxd"
include "_ledger/store.pxd"
include "_ledger/lock.pxd"
include "_ledger/trial.pxd"
