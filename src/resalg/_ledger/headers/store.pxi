# Journal: what to undo, back to each open savepoint. Store writes it and plays it back.


cdef enum Step:
    ROW_REPLACED  # `subject` is the row that was there
    ROW_TOUCHED  # the same, but the table described it
    SLOT_ADDED  # `detail` is for Ids.pop
    TASK_STARTED  # `subject` is the Running, here and next
    TASK_STOPPED
    EXCLUSION_ENDED  # `subject` is (id, why)
    ACCOUNT_ADDED  # `subject` is the Account, here and next; `detail` is whether it had a key
    ACCOUNT_REMOVED
    ACCOUNT_SET  # `subject` is (the Account, its settings before)


cdef struct Note:
    Step step
    int32_t slot
    int32_t detail


cdef struct Savepoint:
    uint64_t number  # unique in the process, since copies of a cluster share rows
    Py_ssize_t length  # of the journal when it was opened


@cython.final
cdef class Journal:
    cdef Note* notes  # owned, and as long as `subjects`
    cdef Objects subjects
    cdef Py_ssize_t room
    cdef Savepoint* savepoints  # owned
    cdef Py_ssize_t depth
    cdef Py_ssize_t depth_room

    cdef inline uint64_t savepoint(self) noexcept
    cdef inline int reserve(self, Py_ssize_t more) except -1
    cdef inline void note(self, Step step, Py_ssize_t slot, subject, int32_t detail) noexcept
    cdef Py_ssize_t open(self) except -1
    cdef void keep(self, Py_ssize_t depth) noexcept


@cython.final
cdef class Holds:
    # The holds that a store was built with, whether or not they still run. Copies share it.

    cdef list tasks
    cdef object index  # the scheduler's, or None


# Store: the only thing that changes agents and tasks. Not locked.
#
# Each change first does all that can fail, and then calls only methods that can't. Nothing in
# between lets another thread run, so a fork never sees half a change.


@cython.final
cdef class Store:
    cdef Agents agents
    cdef Tasks tasks
    cdef int64_t next_task_id  # no rollback lowers it
    cdef dict excluded  # agents left out: id to (reason, attributes), or to None once it is added
    cdef frozenset known_attributes  # those of the cluster that this is a selection of
    cdef Holds holds  # None if it has never had any
    cdef AccountBook accounts  # None until one is named
    cdef Conventions conventions
    cdef Journal journal
    cdef Caches derived  # None until needed

    cdef inline Caches caches(self):
        if self.derived is None:
            self.derived = Caches(self.agents)
        return self.derived

    cdef inline bint starts_may_free_room(self) noexcept:
        """A start can end a hold. Then counting what is free gives no bound on what can start."""
        return self.holds is not None

    cdef void tell_caches(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) noexcept
    cdef void write(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) noexcept
    cdef inline void replace_row(self, Py_ssize_t slot, Row old, Row new) noexcept
    cdef inline int commit(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1
    cdef int add(self, str agent_id, Row row) except -1
    cdef int remove(self, Py_ssize_t slot) except -1
    cdef Running start(
        self, Py_ssize_t slot, Row old, Row new, task, str name, Resources taken, Account account,
        tuple keys,
    )
    cdef inline Row own_row(self, Py_ssize_t slot, Resources pieces)
    cdef int copy_row(self, Py_ssize_t slot) except -1
    cdef inline void move_pieces(
        self, Py_ssize_t slot, Row row, Resources pieces, int sign
    ) noexcept
    cdef inline Running new_task(self, Py_ssize_t slot, task, str name, Resources taken, extras)
    cdef inline void begin_task(self, Py_ssize_t slot, Running running) noexcept
    cdef Running start_in_place(
        self, Py_ssize_t slot, task, str name, Resources taken, Account account
    )
    cdef int claim_in_place(self, Py_ssize_t slot, Resources taken) except -1
    cdef int stop(self, int32_t record) except -1
    cdef int release(self, Py_ssize_t slot, Resources freed) except -1
    cdef int exchange(self, int32_t record, task) except -1
    cdef inline void end_task(self, int32_t record) noexcept
    cdef inline void add_task(self, Py_ssize_t slot, Running running, int starts) noexcept
    cdef inline void remove_task(self, int32_t record, int starts) noexcept
    cdef int enrol(self, Py_ssize_t slot, Running running) except -1
    cdef void roll_back(self, Py_ssize_t depth) noexcept
    cdef void undo(self, Note note, object subject) noexcept
    cdef dict exclusions(self)


# From exports.pxi:
cdef Quantities available_to(Agents agents, str role)
cdef tuple ids_in(Store store)
cdef object free_by_slot(Store store, Kind plain)
cdef dict agent_columns(Store store)
cdef object device_table(Store store, Kind plain)
cdef Store copy_of_store(Store store)
cdef frozenset attributes_to_remember(Store store)
cdef int check_attribute(Store store, str name) except -1
cdef Store having_attributes(Store store, list pairs)
cdef Store without_agents(Store store, set gone)
cdef dict groups_by(Store store, str name)


# From pickling.pxi:
cdef dict state_of(Store store)
cdef Store store_from_state(dict state)
