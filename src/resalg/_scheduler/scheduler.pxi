# Scheduler: what is kept from one decision to the next. It lives and dies with a store's caches.

from resalg._core cimport Request
from resalg._ledger cimport Attributes, Caches, Census, Mask, Store, TaskBase, count_under


@cython.final
@cython.no_gc
cdef class Scheduler:
    cdef Search search
    cdef Masks masks
    cdef dict filters  # by Task; under None, that of every task that only taints can refuse
    cdef Holds holds  # None until they are needed
    cdef Ladder ladder
    # What each policy keeps:
    cdef RecentSearches first_fit
    cdef Scorer scorer
    cdef Packer packer  # for the Pack that was used last, or None

    def __cinit__(self, Attributes attributes not None):
        self.search, self.masks, self.filters = Search(), Masks(attributes), {}
        self.ladder = Ladder()
        self.first_fit, self.scorer = RecentSearches(), Scorer()


cdef inline Scheduler scheduler_of(Store store):
    cdef Caches caches = store.caches()
    if caches.scheduler is None:
        caches.scheduler = Scheduler(caches.attributes)
    return <Scheduler>caches.scheduler


cdef inline Filter filter_for(Store store, object task, Mask among):
    if type(task) is Request or (<TaskBase>task).is_plain and not store.tasks.imposing:
        if not store.agents.tainted:
            return ANYWHERE.limited_to(among)
        task = None
    return prepared_filter(store, task).limited_to(among)


cdef Filter prepared_filter(Store store, TaskBase task):
    cdef Scheduler scheduler = scheduler_of(store)
    cdef Census census = None
    if task is not None and (task.bound_rules or store.tasks.imposing):
        census = store.caches().census(store.tasks)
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
    cdef Rule rule
    masks.catch_up()
    made.taint_changes, made.census = masks.taint_changes, census
    add_taints(made, masks, () if task is None else task.tolerations)
    if task is not None:
        add_selectors(made, masks, task)
        made.needs = task.needs
    if census is not None:
        made.generation, made.tags = census.generation, task.peer().tags()
        made.imposed_seen = len(census.imposed)
        made.imposed_nearby = count_under(census.imposed_by_tag, made.tags)
        for rule in (*task.bound_rules, *census.imposed_on(task.peer(), made.tags)):
            rule.add_checks(made, masks, task)
    return made
