# The base class of the rules in this folder. docs/contributing.md shows how to add one.

from resalg._ledger cimport TaskBase

cpdef enum Bound:
    # Whether `capacity` under a rule is still the most copies that could ever start.
    NO_BOUND  # it isn't, so a proof must leave the rule out
    BOUND_ALONE  # it is, but first fit needn't be best under two such rules at once
    BOUND  # it is, beside any other rules


cdef class BoundRule(Keyed):
    # One of a task's rules about other tasks, with what it takes from that task filled in.
    #
    # The defaults assume nothing, so a rule that keeps them is safe in every proof.

    cdef readonly Reason reason
    cdef readonly str key  # the attribute that it goes by; None for one agent at a time
    cdef Group counted  # the tasks that it is about
    cdef readonly bint ignores_order  # tasks that obey it in one order of starting do in any
    cdef tuple tags  # that it gives its task; None if other tasks can't see it
    cdef readonly BoundRule imposed  # that other tasks must obey while its task runs, or None
    cdef Group binds  # of an imposed rule: the tasks that must obey it

    cdef int add_checks(self, Filter made, Masks masks, TaskBase task) except -1:
        raise NotImplementedError

    cdef Bound bound_when(self, bint counts_them, bint counts_others) noexcept:
        """For copies of a task: whether it counts those, and any other task that may start."""
        return NO_BOUND

    def counts(self, TaskBase task not None):
        return self.counted.weight(peer_of(task)) > 0

    def bound(self, family, others):
        """For a family of tasks that all have this rule, while `others` may start too."""
        counted = {self.counts(task) for task in family}
        if len(counted) > 1:
            return NO_BOUND
        counts_others = self.reason.may_lift and any(map(self.counts, others))
        return self.bound_when(True in counted, counts_others)


# The groups that rules select tasks with.
#
# "Every job but mine" is another group for each job, and nearly every task is in each. Counting
# those directly would take jobs squared. So such a group is counted as a *wide* one without its
# `notin`s, which all the jobs share, less the few tasks that the `notin`s make *exempt*.

cdef enum:  # the states that a task can be in, as bits
    SETTLED = 1
    TERMINATING = 2
    HOLDING = 4


@cython.final
cdef class TaskSelector(Group):
    # The tasks that a rule's `of` selects.

    cdef readonly tuple labels  # requirements, all of which must hold; None selects no task
    cdef readonly tuple namespaces
    cdef readonly tuple namespace_labels  # requirements that select further namespaces, or None

    def __cinit__(self, tuple labels, tuple namespaces not None, tuple namespace_labels=None):
        self.labels, self.namespaces, self.namespace_labels = labels, namespaces, namespace_labels
        self.identify((labels, namespaces, namespace_labels))

    def __reduce__(self):
        return TaskSelector, self.identity

    def selects(self, TaskBase task not None):
        return self.weight(peer_of(task)) > 0

    cdef Py_ssize_t weight(self, Peer peer) except -1:
        if self.labels is None or not term_holds(self.labels, peer.labels):
            return 0
        if peer.namespace in self.namespaces:
            return 1
        if self.namespace_labels is None:
            return 0
        return term_holds(self.namespace_labels, peer.namespace_labels)

    cdef list tag_choices(self):
        if self.labels is None:
            return [()]
        cdef list choices = [
            tuple([(key, value) for value in values]) for key, operator, values in self.labels
            if operator == "in"
        ]
        choices += [(key,) for key, operator, _ in self.labels if operator in ("exists", "<", ">")]
        if self.namespace_labels is None:
            choices.append(tuple([(namespace,) for namespace in self.namespaces]))
        return choices + [(EVERYONE,)]

    cdef tuple exempting_labels(self):
        """Each (key, value) that a `notin` names."""
        return tuple([
            (key, value) for key, operator, values in self.labels or () if operator == "notin"
            for value in sorted(values)
        ])

    cdef TaskSelector widened(self):
        if not self.exempting_labels():
            return self
        kept = tuple([item for item in self.labels if item.operator != "notin"])
        return TaskSelector(kept, self.namespaces, self.namespace_labels)


@cython.final
cdef class AllOf(Group):
    # The tasks that are in all of some groups, and in one of some states.

    cdef tuple groups
    cdef int states

    def __cinit__(self, tuple groups not None, int states):
        self.groups, self.states = groups, states
        self.identify((groups, states))

    cdef Py_ssize_t weight(self, Peer peer) except -1:
        cdef int state = HOLDING if peer.is_hold else SETTLED
        cdef Group group
        if state == SETTLED and peer.is_terminating:
            state = TERMINATING
        return min([group.weight(peer) for group in self.groups]) if state & self.states else 0

    cdef list tag_choices(self):
        cdef Group group
        return [tags for group in self.groups for tags in group.tag_choices()]


@cython.final
cdef class Exempt(Group):
    # The members of a wide group that have one of some labels.

    cdef Group wide_group
    cdef tuple labels  # of (key, value)

    def __cinit__(self, Group wide_group not None, tuple labels not None):
        self.wide_group, self.labels = wide_group, labels
        self.identify((wide_group, labels))

    cdef Py_ssize_t weight(self, Peer peer) except -1:
        for key, value in self.labels:
            if peer.labels.get(key) == value:
                return self.wide_group.weight(peer)
        return 0

    cdef list tag_choices(self):
        return [self.labels] + self.wide_group.tag_choices()


cdef Group exempt_from(Group wide_group, tuple labels):
    return Exempt(wide_group, labels) if labels else None
