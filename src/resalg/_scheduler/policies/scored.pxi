# Scores: an agent's *slack* is the weighted sum, over its names, of free / total. The lowest slack
# that a task would leave wins.

from resalg._core cimport (
    REVOCABLE, Kind, Request, Resources, Want, exact_text, flags_of, plain_kind, plain_of, take,
)
from resalg._ledger cimport (
    ALL_BITS, PORTS, Column, Objects, Row, Store, Sum, Sums, Table, check_interrupt, data_of,
    quantity_of, tier_quantity,
)

cdef enum:
    FEW_WEIGHTS = 8

cdef double TIE_BREAK = 2.0 ** -20  # the weight of an unused name, which only settles ties
cdef double MAX_WEIGHT = 1e12  # so that no score overflows


@cython.final
@cython.no_gc
cdef class Weights:
    cdef dict by_name  # plain kind to float; a name that isn't here counts nothing
    # If there are few, the same again, which is quicker to look in. The names are borrowed.
    cdef Py_ssize_t listed
    cdef PyObject* names[FEW_WEIGHTS]
    cdef double numbers[FEW_WEIGHTS]

    cdef inline double of(self, PyObject* plain) noexcept:
        cdef Py_ssize_t i
        for i in range(self.listed):
            if self.names[i] == plain:
                return self.numbers[i]
        cdef PyObject* weight = NULL if self.listed else PyDict_GetItem(self.by_name, <Kind>plain)
        return 0 if weight == NULL else PyFloat_AS_DOUBLE(<object>weight)

    def __eq__(self, Weights other not None):
        return self.by_name == other.by_name

    cdef double slack_of(self, Resources total, Resources free) noexcept:
        cdef Py_ssize_t at = 0
        cdef PyObject* plain
        cdef double slack = 0, weight, amount, whole
        cdef wide left[2]  # by tier
        cdef int revocable
        while at < free.length:
            plain, left[0], left[1] = plain_of(free.entries + at), 0, 0
            weight = self.of(plain)
            while at < free.length and plain_of(free.entries + at) == plain:
                if weight:
                    revocable = flags_of(free.entries + at) & REVOCABLE != 0
                    left[revocable] += quantity_of(free.entries + at)
                at += 1
            for revocable in range(2):
                if left[revocable]:
                    amount = <double>saturated(left[revocable])
                    whole = <double>saturated(tier_quantity(total, plain, revocable, True))
                    slack += weight * (amount / whole)
        return slack


cdef Weights weights_of(dict by_name):
    cdef Weights weights = Weights.__new__(Weights)
    weights.by_name = by_name
    if len(by_name) <= FEW_WEIGHTS:
        for plain, weight in by_name.items():
            weights.names[weights.listed] = <PyObject*>plain
            weights.numbers[weights.listed] = weight
            weights.listed += 1
    return weights


@cython.final
@cython.no_gc
cdef class Slack(Column):
    # A double. `detail` is the Weights.

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        self.doubles()[position] = (<Weights>self.detail).slack_of(row.total, row.free)

    cdef void read_table(self, Table table) noexcept:
        cdef Py_ssize_t k, line
        cdef double weight
        for k in range(len(table.kinds)):
            weight = (<Weights>self.detail).of(<PyObject*>table.kinds[k])
            for line in range(table.size):
                self.doubles()[line] += weight * (table.amounts[k][line] > 0)


@cython.final
@cython.no_gc
cdef class Reciprocal(Column):
    # A double: 1 / the total, or 0.

    def __cinit__(self):
        self.reads_only_totals = True

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef PyObject* plain = <PyObject*>self.plain
        cdef wide total = tier_quantity(row.total, plain, self.revocable, True)
        self.doubles()[position] = 1 / <double>saturated(total) if total else 0

    cdef void read_table(self, Table table) noexcept:
        cdef int64_t* amounts = NULL if self.revocable else table.column_of(self.plain)
        cdef Py_ssize_t line
        if amounts == NULL:
            return
        for line in range(table.size):
            self.doubles()[line] = 1 / <double>amounts[line] if amounts[line] else 0


