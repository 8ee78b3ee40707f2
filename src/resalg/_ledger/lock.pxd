# The lock that makes each call on a cluster atomic.


cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)
    void PyThread_release_lock(PyThread_type_lock)
    unsigned long PyThread_get_thread_ident()
    enum:
        PY_LOCK_ACQUIRED


@cython.final
cdef class Guard:
    # A store behind a lock: `with guard as store`. A trial holds the lock between calls too.
    #
    # Unlike threading.Lock, it survives a fork while held, and turns re-entry into an error.
    #
    # The GIL guards these fields, so a thread that finds it free only has to write its name. The
    # system's lock is used just when somebody must wait, who first locks it for the owner.

    cdef Store store  # replaced by a copy when gaps are closed
    cdef PyThread_type_lock handle
    cdef bint is_handle_locked  # so the owner must release it
    cdef Py_ssize_t waiters
    cdef unsigned long owner  # 0 while it is free
    cdef Py_ssize_t trials  # the owner's open ones
    cdef bint is_in_call
    # If an open trial began in a coroutine: that one's frame, and how many trials were open before.
    cdef object coroutine
    cdef Py_ssize_t trials_before_coroutine
    cdef list late_stops  # the handles or ids that were stopped from inside a call; or None
    cdef unsigned long forks_seen
    cdef Py_ssize_t gaps_paid_for  # questions that had to leave vacant slots out of their answers

    cdef int renew(self) except -1
    cdef inline Store acquire(self)
    cdef inline int lock(self) except -1
    cdef int tidy_up(self) except -1
    cdef inline bint is_reentered(self) noexcept
    cdef int stop_later(self, list handles) except -1
    cdef int wait(self) except -1
    cdef int refuse_other_coroutines(self) except -1
    cdef void count_trials(self) noexcept
    cdef bint is_in_own_trial(self) noexcept
    cdef inline void release(self) noexcept
    cdef Guard closing_gaps(self)
    cdef int close_gaps(self) except -1
