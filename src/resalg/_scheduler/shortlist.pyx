# Shortlist: what long searches have learned about which agents can't take some kind of request.
#
# Peaks alone prune little in a busy cluster, where one agent of a run has cpus and another memory,
# and they know nothing of a fixed port. A shortlist strikes such agents off, and the view's log
# puts an agent back when it may have room again.

cdef Py_ssize_t LONG_WALK = 128  # runs; past this or the next, a search is worth a shortlist
cdef Py_ssize_t MANY_REFUSALS = 8
cdef int MOST_LOWERINGS = 3


@cython.final
@cython.no_gc
@cython.internal
cdef class Shortlist:
    # There are two sorts. One serves the requests that have the wants in `particulars`. In the
    # other that is None, and it serves the requests with these coarse codes in these columns.
    cdef Request particulars
    cdef tuple columns
    cdef int16_t coarse[MAX_TERMS]
    # It lists the agents that reach these codes: the least that it has been asked for, or after a
    # few such changes the coarse ones. So it is exact if it serves only one request.
    cdef int16_t floors[MAX_TERMS]
    cdef int lowerings

    cdef Mask listed
    cdef Mask listed_runs
    cdef int64_t changes_seen

    cdef bint is_for(self, Layer layer, Walk* walk) noexcept:
        cdef size_t size = layer.query.count * sizeof(int16_t)
        return layer.has_columns(self.columns) and memcmp(self.coarse, walk.coarse, size) == 0

    cdef inline bint lower_floors(self, Walk* walk) noexcept:
        """Returns whether any moved."""
        cdef bint moved = False
        cdef int k
        for k in range(walk.term_count):
            moved |= walk.wanted[k] < self.floors[k]
        if moved:
            self.lowerings += 1
            for k in range(walk.term_count):
                self.floors[k] = min(self.floors[k], walk.wanted[k])
                if self.lowerings > MOST_LOWERINGS:
                    self.floors[k] = self.coarse[k]
        return moved

    cdef void join(self, View view, Walk* walk) noexcept:
        """Catch up with the view, and make the walk use and improve the list."""
        cdef bint takings_matter = self.particulars is not None and not self.particulars.monotone
        cdef bint has_room
        cdef Change* change
        cdef int k
        cdef bint is_wider = self.particulars is None and self.lower_floors(walk)
        memcpy(walk.coarse, self.floors, sizeof(walk.coarse))
        if is_wider or not view.remembers(self.changes_seen):
            self.listed.fill()
            self.listed_runs.fill()
            self.changes_seen = view.changes
        while self.changes_seen < view.changes:
            change = view.change(self.changes_seen)
            self.changes_seen += 1
            if change.may_have_grown or takings_matter:
                has_room = True
                for k in range(walk.term_count):
                    has_room &= walk.codes[k][change.position] >= walk.coarse[k]
                if has_room:
                    self.listed.add(change.position)
                    self.listed_runs.add(change.position >> 6)
        walk.listed, walk.listed_runs = self.listed.words, self.listed_runs.words


cdef Request particulars_of(Request request):
    return with_wants(request, tuple([want for want in request.wants if not (<Want>want).simple]))


cdef object key_of_amounts(Layer layer, Walk* walk):
    cdef uint64_t state = 0
    cdef int k
    for k in range(layer.query.count):
        state = mixed(state, <size_t>layer.columns.items[k] ^ <uint64_t>walk.coarse[k] << 48)
    return <long>(state >> 34)


cdef Shortlist known_shortlist(Plan plan, Layer layer, Walk* walk):
    cdef Shortlist found
    cdef Indexes indexes = <Indexes>layer.view.indexes
    if indexes is None or not len(indexes.shortlists):
        return None
    if not (plan.is_exact or plan.request.simple):
        return indexes.shortlists.get(particulars_of(plan.request))
    found = indexes.shortlists.get(key_of_amounts(layer, walk))
    return found if found is not None and found.is_for(layer, walk) else None


cdef Shortlist new_shortlist(Plan plan, Layer layer, Walk* walk):
    cdef Shortlist made = Shortlist.__new__(Shortlist)
    made.listed, made.changes_seen = new_mask(layer.view.room, True), layer.view.changes
    made.listed_runs = new_mask(made.listed.runs, True)
    if plan.is_exact or plan.request.simple:
        key = key_of_amounts(layer, walk)
        made.columns = layer.all_columns()
        memcpy(made.coarse, walk.coarse, layer.query.count * sizeof(int16_t))
        memcpy(made.floors, walk.wanted, layer.query.count * sizeof(int16_t))
    else:
        key = made.particulars = particulars_of(plan.request)
    cdef Indexes indexes = indexes_of(layer.view)
    if indexes.shortlist_bytes > (1 << 21) + 256 * layer.view.room:
        indexes.shortlists, indexes.shortlist_bytes = {}, 0
    indexes.shortlists[key] = made
    indexes.shortlist_bytes += 8 * made.listed.runs + 512
    return made
