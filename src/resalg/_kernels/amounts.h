/* Loops over arrays of amounts, one element a row. Amounts are never negative.
 *
 * They are bound by memory, so an array is int32 wherever its amounts allow. amounts_body.h is
 * compiled once for each width. Each loop is a PartFunction, and takes an AmountJob. */
#ifndef RESALG_AMOUNTS_H
#define RESALG_AMOUNTS_H

#include <stdint.h>
#include <string.h>

#include "parallel.h"

/* The loader picks the AVX2 copy where the processor has it. The sanitizers start too late for that. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(RESALG_SANITIZED)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

enum { AMOUNT_BLOCK = 512 }; /* rows that are done without a branch, and then checked together */

typedef struct {
    const void *items;
    ptrdiff_t step; /* 1; or 0 if the first item stands for every row */
    const void *less; /* NULL; or with a step of 1, amounts that are yet to be subtracted */
} Operand;

typedef struct {
    Operand a, b;
    void *out;
    int64_t amount;        /* the divisor, for `limit_copies` */
    ptrdiff_t group_count; /* this and the next are for `sum_by` */
    ptrdiff_t part;
} AmountJob;

typedef struct {
    PartFunction add, subtract, intersect; /* `out` is as wide as `a` and `b` */
    PartFunction keep_covering;            /* clears the bytes of `out` where a < b */
    PartFunction limit_copies;             /* lowers the int64 `out` to a / amount */
    PartFunction sum_by;                   /* `b` has int64 groups; `out` has sums for each part */
    PartFunction from_doubles, from_wholes; /* `a` has the numbers; a fault is any unusual one */
} AmountLoops;

#define EACH_BLOCK(at, count)                                               \
    for (ptrdiff_t at = start, count; count = stop - at < AMOUNT_BLOCK ? stop - at : AMOUNT_BLOCK, \
                   at < stop; at += AMOUNT_BLOCK)

#ifdef __x86_64__
#include <immintrin.h>

/* Compilers take twice the instructions for this. What doesn't fit, NaN included, converts to
 * INT32_MIN, so the sign bits show all that is unusual but the numbers below one thousandth. */
__attribute__((target("avx2"))) static int narrow_block_by_avx2(const double *numbers, __m128i *out) {
    __m256d tiny = _mm256_setzero_pd();
    __m128i signs = _mm_setzero_si128();
    for (int i = 0; i < AMOUNT_BLOCK / 4; i++) {
        __m256d scaled = _mm256_loadu_pd(numbers + 4 * i) * 1000;
        __m128i amounts = _mm256_cvttpd_epi32(scaled + 0.5);
        tiny = _mm256_or_pd(tiny, _mm256_and_pd(scaled, _mm256_cmp_pd(scaled, _mm256_set1_pd(1), _CMP_LT_OQ)));
        signs = _mm_or_si128(signs, amounts);
        _mm_storeu_si128(out + i, amounts);
    }
    return _mm256_testz_si256((__m256i)tiny, (__m256i)tiny) && !_mm_movemask_ps((__m128)signs);
}

#define narrow_block_quickly(numbers, out) \
    (__builtin_cpu_supports("avx2") && narrow_block_by_avx2(numbers, (__m128i *)(out)))
#else
#define narrow_block_quickly(numbers, out) 0
#endif

/* Rounds half up, as llround does, without AVX-512's conversion. For 1 <= number < 2**51. */
static inline int64_t rounded(double number) {
    double shifted = number + 0x1p52;
    int64_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    return (bits & ((1LL << 52) - 1)) + (number - (shifted - 0x1p52) == 0.5);
}

/* Of the uint64 in `a`, for each part, and at most UINT32_MAX. */
VECTORISED static ptrdiff_t find_highest(void *shared, ptrdiff_t start, ptrdiff_t stop) {
    AmountJob *job = shared;
    const uint64_t *numbers = job->a.items;
    uint64_t bits = 0;
    uint32_t highest = 0; /* AVX2 has no maximum of wider ones */
    for (ptrdiff_t i = start; i < stop; i++) {
        bits |= numbers[i];
        highest = (uint32_t)numbers[i] > highest ? (uint32_t)numbers[i] : highest;
    }
    ((uint64_t *)job->out)[start / job->part] = bits >> 32 ? UINT32_MAX : highest;
    return NO_FAULT;
}

#define Amount int32_t
#define Unsigned uint32_t
#define LARGEST INT32_MAX
#define LARGEST_DOUBLE (INT32_MAX - 1.0)
#define ROUNDED(number) ((int32_t)((number) + 0.5))
#define QUOTIENT(a, b) ((int32_t)((a) / (double)(b))) /* exact, since a is far below 2**53 */
#define NAMED(name) name##_narrow
#include "amounts_body.h"

#define Amount int64_t
#define Unsigned uint64_t
#define LARGEST INT64_MAX
#define LARGEST_DOUBLE 0x1p51
#define ROUNDED(number) rounded(number)
#define QUOTIENT(a, b) ((a) / (b))
#define NAMED(name) name##_wide
#include "amounts_body.h"

#endif
