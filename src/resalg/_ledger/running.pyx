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
        keys = device_keys_from(checked_task(task, "task"), devices)
        self.extras = extras_of(optional_text(account, "an account"), keys)
        self.task = task

    @property
    def account(self):
        """The path of the account that it was started for, or None."""
        return account_of(self)

    @property
    def devices(self):
        """For each name that the task has a share of, its device: a member, or an index."""
        keys = device_keys(self)
        shares = zip(shares_wanted(self.task), keys) if keys else ()
        return ReadOnly({(<Share?>share).plain.name: key for share, key in shares})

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
    devices = None if device_keys(running) is None else dict(running.devices)
    if account_of(running) is not None:
        return fields + (devices, account_of(running))
    return fields if devices is None else fields + (devices,)


cdef inline object extras_of(str account, tuple keys):
    if keys is None:
        return account
    cdef Extras extras = Extras.__new__(Extras)
    extras.account, extras.keys = account, keys
    return extras


cdef inline str account_of(Running running):
    if type(running.extras) is Extras:
        return (<Extras>running.extras).account
    return <str>running.extras


cdef inline tuple device_keys(Running running):
    """None if the task has no share."""
    return (<Extras>running.extras).keys if type(running.extras) is Extras else None


cdef tuple device_keys_from(object task, object devices):
    cdef tuple shares = shares_wanted(task)
    if shares is None:
        return None
    keys = [devices[(<Share?>share).plain.name] for share in shares]
    return tuple([key if type(key) is str else PyNumber_Index(key) for key in keys])


cdef inline Row after_stopping(Row old, Running running):
    cdef Row row = after_freeing(old, running.taken)
    if device_keys(running) is None:
        return row
    return after_leaving(row, shares_wanted(running.task), device_keys(running))


cdef Row recounted(Row old, list tasks, Resources more=NOTHING):
    """With its use added up afresh from its claims, its open devices, these tasks and `more`."""
    cdef list holdings = [(<Running?>running).taken for running in tasks] + [more]
    cdef Row row = changed(old, old.total, claimed_of(old), old.free)
    row.marks.has_doubles = False
    if all_devices(old):
        mark_doubled(row, holdings + [claimed_of(old)])
    for devices in all_devices(old).values():
        holdings += [(<Device>device).held for device in devices.values()]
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
