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
            self.depth = store.journal.open()
            self.savepoint = store.journal.savepoint()
            guard.count_trials()
            if coroutine is not None:
                guard.coroutine, guard.trials_before_coroutine = coroutine, self.depth

    def __exit__(self, _type, _error, _traceback):
        if not self.savepoint:
            return
        if self.guard.owner not in (0, PyThread_get_thread_ident()):
            raise RuntimeError("a trial must end on the thread that began it")
        self.guard.lock()  # `with` could fail for lack of memory
        cdef Journal journal = self.guard.store.journal
        cdef bint is_innermost = journal.savepoint() == self.savepoint
        if self.depth < journal.depth and journal.savepoints[self.depth].number == self.savepoint:
            self.guard.store.roll_back(self.depth)
        self.savepoint = 0
        self.guard.count_trials()
        self.guard.release()
        if not is_innermost:
            raise RuntimeError(
                "trials ended out of order: the outer one has ended those that began inside it"
            )
