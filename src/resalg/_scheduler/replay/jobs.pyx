# Implements jobs.pxd.

cdef int64_t PLENTY = MAX_SLOTS  # of copies: no job has more, and sums of it don't overflow


@cython.final
@cython.no_gc
@cython.internal
cdef class Unit:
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
    def __dealloc__(self):
        PyMem_Free(self.estimates)


@cython.final
@cython.no_gc
@cython.internal
cdef class Jobs:
    cdef inline JobShape shape_of(self, int32_t job):
        return <JobShape>PyList_GET_ITEM(self.shapes, self.shape_codes[job])


def likeness_of(task):
    """Equal for tasks that every agent treats alike, whatever they are called."""
    if type(checked_task(task, "a job's task")) is Request:
        return task
    return (<TaskBase>task).likeness(), (<TaskBase>task).priority
