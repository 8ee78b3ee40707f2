# The declarations of parallel.h and amounts.h, which explain them.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t


cdef extern from "amounts.h" nogil:
    enum:
        NO_FAULT

    ctypedef ptrdiff_t (*PartFunction)(void* job, ptrdiff_t start, ptrdiff_t stop) noexcept

    ptrdiff_t run_in_parts(
        PartFunction function, void* job, ptrdiff_t size, ptrdiff_t part, ptrdiff_t threads
    )

    ctypedef struct Operand:
        const void* items
        ptrdiff_t step
        const void* less

    ctypedef struct AmountJob:
        Operand a
        Operand b
        void* out
        int64_t amount
        ptrdiff_t group_count
        ptrdiff_t part

    ctypedef struct AmountLoops:
        PartFunction add
        PartFunction subtract
        PartFunction intersect
        PartFunction keep_covering
        PartFunction limit_copies
        PartFunction sum_by
        PartFunction from_doubles
        PartFunction from_wholes

    ptrdiff_t find_highest(void* job, ptrdiff_t start, ptrdiff_t stop) noexcept

    const AmountLoops loops_narrow
    const AmountLoops loops_wide
