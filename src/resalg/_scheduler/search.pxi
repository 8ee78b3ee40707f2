# ColumnWalk: a walk, in order, over the agents that have enough in each of a layer's columns.

from resalg._core cimport Request, Want, request_fits, with_wants
from resalg._ledger cimport (
    Change, Mask, Row, View, check_interrupt, first_lacking, has_a_cell_for, mixed, new_mask,
)


@cython.no_gc
cdef class ColumnWalk:
    cdef Layer layer
    cdef Walk walk
    cdef uint64_t unvisited  # in the walk's current run
    cdef Py_ssize_t stop  # a position
    cdef Mask eligible  # keeps alive what the walk points to
    cdef Filter pruning  # whose limits skip agents early, or None

    @cython.final
    cdef inline int begin_walk(
        self, Layer layer, Mask eligible, Py_ssize_t start, Py_ssize_t stop_slot
    ) except -1:
        """Begin at about a position. `eligible` may be None, and only a dense layer heeds it."""
        self.layer, self.unvisited, self.eligible = layer, 0, eligible
        self.stop = stop_slot if layer.is_dense else layer.view.slots.count_below(stop_slot)
        layer.need_codes()
        scan.begin_walk(
            &self.walk, layer.query.terms, layer.query.count, layer.view.room, start >> 6, self.stop
        )
        if layer.is_dense and eligible is not None:
            self.walk.eligible = eligible.words

    @cython.final
    cdef inline Py_ssize_t next_with_enough(self) noexcept:
        """A position, or -1."""
        cdef Py_ssize_t position
        while True:
            while not self.unvisited:
                self.unvisited = self.layer.query.kernels.next_run(&self.walk)
                if not self.unvisited:
                    return -1
                if self.pruning is not None:
                    self.unvisited = self.pruning.candidates_in(self.walk.run, self.unvisited)
            position = 64 * self.walk.run + scan.pop_lowest(&self.unvisited)
            if position >= self.stop:
                return -1
            if self.layer.has_enough(position):
                return position


# Search: one decision's request and filter, and a walk over the agents that accept them.
# Policies choose among those agents.


@cython.final
@cython.no_gc
cdef class Search(ColumnWalk):
    cdef Py_ssize_t sample_from  # unless -1, scoring runs from this block to its first find
    cdef Plan plan
    cdef Filter allowed
    cdef Py_ssize_t work  # for check_interrupt
    cdef Shortlist shortlist  # this and `refusals` are of the walk that is under way
    cdef Py_ssize_t refusals

    def __cinit__(self):
        self.plan, self.sample_from = Plan(), -1

    cdef inline bint accepts(self, Layer layer, Py_ssize_t position) except -1:
        """For an agent that has enough in each of the layer's columns."""
        cdef Py_ssize_t slot = layer.view.slot_at(position)
        if not self.allowed.admits(slot):
            return False
        if not layer.query.count and layer.view.agents.is_vacant(slot):
            return False
        if not (self.plan.is_exact or self.row_accepts(layer, position)):
            return False
        if self.plan.needs is None or self.plan.needs.within is None:
            return True
        if has_a_cell_for(layer.view.row_at(position), self.plan.request, self.plan.needs):
            return True
        self.plan.split_agents += 1
        return False

    cdef bint row_accepts(self, Layer layer, Py_ssize_t position) except -1:
        self.work += 1
        check_interrupt(self.work)
        cdef Row row = layer.view.row_at(position)
        if request_fits(row.free, self.plan.request):
            return first_lacking(row, self.plan.needs) is None
        self.refusals += 1
        return False

    cdef int begin(self, Layer layer, Py_ssize_t start, Py_ssize_t stop_slot) except -1:
        """Walk a layer's agents in order, from about a position and up to a slot."""
        self.begin_walk(layer, self.allowed.eligible, start, stop_slot)
        self.pruning = self.allowed if len(self.allowed.limits) and layer.is_dense else None
        self.refusals = 0
        self.shortlist = known_shortlist(self.plan, layer, &self.walk)
        if self.shortlist is not None:
            self.shortlist.join(layer.view, &self.walk)

    cdef Py_ssize_t next_position(self) except -2:
        """Of the next agent that accepts, or -1."""
        cdef Py_ssize_t position, refusals
        while (position := self.next_with_enough()) >= 0:
            refusals = self.refusals
            if self.accepts(self.layer, position):
                return position
            if self.refusals > refusals:
                self.learn_from_refusal(position)
        return -1

    cdef int learn_from_refusal(self, Py_ssize_t position) except -1:
        if self.shortlist is None or self.shortlist.special_wants is None:
            return 0
        if not request_fits(self.layer.view.row_at(position).free, self.shortlist.special_wants):
            self.shortlist.listed.discard(position)

    cdef inline int end(self) except -1:
        if self.shortlist is None:
            if self.walk.runs_read > LONG_WALK or self.refusals > MANY_REFUSALS:
                new_shortlist(self.plan, self.layer, &self.walk)


# Shortlist: what long searches have learned about which agents can't take some kind of request.
#
# The largest codes of each run prune little in a busy cluster, where one agent has cpus and another
# memory, and they know nothing of a fixed port. A shortlist strikes such agents off, and the view's
# log puts an agent back when it may have room again.

cdef Py_ssize_t LONG_WALK = 128  # runs; past this or the next, a search is worth a shortlist
cdef Py_ssize_t MANY_REFUSALS = 8
cdef int MOST_LOWERINGS = 3  # each makes it forget all that it has learned


@cython.final
@cython.no_gc
cdef class Shortlist:
    # There are two sorts. One serves the requests that have the wants in `special_wants`. In the
    # other that is None, and it serves the requests with these coarse codes in these columns.
    cdef Request special_wants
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
        cdef bint starts_matter = self.special_wants is not None and not self.special_wants.monotone
        cdef bint has_room
        cdef Change* change
        cdef int k
        cdef bint is_wider = self.special_wants is None and self.lower_floors(walk)
        memcpy(walk.coarse, self.floors, sizeof(walk.coarse))
        if is_wider or not view.remembers(self.changes_seen):
            self.listed.fill()
            self.listed_runs.fill()
            self.changes_seen = view.changes
        while self.changes_seen < view.changes:
            change = view.change(self.changes_seen)
            self.changes_seen += 1
            if change.may_have_grown or starts_matter:
                has_room = True
                for k in range(walk.term_count):
                    has_room &= walk.codes[k][change.position] >= walk.coarse[k]
                if has_room:
                    self.listed.add(change.position)
                    self.listed_runs.add(change.position >> 6)
        walk.listed, walk.listed_runs = self.listed.words, self.listed_runs.words


cdef Request special_wants_of(Request request):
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
        return indexes.shortlists.get(special_wants_of(plan.request))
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
        key = made.special_wants = special_wants_of(plan.request)
    cdef Indexes indexes = indexes_of(layer.view)
    if indexes.shortlist_bytes > (1 << 21) + 256 * layer.view.room:
        indexes.shortlists, indexes.shortlist_bytes = {}, 0
    indexes.shortlists[key] = made
    indexes.shortlist_bytes += 8 * made.listed.runs + 512
    return made


@cython.final
@cython.no_gc
cdef class Indexes:
    # Those of one view, which holds them so that they go with it. None may refer back to the view.

    cdef dict shortlists
    cdef Py_ssize_t shortlist_bytes
    cdef list trees

    def __cinit__(self):
        self.shortlists, self.trees = {}, []


cdef inline Indexes indexes_of(View view):
    if view.indexes is None:
        view.indexes = Indexes()
    return <Indexes>view.indexes
