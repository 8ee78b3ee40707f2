/* The kernels. scan.h includes this once for each processor, with KERNEL and TARGET defined. */

TARGET static void KERNEL(fits_by_amounts)(const Term *terms, int term_count, ptrdiff_t start,
                                           ptrdiff_t count, uint8_t *restrict out) {
    memset(out, 1, (size_t)count);
    for (int group = 0; group < term_count; group += 4) {
        const int64_t *a = TERM(0).amounts + start, *b = TERM(1).amounts + start;
        const int64_t *c = TERM(2).amounts + start, *d = TERM(3).amounts + start;
        int64_t wa = TERM(0).want, wb = TERM(1).want, wc = TERM(2).want, wd = TERM(3).want;
        for (ptrdiff_t i = 0; i < count; i++)
            out[i] &= ((a[i] - wa) | (b[i] - wb) | (c[i] - wc) | (d[i] - wd)) >= 0;
    }
}

/* The least amount // want of each agent, and their sum. There is at least one term. */
TARGET static int64_t KERNEL(narrow_capacity)(const Term *terms, int term_count, ptrdiff_t start,
                                              ptrdiff_t count, int64_t *restrict out) {
    int64_t sum = 0;
    for (int group = 0; group < term_count; group += 4) {
        const int64_t *a = TERM(0).amounts + start, *b = TERM(1).amounts + start;
        const int64_t *c = TERM(2).amounts + start, *d = TERM(3).amounts + start;
        double ra = 1.0 / (double)TERM(0).want, rb = 1.0 / (double)TERM(1).want;
        double rc = 1.0 / (double)TERM(2).want, rd = 1.0 / (double)TERM(3).want;
        sum = 0;
        for (ptrdiff_t i = 0; i < count; i++) {
            double qa = ratio(a[i], ra), qb = ratio(b[i], rb);
            double qc = ratio(c[i], rc), qd = ratio(d[i], rd);
            qa = qa < qb ? qa : qb;
            qc = qc < qd ? qc : qd;
            int64_t copies = ratio_floor(qa < qc ? qa : qc);
            if (group > 0 && out[i] < copies) copies = out[i];
            sum += out[i] = copies;
        }
    }
    return sum;
}

/* slack - the sum of weight / total for each agent, or infinity where an amount is short.
 * Returns whether any may be at or below `best`, which is finite. */
TARGET static int KERNEL(scores)(const Term *terms, int term_count, const double *slack, double best,
                                 ptrdiff_t start, ptrdiff_t count, double *restrict out) {
    uint64_t all_above = ~(uint64_t)0;
    memcpy(out, slack + start, (size_t)count * sizeof(double));
    for (int group = 0; group < term_count; group += 4) {
        const int64_t *amounts[4];
        const double *reciprocals[4];
        int64_t wants[4];
        double weights[4];
        for (int k = 0; k < 4; k++) {
            amounts[k] = TERM(k).amounts + start;
            reciprocals[k] = TERM(k).reciprocals + start;
            wants[k] = TERM(k).want;
            weights[k] = group + k < term_count ? TERM(k).weight : 0;
        }
        for (ptrdiff_t i = 0; i < count; i++) {
            double score = out[i];
            int64_t spare = 0;
            for (int k = 0; k < 4; k++) {
                spare |= amounts[k][i] - wants[k];
                score -= weights[k] * reciprocals[k][i];
            }
            out[i] = spare < 0 ? __builtin_inf() : score;
        }
    }
    for (ptrdiff_t i = 0; i < count; i++) all_above &= bits_of_double(best - out[i]);
    return !(all_above >> 63);
}

