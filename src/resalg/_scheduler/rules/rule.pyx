# Rule: what each of the files in this folder fills in. docs/contributing.md shows how to add one.

cpdef enum Bound:
    # Whether `capacity` under a rule is still the most copies that could ever start.
    NO_BOUND  # it isn't, so a proof must leave the rule out
    BOUND_ALONE  # it is, but first fit needn't be best under two such rules at once
    BOUND  # it is, beside any other rules


cdef class Rule(Mark):
    # One of a task's rules about other tasks, with what it takes from that task filled in.
    #
    # The defaults assume nothing, so a rule that keeps them is safe in every proof.

    cdef readonly Reason reason
    cdef readonly str key  # the attribute that it goes by; None for one agent at a time
    cdef Group counted  # the tasks that it is about
    cdef readonly bint ignores_order  # tasks that obey it in one order of starting do in any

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
