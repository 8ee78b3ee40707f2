# The policies that take the agent with the best score.


@cython.final
@cython.no_gc
@cython.internal
cdef class Scorer:
    # What LeastSlack keeps about one cluster.

    cdef RecentWeights recent_weights
    cdef Objects held  # the columns of one decision, since another may push them out of the view

    def __cinit__(self):
        self.recent_weights, self.held = RecentWeights(), Objects()
        self.held.reserve(MAX_TERMS)


@cython.final
@cython.no_gc
@cython.internal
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
            weights = scorer.recent_weights.of(store, plan.request, self.direction)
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
    search.begin(layer, 0, layer.view.agents.slots())
    cdef Py_ssize_t position = search.next_position()
    while position >= 0:
        row = layer.view.row_at(position)
        score = weights.slack_of(row.total, take(row.free, search.plan.request)[1])
        if beats(score, layer.view.slot_at(position), best):
            best[0] = Best(score, layer.view.slot_at(position))
        check_interrupt(position)
        position = search.next_position()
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
        is_a_repeat = type(column) is CellRoom and (<CellRoom>column).is_joint()
        weight = 0 if is_a_repeat else weights.of(<PyObject*>column.plain)
        query.terms[k].weight = weight * query.terms[k].want
        query.terms[k].reciprocals = slack.doubles()  # any finite numbers, for a weight of 0
        if query.terms[k].weight:
            column = layer.view.column(Reciprocal, column.plain, column.revocable, None)
            scorer.held.push(column)
            query.terms[k].reciprocals = column.doubles()
    if search.glance_at < 0 and find_by_tree(search, layer, slack, best):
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
        if search.allowed.gate is not None:
            bits &= search.allowed.gate.words[start >> 6]
        bits = search.allowed.hopeful(start >> 6, bits)
    while bits:
        i = scan.pop_lowest(&bits)
        if scores[i] <= best.score:
            slot = layer.view.slot_at(start + i)
            if beats(scores[i], slot, best) and search.accepts(layer, start + i):
                best[0] = Best(scores[i], slot)
    return 0


cdef int scan_scores(Search search, Layer layer, const double* slack, Best* best) except -1:
    cdef Query* query = &layer.query
    cdef Py_ssize_t blocks = (layer.size + SCAN_BLOCK - 1) // SCAN_BLOCK, block, start, count, i
    cdef double scores[SCAN_BLOCK]
    for block in range(blocks):
        start = block if search.glance_at < 0 else (search.glance_at + block) % blocks
        start *= SCAN_BLOCK
        count = scan.block_at(start, layer.size)
        if query.kernels.scores(query.terms, query.count, slack, best.score, start, count, scores):
            for i in range(0, count, 64):
                pick_from_run(search, layer, start + i, scores + i, min(count - i, 64), best)
        search.work += 1
        check_interrupt(search.work)
        if search.glance_at >= 0 and best.slot >= 0:
            break
    return 0


@cython.final
@cython.no_gc
@cython.internal
cdef class HighestScore(Policy):
    cdef object by_position  # the caller's scores, as doubles
    cdef object negated  # by slot; None until the first choice

    cdef Choice choose(self, Store store, Search search) except *:
        cdef Best best = Best(DBL_MAX, -1)
        cdef Layer layer
        cdef Py_ssize_t i
        cdef int k
        if self.negated is None:
            self.negated = store.agents.by_slot(self.by_position, "a policy's scores")
        for i in range(search.plan.count):
            layer = search.plan.layer(i)
            scores = self.negated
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
