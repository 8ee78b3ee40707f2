# Implements rule.pxd.


cdef class Rule(Mark):
    cdef int add_checks(self, Filter made, Masks masks, TaskBase task) except -1:
        raise NotImplementedError

    cdef Bound bound_when(self, bint counts_them, bint counts_others) noexcept:
        """For copies of a task: whether it counts those, and any other task that may start."""
        return NO_BOUND

    def counts(self, TaskBase task not None):
        return self.counted.weight(task.peer()) > 0

    def bound(self, family, others):
        """For a family of tasks that all have this rule, while `others` may start too."""
        counted = {self.counts(task) for task in family}
        if len(counted) > 1:
            return NO_BOUND
        counts_others = self.reason.may_lift and any(map(self.counts, others))
        return self.bound_when(True in counted, counts_others)
