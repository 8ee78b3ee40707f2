# The lock that makes each call on a cluster atomic.

from resalg._ledger cimport Journal, Store, checked_record, copy_of_store, id_of

cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)
    void PyThread_release_lock(PyThread_type_lock)
    unsigned long PyThread_get_thread_ident()
    enum:
        PY_LOCK_ACQUIRED

cdef unsigned long forks = 0
# Only the thread that forks lives on in the child. `survivor` made the last fork, and has made
# every fork since the count was `survivor_since`.
cdef unsigned long survivor = 0, survivor_since = 0


def count_fork():
    global forks, survivor, survivor_since
    if survivor != PyThread_get_thread_ident():
        survivor, survivor_since = PyThread_get_thread_ident(), forks
    forks += 1


os.register_at_fork(after_in_child=count_fork)


@cython.final
@cython.no_gc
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

    def __dealloc__(self):
        if self.handle != NULL and self.forks_seen == forks:
            PyThread_free_lock(self.handle)

    cdef int renew(self) except -1:
        """Make the first lock, or a new one after a fork. The old one may be in any state."""
        cdef PyThread_type_lock handle = PyThread_allocate_lock()
        if handle == NULL:
            raise MemoryError()
        cdef bint has_survived = self.owner == survivor and self.forks_seen >= survivor_since
        if self.owner and not has_survived:  # so its work will never be finished
            self.store.derived = None
            if self.store.journal.depth:
                self.store.roll_back(0)
            self.owner, self.is_in_call = 0, False
            self.count_trials()
        self.handle, self.forks_seen, self.is_handle_locked, self.waiters = handle, forks, False, 0

    cdef inline Store acquire(self):
        self.lock()
        if self.coroutine is not None:
            self.refuse_other_coroutines()
        if not self.trials and (self.store.journal.subjects.length or self.late_stops is not None):
            self.tidy_up()
        return self.store

    cdef inline int lock(self) except -1:
        cdef unsigned long thread = PyThread_get_thread_ident()
        if self.handle == NULL or self.forks_seen != forks:
            self.renew()
        if self.owner != thread:
            if self.owner or self.waiters:
                self.wait()
            self.owner = thread
        elif self.is_in_call:
            raise RuntimeError("a Cluster was used from inside one of its own calls")
        self.is_in_call = True

    cdef int tidy_up(self) except -1:
        """Finish what earlier calls left. The lock must be held, and is released if this raises."""
        try:
            self.store.journal.keep(0)
            while self.late_stops:
                handle = self.late_stops.pop()
                try:
                    self.store.stop(checked_record(self.store.tasks, id_of(handle), handle))
                except KeyError:
                    pass  # it has stopped some other way, and its caller has long returned
            self.late_stops = None
        except BaseException:
            self.release()
            raise

    cdef inline bint is_reentered(self) noexcept:
        """Whether the caller is a finalizer or a signal's handler that has interrupted a call."""
        return self.is_in_call and self.owner == PyThread_get_thread_ident()

    cdef int stop_later(self, list handles) except -1:
        """Before the next call outside a trial. An error would be ignored, and the task leak."""
        if self.late_stops is None:
            self.late_stops = []
        self.late_stops += handles

    cdef int wait(self) except -1:
        cdef int status = not PY_LOCK_ACQUIRED
        if self.owner and not self.is_handle_locked:
            self.is_handle_locked = PyThread_acquire_lock_timed(self.handle, 0, False)
        self.waiters += 1
        try:
            while status != PY_LOCK_ACQUIRED:
                PyErr_CheckSignals()
                with nogil:
                    status = PyThread_acquire_lock_timed(self.handle, 50_000, True)
        finally:
            self.waiters -= self.waiters > 0  # a signal's handler may have forked
        self.is_handle_locked = True

    cdef int refuse_other_coroutines(self) except -1:
        """Another coroutine shares the trial's thread, so it can't wait as another thread does.

        The lock must be held, and is released if this raises.
        """
        try:
            if self.coroutine.f_back is None:  # it is suspended, so it isn't the caller
                raise RuntimeError(
                    "another coroutine has a trial open on this Cluster, and would undo this call: "
                    "don't await inside `with cluster.trial()`"
                )
        except BaseException:
            self.release()
            raise

    cdef void count_trials(self) noexcept:
        """Between calls, every open savepoint is a trial's."""
        self.trials = self.store.journal.depth
        if self.trials <= self.trials_before_coroutine:
            self.coroutine = None

    cdef bint is_in_own_trial(self) noexcept:
        return self.trials and self.owner == PyThread_get_thread_ident()

    cdef inline void release(self) noexcept:
        self.is_in_call = False
        if not self.trials:
            self.owner = 0
            if self.is_handle_locked and self.forks_seen == forks:
                PyThread_release_lock(self.handle)
            self.is_handle_locked = False

    def __enter__(self):
        return self.acquire()

    def __exit__(self, _type, _error, _traceback):
        self.release()

    cdef Guard closing_gaps(self):
        """The guard, for a call that answers for every agent.

        Vacant slots make each such call slower, but closing the gaps loses the caches. So they are
        closed only after many calls have paid for them.
        """
        cdef Store store
        if self.store.agents.vacated.length:
            with self as store:
                self.gaps_paid_for += 1
                if self.gaps_paid_for > 64:
                    self.close_gaps()
        return self

    cdef int close_gaps(self) except -1:
        """The lock must be held. The journal refers to slots, so a trial keeps them as they are."""
        if not self.trials:
            self.store, self.gaps_paid_for = copy_of_store(self.store), 0
            self.store.tasks.correct_guesses()


