# place: choose an agent for each request in turn, and claim there.

cdef Py_ssize_t MAX_GAPS_WHILE_PLACING = 256


cdef bint wants_gpus(Request request) noexcept:
    for want in request.wants:
        if (<Want>want).plain is GPUS:
            return True
    return False


@cython.final
@cython.internal
cdef class Placer:
    cdef Store store
    cdef Plan plan
    # Request to the first slot where it may still fit. Placing only ever takes resources away,
    # so a monotone request never fits an agent that has turned it down.
    cdef dict first_open
    cdef list undo  # slot, then what the slot held, for each claim
    cdef Py_ssize_t work

    cdef bint accepts(self, Py_ssize_t slot) except -1:
        """Whether a request fits an agent that the columns didn't rule out."""
        if self.store.rows[slot] is VACANT:
            return False
        self.work += 1
        breathe(self.work)
        return self.plan.settles or request_fits(self.store.row_at(slot).free, self.plan.request)

    cdef Py_ssize_t first_fit(self, Py_ssize_t slot) except -1:
        cdef Query* query = &self.plan.query
        cdef Py_ssize_t size = len(self.store.rows)
        cdef int k
        for k in range(query.count):
            (<Column>self.plan.columns[k]).need_codes()
            query.terms[k].codes = (<Column>self.plan.columns[k]).codes
        while slot < size:
            slot = query.kernels.next_fit(query.terms, query.count, self.store.room, slot, size)
            if slot < size and self.accepts(slot):
                return slot
            slot += 1
        return size

    cdef Py_ssize_t best_scoring(self, Py_ssize_t start, bint spread) except -1:
        """The agent left with the least slack or, to spread, the most. Ties go to the earliest."""
        cdef Query* query = &self.plan.query
        cdef Py_ssize_t size = len(self.store.rows), best = size, count, i
        cdef double scores[SCAN_BLOCK]
        cdef double lowest = DBL_MAX
        cdef Column column
        cdef int k
        for k in range(query.count):
            column = self.plan.columns[k]
            column = self.store.column(SHARE, column.plain, "*", None, column.revocable)
            self.plan.columns.append(column)
            query.terms[k].shares = column.doubles()
        spares_gpus = spread and not wants_gpus(self.plan.request)
        column = self.store.column(SLACK_SPARING_GPUS if spares_gpus else SLACK, None, "*", None, 0)
        while start < size:
            count = scan.block_at(start, size)
            if query.kernels.scores(
                query.terms, query.count, column.doubles(), -1 if spread else 1, lowest, start,
                count, scores,
            ):
                for i in range(count):
                    if scores[i] < lowest and self.accepts(start + i):
                        best, lowest = start + i, scores[i]
            start += count
            self.work += 1
            breathe(self.work)
        return best

    cdef Py_ssize_t choose(self, Request request, str policy) except -1:
        """A slot, or the number of slots if the request fits nowhere."""
        cdef Py_ssize_t size = len(self.store.rows), start = self.first_open.get(request, 0), slot
        if start == size:
            return size
        self.plan.aim(self.store, request)
        if policy == "first_fit":
            slot = self.first_fit(start)
        else:
            slot = self.best_scoring(start, policy == "spread")
        if request.monotone and slot != start and (policy == "first_fit" or slot == size):
            self.first_open[request] = slot
        return slot

    cdef Resources claim(self, Py_ssize_t slot, Request request):
        cdef Row row = self.store.row_at(slot)
        cdef tuple parts = take(row.free, request)
        row = after_taking(row, parts)
        self.undo.append((slot, self.store.rows[slot]))
        self.store.set_row(slot, row)
        return <Resources>parts[0]

    cdef void roll_back(self) noexcept:
        cdef Py_ssize_t slot, i
        self.store.columns.clear()
        for i in reversed(range(len(self.undo))):
            slot, row = <tuple>self.undo[i]
            self.store.row_count -= row is None
            self.store.rows[slot] = row


cdef object place_in(Store store, list requests, str policy, object finish):
    """Call `finish(ids, positions, takens)` and return its result. All or nothing."""
    cdef Placer placer = Placer.__new__(Placer)
    cdef Py_ssize_t count = len(requests), slot, i
    cdef list ids = [None] * count, takens = [NOTHING] * count
    positions = np.full(count, -1, np.int64)
    cdef int64_t* out = <int64_t*>data_of(positions)
    placer.store, placer.plan, placer.first_open, placer.undo = store, Plan(), {}, []
    if len(store.vacated) > MAX_GAPS_WHILE_PLACING:
        store.close_gaps()
    try:
        for i in range(count):
            slot = placer.choose(<Request>requests[i], policy)
            if slot < len(store.rows):
                takens[i] = placer.claim(slot, <Request>requests[i])
                ids[i], out[i] = store.id_at(slot), slot
            placer.work += 1
            breathe(placer.work)
        if store.vacated:
            positions -= np.searchsorted(sorted(store.vacated), positions)
        return finish(tuple(ids), positions, tuple(takens))
    except BaseException:
        placer.roll_back()
        raise
