# Running: the handle of a task that runs.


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
    # but they are exact for a replay's bookings, whose store is never copied.
    cdef int32_t likely_record
    cdef int32_t likely_slot
