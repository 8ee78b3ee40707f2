# The Pack policy.
#
# Agents with the same free amounts and the same model are in one *state*. A task's cost is worked
# out once for each state, and a small table remembers recent ones. A shape of task that keeps
# coming gets a Ranking, so that only the agents that have changed are looked at again.

from resalg._core cimport Kind, Request, int_of
from resalg._ledger cimport (
    FINER, PORTS, TOTAL, WHOLE, Caches, Device, Mask, Row, Share, Store, Sum, TaskBase, View,
    amounts_wanted, check_interrupt, checked_task, devices_of, mixed, shares_by_name, tier_quantity,
    zeroed,
)

cdef enum:
    REMEMBERED_COSTS = 1 << 16
    MAX_PACK_SELECTORS = 63  # the commonest count; a task with another is taken to go anywhere

cdef struct Cost:
    int64_t pair  # of the task's number and the state's; 0 if there is none yet
    double loss
    int room  # of the device to use, or WHOLE for a new one

cdef Py_ssize_t SCANS_BEFORE_A_RANKING = 3  # about what building one costs
cdef Py_ssize_t MAX_RANKINGS = 512, RANKING_BYTES = 1 << 26  # for one cluster


cdef class PackBase:
    # The part of a Pack that the scheduler reads.

    cdef list shapes  # (count, amounts by plain kind, shares likewise, a task that selects alike)

    def _prepare(self, dict counts not None):
        cdef dict selecting = {}
        cdef list shapes = []
        cdef TaskBase base
        if self.shapes is not None:
            raise TypeError("a Pack can't be changed")
        for task, count in counts.items():
            request = checked_task(task, "each expected task")
            like = None
            if type(task) is not Request:
                base = task
                request = base.request
                if base._selector is not None or base._tolerations:
                    like = selecting.setdefault((base._selector, base._tolerations), task)
            shapes.append((count, amounts_wanted(request), shares_by_name(task), like))
        self.shapes = shapes


cdef list by_scarcity(Store store, list shapes):
    """The names that are asked for: those with shares first, then by demand over supply."""
    cdef dict demand = {}
    cdef set shared = set()
    for count, amounts, shares, _ in shapes:
        shared.update(shares)
        for plain, amount in (amounts | shares).items():
            millionths = amount if plain in shares else FINER * amount
            demand[plain] = demand.get(plain, 0) + count * millionths
    demand.pop(PORTS, None)
    ranked = []
    for plain, amount in demand.items():
        of_name = store.caches().sums().by_name.get(plain)
        if of_name is not None and (supply := int_of((<Sum?>of_name).amounts[<int>TOTAL])):
            ranked.append((plain not in shared, -amount / supply, (<Kind?>plain).name, plain))
    return [entry[3] for entry in sorted(ranked)]


@cython.final
@cython.no_gc
cdef class AgentState:
    cdef int64_t number
    cdef FragmentationModel model
    cdef FreeAmounts free
    cdef bytes rooms  # owns `free.rooms`
    cdef double worth


