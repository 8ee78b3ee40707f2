# Conventions: what a cluster adds to every request.
#
# A name may be the sum of *parts*, as `gpus` is of each maker's. Agents list the sum and its parts.
# Taking a part takes from the sum too, and taking from the sum draws on the parts in order of name.


@cython.final
cdef class Conventions:
    cdef Request per_task
    cdef Kind sum_name  # the name that has parts, or None
    cdef tuple parts  # their plain kinds, in order of name
    cdef tuple omissions  # what a reader that keeps only sums didn't record

    cdef dict state(self)
    cdef inline Request completed(self, Request request)
    cdef Request with_the_sum(self, Request request)
    cdef int check_shares(self, Request completed, tuple shares) except -1
    cdef tuple names_charged_for(self, Kind shared)
    cdef wide uncovered(self, Packed held) noexcept
    cdef Resources with_sum_covered(self, Resources total)
    cdef inline bint draws_on_parts(self, Resources taken) noexcept
    cdef Resources parts_behind(self, Resources taken, Resources rest)
