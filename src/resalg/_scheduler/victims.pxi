# Preemption. VictimSelector takes candidates in order of preference, and finds the few to stop so
# that something fits. It really stops them, in savepoints, so every rule has its say.

from resalg._core cimport Request, Resources, Want
from resalg._ledger cimport (
    FINER, Account, Mask, Row, Running, Store, Tasks, both, check_interrupt, counted_book,
    device_keys, first_short_of, kernels, new_mask, open_account, priority_of, shares_by_name,
    tasks_under, tier_quantity,
)

cdef Py_ssize_t TRIED_ONE_BY_ONE = 64  # so few cost less than the savepoints of longer strides


@cython.no_gc
cdef class VictimSelector:
    cdef Store store
    cdef bint may_stride  # if stopping more never hurts, a long list needn't be tried one by one

    cdef bint fits(self) except -1:
        raise NotImplementedError

    cdef int stop_all(self, list candidates) except -1:
        raise NotImplementedError

    @cython.final
    cdef list victims_among(self, list candidates):
        """From the shortest prefix that is enough, those that are needed; or None."""
        cdef Py_ssize_t depth = self.store.journal.open(), count
        try:
            count = self.shortest_prefix(candidates)
        finally:
            self.store.roll_back(depth)
        return self.needed_of(candidates[:count]) if count else None

    @cython.final
    cdef Py_ssize_t shortest_prefix(self, list candidates) except -1:
        """Its length, or 0. The stride doubles until it has gone too far, and then halves."""
        cdef Py_ssize_t stopped = 0, stride = 1, depth = 0
        cdef bint is_widening = self.may_stride
        while stopped < len(candidates):
            if (stride := min(stride, len(candidates) - stopped)) > 1:
                depth = self.store.journal.open()
            self.stop_all(candidates[stopped:stopped + stride])
            if not self.fits():
                stopped += stride
                if stride > 1:
                    self.store.journal.keep(depth)
                stride <<= is_widening and stopped >= TRIED_ONE_BY_ONE
            elif stride == 1:
                return stopped + 1
            else:
                self.store.roll_back(depth)
                stride, is_widening = stride // 2, False
            PyErr_CheckSignals()
        return 0

    @cython.final
    cdef list needed_of(self, list enough):
        """It doesn't fit now, and would with all of these stopped. Keeps the later ones
        running where it can. Halving takes n log n stops, where one at a time would take n squared.
        """
        if len(enough) == 1:
            return enough
        earlier, later = enough[:len(enough) // 2], enough[len(enough) // 2:]
        later = self.needed_after(earlier, later)
        return self.needed_after(later, earlier) + later

    @cython.final
    cdef list needed_after(self, list stopped, list rest):
        cdef Py_ssize_t depth = self.store.journal.open()
        try:
            self.stop_all(stopped)
            PyErr_CheckSignals()
            return [] if self.fits() else self.needed_of(rest)
        finally:
            self.store.roll_back(depth)


@cython.final
@cython.no_gc
cdef class Eviction(VictimSelector):
    # Which of one agent's tasks to stop, so that a task fits there.

    cdef object task
    cdef Request request
    cdef Account account  # whose limits count, or None
    cdef Py_ssize_t slot

    cdef bint fits(self) except -1:
        if not takes(self.store, self.slot, self.task, self.request):
            return False
        if self.account is None:
            return True
        cdef Py_ssize_t depth = self.store.journal.open()
        cdef int64_t next_task_id = self.store.next_task_id
        try:  # what it would add to its account's use is known only by taking it
            return start_on(
                self.store, agent_only(self.slot), self.task, self.request, None, self.account,
                False,
            ) is not None
        finally:
            self.store.roll_back(depth)
            self.store.next_task_id = next_task_id  # nobody has seen the handle

    cdef int stop_all(self, list tasks) except -1:
        cdef Running running
        for running in tasks:
            self.store.stop(self.store.tasks.record_of(running))

    cdef list victims_on(self, Py_ssize_t slot, int64_t below, bint by_size_alone):
        """Tasks below a priority, of which none can be spared; or None."""
        self.slot = slot
        cdef list candidates = self.by_preference(below, by_size_alone), ways = []
        victims = self.victims_among(candidates)
        if victims is not None:
            return victims
        # The last of the peers that the task needs may have been stopped before there was room.
        for kept in self.relied_on(candidates):
            victims = self.victims_among([each for each in candidates if each is not kept])
            if victims is not None:
                rank = 0 if by_size_alone else highest_priority(victims)
                ways.append((rank, len(victims), len(ways), victims))
        return min(ways)[3] if ways else None

    cdef list by_preference(self, int64_t below, bint by_size_alone):
        """The lowest priority first, then what makes up most of the shortage, then the newest."""
        cdef Resources free = self.store.agents.row_at(self.slot).free
        cdef list ranked = []
        cdef Running running
        cdef Want want
        cdef double relief, short
        for running in self.store.tasks.on(self.slot):
            if priority_of(running.task) >= below:
                continue
            relief = 0
            for want in self.request.wants:
                short = <double>want.floor
                short -= <double>tier_quantity(free, <PyObject*>want.plain, want.revocable, True)
                if short > 0:
                    held = <double>held_by(running, <PyObject*>want.plain, want.revocable)
                    relief += min(held / short, 1)
            rank = 0 if by_size_alone else priority_of(running.task)
            ranked.append((rank, -relief, priority_of(running.task), -running.id, running))
        ranked.sort()
        return [entry[4] for entry in ranked]

    cdef list relied_on(self, list candidates):
        """Those that one of the task's rules may need to stay. Of equal ones, the last."""
        cdef list limits = filter_for(self.store, self.task, None).limits
        cdef dict found = {}
        cdef Running running
        cdef Limit limit
        for running in candidates:
            if type(running.task) is not Request:
                if any([limit.relies_on(peer_of(running.task)) for limit in limits]):
                    found[running.task, running.taken, device_keys(running)] = running
        return list(found.values())


cdef int64_t highest_priority(list tasks) except? -1:
    cdef Running running
    return max([priority_of(running.task) for running in tasks])


# How much of a name an agent would have without its tasks of low priority. This ignores roles and
# rules, so it can only rule agents out.

cdef enum:
    MOST_COUNTED = 8  # the most victims that a column can be limited to


cdef inline wide held_by(Running running, PyObject* plain, bint revocable) noexcept:
    """A task with shares may be the last on a device of any name."""
    cdef wide taken = tier_quantity(running.taken, plain, revocable, True)
    return taken if device_keys(running) is None else taken + UNIT


cdef int64_t reclaimable(
    Tasks tasks, Py_ssize_t slot, Row row, PyObject* plain, bint revocable, int64_t below,
    Py_ssize_t most,
) noexcept:
    """What is free, plus what the `most` largest tasks below a priority hold. 0 means all."""
    cdef wide total = tier_quantity(row.free, plain, revocable, True)
    cdef int64_t largest[MOST_COUNTED + 1]
    cdef int32_t record = tasks.first_on(slot)
    cdef Py_ssize_t i
    memset(largest, 0, sizeof(largest))
    while record >= 0:
        if priority_of(tasks.at(record).task) < below:
            largest[most] = saturated(held_by(tasks.at(record), plain, revocable))
            total += 0 if most else largest[0]
            for i in reversed(range(most)):
                if largest[i] < largest[i + 1]:
                    largest[i], largest[i + 1] = largest[i + 1], largest[i]
        record = tasks.records[record].next
    for i in range(most):
        total += largest[i]
    return saturated(total)


@cython.final
@cython.no_gc
cdef class Reclaimable(Drawable):
    # `reclaimable`, only for the base view. `detail` is (the priority, `most`, the Tasks).
    # No task runs on an agent that the table describes, so it reads those as Drawable does.

    def __cinit__(self):
        self.follows_all = True

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef tuple detail = self.detail
        cdef PyObject* plain = <PyObject*>self.plain
        self.set_amount(position, reclaimable(
            <Tasks>detail[2], position, row, plain, self.revocable, detail[0], detail[1]
        ))


cdef Py_ssize_t MAX_THRESHOLDS = 8  # each has columns that follow every change


@cython.final
@cython.no_gc
cdef class PriorityThresholds:
    # The priorities that have Reclaimable columns. Any will do; good ones only save time.
    #
    # A column for each priority that asks would be built again and again. So a search uses the next
    # of these above its own, and then looks at each agent's tasks. They go where searches ended.

    cdef list priorities  # the newest last
    cdef Py_ssize_t looks  # at single agents, since a priority was last added

    def __cinit__(self):
        self.priorities = []

    cdef int learn(self, list wanted, Py_ssize_t agents) except -1:
        """Add these, once the looks have cost as much as their columns will."""
        if self.looks > len(wanted) * agents:
            kept = [each for each in self.priorities if each not in wanted]
            self.priorities = (kept + wanted)[-MAX_THRESHOLDS:]
            self.looks = 0


# victims: the agent where a task can fit at the least cost to tasks of lower priority.
#
# Columns point at candidates, a look at each one's tasks narrows them down, and an Eviction has the
# last word. The answer doesn't depend on which columns there happen to be.

cdef tuple VICTIM_COUNTS = (1, 2, 3, 4, 6, MOST_COUNTED)  # that get a column of their own
cdef Py_ssize_t TRIES_FOR_FEWER = 3  # agents that are tried in the hope of fewer victims


@cython.final
@cython.no_gc
cdef class Preemption:
    cdef Store store
    cdef Request request
    cdef Mask eligible
    cdef Eviction eviction
    cdef PriorityThresholds thresholds
    # The best so far. Until there are victims, the slot is -1 and `highest` is the task's priority.
    cdef Py_ssize_t slot
    cdef list victims
    cdef int64_t highest

    cdef ColumnWalk candidates(self, int64_t threshold, Py_ssize_t most):
        cdef Layer layer = Layer()
        cdef ColumnWalk walker = ColumnWalk()
        cdef Want want
        layer.view, layer.is_dense = self.store.caches().views.base_view(), True
        layer.size, layer.query.kernels = self.store.agents.slots(), kernels
        detail = threshold, most, self.store.tasks
        for want in self.request.wants[:MAX_TERMS]:
            if want.floor:
                column = layer.view.column(Reclaimable, want.plain, want.revocable, detail)
                layer.add(column, want.floor)
        walker.begin_walk(layer, self.eligible, 0, layer.size)
        return walker

    cdef bint may_do(self, Py_ssize_t slot, int64_t below, Py_ssize_t most) except -1:
        """Whether an agent has tasks below a priority, and `most` of them hold enough."""
        cdef Tasks tasks = self.store.tasks
        cdef int32_t record = tasks.first_on(slot)
        cdef Want want
        self.thresholds.looks += 1
        check_interrupt(self.thresholds.looks)
        while record >= 0 and priority_of(tasks.at(record).task) >= below:
            record = tasks.records[record].next
        if record < 0:
            return False
        row = self.store.agents.row_at(slot)
        for want in self.request.wants:
            held = reclaimable(tasks, slot, row, <PyObject*>want.plain, want.revocable, below, most)
            if held < want.floor:
                return False
        return True

    cdef int search_band(self, int64_t floor, int64_t threshold) except -1:
        """Try the agents that need victims from `floor` up, and none from `threshold` up."""
        cdef ColumnWalk walker = self.candidates(threshold, 0)
        cdef Py_ssize_t slot
        cdef int64_t below
        while (slot := walker.next_with_enough()) >= 0:
            below = self.highest + (slot < self.slot)  # an earlier agent wins a tie
            if below <= floor:
                break
            if self.may_do(slot, min(below, threshold), 0) and not self.may_do(slot, floor, 0):
                victims = self.eviction.victims_on(slot, below, False)
                if victims is not None:
                    self.slot, self.victims, self.highest = slot, victims, highest_priority(victims)

    cdef bint search_for_fewer(self, int64_t threshold, Py_ssize_t most) except -1:
        """Try a few agents that may do with so many victims. Returns whether one does."""
        cdef ColumnWalk walker = self.candidates(threshold, most)
        cdef Py_ssize_t tries = 0, slot
        while tries < TRIES_FOR_FEWER and (slot := walker.next_with_enough()) >= 0:
            if self.may_do(slot, self.highest + 1, most):
                tries += 1
                victims = self.eviction.victims_on(slot, self.highest + 1, True)
                if victims is not None and len(victims) < len(self.victims):
                    self.slot, self.victims = slot, victims
                    if len(victims) <= most:
                        return True
        return False

    cdef int search(self) except -1:
        cdef list priorities = sorted(self.thresholds.priorities) + [INT64_MAX]  # above every task
        for floor, threshold in zip([-INT64_MAX] + priorities, priorities):
            if floor < self.highest + (self.victims is not None):
                self.search_band(floor, threshold)
        if self.victims is None:
            return self.thresholds.learn([self.highest], self.store.agents.size())
        threshold = priorities[bisect_left(priorities, self.highest + 1)]
        for most in VICTIM_COUNTS:
            if most >= len(self.victims) or self.search_for_fewer(threshold, most):
                break
        return self.thresholds.learn([self.highest, self.highest + 1], self.store.agents.size())


cdef tuple victims_for(Store store, object task, Request request, Mask among, Account account):
    """(slot, victims) or None. The highest priority among them is as low as it can be."""
    cdef Eviction eviction = Eviction.__new__(Eviction)
    eviction.store, eviction.task, eviction.request = store, task, request
    eviction.account, eviction.slot = account, choose(store, task, request, among, FIRST_FIT).slot
    if eviction.slot >= 0 and eviction.fits():
        return eviction.slot, []
    cdef Preemption preemption = Preemption.__new__(Preemption)
    preemption.store, preemption.request, preemption.eviction = store, request, eviction
    preemption.eligible = filter_for(store, task, among).eligible
    if account is not None:
        counted_book(store)
        limited = first_short_of(account, least_use(store, [task], [request]))
        if limited is not None:
            preemption.eligible = both(preemption.eligible, hosts_of(store, limited))
    preemption.thresholds = scheduler_of(store).thresholds
    preemption.slot, preemption.highest = -1, priority_of(task)
    preemption.search()
    return None if preemption.victims is None else (preemption.slot, preemption.victims)


cdef tuple victims_within_limits(Store store, object task, Request request, Mask among, str path):
    """It leaves no trace of an account that is new."""
    cdef Py_ssize_t depth = store.journal.open()
    try:
        stop_if_running(store, [hold.id for hold in holds_yielding_to(store, [task])])
        return victims_for(store, task, request, among, open_account(store, path))
    finally:
        store.roll_back(depth)


cdef Mask hosts_of(Store store, Account account):
    """The agents with a task under it: only there can a stop bring it back below a limit."""
    cdef Mask hosts = new_mask(store.agents.slots(), False)
    cdef Running running
    for running in tasks_under(store, account.path):
        hosts.add(store.tasks.slot_of(running))
    return hosts


cdef dict least_use(Store store, list tasks, list requests):
    """Millionths by plain kind. Whole disks and the parts of a sum may add more."""
    cdef dict use = {plain: amount * FINER for plain, amount in pooled_demand(requests).items()}
    for task, count in Counter(tasks).items():
        for shared, amount in shares_by_name(task).items():
            for plain in store.conventions.names_charged_for(shared):
                use[plain] = use.get(plain, 0) + count * amount
    return use
