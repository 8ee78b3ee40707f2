# AtMost: the task joins no domain that already has so many of the tasks that it seeks.

cdef Reason AT_MOST = Reason("at most", 90, "its limit by {by} rules out the {agents} {which}")


@cython.final
cdef class AtMostRule(CeilingRule):
    # It binds only its own task, so a counted task may start later though not earlier.

    cdef Sought sought
    cdef int64_t most

    def __cinit__(self, str key, Sought sought not None, int64_t most):
        self.reason, self.key, self.counted = AT_MOST, key, sought
        self.sought, self.most = sought, most
        self.identify((key, sought, most))

    cdef int add_checks(self, Filter made, Masks masks, TaskBase task) except -1:
        wide_group = self.sought.widened()
        exempt = exempt_from(wide_group, self.sought.exempting_labels())
        return self.add_ceiling(made, wide_group, exempt, masks.domains(self.key), self.most, task)