# Trial: a savepoint that holds the lock until it ends, and is then rolled back unless it commits.

cdef extern from "Python.h":
    """
    /* Each generator or coroutine that is running adds an item to this stack. */
    #define resalg_in_generator() (PyThreadState_Get()->exc_info->previous_item != NULL)
    """
    bint resalg_in_generator() noexcept
    enum:
        CO_COROUTINE


cdef object outermost_coroutine():
    """The frame that an event loop of any library resumes to run the caller; or None."""
    found = None
    frame = sys._getframe() if resalg_in_generator() else None
    while frame is not None:
        if <int>frame.f_code.co_flags & CO_COROUTINE:
            found = frame
        frame = frame.f_back
    return found


@cython.final
@cython.no_gc
cdef class Trial:
    """What `Cluster.trial` returns."""

    cdef Guard guard
    cdef Py_ssize_t depth
    cdef uint64_t savepoint  # 0 unless it is open

    def __cinit__(self, Guard guard not None):
        self.guard = guard

    def __enter__(self):
        cdef Guard guard = self.guard
        cdef Store store
        if self.savepoint:
            raise RuntimeError("this trial is already open")
        with guard as store:
            coroutine = outermost_coroutine() if guard.coroutine is None else None
            if store.accounts is not None and not store.journal.depth:
                store.accounts.forget_removed()
            self.depth = store.journal.open()
            self.savepoint = store.journal.savepoint()
            guard.count_trials()
            if coroutine is not None:
                guard.coroutine, guard.trials_before_coroutine = coroutine, self.depth
        return self

    cdef int lock(self) except -1:
        """Without `with`, which could fail for lack of memory."""
        if self.guard.owner not in (0, PyThread_get_thread_ident()):
            raise RuntimeError("a trial must end on the thread that began it")
        return self.guard.lock()

    cdef void end(self) noexcept:
        self.savepoint = 0
        self.guard.count_trials()
        self.guard.release()

    def commit(self):
        """End the trial, and keep its changes. A trial around it can still undo them."""
        if not self.savepoint:
            raise RuntimeError("this trial isn't open")
        self.lock()
        if self.guard.store.journal.savepoint() != self.savepoint:
            self.guard.release()
            raise RuntimeError("only the innermost open trial can commit")
        self.guard.store.journal.keep(self.depth)
        self.end()

    def __exit__(self, _type, _error, _traceback):
        if not self.savepoint:
            return
        self.lock()
        cdef Journal journal = self.guard.store.journal
        cdef bint is_innermost = journal.savepoint() == self.savepoint
        if self.depth < journal.depth and journal.savepoints[self.depth].number == self.savepoint:
            self.guard.store.roll_back(self.depth)
        self.end()
        if not is_innermost:
            raise RuntimeError(
                "trials ended out of order: the outer one has ended those that began inside it"
            )


@cython.final
@cython.no_gc
cdef class AllOrNothing:
    # For `with`: the changes inside are kept, unless it ends in an error.
    #
    # It leaves its notes in the journal for the next call to clear. Clearing them here would take
    # long enough for a Ctrl-C to arrive after the last chance to undo.

    cdef Store store
    cdef Py_ssize_t depth

    def __cinit__(self, Store store not None):
        self.store = store

    def __enter__(self):
        self.depth = self.store.journal.open()

    def __exit__(self, error_type, _error, _traceback):
        try:
            if error_type is None:
                PyErr_CheckSignals()  # else Ctrl-C would raise in the caller, with the changes kept
                self.store.journal.depth = self.depth
        finally:
            if self.store.journal.depth > self.depth:
                self.store.roll_back(self.depth)
