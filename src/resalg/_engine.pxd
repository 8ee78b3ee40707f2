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
include "_ledger/stored_values.pxd"

# Which agents accept a task
include "_scheduler/plan.pxd"
include "_scheduler/checks.pxd"
include "_scheduler/filter.pxd"
include "_scheduler/taint_index.pxd"
include "_scheduler/masks.pxd"
include "_scheduler/rules/rule.pxd"
include "_scheduler/rules/sought.pxd"
include "_scheduler/rules/ceiling.pxd"
include "_scheduler/rules/apart.pxd"
include "_scheduler/rules/at_most.pxd"
include "_scheduler/rules/host_port.pxd"
include "_scheduler/rules/near.pxd"
include "_scheduler/rules/spread.pxd"
include "_scheduler/indexes.pxd"
include "_scheduler/shortlist.pxd"
include "_scheduler/sieve.pxd"
include "_scheduler/search.pxd"
include "_scheduler/scheduler.pxd"
include "_scheduler/holds.pxd"
include "_scheduler/twins.pxd"

# Questions
include "_scheduler/questions.pxd"
include "_scheduler/explaining.pxd"
include "_scheduler/batch.pxd"
include "_scheduler/ordering.pxd"

# Decisions
include "_scheduler/policies/policy.pxd"
include "_scheduler/policies/first_fit.pxd"
include "_scheduler/policies/scoring.pxd"
include "_scheduler/policies/score_tree.pxd"
include "_scheduler/policies/scored.pxd"
include "_scheduler/policies/outlook.pxd"
include "_scheduler/policies/ranking.pxd"
include "_scheduler/policies/pack.pxd"
include "_scheduler/policies/chance.pxd"
include "_scheduler/groups.pxd"
include "_scheduler/reclaimable.pxd"
include "_scheduler/sparing.pxd"
include "_scheduler/eviction.pxd"
include "_scheduler/victims.pxd"
include "_scheduler/gauge.pxd"
include "_scheduler/making_room.pxd"

# Replaying a trace
include "_scheduler/replay/heap.pxd"
include "_scheduler/replay/jobs.pxd"
include "_scheduler/replay/floor.pxd"
include "_scheduler/replay/backlog.pxd"
include "_scheduler/replay/forecast.pxd"
include "_scheduler/replay/counting.pxd"
include "_scheduler/replay/loop.pxd"

include "_scheduler/arguments.pxd"
include "_scheduler/engine.pxd"
include "_scheduler/cluster_base.pxd"
include "_scheduler/accounts_base.pxd"
