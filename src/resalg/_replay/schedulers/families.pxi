# Family: shapes that differ only in their amounts and counts. Where thousands of them wait, it
# rules most out without asking the ledger. It never lets a job in: the simulator decides that.
#
# The shapes are the leaves of a k-d tree, and each node has bounds on those below it that wait.
# A node is held against a *staircase*: the agents that have more room than any before them.

from resalg._core cimport Request, Resources, Want, drawable
from resalg._ledger cimport FINER, Ints, tier_quantity, zeroed

cdef enum:
    MOST_NAMES = 4  # cpus, mem, a sum and its part; a shape with more belongs to no family
    MOST_STEPS = 24  # the last stands for all the rest

cdef Py_ssize_t SMALLEST_FAMILY = 64  # fewer shapes are quicker to look at one by one
cdef Py_ssize_t AGENTS_A_SHAPE = 16  # so many take as long to look at as one shape does


cdef struct Bounds:
    int64_t least[MOST_NAMES]  # of one copy, in thousandths; 0 past the family's names
    int64_t most[MOST_NAMES]
    double estimate  # the least
    int32_t count  # the least
    int32_t first  # the earliest place in the order of trying, or INT32_MAX if none waits


cdef struct Stair:
    int64_t room[MOST_NAMES]
    int64_t spare[MOST_NAMES]  # a job that takes more there breaks the promise, unless in time


cdef inline bint is_at_least(const int64_t* room, const int64_t* wanted) noexcept:
    cdef int64_t short = 0
    for k in range(MOST_NAMES):
        short |= room[k] - wanted[k]
    return short >= 0


cdef inline const int64_t* usable(const Stair* stair, bint ignores_the_promise) noexcept:
    if ignores_the_promise:
        return stair.room
    return stair.spare


cdef object family_key(JobPlacer placer, JobShape shape):
    """Equal for shapes of one family, or None."""
    cdef Request request = shape.kind.request
    if not (placer.is_counted(shape) and shape.kind.is_plain and len(request.wants) <= MOST_NAMES):
        return None
    names = tuple([((<Want>want).plain, (<Want>want).revocable) for want in request.wants])
    return names, request.role, request.labels, shape.kind.eligible, shape.account


cdef list in_tree_order(list backlogs, Py_ssize_t leaves):
    """Each half is split by whichever amount, or the count, varies by the largest factor."""
    cdef Backlog each
    points = np.log2([
        [(<Want>want).amount for want in each.shape.kind.request.wants] + [each.shape.count]
        for each in backlogs
    ])
    order, places = np.arange(len(backlogs)), np.arange(len(backlogs))
    while leaves > 1:
        starts, node = places[::leaves], places // leaves
        spread = np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)
        moves = np.lexsort((points[places, spread.argmax(axis=1)[node]], node))
        points, order, leaves = points[moves], order[moves], leaves // 2
    return [backlogs[at] for at in order.tolist()]


