# What the scheduler keeps from one decision to the next. It lives and dies with a store's caches.

from resalg._core cimport Packed, Request, Resources, packed_equal, packed_hash
from resalg._ledger cimport Attributes, Caches, Mask, Py_INCREF, Store, TaskBase, zeroed


@cython.final
@cython.no_gc
cdef class SchedulerState:
    cdef Search search
    cdef Masks masks
    cdef dict filters  # by Task; under None, that of every task that only taints can refuse
    cdef Census census  # None until a rule needs it
    cdef SharedTakes shared_takes
    cdef list twins  # the one that was used last is last
    cdef PriorityThresholds thresholds
    # What each policy keeps:
    cdef RecentSearches first_fit
    cdef Scorer scorer
    cdef PackIndex pack_index  # for the Pack that was used last, or None

    def __cinit__(self, Attributes attributes not None):
        self.search, self.masks, self.filters = Search(), Masks(attributes), {}
        self.thresholds, self.shared_takes = PriorityThresholds(), SharedTakes()
        self.first_fit, self.scorer, self.twins = RecentSearches(), Scorer(), []


cdef inline SchedulerState scheduler_of(Store store):
    cdef Caches caches = store.caches()
    if caches.scheduler is None:
        caches.scheduler = SchedulerState(caches.attributes)
    return <SchedulerState>caches.scheduler


cdef inline Filter filter_for(Store store, object task, Mask among):
    if type(task) is Request or (<TaskBase>task).is_plain and not store.tasks.imposing:
        if not store.agents.tainted:
            return ANYWHERE.limited_to(among)
        task = None
    return prepared_filter(store, task).limited_to(among)


cdef Filter prepared_filter(Store store, TaskBase task):
    cdef SchedulerState scheduler = scheduler_of(store)
    cdef Census census = None
    if task is not None and (task._bound_rules or store.tasks.imposing):
        census = census_in(store)
    cdef Filter found = scheduler.filters.get(task)
    if found is None or not is_current(found, scheduler.masks.attributes, census):
        scheduler.masks.has_holds = store.holds is not None
        found = new_filter(scheduler.masks, census, task)
        if len(scheduler.filters) > most_masks(store.agents.slots()):
            scheduler.filters.clear()
        scheduler.filters[task] = found
    found.refresh()
    return found


cdef inline bint is_current(Filter made, Attributes attributes, Census census) except -1:
    if made.taint_changes != attributes.taint_changes or made.census is not census:
        return False
    if census is None or made.generation != census.generation:
        return census is None
    if made.imposed_seen != len(census.imposed):
        if made.imposed_nearby != count_under(census.imposed_by_tag, made.tags):
            return False
        made.imposed_seen = len(census.imposed)
    return True


cdef Filter new_filter(Masks masks, Census census, TaskBase task):
    """With no task, it checks only the taints."""
    cdef Filter made = Filter()
    cdef BoundRule rule
    masks.catch_up()
    made.taint_changes, made.census = masks.taint_changes, census
    add_taints(made, masks, () if task is None else task._tolerations)
    if task is not None:
        add_selectors(made, masks, task)
        made.needs = task.needs
    if census is not None:
        made.generation, made.tags = census.generation, peer_of(task).tags()
        made.imposed_seen = len(census.imposed)
        made.imposed_nearby = count_under(census.imposed_by_tag, made.tags)
        for rule in (*task._bound_rules, *census.imposed_on(peer_of(task), made.tags)):
            rule.add_checks(made, masks, task)
    return made


# SharedTakes: what recent tasks have taken, so that equal takes share one value.
#
# Most tasks of a shape get the same ports as some other. Sharing saves two thirds of their memory.

cdef struct KeptTake:
    PyObject* value  # owned, or NULL
    uint32_t value_hash
    uint32_t seen_hash  # of the last one that wasn't kept. One that never repeats pushes none out.

# A few tasks need no table, and it is never more than a small part of their memory.
cdef Py_ssize_t LEAST_KEPT = 64, MOST_KEPT = 1 << 13, TASKS_FOR_EACH_KEPT = 4


@cython.final
@cython.no_gc
cdef class SharedTakes:
    cdef KeptTake* cells  # owned
    cdef Py_ssize_t size  # 0 or a power of two, in proportion to the tasks

    def __dealloc__(self):
        self.clear()

    cdef void clear(self) noexcept:
        while self.size:
            self.size -= 1
            Py_XDECREF(self.cells[self.size].value)
        PyMem_Free(self.cells)
        self.cells = NULL

    cdef inline Resources shared(self, Resources taken, Py_ssize_t tasks):
        """An equal value. It must have no spelling, which equality overlooks."""
        cdef Py_ssize_t larger = max(2 * self.size, LEAST_KEPT)
        if larger <= MOST_KEPT and larger * TASKS_FOR_EACH_KEPT <= tasks:
            self.clear()
            self.cells, self.size = <KeptTake*>zeroed(larger, sizeof(KeptTake)), larger
        if not self.size:
            return taken
        cdef uint64_t content = packed_hash(taken)
        cdef uint32_t check = <uint32_t>(content >> 24)
        cdef KeptTake* cell = self.cells + (content & (self.size - 1))
        if cell.value_hash == check and cell.value != NULL:
            if packed_equal(<Packed>cell.value, taken):
                return <Resources>cell.value
        if cell.seen_hash == check:
            Py_XDECREF(cell.value)
            cell.value, cell.value_hash = <PyObject*>taken, check
            Py_INCREF(cell.value)
        cell.seen_hash = check
        return taken
