# Scans over a cluster's columns. scan.h has the vector kernels and their contracts.

from libc.stdint cimport INT64_MAX, int16_t, int32_t, int64_t, uint8_t, uint64_t

from resalg._kernels.fixed cimport quotient, wide

cdef extern from "scan.h" nogil:
    enum:
        SCAN_BLOCK
        MAX_TERMS
        NARROW_BITS
        FANOUT

    ctypedef struct Term:
        const int64_t* amounts
        int64_t want
        const int16_t* codes
        const double* reciprocals
        double weight

    ctypedef struct Walk:
        const int16_t* codes[MAX_TERMS]
        int term_count
        const uint64_t* eligible
        uint64_t* listed
        uint64_t* listed_runs
        int16_t coarse[MAX_TERMS]
        int16_t wanted[MAX_TERMS]
        Py_ssize_t run
        Py_ssize_t runs_read

    ctypedef struct Kernels:
        const char* name
        void (*fits)(const Term*, int, Py_ssize_t, uint8_t*) noexcept nogil
        int64_t (*narrow_capacity)(
            const Term*, int, Py_ssize_t, Py_ssize_t, int64_t*
        ) noexcept nogil
        int (*scores)(
            const Term*, int, const double*, double, Py_ssize_t, Py_ssize_t, double*
        ) noexcept nogil
        uint64_t (*next_run)(Walk*) noexcept nogil
        void (*mark_equal)(const int32_t*, int32_t, Py_ssize_t, uint64_t*) noexcept nogil
        void (*keep_marked)(const uint64_t*, Py_ssize_t, uint8_t*) noexcept nogil

    void prefetch "__builtin_prefetch"(const void*) noexcept
    int count_bits "__builtin_popcountll"(uint64_t) noexcept
    int leading_zeros "__builtin_clzll"(uint64_t) noexcept
    uint64_t bits_of_double(double value) noexcept
    int16_t code_of(int64_t amount) noexcept
    int pop_lowest(uint64_t* bits) noexcept
    Py_ssize_t padded(Py_ssize_t count) noexcept
    void begin_walk(
        Walk*, const Term*, int count, Py_ssize_t room, Py_ssize_t first_run, Py_ssize_t stop
    ) noexcept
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