/* A bit for each of FANOUT places from `offset` where none of four columns' codes is too low. */
TARGET static inline uint64_t KERNEL(matches_of_four)(const int16_t *const *codes,
                                                      const int16_t *wanted, ptrdiff_t offset) {
    uint64_t short_of = 0;
#ifdef WITH_AVX2
    for (int half = 0; half < FANOUT; half += 32) {
        __m256i low = _mm256_setzero_si256(), high = low;
        for (int k = 0; k < 4; k++) {
            const __m256i *at = (const __m256i *)(codes[k] + offset + half);
            __m256i want = _mm256_set1_epi16(wanted[k]);
            low = _mm256_or_si256(low, _mm256_cmpgt_epi16(want, _mm256_loadu_si256(at)));
            high = _mm256_or_si256(high, _mm256_cmpgt_epi16(want, _mm256_loadu_si256(at + 1)));
        }
        __m256i bytes = _mm256_permute4x64_epi64(_mm256_packs_epi16(low, high), 0xD8);
        short_of |= (uint64_t)(uint32_t)_mm256_movemask_epi8(bytes) << half;
    }
#else
    int16_t signs[FANOUT] = {0}, all_short = -1;
    for (int k = 0; k < 4; k++)
        for (int i = 0; i < FANOUT; i++) signs[i] |= (int16_t)(codes[k][offset + i] - wanted[k]);
    for (int i = 0; i < FANOUT; i++) all_short &= signs[i];
    if (all_short < 0) return 0;
    for (int i = 0; i < FANOUT; i++) short_of |= (uint64_t)(signs[i] < 0) << i;
#endif
    return ~short_of;
}

TARGET static inline uint64_t KERNEL(matches)(const int16_t *const *codes, const int16_t *wanted,
                                              int term_count, ptrdiff_t offset) {
    if (term_count == 0) return ~(uint64_t)0;
    uint64_t bits = KERNEL(matches_of_four)(codes, wanted, offset);
    for (int group = 4; bits && group < term_count; group += 4)
        bits &= KERNEL(matches_of_four)(codes + group, wanted + group, offset);
    return bits;
}

#ifdef WITH_AVX2
/* A byte of 0 or 1 for each of 32 bits. */
TARGET static inline __m256i bytes_of(uint64_t bits) {
    const int64_t each = 0x0101010101010101;
    __m256i bytes = _mm256_shuffle_epi8(_mm256_set1_epi32((int32_t)bits),
                                        _mm256_setr_epi64x(0, each, 2 * each, 3 * each));
    bytes = _mm256_and_si256(bytes, _mm256_set1_epi64x((int64_t)0x8040201008040201u));
    return _mm256_min_epu8(bytes, _mm256_set1_epi8(1));
}

/* Codes are a quarter of the bytes, and settle every agent but a *tie*: one whose code stands for
 * amounts on both sides of the want. `size` is a multiple of FANOUT, and there is a term. */
TARGET static void fits_by_codes(const Term *terms, int term_count, ptrdiff_t size,
                                 uint8_t *restrict out) {
    enum { FEW_TIES = 12, BATCH = 256 };
    const int16_t *codes[MAX_TERMS] = {0};
    int16_t possible[MAX_TERMS] = {0}, certain[MAX_TERMS] = {0};
    ptrdiff_t ties[BATCH + FEW_TIES], tie_count;
    for (int group = 0; group < term_count; group += 4) {
        for (int k = 0; k < 4; k++) {
            codes[group + k] = TERM(k).codes;
            possible[group + k] = code_of(TERM(k).want);
            certain[group + k] = (int16_t)(code_of(TERM(k).want - 1) + 1);
        }
    }
    for (ptrdiff_t at = 0; at < size;) {
        for (tie_count = 0; at < size && tie_count < BATCH; at += FANOUT) {
            uint64_t hopeful = KERNEL(matches)(codes, possible, term_count, at);
            uint64_t tied = hopeful & ~KERNEL(matches)(codes, certain, term_count, at);
            if (__builtin_popcountll(tied) > FEW_TIES) {
                KERNEL(fits_by_amounts)(terms, term_count, at, FANOUT, out + at);
                continue;
            }
            _mm256_storeu_si256((__m256i *)(out + at), bytes_of(hopeful));
            _mm256_storeu_si256((__m256i *)(out + at + 32), bytes_of(hopeful >> 32));
            while (tied) ties[tie_count++] = at + pop_lowest(&tied);
        }
        /* Ties are looked up in batches, so that their cache misses overlap. */
        for (int k = 0; k < term_count; k++)
            for (ptrdiff_t i = 0; possible[k] < certain[k] && i < tie_count; i++)
                out[ties[i]] &= terms[k].amounts[ties[i]] >= terms[k].want;
    }
}
#endif

/* Whether each agent has enough in every column. Without AVX2, codes are slower than amounts. */
TARGET static void KERNEL(fits)(const Term *terms, int term_count, ptrdiff_t size, uint8_t *out) {
    ptrdiff_t at = 0;
#ifdef WITH_AVX2
    if (term_count) fits_by_codes(terms, term_count, at = size / FANOUT * FANOUT, out);
#endif
    for (; at < size; at += SCAN_BLOCK) {
        ptrdiff_t count = size - at < SCAN_BLOCK ? size - at : SCAN_BLOCK;
        KERNEL(fits_by_amounts)(terms, term_count, at, count, out + at);
    }
}

