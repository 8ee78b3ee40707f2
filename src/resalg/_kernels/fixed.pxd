# Fixed-point amounts: int64 counts of thousandths that never wrap.

from libc.stdint cimport INT64_MAX, int64_t

cdef extern from *:
    # Holds any sum of int64 amounts, and 2**64 members in thousandths.
    ctypedef long long wide "__int128"

    bint add_overflows "__builtin_add_overflow"(int64_t, int64_t, int64_t*) noexcept nogil

cdef enum:
    UNIT = 1000  # thousandths in one whole


cdef inline int64_t saturated(wide amount) noexcept nogil:
    return INT64_MAX if amount > INT64_MAX else <int64_t>amount


cdef inline wide quotient(wide dividend, wide divisor) noexcept nogil:
    # A 128-bit division is a library call, and almost never needed.
    if dividend <= INT64_MAX and divisor <= INT64_MAX:
        return <int64_t>dividend // <int64_t>divisor
    return dividend // divisor
