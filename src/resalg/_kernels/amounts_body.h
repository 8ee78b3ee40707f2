/* The loops of amounts.h, for one width. */

/* A block's items. `spare` has room for a block, and is the same throughout a part. */
static inline __attribute__((always_inline)) const Amount *
NAMED(block_of)(Operand operand, ptrdiff_t at, ptrdiff_t count, int is_first, Amount *restrict spare) {
    const Amount *items = operand.items, *less = operand.less;
    if (operand.step && !less) return items + at;
    if (less)
        for (ptrdiff_t i = at; i < at + count; i++) spare[i - at] = items[i] > less[i] ? items[i] - less[i] : 0;
    else if (is_first)
        for (ptrdiff_t i = 0; i < count; i++) spare[i] = items[0];
    return spare;
}

#define EACH_BLOCK_OF_BOTH(Out, body)                                                     \
    AmountJob *job = shared;                                                              \
    Amount spare_a[AMOUNT_BLOCK], spare_b[AMOUNT_BLOCK];                                  \
    EACH_BLOCK(at, count) {                                                               \
        const Amount *restrict a = NAMED(block_of)(job->a, at, count, at == start, spare_a);     \
        const Amount *restrict b = NAMED(block_of)(job->b, at, count, at == start, spare_b);     \
        Out *restrict out = (Out *)job->out + at;                                         \
        body                                                                              \
    }                                                                                     \
    return NO_FAULT;

VECTORISED static ptrdiff_t NAMED(add)(void *shared, ptrdiff_t start, ptrdiff_t stop) {
    EACH_BLOCK_OF_BOTH(Amount, {
        Amount signs = 0; /* a sum that wraps is negative */
        for (ptrdiff_t i = 0; i < count; i++) signs |= out[i] = (Amount)((Unsigned)a[i] + b[i]);
        for (ptrdiff_t i = 0; signs < 0; i++)
            if (out[i] < 0) return at + i;
    })
}

VECTORISED static ptrdiff_t NAMED(subtract)(void *shared, ptrdiff_t start, ptrdiff_t stop) {
    EACH_BLOCK_OF_BOTH(Amount, for (ptrdiff_t i = 0; i < count; i++) out[i] = a[i] > b[i] ? a[i] - b[i] : 0;)
}

VECTORISED static ptrdiff_t NAMED(intersect)(void *shared, ptrdiff_t start, ptrdiff_t stop) {
    EACH_BLOCK_OF_BOTH(Amount, for (ptrdiff_t i = 0; i < count; i++) out[i] = a[i] < b[i] ? a[i] : b[i];)
}

VECTORISED static ptrdiff_t NAMED(keep_covering)(void *shared, ptrdiff_t start, ptrdiff_t stop) {
    EACH_BLOCK_OF_BOTH(uint8_t, for (ptrdiff_t i = 0; i < count; i++) out[i] &= a[i] >= b[i];)
}

VECTORISED static ptrdiff_t NAMED(limit_copies)(void *shared, ptrdiff_t start, ptrdiff_t stop) {
    AmountJob *job = shared;
    Amount spare[AMOUNT_BLOCK];
    const int64_t amount = job->amount;
    EACH_BLOCK(at, count) {
        const Amount *restrict a = NAMED(block_of)(job->a, at, count, at == start, spare);
        int64_t *restrict out = (int64_t *)job->out + at;
        for (ptrdiff_t i = 0; i < count; i++) {
            int64_t copies = QUOTIENT(a[i], amount);
            out[i] = copies < out[i] ? copies : out[i];
        }
    }
    return NO_FAULT;
}

/* The fault is the row at which a sum wraps. The groups are a user's, and another thread could
 * change them after they were checked, so each is read once and checked again. */
VECTORISED static ptrdiff_t NAMED(sum_by)(void *shared, ptrdiff_t start, ptrdiff_t stop) {
    AmountJob *job = shared;
    Amount spare[AMOUNT_BLOCK];
    const uint64_t group_count = job->group_count;
    int64_t *sums = (int64_t *)job->out + start / job->part * group_count;
    EACH_BLOCK(at, count) {
        const Amount *a = NAMED(block_of)(job->a, at, count, at == start, spare);
        const uint64_t *groups = (const uint64_t *)job->b.items + at * job->b.step;
        uint64_t first = groups[0], unlike = first ^ groups[(count - 1) * job->b.step];
        if (!unlike && first < group_count) { /* as in a table that is sorted by day */
            uint64_t total = 0, bits = 0;
            for (ptrdiff_t i = 0; i < count * job->b.step; i++) unlike |= groups[i] ^ first;
            for (ptrdiff_t i = 0; i < count; i++) total += a[i], bits |= a[i];
            if (!unlike && bits <= INT64_MAX / AMOUNT_BLOCK) {
                if (__builtin_add_overflow(sums[first], (int64_t)total, &sums[first])) return at;
                continue;
            }
        }
        for (ptrdiff_t i = 0; i < count; i++) {
            uint64_t group = __atomic_load_n(groups + i * job->b.step, __ATOMIC_RELAXED);
            if (group >= group_count || __builtin_add_overflow(sums[group], (int64_t)a[i], &sums[group]))
                return at + i;
        }
    }
    return NO_FAULT;
}

/* NaN is none. Whatever is negative, tiny or huge is left to the rule for a single amount. */
VECTORISED static ptrdiff_t NAMED(from_doubles)(void *shared, ptrdiff_t start, ptrdiff_t stop) {
    AmountJob *job = shared;
    EACH_BLOCK(at, count) {
        const double *restrict numbers = (const double *)job->a.items + at;
        Amount *restrict out = (Amount *)job->out + at;
        int64_t unusual = 0;
        if (sizeof(Amount) == 4 && count == AMOUNT_BLOCK && narrow_block_quickly(numbers, out)) continue;
        for (ptrdiff_t i = 0; i < count; i++) {
            double scaled = numbers[i] * 1000;
            int64_t is_usual = (scaled >= 1) & (scaled < LARGEST_DOUBLE);
            unusual |= (1 - is_usual) & ((scaled < 0) | (scaled > 0));
            out[i] = ROUNDED(is_usual ? scaled : 0);
        }
        if (unusual) return at;
    }
    return NO_FAULT;
}

VECTORISED static ptrdiff_t NAMED(from_wholes)(void *shared, ptrdiff_t start, ptrdiff_t stop) {
    AmountJob *job = shared;
    EACH_BLOCK(at, count) {
        const uint64_t *restrict numbers = (const uint64_t *)job->a.items + at;
        Amount *restrict out = (Amount *)job->out + at;
        int64_t unusual = 0;
        for (ptrdiff_t i = 0; i < count; i++) {
            unusual |= numbers[i] > LARGEST / 1000; /* a negative one is too, as unsigned */
            out[i] = (Amount)((Unsigned)numbers[i] * 1000);
        }
        if (unusual) return at;
    }
    return NO_FAULT;
}

static const AmountLoops NAMED(loops) = {
    NAMED(add),          NAMED(subtract), NAMED(intersect),    NAMED(keep_covering),
    NAMED(limit_copies), NAMED(sum_by),   NAMED(from_doubles), NAMED(from_wholes),
};

#undef EACH_BLOCK_OF_BOTH
#undef Amount
#undef Unsigned
#undef LARGEST
#undef LARGEST_DOUBLE
#undef ROUNDED
#undef QUOTIENT
#undef NAMED
