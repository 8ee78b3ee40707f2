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

    cdef inline Running at(self, Py_ssize_t record)
    cdef inline int32_t first_on(self, Py_ssize_t slot) noexcept
    cdef inline int32_t* bucket_of(self, int64_t id) noexcept
    cdef inline int32_t find(self, int64_t id) noexcept
    cdef inline int32_t record_of(self, Running running) noexcept
    cdef inline Py_ssize_t slot_of(self, Running running) noexcept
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
