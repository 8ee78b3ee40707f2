# Apart: the domain has none of the tasks that the rule seeks, and none may join it later.
#
# So it has two halves. ApartRule is what its own task obeys. KeepOut is what that task, once it
# runs, imposes on the tasks that it seeks.

from resalg._ledger cimport TaskBase

cdef Reason ANTI_AFFINITY = Reason(
    "anti-affinity", 80, "anti-affinity by {by} rules out the {agents} {which}"
)


cdef class HalfOfApart(CeilingRule):
    @cython.final
    cdef int keep_from(
        self, Filter made, Masks masks, Group group, Group exempt, TaskBase task
    ) except -1:
        if self.key is None or not masks.has_holds:
            return self.add_ceiling(made, group, exempt, masks.domains(self.key), 1, task)
        # A hold keeps tasks off its own agent, and not out of the whole domain.
        for key, states in ((None, HOLDING), (self.key, SETTLED | TERMINATING)):
            exempt_part = None if exempt is None else AllOf((exempt,), states)
            part = AllOf((group,), states)
            self.add_ceiling(made, part, exempt_part, masks.domains(key), 1, task)


@cython.final
cdef class ApartRule(HalfOfApart):
    cdef tuple exempting_labels  # see rule.pxi

    def __cinit__(self, str key, TaskSelector sought not None):
        self.reason, self.key, self.counted = ANTI_AFFINITY, key, sought
        self.ignores_order = True  # it binds both ways
        self.exempting_labels = sought.exempting_labels()
        exempting_keys = tuple({label[0]: None for label in self.exempting_labels})
        self.imposed = KeepOut(key, sought.widened(), exempting_keys)
        self.tags = (self.imposed, *[(self.imposed, label) for label in self.exempting_labels])
        self.identify((key, sought))

    cdef int add_checks(self, Filter made, Masks masks, TaskBase task) except -1:
        cdef Group wide_group = self.imposed.binds
        exempt = exempt_from(wide_group, self.exempting_labels)
        return self.keep_from(made, masks, wide_group, exempt, task)


@cython.final
cdef class KeepOut(HalfOfApart):
    # Apart rules that differ only in the values of their `notin`s impose the same one of these.

    cdef tuple exempting_keys

    def __cinit__(self, str key, TaskSelector wide_group not None, tuple exempting_keys not None):
        self.reason, self.key, self.binds = ANTI_AFFINITY, key, wide_group
        self.exempting_keys = exempting_keys
        self.identify((key, wide_group, exempting_keys))

    cdef int add_checks(self, Filter made, Masks masks, TaskBase task) except -1:
        cdef dict own = task.label_dict
        labels = tuple([(key, own[key]) for key in self.exempting_keys if key in own])
        exempt = Imposing(self, labels) if labels else None
        return self.keep_from(made, masks, Imposing(self, None), exempt, task)


@cython.final
cdef class Imposing(Group):
    # The tasks that impose a KeepOut. Each counts once for each of its rules that does.

    cdef KeepOut rule
    cdef tuple labels  # if not None, only the rules that exempt one of these count

    def __cinit__(self, KeepOut rule not None, tuple labels):
        self.rule, self.labels = rule, labels
        self.identify((rule, labels))

    cdef Py_ssize_t weight(self, Peer peer) except -1:
        cdef Py_ssize_t weight = 0
        cdef BoundRule rule
        for rule in peer.rules:
            if rule.imposed == self.rule:
                exempting = (<ApartRule?>rule).exempting_labels
                weight += self.labels is None or not set(self.labels).isdisjoint(exempting)
        return weight

    cdef list tag_choices(self):
        if self.labels is None:
            return [(self.rule,)]
        return [tuple([(self.rule, label) for label in self.labels])]