@cython.final
@cython.no_gc
cdef class PackIndex:
    # One Pack's view of one cluster, until an agent's total, attributes or taints change.

    cdef PackBase pack
    cdef tuple version
    cdef Kind scarce  # None if the cluster has nothing that is expected
    cdef list others
    cdef list models  # by slot
    cdef list states  # by slot; None where it isn't known
    cdef int64_t changes_seen  # of the base view's
    cdef View view
    cdef dict known_states
    cdef dict task_numbers
    cdef int64_t numbers  # issued so far, to states and tasks
    cdef Cost* costs  # owned
    cdef dict rankings  # by the task's number
    cdef list built  # those of them that have memory

    def __dealloc__(self):
        PyMem_Free(self.costs)

    cdef int prepare(self, Store store, list shapes) except -1:
        cdef list names = by_scarcity(store, shapes)
        cdef dict mixes = {}  # by selecting task: weights by shape
        self.scarce, self.others = names[0] if names else None, names[1:1 + PACK_NAMES]
        self.known_states, self.task_numbers = {}, {}
        self.costs = <Cost*>zeroed(REMEMBERED_COSTS, sizeof(Cost))
        total = sum([shape[0] for shape in shapes])
        for count, amounts, shares, like in shapes:
            mix, key = mixes.setdefault(like, {}), self.shape_key(amounts, shares)
            mix[key] = mix.get(key, 0) + count / total
        ranked = sorted([(-sum(mix.values()), i) for i, mix in enumerate(mixes.values())])
        likes = list(mixes)
        for _, i in ranked[MAX_PACK_SELECTORS:]:
            if likes[i] is not None:
                add_weights(mixes.setdefault(None, {}), mixes.pop(likes[i]))
        if self.scarce is not None:
            self.find_models(store, mixes)

    cdef tuple shape_key(self, dict amounts, dict shares):
        others = [amounts.get(plain, 0) for plain in self.others] + [0] * PACK_NAMES
        scarce = shares.get(self.scarce) or FINER * amounts.get(self.scarce, 0)
        return scarce, self.scarce in shares, tuple(others[:PACK_NAMES])

    cdef int find_models(self, Store store, dict mixes) except -1:
        """An agent's *pattern* has a bit for each mix that may run on it."""
        cdef list masks = [filter_for(store, like or Request(), None).eligible for like in mixes]
        cdef list patterns = []
        cdef dict supplies = {}, models = {}  # by pattern
        cdef Py_ssize_t slot, i
        cdef uint64_t pattern
        for slot in range(store.agents.slots()):
            pattern, row = 0, store.agents.row_at(slot)
            for i in range(len(masks)):
                pattern |= <uint64_t>(masks[i] is None or (<Mask?>masks[i]).has(slot)) << i
            supply = int_of(tier_quantity(row.total, <PyObject*>self.scarce, False, True))
            supplies[pattern] = supplies.get(pattern, 0) + supply
            patterns.append(pattern)
            check_interrupt(slot)
        prices = prices_of(list(mixes.values()), supplies)
        for pattern in supplies:
            admitted = [pattern >> i & 1 for i in range(len(masks))]
            weights = {}
            for mix in compress(mixes.values(), admitted):
                add_weights(weights, mix)
            models[pattern] = FragmentationModel(weights, sum(compress(prices, admitted)))
        self.models = [models[each] for each in patterns]

    cdef int catch_up(self, View view) except -1:
        is_full = len(self.known_states) > 4 * len(self.models) + REMEMBERED_COSTS
        if view is not self.view or not view.remembers(self.changes_seen) or is_full:
            self.states, self.known_states = [None] * len(self.models), {}
            self.view, self.changes_seen = view, view.changes
            self.rankings, self.built = {}, []
        while self.changes_seen < view.changes:
            self.states[view.change(self.changes_seen).position] = None
            self.changes_seen += 1

    cdef AgentState read_state(self, Py_ssize_t slot):
        cdef Row row = self.view.row_at(slot)
        cdef AgentState state
        cdef int k
        devices = devices_of(row, self.scarce)
        rooms = [max(WHOLE - (<Device>each).used, 0) for each in devices.values()]
        amounts = [
            saturated(tier_quantity(row.free, <PyObject*>plain, False, True))
            for plain in [self.scarce] + self.others
        ]
        key = self.models[slot], tuple(amounts), struct.pack(f"{len(rooms)}i", *sorted(rooms))
        state = self.known_states.get(key)
        if state is None:
            state = AgentState()
            state.number, state.model, state.rooms = self.next_number(), key[0], key[2]
            state.free.unshared, state.free.room_count = FINER * amounts[0], len(rooms)
            state.free.rooms = <const int32_t*>PyBytes_AS_STRING(state.rooms)
            for k in range(len(self.others)):
                state.free.others[k] = amounts[k + 1]
            state.worth = state.model.worth(&state.free)
            self.known_states[key] = state
        self.states[slot] = state
        return state

    cdef inline int64_t next_number(self) noexcept:
        self.numbers += 1
        return self.numbers

    cdef int64_t number_of(self, tuple key) except -1:
        if key not in self.task_numbers:
            if len(self.task_numbers) > REMEMBERED_COSTS:
                self.task_numbers, self.rankings, self.built = {}, {}, []
            self.task_numbers[key] = self.next_number()
        return self.task_numbers[key]

    cdef inline AgentState state_at(self, Py_ssize_t slot):
        cdef PyObject* state = PyList_GET_ITEM(self.states, slot)
        return self.read_state(slot) if state == <PyObject*>None else <AgentState>state

    cdef inline Cost* cost_on(
        self, Py_ssize_t slot, const TaskShape* task, int64_t number
    ) except NULL:
        cdef AgentState state = self.state_at(slot)
        cdef int64_t pair = number << 31 | state.number
        cdef Cost* cost = self.costs + (mixed(0, pair) >> 32) % REMEMBERED_COSTS
        if cost.pair != pair:
            cost[0] = least_cost(state, task)
            cost.pair = pair
        return cost

    cdef inline int rank(
        self, Ranking ranking, Py_ssize_t slot, const TaskShape* task, int64_t number
    ) except -1:
        cdef AgentState state = self.state_at(slot)
        cdef bint has_room = task.is_share or state.free.unshared >= task.scarce
        cdef int k
        for k in range(PACK_NAMES):
            has_room &= state.free.others[k] >= task.others[k]
        ranking.put(slot, self.cost_on(slot, task, number).loss if has_room else INFINITY)

    cdef bint has_room_for_a_ranking(self) except -1:
        """Those that have fallen off the log give way."""
        cdef Py_ssize_t most = min(RANKING_BYTES // (8 * len(self.states) + 1), MAX_RANKINGS)
        cdef Ranking ranking
        if len(self.built) >= most:
            for ranking in self.built:
                if not self.view.remembers(ranking.changes_seen):
                    ranking.drop()
            self.built = [ranking for ranking in self.built if ranking.losses != NULL]
        return len(self.built) < most

    cdef Ranking ranking_for(self, const TaskShape* task, int64_t number):
        """Up to date; or None if the shape is too rare to be worth one."""
        cdef Ranking ranking = self.rankings.pop(number, None) or Ranking()  # an error loses it
        cdef Py_ssize_t slot
        if not self.view.remembers(ranking.changes_seen):
            if ranking.losses != NULL:
                self.built.remove(ranking)
            ranking.drop()
        if ranking.losses != NULL:
            while ranking.changes_seen < self.view.changes:
                self.rank(ranking, self.view.change(ranking.changes_seen).position, task, number)
                ranking.changes_seen += 1
        elif ranking.scans >= SCANS_BEFORE_A_RANKING and self.has_room_for_a_ranking():
            ranking.allocate(len(self.states))
            for slot in range(len(self.states)):
                self.rank(ranking, slot, task, number)
                check_interrupt(slot)
            self.built.append(ranking)
        ranking.scans, ranking.changes_seen = ranking.scans + 1, self.view.changes
        self.rankings[number] = ranking
        return None if ranking.losses == NULL else ranking


cdef list prices_of(list mixes, dict supplies):
    """For each mix, its part of the demand over its agents' part of the supply."""
    cdef list prices = []
    demands = [sum([key[0] * weight for key, weight in mix.items()]) for mix in mixes]
    for bit, demand in enumerate(demands):
        within = sum([supply for pattern, supply in supplies.items() if pattern >> bit & 1])
        part = demand and demand / sum(demands)
        prices.append(within and part * sum(supplies.values()) / within)
    return prices


cdef int add_weights(dict weights, dict more) except -1:
    for key, weight in more.items():
        weights[key] = weights.get(key, 0) + weight


cdef Cost least_cost(AgentState state, const TaskShape* task) except *:
    cdef FreeAmounts after = state.free
    cdef Cost best = Cost(0, INFINITY, WHOLE)
    cdef Py_ssize_t count = after.room_count, j
    cdef double loss
    cdef int k
    for k in range(PACK_NAMES):
        after.others[k] -= task.others[k]
    if not task.is_share:
        after.unshared -= task.scarce
        return Cost(0, state.worth - state.model.worth(&after) + SLACK * after.unshared, WHOLE)
    owner = bytearray(state.rooms) + bytes(4)  # the last is for a new device
    cdef int32_t* rooms = <int32_t*>PyByteArray_AS_STRING(owner)
    after.rooms, rooms[count] = rooms, WHOLE
    for j in range(count + (after.unshared >= WHOLE)):
        if rooms[j] < task.scarce or j and rooms[j] == rooms[j - 1]:
            continue
        if j == count:
            after.unshared, after.room_count = after.unshared - WHOLE, count + 1
        rooms[j] -= <int32_t>task.scarce
        loss = state.worth - state.model.worth(&after) + SLACK * (after.unshared + rooms[j])
        rooms[j] += <int32_t>task.scarce
        if loss < best.loss:
            best = Cost(0, loss, rooms[j])
    return best


@cython.final
@cython.no_gc
cdef class PackPolicy(Policy):
    cdef PackBase pack

    cdef PackIndex index_in(self, Store store):
        cdef Caches caches = store.caches()
        cdef PackIndex index = scheduler_of(store).pack_index
        version = caches.total_changes, caches.attributes.taint_changes
        is_current = index is not None and index.pack is self.pack and index.version == version
        if not is_current or index.numbers >> 30:  # two numbers must fit in a `pair`
            index = PackIndex()
            index.pack, index.version = self.pack, version
            index.prepare(store, self.pack.shapes)
            scheduler_of(store).pack_index = index
        if index.scarce is not None:
            index.catch_up(caches.views.base_view())
        return index

    cdef Choice choose(self, Store store, Search search) except *:
        cdef PackIndex index = self.index_in(store)
        cdef Best best = Best(INFINITY, -1)
        cdef Py_ssize_t position, slot, i
        cdef TaskShape task
        cdef Ranking ranking
        if index.scarce is None:
            return FirstFit().choose(store, search)
        wanted = () if search.plan.needs is None else search.plan.needs.shares
        shares = {(<Share>share).plain: share for share in wanted}
        key = index.shape_key(
            amounts_wanted(search.plan.request),
            {plain: (<Share>share).amount for plain, share in shares.items()},
        )
        task.scarce, task.is_share = key[:2]
        for i in range(PACK_NAMES):
            task.others[i] = key[2][i]
        cdef int64_t number = index.number_of(key)
        for i in range(search.plan.count):
            layer = search.plan.layer(i)
            if layer.is_dense and search.plan.has_every_amount:
                if (ranking := index.ranking_for(&task, number)) is not None:
                    ranking.find(search, layer, &best)
                    continue
            search.begin(layer, 0, store.agents.slots())
            while (position := search.next_position()) >= 0:
                slot = layer.view.slot_at(position)
                loss = index.cost_on(slot, &task, number).loss
                if beats(loss, slot, &best):
                    best = Best(loss, slot)
                check_interrupt(position)
            search.end()
        if task.is_share and best.slot >= 0:
            share, room = shares[index.scarce], index.cost_on(best.slot, &task, number).room
            return Choice(best.slot, wanted.index(share), room)
        return agent_only(best.slot)


cdef PackPolicy packing_for(PackBase pack):
    cdef PackPolicy policy = PackPolicy.__new__(PackPolicy)
    policy.pack = pack
    return policy


# Ranking: what one shape of task would cost Pack on each agent, kept from decision to decision.
#
# It knows only amounts, so it says where to look first and when to stop. The search still decides
# who accepts.


@cython.final
@cython.no_gc
cdef class Ranking:
    # NULL until it is built. Owned. By slot, and infinite where the amounts don't suffice; then the
    # least of each run.
    cdef double* losses
    cdef double* least
    cdef Py_ssize_t runs
    cdef int64_t changes_seen  # of the base view's
    cdef Py_ssize_t scans  # in a row, each within the log's reach of the one before

    def __dealloc__(self):
        PyMem_Free(self.losses)

    cdef int allocate(self, Py_ssize_t slots) except -1:
        cdef Py_ssize_t i
        self.runs = (slots + 63) >> 6
        self.losses = <double*>zeroed(65 * self.runs, sizeof(double))
        self.least = self.losses + 64 * self.runs
        for i in range(65 * self.runs):
            self.losses[i] = INFINITY

    cdef void drop(self) noexcept:
        PyMem_Free(self.losses)
        self.losses, self.scans = NULL, 0

    cdef inline void put(self, Py_ssize_t slot, double loss) noexcept:
        cdef double old = self.losses[slot], least = self.least[slot >> 6]
        cdef Py_ssize_t i
        self.losses[slot] = loss
        if old == least and loss > old:
            for i in range(slot & ~63, (slot | 63) + 1):
                loss = min(loss, self.losses[i])
            self.least[slot >> 6] = loss
        elif loss < least:
            self.least[slot >> 6] = loss

    cdef inline int search_run(
        self, Search search, Layer layer, Py_ssize_t run, Best* best
    ) except -1:
        cdef Py_ssize_t slot
        for slot in range(64 * run, min(64 * run + 64, layer.size)):
            if beats(self.losses[slot], slot, best) and layer.has_enough(slot):
                if search.accepts(layer, slot):
                    best[0] = Best(self.losses[slot], slot)

    cdef int find(self, Search search, Layer layer, Best* best) except -1:
        """In a dense layer. The most promising run comes first, and usually rules out the rest."""
        cdef Py_ssize_t first = 0, run
        if not self.runs:
            return 0
        for run in range(self.runs):
            first = run if self.least[run] < self.least[first] else first
        self.search_run(search, layer, first, best)
        for run in range(self.runs):
            if run != first and beats(self.least[run], 64 * run, best):
                self.search_run(search, layer, run, best)
