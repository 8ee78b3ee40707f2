# How much of a name an agent would have without its tasks of low priority. This ignores roles and
# rules, so it can only rule agents out.

cdef enum:
    MOST_COUNTED = 8  # the most victims that a column can be limited to


cdef inline wide held_by(Running running, PyObject* plain, bint revocable) noexcept:
    """A task with shares may be the last on a device of any name."""
    cdef wide taken = tier_quantity(running.taken, plain, revocable, True)
    return taken if device_keys(running) is None else taken + UNIT


cdef int64_t reclaimable(
    Tasks tasks, Py_ssize_t slot, Row row, PyObject* plain, bint revocable, int64_t below,
    Py_ssize_t most,
) noexcept:
    """What is free, plus what the `most` largest tasks below a priority hold. 0 means all."""
    cdef wide total = tier_quantity(row.free, plain, revocable, True)
    cdef int64_t largest[MOST_COUNTED + 1]
    cdef int32_t record = tasks.first_on(slot)
    cdef Py_ssize_t i
    memset(largest, 0, sizeof(largest))
    while record >= 0:
        if priority_of(tasks.at(record).task) < below:
            largest[most] = saturated(held_by(tasks.at(record), plain, revocable))
            total += 0 if most else largest[0]
            for i in reversed(range(most)):
                if largest[i] < largest[i + 1]:
                    largest[i], largest[i + 1] = largest[i + 1], largest[i]
        record = tasks.records[record].next
    for i in range(most):
        total += largest[i]
    return saturated(total)


@cython.final
@cython.no_gc
@cython.internal
cdef class Reclaimable(Column):
    # `reclaimable`, only for the base view. `detail` is (the priority, `most`, the Tasks).

    def __cinit__(self):
        self.reads_tasks = True

    cdef int read(self, Py_ssize_t position, Row row) except -1:
        cdef tuple detail = self.detail
        cdef PyObject* plain = <PyObject*>self.plain
        self.set_amount(position, reclaimable(
            <Tasks>detail[2], position, row, plain, self.revocable, detail[0], detail[1]
        ))
        return 0

    cdef void read_table(self, Table table) noexcept:
        cdef int64_t* amounts = NULL if self.revocable else table.column_of(self.plain)
        cdef Py_ssize_t line
        if amounts != NULL:
            for line in range(table.size):
                self.set_amount(line, amounts[line])


cdef Py_ssize_t MAX_RUNGS = 8


@cython.final
@cython.no_gc
@cython.internal
cdef class Ladder:
    # The priorities that have Reclaimable columns. Any will do; good ones only save time.
    #
    # A column for each priority that asks would be built again and again. So a search uses the next
    # rung up and then looks at each agent's tasks, and rungs are put where searches have ended.

    cdef list rungs  # the newest last
    cdef Py_ssize_t looks  # at single agents, since a rung was last added

    def __cinit__(self):
        self.rungs = []

    cdef list ascending(self):
        """With a last one that is above every priority."""
        return sorted(self.rungs) + [INT64_MAX]

    cdef int learn(self, list wanted, Py_ssize_t agents) except -1:
        """Add rungs, once the looks have cost as much as their columns will."""
        if self.looks > len(wanted) * agents:
            self.rungs = ([rung for rung in self.rungs if rung not in wanted] + wanted)[-MAX_RUNGS:]
            self.looks = 0
        return 0
