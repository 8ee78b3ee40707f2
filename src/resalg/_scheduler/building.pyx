# The calls behind _api/building.py. They take no lock, so nobody may share the engine yet.


def exclude(Engine engine not None, agent_id, reason, attributes):
    """Note an agent that a snapshot left out."""
    engine.guard.store.excluded[checked_id(agent_id)] = reason, checked_attributes(attributes)


def set_conventions(Engine engine not None, per_task, sum_name, parts, omissions):
    engine.guard.store.conventions = Conventions(per_task, sum_name, parts, omissions)
    engine.hold(engine.guard.store)


def load_agent(
    Engine engine not None, agent_id, Resources total not None, claimed, attributes, taints, tasks
):
    """Add an agent with its (name, task, taken), whatever the rules and the room."""
    cdef Store store = engine.guard.store
    cdef Py_ssize_t slot = store.agents.slots()
    agent_id = checked_id(agent_id)
    try:
        claimed = matched(coerced(claimed, "used"), total, True)
        row = new_row(total, claimed, checked_attributes(attributes), checked_taints(taints))
        handles = [
            new_running(
                task_id, name, checked_task(task, "a task"), agent_id,
                as_resources(taken, "taken"), None,
            )
            for task_id, (name, task, taken) in enumerate(tasks, store.next_task_id)
        ]
        row = after_adopting(row, [each.taken for each in handles]) if handles else row
    except INPUT_FAULTS as error:
        raise about_agent(error, agent_id)
    store.add(agent_id, row)
    for running in handles:
        store.enrol(slot, running)
    store.next_task_id += len(handles)
