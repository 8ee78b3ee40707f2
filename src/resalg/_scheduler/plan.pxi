# Plan: a request matched with the columns that answer it, or at least narrow it down.
#
# A *term* is a column and the amount that is wanted of it. A *layer* has the terms on one view.

from resalg._core cimport DiskWant, Entry, Kind, Ranges, Request, Want
from resalg._ledger cimport (
    SELDOM_IN_CELLS, Column, Holders, Needs, Objects, Reservations, Segment, Share, Store, View,
    Views, is_asked, kernels, volume_key,
)

cdef enum Purpose:
    FINDING  # one agent, so a look at each candidate's row is cheap enough
    TESTING  # whether it fits, on every agent
    COUNTING  # how often it fits, on every agent
    EXPLAINING  # counting, and what is left even where none fits

cdef Py_ssize_t MANY_COLUMNS = 24  # from here on, a rare name doesn't get a column of all agents
cdef Py_ssize_t SPLIT_AGENTS_A_SEARCH = 3  # looking at so many costs what the joint columns would
cdef Py_ssize_t MANY_SPLIT_AGENTS = 4096  # so that a brief spell of them changes nothing


@cython.final
@cython.no_gc
cdef class Layer:
    cdef View view  # None until `Plan.layer` fills it in from the next three
    cdef Segment segment
    cdef str role
    cdef tuple labels
    cdef Py_ssize_t size
    cdef bint is_dense  # positions are slots, and it has them all
    cdef Query query
    cdef Objects columns  # one for each term, which keeps alive what `query` points into
    cdef list lists  # (ListColumn, what is wanted of it)

    def __cinit__(self):
        self.columns, self.lists = Objects(), []
        self.columns.reserve(MAX_TERMS)

    cdef inline Column column(self, Py_ssize_t k):
        return <Column>self.columns.items[k]

    cdef tuple all_columns(self):
        cdef int k
        return tuple([self.column(k) for k in range(self.query.count)])

    cdef inline bint has_columns(self, tuple columns) noexcept:
        """Whether its terms are on exactly these, in this order."""
        cdef int k
        if len(columns) != self.query.count:
            return False
        for k in range(self.query.count):
            if PyTuple_GET_ITEM(columns, k) != self.columns.items[k]:
                return False
        return True

    cdef inline bint add(self, Column column, int64_t want) noexcept:
        """Add a term. Returns whether it is exact, which it isn't if an amount is saturated."""
        cdef int k = self.query.count
        if k == self.columns.length:
            self.columns.push(column)
        elif self.columns.items[k] != <PyObject*>column:
            self.columns.put(k, column)
        self.query.terms[k].amounts, self.query.terms[k].want = column.amounts, want
        self.query.count += 1
        self.query.narrow &= column.peak >> NARROW_BITS == 0
        return column.peak < INT64_MAX

    cdef inline int need_codes(self) except -1:
        cdef int k
        for k in range(self.query.count):
            self.query.terms[k].codes = self.column(k).coded()

    cdef inline bint has_enough(self, Py_ssize_t position) noexcept:
        cdef int k
        for k in range(self.query.count):
            if self.query.terms[k].amounts[position] < self.query.terms[k].want:
                return False
        return True


