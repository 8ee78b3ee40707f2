# The tasks that run: their handles, and the table of them.

from resalg._core cimport Request, Resources, as_resources, exact_text


@cython.no_gc
cdef class Extras:
    pass


@cython.no_gc
@cython.freelist(8)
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


cdef tuple device_keys_from(object task, object devices):
    cdef tuple shares = shares_wanted(task)
    if shares is None:
        return None
    keys = [devices[(<Share?>share).plain.name] for share in shares]
    return tuple([key if type(key) is str else PyNumber_Index(key) for key in keys])


cdef Row after_stopping(Row old, Running running):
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


cdef str optional_name(object name):
    return optional_text(name, "a task's name")


cdef Running new_running(int64_t id, str name, task, str agent, Resources taken, extras):
    cdef Running running = Running.__new__(Running)
    if name is None:
        name = (<Request>task).name if type(task) is Request else (<TaskBase>task).name
    running.id, running.name, running.task = id, name, task
    running.agent, running.taken, running.extras = agent, taken, extras
    return running


@cython.no_gc
cdef class Tasks:
    def __cinit__(self):
        self.first, self.spare = Ints(), -1

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.room):
            Py_XDECREF(self.records[i].running)
        PyMem_Free(self.records)
        PyMem_Free(self.buckets)

    cdef inline int32_t find(self, int64_t id) noexcept:
        """A record, or -1."""
        cdef int32_t record = self.bucket_of(id)[0] if self.count else -1
        while record >= 0 and (<Running>self.records[record].running).id != id:
            record = self.records[record].chain
        return record

    cdef void correct_guesses(self) noexcept:
        cdef Py_ssize_t i
        for i in range(self.room):
            if self.records[i].running != NULL:
                (<Running>self.records[i].running).likely_record = <int32_t>i
                (<Running>self.records[i].running).likely_slot = self.records[i].slot

    cdef inline int reserve(self, Py_ssize_t slot) except -1:
        """Make room for one more task in a slot."""
        if slot >= self.first.length:
            self.first.pad(slot + 1, -1)
        return self.grow() if self.spare < 0 else 0

    cdef int grow(self) except -1:
        cdef Py_ssize_t room = with_headroom(self.room), i
        if room > MAX_SLOTS:
            raise LimitExceeded(f"a cluster may run {MAX_SLOTS:,} tasks")
        if room > self.bucket_mask + 1:
            self.rehash(max(2 * (self.bucket_mask + 1), 16))
        self.records = <Record*>resized(self.records, room, sizeof(Record))
        for i in reversed(range(self.room, room)):
            self.records[i] = Record(NULL, -1, -1, -1, self.spare)
            self.spare = <int32_t>i
        self.room = room

    cdef int rehash(self, Py_ssize_t bucket_count) except -1:
        """Every record must be in use."""
        cdef Py_ssize_t i
        self.buckets = <int32_t*>resized(self.buckets, bucket_count, sizeof(int32_t))
        self.bucket_mask = bucket_count - 1
        memset(self.buckets, 0xFF, bucket_count * sizeof(int32_t))
        for i in range(self.room):
            self.chain_in(<int32_t>i)

    cdef inline void chain_in(self, int32_t record) noexcept:
        cdef int32_t* bucket = self.bucket_of((<Running>self.records[record].running).id)
        self.records[record].chain, bucket[0] = bucket[0], record

    cdef void add(self, Py_ssize_t slot, Running running) noexcept:
        """There must be room."""
        cdef int32_t record = self.spare, following = self.first.items[slot]
        self.spare = self.records[record].chain
        Py_INCREF(<PyObject*>running)
        self.records[record] = Record(<PyObject*>running, <int32_t>slot, -1, following, -1)
        if following >= 0:
            self.records[following].previous = record
        self.first.items[slot] = record
        self.chain_in(record)
        self.count += 1
        self.imposing += imposes(running.task)

    cdef void remove(self, int32_t record) noexcept:
        cdef Record old = self.records[record]
        cdef int32_t* link = self.bucket_of((<Running>old.running).id)
        while link[0] != record:
            link = &self.records[link[0]].chain
        link[0] = old.chain
        if old.previous >= 0:
            self.records[old.previous].next = old.next
        else:
            self.first.items[old.slot] = old.next
        if old.next >= 0:
            self.records[old.next].previous = old.previous
        self.records[record].running, self.records[record].chain = NULL, self.spare
        self.spare = record
        self.count -= 1
        self.imposing -= imposes((<Running>old.running).task)
        Py_XDECREF(old.running)

    cdef list on(self, Py_ssize_t slot):
        """In no particular order."""
        cdef list found = []
        cdef int32_t record = self.first_on(slot)
        while record >= 0:
            found.append(self.at(record))
            record = self.records[record].next
        return found

    cdef list everywhere(self):
        cdef Py_ssize_t i
        return [self.at(i) for i in range(self.room) if self.records[i].running != NULL]

    cdef Tasks subset(self, Ints slots):
        """The tasks of some slots, each of which becomes its index in `slots`."""
        cdef Tasks part = Tasks()
        cdef Py_ssize_t i
        cdef int32_t record
        if not self.count:
            return part
        for i in range(slots.length):
            record = self.first_on(slots.items[i])
            while record >= 0:
                part.reserve(i)
                part.add(i, self.at(record))
                record = self.records[record].next
        return part


cdef int64_t id_of(object running) except? -1:
    if type(running) is Running:
        return (<Running>running).id
    if isinstance(running, bool) or not PyIndex_Check(running):
        raise wrong_type("what is stopped", "a Running or its id", running)
    number = PyNumber_Index(running)
    if number < 0 or number > INT64_MAX:
        raise KeyError(running)
    return number


cdef int32_t checked_record(Tasks tasks, int64_t task_id, object running) except -1:
    """A copy or a pickle issues the same ids as its original, so a handle must match in full."""
    cdef int32_t record = tasks.find(task_id)
    if record < 0:
        raise KeyError(task_id)
    cdef Running ours = tasks.at(record)
    if ours is not running and type(running) is Running:
        # Not by its devices: a handle from format 3 has an index where its cluster has a member.
        is_alike = fields_of(ours)[:5] == fields_of(<Running>running)[:5]
        if not is_alike or account_of(ours) != account_of(<Running>running):
            raise KeyError(f"{task_id} is another task in this cluster")
    return record


cdef list handles_or_ids(object given):
    """Checked, so that none of the caller's code runs when they are looked up."""
    return [each if type(each) is Running else id_of(each) for each in given]


cdef list own_handles(Tasks tasks, list given):
    return [tasks.at(checked_record(tasks, id_of(each), each)) for each in given]