cdef Weights checked_weights(object mapping):
    cdef dict by_name = {}
    for name, weight in mapping.items():
        if isinstance(weight, bool) or not isinstance(weight, Real):
            raise wrong_type(f"the weight of {shown(name)}", "a number", weight)
        if not abs(weight) <= MAX_WEIGHT:
            raise ResourceError(f"the weight of {shown(name)} must be within ±{MAX_WEIGHT:,.0f}")
        by_name[plain_kind(exact_text(name, "a resource's name"))] = float(weight)
    return weights_of(by_name)


cdef Weights usual_weights(Store store, Request request, double direction):
    """Best fit's, or with a direction of -1 spread's. See docs/reference/scheduling.md."""
    cdef set wanted = {(<Want?>want).plain for want in request.wants}
    cdef dict by_name = {}
    cdef Py_ssize_t agent_count = store.agents.size()
    cdef Sum of_name
    for plain, of_name in store.caches().sums().by_name.items():
        if not of_name.holders or plain is PORTS or plain in store.conventions.parts:
            continue
        if plain in wanted or of_name.in_use and of_name.holders == agent_count:
            by_name[plain] = direction
        else:
            by_name[plain] = 1.0 if of_name.in_use else TIE_BREAK
    return weights_of(by_name)


@cython.final
@cython.no_gc
cdef class Scorer:
    # What LeastSlack keeps about one cluster.

    cdef list entries  # recent (request, direction, Weights), for the sums' `version`
    cdef int64_t version
    cdef Objects held  # the columns of one decision, since another may push them out of the view

    def __cinit__(self):
        self.entries, self.held = [], Objects()
        self.held.reserve(MAX_TERMS)

    cdef Weights weights_for(self, Store store, Request request, object direction):
        """`usual_weights`, without going over every name in the cluster for each task."""
        cdef Sums sums = store.caches().sums()
        cdef tuple entry
        if sums.version == self.version:
            for entry in self.entries:
                if entry[1] is direction and want_same_names(<Request>entry[0], request):
                    return <Weights>entry[2]
        cdef Weights weights = usual_weights(store, request, direction)
        for entry in self.entries:
            if weights == entry[2]:  # columns are found faster by the same object
                weights = <Weights>entry[2]
        kept = self.entries[:15] if sums.version == self.version else []
        self.entries, self.version = [(request, direction, weights)] + kept, sums.version
        return weights


cdef bint want_same_names(Request a, Request b) noexcept:
    cdef Py_ssize_t k
    if len(a.wants) != len(b.wants):
        return False
    for k in range(len(a.wants)):
        if (<Want>a.wants[k]).plain is not (<Want>b.wants[k]).plain:
            return False
    return True


@cython.final
@cython.no_gc
cdef class LeastSlack(Policy):
    cdef Weights weights  # None for the usual ones
    cdef object direction

    cdef Choice choose(self, Store store, Search search) except *:
        cdef Best best = Best(DBL_MAX, -1)
        cdef Plan plan = search.plan
        cdef Scorer scorer = scheduler_of(store).scorer
        cdef Weights weights = self.weights
        cdef Py_ssize_t i
        if weights is None:
            weights = scorer.weights_for(store, plan.request, self.direction)
        for i in range(plan.count):
            layer = plan.layer(i)
            if plan.has_every_amount and takes_what_it_asks(plan.request):
                score_columns(scorer, search, layer, weights, &best)
            else:
                score_rows(search, layer, weights, &best)
        return agent_only(best.slot)


cdef LeastSlack least_slack(Weights weights, object direction):
    cdef LeastSlack policy = LeastSlack.__new__(LeastSlack)
    policy.weights, policy.direction = weights, direction
    return policy


cdef inline bint takes_what_it_asks(Request request) noexcept:
    """A whole disk may be larger than the want, and a shared volume stays free."""
    if request.simple:
        return True
    for want in request.wants:
        if (<Want>want).whole_disks or (<Want>want).path_disks or (<Want>want).volumes:
            return False
    return True


cdef int score_rows(Search search, Layer layer, Weights weights, Best* best) except -1:
    cdef Row row
    cdef Py_ssize_t position
    search.begin(layer, 0, layer.view.agents.slots())
    while (position := search.next_position()) >= 0:
        row = layer.view.row_at(position)
        score = weights.slack_of(row.total, take(row.free, search.plan.request)[1])
        if beats(score, layer.view.slot_at(position), best):
            best[0] = Best(score, layer.view.slot_at(position))
        check_interrupt(position)
    return search.end()


