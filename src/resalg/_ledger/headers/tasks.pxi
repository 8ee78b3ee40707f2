# Conventions: what a cluster adds to every request.
#
# A name may be the sum of *parts*, as `gpus` is of each maker's. Agents list the sum and its parts.
# Taking a part takes from the sum too, and taking from the sum draws on the parts in order of name.


@cython.final
cdef class Conventions:
    cdef Request per_task
    cdef Kind sum_name  # the name that has parts, or None
    cdef tuple parts  # their plain kinds, in order of name
    cdef tuple omissions  # what a reader that keeps only sums didn't record

    cdef dict state(self)

    cdef inline Request completed(self, Request request):
        if self.per_task is not None:
            request = with_defaults(request, self.per_task)
        return request if self.sum_name is None else self.with_the_sum(request)

    cdef Request with_the_sum(self, Request request)
    cdef int check_shares(self, Request completed, tuple shares) except -1
    cdef tuple names_charged_for(self, Kind shared)
    cdef wide uncovered(self, Packed held) noexcept
    cdef Resources with_sum_covered(self, Resources total)

    cdef inline bint draws_on_parts(self, Resources taken) noexcept:
        return self.sum_name is not None and self.uncovered(taken) > 0

    cdef Resources parts_behind(self, Resources taken, Resources rest)


# TaskBase: a Task as the engine reads it. _api/task.py has its constructor.


cdef class TaskBase:
    # `_prepare` fills it in once. After that, only what is worked out on first use changes.

    cdef readonly Request request  # None until it is prepared
    cdef readonly str name
    cdef readonly str namespace
    cdef readonly str owner
    cdef readonly int64_t priority
    cdef readonly tuple rules  # as the user gave them
    cdef dict label_dict
    cdef readonly object _facts
    cdef readonly tuple _selector  # or None
    cdef readonly tuple _tolerations
    cdef readonly tuple _bound_rules  # `rules` as BoundRules, which the scheduler enforces
    cdef readonly object _shares  # this and the next are None if it has no share
    cdef tuple wanted_shares  # of Share
    cdef Needs needs  # None if it has no share and no `within`
    cdef bint is_plain  # it has no selector, toleration, volume, rule or needs
    cdef bint imposes  # one of its rules binds other tasks

    # Worked out on first use:
    cdef Py_hash_t hash  # 0 until then
    cdef object known_peer  # the scheduler's
    cdef Request completed  # the request, with the wants that `completed_by` adds
    cdef Conventions completed_by

    @cython.final
    cdef tuple likeness(self)

    @cython.final
    cdef tuple identity(self)


@cython.final
cdef class Extras:
    cdef str account
    cdef tuple keys  # the device of each of the task's shares


@cython.final
cdef class Running:
    cdef readonly int64_t id
    cdef readonly str name
    cdef readonly object task
    cdef readonly str agent
    cdef readonly Resources taken
    cdef object extras  # None, its account's path, or Extras; most tasks need no memory for these
    # Where the store that started it put it. Copies share handles, so these are only guesses;
    # but a simulation's slots are exact, since no agent comes or goes there.
    cdef int32_t likely_record
    cdef int32_t likely_slot


# Tasks: what runs, by id and by agent. Only Store changes it.
#
# Dicts would take several times the memory, and could fail to put a task back in a rollback.


cdef struct Record:
    PyObject* running  # owned; NULL if the record is spare
    int32_t slot
    int32_t previous  # this and `next` link the agent's records; -1 ends a list
    int32_t next
    int32_t chain  # the next in its bucket, or the next spare


@cython.final
cdef class Tasks:
    cdef Record* records  # owned. It never shrinks, so a record that was freed can be had again.
    cdef Py_ssize_t room
    cdef Py_ssize_t count
    cdef Py_ssize_t imposing  # how many have a rule that binds other tasks
    cdef int32_t spare
    cdef int32_t* buckets  # owned: the first record for each id modulo their number, a power of 2
    cdef int64_t bucket_mask
    cdef Ints first  # each slot's first record; it may be shorter than the slots

    cdef inline Running at(self, Py_ssize_t record):
        return <Running>self.records[record].running

    cdef inline int32_t first_on(self, Py_ssize_t slot) noexcept:
        return self.first.items[slot] if slot < self.first.length else -1

    cdef inline int32_t* bucket_of(self, int64_t id) noexcept:
        return self.buckets + (id & self.bucket_mask)

    cdef inline int32_t find(self, int64_t id) noexcept

    cdef inline int32_t record_of(self, Running running) noexcept:
        """Of the task with its id, or -1."""
        return self.find(running.id)

    cdef inline Py_ssize_t slot_of(self, Running running) noexcept:
        return self.records[self.record_of(running)].slot

    cdef void correct_guesses(self) noexcept
    cdef inline int reserve(self, Py_ssize_t slot) except -1
    cdef int grow(self) except -1
    cdef int rehash(self, Py_ssize_t bucket_count) except -1
    cdef inline void chain_in(self, int32_t record) noexcept
    cdef void add(self, Py_ssize_t slot, Running running) noexcept
    cdef void remove(self, int32_t record) noexcept
    cdef list on(self, Py_ssize_t slot)
    cdef list everywhere(self)
    cdef Tasks subset(self, Ints slots)


# From task.pxi:
cdef object checked_task(object task, str what)
cdef dict amounts_wanted(Request request)
cdef dict shares_by_name(object task)
cdef Request so_much_of(Request request, Want want, wide amount)
cdef bint counts_by_agent(Request request) except -1
cdef tuple names_asked_by(Conventions conventions, object task, Request completed)


cdef inline int64_t priority_of(object task) noexcept:
    return 0 if type(task) is Request else (<TaskBase>task).priority


cdef inline tuple shares_wanted(object task):
    return None if type(task) is Request else (<TaskBase>task).wanted_shares


cdef inline Needs needs_of(object task):
    return None if type(task) is Request else (<TaskBase>task).needs


# From running.pxi:
cdef Row after_stopping(Row old, Running running)
cdef Row recounted(Row old, list tasks, Resources more=*)
cdef str optional_name(object name)
cdef Running new_running(int64_t id, str name, task, str agent, Resources taken, extras)
cdef int64_t id_of(object running) except? -1
cdef int32_t checked_record(Tasks tasks, int64_t task_id, object running) except -1
cdef list handles_or_ids(object given)
cdef list own_handles(Tasks tasks, list given)


cdef inline tuple device_keys(Running running):
    """None if the task has no share."""
    return (<Extras>running.extras).keys if type(running.extras) is Extras else None
