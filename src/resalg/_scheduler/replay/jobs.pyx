# A trace as the event loop reads it. Jobs are numbered in order of arrival.

cdef int64_t PLENTY = MAX_SLOTS  # of copies: no job has more, and sums of it don't overflow


@cython.final
@cython.no_gc
@cython.internal
cdef class Unit:
    # A task that jobs are copies of.

    cdef object task
    cdef Request request  # completed
    cdef tuple asks  # the plain kinds that it adds to an account's use of
    cdef Mask gate  # the agents that its selector and tolerations let through, or None for all
    # Each agent holds so many copies whatever runs elsewhere, and no fewer once a task has stopped.
    cdef bint is_local
    cdef bint merges  # the copies on one agent can be one booking
    cdef dict multiples  # of the request, by the number of copies

    # What Floor knows about the copies that would fit now, if it is local:
    cdef int64_t at_least  # this and the next hold for one `version`
    cdef Choice choice  # for one copy; its slot is -1 if it isn't known
    cdef int64_t version
    cdef int64_t at_most  # as of so many growths
    cdef int64_t growths_seen

    cdef inline int64_t copies_in(self, Py_ssize_t slot, Row row, Resources free) except -1:
        """The row is needed only for a task with needs."""
        if self.gate is not None and not self.gate.has(slot):
            return 0
        cdef wide copies = PLENTY
        if len(self.request.wants):
            copies = request_capacity(free, self.request)
        if copies and needs_of(self.task) is not None:
            copies = min(copies, <wide>copies_allowed(row, free, self.request, needs_of(self.task)))
        return <int64_t>min(copies, <wide>PLENTY)

    cdef inline int64_t copies_on(self, Store store, Py_ssize_t slot) except -1:
        cdef Row row = store.agents.row_at(slot)
        return self.copies_in(slot, row, row.free)

    cdef inline Request times(self, int64_t copies):
        if copies == 1:
            return self.request
        cdef PyObject* known = PyDict_GetItem(self.multiples, copies)
        if known != NULL:
            return <Request>known
        wants = [
            so_much_of(self.request, want, <wide>(<Want>want).amount * copies).wants[0]
            for want in self.request.wants
        ]
        return self.multiples.setdefault(copies, with_wants(self.request, tuple(wants)))


cdef Unit new_unit(Store store, task, Request request, bint has_rules):
    """`has_rules` is whether any task of the trace or the cluster has one."""
    cdef Unit unit = Unit.__new__(Unit)
    cdef bint is_unseen = store.holds is None and (type(task) is Request or not has_rules)
    unit.task, unit.request, unit.multiples = task, request, {}
    unit.asks = names_asked_by(store.conventions, task, request)
    unit.gate = filter_for(store, task, None).gate
    unit.is_local = is_unseen and counts_by_agent(request)
    unit.merges = unit.is_local and request.simple and needs_of(task) is None
    unit.version, unit.at_most = -1, INT64_MAX
    return unit


@cython.final
@cython.no_gc
@cython.internal
cdef class JobShape:
    # The jobs that are so many copies of one unit, for one account. Wherever one of
    # them would go, so would any other.

    cdef Unit unit
    cdef int32_t count
    cdef Account account  # None if accounts play no part
    cdef int32_t line  # in which they wait
    cdef bint can_start  # with no other job there

    # These are the Backlog's.
    cdef const int32_t* members  # in the order that backfilling tries them
    cdef Py_ssize_t size
    cdef double* estimates  # owned: a tree of the least estimate among the members that wait
    cdef Py_ssize_t leaves
    cdef Py_ssize_t first  # the first member that waits, or `size`
    cdef Py_ssize_t place  # among the active shapes

    # Answers that cost a trial, each with when it was found:
    cdef int64_t fit_at
    cdef bint fits
    cdef int64_t spared_at
    cdef bint spares_the_head

    def __dealloc__(self):
        PyMem_Free(self.estimates)


@cython.final
@cython.no_gc
@cython.internal
cdef class Jobs:
    cdef Py_ssize_t size
    cdef tuple arrays  # that own the memory below
    cdef const double* submit
    cdef const double* runtime  # at most the estimate
    cdef const double* estimate
    cdef const int32_t* rank  # in the queue's order; with fair order, among its account's jobs
    cdef const int32_t* shape_codes
    cdef list shapes  # by their codes

    cdef inline JobShape shape_of(self, int32_t job):
        return <JobShape>PyList_GET_ITEM(self.shapes, self.shape_codes[job])


def likeness_of(task):
    """Equal for tasks that every agent treats alike, whatever they are called."""
    if type(checked_task(task, "a job's task")) is Request:
        return task
    return (<TaskBase>task).likeness(), (<TaskBase>task).priority
