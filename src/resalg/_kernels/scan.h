/* Scans over columns of int64 amounts, one element per agent.
 *
 * scan_body.h is compiled twice: for the baseline processor and, on x86-64, for AVX2. Both give
 * identical results. `resalg_kernels` picks one at run time. */
#ifndef RESALG_SCAN_H
#define RESALG_SCAN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "resalg needs a little-endian processor: a Placement stores its positions as raw int64"
#endif

enum {
    SCAN_BLOCK = 512, /* agents at a time: a few columns of these stay in the L1 cache */
    MAX_TERMS = 16,
    FANOUT = 64,      /* codes under one peak */
    NARROW_BITS = 50  /* below 2**50, quotients in doubles are exact; see `ratio` */
};

/* One column, and what a request wants of it. Amounts are never negative, and `want` is above 0. */
typedef struct {
    const int64_t *amounts;
    int64_t want;
    const int16_t *codes; /* only for fits and searches */
    const double *reciprocals; /* only for scores: 1 / total */
    double weight;        /* only for scores: what is taken, times its name's weight */
} Term;

/* A walk over the agents whose codes are high enough, a *run* of FANOUT at a time. A *stretch* is
 * FANOUT runs. `begin_walk` sets it up, and the caller may then set `eligible` and the shortlist. */
typedef struct {
    const int16_t *codes[MAX_TERMS];
    int16_t wanted[MAX_TERMS];
    int term_count;
    const uint64_t *eligible; /* NULL, or a bit for each agent that may be given */
    /* The shortlist, or NULL: a bit for each agent, and one for each run with any. The walk strikes
     * off the agents that it finds to be below `coarse`, which is at most `wanted`. */
    uint64_t *listed, *listed_runs;
    int16_t coarse[MAX_TERMS];
    ptrdiff_t run;       /* the one that was given last */
    ptrdiff_t runs_read; /* how much work the walk has been */
    ptrdiff_t first_run, run_count, middle, top, top_at, stretch;
    uint64_t stretches, runs; /* those still to visit, under `top_at` and in `stretch` */
} Walk;

/* The `count` given to a kernel is at most SCAN_BLOCK. */
typedef struct {
    const char *name;
    void (*fits)(const Term *, int terms, ptrdiff_t size, uint8_t *out);
    int64_t (*narrow_capacity)(const Term *, int terms, ptrdiff_t start, ptrdiff_t count,
                               int64_t *out);
    int (*scores)(const Term *, int terms, const double *slack, double best, ptrdiff_t start,
                  ptrdiff_t count, double *out);
    uint64_t (*next_run)(Walk *);
    void (*mark_equal)(const int32_t *codes, int32_t code, ptrdiff_t runs, uint64_t *bits);
    void (*keep_marked)(const uint64_t *bits, ptrdiff_t size, uint8_t *flags);
} Kernels;

