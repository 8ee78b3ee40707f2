# The event loop of a replay. docs/replay.md has the rules.


cdef enum Backfill:
    NO_BACKFILL
    EASY
    SHORTEST_FIRST
    GREEDY


@cython.final
cdef class Loop:
    cdef Jobs jobs
    cdef Floor floor
    cdef Backlog backlog
    cdef Forecast forecast  # None unless the head gets a promise
    cdef Backfill backfill
    cdef dict lines  # with fair order, by the account's path; else None
    cdef Ints turns  # with fair order, each line's place in it while a pass backfills
    cdef double now
    cdef double* starts
    cdef list bookings  # by job: a list while it runs, and else None
    cdef Heap ends  # by time, and then in the order of starting
    cdef Heap expiries  # of the jobs that run to their estimate
    cdef int32_t started

    # The last promise, and what it was made for:
    cdef double promise
    cdef JobShape promised_to
    cdef int64_t promised_at  # the floor's version
    cdef int64_t promise_version  # changes with the promise or the floor

    cdef int run(self, object report) except -1
    cdef int arrive(self, int32_t job) except -1
    cdef int end(self, int32_t job) except -1
    cdef int start(self, int32_t job) except -1
    cdef int note_line(self, JobShape shape) except -1
    cdef inline int32_t head(self) except -1
    cdef int start_waiting(self, int32_t job) except -1
    cdef int make_a_pass(self) except -1
    cdef int fill_in_behind(self, int32_t head) except -1
    cdef int prepare_to_fill(self, JobShape head) except -1
    cdef inline bint is_tried_before(self, int32_t job, int32_t other) noexcept
    cdef inline Py_ssize_t first_after(self, JobShape shape, int32_t job) noexcept
    cdef inline int32_t candidate(
        self, JobShape shape, int32_t head, int32_t last, int32_t best
    ) except -2
