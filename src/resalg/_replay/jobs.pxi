# A trace as a simulation reads it. Jobs are numbered in order of arrival.
#
# Jobs that start together are a *group*, and have consecutive numbers. The first is its *leader*,
# which waits for them all.

from resalg._core cimport Request, Resources, Want, with_wants
from resalg._ledger cimport (
    MAX_SLOTS, Account, Ints, Mask, Row, Store, TaskBase, checked_task, copies_up_to,
    counts_by_agent, data_of, names_asked_by, needs_of, so_much_of, whole_number,
)
from resalg._scheduler cimport Choice, Dispatcher

cdef int64_t PLENTY = MAX_SLOTS  # of copies: no job has more, and sums of it don't overflow


@cython.final
@cython.no_gc
cdef class TaskType:
    # A task that jobs are copies of.

    cdef object task
    cdef Request request  # completed
    cdef tuple asks  # the plain kinds that it adds to an account's use of
    cdef Mask eligible  # the agents that its selector and tolerations let through, or None for all
    # Each agent holds so many copies whatever runs elsewhere, and no fewer once a task has stopped.
    cdef bint is_local
    cdef bint is_apart  # a job's copies need different agents
    cdef int64_t most  # of a job's copies on one agent
    cdef bint is_plain  # it is local, and asks for nothing but amounts
    cdef bint merges  # it is plain, and the copies on one agent are one booking
    cdef dict multiples  # of the request, by the number of copies

    # What JobPlacer knows about the copies that would fit now, if it is local:
    cdef int64_t at_least  # this and the next hold for one `version`
    cdef Choice choice  # for one copy; its slot is -1 if it isn't known
    cdef int64_t version
    cdef int64_t at_most  # as of so many growths
    cdef int64_t growths_seen

    def __cinit__(self, Dispatcher dispatcher not None, task, bint is_apart, bint has_rules):
        """`has_rules` is whether any task of the trace or the cluster has one."""
        cdef Store store = dispatcher.store
        cdef Request request = dispatcher.request_of(task)
        cdef bint is_unbound = type(task) is Request or not has_rules
        self.task, self.request, self.multiples = task, request, {}
        self.asks = names_asked_by(store.conventions, task, request)
        self.eligible = dispatcher.eligible_for(task)
        self.is_local = is_unbound and counts_by_agent(request) and not store.starts_may_free_room()
        self.is_plain = self.is_local and request.simple and needs_of(task) is None
        self.is_apart, self.most = is_apart, 1 if is_apart else PLENTY
        self.merges = self.is_plain and not is_apart
        self.version, self.at_most = -1, INT64_MAX

    cdef inline int64_t copies_in(self, Py_ssize_t slot, Row row, Resources free) except -1:
        """The row is needed only for a task with needs."""
        if self.eligible is not None and not self.eligible.has(slot):
            return 0
        return copies_up_to(self.most, row, free, self.request, needs_of(self.task))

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


@cython.final
@cython.no_gc
cdef class JobShape:
    # The jobs that are so many copies of one task type, for one account; or the groups that have
    # the same parts. Wherever one of them would go, so would any other.

    cdef TaskType kind  # of a group, this and the next two are its leader's
    cdef int32_t count
    cdef Account account  # None if accounts play no part
    cdef tuple parts  # a group's shapes; None for one job
    cdef tuple charges  # for each limit that it counts towards; empty for a group

    # Answers that cost a trial, each with when it was found:
    cdef int64_t fit_at
    cdef bint fits
    cdef int64_t spared_at
    cdef bint spares_the_promise

    def __cinit__(self):
        self.fit_at, self.spared_at, self.charges = -1, -1, ()

    cdef inline Py_ssize_t size(self) noexcept:
        return 1 if self.parts is None else len(self.parts)

    cdef inline JobShape part(self, Py_ssize_t nth):
        return self if self.parts is None else <JobShape>self.parts[nth]


@cython.final
@cython.no_gc
cdef class Jobs:
    # What a simulation and its copies share. It doesn't change once the first has been set up.

    cdef Py_ssize_t size
    cdef tuple arrays  # that own the times below
    cdef const double* arrival
    cdef const double* runtime  # at most the estimate
    cdef const double* estimate
    cdef const double* span  # the estimate; for a leader, the longest in its group
    cdef Ints numbers  # each job's in the trace
    cdef Ints by_number
    cdef Ints shape_codes  # a leader has its group's
    cdef list tasks  # for each task type, (task, whether it is apart)
    cdef list described  # for each shape, (task type, count, account), or a list of its parts
    cdef dict leaders  # of the other jobs in groups

    # Found by the first simulation:
    cdef bint has_rules
    cdef bint has_unknown_charges  # what some job adds to a limited name depends on its agents
    cdef Mask can_start  # by shape, with no other job there
    cdef type forecast_class
    cdef str obstacle  # to reservations, or None

    def __cinit__(
        self, tuple times not None, numbers, shape_codes, list tasks not None,
        list described not None,
    ):
        cdef Py_ssize_t job, nth
        self.size, self.tasks, self.described = len(numbers), list(tasks), list(described)
        self.arrays = tuple([np.array(each, np.float64).reshape(self.size) for each in times])
        self.arrival = <double*>data_of(self.arrays[0])
        self.runtime = <double*>data_of(self.arrays[1])
        self.estimate = <double*>data_of(self.arrays[2])
        self.span = <double*>data_of(self.arrays[3])
        self.numbers = indexes_from(numbers, self.size, self.size)
        self.shape_codes = indexes_from(shape_codes, self.size, len(described))
        self.by_number, self.leaders = filled(self.size, 0), {}
        for job in range(self.size):
            self.by_number.items[self.numbers.items[job]] = <int32_t>job
            if type(parts := self.described[self.shape_codes.items[job]]) is list:
                for nth in range(1, whole_number(len(parts), "a group", 2, self.size - job)):
                    self.leaders[job + nth] = job


def likeness_of(task):
    """Equal for tasks that every agent treats alike, whatever they are called."""
    if type(checked_task(task, "a job's task")) is Request:
        return task
    return (<TaskBase>task).likeness(), (<TaskBase>task).priority
