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

/* sign * (slack - the sum of want / total) for each agent, or infinity where an amount is short.
 * Returns whether any may be below `best`, which is finite. */
TARGET static int KERNEL(scores)(const Term *terms, int term_count, const double *slack, double sign,
                                 double best, ptrdiff_t start, ptrdiff_t count,
                                 double *restrict out) {
    uint64_t below = 0;
    for (ptrdiff_t i = 0; i < count; i++) out[i] = sign * slack[start + i];
    for (int group = 0; group < term_count; group += 4) {
        const int64_t *amounts[4];
        const double *shares[4];
        int64_t wants[4];
        double weights[4];
        for (int k = 0; k < 4; k++) {
            amounts[k] = TERM(k).amounts + start;
            shares[k] = TERM(k).shares + start;
            wants[k] = TERM(k).want;
            weights[k] = group + k < term_count ? sign * (double)wants[k] : 0;
        }
        for (ptrdiff_t i = 0; i < count; i++) {
            double score = out[i];
            int64_t spare = 0;
            for (int k = 0; k < 4; k++) {
                spare |= amounts[k][i] - wants[k];
                score -= weights[k] * shares[k][i];
            }
            out[i] = spare < 0 ? __builtin_inf() : score;
        }
    }
    for (ptrdiff_t i = 0; i < count; i++) below |= bits_of_double(out[i] - best);
    return (int)(below >> 63);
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
    uint64_t bits = KERNEL(matches_of_four)(codes, wanted, offset);
    for (int group = 4; bits && group < term_count; group += 4)
        bits &= KERNEL(matches_of_four)(codes + group, wanted + group, offset);
    return bits;
}

#ifdef WITH_AVX2
/* A byte of 0 or 1 for each of FANOUT bits. */
TARGET static inline void spread_bits(uint64_t bits, uint8_t *out) {
    const int64_t each = 0x0101010101010101;
    for (int half = 0; half < FANOUT; half += 32) {
        __m256i bytes = _mm256_shuffle_epi8(_mm256_set1_epi32((int32_t)(bits >> half)),
                                            _mm256_setr_epi64x(0, each, 2 * each, 3 * each));
        bytes = _mm256_and_si256(bytes, _mm256_set1_epi64x((int64_t)0x8040201008040201u));
        _mm256_storeu_si256((__m256i *)(out + half), _mm256_min_epu8(bytes, _mm256_set1_epi8(1)));
    }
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
            spread_bits(hopeful, out + at);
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

/* The first agent from `start` with enough in every column, or `stop`. It goes down only under
 * peaks that are high enough, so a full stretch of 64 or 4,096 agents costs one comparison. */
TARGET static ptrdiff_t KERNEL(next_fit)(const Term *terms, int term_count, ptrdiff_t room,
                                         ptrdiff_t start, ptrdiff_t stop) {
    const ptrdiff_t middle = level_start(room, 1), top = level_start(room, 2);
    const ptrdiff_t first_run = start / FANOUT, first_stretch = first_run / FANOUT;
    const int16_t *codes[MAX_TERMS] = {0};
    int16_t wanted[MAX_TERMS] = {0};
    if (term_count == 0) return start;
    for (int group = 0; group < term_count; group += 4) {
        for (int k = 0; k < 4; k++) {
            codes[group + k] = TERM(k).codes;
            wanted[group + k] = code_of(TERM(k).want);
        }
    }

#define MATCHES(level, at, first) \
    (KERNEL(matches)(codes, wanted, term_count, (level) + (at)) & bits_from((first) - (at)))

    for (ptrdiff_t at = first_stretch / FANOUT * FANOUT; at * FANOUT * FANOUT < stop; at += FANOUT) {
        for (uint64_t stretches = MATCHES(top, at, first_stretch); stretches;) {
            ptrdiff_t runs_at = (at + pop_lowest(&stretches)) * FANOUT;
            for (uint64_t runs = MATCHES(middle, runs_at, first_run); runs;) {
                ptrdiff_t slots_at = (runs_at + pop_lowest(&runs)) * FANOUT;
                for (uint64_t slots = MATCHES(0, slots_at, start); slots;) {
                    ptrdiff_t slot = slots_at + pop_lowest(&slots);
                    int k = 0;
                    while (k < term_count && terms[k].amounts[slot] >= terms[k].want) k++;
                    if (k == term_count) return slot;
                }
            }
        }
    }
#undef MATCHES
    return stop;
}

static const Kernels KERNEL(kernels) = {
    KERNEL_NAME, KERNEL(fits), KERNEL(narrow_capacity), KERNEL(scores), KERNEL(next_fit),
};
