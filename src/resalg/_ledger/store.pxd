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

    cdef inline Caches caches(self)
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
