# Holds: room that is kept for a waiting task, against others of no higher priority. A hold is a
# running task that Near and Spread don't count, such as a nominated pod's.


cdef list holds_against(Store store, object task):
    """The holds that give way to a task: those of lower priority, and its own."""
    cdef list found = []
    cdef TaskBase held
    cdef int32_t record
    for task_id in () if type(task) is Request else store.holds:
        record = store.tasks.find(task_id)
        if record >= 0:
            held = <TaskBase>store.tasks.at(record).task
            if held.priority < (<TaskBase>task).priority or held.name == (<TaskBase>task).name:
                found.append(store.tasks.at(record))
    return found


@cython.final
@cython.internal
cdef class HoldsLifted:
    """Inside `with`, the store is without the holds that give way to a task."""

    cdef Store store
    cdef list holds
    cdef Py_ssize_t depth

    def __cinit__(self, Store store, task):
        self.store, self.holds = store, holds_against(store, task) if store.holds else None

    def __enter__(self):
        if self.holds:
            self.depth = self.store.journal.open()
            try:
                for hold in self.holds:
                    self.store.stop(self.store.tasks.find((<Running>hold).id))
            except BaseException:
                self.store.roll_back(self.depth)
                raise

    def __exit__(self, _type, _error, _traceback):
        if self.holds:
            self.store.roll_back(self.depth)


cdef int end_holds_in_the_way(Store store, object task, Py_ssize_t slot, bint fits) except -1:
    """Before a task starts: its own hold, and unless it fits beside them those on its agent."""
    cdef int32_t record
    for hold in holds_against(store, task):
        record = store.tasks.find((<Running>hold).id)
        if hold.task.name == task.name or not fits and store.tasks.records[record].slot == slot:
            store.stop(record)
    return 0
