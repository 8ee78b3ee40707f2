# How a task sees the holds. Each keeps room against the tasks of no higher priority, and gives way
# to the others and to the task of its own name. Near and Spread never count a hold.

cdef Py_ssize_t FEW_HOLDS = 16  # up to this many are stopped for each call, and need no twin


@cython.final
@cython.internal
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
        lower = store.holds.count_below(priority_of(task))
        self.holds = own_holds(store, task)
        if lower <= FEW_HOLDS:
            self.holds = self.holds + store.holds.ids_between(0, lower)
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
    return store.holds.by_name.get(task.name, [])


cdef list holds_giving_way(Store store, list tasks):
    """The running holds that give way to any of some tasks."""
    cdef list prepared = [task for task in tasks if type(task) is not Request]
    if store.holds is None or not prepared:
        return []
    highest = max([priority_of(task) for task in prepared])
    ids = set(store.holds.ids_between(0, store.holds.count_below(highest)))
    for task in prepared:
        ids.update(own_holds(store, task))
    records = [store.tasks.find(hold_id) for hold_id in sorted(ids)]
    return [store.tasks.at(record) for record in records if record >= 0]


cdef int stop_if_running(Store store, list ids) except -1:
    cdef int32_t record
    for task_id in ids:
        record = store.tasks.find(task_id)
        if record >= 0:
            store.stop(record)
    return 0


cdef int end_holds_in_the_way(
    Store store, TaskBase task, Request request, Py_ssize_t slot
) except -1:
    """Stop a task's own holds. If it still doesn't fit, stop the lower ones on its agent too."""
    cdef Running running
    stop_if_running(store, own_holds(store, task))
    if not takes(store, slot, task, request):
        stop_if_running(store, [
            running.id for running in store.tasks.on(slot)
            if store.holds.has(running) and priority_of(running.task) < task.priority
        ])
    return 0