static inline double double_of_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t bits_of_double(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* (amount + 0.5) / want, given 1 / want. The true value is at least 0.5 / want from any integer,
 * and for a narrow amount two roundings move it by less than that, so its floor is amount // want.
 * AVX2 can't convert an int64, so the amount is put into the mantissa of 2**52. */
static inline double ratio(int64_t amount, double reciprocal) {
    return (double_of_bits((uint64_t)amount | 0x4330000000000000u) - (0x1p52 - 0.5)) * reciprocal;
}

/* The floor of a `ratio`, which is never whole. Adding 1.5 * 2**52 rounds to an integer. */
static inline int64_t ratio_floor(double value) {
    return (int64_t)(bits_of_double(value - 0.5 + 0x1.8p52) - bits_of_double(0x1.8p52));
}

/* Searches read 15-bit codes, which never order two amounts wrongly and which fit 16 to a
 * vector. Above them lie two levels of peaks, each the largest of FANOUT entries below it. All
 * three levels share one array, each padded with zeros to a multiple of FANOUT. */
static inline int16_t code_of(int64_t amount) {
    int64_t code = (int64_t)(bits_of_double((double)amount) >> 43) - (1023 << 9) + 1;
    return (int16_t)(amount ? code : 0); /* 6 bits of exponent and 9 of mantissa */
}

static inline ptrdiff_t padded(ptrdiff_t count) { return (count + FANOUT - 1) / FANOUT * FANOUT; }

static inline ptrdiff_t level_start(ptrdiff_t room, int level) {
    ptrdiff_t start = 0;
    for (room = padded(room); level > 0; level--, room = padded(room / FANOUT)) start += room;
    return start;
}

static inline int16_t peak_of(const int16_t *codes) {
    int16_t peak = 0;
    for (int i = 0; i < FANOUT; i++) peak = codes[i] > peak ? codes[i] : peak;
    return peak;
}

static inline void build_codes(int16_t *codes, ptrdiff_t room, const int64_t *amounts) {
    for (ptrdiff_t i = 0; i < room; i++) codes[i] = code_of(amounts[i]);
    for (int level = 0; level < 2; level++) {
        ptrdiff_t below = level_start(room, level), above = level_start(room, level + 1);
        for (ptrdiff_t i = 0; i < (above - below) / FANOUT; i++)
            codes[above + i] = peak_of(codes + below + i * FANOUT);
    }
}

static inline void update_code(int16_t *codes, ptrdiff_t room, ptrdiff_t slot, int64_t amount) {
    int16_t code = code_of(amount), old = codes[slot];
    codes[slot] = code;
    for (int level = 0; level < 2 && code != old; level++, slot /= FANOUT) {
        int16_t *peak = codes + level_start(room, level + 1) + slot / FANOUT;
        if (code < *peak && old < *peak) return;
        old = *peak;
        code = *peak = peak_of(codes + level_start(room, level) + slot / FANOUT * FANOUT);
    }
}

static inline uint64_t bits_from(ptrdiff_t first) {
    return first > 0 ? ~(uint64_t)0 << first : ~(uint64_t)0;
}

static inline int pop_lowest(uint64_t *bits) {
    int lowest = __builtin_ctzll(*bits);
    *bits &= *bits - 1;
    return lowest;
}

/* Amounts within a factor of about 1.4 share a coarse code, the least of their codes. */
static inline int16_t coarse_code(int16_t code) { return (int16_t)(((code - 1) & ~0xFF) + 1); }

/* Walk the runs from `first_run` to the one that holds the agent before `stop`. */
static inline void begin_walk(Walk *walk, const Term *terms, int term_count, ptrdiff_t room,
                              ptrdiff_t first_run, ptrdiff_t stop) {
    for (int k = 0; k < (term_count + 3) / 4 * 4; k++) {
        const Term *term = terms + (k < term_count ? k : 0);
        walk->codes[k] = term->codes;
        walk->wanted[k] = code_of(term->want);
        walk->coarse[k] = coarse_code(walk->wanted[k]);
    }
    walk->term_count = term_count;
    walk->eligible = walk->listed = walk->listed_runs = NULL;
    walk->run_count = padded(stop) / FANOUT;
    walk->stretch = first_run / FANOUT;
    walk->stretches = walk->runs = 0;
    /* After a hint, or among a few agents, the first run is likely to do: try it before the peaks. */
    if (first_run || walk->run_count == 1) walk->runs = (uint64_t)1 << first_run++ % FANOUT;
    walk->first_run = first_run;
    walk->middle = level_start(room, 1);
    walk->top = level_start(room, 2);
    walk->top_at = first_run / FANOUT / FANOUT * FANOUT - FANOUT;
    walk->runs_read = 0;
}

/* Kernels read four columns at once. A short last group repeats its first, which changes nothing. */
#define TERM(offset) (terms[group + (offset) < term_count ? group + (offset) : group])

#define KERNEL(name) name##_portable
#define KERNEL_NAME "portable"
#define TARGET
#include "scan_body.h"
#undef KERNEL
#undef KERNEL_NAME
#undef TARGET

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define WITH_AVX2
#define KERNEL(name) name##_avx2
#define KERNEL_NAME "avx2"
#define TARGET __attribute__((target("avx2")))
#include "scan_body.h"
#endif

static inline const Kernels *resalg_kernels(int portable) {
#ifdef WITH_AVX2
    if (!portable && __builtin_cpu_supports("avx2")) return &kernels_avx2;
#endif
    (void)portable;
    return &kernels_portable;
}

#endif
