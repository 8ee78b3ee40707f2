# Running: the handle of a task that runs.


@cython.final
cdef class Running:
    cdef readonly int64_t id
    cdef readonly str name
    cdef readonly object task
    cdef readonly str agent
    cdef readonly Resources taken
    cdef tuple indexes  # the device of each of the task's shares; None if it has none
    # Where the store that started it put it. Copies share handles, so these are only guesses.
    cdef int32_t likely_record
    cdef int32_t likely_slot
