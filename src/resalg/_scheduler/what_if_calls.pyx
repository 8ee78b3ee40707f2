# The calls that only _api/internals.py makes. Like Engine's, they check first and then lock.


def end_all(Engine engine not None, list handles not None, list remains not None):
    """Stop each; or where `remains` has a task, give that one its name and all it has taken."""
    cdef Running running
    cdef Store store
    remains = [task and checked_task(task, "what remains") for task in remains]
    with engine.guard as store, AllOrNothing(store):
        for handle, task in zip(handles, remains, strict=True):
            running = <Running?>handle
            record = checked_record(store.tasks, running.id, running)
            if task is None:
                store.stop(record)
            else:
                store.exchange(record, task)


def start_each(Engine engine not None, list tasks not None, policy, among, set refused):
    """A handle or None for each. A task that is in `refused` isn't tried, and joins it if it
    fits nowhere."""
    cdef Policy chooser = checked_policy(policy)
    cdef list handles = [], requests
    cdef Py_ssize_t i
    cdef Store store
    tasks, requests = engine.with_requests(tasks)
    among = checked_flags(among)
    with engine.guard as store, AllOrNothing(store):
        mask = mask_in(store, among)
        for i, task in enumerate(tasks):
            check_interrupt(i)
            running = None
            if not refused or task not in refused:
                running = start_task(store, task, requests[i], None, -1, mask, chooser, None)
                if running is None and refused is not None:
                    refused.add(task)
            handles.append(running)
    return handles


def place_group(
    Engine engine not None, tasks, list counts, list agents, policy, among, bint atomic
):
    """(index, agent id) for each start, in order. _api/internals.py explains the rest."""
    cdef Policy chooser = checked_policy(policy)
    cdef Store store
    tasks, requests = engine.with_requests(tasks)
    among = checked_flags(among)
    with engine.guard as store:
        placer = placer_of(store, tasks, requests, mask_in(store, among), chooser)
        if counts is not None:
            placer.counts = ints_of([min(count, MAX_SLOTS) for count in counts], len(tasks))
        if agents is not None:
            slots = [store.agents.slot_of(agent_id) for agent_id in agents]
            placer.targets = ints_of(slots, len(tasks))
        with AllOrNothing(store):
            if atomic:
                placer.place_all()
            else:
                placer.go_round(None, chooser)
            return placer.starts()


def values_among(Engine engine not None, str name not None, among):
    """The distinct values that some agents have for an attribute."""
    cdef Store store
    among = checked_flags(among)
    with engine.guard as store:
        return store.caches().attributes.column(name).values_in(mask_in(store, among))


def tests_for(Engine engine not None, task):
    return engine.ask(each_test, task, None, None)


def leeway_for(Engine engine not None, task):
    return engine.ask(leeway_of, task, None, None)


def order_for(Engine engine not None, tasks):
    cdef Store store
    tasks, requests = engine.with_requests(tasks)
    with engine.guard as store:
        return order_among(store, tasks, requests)


def holds_that_give_way(Engine engine not None, tasks):
    cdef Store store
    tasks, _ = engine.with_requests(tasks)
    with engine.guard as store:
        return holds_giving_way(store, tasks)


def eligible(Engine engine not None, task):
    """Whether each agent passes a task's selector, tolerations and volumes."""
    cdef Store store
    task = checked_task(task, "a task")
    with engine.guard.closing_gaps() as store:
        gate = filter_for(store, task, None).gate or new_mask(store.agents.slots(), True)
        return store.agents.by_position((<Mask?>gate).flags())


def anonymous_use(Engine engine not None, agent_id):
    """An agent's anonymous use."""
    cdef Store store
    agent_id = checked_id(agent_id)
    with engine.guard as store:
        return claimed_of(store.agents.row_at(store.agents.slot_of(agent_id)))
