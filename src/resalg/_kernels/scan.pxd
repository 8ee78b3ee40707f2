# Scans over a cluster's columns. scan.h has the vector kernels and their contracts.

from libc.stdint cimport INT64_MAX, int16_t, int64_t, uint8_t

from resalg._kernels.fixed cimport quotient, wide

cdef extern from "scan.h" nogil:
    enum:
        SCAN_BLOCK
        MAX_TERMS
        NARROW_BITS

    ctypedef struct Term:
        const int64_t* amounts
        int64_t want
        const int16_t* codes
        const double* shares

    ctypedef struct Kernels:
        const char* name
        void (*fits)(const Term*, int, Py_ssize_t, uint8_t*) noexcept nogil
        int64_t (*narrow_capacity)(
            const Term*, int, Py_ssize_t, Py_ssize_t, int64_t*
        ) noexcept nogil
        int (*scores)(
            const Term*, int, const double*, double, double, Py_ssize_t, Py_ssize_t, double*
        ) noexcept nogil
        Py_ssize_t (*next_fit)(const Term*, int, Py_ssize_t, Py_ssize_t, Py_ssize_t) noexcept nogil

    void prefetch "__builtin_prefetch"(const void*) noexcept
    const Kernels* resalg_kernels(bint portable) noexcept
    Py_ssize_t level_start(Py_ssize_t room, int level) noexcept
    void build_codes(int16_t* codes, Py_ssize_t room, const int64_t* amounts) noexcept
    void update_code(int16_t* codes, Py_ssize_t room, Py_ssize_t slot, int64_t amount) noexcept


# A request as the kernels see it. The columns are borrowed from whoever made it.
cdef struct Query:
    const Kernels* kernels
    int count
    bint narrow  # every amount is below 2**NARROW_BITS
    Term terms[MAX_TERMS]


cdef inline Py_ssize_t block_at(Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    return min(stop - start, <Py_ssize_t>SCAN_BLOCK)


cdef inline wide block_capacity(
    const Query* query, Py_ssize_t start, Py_ssize_t count, int64_t* out
) noexcept nogil:
    """Write the copies for one block of agents, and return their sum."""
    cdef wide total = 0
    cdef Py_ssize_t i
    cdef int k
    if query.narrow:
        return query.kernels.narrow_capacity(query.terms, query.count, start, count, out)
    for i in range(count):
        out[i] = INT64_MAX
        for k in range(query.count):
            out[i] = min(
                out[i], <int64_t>quotient(query.terms[k].amounts[start + i], query.terms[k].want)
            )
        total += out[i]
    return total


cdef inline void scan_capacity(const Query* query, Py_ssize_t size, int64_t* out) noexcept nogil:
    cdef Py_ssize_t start = 0
    while start < size:
        block_capacity(query, start, block_at(start, size), out + start)
        start += SCAN_BLOCK


cdef inline void scan_totals(
    const Query* queries, Py_ssize_t count, Py_ssize_t start, Py_ssize_t stop, wide* totals
) noexcept nogil:
    """Add up each query's copies. All of them see a block of agents while it is in the cache."""
    cdef int64_t copies[SCAN_BLOCK]
    cdef Py_ssize_t i
    while start < stop:
        for i in range(count):
            totals[i] += block_capacity(queries + i, start, block_at(start, stop), copies)
        start += SCAN_BLOCK


cdef struct Tally:
    wide copies
    wide drawable[MAX_TERMS]
    Py_ssize_t limited[MAX_TERMS]  # agents where the term falls short of one more copy
    Py_ssize_t holding  # agents with room for at least one copy


cdef inline void scan_tally(const Query* query, Py_ssize_t size, Tally* tally) noexcept nogil:
    """Add to a tally that starts out as zeros."""
    cdef int64_t copies[SCAN_BLOCK]
    cdef const int64_t* amounts
    cdef Py_ssize_t start = 0, count, limited, i
    cdef int64_t want
    cdef wide drawable
    cdef int k
    while start < size:
        count = block_at(start, size)
        tally.copies += block_capacity(query, start, count, copies)
        for i in range(count):
            tally.holding += copies[i] > 0
        for k in range(query.count):
            amounts, want = query.terms[k].amounts + start, query.terms[k].want
            drawable = limited = 0
            for i in range(count):
                drawable += amounts[i]
                limited += amounts[i] - copies[i] * want < want
            tally.drawable[k] += drawable
            tally.limited[k] += limited
        start += SCAN_BLOCK
