# A *hold* is a running task that only keeps room for a waiting one, as for a nominated pod. It
# keeps out the tasks of no higher priority, and gives way to the others and to the task of its own
# name. Near and Spread never count a hold.

from resalg._core cimport Request
from resalg._ledger cimport (
    VACANT, Account, Agents, Mask, Row, Running, Store, TaskBase, View, after_stopping, priority_of,
)

cdef Py_ssize_t FEW_HOLDS = 16  # up to this many are stopped for each call, and need no twin


@cython.final
@cython.no_gc
cdef class HoldIndex:
    # A hold stays listed once it has stopped.

    cdef list priorities  # ascending
    cdef list ranked  # the ids, in that order
    cdef dict by_name  # to a list of ids
    cdef set ids

    def __cinit__(self, list holds not None):
        cdef Running hold
        pairs = sorted([(priority_of(hold.task), hold.id) for hold in holds])
        self.priorities, self.ranked = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        self.by_name, self.ids = {}, {hold.id for hold in holds}
        for hold in holds:
            self.by_name.setdefault((<TaskBase?>hold.task).name, []).append(hold.id)

    cdef Py_ssize_t count_below(self, int64_t priority) except -1:
        return bisect_left(self.priorities, priority)

    cdef list ids_between(self, Py_ssize_t start, Py_ssize_t stop):
        """In order of priority. The two numbers are from `count_below`."""
        return self.ranked[start:stop]

    cdef bint is_one_below(self, Running running, int64_t priority) except -1:
        return priority_of(running.task) < priority and running.id in self.ids


cdef inline HoldIndex holds_of(Store store):
    if store.holds.index is None:
        store.holds.index = HoldIndex(store.holds.tasks)
    return <HoldIndex>store.holds.index


@cython.final
cdef class AsSeenBy:
    # `with AsSeenBy(store, task) as seen` gives a store without the holds that give way to it.
    #
    # That may be a twin, with the same slots. Whatever is changed in it must be undone inside.

    cdef Store store
    cdef list holds  # the ids of those to stop for the while
    cdef Py_ssize_t depth

    def __cinit__(self, Store store not None, task):
        cdef Py_ssize_t lower
        self.store = store
        if store.holds is None or type(task) is Request:
            return
        lower = holds_of(store).count_below(priority_of(task))
        self.holds = own_holds(store, task)
        if lower <= FEW_HOLDS:
            self.holds = self.holds + holds_of(store).ids_between(0, lower)
        else:
            self.store = twin_below(store, priority_of(task))

    def __enter__(self):
        if self.holds:
            self.depth = self.store.journal.open()
            try:
                stop_if_running(self.store, self.holds)
            except BaseException:
                self.store.roll_back(self.depth)
                raise
        return self.store

    def __exit__(self, _type, _error, _traceback):
        if self.holds:
            self.store.roll_back(self.depth)


cdef list own_holds(Store store, TaskBase task):
    return holds_of(store).by_name.get(task.name, [])


cdef list holds_yielding_to(Store store, list tasks):
    """The running holds that give way to any of some tasks."""
    cdef list prepared = [task for task in tasks if type(task) is not Request]
    if store.holds is None or not prepared:
        return []
    highest = max([priority_of(task) for task in prepared])
    ids = set(holds_of(store).ids_between(0, holds_of(store).count_below(highest)))
    for task in prepared:
        ids.update(own_holds(store, task))
    records = [store.tasks.find(hold_id) for hold_id in sorted(ids)]
    return [store.tasks.at(record) for record in records if record >= 0]


cdef int stop_if_running(Store store, list ids) except -1:
    cdef int32_t record
    for task_id in ids:
        if (record := store.tasks.find(task_id)) >= 0:
            store.stop(record)


cdef int end_holds_in_the_way(
    Store store, TaskBase task, Request request, Py_ssize_t slot
) except -1:
    """Stop a task's own holds. If it still doesn't fit, stop the lower ones on its agent too."""
    cdef Running running
    stop_if_running(store, own_holds(store, task))
    if not takes(store, slot, task, request):
        stop_if_running(store, [
            running.id for running in store.tasks.on(slot)
            if holds_of(store).is_one_below(running, task.priority)
        ])


cdef Running start_past_holds(
    Store store, task, Request request, str name, Py_ssize_t on, Mask among, Policy policy,
    Account account,
):
    cdef Py_ssize_t slot = -1, depth
    cdef Running running = None
    cdef Store seen
    with AsSeenBy(store, task) as seen:
        slot = target(seen, task, request, on, among, policy).slot
    if slot < 0:
        return None
    depth = store.journal.open()
    try:
        end_holds_in_the_way(store, task, request, slot)
        # A device that was chosen without the holds may not be free beside those that stay.
        running = start_on(store, agent_only(slot), task, request, name, account, on >= 0)
    finally:
        if running is None:
            store.roll_back(depth)
        else:
            store.journal.keep(depth)
    return running


