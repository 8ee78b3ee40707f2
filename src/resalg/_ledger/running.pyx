# Implements running.pxd.


@cython.final
@cython.no_gc
cdef class Running:
    """A task on an agent, from `Cluster.start` or `place`. Pass it, or its `id`, to `stop`.

    `task` is the Task or Request that was started, and `taken` has its real ports and roles.
    """

    def __init__(self, id, name, task, agent, taken, devices=None):
        if self.task is not None:
            raise TypeError("a Running can't be changed")
        self.id, self.name = id, optional_name(name)
        self.agent, self.taken = exact_text(agent, "an agent's id"), as_resources(taken, "taken")
        self.indexes = indexes_for(checked_task(task, "task"), devices)
        self.task = task

    @property
    def devices(self):
        """For each name that the task has a share of, the index of its device on the agent."""
        shares = zip(shares_wanted(self.task), self.indexes) if self.indexes else ()
        return ReadOnly({(<Share?>share).plain.name: index for share, index in shares})

    def __eq__(self, other):
        if type(other) is not Running:
            return NotImplemented
        return fields_of(self) == fields_of(<Running>other)

    def __hash__(self):
        return hash((self.id, self.agent))

    def __repr__(self):
        return reprs.call("Running", *fields_of(self))

    def __reduce__(self):
        return reduced("Running", *fields_of(self))


register("Running", Running)


cdef tuple fields_of(Running running):
    devices = () if running.indexes is None else (dict(running.devices),)
    return (running.id, running.name, running.task, running.agent, running.taken) + devices


cdef tuple indexes_for(object task, object devices):
    cdef tuple shares = shares_wanted(task)
    if shares is None:
        return None
    return tuple([PyNumber_Index(devices[(<Share?>share).plain.name]) for share in shares])


cdef inline Row after_stopping(Row old, Running running):
    cdef Row row = after_freeing(old, running.taken)
    if running.indexes is None:
        return row
    return after_leaving(row, shares_wanted(running.task), running.indexes)


cdef Row recounted(Row old, list tasks):
    """With its use added up afresh from its claims, its open devices and these tasks."""
    cdef list holdings = [claimed_of(old)] + [(<Running?>running).taken for running in tasks]
    cdef Builder builder = Builder()
    cdef wide members = 0
    for devices in (old.devices or {}).values():
        holdings += [(<Device>device).held for device in devices if device is not None]
    for held in holdings:
        builder.add_all(<Resources>held)
        members += member_count(<Resources>held)
    cdef Resources used = <Resources>builder.finish(Resources)
    cdef Row row = changed(old, old.total, used, old.free)
    row.claimed, row.has_doubles = holdings[0], member_count(used) < members
    return with_books(row, row.total, used)


cdef inline str optional_name(object name):
    return optional_text(name, "a task's name")


cdef inline Running new_running(int64_t id, str name, object task, str agent, Resources taken):
    cdef Running running = Running.__new__(Running)
    if name is None:
        name = (<Request>task).name if type(task) is Request else (<TaskBase>task).name
    running.id, running.name, running.task = id, name, task
    running.agent, running.taken = agent, taken
    return running
