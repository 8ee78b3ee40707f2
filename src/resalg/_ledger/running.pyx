# Implements running.pxd.


@cython.final
@cython.no_gc
@cython.internal
cdef class Extras:
    pass


@cython.final
@cython.no_gc
cdef class Running:
    """A task on an agent, from `Cluster.start` or `place`. Pass it, or its `id`, to `stop`.

    `task` is the Task or Request that was started, and `taken` has its real ports and roles.
    """

    def __init__(self, id, name, task, agent, taken, devices=None, account=None):
        if self.task is not None:
            raise TypeError("a Running can't be changed")
        self.id, self.name = id, optional_name(name)
        self.agent, self.taken = exact_text(agent, "an agent's id"), as_resources(taken, "taken")
        indexes = indexes_for(checked_task(task, "task"), devices)
        self.extras = extras_of(optional_text(account, "an account"), indexes)
        self.task = task

    @property
    def account(self):
        """The path of the account that it was started for, or None."""
        return account_of(self)

    @property
    def devices(self):
        """For each name that the task has a share of, the index of its device on the agent."""
        indexes = indexes_of_devices(self)
        shares = zip(shares_wanted(self.task), indexes) if indexes else ()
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
    cdef tuple fields = (running.id, running.name, running.task, running.agent, running.taken)
    devices = None if indexes_of_devices(running) is None else dict(running.devices)
    if account_of(running) is not None:
        return fields + (devices, account_of(running))
    return fields if devices is None else fields + (devices,)


cdef inline object extras_of(str account, tuple indexes):
    if indexes is None:
        return account
    cdef Extras extras = Extras.__new__(Extras)
    extras.account, extras.indexes = account, indexes
    return extras


cdef inline str account_of(Running running):
    if type(running.extras) is Extras:
        return (<Extras>running.extras).account
    return <str>running.extras


cdef inline tuple indexes_of_devices(Running running):
    """None if the task has no share."""
    return (<Extras>running.extras).indexes if type(running.extras) is Extras else None


cdef tuple indexes_for(object task, object devices):
    cdef tuple shares = shares_wanted(task)
    if shares is None:
        return None
    return tuple([PyNumber_Index(devices[(<Share?>share).plain.name]) for share in shares])


cdef inline Row after_stopping(Row old, Running running):
    cdef Row row = after_freeing(old, running.taken)
    if indexes_of_devices(running) is None:
        return row
    return after_leaving(row, shares_wanted(running.task), indexes_of_devices(running))


cdef Row recounted(Row old, list tasks):
    """With its use added up afresh from its claims, its open devices and these tasks."""
    cdef list holdings = [(<Running?>running).taken for running in tasks]
    cdef Row row = changed(old, old.total, claimed_of(old), old.free)
    row.marks.has_doubles = False
    for devices in (old.devices or {}).values():
        holdings += [(<Device>device).held for device in devices if device is not None]
    return after_adopting(row, holdings)


cdef inline str optional_name(object name):
    return optional_text(name, "a task's name")


cdef inline Running new_running(int64_t id, str name, task, str agent, Resources taken, extras):
    cdef Running running = Running.__new__(Running)
    if name is None:
        name = (<Request>task).name if type(task) is Request else (<TaskBase>task).name
    running.id, running.name, running.task = id, name, task
    running.agent, running.taken, running.extras = agent, taken, extras
    return running