# Twin: a second store, slot for slot like the first, but without the holds below some priority.
#
# Stopping those holds for each decision, and starting them again after it, would cost holds times
# decisions. A twin does that once, and then copies only the agents that have changed.

cdef Py_ssize_t MAX_TWINS = 4  # for one store


@cython.final
@cython.no_gc
cdef class Twin:
    cdef Store store  # it shares the original's table and ids, and never adds an id itself
    cdef Py_ssize_t lifted  # how many holds it is without, from the lowest priority up
    cdef int64_t below  # a priority above just those
    # For each slot, the original's row when it was last copied. Holding it keeps the original from
    # changing it in place, so every change there gives another row.
    cdef list copied
    cdef View view  # the original's base view, whose log says what has changed
    cdef int64_t changes_seen

    def __cinit__(self, Store original not None, int64_t below, Py_ssize_t lifted):
        """It has yet to catch up."""
        cdef Agents agents = Agents(original.agents.table, original.agents.ids)
        self.store = Store(agents, original.conventions)
        self.store.holds = original.holds
        self.below, self.lifted, self.copied = below, lifted, [None] * original.agents.table.size

    cdef int catch_up(self, Store original) except -1:
        cdef View view = original.caches().views.base_view()
        cdef Py_ssize_t slots = original.agents.slots(), slot
        while self.store.agents.slots() > slots:
            drop_last_slot(self.store)
            self.copied.pop()
        for slot in range(self.store.agents.slots(), slots):
            self.copied.append(None)
            self.copy_slot(original, slot)
        if view is not self.view or not view.remembers(self.changes_seen):
            for slot in range(slots):
                self.copy_if_changed(original, slot)
            self.view, self.changes_seen = view, view.changes
        while self.changes_seen < view.changes:
            slot = view.change(self.changes_seen).position
            self.changes_seen += 1
            if slot < slots:
                self.copy_if_changed(original, slot)

    cdef inline int copy_if_changed(self, Store original, Py_ssize_t slot) except -1:
        """Every change to an agent or its tasks gives it another row."""
        if original.agents.rows.items[slot] != <PyObject*>self.copied[slot]:
            self.copy_slot(original, slot)

    cdef int copy_slot(self, Store original, Py_ssize_t slot) except -1:
        cdef Row row = <Row>original.agents.rows.items[slot]  # None if the table describes it
        cdef list kept = []
        cdef Running running
        self.copied[slot] = row
        for running in original.tasks.on(slot):
            if holds_of(original).is_one_below(running, self.below):
                row = after_stopping(row, running)
            else:
                kept.append(running)
        return overwrite_slot(self.store, slot, row, kept)

    cdef int lift_below(self, Store original, int64_t priority, Py_ssize_t lifted) except -1:
        """It must have caught up."""
        cdef list ids = holds_of(original).ids_between(
            min(lifted, self.lifted), max(lifted, self.lifted)
        )
        cdef int32_t record
        self.below, self.lifted = priority, lifted
        for hold_id in ids:
            if (record := original.tasks.find(hold_id)) >= 0:
                self.copy_slot(original, original.tasks.records[record].slot)


cdef Store twin_below(Store original, int64_t priority):
    """An up-to-date store without the holds below a priority. Every change to it must be undone."""
    cdef list twins = scheduler_of(original).twins
    cdef Py_ssize_t lifted = holds_of(original).count_below(priority)
    cdef Twin twin
    cdef list distances = [abs(twin.lifted - lifted) for twin in twins]
    if len(twins) == MAX_TWINS or twins and min(distances) <= FEW_HOLDS:
        twin = twins.pop(distances.index(min(distances)))  # so that an error loses it
    else:
        twin = Twin(original, priority, lifted)
    twin.catch_up(original)
    twin.lift_below(original, priority, lifted)
    twins.append(twin)
    return twin.store


# These change a twin. They bypass the journal, and leave it half changed if they raise.


cdef int overwrite_slot(Store store, Py_ssize_t slot, Row row, list tasks) except -1:
    """Give a slot, or the next new one, this row and these tasks. None is the table's row."""
    cdef Row old = store.agents.row_at(slot)
    cdef dict arriving = {running.id: running for running in tasks}
    for running in store.tasks.on(slot):
        if arriving.pop(running.id, None) is None:
            store.remove_task(store.tasks.record_of(running), 0)
    store.agents.rows.reserve(1)
    store.agents.vacated.reserve(1)
    if slot < store.agents.slots() and old is VACANT:
        store.agents.vacated.remove(slot)
    if row is VACANT:
        store.agents.vacated.insert(slot)
    store.agents.set_row(slot, row)
    store.tell_caches(slot, old, store.agents.row_at(slot), True)
    for running in arriving.values():
        store.tasks.reserve(slot)
        store.add_task(slot, running, 0)


cdef int drop_last_slot(Store store) except -1:
    cdef Py_ssize_t slot = store.agents.slots() - 1
    overwrite_slot(store, slot, VACANT, [])
    store.agents.vacated.remove(slot)
    store.agents.rows.pop()