cdef int score_columns(
    Scorer scorer, Search search, Layer layer, Weights weights, Best* best
) except -1:
    cdef Query* query = &layer.query
    cdef Column slack = layer.view.column(Slack, None, False, weights), column
    cdef double weight
    cdef int k
    while scorer.held.length:
        scorer.held.pop()
    for k in range(query.count):
        column = layer.column(k)
        # A joint column repeats a name that has its own term.
        weight = 0 if type(column) is JointCellRoom else weights.of(<PyObject*>column.plain)
        query.terms[k].weight = weight * query.terms[k].want
        query.terms[k].reciprocals = slack.doubles()  # any finite numbers, for a weight of 0
        if query.terms[k].weight:
            column = layer.view.column(Reciprocal, column.plain, column.revocable, None)
            scorer.held.push(column)
            query.terms[k].reciprocals = column.doubles()
    if search.sample_from < 0 and find_by_tree(search, layer, slack, best):
        return 0
    return scan_scores(search, layer, slack.doubles(), best)


cdef inline int pick_from_run(
    Search search, Layer layer, Py_ssize_t start, const double* scores, Py_ssize_t count, Best* best
) except -1:
    cdef uint64_t bits = ALL_BITS >> (64 - count)
    cdef Py_ssize_t slot, i
    cdef uint64_t all_above = ALL_BITS  # by the sign bit, which the compiler can vectorise
    for i in range(count):
        all_above &= scan.bits_of_double(best.score - scores[i])
    if all_above >> 63:
        return 0
    if layer.is_dense:
        if search.allowed.eligible is not None:
            bits &= search.allowed.eligible.words[start >> 6]
        bits = search.allowed.candidates_in(start >> 6, bits)
    while bits:
        i = scan.pop_lowest(&bits)
        if scores[i] <= best.score:
            slot = layer.view.slot_at(start + i)
            if beats(scores[i], slot, best) and search.accepts(layer, start + i):
                best[0] = Best(scores[i], slot)


cdef int scan_scores(Search search, Layer layer, const double* slack, Best* best) except -1:
    cdef Query* query = &layer.query
    cdef Py_ssize_t blocks = (layer.size + SCAN_BLOCK - 1) // SCAN_BLOCK, block, start, count, i
    cdef double scores[SCAN_BLOCK]
    for block in range(blocks):
        start = block if search.sample_from < 0 else (search.sample_from + block) % blocks
        start *= SCAN_BLOCK
        count = scan.block_at(start, layer.size)
        if query.kernels.scores(query.terms, query.count, slack, best.score, start, count, scores):
            for i in range(0, count, 64):
                pick_from_run(search, layer, start + i, scores + i, min(count - i, 64), best)
        search.work += 1
        check_interrupt(search.work)
        if search.sample_from >= 0 and best.slot >= 0:
            break


@cython.final
@cython.no_gc
cdef class HighestScore(Policy):
    cdef object by_position  # the caller's scores, as doubles, negated so that the least wins
    cdef object by_slot  # the same; None until the first choice

    cdef Choice choose(self, Store store, Search search) except *:
        cdef Best best = Best(DBL_MAX, -1)
        cdef Layer layer
        cdef Py_ssize_t i
        cdef int k
        if self.by_slot is None:
            self.by_slot = store.agents.by_slot(self.by_position, "a policy's scores")
        for i in range(search.plan.count):
            layer = search.plan.layer(i)
            scores = self.by_slot
            if not layer.is_dense:
                scores = scores[layer.view.slots.array()[:layer.size]]
            for k in range(layer.query.count):
                layer.query.terms[k].weight = 0
                layer.query.terms[k].reciprocals = <double*>data_of(scores)
            scan_scores(search, layer, <double*>data_of(scores), &best)
        return agent_only(best.slot)


cdef HighestScore highest_score(object scores):
    cdef HighestScore policy = HighestScore.__new__(HighestScore)
    array = np.asarray(scores)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise wrong_type("policy", "a name, weights, a score for each agent or a Pack", scores)
    policy.by_position = np.negative(array, dtype=np.float64)
    if not (np.abs(policy.by_position) < DBL_MAX).all():
        raise ResourceError("a policy's scores must be finite; rule agents out with `among`")
    return policy
