"""The engine behind Cluster. This file is the table of contents.

The truth about an agent is its Row, or its line in the Table until it first changes. Columns are
a bounded cache, derived from that truth by the one-agent rules and kept up to date by `set_row`.
"""

include "_columns/prelude.pyx"
include "_columns/lock.pyx"
include "_columns/table.pyx"
include "_columns/row.pyx"
include "_columns/census.pyx"
include "_columns/column.pyx"
include "_columns/store.pyx"
include "_columns/plan.pyx"
include "_columns/questions.pyx"
include "_columns/totals.pyx"
include "_columns/placing.pyx"
include "_columns/exports.pyx"
include "_columns/ledger.pyx"
