# Every change to agents and tasks, and the journal that undoes it.

from resalg._core cimport (
    Py_REFCNT, Request, Resources, add_in_place, copy_with_room, is_quick_in_place, make_room_for,
    subtract_in_place,
)

cdef uint64_t savepoints_opened = 0


@cython.no_gc
cdef class Journal:
    def __cinit__(self):
        self.subjects = Objects()

    def __dealloc__(self):
        PyMem_Free(self.notes)
        PyMem_Free(self.savepoints)

    cdef inline uint64_t savepoint(self) noexcept:
        """The number of the innermost one, or 0. With none open, nothing is noted."""
        return self.savepoints[self.depth - 1].number if self.depth else 0

    cdef inline int reserve(self, Py_ssize_t more) except -1:
        if self.depth and self.subjects.length + more > self.room:
            self.subjects.reserve(more)
            self.notes = <Note*>resized(self.notes, self.subjects.room, sizeof(Note))
            self.room = self.subjects.room

    cdef inline void note(self, Step step, Py_ssize_t slot, subject, int32_t detail) noexcept:
        """There must be room."""
        if self.depth:
            self.notes[self.subjects.length] = Note(step, <int32_t>slot, detail)
            self.subjects.push(subject)

    cdef Py_ssize_t open(self) except -1:
        """Open a savepoint, and return the depth before it."""
        global savepoints_opened
        if self.depth == self.depth_room:
            self.savepoints = <Savepoint*>resized(
                self.savepoints, 2 * self.depth + 2, sizeof(Savepoint)
            )
            self.depth_room = 2 * self.depth + 2
        savepoints_opened += 1
        self.savepoints[self.depth] = Savepoint(savepoints_opened, self.subjects.length)
        self.depth += 1
        return self.depth - 1

    cdef void keep(self, Py_ssize_t depth) noexcept:
        """Close the savepoints from `depth` on. An outer one can still undo their changes."""
        self.depth = depth
        while not depth and self.subjects.length:
            self.subjects.pop()


@cython.no_gc
cdef class Holds:
    def __cinit__(self):
        self.tasks = []