@cython.final
@cython.no_gc
cdef class Family:
    cdef list active  # the backlogs that have a job waiting
    # The rest is only for a real family. One more Family has all the shapes that are in none.
    cdef list backlogs  # by leaf
    cdef Bounds* nodes  # owned, or NULL. The root is 1.
    cdef Py_ssize_t leaves
    cdef JobShape sample

    cdef int64_t* rooms  # owned, or NULL until it is needed: MOST_NAMES for each agent
    cdef int32_t rooms_version
    cdef Stair stairs[MOST_STEPS]
    cdef int stair_count
    cdef double in_all[2][MOST_NAMES]  # no job can have more; by whether it is in time
    cdef bint takes_the_first  # a job's first copy goes to the first stair that has room

    def __cinit__(self, list backlogs):
        cdef Backlog each
        self.active, self.leaves = [], 1
        if backlogs is None:
            return
        while self.leaves < len(backlogs):
            self.leaves *= 2
        self.backlogs = in_tree_order(backlogs, self.leaves)
        self.sample = (<Backlog?>backlogs[0]).shape
        self.nodes = <Bounds*>zeroed(2 * self.leaves, sizeof(Bounds))
        for node in range(2 * self.leaves):
            self.nodes[node].first = INT32_MAX
        for leaf, each in enumerate(self.backlogs):
            each.leaf = self.leaves + leaf
            self.nodes[each.leaf].count = each.shape.count
            for k, want in enumerate(each.shape.kind.request.wants):
                self.nodes[each.leaf].least[<int>k] = (<Want>want).amount
                self.nodes[each.leaf].most[<int>k] = (<Want>want).amount

    def __dealloc__(self):
        PyMem_Free(self.nodes)
        PyMem_Free(self.rooms)

    cdef inline int note_change(self, Backlog backlog, bint was_active, Ints places) except -1:
        """After a job has joined or left one of its backlogs. `places` is the scheduler's."""
        cdef bint is_active = backlog.first < backlog.size
        cdef Backlog last
        if is_active and not was_active:
            backlog.place = len(self.active)
            self.active.append(backlog)
        elif not is_active and (last := self.active.pop()) is not <object>backlog:
            self.active[backlog.place], last.place = last, backlog.place
        if self.nodes != NULL:
            self.nodes[backlog.leaf].estimate = backlog.estimates[1]
            self.nodes[backlog.leaf].first = (
                places.items[backlog.members[backlog.first]] if is_active else INT32_MAX
            )
            self.renew_above(backlog.leaf)

    cdef void renew_above(self, Py_ssize_t node) noexcept:
        cdef Bounds* left
        cdef Bounds* right
        cdef Bounds* parent
        while node := node >> 1:
            parent, left = self.nodes + node, self.nodes + 2 * node
            right = left + 1
            left = right if left.first == INT32_MAX else left
            right = left if right.first == INT32_MAX else right
            for k in range(MOST_NAMES):
                parent.least[k] = min(left.least[k], right.least[k])
                parent.most[k] = max(left.most[k], right.most[k])
            parent.estimate = min(left.estimate, right.estimate)
            parent.count, parent.first = min(left.count, right.count), min(left.first, right.first)

    cdef inline bint is_worth_sifting(self, Py_ssize_t agents) noexcept:
        return self.nodes != NULL and len(self.active) > 8 + agents // AGENTS_A_SHAPE

    cdef int read_room(self, JobPlacer placer, Py_ssize_t slot) except -1:
        cdef Resources free = placer.store.agents.row_at(slot).free
        cdef TaskType kind = self.sample.kind
        cdef int64_t* room = self.rooms + MOST_NAMES * slot
        cdef Want want
        cdef Py_ssize_t k
        if kind.eligible is not None and not kind.eligible.has(slot):
            room[0] = -1
            return 0
        for k in range(len(kind.request.wants)):
            want = <Want>kind.request.wants[k]
            room[k] = saturated(drawable(
                free, <PyObject*>want.plain, kind.request.role, kind.request.labels, want.revocable
            ))

    cdef int read_rooms(self, JobPlacer placer) except -1:
        cdef Py_ssize_t slots = placer.store.agents.slots(), slot
        if self.rooms == NULL:
            self.rooms = <int64_t*>zeroed(slots, MOST_NAMES * sizeof(int64_t))
            self.rooms_version = -1
        for slot in range(slots if self.rooms_version != placer.version else 0):
            if placer.changed_at.items[slot] > self.rooms_version:
                self.read_room(placer, slot)
        self.rooms_version = <int32_t>placer.version

    cdef bint has_any_room(self, JobPlacer placer) except -1:
        """For the least that any job wants. It must be asked before `build_stairs`."""
        cdef Py_ssize_t slot
        self.read_rooms(placer)
        for slot in range(placer.store.agents.slots()):
            if is_at_least(self.rooms + MOST_NAMES * slot, self.nodes[1].least):
                return True
        return False

    cdef int build_stairs(self, JobPlacer placer, Forecast forecast, JobShape head) except -1:
        """The forecast has turned to the promise; it is None if there is none."""
        cdef Stair stair
        cdef Stair* last = self.stairs + MOST_STEPS - 1
        cdef Py_ssize_t slot, k
        self.stair_count, self.takes_the_first = 0, placer.dispatcher.is_first_fit
        memset(self.in_all, 0, sizeof(self.in_all))
        for slot in range(placer.store.agents.slots()):
            if not is_at_least(self.rooms + MOST_NAMES * slot, self.nodes[1].least):
                continue
            for k in range(MOST_NAMES):
                stair.room[k] = stair.spare[k] = self.rooms[MOST_NAMES * slot + k]
                self.in_all[0][k] = self.in_all[1][k] = self.in_all[1][k] + stair.room[k]
            if self.is_below_a_stair(&stair):
                continue
            if forecast is not None and placer.is_counted(head) and head.kind.is_plain:
                self.leave_room_for(head, forecast, slot, stair.spare)
            if self.stair_count < MOST_STEPS:
                self.stairs[self.stair_count] = stair
                self.stair_count += 1
            else:
                for k in range(MOST_NAMES):
                    last.room[k] = last.spare[k] = max(last.room[k], stair.room[k])
        for charge in self.sample.charges:
            self.keep_within((<Charge>charge).quota, None if forecast is None else head)

    cdef int keep_within(self, Quota quota, JobShape head) except -1:
        cdef wide room = quota.room(), spare = room
        cdef Py_ssize_t k
        for charge in () if head is None else head.charges:
            if (<Charge>charge).quota is quota:
                spare = min(room, room + quota.released - (<Charge>charge).amount)
        for k in range(len(self.sample.kind.request.wants)):
            if (<Want>self.sample.kind.request.wants[k]).plain is quota.plain:
                self.in_all[0][k] = min(self.in_all[0][k], <double>(max(spare, 0) // FINER))
                self.in_all[1][k] = min(self.in_all[1][k], <double>(max(room, 0) // FINER))

    cdef inline bint is_below_a_stair(self, const Stair* stair) noexcept:
        """So that it lets in no job that the stairs so far don't."""
        cdef int i
        for i in range(self.stair_count):
            if is_at_least(usable(self.stairs + i, self.takes_the_first), stair.room):
                return True
        return False

    cdef int leave_room_for(
        self, JobShape head, Forecast forecast, Py_ssize_t slot, int64_t* spare
    ) except -1:
        cdef int64_t needed = forecast.copies.items[slot] - (forecast.total - head.count)
        cdef Resources free = forecast.free_then(slot) if needed > 0 else None
        cdef Want want, own
        cdef wide there
        cdef Py_ssize_t k
        if free is None:
            return 0
        for k in range(len(self.sample.kind.request.wants)):
            own = <Want>self.sample.kind.request.wants[k]
            for want in head.kind.request.wants:
                if want.plain is own.plain and want.revocable == own.revocable:
                    there = tier_quantity(free, <PyObject*>want.plain, want.revocable, True)
                    spare[k] = min(spare[k], saturated(max(there - <wide>needed * want.amount, 0)))

    cdef inline bint may_start(self, Py_ssize_t node, double now, double promise) noexcept:
        """Whether a job below a node might, as of `build_stairs`."""
        cdef const Bounds* bounds = self.nodes + node
        cdef bint is_in_time = now + bounds.estimate <= promise
        cdef int i, k
        for k in range(MOST_NAMES):  # with a margin, since doubles round
            if <double>bounds.least[k] * bounds.count > self.in_all[is_in_time][k] * (1 + 1e-6):
                return False
        for i in range(self.stair_count):
            if is_at_least(usable(self.stairs + i, is_in_time), bounds.least):
                return True
            if self.takes_the_first and is_at_least(self.stairs[i].room, bounds.most):
                return False
        return False