@cython.final
@cython.no_gc
cdef class Plan:
    # An agent is answered by the last layer that has it, and refuses if none does.
    #
    # Later layers see more reservations. So an agent that passes in one passes in the later ones.

    cdef Views views
    cdef Request request
    cdef Needs needs  # only a search sets this, before it binds
    # Agents that had enough of each name in some cell, but not of all in one, less an allowance for
    # each search. Once these are many, searches use the joint columns, of which there are more.
    cdef Py_ssize_t split_agents
    cdef bint joins_names
    cdef bint is_unscored  # so a name needs no term of its own
    cdef Purpose purpose
    cdef list layers  # the first `count` are in use
    cdef Py_ssize_t count
    cdef bint is_exact  # else the layers only rule agents out
    cdef bint has_every_amount  # each want with a floor has a term

    def __cinit__(self):
        self.layers = []

    cdef inline Layer layer(self, Py_ssize_t i):
        cdef Layer layer = <Layer>PyList_GET_ITEM(self.layers, i)
        if layer.view is None:
            layer.view = self.views.view_of(layer.segment, layer.role, layer.labels)
            self.add_terms(layer)
        return layer

    cdef inline Py_ssize_t first_slot(self, Py_ssize_t i) noexcept:
        """The first slot of a layer, without building the layer's view."""
        cdef PyObject* layer = PyList_GET_ITEM(self.layers, i)
        return 0 if (<Layer>layer).is_dense else (<Layer>layer).segment.slots.items[0]

    cdef inline bint has_a_dense_layer(self) noexcept:
        """Only the first can be."""
        return self.count and (<Layer>PyList_GET_ITEM(self.layers, 0)).is_dense

    cdef list all_layers(self):
        cdef Py_ssize_t i
        return [self.layer(i) for i in range(self.count)]

    cdef int bind(self, Views views, Request request, Purpose purpose) except -1:
        self.views, self.request, self.purpose, self.count = views, request, purpose, 0
        self.is_exact = self.has_every_amount = True
        views.trim()
        if self.split_agents:
            self.joins_names |= self.split_agents > MANY_SPLIT_AGENTS
            self.split_agents = max(self.split_agents - SPLIT_AGENTS_A_SEARCH, 0)
        if may_be_an_error(views, request):
            self.is_exact = self.has_every_amount = False
            self.add_base()
            return 0
        if purpose != EXPLAINING and self.bind_to_few(views):
            return 0
        self.add_terms(self.add_base())
        if request.labels is None and request.is_for_any_role:
            return 0
        cdef Reservations holders = views.reservation_holders()
        if len(holders.by_key):
            if request.known_lineage is None:
                request.known_lineage = tuple(lineage(request.role))
            for role in request.known_lineage:
                self.add_segments(holders.of(role), role, None)
        if request.labels is not None:
            self.add_segments(rarest(holders, request.labels), request.role, request.labels)

    cdef bint bind_to_few(self, Views views) except -1:
        """If only a few agents have a volume or a name that is wanted, look at just those."""
        cdef Segment holders
        cdef Want want
        cdef bint has_many_columns = len(views.base_view().columns) >= MANY_COLUMNS
        if self.request.simple and not has_many_columns:
            return False
        for want in self.request.wants:
            if want.volumes:
                holders = views.reservation_holders().of(volume_key(want.volumes[0].id))
            elif has_many_columns:
                holders = views.name_holders().of(want.plain)
            else:
                continue
            if holders is None or want.volumes or 4 * holders.count() < views.agents.slots():
                self.add_segments(holders, self.request.role, self.request.labels)
                return True
        return False

    cdef int add_segments(self, Segment segment, str role, tuple labels) except -1:
        cdef Layer layer
        while segment is not None:
            layer = self.add_layer(None, segment.slots.count_within(self.views.agents.slots()))
            layer.segment, layer.role, layer.labels = segment, role, labels
            segment = segment.earlier

    cdef inline Layer add_base(self):
        return self.add_layer(self.views.base_view(), self.views.agents.slots())

    cdef Layer add_layer(self, View view, Py_ssize_t size):
        cdef bint is_dense = size == self.views.agents.slots()
        if is_dense:
            self.count = 0
        if self.count == len(self.layers):
            self.layers.append(Layer())
        cdef Layer layer = <Layer>self.layers[self.count]
        layer.view, layer.size, layer.is_dense = view, size, is_dense
        layer.query.kernels, layer.query.count, layer.query.narrow = kernels, 0, True
        if len(layer.lists):
            layer.lists = []
        self.count += 1
        return layer

    cdef int add_terms(self, Layer layer) except -1:
        """The amounts' terms come first, in the order of the wants."""
        self.add_wants(layer)
        if self.needs is None:
            return 0
        if self.joins_names and self.needs.joint_term and layer.query.count < MAX_TERMS:
            plain, detail, amount = self.needs.joint_term
            column = layer.view.column(JointCellRoom, plain, False, detail)
            self.is_exact &= layer.add(column, amount)
        for share in () if self.joint_term_will_do() else self.needs.shares:
            if layer.query.count == MAX_TERMS:
                self.is_exact = False
            else:
                column = layer.view.column(ShareRoom, None, False, (<Share>share).plain)
                layer.add(column, (<Share>share).amount)

    cdef inline bint joint_term_will_do(self) noexcept:
        """For the shares and each name that goes by cell. It leaves fewer columns to update."""
        if not (self.joins_names and self.is_unscored) or self.needs is None:
            return False
        is_bare = self.request.bare is not None and self.request.bare.length < MAX_TERMS
        return is_bare and self.needs.joint_covers is self.request

    cdef inline bint goes_by_cell(self, Kind plain) noexcept:
        if self.needs is None or self.needs.within is None:
            return False
        return not is_asked(<PyObject*>plain, SELDOM_IN_CELLS)

    cdef inline Column amounts_of(self, Layer layer, Kind plain):
        if self.goes_by_cell(plain):
            return layer.view.column(CellRoom, plain, False, self.needs.plain_detail)
        return layer.view.column(Drawable, plain, False, None)

    cdef inline int add_wants(self, Layer layer) except -1:
        cdef Want want
        cdef Entry* entry
        cdef Py_ssize_t k
        if self.request.bare is not None and self.request.bare.length <= MAX_TERMS:
            for k in range(self.request.bare.length):  # the same, from one block of memory
                entry = self.request.bare.entries + k
                if self.joint_term_will_do() and self.goes_by_cell(<Kind>entry.kind):
                    continue
                column = self.amounts_of(layer, <Kind>entry.kind)
                self.is_exact &= layer.add(column, entry.value.amount)
            return 0
        for want in self.request.wants:
            if want.floor:
                self.has_every_amount &= layer.query.count < MAX_TERMS
                if self.goes_by_cell(want.plain) and not want.revocable:
                    self.add_term(layer, CellRoom, want, self.needs.plain_detail, want.floor)
                else:
                    self.add_term(layer, Drawable, want, None, want.floor)
        if self.request.simple:
            return 0
        for want in self.request.wants:
            self.is_exact &= not want.blocks and not want.volumes
            if type(want.members) is Ranges and self.purpose != FINDING:
                self.add_list(layer, RangeLists, want, None, want.members)
            elif want.members is not None:
                self.is_exact = False
            self.add_disks(layer, want, want.whole_disks)
            self.add_disks(layer, want, want.path_disks)

    cdef inline int add_term(
        self, Layer layer, type measure, Want want, object detail, int64_t amount
    ) except -1:
        if layer.query.count == MAX_TERMS:
            self.is_exact = False
        elif not layer.add(layer.view.column(measure, want.plain, want.revocable, detail), amount):
            self.is_exact = False

    cdef int add_list(self, Layer layer, type measure, Want want, detail, wanted) except -1:
        layer.lists.append((layer.view.column(measure, want.plain, want.revocable, detail), wanted))

    cdef int add_disks(self, Layer layer, Want want, tuple disks) except -1:
        cdef dict by_sort = {}
        cdef DiskWant disk, sort
        if not disks:
            return 0
        if self.purpose >= COUNTING:
            self.is_exact &= disks.count(disks[0]) == len(disks)
            return self.add_list(layer, DiskLists, want, sort_of(disks[0]), disks)
        for disk in disks:
            by_sort.setdefault(disk.options, []).append(disk)
        for alike in by_sort.values():
            sort = sort_of(alike[0])
            for n, disk in enumerate(alike, 1):
                self.add_term(layer, NthDisk, want, (sort, n), disk.amount)
            if len(alike) > 1 and sort.source_type == "PATH":
                room = min(sum([disk.amount for disk in alike]), INT64_MAX)
                self.add_term(layer, NthDisk, want, (sort, 0), room)
                self.is_exact = False


cdef list lineage(str role):
    """A role's ancestors from the top, and then the role."""
    cdef Py_ssize_t i
    cdef list roles = [role[:i] for i in range(len(role)) if role[i] == "/"]
    roles.append(role)
    return roles


cdef Segment rarest(Holders holders, tuple keys):
    """The holders of whichever key has the fewest. They include those that have all the keys."""
    cdef Segment best = None, segment
    for key in keys:
        segment = holders.of(key)
        if segment is None:
            return None
        if best is None or segment.count() < best.count():
            best = segment
    return best


cdef inline bint may_be_an_error(Views views, Request request) except -1:
    """A fraction of a member is an error on any agent that has such members, so none is skipped."""
    if not request.has_fraction:
        return False
    for want in request.wants:
        if (<Want>want).amount % UNIT:
            if (<Want>want).plain in views.reservation_holders().member_names:
                return True
    return False


cdef Plan plan_of(Store store, Request request, Purpose purpose):
    cdef Plan plan = Plan()
    plan.bind(store.caches().views, request, purpose)
    plan.all_layers()  # `is_exact` is final only then
    return plan