/* The agents of the walk's next run that has any, as bits, or 0 at the end. It goes down only under
 * peaks that are high enough, so a full run or stretch costs one comparison. */
TARGET static uint64_t KERNEL(next_run)(Walk *walk) {
#define MATCHES(wanted, at) KERNEL(matches)(walk->codes, walk->wanted, walk->term_count, at)
    for (;;) {
        for (uint64_t runs = walk->runs; runs;) {
            ptrdiff_t run = walk->stretch * FANOUT + pop_lowest(&runs);
            if (run >= walk->run_count) return 0;
            uint64_t bits = walk->eligible ? walk->eligible[run] : ~(uint64_t)0;
            if (!bits) continue;
            walk->runs_read++;
            if (walk->listed) {
                bits &= walk->listed[run] &= MATCHES(coarse, run * FANOUT);
                if (!walk->listed[run])
                    walk->listed_runs[walk->stretch] &= ~((uint64_t)1 << run % FANOUT);
            }
            if (bits && (bits &= MATCHES(wanted, run * FANOUT))) {
                walk->run = run;
                walk->runs = runs;
                return bits;
            }
        }
        walk->runs = 0;
        if (walk->first_run >= walk->run_count) return 0;
        while (!walk->stretches) {
            walk->top_at += FANOUT;
            if (walk->top_at * FANOUT >= walk->run_count) return 0;
            walk->stretches = MATCHES(wanted, walk->top + walk->top_at) &
                              bits_from(walk->first_run / FANOUT - walk->top_at);
        }
        walk->stretch = walk->top_at + pop_lowest(&walk->stretches);
        if (walk->stretch * FANOUT >= walk->run_count) return 0;
        walk->runs = bits_from(walk->first_run - walk->stretch * FANOUT);
        if (walk->listed) walk->runs &= walk->listed_runs[walk->stretch];
        if (walk->runs) walk->runs &= MATCHES(wanted, walk->middle + walk->stretch * FANOUT);
    }
#undef MATCHES
}

/* Set the bit of each agent that has `code`. There are codes for whole runs. */
TARGET static void KERNEL(mark_equal)(const int32_t *codes, int32_t code, ptrdiff_t runs,
                                      uint64_t *restrict bits) {
    for (ptrdiff_t run = 0; run < runs; run++, codes += FANOUT) {
        uint64_t equal = 0;
#ifdef WITH_AVX2
#define EQUAL(k) _mm256_cmpeq_epi32(_mm256_loadu_si256(at + k), _mm256_set1_epi32(code))
        for (int half = 0; half < FANOUT; half += 32) {
            const __m256i *at = (const __m256i *)(codes + half);
            __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(EQUAL(0), EQUAL(1)),
                                               _mm256_packs_epi32(EQUAL(2), EQUAL(3)));
            bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
            equal |= (uint64_t)(uint32_t)_mm256_movemask_epi8(bytes) << half;
        }
#undef EQUAL
#else
        for (int i = 0; i < FANOUT; i++) equal |= (uint64_t)(codes[i] == code) << i;
#endif
        bits[run] |= equal;
    }
}

/* Clear the flag, a byte of 0 or 1, of each agent whose bit isn't set. */
TARGET static void KERNEL(keep_marked)(const uint64_t *bits, ptrdiff_t size,
                                       uint8_t *restrict flags) {
    ptrdiff_t at = 0;
#ifdef WITH_AVX2
    for (; at + 32 <= size; at += 32) {
        __m256i *place = (__m256i *)(flags + at), kept = bytes_of(bits[at / FANOUT] >> at % FANOUT);
        _mm256_storeu_si256(place, _mm256_and_si256(_mm256_loadu_si256(place), kept));
    }
#endif
    for (; at < size; at++) flags[at] &= bits[at / FANOUT] >> at % FANOUT & 1;
}

static const Kernels KERNEL(kernels) = {
    KERNEL_NAME,      KERNEL(fits),       KERNEL(narrow_capacity), KERNEL(scores),
    KERNEL(next_run), KERNEL(mark_equal), KERNEL(keep_marked),
};
