# Implements trial.pxd.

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
@cython.internal
cdef class AllOrNothing:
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