@cython.no_gc
cdef class Store:
    def __cinit__(self, Agents agents not None, Conventions conventions not None):
        self.agents, self.tasks, self.journal = agents, Tasks(), Journal()
        self.excluded, self.known_attributes, self.next_task_id = {}, frozenset(), 1
        self.conventions = conventions

    cdef void tell_caches(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) noexcept:
        if self.accounts is not None and old.total is not new.total:
            self.accounts.has_old_totals = True
        try:
            if self.derived is not None:
                self.derived.follow_row(slot, old, new, may_have_grown)
        except MemoryError:
            self.derived = None

    cdef void write(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) noexcept:
        """`old` is from `row_at`, and the journal has room."""
        self.replace_row(slot, old, new)
        self.tell_caches(slot, old, new, may_have_grown)

    cdef inline void replace_row(self, Py_ssize_t slot, Row old, Row new) noexcept:
        cdef uint64_t savepoint = self.journal.savepoint()
        if old.marks.savepoint != savepoint:  # else the journal has an older row to go back to
            self.journal.note(
                ROW_TOUCHED if self.agents.is_untouched(slot) else ROW_REPLACED, slot, old, 0
            )
        if new is VACANT:
            self.agents.vacated.insert(slot)
        else:
            new.marks.savepoint = savepoint
        self.agents.set_row(slot, new)

    cdef inline int commit(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1:
        self.journal.reserve(1)
        self.write(slot, old, new, may_have_grown)

    cdef int add(self, str agent_id, Row row) except -1:
        cdef Py_ssize_t slot = self.agents.slots()
        if self.agents.find(agent_id) >= 0:
            raise ResourceError(f"the agent {shown(agent_id)} is already in the cluster")
        if slot >= MAX_SLOTS:
            raise LimitExceeded(f"a cluster may have {MAX_SLOTS:,} agents")
        self.agents.rows.reserve(1)
        self.agents.ids.reserve(1)
        self.journal.reserve(2)
        why = self.excluded.get(agent_id)
        if why is not None:
            self.journal.note(EXCLUSION_ENDED, slot, (agent_id, why), 0)
            self.excluded[agent_id] = None
        self.journal.note(SLOT_ADDED, slot, None, self.agents.ids.push(agent_id))
        row.marks.savepoint = self.journal.savepoint()
        self.agents.set_row(slot, row)
        self.tell_caches(slot, VACANT, row, True)

    cdef int remove(self, Py_ssize_t slot) except -1:
        cdef Row old = self.agents.row_at(slot)
        self.journal.reserve(1 + len(self.tasks.on(slot)))
        self.agents.vacated.reserve(1)
        while self.tasks.first_on(slot) >= 0:
            self.end_task(self.tasks.first_on(slot))
        self.write(slot, old, VACANT, False)

    cdef Running start(
        self, Py_ssize_t slot, Row old, Row new, task, str name, Resources taken, Account account,
        tuple keys,
    ):
        extras = extras_of(None if account is None else account.path, keys)
        cdef Running running = self.new_task(slot, task, name, taken, extras)
        self.begin_task(slot, running)
        self.write(slot, old, new, False)
        return running

    cdef inline Running new_task(self, Py_ssize_t slot, task, str name, Resources taken, extras):
        """With room for it, and for a change to its row."""
        self.tasks.reserve(slot)
        self.journal.reserve(2)
        return new_running(self.next_task_id, name, task, self.agents.ids.at(slot), taken, extras)

    cdef inline void begin_task(self, Py_ssize_t slot, Running running) noexcept:
        self.next_task_id += 1
        running.likely_record, running.likely_slot = self.tasks.spare, <int32_t>slot
        self.journal.note(TASK_STARTED, slot, running, 0)
        self.add_task(slot, running, 1)

    # Changes in place. They are for simple books, and for pieces that are `is_quick_in_place`.

    cdef inline Row own_row(self, Py_ssize_t slot, Resources pieces):
        """The slot's row, ready for the pieces to come or go. The books stay as they are.

        Nothing else can see it or what is free on it: no copy, no user and no rollback. Reference
        counts show that, so a caller that holds either of them only causes a needless copy.
        """
        cdef PyObject* held = self.agents.rows.items[slot]
        if Py_REFCNT(held) > 1 or self.agents.is_untouched(slot):
            self.copy_row(slot)
        elif self.journal.depth and (<Row>held).marks.savepoint != self.journal.savepoint():
            self.copy_row(slot)
        cdef Row row = <Row>self.agents.rows.items[slot]
        if Py_REFCNT(<PyObject*>row.free) > 1 or not row.marks.has_room:
            row.free, row.marks.has_room = copy_with_room(row.free, row.total.length), True
        make_room_for(row.free, pieces)
        return row

    cdef int copy_row(self, Py_ssize_t slot) except -1:
        cdef Row old = self.agents.row_at(slot), new = changed(old, old.total, old.used, old.free)
        self.journal.reserve(1)
        self.replace_row(slot, old, new)

    cdef inline void move_pieces(
        self, Py_ssize_t slot, Row row, Resources pieces, int sign
    ) noexcept:
        """Into use, or with a sign of -1 out of it. The row is from `own_row`."""
        if sign > 0:
            subtract_in_place(row.free, pieces)
        else:
            add_in_place(row.free, pieces)
        try:
            if self.derived is not None:
                self.derived.follow_pieces(slot, pieces, sign)
        except MemoryError:
            self.derived = None

    cdef Running start_in_place(
        self, Py_ssize_t slot, task, str name, Resources taken, Account account
    ):
        cdef Row row = self.own_row(slot, taken)
        if row.claimed is None:
            row.claimed = used_of(row) or NOTHING
        path = None if account is None else account.path
        cdef Running running = self.new_task(slot, task, name, taken, path)
        self.begin_task(slot, running)
        self.move_pieces(slot, row, taken, 1)
        return running

    cdef int claim_in_place(self, Py_ssize_t slot, Resources taken) except -1:
        cdef Row row = self.own_row(slot, taken)
        row.claimed = None if self.tasks.first_on(slot) < 0 else plus(row.claimed, taken)
        self.move_pieces(slot, row, taken, 1)

    cdef int stop(self, int32_t record) except -1:
        cdef Py_ssize_t slot = self.tasks.records[record].slot
        cdef Running running = self.tasks.at(record)
        cdef Row old, new
        if device_keys(running) is None and self.agents.has_simple_books(slot):
            if is_quick_in_place(running.taken):
                new = self.own_row(slot, running.taken)
                self.journal.reserve(1)
                self.end_task(record)
                self.move_pieces(slot, new, running.taken, -1)
                return 0
        old = self.agents.row_at(slot)
        new = after_stopping(old, running)
        if new.marks.has_doubles:
            new = recounted(new, [other for other in self.tasks.on(slot) if other is not running])
        self.journal.reserve(2)
        self.end_task(record)
        self.write(slot, old, new, True)

    cdef int release(self, Py_ssize_t slot, Resources freed) except -1:
        cdef Row old = self.agents.row_at(slot), new = after_releasing(old, freed)
        if new.marks.has_doubles:
            new = recounted(new, self.tasks.on(slot))
        return self.commit(slot, old, new, True)

    cdef int exchange(self, int32_t record, task) except -1:
        """Put another task with the same shares in one's place. Only within a savepoint."""
        cdef Running old = self.tasks.at(record)
        cdef Py_ssize_t slot = self.tasks.records[record].slot
        cdef Row row = self.agents.row_at(slot)
        # The caches that go by an agent's tasks look again only at a row that was written.
        cdef Row same = changed(row, row.total, row.used, row.free)
        if len(shares_wanted(old.task) or ()) != len(shares_wanted(task) or ()):
            raise ValueError("a task can be exchanged only for one with the same shares")
        account = None if account_of(old) is None else self.accounts.find(account_of(old))
        self.start(slot, row, same, task, old.name, old.taken, account, device_keys(old))
        self.journal.reserve(1)
        self.end_task(record)

    cdef inline void end_task(self, int32_t record) noexcept:
        self.journal.note(TASK_STOPPED, self.tasks.records[record].slot, self.tasks.at(record), 0)
        self.remove_task(record, 0)

    cdef inline void add_task(self, Py_ssize_t slot, Running running, int starts) noexcept:
        """`starts` is 1 for a new task; in `remove_task` it is -1 for one that is undone."""
        self.tasks.add(slot, running)
        if self.accounts is not None:
            self.accounts.follow(slot, running, 1, starts)
        if self.derived is not None:
            self.derived.follow_task(slot, running.task, True, self.tasks)

    cdef inline void remove_task(self, int32_t record, int starts) noexcept:
        cdef Py_ssize_t slot = self.tasks.records[record].slot
        if self.accounts is not None:
            self.accounts.follow(slot, self.tasks.at(record), -1, starts)
        if self.derived is not None:
            self.derived.follow_task(slot, self.tasks.at(record).task, False, self.tasks)
        self.tasks.remove(record)

    cdef int enrol(self, Py_ssize_t slot, Running running) except -1:
        """Record a task that the agent's row already counts. Only while a store is being built."""
        if type(running.task) is not Request and (<TaskBase>running.task)._facts.is_hold:
            self.holds = self.holds or Holds()
            self.holds.tasks.append(running)
        self.tasks.reserve(slot)
        running.likely_record, running.likely_slot = self.tasks.spare, <int32_t>slot
        self.add_task(slot, running, 0)

    cdef void roll_back(self, Py_ssize_t depth) noexcept:
        """Undo everything since the savepoint that `journal.open` returned this depth for."""
        cdef Objects subjects = self.journal.subjects
        while subjects.length > self.journal.savepoints[depth].length:
            self.undo(
                self.journal.notes[subjects.length - 1], <object>subjects.items[subjects.length - 1]
            )
            subjects.pop()
        self.journal.depth = depth

    cdef void undo(self, Note note, object subject) noexcept:
        cdef Row current
        if note.step == TASK_STARTED:
            self.remove_task(self.tasks.record_of(<Running>subject), -1)
        elif note.step == TASK_STOPPED:
            self.add_task(note.slot, <Running>subject, 0)
        elif note.step == EXCLUSION_ENDED:  # the key is still there, so this allocates nothing
            self.excluded[(<tuple>subject)[0]] = (<tuple>subject)[1]
        elif note.step == ACCOUNT_ADDED:
            self.accounts.detach(<Account>subject, note.detail)
        elif note.step == ACCOUNT_REMOVED:
            self.accounts.attach(<Account>subject)
            self.accounts.has_old_totals = True
        elif note.step == ACCOUNT_SET:
            self.accounts.configure(<Account>(<tuple>subject)[0], <tuple>(<tuple>subject)[1])
        else:
            current = <Row>self.agents.rows.items[note.slot]
            if current is VACANT:
                self.agents.vacated.remove(note.slot)
            self.agents.set_row(note.slot, <Row>subject if note.step == ROW_REPLACED else None)
            if note.step == SLOT_ADDED:
                self.agents.rows.pop()
                self.agents.ids.pop(note.detail)
            self.tell_caches(note.slot, current, VACANT if subject is None else <Row>subject, True)

    cdef dict exclusions(self):
        return {agent_id: why for agent_id, why in self.excluded.items() if why is not None}
