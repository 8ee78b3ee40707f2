# Scores: an agent's *slack* is the weighted sum, over its names, of free / total. The lowest slack
# that a task would leave wins.

cdef enum:
    FEW_WEIGHTS = 8

cdef double TIE_BREAK = 2.0 ** -20
cdef double MAX_WEIGHT = 1e12


@cython.final
@cython.no_gc
@cython.internal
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
        cdef double slack = 0, weight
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
                    slack += weight * (
                        <double>saturated(left[revocable]) / self.quantity(total, plain, revocable)
                    )
        return slack

    cdef inline double quantity(self, Resources held, PyObject* plain, bint revocable) noexcept:
        return <double>saturated(tier_quantity(held, plain, revocable, True))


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
@cython.internal
cdef class Slack(Column):
    # A double. `detail` is the Weights.

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        self.doubles()[position] = (<Weights>self.detail).slack_of(row.total, row.free)
        return 0

    cdef void read_table(self, Table table) noexcept:
        cdef Py_ssize_t k, line
        cdef double weight
        for k in range(len(table.kinds)):
            weight = (<Weights>self.detail).of(<PyObject*>table.kinds[k])
            for line in range(table.size):
                self.doubles()[line] += weight * (table.amounts[k][line] > 0)


@cython.final
@cython.no_gc
@cython.internal
cdef class Reciprocal(Column):
    # A double: 1 / the total, or 0.

    def __cinit__(self):
        self.reads_only_totals = True

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef PyObject* plain = <PyObject*>self.plain
        cdef wide total = tier_quantity(row.total, plain, self.revocable, True)
        self.doubles()[position] = 1 / <double>saturated(total) if total else 0
        return 0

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
    """Best fit's weights, or with a direction of -1 spread's. docs/clusters.md has the reasons."""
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
@cython.internal
cdef class RecentWeights:
    # Saves going over every name in the cluster for each task.

    cdef list entries  # (request, direction, Weights), for the sums' `version`
    cdef int64_t version

    def __cinit__(self):
        self.entries = []

    cdef Weights of(self, Store store, Request request, object direction):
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
