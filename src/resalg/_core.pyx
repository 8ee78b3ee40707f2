"""The value types and their rules. This file is the table of contents; layouts are in the .pxd."""

include "_native/prelude.pyx"

# Values
include "_native/amounts.pyx"
include "_native/ranges.pyx"
include "_native/members.pyx"

# Kinds
include "_native/roles.pyx"
include "_native/records.pyx"
include "_native/traits.pyx"
include "_native/kind.pyx"

# Collections and their algorithms
include "_native/packed.pyx"
include "_native/builder.pyx"
include "_native/text.pyx"
include "_native/filters.pyx"
include "_native/rewrites.pyx"
include "_native/matching.pyx"

# Requests
include "_native/wants.pyx"
include "_native/request.pyx"
include "_native/eligibility.pyx"
include "_native/take.pyx"
include "_native/capacity.pyx"
include "_native/refusals.pyx"

# The classes that users hold
include "_native/resource.pyx"
include "_native/quantities.pyx"
include "_native/resources.pyx"
